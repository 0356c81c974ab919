"""Gaussian elimination on many small linear systems at once: one system for each point of a sweep's Newton step.

LAPACK takes them one at a time, which at four unknowns is mostly overhead, and refuses the whole batch if one
is singular. Here each elimination step is one array operation over all points, and a singular system gives nan.
"""

import numpy as np

from numerics.support.float64 import Floats

_PIVOT_THRESHOLD = 0.01
"""Rows are swapped only where the pivot is below this fraction of its column's largest entry. Swapping is slow."""


def solve_in_place(augmented: Floats) -> Floats:
    """Solve [A | B], indexed by row, column and point, for A⁻¹B."""
    size = len(augmented)
    # Each row is scaled so that its largest entry in A is 1.
    augmented /= np.abs(augmented[:, :size]).max(axis=1, keepdims=True, initial=0)
    for k in range(size):
        _pivot(augmented[k:, k:])
        row = augmented[k, k + 1 :]
        row /= augmented[k, k]
        for below in augmented[k + 1 :]:  # a row at a time stays in the cache
            below[k + 1 :] -= below[k] * row
    # Back substitution.
    solution = augmented[:, size:]
    for k in range(size - 1, 0, -1):
        solution[:k] -= augmented[:k, k, None] * solution[k]
    return solution


def _pivot(block: Floats) -> None:
    """Bring the largest entry of the first column to the top, at the points where the top one is small."""
    if len(block) == 1:
        return
    sizes = np.abs(block[:, 0])
    weak = np.flatnonzero(sizes[0] < _PIVOT_THRESHOLD * sizes.max(axis=0))
    if weak.size:
        best = sizes[:, weak].argmax(axis=0)
        block[0, :, weak], block[best, :, weak] = block[best, :, weak], block[0, :, weak]
