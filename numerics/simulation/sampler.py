"""Draws the samples of a finite data set from any data model, for a simulation.

A simulation fits an estimator to such data sets, to check its derived high-dimensional limit. A data set has p features
and delta·p samples. A data model describes one sample in its `Sampling`: the law of its class, any further random draws
such as noise, a formula for each feature, and a formula or a law for the response y. Those may use the true weights w0,
a normal vector z, and the true score u = x·w0/√p. For linear regression, x = z and y = u + noise.

Where it can, the sampler keeps the proportions (`shares`) of classes and of mixture components, and the moments of
normal laws, exact instead of random. That does not change the limit, and it makes the trials vary less.
"""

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
"""The values of some symbols, at each sample or at each weight."""

Readings = dict[Expr, float]
"""What one trial gives, by symbol: the parameters, and the numbers from which the outputs are computed."""

# Readings that are 1 if the fitted weights are the true ones, and if they are zero.
RECOVERED = Symbol("recovered")
COLLAPSED = Symbol("collapsed")
# A reading that is 1 if the solver cannot tell the fitted weights from the true ones.
BLURRED = Symbol("blurred")

_FEWEST_TO_STANDARDISE = 5
_compiled = lru_cache(maxsize=256)(compile_expressions)


@dataclass(frozen=True)
class DataSampler:
    """A problem's data model, at exact `values` of its parameters and with a finite number of `features`."""

    setting: Setting
    values: dict[Symbol, Expr]
    features: int

    def exactly(self, formula: Expr) -> Expr:
        """A formula with the parameters' values and the number of features put in."""
        return put_in(self.setting.in_parameters(sp.S(formula)), {**self.values, s.p: sp.Integer(self.features)})

    def number(self, formula: Expr) -> float:
        return exact_to_float(self.exactly(formula))

    def evaluate(self, formula: Expr, arrays: dict[Symbol, Any]) -> Any:
        """A formula in float64, elementwise at the arrays of its remaining symbols."""
        with np.errstate(all="ignore"):
            function = _compiled((self.exactly(formula),), tuple(arrays), Backend.NUMPY)
            return function(*arrays.values())[0]

    @cached_property
    def _sampling(self) -> Sampling:
        return checked_sampling(self.setting.data)

    @property
    def class_sizes(self) -> list[int]:
        """The number of samples in each class.

        Each is rounded on its own, so that equal shares give equal classes: one extra sample can move the intercept.
        """
        return [round(self.number(share * s.delta * s.p)) for share, _ in self._sampling.classes.cases(s.G)]

    def classes(self) -> Floats:
        """The class of each sample, with each class's samples together."""
        return np.repeat([self.number(value) for _, value in self._sampling.classes.cases(s.G)], self.class_sizes)

    def allot(self, generator: np.random.Generator, count: int, shares: Iterable[Expr]) -> NDArray[np.intp]:
        """Divide `count` items, in order, among groups with these shares, and return each item's group.

        Ten items with the shares 0.25 and 0.75 get two or three of group 0, at random, and then the rest of group 1.
        """
        ends = np.cumsum(list(map(self.number, shares)))[:-1]
        evenly_spaced = (np.arange(count) + generator.random()) / count
        return np.searchsorted(ends, evenly_spaced, side="right")

    def draw(self, generator: np.random.Generator, count: int, law: Law, given: Arrays, chances: Any = None) -> Floats:
        """`count` values from a law, which is a mixture of families and may depend on the `given` arrays.

        A family that is neither normal nor a point mass is drawn through its quantile function. `chances` has the
        probabilities to put into it; by default they are new stratified uniform draws.
        """
        component_of = self._components(generator, count, law, given)
        values = np.empty(count)
        for component, family in enumerate(law.families):
            members = component_of == component
            size = int(members.sum())
            arguments = []
            if not isinstance(family, Listed):
                of_members = {symbol: array[members] for symbol, array in given.items()}
                arguments = [self.evaluate(argument, of_members) for argument in family.args]
            if isinstance(family, PointMass | Normal):
                mean = arguments[0]
                deviation = arguments[1] if isinstance(family, Normal) else 0
                values[members] = mean + deviation * _standardised_normals(generator, size)
            else:
                own_chances = stratified(generator, size) if chances is None else chances
                values[members] = quantiles(family, arguments, own_chances)
        return values

    def _components(self, generator: np.random.Generator, count: int, law: Law, given: Arrays) -> Any:
        """The component of a mixture that each value is from: random only if the shares depend on what is `given`."""
        shares = sp.Tuple(*(share for share, _ in law.components))
        if not shares.has(*given):
            return self.allot(generator, count, shares)
        ends = np.cumsum([self.evaluate(share, given) + np.zeros(count) for share in shares], axis=0)
        return (ends[:-1] <= generator.random(count)).sum(axis=0)

    def samples(
        self, generator: np.random.Generator, classes: Floats, eigenvalues: Any, truth: Floats
    ) -> tuple[Floats, Floats]:
        """The features, with a row for each sample, and the responses, for the true weights `truth`.

        The `eigenvalues` are the variances of the features' normal parts. Each sample may have its own.
        """
        z = generator.standard_normal((len(classes), self.features)) * np.sqrt(eigenvalues)
        drawn = self._draws(generator, classes)
        as_columns = {symbol: values[:, None] for symbol, values in drawn.items()}
        x = self.evaluate(self._sampling.feature, {s.z: z, s.w0: truth} | as_columns)
        scores = x @ truth / math.sqrt(self.features)
        return x, self.responses(generator, scores, drawn)

    def responses(self, generator: np.random.Generator, scores: Floats, drawn: Arrays | None = None) -> Floats:
        """The responses at some true scores. If part of the score comes from unobserved features, it is added here."""
        response = self._sampling.response
        data = self.setting.data
        count = len(scores)
        if drawn is None:
            drawn = self._draws(generator, np.ones(count))
        if isinstance(data, SingleIndex) and data.unobserved != 0:
            scores = scores + math.sqrt(self.number(data.unobserved)) * generator.standard_normal(count)
        arrays = {s.u: scores, **drawn}
        if isinstance(response, Law):
            return self.draw(generator, count, response, arrays)
        if response.has(s.uniform):
            arrays[s.uniform] = generator.random(count)
        return np.asarray(self.evaluate(response, arrays))

    def _draws(self, generator: np.random.Generator, classes: Floats) -> Arrays:
        """Each sample's class and further draws. Those are shuffled, since `draw` gives a mixture's values in order."""
        drawn = {s.true_class: classes}
        for name, law in self._sampling.draws.items():
            drawn[name] = generator.permutation(self.draw(generator, len(classes), law, {}))
        return drawn


def _standardised_normals(generator: np.random.Generator, count: int) -> Floats:
    """Normal draws whose mean is exactly 0 and whose variance is exactly 1, unless they are very few."""
    normals = generator.standard_normal(count)
    if count < _FEWEST_TO_STANDARDISE:
        return normals
    return np.asarray((normals - normals.mean()) / normals.std())
