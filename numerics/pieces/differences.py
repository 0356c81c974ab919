"""Derivatives in a parameter by finite differences, for outputs that have no formula to differentiate.

Those are the outputs that are computed in float64 only, such as a Bayes error. `diff(output, parameter)` and the search
for a best parameter need their slopes, each with an estimate of its error, so that no wrong digit is printed.

The slope of f at x is the central difference of order 2r = 10, with the step h:

    f′(x) ≈ Σ w_k·(f(x + kh) - f(x - kh))/h over k = 1, ..., r,    w_k = (-1)^(k+1)·C(2r, r + k)/(k·C(2r, r)).

Its error is taken as the sum of three terms:

- `truncation` is its distance from the central difference of order 8.
- `noise` is the most that the errors of the values of f can change it.
- `kink` is the jump in slope that a kink at x would need, to explain the tenth difference of the values.

A wave or a narrow peak could hide between those 11 points. So the result is also compared with a two-point difference
at a far shorter step, and its error is raised if the two disagree.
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
"""The r of the formula: how many values are taken on each side."""
_OFFSETS = range(-_REACH, _REACH + 1)
_FIRST_STEP = 1 / 64
"""The first h, as a share of the parameter's scale. It is rounded to a power of 2."""
_SHRINKING = 8
"""The factor by which h shrinks from one try to the next. The noise grows by the same factor."""
_MOST_SHRINKS = 4
_CLOSE_STEP = sp.Rational(1, 2**24)
"""The step of the two-point difference, as a share of the first h."""


class Measured(NamedTuple):
    """Some quantities and their errors. `piece` says which phase and which equations gave them."""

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
    """The length on which an output is expected to change.

    It is max(|value|, 1), or the distance to an end of the domain if that is less.
    """
    ends = (parameter.domain.start, parameter.domain.end)
    distances = [abs(value - exact_to_float(end)) for end in ends if end.is_finite]
    size = max(abs(value), 1.0)
    return min([size, *distances])


def slope_of(function: Callable[[Point], Measured], point: Point, parameter: Variable, row: int = 0) -> Measured:
    """The derivatives of all the function's quantities in one parameter.

    Several steps are tried, and the one that gives the least error for the quantity at index `row` is kept.
    """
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
        # The value and the parameter are each rounded to float64. The factor 4 below is a margin of safety.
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
