"""The best value of a parameter in an interval: a scan, a zoom, and then a zero of the output's total derivative."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from derive.formulas.trees import constant_term, contains
from derive.formulas.values import exact_value
from derive.model import Model, PhaseKind, Scope
from derive.model.coordinates import from_coordinate, to_coordinate
from derive.model.rewriting import ends_at
from derive.model.sensitivity import slope_name, stationary_in
from derive.model.symmetry import holding_at, reduce_by
from derive.terms.precision import bits_for
from numerics.evaluation.lambdify import lambdify
from numerics.results.outcomes import enclosure_ends
from numerics.results.solution import Solution, Status
from numerics.results.table import Table
from numerics.solvers.point import PointSolver, cell_at
from numerics.support.arguments import DEFAULT_DIGITS, Point
from numerics.support.exact import enclose_exact, exact_to_float, to_mpf
from numerics.support.float64 import Floats
from numerics.support.time_limit import OutOfTime, Unsettled
from numerics.workflows.by_values import solve_by_values
from numerics.workflows.freed import in_phase, solve_freed, with_value
from numerics.workflows.goal import Goal
from numerics.workflows.places import deciding_formulas
from numerics.workflows.points import solve_point
from numerics.workflows.solve import as_far_as_possible
from numerics.workflows.sweep import sweep
from numerics.workflows.whole import WholeValues


def best_real(model: Model, goal: Goal, others: Point, digits: int, certify: bool) -> Solution:
    """The best value that a scan finds."""
    places = _first_places(goal, _SCAN_POINTS if model.method is None else _FEW_POINTS)
    table, costs = _scan(model, goal, others, places)
    if (table.status == Status.NO_SOLUTION).all():
        message = f"at every {goal.free.name} tried, {table.row(0).message}"
        if not _has_no_solution(model, goal, others, places[1]):
            raise Unsettled(f"{message}; a scan cannot show that for the whole interval")
        return replace(table.row(0), parameters=others, digits=digits, message=message)
    whole = np.ptp(costs[np.isfinite(costs)])
    for zoom in range(_ZOOMS + 1):
        best = int(np.argmin(costs))
        lower, upper = max(best - 1, 0), min(best + 1, len(places) - 1)
        tied = costs <= costs[best] + _NOISE * abs(costs[best])
        # Zooming on would only follow the noise.
        if (
            zoom == (_ZOOMS if model.method is None else 1)
            or tied[lower : upper + 1].all()
            or _is_shallow(costs[lower : upper + 1])
        ):
            break
        inner = np.linspace(exact_to_float(places[lower]), exact_to_float(places[upper]), _ZOOM_POINTS)[1:-1]
        places = [places[lower], *map(exact_value, inner.tolist()), places[upper]]
        table, costs = _scan(model, goal, others, places)
    where = f"{goal.free.name} = {exact_to_float(places[best]):.4g}"
    if not np.isfinite(costs[lower : upper + 1]).all():
        raise Unsettled(f"the {goal.best} found is next to where it ceases to exist, near {where}")
    if model.method is not None:
        ends = exact_to_float(places[lower]), exact_to_float(places[upper])
        if 0 < best < len(places) - 1:
            inside = solve_by_values(model, goal.free, others, goal.output, ends, None, digits, certify)
            return replace(inside, message=f"the {goal.best} found for {goal.free.name} in {goal.interval}")
        if _bends(costs, best) or places[best] not in (goal.interval.lower, goal.interval.upper):
            raise Unsettled(f"the {goal.best} found is at or next to an end of {goal.interval}; widen the interval")
        return solution_at(
            model, goal, others, places[best], digits, certify, f"the {goal.best} found is at an end of {goal.interval}"
        )
    is_own_model = bool(ends_at(model, {goal.free.name: places[best]}))
    inner_best = min(max(best, 1), len(places) - 2) if is_own_model else best
    phase = next((phase for phase in model.phases if phase.name == table.phase[inner_best]), None)
    base = in_phase(model, phase)
    formula = reduce_by(base, holding_at(base, others)).outputs[goal.output]
    if not is_own_model and not formula.has(goal.free.symbol, *(unknown.symbol for unknown in base.unknowns)):
        caveat = "; the values here are proved, but not that it is the best" * certify
        message = f"the {goal.best} found, which is the same for other {goal.free.name} nearby{caveat}"
        return solution_at(model, goal, others, places[best], digits, certify, message)
    if tied[lower : upper + 1].all() and (zoom == 0 or whole == 0):
        raise Unsettled(f"{goal.output} is flat to {_SCAN_DIGITS} digits around the best value found, near {where}")
    guess = _guess(base, model, goal, others, table, places, (lower, best, upper))
    stationary = (
        solve_freed(model, stationary_model(base, goal.free, goal.output), phase, others, digits, certify, guess)
        if _bends(costs, best)
        else None
    )
    if stationary is not None and stationary.status is Status.SOLVED:
        near = exact_to_float(places[lower]) <= stationary[goal.free.name] <= exact_to_float(places[upper])
        if near and goal.sign * stationary[goal.output] <= costs[best] + _NOISE * abs(costs[best]):
            caveat = "; it is proved to be stationary, but not to be the best" * certify
            return replace(stationary, message=f"the {goal.best} found for {goal.free.name} in {goal.interval}{caveat}")
    if places[best] in (goal.interval.lower, goal.interval.upper):
        caveat = "; the values there are proved, but not that it is the best" * certify
        message = f"the {goal.best} found is at an end of {goal.interval}{caveat}"
        return solution_at(model, goal, others, places[best], digits, certify, message)
    if best in (0, len(places) - 1):
        raise Unsettled(
            f"{goal.output} keeps improving towards an end of the domain of {goal.free.name}: no best value was found"
        )
    reason = (
        stationary.message
        if stationary is not None and stationary.message
        else "no zero of its derivative was found there"
    )
    raise Unsettled(f"the {goal.best} found is near {where}, but {reason}")


def _has_no_solution(model: Model, goal: Goal, others: Point, inside: Expr) -> bool:
    """Whether the whole interval is shown to lie in a phase with no solution, beyond boundaries that do not move."""
    free, interval = goal.free, goal.interval
    formulas = (formula for boundary in model.boundaries.values() for formula in _formulas_of(boundary))
    if not model.phases or model.method is not None or model.doubt or sp.Tuple(*formulas).has(free.symbol):
        return False
    point = with_value(model, others, inside)
    cell = {**cell_at(point), free.name: (constant_term(interval.lower), constant_term(interval.upper))}
    try:
        phase = PointSolver().phase_at(model, point, certify=False, cell=cell)
    except OutOfTime:
        raise
    except Unsettled:
        return False
    return phase is not None and phase.kind is PhaseKind.NO_SOLUTION


def _formulas_of(boundary: Model) -> list[sp.Basic]:
    return [*boundary.equations.values(), *boundary.outputs.values(), *deciding_formulas(boundary)]


def _is_shallow(costs: Floats) -> bool:
    return bool(np.isfinite(costs).all() and np.ptp(costs) < 300 * _NOISE * abs(costs).max())


def _bends(costs: Floats, best: int) -> bool:
    """Whether the parabola through the best point and its neighbours has its minimum among them."""
    middle = min(max(best, 1), len(costs) - 2)
    left, centre, right = costs[middle - 1 : middle + 2]
    return middle == best or bool(abs(left - right) / 2 < 1.5 * (left + right - 2 * centre))


def _first_places(goal: Goal, count: int) -> list[Expr]:
    """Evenly in the domain's own coordinate, and evenly in the value. An open end is only approached."""
    lower, upper, free = goal.interval.lower, goal.interval.upper, goal.free
    hair = (upper - lower) * exact_value(_OPEN_END)
    inner = (lower + hair if lower == free.domain.start else lower, upper - hair if upper == free.domain.end else upper)
    coordinate = sp.Dummy(real=True)
    start, stop = (exact_to_float(to_coordinate(free, end)) for end in inner)
    coordinates = np.linspace(start, stop, count)
    values = lambdify(from_coordinate(free, coordinate), [coordinate])(coordinates)
    first, last = (end if contains(free.domain, end) else near for end, near in zip((lower, upper), inner, strict=True))
    even = np.linspace(values[0], values[-1], count // 2)[1:-1]
    between = [x for x in even if np.abs(values - x).min() > 0.3 * np.diff(even[:2])[0]]
    return [first, *map(exact_value, sorted(map(float, (*values[1:-1], *between)))), last]


def _scan(model: Model, goal: Goal, others: Point, places: list[Expr]) -> tuple[Table, Floats]:
    """The table, and the costs, which are infinite where there is no solution."""
    table = sweep(model, {**others, goal.free.name: places}, _SCAN_DIGITS if model.method is None else 6)
    for index in np.flatnonzero(table.status == Status.UNDECIDED)[:1]:
        raise Unsettled(f"at {goal.free.name} = {exact_to_float(places[index]):.4g}, {table.row(int(index)).message}")
    costs = goal.sign * table._rows.floats[list(model.outputs).index(goal.output)]
    if (table.status == Status.SOLVED).any() and not np.isfinite(costs).any():
        raise Unsettled(f"{goal.output} is undefined or infinite at every {goal.free.name} tried")
    if np.isneginf(costs).any():
        raise Unsettled(f"{goal.output} is infinite for some {goal.free.name}")
    return table, np.where(np.isnan(costs), math.inf, costs)


def solution_at(
    model: Model, goal: Goal, others: Point, value: Expr, digits: int, certify: bool, message: str
) -> Solution:
    solution = as_far_as_possible(model, with_value(model, others, value), digits, certify)
    if solution.status is not Status.SOLVED:
        return solution
    ball = enclose_exact(value, bits_for(max(digits, DEFAULT_DIGITS)) + 32)
    enclosures = {goal.free.name: enclosure_ends(ball, digits), **solution.enclosures} if certify else {}
    return replace(
        solution,
        values={goal.free.name: to_mpf(ball), **solution.values},
        enclosures=enclosures,
        message="; ".join(filter(None, (message, solution.message))),
        scope=Scope.LOCAL_ROOT,
        whole=(goal.free.name,) * goal.free.integer,
    )


def _guess(
    base: Model, model: Model, goal: Goal, others: Point, table: Table, places: list[Expr], around: tuple[int, int, int]
) -> dict[str, float]:
    """Coordinates at the best place, and the unknowns' slopes from its neighbours."""
    lower, best, upper = around
    values = np.array([exact_to_float(places[index]) for index in around])
    coordinates = dict(zip(model.unknowns, np.nan_to_num(table._rows.coordinates[:, list(around)]), strict=True))
    known: dict[Expr, Any] = {
        p.symbol: values if p == goal.free else exact_to_float(others[p.name]) for p in model.parameters
    }
    guess = {
        goal.free.name: exact_to_float(to_coordinate(goal.free, (places[lower] + 2 * places[best] + places[upper]) / 4))
    }
    coordinate = sp.Dummy(real=True)
    for unknown in base.sought:
        known[unknown.symbol] = lambdify(from_coordinate(unknown, coordinate), [*known, coordinate])(
            *known.values(), coordinates[unknown]
        )
        guess[unknown.name] = float(coordinates[unknown] @ [0.25, 0.5, 0.25])
        guess[slope_name(unknown)] = float(
            (known[unknown.symbol][2] - known[unknown.symbol][0]) / (values[2] - values[0])
        )
    return guess


def best_whole(model: Model, goal: Goal, others: Point, digits: int, certify: bool) -> Solution:
    free, ends = goal.free, (int(goal.interval.lower), int(goal.interval.upper) + 1)
    values = [value for value in range(*ends) if contains(free.domain, sp.Integer(value))]
    if not values:
        raise Unsettled(f"no whole number in {goal.interval} is in the domain of {free.name}")
    best = WholeValues(model, free, others, goal.output, certify).best(values, goal.sign)
    if best:
        tie = f"{goal.output} is the same at {free.name} = {best[1]}" if len(best) > 1 else ""
        return solution_at(model, goal, others, sp.Integer(best[0]), digits, certify, tie)
    tried = [solve_point(model, with_value(model, others, sp.Integer(value)), digits, certify) for value in values]
    if any(solution.status is not Status.NO_SOLUTION for solution in tried):
        raise Unsettled(f"{goal.output} is undefined at every {free.name} tried")
    return replace(tried[0], parameters=others, message=f"at every {free.name} tried, {tried[0].message}")


_SCAN_POINTS, _ZOOM_POINTS, _ZOOMS = 41, 9, 3
_FEW_POINTS = 13
_OPEN_END = 1e-7
_SCAN_DIGITS = 8
_NOISE = 3e-9
stationary_model = lru_cache(maxsize=16)(stationary_in)
