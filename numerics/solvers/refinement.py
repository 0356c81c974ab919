"""From a rough root to any number of bits, by Newton's method x ← x - J⁻¹F(x) with doubling precision.

A user may ask for an estimator's limit to many more digits than float64 has, so the root x of its fixed-point equations
F(x) = 0 is refined here. J is the Jacobian of F. Each step doubles the correct bits, so only the last step needs the
full precision. The arithmetic is on balls (midpoint ± radius), and a step's radius measures how many bits the equations
lose to cancellation. The next precision makes up for that loss. `PointSolver` hands boxes round the iterates to the
proof checker, which tests whether a box holds a root.

In the code, a step is about 2^-`step_bits` in size, and its rounding error is about 2^-`clean_bits`. So the new iterate
has about `accurate` = min(2·`step_bits`, `clean_bits`) correct bits, and `lost` bits of the precision went to rounding.
Sizes are taken after each entry is multiplied by its factor in `weights`, which puts all the unknowns on one scale.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from flint import arb

from derive.terms.precision import magnitude_bits, working_precision
from numerics.proofs.krawczyk import Balls
from numerics.solvers.ball_steps import ArbEvaluator, NewtonSystem
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.progress import report_progress
from numerics.support.time_limit import check_deadline

_GUARD_BITS = 32
"""Spare bits in the goal of each step, as a margin of safety."""
_SIMPLE_GAIN = 16
"""The bits that one step must gain to show a simple root. Near a double root, or a near miss, it gains a bit or so."""
_MAX_STEPS = 80


@dataclass(frozen=True)
class Iterate:
    """Two boxes round an iterate that has at least half the bits wanted. Neither is proved to hold the root.

    Attributes:
        guess: A box as wide as quadratic convergence predicts.
        estimate: A box as wide as the error that the last step may have left. It is None until the root is seen to be
            simple and that error is below all the bits wanted.
        full_precision: The working precision at which the equations give all the bits wanted.
    """

    guess: Balls
    estimate: Balls | None
    full_precision: int


def refine(
    evaluator: ArbEvaluator, start: Balls, precision: int, wanted: int, most_extra: int = TOLERANCES.most_extra_bits[0]
) -> Iterator[Iterate]:
    """Ever better iterates, until more than `most_extra` bits are lost or would have to be added.

    `start` is the rough root, and `precision` is the working precision of the first step, in bits. The `evaluator`
    gives F and J. The caller stops as soon as an iterate's box serves it. If it goes on after an iterate that has all
    the `wanted` bits, the goal is raised by twice the evaluator's `guard_bits`, then by twice as many, and so on.
    """
    coordinates = start
    extra = 2 * evaluator.guard_bits
    previous_bits = -math.log2(TOLERANCES.close)  # as if a small step had led to the start
    is_simple = not start  # with no unknowns there is nothing to show
    for _ in range(_MAX_STEPS):
        check_deadline()
        with working_precision(precision):
            linearized = evaluator.linearize(coordinates)
            step = linearized.newton_step()
            if not all(ball.is_finite() for ball in step):
                return
            weighted = linearized.weighted(step)
            step_bits = _leading_zero_bits(weighted, precision)
            clean_bits = _leading_zero_bits([ball.rad() for ball in weighted], precision)
            moved = [value - change for value, change in zip(coordinates, step, strict=True)]
            coordinates = [ball.mid() for ball in moved]
            left = _error_left(linearized, step)
            estimate = [c + arb(0, (2 * error).upper()) for c, error in zip(moved, left, strict=True)]
            left_bits = min(_leading_zero_bits(linearized.weighted(left), precision), clean_bits)
            # The new error is about the square of the step, unless rounding is larger.
            accurate = int(max(min(2 * step_bits, clean_bits), _GUARD_BITS))
            # The box is 2⁴ times as wide as the predicted error. That is a heuristic: the checker tests the box.
            reach = arb(0, arb(2) ** (4 - accurate))
            guess = [c + reach / weight.mid() for c, weight in zip(coordinates, linearized.weights, strict=True)]
        lost = precision - int(clean_bits) + evaluator.guard_bits
        report_progress("bits", min(accurate, wanted), wanted)
        if lost > most_extra:
            return
        if step_bits >= previous_bits + _SIMPLE_GAIN:
            is_simple = True
        previous_bits = step_bits
        complete = left_bits >= wanted
        if 2 * accurate >= wanted + _GUARD_BITS:
            yield Iterate(guess, estimate if complete and is_simple else None, wanted + lost)
        if complete:
            if extra > most_extra:
                return
            wanted += extra
            extra *= 2
        precision = _next_goal(wanted, accurate) + lost


def _error_left(linearized: NewtonSystem, step: Balls) -> list[arb]:
    """The error in each coordinate after a step. It is as large as the step, unless the evaluator says otherwise."""
    if linearized.contraction == 1:
        return [abs(change) for change in step]
    size = max(ball.abs_upper() for ball in linearized.weighted(step))
    share = linearized.contraction + TOLERANCES.curvature * size
    return [share * size / weight.mid() for weight in linearized.weights]


def _leading_zero_bits(balls: Balls, precision: int) -> float:
    """The b for which the largest ball is about 2⁻ᵇ, but no more than the precision."""
    return min(precision, -max(map(magnitude_bits, balls), default=-precision))


def _next_goal(wanted: int, accurate: int) -> int:
    """The bits that the next step should reach: those wanted, halved until one step can get there."""
    goal = wanted
    while goal > 2 * accurate:
        goal = (goal + _GUARD_BITS) // 2
    return goal
