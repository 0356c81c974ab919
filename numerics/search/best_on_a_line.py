"""The value of one parameter in an interval that makes an output least, for `optimize`.

A user asks, for example, which penalty lambda in 0.1..10 gives a model's least limiting test error. Each value tried
needs a solution of the model's equations, and the output may have several local minima. A `Tuning` is such a question.
Its `goal` has the output and the interval. Its `space` has the model, the `free` parameter and the values of the
`others`, and `is_slow` if the model is so slow to solve that fewer values should be tried.

The *cost* is the output, or minus the output if that is to be greatest. A scan computes the cost at some values of the
parameter, which the code calls `places`, with a relative error of about `NOISE` (see `line.py`). A few finer scans
(zooms) then cover the stretch between the best value's two neighbours. A slow model takes single points there instead,
each at the bottom of a polynomial through the nearest costs. The answer is a zero of d(output)/d(parameter) in that
stretch, with all the digits asked for, or else an end of the interval. A scan can miss a narrow dip, so the result is
called "the least found". Where the scans give no clear answer, `Unsettled` is raised, which the user sees as
"undecided".

A parameter that takes whole values is tuned by trying them all.
"""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import sympy as sp
from sympy import Expr

from derive.formulas.trees import constant_term, contains
from derive.formulas.values import exact_value
from derive.model import PhaseKind
from derive.model.rewriting import deciding_formulas, ends_at
from derive.model.symmetry import holding_at, reduce_by
from numerics.answers.point import answer_at
from numerics.evaluators.abilities import Ability
from numerics.evaluators.choice import has, has_quickly
from numerics.pieces.select import select
from numerics.results.solution import Solution, Status
from numerics.search.line import Line, Stop
from numerics.search.refinement import has_equations
from numerics.search.scouting import SCAN_DIGITS, Effort
from numerics.search.tuning import NOISE, Tuning
from numerics.search.whole import WholeValues
from numerics.solvers.point import PointSolver, cell_at
from numerics.support.float64 import Floats
from numerics.support.time_limit import OutOfTime, Unsettled

_SCAN_POINTS = 41
_COSTLY_SCAN_POINTS = 13
_ZOOM_PARTS = 8
"""The parts into which a zoom cuts the stretch between the best place's neighbours."""
_MOST_ZOOMS = 3
_MOST_TRIES = 3
"""How often Newton's method is tried, each time after a closer look. At a sharp peak it needs a very close start."""
_MOST_SINGLE_POINTS = 8
_PROBE = 1 / 64
"""How far from an end a slow model is tried, as a share of the stretch next to that end."""
_CURVE_NODES = 5
_NEAR_ENOUGH = 5e-3
"""Single points end once the next would be within this share of the first bracket from the best."""


class _Scanned(NamedTuple):
    """The visited values of the parameter in increasing order, with their costs."""

    stops: list[Stop]
    costs: Floats

    @classmethod
    def of(cls, tuning: Tuning, line: Line) -> "_Scanned":
        stops = line.stops
        return cls(stops, tuning.costs([stop.seen for stop in stops]))

    @property
    def best(self) -> int:
        return int(np.argmin(self.costs))

    @property
    def around(self) -> slice:
        """The best place and its neighbours."""
        return slice(max(self.best - 1, 0), self.best + 2)

    @property
    def place(self) -> Expr:
        return exact_value(self.stops[self.best].place)

    @property
    def is_at_an_end(self) -> bool:
        return self.best in (0, len(self.stops) - 1)

    @property
    def bracket(self) -> tuple[Stop, Stop]:
        """The nearest places on each side of the best that are clearly worse, or else the ends."""
        worse = np.flatnonzero(self.costs > self.ceiling)
        lower = max(worse[worse < self.best], default=0)
        upper = min(worse[worse > self.best], default=-1)
        return self.stops[lower], self.stops[upper]

    @property
    def ceiling(self) -> float:
        """The least cost plus its possible error. A cost below this cannot be told from the best."""
        return float(self.costs.min() + NOISE * abs(self.costs.min()))

    @property
    def is_tied(self) -> bool:
        """Whether the best place cannot be told from its neighbours."""
        return bool((self.costs[self.around] <= self.ceiling).all())

    @property
    def is_shallow(self) -> bool:
        """Whether the neighbours are so little above the best that a finer scan would see only noise."""
        near = self.costs[self.around]
        # The factor 300 is a heuristic. A zoom makes the steps 4 times shorter, and so these rises 16 times smaller.
        return bool(np.isfinite(near).all() and np.ptp(near) < 300 * NOISE * abs(near).max())

    @property
    def bends(self) -> bool:
        """Whether the cost seems to have a stationary minimum next to the best place.

        That is so if the best place has a neighbour on each side. If it is the first or the last, the parabola through
        the three nearest costs must open upwards, with its vertex no more than half a step beyond that end.
        """
        if not self.is_at_an_end or len(self.stops) < 3:
            return not self.is_at_an_end
        nearest = [0, 1, 2] if self.best == 0 else [-1, -2, -3]
        steps = np.abs(np.diff([self.stops[index].value for index in nearest]))
        with np.errstate(all="ignore"):
            first, second = np.diff(self.costs[nearest]) / steps
            # The slope is `first` in the middle of the first step, and must fall to 0 within one step from there.
            return bool(first < 2 * (second - first) / steps.sum() * steps[0])


def best_by_scan(tuning: Tuning) -> Solution:
    """The solution at the best value that a scan finds."""
    (free,) = tuning.space.free
    goal = tuning.goal
    places = tuning.first_places(free, _COSTLY_SCAN_POINTS if tuning.space.is_costly else _SCAN_POINTS)
    line = _scanned_line(tuning, places)
    first = _Scanned.of(tuning, line)
    if all(stop.seen.status is Status.NO_SOLUTION for stop in first.stops):
        return _without_solution(tuning, first.stops[0].seen.row(), places[1])
    last = _closer(tuning, line, first)
    where = tuning.space.described([last.place])
    if not np.isfinite(last.costs[last.around]).all():
        raise Unsettled(f"the {goal.best} found is next to where it ceases to exist, near {where}")
    if _is_constant_at(tuning, last.place):
        caveat = tuning.unproved("the values here are proved, but not that it is the best")
        remark = f"the {goal.best} found, which is the same for other {free.name} nearby{caveat}"
        solution = tuning.solution_at([last.place], remark)
    elif first.is_tied:
        raise Unsettled(f"{goal.output} is flat to {SCAN_DIGITS} digits around the best value found, near {where}")
    else:
        solution = _at_the_best(tuning, line, last)
    return replace(solution, message="; ".join(filter(None, (solution.message, line.left_out()))))


def _scanned_line(tuning: Tuning, places: list[Expr]) -> Line:
    """The first scan. It leaves out a slow part only at an end of the interval, and away from the best value."""
    line = Line(tuning.space, tuning.goal.output)

    def best_height() -> float:
        heights = [stop.height for stop in line.stops if stop.has_height]
        return min(heights, key=lambda height: tuning.goal.sign * height, default=np.nan)

    while True:
        line.scan(places, best_height, matters=lambda stop: True)
        known = [stop.coordinate for stop in line.stops if not stop.seen.is_slow]
        holes = [stop for stop in line.stops if stop.seen.is_slow and known[0] < stop.coordinate < known[-1]]
        if not holes:
            return line
        line.visit([holes[0].place], Effort.FULL)


def _closer(tuning: Tuning, line: Line, scanned: _Scanned) -> _Scanned:
    """The scan with further places next to its best."""
    return (_point_by_point if tuning.space.is_slow else _zoomed)(tuning, line, scanned)


def _zoomed(tuning: Tuning, line: Line, scanned: _Scanned) -> _Scanned:
    for _ in range(_MOST_ZOOMS):
        if scanned.is_tied or scanned.is_shallow:  # zooming on would only follow the noise
            break
        stretches = list(pairwise(stop.value for stop in scanned.stops[scanned.around]))
        count = _ZOOM_PARTS // len(stretches) + 1
        line.visit([x for ends in stretches for x in np.linspace(*ends, count)[1:-1].tolist()], Effort.FULL)
        scanned = _Scanned.of(tuning, line)
        is_inside = not scanned.is_at_an_end and np.isfinite(scanned.costs[scanned.around]).all()
        if is_inside and tuning.space.nesting:  # integrals are smooth, and Newton's method is quicker from here
            break
    return scanned


def _point_by_point(tuning: Tuning, line: Line, scanned: _Scanned) -> _Scanned:
    """In place of the zooms, for a slow model."""
    lower, upper = scanned.bracket
    near_enough = _NEAR_ENOUGH * (upper.value - lower.value)
    has_probed = False
    for _ in range(_MOST_SINGLE_POINTS):
        best = scanned.stops[scanned.best]
        neighbours = [stop for stop in scanned.stops[scanned.around] if stop is not best]
        without_cost = [stop for stop in neighbours if not stop.has_height]
        if scanned.is_tied or scanned.is_shallow or (scanned.is_at_an_end and has_probed):
            break
        if without_cost:
            place = (best.value + without_cost[0].value) / 2
        elif scanned.is_at_an_end:
            place = best.value + _PROBE * (neighbours[0].value - best.value)
            has_probed = True
        else:
            place = _bottom(tuning, line, scanned)
            if min(abs(place - stop.value) for stop in (best, *neighbours)) < near_enough:
                break
        line.visit([place], Effort.FULL)
        scanned = _Scanned.of(tuning, line)
    return scanned


def _bottom(tuning: Tuning, line: Line, scanned: _Scanned) -> float:
    """The value between the best place's neighbours at which a polynomial through the nearest costs is least."""
    near = [stop.coordinate for stop in scanned.stops[scanned.around]]
    coordinates, heights = line.curve_near(scanned.stops[scanned.best].coordinate, _CURVE_NODES, (near[0], near[-1]))
    inner = slice(1, -1)  # an end of the stretch may be one of the domain
    return float(tuning.space.along_the_line(coordinates[inner][np.argmin(tuning.goal.sign * heights[inner])]))


def _at_the_best(tuning: Tuning, line: Line, scanned: _Scanned) -> Solution:
    """The solution at a stationary point next to the best place, or else at that place if it ends the interval."""
    (free,) = tuning.space.free
    goal = tuning.goal
    interval = goal.intervals[free]
    reason = "no zero of its derivative was found there"
    for tries_left in reversed(range(_MOST_TRIES)):
        if not scanned.bends:
            break
        lower, upper = scanned.bracket
        stationary = tuning.stationary_near([_bottom(tuning, line, scanned)])
        if stationary.status is not Status.SOLVED:
            reason = stationary.message
        elif lower.value <= stationary[free.name] <= upper.value and _is_no_worse(tuning, stationary, scanned.ceiling):
            return stationary.with_remarks(
                goal.found + tuning.unproved("it is proved to be stationary, but not to be the best")
            )
        if not tries_left or scanned.is_at_an_end:
            break
        closer = _closer(tuning, line, scanned)
        if len(closer.stops) == len(scanned.stops) or not np.isfinite(closer.costs[closer.around]).all():
            break
        scanned = closer
    best = scanned.place
    if best in (interval.lower, interval.upper):
        if scanned.bends and tuning.space.is_costly:  # one probe does not show on which side of the end the best lies
            raise Unsettled(f"the {goal.best} found is at or next to an end of {interval}; widen the interval")
        caveat = tuning.unproved("the values there are proved, but not that it is the best")
        return tuning.solution_at([best], f"the {goal.best} found is at an end of {interval}{caveat}")
    if scanned.is_at_an_end:
        towards = f"towards an end of the domain of {free.name}"
        raise Unsettled(f"{goal.output} keeps improving {towards}: no best value was found")
    raise Unsettled(f"the {goal.best} found is near {tuning.space.described([best])}, but {reason}")


def _is_no_worse(tuning: Tuning, solution: Solution, ceiling: float) -> bool:
    """Whether the solution's cost is at most the ceiling, within its own last digit."""
    cost = tuning.goal.sign * float(solution[tuning.goal.output])
    may_be_cut = tuning.space.is_costly or tuning.request.floats_will_do
    slack = 10.0 ** (1 - solution.digits) * abs(cost) if may_be_cut else 0
    return cost <= ceiling + slack


def _is_constant_at(tuning: Tuning, value: Expr) -> bool:
    """Whether the output's formula, in this value's phase, has neither the parameter nor any unknown in it.

    A phase is a region of the parameters with formulas of its own. Where the true weights are recovered exactly, for
    example, their error is 0 for all nearby values, and a tie in the scan is real. The `piece` has the equations that
    apply at the value, and `reduce_by` removes the unknowns that a symmetry makes 0.
    """
    space = tuning.space
    (free,) = space.free
    if ends_at(space.model, {free.name: value}) or not has(space.at_ends, Ability.FORMULAS):
        return False
    piece = select(space.model, space.point([value]))
    if not has_equations(space, piece):
        return False
    system = piece.system
    formula = reduce_by(system, holding_at(system, space.others)).outputs[tuning.goal.output]
    return not formula.has(free.symbol, *(unknown.symbol for unknown in system.unknowns))


def _without_solution(tuning: Tuning, first: Solution, inside: Expr) -> Solution:
    """The answer "no solution" for the whole interval, once a scan has found none and a proof agrees."""
    message = f"at every {tuning.space.names[0]} tried, {first.message}"
    if not _has_no_solution(tuning, inside):
        raise Unsettled(f"{message}; a scan cannot show that for the whole interval")
    return replace(first, parameters=tuning.space.others, digits=tuning.request.most_digits, message=message)


def _has_no_solution(tuning: Tuning, inside: Expr) -> bool:
    """Whether the whole interval is shown to lie in a phase with no solution. `inside` is any value within it.

    This is tried only if no phase boundary depends on the parameter, as the threshold δ* does not depend on δ. The
    phase's condition, such as δ ≥ δ*, can then be tested on the whole interval at once. The model must also list all
    its phases (it has no `doubt`), and no other system may take over in that phase (it has no handover there).
    """
    (free,) = tuning.space.free
    model = tuning.space.at_ends
    interval = tuning.goal.intervals[free]
    if not model.phases or model.doubt or not has_quickly(model, Ability.CLAIMS):
        return False
    for boundary in model.boundaries.values():
        formulas = (*boundary.equations.values(), *boundary.outputs.values(), *deciding_formulas(boundary))
        if sp.Tuple(*formulas).has(free.symbol):
            return False
    point = tuning.space.point([inside])
    cell = {**cell_at(point), free.name: (constant_term(interval.lower), constant_term(interval.upper))}
    try:
        phase = PointSolver().phase_at(model, point, certify=False, cell=cell)
    except OutOfTime:
        raise
    except Unsettled:
        return False
    return phase is not None and phase.kind is PhaseKind.NO_SOLUTION and model.handover_in(phase) is None


def best_whole(tuning: Tuning) -> Solution:
    """The solution at the best whole number in the interval. Every one is tried."""
    space = tuning.space
    goal = tuning.goal
    (free,) = space.free
    interval = goal.intervals[free]
    candidates = map(sp.Integer, range(int(interval.lower), int(interval.upper) + 1))
    values = [
        int(x)
        for x in candidates
        if contains(free.domain, x) and contains(sp.Interval(interval.lower, interval.upper), x)
    ]
    if not values:
        raise Unsettled(f"no whole number in {interval} is in the domain of {free.name}")
    best = WholeValues(space, goal.output, tuning.request.certify).best(values, goal.sign)
    if best:
        first, *ties = best
        remark = f"{goal.output} is the same at {free.name} = {ties[0]}" if ties else ""
        return tuning.solution_at([sp.Integer(first)], remark)
    tried = [answer_at(space.model, space.point([sp.Integer(value)]), tuning.request) for value in values]
    if any(solution.status is not Status.NO_SOLUTION for solution in tried):
        raise Unsettled(f"{goal.output} is undefined at every {free.name} tried")
    return replace(tried[0], parameters=space.others, message=f"at every {free.name} tried, {tried[0].message}")
