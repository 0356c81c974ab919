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

from numerics.compiler.emission import Primitives, with_definitions


def _in_right_half(function: Callable[..., acb]) -> Callable[..., acb]:
    """The function where Re z > 0, which is clear of its cut on the negative axis; and nan elsewhere."""
    return lambda z, *more: function(z, *more) if z.real > 0 else acb(arb.nan())


_log = _in_right_half(acb.log)


def _sigmoid(z: acb) -> acb:
    """1/(1 + exp(-z)), in the form whose exponential is small, which keeps the divisor's box clear of 0."""
    if z.real.mid() > 0:
        return 1 / (1 + (-z).exp())
    return 1 / (1 + z.exp()) * z.exp()


def _softplus(z: acb) -> acb:
    """log(1 + exp(z)), in the form whose exponential is small."""
    if z.real.mid() > 0:
        return z + _log(1 + (-z).exp())
    return _log(1 + z.exp())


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
    **{op: getattr(acb, op) for op in ("exp", "expm1", "sin", "cos", "tan", "sinh", "cosh", "tanh", "erf", "erfc")},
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
    "phi": lambda z: (_square(z) / -2).exp() * (2 * arb.pi()).rsqrt(),
    "Phi": lambda z: (z * -arb(2).rsqrt()).erfc() / 2,
    # T(k, z) = E max(0, G + z)^k for a standard normal G is z·T(k - 1, z) + (k - 1)·T(k - 2, z), or zΦ + φ at k = 1.
    "moment": lambda z, order, previous, before: z * previous + (order.real - 1).max(1) * before,
}
PRIMITIVES = with_definitions(_OWN)
