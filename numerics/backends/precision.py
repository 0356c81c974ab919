"""Working precision, and lossless conversion between mpmath and Arb."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from flint import arb, ctx, fmpz
from mpmath import libmp, mp, mpf

# Both libraries keep one precision for the whole process, so threads take turns.
_TURN = threading.RLock()


@contextmanager
def working_precision(bits: int) -> Iterator[None]:
    with _TURN:
        saved = ctx.prec, mp.prec
        try:
            ctx.prec = mp.prec = bits
            yield
        finally:
            ctx.prec, mp.prec = saved


def bits_for(digits: int) -> int:
    return math.ceil(digits * math.log2(10))


def to_mpf(ball: arb) -> mpf:
    """The midpoint, unrounded."""
    if not ball.is_finite():
        return mp.inf if ball == arb.pos_inf() else -mp.inf if ball == arb.neg_inf() else mp.nan
    mantissa, exponent = ball.mid().man_exp()
    return mp.make_mpf(libmp.from_man_exp(int(mantissa), int(exponent)))


def to_arb(value: mpf) -> arb:
    """A ball of radius 0."""
    if not mp.isfinite(value):
        return arb(float(value))
    negative, mantissa, exponent, _ = value._mpf_
    return arb((fmpz(int(-mantissa if negative else mantissa)), fmpz(int(exponent))))


def magnitude_bits(ball: arb) -> float:
    """About log2 of the largest absolute value in the ball; ±inf for a ball that is not finite, or 0."""
    if not ball.is_finite():
        return math.inf
    if ball.is_zero():
        return -math.inf
    mantissa, exponent = ball.abs_upper().man_exp()
    return float(max(min(int(exponent) + int(mantissa.bit_length()), 10**18), -(10**18)))
