"""Fits real SVMs to sampled data by LIBSVM, and tests by linear programming which phase a data set is in.

For labels y = ±1, the soft-margin SVM minimises ‖w‖²/2 + cost·Σ slack, where each slack is max(0, 1 - y(x·w + b)). The
hard margin allows no slack, so it exists only if the classes can be separated. The soft margin may collapse to w = 0.
Those are the two changes of phase. The simulation checks the derived limits against these fits, so nothing here uses
the limits' formulas. A fit is accepted only if it is shown to be near the optimum, by a small relative duality gap 1 -
dual/primal.
"""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp
from scipy.optimize import linprog, nnls
from sympy import Expr

from derive.errors import InputError
from derive.problems.setting import Setting
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled

# These are chosen values. LIBSVM gets fewer iterations for a hard margin, since `_nearest_points` can take over.
_MAX_ITERATIONS = 20_000_000
_HARD_ITERATIONS = 300_000
_MAX_GRAM_ROWS = 5000  # up to here the kernel matrix is computed at once, in 200 MB
_GAP_TOLERANCE = 1e-3
_LEAST_MARGIN = 1e-9  # a smaller one may be the rounding of 0
# The statuses of SciPy's linprog.
_SOLVED = 0
_INFEASIBLE = 2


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
    count, dimension = sample.features.shape
    scale = np.abs(sample.features).max()
    signed = sample.labels[:, None] * np.column_stack([sample.features / scale, np.ones(count)])
    # The unknowns are w, b and the least margin. Maximising that margin, with w in a box, always has an answer.
    bias_bounds = (None, None) if intercept else (0, 0)
    result = linprog(
        np.append(np.zeros(dimension + 1), -1),
        A_ub=np.column_stack([-signed, np.ones(count)]),
        b_ub=np.zeros(count),
        bounds=[(-1, 1)] * dimension + [bias_bounds, (None, 1)],
        method="highs-ds",
        options={"presolve": False},
    )
    if result.status != _SOLVED:
        raise Unsettled(f"the separability test failed: {result.message}")
    margin = (signed @ result.x[:-1]).min()
    if margin > _LEAST_MARGIN:
        return float(np.linalg.norm(result.x[:dimension]) / (scale * margin))
    return None


def zero_weights_are_optimal(sample: LabelledSample) -> bool:
    """Whether the soft-margin SVM collapses on this data set: it has w = 0, and predicts the majority class.

    The optimality condition is that every minority sample has the full multiplier 1, and that some multipliers in
    [0, 1] on the majority give the same weighted sum of the vectors (x, 1).
    """
    extended = np.column_stack([sample.features / np.abs(sample.features).max(), np.ones(len(sample.labels))])
    majority_label = 1 if sample.labels.sum() > 0 else -1
    is_major = sample.labels == majority_label
    result = linprog(
        np.zeros(is_major.sum()),
        A_eq=extended[is_major].T,
        b_eq=extended[~is_major].sum(axis=0),
        bounds=(0, 1),
        method="highs-ds",
        options={"presolve": False},
    )
    if result.status not in (_SOLVED, _INFEASIBLE):
        raise Unsettled(f"the collapse test failed: {result.message}")
    return bool(result.status == _SOLVED)


def fit_svm(sample: LabelledSample, cost: float) -> SvmFit | None:
    """The SVM with this cost of slack. An infinite cost is the hard margin, which gives None for inseparable data."""
    if np.isfinite(cost):
        fit, dual = _libsvm(sample, cost, _MAX_ITERATIONS)
        primal = fit.weights @ fit.weights / 2 + cost * fit.slack.sum()
        gap = float(1 - dual / primal)
    else:
        norm = separating_norm(sample)
        if norm is None:
            return None
        # The multipliers add up to the optimal ‖w‖², so none of them reaches this cost.
        fit, dual = _libsvm(sample, 2 * norm**2, _HARD_ITERATIONS)
        # LIBSVM's fit is kept only if it is well within the tolerance. Otherwise the other method is used.
        if not _hard_gap(fit, dual) < _GAP_TOLERANCE / 100:
            fit, dual = _nearest_points(sample)
        gap = _hard_gap(fit, dual)
        fit = replace(fit, slack=np.zeros_like(fit.slack))
    if not abs(gap) < _GAP_TOLERANCE:
        raise Unsettled(f"a fit stopped with a relative duality gap of {gap:.1e}; try a smaller tau or fewer features")
    return fit


def _hard_gap(fit: SvmFit, dual: float) -> float:
    """How far a hard margin's fit is from optimal: its relative duality gap, or its worst slack if that is greater."""
    primal = fit.weights @ fit.weights / 2
    return max(abs(float(1 - dual / primal)), float(fit.slack.max()))


def _slack(sample: LabelledSample, weights: Floats, bias: float) -> Floats:
    return np.maximum(0, 1 - sample.labels * (sample.features @ weights + bias))


def _nearest_points(sample: LabelledSample) -> tuple[SvmFit, float]:
    """The hard margin's fit and its dual objective, from the nearest points of the two classes' convex hulls.

    Those are found by non-negative least squares, as convex combinations of the samples with the coefficients `shares`.
    For their difference d, the best weights are w = 2d/‖d‖², and the objective is 2/‖d‖². This is needed near the
    threshold, where LIBSVM, whose kernel cache is in single precision, crawls and stops short.
    """
    signed = sample.labels[:, None] * sample.features
    is_positive = sample.labels > 0
    is_negative = sample.labels < 0
    # Two further equations keep each class's coefficients to a sum of 1. They are weighted by a heuristic 100 times
    # the data's size, so that least squares nearly meets them.
    emphasis = 100 * np.abs(signed).max()
    system = np.vstack([signed.T, emphasis * np.array([is_positive, is_negative])])
    target = np.append(np.zeros(signed.shape[1]), [emphasis, emphasis])
    shares, _ = nnls(system, target, maxiter=100 * len(signed))
    difference = shares @ signed
    # The scale and the intercept give the nearest sample of each class a margin of exactly 1.
    least_positive = (signed[is_positive] @ difference).min()
    least_negative = (signed[is_negative] @ difference).min()
    separation = least_positive + least_negative
    weights = 2 * difference / separation
    bias = (least_negative - least_positive) / separation
    fit = SvmFit(weights, bias, int(np.count_nonzero(shares)), _slack(sample, weights, bias), by_libsvm=False)
    return fit, 2 / (difference @ difference)


def _libsvm(sample: LabelledSample, cost: float, iterations: int) -> tuple[SvmFit, float]:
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
        max_iter=iterations,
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
