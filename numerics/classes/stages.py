"""Follows the root of the softmax equations from a large penalty, where it is easy to find, down to a small one.

As the penalty λ falls, a fit that separates its samples grows without bound: its scores like log(1/λ), and the step of
the loss's proximal map like 1/λ. Newton's method cannot cover that distance at once. So it solves the equations roughly
at *stages* on the way, and each start is extrapolated in log λ from the last two roots. The *stride* is the fall of
log λ from one stage to the next. It grows while the extrapolation is good, and shrinks where a stage fails.
"""

import math
from typing import Protocol, Self, TypeVar

import numpy as np

from numerics.classes.fixed_point import Level, rough_fixed_point
from numerics.support.float64 import Floats
from numerics.support.time_limit import OutOfTime, Unsettled

# These are tuned values.
_FIRST_STRIDE = 2.5
_SHORTEST_STRIDE = 0.2
_GOOD_GUESS = 0.3
"""A start that is this near its root lengthens the stride."""
_AT_REST = 0.05
"""Once the root moves less than this for a unit of the stride, the other stages are skipped."""
_STEPS_IN_A_STAGE = 15


class Equations(Protocol):
    """The equations at one penalty, as a map whose fixed point is their root."""

    def update(self, x: Floats, level: Level) -> Floats: ...

    def moved(self, ridge: float, roots: list[Floats]) -> tuple[Self, list[Floats]]:
        """The equations at another penalty, and some earlier roots in the coordinates of those equations."""


_Equations = TypeVar("_Equations", bound=Equations)


def near_the_root(equations: _Equations, start: Floats, first: float, last: float) -> tuple[_Equations, Floats]:
    """The equations at the `last` penalty and a start near their root, from those at the `first` and a start there."""
    if first == last:
        return equations, start
    roots = [rough_fixed_point(equations.update, start)] * 2
    left = math.log(first / last)
    stride = _FIRST_STRIDE
    before = stride
    while True:
        stride = min(stride, left)
        equations, roots = equations.moved(last * math.exp(left - stride), roots)
        previous, latest = roots
        start = latest + (latest - previous) * min(stride / before, 1.5)
        try:
            root = rough_fixed_point(equations.update, start, _STEPS_IN_A_STAGE)
        except OutOfTime:
            raise
        except (Unsettled, np.linalg.LinAlgError):
            if stride < _SHORTEST_STRIDE:
                raise
            stride /= 3
            continue
        left -= stride
        if left == 0:
            return equations, root
        roots = [latest, root]
        before = stride
        if np.abs(root - latest).max() < _AT_REST * stride:  # the fit exists without a penalty, and has nearly arrived
            stride = left
        elif np.abs(root - start).max() < _GOOD_GUESS:
            stride *= 1.5
