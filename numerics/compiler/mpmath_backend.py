"""The compiler's back end for mpmath's numbers, at mpmath's working precision. It serves `lambdify(..., "mpmath")`.

A back end is the table of elementary operations, or *primitives*, that a compiled formula calls by name. Formulas are
real, so a value that is complex or undefined comes back as nan. The Gaussian functions and the exponential are computed
in Arb, a library of interval arithmetic, and then rounded.
"""

from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any

from flint import arb
from mpmath import libmp, mp, mpf

from derive.terms.balls import OPERATIONS, truncated_moment
from derive.terms.precision import working_precision
from numerics.compiler.emission import Primitives, with_definitions
from numerics.support.exact import to_arb, to_mpf

_WITH_TAILS = {"exp": mp.exp, "expm1": mp.expm1, "erfc": mp.erfc, "phi": mp.npdf, "Phi": mp.ncdf}


def _number(value: Fraction) -> mpf:
    return mp.make_mpf(libmp.from_rational(value.numerator, value.denominator, mp.prec, "n"))


def _real(function: Callable[..., Any]) -> Callable[..., mpf]:
    """The function with nan in place of any complex value or exception."""

    def real_or_nan(*arguments: mpf) -> mpf:
        if any(map(mp.isnan, arguments)):
            return mp.nan
        try:
            value = function(*arguments)
        except (ZeroDivisionError, ValueError):
            return mp.nan
        return value if isinstance(value, mpf) else mp.nan

    return real_or_nan


def _by_arb(on_balls: Callable[[arb], arb], at_infinity: Callable[[mpf], mpf]) -> Callable[[mpf], mpf]:
    """Turn a function of Arb's intervals into one of mpmath's numbers. `at_infinity` serves for an infinite argument.

    Far out in a tail, mpmath loses digits or takes minutes, and Arb does neither. exp(-x²/2) magnifies a rounding error
    by x², which costs 2 bits for each bit of |x| (`mp.mag`). The 32 extra bits, and 8 for each bit of |x|, are a
    generous allowance and not a derived bound.
    """

    def value(x: mpf) -> mpf:
        if mp.isinf(x):
            return at_infinity(x)
        with working_precision(mp.prec + 32 + 8 * max(mp.mag(x), 4)):
            return +to_mpf(on_balls(to_arb(x)))

    return value


def _moment(x: mpf, order: mpf, previous: mpf, before: mpf) -> mpf:
    """E max(x + Z, 0)^order for a standard normal Z, from the `previous` moment and the one `before` that."""
    if x >= 0 or mp.isinf(x):
        return x * previous + max(order - 1, 1) * before
    # For x < 0, each step of the recurrence cancels by a factor of about x², which is twice the bits of |x|.
    with mp.extraprec(2 * int(order) * mp.mag(x - order)):
        return _by_arb(partial(truncated_moment, int(order)), mp.exp)(x)


def _select(test: mpf, if_positive: mpf, otherwise: mpf) -> mpf:
    if test > 0:
        return if_positive
    return otherwise if test <= 0 else mp.nan


# The functions that may have no real value.
_PARTIAL: dict[str, Callable[..., Any]] = {
    **{name: getattr(mp, name) for name in ("sqrt", "floor", "log", "log1p", "power", "erf", "gamma", "atan")},
    **{name: getattr(mp, name) for name in ("sin", "cos", "tan", "sinc", "sinh", "cosh", "tanh")},
    **{name: getattr(mp, name) for name in ("asin", "atan2", "besseli", "zeta")},
    "polygamma": lambda x, order: mp.psi(int(order), x),
    "divide": lambda a, b: a / b,
    "sign": lambda x: mpf(mp.sign(x)),
    "step": lambda x: mpf(int(x > 0)),
    "max": max,
    "min": min,
    "softplus": lambda x: max(x, mp.zero) + mp.log1p(mp.exp(-abs(x))),
    **{name: _by_arb(OPERATIONS[name], own) for name, own in _WITH_TAILS.items()},
    "sinc_derivative": lambda x, n: (mp.j**n * mp.hyp1f1(n + 1, n + 2, mp.j * x)).real / (n + 1),
    "moment": _moment,
}

_OWN: Primitives = {
    **{name: _real(function) for name, function in _PARTIAL.items()},
    "precision": lambda: mp.prec,
    "number": _number,
    "pi": lambda: +mp.pi,
    "catalan": lambda: +mp.catalan,
    "inf": lambda: mp.inf,
    "nan": lambda: mp.nan,
    "square": lambda x: x * x,
    "abs": abs,
    "clamp": lambda x: x,  # on intervals, this cuts off a negative part that is only rounding
    "select": _select,
    "spike": lambda x: mp.zero,  # the derivative of a jump
}
PRIMITIVES = with_definitions(_OWN)
