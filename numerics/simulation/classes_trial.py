"""One trial of K classes: a real least-squares or multinomial fit, judged on fresh samples."""

import warnings
from dataclasses import dataclass

import numpy as np
from sympy import Expr, Symbol

from derive.classes import equations as k
from derive.classes.problem import Classes, ClassLoss
from derive.errors import InputError
from derive.problems import symbols as s
from numerics.classes.outputs import constants, shares_and_gram
from numerics.simulation.sampler import Readings
from numerics.support.exact import exact_to_float
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled

_FRESH_SAMPLES = 200_000


@dataclass(frozen=True)
class ClassesTrial:
    experiment: Classes
    point: dict[Symbol, Expr]
    features: int

    @property
    def _values(self) -> dict[Symbol, float]:
        return {name: exact_to_float(value) for name, value in self.point.items()}

    def class_sizes(self) -> list[int]:
        known = constants(self.experiment, self._values)
        if known[k.count] > self.features:
            raise InputError(f"{known[k.count]:.0f} class means need as many features; raise --features")
        shares, _ = shares_and_gram(self.experiment, self._values)
        return [round(share * known[s.delta] * self.features) for share in shares]

    def run(self, generator: np.random.Generator) -> Readings:
        known, (shares, gram) = constants(self.experiment, self._values), shares_and_gram(self.experiment, self._values)
        count, size, sigma, (lengths, axes) = len(shares), self.features, known[s.sigma], np.linalg.eigh(gram)
        means = axes * np.sqrt(np.maximum(lengths, 0)) @ np.linalg.qr(generator.standard_normal((size, count)))[0].T
        labels = np.repeat(np.arange(count), self.class_sizes())
        x = means[labels] + sigma * generator.standard_normal((len(labels), size))
        weights, bias = self._fit(x / size**0.5, labels, known[k.ridge])
        m, q = weights @ means.T / size**0.5, weights @ weights.T / size
        # A fresh sample meets the weights only through its K scores.
        noise = generator.multivariate_normal(np.zeros(count), sigma**2 * q, _FRESH_SAMPLES // count, method="eigh")
        errors = [np.mean((noise + m[:, label] + bias).argmax(axis=1) != label) for label in range(count)]
        centring = (np.eye(count) - 1 / count) / (count - 1)
        found = {"error": shares @ errors, "m": np.sum(centring * m), "q": np.sum(centring * q)}
        found |= {f"error{label}": error for label, error in enumerate(errors)}
        return {symbol: float(found[name]) for name, symbol in self.experiment.measures.items()}

    def _fit(self, x: Floats, labels: np.ndarray, ridge: float) -> tuple[Floats, Floats]:
        """A row of weights for each class, and the intercepts."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LogisticRegression, Ridge

        count, has_intercept = labels.max() + 1, self.experiment.intercept
        if self.experiment.loss is ClassLoss.SQUARE:
            fit = Ridge(ridge, fit_intercept=has_intercept).fit(x, np.eye(count)[labels])
            return fit.coef_, fit.intercept_
        # For two classes scikit-learn fits the difference of the scores, whose penalty is half as large.
        fit = LogisticRegression(
            C=(2 if count == 2 else 1) / ridge, fit_intercept=has_intercept, tol=1e-8, max_iter=5000
        )
        with warnings.catch_warnings(action="error", category=ConvergenceWarning):
            try:
                fit.fit(x, labels)
            except ConvergenceWarning:
                raise Unsettled("the multinomial fit did not converge; raise the penalty") from None
        halves = np.array([-0.5, 0.5]) if count == 2 else np.ones(1)
        return halves[:, None] * fit.coef_, halves * fit.intercept_
