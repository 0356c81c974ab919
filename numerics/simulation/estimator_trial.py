"""One trial of any estimator: draw a data set, fit it, and take the means that its outputs ask for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp
from sympy import Expr

from derive.calculus.channel import NORM
from derive.problems import symbols as s
from derive.problems.notation import Entry, Loss, SampleMean, WeightMean, split_off
from derive.problems.setting import Experiment
from numerics.simulation.convex_fit import Losses, Problem, norm_of
from numerics.simulation.designs import draw_design
from numerics.simulation.sampler import COLLAPSED, RECOVERED, Readings, Sampler
from numerics.simulation.separable import Separable, compile_convex
from numerics.simulation.svm_fit import Sample, separating_norm
from numerics.support.float64 import Floats

_LOSS = sp.Dummy("loss", real=True)
_NEXT_TO_NOTHING = 1e-4


@dataclass(frozen=True)
class EstimatorTrial:
    experiment: Experiment
    sampler: Sampler

    def run(self, generator: np.random.Generator) -> Readings | None:
        """None if the data set has no fit."""
        x, y, read = draw_design(self.sampler, generator)
        problem = self._problem(x, y)
        if self._runs_off(problem) or (fit := problem.fit()) is None:
            return None
        arguments, losses = problem.fitted(*fit)
        arrays, readings = read(problem.penalty.snapped(fit[0], problem.units[1]), fit[1])
        arrays |= {s.t: arguments, _LOSS: losses, s.y: y, s.in_class1: (1 + y) / 2, s.in_class0: (1 - y) / 2}
        readings[COLLAPSED] = float(norm_of(fit[0]) < _NEXT_TO_NOTHING * problem.units[1])
        if s.w0 in arrays:
            errors = np.where(np.asarray(arrays.get(s.Lambda, 1.0)) > 0, arrays[s.w] - arrays[s.w0], 0)
            readings[RECOVERED] = float(norm_of(errors) < _NEXT_TO_NOTHING * norm_of(arrays[s.w0]))
        if (readings[COLLAPSED] or readings.get(RECOVERED)) and problem.has_other_fits(fit[0], generator):
            readings |= dict.fromkeys(readings.keys() & {COLLAPSED, RECOVERED}, 0.0)
        means = sp.Tuple(*self.experiment.measures.values()).atoms(SampleMean, WeightMean)
        for mean in sorted(means, key=lambda mean: isinstance(mean, SampleMean)):
            inner = {own: sp.Rational(readings[own]) for own in mean.args[0].atoms(WeightMean)}
            body = mean.args[0].xreplace({Loss(s.t): _LOSS, **inner})
            readings[mean] = float(np.mean(self.sampler.evaluate(body, arrays)))
        return readings

    @cached_property
    def _functions(self) -> tuple[dict[Expr, Callable[..., Separable]], Separable]:
        setting, values = self.experiment.setting, self.sampler.values
        losses = {
            response: compile_convex(loss, values, [response if self._is_random(response) else s.y, NORM])
            for response, loss in setting.convex_losses.items()
        }
        return losses, compile_convex(setting.convex_penalty, values, [])()

    def _problem(self, x: Floats, y: Floats) -> Problem:
        """t = offset + signs·score."""
        setting, sampler, (losses, penalty) = self.experiment.setting, self.sampler, self._functions
        parts = split_off(setting.argument(s.score).xreplace({Entry(s.y): s.y}), s.score)
        offset, signs = (sampler.evaluate(part, {s.y: y}) + np.zeros(len(y)) for part in parts)
        matrix, rows, is_left = signs[:, None] * x / math.sqrt(sampler.features), {}, np.ones(len(y), dtype=bool)
        for response in sorted(losses, key=self._is_random):
            is_own = is_left if self._is_random(response) else is_left & np.isclose(y, sampler.number(response))
            rows[response], is_left = np.flatnonzero(is_own), is_left & ~is_own

        def losses_at(norm: float) -> Losses:
            return [(own, losses[response](y[own], norm)) for response, own in rows.items() if own.size]

        def outer(total: float) -> tuple[float, float]:
            value, slope = (sampler.evaluate(setting.outer.diff(s.L, k), {s.L: np.float64(total)}) for k in (0, 1))
            return float(value), float(slope)

        column = signs if setting.intercept else None
        return Problem(
            losses_at, penalty, offset, matrix, column, setting.has_norm, outer if setting.has_outer else None
        )

    def _is_random(self, response: Expr) -> bool:
        return bool(response.is_Symbol) and response not in self.sampler.values

    @cached_property
    def _needs_overlap(self) -> bool:
        """Whether, with no penalty, the loss has a minimum only if the classes overlap."""
        setting = self.experiment.setting
        is_free = setting.data.classifies and not (setting.has_norm or self.sampler.exactly(setting.penalty).has(s.w))
        return is_free and all(self.sampler.number(f.final_slope()) <= 0 for f in setting.convex_losses.values())

    def _runs_off(self, problem: Problem) -> bool:
        if not self._needs_overlap:
            return False
        labels = np.ones(len(problem.offset)) if problem.column is None else problem.column
        return separating_norm(Sample(labels[:, None] * problem.matrix, labels), problem.column is not None) is not None
