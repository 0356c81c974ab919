"""Turns a convex loss or penalty f of one variable into numerical functions, in the form that outside solvers take.

The command `simulate` checks a derived limit by fitting the estimator to sampled data: it minimises a sum of losses and
penalties with a general convex solver. Such solvers need a smooth cost with simple bounds, but f may have kinks, or be
infinite outside a domain. So the argument is written as a fixed origin plus one signed length for each smooth segment
of f:

    x = origin + Σ length_k,    f(x) = constant + min Σ f_k(start_k + length_k)

Here f_k is the formula on segment k, start_k is the point of that segment nearest to the origin, and each length is
bounded so that it stays within its segment. The minimum is over the lengths that add up to x. Since f is convex, it
fills the segments in order, outwards from the origin. For |x| the origin is 0, and this is the usual split x = a + c
with a ≤ 0 ≤ c, at the cost c - a.

The function comes as a `Convex`. Its `pieces` are the formulas between its breakpoints, which are infinite outside the
domain, and its `joints` describe the breakpoints. A joint is *steep* if the domain ends there with an infinite slope,
as at 0 for -log(x).
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import NORM
from derive.calculus.convex import Convex
from derive.calculus.piecewise import derivative_of
from derive.formulas.trees import put_in
from numerics.evaluation.lambdify import lambdify
from numerics.support.float64 import Floats

_HAIR = 1e-10  # the relative distance that is kept from an end at which the slope is infinite

_Function = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Segment:
    """One smooth piece of a function. It is entered at `start`, and the length along it is from `least` to `most`.

    These three are arrays if each sample has breakpoints of its own.
    """

    start: Any
    least: Any
    most: Any
    derivatives: tuple[_Function, ...]
    """The segment's formula, and its first and second derivatives."""
    walls: tuple[float, ...] = ()
    """The lengths, among `least` and `most`, at which the slope is infinite."""

    def cost(self, length: Floats, order: int = 0) -> Floats:
        """The function at that length along the segment, or its derivative of that order."""
        return np.asarray(self.derivatives[order](self.start + length) + np.zeros(np.shape(length)))


@dataclass(frozen=True)
class PiecewiseCost:
    """A convex function, both as its segments around an `origin` and as a whole."""

    origin: Any
    segments: tuple[Segment, ...]
    breakpoints: tuple[Any, ...]
    value: _Function
    slope: _Function
    slope_in_norm: _Function
    """The derivative in ‖w‖/√p, the norm of the estimator's p weights, on which a loss may also depend."""
    is_quadratic: bool
    """Whether every segment is a polynomial of degree at most 2."""
    is_differentiable: bool

    @cached_property
    def domain(self) -> tuple[Any, Any]:
        """The least and the greatest argument at which the function is finite."""
        if not self.segments:
            return self.origin, self.origin
        first = self.segments[0]
        last = self.segments[-1]
        return first.start + first.least, last.start + last.most

    @property
    def is_finite(self) -> bool:
        return bool(np.isinf(self.domain[0]).all() and np.isinf(self.domain[1]).all())

    @property
    def has_room(self) -> bool:
        """Whether the domain is more than a point."""
        lower, upper = self.domain
        return bool(np.all(lower < upper))

    @property
    def final_rise(self) -> float:
        """For quadratic segments, the lesser of the slopes with which the function finally rises on its two sides.

        It is 1 for |x|, infinite for x² or a box, 0 for the hinge loss, and negative if there is no lower bound.
        """
        rise = np.inf
        at_start = np.zeros(1)
        for segment in self.segments:
            for side, end in ((-1, segment.least), (1, segment.most)):
                is_ray = np.isinf(end) & (segment.cost(at_start, order=2) == 0)
                rise = min(rise, np.where(is_ray, side * segment.cost(at_start, order=1), np.inf).min())
        return float(rise)

    def rise_over(self, length: float) -> float:
        """About how much the function changes over that length, judged by two derivatives where each segment starts."""
        rises = [
            np.abs(segment.cost(np.zeros(1), order)).mean() * length**order
            for segment in self.segments
            for order in (1, 2)
        ]
        return float(max((rise for rise in rises if np.isfinite(rise)), default=0))

    def snapped(self, values: Floats, unit: float, blur: float) -> Floats:
        """The values, with those next to a breakpoint moved onto it. `unit` is the usual size of a value.

        A solver stops just short of a kink. A weight that should be 0 would otherwise count as selected. Next
        to it means within the share `blur` of the largest value.
        """
        for point in self.breakpoints:
            # The first term is a heuristic allowance for a solver's error, which serves if all the values are near 0.
            tolerance = 1e-9 * unit + blur * np.abs(values).max()
            values = np.where(np.abs(values - point) < tolerance, point, values)
        return values


def free_within(lower: Any, upper: Any) -> PiecewiseCost:
    """The cost that is 0 on an interval, and infinite outside it."""
    origin = np.clip(0.0, lower, upper)
    zero = np.zeros_like
    inside = Segment(origin, lower - origin, upper - origin, (zero, zero, zero))
    ends = tuple(end for end in (lower, upper) if np.isfinite(end).all())
    return PiecewiseCost(origin, (inside,), ends, zero, zero, zero, is_quadratic=True, is_differentiable=not ends)


def squared_distance(lower: Any, upper: Any) -> PiecewiseCost:
    """Half the squared distance from an interval."""

    def slope(x: Floats) -> Floats:
        return np.asarray(x - np.clip(x, lower, upper))

    def value(x: Floats) -> Floats:
        return slope(x) ** 2 / 2

    inside = free_within(lower, upper)
    segments = list(inside.segments)
    if np.isfinite(lower).all():
        segments.insert(0, Segment(lower, -np.inf, 0.0, (value, slope, np.ones_like)))
    if np.isfinite(upper).all():
        segments.append(Segment(upper, 0.0, np.inf, (value, slope, np.ones_like)))
    return replace(inside, segments=tuple(segments), value=value, slope=slope, is_differentiable=True)


def compile_convex(
    function: Convex, values: Mapping[Symbol, Expr], given: Sequence[Symbol]
) -> Callable[..., PiecewiseCost]:
    """Compile a convex function with the parameters' `values` put in.

    The result is called with values for the `given` symbols, such as the samples' responses, and returns the cost.
    """
    piecewise = function.function
    x = piecewise.variable
    slope = partial(derivative_of, variable=x)

    def compiled(formula: Expr) -> Callable[..., Floats]:
        return lambdify(put_in(formula, values), [*given, x])

    breakpoints = list(map(compiled, piecewise.breakpoints))
    derivatives_by_piece = {
        place: [compiled(piece), compiled(slope(piece)), compiled(slope(slope(piece)))]
        for place, piece in enumerate(piecewise.pieces)
        if piece is not sp.oo
    }
    whole_value = compiled(piecewise.as_expression())
    whole_slope = compiled(piecewise.mapped(slope).as_expression())
    whole_slope_in_norm = compiled(piecewise.mapped(lambda piece: piece.diff(NORM)).as_expression())
    is_differentiable = not any(joint.is_kink for joint in function.joints)
    steep_ends = [place for place, joint in enumerate(function.joints, 1) if joint.is_steep]

    def at(*given_values: Any) -> PiecewiseCost:
        # Piece k lies between ends k and k + 1. A breakpoint does not depend on x, so any x will do for it.
        ends: list[Any] = [-np.inf, *(point(*given_values, 0.0) for point in breakpoints), np.inf]
        origin = ends[1] if breakpoints else 0.0
        if steep_ends:
            ends = _short_of_steep_ends(function, ends)
            origin = _inside_domain(function, ends)
        segments = []
        for place, derivatives in derivatives_by_piece.items():
            lower, upper = ends[place : place + 2]
            start = np.clip(origin, lower, upper)
            walls = tuple(ends[end] - start for end in (place, place + 1) if end in steep_ends)
            costs = tuple(partial(derivative, *given_values) for derivative in derivatives)
            segments.append(Segment(start, lower - start, upper - start, costs, walls))
        return PiecewiseCost(
            origin,
            tuple(segments),
            breakpoints=tuple(ends[1:-1]),
            value=partial(whole_value, *given_values),
            slope=partial(whole_slope, *given_values),
            slope_in_norm=partial(whole_slope_in_norm, *given_values),
            is_quadratic=function.is_quadratic,
            is_differentiable=is_differentiable,
        )

    return at


def _short_of_steep_ends(function: Convex, ends: list[float]) -> list[float]:
    """The ends of the pieces, where those with an infinite slope are moved a hair into the domain."""
    moved = list(ends)
    for place, joint in enumerate(function.joints, 1):
        if joint.is_steep:
            inward = 1 if joint.left_slope is -sp.oo else -1
            moved[place] += inward * _HAIR * max(1.0, abs(ends[place]))
    return moved


def _inside_domain(function: Convex, ends: list[float]) -> float:
    """A point well inside the first finite piece."""
    place = next(place for place, piece in enumerate(function.function.pieces) if piece is not sp.oo)
    lower, upper = ends[place : place + 2]
    if np.isinf(lower):
        return upper - 1
    if np.isinf(upper):
        return lower + 1
    return (lower + upper) / 2
