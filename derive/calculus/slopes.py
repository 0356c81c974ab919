"""A convex function's subdifferential at a point, and the intervals on which it is finite or least."""

from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.convex import Convex, Joint, is_quadratic
from derive.calculus.piecewise import PiecewiseFunction, derivative_of, value_at
from derive.calculus.signs import is_nonnegative, known_sign
from derive.formulas.declared import Declared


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

    def overshoots(self, other: "Span") -> list[Expr]:
        """By how much it passes each finite end of another interval. An infinite distance counts as 1."""
        found = []
        if not other.lower.is_infinite:
            found.append(sp.S.One if self.lower.is_infinite else other.lower - self.lower)
        if not other.upper.is_infinite:
            found.append(sp.S.One if self.upper.is_infinite else self.upper - other.upper)
        return found


LINE = Span(-sp.oo, sp.oo)


def slope_off_kinks(function: Convex, point: Expr) -> Expr:
    """The derivative at a point of the function's domain that is on no kink."""
    x = function.function.variable
    slope = function.function.mapped(lambda piece: derivative_of(piece, x))
    finite = [(piece, x < upper) for _, upper, piece in slope.branches() if piece is not sp.oo]
    return value_at(sp.Piecewise(*finite[:-1], (finite[-1][0], True)), x, point)


def kinks_of(function: Convex) -> dict[Expr, Span]:
    """The subdifferential at each kink. An end of the domain is a kink."""
    return {joint.point: Span(joint.left_slope, joint.right_slope) for joint in function.joints if joint.is_kink}


def _is_least_at(function: Convex, point: Expr) -> bool:
    """Whether 0 is shown to be among the slopes at a point of the domain."""
    for kink, slopes in kinks_of(function).items():
        if known_sign(point - kink) == 0:
            return slopes.holds_zero
    slope = slope_off_kinks(function, point)
    return Span(slope, slope).holds_zero


def domain_of(function: Convex) -> Span:
    pieces, points = function.function.pieces, function.function.breakpoints
    return Span(points[0] if pieces[0] is sp.oo else -sp.oo, points[-1] if pieces[-1] is sp.oo else sp.oo)


def minimisers_of(function: Convex) -> Span | None:
    """For general values of the parameters; see `vanishing_sizes`. None if there are none, or they are not found."""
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
        if is_inside and _is_least_at(function, point):
            return Span(point, point)
    return None


def vanishing_sizes(function: Convex) -> frozenset[Expr]:
    """Formulas in the declared parameters that may be 0 inside their domains, where a piece loses its bend or slope."""
    x, found = function.function.variable, set()
    for piece in (piece for piece in function.function.pieces if piece.has(x)):
        if piece.is_polynomial(x):
            size = sp.LC(piece, x)
        else:
            size = sp.factor_terms(piece.diff(x)).as_independent(x, as_Add=False)[0]
        if all(isinstance(name, Declared) for name in size.free_symbols) and known_sign(size) is None:
            found.add(size)
    return frozenset(found)
