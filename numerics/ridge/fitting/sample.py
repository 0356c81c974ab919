"""The weighted rows to which a network is fitted, their folds for cross-validation, and weighted statistics.

The fit of a network with one hidden layer minimises a weighted mean loss plus a penalty, whose strength is chosen by
cross-validation. A row is one observation, and a "weight" here is always a row's weight in that mean, never a
coefficient of the network.

Equal rows are merged into one, with their weights added, so that repeating a row and doubling its weight give the same
data to fit. So a fold is not a list of rows: it gives each distinct row one weight for fitting and one for being held
out.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from derive.errors import InputError
from numerics.support.float64 import Floats

Indices = NDArray[np.intp]
Split = tuple[Indices, Indices]
"""The rows to fit and the rows to hold out."""

_FOLDS = 5
_MOST_ROWS_FOR_FOLDS = 5000


class WeightedRows(NamedTuple):
    """Rows of inputs, each with a response and a weight."""

    points: Floats
    responses: Floats
    weights: Floats


class Fold(NamedTuple):
    """Each row's weight in a fit and in the measurement of that fit, and the inputs that the fit may use.

    A row stands for all the rows that equal it. `held_out_counts` says how many of those are held out; if their
    weights differ, it is the effective number (Σw)²/Σw². A row that m folds hold out is still one observation, so it
    counts as 1/m in each.
    """

    fitted: Floats
    held_out: Floats
    held_out_counts: Floats
    inputs: Indices


def checked_weights(given: Any, rows: int) -> Floats:
    """A user's `sample_weight`: None, one number for all rows, or one for each."""
    try:
        weights = np.array(1.0 if given is None else given, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("sample_weight does not hold numbers; give one for each row") from None
    if weights.shape not in ((), (rows,)):
        raise InputError(f"sample_weight has the shape {weights.shape}; give one weight for each of the {rows:,} rows")
    if not np.isfinite(weights).all():
        raise InputError("a weight is not a finite number; correct it, or give its row the weight 0")
    return np.asarray(weights * np.ones(rows))


def random_splits(sample: WeightedRows, seed: int, *, by_class: bool) -> list[Split]:
    """Five folds of the rows that have weight, or only the first of them if there are many rows."""
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(sample.weights))
    if by_class:
        rows = rows[np.argsort(sample.responses[rows], kind="stable")]
    count = min(_FOLDS, len(rows))
    used = count if len(rows) <= _MOST_ROWS_FOR_FOLDS else 1
    return [(np.delete(rows, np.s_[first::count]), rows[first::count]) for first in range(used)]


def merged(sample: WeightedRows, splits: Sequence[Split]) -> tuple[WeightedRows, list[Fold]]:
    """The distinct rows that have weight, sorted and with the weights of equal rows added; and the splits as folds.

    The search for units is sensitive to rounding. After this step a weight of 2 and a repeated row give it the same
    numbers.
    """
    counted = np.flatnonzero(sample.weights)
    table = np.column_stack([sample.points[counted], sample.responses[counted]])
    distinct, places = np.unique(table, axis=0, return_inverse=True)
    place_of = np.zeros(len(sample.weights), np.intp)
    place_of[counted] = places.ravel()
    times_held_out = np.zeros(len(sample.weights))
    for _, held_out in splits:
        np.add.at(times_held_out, held_out, 1)

    def weights_of(rows: Indices) -> Floats:
        return np.asarray(np.bincount(place_of[rows], sample.weights[rows], len(distinct)), np.float64)

    def counts_of(rows: Indices) -> Floats:
        rows = rows[sample.weights[rows] > 0]
        shares = sample.weights[rows] / weights_of(rows)[place_of[rows]]
        squares = np.bincount(place_of[rows], shares**2 * times_held_out[rows], len(distinct))
        return np.asarray(np.divide(1.0, squares, out=np.zeros(len(distinct)), where=squares > 0))

    inputs = np.arange(sample.points.shape[1])
    folds = [Fold(weights_of(fitted), weights_of(held_out), counts_of(held_out), inputs) for fitted, held_out in splits]
    usable = [fold for fold in folds if fold.fitted.any() and fold.held_out.any()]
    return WeightedRows(distinct[:, :-1], distinct[:, -1].copy(), weights_of(counted)), usable


def median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def deviation(values: Floats, weights: Floats) -> float:
    """The weighted standard deviation."""
    centred = values - np.average(values, weights=weights)
    return float(np.sqrt(np.average(centred**2, weights=weights)))


def robust_deviation(values: Floats, weights: Floats) -> float:
    """The median distance from the median, scaled to be the deviation of a normal law.

    If most values are equal, the distances are those of the others.
    """
    distances = np.abs(values - median(values, weights))
    typical = median(distances, weights)
    others = weights * (distances > 0)
    if typical == 0 and others.any():
        typical = median(distances, others)
    return 1.4826 * typical  # the factor is 1/Φ⁻¹(3/4)
