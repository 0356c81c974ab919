"""Evaluates a costly smooth function at many points, by computing it at a few of them and interpolating.

Message passing needs a function of each sample's fitted score at every step, and each value may take a quadrature.
The samples that have the same response share the function, so they form a *group*.

Between two points where the value and the slope are known, a cubic predicts both. It is tested at the point nearest to
the middle. If it fails there, both halves are tested in turn, so at worst every point is computed. For the two labels
of logistic regression, about 150 of 2,000 points are.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from numerics.support.float64 import Floats

_Indices = NDArray[np.intp]

# These are chosen values.
_FIRST_KNOTS = 48
_RANKS_FROM_AN_END = (0, 1, 2, 3, 4, 6, 8, 11, 15, 20, 28)
_FEW = 130  # so many points cost less to compute than further rounds of tests do
_TOLERANCE = 1e-4  # of a tested cubic, relative to the usual value; its two halves are about 16 times better


def interpolated(compute: Callable[[_Indices], Floats], points: Floats, groups: Floats) -> Floats:
    """The function's values and slopes at the points, as two rows. `compute` gives those rows for some indices."""
    order = np.lexsort((points, groups))
    x = points[order]
    is_knot = _first_knots(groups[order])  # the knots are the points that are computed
    found = np.empty((2, len(x)))
    found[:, is_knot] = compute(order[is_knot])
    allowed = _TOLERANCE * np.median(np.abs(found[0, is_knot]))

    suspects = np.flatnonzero(~is_knot)
    while suspects.size > _FEW:
        left, right = _knots_around(suspects, is_knot)
        by_distance = np.lexsort((np.abs(2 * x[suspects] - x[left] - x[right]), left))
        _, firsts, gap_of_suspect = np.unique(left, return_index=True, return_inverse=True)
        tested = suspects[by_distance[firsts]]
        predicted = _cubics(x, found, tested, is_knot)
        found[:, tested] = compute(order[tested])
        is_knot[tested] = True
        value_errors, slope_errors = np.abs(predicted - found[:, tested])
        has_passed = value_errors + slope_errors * (x[right] - x[left])[firsts] / 4 <= allowed
        suspects = suspects[~has_passed[gap_of_suspect] & ~is_knot[suspects]]
    if suspects.size:
        found[:, suspects] = compute(order[suspects])
        is_knot[suspects] = True

    others = np.flatnonzero(~is_knot)
    found[:, others] = _cubics(x, found, others, is_knot)
    return found[:, np.argsort(order)]


def _first_knots(groups: Floats) -> NDArray[np.bool_]:
    """Points that are evenly spread in rank, and more of them towards each group's ends, where the gaps are wide."""
    places = np.arange(len(groups))
    from_start = places - np.searchsorted(groups, groups)
    from_end = np.searchsorted(groups, groups, side="right") - 1 - places
    spacing = max(len(groups) // _FIRST_KNOTS, 1)
    return np.asarray((places % spacing == 0) | np.isin(np.minimum(from_start, from_end), _RANKS_FROM_AN_END))


def _knots_around(places: _Indices, is_knot: NDArray[np.bool_]) -> tuple[_Indices, _Indices]:
    knots = np.flatnonzero(is_knot)
    after = np.searchsorted(knots, places)
    return knots[after - 1], knots[after]


def _cubics(x: Floats, found: Floats, places: _Indices, is_knot: NDArray[np.bool_]) -> Floats:
    """At each place, the value and the slope of Hermite's cubic through the knots on either side."""
    left, right = _knots_around(places, is_knot)
    values, slopes = found
    width = np.where(x[right] > x[left], x[right] - x[left], np.inf)  # equal points have equal values
    step = x[places] - x[left]
    secant = (values[right] - values[left]) / width
    second = (3 * secant - 2 * slopes[left] - slopes[right]) / width
    third = (slopes[left] + slopes[right] - 2 * secant) / width**2
    value = values[left] + step * (slopes[left] + step * (second + step * third))
    return np.array([value, slopes[left] + step * (2 * second + 3 * step * third)])
