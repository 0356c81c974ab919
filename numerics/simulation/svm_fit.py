"""Fits real SVMs to sampled data by LIBSVM, and tests which phase a data set is in.

For labels y = ±1, the soft-margin SVM minimises ‖w‖²/2 + cost·Σ slack, where each slack is max(0, 1 - y(x·w + b)). The
hard margin allows no slack, so it exists only if the classes can be separated. The soft margin may collapse to w = 0.
Those are the two changes of phase. The simulation checks the derived limits against these fits, so nothing here uses
the limits' formulas. A fit is accepted only if it is shown to be near the optimum, by a small relative duality gap 1 -
dual/primal.

LIBSVM crawls where the cost is great or the margin is narrow. So it is given about the time that the interior-point
method takes for any cost, and that method fits the data sets on which it stops short.
"""

import warnings
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import sympy as sp
from sympy import Expr

from derive.calculus.convex import read_convex
from derive.errors import InputError
from derive.problems import symbols as s
from derive.problems.setting import Setting
from numerics.simulation import interior_point
from numerics.simulation.balance import bytes_to_balance, unbalanced_direction
from numerics.simulation.convex_problem import ConvexProblem
from numerics.simulation.memory import FLOAT_BYTES
from numerics.simulation.piecewise_cost import PiecewiseCost, compile_convex
from numerics.support.float64 import Floats

# These are chosen values.
_FEWEST_ITERATIONS = 20_000  # that LIBSVM is allowed, which on larger data may take one for each entry of a square
_MAX_GRAM_ROWS = 5000  # up to here the kernel matrix is computed at once, in 200 MB
_CACHE_MEGABYTES = 200  # for LIBSVM's rows of that matrix
_GAP_TOLERANCE = 1e-5


@dataclass(frozen=True)
class LabelledSample:
    """A data set of two classes: a row of `features` for each sample, and `labels` that are ±1."""

    features: Floats
    labels: Floats


@dataclass(frozen=True)
class SvmFit:
    """A fitted SVM, with the number of its `support` vectors and each sample's `slack`."""

    weights: Floats
    bias: float
    support: int
    slack: Floats
    by_libsvm: bool = True


def hinge_weight(setting: Setting) -> Expr:
    """The factor k, if the setting's loss is k·max(0, 1 - t). It is infinite for a hard margin.

    Such a loss has one breakpoint, at t = 1. It is 0 to the right of that, and linear or infinite to the left.
    """
    loss = setting.convex_loss
    if len(loss.joints) == 1 and loss.joints[0].point == 1 and loss.function.pieces[-1] == 0:
        left = loss.function.pieces[0]
        if left is sp.oo or left.diff(loss.function.variable, 2) == 0:
            return -loss.joints[0].left_slope
    raise InputError("LIBSVM fits only the hinge loss and the hard margin; simulate one of those")


def separating_norm(sample: LabelledSample, intercept: bool = True) -> float | None:
    """The norm of some w with every margin at least 1, or None if the classes cannot be separated."""
    signed = _extended(sample) if intercept else sample.features.copy()
    signed *= sample.labels[:, None]
    direction = unbalanced_direction(signed, np.zeros(signed.shape[1]))
    if direction is None:
        return None
    return float(np.linalg.norm(direction[: sample.features.shape[1]]) / (signed @ direction).min())


def zero_weights_are_optimal(sample: LabelledSample) -> bool:
    """Whether the soft-margin SVM collapses on this data set: it has w = 0, and predicts the majority class.

    The optimality condition is that every minority sample has the full multiplier 1, and that some multipliers in
    [0, 1] on the majority give the same weighted sum of the vectors (x, 1).
    """
    extended = _extended(sample)
    majority_label = 1 if sample.labels.sum() > 0 else -1
    is_major = sample.labels == majority_label
    return unbalanced_direction(extended[is_major], ~is_major @ extended) is None


def bytes_to_fit_svm(samples: int, features: int) -> float:
    """The memory of a fit or a test of the phase, with the data's own."""
    data = FLOAT_BYTES * samples * features
    gram = FLOAT_BYTES * samples**2 if samples <= _MAX_GRAM_ROWS else 0
    kept_rows = min(_CACHE_MEGABYTES * 2**20, FLOAT_BYTES * samples**2)
    by_interior_point = interior_point.bytes_needed(samples, features, has_intercept=True)
    return data + max(data + gram + kept_rows, by_interior_point, data + bytes_to_balance(samples, features))


def fit_svm(sample: LabelledSample, cost: float) -> SvmFit | None:
    """The SVM with this cost of slack. An infinite cost is the hard margin, which gives None for inseparable data."""
    is_hard = np.isinf(cost)
    if is_hard:
        norm = separating_norm(sample)
        if norm is None:
            return None
        # The multipliers add up to the optimal ‖w‖², so none of them reaches this cost.
        cost = 2 * norm**2
    fit, dual = _libsvm(sample, cost)
    primal = fit.weights @ fit.weights / 2
    if is_hard:
        gap = max(abs(1 - dual / primal), fit.slack.max())
    else:
        gap = abs(1 - dual / (primal + cost * fit.slack.sum()))
    if not gap < _GAP_TOLERANCE:
        fit = _by_interior_point(sample, cost)
    return replace(fit, slack=np.zeros_like(fit.slack)) if is_hard else fit


def _extended(sample: LabelledSample) -> Floats:
    """Each sample's features, and for the intercept a constant of their size."""
    size = np.linalg.norm(sample.features) / np.sqrt(sample.features.size)
    return np.column_stack([sample.features, np.full(len(sample.labels), size or 1.0)])


def _slack(sample: LabelledSample, weights: Floats, bias: float) -> Floats:
    return np.maximum(0, 1 - sample.labels * (sample.features @ weights + bias))


def _by_interior_point(sample: LabelledSample, cost: float) -> SvmFit:
    """The fit for a finite cost. Its support vectors are the samples whose margin is at most 1."""
    hinge, ridge = _hinge_and_ridge()
    count = len(sample.labels)
    losses = [(np.arange(count), hinge)]
    signed = sample.labels[:, None] * sample.features
    problem = ConvexProblem(lambda _: losses, ridge, np.zeros(count), signed, column=sample.labels)
    fit = interior_point.fit_by_interior_point(problem, cost)
    assert fit is not None  # there are no constraints
    margins, slack = problem.arguments_and_losses(fit, losses)
    return SvmFit(fit.weights, fit.bias, int(np.sum(margins <= 1)), slack, by_libsvm=False)


@cache
def _hinge_and_ridge() -> list[PiecewiseCost]:
    formulas = (sp.Piecewise((1 - s.t, s.t < 1), (0, True)), s.t**2 / 2)
    return [compile_convex(read_convex(formula, s.t), {}, [])() for formula in formulas]


def _libsvm(sample: LabelledSample, cost: float) -> tuple[SvmFit, float]:
    """The fit and its dual objective. SVC, unlike LinearSVC, leaves the intercept unpenalised."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import SVC

    features = sample.features
    labels = sample.labels
    # A small cost makes all the scores small, and the stopping rule has to resolve their differences. So the tolerance
    # is 1e-6 of a rough size of the scores, but never below 1e-13, which is near float64's rounding.
    score_size = cost * np.mean(features**2) * np.sqrt(features.size)
    gram = len(labels) <= _MAX_GRAM_ROWS
    machine = SVC(
        C=cost,
        kernel="precomputed" if gram else "linear",
        tol=max(1e-6 * min(score_size, 1), 1e-13),
        cache_size=_CACHE_MEGABYTES,
        max_iter=max(_FEWEST_ITERATIONS, min(features.shape) ** 2),
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        machine.fit(features @ features.T if gram else features, labels)
    # `fit_status_` is not needed: the caller checks the duality gap, which also catches a false stop.
    signed_multipliers = machine.dual_coef_[0]
    weights = signed_multipliers @ features[machine.support_]
    bias = float(machine.intercept_[0])
    slack = _slack(sample, weights, bias)
    dual = float(np.abs(signed_multipliers).sum() - weights @ weights / 2)
    return SvmFit(weights, bias, len(machine.support_), slack), dual
