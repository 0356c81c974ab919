"""Where to halve a cell on which `verify` could not settle its claim.

`verify` proves a claim, such as error < 1/5, for all parameter values in a `box`, by interval arithmetic. Its bounds
tighten as the ranges shrink, so the box is cut into *cells*, each a pair of exact ends for every parameter. Cutting the
right range keeps the cells few. The caller gives each parameter a *blame*: how much its range widens the interval
bounds that failed to decide the claim. A cell is halved across the parameter with the highest

    score = blame/(the total blame) + 0.02·span/(the largest span),

where the span is the range's relative width. With no blame to go by, the span alone decides. The cut is a short
decimal, which keeps the saved proof readable. A positive range is cut near its geometric mean.
"""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import lru_cache

from flint import arb

from derive.terms.algebra import add, subtract
from derive.terms.balls import enclose_to
from derive.terms.precision import at_precision, magnitude_bits
from derive.terms.term import ONE, Term, number
from numerics.proofs.cells import Cell
from numerics.proofs.stored import Stored

_NARROWEST_BITS = 150
"""A range below 2⁻¹⁵⁰ of the box's is not halved again."""
_WEIGHT_OF_WIDTH = 0.02
"""What the widest range adds to its share of the blame, so that even a range with no blame is halved at last."""


def halves(model: Stored, cell: Cell, box: Cell, blame: Mapping[str, float]) -> list[Cell]:
    """The upper and the lower half of a cell; none if the cell is a point, or the range to halve is too narrow."""
    fixed = {name for name, (lower, upper) in cell.items() if lower is upper}
    ranged = [p for p in model.parameters if p.name not in fixed]
    if not ranged:
        return []
    spans = [_span(*cell[p.name], *box[p.name]) for p in ranged]
    total = sum(blame.values())
    scores = spans
    if 0 < total < math.inf:
        widest = max(spans) or 1
        scores = [
            blame.get(p.name, 0) / total + _WEIGHT_OF_WIDTH * span / widest
            for p, span in zip(ranged, spans, strict=True)
        ]
    parameter = ranged[max(range(len(ranged)), key=scores.__getitem__)]
    lower, upper = cell[parameter.name]
    if shrinkage(lower, upper, *box[parameter.name]) > _NARROWEST_BITS and not parameter.integer:
        return []
    cut = middle(lower, upper, parameter.integer, geometric=True)
    after_cut = add(cut, ONE) if parameter.integer else cut
    return [{**cell, parameter.name: (after_cut, upper)}, {**cell, parameter.name: (lower, cut)}]


def _width(lower: Term, upper: Term) -> arb:
    return enclose_to(subtract(upper, lower), 53)


@lru_cache(maxsize=4096)
def _span(lower: Term, upper: Term, first: Term, last: Term) -> float:
    """A range's relative width: log(upper/lower) if it is positive, or else its share of the box's [first, last]."""
    start = enclose_to(lower, 53)
    width = _width(lower, upper)
    if start > 0:
        return float((width / start).log1p())
    return float(width / _width(first, last))


@lru_cache(maxsize=4096)
def shrinkage(lower: Term, upper: Term, first: Term, last: Term) -> float:
    """By how many bits the range [lower, upper] is narrower than the box's [first, last]."""
    return 0.0 if lower is upper else -magnitude_bits(_width(lower, upper) / _width(first, last))


@lru_cache(maxsize=4096)
def middle(lower: Term, upper: Term, whole: bool, geometric: bool) -> Term:
    """A short decimal, or a `whole` number, near the middle of a range.

    With `geometric`, the middle of a positive range is its geometric mean.
    """
    if lower is upper:
        return lower
    if whole:
        a = int(lower.value)
        b = int(upper.value)
        if geometric and 0 < 4 * a < b:
            return number(math.isqrt(a * b))
        return number((a + b) // 2)
    size = max(magnitude_bits(enclose_to(end, 8)) for end in (lower, upper))
    bits = int(max(size - magnitude_bits(_width(lower, upper)), 0)) + 64  # enough to tell the ends apart

    def rounded() -> Fraction:
        a = enclose_to(lower, bits)
        b = enclose_to(upper, bits)
        if geometric and a > 0:
            centre = (a * b).sqrt()
            leeway = (centre - a) / 8
        else:
            centre = (a + b) / 2
            leeway = (b - a) / 16
        # The centre is rounded to the largest power of ten that is within the leeway.
        exponent = math.floor(float(leeway.log() / arb(10).log()))
        multiple = int((centre / arb(10) ** exponent + 0.5).mid().floor().unique_fmpz())
        return multiple * Fraction(10) ** exponent

    return number(at_precision(bits, rounded))
