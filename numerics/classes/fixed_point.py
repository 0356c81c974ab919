"""The fixed point x = update(x) of a map that is known only by costly quadrature, as for softmax regression.

The limiting error of softmax regression on K classes follows from such a fixed point. The vector x holds the few
statistics that summarise the fit, such as the means and the covariance of its scores, and `update` is the right side of
their equations, made of Gaussian means over the K scores.

To save time, the map can be computed at three `Level`s of accuracy. The rough map's fixed point is found by
*relaxation*, a damped Newton's method. With the residual r = x - update(x) and its Jacobian J, a step is

    x ← x - (J + shift·I)⁻¹·r.

A large *shift* gives a short step of the plain iteration. The shift falls to 0 near the root, which gives Newton's
step.

From that root, Newton's steps with the rough map's Jacobian find the fine map's root. One more step gives the finer
map's. The gap between those two roots estimates the error.
"""

from collections.abc import Callable, Sequence
from enum import IntEnum

import numpy as np

from numerics.solvers.relaxation import iterate_to_fixed_point
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled


class Level(IntEnum):
    """How finely a mean is computed.

    The rough level finds a root, and the gap between the other two shows the error.
    """

    ROUGH = 0
    FINE = 1
    FINER = 2


Update = Callable[[Floats, Level], Floats]

_LONGEST_STEP = 1.5
_STRIDE = 4.0
"""The shift falls after any step shorter than this. That is every step, so a far root is still reached quickly."""
_DIFFERENCE = 1e-5
"""The step of a forward difference."""
_PROGRESS = 0.9
"""Broyden's update is trusted while each step brings the residual below this share of the one before."""
_NEAR = 0.02
"""A stage on the way to another problem is solved until Newton's step is this short."""
_CORRECTIONS = 12
_CONVERGED = 1e-13
_NOT_FOUND = "the fixed point was not found; a larger penalty makes it easier"


def fixed_point(update: Update, start: Floats) -> tuple[Floats, Floats, float]:
    """The roots at the fine and at the finer level, and the factor by which the map's rounding is magnified in them."""
    stepper = _relaxed(update, start, TOLERANCES.close)
    inverse = np.linalg.inv(stepper.differences()).astype(float)
    fine = _corrected(update, stepper.x, inverse)
    finer = fine + inverse @ (update(fine, Level.FINER) - fine)
    return fine, finer, float(np.abs(inverse).sum(axis=1).max())


def rough_fixed_point(update: Update, start: Floats, most_steps: float = np.inf) -> Floats:
    """A point near the rough map's root, as a stage on the way to another problem."""
    return _relaxed(update, start, _NEAR, most_steps).x


def _relaxed(update: Update, start: Floats, tolerance: float, most_steps: float = np.inf) -> "_SecantStepper":
    """The stepper, once Newton's step on the rough map is shorter than the tolerance."""
    stepper = _SecantStepper(update, start, tolerance, most_steps)
    _, (has_arrived,) = iterate_to_fixed_point(stepper, (), start[:, None], _STRIDE)
    if not has_arrived:
        raise Unsettled(_NOT_FOUND)
    return stepper


class _SecantStepper:
    """The implicit steps of a relaxation on the rough map. Broyden's update keeps a Jacobian while that serves."""

    def __init__(self, update: Update, start: Floats, tolerance: float, most_steps: float) -> None:
        self._update = update
        self._tolerance = tolerance
        self._steps_left = most_steps
        self.x = start
        self._residual = self._residual_at(start)
        self._jacobian = self.differences()

    def __call__(self, parameters: Sequence[Floats], coordinates: Floats, shift: Floats) -> tuple[Floats, Floats]:
        """The step and its entries' sizes. It is 0 near the root, beyond which the rough map tells nothing."""
        if not np.array_equal(coordinates[:, 0], self.x):
            self._move_to(coordinates[:, 0])
        if np.abs(np.linalg.solve(self._jacobian, self._residual)).max() < self._tolerance:
            return np.zeros_like(coordinates), np.zeros_like(coordinates)
        self._steps_left -= 1
        if self._steps_left < 0:
            raise Unsettled(_NOT_FOUND)
        diagonal = min(shift[0], np.abs(self._residual).max()) * np.eye(len(self.x))
        step = np.linalg.solve(self._jacobian + diagonal, self._residual)[:, None]
        step *= min(1, _LONGEST_STEP / np.abs(step).max())
        return step, np.abs(step)

    def differences(self) -> Floats:
        """The residual's Jacobian at the last point, by forward differences."""
        moved = [self._residual_at(self.x + _DIFFERENCE * way) for way in np.eye(len(self.x))]
        return (np.column_stack(moved) - self._residual[:, None]) / _DIFFERENCE

    def _residual_at(self, x: Floats) -> Floats:
        return x - self._update(x, Level.ROUGH)

    def _move_to(self, x: Floats) -> None:
        """Evaluate the residual at a new point.

        The Jacobian gets Broyden's update, or is computed again by differences if progress is poor.
        """
        move = x - self.x
        before = self._residual
        self.x = x.copy()
        self._residual = self._residual_at(x)
        if np.abs(self._residual).max() < _PROGRESS * np.abs(before).max():
            self._jacobian += np.outer(self._residual - before - self._jacobian @ move, move) / (move @ move)
        elif np.isfinite(self._residual).all():
            self._jacobian = self.differences()


def _corrected(update: Update, x: Floats, inverse: Floats) -> Floats:
    """The root of the fine map, by Newton's method with the rough map's Jacobian, for as long as that contracts."""
    last = np.inf
    for _ in range(_CORRECTIONS):
        step = inverse @ (update(x, Level.FINE) - x)
        x = x + step
        size = np.abs(step).max()
        contraction = size / last if last < np.inf else 1
        if size * contraction < _CONVERGED or not size < last / 2:
            break
        last = size
    return x
