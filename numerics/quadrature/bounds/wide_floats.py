"""Bounds for integrals on balls are worked out in MPFR, whose numbers have infinities and do not overflow at 1e308."""

import operator
from collections.abc import Sequence
from typing import Any

import gmpy2
from flint import arb

from numerics.compiler.emission import Primitives

_NAN = gmpy2.nan()
_WIDEST_EXPONENT = 2**28

WIDE_FLOATS: Primitives = {
    **{name: getattr(gmpy2, name) for name in ("exp", "expm1", "log", "sqrt", "inf")},
    "precision": lambda: 53,
    "number": lambda value: gmpy2.mpfr(gmpy2.mpq(value.numerator, value.denominator)),
    "divide": operator.truediv,
    "square": lambda x: x * x,
    "abs": abs,
    "max": lambda a, b: a if a >= b else b if b > a else _NAN,
    "min": lambda a, b: a if a <= b else b if b < a else _NAN,
    "select": lambda test, if_positive, otherwise: if_positive if test > 0 else otherwise if test <= 0 else _NAN,
}


def wide_floats(balls: Sequence[Any]) -> list[Any]:
    """The midpoints of some balls. A list among them is not read by any bound."""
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
    """A ball round 0 whose radius has this logarithm. It is infinite if that is not known."""
    if not log_size < 1e17:
        return arb(0, arb.pos_inf())
    return arb(0) if log_size == -gmpy2.inf() else arb(0, arb(max(float(log_size), -1e17)).exp().upper())
