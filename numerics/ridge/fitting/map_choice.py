"""Choosing the map that takes each input of a data set onto [-1, 1], before a network is fitted.

`candidate_maps.py` lists the maps that spread an input's rows, with the simplest first. That one is taken, unless
another clearly has a lower leave-one-out error in an additive model of the response, y = Σ f_j(map_j(x_j)), with a
linear spline for each f_j. That model costs little beside the network.

An additive model is blind to interactions, and to the difference of two correlated inputs. So `with_poor_tails` names
the inputs whose maps the fitted network shows to be doubtful, for a second fit without those maps.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from numerics.ridge.fitting.candidate_maps import CandidateMap, candidates_for, whole_range
from numerics.ridge.fitting.sample import WeightedRows, median
from numerics.ridge.maps import Maps, is_outside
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
# A tail is this share of the rows, and is poor if its mean loss is so many times that of all rows, but for a few slips.
_TAIL = 0.05
_POOR = 4
_SLIPS = 2


def choose_maps(sample: WeightedRows, *, only_scaled: Collection[int], far: float) -> tuple[Floats, Maps]:
    """The domain and the maps. The inputs that are `only_scaled` run from their least to their greatest value.

    A residual beyond `far` counts as an outlier, which has no say in the choice. Huber's loss asks for that.
    """
    options = []
    for axis, values in enumerate(sample.points.T):
        if axis in only_scaled or len(values) < _LEAST_ROWS:
            options.append([whole_range(values)])
        else:
            options.append(candidates_for(values, sample.weights))
    chosen = [candidates[0] for candidates in options]
    if any(len(candidates) > 1 for candidates in options):
        chosen = _by_additive_fit(sample, options, far)
    domain = np.array([(each.lower, each.upper) for each in chosen])
    curves = {axis: each.curve for axis, each in enumerate(chosen) if each.curve is not None}
    return domain, Maps(curves, np.array([each.reach for each in chosen]))


def without_slips(losses: Floats) -> Floats:
    """The losses with 0 for the very worst. A mistyped cell, or a lone far row, gives a large loss under any map."""
    counted = losses.copy()
    counted[np.argsort(losses)[-_SLIPS:]] = 0
    return counted


def with_poor_tails(points: Floats, losses: Floats, domain: Floats, maps: Maps) -> set[int]:
    """The bent or clipped inputs whose outermost rows have far more than their share of the held-out `losses`."""
    if len(losses) < _LEAST_ROWS:
        return set()
    losses = without_slips(losses)
    is_clipped = is_outside(points, domain).any(axis=0)
    found = set()
    for axis in {*maps.curves, *np.flatnonzero(is_clipped).tolist()}:
        distances = np.abs(points[:, axis] - np.median(points[:, axis]))
        is_outermost = distances >= np.quantile(distances, 1 - _TAIL)
        if losses[is_outermost].mean() > _POOR * losses.mean():
            found.add(axis)
    return found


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
