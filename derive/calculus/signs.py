"""The sign of a formula, where it is the same for every value of the symbols.

A derivation needs such signs at every turn: to order two kinks, to check a variance, to choose a branch. A declared
parameter is taken to be strictly inside its domain, so λ in [0, ∞) counts as positive. That is safe because at an
endpoint such as λ = 0 the model is derived again, with the number in place of the symbol.

SymPy can reason about symbols that are positive or real, but knows nothing of other domains. So each parameter is
written in a new symbol of that kind: p in (0, 1) becomes u/(1 + u) with u > 0. The formula is then tried in several
forms, from the cheapest on, until one shows its sign. SymPy would guess the sign of an irrational number in floating
point, so each is first wrapped by `sealed` as an atom whose sign is proved. An answer of None or False means only "not
shown".
"""

from collections.abc import Iterable, Iterator
from functools import cache, lru_cache

import sympy as sp
from sympy import Expr

from derive.calculus.glances import signs_at_points, signs_in_form
from derive.calculus.ranges import range_of
from derive.errors import InputError
from derive.formulas.declared import Declared
from derive.formulas.printing import to_text
from derive.formulas.quick import length
from derive.formulas.ratios import factor
from derive.formulas.stable import MOST_TERMS, expanded_size
from derive.formulas.trees import guarded, is_constant, proved_sign, put_in, sealed
from derive.terms.balls import Signs

# The most operations in a formula that is given to SymPy's slower rewritings. Both limits are tuned for speed.
_MOST_TO_SIMPLIFY = 30
_MOST_TO_EXPAND = 120
# The operations whose parts may be replaced by points of their ranges.
# A part inside anything else, such as an integral, may stand for many values at once.
_POINTWISE = (sp.Add, sp.Mul, sp.Pow, sp.log, sp.Abs, sp.Max, sp.Min)


def somewhere_between(lower: Expr, upper: Expr) -> Expr:
    """A formula in a new symbol that takes every value strictly between the ends, as 1 + u with u > 0 for (1, ∞)."""
    free = sp.Dummy(positive=True)
    if lower.is_infinite and upper.is_infinite:
        return sp.Dummy(real=True)
    if lower.is_infinite:
        return upper - free
    if upper.is_infinite:
        return lower + free
    return (lower + upper * free) / (1 + free)


def _forms(value: Expr) -> Iterator[Expr]:
    """Rewritings of a formula, from the cheapest on. Each covers all its values, so a sign of one is a sign of it."""
    return map(sealed, _rewritings(sealed(value)))


def _rewritings(value: Expr) -> Iterator[Expr]:
    """The quick rewritings of a formula and then, for a small one, SymPy's full simplification."""
    yield from _quick_rewritings(value)
    if sp.count_ops(value) <= _MOST_TO_SIMPLIFY and value.atoms(sp.Function, sp.Pow):
        inside = _inside_domains(value)
        if expanded_size(inside) <= MOST_TERMS and not _has_steep_exponential(inside):
            yield sp.simplify(inside)


def _quick_rewritings(value: Expr) -> Iterator[Expr]:
    """A formula as it is, then with its parameters inside their domains, then with its parts inside their ranges."""
    yield value
    is_small = sp.count_ops(value) <= _MOST_TO_EXPAND
    yield from _multiplied_out(_inside_domains(value), is_small)
    ranged = _by_ranges(value)
    if ranged != value:
        yield from _multiplied_out(_inside_domains(ranged), is_small)


def _inside_domains(value: Expr) -> Expr:
    """The formula with each declared parameter written in a new symbol that confines it to its domain."""
    points = {}
    for symbol in value.free_symbols:
        if isinstance(symbol, Declared):
            points[symbol] = somewhere_between(sealed(symbol.domain.start), sealed(symbol.domain.end))
    return sealed(put_in(value, points))


def _multiplied_out(value: Expr, is_small: bool) -> Iterator[Expr]:
    """A formula as it is and then, if that is affordable, expanded and factored."""
    yield value
    if is_small and expanded_size(value) <= MOST_TERMS:
        yield sp.expand(value)
        if not _has_steep_exponential(value):
            yield sp.factor(sp.together(value))


def _has_steep_exponential(value: Expr) -> bool:
    """Whether a formula has a part such as exp(10⁸·x), which SymPy would factor as a polynomial of that degree."""
    exponents = [call.args[0] for call in value.atoms(sp.exp)]
    return any(abs(number.p) > MOST_TERMS for exponent in exponents for number in exponent.atoms(sp.Rational))


def _by_ranges(value: Expr) -> Expr:
    """The formula with each part whose range is known, such as (1 + g)^(-a) in (0, 1), as any point of that range."""

    @cache
    def visit(part: Expr) -> Expr:
        ends = range_of(part, _quick_sign, _is_quickly_real)
        if ends is not None:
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


@lru_cache(maxsize=4096)
def _signs_at_a_glance(value: Expr) -> Signs | None:
    """The signs that a formula's form allows, as it is or else factored with its parameters inside their domains."""
    signs = signs_in_form(value)
    if _only(signs) is not None or length(value) > _MOST_TO_EXPAND or not _is_rational(value):
        return signs
    inside = _inside_domains(value)
    if expanded_size(inside) > MOST_TERMS:
        return signs
    factored = signs_in_form(factor(inside))
    if signs is None or factored is None:
        return signs or factored
    return signs & factored


def _is_rational(value: Expr) -> bool:
    """Whether a formula is a ratio of polynomials in its symbols, with rational weights."""
    if value.is_Add or value.is_Mul or (value.is_Pow and value.exp.is_Integer):
        return all(map(_is_rational, value.args))
    return bool(value.is_Rational or (value.is_Symbol and value.is_real))


def _only(signs: Signs | None) -> int | None:
    """The sign, if there is just one."""
    return min(signs) if signs is not None and len(signs) == 1 else None


def _sign_among(forms: Iterable[Expr]) -> int | None:
    """The sign of the first form whose sign SymPy can tell."""
    for form in forms:
        if form.is_zero:
            return 0
        if form.is_extended_positive:
            return 1
        if form.is_extended_negative:
            return -1
    return None


@lru_cache(maxsize=4096)
def _quick_sign(value: Expr) -> int | None:
    """`known_sign` without SymPy's full simplification, for the many small questions that ranges raise."""
    if is_constant(value):
        return proved_sign(value)
    if (sign := _only(_signs_at_a_glance(value))) is not None:
        return sign
    return _sign_among(map(sealed, _quick_rewritings(sealed(value))))


@lru_cache(maxsize=4096)
def _is_quickly_real(value: Expr) -> bool:
    return any(sealed(form).is_real for form in _quick_rewritings(sealed(value)))


@lru_cache(maxsize=4096)
def known_sign(value: Expr) -> int | None:
    """The sign -1, 0 or 1 that a formula has for every value of its symbols; None if none is shown."""
    if is_constant(value):
        return proved_sign(value)
    if (sign := _only(_signs_at_a_glance(value))) is not None:
        return sign
    if len(set(signs_at_points(value))) > 1:
        return None
    return _sign_among(_forms(value))


def is_always_zero(value: Expr) -> bool:
    """Whether a formula is shown to be 0 for every value of its symbols."""
    return not any(signs_at_points(value)) and known_sign(value) == 0


def sign_of(value: Expr) -> int:
    """The `known_sign` of a formula, for a caller that cannot go on without it."""
    sign = known_sign(value)
    if sign is None:
        raise InputError(f"the sign of {to_text(value)} depends on the parameters; narrow their domains")
    return sign


@lru_cache(maxsize=4096)
def is_nonnegative(value: Expr) -> bool:
    """Whether a formula is shown never to be negative."""
    signs = _signs_at_a_glance(value)
    if signs is not None and -1 not in signs:
        return True
    if -1 in signs_at_points(value):
        return False
    return any(form.is_extended_nonnegative for form in _forms(value))


def is_finite(value: Expr) -> bool:
    """Whether a formula is shown always to be a real number."""
    return signs_in_form(value) is not None or any(form.is_real for form in _forms(value))
