"""Starts for Newton's method at scattered points of the parameters: the root at the nearest point that is solved.

A table of results needs the root of one system of equations, such as an estimator's fixed-point equations, at many
values of its parameters. The root moves continuously with them, so Newton's method converges in a few steps from the
root at a nearby point, which is far cheaper than a search from nothing. If the points form no grid, the float64 solver
therefore solves a sample of them first, and this module spreads those roots to the rest.

A `stepper` computes the system's Newton step for many points at once. Each parameter is an array over the points, or a
scalar if all points share it. `coordinates` holds the roots (each unknown mapped to the whole real line), with a row
for each unknown and a column for each point.
"""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from numerics.solvers.continuation import Mask
from numerics.solvers.newton import Stepper, newton, take
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.float64 import Floats

# The solved points are thinned out until about `_PAIRS` distances are computed, but not below `_LEAST_CANDIDATES`.
_PAIRS = 10**7
_LEAST_CANDIDATES = 1000
_BLOCK = 200
"""The number of points whose distances are held in memory at once."""
_WORTH_REPEATING = 0.25
"""The share of the unsolved points that a round must solve for another round to follow."""


def spread_roots(stepper: Stepper, parameters: Sequence[Floats], coordinates: Floats, found: Mask) -> None:
    """Solve the points that are not `found`, each from its nearest solved neighbour, and repeat while that pays.

    The new roots are written into `coordinates` and `found` in place.
    """
    while found.any():
        lost = np.flatnonzero(~found)
        if not lost.size:
            break
        start = coordinates[:, nearest(parameters, lost, np.flatnonzero(found))]
        roots, steps = newton(stepper, take(parameters, lost), start, TOLERANCES.warm_iterations)
        is_reached = steps > 0  # `newton` reports 0 steps for a point that did not converge
        coordinates[:, lost[is_reached]] = roots[:, is_reached]
        found[lost] = is_reached
        if np.mean(is_reached) < _WORTH_REPEATING:
            break


def nearest(parameters: Sequence[Floats], wanted: NDArray[np.intp], solved: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each of the `wanted` points, the index of a `solved` point that is nearest, or nearly so."""
    most_candidates = max(_LEAST_CANDIDATES, _PAIRS // len(wanted))
    solved = solved[:: math.ceil(len(solved) / most_candidates)]
    rows = [_on_log_scale(row) for row in parameters if np.ndim(row)]
    if not rows:  # no parameter varies, so all points coincide
        rows = [np.zeros(max(*wanted, *solved) + 1)]
    places = np.nan_to_num(np.array(rows, dtype=np.float32), neginf=-100)
    # The y that is nearest to x has the least |y|²/2 - x·y, which takes one matrix product for a block of x.
    known = places[:, solved]
    half_squares = (known * known).sum(axis=0) / 2
    blocks = np.array_split(wanted, len(wanted) // _BLOCK + 1)
    best = [(half_squares - places[:, block].T @ known).argmin(axis=1) for block in blocks]
    return solved.take(np.concatenate(best))


def _on_log_scale(values: Floats) -> Floats:
    """The scale on which a parameter's distances are measured."""
    return np.log(values) if (values > 0).all() else np.arcsinh(values)
