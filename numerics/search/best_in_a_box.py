"""The best values of two or three parameters: a coarse grid, a descent from its best point, and a stationary point.

A parameter that the descent takes to an end of its interval stays there, and the others are tuned without it.
"""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np
from sympy import Expr

from derive.formulas.trees import contains
from derive.model import Variable
from numerics.results.solution import Solution, Status
from numerics.search.aims import central_slopes, star
from numerics.search.space import coordinate_of, values_at
from numerics.search.tuning import Tuning, with_parameters
from numerics.support.exact import exact_to_float
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline

_PLACES = {2: 9, 3: 5}
"""Along each axis of the first grid, by the number of parameters."""
_COSTLY_PLACES = {2: 5, 3: 4}
_STEP = 1e-5
_MOST_EVALUATIONS = 200
_AT_AN_END = 1e-9
_SLACK = 1e-6


def best_in_a_box(tuning: Tuning, tune_fewer: Callable[[Tuning], Solution]) -> Solution:
    """`tune_fewer` finds the best of the parameters that are left, once some are fixed at an end."""
    space = tuning.space
    goal = tuning.goal
    count = (_COSTLY_PLACES if space.is_costly else _PLACES)[len(space.free)]
    grid = list(product(*(tuning.first_places(free, count) for free in space.free)))
    table, costs = tuning.scan([list(column) for column in zip(*grid, strict=True)])
    if not np.isfinite(costs).any():
        raise Unsettled(f"at every point tried, {table.row(0).message}; a scan cannot show that for the whole box")
    box = _Box(tuning)
    shares, cost = _descent(box, box.shares_of(grid[int(np.argmin(costs))]), costs)
    place = box.values_at(shares).tolist()
    if ends := _ends_reached(tuning, shares):
        solution = _with_ends_fixed(tuning, ends, tune_fewer)
    else:
        solution = tuning.stationary_near(place)
        remark = goal.found + tuning.unproved("it is proved to be stationary, but not to be the best")
        solution = solution.with_remarks(remark) if solution.status is Status.SOLVED else solution
    near = f"the {goal.best} found is near {space.described(place)}"
    if solution.status is not Status.SOLVED:
        raise Unsettled(f"{near}, but {solution.message}")
    least = min(cost, costs.min())
    slack = max(_SLACK, 10.0 ** (1 - solution.digits)) * abs(least)
    if not _is_inside(tuning, solution) or not goal.sign * float(solution[goal.output]) <= least + slack:
        raise Unsettled(f"{near}, but no zero of its derivatives was found there")
    return solution


class _Box:
    """The intervals as a unit cube. Along each side, equal shares are equal steps in the domain's own coordinate."""

    def __init__(self, tuning: Tuning) -> None:
        self.tuning = tuning
        self._free = tuning.space.free
        ends = np.array([[coordinate_of(free, end) for end in tuning.inner_ends(free)] for free in self._free])
        self._start = ends[:, 0]
        self._length = ends[:, 1] - ends[:, 0]

    def values_at(self, shares: Floats) -> Floats:
        """For one point, or for a column of shares for each point."""
        rows = zip(self._free, self._start, self._length, shares, strict=True)
        return np.array([values_at(free, start + length * share) for free, start, length, share in rows])

    def shares_of(self, values: tuple[Expr, ...]) -> Floats:
        lower, upper = np.array([list(map(exact_to_float, self.tuning.inner_ends(free))) for free in self._free]).T
        inside = np.clip(list(map(exact_to_float, values)), lower, upper).tolist()
        coordinates = np.array(list(map(coordinate_of, self._free, inside)))
        return np.asarray(np.clip((coordinates - self._start) / self._length, 0, 1))


def _descent(box: _Box, start: Floats, costs: Floats) -> tuple[Floats, float]:
    """The shares at the foot of the descent, and the cost there."""
    from scipy.optimize import minimize

    goal = box.tuning.goal
    finite = costs[np.isfinite(costs)]
    least = finite.min()
    unit = (np.median(finite) - least) or np.ptp(finite) or abs(least) or 1.0
    steps = np.full(len(start), _STEP)

    def cost_and_slopes(shares: Floats) -> tuple[float, Floats]:
        check_deadline()
        columns = box.values_at(shares[:, None] + _STEP * star(len(shares)))
        table = box.tuning.space.rough_table(list(columns), [goal.output])
        heights = (goal.sign * table[goal.output] - least) / unit
        if not np.isfinite(heights).all():  # as a wall, from which the line search backs away
            return 2.0, np.zeros(len(shares))
        return float(heights[0]), central_slopes(heights[None], steps)[0]

    options = {"maxfun": _MOST_EVALUATIONS, "ftol": 1e-13, "gtol": 1e-7}
    found = minimize(cost_and_slopes, start, jac=True, method="L-BFGS-B", bounds=[(0, 1)] * len(start), options=options)
    return found.x, float(least + unit * found.fun)


def _ends_reached(tuning: Tuning, shares: Floats) -> dict[Variable, Expr]:
    ends = {}
    for (free, interval), share in zip(tuning.goal.intervals.items(), shares, strict=True):
        if min(share, 1 - share) < _AT_AN_END:
            ends[free] = interval.lower if share < 0.5 else interval.upper
            if not contains(free.domain, ends[free]):
                towards = f"towards an end of the domain of {free.name}"
                raise Unsettled(f"{tuning.goal.output} keeps improving {towards}: no best value was found")
    return ends


def _with_ends_fixed(tuning: Tuning, ends: dict[Variable, Expr], tune_fewer: Callable[[Tuning], Solution]) -> Solution:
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
