"""Damped Newton on a batch of points, in any arithmetic that can take a step."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from numerics.solvers.system import System
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.time_limit import check_deadline

Numbers = NDArray[Any]
"""Floats or Arb balls. Coordinates have a row for each unknown and a column for each point."""


class Stepper(Protocol):
    @property
    def system(self) -> System: ...

    def __call__(
        self, parameters: Sequence[Numbers], coordinates: Numbers, shift: NDArray[np.float64] | None = None
    ) -> tuple[Numbers, NDArray[np.float64]]:
        """The Newton steps and each entry's weighted size (nan for no step).

        `shift` is added to the Jacobian's diagonal, and more where a residual is large, so that none outruns the rest.
        """


def take(parameters: Sequence[Numbers], points: Any) -> list[Numbers]:
    """Some points' parameters. One that all points share stays a scalar."""
    return [values[points] if np.ndim(values) else values for values in parameters]


def whole_or(points: NDArray[np.intp], count: int) -> Any:
    """Increasing indices, as a slice if they are all of them: that indexes without copying."""
    return slice(None) if len(points) == count else points


def newton(
    stepper: Stepper,
    parameters: Sequence[Numbers],
    start: Numbers,
    iterations: int,
    contracting: bool = False,
    stragglers: float = 0,
) -> tuple[Numbers, NDArray[np.int_]]:
    """The last iterates, and the steps that each point took to come close (0 if it did not).

    With `contracting`, a point is given up as soon as its steps stop shrinking. So are the last few, once they are
    less than the share of `stragglers`.
    """
    coordinates = start.copy()
    steps_taken = np.zeros(start.shape[1], dtype=int)
    active, current = np.arange(start.shape[1]), start
    limit: Any = np.inf
    for iteration in range(1, iterations + 1):
        if not active.size:
            break
        check_deadline()
        step, sizes = stepper(parameters, current)
        size = sizes.max(axis=0, initial=0)
        # Each entry is cut by itself: one unknown that heads for the edge of its domain must not stall the rest.
        damping = TOLERANCES.longest_step / np.maximum(sizes, TOLERANCES.longest_step)
        current = current - step * damping.astype(step.dtype, copy=False)
        going = (size >= TOLERANCES.close) & (size < limit)
        if iteration == iterations or going.sum() < stragglers * start.shape[1]:
            going[:] = False
        if not going.all():
            coordinates[:, whole_or(active, start.shape[1])] = current
            steps_taken[active[size < TOLERANCES.close]] = iteration
            kept = np.flatnonzero(going)
            active, current, size = active[kept], current.take(kept, 1), size[kept]
            parameters = take(parameters, kept)
        limit = 0.7 * size if contracting else np.inf
    return coordinates, steps_taken
