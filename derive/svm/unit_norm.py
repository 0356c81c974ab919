"""A classifier's fixed-point equations where the weights' norm is 0 or infinite, so that the penalty drops out.

The separability threshold is the infinite case, and the collapse boundary is the zero case. In both, only the weights'
direction is left of the overlaps m (with the signal) and q (their mean square). It is the cosine ρ = m/√(strength·q),
where the data's `strength` is the largest m²/q. With no penalty, the equations that come from minimising over the
weights are

    V·V̂ = 1        m = strength·V·m̂        q - m²/strength = V²·q̂

V is the scale of the loss's envelope. Each multiplier V̂, m̂ and q̂ is δ, the number of samples per feature, times a
mean over the samples. `per_sample` gives those means, scaled so that they stay finite. The norm is no longer an
unknown, so one of the equations fixes δ instead.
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
    """The four means. `at_the_limit` rewrites a formula in the overlaps in the variables that stay finite."""
    potential = replace(potential, samples=sp.S.One)
    energy = potential.free_energy
    step = s.V / sp.sqrt(s.q)
    stated = PerSample(
        curvature=s.V * energy.update(s.V_hat),
        alignment=sp.sqrt(potential.setting.data.strength) * step * energy.update(s.m_hat),
        noise=step**2 * energy.update(s.q_hat),
        balance=potential.noise_level * step * energy.derivative(s.bias),
    )
    return PerSample(*(at_the_limit(potential.evaluate(mean)) for mean in stated))
