"""The equations for the limit of a linear classifier of K Gaussian classes, with a smooth loss and a ridge penalty.

A sample of class k is its class mean plus normal noise of covariance σ²Λ, in p dimensions, and its label is the unit
vector e_k. The classifier has the K scores Wᵀx/√p + bias, and minimises the sum of the losses (square or softmax) plus
λ‖W‖²/2. As the samples and the features grow, with δ samples per feature, its error rates are fixed by three K×K
matrices m, q and V, the "overlaps". This module derives their equations in symbols, for the numerical solvers.

With a standard normal vector G, a fresh (test) sample of class k has the scores ω, and a training sample the scores s:

    ω = m·e_k + bias + σ·q^½·G,   s = ω + σ²V·g(s).

The "force" g is the loss's negative gradient, so s is the loss's prox at ω. L is the loss's Hessian at s. The overlaps
and their Lagrange multipliers m̂, q̂ and V̂ are the stationary point of the "potential"

    δ·E M(ω; σ²V) + E min over w of [wᵀ(λI + ΛV̂)w/2 - (m̂·μ + (Λq̂)^½·H)ᵀw] + tr(m̂ᵀm) + tr(q̂V - qV̂)/2.

M is the loss's Moreau envelope. The second mean is over the eigenvectors of the covariance: Λ is the eigenvalue, w and
μ are the K weights and the K class means along it, and H is a standard normal vector. `stationary_point` differentiates
the potential, which gives the multipliers as means over s, and the overlaps as means over Λ.

The classes are "alike" if no permutation of them changes the problem. Each matrix then acts as a scalar on the subspace
of vectors that sum to 0, and the error is a single integral.
"""

from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.matrices import IDENTITY, Transposed, matrix
from derive.classes import symbols as k
from derive.denoisers.blocks import Ridge, SmoothLoss
from derive.denoisers.denoiser import Argument
from derive.designs.gaussian import GaussianDesign
from derive.formulas.integral import gaussian_integral
from derive.formulas.special import Phi
from derive.limits.free_energy import FreeEnergy, MatrixWeightMean, PotentialTerm
from derive.problems import symbols as s
from derive.problems.notation import WeightMean

SIGNAL = matrix("mu")
"""The K classes' means along one eigenvector of the covariance."""


@cache
def input_law() -> Argument:
    """The normal law of a fresh sample's scores ω, and the step of the prox that takes ω to a fitted one's scores."""
    return GaussianDesign.of_matrices().sample_argument(k.m * k.LABEL + k.BIAS, s.sigma**2)


@cache
def input_at_prox() -> Expr:
    """The ω whose prox is the scores s, where g is the force at s."""
    return k.SCORES - input_law().scale * k.g


@cache
def input_jacobian() -> Expr:
    """The Jacobian of that ω in s."""
    return IDENTITY + input_law().scale * k.L


class StationaryPoint(NamedTuple):
    """The `overlaps` are means over the eigenvalue, and the `multipliers` means over the samples of all classes.

    The `balance` is the gradient in the intercept, which vanishes if there is one.
    """

    overlaps: Mapping[Symbol, Expr]
    multipliers: Mapping[Symbol, Expr]
    balance: Expr


@cache
def free_energy(eigenvalue: Expr = s.Lambda) -> FreeEnergy:
    """The potential of any smooth loss and the ridge penalty. The eigenvalue is 1, or the symbol Λ."""
    design = GaussianDesign.of_matrices(eigenvalue)
    loss = SmoothLoss(force=k.g, bend=k.L)
    penalty = Ridge(strength=k.ridge, signal=SIGNAL, gram=k.GRAM)
    return FreeEnergy(
        design,
        samples=PotentialTerm(loss, input_law(), {k.LABEL, k.g, k.L}, s.delta),
        weights=PotentialTerm(penalty, design.weight_argument(SIGNAL), {SIGNAL, s.Lambda}),
    )


@cache
def stationary_point(eigenvalue: Expr = s.Lambda) -> StationaryPoint:
    """The equations that hold where the potential's gradient vanishes."""
    energy = free_energy(eigenvalue)
    return StationaryPoint(
        overlaps={name: energy.worked_out(energy.update(name)) for name in (k.V, k.m, k.q)},
        multipliers={name: energy.worked_out(energy.update(name)) for name in (k.m_hat, k.q_hat, k.V_hat)},
        balance=energy.worked_out(energy.derivative(k.BIAS)),
    )


def on_eigenspace(formula: Expr, eigenvalues: Mapping[Symbol, Expr]) -> Expr:
    """A formula in matrices, on a common eigenspace, where each is replaced by its eigenvalue."""
    symmetric = formula.replace(Transposed, lambda each: each)
    return symmetric.xreplace({IDENTITY: sp.S.One, **eigenvalues}).replace(MatrixWeightMean, WeightMean)


@cache
def alike_overlaps(eigenvalue: Expr = s.Lambda) -> dict[Symbol, Expr]:
    """The overlaps' eigenvalues on the vectors that sum to 0, for classes that are alike.

    There the Gram matrix of the class means has the eigenvalue `separation`.
    """
    numbers = {k.GRAM: k.separation, k.m_hat: s.m_hat, k.q_hat: s.q_hat, k.V_hat: s.V_hat}
    overlaps = stationary_point(eigenvalue).overlaps
    return {
        s.V: on_eigenspace(overlaps[k.V], numbers),
        s.m: on_eigenspace(overlaps[k.m], numbers),
        s.q: on_eigenspace(overlaps[k.q], numbers),
    }


@cache
def alike_leads() -> dict[Symbol, Expr]:
    """For each error of classes that are alike, the mean lead of the true class's score, in standard deviations.

    Under either loss the fitted scores are one increasing function of the entries of ω + σ²V·e_k, and so in its order.
    """
    return {
        k.ERROR: s.m / (s.sigma * sp.sqrt(s.q)),
        k.TRAINING_ERROR: (s.m + s.sigma**2 * s.V) / (s.sigma * sp.sqrt(s.q)),
    }


@cache
def alike_error(lead: Expr) -> Expr:
    """The probability that another class has the top score, where the true one leads by `lead` deviations."""
    rival = (k.count - 1) * Phi(s.G) ** (k.count - 2) * Phi(s.G - lead)
    return gaussian_integral(rival, s.G, sp.S.One, s.G, -sp.oo, sp.oo)
