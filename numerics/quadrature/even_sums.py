"""The error of a sum over evenly spaced nodes in float64, as the trapezoid rules and the sums over counts estimate it.

For a function that is analytic in a strip, the trapezoid rule with the step h errs by about q⁶, where q = exp(-c/h).
The same values give coarser rules for free. Every second node gives an error of about q³, and every third about q². So
the disagreement of the coarser rules, their *gap*, shows the error of the full rule.

The two rules of double step can agree by chance, since their difference is a cosine of the feature's place. The three
rules of triple step give both a sine and a cosine, which cannot both vanish. The gap is the larger of the two signs.

For example, a gap of 1e-10 of the integral's *size*, which is ∫|f|, suggests an error of 1e-20. The estimate is 1e-15,
since a small part of f may converge more slowly than the rest. Even that much is trusted only where f is *gentle*: made
of functions whose poles are known to be far from nodes as close as `Accuracy.move` puts them. For any other f, the
estimate is the gap itself.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from numerics.quadrature.trapezoid_errors import GAIN
from numerics.support.float64 import UNIT, Floats

PERIOD = 6
_PLACES = np.arange(PERIOD)
_WAVES = np.array(
    [np.ones(PERIOD), (-1.0) ** _PLACES, np.cos(2 * math.pi / 3 * _PLACES), np.sin(2 * math.pi / 3 * _PLACES)]
)


class Accuracy(NamedTuple):
    """How fine a rule is.

    Attributes:
        move: The most that the argument of a function such as Φ may move between two nodes, where it is near 0.
        reach: How many standard deviations the nodes cover on each side, at the least.
        most_tail: The fraction of an integral's size that may lie beyond the nodes.
        waves: Factors for six nodes in a row, which then repeat. The first row gives the sum, and the rest its gap.
    """

    move: float
    reach: float
    most_tail: float
    waves: Floats


CHECKED = Accuracy(move=0.38, reach=8.8, most_tail=4 * UNIT, waves=_WAVES)
"""For integrals whose errors are asked for."""
ROUGH = Accuracy(move=0.64, reach=6.6, most_tail=1e-7, waves=_WAVES[:2])
"""For integrals that only steer a Newton step. There a chance agreement does no harm."""

SMALLEST_SIZE = 1e-280
"""An integral of a smaller size may have lost its mass to underflow, and is left to the adaptive rule."""

_ROUGH_GAP = 3e-2
"""The relative gap allowed where nothing is checked. The worst integrals are a Jacobian's, which need few digits."""
_LEAST_SHARE = 1e-5
"""The error is taken to be at least this share of the gap. Poles at ±πi leave 5e-12 of it, and at ±πi/2 leave 2e-6."""
_NEARLY_0 = 1e-300


def gap_of(waves: Floats, size: Floats) -> Floats:
    """The gap of a sum, from the sums with all but the first of `Accuracy.waves`."""
    if len(waves) == 1:
        return np.asarray(np.abs(waves[0]))
    alternating, cosine, sine = waves / (size + _NEARLY_0)
    by_thirds = np.sqrt(cosine * cosine + sine * sine)
    return np.asarray(size * np.maximum(np.abs(alternating), by_thirds * np.sqrt(by_thirds)))


def error_of(gap: Floats, size: Floats, is_gentle: bool) -> Floats:
    """The estimate of a sum's error, apart from its rounding and its tails."""
    if not is_gentle:
        return gap
    return np.asarray(gap * np.maximum((gap / (size + _NEARLY_0)) ** (GAIN - 1), _LEAST_SHARE))


def is_accurate(error: Floats, size: Floats, rounding: Floats) -> Any:
    """Whether the errors of all the checked sums, which are the rows, are a few roundings. The factors are tuned.

    A rounding of nan, as an input with no known error gives, is no reason for more nodes.
    """
    return (np.isfinite(error) & ~(error > 16 * UNIT * size + 3 * rounding)).all(axis=0)


def is_good_for_a_step(gap: Floats, size: Floats) -> Any:
    """Whether all the sums, which are the rows, are accurate enough for a Newton step."""
    return (gap <= _ROUGH_GAP * size).all(axis=0)
