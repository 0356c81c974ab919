"""The search for a model's root when no good guess is known, at a batch of points of the parameters.

A model's equations are the fixed-point equations of an estimator's high-dimensional limit. At extreme parameters, such
as a tiny penalty, their root may be far from any standard start, but it moves smoothly with the parameters.

The search first tries directly: by relaxation (a damped fixed-point iteration) if the model has `drifts`, which are
residuals in a fixed-point form such as x - g(x), and otherwise by Newton's method. Where that fails it uses
*continuation*. It solves at an *easy point* of the parameters, which the model names, and moves the parameters from
there to their wanted values in *strides*. After each stride a secant predicts the root, and Newton's method corrects
it.

Coordinates are the unknowns, mapped to the whole real line, with a row for each unknown and a column for each point.
The `stepper` computes their Newton steps.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from numerics.solvers.newton import Numbers, Stepper, newton, take
from numerics.solvers.relaxation import relax
from numerics.solvers.tolerances import TOLERANCES

Mask = NDArray[np.bool_]

# A stride is a share of one leg of the path. The values below are heuristics, and affect only speed and success.
_FIRST_STRIDE = 0.25
_FEW_CORRECTIONS = 3
# The next stride as a multiple of the last: after a failure, after few corrections, and after more of them.
_AFTER_FAILURE = 1 / 3
_AFTER_EASY = 2.0
_AFTER_HARD = 1.1


def search(
    stepper: Stepper, parameters: Sequence[Numbers], easy_point: Sequence[Numbers], origin: Numbers, strides: int
) -> tuple[Numbers, Mask]:
    """Coordinates close to the root, and the points at which they were found.

    Every iteration starts from the coordinates `origin`. Each leg of a path may take up to `strides` strides.
    """
    can_relax = bool(stepper.system.model.drifts)
    coordinates, steps = _solve_directly(stepper, parameters, origin, TOLERANCES.cold_iterations)
    found = steps > 0
    if can_relax and not found.all():
        lost = np.flatnonzero(~found)
        coordinates[:, lost], steps = relax(
            stepper, take(parameters, lost), origin[:, lost], TOLERANCES.careful_relaxation_step
        )
        found[lost] = steps > 0
    if found.all() or not strides:
        return coordinates, found
    for path in _paths(easy_point, parameters, stepper.system.last):
        lost = np.flatnonzero(~found)
        current, steps = _solve_directly(
            stepper, take(easy_point, lost), origin[:, lost], 2 * TOLERANCES.cold_iterations
        )
        arrived = steps > 0
        for start, end in pairwise(path):
            lost = lost[arrived]
            current, arrived = track(stepper, take(start, lost), take(end, lost), current[:, arrived], strides)
        coordinates[:, lost] = current
        found[lost] = arrived
    return coordinates, found


def _solve_directly(
    stepper: Stepper, parameters: Sequence[Numbers], origin: Numbers, iterations: int
) -> tuple[Numbers, NDArray[np.int_]]:
    """The last iterates, and each point's number of Newton steps, which is 0 where no root was reached."""
    if stepper.system.model.drifts:
        return relax(stepper, parameters, origin)
    return newton(stepper, parameters, origin, iterations)


def _paths(easy: Sequence[Numbers], wanted: Sequence[Numbers], last: int | None) -> list[list[Sequence[Numbers]]]:
    """The paths to try from the easy point to the wanted one, each as a list of its corners.

    `last` is the index of a parameter that the model prefers to move after the others. Where that fails, as on a ridge
    too sharp to follow, the second path moves it first instead.
    """
    if last is None:
        return [[easy, wanted]]
    others_moved = [*wanted[:last], easy[last], *wanted[last + 1 :]]
    last_moved = [*easy[:last], wanted[last], *easy[last + 1 :]]
    return [[easy, others_moved, wanted], [easy, last_moved, wanted]]


def track(
    stepper: Stepper, start: Sequence[Numbers], end: Sequence[Numbers], root: Numbers, strides: int
) -> tuple[Numbers, Mask]:
    """Follow each point's root from the parameters `start` to `end`. Gives the coordinates, and which points arrived.

    A point's position is the share of the way that is `left`, so an end just short of a singularity can be approached
    geometrically, far below the spacing of floats near 1.
    """
    count = root.shape[1]
    coordinates = root.copy()
    velocity = root * 0
    left = np.ones(count)
    stride = np.full(count, _FIRST_STRIDE)
    for _ in range(strides):
        active = np.flatnonzero((left > 0) & (stride > TOLERANCES.shortest_stride * left))
        if not active.size:
            break
        target = np.maximum(left[active] - stride[active], 0)
        length = left[active] - target
        # The same two in the stepper's own numbers, which may be balls.
        share = target.astype(root.dtype)
        span = length.astype(root.dtype)
        parameters = [between(a, b, share) for a, b in zip(take(start, active), take(end, active), strict=True)]
        predicted = coordinates[:, active] + velocity[:, active] * span
        corrected, steps = newton(stepper, parameters, predicted, TOLERANCES.corrections, contracting=True)
        ok = steps > 0
        moved = active[ok]
        velocity[:, moved] = (corrected[:, ok] - coordinates[:, moved]) / span[ok]
        coordinates[:, moved] = corrected[:, ok]
        left[moved] = target[ok]
        stride[active] = length * np.select(
            [~ok, steps <= _FEW_CORRECTIONS], [_AFTER_FAILURE, _AFTER_EASY], _AFTER_HARD
        )
    return coordinates, left == 0


def between(start: Any, end: Any, share_left: Numbers | float) -> Any:
    """A parameter's value when the share s of the way is left.

    It is end·(start/end)^s if both are positive, so that each decade takes an equal share, and otherwise linear in s.
    """
    linear = end + (start - end) * share_left
    positive = (start > 0) & (end > 0)
    if not np.any(positive):
        return linear
    return np.where(positive, end * np.exp(np.log(start / end) * share_left), linear)
