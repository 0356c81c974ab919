"""An output along one free parameter: the scan behind `solve --for` and `optimize`.

Both ask where the output comes to a *level*. For `solve --for` that is the target, and for `optimize` it is the best
value seen so far. The caller plans the *places*, the values of the parameter at which to look, and a `Line` visits them
in three stages:

1. It *walks* outwards in long strides from the most ordinary place, such as λ = 1, where the root is easy. Each point
   starts from its neighbours' roots. A side ends where the points become slow (see `scouting.py`).
2. It *fills in* the places between. A model that is quick to solve gets them all. A slow one gets only those in a
   *stretch* (from one visited place to the next) on which the output could come to the level.
3. It insists on a slow place if the output is heading for the level there. Any other is named by `left_out`.

For the second stage, let the output be a and b away from the level at the ends of a stretch of the length h. A parabola
through them with the second derivative 2c reaches the level if c·h² ≥ (√a + √b)². The stretch is halved if that holds
for four times the c that the neighbouring places show. This is a heuristic, and a narrow peak can escape any scan.

Lengths are in the parameter's *coordinate*, which maps its domain to the real line: for a positive parameter, that is
its logarithm. An *edge* is a stretch on which the output ceases to exist, or to be known.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, pairwise, zip_longest
from typing import NamedTuple, TypeAlias

import numpy as np
from sympy import Expr

from numerics.search.scouting import Effort, Scout, Seen
from numerics.search.space import Space, as_float
from numerics.support.float64 import Floats

Value: TypeAlias = Expr | float

# A stride is `_STRIDE` long, or further out half of the coordinate's size. A short range still takes `_FEWEST_STRIDES`.
_STRIDE = 1.2
_FEWEST_STRIDES = 4
EASY_REACH = 4.0
"""A place that is further than this from the start is *far*."""
_BATCH_REACH = 5.0
"""How far from the start a model with single integrals is solved in its first batch."""
_MOST_SLOW = 2
"""So many slow points in a row end a walk. So does a far one, but a near one may only be next to a phase boundary."""
_BEND_MARGIN = 4
# An output that levels off is allowed `_TAIL_MARGIN` times the change that is left if it does so exponentially. Next to
# an edge it may steepen without bound, and is allowed `_EDGE_MARGIN` times the change that its slope would give.
_TAIL_MARGIN = 3
_EDGE_MARGIN = 50
_CURVE_POINTS = 4001


class Stop(NamedTuple):
    """A visited value of the parameter, with its coordinate, and what was seen there."""

    coordinate: float
    seen: Seen

    @property
    def place(self) -> Value:
        return self.seen.place[0]

    @property
    def value(self) -> float:
        return as_float(self.place)

    @property
    def height(self) -> float:
        return float(self.seen.heights[0])

    @property
    def has_height(self) -> bool:
        return bool(np.isfinite(self.height))


class Edge(NamedTuple):
    """The last few stops that have the output, ending with the `inner` one, and the `outer` stop that lacks it."""

    approach: list[Stop]
    outer: Stop

    @property
    def inner(self) -> Stop:
        return self.approach[-1]

    @np.errstate(all="ignore")
    def may_reach(self, level: float, room: float) -> bool:
        """Whether the output could come to the level within the length `room`, to judge by how it approaches."""
        gaps = np.abs(_gaps(np.array([stop.height for stop in self.approach]), level))
        if len(gaps) < 3 or not gaps[-1]:
            return True
        lengths = np.abs(np.diff([stop.coordinate for stop in self.approach]))
        earlier, later = -np.diff(gaps) / lengths
        reach = _EDGE_MARGIN * room
        if earlier > later > 0:
            reach = min(reach, _TAIL_MARGIN * lengths.mean() / np.log(earlier / later))
        return bool(later > 0 and later * reach > gaps[-1])


class Line:
    """The `output` along the one free parameter of a `space`, at the places that have been visited."""

    def __init__(self, space: Space, output: str) -> None:
        self.space = space
        self._scout = Scout(space, [output])
        self._stops: dict[float, Stop] = {}
        self._planned: dict[float, Value] = {}

    @property
    def stops(self) -> list[Stop]:
        """The visited places, in increasing order of the coordinate."""
        return [self._stops[coordinate] for coordinate in sorted(self._stops)]

    def visit(self, places: Sequence[Value], effort: Effort) -> None:
        """Solve the model at these places, as one batch."""
        (coordinates,) = self.space.coordinates([places]).tolist()
        for coordinate, seen in zip(coordinates, self._scout.visit([[x] for x in places], effort), strict=True):
            if effort is not Effort.ROUGH or not seen.has_failed:  # what float64 has missed is not yet given up
                self._stops[coordinate] = Stop(coordinate, seen)

    def scan(self, places: Sequence[Value], level: Callable[[], float], matters: Callable[[Stop], bool]) -> None:
        """Visit as many of the places as are needed.

        A stop `matters` if what lies there could change the answer. Less is spent on one that does not.
        """
        (coordinates,) = self.space.coordinates([places]).tolist()
        self._planned = dict(sorted(zip(coordinates, places, strict=True), key=lambda pair: pair[0]))
        start = min(coordinates, key=abs)
        self._first_batch(start)
        while True:
            for _ in zip_longest(self._walk(start, -1, matters), self._walk(start, 1, matters)):
                pass
            self._fill_in(level)
            cut_short = (edge for edge in self.edges() if self._is_cut_short(edge, level()) and matters(edge.outer))
            edge = next(cut_short, None)
            if edge is None:
                return
            self.visit(self._middle(edge.inner, edge.outer) or [edge.outer.place], Effort.FULL)

    def _first_batch(self, start: float) -> None:
        space = self.space
        if space.is_slow:
            batch = [start]
            effort = Effort.BOUNDED
        elif not space.at_ends.unknowns:  # a formula has no root to lose
            batch = list(self._planned)
            effort = Effort.FULL
        else:
            batch = [x for x in self._planned if not space.nesting or abs(x - start) <= _BATCH_REACH]
            effort = Effort.ROUGH
        self.visit([self._planned[x] for x in batch if x not in self._stops], effort)
        if start not in self._stops:  # float64 has missed it, and the walks only lead away from it
            self.visit([self._planned[start]], Effort.BOUNDED)

    def _walk(self, start: float, side: int, matters: Callable[[Stop], bool]) -> Iterator[None]:
        """Stride from the start to one end, with a pause after each stride so that the two sides can take turns."""
        longest = (max(self._planned) - min(self._planned)) / _FEWEST_STRIDES
        here = start
        slow = 0
        while True:
            ahead = sorted((x for x in {*self._planned, *self._stops} if side * (x - here) > 0), reverse=side < 0)
            if not ahead:
                return
            stride = min(max(_STRIDE, abs(here) / 2), longest)
            within = [x for x in ahead if abs(x - here) <= stride] or ahead[:1]
            here = ([x for x in within if x in self._stops] or within)[-1]
            if here not in self._stops:
                self.visit([self._planned[here]], Effort.BOUNDED)
            stop = self._stops[here]
            slow = slow + 1 if stop.seen.is_slow else 0
            is_far = abs(here - start) > EASY_REACH
            if slow >= _MOST_SLOW or (slow and (is_far or not matters(stop))):
                return
            if is_far and self.space.is_slow and not stop.has_height and not matters(stop):
                return
            yield

    def _fill_in(self, level: Callable[[], float]) -> None:
        if not self.space.is_slow:
            stretches = (ends for ends in pairwise(self.stops) if _is_open(*ends))
            self.visit([place for ends in stretches for place in self._between(*ends)], Effort.BOUNDED)
            return
        while places := [place for ends in self.suspects(level()) for place in self._middle(*ends)]:
            for place in places:
                self.visit([place], Effort.BOUNDED)

    def _between(self, first: Stop, second: Stop) -> list[Value]:
        lower, upper = sorted((first.coordinate, second.coordinate))
        return [place for coordinate, place in self._planned.items() if lower < coordinate < upper]

    def _middle(self, first: Stop, second: Stop) -> list[Value]:
        """The middle one of the planned places in a stretch, if it has any."""
        between = self._between(first, second)
        return between[len(between) // 2 :][:1]

    def suspects(self, level: float) -> list[tuple[Stop, Stop]]:
        """The stretches on which the output could come to the level. If it exists nowhere yet, that is all of them."""
        stops = self.stops
        gaps = _gaps(np.array([stop.height for stop in stops]), level)
        lengths = np.diff([stop.coordinate for stop in stops])
        with np.errstate(invalid="ignore"):
            bends = np.abs(np.diff(np.diff(gaps) / lengths)) / (lengths[:-1] + lengths[1:])
            bends = np.fmax(np.append(np.nan, bends), np.append(bends, np.nan))
            roots = np.sqrt(np.abs(gaps))
            is_clear = _BEND_MARGIN * bends * lengths**2 <= (roots[:-1] + roots[1:]) ** 2
            is_clear &= np.sign(gaps[:-1]) * np.sign(gaps[1:]) >= 0
        exists = np.isfinite(gaps)
        is_clear |= ~exists[:-1] & ~exists[1:] & exists.any()
        return [ends for index, ends in enumerate(pairwise(stops)) if _is_open(*ends) and not is_clear[index]]

    def edges(self) -> Iterator[Edge]:
        runs = [list(run) for _, run in groupby(self.stops, key=lambda stop: stop.has_height)]
        for lower, upper in pairwise(runs):
            if lower[0].has_height:
                yield Edge(lower[-3:], upper[0])
            else:
                yield Edge(upper[2::-1], lower[-1])

    def may_go_on(self, side: int, level: float) -> bool:
        """Whether the output could come to the level beyond the lowest stop (side -1) or the highest (side 1)."""
        approach = self.stops[::side][-3:]
        is_known = all(stop.has_height for stop in approach)
        return is_known and Edge(approach, approach[-1]).may_reach(level, np.inf)

    def _is_cut_short(self, edge: Edge, level: float) -> bool:
        """Whether only slowness has stopped the scan from following the output to the level."""
        end = (max if edge.outer.coordinate > edge.inner.coordinate else min)(self._planned)
        return edge.outer.seen.is_slow and edge.may_reach(level, abs(end - edge.inner.coordinate))

    def left_out(self, below: float = np.inf) -> str:
        """A remark that names the slow parts of the range which begin `below` a value, or "" if there are none."""
        runs = [list(run) for _, run in groupby(self.stops, key=lambda stop: stop.seen.is_slow)]
        parts = []
        for before, run, after in zip([[], *runs], runs, [*runs[1:], []], strict=False):
            if run[0].seen.is_slow and run[0].value < below:
                lower = [f"above {stop.value:.3g}" for stop in before[-1:]]
                upper = [f"below {stop.value:.3g}" for stop in after[:1]]
                parts.append(" but ".join(lower + upper))
        if not parts:
            return ""
        return f"{self.space.names[0]} {' or '.join(parts)} was not scanned, since it is slow to solve"

    def curve_near(self, coordinate: float, count: int, stretch: tuple[float, float]) -> tuple[Floats, Floats]:
        """Closely spaced coordinates on a stretch, and there the polynomial through the `count` nearest heights."""
        usable = [stop for stop in self.stops if stop.has_height and np.isfinite(stop.coordinate)]
        nearest = sorted(usable, key=lambda stop: abs(stop.coordinate - coordinate))
        nodes = np.array([stop.coordinate for stop in nearest[:count]])
        differences = np.array([stop.height for stop in nearest[:count]])
        for order in range(1, len(nodes)):  # Newton's divided differences
            differences[order:] = np.diff(differences[order - 1 :]) / (nodes[order:] - nodes[:-order])
        lower, upper = np.clip(stretch, usable[0].coordinate, usable[-1].coordinate)
        coordinates = np.linspace(lower, upper, _CURVE_POINTS)
        heights = np.zeros(len(coordinates))
        for node, difference in zip(nodes[::-1], differences[::-1], strict=True):
            heights = heights * (coordinates - node) + difference
        return coordinates, heights


def _is_open(lower: Stop, upper: Stop) -> bool:
    """Whether the places on a stretch are worth trying: neither end is slow, and one has not failed."""
    return not (lower.seen.is_slow or upper.seen.is_slow or (lower.seen.has_failed and upper.seen.has_failed))


def _gaps(heights: Floats, level: float) -> Floats:
    """Each height less the level. If all have its sign this is in logarithms, which straighten a power law."""
    heights = np.where(np.isfinite(heights), heights, np.nan)
    if (np.sign(heights) * np.sign(level) <= 0).any():
        return heights - level
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.abs(heights)) - np.log(abs(level)))
