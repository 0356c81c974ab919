"""Relaxation (pseudo-transient continuation): a root from a start that is too far away for Newton's method.

An estimator's high-dimensional limit is the root of fixed-point equations x = g(x), and a solver often has only a crude
guess for it. The equations have *fixed-point residuals* r(x), such as x - g(x). Each is positive where its unknown is
too large, so the flow dx/dt = -r(x) leads to the root. An implicit Euler step of that flow is x ← x - (J + shift·I)⁻¹r,
where J is the Jacobian and the *shift* is one over the time step. The shift is tuned to keep each step near a size
called the *stride*. Near the root it falls towards 0, and the steps become Newton's.

The `stepper` computes the steps, and adds more than the shift in a row whose residual is large. The entries of x are
*coordinates*: the unknowns, mapped to the whole real line. They have a row for each unknown and a column for each point
of the parameters.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from numerics.solvers.newton import Numbers, Stepper, newton, take
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.float64 import Floats
from numerics.support.time_limit import check_deadline

ImplicitStep = Callable[[Sequence[Numbers], Numbers, Floats], tuple[Numbers, Floats]]
"""From the parameters, the coordinates and each point's shift: the steps, and each entry's size (nan for no step)."""

# The factors by which the shift may change in one iteration, and by which it grows where no step could be computed.
_LEAST_SHIFT_FACTOR = 1e-4
_MOST_SHIFT_FACTOR = 4
_SHIFT_FACTOR_WHEN_LOST = 8


def relax(
    stepper: Stepper, parameters: Sequence[Numbers], start: Numbers, stride: float = TOLERANCES.relaxation_step
) -> tuple[Numbers, NDArray[np.int_]]:
    """Relaxation and then Newton's method: the last iterates, and each point's Newton steps (0 for no root)."""
    coordinates = start.copy()
    steps = np.zeros(start.shape[1], dtype=int)
    points = np.arange(start.shape[1])
    # Newton's method usually takes over early. Where the residuals are too flat for it, the steps lengthen slowly.
    for first_shift, last_shift in ((1.0, TOLERANCES.early_shift), (TOLERANCES.early_shift, 0.0)):
        coordinates[:, points], arrived = iterate_to_fixed_point(
            stepper, take(parameters, points), coordinates[:, points], stride, first_shift, last_shift
        )
        points = points[arrived]
        roots, steps[points] = newton(
            stepper,
            take(parameters, points),
            coordinates[:, points],
            TOLERANCES.warm_iterations,
            contracting=last_shift > 0,
        )
        is_close = steps[points] > 0
        coordinates[:, points[is_close]] = roots[:, is_close]
        points = points[~is_close]
    return coordinates, steps


def relax_briefly(stepper: Stepper, parameters: Sequence[Numbers], start: Numbers) -> tuple[Numbers, NDArray[np.int_]]:
    """The same as `relax` where that is quick, for points that may have no root. Any other point is soon given up."""
    # Since a failure costs little, the steps are longer than usual. These values are tuned.
    near, _ = iterate_to_fixed_point(
        stepper, parameters, start, stride=1.5, first_shift=0.2, last_shift=0.1, iterations=7
    )
    return newton(stepper, parameters, near, TOLERANCES.warm_iterations, contracting=True)


def iterate_to_fixed_point(
    stepper: ImplicitStep,
    parameters: Sequence[Numbers],
    start: Numbers,
    stride: float,
    first_shift: float = 1.0,
    last_shift: float = 0.0,
    iterations: int = TOLERANCES.relaxation_iterations,
) -> tuple[Numbers, NDArray[np.bool_]]:
    """Relaxation alone: the last iterates, and which points came to rest or brought their shift below `last_shift`."""
    count = start.shape[1]
    coordinates = start.copy()
    previous = start.copy()
    shift = np.full(count, first_shift)
    active = np.arange(count)
    arrived = np.zeros(count, dtype=bool)
    for _ in range(iterations):
        if not active.size:
            break
        check_deadline()
        here = coordinates[:, active]
        step, sizes = stepper(take(parameters, active), here, shift[active])
        size = sizes.max(axis=0, initial=0)
        # A point with no step has left the region where the equations can be evaluated, and retreats halfway.
        lost = np.isnan(size)
        # A step is cut to at most twice the stride.
        damping = np.where(lost, 0, 2 * stride / np.maximum(size, 2 * stride))
        halfway_back = (here + previous[:, active]) / 2
        coordinates[:, active] = np.where(lost, halfway_back, here - step * damping.astype(step.dtype))
        previous[:, active] = np.where(lost, previous[:, active], here)
        is_at_rest = (size < TOLERANCES.close) & (shift[active] < TOLERANCES.newton_like_shift)
        arrived[active] = is_at_rest | (shift[active] < last_shift)
        shift[active] *= np.where(
            lost, _SHIFT_FACTOR_WHEN_LOST, np.clip(size / stride, _LEAST_SHIFT_FACTOR, _MOST_SHIFT_FACTOR)
        )
        active = active[~arrived[active] & (shift[active] < TOLERANCES.most_shift)]
    return coordinates, arrived
