"""Fits any convex loss and penalty to one sampled data set, by choosing among outside solvers.

`convex_problem.py` states the cost: p·outer(Σ loss/p) + Σ penalty, for p features. The fit is there to check the
derived limit, so it shares no method with the derivation; in particular it uses no proximal operator.

- Differentiable losses go to L-BFGS-B, unless the whole problem is a quadratic program.
- Anything else goes to Clarabel, which minimises a plain sum of the losses, times a given weight, and the penalty.
  Two scalar searches reduce the general cost to that. If a loss depends on the norm ‖w‖/√p, the norm in it is held at
  a radius that the weights may not exceed, and the best radius is searched for. If there is an outer function, the
  optimum is that of a plain sum weighted by the outer function's slope there, and the best weight is searched for.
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

_VAST_WEIGHT = 1e4
# A unique optimum moves about as little as it is tilted, so a move a thousand times greater shows a flat cost.
_SLIGHT_TILT = 1e-6
_FAR = 1e-3
# Brent's tolerance is relative, so the logarithm that it searches is shifted away from 0.
_LOG_SHIFT = 10


def fit_convex(problem: ConvexProblem) -> tuple[LinearFit, Losses] | None:
    """The best coefficients and the losses that hold there, or None if the problem is infeasible or unbounded."""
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
    """The optimum, if it makes every loss 0 and the outer function has an infinite slope there, as a square root has.

    No finite weight of the losses is then best, so the search for one would fail. Instead a vast weight is tried.
    If the outer function's slope at that fit is greater still, the optimum's weight is too, and the two fits are alike.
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
        return fit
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
