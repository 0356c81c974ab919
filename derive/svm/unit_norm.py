"""The fixed-point equations where the weights' norm is 0 or infinite, so that the penalty has no say.

Only the direction is left: ρ = m/√(strength·q) is the cosine with the signal. The weights' side of the equations is
then that of no penalty, V·V̂ = 1, m = strength·V·m̂ and q - m²/strength = V²·q̂, and one of them fixes δ.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import sympy as sp
from sympy import Expr

from derive.limits.potential import Potential
from derive.problems import symbols as s


class PerSample(NamedTuple):
    """Times δ, these equal 1, ρ, 1 - ρ² and 0."""

    curvature: Expr
    alignment: Expr
    noise: Expr
    balance: Expr


def per_sample(potential: Potential, at_the_limit: Callable[[Expr], Expr]) -> PerSample:
    """`at_the_limit` rewrites a formula in the overlaps in the variables that stay finite."""
    potential = replace(potential, samples=sp.S.One)
    step, root = s.V / sp.sqrt(s.q), sp.sqrt(potential.setting.data.strength)
    sides = (
        s.V * potential.free_energy.update(s.V_hat),
        root * step * potential.free_energy.update(s.m_hat),
        step**2 * potential.free_energy.update(s.q_hat),
        potential.noise_level * step * potential.free_energy.derivative(s.bias),
    )
    return PerSample(*(at_the_limit(potential.evaluate(side)) for side in sides))
