"""Position along a Hilbert curve, by the Gray-code transformation in Skilling, "Programming the Hilbert curve"."""

import numpy as np
from numpy.typing import NDArray

from numerics.support.float64 import Floats

_KEY_BITS = 62
_MOST_LEVELS = 24


def hilbert_index(points: Floats) -> NDArray[np.int64]:
    """For rows in the unit cube. A key has room for 62 axes; a pool is far too small to fill even those."""
    points = points[:, :_KEY_BITS]
    levels = min(_KEY_BITS // points.shape[1], _MOST_LEVELS)
    axes = np.minimum(points.T * 2**levels, 2**levels - 1).astype(np.int32, order="C")
    for level in range(levels - 1, 0, -1):
        below = (1 << level) - 1
        for axis in axes:
            is_high = -((axis >> level) & 1)
            exchanged = (axes[0] ^ axis) & below & ~is_high
            axes[0] ^= (below & is_high) | exchanged
            axis ^= exchanged
    key = np.zeros(len(points), dtype=np.int64)
    for level in range(levels - 1, -1, -1):
        for axis in axes:
            key = 2 * key + (((axis >> level) ^ key) & 1)  # undoes the Gray code as it interleaves
    return key
