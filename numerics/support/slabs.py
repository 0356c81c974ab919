"""Cuts a large grid into slabs, so that the work on it needs little memory beyond that of its results.

A grid's points are numbered along its flattened shape, with the last axis fastest. A *slab* is a run of consecutive
points that is itself a grid. For example, a 1000 × 1000 grid is cut into four slabs of 250 × 1000. The cut depends on
the shape alone.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]

_MOST_POINTS = 2**18


class Slab(NamedTuple):
    """A part of a grid: its slice of the flattened grid, and its own shape, which has as many axes as the grid's."""

    run: slice
    shape: tuple[int, ...]


def slabs(shape: tuple[int, ...]) -> Iterator[Slab]:
    """The slabs of a grid, in order. A small grid is its own only slab."""
    count = math.prod(shape)
    if count <= _MOST_POINTS:
        yield Slab(slice(0, count), shape)
        return
    # A slab has all of the later axes, a stretch of this one, and one place on each earlier axis.
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= _MOST_POINTS)
    length = shape[axis]
    stride = math.prod(shape[axis + 1 :])
    stretches = math.ceil(length / (_MOST_POINTS // stride))
    cuts = [length * cut // stretches for cut in range(stretches + 1)]
    for origin in range(0, count, length * stride):
        for first, last in pairwise(cuts):
            run = slice(origin + first * stride, origin + last * stride)
            yield Slab(run, (*[1] * axis, last - first, *shape[axis + 1 :]))


def own_positions(own: tuple[int, ...], grid: tuple[int, ...], points: Any) -> Any:
    """Where some points of a grid are in a flattened array of the shape `own`, which is broadcast to the grid.

    `points` is one index or an array of them, and so is the result.
    """
    if own == grid:
        return points
    positions = 0 * points
    stride = 1
    own_stride = 1
    for own_length, length in zip(reversed(own), reversed(grid), strict=False):
        if own_length > 1:
            positions += points // stride % length * own_stride
        stride *= length
        own_stride *= own_length
    return positions
