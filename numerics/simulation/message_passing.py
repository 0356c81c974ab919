"""One trial of a Bayes model: approximate message passing (Rangan, 2011) with the true prior and likelihood."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp
from sympy import Expr, Symbol

from derive.posterior import mixture
from derive.posterior.equations import unobserved_in, weight_errors
from derive.posterior.likelihoods import (
    MAGNITUDE,
    MAGNITUDE_DENSITY,
    SCORE_DENSITY,
    Additive,
    Likelihood,
    has_few_outcomes,
    omega,
    outcomes,
)
from derive.posterior.models import is_plain_mixture, likelihood_in
from derive.posterior.priors import Prior
from derive.problems import symbols as s
from derive.problems.notation import WeightMean
from derive.problems.setting import Experiment
from numerics.evaluation.numbers import numbers
from numerics.posterior.blurred import Blurred
from numerics.posterior.responses import few_outcomes, likelihood
from numerics.simulation.designs import Aligned, draw_aligned
from numerics.simulation.sampler import Arrays, Readings, Sampler
from numerics.support.float64 import Floats
from numerics.support.time_limit import check_deadline

_MOST_STEPS, _DAMPING, _SETTLED = 400, 0.7, 1e-5
_RECOVERED = 1e-12
_FRESH_SAMPLES = 100_000
_GRID = np.linspace(-7, 7, 561)


@dataclass(frozen=True)
class MessagePassingTrial:
    """Outside the hard phase, its errors are the least ones too."""

    experiment: Experiment
    sampler: Sampler
    is_hard: bool

    @cached_property
    def _values(self) -> dict[Symbol, float]:
        return {name: self.sampler.number(name) for name in self.sampler.values}

    @cached_property
    def _likelihood(self) -> Likelihood:
        return likelihood_in(self.experiment.setting.data)

    def run(self, generator: np.random.Generator) -> Readings:
        design = draw_aligned(self.sampler, generator)
        is_mixture = is_plain_mixture(self.experiment.setting.data)
        with np.errstate(all="ignore"):
            found = self._of_mixture(design) if is_mixture else self._of_responses(design, generator)
        least = {name: math.nan if self.is_hard else value for name, value in found.items()}
        found = least | {f"{name}_amp": value for name, value in found.items()}
        return {symbol: found[name] for name, symbol in self.experiment.measures.items()}

    def _denoised(self, design: Aligned, observed: Floats, noise: Floats) -> Floats:
        """Each weight's posterior mean and variance."""
        result = np.empty((2, len(observed)))
        for place, (_, law) in enumerate(Prior(self.experiment.setting.data.covariates).laws):
            if (own := np.flatnonzero(design.blocks == place)).size:
                blurred = Blurred(law, {**self._values, s.Lambda: design.arrays[s.Lambda][own]}, noise[own])
                result[:, own] = np.array(blurred.posterior(observed[own, None], np.arange(own.size))[2:])[..., 0]
        return result

    def _read_off(self, formulas: Mapping[str, Expr], arrays: Arrays) -> dict[str, float]:
        """Formulas in means over the features, at some estimated weights."""
        means = sp.Tuple(*formulas.values()).atoms(WeightMean)
        names = {mean: Symbol(f"<{place}>", real=True) for place, mean in enumerate(sorted(means, key=str))}
        values = {name: np.mean(self.sampler.evaluate(mean.args[0], arrays)) for mean, name in names.items()}
        return {name: float(self.sampler.evaluate(x.xreplace(names), values)) for name, x in formulas.items()}

    def _of_mixture(self, design: Aligned) -> dict[str, float]:
        sampler = self.sampler
        count = len(design.y)
        observed = design.y @ design.x * sampler.features**0.5 / count
        ratio = {s.delta: sp.Rational(count, sampler.features)}
        noise = sampler.evaluate(mixture.SEEN_NOISE.xreplace(ratio), design.arrays)
        # The prior is that of the true weights before their rescaling.
        scale = sampler.number(self.experiment.setting.data.signal_scale)
        means = scale * self._denoised(design, observed / scale, noise / scale**2)[0]
        weights = sampler.evaluate(mixture.PRECISION, design.arrays) * means
        errors = mixture.class_errors(WeightMean(mixture.SCORE_MEAN), WeightMean(mixture.SCORE_VARIANCE))
        return self._read_off(errors, design.arrays | {s.w: weights})

    def _force(self, responses: Floats, fits: Floats, unknown: float) -> Floats:
        """∂ log Z/∂ω for each sample."""
        law, rows = self._likelihood.law, np.arange(len(fits))
        if isinstance(self._likelihood, Additive):
            blurred = Blurred(law, self._values, np.full(len(fits), unknown))
            return -blurred.posterior((responses - fits)[:, None], rows).score[:, 0]
        if has_few_outcomes(law):
            seen = np.abs(responses[:, None] - np.array(list(outcomes(law)), dtype=float)).argmin(axis=1)
            chance, slope = few_outcomes(law, self._values, fits, unknown, 1)[:, seen, rows]
        elif law == MAGNITUDE:
            at = {s.y: responses, omega: fits, s.V: unknown}
            chance, slope = numbers([MAGNITUDE_DENSITY, MAGNITUDE_DENSITY.diff(omega)], at)
        else:
            steps = unknown**0.5 * _GRID
            found = likelihood(law, self._values, responses[:, None], fits[:, None] + steps)
            kernels = numbers([SCORE_DENSITY, SCORE_DENSITY.diff(omega)], {s.u: steps, omega: 0.0, s.V: unknown})
            chance, slope = (found @ kernel for kernel in kernels)
        return np.asarray(np.where(chance > 1e-200, slope / chance, 0))

    def _of_responses(self, design: Aligned, generator: np.random.Generator) -> dict[str, float]:
        data = self.experiment.setting.data
        size, eigenvalues, truth = (
            self.sampler.features,
            np.maximum(design.arrays[s.Lambda], 1e-12),
            design.arrays[s.w0],
        )
        x, hidden, responses = design.x / size**0.5, self.sampler.number(unobserved_in(data)), design.y
        if self._likelihood.is_by_score:
            scores = x @ truth + hidden**0.5 * generator.standard_normal(len(x))
            responses = self.sampler.evaluate(self._likelihood.seen, {s.u: scores})
        vague = np.full(size, 1e4 * np.mean(truth**2))
        weights, variances = self._denoised(design, np.zeros(size), vague)
        if self._likelihood.is_even:  # the start must not be exactly on the root that knows nothing
            weights = weights + 0.05 * np.sqrt(variances) * (truth / np.std(truth) + generator.standard_normal(size))
        forces, smoothed, stiffness, start = np.zeros(len(x)), weights, 0.0, np.mean(eigenvalues * variances)
        unknown = start
        for step in range(_MOST_STEPS):
            check_deadline()
            fits, spread, rate = x @ weights - unknown * forces, unknown + hidden, _DAMPING if step else 1
            below, here, above = (self._force(responses, fits + k * 1e-3 * spread**0.5, spread) for k in (-1, 0, 1))
            forces += rate * (here - forces)
            curvature = max(np.sum(below - above) / (2e-3 * spread**0.5), 0.3 * np.sum(here**2)) / size
            stiffness, smoothed = stiffness + rate * (curvature - stiffness), smoothed + rate * (weights - smoothed)
            noise, before = 1 / (stiffness * eigenvalues), weights
            weights, variances = self._denoised(design, smoothed + noise * (forces @ x), noise)
            unknown += rate * (np.mean(eigenvalues * variances) - unknown)
            moved = np.mean(eigenvalues * (weights - before) ** 2)
            if not unknown > _RECOVERED * start or (step > 20 and moved < _SETTLED**2 * unknown):
                break
        weights = -weights if self._likelihood.is_even and weights @ truth < 0 else weights
        found = self._read_off(weight_errors(data), design.arrays | {s.w: weights})
        if data.classifies:
            both = np.array([weights, truth]) * np.sqrt(eigenvalues / size)
            fits, scores = generator.multivariate_normal([0, 0], both @ both.T, _FRESH_SAMPLES, method="eigh").T
            grid, law = np.linspace(fits.min(), fits.max(), 2001), self._likelihood.law
            beliefs = few_outcomes(law, self._values, grid, max(unknown, 1e-9 * start) + hidden, 0)[0, 0]
            truths = few_outcomes(law, self._values, scores + hidden**0.5 * generator.standard_normal(len(fits)), 0, 0)
            found["error"] = np.mean(np.where(np.interp(fits, grid, beliefs) > 0.5, truths[0, 1], truths[0, 0]))
        return {name: float(value) for name, value in found.items()}
