"""One trial of a Bayes model: approximate message passing (Rangan, 2011) with the true prior and likelihood."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import ndtr
from sympy import Symbol

from derive.posterior.channels import MAGNITUDE, MAGNITUDE_DENSITY, Additive, Channel, has_few_outcomes, omega, outcomes
from derive.posterior.models import channel_in
from derive.posterior.priors import Prior
from derive.problems import symbols as s
from derive.problems.mixture import Mixture
from derive.problems.response import SingleIndex
from derive.problems.setting import Experiment
from numerics.evaluation.numbers import numbers
from numerics.posterior.blurred import Blurred
from numerics.posterior.responses import few_outcomes, likelihood
from numerics.simulation.designs import Aligned, draw_aligned
from numerics.simulation.sampler import Readings, Sampler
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
    def _channel(self) -> Channel:
        return channel_in(self.experiment.setting.data)

    def run(self, generator: np.random.Generator) -> Readings:
        design, is_mixture = draw_aligned(self.sampler, generator), isinstance(self.experiment.setting.data, Mixture)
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

    def _of_mixture(self, design: Aligned) -> dict[str, float]:
        number, eigenvalues, count = self.sampler.number, design.arrays[s.Lambda], len(design.y)
        scale, sigma, share = number(self.experiment.setting.data.signal_scale), number(s.sigma), number(s.pi1)
        size, truth = self.sampler.features, design.arrays[s.w0]
        observed, noise = design.y @ design.x * size**0.5 / count, sigma**2 * eigenvalues * size / count
        weights = scale * self._denoised(design, observed / scale, noise / scale**2)[0] / (sigma**2 * eigenvalues)
        mean, deviation = np.mean(weights * truth), sigma * np.mean(eigenvalues * weights**2) ** 0.5
        errors = ndtr(-(mean + np.array([-1, 1]) * math.log(share / (1 - share)) / 2) / deviation)
        return {"error": errors @ [1 - share, share], "error0": errors[0], "error1": errors[1]}

    def _force(self, responses: Floats, fits: Floats, unknown: float) -> Floats:
        """∂ log Z/∂ω for each sample."""
        law, rows = self._channel.law, np.arange(len(fits))
        if isinstance(self._channel, Additive):
            blurred = Blurred(law, self._values, np.full(len(fits), unknown))
            return -blurred.posterior((responses - fits)[:, None], rows).score[:, 0]
        if has_few_outcomes(law):
            seen = np.abs(responses[:, None] - np.array(list(outcomes(law)), dtype=float)).argmin(axis=1)
            chance, slope = few_outcomes(law, self._values, fits, unknown, 1)[:, seen, rows]
        elif law == MAGNITUDE:
            at = {s.y: responses, omega: fits, s.V: unknown}
            chance, slope = numbers([MAGNITUDE_DENSITY, MAGNITUDE_DENSITY.diff(omega)], at)
        else:
            found = likelihood(law, self._values, responses[:, None], fits[:, None] + unknown**0.5 * _GRID)
            chance, slope = (found @ (np.exp(-(_GRID**2) / 2) * x) for x in (1, _GRID / unknown**0.5))
        return np.asarray(np.where(chance > 1e-200, slope / chance, 0))

    def _of_responses(self, design: Aligned, generator: np.random.Generator) -> dict[str, float]:
        data = self.experiment.setting.data
        assert isinstance(data, SingleIndex)
        size, eigenvalues, truth = (
            self.sampler.features,
            np.maximum(design.arrays[s.Lambda], 1e-12),
            design.arrays[s.w0],
        )
        x, hidden, responses = design.x / size**0.5, self.sampler.number(data.unobserved), design.y
        if self._channel.is_by_score:
            responses = x @ truth + hidden**0.5 * generator.standard_normal(len(x))
            responses = np.abs(responses) if self._channel.law == MAGNITUDE else responses
        vague = np.full(size, 1e4 * np.mean(truth**2))
        weights, variances = self._denoised(design, np.zeros(size), vague)
        if self._channel.is_even:  # the start must not be exactly on the root that knows nothing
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
        weights = -weights if self._channel.is_even and weights @ truth < 0 else weights
        found = {
            "mse": np.mean((weights - truth) ** 2),
            "excess": np.mean(eigenvalues * (weights - truth) ** 2) + hidden,
        }
        if data.classifies:
            both = np.array([weights, truth]) * np.sqrt(eigenvalues / size)
            fits, scores = generator.multivariate_normal([0, 0], both @ both.T, _FRESH_SAMPLES, method="eigh").T
            grid, law = np.linspace(fits.min(), fits.max(), 2001), self._channel.law
            beliefs = few_outcomes(law, self._values, grid, max(unknown, 1e-9 * start) + hidden, 0)[0, 0]
            truths = few_outcomes(law, self._values, scores + hidden**0.5 * generator.standard_normal(len(fits)), 0, 0)
            found["error"] = np.mean(np.where(np.interp(fits, grid, beliefs) > 0.5, truths[0, 1], truths[0, 0]))
        return {name: float(value) for name, value in found.items()}
