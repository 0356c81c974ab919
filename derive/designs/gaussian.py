"""The Gaussian design: a matrix of features with independent normal rows, whose covariance has the eigenvalues Λ.

Weights w are fitted to n samples of p features, by minimising a loss of the linear scores plus a penalty. As n and p
grow with n/p = δ, the problem splits into a scalar problem for a sample and a scalar problem for a weight:

    sample:   min over z of loss(z) + (z - x)²/(2V),     x normal with the variance q
    weight:   min over w of penalty(w) + ΛV̂w²/2 - x·w,   x normal with the mean m̂·signal and the variance Λq̂

The signal is the true weight times a factor that the model of the data gives. Each minimiser, as a function of its
noisy input x, is called a denoiser, and V or ΛV̂ is its scale. The unknowns that link the two problems are the overlaps
m = E[w·signal], q = E[Λw²] and V, and their Lagrange multipliers m̂, q̂ and V̂. They are a stationary point of the
potential

    δ·E (the sample's minimum) + E (the weight's minimum) + coupling,   coupling = m·m̂ + (q̂V - qV̂ - T·V·V̂)/2.

The engine differentiates this to get a model's equations. This module supplies the parts that depend on the law of the
features: the unknowns, the laws of the two inputs x, and the coupling.

The temperature T is 0 for a convex estimator. It is 1 for a posterior mean, whose denoisers are posterior means too,
with free energies in place of the minima. If a sample has several scores, the unknowns are matrices and the coupling is
a trace. For one score and a convex cost, the min-max theorem proves all this: see `derive.limits.reduction`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.matrices import Trace, matrix, symmetric_matrix, transposed
from derive.denoisers.denoiser import Argument
from derive.designs.design import Design


class Overlaps(NamedTuple):
    """The symbols for the samples that share one covariance: all the samples, or one class.

    Attributes:
        indicator: 1 in those samples, and 0 in the others.
        Lambda: An eigenvalue of their covariance.
        q: The weights' mean square in that covariance.
        V: The scale of those samples' denoiser.
        q_hat: The multiplier of V.
        V_hat: The multiplier of q.
    """

    indicator: Expr
    Lambda: Symbol
    q: Symbol
    V: Symbol
    q_hat: Symbol
    V_hat: Symbol

    @property
    def unknowns(self) -> tuple[Symbol, ...]:
        return self.q, self.V, self.q_hat, self.V_hat


class HeldNorm(NamedTuple):
    """The weights' mean square and its multiplier, which are two more unknowns if the loss depends on their norm."""

    square: Symbol
    multiplier: Symbol


@dataclass(frozen=True)
class GaussianDesign(Design):
    """The Gaussian design in given symbols. All of them are numbers, or all are K×K matrices for K classes.

    Attributes:
        m: The overlap of the weights with the signal.
        m_hat: Its multiplier.
        overlaps: The other symbols, with one set for each covariance.
        norm: The further pair that a loss with the weights' norm needs.
    """

    m: Symbol
    m_hat: Symbol
    overlaps: tuple[Overlaps, ...]
    norm: HeldNorm | None = None

    @classmethod
    def of_matrices(cls, eigenvalue: Expr = sp.S.One) -> "GaussianDesign":
        """The design for K scores and one covariance. The `eigenvalue` is 1, or a symbol that has a law."""
        matrices = map(symmetric_matrix, ("q", "V", "q_hat", "V_hat"))
        return cls(matrix("m"), matrix("m_hat"), (Overlaps(sp.S.One, eigenvalue, *matrices),))

    @property
    def partners(self) -> dict[Symbol, Symbol]:
        """Maps each unknown to its partner. For example, the potential's derivative in m̂ gives the equation for m.

        The overlaps come first, and then the multipliers.
        """
        of_overlaps = {self.m: self.m_hat}
        of_overlaps |= {each.q: each.V_hat for each in self.overlaps}
        of_overlaps |= {each.V: each.q_hat for each in self.overlaps}
        of_multipliers = {self.m_hat: self.m}
        of_multipliers |= {each.q_hat: each.V for each in self.overlaps}
        of_multipliers |= {each.V_hat: each.q for each in self.overlaps}
        if self.norm is not None:
            of_overlaps[self.norm.square] = self.norm.multiplier
            of_multipliers[self.norm.multiplier] = self.norm.square
        return of_overlaps | of_multipliers

    def coupling(self, temperature: int) -> Expr:
        total: Expr = Trace(transposed(self.m_hat) * self.m)
        for each in self.overlaps:
            total += Trace(each.q_hat * each.V) / 2 - Trace(each.q * each.V_hat) / 2
            total -= temperature * Trace(each.V * each.V_hat) / 2
        if self.norm is not None:
            total -= self.norm.square * self.norm.multiplier / 2
        return total

    def sample_argument(self, mean: Expr, level: Expr = sp.S.One, explained: Expr = sp.S.Zero) -> Argument:
        """What a sample's denoiser sees: an input with this `mean`, which its label or true score fixes.

        `explained` is the part of q that is already in that mean. `level` is the square of any factor in front of the
        features' normal part, such as σ² for a mixture with the noise σ.
        """
        variance = sp.Add(*(each.indicator * each.q for each in self.overlaps)) - explained
        scale = sp.Add(*(each.indicator * each.V for each in self.overlaps))
        norm = sp.S.Zero if self.norm is None else sp.sqrt(self.norm.square)
        return Argument(mean, level * variance, level * scale, norm)

    def weight_argument(self, signal: Expr) -> Argument:
        """What a weight's denoiser sees. The normal fields that the classes put on a weight add up."""
        variance = sp.Add(*(each.Lambda * each.q_hat for each in self.overlaps))
        stiffness = sp.Add(*(each.Lambda * each.V_hat for each in self.overlaps))
        if self.norm is not None:
            stiffness += self.norm.multiplier
        return Argument(self.m_hat * signal, variance, stiffness)
