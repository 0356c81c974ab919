"""The primitives in Arb. Each result contains the true value for every point of its arguments' balls.

A comparison of balls has three outcomes, so `not x > 0` is never read as `x <= 0`.
"""

import operator
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

from flint import acb, arb, ctx, fmpq

from numerics.backends.codegen import Primitives

_WIDE = arb(2) ** -10


def _number(value: Fraction) -> arb:
    return arb(value.numerator) if value.denominator == 1 else arb(fmpq(value.numerator, value.denominator))


def _square(x: arb) -> arb:
    """x*x treats the two factors as unrelated, and so reaches below zero."""
    if x > 0 or x < 0 or not x.is_finite():
        return x * x
    top = x.abs_upper()
    return (top * top).union(arb(0))


def _clamp(x: arb) -> arb:
    """For a value that is known not to be negative."""
    return x.nonnegative_part() if x.is_finite() else x


def _absolute(x: arb) -> arb:
    return abs(x) if x > 0 or x < 0 or not x.is_finite() else x.abs_upper().union(arb(0))


def _power(base: arb, exponent: arb) -> arb:
    if base > 0 or (base.is_finite() and exponent.is_integer()):
        return base**exponent
    if base.is_finite() and base >= 0 and exponent > 0:
        return arb(0) if base.is_zero() else (base.upper() ** exponent).union(arb(0))
    return arb.nan()


def _sqrt(x: arb) -> arb:
    return x.sqrt() if x > 0 else _power(x, arb(1) / 2)


def _select(test: arb, if_positive: arb, otherwise: arb) -> arb:
    if test > 0:
        return if_positive
    if test <= 0:
        return otherwise
    return if_positive.union(otherwise) if test.is_finite() else arb.nan()


def _keeping_nan(function: Callable[[arb], arb]) -> Callable[[arb], arb]:
    """Arb maps nan into the range of some bounded functions, which would hide an undefined argument."""
    return lambda x: arb.nan() if x.is_nan() else function(x)


def _spike(x: arb) -> arb:
    """The derivative of a jump at 0."""
    return arb(0) if x > 0 or x < 0 else arb.nan()


@lru_cache(maxsize=64)
def _gaussian_constants(precision: int) -> tuple[arb, arb]:
    return (2 * arb.pi()).rsqrt(), -arb(2).rsqrt()


def _phi(x: arb) -> arb:
    return (_square(x) / -2).exp() * _gaussian_constants(ctx.prec)[0]


def _erfc(x: arb) -> arb:
    """Far out, Arb bounds the derivative with too few bits of x², which can swamp the value."""
    if not (x > 1000 and x.is_finite()):
        return x.erfc()
    middle = x.mid()
    return middle.erfc() - (x - middle) * 2 * (-x * x).exp() / arb.const_sqrt_pi()


def _plain_Phi(x: arb) -> arb:
    return _erfc(x * _gaussian_constants(ctx.prec)[1]) / 2


def _plain_moment(x: arb, order: arb | int, previous: arb, before: arb) -> arb:
    return x * previous + (before if order <= 2 else (order - 1) * before)


def truncated_moment(order: int, x: arb) -> arb:
    """Every moment increases, so on a wide ball its ends give a tighter range than the recurrence does."""
    ends = []
    for end in (x.lower(), x.upper()):
        before, previous = _phi(end), _plain_Phi(end)
        for k in range(1, order + 1):
            before, previous = previous, _plain_moment(end, k, previous, before)
        ends.append(previous)
    return ends[0].union(ends[1])


def _is_wide(x: arb) -> bool:
    return bool(x.rad() > _WIDE and x.is_finite())


def _Phi(x: arb) -> arb:
    return truncated_moment(0, x) if _is_wide(x) else _plain_Phi(x)


def _moment(x: arb, order: arb, previous: arb, before: arb) -> arb:
    return truncated_moment(int(order.unique_fmpz()), x) if _is_wide(x) else _plain_moment(x, order, previous, before)


def _sinc_derivative(x: arb, order: arb) -> arb:
    """Re(i^n ∫₀¹ t^n exp(itx) dt), whose own derivative is at most 1/(n + 2) in size."""
    integral = acb(0, x.mid()).hypgeom_1f1(order + 1, order + 2) / (order + 1)
    return (acb(0, 1) ** int(order.unique_fmpz()) * integral).real + arb(0, x.rad()) / (order + 2)


def _sigmoid(x: arb) -> arb:
    return 1 / (1 + (-x).exp())


PRIMITIVES: Primitives = {
    **{name: getattr(arb, name) for name in ("exp", "log", "log1p", "gamma", "floor", "tan", "sinh", "cosh")},
    **{name: getattr(arb, name) for name in ("sin", "cos", "tanh", "asin", "atan", "atan2", "erf", "zeta")},
    "erfc": _erfc,
    "precision": lambda: ctx.prec,
    "number": _number,
    "pi": arb.pi,
    "catalan": arb.const_catalan,
    "polygamma": lambda x, order: acb(x).polygamma(acb(order)).real,
    "besseli": lambda order, x: x.bessel_i(order),
    "inf": arb.pos_inf,
    "nan": arb.nan,
    "divide": operator.truediv,
    "square": _square,
    "clamp": _clamp,
    "absolute": _absolute,
    "sqrt": _sqrt,
    "power": _power,
    "maximum": arb.max,
    "minimum": arb.min,
    "select": _select,
    "sign": _keeping_nan(arb.sgn),
    "sinc": _keeping_nan(arb.sinc),
    "sinc_derivative": _sinc_derivative,
    "step": lambda x: _select(x, arb(1), arb(0)),
    "spike": _spike,
    "softplus": lambda x: x.exp().log1p(),
    "sigmoid": _sigmoid,
    "phi": _phi,
    "Phi": _Phi,
    "moment": _moment,
}
