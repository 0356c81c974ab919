"""Convex functions f of one variable that are made of smooth pieces, such as a user's loss or penalty.

The derivation of a model's limit holds only for convex functions, so `read_convex` splits a formula into pieces and
checks it: each piece curves upwards, and where two meet there is no jump and the slope does not fall. f may be +∞
outside an interval, its domain. The derivation then needs f's Moreau envelope at a scale s > 0,

    M(x; s) = min over z of f(z) + (x - z)²/(2s),

and the minimiser, the prox. The prox z of x solves x ∈ z + s·∂f(z), where the subdifferential ∂f(z) is the slope, or
at a kink the interval between the two one-sided slopes. So a whole range of x has its prox on each kink.

For f(z) = |z| there are two pieces and one kink, and so three regions of x. The prox is x + s for x < -s, it is 0 for
-s ≤ x ≤ s, and it is x - s for x > s.

A `PiecewiseFunction` lists its `pieces`, which are formulas, and the `breakpoints` between them. A `Branch` is one such
formula with the interval on which it applies.
"""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.curvature import flaw_of
from derive.calculus.piecewise import Branch, PiecewiseFunction, branches_of, derivative_of, value_at
from derive.calculus.signs import is_finite, is_nonnegative, known_sign, sign_of, somewhere_between
from derive.errors import InputError
from derive.formulas.declared import Declared
from derive.formulas.parts import parts_of
from derive.formulas.printing import to_text
from derive.formulas.quick import derivative
from derive.formulas.ratios import factor
from derive.formulas.special import sigmoid, softplus, step
from derive.formulas.stable import stabilize


@dataclass(frozen=True)
class Joint:
    """A `point` where two pieces meet, the `value` there, and the two slopes (infinite where the domain ends)."""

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
        """Whether the slope may jump here. An end of the domain counts, unless it is steep."""
        return not self.is_steep and known_sign(self.right_slope - self.left_slope) != 0


@dataclass(frozen=True)
class Region:
    """The x from `lower` to `upper`, whose prox lies on one `part` of the function: a smooth piece, or a kink."""

    lower: Expr
    upper: Expr
    part: Branch | Joint


@dataclass(frozen=True)
class Convex:
    """A closed convex `function`, which is +∞ outside its domain, with a joint for each of its breakpoints."""

    function: PiecewiseFunction
    joints: tuple[Joint, ...]

    @cached_property
    def is_quadratic(self) -> bool:
        """Whether each piece is a polynomial of degree at most 2, so that the prox is piecewise linear."""
        return all(is_quadratic(piece, self.function.variable) for piece in self.function.pieces)

    def times(self, weight: Expr) -> "Convex":
        """The function times a positive weight."""
        function = self.function.mapped(lambda piece: piece * weight)
        joints = tuple(
            Joint(joint.point, joint.value * weight, joint.left_slope * weight, joint.right_slope * weight)
            for joint in self.joints
        )
        return Convex(function, joints)

    def regions(self, scale: Expr) -> list[Region]:
        """The regions of x, from left to right. Their ends are x = z + scale·f'(z) on either side of each joint z."""
        regions: list[Region] = []
        lower = -sp.oo
        for branch, joint in zip(self.function.branches(), [*self.joints, None], strict=True):
            if branch.formula is not sp.oo:
                upper = sp.oo if joint is None else _shifted(joint.point, scale, joint.left_slope)
                regions.append(Region(lower, upper, branch))
                lower = upper
            if joint is not None and joint.is_kink:
                upper = _shifted(joint.point, scale, joint.right_slope)
                regions.append(Region(lower, upper, joint))
                lower = upper
        return regions

    def solve_on(self, part: Branch | Joint, x: Expr, scale: Expr) -> tuple[Expr, Expr]:
        """The prox of x and the function's value there, on a kink or a quadratic piece.

        On a piece, the prox z solves x = z + scale·f'(z). That is linear in z, since f'(z) = f'(0) + f''·z.
        """
        if isinstance(part, Joint):
            return part.point, part.value
        z = self.function.variable
        slope = derivative(part.formula, z)
        point = (x - scale * slope.xreplace({z: 0})) / (1 + scale * derivative(slope, z))
        return point, part.formula.xreplace({z: point})

    def prox(self, x: Symbol, scale: Expr) -> PiecewiseFunction:
        """argmin_z f(z) + (z - x)²/(2 scale), as a function of x, for quadratic pieces."""
        regions = self.regions(scale)
        solved = (self.solve_on(region.part, x, scale) for region in regions)
        points = tuple(point for point, _ in solved)
        return PiecewiseFunction(x, tuple(region.lower for region in regions[1:]), points)

    def envelope(self, x: Symbol, scale: Expr) -> PiecewiseFunction:
        """min_z f(z) + (z - x)²/(2 scale), as a function of x, for quadratic pieces."""
        regions = self.regions(scale)
        solved = (self.solve_on(region.part, x, scale) for region in regions)
        pieces = tuple(factor(value + (point - x) ** 2 / (2 * scale)) for point, value in solved)
        return PiecewiseFunction(x, tuple(region.lower for region in regions[1:]), pieces)

    def final_slope(self, side: int = 1) -> Expr:
        """The slope's limit on the right, or with the side -1 on the left; nan if SymPy cannot find it."""
        z = self.function.variable
        piece = self.function.pieces[-1 if side > 0 else 0]
        if piece is sp.oo:
            return side * sp.oo
        # SymPy takes limits only of its own functions.
        slope = derivative(piece, z).replace(
            lambda part: isinstance(part, sigmoid | softplus), lambda call: call.definition(*call.args)
        )
        at_infinity = _at_infinity(slope, z, side)
        if at_infinity.is_Rational:
            return at_infinity
        # SymPy's limits take exp(b·z) + exp(z) to grow like its second term, whatever b is.
        divisors = (power.base for power in parts_of(slope, sp.Pow) if power.exp.is_negative)
        if not all(_has_a_leading_term(divisor, z, side) for divisor in divisors):
            return sp.nan
        try:
            if slope.atoms(sp.Function) - slope.atoms(sp.exp):
                slope = slope.rewrite(sp.erfc)
            return sp.limit(slope, z, side * sp.oo)
        except NotImplementedError:
            return sp.nan


def _at_infinity(formula: Expr, z: Symbol, side: int) -> Expr:
    """The limit of a ratio of polynomials in z and in exponentials, from the limits of its parts; or else nan.

    Each part must tend to a number or to an infinity of known sign. SymPy would take 0·exp(a·∞) for 0.
    """
    if not formula.has(z):
        return formula
    if formula == z:
        return side * sp.oo
    is_whole_power = formula.is_Pow and formula.exp.is_Integer
    if not (formula.is_Add or formula.is_Mul or is_whole_power or isinstance(formula, sp.exp)):
        return sp.nan
    limit = formula.func(*(_at_infinity(part, z, side) for part in formula.args))
    is_plain = limit in (sp.oo, -sp.oo) or not limit.has(sp.oo, -sp.oo, sp.zoo)
    return limit if is_plain else sp.nan


def _has_a_leading_term(total: Expr, z: Symbol, side: int) -> bool:
    """Whether one term of a sum of exponentials of lines has the greatest rate, for all values of the parameters."""
    rates = set()
    for term in sp.Add.make_args(total):
        exponents = (part.exp for part in sp.Mul.make_args(term) if isinstance(part, sp.exp))
        rates.add(side * derivative(sp.Add(*exponents), z))
    if any(rate.has(z) for rate in rates):
        return True
    return any(all(is_nonnegative(rate - other) for other in rates) for rate in rates)


def _shifted(point: Expr, scale: Expr, slope: Expr) -> Expr:
    """The x whose prox is this point, for this slope there."""
    return slope if slope.is_infinite else point + scale * slope


@lru_cache(maxsize=1024)
def is_quadratic(piece: Expr, variable: Symbol) -> bool:
    """Whether a formula is a polynomial of degree at most 2 in the variable."""
    if not piece.has(variable):
        return True
    if not piece.is_polynomial(variable):
        return False
    curvature = derivative(derivative(piece, variable), variable)
    return not curvature.has(variable) or not sp.expand(curvature).has(variable)


def read_convex(expression: Expr, variable: Symbol, allows_steep_ends: bool = False) -> Convex:
    """A formula as a convex function. If it is not shown to be one, an `InputError` says where it fails.

    With `allows_steep_ends`, the domain may end with an infinite slope, as that of -log(z) does.
    """
    branches = []
    for lower, upper, piece in branches_of(expression, variable, order=sign_of):
        plain = sp.expand(piece) if piece.is_polynomial(variable) else stabilize(piece)
        branches.append(Branch(lower, upper, plain))
    function = PiecewiseFunction.joining(variable, branches)
    if any(piece is not sp.oo and piece.has(sp.oo, -sp.oo) for piece in function.pieces):
        raise _not_convex(expression, "only a whole piece can be inf")
    finite = [index for index, piece in enumerate(function.pieces) if piece is not sp.oo]
    isolated = _isolated_points(expression, function, branches) if sp.oo in function.pieces else []
    if len(isolated) == 1 and not finite:  # the domain is one point
        point = isolated[0]
        joint = Joint(point, expression.xreplace({variable: point}), -sp.oo, sp.oo)
        return Convex(PiecewiseFunction(variable, (point,), (sp.oo, sp.oo)), (joint,))
    if isolated or not finite or finite != list(range(finite[0], finite[-1] + 1)):
        raise _not_convex(expression, "the set where it is finite is not an interval")
    for index in finite:
        if flaw := flaw_of(function.branches()[index], variable):
            raise _not_convex(expression, flaw)
    steep = _steep_ends(function) if allows_steep_ends else {}
    joints = []
    for point, left, right in function.joints():
        if point in steep:
            joints.append(steep[point])
        else:
            joints.append(_joint(expression, variable, point, left, right))
    for before, after in pairwise(branches):
        if after.lower not in steep:
            _check_single_point(expression, variable, before, after)
    return Convex(function, tuple(joints))


def _steep_ends(function: PiecewiseFunction) -> dict[Expr, Joint]:
    """The ends of the domain at which the slope is infinite, by their points."""
    found = {}
    distance = sp.Dummy(positive=True)
    for point, left, right in function.joints():
        if sp.oo not in (left, right):
            continue
        inward = 1 if left is sp.oo else -1
        finite_piece = right if left is sp.oo else left
        piece = finite_piece.xreplace({function.variable: point + inward * distance})
        inside = {name: somewhere_between(name.domain.start, name.domain.end) for name in piece.atoms(Declared)}
        slope = derivative_of(piece, distance).xreplace(inside)
        if sp.limit(slope, distance, 0).is_infinite:
            found[point] = Joint(point, sp.limit(piece, distance, 0), -inward * sp.oo, -inward * sp.oo)
    return found


def _check_single_point(expression: Expr, variable: Symbol, before: Branch, after: Branch) -> None:
    """Refuse a formula whose value at the point between two branches stands apart, as with step(|w|) at 0."""
    point = after.lower
    pieces = [piece for piece in (before.formula, after.formula) if piece is not sp.oo]
    if not pieces or not expression.has(step, sp.sign, sp.Piecewise):
        return
    value = value_at(expression, variable, point)
    is_open_end = value.has(sp.oo) and len(pieces) == 1
    if is_open_end:  # of the domain, which is taken as closed
        return
    if known_sign(stabilize(value) - value_at(pieces[0], variable, point)) != 0:
        raise _not_convex(expression, f"it jumps at {variable} = {to_text(point)}")


def _isolated_points(expression: Expr, function: PiecewiseFunction, branches: list[Branch]) -> list[Expr]:
    """The points at which a formula is finite, with +∞ on both sides."""
    found = []
    for point, _, _ in branches[1:]:
        is_amid_infinity = point not in function.breakpoints and function(point) is sp.oo
        if is_amid_infinity and not value_at(expression, function.variable, point).has(sp.oo):
            found.append(point)
    return found


def _joint(expression: Expr, variable: Symbol, point: Expr, left: Expr, right: Expr) -> Joint:
    """The joint of a left and a right piece, at which the value must not jump and the slope must not fall."""
    where = f"{variable} = {to_text(point)}"
    pieces = [piece for piece in (left, right) if piece is not sp.oo]
    values = [sp.expand(value_at(piece, variable, point)) for piece in pieces]
    slopes = [sp.expand(value_at(derivative_of(piece, variable), variable, point)) for piece in pieces]
    if not all(map(is_finite, values + slopes)):
        raise InputError(f"{to_text(expression)} or its slope is not finite at {where}; end its domain before that")
    if known_sign(values[0] - values[-1]) != 0:
        raise _not_convex(expression, f"it jumps at {where}")
    left_slope = -sp.oo if left is sp.oo else slopes[0]
    right_slope = sp.oo if right is sp.oo else slopes[-1]
    if not is_nonnegative(right_slope - left_slope):
        verb = "falls" if known_sign(right_slope - left_slope) else "can fall"
        raise _not_convex(
            expression, f"its slope {verb} from {to_text(left_slope)} to {to_text(right_slope)} at {where}"
        )
    return Joint(point, values[0], left_slope, right_slope)


def _not_convex(expression: Expr, reason: str) -> InputError:
    """The error for a formula that fails a check. Its wording is no more certain than that of the reason."""
    is_uncertain = "could not" in reason or "may not" in reason
    verdict = "may not be" if is_uncertain else "is not"
    return InputError(f"{to_text(expression)} {verdict} convex: {reason}; the derivation needs a convex function")
