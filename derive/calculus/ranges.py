"""The open interval in which a power, a monotone function, or a difference of two of them lies.

A derivation must often know a formula's sign for all values of the parameters, for example that a variance is positive.
SymPy does not see that (1 + g)^(-a) is below 1 for positive g and a. So `derive.calculus.signs` replaces such a part by
a formula that takes every value in its range, here 1/(1 + u) for a new symbol u > 0, and then asks again for the sign
of the whole formula. Each rule needs only facts about smaller formulas, which that caller supplies as two functions:
`sign_of` gives -1, 0, 1 or None for unknown, and `is_real` says whether a formula is shown to be real.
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

# The functions that rise (1) or fall (-1) strictly on the whole line. `FUNCTIONS` has their limits.
_DIRECTIONS = dict.fromkeys(("exp", "expm1", "sinh", "tanh", "atan", "erf", "Phi", "sigmoid", "softplus"), 1)
_DIRECTIONS["erfc"] = -1

_OF_SIGN: dict[int | None, Range] = {1: (sp.S.Zero, sp.oo), -1: (-sp.oo, sp.S.Zero)}


def range_of(part: Basic, sign_of: SignOf, is_real: IsReal) -> Range | None:
    """An open interval that contains every value of a formula; None unless a rule gives one for its outermost step."""
    if not isinstance(part, Expr) or not part.args or is_constant(part):
        return None
    if part.is_Add:
        return _of_difference(part, sign_of, is_real)
    if part.is_Pow:
        return None if part.exp.is_Integer else _of_power(part, sign_of, is_real)
    x = part.args[0]
    if isinstance(part, sp.log):
        if not _is_positive(x, sign_of, is_real):
            return None
        return _OF_SIGN.get(sign_of(x - 1), (-sp.oo, sp.oo))
    if isinstance(part, sp.cosh) and is_real(x) and sign_of(x) in (-1, 1):
        return sp.S.One, sp.oo
    if _name(part) in _DIRECTIONS and is_real(x):
        return _of_monotone(_name(part), sign_of(x))
    return None


def _name(call: Expr) -> str:
    return type(call).__name__


def _is_positive(value: Expr, sign_of: SignOf, is_real: IsReal) -> bool:
    return sign_of(value) == 1 and is_real(value)


def _of_monotone(name: str, sign: int | None) -> Range:
    """The range of a monotone function over the arguments of one sign, or over all."""
    left, middle, right = map(from_table, FUNCTIONS[name].values)  # at -inf, 0 and inf
    first = middle if sign == 1 else left
    last = middle if sign == -1 else right
    return (first, last) if _DIRECTIONS[name] == 1 else (last, first)


def _of_power(power: Expr, sign_of: SignOf, is_real: IsReal) -> Range | None:
    """The range of a positive base to a real power, which is exp(exponent·log(base))."""
    if not (_is_positive(power.base, sign_of, is_real) and is_real(power.exp)):
        return None
    return _of_monotone("exp", _sign_of_product((power.base - 1, power.exp), sign_of))


def _sign_of_product(factors: tuple[Expr, ...], sign_of: SignOf) -> int | None:
    """The sign of a product; None if that of some factor is unknown."""
    product = 1
    is_known = True
    for factor in factors:
        sign = sign_of(factor)
        if sign is None:
            is_known = False
        else:
            product *= sign
    return product if is_known else None


def _of_difference(total: Expr, sign_of: SignOf, is_real: IsReal) -> Range | None:
    """The range (0, ∞) or (-∞, 0) of c·f(x) - c·f(y), if its sign follows from those of c and x - y; otherwise None.

    f is monotone, or the two terms are powers with the same base or the same exponent.
    """
    if len(total.args) != 2:
        return None
    (weight, first), (other_weight, second) = (term.as_coeff_Mul() for term in total.args)
    if weight != -other_weight or first.func != second.func:
        return None
    factors = _factors_of_gap(first, second)
    if factors is None or range_of(first, sign_of, is_real) is None or range_of(second, sign_of, is_real) is None:
        return None
    return _OF_SIGN.get(_sign_of_product((weight, *factors), sign_of))


def _factors_of_gap(first: Expr, second: Expr) -> tuple[Expr, ...] | None:
    """Formulas whose product has the sign of first - second, for two real values of one function."""
    if first.is_Pow and first.exp == second.exp:
        return first.exp, first.base - second.base
    if first.is_Pow and first.base == second.base:
        return guarded(sp.log, first.base), first.exp - second.exp
    if isinstance(first, sp.log) or _name(first) in _DIRECTIONS:
        return sp.Integer(_DIRECTIONS.get(_name(first), 1)), first.args[0] - second.args[0]
    return None
