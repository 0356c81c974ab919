"""Values in float64 as a `Solution`, with only the digits that their errors support.

A `Solution` is what the user gets for a model at one point of its parameters: its outputs, such as a test error, and
its phase (regime). Most models can be solved to any number of digits. Some, such as those whose integrals are too
costly, are computed only in float64, with an estimate of each output's error (`FloatOutputs`).

People print these numbers, so no digit may be shown that the error could change. Each value is cut to its supported
digits, and an output with too few is left out. The `Request` has the `digits` that the user asked for, if any, and the
outputs that are `needed`. A request for more digits than a needed output has is answered with "undecided" and the
number that can be had.
"""

from dataclasses import replace

import numpy as np
from mpmath import mpf

from derive.model import Model, PhaseKind
from derive.terms.precision import bits_for
from numerics.evaluators.evaluator import FloatOutputs, Request
from numerics.results.outcomes import solution_in
from numerics.results.solution import Solution
from numerics.support.arguments import Point
from numerics.support.float64 import FLOAT_DIGITS, UNDERFLOW
from numerics.support.time_limit import Unsettled

_MOST_DIGITS = 12
"""No float64 result is credited with more digits, however small its estimated error is."""
_FEWEST_WORTH_KEEPING = 3
"""An output that is not needed is left out if it has fewer digits, so that it does not shorten the others."""


def digits_of(value: float, error: float) -> int:
    """The most digits for which the error is below a third of the last one's unit."""
    if error == 0:
        return _MOST_DIGITS
    if not np.isfinite(value + error) or value == 0 or abs(value) + error < UNDERFLOW:
        return 0
    # A value such as 1.0000000001 may truly lie below 1, where the last digit is ten times finer. So it is lowered a
    # little before its leading digit is found.
    leading = np.floor(np.log10(abs(value) * (1 - 1e-9)))
    return int(np.clip(leading + 1 - np.log10(3 * error), 0, _MOST_DIGITS))


def supported_digits(model: Model, estimate: FloatOutputs) -> dict[str, int]:
    """The digits that each output's error supports, by the output's name."""
    return dict(zip(model.outputs, map(digits_of, estimate.values, estimate.errors), strict=True))


def cut_to(value: float, digits: int, power: float = 0) -> mpf:
    """The value times 10^power, with no digit beyond those given."""
    text = f"{value:.{digits}f}e{power:.0f}" if power else f"{value:.{digits}g}"
    return mpf(text, prec=bits_for(2 * FLOAT_DIGITS))


def solution_from(
    estimate: FloatOutputs, model: Model, point: Point, request: Request, why: str, most: int = _MOST_DIGITS
) -> Solution:
    """The estimate as a solution. `why` is the reason, for messages, that the model is computed only in float64.

    Raises `Unsettled` if an output that the request names as `needed` lacks the digits asked for.
    """
    if estimate.phase is not None and estimate.phase.kind is PhaseKind.NO_SOLUTION:
        return solution_in(estimate.phase, model, point, request.most_digits, {}, {})
    supported = {name: min(count, most) for name, count in supported_digits(model, estimate).items()}
    needed = supported.keys() if request.needed is None else request.needed
    available = min((supported[name] for name in supported if name in needed), default=most)
    if not available:
        lacking = ", ".join(name for name in supported if name in needed and not supported[name])
        raise Unsettled(f"{why}, and float64 gives no digit of {lacking} here")
    if request.digits is None:
        worth_keeping = [count for count in supported.values() if count >= _FEWEST_WORTH_KEEPING]
        digits = min(available, FLOAT_DIGITS, *worth_keeping)
    elif request.digits <= available:
        digits = request.digits
    else:
        raise Unsettled(f"{why}, so it is computed in float64; ask for at most {available} digits")
    # An output too small for float64 is stored as a value and a power of ten. For any other, that power is 0.
    found = zip(model.outputs, estimate.values.tolist(), estimate.powers.tolist(), strict=True)
    values = {name: cut_to(value, supported[name], power) for name, value, power in found if supported[name] >= digits}
    solution = solution_in(estimate.phase, model, point, digits, values, {})
    if request.digits is not None:
        return solution
    note = f"{why}, so it is computed in float64 and has {digits} digits here"
    return replace(solution, message="; ".join(filter(None, (solution.message, note))))
