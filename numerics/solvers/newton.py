"""Damped Newton's method on a batch of points of the parameters, each with its own root.

A model describes a high-dimensional limit by a few equations F(x) = 0, and its outputs are formulas in their root. So
`solve` and `table` need that root at each point. The iteration is x ← x - J⁻¹F(x), where J is the Jacobian of F. The
entries of x are *coordinates*: the unknowns, mapped to range over the whole real line. A `Stepper` supplies the steps,
in float64 or in interval arithmetic (Arb's *balls*), so this loop serves both a table of many points and a single point
at high precision. It stops when a point is *close* to its root, which is when a step is below `TOLERANCES.close`. The
callers then refine the digits.
"""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from numerics.solvers.system import System
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.time_limit import check_deadline

Numbers = NDArray[Any]
"""Floats or Arb balls. Coordinates have a row for each unknown and a column for each point."""


_CONTRACTION = 0.7
"""Steps count as shrinking while each is below this share of the one before."""


class Stepper(Protocol):
    """A source of Newton steps for one system of equations."""

    @property
    def system(self) -> System: ...

    def __call__(
        self, parameters: Sequence[Numbers], coordinates: Numbers, shift: NDArray[np.float64] | None = None
    ) -> tuple[Numbers, NDArray[np.float64]]:
        """The Newton steps and each entry's weighted size (nan for no step). On that scale, 1 is a large step.

        `shift` is added to the Jacobian's diagonal, which shortens the step. More is added in the row of a large
        residual, so that no unknown outruns the rest.
        """


def take(parameters: Sequence[Numbers], points: Any) -> list[Numbers]:
    """The parameters of some of the points. A parameter that all points share stays a scalar."""
    return [values[points] if np.ndim(values) else values for values in parameters]


def whole_or(points: NDArray[np.intp], count: int) -> Any:
    """An index for `points`, which are increasing.

    If they are all `count` points it is a slice, which copies nothing.
    """
    return slice(None) if len(points) == count else points


def newton(
    stepper: Stepper,
    parameters: Sequence[Numbers],
    start: Numbers,
    iterations: int,
    contracting: bool = False,
    stragglers: float = 0,
    rivals: int = 1,
) -> tuple[Numbers, NDArray[np.int_]]:
    """The last iterates, and the number of steps that each point took to come close (0 if it did not).

    With `contracting`, a point is given up as soon as its steps stop shrinking. The points that are still going are
    all given up once their share of the batch is below `stragglers`. If each run of so many `rivals` is one point from
    different starts, the others are given up once one has come close.
    """
    count = start.shape[1]
    coordinates = start.copy()
    steps_taken = np.zeros(count, dtype=int)
    active = np.arange(count)
    current = start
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
        if rivals > 1:
            is_won = np.zeros(count // rivals, dtype=bool)
            is_won[active[size < TOLERANCES.close] // rivals] = True
            going &= ~is_won[active // rivals]
        if iteration == iterations or going.sum() < stragglers * count:
            going[:] = False
        if not going.all():
            coordinates[:, whole_or(active, count)] = current
            steps_taken[active[size < TOLERANCES.close]] = iteration
            kept = np.flatnonzero(going)
            active = active[kept]
            current = current.take(kept, 1)
            size = size[kept]
            parameters = take(parameters, kept)
        if contracting:
            limit = _CONTRACTION * size
    return coordinates, steps_taken
