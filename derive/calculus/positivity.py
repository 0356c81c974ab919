"""Whether a formula stays positive on an interval, where symbolic rules cannot tell: numerically, and by limits.

The check of a loss's convexity asks this of its second derivative. The variable's interval and the parameters' bounded
domains form a box. The box is halved into cells until interval arithmetic (the library Arb, whose intervals are called
balls) shows the sign on each cell, or until a cell's centre refutes it. An infinite end is cut off well beyond the
sizes of the formula's own constants. The tail past that is only checked at a few spots and in the limit. So the answer
is strong evidence but not a proof. It decides whether a derivation goes ahead, and the proof checker does not use it.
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

# These are tuned values, which trade time against how many formulas can be decided.
_REACH = 64  # how far the box goes beyond the formula's own scales, towards an infinite end
_FAR_SPOTS = tuple(_REACH * 2**k for k in range(1, 8))  # the distances from 0 at which a tail is checked
_MOST_CELLS = 1000
_MOST_HALVINGS = 40
_BITS = 256
_MOST_BITS_AT_POINT = 4096

_Cell = dict[Term, tuple[Term, Term]]
"""The lower and the upper end for each symbol. A `Term` is the plain tree of a formula, which Arb evaluates."""


class SignReport(NamedTuple):
    """The outcome of a check: `holds` is True if the formula was shown to have the wanted sign.

    Otherwise `point` gives values at which the formula is negative. It is empty if the check could not decide.
    """

    holds: bool
    point: Mapping[str, Fraction] = {}


def stays_positive(formula: Expr, variable: Symbol, lower: Expr, upper: Expr, or_zero: bool) -> SignReport:
    """Whether a formula is positive, or with `or_zero` not negative, between two numbers or infinities.

    That must be so for all values of its parameters, and can be shown only if their domains are bounded.
    """
    factor, formula = sp.factor_terms(formula).as_independent(variable, as_Add=False)
    ranges = {variable: _cut_off(formula, lower, upper)}
    for parameter in formula.free_symbols - {variable}:
        if isinstance(parameter, Declared):
            ranges[parameter] = (parameter.domain.start, parameter.domain.end)
    side = known_sign(factor)
    if not side or formula.free_symbols - ranges.keys():
        return SignReport(holds=False)
    if not all(is_constant(start) and is_constant(end) for start, end in ranges.values()):
        return SignReport(holds=False)
    box = {symbol(name.name): (constant_term(start), constant_term(end)) for name, (start, end) in ranges.items()}
    try:
        term = simplify(term_of(side * formula))
    except InputError:
        return SignReport(holds=False)
    with working_precision(_BITS):
        inside = _on_box(term, box, NONNEGATIVE if or_zero else POSITIVE)
        if not inside.holds:
            return inside
        tails = [_in_tail(side * formula, term, variable, end, box) for end in (lower, upper) if end.is_infinite]
    return next((tail for tail in tails if not tail.holds), inside)


def _cut_off(formula: Expr, lower: Expr, upper: Expr) -> tuple[Expr, Expr]:
    """The interval with each infinite end replaced by a finite one, beyond where the formula is likely to change.

    An argument a·t + b changes sign at |t| = |b/a|, as t/30 - 30 does at 900. That is at most the largest constant
    divided by the smallest. The cut is at twice that ratio, plus `_REACH`.
    """
    sizes = [1, *_sizes_of_constants(formula)]
    reach = _REACH + sp.ceiling(2 * sp.S(max(sizes)) / min(sizes))
    start = sp.Min(upper, 0) - reach if lower.is_infinite else lower
    end = sp.Max(lower, 0) + reach if upper.is_infinite else upper
    return start, end


def _sizes_of_constants(formula: Expr) -> Iterator[Expr]:
    """The sizes of the nonzero numbers in the arguments of a formula's functions. exp(7) counts by its value too."""
    for call in formula.atoms(sp.Function, sp.Pow):
        for part in filter(is_constant, sp.preorder_traversal(revealed(call.args[0]))):
            size = abs(part) if part.is_Rational else _rational_size(part)
            if size:
                yield size


def _rational_size(number: Expr) -> Expr:
    """A rational number close to the absolute value of a number; 0 if that may be 0, or is not finite."""
    with working_precision(_BITS):
        ball = abs(enclose(constant_term(number)))
    if not ball.is_finite() or ball.contains(0):
        return sp.S.Zero
    mantissa, exponent = ball.mid().man_exp()
    return sp.Integer(int(mantissa)) * sp.Integer(2) ** int(exponent)


def _centre(cell: _Cell) -> dict[Term, Term]:
    """A rational point close to the middle of a cell."""
    centre = {}
    for name, (lower, upper) in cell.items():
        middle = (enclose(lower) + enclose(upper)) / 2
        centre[name] = number(Fraction(float(middle)))
    return centre


def _balls(cell: _Cell) -> dict[Term, arb]:
    """A ball round each side of a cell."""
    return {name: enclose(lower).union(enclose(upper)) for name, (lower, upper) in cell.items()}


def _at(term: Term, point: Mapping[Term, Term]) -> SignReport:
    """A check at one point, which fails only if the term is proved to be negative there."""
    if sign_of(simplify(term, point), _MOST_BITS_AT_POINT) == -1:
        return SignReport(holds=False, point={name.value: value.value for name, value in point.items()})
    return SignReport(holds=True)


def _is_shown_on(term: Term, cell: _Cell, allowed: Signs) -> bool:
    """Whether a term has only the allowed signs on a cell, by its enclosure or else by its slopes."""
    if signs_of_ball(enclose(term, _balls(cell))) <= allowed:
        return True
    return signs_by_slopes(term, cell, depth=1) <= allowed


def _on_box(term: Term, box: _Cell, allowed: Signs) -> SignReport:
    """Whether a term has only the allowed signs on a box, which is halved along each of its symbols in turn."""
    cells = [(box, 0)]
    for cell, halvings in cells:  # the list grows as it is read
        if _is_shown_on(term, cell, allowed):
            continue
        centre = _centre(cell)
        at_centre = _at(term, centre)
        if not at_centre.holds:
            return at_centre
        if len(cells) > _MOST_CELLS or halvings > _MOST_HALVINGS:
            return SignReport(holds=False)
        name = list(cell)[halvings % len(cell)]
        lower, upper = cell[name]
        for half in ((lower, centre[name]), (centre[name], upper)):
            cells.append(({**cell, name: half}, halvings + 1))
    return SignReport(holds=True)


def _in_tail(formula: Expr, term: Term, variable: Symbol, end: Expr, box: _Cell) -> SignReport:
    """Whether a formula, which is also given as a term, seems to stay positive on the way to an infinite end."""
    name = symbol(variable.name)
    centre = _centre(box)
    whole_line = arb(0, arb.pos_inf())
    if enclose(term, _balls(box) | {name: whole_line}) > 0:
        return SignReport(holds=True)
    for distance in _FAR_SPOTS:
        spot = distance if end is sp.oo else -distance
        at_spot = _at(term, centre | {name: number(spot)})
        if not at_spot.holds:
            return at_spot
    return SignReport(holds=_ends_positive(formula, variable, end))


def _ends_positive(formula: Expr, variable: Symbol, end: Expr) -> bool:
    """Whether SymPy finds that a formula's limit at an infinite end is positive, or is 0 approached from above."""
    # SymPy takes limits only of its own functions.
    plain = revealed(formula).replace(lambda part: isinstance(part, Tabled), lambda call: call.definition(*call.args))
    with suppress(NotImplementedError, ValueError, sp.PoleError, RecursionError):
        limit = sp.limit(plain.rewrite(sp.erfc) if plain.has(sp.erf) else plain, variable, end)
        least = limit.min if isinstance(limit, sp.AccumBounds) else limit  # it may oscillate between bounds
        if least == 0:
            least = sp.limit(1 / plain, variable, end)
        if least is sp.oo:
            return True
        return not least.has(sp.Limit, sp.AccumBounds, sp.nan, sp.zoo) and known_sign(least) == 1
    return False
