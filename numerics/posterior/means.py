"""Evaluates formulas that contain posterior means, in float64 and with estimated errors.

The Bayes-optimal error of a generalised linear model, with δ samples per feature, comes from a root of two equations:

    V = E Λ·mmse(1/(q̂Λ)),   q̂ = δ·J(V).

Λ is an eigenvalue of the features' covariance, and mmse(v) is the least mean square error of a true weight that is seen
through normal noise of the variance v. V is the variance of the part of the linear predictor that is not yet learnt,
and J is a response's Fisher information about that predictor.

For most priors and likelihoods these means have no closed form, and are left to quadrature as SymPy nodes of the class
`OfLaw`. Such a mean is over the responses (`Responses` evaluates it), over a value seen through normal noise
(`Blurred`), or over Λ. One mean may stand in the argument of another, as V does in J(V), and its error is then carried
through. The scan for roots asks for many values of q̂ at once, one to a row of the arrays.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.families import Listed, Normal, PointMass
from derive.calculus.laws import Law
from derive.posterior.blurred import Entropy, OfLaw
from derive.posterior.likelihoods import OverResponses, ResponseEntropy, has_few_outcomes
from derive.posterior.priors import OverEigenvalues
from derive.problems import symbols as s
from numerics.evaluation.numbers import Values, numbers, with_error
from numerics.posterior.blurred import LEAST_VARIANCE, TOLERANCE, Blurred
from numerics.posterior.interpolation import interpolated
from numerics.posterior.responses import Responses
from numerics.quadrature.panels import nodes_between
from numerics.support.float64 import UNIT, Floats

# The degrees of the fixed Gauss rules inside a mean. The gap between their results is part of an answer's error.
FINE = 16
COARSE = 14
ROUGH = 12
"""This degree goes with a looser tolerance of the adaptive rules. It is for a scan, which needs about eight digits."""
_ROUGH_TOLERANCE = 1e-10
_INTERPOLATION_TOLERANCE = 1e-12

# A relative error in a mean's argument is assumed to move the mean by at most so many times as much. This is an
# allowance for the error estimate, and no proved bound.
_MOST_ELASTICITY = 2


def outermost(formula: Basic) -> list[OfLaw]:
    """The means in a formula that are not inside another."""
    if isinstance(formula, OfLaw):
        return [formula]
    return [mean for part in formula.args for mean in outermost(part)]


@lru_cache(maxsize=1024)
def _masked(formula: Expr) -> tuple[Expr, dict[OfLaw, Symbol]]:
    """The formula with a symbol in place of each outermost mean, and those symbols."""
    names = {mean: Symbol(f"<{place}>", real=True) for place, mean in enumerate(dict.fromkeys(outermost(formula)))}
    return formula.xreplace(names), names


@lru_cache(maxsize=1024)
def _needs(mean: OfLaw) -> tuple[list[Symbol], bool]:
    """The symbols of a mean's law, and whether its quadrature has an inner rule of a fixed degree."""
    symbols = sorted(mean.args[0].free_symbols - {s.u}, key=sp.default_sort_key)
    if isinstance(mean, OverResponses):
        return symbols, not has_few_outcomes(mean.law)
    return symbols, not all(isinstance(family, PointMass | Normal) for family in mean.law.families)


def _hashable(value: Any) -> Hashable:
    return tuple(value.tolist()) if np.ndim(value) else float(value)


@lru_cache(maxsize=256)
def _integral(
    kind: Any, law: Law, given: tuple[tuple[Symbol, Any], ...], arguments: tuple[Any, ...], degree: int
) -> tuple[Floats, Floats]:
    """A mean of this kind and its error, for `given` values of the law's symbols and of the mean's other arguments.

    It is cached, since a table over the noise asks for the same means over the prior at each of its points.
    """
    values = {name: np.array(value)[()] for name, value in given}
    tolerance = _ROUGH_TOLERANCE if degree == ROUGH else TOLERANCE
    if issubclass(kind, OverResponses):
        return Responses(kind, law, values, degree, tolerance).mean(*map(np.array, arguments))
    (noise,) = arguments
    return Blurred(law, values, np.maximum(noise, LEAST_VARIANCE), degree).mean(kind, tolerance)


@dataclass(frozen=True)
class Means:
    """An evaluator of formulas, which remembers its results.

    Each of the symbols' `values` is a number, or an array with so many `rows`. `degree` is that of the inner rules.
    """

    values: Values
    rows: int = 1
    degree: int = FINE
    _known: dict[Expr, tuple[Floats, Floats]] = field(default_factory=dict)

    def __call__(self, formula: Expr) -> tuple[Floats, Floats]:
        """The formula's values and their errors, by row."""
        if formula.is_infinite:
            return np.full(self.rows, float(formula)), np.zeros(self.rows)
        if formula.has(sp.nan):
            return np.full(self.rows, np.nan), np.zeros(self.rows)
        if formula not in self._known:
            value, error = self._mean(formula) if isinstance(formula, OfLaw) else self._around_means(formula)
            self._known[formula] = np.broadcast_to(value, self.rows), np.broadcast_to(error, self.rows)
        return self._known[formula]

    def _around_means(self, formula: Expr) -> tuple[Floats, Floats]:
        """A formula that is not itself a mean, with the errors of its means and the rounding of its symbols."""
        masked, names = _masked(formula)
        values = dict(self.values)
        errors = {name: UNIT * np.abs(value) for name, value in self.values.items()}
        for mean, name in names.items():
            values[name], errors[name] = self(mean)
        return with_error(masked, values, errors)

    def _mean(self, mean: OfLaw) -> tuple[Floats, Floats]:
        """One mean by quadrature. Its error includes that which its arguments bring."""
        if isinstance(mean, OverEigenvalues):
            _, body = mean.args
            inner, weights = self._at_eigenvalues(mean)
            value, error = (part.reshape(self.rows, -1) @ weights for part in inner(body))
            return value, error
        arguments, errors = zip(*map(self, mean.args[1:]), strict=True)
        symbols, has_inner_rule = _needs(mean)
        given = tuple((name, _hashable(self.values[name])) for name in symbols)
        degree = FINE if self.degree == COARSE and not has_inner_rule else self.degree

        def integral(*at: Floats) -> tuple[Floats, Floats]:
            return _integral(mean.func, mean.law, given, tuple(map(_hashable, at)), degree)

        if isinstance(mean, OverResponses) or any(np.ndim(self.values[name]) for name in symbols):
            value, error = integral(*arguments)
        else:
            (noise,) = arguments
            least = 10 * _ROUGH_TOLERANCE if degree == ROUGH else _INTERPOLATION_TOLERANCE
            value, error = interpolated(integral, noise, least)
        # An argument that is too small for float64 adds no error, since the mean has reached its limit there.
        relative = sum(np.where(x > LEAST_VARIANCE, dx / x, 0) for x, dx in zip(arguments, errors, strict=True))
        # An entropy is a logarithm, so a relative change in its argument moves it by an absolute amount.
        size = 1 if isinstance(mean, Entropy | ResponseEntropy) else np.abs(value)
        return value, error + _MOST_ELASTICITY * relative * size

    def _blurred(self, mean: OfLaw) -> Blurred:
        _, variance = mean.args
        noise, _ = self(variance)
        return Blurred(mean.law, self.values, np.maximum(noise, LEAST_VARIANCE), self.degree)

    def _at_eigenvalues(self, mean: OverEigenvalues) -> tuple["Means", Floats]:
        """An evaluator with each row repeated for each node of a rule over Λ, and the weights of that rule."""
        (family,) = mean.law.families
        if isinstance(family, Listed):
            listed, *shares = (np.array(column.numbers, dtype=float) for column in family.args)
            nodes, places = np.unique(listed, return_inverse=True)
            weights = np.bincount(places, *shares) / len(listed)
        else:  # a uniform law, in panels whose ends differ by a factor of at most e
            lower, upper = numbers(family.args, self.values)
            nodes, weights = nodes_between(np.geomspace(lower, upper, int(np.log(upper / lower)) + 2), self.degree)
            weights = weights / (upper - lower)
        values: dict[Symbol, Any] = {x: np.repeat(y, len(nodes)) if np.ndim(y) else y for x, y in self.values.items()}
        return Means(values | {s.Lambda: np.tile(nodes, self.rows)}, self.rows * len(nodes), self.degree), weights

    def blurred_laws(self, formula: Expr) -> Iterator[Blurred]:
        """The laws seen through noise in the formula's outermost means, at each of their eigenvalues."""
        for mean in outermost(formula):
            if isinstance(mean, OverEigenvalues):
                _, body = mean.args
                inner, _ = self._at_eigenvalues(mean)
                yield from inner.blurred_laws(body)
            elif not isinstance(mean, OverResponses):
                yield self._blurred(mean)
