"""Signs that hold for every value of the symbols.

They are found inside the domains; a model is derived afresh at a closed end. SymPy reasons about the symbols, and
every number is sealed from it.
"""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

import sympy as sp
from sympy import Expr

from derive.calculus.ranges import range_of
from derive.errors import InputError
from derive.formulas.declared import Declared
from derive.formulas.printing import to_text
from derive.formulas.stable import MOST_TERMS, expanded_size
from derive.formulas.trees import guarded, is_constant, proved_sign, put_in, sealed

_SMALL_FORMULA = 30
# A part inside anything else, such as an integral, may stand for many values at once.
_POINTWISE = (sp.Add, sp.Mul, sp.Pow, sp.log, sp.Abs, sp.Max, sp.Min)


def somewhere_between(lower: Expr, upper: Expr) -> Expr:
    """Any point of the open interval, in terms of a new symbol."""
    free = sp.Dummy(positive=True)
    if lower.is_infinite:
        return sp.Dummy(real=True) if upper.is_infinite else upper - free
    return lower + free if upper.is_infinite else (lower + upper * free) / (1 + free)


def _forms(value: Expr) -> Iterator[Expr]:
    """Formulas that each take every value that this one takes, from the cheapest on."""
    return map(sealed, _rewritings(sealed(value)))


def _rewritings(value: Expr) -> Iterator[Expr]:
    yield from _quick_rewritings(value)
    if sp.count_ops(value) <= _SMALL_FORMULA and value.atoms(sp.Function, sp.Pow):
        inside = _inside_domains(value)
        if expanded_size(inside) <= MOST_TERMS:
            yield sp.simplify(inside)


def _quick_rewritings(value: Expr) -> Iterator[Expr]:
    yield value
    is_small = sp.count_ops(value) <= 4 * _SMALL_FORMULA
    yield from _multiplied_out(_inside_domains(value), is_small)
    if (ranged := _by_ranges(value)) != value:
        yield from _multiplied_out(_inside_domains(ranged), is_small)


def _inside_domains(value: Expr) -> Expr:
    declared = (symbol for symbol in value.free_symbols if isinstance(symbol, Declared))
    return sealed(put_in(value, {s: somewhere_between(*map(sealed, s.domain.args[:2])) for s in declared}))


def _multiplied_out(value: Expr, is_small: bool) -> Iterator[Expr]:
    yield value
    if is_small and expanded_size(value) <= MOST_TERMS:
        yield sp.expand(value)
        yield sp.factor(sp.together(value))


def _by_ranges(value: Expr) -> Expr:
    """The formula with each part whose range is known, such as (1 + g)^(-a) in (0, 1), as any point of that range."""

    @cache
    def visit(part: Expr) -> Expr:
        if (ends := range_of(part, _quick_sign, _is_quickly_real)) is not None:
            return _below_upper_end(*map(sealed, ends))
        if not isinstance(part, _POINTWISE):
            return part
        arguments = tuple(map(visit, part.args))
        return part if arguments == part.args else guarded(part.func, *arguments)

    return visit(value)


def _below_upper_end(lower: Expr, upper: Expr) -> Expr:
    """Any point of the open interval, written so that its distance from a finite upper end is plainly positive."""
    if lower.is_infinite or upper.is_infinite:
        return somewhere_between(lower, upper)
    return upper - somewhere_between(sp.S.Zero, upper - lower)


def _sign_among(forms: Iterable[Expr]) -> int | None:
    for form in forms:
        if form.is_zero:
            return 0
        if form.is_extended_positive or form.is_extended_negative:
            return 1 if form.is_extended_positive else -1
    return None


@lru_cache(maxsize=4096)
def _quick_sign(value: Expr) -> int | None:
    if is_constant(value):
        return proved_sign(value)
    return _sign_among(map(sealed, _quick_rewritings(sealed(value))))


@lru_cache(maxsize=4096)
def _is_quickly_real(value: Expr) -> bool:
    return any(sealed(form).is_real for form in _quick_rewritings(sealed(value)))


@lru_cache(maxsize=4096)
def known_sign(value: Expr) -> int | None:
    return proved_sign(value) if is_constant(value) else _sign_among(_forms(value))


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
