"""One finite fit of a linear classifier to more than two Gaussian classes, to compare with the engine's limit.

A sample of class k is x = mu·(the direction of k) + sigma·(noise with a diagonal covariance). With p features, its
scores are x·W/√p plus any intercepts, where W has a column for each class. The loss is the square loss on one-hot
targets, or the softmax cross-entropy. The penalty is a ridge, so the fit is unique.

The data are drawn with matched moments (see `matching`), which lessens the scatter between fits. A *chance* is a
uniform number in (0, 1) that a quantile function turns into a draw. `trials` calls `fit_classes`.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import fft, optimize, special

from audits.documents import Document
from audits.formulas import evaluate
from audits.laws import Floats, draw
from audits.matching import GaussianMatrix, lattice_chances, normals

_FRESH_SAMPLES = 4000
"""How many new samples of each class measure the test error."""
_INTERCEPT_RIDGE = 1e-10
"""A penalty on the intercepts that only keeps the problem regular."""


def _minimiser(loss: str, design: Floats, targets: Floats, ridge: Floats) -> Floats:
    """The weights, with a column for each class, under the penalty ridge·w²/2 for each row."""
    if loss == "square":
        return np.asarray(np.linalg.solve(design.T @ design + np.diag(ridge), design.T @ targets))

    def cost(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(len(ridge), -1)
        logs = special.log_softmax(design @ weights, axis=1)
        pull = ridge[:, None] * weights
        gradient = design.T @ (np.exp(logs) - targets) + pull
        return float(np.sum(pull * weights) / 2 - np.sum(targets * logs)), gradient.ravel()

    start = np.zeros(len(ridge) * targets.shape[1])
    found = optimize.minimize(cost, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-11})
    return np.asarray(found.x.reshape(len(ridge), -1))


def _means(kind: str, count: int, features: int) -> Floats:
    """The classes' directions, as rows of length 1 that are orthogonal or make a simplex.

    They are cosines of high frequency, so each is spread evenly over the sorted eigenvalues.
    """
    frequencies = np.arange(1, count + 1) * features // (count + 1)
    directions = fft.idct(np.eye(features)[frequencies], norm="ortho")
    if kind == "simplex":
        directions -= directions.mean(axis=0)
    return np.asarray(directions / np.linalg.norm(directions[0]))


def _of_samples(loss: str, scores: Floats, targets: Floats) -> dict[str, Floats]:
    """Each training sample's loss, and its margin `t`: the score of its own class less the best other score."""
    own = np.sum(scores * targets, axis=1)
    best_other = np.where(targets == 1, -np.inf, scores).max(axis=1)
    margins = own - best_other
    if loss == "square":
        return {"t": margins, "loss": np.sum((targets - scores) ** 2, axis=1) / 2}
    return {"t": margins, "loss": -np.sum(targets * special.log_softmax(scores, axis=1), axis=1)}


class _ClassData(NamedTuple):
    """A training set, with the facts about its population that the test error needs."""

    x: Floats
    targets: Floats
    """A one-hot row for each sample."""
    shares: Floats
    """Each class's probability."""
    means: Floats
    """A row for each class."""
    deviations: Floats
    """The square roots of the covariance's eigenvalues."""


def _draw_classes(
    data: Mapping[str, Any], values: Mapping[str, float], samples: int, features: int, random: np.random.Generator
) -> _ClassData:
    """A training set whose features are the covariance's eigenvectors. A ridge penalty cannot tell them from others."""
    count = data.get("classes") or len(data["shares"])
    shares = np.array(data.get("shares", [1 / count] * count))
    directions = _means(data["means"], count, features)
    means = values["mu"] * directions
    of_samples = lattice_chances(random, samples)
    of_features = lattice_chances(random, features)
    labels = np.searchsorted(np.cumsum(shares)[:-1], next(of_samples))
    targets = np.eye(count)[labels]
    deviations = np.sqrt(draw(data.get("covariance", "point(1)"), next(of_features), values))
    noise = GaussianMatrix(random, samples, features)
    for direction in directions:
        noise.match_right(deviations * direction, normals(next(of_samples)))
    for members in targets.T:
        noise.match_left(members, normals(next(of_features)))
    x = targets @ means + values["sigma"] * deviations * noise.entries
    return _ClassData(x, targets, shares, means, deviations)


def _test_outputs(data: _ClassData, fit: Floats, sigma: float, random: np.random.Generator) -> dict[str, float]:
    """The test errors, the weights' overlap m with the means, and the variance q that unit noise gives a score.

    The last row of `fit` has the intercepts.
    """
    count, features = data.means.shape
    centred = fit - fit.mean(axis=1, keepdims=True)  # only differences between the classes' scores matter
    weights = centred[:-1] / np.sqrt(features)
    noisy_part = data.deviations[:, None] * weights
    centres = data.means @ weights + centred[-1]
    scatter = sigma * random.standard_normal((_FRESH_SAMPLES, count)) @ np.linalg.qr(noisy_part, mode="r")
    errors = [float(np.mean(np.argmax(centre + scatter, axis=1) != own)) for own, centre in enumerate(centres)]
    readings = {f"error{own}": error for own, error in enumerate(errors)}
    readings["error"] = float(data.shares @ errors)
    readings["m"] = float(np.trace(data.means @ weights)) / (count - 1)
    readings["q"] = float(np.sum(noisy_part**2)) / (count - 1)
    return readings


def fit_classes(
    document: Document, values: Mapping[str, float], samples: int, features: int, random: np.random.Generator
) -> dict[str, float]:
    """The outputs of one fit to fresh data, for a model file and its parameters' values."""
    estimator = document["estimator"]
    data = _draw_classes(document["data"], values, samples, features, random)
    intercept_column = np.full(samples, float(estimator.get("intercept", False)))
    design = np.column_stack([data.x / np.sqrt(features), intercept_column])
    strength = 2 * evaluate(estimator["penalty"], {**values, "w": 1.0})  # the penalty is strength·w²/2
    ridge = np.append(np.full(features, strength), _INTERCEPT_RIDGE)
    fit = _minimiser(estimator["loss"], design, data.targets, ridge)
    training = _of_samples(estimator["loss"], design @ fit, data.targets)
    readings = _test_outputs(data, fit, values["sigma"], random)
    names = {**values, **readings, **training}
    return readings | {name: float(evaluate(formula, names)) for name, formula in document["outputs"].items()}
