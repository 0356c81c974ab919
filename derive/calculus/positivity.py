"""The sign of a formula along a line, where symbolic rules cannot tell it: by Arb, and by limits in the tails.

Arb covers the line to 64 beyond the formula's own scales, and spot checks go on from there to the limit.
This serves the derivation's assumptions, and is no part of a proof.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from typing import NamedTuple

import sympy as sp
from flint import arb
from sympy import Expr, Symbol

from derive.calculus.signs import known_sign
from derive.errors import InputError
from derive.formulas.declared import Declared
from derive.formulas.special import Tabled
from derive.formulas.trees import constant_term, is_constant, revealed, term_of
from derive.terms.algebra import simplify
from derive.terms.balls import NONNEGATIVE, POSITIVE, Signs, enclose, signs_of_ball
from derive.terms.identities import sign_of
from derive.terms.monotone import signs_by_slopes
from derive.terms.precision import working_precision
from derive.terms.term import Term, number, symbol

_REACH, _MOST_CELLS, _BITS = 64, 1000, 256
_FAR_SPOTS = tuple(_REACH * 2**k for k in range(1, 8))

_Cell = dict[Term, tuple[Term, Term]]


class Verdict(NamedTuple):
    """If it does not hold, there may be a `point` at which the formula is negative."""

    holds: bool
    point: Mapping[str, Fraction] = {}


def stays_positive(formula: Expr, variable: Symbol, lower: Expr, upper: Expr, or_zero: bool) -> Verdict:
    """Between two numbers or infinities, for all values of any parameters that have bounded domains."""
    factor, formula = sp.factor_terms(formula).as_independent(variable, as_Add=False)
    domains = {p: p.domain.args[:2] for p in formula.free_symbols - {variable} if isinstance(p, Declared)}
    # Past this, no argument such as t/30 - 30 is still to change sign.
    sizes = [1, *_sizes_of_constants(formula)]
    reach = _REACH + sp.ceiling(2 * sp.S(max(sizes)) / min(sizes))
    ends = (
        sp.Min(upper, 0) - reach if lower.is_infinite else lower,
        sp.Max(lower, 0) + reach if upper.is_infinite else upper,
    )
    ranges = {variable: ends, **domains}
    if not (side := known_sign(factor)) or formula.free_symbols - ranges.keys():
        return Verdict(holds=False)
    if not all(is_constant(end) for pair in ranges.values() for end in pair):
        return Verdict(holds=False)
    box = {symbol(name.name): (constant_term(a), constant_term(b)) for name, (a, b) in ranges.items()}
    try:
        term = simplify(term_of(side * formula))
    except InputError:
        return Verdict(holds=False)
    with working_precision(_BITS):
        inside = _on_box(term, box, NONNEGATIVE if or_zero else POSITIVE)
        tails = (_in_tail(side * formula, term, variable, end, box) for end in (lower, upper) if end.is_infinite)
        return next((verdict for verdict in (inside, *(tails if inside.holds else ())) if not verdict.holds), inside)


def _sizes_of_constants(formula: Expr) -> Iterator[Expr]:
    """Of the numbers in the arguments of its functions. One such as exp(7) counts by its value."""
    for call in formula.atoms(sp.Function, sp.Pow):
        for part in filter(is_constant, sp.preorder_traversal(revealed(call.args[0]))):
            size = abs(part) if part.is_Rational else _rational_size(part)
            if size:
                yield size


def _rational_size(number: Expr) -> Expr:
    with working_precision(_BITS):
        ball = abs(enclose(constant_term(number)))
    if not ball.is_finite() or ball.contains(0):
        return sp.S.Zero
    mantissa, exponent = ball.mid().man_exp()
    return sp.Integer(int(mantissa)) * sp.Integer(2) ** int(exponent)


def _middle(lower: Term, upper: Term) -> Term:
    return number(Fraction(float((enclose(lower) + enclose(upper)) / 2)))


def _at(term: Term, point: Mapping[Term, Term]) -> Verdict:
    if sign_of(simplify(term, point), 4096) == -1:
        return Verdict(holds=False, point={name.value: value.value for name, value in point.items()})
    return Verdict(holds=True)


def _signs(term: Term, cell: _Cell) -> Iterator[Signs]:
    yield signs_of_ball(enclose(term, {name: enclose(a).union(enclose(b)) for name, (a, b) in cell.items()}))
    yield signs_by_slopes(term, cell, depth=1)


def _on_box(term: Term, box: _Cell, allowed: Signs) -> Verdict:
    cells = [(box, 0)]
    for cell, depth in cells:
        if any(found <= allowed for found in _signs(term, cell)):
            continue
        centre = {name: _middle(*ends) for name, ends in cell.items()}
        if not (verdict := _at(term, centre)).holds or len(cells) > _MOST_CELLS or depth > 40:
            return verdict._replace(holds=False)
        name = list(cell)[depth % len(cell)]
        cells += (
            ({**cell, name: ends}, depth + 1) for ends in ((cell[name][0], centre[name]), (centre[name], cell[name][1]))
        )
    return Verdict(holds=True)


def _in_tail(formula: Expr, term: Term, variable: Symbol, end: Expr, box: _Cell) -> Verdict:
    name, centre = symbol(variable.name), {name: _middle(*ends) for name, ends in box.items()}
    anywhere = {other: enclose(a).union(enclose(b)) for other, (a, b) in box.items()} | {name: arb(0, arb.pos_inf())}
    if enclose(term, anywhere) > 0:
        return Verdict(holds=True)
    for spot in _FAR_SPOTS:
        if not (verdict := _at(term, centre | {name: number(spot if end is sp.oo else -spot)})).holds:
            return verdict
    plain = revealed(formula).replace(lambda part: isinstance(part, Tabled), lambda call: call.definition(*call.args))
    with suppress(NotImplementedError, ValueError, sp.PoleError, RecursionError):
        limit = sp.limit(plain.rewrite(sp.erfc) if plain.has(sp.erf) else plain, variable, end)
        least = limit.min if isinstance(limit, sp.AccumBounds) else limit
        if least == 0:  # it may still come from above
            least = sp.limit(1 / plain, variable, end)
        return Verdict(
            least is sp.oo or (not least.has(sp.Limit, sp.AccumBounds, sp.nan, sp.zoo) and known_sign(least) == 1)
        )
    return Verdict(holds=False)
