"""Finite data sets for the audit's fits, drawn as the manual describes each kind, with the standard outputs of a fit.

The input is the [data] section of a model file, and the parameters' values. With p features, true weights w0 and a
diagonal covariance whose eigenvalues are Lambda, the kinds are:

- a mixture: labels y = ±1, and x = y·w0/√p + sigma·noise;
- a single index: a Gaussian x, and a response y that depends on the true score u = x·w0/√p;
- random features: the same response, but the fit sees only activation(x·F) for a random matrix F.

Test errors are not sampled. They follow from the fitted weights' *overlaps*: m, with the truth, and q, with themselves.

To lessen the scatter between fits, the draws have matched moments (see `matching`). Each starts as a vector of
*chances*, evenly spread uniform numbers that a quantile function turns into values. `trials` calls `draw_data`.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from audits.formulas import evaluate
from audits.interior_point import NotConverged
from audits.laws import Floats, allot, draw
from audits.matching import GaussianMatrix, lattice_chances, mirrored_chances, normals

Section = Mapping[str, Any]
Values = Mapping[str, float]

_GRID = special.ndtri((np.arange(4000) + 0.5) / 4000)
"""Equally likely values of a standard normal."""

_BULK = [0.02, 0.98]
"""The quantiles at which a response is clipped before it serves as a direction, so that no outlier dominates it."""


class DataSet(NamedTuple):
    """One training set.

    Attributes:
        matrix: x/√p, with a row for each sample.
        arrays: The responses `y`, and `w0` and `Lambda` where they exist.
        outputs: The function from the fitted weights and intercept to the standard outputs.
        controls: Control variates: statistics of the draw that have mean 0, and explain some of a fit's scatter.
        classifies: Whether the responses are labels ±1.
    """

    matrix: Floats
    arrays: dict[str, Floats]
    outputs: Callable[[Floats, float], dict[str, float]]
    controls: list[float]
    classifies: bool


def _covariates(data: Section, values: Values, chances: Iterator[Floats]) -> tuple[Floats, Floats, Floats]:
    """The true weights, and the eigenvalues of class 1 and of class 0.

    A covariance that is not diagonal comes with a ridge penalty, so it can be replaced by its eigenvalues.
    """
    blocks = data.get("blocks", [{"share": "1", **data}])
    of_signal = next(chances)
    of_covariance = next(chances)
    found = np.zeros((3, len(of_signal)))
    shares = [evaluate(block["share"], values) for block in blocks]
    for block, (inside, stretched) in zip(blocks, allot(shares, of_covariance), strict=True):
        covariance = block.get("covariance", "point(1)")
        if isinstance(covariance, str):
            laws = [covariance, covariance]
        else:
            laws = [covariance["class1"], covariance["class0"]]
        of_class1, of_class0 = (draw(law, stretched, values) for law in laws)
        signal = draw(block.get("signal", "normal(0, 1)"), of_signal, {**values, "Lambda": of_class1})
        found[:, inside] = np.array([signal, of_class1, of_class0])[:, inside]
    signal, of_class1, of_class0 = found
    return signal, of_class1, of_class0


def _matched_matrix(
    random: np.random.Generator, signal: Floats, along: Floats, driving: Floats, of_features: Iterator[Floats]
) -> tuple[Floats, list[float]]:
    """A standard normal matrix and its control variates.

    Its product with the unit vector of `signal` is `along`. `driving` is the vector over the samples that a fit
    follows first, such as the labels or the noise.
    """
    matrix = GaussianMatrix(random, len(along), len(signal))
    matrix.match_right(signal, along)
    first = normals(next(of_features), signal)
    second = normals(next(of_features), signal, first)
    matrix.match_left(along, first)
    matrix.match_left(driving, second)
    return matrix.entries, matrix.controls(first, second)


def _cosine(first: Floats, second: Floats) -> float:
    return float(first @ second / np.sqrt((first @ first) * (second @ second)))


def _below_zero(mean: Any, variance: float) -> Any:
    """The chance that a normal is negative. A value of exactly 0 counts as half."""
    return special.ndtr(-mean / np.sqrt(max(variance, 1e-16)))


def mixture(data: Section, values: Values, samples: int, features: int, random: np.random.Generator) -> DataSet:
    """Two Gaussian classes with opposite means. Class 1 has the share `pi1`, and w0 has the root mean square `mu`."""
    of_features = lattice_chances(random, features)
    of_samples = mirrored_chances(random, samples)
    shape, of_class1, of_class0 = _covariates(data, values, of_features)
    if not shape.any():
        raise NotConverged  # a sparse signal that this draw left all zero gives the means no direction
    truth = values["mu"] * shape / np.sqrt(np.mean(shape**2))
    labels = np.where(next(of_samples) < values["pi1"], 1.0, -1.0)
    along = normals(next(of_samples), labels) * labels
    noise, controls = _matched_matrix(random, np.sqrt(of_class1) * truth, along, labels, of_features)
    deviations = values["sigma"] * np.sqrt(np.where(labels[:, None] > 0, of_class1, of_class0))
    x = np.outer(labels, truth) / np.sqrt(features) + deviations * noise

    def outputs(weights: Floats, intercept: float) -> dict[str, float]:
        share = values["pi1"]
        m = float(np.mean(weights * truth))
        q1 = float(np.mean(of_class1 * weights**2))
        q0 = float(np.mean(of_class0 * weights**2))
        error1 = _below_zero(m + intercept, values["sigma"] ** 2 * q1)
        error0 = _below_zero(m - intercept, values["sigma"] ** 2 * q0)
        errors = {"error": share * error1 + (1 - share) * error0, "error1": error1, "error0": error0}
        return {"m": m, "q": share * q1 + (1 - share) * q0, "bias": intercept, "rho": _cosine(weights, truth), **errors}

    arrays = {"y": labels, "w0": truth, "Lambda": of_class1}
    return DataSet(x / np.sqrt(features), arrays, outputs, controls, classifies=True)


def _responses(data: Section, values: Values, scores: Floats, chances: Floats) -> Floats:
    """Each sample's response, from its true score and a uniform chance."""
    if data["kind"] == "linear":
        return scores + draw(data["noise"], chances, values)
    if data["kind"] == "teacher":
        return np.where(chances < evaluate(data["link"], {**values, "u": scores}), 1.0, -1.0)
    return draw(data["response"], chances, {**values, "u": scores})


def _of_overlaps(data: Section, values: Values, power: float, m: float, q: float, bias: float) -> dict[str, float]:
    """The outputs that follow from the overlaps, for a true score whose variance is `power`."""
    found = {"m": m, "q": q, "bias": bias}
    if data["kind"] != "teacher":
        return found | {"excess": power - 2 * m + q}
    # The errors are means over the true score, of the chances that the label is +1 and that the fit says -1.
    # Adding 0 * _GRID makes an array of a link that is constant.
    positive = evaluate(data["link"], {**values, "u": np.sqrt(power) * _GRID}) + 0 * _GRID
    called_negative = _below_zero(m * _GRID / np.sqrt(power) + bias, q - m**2 / power)
    missed1 = np.mean(positive * called_negative)
    missed0 = np.mean((1 - positive) * (1 - called_negative))
    share = np.mean(positive)
    return found | {"error": missed1 + missed0, "error1": missed1 / share, "error0": missed0 / (1 - share)}


def single_index(data: Section, values: Values, samples: int, features: int, random: np.random.Generator) -> DataSet:
    """Gaussian features, with responses that depend on one true score: linear data, a teacher's labels or any law.

    The score has an observed part, and may have an independent part with the variance `unobserved`.
    """
    of_features = lattice_chances(random, features)
    of_samples = mirrored_chances(random, samples)
    truth, eigenvalues, _ = _covariates(data, values, of_features)
    explained = float(np.mean(eigenvalues * truth**2))
    unobserved = evaluate(data.get("unobserved", "0"), values)
    of_response = next(of_samples)
    along = normals(next(of_samples), normals(of_response))
    hidden = normals(next(of_samples), normals(of_response), along)
    observed = np.sqrt(explained) * along
    y = _responses(data, values, observed + np.sqrt(unobserved) * hidden, of_response)
    driving = y - observed if data["kind"] == "linear" else y
    driving = np.clip(driving, *np.quantile(driving, _BULK))
    noise, controls = _matched_matrix(random, np.sqrt(eigenvalues) * truth, along, driving, of_features)

    def outputs(weights: Floats, intercept: float) -> dict[str, float]:
        m = float(np.mean(eigenvalues * weights * truth))
        q = float(np.mean(eigenvalues * weights**2))
        of_weights = {"rho": _cosine(weights, truth), "mse": float(np.mean((weights - truth) ** 2))}
        return _of_overlaps(data, values, explained + unobserved, m, q, intercept) | of_weights

    arrays = {"y": y, "w0": truth, "Lambda": eigenvalues}
    return DataSet(noise * np.sqrt(eigenvalues / features), arrays, outputs, controls, data["kind"] == "teacher")


def random_features(data: Section, values: Values, samples: int, features: int, random: np.random.Generator) -> DataSet:
    """Nonlinear random features of Gaussian inputs.

    The fit is to the real features. Only its overlaps come from their Gaussian equivalent, in which the activation is a
    constant, plus `slope` times its argument, plus independent noise with the variance `rest`.
    """
    activation = data["features"]["activation"]
    inputs = round(features / evaluate(data["features"]["ratio"], values))
    mixing = random.standard_normal((inputs, features))
    mixing /= np.linalg.norm(mixing, axis=0)
    truth = draw(data.get("signal", "normal(0, 1)"), next(lattice_chances(random, inputs)), values) / np.sqrt(inputs)
    of_samples = mirrored_chances(random, samples)
    matrix = GaussianMatrix(random, samples, inputs)
    matrix.match_right(truth, normals(next(of_samples)))
    y = _responses(data, values, matrix.entries @ truth, next(of_samples))
    x = evaluate(activation, {**values, "u": matrix.entries @ mixing})
    on_grid = evaluate(activation, {**values, "u": _GRID})
    slope = np.mean(on_grid * _GRID) / np.mean(_GRID**2)
    rest = np.var(on_grid - slope * _GRID)

    def outputs(weights: Floats, intercept: float) -> dict[str, float]:
        linear = slope * mixing @ weights / np.sqrt(features)
        q = linear @ linear + rest * np.mean(weights**2)
        level = intercept + np.mean(on_grid) * weights.sum() / np.sqrt(features)
        return _of_overlaps(data, values, truth @ truth, linear @ truth, q, level)

    return DataSet(x / np.sqrt(features), {"y": y}, outputs, [], data["kind"] == "teacher")


KINDS = {"mixture": mixture, "linear": single_index, "teacher": single_index, "response": single_index}


def draw_data(data: Section, values: Values, samples: int, features: int, random: np.random.Generator) -> DataSet:
    """A data set of the kind that a model file's [data] section describes."""
    kind = random_features if "features" in data else KINDS[data["kind"]]
    return kind(data, values, samples, features, random)
