"""How a fitted network's inputs reach the cube: each by a monotone map that is constant far outside the data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from derive.errors import InputError
from numerics.support.float64 import Floats


class Curve(NamedTuple):
    """A rising, piecewise linear function, which is constant beyond its first and last knots."""

    knots: Floats
    heights: Floats

    def __call__(self, values: Floats) -> Floats:
        return np.asarray(np.interp(values, self.knots, self.heights))


@dataclass(frozen=True, eq=False)
class Maps:
    """An input with no curve is scaled from its side of the domain to [-1, 1], and kept within its row of `reach`."""

    curves: Mapping[int, Curve]
    reach: Floats

    def apply(self, points: Floats, domain: Floats) -> Floats:
        with np.errstate(over="ignore"):
            placed = np.clip(onto_cube(points, domain), self.reach[:, 0], self.reach[:, 1])
        for axis, curve in self.curves.items():
            placed[:, axis] = curve(points[:, axis])
        return placed

    def to_dict(self) -> dict[str, Any]:
        listed: list[Any] = [None] * len(self.reach)
        for axis, curve in self.curves.items():
            listed[axis] = np.column_stack(curve).tolist()
        return {"reach": self.reach.tolist(), "maps": listed}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any], dimension: int) -> "Maps":
        reach = np.array(saved["reach"], dtype=np.float64)
        if reach.shape != (dimension, 2) or not (np.isfinite(reach) & (reach * [-1, 1] >= 1)).all():
            raise InputError("'reach' does not give each variable an interval round [-1, 1]")
        if not isinstance(saved["maps"], list) or len(saved["maps"]) != dimension:
            raise InputError("'maps' does not have an entry for each variable")
        return cls({axis: _curve(pairs) for axis, pairs in enumerate(saved["maps"]) if pairs is not None}, reach)


def onto_cube(points: Floats, domain: Floats | None) -> Floats:
    """`domain` has a lower and an upper end in each row. None is the cube."""
    return points if domain is None else (points - domain.mean(axis=1)) / (np.diff(domain).ravel() / 2)


def is_outside(points: Floats, domain: Floats) -> NDArray[np.bool_]:
    """For each value, whether it lies beyond its side of the domain by more than rounding."""
    slack = 1e-12 * np.diff(domain).ravel()
    return np.asarray((points < domain[:, 0] - slack) | (points > domain[:, 1] + slack))


def _curve(listed: Any) -> Curve:
    pairs = np.array(listed, dtype=np.float64)
    is_shaped = pairs.ndim == 2 and pairs.shape[1] == 2 and len(pairs) >= 2
    if not (is_shaped and np.isfinite(pairs).all() and (np.diff(pairs, axis=0) > 0).all()):
        raise InputError("an entry of 'maps' is not a list of rising pairs of numbers")
    return Curve(pairs[:, 0].copy(), pairs[:, 1].copy())
