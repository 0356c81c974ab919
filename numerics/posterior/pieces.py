"""A Chebyshev polynomial that interpolates a smooth function on an interval, as one piece of a longer curve.

The curve on which the roots of the Bayes equations lie is costly to compute, so it is fitted once by such pieces. The
roots for each number of samples are then found on the fit. A table asks for thousands of single values, which NumPy's
class `Chebyshev` would spend most of its time in checking and converting.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from numerics.support.float64 import Floats

_NODES = chebyshev.chebpts1(19)
_DEGREES = np.arange(len(_NODES))
_SAMPLES = np.linspace(-1, 1, 201)


class Piece(NamedTuple):
    """The `coefficients` have a row for the polynomial, and one for each of its first two derivatives."""

    lower: float
    upper: float
    coefficients: Floats

    @classmethod
    def through(cls, lower: float, upper: float, values: Floats) -> "Piece":
        """The piece with these values at `nodes_in(lower, upper)`."""
        scales = (2 / (upper - lower)) ** np.arange(3)
        return cls(lower, upper, scales[:, None] * (_fitting() @ values))

    @property
    def tail(self) -> float:
        """The size of the last three coefficients, which shows the error of the fit."""
        return float(np.abs(self.coefficients[0, -3:]).sum())

    def at(self, x: float) -> list[float]:
        """The value, the slope and the second derivative at a point of the interval."""
        place = 2 * (x - self.lower) / (self.upper - self.lower) - 1
        angle = math.acos(min(max(place, -1), 1))
        return list((self.coefficients @ np.cos(angle * _DEGREES)).tolist())

    def values(self, x: Floats) -> Floats:
        return np.asarray(chebyshev.chebval(2 * (x - self.lower) / (self.upper - self.lower) - 1, self.coefficients[0]))

    def samples(self) -> tuple[Floats, Floats]:
        """Closely spaced points from end to end, and the values there."""
        return np.linspace(self.lower, self.upper, len(_SAMPLES)), _at_samples() @ self.coefficients[0]


def nodes_in(lower: float, upper: float) -> Floats:
    return np.asarray(lower + (upper - lower) * (1 + _NODES) / 2)


@cache
def _fitting() -> Floats:
    """The matrices from the values at the nodes to the coefficients of each derivative, on [-1, 1]."""
    fit = np.linalg.inv(chebyshev.chebvander(_NODES, _DEGREES[-1]))
    return np.array([np.pad(chebyshev.chebder(fit, order), ((0, order), (0, 0))) for order in range(3)])


@cache
def _at_samples() -> Floats:
    return np.asarray(chebyshev.chebvander(_SAMPLES, _DEGREES[-1]))
