"""Each operation on Arb's balls. A result contains the true value for every point of its arguments' balls.

A comparison of balls has three outcomes, so `not x > 0` is never read as `x <= 0`. What does not exist is nan.
"""

import math
from collections.abc import Callable, Mapping
from fractions import Fraction
from functools import cache, lru_cache, reduce
from typing import Any

from flint import acb, arb, ctx, fmpq

from derive.terms.functions import FUNCTIONS
from derive.terms.parser import filled
from derive.terms.precision import at_precision
from derive.terms.term import Term

Signs = frozenset[int]

NEGATIVE, NULL, POSITIVE, NONPOSITIVE, NONZERO, NONNEGATIVE, ANY = map(
    frozenset, ([-1], [0], [1], [-1, 0], [-1, 1], [0, 1], [-1, 0, 1])
)
ALLOWED = {"<": NEGATIVE, "<=": NONPOSITIVE, "==": NULL, "!=": NONZERO, ">=": NONNEGATIVE, ">": POSITIVE}
"""The signs of left - right for which a comparison holds."""

_WIDE = arb(2) ** -10


def _number(value: Fraction) -> arb:
    return arb(value.numerator) if value.denominator == 1 else arb(fmpq(value.numerator, value.denominator))


def _square(x: arb) -> arb:
    """x*x treats the two factors as unrelated, and so reaches below zero."""
    if x > 0 or x < 0 or not x.is_finite():
        return x * x
    top = x.abs_upper()
    return (top * top).union(arb(0))


def _absolute(x: arb) -> arb:
    return abs(x) if x > 0 or x < 0 or not x.is_finite() else x.abs_upper().union(arb(0))


def _power(base: arb, exponent: arb) -> arb:
    if base > 0 and not exponent.is_nan():
        return base**exponent
    is_whole_power = base.is_finite() and exponent.is_integer()
    if is_whole_power and exponent > 0 and base.mid().is_zero():  # Arb gives nan for such a ball
        return (base.lower() ** exponent).union(base.upper() ** exponent).union(arb(0))
    if is_whole_power:
        return arb(1) if exponent.is_zero() else base**exponent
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
    return lambda x: x if x.is_nan() else function(x)


@lru_cache(maxsize=64)
def _gaussian_constants(precision: int) -> tuple[arb, arb]:
    return at_precision(precision, lambda: ((2 * arb.pi()).rsqrt(), -arb(2).rsqrt()))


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


OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(arb, name) for name in ("exp", "expm1", "log", "log1p", "gamma", "floor", "tan", "sinh", "cosh")},
    **{name: _keeping_nan(getattr(arb, name)) for name in ("sin", "cos", "tanh", "asin", "atan", "erf", "sinc")},
    "atan2": arb.atan2,
    "zeta": arb.zeta,
    "erfc": _erfc,
    "number": _number,
    "pi": arb.pi,
    "catalan": arb.const_catalan,
    "polygamma": lambda x, order: acb(x).polygamma(acb(order)).real,
    "besseli": lambda order, x: x.bessel_i(order),
    "inf": arb.pos_inf,
    "nan": arb.nan,
    "square": _square,
    "clamp": lambda x: x.nonnegative_part() if x.is_finite() else x,  # for a value known not to be negative
    "abs": _absolute,
    "sqrt": _sqrt,
    "power": _power,
    "max": arb.max,
    "min": arb.min,
    "select": _select,
    "sign": _keeping_nan(arb.sgn),
    "sinc_derivative": _sinc_derivative,
    "step": lambda x: _select(x, arb(1), arb(0)),
    "spike": lambda x: arb(0) if x > 0 or x < 0 else arb.nan(),  # the derivative of a jump at 0
    "softplus": lambda x: x.exp().log1p(),
    "sigmoid": lambda x: 1 / (1 + (-x).exp()),
    "phi": _phi,
    "Phi": _Phi,
    "moment": _moment,
}


def signs_of_ball(ball: arb, other: arb | int = 0) -> Signs:
    """The signs that ball - other may have. The two are compared and not subtracted, since either may be infinite."""
    ruled_out = ((-1, ball >= other), (0, ball != other), (1, ball <= other))
    return frozenset(sign for sign, is_out in ruled_out if not is_out) or ANY


def enclose(term: Term, values: Mapping[Term, arb] = {}) -> arb:
    """A ball round a term at the working precision; nan for what only a compiled program evaluates."""
    if term.op == "number":
        return _number(term.value)

    @cache
    def ball(node: Term) -> arb:
        if node.op in ("symbol", "number"):
            return _number(node.value) if node.op == "number" else values.get(node, arb.nan())
        balls = list(map(ball, node.args))
        match node.op:
            case "add" | "multiply":
                return sum(balls[1:], balls[0]) if node.op == "add" else math.prod(balls[1:], start=balls[0])
            case "max" | "min":
                return reduce(OPERATIONS[node.op], balls)
            case "signed":
                return balls[0]
            case "sech":
                return 1 / balls[0].cosh()
            case "T":
                return truncated_moment(int(node.args[0].value), balls[1])
        if node.op in FUNCTIONS and node.op not in OPERATIONS:
            return ball(filled(FUNCTIONS[node.op].definition, *node.args))
        return OPERATIONS[node.op](*balls) if node.op in OPERATIONS else arb.nan()

    return ball(term)


@lru_cache(maxsize=8192)
def enclose_to(term: Term, bits: int, most_extra: int = 2**17) -> arb:
    """A ball round a constant with that many correct bits, however much it cancels; wider if it may be 0."""
    for extra in (32, 1024, 2**13, 2**17):
        ball = at_precision(bits + min(extra, most_extra), lambda: enclose(term))
        if extra >= most_extra or (ball.is_finite() and ball.rel_accuracy_bits() >= bits):
            break
    return ball
