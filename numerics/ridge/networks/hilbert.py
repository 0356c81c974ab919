"""The position of points along a Hilbert curve, which fills the cube so that near positions are near points.

The command `derive network` approximates a function by a sum of units activation(a·x - t), which it draws at random.
Stratified sampling makes the error of that sum smaller, the more alike the units in each stratum are. So each of a
large set of weighted candidate units is described by a point in a cube, the candidates are sorted by their positions on
the curve, and the list is cut into strata of equal weight. The position is computed by the Gray-code transformation in
Skilling, "Programming the Hilbert curve".

The cube is halved along every axis, `levels` times over. The curve visits all the cells, and each cell is next to the
one before. For example, with one level in two dimensions the order is (0, 0), (0, 1), (1, 1), (1, 0).
"""

import numpy as np
from numpy.typing import NDArray

from numerics.support.float64 import Floats

# The bits of a position, which must fit in a signed 64-bit integer.
_KEY_BITS = 62
# The most bits of one coordinate. That many fit in an int32, and 2^24 cells a side outnumber any set of candidates.
_MOST_LEVELS = 24


def hilbert_index(points: Floats) -> NDArray[np.int64]:
    """The position of each row of points in [0, 1]^d.

    Only the first 62 coordinates count, as each needs a bit. No set of candidates is large enough to fill even those.
    """
    points = points[:, :_KEY_BITS]
    levels = min(_KEY_BITS // points.shape[1], _MOST_LEVELS)
    # Each coordinate as a whole number with `levels` bits.
    axes = np.minimum(points.T * 2**levels, 2**levels - 1).astype(np.int32, order="C")
    # From the highest bit down: where an axis has a 1, invert the first axis's lower bits, and where it has a 0,
    # exchange its lower bits with those of the first axis.
    for level in range(levels - 1, 0, -1):
        below = (1 << level) - 1
        for axis in axes:
            is_high = -((axis >> level) & 1)  # a mask of all ones or all zeros
            exchanged = (axes[0] ^ axis) & below & ~is_high
            axes[0] ^= (below & is_high) | exchanged
            axis ^= exchanged
    key = np.zeros(len(points), dtype=np.int64)
    for level in range(levels - 1, -1, -1):
        for axis in axes:
            key = 2 * key + (((axis >> level) ^ key) & 1)  # undoes the Gray code as it interleaves
    return key
