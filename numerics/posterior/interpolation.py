"""Many values of a costly mean that is smooth in the variance of a noise, from a few of them.

The least error of a weight that is seen through normal noise is an integral, and for a prior with a density a double
one. Where the features' covariance has many eigenvalues, the Bayes equations need it at a variance for each. It is
analytic in the variance's logarithm, so one Chebyshev `Piece` gives it on each *cell*, an interval of that logarithm
between whole numbers. The cells are the same in every call, so the means at their nodes can be cached.

A value's error is that of the nodes, magnified by the interpolation, plus the size of the piece's last coefficients. A
value for which that is not negligible is computed directly.
"""

from collections.abc import Callable

import numpy as np

from numerics.posterior.pieces import Piece, nodes_in
from numerics.support.float64 import Floats

Mean = Callable[[Floats], tuple[Floats, Floats]]
"""From some variances, the values and their errors."""

_MAGNIFICATION = 3
"""A bound on Lebesgue's constant of a piece's nodes."""


def interpolated(mean: Mean, variances: Floats, tolerance: float) -> tuple[Floats, Floats]:
    """The mean and its errors at the variances. An interpolated value has a relative error below the `tolerance`."""
    places = np.log(variances)
    cells = np.floor(places)
    values, errors = np.full((2, len(places)), np.nan)
    for cell, count in zip(*np.unique(cells[np.isfinite(cells)], return_counts=True), strict=True):
        nodes = nodes_in(cell, cell + 1)
        if count > len(nodes):
            at_nodes, node_errors = mean(np.exp(nodes))
            piece = Piece.through(cell, cell + 1, at_nodes)
            values[cells == cell] = piece.values(places[cells == cell])
            errors[cells == cell] = _MAGNIFICATION * node_errors.max() + piece.tail
    is_left = ~(errors < tolerance * np.abs(values))
    if is_left.any():
        values[is_left], errors[is_left] = mean(variances[is_left])
    return values, errors
