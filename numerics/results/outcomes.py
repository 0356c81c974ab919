"""A solver's balls and phase as a `Solution`."""

import math
from collections.abc import Mapping
from dataclasses import replace

from flint import arb
from mpmath import mp, mpf

from derive.formulas.printing import to_text
from derive.model import Model, Phase, PhaseKind
from derive.model.rewriting import is_threshold
from derive.terms.precision import at_precision, bits_for, magnitude_bits, working_precision
from numerics.results.solution import Solution, Status
from numerics.support.arguments import DEFAULT_DIGITS, Point
from numerics.support.decimals import significant
from numerics.support.exact import ball_of, to_mpf


def undecided(model: Model, point: Point, digits: int, reason: str) -> Solution:
    return Solution(model.name, point, Status.UNDECIDED, digits, model.scope, message=reason)


def solution_in(
    phase: Phase | None,
    model: Model,
    point: Point,
    digits: int,
    values: Mapping[str, mpf],
    boundaries: Mapping[str, arb],
) -> Solution:
    name = None if phase is None else phase.name
    solved = Solution(model.name, point, Status.SOLVED, digits, model.scope, name, values=values)
    if phase is None or phase.kind is PhaseKind.EQUATIONS:
        return solved
    thresholds = {name: ball for name, ball in boundaries.items() if is_threshold(model, name)}
    solved = replace(solved, message=_explain(phase, point, thresholds))
    return replace(solved, status=Status.NO_SOLUTION, values={}) if phase.kind is PhaseKind.NO_SOLUTION else solved


def from_balls(
    phase: Phase | None,
    model: Model,
    point: Point,
    digits: int,
    balls: Mapping[str, arb],
    boundaries: Mapping[str, arb],
    certified: bool,
) -> Solution:
    solution = solution_in(phase, model, point, digits, {name: to_mpf(x) for name, x in balls.items()}, boundaries)
    enclosures = {name: enclosure_ends(ball, digits) for name, ball in balls.items() if certified}
    return replace(solution, certified=certified, enclosures=enclosures)


def enclosure_ends(ball: arb, digits: int) -> tuple[mpf, mpf]:
    middle = to_mpf(ball)
    if ball.is_exact() or not mp.isfinite(middle):
        return middle, middle
    bits = bits_for(max(digits, DEFAULT_DIGITS)) + 128
    return at_precision(bits, lambda: (to_mpf(ball.lower()), to_mpf(ball.upper())))


def _explain(phase: Phase, point: Point, boundaries: Mapping[str, arb]) -> str:
    """Why a point is in a phase, with enough digits of the threshold to tell the two apart."""
    explanation = f"{phase.description}: {to_text(phase.condition)}"
    for name, ball in boundaries.items():
        if name not in map(str, phase.condition.free_symbols):
            continue
        known = min(ball.rel_accuracy_bits(), _MOST_THRESHOLD_BITS)
        gap_bits = 0.0
        if str(phase.condition.lhs) in point and not ball.is_exact():
            with working_precision(known + 64):
                gap_bits = -magnitude_bits(ball_of(point[str(phase.condition.lhs)]) / ball - 1)
        wanted = max(_THRESHOLD_DIGITS, math.ceil(gap_bits * math.log10(2)) + 2)
        digits = max(1, min(wanted, int((known - 2) * math.log10(2))))
        explanation += f", and the threshold {name} is {significant(to_mpf(ball), digits)}"
    return explanation


_THRESHOLD_DIGITS = 6
_MOST_THRESHOLD_BITS = 4000
