"""Arb's working precision, which is one setting for the whole process.

Arb is the library of ball arithmetic behind every proof. A ball is a midpoint with a radius that bounds the error, and
the precision is the number of bits in the midpoint. All code sets it through `working_precision` or `at_precision`.
These take a lock, so that two threads never need different precisions at once. A thread of another library may still
change the setting. That can make a ball too wide, but never wrong, and `check_precision` notices it.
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
_RETRIES = 200  # an arbitrary limit on how often `at_precision` starts again after such a change
_MOST_MAGNITUDE = 10**18  # Arb's exponents have no limit, but a float has

# The precision that this thread has asked for, or 0 outside `working_precision`.
_own_bits: ContextVar[int] = ContextVar("bits", default=0)


class PrecisionChanged(Exception):
    """Another thread set Arb's precision in the middle of our work."""


def check_precision() -> None:
    """Raise `PrecisionChanged` if Arb's precision is no longer the one that this thread set."""
    if _own_bits.get() not in (0, ctx.prec):
        raise PrecisionChanged("another thread keeps changing Arb's precision; give it a process of its own")


@contextmanager
def working_precision(bits: int) -> Iterator[None]:
    """A block in which Arb works with so many bits. Our other threads wait until it ends."""
    with _TURN:
        check_precision()
        saved = _own_bits.get() or ctx.prec
        token = _own_bits.set(bits)
        try:
            ctx.prec = bits
            yield
            check_precision()
        finally:
            _own_bits.reset(token)
            ctx.prec = saved


def at_precision(bits: int, compute: Callable[[], _Result]) -> _Result:
    """The result of a short computation with so many bits, which is repeated if another thread gets in its way."""
    is_outermost = not _own_bits.get()
    if is_outermost:  # otherwise the enclosing work is spoilt too, and must hear of it
        for _ in range(_RETRIES):
            with suppress(PrecisionChanged), working_precision(bits):
                return compute()
    with working_precision(bits):
        return compute()


def bits_for(digits: int) -> int:
    """The number of bits for so many decimal digits: digits·log2(10) rounded up, with 3.321928095 for log2(10)."""
    return (digits * 3_321_928_095 + 10**9 - 1) // 10**9


def magnitude_bits(ball: arb) -> float:
    """About log2 of the largest absolute value in the ball; -inf for 0, and inf for a ball that is not finite."""
    if ball.is_zero():
        return -math.inf
    if not ball.is_finite():
        return math.inf
    mantissa, exponent = ball.abs_upper().man_exp()
    bits = int(exponent) + int(mantissa.bit_length())
    return float(max(min(bits, _MOST_MAGNITUDE), -_MOST_MAGNITUDE))
