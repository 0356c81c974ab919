"""Enclosing one unit of a network on a box: a polynomial, and how far the unit can stray from it.

A network approximates a target function by a polynomial plus a weighted sum of units activation(a·x - t). To prove a
bound on the largest |network - target|, the domain is cut into small boxes, and on each these enclosures are summed and
compared with the target's Taylor polynomial. The activation is a ReLU, a squared ReLU, a sigmoid or a step.

A unit's argument a·x - t is `z` at the box's centre, and stays within `reach` of that on the box. Each array has one
entry for each pair of a box and a unit. Only + - × are used in float64, so that rounding is easy to bound. The sigmoid
σ comes from a table made in Arb's interval arithmetic.

For example, take a ReLU with z = 0.1 and the reach 0.3. Its polynomial is 0.1 + δ, in the change δ of the argument.
That is exact down to δ = -0.1, and the ReLU is at most 0.2 above it beyond.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from flint import arb

from derive.terms.precision import working_precision
from numerics.ridge.sup_norm.taylor_models import Floats

SIGMOID_SLACK = 3e-7
"""A bound on the error that the table causes in one sigmoid of weight 1.

It is several times the two derived errors: h²·max|σ''|/8 < 5e-8 from interpolation, and σ(-20) < 3e-9 from the cut-off.
"""

# Beyond ±_SATURATED the sigmoid is taken as constant. Its table has the spacing h = 1/_PER_UNIT.
_SATURATED = 20
_PER_UNIT = 512
# max|σ''| is √3/18, rounded up here.
_MOST_CURVATURE = 0.0963
# On a reach below this, the sigmoid is enclosed by its tangent. It is a tuned value, and both enclosures are valid.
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
    curved_within = _SATURATED if activation == "sigmoid" else 0
    return np.abs(z) > reach + curved_within


def pieces(activation: str, z: Floats, reach: Floats) -> Pieces:
    """The enclosure of each unit on its box.

    The polynomial is the activation's branch at the centre. Past the kink, which the argument can overshoot by at most
    reach - |z|, that branch is wrong in a known direction.
    """
    if activation == "sigmoid":
        return _sigmoid_pieces(z, reach)
    on = (z > 0).astype(np.float64)
    overshoot = np.maximum(reach - np.abs(z), 0)
    if activation == "relu":
        return Pieces(on * z, on, None, np.zeros_like(z), overshoot)
    if activation == "relu2":
        return Pieces(on * z * z, 2 * on * z, on, on * overshoot**2, (1 - on) * overshoot**2)
    crosses = np.abs(z) <= reach
    return Pieces(on, None, None, on * crosses, (1 - on) * crosses)


def _sigmoid_pieces(z: Floats, reach: Floats) -> Pieces:
    """Enclose the sigmoid by its tangent if the reach is short, and otherwise by its range on the box.

    The tangent errs by at most `bend` = max|σ''|·reach²/2, and |σ''(y)| ≤ σ(-|y|) bounds that maximum far from 0.
    """
    settled = is_settled("sigmoid", z, reach)
    value = _sigmoid(z)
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
    """The sigmoid, by linear interpolation in the table."""
    table = _sigmoid_table()
    position = (np.clip(z, -_SATURATED, _SATURATED) + _SATURATED) * _PER_UNIT
    index = position.astype(np.intp)
    return np.asarray(table[index] + (position - index) * (table[index + 1] - table[index]))
