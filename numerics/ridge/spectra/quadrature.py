"""Adaptive Gauss-Legendre quadrature with many digits, for the Barron norms and masses that have no closed form.

For a function with the Fourier measure F, a Barron norm is ∫ ‖ω‖₁^n |F(dω)|. A mass is a similar integral: the total
|coefficient| of the network units that represent the function. Both enter the bounds on the error of a network with one
hidden layer, and `lines.py` calls this to take them along one line of frequencies.

An interval is halved until the rule on its halves agrees with the rule on the whole. Numbers are Arb balls (a midpoint
with a radius), and the last disagreement goes into the radius. So the radius is an estimate of the error, not a proof.
"""

from collections.abc import Callable, Sequence

from flint import arb, ctx

from numerics.quadrature.on_balls import gauss_legendre
from numerics.support.time_limit import check_deadline

Interval = tuple[arb, arb]

# A limit on the work. After it every interval is accepted as it is, and its disagreement widens the radius.
_MOST_HALVINGS = 4000


def integrate(function: Callable[[arb], arb], intervals: Sequence[Interval], digits: int) -> arb:
    """The integral over the intervals, to about `digits` digits, of a function of one sign that is smooth on each."""
    # A rule of n nodes is exact to the degree 2n - 1. The number of nodes is tuned so that few halvings are needed.
    rule = [(node.mid(), weight.mid()) for node, weight in zip(*gauss_legendre(digits // 2 + 6, ctx.prec), strict=True)]

    def once(lower: arb, upper: arb) -> arb:
        check_deadline()
        middle = (lower + upper) / 2
        half = (upper - lower) / 2
        return half * sum((weight * function((middle + half * node).mid()) for node, weight in rule), arb(0))

    # The intervals that are still to be checked, each with the rule's value on it.
    pending = [(lower, upper, once(lower, upper)) for lower, upper in intervals]
    rough_total = sum((estimate for _, _, estimate in pending), arb(0))
    allowed = abs(rough_total).mid() * arb(10) ** -digits / max(len(pending), 1)  # the error of one interval
    total = arb(0)
    halvings = 0
    while pending:
        lower, upper, whole = pending.pop()
        middle = ((lower + upper) / 2).mid()
        left = once(lower, middle)
        right = once(middle, upper)
        change = left + right - whole
        if abs(change.mid()) > allowed + change.rad() and halvings < _MOST_HALVINGS:
            pending += [(lower, middle, left), (middle, upper, right)]
            halvings += 1
        else:
            total += left + right + arb(0, change.abs_upper())
    return total
