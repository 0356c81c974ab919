"""Fits a sampled data set by SciPy's L-BFGS-B, for a loss that is differentiable and any convex penalty.

`derive simulate` checks an estimator's predicted high-dimensional limit by fitting it to random data of a finite size,
and this is one of its solvers. A fit that has not converged would bias that check, so it is refused.

The cost is p·outer(Σ loss(t)/p) + Σ penalty(w), for p features, with t = offset + matrix·w + column·b. Here t has each
sample's margin or residual, b is the intercept, and `outer` is usually the identity. A loss may also depend on the norm
of the weights (`has_norm`). L-BFGS-B needs a differentiable cost but allows bounds, and the penalty may have kinks. So
each weight is written as an origin plus a bounded length along each smooth segment of the penalty (see
`piecewise_cost.py`), and the cost is differentiable in those lengths. For |w| that is w = a + c with a ≤ 0 ≤ c, at the
cost c - a.

The solver's vector x holds p lengths for each segment, and last √p·b. That factor gives the intercept a slope of the
same size as the weights' slopes.
"""

from collections.abc import Callable
from itertools import count
from typing import NamedTuple

import numpy as np

from numerics.simulation.convex_problem import ConvexProblem, LinearFit, norm_of
from numerics.simulation.memory import FLOAT_BYTES
from numerics.simulation.optimality import is_optimal
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline

# These are chosen values, not derived bounds.
_RESTARTS = 6
_GRADIENT_TOLERANCE = 1e-6  # relative to the terms that cancel in the gradient
_SHARE_OF_RESIDUALS = 1e-3
_MOST_STEPS = 5000
_STEPS_BETWEEN_CHECKS = 10
_VECTORS = 200  # about how many numbers are kept for each sample and each feature
# SciPy's own stopping rules are switched off, since they depend on the scale of the data.
_OPTIONS = {"ftol": 0, "gtol": 0, "maxcor": 30, "maxls": 60}


class _CostAt(NamedTuple):
    """The cost at some x, its gradient in x, and its slope in each sample's t."""

    cost: float
    gradient: Floats
    sample_slopes: Floats


def accepts(problem: ConvexProblem) -> bool:
    """Whether the cost is differentiable in the lengths."""
    is_smooth = all(loss.is_differentiable for _, loss in problem.usual_losses)
    return is_smooth and bool(problem.penalty.segments) and problem.tilt is None


def bytes_needed(samples: int, features: int) -> float:
    """The memory of a fit: the matrix, its absolute values, and the solver's record of its steps."""
    return FLOAT_BYTES * (2 * samples * features + _VECTORS * (samples + features))


def fit_by_lbfgs(problem: ConvexProblem) -> LinearFit:
    """The best coefficients. The solver is restarted until the gradient vanishes, except where a bound blocks it."""
    least, most = _bounds(problem)
    x = np.zeros(len(least))
    for _ in range(_RESTARTS):
        x = _descended(problem, x, _MOST_STEPS, is_done=lambda _: False)
        _, gradient, sample_slopes = _cost_at(problem, x)
        is_blocked = ((x <= least) & (gradient > 0)) | ((x >= most) & (gradient < 0))
        steepest = np.abs(np.where(is_blocked, 0, gradient)).max()
        # The losses' gradient in weight j is Σ_i slope_i·matrix_ij. With absolute values, that sum shows what is small.
        size_of_terms = (np.abs(sample_slopes) @ np.abs(problem.matrix)).max()
        if steepest <= _GRADIENT_TOLERANCE * size_of_terms:
            fit = _fit_at(problem, x)
            return fit._replace(blur=min(fit.blur, _finest_detail(problem, fit)))
    raise Unsettled("L-BFGS-B did not converge on a sampled data set; try a larger penalty or fewer features")


def fit_in_steps(problem: ConvexProblem, steps: int) -> LinearFit | None:
    """The best coefficients if so many steps reach them, and otherwise None. The losses may not depend on the norm."""

    def is_done(x: Floats) -> bool:
        fit = _fit_at(problem, x)
        weight = 1.0
        if problem.outer is not None:
            _, losses = problem.arguments_and_losses(fit, problem.usual_losses)
            weight = problem.outer(losses.sum() / len(fit.weights)).slope
        multipliers = _cost_at(problem, x).sample_slopes
        return bool(np.isfinite(weight)) and is_optimal(problem, weight, fit, multipliers, _GRADIENT_TOLERANCE)

    least, _ = _bounds(problem)
    x = _descended(problem, np.zeros(len(least)), steps, is_done)
    fit = _fit_at(problem, x)
    # The check allows errors in proportion to the weights, which may exceed the residuals if there is little noise.
    return fit if is_done(x) and _finest_detail(problem, fit) >= _GRADIENT_TOLERANCE else None


def _finest_detail(problem: ConvexProblem, fit: LinearFit) -> float:
    """The relative distance that still matters in a fit. Weights that only fit the noise are as small as the t are."""
    return _SHARE_OF_RESIDUALS * norm_of(problem.arguments(fit)) / problem.argument_unit


def _bounds(problem: ConvexProblem) -> tuple[Floats, Floats]:
    """The least and the greatest value of each entry of x."""
    segments = problem.penalty.segments
    features = problem.matrix.shape[1]
    least = np.append(np.repeat([segment.least for segment in segments], features), -np.inf)
    most = np.append(np.repeat([segment.most for segment in segments], features), np.inf)
    return least, most


def _fit_at(problem: ConvexProblem, x: Floats) -> LinearFit:
    features = problem.matrix.shape[1]
    weights = problem.penalty.origin + x[:-1].reshape(-1, features).sum(axis=0)
    return LinearFit(weights, float(x[-1] / np.sqrt(features)))


def _descended(problem: ConvexProblem, start: Floats, steps: int, is_done: Callable[[Floats], bool]) -> Floats:
    """Where the solver ends: after so many steps, or where it stalls, or where an occasional check says so."""
    from scipy.optimize import Bounds, minimize

    taken = count(1)

    def cost_and_gradient(x: Floats) -> tuple[float, Floats]:
        found = _cost_at(problem, x)
        return found.cost, found.gradient

    def after_step(x: Floats) -> None:
        check_deadline()
        if next(taken) % _STEPS_BETWEEN_CHECKS == 0 and is_done(x):
            raise StopIteration

    bounds = Bounds(*_bounds(problem))
    options = _OPTIONS | {"maxiter": steps}
    found = minimize(
        cost_and_gradient, start, jac=True, method="L-BFGS-B", bounds=bounds, options=options, callback=after_step
    )
    return np.asarray(found.x)


def _cost_at(problem: ConvexProblem, x: Floats) -> _CostAt:
    """The cost and its slopes."""
    samples, features = problem.matrix.shape
    # This is what multiplies the last entry of x in each sample's t.
    column = np.zeros(samples) if problem.column is None else problem.column / np.sqrt(features)
    lengths = x[:-1].reshape(-1, features)
    weights = problem.penalty.origin + lengths.sum(axis=0)
    arguments = problem.offset + problem.matrix @ weights + column * x[-1]

    losses, slopes, slopes_in_norm = np.zeros((3, samples))
    for rows, loss in problem.losses(weights):
        losses[rows] = loss.value(arguments[rows])
        slopes[rows] = loss.slope(arguments[rows])
        if problem.has_norm:
            slopes_in_norm[rows] = loss.slope_in_norm(arguments[rows])
    loss_per_feature = losses.sum() / features
    if problem.outer is not None:
        loss_per_feature, outer_slope = problem.outer(loss_per_feature)
        slopes *= outer_slope
        slopes_in_norm *= outer_slope
    # The norm r = ‖w‖/√p has the gradient w/(p·r), which is taken as 0 at w = 0.
    through_norm = slopes_in_norm.sum() * weights / (features * norm_of(weights) or 1)
    loss_gradient = slopes @ problem.matrix + through_norm

    by_segment = list(zip(problem.penalty.segments, lengths, strict=True))
    penalties = np.array([segment.cost(length) for segment, length in by_segment])
    penalty_slopes = np.array([segment.cost(length, order=1) for segment, length in by_segment])
    cost = float(features * loss_per_feature + penalties.sum())
    gradient = np.append(penalty_slopes + loss_gradient, slopes @ column)
    return _CostAt(cost, gradient, slopes)
