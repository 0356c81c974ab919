"""The values of free parameters at which outputs reach their targets. This is the work of `solve --for`.

- For one parameter, a scan of its domain finds the lowest value at which the output crosses the target, and zooms in.
- For two or three, Newton's method starts from the best points of a coarse grid.
- For a parameter that takes whole values, doubling and bisection find where the output first meets the target.

For example, `error=0.2 --for delta` asks for the sample size at which the error is 0.2. The `Space` has the model, its
free parameters and the others' values. In the first two cases `refined` then gives the digits. Scans are even in a
parameter's coordinate, which maps its domain to the real line: for a positive parameter, that is its logarithm.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import sympy as sp
from mpmath import mpf

from derive.formulas.printing import to_text
from derive.model import Scope
from numerics.answers.point import answer_at
from numerics.evaluators.evaluator import Request
from numerics.results.solution import Solution, Status
from numerics.search.aims import Targets
from numerics.search.newton import approached
from numerics.search.refinement import refined
from numerics.search.space import Space, is_inside, values_at
from numerics.search.whole import WholeValues, change_of, whole_ends
from numerics.solvers.batch import Indices
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline

_OFF_CENTRE = 1e-3
"""The coordinates are moved by this, so that no value is a round number such as 1/2, where a symmetry may hold."""
_ZOOM_POINTS = 17
_MOST_ZOOMS = 9
_STARTS = (0.0, -1.0, 1.0, -2.5, 2.5)
"""The coordinates of the coarse grid along each axis. A model that is slow to solve takes only the first three."""
_MOST_STARTS = 4


class _ScanPlan(NamedTuple):
    """The settings of one scan.

    Attributes:
        spans: The coordinate runs from -span to span, for each of these in turn until a crossing is found.
        points: How many values are taken in each span.
        zooms: How often the stretch with the crossing is scanned again, more finely.
        is_rough: Whether to use float64 alone, and skip the points at which it fails.
    """

    spans: tuple[int, ...]
    points: int
    zooms: int
    is_rough: bool


class _LowestCrossing(NamedTuple):
    """A value close to the lowest crossing found, and the stretches that hold any others."""

    value: float
    others: list[tuple[float, float]]


def reached(space: Space, targets: Targets, request: Request) -> Solution:
    """The solution at which the outputs have their targets."""
    if len(space.free) > 1:
        return _reached_together(space, targets, request)
    if space.free[0].integer:
        return _least_whole(space, targets, request)
    (name,) = space.names
    (output,) = targets.outputs
    crossing = _lowest_crossing(space, targets)
    solution = refined(space, targets, [crossing.value], request)
    if solution.status is not Status.SOLVED:
        return solution
    # A scan may pass over a crossing, so the message does not call this one the lowest or the only one.
    remarks = [f"the lowest {name} found at which {output} meets the target"]
    # From a pole or a jump, Newton's method may have gone to one of the others.
    others = [f"between {low:.3g} and {high:.3g}" for low, high in crossing.others if not low <= solution[name] <= high]
    if others:
        remarks.append(f"{output} also crosses the target, or jumps over it, for {name} {' and '.join(others)}")
    return solution.with_remarks(*remarks)


def _plans(space: Space) -> Iterator[_ScanPlan]:
    """The scans to try, cheapest first."""
    model = space.at_ends
    if space.is_costly:
        yield _ScanPlan((3, 7, 12), points=19, zooms=1, is_rough=True)
        return
    spans = (12, 60) if model.unknowns else (12, 60, 600)
    # Equations that the user wrote often have no root over most of a scan, and looking for one at high precision takes
    # seconds a point.
    if model.unknowns and model.scope is Scope.LOCAL_ROOT and model.experiment is None:
        yield _ScanPlan(spans, points=97, zooms=3, is_rough=True)
    yield _ScanPlan(spans, points=97, zooms=3, is_rough=False)


def _lowest_crossing(space: Space, targets: Targets) -> _LowestCrossing:
    seen: list[float] = []
    for plan in _plans(space):
        for span in plan.spans:
            coordinates = np.linspace(-span, span, plan.points) + _OFF_CENTRE
            found = _closing_in(space, targets, plan, coordinates, seen)
            if found is not None:
                return found
    ((output, target),) = targets.values.items()
    reach = f"; the values seen run from {min(seen):.6g} to {max(seen):.6g}" if seen else ""
    raise Unsettled(f"no {space.names[0]} was found at which {output} crosses {to_text(target)}{reach}")


def _closing_in(
    space: Space, targets: Targets, plan: _ScanPlan, coordinates: Floats, seen: list[float]
) -> _LowestCrossing | None:
    """Scans ever shorter stretches round the first crossing. The output's values are added to those `seen`."""
    (free,) = space.free
    (output,) = targets.outputs
    (target,) = targets.floats
    found = None
    for zoom in range(_MOST_ZOOMS):
        coordinates = coordinates[is_inside(free, values_at(free, coordinates))]
        if not coordinates.size:
            return found
        values = values_at(free, coordinates)
        table = space.rough_table([values], [output]) if plan.is_rough else space.table([values], [output], None)
        check_deadline()
        heights = table[output]
        seen += heights[np.isfinite(heights)].tolist()
        crossings, edges = _crossings_and_edges(heights - target)
        if crossings.size:
            first = int(crossings[0])
            others = [(float(values[k]), float(values[k + 1])) for k in crossings[1:]]
            before, after = heights[first : first + 2] - target
            # Linear interpolation between the two values on either side of the crossing.
            value = values[first] + (values[first + 1] - values[first]) * before / (before - after)
            found = _LowestCrossing(float(value), others if found is None else found.others)
            if zoom >= plan.zooms:
                return found
        elif found is None and edges.size:  # an output can reach its target just before it ceases to exist
            first = int(edges[0])
        else:  # next to a target of 0, the output has no digits
            return found
        coordinates = np.linspace(coordinates[first], coordinates[first + 1], _ZOOM_POINTS)
    return found


def _crossings_and_edges(gaps: Floats) -> tuple[Indices, Indices]:
    """The positions after which the gap changes sign, and those after which it begins or ceases to exist."""
    before = gaps[:-1]
    after = gaps[1:]
    has_both = np.isfinite(before) & np.isfinite(after)
    changes_sign = (np.sign(before) * np.sign(after) <= 0) & (before != after)
    return np.flatnonzero(has_both & changes_sign), np.flatnonzero(np.isfinite(before) != np.isfinite(after))


def _reached_together(space: Space, targets: Targets, request: Request) -> Solution:
    """Newton's method, from the points of a coarse grid at which the outputs are nearest to their targets."""
    offsets = _STARTS[:3] if space.is_costly else _STARTS
    coordinates = np.array(list(product(offsets, repeat=len(space.free)))).T + 100 * _OFF_CENTRE
    starts = np.array(list(map(values_at, space.free, coordinates)))
    table = space.rough_table(list(starts), targets.outputs)
    heights = np.array([table[name] for name in targets.outputs])
    wanted = targets.floats[:, None]
    with np.errstate(invalid="ignore"):
        # Each output's miss is divided by its typical size, so that outputs in different units count alike.
        spreads = np.abs(heights) + np.abs(wanted) + np.nanmedian(np.nan_to_num(np.abs(heights)), axis=1, keepdims=True)
        distances = np.sum(((heights - wanted) / np.where(spreads > 0, spreads, 1)) ** 2, axis=0)
    names = " and ".join(space.names)
    for index in np.argsort(distances)[:_MOST_STARTS]:
        if not np.isfinite(distances[index]):
            continue
        found = approached(space, targets, starts[:, index])
        if found is not None:
            place, _ = found
            solution = refined(space, targets, place, request)
            remark = f"the first {names} found at which the outputs meet their targets; there may be others"
            return solution.with_remarks(remark) if solution.status is Status.SOLVED else solution
    raise Unsettled(f"no {names} were found at which the outputs meet their targets; ranges lo..hi for them may help")


def _least_whole(space: Space, targets: Targets, request: Request) -> Solution:
    """The solution at a whole number at which the output is at most its target, and at whose neighbour it is not."""
    (free,) = space.free
    ((output, target),) = targets.values.items()
    ends = whole_ends(free.domain)
    origin = next((end for end in ends if end is not None), 0)
    values = WholeValues(space, output, request.certify)
    goal = f"{output} <= {to_text(target)}"
    change = change_of(lambda value: values.is_at_most(value, target), origin, ends)
    meets_at_origin = values.is_at_most(origin, target)
    if change is not None:
        value, other = change if meets_at_origin else change[::-1]
        message = f"{goal} at {free.name} = {value} and not at {other}"
    elif meets_at_origin and ends != (None, None):
        value = origin
        which = "greatest" if ends[0] is None else "least"
        message = f"{goal} already at {free.name} = {value}, the {which} value"
    elif meets_at_origin:
        raise Unsettled(f"{goal} at every {free.name} tried")
    else:
        raise Unsettled(f"no {free.name} was found with {goal}")
    if len(str(value)) > request.most_digits:
        request = replace(request, digits=len(str(value)))
    solution = answer_at(space.model, space.point([sp.Integer(value)]), replace(request, needed=frozenset([output])))
    if solution.status is not Status.SOLVED:
        return solution
    exact = mpf(value, prec=value.bit_length() + 1)
    enclosures = {free.name: (exact, exact), **solution.enclosures} if solution.certified else {}
    found = replace(solution, values={free.name: exact, **solution.values}, enclosures=enclosures, whole=(free.name,))
    return found.with_remarks(message)
