"""The numbers that a proof of a best value needs, measured round the place that a search has found.

The proof is in `numerics.proofs.optimum`. It takes a place p close to the best one, a small box round it called the
core, and a few tolerances. The *cost* is the output, or minus the output if that is to be greatest. On the core, the
cost must be convex in each parameter that is inside its interval, and must rise as any other leaves its end.

So the core's half-width w in a parameter is shrunk until the cost's *rise* from p looks right: twice the distance gives
four times the rise inside an interval, and twice the rise at an end. The rise also tells the curvature, 2·rise/w², of
which the proof claims a small share. Everything here only proposes, and the constants are heuristics.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp
from sympy import Expr

from derive.formulas.trees import constant_term
from derive.formulas.values import exact_value
from derive.model import Variable
from derive.terms.term import ZERO
from numerics.answers.point import answer_at
from numerics.evaluators.evaluator import Request
from numerics.pieces.differences import scale_of
from numerics.proofs.optimum import Optimum
from numerics.results.solution import Status
from numerics.search.tuning import Tuning
from numerics.support.decimals import significant
from numerics.support.exact import enclose_exact, exact_to_float, to_mpf
from numerics.support.time_limit import Unsettled

Place = Mapping[Variable, Expr]
"""Exact values of the free parameters."""

_FIRST_SHARE = sp.Rational(1, 32)
"""The widest core, as a share of the length on which a parameter matters."""
_MOST_SHRINKINGS = 40
_SHAPE_TOLERANCE = 0.1
"""By how much the ratio of two rises may miss that of a parabola or a line, as a share."""
_CLAIMED_CURVATURE = sp.Rational(1, 10**4)
_RADIUS_DIGITS = 8
"""The radii are this many digits coarser than the place."""
_CLEAR = 10**3
"""A difference counts if it is this many times the error of the costs."""


class TooFewDigits(Unsettled):
    """The costs that must be told apart agree to the digits that were computed."""


def rounded(value: Expr, digits: int) -> Expr:
    """The nearest decimal with so many significant digits."""
    return exact_value(significant(to_mpf(enclose_exact(value, 4 * digits + 32)), digits))


def length_at(tuning: Tuning, free: Variable, value: Expr) -> Expr:
    """The length on which a parameter is expected to matter near a value. It is at most its interval's."""
    interval = tuning.goal.intervals[free]
    whole = exact_to_float(interval.upper - interval.lower)
    return exact_value(min(scale_of(free, exact_to_float(value)) or whole, whole))


@dataclass(frozen=True)
class Surroundings:
    """The cost next to a `place`, to so many `digits`. The `inner` parameters are stationary there."""

    tuning: Tuning
    place: Place
    inner: tuple[Variable, ...]
    digits: int

    def cost_at(self, place: Place) -> Expr | None:
        """The cost as a decimal, or None where it has no value."""
        space = self.tuning.space
        output = self.tuning.goal.output
        point = space.point([place[free] for free in space.free])
        solution = answer_at(space.model, point, Request(self.digits, needed=frozenset([output])))
        if solution.status is not Status.SOLVED or solution.written(output) in (None, "inf", "-inf"):
            return None
        return self.tuning.goal.sign * exact_value(solution.written(output))

    @cached_property
    def cost(self) -> Expr:
        cost = self.cost_at(self.place)
        if cost is None:
            raise Unsettled(f"{self.tuning.goal.output} could not be computed to more digits")
        return cost

    @property
    def error(self) -> Expr:
        """A bound on the error of the `cost`, with a digit to spare."""
        return abs(self.cost) / 10 ** (self.digits - 2)

    def _rise(self, free: Variable, step: Expr) -> Expr | None:
        cost = self.cost_at({**self.place, free: self.place[free] + step})
        return None if cost is None else cost - self.cost

    def _width_and_rise(self, free: Variable, share: Expr) -> tuple[Expr, Expr]:
        """The core's half-width in one parameter, and the least rise at that distance."""
        interval = self.tuning.goal.intervals[free]
        value = self.place[free]
        ratio = 4 if free in self.inner else 2
        width = rounded(share * _FIRST_SHARE * length_at(self.tuning, free, value), 1)
        for _ in range(_MOST_SHRINKINGS):
            room = {1: interval.upper - value, -1: value - interval.lower}
            steps = [side * width for side in room if exact_to_float(room[side] - width) > 0]
            pairs = [(self._rise(free, step), self._rise(free, step / 2)) for step in steps]
            known = [(far, near) for far, near in pairs if far is not None and near is not None]
            if any(abs(near) <= _CLEAR * self.error for _, near in known):
                raise TooFewDigits(f"{self.tuning.goal.output} is flat there")
            fitting = [far for far, near in known if near > 0 and abs(far / near / ratio - 1) < _SHAPE_TOLERANCE]
            if len(fitting) == len(steps):
                return width, min(fitting)
            width = rounded(width / 4, 1)
        raise Unsettled(f"{self.tuning.goal.output} is not shown to rise steadily from there")

    def with_core(self, blank: Optimum, share: Expr) -> Optimum:
        """The statement that the one best place is next to this one. A `share` below 1 asks for a narrower core."""
        core = dict(blank.place)
        radii = {}
        slacks = []
        for free, interval in self.tuning.goal.intervals.items():
            if free.integer:
                continue
            value = self.place[free]
            width, rise = self._width_and_rise(free, share)
            middle = short_decimal(value, width)
            lower = middle - width if exact_to_float(middle - width - interval.lower) > 0 else interval.lower
            upper = middle + width if exact_to_float(interval.upper - middle - width) > 0 else interval.upper
            core[free.name] = constant_term(lower), constant_term(upper)
            if free in self.inner:
                radius = rounded((abs(value) or width) / 10 ** (self.digits - _RADIUS_DIGITS), 1)
                radii[free.name] = radius
                slacks.append(rounded(_CLAIMED_CURVATURE * rise * (radius / width) ** 2, 1))
        slack = min(slacks, default=sp.Integer(0))
        return replace(
            blank,
            core=core,
            radii={name: constant_term(radii[name]) for name in sorted(radii)},
            slack=constant_term(slack) if slacks else ZERO,
            lower=constant_term(self.cost - self.error - 2 * slack),
            upper=constant_term(self.cost + self.error + slack),
        )


def short_decimal(value: Expr, width: Expr) -> Expr:
    """A short decimal that is far closer to the value than the width."""
    grain = width / 100
    return grain * sp.floor(rounded(value / grain, 60) + sp.Rational(1, 2))
