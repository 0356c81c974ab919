"""Lossless conversion between mpmath and Arb. Neither one's precision has any part in it."""

from flint import arb, fmpz
from mpmath import libmp, mp, mpf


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
