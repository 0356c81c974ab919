"""A finite fit to more than two classes. Its ridge penalty makes it unique."""

from collections.abc import Mapping

import numpy as np
from scipy import fft, optimize, special

from audits.documents import Document
from audits.formulas import evaluate
from audits.laws import Floats, draw
from audits.matching import GaussianMatrix, lattice_chances, normals

_FRESH_SAMPLES = 4000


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
    """Unit vectors, as rows. They are made of fast cosines, so each is spread evenly over sorted eigenvalues."""
    frequencies = np.arange(1, count + 1) * features // (count + 1)
    directions = fft.idct(np.eye(features)[frequencies], norm="ortho")
    if kind == "simplex":
        directions -= directions.mean(axis=0)
    return np.asarray(directions / np.linalg.norm(directions[0]))


def _of_samples(loss: str, scores: Floats, targets: Floats) -> dict[str, Floats]:
    """Each training sample's margin and loss."""
    margins = np.sum(scores * targets, axis=1) - np.where(targets == 1, -np.inf, scores).max(axis=1)
    if loss == "square":
        return {"t": margins, "loss": np.sum((targets - scores) ** 2, axis=1) / 2}
    return {"t": margins, "loss": -np.sum(targets * special.log_softmax(scores, axis=1), axis=1)}


def fit_classes(
    document: Document, values: Mapping[str, float], samples: int, features: int, random: np.random.Generator
) -> dict[str, float]:
    """The outputs of one fit. The features are the eigenvectors, which a ridge penalty cannot tell from others."""
    estimator = document["estimator"]
    data = document["data"]
    count = data.get("classes") or len(data["shares"])
    shares = np.array(data.get("shares", [1 / count] * count))
    directions = _means(data["means"], count, features)
    means = values["mu"] * directions
    of_samples = lattice_chances(random, samples)
    of_features = lattice_chances(random, features)
    targets = np.eye(count)[np.searchsorted(np.cumsum(shares)[:-1], next(of_samples))]
    deviations = np.sqrt(draw(data.get("covariance", "point(1)"), next(of_features), values))
    noise = GaussianMatrix(random, samples, features)
    for direction in directions:
        noise.match_right(deviations * direction, normals(next(of_samples)))
    for members in targets.T:
        noise.match_left(members, normals(next(of_features)))
    x = targets @ means + values["sigma"] * deviations * noise.entries

    design = np.column_stack([x / np.sqrt(features), np.full(samples, float(estimator.get("intercept", False)))])
    ridge = np.append(np.full(features, 2 * evaluate(estimator["penalty"], {**values, "w": 1.0})), 1e-10)
    fit = _minimiser(estimator["loss"], design, targets, ridge)
    training = _of_samples(estimator["loss"], design @ fit, targets)
    fit -= fit.mean(axis=1, keepdims=True)
    weights = fit[:-1] / np.sqrt(features)
    noisy_part = deviations[:, None] * weights

    centres = means @ weights + fit[-1]
    scatter = values["sigma"] * random.standard_normal((_FRESH_SAMPLES, count)) @ np.linalg.qr(noisy_part, mode="r")
    errors = [float(np.mean(np.argmax(centre + scatter, axis=1) != own)) for own, centre in enumerate(centres)]
    readings = {f"error{own}": error for own, error in enumerate(errors)}
    readings["error"] = float(shares @ errors)
    readings["m"] = float(np.trace(means @ weights)) / (count - 1)
    readings["q"] = float(np.sum(noisy_part**2)) / (count - 1)
    names = {**values, **readings, **training}
    return readings | {name: float(evaluate(formula, names)) for name, formula in document["outputs"].items()}
