"""The potential of a ridge penalty λw²/2 on the isotropic mixture, in the norm and the direction of the weights.

The weights' part is quadratic, so its multipliers can be solved for. With q = q0², m = ρ·q0·μ and σ²V renamed V:

    min over q0, ρ and b of max over V of   λq0²/2 - σ²q0²(1 - ρ²)/(2V) + δ·E M(ρ·q0·μ + y·b + σ·q0·G; V)
"""

import sympy as sp
from sympy import Expr, Symbol

from derive.formulas.operators import Maximum, Minimum
from derive.limits.potential import Potential
from derive.problems import symbols as s
from derive.problems.notation import ClassAverage, Expectation, WeightMean, split_off

POLAR = {s.q: s.q0**2, s.m: s.rho * s.q0 * s.mu}


def limit_in_polar_variables(potential: Potential) -> Expr:
    stiffness = potential.setting.ridge + 1 / potential.weight_input[1]
    rest = potential.outside + potential.evaluate(WeightMean(-stiffness * s.w**2 / 2))
    for multiplier, fixed in ((s.q_hat, s.V_hat), (s.m_hat, s.m_hat)):
        rest = sp.cancel(rest.xreplace({fixed: _root(rest.diff(multiplier), fixed)}))
    change = POLAR | {s.V: s.V / s.sigma**2}
    cost, coupling = sp.expand(rest.xreplace(change)).as_independent(s.V, as_Add=True)
    samples = s.delta * ClassAverage(Expectation(potential.envelope.xreplace(change)), s.pi1)
    return Minimum(Maximum(cost + sp.factor(coupling) + samples, s.V), s.q0, s.rho, s.bias)


def _root(slope: Expr, unknown: Symbol) -> Expr:
    rest, weight = split_off(sp.expand(sp.numer(sp.cancel(slope))), unknown)
    return -rest / weight
