"""The primitives on complex boxes, for bounds on quadrature errors.

A finite result also proves that the function is analytic on the box: one that meets a cut or a pole gives nan.
"""

import operator
from collections.abc import Callable

from flint import acb, arb, ctx, fmpq

from numerics.compiler.emission import Primitives, with_definitions


def _in_right_half(function: Callable[..., acb]) -> Callable[..., acb]:
    return lambda z, *more: function(z, *more) if z.real > 0 else acb(arb.nan())


_log = _in_right_half(acb.log)


def _sigmoid(z: acb) -> acb:
    """The exponential that is small keeps its box clear of the pole."""
    return 1 / (1 + (-z).exp()) if z.real.mid() > 0 else 1 / (1 + z.exp()) * z.exp()


def _square(z: acb) -> acb:
    real, imaginary = (part.abs_lower() ** 2 for part in (z.real, z.imag))
    real, imaginary = real.union(z.real.abs_upper() ** 2), imaginary.union(z.imag.abs_upper() ** 2)
    return acb(real - imaginary, 2 * z.real * z.imag)


_OWN: Primitives = {
    **{op: getattr(acb, op) for op in ("exp", "expm1", "sin", "cos", "tan", "sinh", "cosh", "tanh", "erf", "erfc")},
    "precision": lambda: ctx.prec,
    "number": lambda value: acb(fmpq(value.numerator, value.denominator)),
    "pi": acb.pi,
    "divide": operator.truediv,
    "square": _square,
    "clamp": lambda z: z,
    "sqrt": _in_right_half(acb.sqrt),
    "power": _in_right_half(operator.pow),
    "log": _log,
    "log1p": lambda z: _log(1 + z),
    "atan": lambda z: z.atan() if abs(z.imag) < 1 or abs(z.real) > 0 else acb(arb.nan()),
    "softplus": lambda z: z + _log(1 + (-z).exp()) if z.real.mid() > 0 else _log(1 + z.exp()),
    "sigmoid": _sigmoid,
    "phi": lambda z: (_square(z) / -2).exp() * (2 * arb.pi()).rsqrt(),
    "Phi": lambda z: (z * -arb(2).rsqrt()).erfc() / 2,
    "moment": lambda z, order, previous, before: z * previous + (order.real - 1).max(1) * before,
}
PRIMITIVES = with_definitions(_OWN)
