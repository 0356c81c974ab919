"""Fits any convex loss and penalty to one sampled data set, by choosing among outside solvers.

For p features, the cost in the weights w is

    p·outer(L) + Σ_j penalty(w_j),    L = Σ_i loss(t_i)/p

where t_i is sample i's margin or residual (see `convex_problem.py`). The outer function is usually the identity; for
the square-root lasso it is a square root. The fit is there to check the derived limit, so it shares no method with the
derivation. In particular it uses no proximal operator.

Differentiable losses go to L-BFGS-B, unless the whole problem is a quadratic program. Anything else goes to Clarabel,
which can only minimise c·Σ loss + Σ penalty for a given number c. The code calls c the `weight` of the losses. Two
searches in one variable bring the cost above to that form:

- If there is an outer function, the optimum is also that of Clarabel's problem with c = outer'(L), since the two then
  have the same optimality conditions. That L is not known beforehand, so c is searched for: the best c is the one whose
  fit has the least true cost.
- If a loss depends on the norm ‖w‖/√p, as in adversarial training, that norm is replaced by a number r, the `radius`,
  and the constraint ‖w‖/√p ≤ r is added. The r whose fit has the least cost is searched for.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from numerics.simulation.clarabel_fit import fit_by_clarabel
from numerics.simulation.convex_problem import ConvexProblem, LinearFit, Losses, norm_of
from numerics.simulation.lbfgs_fit import fit_by_lbfgs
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


def fit_convex(problem: ConvexProblem) -> tuple[LinearFit, Losses] | None:
    """Return the best weights and intercept, with the loss functions. None means infeasible or unbounded.

    The loss functions are returned because they may depend on the norm of the fitted weights.
    """
    is_smooth = all(loss.is_differentiable for _, loss in problem.usual_losses)
    with np.errstate(all="ignore"):
        fit = _interpolating_fit(problem)
        if fit is not None:
            return fit, problem.usual_losses
        if is_smooth and not problem.is_quadratic_program and problem.penalty.segments:
            fit = fit_by_lbfgs(problem)
            return fit, problem.losses(fit.weights)
        radius = _best_radius(problem) if problem.has_norm else None
        fit = _fit_within(problem, radius)
        if fit is None:
            return None
        return fit, problem.losses_at_radius(radius)


def has_other_fits(problem: ConvexProblem, weights: Floats, generator: np.random.Generator) -> bool:
    """Whether a quadratic program has other optima than these weights.

    Of many optima Clarabel gives the centre, which may happen to be the true weights or zero. A slight random tilt of
    the cost then moves the fit far.
    """
    if not problem.is_quadratic_program:
        return False
    tilt = _SLIGHT_TILT * generator.standard_normal(len(weights))
    found = fit_convex(replace(problem, tilt=tilt))
    if found is None:
        return True
    tilted, _ = found
    return norm_of(tilted.weights - weights) > _FAR * problem.weight_unit


def _interpolating_fit(problem: ConvexProblem) -> LinearFit | None:
    """The optimum if it has L = 0 and the outer function's slope there is infinite; otherwise None.

    The square-root lasso with a small penalty is such a case. The right c = outer'(0) is infinite, so the search for it
    would fail. Instead one vast c is tried. If outer'(L) at that fit exceeds c, the right c is greater still, and this
    fit is taken for the optimum.
    """
    if problem.outer is None or problem.has_norm:
        return None
    samples, features = problem.matrix.shape
    may_interpolate = samples <= features or any(loss.breakpoints for _, loss in problem.usual_losses)
    if not may_interpolate or np.isfinite(problem.outer(np.float64(0)).slope):
        return None
    zero = LinearFit(np.zeros(features), 0.0)
    weight = _VAST_WEIGHT * problem.outer(_loss_per_feature(problem, zero, None)).slope
    if not np.isfinite(weight):
        return None
    fit = fit_by_clarabel(problem, None, weight)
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
        return fit_by_clarabel(problem, radius, 1.0)

    def cost_at(weight: float) -> float:
        return _cost_per_feature(problem, fit_by_clarabel(problem, radius, weight), radius)

    return fit_by_clarabel(problem, radius, _positive_minimiser(cost_at, 1.0))


def _loss_per_feature(problem: ConvexProblem, fit: LinearFit, radius: float | None) -> float:
    """Σ loss/p, which is the outer function's argument."""
    _, losses = problem.arguments_and_losses(fit, problem.losses_at_radius(radius))
    return np.float64(losses.sum()) / len(fit.weights)


def _cost_per_feature(problem: ConvexProblem, fit: LinearFit | None, radius: float | None) -> float:
    """The whole cost over p, which is infinite where there is no fit."""
    if fit is None:
        return np.inf
    loss = _loss_per_feature(problem, fit, radius)
    weights = problem.penalty.snapped(fit.weights, problem.weight_unit)
    penalties = np.nan_to_num(problem.penalty.value(weights), posinf=0)  # the fit meets any constraint
    if problem.outer is not None:
        loss = problem.outer(loss).value
    return loss + float(np.mean(penalties))


def _positive_minimiser(cost: Callable[[float], float], usual: float) -> float:
    """The positive number of least cost, by Brent's method on its logarithm. The search starts near `usual`."""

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
