"""A whole grid in float64, coarse to fine: a sparser grid's roots give each point its start."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from derive.model import Model
from numerics.solvers.batch import Answers, Batch, Indices, solve_batch
from numerics.solvers.coordinates import Precision
from numerics.solvers.system import system_for
from numerics.support.float64 import FLOAT_DIGITS, Floats
from numerics.support.workers import map_on_workers

Rounded = tuple[Floats, Floats]
"""A parameter's values and errors, in a shape that broadcasts to the grid's."""

_COARSENING = 5
_STENCIL = 8
_SHORTEST_AXIS = 16
_FEW_POINTS, _FEW_INTEGRALS = 300, 20
_CHUNKS = (65_536, 256, 32)  # by the dimension of the integrals


def solve_grid(
    model: Model, parameters: Sequence[Rounded], shape: tuple[int, ...], digits: int = FLOAT_DIGITS
) -> Iterator[tuple[slice, Answers]]:
    """The answers for one run of the flattened grid after another."""
    count, whole = math.prod(shape), batch_of(parameters, shape, digits)
    guess = _starting_points(model, parameters, shape)
    length = _CHUNKS[min(system_for(model, Precision.FIXED).dimension, 2)]
    runs = [slice(start, min(start + length, count)) for start in range(0, count, length)]
    tasks = ((whole[np.arange(run.start, run.stop)], None if guess is None else guess[:, run]) for run in runs)
    return zip(runs, map_on_workers(_solve_run, model, tasks), strict=True)


def batch_of(parameters: Sequence[Rounded], shape: tuple[int, ...], digits: int = FLOAT_DIGITS) -> Batch:
    values, errors = ([_flatten(pair[k], shape) for pair in parameters] for k in (0, 1))
    return Batch(values, errors, math.prod(shape), digits)


def _solve_run(model: Model, task: tuple[Batch, Floats | None]) -> Answers:
    with np.errstate(all="ignore"):
        return solve_batch(model, *task)


def _flatten(array: Floats, shape: tuple[int, ...]) -> Any:
    return array.flat[0] if array.size == 1 else np.broadcast_to(array, shape).ravel()


def _starting_points(model: Model, parameters: Sequence[Rounded], shape: tuple[int, ...]) -> Floats | None:
    unknowns, count = len(model.unknowns), math.prod(shape)
    full = [[part.reshape((1,) * (len(shape) - part.ndim) + part.shape) for part in pair] for pair in parameters]
    axes = [axis for axis in range(len(shape)) if _is_smooth([pair[0] for pair in full], axis)]
    few = _FEW_INTEGRALS if system_for(model, Precision.FIXED).dimension else _FEW_POINTS
    if count <= few or not axes or not unknowns:
        return None
    coarse_shape = list(shape)
    for axis in axes:
        kept = _kept(shape[axis])
        coarse_shape[axis] = len(kept)
        full = [[part.take(kept, axis) if part.shape[axis] > 1 else part for part in pair] for pair in full]
    runs = solve_grid(model, [(values, errors) for values, errors in full], tuple(coarse_shape))
    guess = np.hstack([answers.coordinates for _, answers in runs]).reshape(unknowns, *coarse_shape)
    for axis in axes:
        guess = _interpolate(guess, axis + 1, shape[axis])
    return guess.reshape(unknowns, count)


def _is_smooth(values: Sequence[Floats], axis: int) -> bool:
    """Whether an axis is long, and every parameter runs one way along it."""
    changes = [np.diff(array, axis=axis) for array in values if array.shape[axis] >= _SHORTEST_AXIS]
    return bool(changes) and all((change >= 0).all() or (change <= 0).all() for change in changes)


@lru_cache(maxsize=32)
def _kept(length: int) -> Indices:
    """Every few positions, and more of them towards the ends, where interpolation is at its worst."""
    even = np.linspace(-1, 1, length // _COARSENING + 2)
    crowding = min(0.7, 50 / length)
    places = (1 - crowding) * even + crowding * np.sin(even * np.pi / 2)
    return np.unique(np.rint((places + 1) * (length - 1) / 2).astype(np.intp))


def _interpolate(coarse: Floats, axis: int, length: int) -> Floats:
    """Piecewise Lagrange interpolation; next to a point with no root, the nearest value."""
    kept, positions = _kept(length), np.arange(length)
    width = min(_STENCIL, len(kept))
    stencils = np.clip(np.searchsorted(kept, positions) - width // 2, 0, len(kept) - width)[:, None] + np.arange(width)
    nodes = kept[stencils]
    weights = np.ones(nodes.shape)
    for shift in range(1, width):
        others = np.roll(nodes, shift, axis=1)
        weights *= (positions[:, None] - others) / (nodes - others)
    matrix = csr_array((weights.ravel(), stencils.ravel(), width * np.arange(length + 1)), (length, len(kept)))
    rows = np.moveaxis(coarse, axis, 0)
    smooth: Floats = (matrix @ rows.reshape(len(kept), -1)).reshape(length, *rows.shape[1:])
    missing = np.isnan(smooth)
    if missing.any():
        nearest = stencils[positions, np.abs(nodes - positions[:, None]).argmin(axis=1)]
        smooth = np.where(missing, rows[nearest], smooth)
    return np.moveaxis(smooth, 0, axis)
