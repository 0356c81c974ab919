"""Choosing the map that takes each input of a data set onto [-1, 1], before a network is fitted.

With a plain scaling, a far value or a long tail would squeeze the other rows into a short interval, where the network's
units cannot tell them apart. An input that fills its range evenly is only scaled. For any other, the candidates are a
plain scaling, a scaling of the bulk (the values that are not far), and logarithm-like curves. The simplest that spreads
the rows is taken, unless another clearly has a lower leave-one-out error in an additive model of the response. That
model costs little beside the network.

An input's "side" is the interval that goes to [-1, 1], and the sides together are the network's domain.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from numerics.ridge.fitting.sample import WeightedRows, median
from numerics.ridge.maps import Curve, Maps
from numerics.support.float64 import Floats

REACH = 1.5
"""A map rises on to ±REACH beyond its side, and is then constant. At an end with far values it stops at ±1."""

# The share of a side that the middle half of the rows should take up, and that share if the median is near an end.
_SPREAD = 0.15
_SPREAD_IF_LOPSIDED = 0.3
# Tukey's fence: a value is far if it lies so many interquartile ranges beyond a quartile.
_FENCE = 3.0
# A good map leaves at most this share of the rows outside its side.
_FEW = 0.01
_KNOT_SPACING = 1 / 32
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


class _CandidateMap(NamedTuple):
    """One input's map, which takes `lower` to -1 and `upper` to 1.

    It is the `curve` if there is one, and otherwise a scaling that is clipped to `reach`.
    """

    lower: float
    upper: float
    reach: tuple[float, float] = (-REACH, REACH)
    curve: Curve | None = None

    def __call__(self, values: Floats) -> Floats:
        if self.curve is not None:
            return self.curve(values)
        with np.errstate(over="ignore"):
            return np.asarray(np.clip(2 * (values - self.lower) / (self.upper - self.lower) - 1, *self.reach))


def choose_maps(sample: WeightedRows, *, may_bend: bool, far: float = math.inf) -> tuple[Floats, Maps]:
    """The domain and the maps. Unless they `may_bend`, each input is scaled from its least to its greatest value.

    A residual beyond `far` counts as an outlier, which has no say in the choice. Huber's loss asks for that.
    """
    options = [[_whole_range(values)] for values in sample.points.T]
    if may_bend and len(sample.points) >= _LEAST_ROWS:
        options = [_candidates(values) for values in sample.points.T]
    chosen = [candidates[0] for candidates in options]
    if any(len(candidates) > 1 for candidates in options):
        chosen = _by_additive_fit(sample, options, far)
    domain = np.array([(each.lower, each.upper) for each in chosen])
    curves = {axis: each.curve for axis, each in enumerate(chosen) if each.curve is not None}
    return domain, Maps(curves, np.array([each.reach for each in chosen]))


def _whole_range(values: Floats) -> _CandidateMap:
    """The scaling from the least value to the greatest. An input that does not vary goes to the centre of its side."""
    lower = float(values.min())
    upper = float(values.max())
    margin = 0 if _are_apart(lower, upper) else abs(upper) + 1
    return _CandidateMap(lower - margin, upper + margin)


def _are_apart(lower: float, upper: float) -> bool:
    return bool(upper - lower > 1e-14 * abs(upper) + 1e-300)


def _middle(values: Floats) -> tuple[float, float]:
    """The quartiles. If they are equal, as in a column of mostly zeros, they are their value and a typical other."""
    ordered = np.sort(values)
    lower = float(ordered[len(ordered) // 4])
    upper = float(ordered[-1 - len(ordered) // 4])
    others = ordered[ordered != lower]
    if lower < upper or not len(others):
        return lower, upper
    typical = float(others[np.argsort(np.abs(others - lower))[(len(others) - 1) // 2]])
    return min(lower, typical), max(lower, typical)


def _bulk(values: Floats) -> _CandidateMap:
    """The scaling of the values that are not far."""
    lower, upper = _middle(values)
    margin = _FENCE * (upper - lower)
    near = values[(values >= lower - margin) & (values <= upper + margin)]
    reach_below = -1.0 if values.min() < near.min() else -REACH
    reach_above = 1.0 if values.max() > near.max() else REACH
    reach = (reach_below, reach_above)
    return _CandidateMap(float(near.min()), float(near.max()), reach)


def _candidates(values: Floats) -> list[_CandidateMap]:
    """The maps worth trying, with the one to take in the absence of evidence first."""
    plain = _whole_range(values)
    quartiles = np.array(_middle(values))
    centre = float(np.median(values))

    def spread(candidate: _CandidateMap) -> float:
        return float(np.ptp(candidate(quartiles))) / 2

    def is_good(candidate: _CandidateMap) -> bool:
        outside = int(np.count_nonzero((values < candidate.lower) | (values > candidate.upper)))
        is_lopsided = abs(float(candidate(np.array([centre]))[0])) > 0.5
        least_spread = _SPREAD_IF_LOPSIDED if is_lopsided else _SPREAD
        is_spread = spread(candidate) >= least_spread
        return is_spread and outside <= max(2, _FEW * len(values))

    if is_good(plain) or not _are_apart(*quartiles):
        return [plain]
    found = [plain]
    bulk = _bulk(values)
    if bulk != plain:
        # Many far values, such as a code for "unknown", may do better in a place of their own beyond the bulk.
        found += [bulk, bulk._replace(reach=(-REACH, REACH))]
    if not is_good(bulk):
        found += _curves(values, bulk.lower, bulk.upper)
    first = next(filter(is_good, found), max(found, key=spread))
    return [first, *(candidate for candidate in found if candidate is not first)]


def _curves(values: Floats, lowest: float, highest: float) -> Iterator[_CandidateMap]:
    """The curved candidates, for a bulk from `lowest` to `highest`.

    They are a logarithm, an arcsinh that starts at the end where the rows crowd, and an arcsinh with two tails.
    """
    centre = float(np.median(values))
    crowded = lowest if centre - lowest <= highest - centre else highest
    found = [_logarithm(values)] if lowest > 0 else []
    found += [_arcsinh(values, crowded, 0.1), _arcsinh(values, centre, 0.5)]
    return filter(None, found)


def _logarithm(values: Floats) -> _CandidateMap | None:
    return _tabulated(np.log(values[values > 0]), np.exp)


def _arcsinh(values: Floats, origin: float, share: float) -> _CandidateMap | None:
    """The map arcsinh((x - origin)/width): nearly straight over that share of the rows, and logarithmic beyond."""
    distances = np.abs(values - origin)
    width = float(np.quantile(distances[distances > 0], share))
    with np.errstate(over="ignore"):
        heights = np.arcsinh((values - origin) / width)
    return _tabulated(heights[np.isfinite(heights)], lambda height: origin + width * np.sinh(height))


def _tabulated(heights: Floats, inverse: Callable[[Floats], Floats]) -> _CandidateMap | None:
    """The piecewise linear curve that takes the bulk of the transformed values, `heights`, to [-1, 1].

    `inverse` undoes the transformation. The result is None if float64 cannot tell the curve's knots apart.
    """
    lower, upper, (least, most), _ = _bulk(heights)
    places = np.arange(least, most + _KNOT_SPACING / 2, _KNOT_SPACING)
    with np.errstate(over="ignore"):
        knots = inverse(lower + (places + 1) / 2 * (upper - lower))
    if not (np.isfinite(knots).all() and (np.diff(knots) > 1e-300).all()):
        return None
    start, end = np.interp([-1, 1], places, knots)
    return _CandidateMap(float(start), float(end), (least, most), Curve(knots, places))


def _by_additive_fit(sample: WeightedRows, options: list[list[_CandidateMap]], far: float) -> list[_CandidateMap]:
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
            best = int(np.argmin(errors))
            without = _mean_square(residuals, weights, far)
            if errors[best] >= clearly_less * min(errors[0], without):
                best = 0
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
