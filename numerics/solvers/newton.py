"""Damped Newton on a batch of points, in any arithmetic that can take a step."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from numerics.monitor import check_deadline

Numbers = NDArray[Any]
"""Floats or Arb balls. Coordinates have a row for each unknown and a column for each point."""

Stepper = Callable[[Sequence[Numbers], Numbers], tuple[Numbers, NDArray[np.float64]]]
"""From parameters and coordinates to the Newton steps and their weighted sizes (nan where there is none)."""

CLOSE = 1e-4
"""After a step this small, Newton is converging quadratically and the caller takes over."""

_LONGEST_STEP = 1.0


def take(parameters: Sequence[Numbers], points: Any) -> list[Numbers]:
    """Some points' parameters. One that all points share stays a scalar."""
    return [values[points] if np.ndim(values) else values for values in parameters]


def newton(
    stepper: Stepper, parameters: Sequence[Numbers], start: Numbers, iterations: int, contracting: bool = False
) -> tuple[Numbers, NDArray[np.int_]]:
    """The last iterates, and the steps that each point took to come close (0 if it did not).

    With `contracting`, a point is given up as soon as its steps stop shrinking.
    """
    coordinates = start.copy()
    steps_taken = np.zeros(start.shape[1], dtype=int)
    active, current = np.arange(start.shape[1]), start
    limit: Any = np.inf
    for iteration in range(1, iterations + 1):
        if not active.size:
            break
        check_deadline()
        step, size = stepper(parameters, current)
        damping = _LONGEST_STEP / np.fmax(size, _LONGEST_STEP)
        current = current - step * damping.astype(step.dtype)
        going = (size >= CLOSE) & (size < limit)
        if iteration == iterations or not going.all():
            coordinates[:, active] = current
            steps_taken[active[size < CLOSE]] = iteration
            active, current, size = active[going], current[:, going], size[going]
            parameters = take(parameters, going)
        limit = 0.7 * size if contracting else np.inf
    return coordinates, steps_taken
