"""Searches over a parameter that takes whole values, such as the number of terms in a bound.

`solve --for` asks where an output of a model, such as its error, first is at most a target, and `optimize` where it is
least. A whole number has no last digit to be unsure of, so every comparison must be certain. Outputs are compared as
intervals that contain them (*balls*), at 20, 200 and 2,000 digits in turn. Two that still overlap are tied only if
their formulas are exactly equal, and otherwise the search is undecided.

A root is slow to find on balls. So unless a proof is asked for, a model with equations is first solved in float64,
which settles the comparisons that are not close.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import sympy as sp
from flint import arb
from sympy import Expr

from derive.errors import NotCompilable
from derive.formulas.trees import constant_term, contains
from derive.model.rewriting import ends_at
from derive.terms.algebra import difference
from derive.terms.balls import enclose_to, signs_of_ball
from derive.terms.identities import is_zero
from derive.terms.precision import at_precision, bits_for, working_precision
from derive.terms.term import Term
from numerics.evaluators.abilities import Ability
from numerics.evaluators.choice import evaluator_for, has_quickly
from numerics.evaluators.evaluator import Request
from numerics.pieces.select import select
from numerics.search.space import Space
from numerics.solvers.batch import main_position
from numerics.solvers.point import Missing, PointSolver
from numerics.support.arguments import Point
from numerics.support.exact import within_digits
from numerics.support.float64 import FLOAT_DIGITS
from numerics.support.time_limit import OutOfTime, Unsettled, check_deadline
from numerics.support.values import read_values

_DIGITS = (20, 200, 2000)
_FLOAT_SCAN_DIGITS = 6
_FLOAT_MARGIN = 1e-6
"""A ball from float64 is wider than its estimated error by this share of its value, which must exceed that error."""
_LARGEST_IN_FLOATS = 10**9
_MOST_DOUBLINGS = 400
"""The search goes no further than 2⁴⁰⁰ from its origin."""
_ANY_SIZE_BITS = 40_000
"""The precision for rounding an end of a domain to a whole number, enough for one of 12,000 digits."""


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
    """One output as a function of a whole-number parameter, which is the only free parameter of the `space`."""

    space: Space
    output: str
    certify: bool
    _solver: PointSolver = field(default_factory=PointSolver)

    @property
    def _name(self) -> str:
        return self.space.names[0]

    @property
    def _digits(self) -> tuple[int, ...]:
        """The digits to which values are compared, in turn.

        A model that allows proofs (`Ability.CLAIMS`) gives any digits, and any other only those of float64. `at_ends`
        is the model that applies at the values of the fixed parameters.
        """
        return _DIGITS if has_quickly(self.space.at_ends, Ability.CLAIMS) else (FLOAT_DIGITS,)

    def _at(self, value: int, digits: int) -> _Value | None:
        """The output at a whole value, or None where there is no solution or the output is undefined."""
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
        """The output from the model's "piece", the equations that apply at the point; None if they have no solution."""
        request = Request(digits, self.certify, frozenset([self.output]), solver=self._solver)
        piece = select(self.space.model, point, request)
        if not piece.has_solution:
            return None
        # A model that allows proofs has any digits, and exact formulas. Any other has only float64.
        if has_quickly(piece.model, Ability.CLAIMS):
            answer = self._solver.solve(piece.model, point, digits, self.certify, only=self.output)
            return _Value((answer.values or {})[self.output], partial(answer.formula, self.output))
        solution = evaluator_for(piece.model).solve(point, replace(request, digits=None))
        with working_precision(bits_for(2 * digits)):
            return _Value(within_digits(solution[self.output], solution.digits), None)

    def _in_floats(self, values: Sequence[int]) -> dict[int, arb]:
        """Wide balls round the output, at those of the values at which float64 finds the root and the output."""
        model = self.space.at_ends
        if self.certify or not model.unknowns or not has_quickly(model, Ability.CLAIMS):
            return {}
        usual = [x for x in values if abs(x) < _LARGEST_IN_FLOATS and not ends_at(model, {self._name: sp.Integer(x)})]
        if not usual:
            return {}
        given = {**self.space.others, self._name: np.array(usual)}
        parameters = [read_values(parameter, given[parameter.name]).rounded for parameter in model.parameters]
        row = list(model.outputs).index(self.output)
        balls: dict[int, arb] = {}
        with suppress(NotCompilable):  # such as the factorial of the parameter, which only the checker's terms have
            for run, answers in evaluator_for(model).grid(parameters, (len(usual),), _FLOAT_SCAN_DIGITS):
                heights = answers.values[row]
                radii = answers.errors[row] + _FLOAT_MARGIN * np.abs(heights)
                is_known = (answers.phases == main_position(model)) & (radii < 2 * _FLOAT_MARGIN * np.abs(heights))
                balls |= {usual[run][k]: arb(heights[k], radii[k]) for k in np.flatnonzero(is_known)}
        return balls

    def is_at_most(self, value: int, target: Expr) -> bool:
        """Whether the output at this value exists and is at most the target."""
        for ball in self._in_floats([value]).values():
            signs = signs_of_ball(ball, enclose_to(constant_term(target), bits_for(FLOAT_DIGITS)))
            if signs in ({-1}, {1}):
                return signs == {-1}
        for digits in self._digits:
            found = self._at(value, digits)
            if found is None:
                return False
            signs = signs_of_ball(found.ball, enclose_to(constant_term(target), bits_for(digits)))
            # `signs` has the signs that output - target may have. They decide unless they allow both answers.
            if 1 not in signs or signs == {1} or found.is_exactly(constant_term(target)):
                return signs != {1}
        raise Unsettled(f"at {self._name} = {value}, {self.output} is within {digits:,} digits of the target")

    def best(self, values: Sequence[int], sign: int) -> list[int]:
        """The values at which sign times the output is least. The list is empty if the output exists at none."""
        rough = self._in_floats(values)
        ceiling = min(((sign * ball).upper() for ball in rough.values()), default=arb.pos_inf())
        values = [value for value in values if value not in rough or not sign * rough[value] > ceiling]
        for digits in self._digits:
            tried = {value: self._at(value, digits) for value in values}
            found = {value: at for value, at in tried.items() if at is not None}
            if not found:
                return []
            middles = {value: at.ball.mid() for value, at in found.items()}
            pick = min if sign > 0 else max
            leader = found[pick(found, key=middles.__getitem__)]
            # Only the values that are not shown to be worse than the leader go on to more digits.
            values = [value for value, at in found.items() if signs_of_ball(at.ball, leader.ball) != {sign}]
            if all(_is_tied(found[value], leader) for value in values):
                return values
        places = f"at {self._name} = {values[0]} and at {self._name} = {values[1]}"
        raise Unsettled(f"{self.output} agrees to {digits:,} digits {places}")


def _is_tied(value: _Value, leader: _Value) -> bool:
    if value is leader or signs_of_ball(value.ball, leader.ball) == {0}:
        return True
    return leader.formula is not None and value.is_exactly(leader.formula())


def change_of(holds: Callable[[int], bool], origin: int, ends: tuple[int | None, int | None]) -> tuple[int, int] | None:
    """Two consecutive whole numbers such that the condition holds at just one. The one nearer to the origin is first.

    The distance from the origin doubles in each direction, up to the `ends`, until the condition changes. Bisection
    then finds the pair. The result is None if no change is seen.
    """
    holds = cache(holds)
    lowest, highest = ends
    end_towards = {1: highest, -1: lowest}
    reached = {side: origin for side, end in end_towards.items() if end != origin}
    for doublings in range(_MOST_DOUBLINGS):
        for side, before in list(reached.items()):
            end = end_towards[side]
            after = origin + side * 2**doublings
            if end is not None and side * (end - after) <= 0:
                after = end
                del reached[side]
            else:
                reached[side] = after
            if holds(after) != holds(origin):
                return _bisected(holds, before, after)
    return None


def _bisected(holds: Callable[[int], bool], before: int, after: int) -> tuple[int, int]:
    """Two neighbours at which the condition differs, between two numbers at which it does."""
    while abs(after - before) > 1:
        middle = (before + after) // 2
        if holds(middle) == holds(before):
            before = middle
        else:
            after = middle
    return before, after
