"""A value of one parameter close to the lowest at which an output crosses its target, for `solve --for`.

A `Line` scans the parameter's domain, at places that are even in its coordinate: for a positive parameter, that is its
logarithm. The scan widens until the output less the target changes sign between two neighbouring places. That
*stretch* is then narrowed, by finer scans (*zooms*), or for a model that is slow to solve by single points at the zero
of a polynomial through the nearest values.

A scan with no crossing looks closer at two kinds of stretch before it widens. In a *dip* the output turns back close to
its target. At an *edge* it ceases to exist, and may reach its target just before, as the norm of a fit grows without
bound at a threshold.

A sharp *peak* towards the target is climbed even if a higher crossing is known. It may be far taller than the places on
its flanks suggest, as the risk is where a fit begins to interpolate.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from derive.formulas.printing import to_text
from numerics.search.aims import Targets
from numerics.search.line import EASY_REACH, Edge, Line, Stop, Value
from numerics.search.scouting import Effort
from numerics.search.space import Space, is_inside, values_at
from numerics.support.time_limit import Unsettled

OFF_CENTRE = 1e-3
"""The coordinates are moved by this, so that no value is a round number such as 1/2, where a symmetry may hold."""

_USUAL_SPAN = 12
_POINTS = 97
_COSTLY_POINTS = 19
_ZOOM_PARTS = 16
_ZOOMS = 3
_MOST_DIPS = 4
"""So many stretches are halved in each round, for up to `_HALVINGS` rounds."""
_HALVINGS = 8
_HALVINGS_AT_A_PEAK = 32
"""A slow model gets only `_HALVINGS`."""
_SHARP = 0.05
"""A peak is sharp while a neighbour's height differs from its own by this share."""
_MOST_SINGLE_POINTS = 10
_CURVE_NODES = 4
_NEAR_ENOUGH = 3e-4
"""Single points end once the next would be within this share of the first stretch from the last."""
_FINEST_AT_AN_EDGE = 1e-11
"""An edge is not narrowed to less than this length in the coordinate."""
_WIDEST_AT_AN_EDGE = 0.4
"""An edge among ordinary values is always narrowed to this length."""
_ALWAYS_AT_AN_EDGE = 2e-3
"""A quick model has an edge narrowed to this length even if the output is not heading for its target."""

Stretch = tuple[Stop, Stop]


class LowestCrossing(NamedTuple):
    """A value close to the lowest crossing found, the stretches that hold any others, and a remark on a gap below."""

    value: float
    others: list[tuple[float, float]]
    left_out: str


def lowest_crossing(space: Space, targets: Targets) -> LowestCrossing:
    """Raises `Unsettled` if no crossing is found."""
    (free,) = space.free
    ((output, exact_target),) = targets.values.items()
    (target,) = targets.floats.tolist()
    line = Line(space, output)

    def is_below_all_crossings(stop: Stop) -> bool:
        return all(stop.coordinate < lower.coordinate for lower, _ in _crossings(line, target))

    for span in _spans(space):
        places = _places(line, span, target)
        if not places:
            continue
        line.scan(places, lambda: target, is_below_all_crossings)
        _climb_peaks(line, target, is_below_all_crossings)
        found = _crossings(line, target) or _in_dips(line, target) or _next_to_edges(line, target)
        if found:
            first, *others = found
            value = _narrowed(line, target, first)
            return LowestCrossing(value, [(low.value, high.value) for low, high in others], line.left_out(value))
    seen = [stop.height for stop in line.stops if stop.has_height]
    reach = f"the values seen run from {min(seen):.6g} to {max(seen):.6g}" if seen else ""
    failure = f"no {free.name} was found at which {output} crosses {to_text(exact_target)}"
    raise Unsettled("; ".join(filter(None, (failure, reach, line.left_out()))))


def _spans(space: Space) -> tuple[int, ...]:
    """The coordinate runs from -span to span, for each of these in turn."""
    if space.is_costly:
        return 3, 7, _USUAL_SPAN
    return (_USUAL_SPAN, 60) if space.at_ends.unknowns else (_USUAL_SPAN, 60, 600)


def _places(line: Line, span: int, target: float) -> list[Value]:
    """The places for one span. Integrals are followed to extreme values only where the output heads for its target."""
    space = line.space
    (free,) = space.free
    coordinates = np.linspace(-span, span, _COSTLY_POINTS if space.is_costly else _POINTS) + OFF_CENTRE
    values = values_at(free, coordinates)
    is_kept = is_inside(free, values)
    if span > _USUAL_SPAN and space.nesting and line.stops:
        is_kept &= (values > line.stops[0].value) | line.may_go_on(-1, target)
        is_kept &= (values < line.stops[-1].value) | line.may_go_on(1, target)
    return list(values[is_kept].tolist())


def _crossings(line: Line, target: float) -> list[Stretch]:
    """The stretches on which the output less the target changes sign, from the lowest up."""
    known = ((lower, upper) for lower, upper in pairwise(line.stops) if lower.has_height and upper.has_height)
    return [
        (lower, upper)
        for lower, upper in known
        if lower.height != upper.height and min(lower.height, upper.height) <= target <= max(lower.height, upper.height)
    ]


def _inner_places(line: Line, first: Stop, second: Stop, parts: int) -> list[Value]:
    coordinates = np.linspace(first.coordinate, second.coordinate, parts + 1)[1:-1]
    return list(line.space.along_the_line(coordinates).tolist())


def _climb_peaks(line: Line, target: float, matters: Callable[[Stop], bool]) -> None:
    """Halve the stretches on both sides of the lowest sharp peaks that matter, until none is left."""
    for _ in range(_HALVINGS if line.space.is_slow else _HALVINGS_AT_A_PEAK):
        stops = line.stops
        triples = zip(stops, stops[1:], stops[2:], strict=False)
        peaks = [three for three in triples if _is_a_sharp_peak(three, target) and matters(three[1])]
        flanks = [ends for three in peaks[:_MOST_DIPS] for ends in pairwise(three)]
        line.visit([x for ends in flanks for x in _inner_places(line, *ends, 2)], Effort.BOUNDED)
        if len(line.stops) == len(stops):
            return


def _is_a_sharp_peak(three: tuple[Stop, Stop, Stop], target: float) -> bool:
    """Whether the middle one of three neighbouring stops is the nearest to the target, and stands out."""
    before, top, after = three
    if not all(stop.has_height for stop in three):
        return False
    side = 1 if target > top.height else -1
    falls = [side * (top.height - stop.height) for stop in (before, after)]
    return min(falls) > 0 and max(falls) > _SHARP * abs(top.height) > 0


def _in_dips(line: Line, target: float) -> list[Stretch]:
    """The crossings that are found by halving the stretches on which the output bends towards its target."""
    for _ in range(_HALVINGS):
        dips = [ends for ends in line.suspects(target) if all(stop.has_height for stop in ends)]
        dips.sort(key=lambda ends: min(abs(stop.height - target) for stop in ends))
        line.visit([x for ends in dips[:_MOST_DIPS] for x in _inner_places(line, *ends, 2)], Effort.BOUNDED)
        found = _crossings(line, target)
        if found or not dips:
            return found
    return []


def _next_to_edges(line: Line, target: float) -> list[Stretch]:
    """The crossings that are found by narrowing the edges."""
    while not (found := _crossings(line, target)):
        looks = [look for edge in line.edges() if (look := _look_at(line, edge, target))]
        before = [(stop.coordinate, stop.seen.is_slow) for stop in line.stops]
        for places, effort in looks:
            line.visit(places, effort)
        if before == [(stop.coordinate, stop.seen.is_slow) for stop in line.stops]:
            break
    return found


def _look_at(line: Line, edge: Edge, target: float) -> tuple[list[Value], Effort] | None:
    """The places to visit next at an edge and the effort for them, or None if the edge is done with."""
    length = abs(edge.outer.coordinate - edge.inner.coordinate)
    is_promising = length > _FINEST_AT_AN_EDGE and edge.may_reach(target, length)
    if edge.outer.seen.is_slow and is_promising:
        return [edge.outer.place], Effort.FULL
    if edge.outer.seen.is_slow or line.space.is_slow:
        is_wide = length > _WIDEST_AT_AN_EDGE and abs(edge.inner.coordinate) < EASY_REACH
        return (_inner_places(line, edge.inner, edge.outer, 2), Effort.BOUNDED) if is_promising or is_wide else None
    if is_promising or length > _ALWAYS_AT_AN_EDGE:
        return _inner_places(line, edge.inner, edge.outer, _ZOOM_PARTS), Effort.BOUNDED
    return None


def _narrowed(line: Line, target: float, stretch: Stretch) -> float:
    """A value of the parameter close to the crossing on a stretch."""
    is_slow = line.space.is_slow
    lower, upper = stretch
    near_enough = _NEAR_ENOUGH * (upper.coordinate - lower.coordinate)
    coordinate = _zero_of_the_curve(line, target, stretch)
    for _ in range(_MOST_SINGLE_POINTS if is_slow else _ZOOMS):
        if not is_slow:
            line.visit(_inner_places(line, lower, upper, _ZOOM_PARTS), Effort.BOUNDED)
        elif min(coordinate - lower.coordinate, upper.coordinate - coordinate) > near_enough:
            line.visit([float(line.space.along_the_line(coordinate))], Effort.BOUNDED)
        else:
            break
        inside = [
            ends for ends in _crossings(line, target) if lower.coordinate <= ends[0].coordinate < upper.coordinate
        ]
        if not inside:  # next to a target of 0, the output has no digits
            break
        lower, upper = inside[0]
        coordinate = _zero_of_the_curve(line, target, inside[0])
    return float(line.space.along_the_line(coordinate))


def _zero_of_the_curve(line: Line, target: float, stretch: Stretch) -> float:
    """The coordinate at which a polynomial through the nearest values has the target, or else the stretch's middle."""
    lower, upper = stretch
    nearer = min(stretch, key=lambda stop: abs(stop.height - target))
    coordinates, heights = line.curve_near(nearer.coordinate, _CURVE_NODES, (lower.coordinate, upper.coordinate))
    gaps = heights - target
    for index in np.flatnonzero((np.sign(gaps[:-1]) != np.sign(gaps[1:])) & np.isfinite(np.diff(gaps))):
        share = gaps[index] / (gaps[index] - gaps[index + 1])
        return float(coordinates[index] + share * (coordinates[index + 1] - coordinates[index]))
    return (lower.coordinate + upper.coordinate) / 2
