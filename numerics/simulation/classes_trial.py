"""One trial of a classifier for K Gaussian classes: a real least-squares or multinomial fit, judged on fresh samples.

`derive simulate` averages such trials on finite random data, so that a user can check the errors that the theory
predicts for the limit of many samples and features.

With p features there are delta·p samples, and one of class c is x = (mean_c + sigma·noise)/√p, where the noise is
normal with the covariance Λ. The classifier has the K scores W·x + b, and predicts the class with the greatest score.
scikit-learn fits W and the intercepts b, by minimising the sum of the square or multinomial logistic losses plus
ridge·‖W‖²/2. A fresh sample of class c has normal scores. Their means are b plus column c of m = W·meansᵀ/√p, and their
covariance is sigma²·q, with q = WΛWᵀ/p.

The trial returns *readings*, a dictionary from the theory's symbols to their measured values. They are the error rates,
the training loss, and one number each for the K×K matrices m and q: the mean eigenvalue on the subspace of vectors that
sum to 0. Only that subspace matters, since adding a constant to all K scores changes no prediction.
"""

import warnings
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
from sympy import Expr, Symbol

from derive.calculus.families import Listed, PointMass
from derive.classes import symbols as k
from derive.classes.losses import MulticlassLoss
from derive.classes.problem import Classes
from derive.errors import InputError
from derive.problems import symbols as s
from numerics.classes.errors import centred_trace
from numerics.classes.point import ClassesAt
from numerics.evaluation.numbers import numbers
from numerics.simulation.draws import eigensystem, quantiles, stratified
from numerics.simulation.sampler import Readings
from numerics.support.exact import exact_to_float
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled

_FRESH_SAMPLES = 200_000  # on which the test errors are measured, shared equally among the classes


@dataclass(frozen=True)
class ClassesTrial:
    """The trial of a K-class model at one `point` of its parameters. It can be run any number of times."""

    experiment: Classes
    point: dict[Symbol, Expr]
    features: int

    @cached_property
    def _data(self) -> ClassesAt:
        return ClassesAt(self.experiment, {name: exact_to_float(value) for name, value in self.point.items()})

    def class_sizes(self) -> list[int]:
        """The number of samples in each class."""
        if self._data.count > self.features:
            raise InputError(f"{self._data.count} class means need as many features; raise --features")
        return [round(share * self._data.constants[s.delta] * self.features) for share in self._data.shares]

    def run(self, generator: np.random.Generator) -> Readings:
        """The readings from one new data set.

        The features are taken along the covariance's eigenvectors, since a ridge penalty is the same in any basis.
        """
        data = self._data
        sigma = data.constants[s.sigma]
        means = self._means(generator)
        labels = np.repeat(np.arange(data.count), self.class_sizes())
        noise = generator.standard_normal((len(labels), self.features))
        eigenvalues = self._eigenvalues(generator)
        x = (means[labels] + sigma * np.sqrt(eigenvalues) * noise) / self.features**0.5
        weights, bias = self._fit(x, labels)
        m = weights @ means.T / self.features**0.5
        q = weights * eigenvalues @ weights.T / self.features

        readings: Readings = {**data.values, s.m: centred_trace(m), s.q: centred_trace(q)}
        # A fresh sample meets the weights only through its K scores.
        count = _FRESH_SAMPLES // data.count
        scatter = generator.multivariate_normal(np.zeros(data.count), sigma**2 * q, count, method="eigh")
        errors = [np.mean((scatter + m[:, label] + bias).argmax(axis=1) != label) for label in range(data.count)]
        readings |= {k.class_error(label): float(error) for label, error in enumerate(errors)}
        readings[k.ERROR] = float(data.shares @ errors)
        scores = x @ weights.T + bias
        readings[k.TRAINING_ERROR] = float(np.mean(scores.argmax(axis=1) != labels))
        readings[k.TRAINING_LOSS] = self._mean_loss(scores, np.eye(data.count)[labels])
        return readings

    def _means(self, generator: np.random.Generator) -> Floats:
        """The class means, a row for each, in random directions and with the dot products that the model gives."""
        # With the Gram matrix U·diag(squares)·Uᵀ and a random orthonormal `frame` Q, the means are U·diag(√squares)·Qᵀ.
        squares, axes = np.linalg.eigh(self._data.gram)
        frame, _ = np.linalg.qr(generator.standard_normal((self.features, len(axes))))
        return np.asarray(axes * np.sqrt(np.maximum(squares, 0)) @ frame.T)

    def _eigenvalues(self, generator: np.random.Generator) -> Floats:
        """The covariance's eigenvalues. Each component of their law has its share of the features.

        A component that is the spectrum of a matrix, such as AR(1), takes the eigenvalues of a real such matrix.
        """
        law = self.experiment.covariance
        shares = numbers([share for share, _ in law.components], self._data.values)
        sizes = np.diff(np.round(np.cumsum([0, *shares]) * self.features)).astype(int)
        parts = []
        for family, size in zip(law.families, sizes.tolist(), strict=True):
            if size == 0:
                continue
            arguments = [] if isinstance(family, Listed) else list(map(float, numbers(family.args, self._data.values)))
            if isinstance(family, PointMass):
                parts.append(np.full(size, arguments[0]))
            elif family.is_diagonal:
                parts.append(quantiles(family, arguments, stratified(generator, size)))
            else:
                eigenvalues, _ = eigensystem(generator, family, arguments[0], size)
                parts.append(eigenvalues)
        return np.concatenate(parts)

    def _mean_loss(self, scores: Floats, targets: Floats) -> float:
        """The mean loss over the samples, whose `targets` are 1 for their own class and 0 for the others."""
        if self.experiment.loss is MulticlassLoss.SQUARE:
            return float(np.sum((targets - scores) ** 2) / 2 / len(scores))
        return float(-np.sum(targets * log_softmax(scores, axis=1)) / len(scores))

    def _fit(self, x: Floats, labels: NDArray[np.int_]) -> tuple[Floats, Floats]:
        """A row of weights for each class, and the intercepts. With no penalty they are the fit of least norm."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

        count = self._data.count
        ridge = self._data.constants[k.ridge]
        has_intercept = self.experiment.intercept
        if self.experiment.loss is MulticlassLoss.SQUARE:
            fit = Ridge(ridge) if ridge else LinearRegression()
            fit.set_params(fit_intercept=has_intercept).fit(x, np.eye(count)[labels])
            return fit.coef_, fit.intercept_
        # For two classes scikit-learn fits the difference of the scores, whose penalty is half as large.
        inverse_strength = 2 / ridge if count == 2 else 1 / ridge
        fit = LogisticRegression(C=inverse_strength, fit_intercept=has_intercept, tol=1e-8, max_iter=5000)
        with warnings.catch_warnings(action="error", category=ConvergenceWarning):
            try:
                fit.fit(x, labels)
            except ConvergenceWarning:
                raise Unsettled("the multinomial fit did not converge; raise the penalty") from None
        if count > 2:
            return fit.coef_, fit.intercept_
        halves = np.array([-0.5, 0.5])
        return halves[:, None] * fit.coef_, halves * fit.intercept_
