"""Data sets drawn from any data model, as its own `Sampling` describes."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy import Expr, Symbol

from derive.calculus.families import Listed, Normal, PointMass
from derive.calculus.laws import Law
from derive.formulas.trees import put_in
from derive.problems import symbols as s
from derive.problems.data import Sampling
from derive.problems.response import SingleIndex
from derive.problems.sampling import checked_sampling
from derive.problems.setting import Setting
from numerics.evaluation.programs import Backend, compile_expressions
from numerics.simulation.draws import quantiles, stratified
from numerics.support.exact import exact_to_float
from numerics.support.float64 import Floats

Arrays = dict[Symbol, Floats]
Readings = dict[Expr, float]
"""What one trial gives: the parameters, and the quantities that the experiment's measures are made of."""

RECOVERED, COLLAPSED = Symbol("recovered"), Symbol("collapsed")
"""Readings that are 1 if the fitted weights are the true ones, or are zero."""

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
        return checked_sampling(self.setting.data)

    @property
    def class_sizes(self) -> list[int]:
        """Rounded one by one, so that equal shares give equal classes: one extra sample can move the bias."""
        return [round(self.number(share * s.delta * s.p)) for share, _ in self._sampling.classes.cases(s.G)]

    def classes(self) -> Floats:
        return np.repeat([self.number(value) for _, value in self._sampling.classes.cases(s.G)], self.class_sizes)

    def allot(self, generator: np.random.Generator, count: int, shares: Iterable[Expr]) -> NDArray[np.intp]:
        """Which share each of so many belongs to, in order and as exactly as can be."""
        ends = np.cumsum(list(map(self.number, shares)))[:-1]
        return np.searchsorted(ends, (np.arange(count) + generator.random()) / count, side="right")

    def draw(self, generator: np.random.Generator, count: int, law: Law, given: Arrays, chances: Any = None) -> Floats:
        """The law may hold the `given` values. If it does not, its shares and its normals' moments are kept exactly."""
        shares, values = sp.Tuple(*(share for share, _ in law.components)), np.empty(count)
        if shares.has(*given):
            ends = np.cumsum([self.evaluate(share, given) + np.zeros(count) for share in shares], axis=0)
            chosen = (ends[:-1] <= generator.random(count)).sum(axis=0)
        else:
            chosen = self.allot(generator, count, shares)
        for index, family in enumerate(law.families):
            size, own = int((members := chosen == index).sum()), {x: given[x][members] for x in given}
            arguments = [] if isinstance(family, Listed) else [self.evaluate(x, own) for x in family.args]
            if isinstance(family, PointMass | Normal):
                normals = generator.standard_normal(size)
                normals = (normals - normals.mean()) / normals.std() if size > 4 else normals
                values[members] = arguments[0] + (*arguments, 0)[1] * normals
            else:
                values[members] = quantiles(
                    family, arguments, stratified(generator, size) if chances is None else chances
                )
        return values

    def samples(
        self, generator: np.random.Generator, classes: Floats, eigenvalues: Any, truth: Floats
    ) -> tuple[Floats, Floats]:
        """The features, with a row for each sample, and the responses. Each sample may have its own eigenvalues."""
        z = generator.standard_normal((len(classes), self.features)) * np.sqrt(eigenvalues)
        drawn = self._draws(generator, classes)
        x = self.evaluate(self._sampling.feature, {s.z: z, s.w0: truth} | {n: c[:, None] for n, c in drawn.items()})
        return x, self.responses(generator, x @ truth / math.sqrt(self.features), drawn)

    def responses(self, generator: np.random.Generator, scores: Floats, drawn: Arrays | None = None) -> Floats:
        """At the observed part of the true scores."""
        response, data, count = self._sampling.response, self.setting.data, len(scores)
        drawn = self._draws(generator, np.ones(count)) if drawn is None else drawn
        if isinstance(data, SingleIndex) and data.unobserved != 0:
            scores = scores + math.sqrt(self.number(data.unobserved)) * generator.standard_normal(count)
        if isinstance(response, Law):
            return self.draw(generator, count, response, {s.u: scores, **drawn})
        uniform = {s.uniform: generator.random(count)} if response.has(s.uniform) else {}
        return np.asarray(self.evaluate(response, {s.u: scores, **drawn, **uniform}))

    def _draws(self, generator: np.random.Generator, classes: Floats) -> Arrays:
        drawn = {s.true_class: classes}
        for name, law in self._sampling.draws.items():
            drawn[name] = generator.permutation(self.draw(generator, len(classes), law, {}))
        return drawn
