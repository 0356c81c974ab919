"""The type of float64 arrays, and the limits within which the engine trusts ordinary floating point.

Float64 is the fast way to solve many points. Beyond these limits, a point is solved in arbitrary precision instead.
"""

import math
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

UNIT = 2.0**-53
"""The unit roundoff: the greatest relative error of one rounding."""

# Float64 carries about 16 digits. These two counts are chosen to leave room for the rounding in a solve.
FLOAT_DIGITS = 10
"""The significant digits of a result that is computed in float64, if the user asks for no particular number."""

MOST_FLOAT_DIGITS = 13
"""The most digits for which float64 is tried."""

UNDERFLOW = 1e-300
"""A smaller value counts as too small for float64, which loses precision from about 1e-308 down."""

# Between these, no product of a few parameters leaves the range of float64.
SMALLEST_PARAMETER = 1e-30
LARGEST_PARAMETER = 1e30


def nearest_float(value: Fraction) -> np.float64:
    """A fraction rounded correctly to float64, or an infinity if it is too large."""
    try:
        return np.float64(value.numerator / value.denominator)
    except OverflowError:
        return np.float64(math.inf if value > 0 else -math.inf)
