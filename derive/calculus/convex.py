"""The prox and Moreau envelope of a convex piecewise-quadratic function, exactly."""

from collections.abc import Iterator
from dataclasses import dataclass

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.piecewise import PiecewisePolynomial, sign_of, split_into_pieces, switching_points
from derive.errors import InputError
from derive.formulas.printing import to_text


@dataclass(frozen=True)
class Joint:
    """A breakpoint, the value there, and the ends of the subdifferential (infinite where the domain ends)."""

    point: Expr
    value: Expr
    left_slope: Expr
    right_slope: Expr

    @property
    def is_kink(self) -> bool:
        return bool(sp.expand(self.right_slope - self.left_slope) != 0)


@dataclass(frozen=True)
class ConvexQuadratic:
    """A closed convex piecewise-quadratic function. Outside its domain it is +∞."""

    function: PiecewisePolynomial
    joints: tuple[Joint, ...]

    def prox(self, x: Symbol, scale: Expr) -> PiecewisePolynomial:
        """argmin_z f(z) + (z - x)²/(2 scale), as a function of x."""
        ends, points, _ = zip(*self._regions(x, scale), strict=True)
        return PiecewisePolynomial(x, ends[:-1], points)

    def envelope(self, x: Symbol, scale: Expr) -> PiecewisePolynomial:
        """min_z f(z) + (z - x)²/(2 scale), as a function of x."""
        ends, points, values = zip(*self._regions(x, scale), strict=True)
        pieces = tuple(
            sp.factor(value + (point - x) ** 2 / (2 * scale)) for point, value in zip(points, values, strict=True)
        )
        return PiecewisePolynomial(x, ends[:-1], pieces)

    def _regions(self, x: Symbol, scale: Expr) -> Iterator[tuple[Expr, Expr, Expr]]:
        """The upper end, the prox and f(prox) on each range of x, by inverting x = z + scale f'(z)."""
        z = self.function.variable
        for piece, joint in zip(self.function.pieces, [*self.joints, None], strict=True):
            if piece is not sp.oo:
                slope = piece.diff(z)
                point = (x - scale * slope.xreplace({z: 0})) / (1 + scale * slope.diff(z))
                end = sp.oo if joint is None else joint.point + scale * joint.left_slope
                yield end, point, piece.xreplace({z: point})
            if joint is not None and joint.is_kink:
                yield joint.point + scale * joint.right_slope, joint.point, joint.value


def convex_quadratic(expression: Expr, variable: Symbol) -> ConvexQuadratic:
    """Read a formula as a convex piecewise-quadratic function, or say where it is not one."""
    function = split_into_pieces(expression, variable)
    finite = [index for index, piece in enumerate(function.pieces) if piece is not sp.oo]
    isolated = _isolated_points(expression, function) if sp.oo in function.pieces else []
    if len(isolated) == 1 and not finite:
        point = isolated[0]
        joint = Joint(point, expression.xreplace({variable: point}), -sp.oo, sp.oo)
        return ConvexQuadratic(PiecewisePolynomial(variable, (point,), (sp.oo, sp.oo)), (joint,))
    if isolated or not finite or finite != list(range(finite[0], finite[-1] + 1)):
        raise _not_convex(expression, "the set where it is finite is not an interval")
    for index in finite:
        piece = function.pieces[index]
        if sp.degree(piece, variable) > 2:
            raise InputError(f"{to_text(piece)} is more than quadratic in {variable}; use quadratic pieces")
        if _may_be_negative(piece.diff(variable, 2)):
            raise _not_convex(expression, f"the piece {to_text(piece)} curves downwards")
    joints = tuple(_joint(expression, variable, *parts) for parts in function.joints())
    return ConvexQuadratic(function, joints)


def _isolated_points(expression: Expr, function: PiecewisePolynomial) -> list[Expr]:
    """Points of finite value with +∞ on both sides."""
    return [
        point
        for point in switching_points(expression, function.variable)
        if point not in function.breakpoints
        and function(point) is sp.oo
        and expression.xreplace({function.variable: point}) is not sp.oo
    ]


def _joint(expression: Expr, variable: Symbol, point: Expr, left: Expr, right: Expr) -> Joint:
    at = {variable: point}
    where = f"{variable} = {to_text(point)}"
    values = [sp.expand(piece.xreplace(at)) for piece in (left, right) if piece is not sp.oo]
    if sp.simplify(values[0] - values[-1]) != 0:
        raise _not_convex(expression, f"it jumps at {where}")
    left_slope = -sp.oo if left is sp.oo else sp.expand(left.diff(variable).xreplace(at))
    right_slope = sp.oo if right is sp.oo else sp.expand(right.diff(variable).xreplace(at))
    if _may_be_negative(right_slope - left_slope):
        slopes = f"{to_text(left_slope)} to {to_text(right_slope)}"
        raise _not_convex(expression, f"its slope falls from {slopes} at {where}")
    return Joint(point, values[0], left_slope, right_slope)


def _may_be_negative(value: Expr) -> bool:
    return not value.is_extended_nonnegative and sign_of(value) < 0


def _not_convex(expression: Expr, reason: str) -> InputError:
    return InputError(f"{to_text(expression)} is not convex: {reason}; the derivation needs a convex function")
