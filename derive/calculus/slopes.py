"""The slopes of a convex loss or penalty, and the intervals on which it is finite or least.

The subdifferential at a point is the set of slopes of the lines that touch the function there from below: the
derivative at a smooth point, and an interval at a kink. `derive.limits` finds a model's phase boundaries from these
intervals, for example where the weights become 0 or the fit becomes exact. Each interval is a `ClosedInterval`,
whose ends may depend on the model's parameters.

For |w|, the subdifferential at the kink 0 is [-1, 1], the domain is the whole line, and the only minimiser is 0. A
function comes as a `Convex`, which lists its smooth pieces and the `joints` where they meet.
"""

from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.convex import Convex, Joint, is_quadratic
from derive.calculus.piecewise import PiecewiseFunction, derivative_of, value_at
from derive.calculus.signs import is_nonnegative, known_sign
from derive.formulas.declared import Declared
from derive.formulas.quick import derivative


class ClosedInterval(NamedTuple):
    """A closed interval. Its ends may be infinite, and equal."""

    lower: Expr
    upper: Expr

    @property
    def is_point(self) -> bool:
        return bool(self.lower == self.upper)

    @property
    def is_cone(self) -> bool:
        """Whether scaling leaves the interval unchanged: it is {0}, a half-line from 0, or the whole line."""
        return all(end == 0 or end.is_infinite for end in self)

    @property
    def directions(self) -> "ClosedInterval":
        """The recession cone: the directions in which the interval has no end, and 0."""
        return ClosedInterval(*(end if end.is_infinite else sp.S.Zero for end in self))

    @property
    def holds_zero(self) -> bool:
        """Whether 0 is shown to be in the interval."""
        return all(end is sp.oo or is_nonnegative(end) for end in (-self.lower, self.upper))

    def support(self, x: Symbol) -> Convex:
        """The support function: the greatest slope·x over the slopes in the interval, as a convex function of x."""
        if self.is_point:
            return Convex(PiecewiseFunction(x, (), (self.lower * x,)), ())
        pieces = tuple(sp.oo if end.is_infinite else end * x for end in self)
        kink = Joint(point=sp.S.Zero, value=sp.S.Zero, left_slope=self.lower, right_slope=self.upper)
        return Convex(PiecewiseFunction(x, (sp.S.Zero,), pieces), (kink,))

    def barrier(self, x: Symbol) -> Expr:
        """The function of x that is 0 on the interval, and infinite elsewhere."""
        cases = []
        if not self.lower.is_infinite:
            cases.append((sp.oo, sp.Lt(x, self.lower)))
        if not self.upper.is_infinite:
            cases.append((sp.oo, sp.Gt(x, self.upper)))
        return sp.Piecewise(*cases, (0, True))

    def outside(self, x: Symbol) -> Expr:
        """The function of x that is 0 on the interval, and 1 elsewhere."""
        return self.barrier(x).xreplace({sp.oo: sp.S.One})

    def overshoots(self, other: "ClosedInterval") -> list[Expr]:
        """By how much this interval passes each finite end of another. An infinite distance is given as 1.

        Only the signs matter: one of the results is positive exactly if this interval reaches outside the other.
        """
        found = []
        if not other.lower.is_infinite:
            found.append(sp.S.One if self.lower.is_infinite else other.lower - self.lower)
        if not other.upper.is_infinite:
            found.append(sp.S.One if self.upper.is_infinite else self.upper - other.upper)
        return found


LINE = ClosedInterval(-sp.oo, sp.oo)


def slope_off_kinks(function: Convex, point: Expr) -> Expr:
    """The derivative at a point of the function's domain that is on no kink."""
    x = function.function.variable
    slope = function.function.mapped(lambda piece: derivative_of(piece, x))
    finite = [(piece, x < upper) for _, upper, piece in slope.branches() if piece is not sp.oo]
    last_piece, _ = finite.pop()
    return value_at(sp.Piecewise(*finite, (last_piece, True)), x, point)


def kinks_of(function: Convex) -> dict[Expr, ClosedInterval]:
    """The subdifferential at each kink. An end of the domain is a kink."""
    return {
        joint.point: ClosedInterval(joint.left_slope, joint.right_slope) for joint in function.joints if joint.is_kink
    }


def _is_least_at(function: Convex, point: Expr) -> bool:
    """Whether 0 is shown to be among the slopes at a point of the domain."""
    for kink, slopes in kinks_of(function).items():
        if known_sign(point - kink) == 0:
            return slopes.holds_zero
    slope = slope_off_kinks(function, point)
    return ClosedInterval(slope, slope).holds_zero


def domain_of(function: Convex) -> ClosedInterval:
    """The interval on which a function is finite."""
    pieces = function.function.pieces
    points = function.function.breakpoints
    lower = points[0] if pieces[0] is sp.oo else -sp.oo
    upper = points[-1] if pieces[-1] is sp.oo else sp.oo
    return ClosedInterval(lower, upper)


def minimisers_of(function: Convex) -> ClosedInterval | None:
    """The interval on which a function is least; None if there is none, or it is not found.

    The answer assumes that no piece loses its leading coefficient, as tau·w² does at tau = 0. `vanishing_sizes` lists
    the coefficients that might be 0. Unless a piece is flat, the points that are tried are 0, the breakpoints, and the
    vertices of the quadratic pieces.
    """
    x = function.function.variable
    branches = [branch for branch in function.function.branches() if branch.formula is not sp.oo]
    flat = [branch for branch in branches if not branch.formula.has(x)]
    if flat:
        return ClosedInterval(flat[0].lower, flat[-1].upper)
    points = [sp.S.Zero, *function.function.breakpoints]
    for branch in branches:
        if is_quadratic(branch.formula, x):
            slope = derivative(branch.formula, x)
            if slope.has(x):
                points.append(-slope.xreplace({x: sp.S.Zero}) / derivative(slope, x))
    lower, upper = domain_of(function)
    for point in points:
        is_inside = all(gap is sp.oo or is_nonnegative(gap) for gap in (point - lower, upper - point))
        if is_inside and _is_least_at(function, point):
            return ClosedInterval(point, point)
    return None


def vanishing_sizes(function: Convex) -> frozenset[Expr]:
    """The leading coefficients of a function's pieces that may be 0 for some values of the declared parameters.

    There a piece loses its curvature or its slope, as tau·w² does at tau = 0, and the minimisers may change.
    """
    x = function.function.variable
    found = set()
    for piece in function.function.pieces:
        if not piece.has(x):
            continue
        if piece.is_polynomial(x):
            size = sp.LC(piece, x)
        else:
            size, _ = sp.factor_terms(derivative(piece, x)).as_independent(x, as_Add=False)
        if all(isinstance(name, Declared) for name in size.free_symbols) and known_sign(size) is None:
            found.add(size)
    return frozenset(found)
