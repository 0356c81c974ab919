"""A whole-number parameter solved for or tuned. Every comparison is between enclosures, or is an exact tie."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache

import sympy as sp
from flint import arb
from sympy import Expr

from derive.formulas.trees import constant_term, contains
from derive.model import Model, Variable
from derive.terms.algebra import difference
from derive.terms.balls import enclose_to, signs_of_ball
from derive.terms.identities import is_zero
from derive.terms.precision import at_precision, bits_for
from derive.terms.term import Term
from numerics.solvers.point import Answer, Missing, PointSolver
from numerics.support.arguments import Point
from numerics.support.time_limit import OutOfTime, Unsettled, check_deadline
from numerics.workflows.freed import with_value

_DIGITS = (20, 200, 2000)
_MOST_DOUBLINGS = 400
_ANY_SIZE_BITS = 40_000


def whole_ends(domain: sp.Interval) -> tuple[int | None, int | None]:
    """The least and the greatest whole number in a domain; None where it has no end."""

    def nearest(end: Expr, inwards: int) -> int | None:
        if end.is_infinite:
            return None
        ball = enclose_to(constant_term(end), _ANY_SIZE_BITS)
        near = int(at_precision(_ANY_SIZE_BITS, lambda: ball.mid().floor()).unique_fmpz())
        inside = [n for n in range(near - 1, near + 3) if contains(domain, sp.Integer(n))]
        if not inside:
            raise Unsettled("the domain has no whole number")
        return min(inside) if inwards > 0 else max(inside)

    return nearest(domain.start, 1), nearest(domain.end, -1)


@dataclass(frozen=True)
class WholeValues:
    """One output at whole values of the free parameter."""

    model: Model
    free: Variable
    others: Point
    output: str
    certify: bool
    _solver: PointSolver = field(default_factory=PointSolver)

    def _at(self, value: int, digits: int) -> tuple[arb, Answer] | None:
        """None where there is no solution, or no such output."""
        check_deadline()
        point = with_value(self.model, self.others, sp.Integer(value))
        try:
            answer = self._solver.solve(self.model, point, digits, self.certify, only=self.output)
        except Missing:
            return None
        except OutOfTime:
            raise
        except Unsettled as reason:
            raise Unsettled(f"at {self.free.name} = {value}, {reason}") from None
        ball = arb.nan() if answer.values is None else answer.values[self.output]
        return None if ball.is_nan() else (ball, answer)

    def _is(self, answer: Answer, other: Term) -> bool:
        formula = answer.formula(self.output)
        return not (formula.symbols or other.symbols) and is_zero(difference(formula, other))

    def is_at_most(self, value: int, target: Expr) -> bool:
        for digits in _DIGITS:
            if (found := self._at(value, digits)) is None:
                return False
            signs = signs_of_ball(found[0], enclose_to(constant_term(target), bits_for(digits)))
            if 1 not in signs or signs == {1} or self._is(found[1], constant_term(target)):
                return signs != {1}
        raise Unsettled(f"at {self.free.name} = {value}, {self.output} is within {digits:,} digits of the target")

    def best(self, values: Sequence[int], sign: int) -> list[int]:
        """Those at which sign times the output is least; none if it exists at none."""
        for digits in _DIGITS:
            found = {value: at for value in values if (at := self._at(value, digits)) is not None}
            if not found:
                return []
            middles = {value: ball.mid() for value, (ball, _) in found.items()}
            bound = (min if sign > 0 else max)(found, key=middles.__getitem__)
            values = [value for value, (ball, _) in found.items() if signs_of_ball(ball, found[bound][0]) != {sign}]
            leader = found[bound][1].formula(self.output)
            if all(
                value == bound
                or signs_of_ball(found[value][0], found[bound][0]) == {0}
                or self._is(found[value][1], leader)
                for value in values
            ):
                return values
        name = self.free.name
        raise Unsettled(
            f"{self.output} agrees to {digits:,} digits at {name} = {values[0]} and at {name} = {values[1]}"
        )


def change_of(holds: Callable[[int], bool], origin: int, ends: tuple[int | None, int | None]) -> tuple[int, int] | None:
    """Neighbours, the first nearer to the origin, at only one of which it holds. By doubling, then bisection."""
    holds = cache(holds)
    reached = {side: origin for side, end in zip((-1, 1), ends, strict=True) if end != origin}
    for doublings in range(_MOST_DOUBLINGS):
        for side, before in sorted(reached.items(), reverse=True):
            end, after = ends[side > 0], origin + side * 2**doublings
            after = reached[side] = after if end is None or side * (end - after) > 0 else end
            if after == end:
                del reached[side]
            if holds(after) != holds(origin):
                while abs(after - before) > 1:
                    middle = (before + after) // 2
                    before, after = (middle, after) if holds(middle) == holds(origin) else (before, middle)
                return before, after
    return None
