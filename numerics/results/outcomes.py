"""Builds the `Solution` that the user sees from what a solver found at one point.

A solver finds the point's phase (its regime, such as "separable") and the outputs, often as balls: Arb's numbers with a
midpoint and an error radius. In some phases the outputs do not come from the model's equations: they have a closed
form, or do not exist. The solution's message then says why the point is in that phase, and quotes the threshold that it
has crossed. For a hard-margin SVM on too many samples, that is the value of delta_star, above which the data are not
separable.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

from flint import arb
from mpmath import mp, mpf
from sympy import Expr

from derive.formulas.printing import to_text
from derive.model import Model, Phase, PhaseKind
from derive.model.rewriting import is_threshold
from derive.terms.precision import at_precision, bits_for, magnitude_bits, working_precision
from numerics.results.solution import Solution, Status
from numerics.support.arguments import DEFAULT_DIGITS, Point
from numerics.support.decimals import significant
from numerics.support.exact import ball_of, to_mpf

_THRESHOLD_DIGITS = 6
_MOST_THRESHOLD_BITS = 4000  # a cap, since an exact ball has unlimited accuracy
_SPARE_ENCLOSURE_BITS = 128  # so that rounding an enclosure's ends widens it by nothing that shows
_DIGITS_PER_BIT = math.log10(2)


def undecided(model: Model, point: Point, digits: int, reason: str) -> Solution:
    """The solution at a point where the solver did not reach an answer."""
    return Solution(model.name, point, Status.UNDECIDED, digits, model.scope, message=reason)


def solution_in(
    phase: Phase | None,
    model: Model,
    point: Point,
    digits: int,
    values: Mapping[str, mpf],
    boundaries: Mapping[str, arb],
) -> Solution:
    """The solution in a phase, from the outputs' `values` and the values of the model's phase `boundaries`."""
    phase_name = None if phase is None else phase.name
    solved = Solution(model.name, point, Status.SOLVED, digits, model.scope, phase_name, values=values)
    if phase is None or phase.kind is PhaseKind.EQUATIONS:
        return solved
    # A boundary is quoted only if it does not itself depend on the parameter that it is compared with.
    thresholds = {name: ball for name, ball in boundaries.items() if is_threshold(model, name)}
    solved = replace(solved, message=_explain(phase, point, thresholds))
    if phase.kind is PhaseKind.NO_SOLUTION:
        return replace(solved, status=Status.NO_SOLUTION, values={})
    return solved


def from_balls(
    phase: Phase | None,
    model: Model,
    point: Point,
    digits: int,
    balls: Mapping[str, arb],
    boundaries: Mapping[str, arb],
    certified: bool,
) -> Solution:
    """The solution whose values are the midpoints of the `balls`. If `certified`, their ends are its enclosures."""
    midpoints = {name: to_mpf(ball) for name, ball in balls.items()}
    solution = solution_in(phase, model, point, digits, midpoints, boundaries)
    enclosures = {}
    if certified:
        enclosures = {name: enclosure_ends(ball, digits) for name, ball in balls.items()}
    return replace(solution, certified=certified, enclosures=enclosures)


def enclosure_ends(ball: arb, digits: int) -> tuple[mpf, mpf]:
    """The lower and upper ends of a ball, rounded outwards to well over so many digits."""
    middle = to_mpf(ball)
    if ball.is_exact() or not mp.isfinite(middle):
        return middle, middle
    bits = bits_for(max(digits, DEFAULT_DIGITS)) + _SPARE_ENCLOSURE_BITS
    return at_precision(bits, lambda: (to_mpf(ball.lower()), to_mpf(ball.upper())))


def _explain(phase: Phase, point: Point, thresholds: Mapping[str, arb]) -> str:
    """Why a point is in a phase: the phase's condition, and the value of each threshold in that condition."""
    explanation = f"{phase.description}: {to_text(phase.condition)}"
    for name, threshold in thresholds.items():
        if name in map(str, phase.condition.free_symbols):
            digits = _digits_to_quote(threshold, point.get(str(phase.condition.lhs)))
            explanation += f", and the threshold {name} is {significant(to_mpf(threshold), digits)}"
    return explanation


def _digits_to_quote(threshold: arb, parameter: Expr | None) -> int:
    """Enough digits to tell a threshold from the parameter that is compared with it, but no more than are known.

    If delta = 3.7000001 and the threshold is 3.70000004, six digits would make them look equal. So the digits that they
    share are counted, and two more are shown.
    """
    known_bits = min(threshold.rel_accuracy_bits(), _MOST_THRESHOLD_BITS)
    shared_bits = 0.0
    if parameter is not None and not threshold.is_exact():
        with working_precision(known_bits + 64):  # spare bits, so that rounding does not blur the difference
            shared_bits = -magnitude_bits(ball_of(parameter) / threshold - 1)
    wanted = max(_THRESHOLD_DIGITS, math.ceil(shared_bits * _DIGITS_PER_BIT) + 2)
    known = int((known_bits - 2) * _DIGITS_PER_BIT)  # two bits are held back as a margin
    return max(1, min(wanted, known))
