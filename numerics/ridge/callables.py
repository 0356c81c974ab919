"""Evaluates a user's Python function at many points, as the target that a neural network is to approximate.

The function may take the coordinates as separate arguments, f(x1, x2), or along the last axis of one array, f(x). It
may take many points at once or only one. The fast call with all points is tried first and checked at a few of them; if
it fails or disagrees, the function is called point by point.
"""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from derive.errors import InputError
from numerics.support.float64 import Floats

_CHECKED_ROWS = 5
# What a function raises when it is called in a way that it was not written for.
_REFUSALS = (TypeError, ValueError, IndexError, ArithmeticError)


def values_of(function: Callable[..., Any], points: Floats) -> Floats:
    """The function's value at each row of `points`."""
    count, dimension = points.shape
    needed = _required_arguments(function)
    is_apart = needed > 1  # whether each coordinate is an argument of its own
    if needed not in (0, 1, dimension):
        raise InputError(f"the function takes {needed} arguments; pass dimension={needed}")
    if count == dimension:  # one point's coordinates could not be told from many points
        return values_of(function, np.vstack([points, points[:1]]))[:-1]
    with suppress(*_REFUSALS):
        found = np.array(function(*points.T) if is_apart else function(points))
        if found.shape in ((count,), (count, 1)) and not np.iscomplexobj(found):
            values = found.astype(np.float64).ravel()
            rows = np.linspace(0, count - 1, _CHECKED_ROWS).astype(int)
            if _agrees(function, points[rows], is_apart, values[rows]):
                return values
    try:
        return _one_by_one(function, points, is_apart)
    except _REFUSALS as error:
        raise InputError(f"the function does not give one real number at each point of the box: {error}") from error


def _required_arguments(function: Callable[..., Any]) -> int:
    """The number of positional arguments with no default, or 1 if the signature cannot be read."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        return 1
    return sum(p.default is p.empty and p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters)


def _agrees(function: Callable[..., Any], points: Floats, is_apart: bool, values: Floats) -> bool:
    """Whether calls at single points give the same `values` as the call with all points did.

    A function that was written for one point may mix many up without an error, as x + np.max([x, y]) does.
    """
    try:
        alone = _one_by_one(function, points, is_apart)
    except _REFUSALS:  # the function accepts only many points at once, so there is nothing to compare
        return True
    # The tolerances are chosen to allow for rounding, which may differ between the two kinds of call.
    return np.allclose(alone, values, rtol=1e-9, atol=1e-12 * np.abs(values).max(), equal_nan=True)


def _one_by_one(function: Callable[..., Any], points: Floats, is_apart: bool) -> Floats:
    """The values from one call for each point. A single coordinate is offered as a plain number first."""

    def at(row: Floats) -> Any:
        if len(row) == 1:
            with suppress(TypeError, IndexError):
                return function(row[0])
        return function(*row) if is_apart else function(row)

    return np.array([float(np.asarray(at(row)).item()) for row in points])
