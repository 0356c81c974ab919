"""A whole-number parameter solved for or tuned. Every comparison is between enclosures, or is an exact tie."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple

import sympy as sp
from flint import arb
from sympy import Expr

from derive.formulas.trees import constant_term, contains
from derive.terms.algebra import difference
from derive.terms.balls import enclose_to, signs_of_ball
from derive.terms.identities import is_zero
from derive.terms.precision import at_precision, bits_for, working_precision
from derive.terms.term import Term
from numerics.evaluators.abilities import Ability
from numerics.evaluators.choice import evaluator_for, has
from numerics.evaluators.evaluator import Request
from numerics.pieces.select import select
from numerics.search.space import Space
from numerics.solvers.point import Missing, PointSolver
from numerics.support.arguments import Point
from numerics.support.exact import within_digits
from numerics.support.float64 import FLOAT_DIGITS
from numerics.support.time_limit import OutOfTime, Unsettled, check_deadline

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


class _Value(NamedTuple):
    """An enclosure of the output, and the `formula` that settles a tie if there is one."""

    ball: arb
    formula: Callable[[], Term] | None

    def is_exactly(self, other: Term | None) -> bool:
        if self.formula is None or other is None:
            return False
        own = self.formula()
        return not (own.symbols or other.symbols) and is_zero(difference(own, other))


@dataclass(frozen=True)
class WholeValues:
    """One output at whole values of a space's one free parameter."""

    space: Space
    output: str
    certify: bool
    _solver: PointSolver = field(default_factory=PointSolver)

    @property
    def _name(self) -> str:
        return self.space.names[0]

    @property
    def _digits(self) -> tuple[int, ...]:
        """The digits to which values are compared, in turn."""
        return _DIGITS if has(self.space.at_ends, Ability.CLAIMS) else (FLOAT_DIGITS,)

    def _at(self, value: int, digits: int) -> _Value | None:
        """None where there is no solution, or no such output."""
        check_deadline()
        try:
            found = self._in_its_piece(self.space.point([sp.Integer(value)]), digits)
        except Missing:
            return None
        except OutOfTime:
            raise
        except Unsettled as reason:
            raise Unsettled(f"at {self._name} = {value}, {reason}") from None
        return None if found is None or found.ball.is_nan() else found

    def _in_its_piece(self, point: Point, digits: int) -> _Value | None:
        request = Request(digits, self.certify, frozenset([self.output]), solver=self._solver)
        piece = select(self.space.model, point, request)
        if not piece.has_solution:
            return None
        if has(piece.model, Ability.CLAIMS):
            answer = self._solver.solve(piece.model, point, digits, self.certify, only=self.output)
            return _Value((answer.values or {})[self.output], partial(answer.formula, self.output))
        solution = evaluator_for(piece.model).solve(point, replace(request, digits=None))
        with working_precision(bits_for(2 * digits)):
            return _Value(within_digits(solution[self.output], solution.digits), None)

    def is_at_most(self, value: int, target: Expr) -> bool:
        for digits in self._digits:
            if (found := self._at(value, digits)) is None:
                return False
            signs = signs_of_ball(found.ball, enclose_to(constant_term(target), bits_for(digits)))
            if 1 not in signs or signs == {1} or found.is_exactly(constant_term(target)):
                return signs != {1}
        raise Unsettled(f"at {self._name} = {value}, {self.output} is within {digits:,} digits of the target")

    def best(self, values: Sequence[int], sign: int) -> list[int]:
        """Those at which sign times the output is least; none if it exists at none."""
        for digits in self._digits:
            found = {value: at for value in values if (at := self._at(value, digits)) is not None}
            if not found:
                return []
            middles = {value: at.ball.mid() for value, at in found.items()}
            leader = found[(min if sign > 0 else max)(found, key=middles.__getitem__)]
            values = [value for value, at in found.items() if signs_of_ball(at.ball, leader.ball) != {sign}]
            if all(_is_tied(found[value], leader) for value in values):
                return values
        places = f"at {self._name} = {values[0]} and at {self._name} = {values[1]}"
        raise Unsettled(f"{self.output} agrees to {digits:,} digits {places}")


def _is_tied(value: _Value, leader: _Value) -> bool:
    if value is leader or signs_of_ball(value.ball, leader.ball) == {0}:
        return True
    return value.is_exactly(leader.formula and leader.formula())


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
