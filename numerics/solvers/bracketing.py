"""A lone equation's roots by its changes of sign: a scan outwards from the start, and then bisection.

Newton's method crawls down a far tail such as erfc(x) = 1e-40, and stalls where the equation is flat. Signs do neither.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise

from flint import arb

from numerics.solvers.tolerances import TOLERANCES
from numerics.support.time_limit import check_deadline

Residual = Callable[[arb], arb]


def sign_changes(residual: Residual, start: arb) -> Iterator[arb]:
    """Points at which the sign changes, the nearest first. A pole or a jump is among them, so each needs a test."""

    def sign(x: arb) -> int | None:
        check_deadline()
        value = residual(x)
        return 1 if value > 0 else -1 if value < 0 else 0 if value.is_finite() else None

    distances = [0.0, *(TOLERANCES.scan_growth**k / 16 for k in range(TOLERANCES.scan_steps))]
    sides = (pairwise((x, sign(x)) for x in [(start + side * d).mid() for d in distances]) for side in (1, -1))
    for steps in zip(*sides, strict=True):
        for (near, near_sign), (far, far_sign) in steps:
            if near_sign != far_sign:
                # Where one end does not exist, a root may lie just inside the edge.
                inside, outside = (near, far) if near_sign else (far, near)
                yield from _bisect(sign, inside, outside) if near_sign or far_sign else ()


def _bisect(sign: Callable[[arb], int | None], inside: arb, outside: arb) -> Iterator[arb]:
    """The last point with the sign of `inside`, unless the equation only ceases to exist after it."""
    known, beyond = sign(inside), sign(outside)
    for _ in range(TOLERANCES.bisections):
        middle = ((inside + outside) / 2).mid()
        if (found := sign(middle)) == known:
            inside = middle
        else:
            outside, beyond = middle, found
    if beyond is not None:
        yield inside
