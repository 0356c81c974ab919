"""Finds the values of two or three parameters that make an output least, each in its interval, for `optimize`.

A user may ask, say, for the two penalties of an elastic net that give the least limiting error. The *cost* is that
output, or minus the output if it is to be greatest. Each value of the cost needs a solution of the model's equations,
so the search uses rough values until its last step:

1. A coarse grid finds a good point.
2. L-BFGS-B descends from there. If it stops at a saddle, it starts again beside the saddle.
3. The point at which the descent ends is refined to a stationary point, with all the digits asked for.

If the descent takes a parameter to an end of its interval, a search along that parameter alone checks this. If the two
agree, the parameter stays there and the others are tuned without it. The result is the best point found, and may not be
the global optimum.

The descent works on the unit cube. A point's `shares` are its relative positions along the intervals, from 0 to 1, and
on a log scale for a positive parameter. So in 0.01..100, the value 1 is at 1/2. A `place` is the same point in the
parameters' own values.

The question is a `Tuning`. Its `space` is the model, with the `free` parameters to tune and the `others` fixed. Its
`goal` has the output, the intervals, and a `sign` that is 1 to minimise and -1 to maximise.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np
from sympy import Expr

from derive.formulas.trees import contains
from derive.formulas.values import exact_value
from derive.model import Variable
from numerics.evaluators.evaluator import Request
from numerics.pieces.differences import scale_of
from numerics.results.solution import Solution, Status
from numerics.search.aims import ZeroSlopes, central_slopes, star
from numerics.search.scouting import SCAN_DIGITS, Effort, Scout
from numerics.search.space import coordinate_of, values_at
from numerics.search.tuning import NOISE, Tuning, with_parameters
from numerics.support.exact import exact_to_float
from numerics.support.float64 import Floats
from numerics.support.time_limit import OutOfTime, Unsettled, check_deadline

_PLACES = {2: 9, 3: 5}
"""The points along each axis of the first grid, by the number of parameters."""
_SLOW_PLACES = {2: 5, 3: 4}
"""The same, for a model that is slow to solve."""
_STEP = 1e-5
"""The step of the central differences for the gradient, on the unit cube."""
_MOST_EVALUATIONS = 200
# A descent ends once the slopes are below this. Newton's method takes a slow model the rest of the way in fewer points.
_FLAT = 1e-7
_FLAT_IF_SLOW = 1e-6
_AT_AN_END = 1e-9
"""A descent has reached an end if its relative position is within this of 0 or 1."""
_NEXT_TO_AN_END = 1e-3
"""A best value within this fraction of the interval from an end is accepted without comparing their costs."""
_SLACK = 1e-6
"""The relative amount by which the final cost may exceed the least one seen, to allow for the scan's errors."""
_MOST_DESCENTS = 4
_SIDESTEPS = (-0.1, -0.01, -0.001, 0.001, 0.01, 0.1)
"""The steps that are tried from a saddle, as fractions of the length over which each parameter matters."""


def best_in_a_box(tuning: Tuning, tune_fewer: Callable[[Tuning], Solution]) -> Solution:
    """The solution at the best point. `tune_fewer` finds the best of the parameters that are not at an end."""
    space = tuning.space
    goal = tuning.goal
    count = (_SLOW_PLACES if space.is_slow else _PLACES)[len(space.free)]
    grid = list(product(*(tuning.first_places(free, count) for free in space.free)))
    scanned = Scout(space, [goal.output]).survey(grid, Effort.BOUNDED)
    costs = tuning.costs(scanned)
    if not np.isfinite(costs).any():
        raise Unsettled(f"at every point tried, {scanned[0].row().message}; a scan cannot show that for the whole box")
    box = _Box(tuning)
    shares, cost = _past_saddles(box, box.shares_of(grid[int(np.argmin(costs))]), costs)
    place = box.values_at(shares).tolist()

    ends = {}
    for free, end in _ends_reached(tuning, shares).items():
        inside = _better_inside(tuning, free, end, place, tune_fewer)
        if inside is not None:
            place[space.free.index(free)] = inside
        elif contains(free.domain, end):
            ends[free] = end
        else:
            towards = f"towards an end of the domain of {free.name}"
            raise Unsettled(f"{goal.output} keeps improving {towards}: no best value was found")

    if ends:
        solution = _with_ends_fixed(tuning, ends, tune_fewer)
    else:
        solution = tuning.stationary_near(place)
        remark = goal.found + tuning.unproved("it is proved to be stationary, but not to be the best")
        if solution.status is Status.SOLVED:
            solution = solution.with_remarks(remark)

    # Newton's method may have left for another stationary point, which is outside the box or worse.
    near = f"the {goal.best} found is near {space.described(place)}"
    if solution.status is not Status.SOLVED:
        raise Unsettled(f"{near}, but {solution.message}")
    least = min(cost, costs.min())
    slack = max(_SLACK, 10.0 ** (1 - solution.digits)) * abs(least)
    if not _is_inside(tuning, solution) or not goal.sign * float(solution[goal.output]) <= least + slack:
        raise Unsettled(f"{near}, but no zero of its derivatives was found there")
    slow = [seen.place for seen in scanned if seen.is_slow]
    if not slow:
        return solution
    left_out = f"{len(slow)} of {len(grid)} points of the scan were too slow to solve, as at {space.described(slow[0])}"
    return replace(solution, message=f"{solution.message}; {left_out}")


class _Box:
    """The intervals as a unit cube. A share is linear in the parameter's coordinate, such as its logarithm."""

    def __init__(self, tuning: Tuning) -> None:
        self.tuning = tuning
        self._free = tuning.space.free
        ends = np.array([[coordinate_of(free, end) for end in tuning.inner_ends(free)] for free in self._free])
        self._start = ends[:, 0]
        self._length = ends[:, 1] - ends[:, 0]

    def values_at(self, shares: Floats) -> Floats:
        """The parameters' values for one point's shares, or for a column of shares for each point."""
        rows = zip(self._free, self._start, self._length, shares, strict=True)
        return np.array([values_at(free, start + length * share) for free, start, length, share in rows])

    def shares_of(self, values: tuple[Expr, ...]) -> Floats:
        lower, upper = np.array([list(map(exact_to_float, self.tuning.inner_ends(free))) for free in self._free]).T
        inside = np.clip(list(map(exact_to_float, values)), lower, upper).tolist()
        coordinates = np.array(list(map(coordinate_of, self._free, inside)))
        return np.asarray(np.clip((coordinates - self._start) / self._length, 0, 1))


def _past_saddles(box: _Box, start: Floats, costs: Floats) -> tuple[Floats, float]:
    """Descents, until one ends at no saddle. The middle of a symmetric range may be a saddle, and stop the first."""
    for _ in range(_MOST_DESCENTS):
        shares, cost = _descent(box, start, costs)
        if _ends_reached(box.tuning, shares):
            return shares, cost
        lower = _beside_a_saddle(box, shares, cost)
        if lower is None:
            return shares, cost
        start = lower
    raise Unsettled(f"the search for the {box.tuning.goal.best} stops only at saddles; narrow the ranges")


def _beside_a_saddle(box: _Box, shares: Floats, cost: float) -> Floats | None:
    """The shares of a better point in the direction in which the cost bends down most, if there is one."""
    space = box.tuning.space
    goal = box.tuning.goal
    place = box.values_at(shares)
    scales = np.array(list(map(scale_of, space.free, place.tolist())))
    hessian = goal.sign * ZeroSlopes(goal.output).linearized(space, place).jacobian * np.outer(scales, scales)
    if not np.isfinite(hessian).all():
        return None
    bends, directions = np.linalg.eigh(hessian)
    if bends[0] >= 0:
        return None
    beside = (place + step * scales * directions[:, 0] for step in _SIDESTEPS)
    tried = np.array([box.shares_of(tuple(map(exact_value, values.tolist()))) for values in beside])
    table = space.rough_table(list(box.values_at(tried.T)), [goal.output])
    heights = np.nan_to_num(goal.sign * table[goal.output], nan=np.inf)
    if heights.min() < cost - NOISE * abs(cost):
        return np.asarray(tried[heights.argmin()])
    return None


def _descent(box: _Box, start: Floats, costs: Floats) -> tuple[Floats, float]:
    """The shares at which L-BFGS-B ends, and the cost there. `costs` are those of the first grid."""
    from scipy.optimize import minimize

    goal = box.tuning.goal
    finite = costs[np.isfinite(costs)]
    least = finite.min()
    # The costs are scaled by the first of these that is not 0, so that the tolerances suit any output.
    unit = (np.median(finite) - least) or np.ptp(finite) or abs(least) or 1.0
    steps = np.full(len(start), _STEP)

    def cost_and_slopes(shares: Floats) -> tuple[float, Floats]:
        check_deadline()
        # `star` gives the offsets of central differences: none, and then ±1 along each axis.
        columns = box.values_at(shares[:, None] + _STEP * star(len(shares)))
        table = box.tuning.space.rough_table(list(columns), [goal.output])
        heights = (goal.sign * table[goal.output] - least) / unit
        if not np.isfinite(heights).all():  # as a wall, from which the line search backs away
            return 2.0, np.zeros(len(shares))
        return float(heights[0]), central_slopes(heights[None], steps)[0]

    flat = _FLAT_IF_SLOW if box.tuning.space.is_slow else _FLAT
    options = {"maxfun": _MOST_EVALUATIONS, "ftol": 1e-13, "gtol": flat}
    found = minimize(cost_and_slopes, start, jac=True, method="L-BFGS-B", bounds=[(0, 1)] * len(start), options=options)
    return found.x, float(least + unit * found.fun)


def _ends_reached(tuning: Tuning, shares: Floats) -> dict[Variable, Expr]:
    ends = {}
    for (free, interval), share in zip(tuning.goal.intervals.items(), shares, strict=True):
        if min(share, 1 - share) < _AT_AN_END:
            ends[free] = interval.lower if share < 0.5 else interval.upper
    return ends


def _better_inside(
    tuning: Tuning, free: Variable, end: Expr, place: list[float], tune_fewer: Callable[[Tuning], Solution]
) -> float | None:
    """Check a parameter that the descent took to an `end`, by a search along that parameter alone.

    The result is a better value inside the interval, or None if the end stands. The check is needed because a descent
    also stops at an end if the best value is just inside, or if this parameter matters far less than the others.
    """
    space = tuning.space
    goal = tuning.goal
    interval = goal.intervals[free]
    others = space.point(place)
    start = others.pop(free.name)
    request = Request(SCAN_DIGITS, floats_will_do=True) if space.is_slow and not space.is_costly else Request()
    line = Tuning(replace(space, free=(free,), others=others), replace(goal, intervals={free: interval}), request)
    try:
        best = tune_fewer(line)
    except OutOfTime:
        raise
    except Unsettled:  # as where the output is flat at the end, which stands if nothing better is seen
        places = [[value] for value in (start, *line.first_places(free, _PLACES[2]))]
        costs = line.costs(Scout(line.space, [goal.output]).visit(places, Effort.FULL))
        if costs.min() < costs[0] - NOISE * abs(costs[0]):
            raise
        return None
    if best.status is not Status.SOLVED:
        raise Unsettled(f"the {goal.best} found is near {space.described(place)}, but {best.message}")
    value = best.parameters[free.name]
    if value in (interval.lower, interval.upper):
        return None
    if abs(exact_to_float((value - end) / (interval.upper - interval.lower))) < _NEXT_TO_AN_END:
        return exact_to_float(value)
    there = line.solution_at([start], "")
    if there.status is not Status.SOLVED:
        return exact_to_float(value)
    gain = goal.sign * (there[goal.output] - best[goal.output])
    noise = 10.0 ** (1 - min(best.digits, there.digits)) * abs(there[goal.output])
    return exact_to_float(value) if gain > noise else None


def _with_ends_fixed(tuning: Tuning, ends: dict[Variable, Expr], tune_fewer: Callable[[Tuning], Solution]) -> Solution:
    """The solution with some parameters at these ends of their intervals, and the rest at their best."""
    space = tuning.space
    goal = tuning.goal
    at_ends = ", ".join(f"{free.name} is at an end" for free in ends)
    message = f"{goal.found}; {at_ends}"
    intervals = {free: interval for free, interval in goal.intervals.items() if free not in ends}
    if not intervals:
        caveat = tuning.unproved("the values there are proved, but not that it is the best")
        return tuning.solution_at([ends[free] for free in space.free], message + caveat)
    others = {**space.others, **{free.name: value for free, value in ends.items()}}
    fewer = Tuning(
        replace(space, free=tuple(intervals), others=others), replace(goal, intervals=intervals), tuning.request
    )
    solution = tune_fewer(fewer)
    if solution.status is not Status.SOLVED:
        return solution
    solution = with_parameters(replace(solution, message=f"there, it is {solution.message}"), ends)
    in_order = {name: solution.values[name] for name in (*space.names, *solution.values)}
    return replace(solution, values=in_order).with_remarks(message)


def _is_inside(tuning: Tuning, solution: Solution) -> bool:
    for free, interval in tuning.goal.intervals.items():
        value = exact_to_float(solution.parameters[free.name])
        if not exact_to_float(interval.lower) <= value <= exact_to_float(interval.upper):
            return False
    return True
