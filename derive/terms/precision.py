"""Arb's working precision, which is one setting for the whole process.

Our own threads take turns at it. Any other thread that changes it makes balls wide, never wrong, and is noticed.
"""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import TypeVar

from flint import arb, ctx

_Result = TypeVar("_Result")

_TURN = threading.RLock()
_RETRIES = 200
_own_bits: ContextVar[int] = ContextVar("bits", default=0)


class PrecisionChanged(Exception):
    """Another thread set Arb's precision in the middle of our work."""


def check_precision() -> None:
    if _own_bits.get() not in (0, ctx.prec):
        raise PrecisionChanged("another thread keeps changing Arb's precision; give it a process of its own")


@contextmanager
def working_precision(bits: int) -> Iterator[None]:
    with _TURN:
        check_precision()
        saved, token = _own_bits.get() or ctx.prec, _own_bits.set(bits)
        try:
            ctx.prec = bits
            yield
            check_precision()
        finally:
            _own_bits.reset(token)
            ctx.prec = saved


def at_precision(bits: int, compute: Callable[[], _Result]) -> _Result:
    """A short computation, repeated if another thread gets in its way."""
    for _ in range(0 if _own_bits.get() else _RETRIES):
        with suppress(PrecisionChanged), working_precision(bits):
            return compute()
    with working_precision(bits):
        return compute()


def bits_for(digits: int) -> int:
    return (digits * 3_321_928_095 + 10**9 - 1) // 10**9


def magnitude_bits(ball: arb) -> float:
    """About log2 of the largest absolute value in the ball; ±inf for a ball that is not finite, or 0."""
    if not ball.is_finite() or ball.is_zero():
        return -math.inf if ball.is_zero() else math.inf
    mantissa, exponent = ball.abs_upper().man_exp()
    return float(max(min(int(exponent) + int(mantissa.bit_length()), 10**18), -(10**18)))
