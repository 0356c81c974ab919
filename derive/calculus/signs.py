"""Signs that hold for every value of the symbols.

They are found inside the domains; a model is derived afresh at a closed end. SymPy reasons about the symbols, and
every number is sealed from it.
"""

from collections.abc import Iterator
from functools import lru_cache

import sympy as sp
from sympy import Expr

from derive.errors import InputError
from derive.formulas.declared import Declared
from derive.formulas.printing import to_text
from derive.formulas.stable import MOST_TERMS, expanded_size
from derive.formulas.trees import is_constant, proved_sign, put_in, sealed

_SMALL_FORMULA = 30


def somewhere_between(lower: Expr, upper: Expr) -> Expr:
    """Any point of the open interval, in terms of a new symbol."""
    free = sp.Dummy(positive=True)
    if lower.is_infinite:
        return sp.Dummy(real=True) if upper.is_infinite else upper - free
    return lower + free if upper.is_infinite else (lower + upper * free) / (1 + free)


def _forms(value: Expr) -> Iterator[Expr]:
    return map(sealed, _rewritings(sealed(value)))


def _rewritings(value: Expr) -> Iterator[Expr]:
    yield value
    declared = (symbol for symbol in value.free_symbols if isinstance(symbol, Declared))
    inside = sealed(put_in(value, {s: somewhere_between(*map(sealed, s.domain.args[:2])) for s in declared}))
    yield inside
    if decaying := [call for call in inside.atoms(sp.exp) if call.args[0].is_negative]:
        yield inside.xreplace({call: 1 - somewhere_between(sp.S.Zero, sp.S.One) for call in decaying})
    if expanded_size(inside) > MOST_TERMS:
        return
    if sp.count_ops(value) <= 4 * _SMALL_FORMULA:
        yield sp.expand(inside)
        yield sp.factor(sp.together(inside))
    if sp.count_ops(value) <= _SMALL_FORMULA and value.atoms(sp.Function, sp.Pow):
        yield sp.simplify(inside)


@lru_cache(maxsize=4096)
def known_sign(value: Expr) -> int | None:
    if is_constant(value):
        return proved_sign(value)
    for form in _forms(value):
        if form.is_zero:
            return 0
        if form.is_extended_positive or form.is_extended_negative:
            return 1 if form.is_extended_positive else -1
    return None


def sign_of(value: Expr) -> int:
    sign = known_sign(value)
    if sign is None:
        raise InputError(f"the sign of {to_text(value)} depends on the parameters; narrow their domains")
    return sign


def is_nonnegative(value: Expr) -> bool:
    """False means not shown."""
    return any(form.is_extended_nonnegative for form in _forms(value))


def is_finite(value: Expr) -> bool:
    """Whether it is shown to be a real number."""
    return any(form.is_real for form in _forms(value))
