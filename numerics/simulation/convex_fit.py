"""Fits any convex loss and penalty to one sampled data set, by the solver that suits their structure.

For p features, the cost in the weights w is

    p·outer(L) + Σ_j penalty(w_j),    L = Σ_i loss(t_i)/p

where t_i is sample i's margin or residual (see `convex_problem.py`). The outer function is usually the identity; for
the square-root lasso it is a square root. The fit is there to check the derived limit, so it shares no method with the
derivation. In particular it uses no proximal operator.

    solver            what it accepts
    L-BFGS-B          differentiable losses, unless the whole problem is a quadratic program
    interior point    losses and a penalty of linear and quadratic pieces, as `interior_point.accepts` says exactly
    Clarabel          anything else

A factorisation takes time as the cube of the size, while a step of L-BFGS-B takes it as the square. How many steps are
needed depends on the conditioning, which the structure does not show. So on a large problem with differentiable losses,
L-BFGS-B is first given about the time that the factorisations would take.

The last two solvers can only minimise c·Σ loss + Σ penalty for a given number c. The code calls c the `weight` of the
losses. Two searches in one variable bring the cost above to that form:

- If there is an outer function, the optimum is also that of the problem with c = outer'(L), since the two then
  have the same optimality conditions. That L is not known beforehand, so c is searched for: the best c is the one whose
  fit has the least true cost.
- If a loss depends on the norm ‖w‖/√p, as in adversarial training, that norm is replaced by a number r, the `radius`,
  and the constraint ‖w‖/√p ≤ r is added. The r whose fit has the least cost is searched for.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from numerics.simulation import clarabel_fit, interior_point, lbfgs_fit
from numerics.simulation.convex_problem import ConvexProblem, LinearFit, Losses, norm_of
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled

# The constants are chosen values, not derived bounds. An infinite c is imitated by this many times the value of
# outer'(L) at w = 0.
_VAST_WEIGHT = 1e4
# A tilt is a small random linear term that is added to the cost. It moves a unique optimum by about its own size, so a
# move that is a thousand times greater shows that the cost is flat.
_SLIGHT_TILT = 1e-6
_FAR = 1e-3
# Brent's tolerance is relative, so the logarithm that it searches is shifted away from 0.
_LOG_SHIFT = 10
# A problem is large if it has at least so many samples and features. The factorisations of its fit take about as long
# as this many steps of L-BFGS-B for each of those.
_LARGE = 700
_STEPS_PER_ROW = 0.4


def fit_convex(problem: ConvexProblem) -> tuple[LinearFit, Losses] | None:
    """Return the best weights and intercept, with the loss functions. None means infeasible or unbounded.

    The loss functions are returned because they may depend on the norm of the fitted weights.
    """
    with np.errstate(all="ignore"):
        fit = _quick_fit(problem)
        if fit is None:
            fit = _interpolating_fit(problem)
        if fit is not None:
            return fit, problem.usual_losses
        if _is_for_lbfgs(problem):
            fit = lbfgs_fit.fit_by_lbfgs(problem)
            return fit, problem.losses(fit.weights)
        radius = _best_radius(problem) if problem.has_norm else None
        fit = _fit_within(problem, radius)
        if fit is None:
            return None
        return fit, problem.losses_at_radius(radius)


def bytes_to_fit(problem: ConvexProblem) -> float:
    """The most memory that `fit_convex` takes, with the problem's own. The matrix's entries are not looked at."""
    shape = problem.matrix.shape
    if _is_for_lbfgs(problem) and not _may_interpolate(problem):
        return lbfgs_fit.bytes_needed(*shape)
    if interior_point.accepts(problem):
        return interior_point.bytes_needed(*shape, has_intercept=problem.column is not None)
    return clarabel_fit.bytes_needed(*shape)


def has_other_fits(problem: ConvexProblem, weights: Floats, generator: np.random.Generator) -> bool:
    """Whether a quadratic program has other optima than these weights.

    Of many optima an interior-point solver gives the centre, which may happen to be the true weights or zero. A slight
    random tilt of the cost then moves the fit far.
    """
    if not problem.is_quadratic_program:
        return False
    with np.errstate(all="ignore"):
        least_rise = min((rise for rise in problem.rises(1.0) if rise), default=1.0)
    tilt = _SLIGHT_TILT * least_rise / problem.weight_unit * generator.standard_normal(len(weights))
    found = fit_convex(replace(problem, tilt=tilt))
    if found is None:
        return True
    tilted, _ = found
    return norm_of(tilted.weights - weights) > _FAR * problem.weight_unit


def _is_for_lbfgs(problem: ConvexProblem) -> bool:
    return lbfgs_fit.accepts(problem) and not problem.is_quadratic_program


def _quick_fit(problem: ConvexProblem) -> LinearFit | None:
    """The optimum of a large problem that needs factorisations, if L-BFGS-B reaches it in the time that they take."""
    size = min(problem.matrix.shape)
    if size < _LARGE or not lbfgs_fit.accepts(problem):
        return None
    if _is_for_lbfgs(problem) and not _may_interpolate(problem):
        return None
    return lbfgs_fit.fit_in_steps(problem, round(_STEPS_PER_ROW * size))


def _weighted_fit(problem: ConvexProblem, radius: float | None, weight: float) -> LinearFit | None:
    """The best fit for a given weight of the losses, or None if the problem is infeasible or unbounded."""
    if interior_point.accepts(problem):
        return interior_point.fit_by_interior_point(problem, weight)
    return clarabel_fit.fit_by_clarabel(problem, radius, weight)


def _may_interpolate(problem: ConvexProblem) -> bool:
    """Whether a fit could have L = 0, where the outer function's slope is infinite."""
    if problem.outer is None or problem.has_norm:
        return False
    samples, features = problem.matrix.shape
    may_have_no_loss = samples <= features or any(loss.breakpoints for _, loss in problem.usual_losses)
    return may_have_no_loss and not np.isfinite(problem.outer(np.float64(0)).slope)


def _interpolating_fit(problem: ConvexProblem) -> LinearFit | None:
    """The optimum if it has L = 0 and the outer function's slope there is infinite; otherwise None.

    The square-root lasso with a small penalty is such a case. The right c = outer'(0) is infinite, so the search for it
    would fail. Instead one vast c is tried. If outer'(L) at that fit exceeds c, the right c is greater still, and this
    fit is taken for the optimum.
    """
    if problem.outer is None or not _may_interpolate(problem):
        return None
    zero = LinearFit(np.zeros(problem.matrix.shape[1]), 0.0)
    weight = _VAST_WEIGHT * problem.outer(_loss_per_feature(problem, zero, None)).slope
    if not np.isfinite(weight):
        return None
    fit = _weighted_fit(problem, None, weight)
    if fit is not None and problem.outer(_loss_per_feature(problem, fit, None)).slope > weight:
        return fit._replace(interpolates=True)
    return None


def _best_radius(problem: ConvexProblem) -> float:
    def cost_at(radius: float) -> float:
        return _cost_per_feature(problem, _fit_within(problem, radius), radius)

    return _positive_minimiser(cost_at, problem.weight_unit)


def _fit_within(problem: ConvexProblem, radius: float | None) -> LinearFit | None:
    """The best fit with the norm in the losses held at a radius, which the weights may not exceed."""
    if problem.outer is None:
        return _weighted_fit(problem, radius, 1.0)

    def cost_at(weight: float) -> float:
        return _cost_per_feature(problem, _weighted_fit(problem, radius, weight), radius)

    return _weighted_fit(problem, radius, _positive_minimiser(cost_at, 1.0))


def _loss_per_feature(problem: ConvexProblem, fit: LinearFit, radius: float | None) -> float:
    """Σ loss/p, which is the outer function's argument."""
    _, losses = problem.arguments_and_losses(fit, problem.losses_at_radius(radius))
    return np.float64(losses.sum()) / len(fit.weights)


def _cost_per_feature(problem: ConvexProblem, fit: LinearFit | None, radius: float | None) -> float:
    """The whole cost over p, which is infinite where there is no fit."""
    if fit is None:
        return np.inf
    loss = _loss_per_feature(problem, fit, radius)
    weights = problem.penalty.snapped(fit.weights, problem.weight_unit, fit.blur)
    penalties = np.nan_to_num(problem.penalty.value(weights), posinf=0)  # the fit meets any constraint
    if problem.outer is not None:
        loss = problem.outer(loss).value
    return loss + float(np.mean(penalties))


def _positive_minimiser(cost: Callable[[float], float], usual: float) -> float:
    """The positive number of least cost, by Brent's method on its logarithm. The search starts near `usual`."""
    from scipy.optimize import minimize_scalar

    def number(shifted_log: float) -> Any:
        return usual * np.exp(shifted_log - _LOG_SHIFT)

    start = (_LOG_SHIFT - 0.5, _LOG_SHIFT)
    try:
        found = minimize_scalar(lambda x: cost(number(x)), start, method="brent", tol=3e-5)
    except (RuntimeError, ValueError):
        found = None
    if found is None or not found.success or not np.isfinite(found.fun):
        raise Unsettled("no best norm, or weight of the losses, was found on a sampled data set")
    return float(number(found.x))
