"""Derives the two equations that fix the least error of any estimator, in a high-dimensional generalised linear model.

A response depends on its p features x only through the true score u = w0·x/√p. The true weights w0 have a known prior,
so the best estimator is their posterior mean. A model file's `[bayes]` table asks for its limiting error, with δ
samples per feature, as a benchmark for other estimators. That error follows from a root of

    V = E Λ·mmse(1/(q̂Λ)),   q̂ = δ·J(V).

V is the variance of the part of a true score that is not yet learnt, and Λ is a feature's eigenvalue in the covariance.
Each weight is in effect seen through normal noise of the variance 1/(q̂Λ), and mmse is its least mean squared error
under such noise. J is a response's Fisher information about the known part of its score.

The equations say that the "potential" E I(1/(q̂Λ)) + δ·H(V) - q̂V/2 is stationary. Here I is a weight's mutual
information with its noisy value, and H is a response's entropy given the known part of its score.

They are not typed in, but derived from the `FreeEnergy` that also serves convex estimators, with posterior means in
place of proximal maps. That function has six unknowns: the overlaps m (of the estimate with the truth) and q (of the
estimate with itself), V, and their Lagrange multipliers m̂, q̂ and V̂. Under the true prior and likelihood, a draw from
the posterior is exchangeable with the truth (Nishimori's identity). So m = q and m̂ = V̂ = q̂, which leaves V and q̂.
"""

from dataclasses import dataclass
from functools import cached_property

import sympy as sp
from sympy import Expr, Symbol

from derive.designs.gaussian import GaussianDesign
from derive.limits.free_energy import FreeEnergy, PotentialTerm
from derive.posterior.likelihoods import Likelihood
from derive.posterior.notation import SampleEntropy, SampleInformation
from derive.posterior.priors import Prior
from derive.problems import symbols as s
from derive.problems.data import Data
from derive.problems.notation import WeightMean
from derive.problems.response import SingleIndex

NISHIMORI = {s.m: s.q, s.m_hat: s.q_hat, s.V_hat: s.q_hat}


def unobserved_in(data: Data) -> Expr:
    """The variance of the part of the true score that no feature explains."""
    return data.unobserved if isinstance(data, SingleIndex) else sp.S.Zero


def weight_errors(data: Data) -> dict[str, Expr]:
    """The outputs that are means over the estimated weights, in the limit or in a finite trial."""
    square = (s.w - s.w0) ** 2
    return {"mse": WeightMean(square), "excess": WeightMean(s.Lambda * square) + unobserved_in(data)}


@dataclass(frozen=True)
class BayesEquations:
    """The potential and its equations, for some data with their likelihood and their prior.

    The formulas are in V and q̂, and in the functions of `derive.posterior.notation` until `in_laws` is applied.
    """

    data: Data
    likelihood: Likelihood
    prior: Prior

    @property
    def unknown_variance(self) -> Expr:
        """The variance of a sample's true score, given the other samples."""
        return s.V + unobserved_in(self.data)

    @cached_property
    def free_energy(self) -> FreeEnergy:
        """The potential in all six unknowns.

        The estimate's score is m·u/ρ₀ plus a normal part that is independent of the true score u, whose variance is ρ₀.
        """
        design = GaussianDesign(s.m, s.m_hat, s.SHARED)
        scores = design.sample_argument(s.m * s.u / s.rho0, explained=s.m**2 / s.rho0)
        return FreeEnergy(
            design,
            samples=PotentialTerm(self.likelihood, scores._replace(scale=self.unknown_variance), {s.u}, s.delta),
            weights=PotentialTerm(self.prior, design.weight_argument(s.Lambda * s.w0), {s.w0, s.Lambda}),
        )

    def at_the_posterior(self, formula: Expr) -> Expr:
        """The formula with its means over the samples and the weights worked out, and Nishimori's identity applied."""
        return self.free_energy.worked_out(formula).xreplace(NISHIMORI)

    def update(self, unknown: Symbol) -> Expr:
        """What an overlap or a multiplier equals at a stationary point."""
        return self.at_the_posterior(self.free_energy.update(unknown))

    @cached_property
    def potential(self) -> Expr:
        """The potential's value as a function of V and q̂ alone. The equations make q + V a constant."""
        energy = self.free_energy
        of_samples = energy.samples.mean(self.likelihood.mean_envelope(energy.samples.argument))
        of_weights = energy.weights.mean(self.prior.mean_envelope(energy.weights.argument))
        total = (energy.samples.count * of_samples + of_weights + energy.coupling).xreplace(NISHIMORI)
        overlap = self.update(s.q) + self.update(s.V) - s.V
        return sp.expand_mul(total.xreplace({s.q: overlap}))

    def in_laws(self, formula: Expr, unknown: Expr = s.V) -> Expr:
        """The formula with mmse, I, J and H replaced by their means under the data's own prior and likelihood.

        The argument `unknown` is the formula to put in for V, such as E Λ·mmse(1/(q̂Λ)).
        """
        means = {mean: self.prior.in_laws(mean.args[0]) for mean in formula.atoms(WeightMean)}
        known, rest = self.variances(unknown)
        means[SampleInformation(self.unknown_variance)] = self.likelihood.information(known, rest)
        means[SampleEntropy(self.unknown_variance)] = self.likelihood.entropy(known, rest)
        return formula.xreplace({**means, s.V: unknown})

    def variances(self, unknown: Expr) -> tuple[Expr, Expr]:
        """The variances of the learnt part of a true score and of the rest, with the formula `unknown` put in for V.

        The data's `strength` is the variance of the part that the features explain, which is all that can be learnt.
        """
        known = self.data.strength - unknown
        if not unknown.has(s.q_hat):
            known = sp.expand(known)
        return known, self.unknown_variance.xreplace({s.V: unknown})
