"""A finite fit to more than two classes. Its ridge penalty makes it unique."""

from collections.abc import Mapping

import numpy as np
from scipy import optimize, special

from audits.documents import Document
from audits.formulas import evaluate
from audits.laws import Floats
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


def fit_classes(
    document: Document, values: Mapping[str, float], samples: int, features: int, random: np.random.Generator
) -> dict[str, float]:
    """The outputs of one fit. The means lie along the first features, which a ridge penalty cannot tell from others."""
    estimator, data = document["estimator"], document["data"]
    count = data.get("classes") or len(data["shares"])
    shares = np.array(data.get("shares", [1 / count] * count))
    directions = np.eye(count, features)
    if data["means"] == "simplex":
        directions -= directions.mean(axis=0)
    means = values["mu"] * directions / np.linalg.norm(directions[0])
    of_samples = lattice_chances(random, samples)
    of_features = lattice_chances(random, features)
    targets = np.eye(count)[np.searchsorted(np.cumsum(shares)[:-1], next(of_samples))]
    noise = GaussianMatrix(random, samples, features)
    for direction in directions:
        noise.match_right(direction, normals(next(of_samples)))
    for members in targets.T:
        noise.match_left(members, normals(next(of_features)))
    x = targets @ means + values["sigma"] * noise.entries

    design = np.column_stack([x / np.sqrt(features), np.full(samples, float(estimator.get("intercept", False)))])
    ridge = np.append(np.full(features, 2 * evaluate(estimator["penalty"], {**values, "w": 1.0})), 1e-10)
    fit = _minimiser(estimator["loss"], design, targets, ridge)
    fit -= fit.mean(axis=1, keepdims=True)
    weights = fit[:-1] / np.sqrt(features)

    centres = means @ weights + fit[-1]
    scatter = values["sigma"] * random.standard_normal((_FRESH_SAMPLES, count)) @ np.linalg.qr(weights, mode="r")
    errors = [float(np.mean(np.argmax(centre + scatter, axis=1) != own)) for own, centre in enumerate(centres)]
    readings = {f"error{own}": error for own, error in enumerate(errors)}
    readings["error"] = float(shares @ errors)
    readings["m"] = float(np.trace(means @ weights)) / (count - 1)
    readings["q"] = float(np.sum(weights**2)) / (count - 1)
    return readings
