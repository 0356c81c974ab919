"""A back end of *wide floats*, on which the tails of high-precision integrals are bounded.

A quadrature rule covers a finite range, so a bound on the rest of the integral, its tail, is added to the error. The
integrals run on *balls*, which are Arb's intervals. The formula for the logarithm of that bound needs few digits, but
it needs infinities and must not overflow at 1e308. MPFR's 53-bit numbers, the wide floats, have both. A back end is the
table of operations with which a formula is compiled for one kind of number. `WIDE_FLOATS` is that table, and the
functions below convert from balls and back.
"""

import operator
from collections.abc import Sequence
from typing import Any

import gmpy2
from flint import arb

from numerics.compiler.emission import Primitives

_NAN = gmpy2.nan()
_WIDEST_EXPONENT = 2**28
"""A binary exponent that is safely within MPFR's range."""
_LARGEST_LOG = 1e17
"""A bound whose logarithm is above this counts as infinite."""


def _max(a: Any, b: Any) -> Any:
    if a >= b:
        return a
    return b if b > a else _NAN


def _min(a: Any, b: Any) -> Any:
    if a <= b:
        return a
    return b if b < a else _NAN


def _select(test: Any, if_positive: Any, otherwise: Any) -> Any:
    if test > 0:
        return if_positive
    return otherwise if test <= 0 else _NAN


WIDE_FLOATS: Primitives = {
    **{name: getattr(gmpy2, name) for name in ("exp", "expm1", "log", "sqrt", "inf")},
    "precision": lambda: 53,
    "number": lambda value: gmpy2.mpfr(gmpy2.mpq(value.numerator, value.denominator)),
    "divide": operator.truediv,
    "square": lambda x: x * x,
    "abs": abs,
    "max": _max,
    "min": _min,
    "select": _select,
}


def wide_floats(balls: Sequence[Any]) -> list[Any]:
    """The midpoints of some balls. An entry that is a list of numbers becomes nan, since no bound reads it."""
    return [_midpoint(ball) if isinstance(ball, arb) else _NAN for ball in balls]


def _midpoint(ball: arb) -> Any:
    value = float(ball)
    if 1e-300 < abs(value) < 1e300 or not ball.is_finite() or ball.is_zero():
        return gmpy2.mpfr(value)
    mantissa, exponent = ball.mid().man_exp()
    if exponent > _WIDEST_EXPONENT:
        return _NAN
    return gmpy2.mpfr(int(mantissa)) * gmpy2.exp2(max(int(exponent), -_WIDEST_EXPONENT))


def ball_within(log_size: Any) -> arb:
    """A ball round 0 whose radius has this logarithm. The radius is infinite if the logarithm is nan."""
    if not log_size < _LARGEST_LOG:
        return arb(0, arb.pos_inf())
    if log_size == -gmpy2.inf():
        return arb(0)
    return arb(0, arb(max(float(log_size), -_LARGEST_LOG)).exp().upper())
