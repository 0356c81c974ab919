"""Checks that a fit is optimal, by the Karush–Kuhn–Tucker conditions, whichever solver it came from.

The cost is weight·Σ loss(t_i) + Σ penalty(w_j), with t = offset + matrix·w + column·b (see `convex_problem.py`). It is
convex, so a fit is optimal exactly if there are *multipliers* y, one for each sample, such that

    y_i is a slope of weight·loss at t_i,    -(matrixᵀy)_j is a slope of the penalty at w_j,    column·y = 0

At a kink, any number between the two one-sided slopes is a slope. For the LASSO, y is the vector of residuals, and the
second condition says that no feature's correlation with it exceeds λ, and that a selected feature's equals ±λ.

A solver meets these only nearly. So a slope may be taken anywhere within a `tolerance` of t_i or w_j, relative to their
size, and may be missed by that tolerance relative to the size of the multipliers. A weight that passes is therefore
next to a kink if the conditions hold it there, and the share of exact zeros can be counted. Only the slopes of the
functions as they were typed are used, and not the segments into which the solvers cut them.
"""

import numpy as np

from numerics.simulation.convex_problem import ConvexProblem, LinearFit
from numerics.simulation.piecewise_cost import PiecewiseCost
from numerics.support.float64 import Floats


def is_optimal(problem: ConvexProblem, weight: float, fit: LinearFit, multipliers: Floats, tolerance: float) -> bool:
    """Whether the multipliers show that the fit is optimal, for this `weight` of the losses."""
    length = float(np.linalg.norm(multipliers))
    if problem.column is not None and not abs(problem.column @ multipliers) <= tolerance * length:
        return False

    pulls = -(multipliers @ problem.matrix)
    if problem.tilt is not None:
        pulls -= problem.tilt
    reach = tolerance * (problem.weight_unit + np.abs(fit.weights).max())
    if not _are_slopes(problem.penalty, fit.weights, reach, pulls, tolerance * length * problem.entry_size):
        return False

    arguments = problem.arguments(fit)
    reach = tolerance * (problem.argument_unit + np.abs(arguments).max())
    slopes = multipliers / weight
    allowance = tolerance * np.abs(slopes).max()
    return all(
        _are_slopes(loss, arguments[rows], reach, slopes[rows], allowance) for rows, loss in problem.usual_losses
    )


def _are_slopes(cost: PiecewiseCost, points: Floats, reach: float, slopes: Floats, allowance: float) -> bool:
    """Whether the cost has each slope, to within the `allowance`, somewhere within `reach` of its point."""
    lower, upper = cost.domain
    left = points - reach
    right = points + reach
    # A convex function's slope rises, and is infinite beyond the ends of its domain.
    least = np.where(left <= lower, -np.inf, cost.slope(left))
    most = np.where(right >= upper, np.inf, cost.slope(right))
    is_in_domain = (right >= lower) & (left <= upper)
    return bool(np.all(is_in_domain & (least - allowance <= slopes) & (slopes <= most + allowance)))
