"""The maps that take a network's inputs onto the cube [-1, 1]^d, on which its units are defined.

The network has one hidden layer: it is a polynomial plus a weighted sum of units activation(a·x - t). Its directions a
and thresholds t are chosen for x in the cube, so inputs in the user's own units of measurement must be put there first.

The domain is the box of the inputs, with a lower and an upper end in each row. A network built from a formula scales it
linearly (`onto_cube`). A network fitted to data has `Maps`: each input goes through a monotone map, either that scaling
or a piecewise linear curve that evens out a skewed column. Every such map is constant far outside the data, so a wild
input cannot give a wild prediction.
"""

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
    """The map of each input of a fitted network.

    `curves` has the curved maps, by the input's index. Any other input is scaled from its side of the domain to
    [-1, 1], and then clipped to its row of `reach`, an interval that contains [-1, 1]. For example, with the side 0..10
    and the reach [-2, 2], the input 10 becomes 1, and every input above 15 becomes 2.
    """

    curves: Mapping[int, Curve]
    reach: Floats

    def apply(self, points: Floats, domain: Floats) -> Floats:
        """Rows of inputs, each input passed through its map."""
        with np.errstate(over="ignore"):
            placed = np.clip(onto_cube(points, domain), self.reach[:, 0], self.reach[:, 1])
        for axis, curve in self.curves.items():
            placed[:, axis] = curve(points[:, axis])
        return placed

    def to_dict(self) -> dict[str, Any]:
        """The maps as they are saved: for each input, its pairs of [knot, height], or None if it has no curve."""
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
    """Rows of points, scaled linearly from the domain onto the cube. A domain of None is the cube itself."""
    if domain is None:
        return points
    placed: Floats = (points - domain.mean(axis=1)) / (np.diff(domain).ravel() / 2)
    return placed


def is_outside(points: Floats, domain: Floats) -> NDArray[np.bool_]:
    """For each value, whether it lies beyond its side of the domain by more than rounding."""
    slack = 1e-12 * np.diff(domain).ravel()
    return np.asarray((points < domain[:, 0] - slack) | (points > domain[:, 1] + slack))


def _curve(listed: Any) -> Curve:
    """A curve from its saved pairs of [knot, height], both of which must rise."""
    pairs = np.array(listed, dtype=np.float64)
    is_shaped = pairs.ndim == 2 and pairs.shape[1] == 2 and len(pairs) >= 2
    if not (is_shaped and np.isfinite(pairs).all() and (np.diff(pairs, axis=0) > 0).all()):
        raise InputError("an entry of 'maps' is not a list of rising pairs of numbers")
    return Curve(pairs[:, 0].copy(), pairs[:, 1].copy())
