"""The compiler's back end for float64 arrays, which evaluates a formula at many parameter values at once.

A back end is the table of elementary operations, or *primitives*, that a compiled formula calls by name. Besides the
usual functions it has the normal density `phi`, its distribution function `Phi`, and its truncated moments T(k, x) = E
max(x + Z, 0)^k for a standard normal Z, in forms that keep their digits far into the tails. Callers silence NumPy's
warnings: a branch that is not used may overflow.
"""

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import scipy  # its special functions load at their first use, which many models never make

from numerics.compiler.emission import Primitives, with_definitions
from numerics.support.float64 import UNIT, Floats, nearest_float


class ListedNumbers:
    """A list of numbers, which NumPy is to pass on whole, as it does a scalar."""

    def __init__(self, entries: tuple[Fraction, ...]) -> None:
        self.entries = np.array([nearest_float(entry) for entry in entries])


def _special(name: str) -> Callable[..., Any]:
    """A function of `scipy.special`, which is not loaded until the function is called."""
    return lambda *arguments: getattr(scipy.special, name)(*arguments)


def _phi(x: Floats) -> Any:
    return np.exp(-0.5 * x * x) * (1 / math.sqrt(2 * math.pi))


def _tail0(x: Floats, density: Floats) -> Any:
    """The normal tail beyond |x| with the sign of -x: Φ(x) for x < 0, and Φ(x) - 1 for x > 0. `density` is φ(x)."""
    # Φ(-|x|) = √(π/2)·erfcx(|x|/√2)·φ(x). The tails of all orders then share the one factor φ(x), so the rounding error
    # of that factor is not magnified where their recurrence cancels.
    mills = scipy.special.erfcx(np.abs(x) * math.sqrt(0.5))
    return mills * density * np.copysign(math.sqrt(math.pi / 2), 0.0 - x)


def _tail(x: Floats, order: float, previous: Floats, before: Floats) -> Any:
    """The recurrence M(k) = x·M(k - 1) + (k - 1)·M(k - 2) of truncated normal moments. For k = 1, `before` is φ(x)."""
    return x * previous + (before if order <= 2 else (order - 1) * before)


def _moment(x: Floats, order: float, previous: Floats, before: Floats) -> Any:
    """E max(x + Z, 0)^order for a standard normal Z, from the `previous` moment and the one `before` that.

    For a negative x the recurrence subtracts nearly equal numbers. There the ratio r(k) = T(k, x)/T(k - 1, x) is used
    instead. It obeys r(k) = k/(r(k + 1) - x), a continued fraction that is run downwards from a high k.
    """
    direct = _tail(x, order, previous, before)
    # These values are tuned. A higher order cancels sooner, and nearer 0 the fraction needs more terms.
    start = -4.0 if order <= 2 else -0.5
    terms = 60 if order <= 2 else 2500
    far = x < start
    if not np.any(far):
        return direct
    ratio: Any = 0.0
    for k in range(int(order) + terms, int(order) - 1, -1):
        ratio = k / (ratio - x)
    return np.where(far, previous * ratio, direct)


def _sinc_derivative(x: Floats, order: float) -> Any:
    """The nth derivative of sin(x)/x, ∫₀¹ tⁿ cos(tx + nπ/2) dt: by its series near 0, and by parts elsewhere.

    The series is used for |x| < n + 1, and is cut off before the power 60. Beyond that, the derivative d(j) of the
    order j follows from d(j) = (sin(x + jπ/2) - j·d(j - 1))/x, which is stable for |x| > j.
    """
    n = int(order)
    near = np.abs(x) < n + 1
    small = np.where(near, x, 0)
    series = sum((-1) ** ((n + j) // 2) * small**j / (math.factorial(j) * (n + j + 1)) for j in range(n % 2, 60, 2))
    far = np.sin(x) / x
    for j in range(1, n + 1):
        far = (np.sin(x + j * math.pi / 2) - j * far) / x
    return np.where(near, series, far)


def _select(test: Floats, if_positive: Floats, otherwise: Floats) -> Any:
    return np.where(test > 0, if_positive, np.where(test <= 0, otherwise, np.nan))


_OWN: Primitives = {
    **{name: getattr(np, name) for name in ("sqrt", "exp", "expm1", "log", "log1p", "power", "abs", "sign", "floor")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "max": np.maximum,
    "min": np.minimum,
    **{name: _special(name) for name in ("erf", "erfc", "gamma", "zeta")},
    "precision": lambda: 53,
    "number": nearest_float,
    "pi": lambda: np.float64(math.pi),
    "inf": lambda: np.float64(math.inf),
    "nan": lambda: np.float64(math.nan),
    "divide": operator.truediv,
    "square": lambda x: x * x,
    "clamp": lambda x: x,  # on intervals, this cuts off a negative part that is only rounding
    "asin": np.arcsin,
    "atan": np.arctan,
    "atan2": np.arctan2,
    "polygamma": lambda x, order: scipy.special.polygamma(int(order), x),
    "besseli": _special("iv"),
    "catalan": lambda: (scipy.special.zeta(2, 0.25) - scipy.special.zeta(2, 0.75)) / 16,
    "sinc": lambda x: np.where(x == 0, 1.0, np.sin(x) / x),
    "sinc_derivative": _sinc_derivative,
    "softplus": lambda x: np.logaddexp(0.0, x),
    "phi": _phi,
    "Phi": _special("ndtr"),
    "hazard": lambda x: math.sqrt(2 / math.pi) / scipy.special.erfcx(x * math.sqrt(0.5)),
    "moment": _moment,
    "tail0": _tail0,
    "tail": _tail,
    "table": ListedNumbers,
    "pick": lambda index, table: table.entries[index],
    "select": _select,
    "step": lambda x: np.heaviside(x, 0.0),
    "side": lambda x: (x > 0).astype(np.float64),  # the step in Φ(x) = side(x) + tail0(x)
    "spike": lambda x: np.float64(0),  # the derivative of a jump
    # The rest serve the estimates of rounding errors, in which inf means that a value cannot be trusted.
    "unit": lambda: UNIT,  # 2⁻⁵³, the relative error of one rounding
    "tiny": lambda: 1e-305,  # what underflow can lose, and large enough to keep clear of slow subnormals
    # An error is trusted to first order only below a thousandth of the distance over which a slope changes (tuned).
    "small_beside": lambda error, distance: np.where(error > 1e-3 * distance, np.inf, error),
    # This is 0 if x has a certain sign in spite of its error, and otherwise inf.
    "doubt": lambda x, error: np.where((error == 0) | (np.abs(x) > error), 0.0, np.inf),
}
PRIMITIVES = with_definitions(_OWN)
