"""Derivatives in a parameter from values alone, for outputs that have no formula to differentiate.

Those are the outputs that are computed in float64 only, such as a Bayes error. `diff(output, parameter)` and the
search for a best parameter need their slopes, each with a bound on its error, so that no wrong digit is printed.

A central difference of the tenth order gives the slope. Its error is the gap to the eighth order, plus what the
values' own errors can do, plus the jump in slope that the even differences would show at a kink.
A plain difference at a far shorter step shows any wave or narrow peak that falls between those points.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import sympy as sp
from sympy import Expr

from derive.model import Model, Variable
from numerics.evaluators.choice import evaluator_for
from numerics.pieces.select import Piece, select
from numerics.support.arguments import Point
from numerics.support.exact import exact_to_float
from numerics.support.float64 import UNIT, Floats
from numerics.support.time_limit import OutOfTime, Unsettled, check_deadline

_REACH = 5
"""The central difference takes so many values on each side."""
_OFFSETS = range(-_REACH, _REACH + 1)
_FIRST_STEP = 1 / 64
"""As a share of the parameter's scale."""
_SHRINKING = 8
_MOST_SHRINKS = 4
_CLOSE_STEP = sp.Rational(1, 2**24)
"""The step of the plain difference, as a share of the first step."""


class Measured(NamedTuple):
    """Some quantities and bounds on their errors, with the piece in which they were found."""

    piece: Piece
    values: Floats
    errors: Floats


def measure(model: Model, point: Point) -> Measured:
    """All the model's outputs at a point, in float64. Raises `Unsettled` where there is no solution."""
    check_deadline()
    piece = select(model, point)
    if not piece.has_solution:
        assert piece.phase is not None
        raise Unsettled(piece.phase.description)
    return Measured(piece, *evaluator_for(piece.model).estimate(point).without_powers())


def scale_of(parameter: Variable, value: float) -> float:
    """The length on which an output is expected to change: the distance to an end of the domain, or the size."""
    ends = (parameter.domain.start, parameter.domain.end)
    distances = [abs(value - exact_to_float(end)) for end in ends if end.is_finite]
    size = max(abs(value), 1.0)
    return min([size, *distances])


def slope_of(function: Callable[[Point], Measured], point: Point, parameter: Variable, row: int = 0) -> Measured:
    """The derivatives in one parameter. The step is chosen to suit the quantity in that `row`."""
    scale = scale_of(parameter, exact_to_float(point[parameter.name]))
    if not scale:
        raise Unsettled(f"a derivative cannot be taken at an end of the domain of {parameter.name}")
    step = sp.Integer(2) ** round(math.log2(scale * _FIRST_STEP))
    centre = function(point)
    close = _plain_difference(function, point, parameter.name, step * _CLOSE_STEP)
    found: list[Measured] = []
    doubt = Unsettled(f"no derivative in {parameter.name} was found")
    for _ in range(_MOST_SHRINKS):
        try:
            slope, noise = _difference(function, centre, point, parameter.name, step)
        except OutOfTime:
            raise
        except Unsettled as reason:
            doubt = reason
        else:
            with np.errstate(invalid="ignore"):
                missed = np.abs(slope.values - close.values) - close.errors
            slope = slope._replace(errors=np.where(missed > slope.errors, missed + 2 * close.errors, slope.errors))
            found.append(slope)
            if not slope.errors[row] > _SHRINKING * noise[row]:  # a shorter step would only add noise
                break
        step /= _SHRINKING
    if not found:
        raise doubt
    return min(found, key=lambda slope: np.nan_to_num(slope.errors[row], nan=np.inf))


def _plain_difference(function: Callable[[Point], Measured], point: Point, name: str, step: Expr) -> Measured:
    """The slopes from two values, at a step so short that their errors are all from the values' own."""
    before = function({**point, name: point[name] - step})
    after = function({**point, name: point[name] + step})
    length = 2 * exact_to_float(step)
    with np.errstate(invalid="ignore"):
        slopes = (after.values - before.values) / length
        rounding = UNIT * (np.abs(after.values) + abs(exact_to_float(point[name])) * np.abs(slopes))
        return Measured(after.piece, slopes, (before.errors + after.errors + 4 * rounding) / length)


def _difference(
    function: Callable[[Point], Measured], centre: Measured, point: Point, name: str, step: Expr
) -> tuple[Measured, Floats]:
    """The slopes at one step, and the part of their errors that comes from the values' own."""
    around = [function({**point, name: point[name] + k * step}) if k else centre for k in _OFFSETS]
    if len({each.piece.phase_name for each in around}) > 1:
        raise Unsettled(f"the phase changes next to this {name}, so no derivative is taken")
    length = exact_to_float(step)
    with np.errstate(invalid="ignore"):
        changes = np.array([each.values - centre.values for each in around])
        slope = _weights(_REACH) @ changes / length
        truncation = np.abs(slope - _weights(_REACH - 1) @ changes / length)
        kink = np.abs(_KINK_WEIGHTS @ changes) / length
        rounding = UNIT * abs(exact_to_float(point[name])) * np.abs(slope)
        noise = np.abs(_weights(_REACH)) @ (np.array([each.errors for each in around]) + rounding) / length
    return Measured(centre.piece, slope, truncation + kink + noise), noise


def _weights(reach: int) -> Floats:
    """The weights of the central difference of the order 2·reach, on all the offsets."""
    weights = np.zeros(len(_OFFSETS))
    for k in range(1, reach + 1):
        weight = (-1) ** (k + 1) * math.comb(2 * reach, reach + k) / math.comb(2 * reach, reach) / k
        weights[_REACH + k] = weight
        weights[_REACH - k] = -weight
    return weights


_HIGHEST_DIFFERENCE = np.array([(-1) ** k * math.comb(2 * _REACH, _REACH + k) for k in _OFFSETS], dtype=float)
_KINK_WEIGHTS = _HIGHEST_DIFFERENCE / (_HIGHEST_DIFFERENCE @ np.abs(np.array(_OFFSETS)) / 2)
"""These weights give 1 for a kink at the centre whose slope jumps by 1, and 0 for a polynomial of the degree 9."""
