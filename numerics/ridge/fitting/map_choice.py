"""Choosing the map that takes each input of a data set onto [-1, 1], before a network is fitted.

The command `fit` regresses a response on some inputs by a network with one hidden layer, whose units are defined on the
cube [-1, 1]^d. The *plain* map scales an input's range linearly. But a long tail or an outlier then *squeezes* most
rows into a short interval, where the units cannot tell them apart. Other monotone maps *spread* the rows: a scaling
that is *clipped* beyond the bulk of the values, or a *bent* curve such as a logarithm or the ranks.

`candidate_maps.py` lists the maps that spread an input's rows, with the simplest first. That one is taken, unless
another clearly has a lower leave-one-out error in an additive model of the response, y = Σ f_j(map_j(x_j)), with a
linear spline for each f_j. That model costs little beside the network.

An additive model is blind to interactions, and to the difference of two correlated inputs. So `second_thoughts` names
other maps for the inputs where it may have erred, and further fits of the network decide.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from numerics.ridge.fitting.candidate_maps import CandidateMap, candidates_for, merges_atoms, to_ranks, whole_range
from numerics.ridge.fitting.sample import Indices, WeightedRows, median
from numerics.ridge.maps import Maps
from numerics.support.float64 import Floats

# With fewer rows every input is only scaled.
_LEAST_ROWS = 8
# The additive model: the most rows that it uses, its passes of backfitting, and the knots of its linear splines.
_MOST_ROWS = 5000
_PASSES = 3
_REWEIGHTINGS = 6
_HINGES = np.linspace(-1, 1, 13)
_RIDGE = 1e-5
"""Like the network's penalty, this keeps a huge slope from making up for rows that are squeezed together."""
_CLEARLY = 8.0
"""The least n·log(ratio of errors) that counts. It is twice the log of a likelihood ratio."""
# An input's tail is the fraction _TAIL of the rows that are furthest from its median. The tail is poorly fitted if its
# mean loss is _POOR times that of all rows. The _SLIPS largest losses are ignored, as they may be mistyped cells.
_TAIL = 0.05
_POOR = 4
_SLIPS = 2
# Rows with a lone far value get no weight if they have at most this share of the weight.
_MOST_SPARED = 0.02


def choose_maps(sample: WeightedRows, *, may_bend: bool, far: float) -> list[CandidateMap]:
    """A map for each input. Unless they `may_bend`, each input is scaled from its least to its greatest value.

    A residual beyond `far` counts as an outlier, which has no say in the choice. Huber's loss asks for that.
    """
    if not may_bend or len(sample.points) < _LEAST_ROWS:
        return [whole_range(values) for values in sample.points.T]
    options = [candidates_for(values, sample.weights) for values in sample.points.T]
    if all(len(candidates) == 1 for candidates in options):
        return [candidates[0] for candidates in options]
    return _by_additive_fit(sample, options, far)


def assembled(chosen: Sequence[CandidateMap]) -> tuple[Floats, Maps]:
    """The domain and the maps, as a network stores them.

    A map takes `lower` to -1 and `upper` to 1. It is its `curve` if it has one, or else a scaling clipped to `reach`.
    """
    domain = np.array([(each.lower, each.upper) for each in chosen])
    curves = {axis: each.curve for axis, each in enumerate(chosen) if each.curve is not None}
    return domain, Maps(curves, np.array([each.reach for each in chosen]))


def has_lone_far_value(points: Floats, domain: Floats, table: Floats) -> NDArray[np.bool_]:
    """Which of the points have an input beyond its side by more than the side's length, as a typo has.

    The value is lone if next to no other row of the `table` is so far in that input. The table has all the rows, with
    equal ones not yet merged. Such a value is moved in to the edge, where it need not suit the row's other inputs. If
    two inputs are correlated, the row then lies far off their common line, and would alone decide the effect of their
    difference.
    """
    lower, upper = domain.T

    def is_far(rows: Floats) -> NDArray[np.bool_]:
        return np.asarray((rows < 2 * lower - upper) | (rows > 2 * upper - lower))

    is_lone = np.count_nonzero(is_far(table), axis=0) <= _SLIPS
    return np.asarray(is_far(points)[:, is_lone].any(axis=1))


def kept_rows(sample: WeightedRows, domain: Floats, table: Floats) -> NDArray[np.bool_]:
    """The rows that keep their weight: those with no lone far value, or all if the others weigh too much to spare."""
    is_spared = has_lone_far_value(sample.points, domain, table)
    if sample.weights[is_spared].sum() > _MOST_SPARED * sample.weights.sum():
        return np.ones(len(is_spared), bool)
    return ~is_spared


def without_slips(losses: Floats) -> Floats:
    """The losses with 0 for the very worst. A mistyped cell, or a lone far row, gives a large loss under any map."""
    counted = losses.copy()
    counted[np.argsort(losses)[-_SLIPS:]] = 0
    return counted


def second_thoughts(
    sample: WeightedRows, chosen: Sequence[CandidateMap], rows: Indices, losses: Floats
) -> list[list[CandidateMap]]:
    """Up to two other choices that are worth a fit. The first fit had these `losses` on its held-out `rows`.

    In one, each input that was left squeezed, or had two recurring values merged, gets a map that spreads it. In the
    other, an input that was bent or clipped gets the plain scaling, if its outermost rows have far more than their
    share of the losses.
    """
    if len(losses) < _LEAST_ROWS:
        return []
    losses = without_slips(losses)
    spread = {}
    straightened = {}
    for axis, values in enumerate(sample.points.T):
        plain = whole_range(values)
        if merges_atoms([chosen[axis]], values):
            spread[axis] = to_ranks(values, sample.weights)
        elif _is_plain(chosen[axis], plain):
            others = [each for each in candidates_for(values, sample.weights) if not _is_plain(each, plain)]
            if others:
                spread[axis] = others[0]
        if not _is_plain(chosen[axis], plain) and _has_poor_tail(values[rows], losses):
            straightened[axis] = plain
    return [[own.get(axis, first) for axis, first in enumerate(chosen)] for own in (spread, straightened) if own]


def _is_plain(candidate: CandidateMap, plain: CandidateMap) -> bool:
    return candidate.curve is None and candidate == plain


def _has_poor_tail(values: Floats, losses: Floats) -> bool:
    distances = np.abs(values - np.median(values))
    is_outermost = distances >= np.quantile(distances, 1 - _TAIL)
    return bool(losses[is_outermost].mean() > _POOR * losses.mean())


def _by_additive_fit(sample: WeightedRows, options: list[list[CandidateMap]], far: float) -> list[CandidateMap]:
    """A candidate for each input, by backfitting: each input in turn is fitted to what the others leave."""
    rows = np.linspace(0, len(sample.points) - 1, min(len(sample.points), _MOST_ROWS)).round().astype(np.intp)
    weights = sample.weights[rows] / sample.weights[rows].sum()
    responses = sample.responses[rows]
    centre = weights @ responses if far == math.inf else median(responses, weights)
    residuals = responses - centre
    terms: dict[int, Floats] = {}
    chosen = [candidates[0] for candidates in options]
    clearly_less = np.exp(-_CLEARLY / len(rows))
    for _ in range(_PASSES):
        for axis, candidates in enumerate(options):
            residuals = residuals + terms.pop(axis, 0)
            values = sample.points[rows, axis]
            fits = [_spline_fit(candidate(values), residuals, weights, far) for candidate in candidates]
            errors = [fit.error for fit in fits]
            without = _mean_square(residuals, weights, far)
            best = 0
            if min(errors) < clearly_less * without:
                # The earliest candidate that is not clearly beaten.
                best = int(np.argmax(clearly_less * np.array(errors) <= min(errors)))
            chosen[axis] = candidates[best]
            if errors[best] < clearly_less * without:
                terms[axis] = fits[best].values
                residuals = residuals - terms[axis]
    return chosen


class _SplineFit(NamedTuple):
    """A fit's leave-one-out error and its fitted values."""

    error: float
    values: Floats


def _spline_fit(places: Floats, responses: Floats, weights: Floats, far: float) -> _SplineFit:
    """The best of a line, a coarse spline and a fine one, by their leave-one-out errors."""
    basis = np.vstack([np.ones(len(places)), places, np.maximum(places - _HINGES[:, None], 0)])
    line = basis[:2]
    coarse = np.vstack([line, basis[2::3]])
    fits = [_linear_fit(columns, responses, weights, far) for columns in (line, coarse, basis)]
    return min(fits, key=lambda fit: fit.error)


def _linear_fit(columns: Floats, responses: Floats, weights: Floats, far: float) -> _SplineFit:
    """Least squares, reweighted so that no row pulls harder than one whose residual is `far`.

    The residuals are limited, and not the responses, since a far response may be the true effect of a far input.
    """
    fitted = np.zeros(len(responses))
    for _ in range(_REWEIGHTINGS):
        shares = 1 / np.maximum(np.abs(responses - fitted) / far, 1)
        weighted = columns * (weights * shares)
        solver = np.linalg.inv(weighted @ columns.T + _RIDGE * np.eye(len(columns))) @ weighted
        fitted = (solver @ responses) @ columns
        if (shares == 1).all() and (np.abs(responses - fitted) <= far).all():
            break
    leverages = np.minimum((solver * columns).sum(axis=0), 1 - 1e-12)
    left_out = (responses - fitted) / (1 - leverages)
    return _SplineFit(_mean_square(left_out, weights, far), fitted)


def _mean_square(residuals: Floats, weights: Floats, far: float) -> float:
    """The weighted mean of the squared residuals, each of which counts as at most `far`."""
    return float(weights @ np.clip(residuals, -far, far) ** 2)
