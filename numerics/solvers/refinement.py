"""Newton's method x ← x - J⁻¹F(x) with doubling precision, measuring as it goes how many bits the equations lose."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from flint import arb

from derive.terms.precision import magnitude_bits, working_precision
from numerics.proofs.krawczyk import Balls
from numerics.solvers.ball_steps import ArbEvaluator
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.progress import report_progress
from numerics.support.time_limit import check_deadline

_GUARD_BITS = 32
_SIMPLE_GAIN = 16
_MAX_STEPS = 80


@dataclass(frozen=True)
class Iterate:
    """Coordinates with at least half the bits wanted. Neither box round them is a proof.

    `guess` is as wide as quadratic convergence predicts. `estimate` is as wide as the last step, and is
    there once that step is below all the bits wanted.
    """

    guess: Balls
    estimate: Balls | None
    full_precision: int


def refine(
    evaluator: ArbEvaluator, start: Balls, precision: int, wanted: int, most_extra: int = TOLERANCES.most_extra_bits[0]
) -> Iterator[Iterate]:
    """Ever better iterates. If the caller goes on after one with an estimate, more bits are wanted."""
    coordinates, extra = start, 64
    previous_bits, is_simple = -math.log2(TOLERANCES.close), not start
    for _ in range(_MAX_STEPS):
        check_deadline()
        with working_precision(precision):
            linearized = evaluator.linearize(coordinates)
            step = linearized.newton_step()
            if not all(ball.is_finite() for ball in step):
                return
            weighted = linearized.weighted(step)
            step_bits = min(precision, -max(map(magnitude_bits, weighted), default=-precision))
            clean_bits = min(precision, -max((magnitude_bits(b.rad()) for b in weighted), default=-precision))
            moved = [value - change for value, change in zip(coordinates, step, strict=True)]
            coordinates = [ball.mid() for ball in moved]
            estimate = [c + arb(0, (2 * abs(s)).upper()) for c, s in zip(moved, step, strict=True)]
            accurate = int(max(min(2 * step_bits, clean_bits), _GUARD_BITS))
            reach = arb(0, arb(2) ** (4 - accurate))
            guess = [c + reach / weight.mid() for c, weight in zip(coordinates, linearized.weights, strict=True)]
        lost = precision - int(clean_bits) + _GUARD_BITS
        report_progress("bits", min(accurate, wanted), wanted)
        if lost > most_extra:
            return
        # Near a double root, or a near miss with no root at all, a step gains only a bit or so.
        is_simple, previous_bits = is_simple or step_bits >= previous_bits + _SIMPLE_GAIN, step_bits
        complete = step_bits >= wanted
        if 2 * accurate >= wanted + _GUARD_BITS:
            yield Iterate(guess, estimate if complete and is_simple else None, wanted + lost)
        if complete:
            if extra > most_extra:
                return
            wanted, extra = wanted + extra, 2 * extra
        goal = wanted
        while goal > 2 * accurate:
            goal = (goal + _GUARD_BITS) // 2
        precision = goal + lost
