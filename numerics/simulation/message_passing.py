"""One trial of a Bayes model: approximate message passing (AMP; Rangan, 2011) with the true prior and likelihood.

A Bayes model predicts the least error that any estimator can reach in the high-dimensional limit, which is that of the
posterior mean. The command `simulate` checks the prediction by trials: each draws a data set, estimates the weights and
measures the errors.

The exact posterior mean of the weights cannot be computed on a large data set, but AMP reaches it in the limit, except
in the "hard" phase, where it stops at a worse fixed point. A sample's true score is x·w0/√p, for p features and the
true weights w0, and its response y has a known law P given that score. With the features X (over √p), their eigenvalues
Λ and the current estimate w, a step is

    ω = X·w - V·g                       the fitted scores, less the Onsager term
    g = ∂ log Z/∂ω                      each sample's force, where Z = E P(y | ω + √V·S) for a standard normal S
    A = -Σ ∂g/∂ω / p                    the stiffness
    r = w + Xᵀg/(AΛ)                    the true weights, as if seen through normal noise of variance 1/(AΛ)
    w, v = the posterior mean and variance of each weight, given r
    V = mean(Λ·v)                       the variance of the part of a score that is still unknown

In `_iterate`, ω is `fits`, g is `forces`, A is `stiffness`, 1/(AΛ) is `noise` and V is `unknown`. The steps are damped.
Two labelled Gaussian classes need no iteration: the mean of y·x already plays the part of r.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr, Symbol

from derive.posterior import mixture
from derive.posterior.equations import unobserved_in, weight_errors
from derive.posterior.likelihoods import (
    Additive,
    Likelihood,
    has_few_outcomes,
    magnitude,
    magnitude_density,
    omega,
    outcomes,
    score_density,
)
from derive.posterior.models import is_plain_mixture, likelihood_in
from derive.posterior.priors import Prior
from derive.problems import symbols as s
from derive.problems.notation import WeightMean
from derive.problems.setting import Experiment
from numerics.evaluation.numbers import numbers
from numerics.posterior.blurred import Blurred
from numerics.posterior.responses import few_outcomes, likelihood
from numerics.simulation.designs import Aligned, bytes_with_design, draw_aligned
from numerics.simulation.interpolation import interpolated
from numerics.simulation.memory import FLOAT_BYTES
from numerics.simulation.sampler import Arrays, DataSampler, Readings
from numerics.support.float64 import Floats
from numerics.support.time_limit import check_deadline

# These are chosen values, not derived bounds.
_MOST_STEPS = 400
_UNTESTED_STEPS = 20  # from a start that knows almost nothing, the first steps are small without having converged
_LEARNED = 0.9  # once V is below this fraction of its starting value, the steps are tested all the same
_DAMPING = 0.7  # the fraction of each update that is taken
_SETTLED = 1e-5  # the size of a step, relative to the posterior deviation, at which the iteration stops
_RECOVERED = 1e-12  # the fraction of its starting value at which V counts as 0
_DIFFERENCE_STEP = 1e-3  # in ω, relative to the deviation of the score
_LEAST_EIGENVALUE = 1e-12
_LEAST_CHANCE = 1e-200  # a smaller likelihood Z is too near underflow to divide by, and its force is taken as 0
_FRESH_SAMPLES = 100_000
_NUMBERS_IN_A_MEAN = 3000  # about how many are held for each sample or weight, where a quadrature is needed
_NORMAL_GRID = np.linspace(-7, 7, 561)  # for means over a standard normal


@dataclass(frozen=True)
class MessagePassingTrial:
    """The trial of a Bayes model at one point of its parameters. `is_hard` says whether that is in the hard phase."""

    experiment: Experiment
    sampler: DataSampler
    is_hard: bool

    @cached_property
    def _values(self) -> dict[Symbol, float]:
        return {name: self.sampler.number(name) for name in self.sampler.values}

    @cached_property
    def _likelihood(self) -> Likelihood:
        return likelihood_in(self.experiment.setting.data)

    @cached_property
    def _outcomes(self) -> Floats:
        """The values of a response that has few."""
        return np.array(list(outcomes(self._likelihood.law)), dtype=float)

    def run(self, generator: np.random.Generator) -> Readings:
        """Draw one data set, and return the errors of AMP's estimate on it.

        Each error is given twice: as `error_amp`, say, and as `error`, the least that any method can reach. In the hard
        phase AMP does not reach the least, so the second is nan.
        """
        # The data are drawn along the covariance's eigenvectors, so the features are independent with variances Λ.
        design = draw_aligned(self.sampler, generator)
        with np.errstate(all="ignore"):
            if is_plain_mixture(self.experiment.setting.data):
                errors = self._errors_for_mixture(design)
            else:
                errors = self._errors_for_responses(design, generator)
        least = dict.fromkeys(errors, math.nan) if self.is_hard else errors
        found = least | {f"{name}_amp": value for name, value in errors.items()}
        return {symbol: found[name] for name, symbol in self.experiment.measures.items()}

    def bytes_needed(self) -> float:
        """The most memory that a trial takes: two copies of the features, and the nodes of the means over a score."""
        samples = sum(self.sampler.class_sizes)
        features = self.sampler.features
        numbers_held = 2 * samples * features + _NUMBERS_IN_A_MEAN * (samples + features)
        return bytes_with_design(self.sampler, FLOAT_BYTES * numbers_held)

    def _denoised(self, design: Aligned, observed: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """Each weight's posterior mean and variance, when it is `observed` with normal `noise` of that variance."""
        means, variances = np.empty((2, len(observed)))
        # Each block of features has its own prior, and `Blurred` is that prior convolved with the normal noise.
        for block, (_, law) in enumerate(Prior(self.experiment.setting.data.covariates).laws):
            members = np.flatnonzero(design.blocks == block)
            if not members.size:
                continue
            blurred = Blurred(law, {**self._values, s.Lambda: design.arrays[s.Lambda][members]}, noise[members])
            posterior = blurred.posterior(observed[members, None], np.arange(members.size))
            means[members] = posterior.mean[:, 0]
            variances[members] = posterior.variance[:, 0]
        return means, variances

    def _read_off(self, formulas: Mapping[str, Expr], arrays: Arrays) -> dict[str, float]:
        """The values of formulas that are made of means over the features, at the arrays for those features."""
        means = sp.Tuple(*formulas.values()).atoms(WeightMean)
        symbols = {mean: Symbol(f"<{place}>", real=True) for place, mean in enumerate(sorted(means, key=str))}
        values = {symbol: np.mean(self.sampler.evaluate(mean.args[0], arrays)) for mean, symbol in symbols.items()}
        return {
            name: float(self.sampler.evaluate(formula.xreplace(symbols), values)) for name, formula in formulas.items()
        }

    def _errors_for_mixture(self, design: Aligned) -> dict[str, float]:
        """The error rates of the best rule for two labelled Gaussian classes.

        The mean of √p·y·x is w0 plus normal noise of variance sigma²Λ/delta, for delta samples per feature. The best
        rule's weights are the posterior mean of w0 given that, divided by sigma²Λ.
        """
        sampler = self.sampler
        count = len(design.y)
        observed = design.y @ design.x * sampler.features**0.5 / count
        ratio = {s.delta: sp.Rational(count, sampler.features)}
        noise = sampler.evaluate(mixture.seen_noise().xreplace(ratio), design.arrays)
        # The prior is that of the true weights before their rescaling.
        scale = sampler.number(self.experiment.setting.data.signal_scale)
        unscaled_means, _ = self._denoised(design, observed / scale, noise / scale**2)
        weights = sampler.evaluate(mixture.precision(), design.arrays) * (scale * unscaled_means)
        errors = mixture.class_errors(*map(WeightMean, mixture.score_moments()))
        return self._read_off(errors, design.arrays | {s.w: weights})

    def _errors_for_responses(self, design: Aligned, generator: np.random.Generator) -> dict[str, float]:
        """The errors of AMP's estimate, for responses that depend on a true score."""
        data = self.experiment.setting.data
        features = self.sampler.features
        truth = design.arrays[s.w0]
        x = design.x / features**0.5
        responses = design.y
        if self._likelihood.is_by_score:  # y determines the true score u or |u|, and `seen` stands in for y
            scores = x @ truth + self._hidden_variance**0.5 * generator.standard_normal(len(x))
            responses = self.sampler.evaluate(self._likelihood.seen, {s.u: scores})

        weights, prior_unknown = self._start(design, generator)
        weights, unknown = self._iterate(design, x, responses, weights, prior_unknown)
        if self._likelihood.is_even and weights @ truth < 0:  # the data cannot tell the sign
            weights = -weights
        errors = self._read_off(weight_errors(data), design.arrays | {s.w: weights})
        if data.classifies:
            unknown = max(unknown, 1e-9 * prior_unknown)  # V may have reached 0, and the test needs a positive one
            errors["error"] = self._test_error(design, weights, unknown, generator)
        return errors

    @cached_property
    def _hidden_variance(self) -> float:
        """The variance of the part of the true score that comes from unobserved features."""
        return self.sampler.number(unobserved_in(self.experiment.setting.data))

    def _start(self, design: Aligned, generator: np.random.Generator) -> tuple[Floats, Any]:
        """The first w and V. They are the prior's, which is the posterior under a vast noise."""
        features = self.sampler.features
        truth = design.arrays[s.w0]
        vast_noise = np.full(features, 1e4 * np.mean(truth**2))
        weights, variances = self._denoised(design, np.zeros(features), vast_noise)
        if self._likelihood.is_even:
            # Scores u and -u give the same law of y, so knowing nothing is a fixed point. The start therefore gets a
            # noisy hint of the truth, whose size is a chosen 5% of the prior's deviation.
            hint = truth / np.std(truth) + generator.standard_normal(features)
            weights = weights + 0.05 * np.sqrt(variances) * hint
        return weights, np.mean(_eigenvalues(design) * variances)

    def _iterate(
        self, design: Aligned, x: Floats, responses: Floats, weights: Floats, prior_unknown: float
    ) -> tuple[Floats, float]:
        """Run AMP from the starting w and V, and return their last values."""
        eigenvalues = _eigenvalues(design)
        unknown = prior_unknown
        forces = np.zeros(len(x))
        damped_weights = weights
        stiffness = 0.0
        for step in range(_MOST_STEPS):
            check_deadline()
            rate = 1 if step == 0 else _DAMPING
            # The samples' side.
            fits = x @ weights - unknown * forces
            new_forces, new_stiffness = self._forces_and_stiffness(responses, fits, unknown + self._hidden_variance)
            forces += rate * (new_forces - forces)
            stiffness = stiffness + rate * (new_stiffness - stiffness)
            # The weights' side.
            damped_weights = damped_weights + rate * (weights - damped_weights)
            noise = 1 / (stiffness * eigenvalues)
            before = weights
            weights, variances = self._denoised(design, damped_weights + noise * (forces @ x), noise)
            unknown += rate * (np.mean(eigenvalues * variances) - unknown)

            moved = np.mean(eigenvalues * (weights - before) ** 2)
            is_recovered = not unknown > _RECOVERED * prior_unknown  # a nan also ends the iteration
            has_left_the_start = step > _UNTESTED_STEPS or unknown < _LEARNED * prior_unknown
            has_settled = has_left_the_start and moved < _SETTLED**2 * unknown
            if is_recovered or has_settled:
                break
        return weights, unknown

    def _forces_and_stiffness(self, responses: Floats, fits: Floats, variance: float) -> tuple[Floats, Any]:
        """Each sample's force g, and the stiffness A, for a score of that variance about ω."""
        if isinstance(self._likelihood, Additive):  # g depends only on ω - y, so all the samples share one function
            fits = fits - responses
            responses = np.zeros(len(fits))
        forces, slopes = interpolated(lambda rows: self._forces(responses[rows], fits[rows], variance), fits, responses)
        curvature = -np.sum(slopes)
        # On average the curvature equals Σ g², but on one data set it may be negative. So it is kept above 0.3·Σ g²,
        # where 0.3 is a heuristic factor.
        return forces, max(curvature, 0.3 * np.sum(forces**2)) / self.sampler.features

    def _forces(self, responses: Floats, fits: Floats, variance: float) -> Floats:
        """g = ∂ log Z/∂ω and ∂g/∂ω, as two rows: in closed form where there is one, and else by a sum over a grid.

        Below, `chance` is Z, and `slope` and `bend` are its derivatives in ω. With additive noise, Z is the density of
        y - ω. The `score` of that is the slope of its log density, and a central difference gives ∂g/∂ω.
        """
        law = self._likelihood.law
        rows = np.arange(len(fits))
        if isinstance(self._likelihood, Additive):
            step = _DIFFERENCE_STEP * variance**0.5
            blurred = Blurred(law, self._values, np.full(len(fits), variance))
            below, middle, above = blurred.posterior((responses - fits)[:, None] + [-step, 0, step], rows).score.T
            return np.array([-middle, (above - below) / (2 * step)])
        if has_few_outcomes(law):
            outcome_seen = np.abs(responses[:, None] - self._outcomes).argmin(axis=1)
            chance, slope, bend = few_outcomes(law, self._values, fits, variance, 2)[:, outcome_seen, rows]
        elif law == magnitude():
            chance, slope, bend = numbers(
                _with_slopes(magnitude_density()), {s.y: responses, omega: fits, s.V: variance}
            )
        else:
            offsets = variance**0.5 * _NORMAL_GRID
            likelihoods = likelihood(law, self._values, responses[:, None], fits[:, None] + offsets)
            densities = numbers(_with_slopes(score_density()), {s.u: offsets, omega: 0.0, s.V: variance})
            chance, slope, bend = np.array(densities) @ likelihoods.T
        forces = slope / chance
        return np.asarray(np.where(chance > _LEAST_CHANCE, [forces, bend / chance - forces**2], 0))

    def _test_error(self, design: Aligned, weights: Floats, unknown: float, generator: np.random.Generator) -> float:
        """The probability that a fresh sample's label is not the likelier of the two, given its fitted score."""
        law = self._likelihood.law
        # A fresh sample meets the weights only through its fitted and true scores, which are jointly normal.
        both = np.array([weights, design.arrays[s.w0]]) * np.sqrt(_eigenvalues(design) / self.sampler.features)
        fits, scores = generator.multivariate_normal([0, 0], both @ both.T, _FRESH_SAMPLES, method="eigh").T
        scores = scores + self._hidden_variance**0.5 * generator.standard_normal(len(fits))
        # The posterior probability of the first label is computed on a grid of fitted scores, and interpolated.
        grid = np.linspace(fits.min(), fits.max(), 2001)
        belief_in_first = few_outcomes(law, self._values, grid, unknown + self._hidden_variance, 0)[0, 0]
        predicts_first = np.interp(fits, grid, belief_in_first) > 0.5
        true_chances = few_outcomes(law, self._values, scores, 0, 0)[0]
        return float(np.mean(np.where(predicts_first, true_chances[1], true_chances[0])))


@cache
def _with_slopes(density: Expr) -> list[Expr]:
    """A density, and its first two derivatives in ω."""
    return [density.diff(omega, order) for order in range(3)]


def _eigenvalues(design: Aligned) -> Floats:
    """Λ for each feature, kept positive so that it can divide."""
    return np.maximum(design.arrays[s.Lambda], _LEAST_EIGENVALUE)
