"""Formulas that hold posterior means, at one point of the parameters and many values of q̂."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.families import Listed
from derive.posterior.blurred import Entropy, OfLaw
from derive.posterior.likelihoods import OverResponses, ResponseEntropy
from derive.posterior.priors import OverEigenvalues
from derive.problems import symbols as s
from numerics.evaluation.numbers import Values, numbers, with_error
from numerics.posterior.blurred import LEAST_VARIANCE, Blurred
from numerics.posterior.responses import Responses
from numerics.quadrature.panels import nodes_between
from numerics.support.float64 import UNIT, Floats

FINE, COARSE = 16, 14
"""The degrees of the inner rules. The gap between their results is part of an answer's error."""

_MOST_ELASTICITY = 2


def outermost(formula: Basic) -> list[OfLaw]:
    return [formula] if isinstance(formula, OfLaw) else [x for part in formula.args for x in outermost(part)]


@lru_cache(maxsize=1024)
def _masked(formula: Expr) -> tuple[Expr, dict[OfLaw, Symbol]]:
    names = {mean: Symbol(f"<{place}>", real=True) for place, mean in enumerate(dict.fromkeys(outermost(formula)))}
    return formula.xreplace(names), names


@dataclass(frozen=True)
class Means:
    """Each of the `values` is a number, or an array with so many `rows`."""

    values: Values
    rows: int = 1
    degree: int = FINE
    _known: dict[Expr, tuple[Floats, Floats]] = field(default_factory=dict)

    def __call__(self, formula: Expr) -> tuple[Floats, Floats]:
        """Its values and their errors."""
        if formula.is_infinite or formula.has(sp.nan):
            return np.full(self.rows, float(formula) if formula.is_infinite else np.nan), np.zeros(self.rows)
        if formula not in self._known:
            masked, names = _masked(formula)
            if masked in names.values():
                found = self._mean(formula)
            else:
                inner = {name: self(mean) for mean, name in names.items()}
                errors = {name: UNIT * np.abs(value) for name, value in self.values.items()}
                values = {**self.values, **{name: value for name, (value, _) in inner.items()}}
                found = with_error(masked, values, errors | {name: error for name, (_, error) in inner.items()})
            self._known[formula] = np.broadcast_to(found[0], self.rows), np.broadcast_to(found[1], self.rows)
        return self._known[formula]

    def _mean(self, mean: OfLaw) -> tuple[Floats, Floats]:
        if isinstance(mean, OverEigenvalues):
            inner, weights = self._at_eigenvalues(mean)
            value, error = (part.reshape(self.rows, -1) @ weights for part in inner(mean.args[1]))
            return value, error
        arguments, errors = zip(*map(self, mean.args[1:]), strict=True)
        if isinstance(mean, OverResponses):
            constants = {name: value for name, value in self.values.items() if not np.ndim(value)}
            value, error = Responses(type(mean), mean.law, constants, self.degree).mean(*arguments)
        else:
            value, error = self._blurred(mean).mean(type(mean))
        # An argument that is too small for float64 leaves a mean that has a limit at that limit.
        moved = sum(np.where(x > LEAST_VARIANCE, dx / x, 0) for x, dx in zip(arguments, errors, strict=True))
        size = 1 if isinstance(mean, Entropy | ResponseEntropy) else np.abs(value)
        return value, error + _MOST_ELASTICITY * moved * size

    def _blurred(self, mean: OfLaw) -> Blurred:
        return Blurred(mean.law, self.values, np.maximum(self(mean.args[1])[0], LEAST_VARIANCE), self.degree)

    def _at_eigenvalues(self, mean: OverEigenvalues) -> tuple["Means", Floats]:
        """With each row repeated for each of some eigenvalues, and their weights."""
        (family,) = mean.law.families
        if isinstance(family, Listed):
            listed, *shares = (np.array(column.numbers, dtype=float) for column in family.args)
            nodes, places = np.unique(listed, return_inverse=True)
            weights = np.bincount(places, *shares) / len(listed)
        else:
            lower, upper = numbers(family.args, self.values)
            nodes, weights = nodes_between(np.geomspace(lower, upper, int(np.log(upper / lower)) + 2), self.degree)
            weights = weights / (upper - lower)
        values: dict[Symbol, Any] = {x: np.repeat(y, len(nodes)) if np.ndim(y) else y for x, y in self.values.items()}
        return Means(values | {s.Lambda: np.tile(nodes, self.rows)}, self.rows * len(nodes), self.degree), weights

    def blurred_laws(self, formula: Expr) -> Iterator[Blurred]:
        """Those of its outermost means."""
        for mean in outermost(formula):
            if isinstance(mean, OverEigenvalues):
                yield from self._at_eigenvalues(mean)[0].blurred_laws(mean.args[1])
            elif not isinstance(mean, OverResponses):
                yield self._blurred(mean)
