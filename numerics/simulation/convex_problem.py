"""The optimization problem that an estimator poses on one sampled data set, as numbers.

`derive simulate` solves it on many data sets, to check the high-dimensional limits against real fits. Classifiers and
regressions are put in one form, so that one solver serves both. With p features, the problem is to find the weights w
and the intercept b that minimise

    p·outer(Σ_i loss_i(t_i)/p) + Σ_j penalty(w_j),    t = offset + matrix·w + column·b

Here t_i is sample i's margin or residual. For a classifier on features X and labels y, the offset is 0, row i of the
matrix is y_i·X_i/√p, and the column is y. For a regression, the offset is y, the matrix is -X/√p, and the column is -1.
The outer function is usually the identity; for the square-root lasso it is a square root. A loss may also depend on the
norm ‖w‖/√p, as in adversarial training. `convex_fit.py` solves the problem.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from numerics.simulation.piecewise_cost import PiecewiseCost
from numerics.support.float64 import Floats

Losses = list[tuple[NDArray[np.intp], PiecewiseCost]]
"""The samples in groups, such as the two classes: the indices of each group, and its loss."""


class LinearFit(NamedTuple):
    """The weights w and the intercept b."""

    weights: Floats
    bias: float
    interpolates: bool = False
    """Whether the true fit has no loss at all. The solver only comes close to such a fit."""
    blur: float = 1e-6
    """The relative distance from a kink at which the solver may leave a value that belongs on it. It is a heuristic."""


class OuterAt(NamedTuple):
    """The outer function's value and slope at one total of the losses."""

    value: float
    slope: float


def norm_of(values: Floats) -> float:
    """The root mean square, which for the weights is ‖w‖/√p."""
    return float(np.sqrt(np.mean(values**2)))


@dataclass(frozen=True)
class ConvexProblem:
    """The terms of the cost above. With no `column` there is no intercept, and no `outer` means the identity."""

    losses_at: Callable[[float], Losses]
    """Gives the losses at a norm ‖w‖/√p, which matters only if `has_norm`."""
    penalty: PiecewiseCost
    offset: Floats
    matrix: Floats
    column: Floats | None
    has_norm: bool = False
    outer: Callable[[float], OuterAt] | None = None
    tilt: Floats | None = None
    """The slopes of a small linear term in w that is added to the cost, to test whether the optimum is unique.

    Only a quadratic program takes a tilt.
    """

    @cached_property
    def usual_losses(self) -> Losses:
        """The losses at the norm 1, which are the only ones unless they depend on the norm."""
        return self.losses_at(1.0)

    def losses(self, weights: Floats) -> Losses:
        """The losses at the norm of these weights."""
        return self.losses_at(norm_of(weights)) if self.has_norm else self.usual_losses

    def losses_at_radius(self, radius: float | None) -> Losses:
        """The losses with the norm in them held at a radius. None is for losses that have no norm in them."""
        return self.losses_at(radius or 1.0)

    @property
    def is_quadratic_program(self) -> bool:
        costs = (*(loss for _, loss in self.usual_losses), self.penalty)
        return all(cost.is_quadratic for cost in costs) and not (self.has_norm or self.outer)

    @cached_property
    def argument_unit(self) -> float:
        """The usual size of t, judged by the losses' breakpoints and the offset; or 1 if all of those are 0."""
        points = [point for _, loss in self.usual_losses for point in loss.breakpoints]
        return max(norm_of(np.atleast_1d(each)) for each in (*points, self.offset)) or 1.0

    @cached_property
    def entry_size(self) -> float:
        """The root mean square of the matrix's entries."""
        return float(np.linalg.norm(self.matrix) / np.sqrt(self.matrix.size))

    @property
    def weight_unit(self) -> float:
        """The usual size of a weight: that which gives t its usual size."""
        row_length = self.entry_size * float(np.sqrt(self.matrix.shape[1]))
        return self.argument_unit / (row_length or 1.0)

    def rises(self, weight: float, radius: float | None = None) -> tuple[float, float]:
        """About how much a loss times `weight`, and the penalty, change over the usual size of their arguments."""
        of_loss = max(loss.rise_over(self.argument_unit) for _, loss in self.losses_at_radius(radius))
        return weight * of_loss, self.penalty.rise_over(self.weight_unit)

    def arguments(self, fit: LinearFit) -> Floats:
        """Each sample's t, at a fit."""
        intercepts = 0 if self.column is None else self.column * fit.bias
        return self.offset + self.matrix @ fit.weights + intercepts

    def arguments_and_losses(self, fit: LinearFit, losses: Losses) -> tuple[Floats, Floats]:
        """Each sample's t and its loss, at a fit. A t that is next to a breakpoint of its loss is moved onto it."""
        arguments = self.arguments(fit)
        values = np.empty(len(self.offset))
        for rows, loss in losses:
            arguments[rows] = loss.snapped(arguments[rows], self.argument_unit, fit.blur)
            # An infinite loss is a constraint, which the fit meets to within the solver's tolerance.
            values[rows] = np.nan_to_num(loss.value(arguments[rows]), posinf=0)
        return arguments, values
