"""Where to cut a cell."""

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


def halves(model: Stored, cell: Cell, box: Cell, blame: Mapping[str, float]) -> list[Cell]:
    """Across the range that is most to blame; none if that is too narrow, or the cell is a point."""
    ranged = [p for p in model.parameters if cell[p.name][0] is not cell[p.name][1]]
    if not ranged:
        return []
    spans, total = [_span(*cell[p.name], *box[p.name]) for p in ranged], sum(blame.values())
    # An axis that is never blamed is still split once it is far wider than the rest.
    scores = [
        blame.get(p.name, 0) / total + 0.02 * span / (max(spans) or 1) if 0 < total < math.inf else span
        for p, span in zip(ranged, spans, strict=True)
    ]
    parameter = ranged[max(range(len(ranged)), key=scores.__getitem__)]
    lower, upper = cell[parameter.name]
    if shrinkage(lower, upper, *box[parameter.name]) > _NARROWEST_BITS and not parameter.integer:
        return []
    cut = middle(lower, upper, parameter.integer, geometric=True)
    return [
        {**cell, parameter.name: ends} for ends in ((add(cut, ONE) if parameter.integer else cut, upper), (lower, cut))
    ]


def _width(lower: Term, upper: Term) -> arb:
    return enclose_to(subtract(upper, lower), 53)


@lru_cache(maxsize=4096)
def _span(lower: Term, upper: Term, first: Term, last: Term) -> float:
    """A range's width, against its own size if it is positive."""
    start, width = enclose_to(lower, 53), _width(lower, upper)
    return float((width / start).log1p() if start > 0 else width / _width(first, last))


@lru_cache(maxsize=4096)
def shrinkage(lower: Term, upper: Term, first: Term, last: Term) -> float:
    """By how many bits a range is narrower than the box's."""
    return 0.0 if lower is upper else -magnitude_bits(_width(lower, upper) / _width(first, last))


@lru_cache(maxsize=4096)
def middle(lower: Term, upper: Term, whole: bool, geometric: bool) -> Term:
    """A short decimal near the middle."""
    if lower is upper:
        return lower
    if whole:
        a, b = int(lower.value), int(upper.value)
        return number(math.isqrt(a * b) if geometric and 0 < 4 * a < b else (a + b) // 2)
    size = max(magnitude_bits(enclose_to(end, 8)) for end in (lower, upper))
    bits = int(max(size - magnitude_bits(_width(lower, upper)), 0)) + 64

    def rounded() -> Fraction:
        a, b = enclose_to(lower, bits), enclose_to(upper, bits)
        centre, reach = (
            ((a * b).sqrt(), (a * b).sqrt() / 4) if geometric and 0 < 4 * a < b else ((a + b) / 2, (b - a) / 16)
        )
        exponent = math.floor(float(reach.log() / arb(10).log()))
        return int((centre / arb(10) ** exponent + 0.5).mid().floor().unique_fmpz()) * Fraction(10) ** exponent

    return number(at_precision(bits, rounded))
