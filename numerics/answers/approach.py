"""A numerical check of a limit such as `lambda=0+`, against the solutions at small positive values of that parameter.

A user writes `lambda=0+` for the limit of an estimator's outputs as its penalty falls to 0, which can differ from the
problem with no penalty. That limit is derived in symbols. This check guards against printing a wrong number where the
derivation has missed a discontinuity at 0.

The parameter, which `model.vanishing` names, is set to 1e-5, 1e-7 and 1e-9. An output may approach its limit slowly, so
its three values contradict the limit only if they settle somewhere else or move away from it. For a derived limit of 0,
the values 0.3, 0.2, 0.15 pass, while 0.301, 0.3, 0.3 do not. A contradicted point is reported as undecided.

The thresholds below are heuristics. They can withdraw an answer, but never change one.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from derive.model import Model
from numerics.evaluators.choice import evaluator_for
from numerics.pieces.ends import model_at_ends
from numerics.solvers.batch import UNKNOWN_PHASE
from numerics.support.arguments import Point
from numerics.support.float64 import Floats
from numerics.support.values import Values, common_shape, read_values

_DISTANCES = ("1e-5", "1e-7", "1e-9")
_DIGITS = 6
_SAME = 1e-5
"""Two values are the same if they differ by less than this share."""
_NOISE = 100
"""A gap counts only if it is so many times the values' estimated error."""
_SETTLED = 0.05
"""Values have settled if their steps are below this share of the gap that is left to the limit."""
_MOVING_AWAY = 1.5
"""Values move away if their gap to the limit grows by this factor at each step."""


def objections(model: Model, point: Point, parameters: Mapping[str, Values], limits: Floats) -> dict[int, str]:
    """The reason, by the point's index, for each point at which the solutions nearby contradict the `limits`.

    `limits` has a row for each output and a column for each point of the `parameters`. `point` is any one of those
    points. If another parameter is at an end of its domain there, such as sigma = 0, it must be so at all of them.
    """
    on_the_way = model_at_ends(model, {name: value for name, value in point.items() if name != model.vanishing})
    solved = np.array([_outputs_at(on_the_way, model.vanishing, parameters, distance) for distance in _DISTANCES])
    values, errors = solved.swapaxes(0, 1)
    is_off = is_contradicted(limits, values, errors.max(axis=0))
    found = {}
    for index in np.flatnonzero(is_off.any(axis=0)).tolist():
        names = ", ".join(name for name, row in zip(model.outputs, is_off, strict=True) if row[index])
        found[index] = f"the solutions at small {model.vanishing} do not approach the limit derived for {names}"
    return found


def _outputs_at(model: Model, name: str, parameters: Mapping[str, Values], distance: str) -> Floats:
    """The outputs and their errors, with the parameter `name` at `distance`. Both are nan where float64 fails."""
    shape = common_shape(dict(parameters))
    rounded = [(read_values(p, distance) if p.name == name else parameters[p.name]).rounded for p in model.parameters]
    outputs = np.full((2, len(model.outputs), int(np.prod(shape))), np.nan)
    for run, answers in evaluator_for(model).grid(rounded, shape, _DIGITS):
        with np.errstate(invalid="ignore"):
            # A value is used only if its error is a hundred times below the tolerance for sameness.
            is_known = (answers.phases != UNKNOWN_PHASE) & (answers.errors <= _SAME / 100 * (1 + abs(answers.values)))
        outputs[:, :, run] = np.where(is_known, [answers.values, answers.errors], np.nan)
    return outputs


def is_contradicted(limits: Floats, nearby: Floats, errors: Floats | float = 0.0) -> NDArray[np.bool_]:
    """Where values at the three distances settle away from a finite limit, or move ever further from it.

    An infinite limit is contradicted by values that stay the same. A value that is nan shows nothing.
    """
    with np.errstate(all="ignore"):
        far, middle, near = np.abs(nearby - limits)
        is_apart = near > _SAME * np.abs(limits) + _NOISE * errors
        longest_step = np.abs(np.diff(nearby, axis=0)).max(axis=0)
        has_settled = longest_step < _SETTLED * near
        moves_away = (near > _MOVING_AWAY * middle) & (middle > _MOVING_AWAY * far)
        is_infinite = np.isinf(nearby).all(axis=0)
        stays_finite = longest_step <= _SAME * np.abs(nearby[-1])
        stays_finite &= np.isfinite(nearby).all(axis=0) & (nearby[-1] != 0)
    is_off = is_infinite | (is_apart & (has_settled | moves_away))
    contradicted: NDArray[np.bool_] = np.where(np.isinf(limits), stays_finite, np.isfinite(limits) & is_off)
    return contradicted
