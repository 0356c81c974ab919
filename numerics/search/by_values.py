"""Tuning a model's parameters θ by Newton's method on float64 values of its outputs, with an estimate of the error.

`solve --for` seeks the θ at which some outputs, such as an estimator's error, reach given targets. `optimize` seeks the
θ at which an output is stationary. Either *aim* is a system r(θ) = 0, whose residuals r are the outputs less their
targets, or the output's derivatives. Where the model has equations that hold as θ moves and can be solved to any
digits, r = 0 is added to those. This module is for the other models, whose outputs can only be evaluated (`measure`).
It takes the Jacobian J of r from finite differences. In the code, θ is called the `place`, and the `Space` is the model
with its other parameters fixed.

If r has the error e (`noise`) and the last step was s, then the error of θ is estimated, entry by entry, as

    2·|J⁻¹|·e + rounding (`floor`)  +  0.001·|J⁻¹|·|J|·|s| (`left`).

The second part allows for the error of J itself. Each output then gains the error 2·|d output/dθ|·(the error of θ). The
factors 2 are margins of safety. Only the digits that survive are given, and a jump or a kink at θ leaves none.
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
"""The relative error that is allowed for in J. It is a generous heuristic, and not a bound."""


def solve_by_values(space: Space, aim: Aim, near: Floats, request: Request) -> Solution:
    """The solution that meets the aim, from the start `near`. The free parameters are its first outputs."""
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
    """θ after a few more Newton steps with the most accurate residuals, and the error of θ."""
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
