"""Arrays of float64, and their unit of rounding."""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
UNIT = 2.0**-53


def nearest_float(value: Fraction) -> np.float64:
    try:
        return np.float64(value.numerator / value.denominator)
    except OverflowError:
        return np.float64(math.inf if value > 0 else -math.inf)


FLOAT_DIGITS = 10
MOST_FLOAT_DIGITS = 13
UNDERFLOW = 1e-300
# Between these, no product of a few parameters leaves the range of float64. A point beyond them is solved on balls.
SMALLEST_PARAMETER, LARGEST_PARAMETER = 1e-30, 1e30
