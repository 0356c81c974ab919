"""The values of a user's Python function, however it takes its points."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from derive.errors import InputError
from numerics.support.float64 import Floats

_CHECKED_ROWS = 5
_REFUSALS = (TypeError, ValueError, IndexError, ArithmeticError)


def values_of(function: Callable[..., Any], points: Floats) -> Floats:
    """It may take the coordinates apart or along the last axis, and many points at once or only one."""
    count, dimension = points.shape
    needed = 1
    with suppress(TypeError, ValueError):
        parameters = inspect.signature(function).parameters.values()
        needed = sum(
            p.default is p.empty and p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters
        )
    if needed not in (0, 1, dimension):
        raise InputError(f"the function takes {needed} arguments; pass dimension={needed}")
    if count == dimension:  # one point's coordinates could not be told from many points
        return values_of(function, np.vstack([points, points[:1]]))[:-1]
    with suppress(*_REFUSALS):
        found = np.array(function(*points.T) if needed > 1 else function(points))
        if found.shape in ((count,), (count, 1)) and not np.iscomplexobj(found):
            values, rows = found.astype(np.float64).ravel(), np.linspace(0, count - 1, _CHECKED_ROWS).astype(int)
            if _agrees(function, points[rows], needed > 1, values[rows]):
                return values
    try:
        return _one_by_one(function, points, needed > 1)
    except _REFUSALS as error:
        raise InputError(f"the function does not give one real number at each point of the box: {error}") from error


def _agrees(function: Callable[..., Any], points: Floats, is_apart: bool, values: Floats) -> bool:
    """One that was written for a single point may mix many up without a word, as x + np.max([x, y]) does."""
    try:
        alone = _one_by_one(function, points, is_apart)
    except _REFUSALS:  # it takes only many
        return True
    return np.allclose(alone, values, rtol=1e-9, atol=1e-12 * np.abs(values).max(), equal_nan=True)


def _one_by_one(function: Callable[..., Any], points: Floats, is_apart: bool) -> Floats:
    def at(row: Floats) -> Any:
        if len(row) == 1:
            with suppress(TypeError, IndexError):
                return function(row[0])
        return function(*row) if is_apart else function(row)

    return np.array([float(np.asarray(at(row)).item()) for row in points])
