"""Data sets drawn from any data model, as its own `Sampling` describes."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.laws import Family, Law, Normal, PointMass
from derive.formulas.trees import put_in
from derive.problems import symbols as s
from derive.problems.data import Sampling
from derive.problems.setting import Setting
from numerics.evaluation.programs import Backend, compile_expressions
from numerics.support.exact import exact_to_float
from numerics.support.float64 import Floats

Readings = dict[Expr, float]
"""What one trial gives: the parameters, and the quantities that the experiment's measures are made of."""

_compiled = lru_cache(maxsize=256)(compile_expressions)


@dataclass(frozen=True)
class Sampler:
    setting: Setting
    values: dict[Symbol, Expr]
    features: int

    def exactly(self, formula: Expr) -> Expr:
        return put_in(self.setting.in_parameters(sp.S(formula)), {**self.values, s.p: sp.Integer(self.features)})

    def number(self, formula: Expr) -> float:
        return exact_to_float(self.exactly(formula))

    def evaluate(self, formula: Expr, arrays: dict[Symbol, Any]) -> Any:
        with np.errstate(all="ignore"):
            return _compiled((self.exactly(formula),), tuple(arrays), Backend.NUMPY)(*arrays.values())[0]

    @cached_property
    def _sampling(self) -> Sampling:
        return self.setting.data.sampling()

    @property
    def class_sizes(self) -> list[int]:
        """Rounded one by one, so that equal shares give equal classes: one extra sample can move the bias."""
        return [round(self.number(share * s.delta * s.p)) for share, _ in self._sampling.classes.cases(s.G)]

    def classes(self) -> Floats:
        return np.repeat([self.number(value) for _, value in self._sampling.classes.cases(s.G)], self.class_sizes)

    def draw_jointly(self, generator: np.random.Generator, count: int, *laws: Law) -> list[Floats]:
        """Independent laws, with each combination of components in its share and each normal's moments exact."""
        shares = math.prod(np.ix_(*([self.number(share) for share, _ in law.components] for law in laws)))
        cells = np.searchsorted(np.cumsum(shares)[:-1], (np.arange(count) + generator.random()) / count, side="right")
        normals = generator.standard_normal(count)
        for members in (cells == cell for cell in np.unique(cells)):
            if members.sum() > 4:
                normals[members] = (normals[members] - normals[members].mean()) / normals[members].std()
        drawn = np.empty((len(laws), count))
        for values, law, chosen in zip(drawn, laws, np.unravel_index(cells, np.shape(shares)), strict=True):
            for index, (_, family) in enumerate(law.components):
                values[chosen == index] = self._draw(generator, family, normals[chosen == index])
        return list(drawn)

    def _draw(self, generator: np.random.Generator, family: Family, normals: Floats) -> Any:
        """Any other family is drawn at one quantile from each of as many equal strata, in a random order."""
        if isinstance(family, PointMass | Normal):
            return self.number(family.args[0]) + self.number((*family.args, 0)[1]) * normals
        chances = (generator.permutation(len(normals)) + generator.random(len(normals))) / len(normals)
        values, *weights = (np.array(column.numbers, dtype=float) for column in family.args)
        return np.quantile(values, chances, method="inverted_cdf", weights=weights[0] if weights else None)

    def samples(
        self, generator: np.random.Generator, classes: Floats, eigenvalues: Any, truth: Floats
    ) -> tuple[Floats, Floats]:
        """The features, with a row for each sample, and the responses."""
        sampling, count = self._sampling, len(classes)
        z, drawn = generator.standard_normal((count, self.features)) * np.sqrt(eigenvalues), {s.true_class: classes}
        for name, law in sampling.draws.items():
            (drawn[name],) = self.draw_jointly(generator, count, law)
            if len(drawn) > 2 or len(self.class_sizes) > 1:  # each comes in order of its components
                generator.shuffle(drawn[name])
        x = self.evaluate(sampling.feature, {s.z: z, s.w0: truth} | {n: column[:, None] for n, column in drawn.items()})
        if sampling.response.has(s.uniform):
            drawn[s.uniform] = generator.random(count)
        return x, self.evaluate(sampling.response, {s.u: x @ truth / math.sqrt(self.features), **drawn})
