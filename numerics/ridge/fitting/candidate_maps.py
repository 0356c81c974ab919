"""The monotone maps that are worth trying for one input of a data set, each of which takes it onto [-1, 1].

`derive fit` regresses a response on inputs x in the cube [-1, 1]^d, by a network: a weighted sum of units
activation(a·x - t) with ‖a‖₁ = 1, whose coefficients are penalised. So each input (a predictor variable) must first be
mapped onto [-1, 1]. With a plain scaling, a far value or a long tail would squeeze the other rows into a short
interval, where only large coefficients could tell them apart.

An input that fills its range evenly is only scaled. For any other, the candidates are a plain scaling, a scaling of the
bulk (the values that are not far, by Tukey's fence), and logarithm-like curves. Where many rows crowd into a speck of
the range, as beside a code such as 99999 for "unknown", the map to ranks is a candidate too. So it is where two
recurring values, such as 0 and the code -1, would otherwise get nearly the same place.

A map's "side" is the interval of the input that it takes onto [-1, 1]. Its "spread" is the fraction of [-1, 1] that
lies between the images of the quartiles, and a good map has a large spread with few rows outside its side. For ages
from 20 to 60 with one entry of 9999, the plain scaling has a spread of about 0.002. Scaling the bulk gives about 0.5,
and clips that entry to 1.

These functions look only at the input; `map_choice.py` lets the response decide among the candidates. A `Curve` is a
piecewise linear map, given by its knots.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from numerics.ridge.maps import Curve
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
# In judging a map, the rows with a code count as at most this share of the others.
_MOST_CODES = 0.15
# Rows are crowded if this share of their weight lies within a speck, which is that share of the range.
_CROWD = 0.15
_SPECK = 0.01
# An atom is common if this share of the rows has it, and is a spike if it is so many times as frequent as most.
_ATOM = 0.02
_SPIKE = 15
_FEW_LEVELS = 10
_LEAST_IN_AN_ATOM = 5
# Far values that recur are taken for codes if there are at most so many different ones.
_FEW_CODES = 3
# The map to ranks has knots at so many quantiles, and at both ends of each gap of that share of the range.
_QUANTILES = 40
_GAP = 0.05


class CandidateMap(NamedTuple):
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

    def excludes(self, values: Floats) -> NDArray[np.bool_]:
        """Which of the values lie outside the map's side."""
        return np.asarray((values < self.lower) | (values > self.upper))


def whole_range(values: Floats) -> CandidateMap:
    """The scaling from the least value to the greatest. An input that does not vary goes to the centre of its side."""
    lower = float(values.min())
    upper = float(values.max())
    margin = 0 if _are_apart(lower, upper) else abs(upper) + 1
    return CandidateMap(lower - margin, upper + margin)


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


def _bulk(values: Floats) -> CandidateMap:
    """The scaling of the values that are not far."""
    lower, upper = _middle(values)
    margin = _FENCE * (upper - lower)
    near = values[(values >= lower - margin) & (values <= upper + margin)]
    reach_below = -1.0 if values.min() < near.min() else -REACH
    reach_above = 1.0 if values.max() > near.max() else REACH
    reach = (reach_below, reach_above)
    return CandidateMap(float(near.min()), float(near.max()), reach)


def candidates_for(values: Floats, weights: Floats) -> list[CandidateMap]:
    """The maps worth trying, with the one to take in the absence of evidence first."""
    found = _smooth_candidates(_with_codes_thinned(values))
    if _is_crowded(values, weights) or merges_atoms(found, values):
        found.append(to_ranks(values, weights))
    return found


def merges_atoms(candidates: Sequence[CandidateMap], values: Floats) -> bool:
    """Whether any of the maps puts a recurring value within a speck of another value, such as the code -1 beside 0."""
    atoms = _atoms_and_neighbours(values)
    speck = 2 * _SPECK  # the interval [-1, 1] has the length 2
    return any((np.diff(candidate(atoms)) < speck).any() for candidate in candidates)


def _atoms_and_neighbours(values: Floats) -> Floats:
    """The atoms, in order, with the next value after an atom at either end, which is where a code stands."""
    atoms = _atoms(values)
    distinct = np.unique(values)
    neighbours = []
    if len(distinct) > 1 and distinct[0] in atoms:
        neighbours.append(distinct[1])
    if len(distinct) > 1 and distinct[-1] in atoms:
        neighbours.append(distinct[-2])
    return np.union1d(atoms, neighbours)


def _atoms(values: Floats) -> Floats:
    """The values that recur and may have an effect of their own, in order.

    Such a value is common, or far, or one of only a few levels, or much more frequent than a usual value. The values
    of a rounded measurement recur too, but are none of these.
    """
    distinct, counts = np.unique(values, return_counts=True)
    is_far = _bulk(values).excludes(distinct)
    is_common = counts >= _ATOM * len(values)
    is_spike = counts >= _SPIKE * np.median(counts)
    is_special = is_far | is_common | is_spike | (len(distinct) <= _FEW_LEVELS)
    return np.asarray(distinct[(counts >= _LEAST_IN_AN_ATOM) & is_special])


def _quantiles(values: Floats, weights: Floats) -> Floats:
    return np.asarray(np.quantile(values, np.linspace(0, 1, _QUANTILES + 1), weights=weights, method="inverted_cdf"))


def _with_codes_thinned(values: Floats) -> Floats:
    """The values with at most a few of the rows that hold a code, such as 9999 for "unknown".

    A code is far from the bulk of the distinct values. Were it in over a quarter of the rows, it would be a quartile,
    and so would not be seen as far.
    """
    usual = _bulk(np.unique(values))
    is_code = usual.excludes(values)
    codes = np.sort(values[is_code])
    most = max(2, int(_MOST_CODES * np.count_nonzero(~is_code)))
    if len(codes) <= most:
        return values
    kept = np.linspace(0, len(codes) - 1, most).round().astype(np.intp)
    return np.concatenate([values[~is_code], codes[kept]])


def _is_crowded(values: Floats, weights: Floats) -> bool:
    """Whether many rows, which are not all equal, lie within a speck."""
    quantiles = _quantiles(values, weights)
    speck = _SPECK * np.ptp(values)
    count = round(_CROWD * _QUANTILES)
    spans = zip(quantiles[:-count].tolist(), quantiles[count:].tolist(), strict=True)
    return any(_are_apart(lower, upper) and upper - lower < speck for lower, upper in spans)


def to_ranks(values: Floats, weights: Floats) -> CandidateMap:
    """The map that spreads the rows' weight evenly. Equal values go to the middle of the stretch that they fill."""
    distinct, places = np.unique(values, return_inverse=True)
    masses = np.bincount(places, weights)
    ranks = np.cumsum(masses) - masses / 2
    is_before_gap = np.diff(distinct) > _GAP * np.ptp(distinct)
    ends_of_gaps = [*distinct[:-1][is_before_gap], *distinct[1:][is_before_gap]]
    knots = np.unique([*_quantiles(values, weights), *_atoms_and_neighbours(values), *ends_of_gaps])
    heights = ranks[np.searchsorted(distinct, knots)]
    heights = 2 * (heights - heights[0]) / np.ptp(heights) - 1
    # Rounding can make neighbours equal, and a curve must rise.
    is_kept = np.append(True, (np.diff(heights) > 0) & (np.diff(knots) > 1e-300))
    return CandidateMap(float(knots[0]), float(knots[-1]), (-1.0, 1.0), Curve(knots[is_kept], heights[is_kept]))


def _smooth_candidates(values: Floats) -> list[CandidateMap]:
    """The scalings and logarithm-like curves worth trying. The first is the simplest that spreads the rows."""
    plain = whole_range(values)
    quartiles = np.array(_middle(values))
    centre = float(np.median(values))

    def spread(candidate: CandidateMap) -> float:
        return float(np.ptp(candidate(quartiles))) / 2

    def is_good(candidate: CandidateMap) -> bool:
        outside = int(np.count_nonzero(candidate.excludes(values)))
        is_lopsided = abs(float(candidate(np.array([centre]))[0])) > 0.5
        least_spread = _SPREAD_IF_LOPSIDED if is_lopsided else _SPREAD
        is_spread = spread(candidate) >= least_spread
        return is_spread and outside <= max(2, _FEW * len(values))

    if is_good(plain) or not _are_apart(*quartiles):
        return [plain]
    found = [plain]
    bulk = _bulk(values)
    apart = bulk._replace(reach=(-REACH, REACH))
    if bulk != plain:
        # Many far values, such as a code for "unknown", may do better in a place of their own beyond the bulk.
        found += [bulk, apart]
    if not is_good(bulk):
        curves = list(_curves(values, bulk.lower, bulk.upper))
        found += curves
        # A value that is far even on a curve is no part of the long tail, whose effect may still be linear.
        if curves and curves[0].upper - curves[0].lower < np.ptp(values) / 2:
            found.append(CandidateMap(curves[0].lower, curves[0].upper))
    if _has_codes(values, bulk):
        first = apart  # a code that recurs is a level of its own, and must not be merged with the nearest value
    else:
        first = next(filter(is_good, found), max(found, key=spread))
    # The plain scaling comes last, since it squeezes the rows.
    others = [candidate for candidate in (*found[1:], plain) if candidate is not first]
    return [first, *others]


def _has_codes(values: Floats, bulk: CandidateMap) -> bool:
    """Whether the values beyond the bulk are a few that recur, as codes for "unknown" do."""
    far = values[bulk.excludes(values)]
    count = len(np.unique(far))
    return 0 < count <= _FEW_CODES and len(far) > 2 * count


def _curves(values: Floats, lowest: float, highest: float) -> Iterator[CandidateMap]:
    """The curved candidates, for a bulk from `lowest` to `highest`.

    They are a logarithm, an arcsinh that starts at the end where the rows crowd, and an arcsinh with two tails.
    """
    centre = float(np.median(values))
    crowded = lowest if centre - lowest <= highest - centre else highest
    found = [_logarithm(values)] if lowest > 0 else []
    found += [_arcsinh(values, crowded, 0.1), _arcsinh(values, centre, 0.5)]
    return filter(None, found)


def _logarithm(values: Floats) -> CandidateMap | None:
    return _tabulated(np.log(values[values > 0]), np.exp)


def _arcsinh(values: Floats, origin: float, share: float) -> CandidateMap | None:
    """The map arcsinh((x - origin)/width): nearly straight over that share of the rows, and logarithmic beyond."""
    distances = np.abs(values - origin)
    width = float(np.quantile(distances[distances > 0], share))
    with np.errstate(over="ignore"):
        heights = np.arcsinh((values - origin) / width)
    return _tabulated(heights[np.isfinite(heights)], lambda height: origin + width * np.sinh(height))


def _tabulated(heights: Floats, inverse: Callable[[Floats], Floats]) -> CandidateMap | None:
    """The piecewise linear curve that takes the bulk of the transformed values, `heights`, to [-1, 1].

    `inverse` undoes the transformation. The result is None if float64 cannot tell the curve's knots apart.
    """
    bulk = _bulk(heights)
    lower, upper, (least, most), _ = bulk
    if _has_codes(heights, bulk):  # a code gets a place of its own beyond the other values
        least = -REACH
        most = REACH
    places = np.arange(least, most + _KNOT_SPACING / 2, _KNOT_SPACING)
    with np.errstate(over="ignore"):
        knots = inverse(lower + (places + 1) / 2 * (upper - lower))
    if not (np.isfinite(knots).all() and (np.diff(knots) > 1e-300).all()):
        return None
    start, end = np.interp([-1, 1], places, knots)
    return CandidateMap(float(start), float(end), (least, most), Curve(knots, places))
