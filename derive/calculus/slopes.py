"""A convex function's subdifferential at a point, and the intervals on which it is finite or least."""

from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.convex import Convex, Joint, is_quadratic
from derive.calculus.piecewise import PiecewiseFunction, derivative_of, value_at
from derive.calculus.signs import is_nonnegative, known_sign
from derive.formulas.listed import Pick


class Span(NamedTuple):
    """A closed interval. Its ends may be infinite, and equal."""

    lower: Expr
    upper: Expr

    @property
    def is_point(self) -> bool:
        return bool(self.lower == self.upper)

    @property
    def is_cone(self) -> bool:
        return all(end == 0 or end.is_infinite for end in self)

    @property
    def directions(self) -> "Span":
        """The cone along which a point of it can run off."""
        return Span(*(end if end.is_infinite else sp.S.Zero for end in self))

    @property
    def holds_zero(self) -> bool:
        return all(end is sp.oo or is_nonnegative(end) for end in (-self.lower, self.upper))

    def support(self, x: Symbol) -> Convex:
        """max over the interval of slope·x."""
        if self.is_point:
            return Convex(PiecewiseFunction(x, (), (self.lower * x,)), ())
        pieces = tuple(sp.oo if end.is_infinite else end * x for end in self)
        return Convex(PiecewiseFunction(x, (sp.S.Zero,), pieces), (Joint(sp.S.Zero, sp.S.Zero, *self),))

    def barrier(self, x: Symbol) -> Expr:
        """0 on the interval, and infinite elsewhere."""
        tests = (test for end, test in ((self.lower, sp.Lt), (self.upper, sp.Gt)) if not end.is_infinite)
        ends = (end for end in self if not end.is_infinite)
        return sp.Piecewise(*((sp.oo, test(x, end)) for test, end in zip(tests, ends, strict=True)), (0, True))

    def outside(self, x: Symbol) -> Expr:
        """0 on the interval, and 1 elsewhere."""
        return self.barrier(x).xreplace({sp.oo: sp.S.One})

    def normal_cone(self, point: Expr) -> "Span":
        """Of the interval, at one of its points."""
        is_lower, is_upper = (not end.is_infinite and known_sign(point - end) == 0 for end in self)
        return Span(
            -sp.oo if is_lower or self.is_point else sp.S.Zero, sp.oo if is_upper or self.is_point else sp.S.Zero
        )


LINE = Span(-sp.oo, sp.oo)


def slopes_at(function: Convex, point: Expr) -> Span | None:
    """A point that is not shown to be on a kink is taken to miss it; see `gaps_to_kinks`."""
    for joint in (joint for joint in function.joints if joint.is_kink):
        if known_sign(point - joint.point) == 0:
            return Span(joint.left_slope, joint.right_slope)
    x = function.function.variable
    slope = function.function.mapped(lambda piece: derivative_of(piece, x))
    finite = [(piece, x < upper) for _, upper, piece in slope.branches() if piece is not sp.oo]
    if not finite:
        return None
    value = value_at(sp.Piecewise(*finite[:-1], (finite[-1][0], True)), x, point)
    return Span(value, value)


def gaps_to_kinks(function: Convex, point: Expr) -> set[Expr]:
    """The point's distances from the kinks that it may or may not lie on. A list has one for each entry."""
    gaps = {gap for joint in function.joints if joint.is_kink and known_sign(gap := point - joint.point) is None}
    for z in {pick.args[0] for pick in point.atoms(Pick)}:
        columns = [pick for pick in point.atoms(Pick) if pick.args[0] == z]
        rows = set(zip(*(pick.args[1].numbers for pick in columns), strict=True))
        gaps = {gap.xreplace(dict(zip(columns, row, strict=True))) for gap in gaps for row in rows}
    return {gap for gap in gaps if not known_sign(gap)}


def domain_of(function: Convex) -> Span:
    pieces, points = function.function.pieces, function.function.breakpoints
    return Span(points[0] if pieces[0] is sp.oo else -sp.oo, points[-1] if pieces[-1] is sp.oo else sp.oo)


def minimisers_of(function: Convex) -> Span | None:
    """None if there are none, or they are not found."""
    x = function.function.variable
    branches = [branch for branch in function.function.branches() if branch.formula is not sp.oo]
    if flat := [branch for branch in branches if not branch.formula.has(x)]:
        return Span(flat[0].lower, flat[-1].upper)
    points = [sp.S.Zero, *function.function.breakpoints]
    for slope in (branch.formula.diff(x) for branch in branches if is_quadratic(branch.formula, x)):
        points += [-slope.xreplace({x: sp.S.Zero}) / slope.diff(x)] if slope.has(x) else []
    lower, upper = domain_of(function)
    for point in points:
        is_inside = all(gap is sp.oo or is_nonnegative(gap) for gap in (point - lower, upper - point))
        if is_inside and (slopes := slopes_at(function, point)) is not None and slopes.holds_zero:
            return Span(point, point)
    return None
