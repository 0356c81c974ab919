"""Where an explicit formula f of one variable is least on an interval, by branch and bound in interval arithmetic.

`optimize` uses this where it can, since bounds cannot miss a narrow dip as a scan can. The interval is cut into cells.
A cell is dropped once f is shown to be monotone on it, or above a value that was seen elsewhere. On a cell where f is
convex, Newton's method finds the least value. Any other cell is halved, the one with the lowest bound first.

An `arb` is a ball: a midpoint with a radius. A `Span` is an interval given by its two ends.
"""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import count
from typing import NamedTuple

from flint import arb, ctx

from numerics.evaluation.spans import Span
from numerics.support.time_limit import check_deadline

Jet = Callable[[Span], Sequence[Span]]
"""Encloses the formula and its first two derivatives on an interval. A derivative is nan across a kink or a jump."""

_NEWTON_STEPS = 12
"""Newton's method on a convex cell may take this many steps, and one more for every 4 bits of precision."""
_HALVINGS_WITHOUT_A_VALUE = 7
"""After so many halvings, a cell is given up if f is undefined at its middle and at both ends."""


class CellKind(Enum):
    """Why a cell may contain the least value: it is an end of the interval, f is constant on it, or f is convex on it.

    An UNRESOLVED cell is none of those, and could not be ruled out. Among equal values, an earlier kind is preferred.
    """

    END = auto()
    FLAT = auto()
    STATIONARY = auto()
    UNRESOLVED = auto()  # a kink, a jump, a pole, a very flat minimum, or a part where the formula has no value


@dataclass(frozen=True)
class CandidateCell:
    """The formula has the `value` at the point `place`, and is at least `floor` on the whole `cell`."""

    kind: CellKind
    place: arb
    value: arb
    floor: arb
    cell: arb


@dataclass(frozen=True)
class Narrowed:
    """What is left of the interval. If the search `is_complete`, the least value is in the cell of a candidate."""

    candidates: list[CandidateCell]
    is_complete: bool
    best_place: arb | None
    ceiling: arb
    """The formula is at most this at the best place that was seen."""


def search(jet: Jet, lower: arb, upper: arb, most_cells: int) -> Narrowed:
    """Search between two ends, which are narrow balls, at the working precision."""
    return _BranchAndBound(jet, lower, upper).run(most_cells)


class _Waiting(NamedTuple):
    """A cell that is yet to be halved. The queue gives the lowest `floor` first, and among equals the oldest."""

    floor: arb
    order: int
    lower: arb
    upper: arb
    depth: int


class _BranchAndBound:
    """The state of one search. The `_ceiling` is the least upper bound on f that has been seen at any place."""

    def __init__(self, jet: Jet, lower: arb, upper: arb) -> None:
        self._jet = jet
        self._candidates: list[CandidateCell] = []
        self._queue: list[_Waiting] = []
        self._order = count()
        self._ceiling = arb.pos_inf()
        self._best_place: arb | None = None
        # A cell is not halved below this relative width, which leaves a quarter of the bits to absorb rounding.
        self._narrowest = arb(2) ** (-ctx.prec * 3 // 4)
        self._span = upper - lower
        for end in (lower, upper):
            value, _, _ = self._at(end)
            if value.is_finite():
                self._candidates.append(CandidateCell(CellKind.END, end, value, value.lower(), end))
        self._visit(lower.lower(), upper.upper(), 0)

    def run(self, most_cells: int) -> Narrowed:
        for _ in range(most_cells // 2):
            if self._is_done():
                break
            check_deadline()
            *_, a, b, depth = heapq.heappop(self._queue)
            if a > 0 and b > 100 * a:  # a cell of several decades is halved on a logarithmic scale
                middle = (a * b).sqrt().mid()
            else:
                middle = ((a + b) / 2).mid()
            self._visit(a, middle, depth + 1)
            self._visit(middle, b, depth + 1)
        kept = [candidate for candidate in self._candidates if not candidate.floor > self._ceiling]
        return Narrowed(kept, self._is_done(), self._best_place, self._ceiling)

    def _is_done(self) -> bool:
        return not self._queue or bool(self._queue[0].floor > self._ceiling)

    def _on_point(self, place: arb) -> list[arb]:
        return [span.ball for span in self._jet(Span.around(place))]

    def _slope(self, place: arb) -> arb:
        _, slope, _ = self._on_point(place)
        return slope

    def _at(self, place: arb) -> list[arb]:
        """The formula and its derivatives at a place, which then counts among those seen."""
        jet = self._on_point(place)
        value, _, _ = jet
        if value.is_finite() and value.upper() < self._ceiling:
            self._ceiling = value.upper()
            self._best_place = place
        return jet

    def _visit(self, a: arb, b: arb, depth: int) -> None:
        """Drop the cell from a to b, keep it as a candidate, or queue it to be halved."""
        cell = Span(a, b)
        middle = ((a + b) / 2).mid()
        offset = cell - Span(middle, middle)
        values, slopes, bends = self._jet(cell)
        value, slope, _ = self._at(middle)
        # The mean value theorem tightens both bounds: with m the middle, f′ lies in f′(m) + f″(cell)·(cell - m), and f
        # in f(m) + f′(cell)·(cell - m). Here `slopes` bounds f′ on the cell, and `bends` bounds f″.
        if values.is_finite:  # otherwise the cell may hold a pole, across which derivatives say nothing
            slopes = slopes.within(Span.around(slope) + bends * offset)
            if slopes.has_one_sign:
                return
            values = values.within(Span.around(value) + slopes * offset)
        floor = values.lower if values.is_finite else arb.neg_inf()
        if floor > self._ceiling:
            return
        if values.is_finite and slopes.ball.is_zero():
            self._candidates.append(CandidateCell(CellKind.FLAT, middle, value, value.lower(), cell.ball))
        elif values.is_finite and bends.lower > 0:
            self._descend(a, b, bends.lower)
        elif self._is_narrow(a, b) or (not value.is_finite() and self._has_no_value(a, b, depth)):
            self._candidates.append(CandidateCell(CellKind.UNRESOLVED, middle, value, floor, cell.ball))
        else:
            heapq.heappush(self._queue, _Waiting(floor, next(self._order), a, b, depth))

    def _is_narrow(self, a: arb, b: arb) -> bool:
        size = self._span.min(1) if a <= 0 <= b else abs(a)
        return bool(b - a < self._narrowest * size)

    def _has_no_value(self, a: arb, b: arb, depth: int) -> bool:
        return depth >= _HALVINGS_WITHOUT_A_VALUE and not any(self._on_point(x)[0].is_finite() for x in (a, b))

    def _descend(self, a: arb, b: arb, least_bend: arb) -> None:
        """Find the least value on a convex cell. There f is at least f(x) - f′(x)²/(2·min f″), for any x in it."""
        if self._slope(a) > 0 or self._slope(b) < 0:  # f is monotone on the cell
            return
        left = a
        right = b
        place = ((a + b) / 2).mid()
        value, slope, bend = self._at(place)
        for _ in range(_NEWTON_STEPS + ctx.prec // 4):
            if slope.contains(0):
                break
            if slope > 0:
                right = place
            else:
                left = place
            step = (place - slope / bend).mid()
            if step == place:
                break
            place = step if left <= step <= right else ((left + right) / 2).mid()
            value, slope, bend = self._at(place)
        floor = (value - slope * slope / (2 * least_bend)).lower()
        self._candidates.append(CandidateCell(CellKind.STATIONARY, place, value, floor, a.union(b)))
