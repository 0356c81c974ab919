"""Following a model's drifts to its root, by implicit steps that lengthen until they are Newton's."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from numerics.monitor import check_deadline
from numerics.solvers.newton import CLOSE, Numbers, Stepper, newton, take

STRIDE = 0.6

_ITERATIONS = 120
_NEWTON_LIKE = 1e-14
_MOST_SHIFT = 1e6


def relax(
    stepper: Stepper, parameters: Sequence[Numbers], start: Numbers, stride: float = STRIDE
) -> tuple[Numbers, NDArray[np.int_]]:
    """As `newton`."""
    coordinates, arrived = follow_drifts(stepper, parameters, start, stride)
    points, steps = np.flatnonzero(arrived), np.zeros(start.shape[1], dtype=int)
    coordinates[:, points], steps[points] = newton(stepper, take(parameters, points), coordinates[:, points], 12)
    return coordinates, steps


def follow_drifts(
    stepper: Stepper,
    parameters: Sequence[Numbers],
    start: Numbers,
    stride: float,
    first_shift: float = 1.0,
    last_shift: float = 0.0,
) -> tuple[Numbers, NDArray[np.bool_]]:
    """The last iterates, and which of them came to rest or to `last_shift`.

    The shift of the Jacobian's diagonal is one over the time step, and keeps steps near `stride`.
    """
    count = start.shape[1]
    coordinates, previous, shift = start.copy(), start.copy(), np.full(count, first_shift)
    active, arrived = np.arange(count), np.zeros(count, dtype=bool)
    for _ in range(_ITERATIONS):
        if not active.size:
            break
        check_deadline()
        here = coordinates[:, active]
        step, sizes = stepper(take(parameters, active), here, shift[active])
        size = sizes.max(axis=0, initial=0)
        lost = np.isnan(size)
        damping = np.where(lost, 0, 2 * stride / np.maximum(size, 2 * stride))
        coordinates[:, active] = np.where(
            lost, (here + previous[:, active]) / 2, here - step * damping.astype(step.dtype)
        )
        previous[:, active] = np.where(lost, previous[:, active], here)
        arrived[active] = ((size < CLOSE) & (shift[active] < _NEWTON_LIKE)) | (shift[active] < last_shift)
        shift[active] *= np.where(lost, 8, np.clip(size / stride, 1e-4, 4))
        active = active[~arrived[active] & (shift[active] < _MOST_SHIFT)]
    return coordinates, arrived
