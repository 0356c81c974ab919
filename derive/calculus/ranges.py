"""The open interval in which a power, a monotone function, or a difference of two of them lies.

Each rule needs only the signs of smaller formulas, which the caller finds.
"""

from collections.abc import Callable

import sympy as sp
from sympy import Basic, Expr

from derive.formulas.special import from_table
from derive.formulas.trees import guarded, is_constant
from derive.terms.functions import FUNCTIONS

Range = tuple[Expr, Expr]
SignOf = Callable[[Expr], int | None]
IsReal = Callable[[Expr], bool]

# Each rises or falls strictly over the whole line. The table of functions has its values at -inf, 0 and inf.
_DIRECTIONS = dict.fromkeys(("exp", "expm1", "sinh", "tanh", "atan", "erf", "Phi", "sigmoid", "softplus"), 1)
_DIRECTIONS["erfc"] = -1

_OF_SIGN: dict[int | None, Range] = {1: (sp.S.Zero, sp.oo), -1: (-sp.oo, sp.S.Zero)}


def range_of(part: Basic, sign_of: SignOf, is_real: IsReal) -> Range | None:
    """An open interval that holds every value of a formula; None unless a rule gives one for its outermost step."""
    if not isinstance(part, Expr) or not part.args or is_constant(part):
        return None
    if part.is_Add:
        return _of_difference(part, sign_of, is_real)
    if part.is_Pow:
        return None if part.exp.is_Integer else _of_power(part, sign_of, is_real)
    if isinstance(part, sp.log):
        exists = _is_positive(part.args[0], sign_of, is_real)
        return _OF_SIGN.get(sign_of(part.args[0] - 1), (-sp.oo, sp.oo)) if exists else None
    if isinstance(part, sp.cosh):
        return (sp.S.One, sp.oo) if is_real(part.args[0]) and sign_of(part.args[0]) else None
    if _name(part) in _DIRECTIONS and is_real(part.args[0]):
        return _of_monotone(_name(part), sign_of(part.args[0]))
    return None


def _name(call: Expr) -> str:
    return type(call).__name__


def _is_positive(value: Expr, sign_of: SignOf, is_real: IsReal) -> bool:
    return sign_of(value) == 1 and is_real(value)


def _of_monotone(name: str, sign: int | None) -> Range:
    """The range of a monotone function over the arguments of one sign, or over all."""
    left, middle, right = map(from_table, FUNCTIONS[name].values)
    first = middle if sign == 1 else left
    last = middle if sign == -1 else right
    return (first, last) if _DIRECTIONS[name] == 1 else (last, first)


def _of_power(power: Expr, sign_of: SignOf, is_real: IsReal) -> Range | None:
    """A positive base to a real power is exp(exponent·log(base))."""
    if not (_is_positive(power.base, sign_of, is_real) and is_real(power.exp)):
        return None
    return _of_monotone("exp", (sign_of(power.base - 1) or 0) * (sign_of(power.exp) or 0))


def _of_difference(total: Expr, sign_of: SignOf, is_real: IsReal) -> Range | None:
    """c·f(x) - c·f(y) has its sign from x - y, for a monotone f or for powers with one base or one exponent."""
    if len(total.args) != 2:
        return None
    (weight, first), (other_weight, second) = (term.as_coeff_Mul() for term in total.args)
    if weight != -other_weight or first.func != second.func:
        return None
    factors = _factors_of_gap(first, second)
    if factors is None or range_of(first, sign_of, is_real) is None or range_of(second, sign_of, is_real) is None:
        return None
    sign = 1
    for factor in (weight, *factors):
        sign *= sign_of(factor) or 0
    return _OF_SIGN.get(sign)


def _factors_of_gap(first: Expr, second: Expr) -> tuple[Expr, ...] | None:
    """Formulas whose product has the sign of first - second, for two real values of one function."""
    if first.is_Pow and first.exp == second.exp:
        return first.exp, first.base - second.base
    if first.is_Pow and first.base == second.base:
        return guarded(sp.log, first.base), first.exp - second.exp
    if isinstance(first, sp.log) or _name(first) in _DIRECTIONS:
        return sp.Integer(_DIRECTIONS.get(_name(first), 1)), first.args[0] - second.args[0]
    return None
