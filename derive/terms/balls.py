"""Each operation of a formula in Arb's ball arithmetic, on which every proof rests.

Arb is a library for rigorous numerics. Its numbers are balls: intervals that are stored as a midpoint and a radius. A
result contains the true value for every point of its arguments' balls, and is nan where that value may not exist.
`OPERATIONS` serves the compiler's programs, and `enclose` evaluates a `Term` (a formula's tree) directly. The sets of
signs that the rest of `derive.terms` speaks of are defined here too.

A comparison of balls is true only if it holds for all their points, so `not x > 0` is never read as `x <= 0`.

φ and Φ are the standard normal density and distribution function. The truncated moments T(k, x) = E max(0, G + x)^k
of a standard normal G follow from T(0, x) = Φ, T(1, x) = xΦ + φ and T(k, x) = x·T(k - 1, x) + (k - 1)·T(k - 2, x).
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
"""The signs that a value may have. So `found <= NONNEGATIVE`, a test of subsets, says that it is never negative."""

NEGATIVE = frozenset([-1])
NULL = frozenset([0])
POSITIVE = frozenset([1])
NONPOSITIVE = frozenset([-1, 0])
NONZERO = frozenset([-1, 1])
NONNEGATIVE = frozenset([0, 1])
ANY = frozenset([-1, 0, 1])

ALLOWED = {"<": NEGATIVE, "<=": NONPOSITIVE, "==": NULL, "!=": NONZERO, ">=": NONNEGATIVE, ">": POSITIVE}
"""The signs of left - right for which a comparison holds."""

# These three are tuned values. They affect the speed and the width of a result, but never its truth.
_WIDE = arb(2) ** -10  # above this radius, an increasing function is enclosed from the ball's two ends
_FAR_TAIL = 1000  # beyond this argument, erfc is enclosed by the mean value theorem
_EXTRA_BITS = (32, 1024, 2**13, 2**17)  # what `enclose_to` adds to the precision, on each attempt


def _number(value: Fraction) -> arb:
    if value.denominator == 1:
        return arb(value.numerator)
    return arb(fmpq(value.numerator, value.denominator))


def _square(x: arb) -> arb:
    """The square of a ball. If it contains 0, x*x would treat the two factors as unrelated, and reach below 0."""
    if x > 0 or x < 0 or not x.is_finite():
        return x * x
    top = x.abs_upper()
    return (top * top).union(arb(0))


def _absolute(x: arb) -> arb:
    if x > 0 or x < 0 or not x.is_finite():
        return abs(x)
    return x.abs_upper().union(arb(0))


def _power(base: arb, exponent: arb) -> arb:
    """base^exponent, with 0^0 = 1. A base that may be negative needs a whole exponent, or the result is nan."""
    if base > 0 and not exponent.is_nan():
        return base**exponent
    is_whole_power = base.is_finite() and exponent.is_integer()
    if is_whole_power and exponent > 0 and base.mid().is_zero():  # Arb gives nan for such a ball
        return (base.lower() ** exponent).union(base.upper() ** exponent).union(arb(0))
    if is_whole_power:
        return arb(1) if exponent.is_zero() else base**exponent
    if base.is_finite() and base >= 0 and exponent > 0:
        if base.is_zero():
            return arb(0)
        return (base.upper() ** exponent).union(arb(0))
    return arb.nan()


def _sqrt(x: arb) -> arb:
    return x.sqrt() if x > 0 else _power(x, arb(1) / 2)


def _select(test: arb, if_positive: arb, otherwise: arb) -> arb:
    """One of two values, by the sign of a test; a ball round both if the test may go either way."""
    if test > 0:
        return if_positive
    if test <= 0:
        return otherwise
    return if_positive.union(otherwise) if test.is_finite() else arb.nan()


def _keeping_nan(function: Callable[[arb], arb]) -> Callable[[arb], arb]:
    """The function, made to return nan for nan. Arb maps nan into the range of some bounded functions."""
    return lambda x: x if x.is_nan() else function(x)


@lru_cache(maxsize=64)
def _gaussian_constants(precision: int) -> tuple[arb, arb]:
    """1/√(2π) and -1/√2."""
    return at_precision(precision, lambda: ((2 * arb.pi()).rsqrt(), -arb(2).rsqrt()))


def _phi(x: arb) -> arb:
    normaliser, _ = _gaussian_constants(ctx.prec)
    return (_square(x) / -2).exp() * normaliser


def _erfc(x: arb) -> arb:
    """The complementary error function.

    For a large argument Arb's own version bounds the slope so loosely that the radius can swamp the value. There the
    mean value theorem is used: erfc(x) = erfc(m) - (x - m)·2·exp(-t²)/√π, for the midpoint m and some t in the ball.
    """
    if not (x > _FAR_TAIL and x.is_finite()):
        return x.erfc()
    middle = x.mid()
    return middle.erfc() - (x - middle) * 2 * (-x * x).exp() / arb.const_sqrt_pi()


def _plain_Phi(x: arb) -> arb:
    """Φ(x) = erfc(-x/√2)/2."""
    _, minus_root_half = _gaussian_constants(ctx.prec)
    return _erfc(x * minus_root_half) / 2


def _plain_moment(x: arb, order: arb | int, previous: arb, before: arb) -> arb:
    """T(order, x) by the recurrence, from the `previous` moment and the one `before` that (φ, at the order 1)."""
    if order <= 2:
        return x * previous + before
    return x * previous + (order - 1) * before


def truncated_moment(order: int, x: arb) -> arb:
    """T(order, x) from the ends of the ball. T increases in x, so on a wide ball this beats the recurrence."""
    values = []
    for end in (x.lower(), x.upper()):
        before = _phi(end)
        previous = _plain_Phi(end)
        for k in range(1, order + 1):
            before, previous = previous, _plain_moment(end, k, previous, before)
        values.append(previous)
    at_lower, at_upper = values
    return at_lower.union(at_upper)


def _is_wide(x: arb) -> bool:
    return bool(x.rad() > _WIDE and x.is_finite())


def _Phi(x: arb) -> arb:
    return truncated_moment(0, x) if _is_wide(x) else _plain_Phi(x)


def _hazard(x: arb) -> arb:
    """φ(x)/Φ(-x), which rises. On a wide ball, the ball of the divisor would reach 0."""
    if _is_wide(x):
        return _plain_hazard(x.lower()).union(_plain_hazard(x.upper()))
    return _plain_hazard(x)


def _plain_hazard(x: arb) -> arb:
    """Far to the right, the bounds x < φ(x)/Φ(-x) < x + 1/x are tighter than the quotient."""
    if x > _FAR_TAIL and x > arb(2) ** (ctx.prec // 4):
        return x.union(x + 1 / x)
    return _phi(x) / _plain_Phi(-x)


def _moment(x: arb, order: arb, previous: arb, before: arb) -> arb:
    """T(order, x) for a compiled program, which has the two moments below it at hand."""
    if _is_wide(x):
        return truncated_moment(int(order.unique_fmpz()), x)
    return _plain_moment(x, order, previous, before)


def _sinc_derivative(x: arb, order: arb) -> arb:
    """The derivative of sin(x)/x of the order n.

    It equals Re(i^n ∫₀¹ t^n exp(itx) dt), and that integral is the hypergeometric function ₁F₁(n + 1; n + 2; ix)/(n +
    1). It is evaluated at the ball's midpoint. The next derivative is at most 1/(n + 2) in size, so the radius divided
    by n + 2 covers the rest of the ball.
    """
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
    "hazard": _hazard,
    "moment": _moment,
}
"""The function on balls for each operation, by its name."""


def signs_of_ball(ball: arb, other: arb | int = 0) -> Signs:
    """The signs that ball - other may have. The two are compared and not subtracted, since either may be infinite."""
    ruled_out = ((-1, ball >= other), (0, ball != other), (1, ball <= other))
    return frozenset(sign for sign, is_out in ruled_out if not is_out) or ANY


def enclose(term: Term, values: Mapping[Term, arb] = {}) -> arb:
    """A ball round a term at the working precision, given balls for its symbols.

    It is nan if a symbol has no ball, or if the term contains an operation that only a compiled program can evaluate,
    such as an integral.
    """
    if term.op == "number":
        return _number(term.value)

    @cache
    def ball(node: Term) -> arb:
        if node.op == "number":
            return _number(node.value)
        if node.op == "symbol":
            return values.get(node, arb.nan())
        balls = list(map(ball, node.args))
        match node.op:
            case "add":
                return sum(balls[1:], balls[0])
            case "multiply":
                return math.prod(balls[1:], start=balls[0])
            case "max" | "min":
                return reduce(OPERATIONS[node.op], balls)
            case "signed":  # a symbol, marked with its signs
                return balls[0]
            case "sech":
                return 1 / balls[0].cosh()
            case "T":
                order = int(node.args[0].value)
                return truncated_moment(order, balls[-1])
        if node.op in OPERATIONS:
            return OPERATIONS[node.op](*balls)
        if node.op in FUNCTIONS:
            return ball(filled(FUNCTIONS[node.op].definition, *node.args))
        return arb.nan()

    return ball(term)


@lru_cache(maxsize=8192)
def enclose_to(term: Term, bits: int, most_extra: int = 2**17) -> arb:
    """A ball round a constant with so many correct bits, found by raising the precision by up to `most_extra` bits.

    The ball is wider if the constant cancels by more than that, or is 0.
    """
    for extra in _EXTRA_BITS:
        ball = at_precision(bits + min(extra, most_extra), lambda: enclose(term))
        if extra >= most_extra or (ball.is_finite() and ball.rel_accuracy_bits() >= bits):
            break
    return ball
