"""The compiler's back end for complex boxes (Arb's `acb`): its table of elementary operations, the *primitives*.

A box is a rectangle in the complex plane that is guaranteed to contain the true value. The error of Gauss-Legendre
quadrature is bounded in terms of the integrand's largest size on an ellipse round the interval of integration. The
rigorous integrator gets that size by running the compiled integrand on a box that covers the ellipse. A finite result
also proves that the integrand is analytic on the box, since an operation that meets a branch cut or a pole gives nan.
Functions that are not analytic, such as |x|, are left out.
"""

import operator
from collections.abc import Callable

from flint import acb, arb, ctx, fmpq

from derive.terms.balls import OPERATIONS
from numerics.compiler.emission import Primitives, with_definitions


def _in_right_half(function: Callable[..., acb]) -> Callable[..., acb]:
    """The function where Re z > 0, which is clear of its cut on the negative axis; and nan elsewhere."""
    return lambda z, *more: function(z, *more) if z.real > 0 else acb(arb.nan())


_log = _in_right_half(acb.log)


def disc(size: arb) -> acb:
    """A box round every number whose absolute value is at most the size."""
    side = arb(0, size.abs_upper())
    return acb(side, side)


def _is_wide(z: acb) -> bool:
    """Whether a box is so wide that Arb's own functions overestimate badly. The limit affects only tightness."""
    return bool(z.real.rad() > 0.25 and z.is_finite())


def _sigmoid(z: acb) -> acb:
    """1/(1 + exp(-z)), whose poles are at ±πi, ±3πi and so on.

    On a wide box with |Im z| ≤ y < π, it is enclosed from its values at the real ends. There
    |1 + exp(z)| ≥ (1 + exp(Re z))·cos(y/2), so the slope is at most 1/cos²(y/2) times that at Re z.
    """
    height = z.imag.abs_upper()
    if _is_wide(z) and height < 3:
        least, most = (1 / (1 + (-end).exp()) for end in (z.real.lower(), z.real.upper()))
        small = (-z.real.abs_lower()).exp()
        move = height * small / ((1 + small) * (height / 2).cos()) ** 2
        return least.union(most) + disc(move)
    if z.real.mid() > 0:  # the form whose exponential is small keeps the divisor's box clear of 0
        return 1 / (1 + (-z).exp())
    return 1 / (1 + z.exp()) * z.exp()


def _softplus(z: acb) -> acb:
    """log(1 + exp(z)). On a wide box with |Im z| ≤ y < π, its slope is at most 1/cos(y/2) times that at Re z."""
    height = z.imag.abs_upper()
    if _is_wide(z) and height < 3:
        least, most = (end.exp().log1p() for end in (z.real.lower(), z.real.upper()))
        move = height / ((1 + (-z.real.upper()).exp()) * (height / 2).cos())
        return least.union(most) + disc(move)
    if z.real.mid() > 0:  # the form whose exponential is small
        return z + _log(1 + (-z).exp())
    return _log(1 + z.exp())


def _Phi(z: acb) -> acb:
    """The normal distribution function. On a wide box, its slope φ(x + iy) has the size φ(x)·exp(y²/2)."""
    if not _is_wide(z):
        return (z * -arb(2).rsqrt()).erfc() / 2
    least, most = ((end * -arb(2).rsqrt()).erfc() / 2 for end in (z.real.lower(), z.real.upper()))
    height = z.imag.abs_upper()
    move = height * ((height * height - z.real.abs_lower() ** 2) / 2).exp() * (2 * arb.pi()).rsqrt()
    return least.union(most) + disc(move)


def _phi(z: acb) -> acb:
    return (_square(z) / -2).exp() * (2 * arb.pi()).rsqrt()


def _hazard(z: acb) -> acb:
    """φ(z)/Φ(-z). To the right of 0 both are small, so it is enclosed from the real ends of the box instead.

    Its reciprocal is R(z) = ∫ exp(-z·t - t²/2) dt over t > 0. So R falls along the real line, and for any x ≤ Re z,
    |R′(z)| ≤ |R′(x)| = 1 - x·R(x). That is below 1/x², which is used where the difference would cancel.
    """
    if not (z.is_finite() and z.real > 0):
        return _phi(z) / _Phi(-z)
    lower = z.real.lower()
    most, least = (1 / OPERATIONS["hazard"](end) for end in (lower, z.real.upper()))
    slope = 1 / lower**2 if lower > 2 else 1 - lower * most
    return 1 / (least.union(most) + disc(z.imag.abs_upper() * slope))


def _atan(z: acb) -> acb:
    """The arctangent, or nan if the box may meet its cuts, which run along the imaginary axis beyond ±i."""
    is_clear = abs(z.imag) < 1 or abs(z.real) > 0
    return z.atan() if is_clear else acb(arb.nan())


def _square(z: acb) -> acb:
    """z², in a tighter box than z·z: the square of each part is known not to be negative."""
    real_squared, imaginary_squared = (
        (part.abs_lower() ** 2).union(part.abs_upper() ** 2) for part in (z.real, z.imag)
    )
    return acb(real_squared - imaginary_squared, 2 * z.real * z.imag)


_OWN: Primitives = {
    **{op: getattr(acb, op) for op in ("exp", "expm1", "sin", "cos", "tan", "sinh", "cosh")},
    "precision": lambda: ctx.prec,
    "number": lambda value: acb(fmpq(value.numerator, value.denominator)),
    "pi": acb.pi,
    "divide": operator.truediv,
    "square": _square,
    "clamp": lambda z: z,  # on real intervals, this cuts off a negative part that is only rounding
    "sqrt": _in_right_half(acb.sqrt),
    "power": _in_right_half(operator.pow),
    "log": _log,
    "log1p": lambda z: _log(1 + z),
    "atan": _atan,
    "softplus": _softplus,
    "sigmoid": _sigmoid,
    "tanh": lambda z: 2 * _sigmoid(2 * z) - 1 if _is_wide(z) else z.tanh(),
    "phi": _phi,
    "Phi": _Phi,
    "hazard": _hazard,
    "erfc": lambda z: 2 * _Phi(z * -arb(2).sqrt()) if _is_wide(z) else z.erfc(),
    "erf": lambda z: 2 * _Phi(z * arb(2).sqrt()) - 1 if _is_wide(z) else z.erf(),
    # T(k, z) = E max(0, G + z)^k for a standard normal G is z·T(k - 1, z) + (k - 1)·T(k - 2, z), or zΦ + φ at k = 1.
    "moment": lambda z, order, previous, before: z * previous + (order.real - 1).max(1) * before,
}
PRIMITIVES = with_definitions(_OWN)
