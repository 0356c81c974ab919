"""One point of a model that has a `method`: in float64, and for a Bayes model with explicit means on balls too."""

from dataclasses import replace

import numpy as np
from flint import arb

from derive.model import Model, Scope
from derive.posterior.landscape import Landscape, at_roots
from numerics.results.outcomes import from_balls, solution_in
from numerics.results.solution import Solution
from numerics.solvers.float_point import cut_to
from numerics.solvers.point import PointSolver
from numerics.support.arguments import DEFAULT_DIGITS, Point
from numerics.support.exact import exact_to_float
from numerics.support.float64 import UNDERFLOW
from numerics.support.time_limit import Unsettled

MOST_DIGITS = 12
ONLY_THE_ROOT = "the roots are proved, but that no other is better, or is reached first, rests on a scan in float64"


def as_floats(model: Model, point: Point) -> tuple[float, ...]:
    return tuple(exact_to_float(point[parameter.name]) for parameter in model.parameters)


def supported_digits(model: Model, point: Point) -> int:
    """Those that float64 gives for every output."""
    from numerics.solvers.methods import found_at

    _, values, errors, _ = found_at(model, as_floats(model, point))
    return digits_within(np.where(np.abs(values) + errors < UNDERFLOW, 0, values), errors)


def digits_within(values: np.ndarray, errors: np.ndarray) -> int:
    """The most for which each error is below a third of the last digit's unit."""
    with np.errstate(all="ignore"):
        digits = np.floor(np.log10(np.abs(values) * (1 - 1e-9))) + 1 - np.log10(3 * errors)
    return int(np.clip(np.nan_to_num(np.where(errors == 0, MOST_DIGITS, digits)), 0, MOST_DIGITS).min())


def solve_by_method(model: Model, point: Point, digits: int, certify: bool) -> Solution:
    from numerics.solvers.methods import found_at, roots_at

    assert model.method is not None
    position, values, errors, powers = found_at(model, as_floats(model, point))
    phase, supported = model.phases[position] if model.phases else None, supported_digits(model, point)
    if digits <= supported and not certify:
        return solution_in(phase, model, point, digits, cut_to(model, values, supported, powers), {})
    if not (isinstance(model.method, Landscape) and model.method.is_explicit):
        remedy = f"ask for at most {supported} digits" if supported else "they give no digit here"
        raise Unsettled(
            f"its integrals are taken in float64, {'and cannot be certified' if certify else 'so ' + remedy}"
        )
    with np.errstate(all="ignore"):
        roots = roots_at(model, as_floats(model, point))
        local, guess = at_roots(model.method, roots.choice), roots.guess
    balls = PointSolver().solve(local, point, max(digits, DEFAULT_DIGITS), certify, guess).values or {}
    for ball, value, error in zip(balls.values(), values.tolist(), errors.tolist(), strict=True):
        if abs(ball - value) > arb(1e3 * error + 1e-9 * abs(value) + UNDERFLOW):
            raise Unsettled("the root that was refined is not the one that the scan chose")
    solution = from_balls(phase, model, point, digits, balls, {}, certify)
    return replace(solution, scope=Scope.LOCAL_ROOT, message=ONLY_THE_ROOT) if certify else solution
