"""Real SVMs on sampled data, by LIBSVM and linear programming. Nothing here uses the limit's formulas."""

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

_MAX_ITERATIONS = 20_000_000
_HARD_ITERATIONS = 300_000
_MAX_GRAM_ROWS = 5000
_GAP_TOLERANCE = 1e-3
_LEAST_MARGIN = 1e-9


@dataclass(frozen=True)
class Sample:
    """The class mean points along the first feature."""

    features: Floats
    labels: Floats


@dataclass(frozen=True)
class Fit:
    weights: Floats
    bias: float
    support: int
    slack: Floats
    by_libsvm: bool = True


def hinge_weight(setting: Setting) -> Expr:
    """k in the loss k·max(0, 1 - t), which is infinite for a hard margin."""
    loss = setting.convex_loss
    if len(loss.joints) == 1 and loss.joints[0].point == 1 and loss.function.pieces[-1] == 0:
        left, weight = loss.function.pieces[0], -loss.joints[0].left_slope
        if left is sp.oo or left.diff(loss.function.variable, 2) == 0:
            return weight
    raise InputError("LIBSVM fits only the hinge loss and the hard margin; simulate one of those")


def separating_norm(sample: Sample, intercept: bool = True) -> float | None:
    """The norm of some w with every margin at least 1, or None if the classes cannot be separated."""
    count, dimension = sample.features.shape
    scale = np.abs(sample.features).max()
    signed = sample.labels[:, None] * np.column_stack([sample.features / scale, np.ones(count)])
    # Maximising the least margin over a box is always feasible and bounded, so the answer is a number.
    result = linprog(
        np.append(np.zeros(dimension + 1), -1),
        A_ub=np.column_stack([-signed, np.ones(count)]),
        b_ub=np.zeros(count),
        bounds=[(-1, 1)] * dimension + [(None, None) if intercept else (0, 0), (None, 1)],
        method="highs-ds",
        options={"presolve": False},
    )
    if result.status != 0:
        raise Unsettled(f"the separability test failed: {result.message}")
    margin = (signed @ result.x[:-1]).min()
    return float(np.linalg.norm(result.x[:dimension]) / (scale * margin)) if margin > _LEAST_MARGIN else None


def zero_weights_are_optimal(sample: Sample) -> bool:
    """The soft margin's optimality condition at w = 0.

    Every minority sample has the full multiplier, and some multipliers in [0, 1] on the majority cancel them.
    """
    extended = np.column_stack([sample.features / np.abs(sample.features).max(), np.ones(len(sample.labels))])
    is_major = sample.labels == (1 if sample.labels.sum() > 0 else -1)
    result = linprog(
        np.zeros(is_major.sum()),
        A_eq=extended[is_major].T,
        b_eq=extended[~is_major].sum(axis=0),
        bounds=(0, 1),
        method="highs-ds",
        options={"presolve": False},
    )
    if result.status not in (0, 2):
        raise Unsettled(f"the collapse test failed: {result.message}")
    return bool(result.status == 0)


def fit_svm(sample: Sample, cost: float) -> Fit | None:
    """min ‖w‖²/2 + cost Σ slack. An infinite cost is the hard margin, which gives None for inseparable data."""
    if np.isfinite(cost):
        fit, dual = _libsvm(sample, cost, _MAX_ITERATIONS)
        gap = float(1 - dual / (fit.weights @ fit.weights / 2 + cost * fit.slack.sum()))
    else:
        norm = separating_norm(sample)
        if norm is None:
            return None
        # The multipliers add up to the optimal ‖w‖², so none of them reaches this cost.
        fit, dual = _libsvm(sample, 2 * norm**2, _HARD_ITERATIONS)
        if not _hard_gap(fit, dual) < _GAP_TOLERANCE / 100:
            fit, dual = _nearest_points(sample)
        gap = _hard_gap(fit, dual)
        fit = replace(fit, slack=np.zeros_like(fit.slack))
    if not abs(gap) < _GAP_TOLERANCE:
        raise Unsettled(f"a fit stopped with a relative duality gap of {gap:.1e}; try a smaller tau or fewer features")
    return fit


def _hard_gap(fit: Fit, dual: float) -> float:
    return max(abs(float(1 - dual / (fit.weights @ fit.weights / 2))), float(fit.slack.max()))


def _nearest_points(sample: Sample) -> tuple[Fit, float]:
    """The hard margin from the nearest points of the classes' hulls, by non-negative least squares.

    Near the threshold LIBSVM, whose kernel cache is in single precision, crawls and stops short.
    """
    signed, classes = sample.labels[:, None] * sample.features, [sample.labels > 0, sample.labels < 0]
    emphasis = 100 * np.abs(signed).max()  # holds each class's weights to a sum of 1
    system = np.vstack([signed.T, emphasis * np.array(classes)])
    shares = nnls(system, np.append(np.zeros(signed.shape[1]), [emphasis] * 2), maxiter=100 * len(signed))[0]
    difference = shares @ signed
    nearest = [(signed[members] @ difference).min() for members in classes]
    weights, bias = 2 * difference / sum(nearest), (nearest[1] - nearest[0]) / sum(nearest)
    slack = np.maximum(0, 1 - sample.labels * (sample.features @ weights + bias))
    return Fit(weights, bias, int(np.count_nonzero(shares)), slack, by_libsvm=False), 2 / (difference @ difference)


def _libsvm(sample: Sample, cost: float, iterations: int) -> tuple[Fit, float]:
    """The fit and its dual objective. SVC, unlike LinearSVC, leaves the intercept unpenalised."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import SVC

    features, labels = sample.features, sample.labels
    # A small cost makes all the scores small, and the stopping rule has to resolve their differences.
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
    weights, bias = signed_multipliers @ features[machine.support_], float(machine.intercept_[0])
    slack = np.maximum(0, 1 - labels * (features @ weights + bias))
    dual = float(np.abs(signed_multipliers).sum() - weights @ weights / 2)
    return Fit(weights, bias, len(machine.support_), slack), dual
