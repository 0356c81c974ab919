"""The value of one parameter in an interval that makes an output least, for `optimize`.

A user asks, for example, which penalty lambda in 0.1..10 gives a model's least limiting test error. Each value tried
needs a solution of the model's equations, and the output may have several local minima. A `Tuning` is such a question.
Its `goal` has the output and the interval. Its `space` has the model, the `free` parameter and the values of the
`others`, and `is_costly` if the model is so slow to solve that fewer values should be tried.

The *cost* is the output, or minus the output if that is to be greatest. A scan computes the cost at some values of the
parameter, which the code calls `places`, with a relative error of about `NOISE`. A few finer scans (zooms) then cover
the stretch between the best value's two neighbours. The answer is a zero of d(output)/d(parameter) in that stretch,
with all the digits asked for, or else an end of the interval. A scan can miss a narrow dip, so the result is called
"the least found". Where the scans give no clear answer, `Unsettled` is raised, which the user sees as "undecided".

A parameter that takes whole values is tuned by trying them all.
"""

from dataclasses import replace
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
from numerics.evaluators.choice import has
from numerics.pieces.select import select
from numerics.results.solution import Solution, Status
from numerics.results.table import Table
from numerics.search.refinement import has_equations
from numerics.search.tuning import NOISE, SCAN_DIGITS, Tuning
from numerics.search.whole import WholeValues
from numerics.solvers.point import PointSolver, cell_at
from numerics.support.exact import exact_to_float
from numerics.support.float64 import Floats
from numerics.support.time_limit import OutOfTime, Unsettled

_SCAN_POINTS = 41
_COSTLY_SCAN_POINTS = 13
_ZOOM_POINTS = 9
_MOST_ZOOMS = 3


class _Scanned(NamedTuple):
    """Values of the parameter in increasing order, with their costs."""

    places: list[Expr]
    costs: Floats

    @property
    def best(self) -> int:
        return int(np.argmin(self.costs))

    @property
    def around(self) -> slice:
        """The best place and its neighbours."""
        return slice(max(self.best - 1, 0), self.best + 2)

    @property
    def bracket(self) -> tuple[float, float]:
        near = self.places[self.around]
        return exact_to_float(near[0]), exact_to_float(near[-1])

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
        the three nearest costs must open upwards, with its vertex within 1.5 steps of the middle one.
        """
        middle = min(max(self.best, 1), len(self.costs) - 2)
        left, centre, right = self.costs[middle - 1 : middle + 2]
        return middle == self.best or bool(abs(left - right) / 2 < 1.5 * (left + right - 2 * centre))


def best_by_scan(tuning: Tuning) -> Solution:
    """The solution at the best value that a scan finds."""
    (free,) = tuning.space.free
    goal = tuning.goal
    places = tuning.first_places(free, _COSTLY_SCAN_POINTS if tuning.space.is_costly else _SCAN_POINTS)
    table, costs = tuning.scan([places])
    if (table.status == Status.NO_SOLUTION).all():
        return _without_solution(tuning, table, places[1])
    first = _Scanned(places, costs)
    last = _zoomed(tuning, first)
    best = last.places[last.best]
    where = tuning.space.described([best])
    if not np.isfinite(last.costs[last.around]).all():
        raise Unsettled(f"the {goal.best} found is next to where it ceases to exist, near {where}")
    if _is_constant_at(tuning, best):
        caveat = tuning.unproved("the values here are proved, but not that it is the best")
        return tuning.solution_at(
            [best], f"the {goal.best} found, which is the same for other {free.name} nearby{caveat}"
        )
    if last.is_tied and last is first:
        raise Unsettled(f"{goal.output} is flat to {SCAN_DIGITS} digits around the best value found, near {where}")
    return _at_the_best(tuning, last)


def _zoomed(tuning: Tuning, scanned: _Scanned) -> _Scanned:
    for _ in range(1 if tuning.space.is_costly else _MOST_ZOOMS):
        if scanned.is_tied or scanned.is_shallow:  # zooming on would only follow the noise
            break
        near = scanned.places[scanned.around]
        inner = np.linspace(*scanned.bracket, _ZOOM_POINTS)[1:-1]
        places = [near[0], *map(exact_value, inner.tolist()), near[-1]]
        _, costs = tuning.scan([places])
        scanned = _Scanned(places, costs)
    return scanned


def _at_the_best(tuning: Tuning, scanned: _Scanned) -> Solution:
    """The solution at a stationary point next to the best place, or else at that place if it ends the interval."""
    (free,) = tuning.space.free
    goal = tuning.goal
    interval = goal.intervals[free]
    best = scanned.places[scanned.best]
    lower, upper = scanned.bracket
    reason = "no zero of its derivative was found there"
    if scanned.bends:
        stationary = tuning.stationary_near([(lower + 2 * exact_to_float(best) + upper) / 4])
        if stationary.status is not Status.SOLVED:
            reason = stationary.message
        elif lower <= stationary[free.name] <= upper and _is_no_worse(tuning, stationary, scanned.ceiling):
            return stationary.with_remarks(
                goal.found + tuning.unproved("it is proved to be stationary, but not to be the best")
            )
    if best in (interval.lower, interval.upper):
        if scanned.bends and tuning.space.is_costly:  # one zoom does not show on which side of the end the best lies
            raise Unsettled(f"the {goal.best} found is at or next to an end of {interval}; widen the interval")
        caveat = tuning.unproved("the values there are proved, but not that it is the best")
        return tuning.solution_at([best], f"the {goal.best} found is at an end of {interval}{caveat}")
    if scanned.best in (0, len(scanned.places) - 1):
        towards = f"towards an end of the domain of {free.name}"
        raise Unsettled(f"{goal.output} keeps improving {towards}: no best value was found")
    raise Unsettled(f"the {goal.best} found is near {tuning.space.described([best])}, but {reason}")


def _is_no_worse(tuning: Tuning, solution: Solution, ceiling: float) -> bool:
    """Whether the solution's cost is at most the ceiling, within its own last digit."""
    cost = tuning.goal.sign * float(solution[tuning.goal.output])
    slack = 10.0 ** (1 - solution.digits) * abs(cost) if tuning.space.is_costly else 0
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


def _without_solution(tuning: Tuning, table: Table, inside: Expr) -> Solution:
    """The answer "no solution" for the whole interval, once a scan has found none and a proof agrees."""
    message = f"at every {tuning.space.names[0]} tried, {table.row(0).message}"
    if not _has_no_solution(tuning, inside):
        raise Unsettled(f"{message}; a scan cannot show that for the whole interval")
    return replace(table.row(0), parameters=tuning.space.others, digits=tuning.request.most_digits, message=message)


def _has_no_solution(tuning: Tuning, inside: Expr) -> bool:
    """Whether the whole interval is shown to lie in a phase with no solution. `inside` is any value within it.

    This is tried only if no phase boundary depends on the parameter, as the threshold δ* does not depend on δ. The
    phase's condition, such as δ ≥ δ*, can then be tested on the whole interval at once. The model must also list all
    its phases (it has no `doubt`), and no other system may take over in that phase (it has no handover there).
    """
    (free,) = tuning.space.free
    model = tuning.space.at_ends
    interval = tuning.goal.intervals[free]
    if not model.phases or model.doubt or not has(model, Ability.CLAIMS):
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
