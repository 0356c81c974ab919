"""Two further steps for a point at which a parameter is `0+`, which asks for the limit as that parameter falls to 0.

The limit is usually the solution of a model of its own. For ridge regression at `lambda=0+` with few samples, that is
the interpolating fit of least norm. The field `model.vanishing` names the parameter, whose value is stored as 0.

1. `limit_if_undecided` covers the points at which that model gives no answer. If there is no solution at any positive
   value, there is none in the limit. If the outputs are explicit formulas, their series at 0 give the limits.
2. `checked_nearby` compares a limit with the solutions at small positive values, and withdraws it if they disagree.

A *phase* is a region of the parameters with one kind of answer, such as "no solution". `model_at_ends` gives the model
that is valid at some values, which is derived again if one of them is an endpoint of its domain, as lambda = 0 is.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import sympy as sp

from derive.model import Model, PhaseKind
from derive.model.coordinates import from_coordinate
from derive.model.rewriting import deciding_formulas
from numerics.answers.approach import objections
from numerics.closed_forms.explicit_limits import by_leading_terms
from numerics.evaluators.abilities import Ability
from numerics.evaluators.choice import evaluator_for, has
from numerics.evaluators.evaluator import Request
from numerics.pieces.ends import model_at_ends
from numerics.results.outcomes import undecided
from numerics.results.solution import Solution, Status
from numerics.support.time_limit import Unsettled
from numerics.support.values import read_values


def limit_if_undecided(model: Model, solution: Solution, certify: bool) -> Solution:
    """An undecided limit, settled where possible from the phase or from the formulas at positive values."""
    if solution.status is not Status.UNDECIDED:
        return solution
    with suppress(Unsettled):
        found = _without_solution_on_the_way(model, solution, certify)
        if found is not None:
            return found
    # A series is checked and not proved, so it cannot certify. With unknowns to solve for, no output is explicit.
    if certify or model.unknowns or not has(model, Ability.SERIES):
        return solution
    return by_leading_terms(model, solution)


def _without_solution_on_the_way(model: Model, solution: Solution, certify: bool) -> Solution | None:
    """The answer "no solution" if the model has none at any positive value of the parameter, and otherwise None.

    This is shown only where the phase does not depend on the parameter, so that one positive value stands for all.
    """
    others = {name: value for name, value in solution.parameters.items() if name != model.vanishing}
    inside = model_at_ends(model, others)  # the model for positive values of the vanishing parameter
    (parameter,) = (p for p in inside.parameters if p.name == model.vanishing)
    if not inside.phases or any(formula.has(parameter.symbol) for formula in deciding_formulas(inside)):
        return None
    # Any positive value will do. The solver's coordinate 0 gives one that is inside the parameter's domain.
    point = {**solution.parameters, parameter.name: from_coordinate(parameter, sp.S.Zero)}
    phase = evaluator_for(inside).phase_at(point, Request(certify=certify))
    if phase is None or phase.kind is not PhaseKind.NO_SOLUTION:
        return None
    if phase.name == "underdetermined":
        # Many best fits may shrink to a single one as the parameter vanishes, unless there are many at 0 too.
        at_zero = model_at_ends(model, solution.parameters)
        there = evaluator_for(at_zero).phase_at(solution.parameters, Request(certify=certify))
        if there is None or there.name != phase.name:
            return None
    return replace(solution, status=Status.NO_SOLUTION, phase=phase.name, message=phase.description, certified=certify)


def checked_nearby(model: Model, solution: Solution) -> Solution:
    """The solution, or an undecided one if it is a limit that the solutions at small values contradict."""
    point = solution.parameters
    if solution.status is not Status.SOLVED or point.get(model.vanishing) != 0:
        return solution
    values = {p.name: read_values(p, point[p.name]) for p in model.parameters}
    limits = np.array([[float(solution.values.get(name, np.nan))] for name in model.outputs])
    try:
        reasons = objections(model, point, values, limits)
    except Unsettled as reason:
        reasons = {0: str(reason)}
    return undecided(model, point, solution.digits, reasons[0]) if reasons else solution
