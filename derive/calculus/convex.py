"""Convex functions f made of smooth pieces, with their Moreau envelope and its minimiser, the prox:

M(x; s) = min over z of f(z) + (x - z)²/(2s)
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.curvature import flaw_of
from derive.calculus.piecewise import Branch, PiecewiseFunction, branches_of, derivative_of, value_at
from derive.calculus.signs import is_finite, is_nonnegative, known_sign, sign_of, somewhere_between
from derive.errors import InputError
from derive.formulas.declared import Declared
from derive.formulas.printing import to_text
from derive.formulas.special import sigmoid, softplus, step
from derive.formulas.stable import stabilize


@dataclass(frozen=True)
class Joint:
    """A breakpoint, the value there, and the ends of the subdifferential (infinite where the domain ends)."""

    point: Expr
    value: Expr
    left_slope: Expr
    right_slope: Expr

    @property
    def is_steep(self) -> bool:
        """Whether the domain ends here with an infinite slope, so that no prox reaches the point."""
        return bool(self.left_slope.is_infinite and self.left_slope == self.right_slope)

    @property
    def is_kink(self) -> bool:
        return not self.is_steep and known_sign(self.right_slope - self.left_slope) != 0


@dataclass(frozen=True)
class Region:
    """The x from `lower` to `upper`, whose prox lies on one piece or sticks on one kink."""

    lower: Expr
    upper: Expr
    part: Branch | Joint


@dataclass(frozen=True)
class Convex:
    """A closed convex function. Outside its domain it is +∞."""

    function: PiecewiseFunction
    joints: tuple[Joint, ...]

    @cached_property
    def is_quadratic(self) -> bool:
        """Piece by piece."""
        return all(is_quadratic(piece, self.function.variable) for piece in self.function.pieces)

    def times(self, factor: Expr) -> "Convex":
        """For a positive factor."""
        joints = (Joint(j.point, *(x * factor for x in (j.value, j.left_slope, j.right_slope))) for j in self.joints)
        return Convex(self.function.mapped(lambda piece: piece * factor), tuple(joints))

    def regions(self, scale: Expr) -> list[Region]:
        """From left to right, by x = z + scale f'(z)."""
        regions: list[Region] = []
        for branch, joint in zip(self.function.branches(), [*self.joints, None], strict=True):
            parts: list[tuple[Expr, Branch | Joint]] = []
            if branch.formula is not sp.oo:
                parts.append((sp.oo if joint is None else _shifted(joint.point, scale, joint.left_slope), branch))
            if joint is not None and joint.is_kink:
                parts.append((_shifted(joint.point, scale, joint.right_slope), joint))
            for upper, part in parts:
                regions.append(Region(regions[-1].upper if regions else -sp.oo, upper, part))
        return regions

    def solve_on(self, part: Branch | Joint, x: Expr, scale: Expr) -> tuple[Expr, Expr]:
        """The prox of x and the function's value there, on a kink or a quadratic piece."""
        if isinstance(part, Joint):
            return part.point, part.value
        z = self.function.variable
        slope = part.formula.diff(z)
        point = (x - scale * slope.xreplace({z: 0})) / (1 + scale * slope.diff(z))
        return point, part.formula.xreplace({z: point})

    def prox(self, x: Symbol, scale: Expr) -> PiecewiseFunction:
        """argmin_z f(z) + (z - x)²/(2 scale), as a function of x, for quadratic pieces."""
        regions = self.regions(scale)
        points = tuple(self.solve_on(region.part, x, scale)[0] for region in regions)
        return PiecewiseFunction(x, tuple(region.lower for region in regions[1:]), points)

    def envelope(self, x: Symbol, scale: Expr) -> PiecewiseFunction:
        """min_z f(z) + (z - x)²/(2 scale), as a function of x, for quadratic pieces."""
        regions = self.regions(scale)
        solved = (self.solve_on(region.part, x, scale) for region in regions)
        pieces = tuple(sp.factor(value + (point - x) ** 2 / (2 * scale)) for point, value in solved)
        return PiecewiseFunction(x, tuple(region.lower for region in regions[1:]), pieces)

    def final_slope(self, side: int = 1) -> Expr:
        """The slope's limit on the right, or with the side -1 on the left."""
        piece, z = self.function.pieces[-1 if side > 0 else 0], self.function.variable
        if piece is sp.oo:
            return side * sp.oo
        slope = piece.diff(z).replace(
            lambda part: isinstance(part, sigmoid | softplus), lambda f: f.definition(*f.args)
        )
        try:
            return sp.limit(
                slope.rewrite(sp.erfc) if slope.atoms(sp.Function) - slope.atoms(sp.exp) else slope, z, side * sp.oo
            )
        except NotImplementedError:
            return sp.nan


def _shifted(point: Expr, scale: Expr, slope: Expr) -> Expr:
    return slope if slope.is_infinite else point + scale * slope


def is_quadratic(piece: Expr, variable: Symbol) -> bool:
    return bool(not piece.has(variable) or (piece.is_polynomial(variable) and sp.degree(piece, variable) <= 2))


def read_convex(expression: Expr, variable: Symbol, allows_steep_ends: bool = False) -> Convex:
    """Read a formula as a convex function, or say where it is not one."""
    branches = [
        Branch(lower, upper, sp.expand(piece) if piece.is_polynomial(variable) else stabilize(piece))
        for lower, upper, piece in branches_of(expression, variable, order=sign_of)
    ]
    function = PiecewiseFunction.joining(variable, branches)
    if any(piece is not sp.oo and piece.has(sp.oo, -sp.oo) for piece in function.pieces):
        raise _not_convex(expression, "only a whole piece can be inf")
    finite = [index for index, piece in enumerate(function.pieces) if piece is not sp.oo]
    isolated = _isolated_points(expression, function, branches) if sp.oo in function.pieces else []
    if len(isolated) == 1 and not finite:
        point = isolated[0]
        joint = Joint(point, expression.xreplace({variable: point}), -sp.oo, sp.oo)
        return Convex(PiecewiseFunction(variable, (point,), (sp.oo, sp.oo)), (joint,))
    if isolated or not finite or finite != list(range(finite[0], finite[-1] + 1)):
        raise _not_convex(expression, "the set where it is finite is not an interval")
    for index in finite:
        if flaw := flaw_of(function.branches()[index], variable):
            raise _not_convex(expression, flaw)
    steep = _steep_ends(function) if allows_steep_ends else {}
    joints = tuple(steep.get(parts[0]) or _joint(expression, variable, *parts) for parts in function.joints())
    for before, after in pairwise(branches):
        if after.lower not in steep:
            _check_single_point(expression, variable, before, after)
    return Convex(function, joints)


def _steep_ends(function: PiecewiseFunction) -> dict[Expr, Joint]:
    """The ends of the domain at which the slope is infinite, by their points."""
    found = {}
    distance = sp.Dummy(positive=True)
    for point, left, right in function.joints():
        if sp.oo not in (left, right):
            continue
        inward = 1 if left is sp.oo else -1
        piece = (right if left is sp.oo else left).xreplace({function.variable: point + inward * distance})
        inside = {x: somewhere_between(x.domain.start, x.domain.end) for x in piece.atoms(Declared)}
        slope = derivative_of(piece, distance).xreplace(inside)
        if sp.limit(slope, distance, 0).is_infinite:
            found[point] = Joint(point, sp.limit(piece, distance, 0), -inward * sp.oo, -inward * sp.oo)
    return found


def _check_single_point(expression: Expr, variable: Symbol, before: Branch, after: Branch) -> None:
    """The pieces alone do not show a jump like that of step(|w|). An open end of the domain is taken as closed."""
    point, pieces = after.lower, [piece for piece in (before.formula, after.formula) if piece is not sp.oo]
    if pieces and expression.has(step, sp.sign, sp.Piecewise):
        value = value_at(expression, variable, point)
        if (
            not (value.has(sp.oo) and len(pieces) == 1)
            and known_sign(stabilize(value) - value_at(pieces[0], variable, point)) != 0
        ):
            raise _not_convex(expression, f"it jumps at {variable} = {to_text(point)}")


def _isolated_points(expression: Expr, function: PiecewiseFunction, branches: list[Branch]) -> list[Expr]:
    """Points of finite value with +∞ on both sides."""
    return [
        point
        for point, _, _ in branches[1:]
        if point not in function.breakpoints
        and function(point) is sp.oo
        and not value_at(expression, function.variable, point).has(sp.oo)
    ]


def _joint(expression: Expr, variable: Symbol, point: Expr, left: Expr, right: Expr) -> Joint:
    where = f"{variable} = {to_text(point)}"
    values = [sp.expand(value_at(piece, variable, point)) for piece in (left, right) if piece is not sp.oo]
    slopes = [
        sp.expand(value_at(derivative_of(piece, variable), variable, point))
        for piece in (left, right)
        if piece is not sp.oo
    ]
    if not all(map(is_finite, values + slopes)):
        raise InputError(f"{to_text(expression)} or its slope is not finite at {where}; end its domain before that")
    if known_sign(values[0] - values[-1]) != 0:
        raise _not_convex(expression, f"it jumps at {where}")
    left_slope, right_slope = -sp.oo if left is sp.oo else slopes[0], sp.oo if right is sp.oo else slopes[-1]
    if not is_nonnegative(right_slope - left_slope):
        verb = "falls" if known_sign(right_slope - left_slope) else "can fall"
        raise _not_convex(
            expression, f"its slope {verb} from {to_text(left_slope)} to {to_text(right_slope)} at {where}"
        )
    return Joint(point, values[0], left_slope, right_slope)


def _not_convex(expression: Expr, reason: str) -> InputError:
    verdict = "may not be" if "could not" in reason or "may not" in reason else "is not"
    return InputError(f"{to_text(expression)} {verdict} convex: {reason}; the derivation needs a convex function")
