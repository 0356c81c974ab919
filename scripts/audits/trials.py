"""One trial of the audit: draw a finite data set, fit the estimator as its model file states it, and read its outputs.

Means over trials are what the engine's high-dimensional limits are checked against. With p features, the fit minimises

    outer(L) + the mean of penalty(w) over the weights,  where L = (the sum of the samples' losses)/p,

under any constraints on the samples (`subject_to`) and on the weights (`constraint`). The outer function is L itself
unless one is given. A loss is a formula in `y` and `score`, or in `t`: the margin y·score, or the residual y - score.

`convex` turns those formulas into a `Program`, a sum of convex terms over *sites* (scores, weights and the intercept),
which `interior_point` solves. A *reading* is the value of one output for the fit.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from audits.classes import fit_classes
from audits.convex import ConvexTerm, Line, constraint_terms, cost_terms
from audits.datasets import DataSet, draw_data
from audits.documents import Document
from audits.formulas import evaluate
from audits.interior_point import Fit, NotConverged, Program, Sites, solve
from audits.laws import Floats
from audits.linear_programs import INTERCEPT_REACH, freedom, is_feasible

ALL_ZERO = "all weights are zero"
"""The name of a reading that is 1 for such a fit, and otherwise 0."""

_NEXT_TO_NOTHING = 3e-5
"""A distance, or a violation of a constraint, that the solver's own error accounts for."""
_EXACT_FIT = 2e-3
"""A fit under an outer function is exact if none of its residuals is larger."""
_APART = 0.02
"""Two best fits are different if their weights are this far apart, in root mean square."""

# The range in which the logarithm of an outer function's slope is sought.
_LEAST_LOG_SLOPE = -4.0
_MOST_LOG_SLOPE = 9.0


class Outcome(StrEnum):
    """How many best fits a finite problem has. A fit that runs off to infinity counts under `MANY_FITS`."""

    ONE_FIT = "one fit"
    MANY_FITS = "many best fits, or none"
    INFEASIBLE = "no fit that meets the constraints"
    UNSETTLED = "no convergence"


class Size(NamedTuple):
    samples: int
    features: int


@dataclass(frozen=True)
class Trial:
    """The result of one trial.

    Attributes:
        outcome: Whether there is exactly one fit. Only then are the other fields filled.
        readings: The outputs' values, by name.
        controls: The data set's control variates, which have mean 0.
        has_free_intercept: Whether the weights are unique but the intercept is not.
    """

    outcome: Outcome
    readings: dict[str, float] = field(default_factory=dict)
    controls: list[float] = field(default_factory=list)
    has_free_intercept: bool = False


def _of_samples(data: DataSet, rows: Sites, score: Any) -> dict[str, Any]:
    """What a loss may use, for those samples. The score is an array or a `Line`."""
    y = data.arrays["y"][rows]
    return {"y": y, "score": score, "t": y * score if data.classifies else y - score}


def _losses(estimator: Mapping[str, Any], data: DataSet) -> list[tuple[Sites, str]]:
    """Each loss with the samples that have it."""
    loss = estimator.get("loss", "0")
    y = data.arrays["y"]
    if isinstance(loss, str):
        return [(np.arange(len(y)), loss)]
    return [(np.flatnonzero(y > 0), loss["class1"]), (np.flatnonzero(y < 0), loss["class0"])]


def program_of(estimator: Mapping[str, Any], data: DataSet, values: Mapping[str, float], weight: float = 1) -> Program:
    """The estimator's problem on a data set, with the losses multiplied by `weight` and no outer function."""
    program = Program(data.matrix, estimator.get("intercept", False), [])
    names = {**values, "w": Line(1.0)}
    parts: list[tuple[Sites, list[ConvexTerm]]] = []
    for rows, loss in _losses(estimator, data):
        terms = cost_terms(loss, names | _of_samples(data, rows, Line(1.0)))
        parts.append((rows, [replace(term, weight=term.weight * weight) for term in terms]))
    if "subject_to" in estimator:
        rows = np.arange(len(data.matrix))
        parts.append((rows, constraint_terms(estimator["subject_to"], names | _of_samples(data, rows, Line(1.0)))))
    parts.append((program.weight_sites, cost_terms(estimator.get("penalty", "0"), names)))
    if "constraint" in estimator:
        parts.append((program.weight_sites, constraint_terms(estimator["constraint"], names)))
    return replace(program, terms=[(sites, term) for sites, terms in parts if len(sites) for term in terms])


def _total_loss(estimator: Mapping[str, Any], data: DataSet, values: Mapping[str, float], fit: Fit) -> float:
    """`L`, the sum of the losses over p."""
    scores = data.matrix @ fit.weights + fit.intercept
    total = 0.0
    for rows, loss in _losses(estimator, data):
        total += np.sum(evaluate(loss, {**values, "w": fit.weights, **_of_samples(data, rows, scores[rows])}))
    return total / len(fit.weights)


def cost_of(estimator: Mapping[str, Any], data: DataSet, values: Mapping[str, float], fit: Fit) -> float:
    """The cost over p, from the formulas as typed."""
    of_losses = evaluate(estimator.get("outer", "L"), {**values, "L": _total_loss(estimator, data, values, fit)})
    return float(of_losses + np.mean(evaluate(estimator.get("penalty", "0"), {**values, "w": fit.weights})))


def fitted(estimator: Mapping[str, Any], data: DataSet, values: Mapping[str, float]) -> tuple[Program, Fit]:
    """The estimator's best fit to a data set, and the program that it solves.

    Under an outer function, the fit is that of a plain sum whose losses are weighted by the outer function's slope at
    that fit. The weight is found as a root of `excess`, which is log(weight/slope).
    """

    @cache
    def fit_at(log_weight: float) -> tuple[Program, Fit]:
        program = program_of(estimator, data, values, np.exp(log_weight))
        return program, solve(program)

    def excess(log_weight: float) -> float:
        _, fit = fit_at(log_weight)
        total = _total_loss(estimator, data, values, fit) + 1e-30  # kept off 0, where the difference has no width
        below, above = evaluate(estimator["outer"], {**values, "L": total * np.array([1 - 1e-5, 1 + 1e-5])})
        slope = (above - below) / (2e-5 * total)
        return float(log_weight - np.log(slope))

    if "outer" not in estimator:
        return fit_at(0.0)
    if excess(_MOST_LOG_SLOPE) < 0:  # the samples are fitted exactly
        return fit_at(_MOST_LOG_SLOPE)
    if excess(_LEAST_LOG_SLOPE) > 0:
        raise NotConverged("the outer function is too flat")
    return fit_at(optimize.brentq(excess, _LEAST_LOG_SLOPE, _MOST_LOG_SLOPE, xtol=2e-3))


def _distance(first: Any, second: Any) -> float:
    return float(np.sqrt(np.mean((first - second) ** 2)))


def _degenerate_weights(data: DataSet, weights: Floats) -> Floats | None:
    """Zero or the true weights, if the fit is one of those but for rounding."""
    for exact in (0 * weights, data.arrays.get("w0")):
        if exact is not None and _distance(weights, exact) < _NEXT_TO_NOTHING:
            return exact
    return None


def _readings(document: Document, data: DataSet, values: Mapping[str, float], fit: Fit) -> dict[str, float]:
    """The standard outputs of a fit, its cost, and the outputs that the model file adds."""
    scores = data.matrix @ fit.weights + fit.intercept
    names = {**values, **data.arrays, "w": fit.weights, **_of_samples(data, np.arange(len(scores)), scores)}
    if "outer" in document["estimator"]:
        # An exact fit is only approached, by the steepest slope that is tried. Its residuals count as 0.
        names["t"] = np.where(np.abs(names["t"]).max() < _EXACT_FIT, 0, names["t"])
    readings = data.outputs(fit.weights, fit.intercept)
    readings["objective"] = cost_of(document["estimator"], data, values, fit)
    readings[ALL_ZERO] = float(not fit.weights.any())
    return readings | {name: float(evaluate(formula, names)) for name, formula in document["outputs"].items()}


def run_trial(
    document: Document, values: Mapping[str, float], size: Size, random: np.random.Generator, *, examine: bool
) -> Trial:
    """One trial of a model file at its parameters' values.

    With `examine`, linear programs decide whether a fit exists and is unique. Otherwise any fit found is taken.
    """
    if document["data"]["kind"] == "classes":
        return Trial(Outcome.ONE_FIT, fit_classes(document, values, size.samples, size.features, random))
    with np.errstate(all="ignore"):
        try:
            return _trial(document, values, size, random, examine=examine)
        except NotConverged:
            return Trial(Outcome.UNSETTLED)


def _trial(
    document: Document, values: Mapping[str, float], size: Size, random: np.random.Generator, *, examine: bool
) -> Trial:
    estimator = document["estimator"]
    data = draw_data(document["data"], values, size.samples, size.features, random)
    if examine and not is_feasible(program_of(estimator, data, values)):
        return Trial(Outcome.INFEASIBLE)
    program, fit = fitted(estimator, data, values)
    if fit.runs_off:
        return Trial(Outcome.MANY_FITS)
    if fit.violation > _NEXT_TO_NOTHING:
        return Trial(Outcome.UNSETTLED)
    exact = _degenerate_weights(data, fit.weights)
    has_free_intercept = False
    if examine:
        free = freedom(program, fit, random)
        if free.of_weights > _APART:
            return Trial(Outcome.MANY_FITS)
        # A bounded range of intercepts closes as the samples' scores fill the line, unless those are all exact.
        widest_range = 0.9 * INTERCEPT_REACH if exact is None else 5 * _APART
        has_free_intercept = free.of_intercept > widest_range
    if exact is not None:
        fit = fit._replace(weights=exact, intercept=round(fit.intercept, 4))
    return Trial(Outcome.ONE_FIT, _readings(document, data, values, fit), data.controls, has_free_intercept)
