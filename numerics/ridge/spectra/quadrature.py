"""Adaptive Gauss-Legendre quadrature in Arb. A result's radius is an estimate of its error, not a proof."""

from collections.abc import Callable, Sequence

from flint import arb, ctx

from numerics.quadrature.on_balls import gauss_legendre
from numerics.support.time_limit import check_deadline

Interval = tuple[arb, arb]

_MOST_HALVINGS = 4000


def integrate(function: Callable[[arb], arb], intervals: Sequence[Interval], digits: int) -> arb:
    """For a function that is smooth on each interval and does not change sign."""
    rule = [(node.mid(), weight.mid()) for node, weight in zip(*gauss_legendre(digits // 2 + 6, ctx.prec), strict=True)]

    def once(lower: arb, upper: arb) -> arb:
        check_deadline()
        middle, half = (lower + upper) / 2, (upper - lower) / 2
        return half * sum((weight * function((middle + half * node).mid()) for node, weight in rule), arb(0))

    pending = [(lower, upper, once(lower, upper)) for lower, upper in intervals]
    allowed = abs(sum((part[2] for part in pending), arb(0))).mid() * arb(10) ** -digits / max(len(pending), 1)
    total, halvings = arb(0), 0
    while pending:
        lower, upper, whole = pending.pop()
        middle = ((lower + upper) / 2).mid()
        left, right = once(lower, middle), once(middle, upper)
        change = left + right - whole
        if abs(change.mid()) > allowed + change.rad() and halvings < _MOST_HALVINGS:
            pending += [(lower, middle, left), (middle, upper, right)]
            halvings += 1
        else:
            total += left + right + arb(0, change.abs_upper())
    return total
