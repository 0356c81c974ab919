"""The roots of one equation in one unknown, by its changes of sign: a scan outwards from a start, and then bisection.

This is the last resort of `locate.py`, which looks for a model's root. Newton's method crawls down a far tail such as
erfc(x) = 1e-40, and stalls where the equation is flat. Signs do neither. The numbers are Arb's balls
(midpoint ± radius), which do not underflow.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

from flint import arb

from numerics.solvers.tolerances import TOLERANCES
from numerics.support.time_limit import check_deadline

Residual = Callable[[arb], arb]
"""The equation's left side less its right, as a function of the unknown."""

_FIRST_DISTANCE = 1 / 16
"""The scan's first distance from the start. The distances then grow geometrically, on both sides."""


def sign_changes(residual: Residual, start: arb) -> Iterator[arb]:
    """Points at which the sign changes, the nearest first. Poles and jumps are among them, so each needs a test."""

    def sign(x: arb) -> int | None:
        """The residual's sign: 0 if rounding hides it, and None where the equation has no value."""
        check_deadline()
        value = residual(x)
        if value > 0:
            return 1
        if value < 0:
            return -1
        return 0 if value.is_finite() else None

    distances = [0.0, *(TOLERANCES.scan_growth**k * _FIRST_DISTANCE for k in range(TOLERANCES.scan_steps))]

    def steps_towards(side: int) -> Iterator[tuple[tuple[arb, int | None], tuple[arb, int | None]]]:
        """The scan's pairs of neighbouring points on one side, with their signs."""
        points = [(start + side * distance).mid() for distance in distances]
        return pairwise((x, sign(x)) for x in points)

    for steps in zip(steps_towards(1), steps_towards(-1), strict=True):
        for (near, near_sign), (far, far_sign) in steps:
            if near_sign == far_sign:
                continue
            # One end with a sign is enough. Where the other has no value, a root may lie just inside the edge.
            if near_sign:
                yield from _bisect(sign, near, far)
            elif far_sign:
                yield from _bisect(sign, far, near)


def _bisect(sign: Callable[[arb], int | None], inside: arb, outside: arb) -> Iterator[arb]:
    """Bisect from `inside` towards `outside`, and yield the last point that has the sign of `inside`.

    Nothing is yielded if the residual is undefined just beyond that point, since that is an edge and not a root.
    """
    inside_sign = sign(inside)
    outside_sign = sign(outside)
    for _ in range(TOLERANCES.bisections):
        middle = ((inside + outside) / 2).mid()
        middle_sign = sign(middle)
        if middle_sign == inside_sign:
            inside = middle
        else:
            outside = middle
            outside_sign = middle_sign
    if outside_sign is not None:
        yield inside
