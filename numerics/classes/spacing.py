"""Unevenly spaced nodes for the trapezoid rule, in the logarithm t of a softmax probability.

In the softmax equations a sample's fitted score t comes from the normal input t + v·exp(t), or a form of that for
several classes. With a small penalty, v may be 1e9 and the input's deviation 100. An integrand in t is then a wide
normal density far to the left, and changes within a fraction of 1 near the *corner* where v·exp(t) takes over.

The nodes are the t at which an *index* u(t) is a whole number, so the slope u′(t) is the density of the nodes and
1/u′(t) is a node's weight. If the index is analytic, the trapezoid rule still converges exponentially. An index is a
sum of convex terms, one for each thing that must be resolved, so Newton's method inverts it from any start on the
right. The term `bend` leads from the short steps at the corner to the long ones, which takes a number of nodes that
grows only with the logarithm of the deviation.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import wrightomega

from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled

Convex = Callable[[Floats], tuple[Floats, Floats]]
"""An increasing convex function, which gives its values and its slopes."""

_TAIL = 2.0
"""Far to the left of the corner, the slope of `bend` is this over the distance."""
_LEAD = 3.0
"""The slope of `bend` begins to fall about so far to the left of the corner."""
_NEWTON_STEPS = 100
_CONVERGED = 1e-7
"""After Newton's step from a gap this small, the error is at the level of rounding."""


def bend(t: Floats, corner: float) -> tuple[Floats, Floats]:
    """The values and slopes of a term of an index. The slope is 1 on the right of the corner, and fades on its left.

    The term is the inverse of the double-exponential map y - exp(-y), which Wright's ω function gives.
    """
    shifted = t - corner + _LEAD
    omega = wrightomega(-shifted / _TAIL)
    # The two forms are equal, and each keeps its digits on one side.
    values = np.where(omega > 1, -_TAIL * np.log(np.maximum(omega, 1)), shifted + _TAIL * omega)
    return values, 1 / (1 + omega)


def preimages(function: Convex, targets: Floats, start: Floats) -> Floats:
    """The t at which the function has the `targets` as values. Each `start` is near its t, or on the right of it."""
    t = start
    for _ in range(_NEWTON_STEPS):
        values, slopes = function(t)
        gaps = values - targets
        t = t - gaps / slopes
        if not (np.abs(gaps) > _CONVERGED + 1e-14 * (np.abs(targets) + np.abs(t * slopes))).any():
            return t
    raise Unsettled("the nodes of the quadrature were not found; a larger penalty makes it easier")
