"""Conversions between the engine's kinds of number, with no silent loss of accuracy.

A parameter's value is an exact SymPy number, such as 1/3 or sqrt(5). Computation is in float64, or on Arb's balls: a
midpoint with a radius that bounds the error. Results reach the user as mpmath's `mpf`. The conversions between Arb and
mpmath copy the bits, so they do not depend on either library's working precision.
"""

from collections.abc import Sequence
from fractions import Fraction

from flint import arb, fmpz
from mpmath import libmp, mp, mpf
from sympy import Expr

from derive.formulas.trees import constant_term
from derive.terms.balls import enclose, enclose_to
from derive.terms.identities import is_zero
from numerics.support.float64 import nearest_float

_BITS_FOR_A_FLOAT = 80  # well over the 53 that float64 keeps


def to_mpf(ball: arb) -> mpf:
    """A ball's midpoint, unrounded. A ball that is not finite gives an infinity if it is one, and otherwise nan."""
    if ball.is_finite():
        mantissa, exponent = ball.mid().man_exp()
        return mp.make_mpf(libmp.from_man_exp(int(mantissa), int(exponent)))
    if ball == arb.pos_inf():
        return mp.inf
    if ball == arb.neg_inf():
        return -mp.inf
    return mp.nan


def to_arb(value: mpf) -> arb:
    """The same number as a ball of radius 0."""
    if not mp.isfinite(value):
        return arb(float(value))
    is_negative, mantissa, exponent, _ = value._mpf_
    if is_negative:
        mantissa = -mantissa
    return arb((fmpz(int(mantissa)), fmpz(int(exponent))))


def within_digits(value: mpf, digits: int) -> arb:
    """The ball value·(1 ± 10^(1 - digits)), which contains the truth if the value has so many correct digits."""
    factor = 1 + arb(0, arb(10) ** (1 - digits)) if mp.isfinite(value) else 1
    return to_arb(value) * factor


def enclose_exact(value: Expr, bits: int) -> arb:
    """A ball round an exact number, with that many correct bits.

    The working precision is raised, up to a limit, to overcome cancellation. The ball is wider if that is not enough,
    as for a 0 that algebra does not recognise.
    """
    term = constant_term(value)
    if not value.is_Rational and is_zero(term):  # no precision would show that a disguised zero is one
        return arb(0)
    return enclose_to(term, bits)


def ball_of(value: Expr) -> arb:
    """A ball round an exact number, computed at the current working precision."""
    return enclose(constant_term(value))


def enclose_values(values: Sequence[Expr]) -> list[arb]:
    return list(map(ball_of, values))


def exact_to_float(value: Expr) -> float:
    """The float nearest to an exact number. SymPy's own evaluation is no guide: it takes log(1 + exp(-60)) for 0."""
    if value.is_Rational:
        return float(nearest_float(Fraction(value.p, value.q)))
    if value.is_infinite:
        return float(value)
    ball = enclose_exact(value, _BITS_FOR_A_FLOAT)
    if ball.is_finite() and ball.contains(0):
        return 0.0
    return float(ball)
