"""Signs that hold for every value of the symbols.

They are found inside the domains. At a closed end a strict sign can become 0, which a formula that is continuous
there does not notice.
"""

from collections.abc import Iterator
from functools import lru_cache

import sympy as sp
from sympy import Expr, Symbol

from derive.errors import InputError
from derive.formulas.declared import Declared
from derive.formulas.printing import to_text
from derive.formulas.stable import MOST_TERMS, expanded_size

_SMALL_FORMULA = 30


def somewhere_between(lower: Expr, upper: Expr) -> Expr:
    """Any point of the open interval, in terms of a new symbol."""
    free = sp.Dummy(positive=True)
    if lower.is_infinite:
        return sp.Dummy(real=True) if upper.is_infinite else upper - free
    return lower + free if upper.is_infinite else (lower + upper * free) / (1 + free)


def _forms(value: Expr) -> Iterator[Expr]:
    yield value
    declared = (symbol for symbol in value.free_symbols if isinstance(symbol, Declared))
    inside = value.xreplace({s: somewhere_between(s.domain.start, s.domain.end) for s in declared})
    yield inside
    if expanded_size(inside) > MOST_TERMS:
        return
    if sp.count_ops(value) <= 4 * _SMALL_FORMULA:
        yield sp.expand(inside)
        yield sp.factor(sp.together(inside))
    if sp.count_ops(value) <= _SMALL_FORMULA and value.atoms(sp.Function, sp.Pow):
        yield sp.simplify(inside)


@lru_cache(maxsize=4096)
def known_sign(value: Expr) -> int | None:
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


def vanishing_ends(value: Expr) -> list[tuple[Symbol, Expr]]:
    """The closed ends of its symbols' domains at which the value is 0."""
    declared = sorted((s for s in value.free_symbols if isinstance(s, Declared)), key=str)
    return [(s, end) for s in declared for end in s.closed_ends() if sp.expand(value.xreplace({s: end})) == 0]
