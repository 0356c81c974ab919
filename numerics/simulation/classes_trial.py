"""One trial of a classifier for K Gaussian classes: a real least-squares or multinomial fit, judged on fresh samples.

`derive simulate` averages such trials on finite random data, so that a user can check the errors that the theory
predicts for the limit of many samples and features.

With p features there are delta·p samples, and one of class c is x = (mean_c + sigma·noise)/√p, where the noise is
normal with the covariance Λ. The classifier has the K scores W·x + b, and predicts the class with the greatest score.
`classes_fit.py` fits W and the intercepts b, by minimising the sum of the square or multinomial logistic losses plus
ridge·‖W‖²/2. A fresh sample of class c has normal scores. Their means are b plus column c of m = W·meansᵀ/√p, and their
covariance is sigma²·q, with q = WΛWᵀ/p.

The trial returns *readings*, a dictionary from the theory's symbols to their measured values. They are the error rates,
the training loss, and one number each for the K×K matrices m and q: the mean eigenvalue on the subspace of vectors that
sum to 0. Only that subspace matters, since adding a constant to all K scores changes no prediction.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sympy import Expr, Symbol

from derive.calculus.families import Listed, PointMass
from derive.classes import symbols as k
from derive.classes.problem import Classes
from derive.errors import InputError
from derive.problems import symbols as s
from numerics.classes.errors import centred_trace
from numerics.classes.point import ClassesAt
from numerics.evaluation.numbers import numbers
from numerics.simulation.classes_fit import ClassesProblem, fit_classes
from numerics.simulation.draws import eigensystem, numbers_for_eigenvectors, quantiles, stratified
from numerics.simulation.memory import FLOAT_BYTES
from numerics.simulation.sampler import Readings
from numerics.support.exact import exact_to_float
from numerics.support.float64 import Floats

_FRESH_SAMPLES = 200_000  # on which the test errors are measured, shared equally among the classes
# About how many arrays a trial holds at once: of the size of the data, and of the size of the scores or the weights.
_COPIES_OF_DATA = 4
_COPIES_OF_SCORES = 40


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

    def bytes_needed(self) -> float:
        """The most memory that a trial takes."""
        samples = self._data.constants[s.delta] * self.features
        of_data = _COPIES_OF_DATA * samples * self.features + 2 * min(samples, self.features) ** 2
        of_scores = _COPIES_OF_SCORES * self._data.count * (samples + self.features)
        of_covariance = numbers_for_eigenvectors(self.experiment.covariance.families, self.features)
        return float(FLOAT_BYTES * (of_data + of_scores + of_covariance))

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
        del noise
        targets = np.eye(data.count)[labels]
        problem = ClassesProblem(x, targets, self.experiment.loss, data.constants[k.ridge], self.experiment.intercept)
        weights, bias = fit_classes(problem)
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
        losses, _ = problem.losses_and_residuals(weights, bias)
        readings[k.TRAINING_LOSS] = losses / len(labels)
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
