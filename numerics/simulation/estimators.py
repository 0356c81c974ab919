"""One trial of any estimator: draw a data set from its model, fit it, and take the means that its outputs ask for."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp
from sympy import Expr

from derive.calculus.laws import Law
from derive.cgmt import symbols as s
from derive.cgmt.data import Linear, Teacher
from derive.cgmt.operators import SampleMean, WeightMean
from derive.formulas.trees import put_in
from numerics.backends.codegen import Program
from numerics.backends.lambdify import compile_expressions, exact_to_float, lambdify
from numerics.backends.numpy_backend import Floats
from numerics.simulation.convex import Problem, Separable
from numerics.simulation.design import Design, Readings
from numerics.simulation.svm import Sample, separating_norm


@dataclass(frozen=True)
class EstimatorDesign(Design):
    def run(self, generator: np.random.Generator) -> Readings | None:
        data = self.experiment.setting.data
        eigenvalues, shape = self._draw_jointly(generator, self.features, data.covariance, data.signal)
        truth = self._number(data.signal_scale) * shape
        problem = self._problem(generator, eigenvalues, truth)
        fit = None if self._runs_off(problem) else problem.fit()
        if fit is None:
            return None
        arguments, weights = problem.loss.snapped(problem.arguments(*fit)), problem.penalty.snapped(fit[0])
        means, program = self._means
        with np.errstate(all="ignore"):
            bodies = program(arguments, weights, truth, shape, eigenvalues)
        given = {symbol: self._number(symbol) for symbol in self.values}
        return given | {s.bias: fit[1]} | {mean: float(np.mean(body)) for mean, body in zip(means, bodies, strict=True)}

    @cached_property
    def _functions(self) -> tuple[Separable, Separable]:
        setting = self.experiment.setting
        return Separable.of(setting.convex_loss, self.values), Separable.of(setting.convex_penalty, self.values)

    @cached_property
    def _means(self) -> tuple[list[Expr], Program]:
        means = sorted(
            sp.Tuple(*self.experiment.measures.values()).atoms(SampleMean, WeightMean), key=sp.default_sort_key
        )
        bodies = [put_in(mean.args[0], self.values) for mean in means]
        return means, compile_expressions(bodies, [s.t, s.w, s.w0, s.shape, s.Lambda], "numpy")

    def _draw_jointly(self, generator: np.random.Generator, count: int, *laws: Law) -> list[Floats]:
        """Independent laws, with each combination of components in its share and each normal's moments exact."""
        shares = math.prod(np.ix_(*([self._number(part.share) for part in law] for law in laws)))
        cells = np.searchsorted(np.cumsum(shares)[:-1], (np.arange(count) + generator.random()) / count, side="right")
        normals = generator.standard_normal(count)
        for members in (cells == cell for cell in np.unique(cells)):
            if members.sum() > 4:
                normals[members] = (normals[members] - normals[members].mean()) / normals[members].std()
        drawn = []
        for law, chosen in zip(laws, np.unravel_index(cells, np.shape(shares)), strict=True):
            means, deviations = np.array([list(map(self._number, part[1:])) for part in law]).T
            drawn.append(means[chosen] + deviations[chosen] * normals)
        return drawn

    def _problem(self, generator: np.random.Generator, eigenvalues: Floats, truth: Floats) -> Problem:
        setting, root = self.experiment.setting, math.sqrt(self.features)
        data, count = setting.data, sum(self._class_sizes)
        x = generator.standard_normal((count, self.features)) * np.sqrt(eigenvalues)
        offset = np.zeros(count)
        if isinstance(data, Linear):
            offset, signs = x @ truth / root + self._draw_jointly(generator, count, data.noise)[0], -np.ones(count)
        elif isinstance(data, Teacher):
            chance = lambdify(put_in(data.link, self.values), [s.u])(x @ truth / root)
            signs = np.where(generator.random(count) < chance, 1.0, -1.0)
        else:
            signs = np.repeat([1.0, -1.0], self._class_sizes)
            x = signs[:, None] * truth / root + self._number(s.sigma) * x
        return Problem(*self._functions, offset, signs[:, None] * x / root, signs if setting.intercept else None)

    @cached_property
    def _needs_overlap(self) -> bool:
        """Whether, with no penalty, the loss has a minimum only if the classes overlap."""
        setting = self.experiment.setting
        if not setting.data.classifies or put_in(setting.penalty, self.values).has(s.w):
            return False
        return bool(exact_to_float(put_in(setting.convex_loss.final_slope(), self.values)) <= 0)

    def _runs_off(self, problem: Problem) -> bool:
        if not self._needs_overlap:
            return False
        labels = np.ones(len(problem.offset)) if problem.column is None else problem.column
        return separating_norm(Sample(labels[:, None] * problem.matrix, labels), problem.column is not None) is not None
