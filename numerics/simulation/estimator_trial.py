"""One trial of any estimator: draw a data set, fit it, and take the means that its outputs ask for."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from derive.problems import symbols as s
from derive.problems.notation import Entry, SampleMean, WeightMean, split_off
from derive.problems.setting import Experiment
from numerics.simulation.convex_fit import Problem, Separable
from numerics.simulation.sampler import Readings, Sampler
from numerics.simulation.svm_fit import Sample, separating_norm
from numerics.support.float64 import Floats


@dataclass(frozen=True)
class EstimatorTrial:
    experiment: Experiment
    sampler: Sampler

    def run(self, generator: np.random.Generator) -> Readings | None:
        """None if the data set has no fit."""
        sampler, data = self.sampler, self.experiment.setting.data
        eigenvalues, shape = sampler.draw_jointly(generator, sampler.features, data.covariance, data.signal)
        truth = sampler.number(data.signal_scale) * shape
        problem = self._problem(*sampler.samples(generator, sampler.classes(), eigenvalues, truth))
        if self._runs_off(problem) or (fit := problem.fit()) is None:
            return None
        t_unit, w_unit = problem.units
        arguments, weights = (
            problem.loss.snapped(problem.arguments(*fit), t_unit),
            problem.penalty.snapped(fit[0], w_unit),
        )
        fitted = {s.t: arguments, s.w: weights, s.w0: truth, s.shape: shape, s.Lambda: eigenvalues}
        means = sp.Tuple(*self.experiment.measures.values()).atoms(SampleMean, WeightMean)
        return {s.bias: fit[1]} | {mean: float(np.mean(sampler.evaluate(mean.args[0], fitted))) for mean in means}

    @cached_property
    def _functions(self) -> tuple[Separable, Separable]:
        setting, values = self.experiment.setting, self.sampler.values
        return Separable.of(setting.convex_loss, values), Separable.of(setting.convex_penalty, values)

    def _problem(self, x: Floats, y: Floats) -> Problem:
        """t = offset + signs·score."""
        setting, score = self.experiment.setting, sp.Dummy()
        parts = split_off(setting.data.argument(score).xreplace({Entry(s.y): s.y}), score)
        offset, signs = (self.sampler.evaluate(part, {s.y: y}) + np.zeros(len(y)) for part in parts)
        matrix = signs[:, None] * x / math.sqrt(self.sampler.features)
        return Problem(*self._functions, offset, matrix, signs if setting.intercept else None)

    @cached_property
    def _needs_overlap(self) -> bool:
        """Whether, with no penalty, the loss has a minimum only if the classes overlap."""
        setting = self.experiment.setting
        is_free = setting.data.classifies and not self.sampler.exactly(setting.penalty).has(s.w)
        return is_free and self.sampler.number(setting.convex_loss.final_slope()) <= 0

    def _runs_off(self, problem: Problem) -> bool:
        if not self._needs_overlap:
            return False
        labels = np.ones(len(problem.offset)) if problem.column is None else problem.column
        return separating_norm(Sample(labels[:, None] * problem.matrix, labels), problem.column is not None) is not None
