"""What a point at `0+` needs beyond the solution of the limit's own model."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import sympy as sp

from derive.model import Model, PhaseKind
from derive.model.coordinates import from_coordinate
from numerics.results.outcomes import undecided
from numerics.results.solution import Solution, Status
from numerics.solvers.point import PointSolver, holding_model
from numerics.support.time_limit import Unsettled
from numerics.support.values import read_values
from numerics.workflows.approach import objections
from numerics.workflows.places import deciding_formulas


def limit_if_undecided(model: Model, solution: Solution, certify: bool) -> Solution:
    """Where no fit at the value 0 stands for the limit, the model for positive values may still give it."""
    if solution.status is not Status.UNDECIDED:
        return solution
    with suppress(Unsettled):
        if (found := _without_solution_on_the_way(model, solution, certify)) is not None:
            return found
    if certify or model.unknowns:  # a series is checked and not proved
        return solution
    from numerics.workflows.explicit_limits import by_leading_terms

    return by_leading_terms(model, solution)


def _without_solution_on_the_way(model: Model, solution: Solution, certify: bool) -> Solution | None:
    """If the parameter has no say in the phase, a phase with no solution holds at all of its positive values."""
    others = {name: value for name, value in solution.parameters.items() if name != model.vanishing}
    inside = holding_model(model, others)
    (parameter,) = (p for p in inside.parameters if p.name == model.vanishing)
    if not inside.phases or any(formula.has(parameter.symbol) for formula in deciding_formulas(inside)):
        return None
    point = {**solution.parameters, parameter.name: from_coordinate(parameter, sp.S.Zero)}
    phase = PointSolver().phase_at(inside, point, certify)
    if phase is None or phase.kind is not PhaseKind.NO_SOLUTION:
        return None
    return replace(solution, status=Status.NO_SOLUTION, phase=phase.name, message=phase.description, certified=certify)


def checked_nearby(model: Model, solution: Solution) -> Solution:
    """A limit at `0+` stands only if the solutions at small values do not contradict it."""
    point = solution.parameters
    if solution.status is not Status.SOLVED:
        return solution
    values = {p.name: read_values(p, point[p.name]) for p in model.parameters}
    limits = np.array([[float(solution.values[name])] for name in model.outputs])
    try:
        reasons = objections(model, point, values, limits)
    except Unsettled as reason:
        reasons = {0: str(reason)}
    return undecided(model, point, solution.digits, reasons[0]) if reasons else solution
