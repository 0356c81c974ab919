"""The steps that are shared by the searches for the parameters' values at which a model's output is least or greatest.

A model gives an estimator's high-dimensional limit, and an output is a result such as its mean squared error. A
`Tuning` is one question, such as "which lambda in 0.1..10 makes mse least, at delta = 2?". Its `space` has the model,
the free parameters (lambda) and the values of the others. Its `goal` has the output and the intervals.

The output may have several local optima, or be best at an end of an interval. So a search first evaluates it on a grid,
to a few digits (`costs`). It then solves for a zero of the output's derivatives near a good point of the grid
(`stationary_near`), or evaluates the model at exact values such as an end (`solution_at`). The searches over one
parameter and over several decide where to look, and call these methods to do so.

The *cost* is the output that is to be least, or minus the output that is to be greatest. In the code, a `place` is a
value of the free parameters.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sympy import Expr

from derive.formulas.trees import contains
from derive.formulas.values import exact_value
from derive.model import Scope, Variable
from derive.terms.precision import bits_for
from numerics.answers.point import answer_at
from numerics.evaluators.evaluator import Request
from numerics.results.outcomes import enclosure_ends
from numerics.results.solution import Solution, Status
from numerics.search.aims import ZeroSlopes
from numerics.search.goal import Goal
from numerics.search.refinement import refined
from numerics.search.scouting import Seen
from numerics.search.space import Space, coordinate_of, values_at
from numerics.support.arguments import DEFAULT_DIGITS
from numerics.support.exact import enclose_exact, to_mpf
from numerics.support.float64 import Floats
from numerics.support.time_limit import OutOfTime, Unsettled

NOISE = 3e-9
"""The relative error that a scanned cost may have."""

_OPEN_END = 1e-7
"""How far a scan stays from an end of the domain, as a fraction of the interval's length."""


@dataclass(frozen=True)
class Tuning:
    """A model with free parameters, the goal for them, and the digits and proof that are asked for."""

    space: Space
    goal: Goal
    request: Request

    def costs(self, scanned: Sequence[Seen]) -> Floats:
        """The costs at the places of a scan. They are infinite where there is no solution, or the place was too slow.

        Raises `Unsettled` if any other place is undecided.
        """
        output = self.goal.output
        names = " and ".join(self.space.names)
        for seen in scanned:
            if seen.has_failed and not seen.is_slow:
                raise Unsettled(f"at {self.space.described(seen.place)}, {seen.row().message}")
        costs = self.goal.sign * np.array([seen.heights[0] for seen in scanned])
        if any(seen.status is Status.SOLVED for seen in scanned) and not np.isfinite(costs).any():
            raise Unsettled(f"{output} is undefined or infinite at every {names} tried")
        if np.isneginf(costs).any():
            raise Unsettled(f"{output} is infinite for some {names}")
        return np.where(np.isnan(costs), math.inf, costs)

    def inner_ends(self, free: Variable) -> tuple[Expr, Expr]:
        """The ends of a parameter's interval, each moved slightly inwards if it is an end of the domain."""
        interval = self.goal.intervals[free]
        hair = (interval.upper - interval.lower) * exact_value(_OPEN_END)
        lower = interval.lower + hair if interval.lower == free.domain.start else interval.lower
        upper = interval.upper - hair if interval.upper == free.domain.end else interval.upper
        return lower, upper

    def first_places(self, free: Variable, count: int) -> list[Expr]:
        """The values for a first scan, in increasing order.

        `count` of them are evenly spaced in the parameter's coordinate, such as its logarithm. Up to half as many more
        are evenly spaced in the value itself. An end that the domain excludes, such as 0 in (0, ∞), is only approached.
        """
        interval = self.goal.intervals[free]
        lower, upper = self.inner_ends(free)
        values = values_at(free, np.linspace(coordinate_of(free, lower), coordinate_of(free, upper), count))
        even, spacing = np.linspace(values[0], values[-1], count // 2, retstep=True)
        # A value is skipped if it nearly repeats one of the first kind.
        between = [x for x in even[1:-1] if np.abs(values - x).min() > 0.3 * spacing]
        first = interval.lower if contains(free.domain, interval.lower) else lower
        last = interval.upper if contains(free.domain, interval.upper) else upper
        return [first, *map(exact_value, sorted(map(float, (*values[1:-1], *between)))), last]

    def stationary_near(self, place: Sequence[float]) -> Solution:
        """The solution at which the output's total derivatives are zero, or the reason for which none was found."""
        try:
            return refined(self.space, ZeroSlopes(self.goal.output), list(place), self.request)
        except OutOfTime:
            raise
        except Unsettled as reason:
            digits = self.request.most_digits
            return Solution(self.space.model.name, {}, Status.UNDECIDED, digits, Scope.LOCAL_ROOT, message=str(reason))

    def solution_at(self, values: Sequence[Expr], message: str) -> Solution:
        """The solution at exact values of the free parameters, which are listed before the outputs."""
        request = replace(self.request, needed=frozenset([self.goal.output]))
        solution = answer_at(self.space.model, self.space.point(values), request)
        if solution.status is not Status.SOLVED:
            return solution
        return with_parameters(solution, dict(zip(self.space.free, values, strict=True))).with_remarks(message)

    def unproved(self, what_is_proved: str) -> str:
        """The caveat that a certified result adds to its message, since no proof shows that a value is the best."""
        return f"; {what_is_proved}" if self.request.certify else ""


def with_parameters(solution: Solution, values: dict[Variable, Expr]) -> Solution:
    """The solution with the values of the free parameters listed before its outputs.

    No proof shows that those values are the best of all, so the result's `scope` is that of a local root. If the
    solution is certified, each value also gets an interval that contains it.
    """
    bits = bits_for(max(solution.digits, DEFAULT_DIGITS)) + 32
    balls = {parameter.name: enclose_exact(value, bits) for parameter, value in values.items()}
    enclosures = {name: enclosure_ends(ball, solution.digits) for name, ball in balls.items() if solution.certified}
    return replace(
        solution,
        values={**{name: to_mpf(ball) for name, ball in balls.items()}, **solution.values},
        enclosures={**enclosures, **solution.enclosures},
        scope=Scope.LOCAL_ROOT,
        whole=tuple(parameter.name for parameter in values if parameter.integer),
    )
