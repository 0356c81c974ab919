"""The two special functions of `substitutions`, on real balls (`ON_BALLS`) and on complex boxes (`ON_BOXES`).

A result on a box contains the function's values, and is finite only if the function is analytic there.

**Wright's function** ω(y) solves ω + log ω = y, and rises with y. L = log ω has the slope 1/(1 + ω). Move from a real y
straight up or down. While |Im L| < π/2, Re ω is positive, and Im ω has the sign of Im y. So Re L grows, and with it
|ω|, and the slope is at most 1/√(1 + ω(y)²) in size. That bounds how far L moves.

**Poisson's probability** of the count k = n - 1 at the rate n·exp(w), with u = √n·w, is

    poisson(n, w, u) = exp(-μ(n) - w - u²·h(w))/√(2πn),   h(w) = (exp(w) - 1 - w)/w² = ∫₀¹ (1 - s)·exp(sw) ds.

Nothing large cancels in this form. μ(n) is the error of Stirling's formula for log Γ(n). By Binet's integral it is
analytic for Re n > 0, and at most 1/(12·Re n) in size. The integral for h shows that it is positive and rises on the
real line, and that |h(x + iy) - h(x)| ≤ |y|·h(x).
"""

import math

from flint import acb, arb, ctx

from numerics.compiler import acb_backend, arb_backend
from numerics.compiler.emission import Primitives

_NOT_ANALYTIC = acb(arb.nan(), arb.nan())
_ONE = arb(1)
_UP_TO_THREE = arb(0, 3)
_SMALL = arb(0, 2.0**-10)


def _log_omega(y: arb) -> arb:
    """log ω(y), by Newton's method on L + exp(L) = y.

    From any start L, with ω = exp(L), the root is L + δ for δ = d - δ²·h(δ)·ω/(1 + ω), where d is Newton's step. If d
    is small, |δ| < 2|d|, so the step leaves an error below 3d².
    """
    found = arb(_log_omega_in_floats(float(y)))
    for _ in range((ctx.prec // 113).bit_length() + 1):  # each step doubles the bits
        start = found.mid()
        omega = start.exp()
        step = (y - start - omega) / (omega + _ONE)
        found = start + step + step * step * _UP_TO_THREE
    if _SMALL.contains(step):
        return found
    is_wide = y.is_finite() and not y.is_exact()
    return _log_omega(y.lower()).union(_log_omega(y.upper())) if is_wide else arb.nan()


def _log_omega_in_floats(y: float) -> float:
    """A guess at log ω(y), on which nothing rests."""
    if not -40 < y < 1e300:
        return y
    softplus = y if y > 40 else math.log1p(math.exp(y))
    guess = math.log(softplus * (1 - math.log1p(softplus) / (2 + softplus)))
    for _ in range(3):
        omega = math.exp(guess)
        guess += (y - guess - omega) / (1 + omega)
    return guess


def _log_omega_on_box(y: acb) -> acb:
    if not y.is_finite():
        return _NOT_ANALYTIC
    least = _log_omega(y.real.lower())
    most = _log_omega(y.real.upper())
    move = (y.imag.abs_upper() / (1 + (2 * least).exp()).sqrt()).upper()
    if not move < 1.57:  # just below π/2
        return _NOT_ANALYTIC
    return acb(least.union(most + move), arb(0, move))


def _poisson(n: arb, w: arb, _u: arb) -> arb:
    """The probability. Its logarithm is taken by the mean value theorem in w, since its terms' radii would add up."""
    middle = w.mid()
    at_the_middle = (n - 1) * (n.log() + middle) - n * middle.exp() - n.lgamma()
    return (at_the_middle - (w - middle) * (n * w.expm1() + 1)).exp()


def _h(x: arb) -> arb:
    """h at an exact real number. Near 0, where its formula cancels, exp(sx) is bounded in its integral."""
    if abs(x) < 2.0**-10:
        return x.union(arb(0)).exp() / 2
    return (x.expm1() - x) / (x * x)


def _poisson_on_box(n: acb, w: acb, u: acb) -> acb:
    """A box round 0 that is as large as the probability can be."""
    least_n = n.real.lower()
    if not (least_n > 0 and n.is_finite() and w.is_finite() and u.is_finite()):
        return _NOT_ANALYTIC
    fall = _fall_at_real_counts(w, u) if n.imag.is_zero() else _fall_at_complex_counts(w, u)
    size = (1 / (12 * least_n) - w.real.lower() - fall).exp() / (2 * arb.pi() * least_n).sqrt()
    return acb_backend.disc(size) if size.is_finite() else _NOT_ANALYTIC


def _fall_at_real_counts(w: acb, u: acb) -> arb:
    """A lower bound on the real part of u²·h(w), for a real n; or nan.

    With w = x + iy and d = -log cos y, that real part is n·(x - d)²·h(x - d) - n·d. Both d/y² and d/|y| rise with |y|.
    """
    height = w.imag.abs_upper().max(arb(2) ** -12)
    if not height < 1.5:
        return arb.nan()
    d = -height.cos().log()
    b = u.imag.abs_upper()
    moved = u.real - (b * d / height).union(arb(0))  # this is √n·(x - d)
    return moved.abs_lower() ** 2 * _h((w.real - d).lower()) - d * (b / height) ** 2


def _fall_at_complex_counts(w: acb, u: acb) -> arb:
    """The same for any n. With u = a + ib, the real part is a²·Re h - b²·Re h - 2ab·Im h."""
    height = w.imag.abs_upper()
    if not height < 1:
        return arb.nan()
    b = u.imag.abs_upper()
    gained = u.real.abs_lower() ** 2 * (1 - height) * _h(w.real.lower())
    return gained - (b * b * (1 + height) + 2 * u.real.abs_upper() * b * height) * _h(w.real.upper())


ON_BALLS: Primitives = {
    **arb_backend.PRIMITIVES,
    "log_omega": _log_omega,
    "omega": lambda _y, logarithm: logarithm.exp(),
    "poisson": _poisson,
}
ON_BOXES: Primitives = {
    **acb_backend.PRIMITIVES,
    "log_omega": _log_omega_on_box,
    "omega": lambda _y, logarithm: logarithm.exp(),
    "poisson": _poisson_on_box,
}
