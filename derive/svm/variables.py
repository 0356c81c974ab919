"""Rewrites an SVM's limit in the variables of Kammoun and Alouini: the norm and the direction of the weights.

The catalogue's `hard-svm` and `soft-svm` are stated in these variables, so that a user can compare their equations with
the paper's. The change also leaves four unknowns in place of seven, and `closed_form` goes on from its result.

The SVM minimises a loss of each sample's margin plus a ridge penalty on the weights w. As the samples and the features
grow in proportion, its optimal cost tends to the stationary value of a scalar function, the *potential*, which
`derive.limits` gives. Its unknowns are the weights' overlap m with the class mean, their mean square q, a scale V, the
multipliers m̂, q̂ and V̂, and the intercept b. It is the sum of the mean loss envelope, of terms `outside` any mean,
and of the weights' part

    E min over w of [stiffness·w²/2 - field·w],   with the stiffness λ + V̂ and a normal field set by m̂ and q̂.

That form holds for the penalty λw²/2 on two Gaussian classes with isotropic noise σ. It is quadratic, so the
multipliers can be eliminated. Let q0 be the weights' norm and ρ their cosine with the class mean, whose norm is μ. With
q = q0², m = ρ·q0·μ and σ²V renamed V, what is left is

    min over q0, ρ and b of max over V of   λq0²/2 - σ²q0²(1 - ρ²)/(2V) + δ·E M(ρ·q0·μ + y·b + σ·q0·G; V)

Here δ is the number of samples per feature, M is the loss's Moreau envelope, y is the label and G is standard normal.
"""

import sympy as sp
from sympy import Expr, Symbol

from derive.formulas.operators import Maximum, Minimum
from derive.formulas.quick import derivative
from derive.formulas.ratios import factor
from derive.limits.potential import Potential
from derive.problems import symbols as s
from derive.problems.notation import ClassAverage, Expectation, WeightMean, split_off

POLAR = {s.q: s.q0**2, s.m: s.rho * s.q0 * s.mu}


def limit_in_polar_variables(potential: Potential) -> Expr:
    """The min-max problem above, from the potential of a ridge penalty on the isotropic mixture."""
    _, step = potential.weight_input
    stiffness = potential.setting.ridge + 1 / step
    # The least value of stiffness·w²/2 - field·w is -stiffness·w²/2, at the fitted weight w.
    rest = potential.outside + potential.evaluate(WeightMean(-stiffness * s.w**2 / 2))
    # The derivative in q̂ fixes V̂, and q̂ drops out with it. Then the derivative in m̂ fixes m̂.
    for multiplier, fixed in ((s.q_hat, s.V_hat), (s.m_hat, s.m_hat)):
        rest = factor(rest.xreplace({fixed: _root(derivative(rest, multiplier), fixed)}))
    change = POLAR | {s.V: s.V / s.sigma**2}
    cost, coupling = sp.expand(rest.xreplace(change)).as_independent(s.V, as_Add=True)
    samples = s.delta * ClassAverage(Expectation(potential.envelope.xreplace(change)), s.pi1)
    return Minimum(Maximum(cost + factor(coupling) + samples, s.V), s.q0, s.rho, s.bias)


def _root(slope: Expr, unknown: Symbol) -> Expr:
    """The value of the unknown that makes the `slope` 0. The slope's numerator must be linear in it."""
    rest, weight = split_off(sp.expand(sp.numer(factor(slope))), unknown)
    return -rest / weight
