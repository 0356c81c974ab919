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

from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, minimize

from numerics.simulation.convex_problem import ConvexProblem, LinearFit, norm_of
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline

# These are chosen values, not derived bounds.
_RESTARTS = 6
_GRADIENT_TOLERANCE = 1e-6  # relative to the terms that cancel in the gradient
# SciPy's own stopping rules are switched off, since they depend on the scale of the data.
_OPTIONS = {"ftol": 0, "gtol": 0, "maxcor": 30, "maxiter": 5000, "maxls": 60}


class _CostAt(NamedTuple):
    """The cost at some x, its gradient in x, and its slope in each sample's t."""

    cost: float
    gradient: Floats
    sample_slopes: Floats


def fit_by_lbfgs(problem: ConvexProblem) -> LinearFit:
    """The best coefficients. The solver is restarted until the gradient vanishes, except where a bound blocks it."""
    segments = problem.penalty.segments
    features = problem.matrix.shape[1]
    column = np.zeros(len(problem.offset)) if problem.column is None else problem.column / np.sqrt(features)
    least = np.append(np.repeat([segment.least for segment in segments], features), -np.inf)
    most = np.append(np.repeat([segment.most for segment in segments], features), np.inf)

    def cost_and_gradient(x: Floats) -> tuple[float, Floats]:
        found = _cost_at(problem, column, x)
        return found.cost, found.gradient

    x = np.zeros(len(least))
    for _ in range(_RESTARTS):
        check_deadline()
        x = minimize(cost_and_gradient, x, jac=True, method="L-BFGS-B", bounds=Bounds(least, most), options=_OPTIONS).x
        _, gradient, sample_slopes = _cost_at(problem, column, x)
        is_blocked = ((x <= least) & (gradient > 0)) | ((x >= most) & (gradient < 0))
        steepest = np.abs(np.where(is_blocked, 0, gradient)).max()
        # The losses' gradient in weight j is Σ_i slope_i·matrix_ij. With absolute values, that sum shows what is small.
        size_of_terms = (np.abs(sample_slopes) @ np.abs(problem.matrix)).max()
        if steepest <= _GRADIENT_TOLERANCE * size_of_terms:
            weights = problem.penalty.origin + x[:-1].reshape(-1, features).sum(axis=0)
            return LinearFit(weights, float(x[-1] / np.sqrt(features)))
    raise Unsettled("L-BFGS-B did not converge on a sampled data set; try a larger penalty or fewer features")


def _cost_at(problem: ConvexProblem, column: Floats, x: Floats) -> _CostAt:
    """The cost and its slopes. `column` is what multiplies the last entry of x in each sample's t."""
    samples, features = problem.matrix.shape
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
