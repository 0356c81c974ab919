"""How quantities behave as a parameter nears a point, read off three solutions ever closer to it."""

import math
from collections.abc import Sequence
from fractions import Fraction

import sympy as sp
from flint import arb

from derive.closed_forms.expansion import Shape
from derive.closed_forms.series import NoSeries

_LARGEST_ROOT, _STEEPEST, _STEADY = 6, 12, 1e-4
_PLAIN_LIMITS = (-1, 1)
_CAUSES = "as a logarithm or a wave can cause"


class Drifting(NoSeries):
    """No power fits: there is a logarithm or a wave, or the solutions are still too far from the point."""


class OddPower(NoSeries):
    """A steady power that is no plain fraction."""


def _exponent(values: Sequence[arb], distances: Sequence[arb]) -> float:
    """Between the last two. It is infinite if the last is 0 within its digits."""
    if values[-1].contains(0) or values[-2].contains(0):
        return math.inf
    return float(abs(values[-1] / values[-2]).log() / (distances[-1] / distances[-2]).log())


def is_flat(values: Sequence[arb], distances: Sequence[arb]) -> bool:
    """Whether they fall faster than any power. A high power keeps its exponent, unless it is lost in the digits."""
    last = _exponent(values, distances)
    return last == math.inf or last > max(_STEEPEST, 2 * _exponent(values[:-1], distances[:-1]) if values[2:] else 0)


def is_a_power(values: Sequence[arb], distances: Sequence[arb]) -> bool:
    """Whether three fall at a steady rate. If the last is lost in its digits, that rate must be a plain fraction."""
    first, last = _exponent(values[:2], distances[:2]), _exponent(values, distances)
    if last == math.inf:
        return first < math.inf and abs(6 * first - round(6 * first)) < 0.1
    return abs(last - first) < first / 10


def _power_of(name: str, values: Sequence[arb], distances: Sequence[arb]) -> Fraction:
    """A logarithm shifts an exponent by about 1/|log ε|, and a later term by far less."""
    power = Fraction(exponent := _exponent(values, distances)).limit_denominator(_LARGEST_ROOT)
    is_steady = bool(values[2:]) and abs(exponent - _exponent(values[:2], distances[:2])) < _STEADY
    if exponent < -_STEEPEST and not is_steady:
        raise NoSeries(f"no power fits {name}, which grows faster than the power {_STEEPEST} in the solutions nearby")
    if abs(exponent - power) <= 0.1 / abs(float(distances[-1].log())):
        return power
    if not values[2:]:
        raise Drifting(f"no plain power fits the second term of {name} in the solutions nearby, {_CAUSES}")
    if is_steady:
        raise OddPower(f"{name} has the power {exponent:.4g} in the solutions nearby, which is no plain fraction")
    raise Drifting(f"no power fits {name}: its exponent keeps drifting, and is now {exponent:.3g}, {_CAUSES}")


def shape_of(
    name: str, values: Sequence[arb], distances: Sequence[arb], ends: Sequence[sp.Expr] = ()
) -> tuple[Shape, int]:
    """The shape, and the order of the root of ε in which it moves. `ends` are those of its domain."""
    if is_flat(values, distances):
        return Shape(sp.S.Zero, None, arb(0)), 1
    limit, power = sp.S.Zero, _power_of(name, values, distances)
    if not power:
        for plain in (*(end for end in ends if end.is_Rational and end != 0), *map(sp.Integer, _PLAIN_LIMITS)):
            gaps = [value - arb(plain.p) / plain.q for value in values]
            if is_flat(gaps, distances):
                return Shape(plain, None, arb(0)), 1
            if _exponent(gaps, distances) > 0.1:
                limit, values, power = plain, gaps, _power_of(name, gaps, distances)
                break
    first, second, last = (
        x / distance ** (arb(power.numerator) / power.denominator)
        for x, distance in zip(values, distances, strict=True)
    )
    changes = [second - first, last - second]
    rate = Fraction(1) if is_flat(changes, distances) else _power_of(name, changes, distances)
    if rate <= 0:
        raise Drifting(f"no power fits {name}, whose changes do not die down in the solutions nearby, {_CAUSES}")
    error = abs(changes[-1]) * 10 * (distances[-1] / distances[-2]) ** float(rate)
    return Shape(limit, power, last + arb(0, error.upper())), math.lcm(power.denominator, rate.denominator)
