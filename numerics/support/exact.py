"""Exact numbers as balls and floats, and lossless conversion between mpmath and Arb."""

from collections.abc import Sequence
from fractions import Fraction

from flint import arb, fmpz
from mpmath import libmp, mp, mpf
from sympy import Expr

from derive.formulas.trees import constant_term
from derive.terms.balls import enclose, enclose_to
from derive.terms.identities import is_zero
from numerics.support.float64 import nearest_float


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


def within_digits(value: mpf, digits: int) -> arb:
    """The ball that a value with so many correct digits stands for."""
    return to_arb(value) * (1 + arb(0, arb(10) ** (1 - digits)) if mp.isfinite(value) else 1)


def enclose_exact(value: Expr, bits: int) -> arb:
    """A ball with that many correct bits, however much the expression cancels; wider if the value may be 0."""
    term = constant_term(value)
    return arb(0) if not value.is_Rational and is_zero(term) else enclose_to(term, bits)


def ball_of(value: Expr) -> arb:
    """At the working precision."""
    return enclose(constant_term(value))


def enclose_values(values: Sequence[Expr]) -> list[arb]:
    return list(map(ball_of, values))


def exact_to_float(value: Expr) -> float:
    """The nearest float. SymPy's own evaluation is no guide: it takes log(1 + exp(-60)) for 0."""
    if value.is_Rational or value.is_infinite:
        return float(value if value.is_infinite else nearest_float(Fraction(value.p, value.q)))
    ball = enclose_exact(value, 80)
    return 0.0 if ball.is_finite() and ball.contains(0) else float(ball)
