"""A linear classifier's fixed-point equations in the limit where the weights' norm is 0 or infinite.

The equations give the high-dimensional limit of a classifier such as an SVM, with δ samples per feature. Two values of
δ are derived from this form of them. At the separability threshold, the largest δ at which a hyperplane separates the
data, the weights' norm is infinite. At the collapse boundary, from which the best weights are exactly zero, it is 0. In
both limits the penalty drops out, and only the direction of the weights matters.

The unknowns are m, the weights' normalised inner product with the signal, q, their mean square, and V, the scale of the
loss's Moreau envelope, with their Lagrange multipliers m̂, q̂ and V̂. The direction is measured by the cosine
ρ = m/√(strength·q), where the data's `strength` is the largest possible m²/q. With no penalty, the equations that come
from minimising over the weights are

    V·V̂ = 1,   m = strength·V·m̂,   q - m²/strength = V²·q̂.

The other equations give each multiplier as δ times a mean over the samples. Putting those in, and dividing by the
powers of √q that keep each side finite, leaves

    δ·curvature = 1,   δ·alignment = ρ,   δ·noise = 1 - ρ²,   balance = 0,

where the last equation is that for the intercept. `per_sample` gives these four means. The norm is no longer an
unknown, so there is one equation to spare, and it fixes the δ of the boundary.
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
        curvature: V·V̂/δ.
        alignment: √strength·V·m̂/(δ·√q).
        noise: V²·q̂/(δ·q).
        balance: A positive multiple of the cost's derivative in the intercept.
    """

    curvature: Expr
    alignment: Expr
    noise: Expr
    balance: Expr


def per_sample(potential: Potential, at_the_limit: Callable[[Expr], Expr]) -> PerSample:
    """The four means, for the classifier with this `potential`: the function whose stationary point is its limit.

    The caller's `at_the_limit` takes the norm to 0 or to infinity: it rewrites a formula in m, q and V in variables
    that stay finite there, such as ρ.
    """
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
