"""Reads off how a quantity behaves as a parameter nears a point, from its values at three distances ever closer to it.

The `expand` command derives the series of a model's output, such as a test error, as a parameter's distance ε from a
point falls to 0. To do so it puts a series for each unknown into the model's equations, and must first know how that
series starts: limit + c·ε^k. This module guesses that *leading order* from numerical solutions of the equations. It is
only a guess, and the series that follows from it is checked later.

A quantity that behaves like c·ε^k has the exponent k = log(v2/v1) / log(ε2/ε1) between its values v1 and v2 at the
distances ε1 and ε2. The nearest fraction with a small denominator is taken as k. If that is 0, the quantity has a
limit, and the same is tried for its gap to each likely limit, such as 1. A quantity is "flat" if it falls faster than
every power, and a "wave" is an oscillating factor such as sin(1/ε). The values are Arb's intervals, as wide as the
solutions' errors. `NoSeries` is raised if no power fits.
"""

import math
from collections.abc import Sequence
from fractions import Fraction

import sympy as sp
from flint import arb

from derive.closed_forms.expansion import LeadingOrder
from derive.closed_forms.series import NoSeries

# These thresholds are tuned values. A power is a "plain fraction" if its denominator is at most this.
_LARGEST_ROOT = 6
# An exponent beyond this size is taken for exponential behaviour, unless it is steady.
_STEEPEST = 12
# Two estimates of an exponent that differ by less than this are steady.
_STEADY = 1e-4
# A gap that shrinks with a greater exponent than this is taken to close.
_SLOWEST = 0.1
# The nonzero limits that are recognised, beside the ends of a domain.
_PLAIN_LIMITS = (-1, 1)
_CAUSES = "as a logarithm or a wave can cause"


class Drifting(NoSeries):
    """No power fits: there is a logarithm or a wave, or the solutions are still too far from the point."""


class OddPower(NoSeries):
    """The exponent is steady, but it is no plain fraction."""


def _exponent(values: Sequence[arb], distances: Sequence[arb]) -> float:
    """The exponent between the last two values. It is infinite if either is 0 within its error."""
    if values[-1].contains(0) or values[-2].contains(0):
        return math.inf
    return float(abs(values[-1] / values[-2]).log() / (distances[-1] / distances[-2]).log())


def is_flat(values: Sequence[arb], distances: Sequence[arb]) -> bool:
    """Whether the values fall faster than any power: they are lost in their errors, or their exponent keeps growing."""
    last = _exponent(values, distances)
    if last == math.inf:
        return True
    if len(values) <= 2:
        return last > _STEEPEST
    earlier = _exponent(values[:-1], distances[:-1])
    return last > max(_STEEPEST, 2 * earlier)


def is_a_power(values: Sequence[arb], distances: Sequence[arb]) -> bool:
    """Whether three values follow one power: their two exponents agree to within a tenth of the first.

    If the last value is lost in its error, there is only one exponent, and it must be close to a multiple of 1/6.
    """
    first = _exponent(values[:2], distances[:2])
    last = _exponent(values, distances)
    if last == math.inf:
        sixths = _LARGEST_ROOT * first
        return first < math.inf and abs(sixths - round(sixths)) < 0.1
    return abs(last - first) < first / 10


def _power_of(name: str, values: Sequence[arb], distances: Sequence[arb]) -> Fraction:
    """The plain fraction that fits the values' exponent. Raises `NoSeries`, with the `name`, if none does."""
    exponent = _exponent(values, distances)
    power = Fraction(exponent).limit_denominator(_LARGEST_ROOT)
    has_three = len(values) > 2
    is_steady = has_three and abs(exponent - _exponent(values[:2], distances[:2])) < _STEADY
    if exponent < -_STEEPEST and not is_steady:
        raise NoSeries(f"no power fits {name}, which grows faster than the power {_STEEPEST} in the solutions nearby")
    # A logarithm shifts an exponent by about 1/|log ε|, and a later term of the series by far less.
    if abs(exponent - power) <= 0.1 / abs(float(distances[-1].log())):
        return power
    if not has_three:
        raise Drifting(f"no plain power fits the second term of {name} in the solutions nearby, {_CAUSES}")
    if is_steady:
        raise OddPower(f"{name} has the power {exponent:.4g} in the solutions nearby, which is no plain fraction")
    raise Drifting(f"no power fits {name}: its exponent keeps drifting, and is now {exponent:.3g}, {_CAUSES}")


def shape_of(
    name: str, values: Sequence[arb], distances: Sequence[arb], ends: Sequence[sp.Expr] = ()
) -> tuple[LeadingOrder, int]:
    """A quantity's leading order, and the n for which its series goes in powers of ε^(1/n).

    `ends` are the ends of the quantity's domain, which are likely limits.
    """
    if is_flat(values, distances):
        return LeadingOrder(sp.S.Zero, None, arb(0)), 1
    limit = sp.S.Zero
    power = _power_of(name, values, distances)
    if not power:
        for plain in (*(end for end in ends if end.is_Rational and end != 0), *map(sp.Integer, _PLAIN_LIMITS)):
            gaps = [value - arb(plain.p) / plain.q for value in values]
            if is_flat(gaps, distances):
                return LeadingOrder(plain, None, arb(0)), 1
            if _exponent(gaps, distances) > _SLOWEST:
                limit = plain
                values = gaps
                power = _power_of(name, gaps, distances)
                break
    # These are three estimates of the leading coefficient. The rate at which they settle is the next term's power.
    first, second, last = (
        x / distance ** (arb(power.numerator) / power.denominator)
        for x, distance in zip(values, distances, strict=True)
    )
    changes = [second - first, last - second]
    rate = Fraction(1) if is_flat(changes, distances) else _power_of(name, changes, distances)
    if rate <= 0:
        raise Drifting(f"no power fits {name}, whose changes do not die down in the solutions nearby, {_CAUSES}")
    # If the changes go on shrinking at this rate, the next one is about the error. The 10 is a safety factor.
    error = abs(changes[-1]) * 10 * (distances[-1] / distances[-2]) ** float(rate)
    return LeadingOrder(limit, power, last + arb(0, error.upper())), math.lcm(power.denominator, rate.denominator)
