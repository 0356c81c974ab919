"""A classifier's fixed-point equations where the weights' norm is 0 or infinite, so that the penalty drops out.

The equations give the high-dimensional limit of a linear classifier such as an SVM, with δ samples per feature. Two of
its phase boundaries are derived from this form of them. At the separability threshold, the largest δ at which a
hyperplane separates the data, the norm is infinite. At the collapse boundary, where the best weights become exactly
zero, it is 0.

The fit is summarised by m, the weights' normalised inner product with the signal, by q, their mean square, and by V,
the scale of the loss's Moreau envelope. The equations say that the `Potential`, a function of these and of their
Lagrange multipliers m̂, q̂ and V̂, is stationary; its value there is the optimal cost. At both boundaries only the
weights' direction is left of m and q. It is the cosine ρ = m/√(strength·q), where the data's `strength` is the largest
m²/q. With no penalty, the equations that come from minimising over the weights are

    V·V̂ = 1        m = strength·V·m̂        q - m²/strength = V²·q̂

The other equations give each multiplier as δ times a mean over the samples. `per_sample` gives those means, scaled so
that they stay finite. The norm is no longer an unknown, so one of the equations fixes δ instead.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from derive.limits.potential import Potential
from derive.problems import symbols as s


class PerSample(NamedTuple):
    """The four means over the samples that the equations need, each without its factor δ.

    Attributes:
        curvature: V·V̂. Times δ, it equals 1.
        alignment: √strength·V·m̂/√q. Times δ, it equals ρ.
        noise: V²·q̂/q. Times δ, it equals 1 - ρ².
        balance: A positive multiple of the cost's derivative in the intercept, which equals 0.
    """

    curvature: Expr
    alignment: Expr
    noise: Expr
    balance: Expr


def per_sample(potential: Potential, at_the_limit: Callable[[Expr], Expr]) -> PerSample:
    """The four means. `at_the_limit` rewrites a formula in m, q and V in the variables that stay finite."""
    potential = replace(potential, samples=sp.S.One)  # this sets the factor δ to 1
    energy = potential.free_energy  # its `update(x)` is the right side of the equation for x
    step = s.V / sp.sqrt(s.q)
    stated = PerSample(
        curvature=s.V * energy.update(s.V_hat),
        alignment=sp.sqrt(potential.setting.data.strength) * step * energy.update(s.m_hat),
        noise=step**2 * energy.update(s.q_hat),
        balance=potential.noise_level * step * energy.derivative(s.bias),
    )
    return PerSample(*(at_the_limit(potential.evaluate(mean)) for mean in stated))
