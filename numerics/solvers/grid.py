"""Solving a model on a whole grid of its parameters in float64, from coarse to fine.

A model is a system of equations for a few unknowns, with outputs such as an estimator's error. A table or a plot needs
its root and its outputs at up to many thousands of parameter values, and solving each from scratch would be slow.

Newton's method needs only a step or two from a good start. So a grid with about every fifth point along each long axis
is solved first, in the same way, and its roots are interpolated to give every point its start. The flattened grid is
then cut into *runs* of consecutive points, which `solve_batch` solves, on several cores if there are any.

The `Answers` of a run have the outputs with their estimated errors, and the roots as `coordinates`, in which each
unknown's domain is mapped onto the real line. Those are what is interpolated, so no start can leave a domain. A
system's `dimension` is the depth to which its integrals nest, which sets the cost of a point.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import scipy  # its sparse arrays load at their first use, which a single point never makes

from derive.model import Model
from numerics.solvers.batch import Answers, Batch, Indices
from numerics.solvers.coordinates import Precision
from numerics.solvers.float_solver import solve_batch
from numerics.solvers.system import system_for
from numerics.support.float64 import FLOAT_DIGITS, Floats
from numerics.support.workers import map_on_workers

Rounded = tuple[Floats, Floats]
"""A parameter's values and their rounding errors, in a shape that broadcasts to the grid's."""

_COARSENING = 5
_STENCIL = 8
"""The number of coarse points that each interpolating polynomial goes through."""
_SHORTEST_AXIS = 16
"""A shorter axis is not coarsened."""
# A grid with no more points is solved directly: for a model without integrals, and for one with them.
_FEW_POINTS = 300
_FEW_WITH_INTEGRALS = 20
_RUN_LENGTHS = (65_536, 256, 32)
"""The points in a run, where the model's integrals nest 0, 1 and 2 or more deep."""


def solve_grid(
    model: Model, parameters: Sequence[Rounded], shape: tuple[int, ...], digits: int = FLOAT_DIGITS
) -> Iterator[tuple[slice, Answers]]:
    """Solve the model on the grid. Yields each run's slice of the flattened grid, with the answers on it."""
    count = math.prod(shape)
    whole = batch_of(parameters, shape, digits)
    guess = _starting_points(model, parameters, shape)
    length = _RUN_LENGTHS[min(system_for(model, Precision.FIXED).dimension, 2)]
    runs = [slice(start, min(start + length, count)) for start in range(0, count, length)]

    def task_for(run: slice) -> tuple[Batch, Floats | None]:
        starts = None if guess is None else guess[:, run]
        return whole[np.arange(run.start, run.stop)], starts

    tasks = (task_for(run) for run in runs)
    return zip(runs, map_on_workers(_solve_run, model, tasks), strict=True)


def batch_of(parameters: Sequence[Rounded], shape: tuple[int, ...], digits: int = FLOAT_DIGITS) -> Batch:
    """The grid as a flat list of points."""
    flat_values = [_flatten(values, shape) for values, _ in parameters]
    flat_errors = [_flatten(errors, shape) for _, errors in parameters]
    return Batch(flat_values, flat_errors, math.prod(shape), digits)


def _solve_run(model: Model, task: tuple[Batch, Floats | None]) -> Answers:
    with np.errstate(all="ignore"):
        return solve_batch(model, *task)


def _flatten(array: Floats, shape: tuple[int, ...]) -> Any:
    """An array's value at each point of the grid, or a scalar if it has only one value."""
    return array.flat[0] if array.size == 1 else np.broadcast_to(array, shape).ravel()


def _starting_points(model: Model, parameters: Sequence[Rounded], shape: tuple[int, ...]) -> Floats | None:
    """Roots interpolated from a coarser grid, with a row for each unknown; None where that would not pay."""
    unknowns = len(model.unknowns)
    count = math.prod(shape)
    coarse = [(_with_all_axes(values, shape), _with_all_axes(errors, shape)) for values, errors in parameters]
    all_values = [values for values, _ in coarse]
    axes = [axis for axis in range(len(shape)) if _is_smooth(all_values, axis)]
    few = _FEW_WITH_INTEGRALS if system_for(model, Precision.FIXED).dimension else _FEW_POINTS
    if count <= few or not axes or not unknowns:
        return None
    coarse_shape = list(shape)
    for axis in axes:
        kept = _kept(shape[axis])
        coarse_shape[axis] = len(kept)
        coarse = [(_thinned(values, kept, axis), _thinned(errors, kept, axis)) for values, errors in coarse]
    runs = solve_grid(model, coarse, tuple(coarse_shape))
    guess = np.hstack([answers.coordinates for _, answers in runs]).reshape(unknowns, *coarse_shape)
    for axis in axes:
        guess = _interpolate(guess, axis + 1, shape[axis])
    return guess.reshape(unknowns, count)


def _with_all_axes(array: Floats, shape: tuple[int, ...]) -> Floats:
    """The array with leading axes of length 1, so that it has as many axes as the grid."""
    return array.reshape((1,) * (len(shape) - array.ndim) + array.shape)


def _thinned(array: Floats, kept: Indices, axis: int) -> Floats:
    return array.take(kept, axis) if array.shape[axis] > 1 else array


def _is_smooth(values: Sequence[Floats], axis: int) -> bool:
    """Whether an axis is long, and every parameter runs one way along it."""
    changes = [np.diff(array, axis=axis) for array in values if array.shape[axis] >= _SHORTEST_AXIS]
    return bool(changes) and all((change >= 0).all() or (change <= 0).all() for change in changes)


@lru_cache(maxsize=32)
def _kept(length: int) -> Indices:
    """The positions on an axis that the coarse grid keeps.

    They crowd towards the ends, where interpolation is worst.
    """
    even = np.linspace(-1, 1, length // _COARSENING + 2)
    # The numbers 0.7 and 50 are heuristics. They give a long axis less crowding.
    crowding = min(0.7, 50 / length)  # the weight of Chebyshev's spacing in a blend with even spacing
    places = (1 - crowding) * even + crowding * np.sin(even * np.pi / 2)
    return np.unique(np.rint((places + 1) * (length - 1) / 2).astype(np.intp))


def _interpolate(coarse: Floats, axis: int, length: int) -> Floats:
    """The values at all `length` positions of an axis, by piecewise Lagrange interpolation.

    Next to a coarse point with no root, where the polynomial is nan, the nearest coarse value is taken.
    """
    kept = _kept(length)
    positions = np.arange(length)
    width = min(_STENCIL, len(kept))
    # Each position's stencil is a row of indices of the coarse points round it.
    first = np.clip(np.searchsorted(kept, positions) - width // 2, 0, len(kept) - width)
    stencils = first[:, None] + np.arange(width)
    # A node's weight is the product of the position's distances to the other nodes, over that of the node's own.
    nodes = np.lib.stride_tricks.sliding_window_view(kept.astype(float), width).T
    own_products = np.prod([nodes - np.roll(nodes, shift, axis=0) for shift in range(1, width)], axis=0)
    distances = positions - nodes.take(first, axis=1)
    weights = (1 / own_products).take(first, axis=1)
    for direction in (slice(None), slice(None, None, -1)):
        product = np.ones(length)
        for weight, distance in zip(weights[direction], distances[direction], strict=True):
            weight *= product
            product *= distance
    matrix = scipy.sparse.csr_array(
        (weights.T.ravel(), stencils.ravel(), width * np.arange(length + 1)), (length, len(kept))
    )
    rows = np.moveaxis(coarse, axis, 0)
    smooth: Floats = (matrix @ rows.reshape(len(kept), -1)).reshape(length, *rows.shape[1:])
    missing = np.isnan(smooth)
    if missing.any():
        nearest = stencils[positions, np.abs(distances).argmin(axis=0)]
        smooth = np.where(missing, rows[nearest], smooth)
    return np.moveaxis(smooth, 0, axis)
