"""Starts for scattered points: the root at the nearest point that is solved."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from numerics.solvers.continuation import Mask
from numerics.solvers.newton import Stepper, newton, take
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.float64 import Floats

_LEAST_CANDIDATES, _PAIRS, _BLOCK = 1000, 10**7, 200
_WORTH_REPEATING = 0.25


def spread_roots(stepper: Stepper, parameters: Sequence[Floats], coordinates: Floats, found: Mask) -> None:
    """Add to the roots that are found, in place, for as long as Newton's method reaches many from their neighbours."""
    while found.any() and (lost := np.flatnonzero(~found)).size:
        start = coordinates[:, nearest(parameters, lost, np.flatnonzero(found))]
        roots, steps = newton(stepper, take(parameters, lost), start, TOLERANCES.warm_iterations)
        coordinates[:, lost[steps > 0]], found[lost] = roots[:, steps > 0], steps > 0
        if np.mean(steps > 0) < _WORTH_REPEATING:
            break


def nearest(parameters: Sequence[Floats], wanted: NDArray[np.intp], solved: NDArray[np.intp]) -> NDArray[np.intp]:
    """One of the `solved` points for each of the `wanted`. A positive parameter is measured in its logarithm."""
    solved = solved[:: -(-len(solved) // max(_LEAST_CANDIDATES, _PAIRS // len(wanted)))]
    rows = [np.log(row) if (row > 0).all() else np.arcsinh(row) for row in parameters if np.ndim(row)]
    places = np.nan_to_num(np.array(rows or [np.zeros(max(*wanted, *solved) + 1)], dtype=np.float32), neginf=-100)
    known = places[:, solved]
    offsets = (known * known).sum(axis=0) / 2
    blocks = np.array_split(wanted, len(wanted) // _BLOCK + 1)
    return solved.take(np.concatenate([(offsets - places[:, block].T @ known).argmin(axis=1) for block in blocks]))
