"""A Gaussian mean of a function of a prox, next to a point of infinite curvature, such as 0 for the penalty |z|^(3/2).

An estimator's limiting equations are made of means E g(z), where z = argmin f(z) + (x - z)²/(2·step) is the prox of its
convex loss or penalty f, and x is normal. The prox seldom has a formula, but its inverse x = z + step·f′(z) has one. So
on each interval where f is smooth, the mean is an integral over z (the symbol `PROX`):

    ∫ factor·φ(position) dz,   with position = (x - mean)/deviation and factor = g(z)·(dx/dz)/deviation.

Here φ is the standard normal density, and the mean and the deviation are those of x. If f has a term d^p with
1 < p < 2, in the distance d from an end of the interval, then dx/dz is infinite at that end, which is called a cusp
here. Quadrature converges badly there, so this module writes the integral over v = d^(p - 1) instead. The slope f′ is
linear in v at the cusp, and the integrand is bounded.

For f = z^(3/2) this gives z = v², x = v² + 3·step·v/2, and an integrand with no root left in it.
"""

import sympy as sp
from sympy import Expr

from derive.calculus.channel import PROX
from derive.calculus.signs import is_nonnegative, known_sign
from derive.formulas.integral import gaussian_integral

_v = sp.Dummy("v", positive=True)


def from_a_cusp(factor: Expr, position: Expr, function: Expr, lower: Expr, upper: Expr) -> Expr | None:
    """∫ factor·φ(position) dz from lower to upper, as an integral over v. The `function` is f, as a formula in z.

    The result is None unless one end is a cusp, and the position is shown to rise in v at least as fast as it does
    there. That rate is what lets the integrator bound the tails.
    """
    for side, end, other_end in ((1, lower, upper), (-1, upper, lower)):
        exponent = _exponent_at(function, end)
        if exponent is None:
            continue
        prox = end + side * _v ** (1 / (exponent - 1))
        rising = side * _in_v(position, prox)  # φ is even, so the position may change its sign
        rate = sp.expand(rising.diff(_v))
        least_rate = rate.xreplace({_v: sp.S.Zero})
        if least_rate.has(sp.nan, sp.zoo) or known_sign(least_rate) != 1 or not is_nonnegative(rate - least_rate):
            continue
        bounded = sp.factor_terms(sp.together(side * prox.diff(_v) * _in_v(factor, prox)))
        reach = (side * (other_end - end)) ** (exponent - 1)
        return gaussian_integral(bounded, rising, 1 / least_rate, _v, sp.S.Zero, reach)
    return None


def _exponent_at(function: Expr, end: Expr) -> Expr | None:
    """The least exponent between 1 and 2 among the function's powers whose base is a line that is 0 at the end."""
    if end.is_infinite:
        return None
    exponents = []
    for power in function.atoms(sp.Pow):
        is_fractional = power.exp.is_Rational and 1 < power.exp < 2
        is_line = power.base.has(PROX) and not power.base.diff(PROX).has(PROX)
        if is_fractional and is_line and sp.expand(power.base.xreplace({PROX: end})) == 0:
            exponents.append(power.exp)
    return min(exponents, default=None)


def _in_v(formula: Expr, prox: Expr) -> Expr:
    """The formula with z written in v. Each root's base is multiplied out, so that √((a + v²) - a) becomes v."""

    def is_root(part: Expr) -> bool:
        return bool(part.is_Pow and not part.exp.is_Integer and part.base.has(_v))

    return formula.xreplace({PROX: prox}).replace(is_root, lambda root: sp.expand(root.base) ** root.exp)
