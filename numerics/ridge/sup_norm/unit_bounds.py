"""What a network's units add on boxes: a polynomial, and how far they can stray from it.

A pair is a box and a unit whose kink may cross it. The unit's argument is `z` at the centre and stays within
`reach` of that on the box. Only + - × are used in float64; the sigmoid comes from a table made in Arb.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from flint import arb

from derive.terms.precision import working_precision
from numerics.ridge.sup_norm.taylor_models import Floats

SIGMOID_SLACK = 3e-7
"""For each unit of weight: linear interpolation errs by h²·max|σ''|/8 < 5e-8, and σ(-20) < 3e-9."""

_SATURATED, _PER_UNIT = 20, 512
_MOST_CURVATURE = 0.0963
_LINEAR_REACH = 2


class Pieces(NamedTuple):
    """The activation at z + δ is value + slope·δ + curve·δ², plus something from -below to above."""

    value: Floats
    slope: Floats | None
    curve: Floats | None
    below: Floats
    above: Floats


def is_settled(activation: str, z: Floats, reach: Floats) -> np.ndarray:
    """Whether the unit is one polynomial on the whole box, and so on every part of it."""
    return np.abs(z) > reach + (_SATURATED if activation == "sigmoid" else 0)


def pieces(activation: str, z: Floats, reach: Floats) -> Pieces:
    """Each unit continues the branch that it is on at the centre. Past the kink that is wrong by a known sign."""
    if activation == "sigmoid":
        return _sigmoid_pieces(z, reach)
    on, overshoot = (z > 0).astype(np.float64), np.maximum(reach - np.abs(z), 0)
    if activation == "relu":
        return Pieces(on * z, on, None, np.zeros_like(z), overshoot)
    if activation == "relu2":
        return Pieces(on * z * z, 2 * on * z, on, on * overshoot**2, (1 - on) * overshoot**2)
    crosses = np.abs(z) <= reach
    return Pieces(on, None, None, on * crosses, (1 - on) * crosses)


def _sigmoid_pieces(z: Floats, reach: Floats) -> Pieces:
    """The tangent on a short reach, where |σ''| ≤ σ(-|z|) bounds its error; otherwise the range."""
    settled, value = is_settled("sigmoid", z, reach), _sigmoid(z)
    short = (reach < _LINEAR_REACH) & ~settled
    bend = np.minimum(_sigmoid(reach - np.abs(z)), _MOST_CURVATURE) * reach**2 / 2
    below = np.where(short, bend, value - _sigmoid(z - reach))
    above = np.where(short, bend, _sigmoid(z + reach) - value)
    return Pieces(value, short * value * (1 - value), None, below * ~settled, above * ~settled)


@cache
def _sigmoid_table() -> Floats:
    with working_precision(80):
        steps = range(-_SATURATED * _PER_UNIT, _SATURATED * _PER_UNIT + 2)
        return np.array([float(1 / (1 + (arb(-step) / _PER_UNIT).exp())) for step in steps])


def _sigmoid(z: Floats) -> Floats:
    table, position = _sigmoid_table(), (np.clip(z, -_SATURATED, _SATURATED) + _SATURATED) * _PER_UNIT
    index = position.astype(np.intp)
    return np.asarray(table[index] + (position - index) * (table[index + 1] - table[index]))
