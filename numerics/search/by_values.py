"""The free parameters of a search, for a model that has only values in float64 and no equations to extend.

Newton's method runs on the residuals of the search's aim, which are the outputs' gaps to their targets, or an output's
slopes. What is left of the residuals, and their errors, bound the parameters' errors through the inverse Jacobian.
Those errors in turn move the outputs along their slopes. Only the digits that survive are given, and a jump or a kink
at the place leaves none.
"""

from dataclasses import replace

import numpy as np

from derive.model import Scope
from numerics.evaluators.evaluator import FloatOutputs, Request
from numerics.evaluators.float_digits import solution_from
from numerics.pieces.differences import measure
from numerics.results.solution import Solution
from numerics.search.aims import Aim, Targets
from numerics.search.newton import approached, newton_step
from numerics.search.space import Space, is_inside
from numerics.support.float64 import UNIT, Floats
from numerics.support.time_limit import Unsettled

_WHY = "the place is found from the outputs' values"
_MOST_CORRECTIONS = 4
_JACOBIAN_ERROR = 1e-3
"""A generous share by which the Jacobian of plain differences may be off."""


def solve_by_values(space: Space, aim: Aim, near: Floats, request: Request) -> Solution:
    """The solution next to a place, with the free parameters as its first outputs."""
    if request.certify:
        raise Unsettled(f"{_WHY}, which cannot be certified; leave out --certify")
    found = approached(space, aim, near)
    if found is None:
        names = " or ".join(aim.outputs)
        raise Unsettled(f"{names} has a jump or a kink near {space.described(near.tolist())}, or is flat there")
    place, linear = found
    place, errors = _corrected(space, aim, place, linear.jacobian)
    here = measure(space.model, space.point(place.tolist()))
    shifts = np.abs(linear.slopes) @ errors
    # An output with no error is exact, infinite or undefined, and may have no slope.
    moved = np.where(here.errors == 0, np.nan_to_num(shifts), 2 * shifts)
    values = np.concatenate([place, here.values])
    errors = np.concatenate([errors, here.errors + moved])
    outputs = {**{parameter.name: parameter.symbol for parameter in space.free}, **space.model.outputs}
    if isinstance(aim, Targets):
        rows = [list(outputs).index(name) for name in aim.outputs]
        values[rows] = aim.floats
        errors[rows] = UNIT * np.abs(aim.floats)
    named = replace(space.model, outputs=outputs, scope=Scope.LOCAL_ROOT)
    estimate = FloatOutputs(here.piece.phase, values, errors, np.zeros(len(values)))
    solution = solution_from(estimate, named, {}, request, _WHY)
    solution = solution.leaving_out([name for name in outputs if name not in solution.values])
    return replace(solution, parameters=space.point([float(f"{x:.{solution.digits}g}") for x in place]))


def _corrected(space: Space, aim: Aim, place: Floats, jacobian: Floats) -> tuple[Floats, Floats]:
    """The place after steps on the accurate residuals, and its errors."""
    spread = np.abs(np.linalg.inv(jacobian))
    for _ in range(_MOST_CORRECTIONS):
        point = space.point(place.tolist())
        residuals, noise = aim.residuals(space, point, measure(space.model, point))
        step = newton_step(jacobian, residuals)
        place = place + step
        if not all(map(is_inside, space.free, place)):
            raise Unsettled(f"{_WHY}, and those give no digit of it")
        floor = 2 * spread @ noise + 2 * UNIT * np.abs(place)
        left = _JACOBIAN_ERROR * spread @ np.abs(jacobian) @ np.abs(step)
        if (left <= floor).all():
            break
    else:
        left = left / _JACOBIAN_ERROR  # steps that do not die down show that the Jacobian is off
    return place, floor + left
