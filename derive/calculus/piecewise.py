"""Piecewise polynomials in one variable, kept as pieces and breakpoints so that no jump is lost."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cmp_to_key
from itertools import combinations, pairwise

import sympy as sp
from sympy import Expr, Symbol
from sympy.core.relational import Relational

from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.formulas.special import step


def sign_of(value: Expr) -> int:
    """-1, 0 or 1 for every value of the symbols, which their assumptions must imply."""
    for rewrite in (sp.expand, sp.factor, sp.simplify):
        form = rewrite(value)
        if form.is_zero:
            return 0
        if form.is_extended_positive or form.is_extended_negative:
            return 1 if form.is_extended_positive else -1
    raise InputError(f"the sign of {to_text(value)} depends on the parameters; narrow their domains")


def _compare(a: Expr, b: Expr) -> int:
    return sign_of(a - b)


_by_value = cmp_to_key(_compare)


@dataclass(frozen=True)
class PiecewisePolynomial:
    """`pieces[k]` holds between `breakpoints[k-1]` and `breakpoints[k]`. A piece may be infinite."""

    variable: Symbol
    breakpoints: tuple[Expr, ...]
    pieces: tuple[Expr, ...]

    def __call__(self, point: Expr) -> Expr:
        """The value at a point; at a breakpoint, the limit from the left."""
        index = sum(sign_of(point - breakpoint) > 0 for breakpoint in self.breakpoints)
        return self.pieces[index].xreplace({self.variable: point})

    def joints(self) -> Iterable[tuple[Expr, Expr, Expr]]:
        """Each breakpoint with the pieces on its left and right."""
        return zip(self.breakpoints, self.pieces, self.pieces[1:], strict=False)

    def as_expression(self) -> Expr:
        conditions = [sp.Le(self.variable, breakpoint, evaluate=False) for breakpoint in self.breakpoints]
        return sp.Piecewise(*zip(self.pieces, [*conditions, True], strict=True), evaluate=False)


def split_into_pieces(expression: Expr, variable: Symbol) -> PiecewisePolynomial:
    """Find the pieces of a formula written with max, min, abs, sign, step and piecewise."""
    breakpoints: list[Expr] = []
    pieces: list[Expr] = []
    for lower, piece in _resolve(expression, variable, -sp.oo, sp.oo):
        if piece is not sp.oo and not piece.is_polynomial(variable):
            raise InputError(f"{to_text(piece)} is not a polynomial in {variable}; use polynomial pieces")
        if not pieces or piece != pieces[-1]:
            breakpoints.append(lower)
            pieces.append(piece)
    return PiecewisePolynomial(variable, tuple(breakpoints[1:]), tuple(pieces))


def switching_points(expression: Expr, variable: Symbol) -> list[Expr]:
    """Every point at which the formula may change branch, even if the same piece goes on."""
    return [lower for lower, _ in _resolve(expression, variable, -sp.oo, sp.oo)[1:]]


def _resolve(expression: Expr, variable: Symbol, lower: Expr, upper: Expr) -> list[tuple[Expr, Expr]]:
    """The left end and the formula of each branch on an interval, innermost switch first."""
    switch = next(
        (
            node
            for node in sp.postorder_traversal(expression)
            if isinstance(node, sp.Max | sp.Min | sp.Abs | sp.sign | step | Relational) and node.has(variable)
        ),
        None,
    )
    if switch is None:
        return [(lower, sp.oo if _is_infinite(expression) else sp.expand(expression))]
    roots = [root for difference in _differences(switch) for root in _real_roots(difference, variable)]
    ends = [lower]
    for root in sorted(roots, key=_by_value):
        if sign_of(root - ends[-1]) > 0 and sign_of(upper - root) > 0:
            ends.append(root)
    branches = []
    for left, right in pairwise([*ends, upper]):
        chosen = _branch(switch, {variable: _inside(left, right)})
        branches += _resolve(expression.xreplace({switch: chosen}), variable, left, right)
    return branches


def _is_infinite(expression: Expr) -> bool:
    """Whether a branch is +∞, which a term of finite value added to it does not change."""
    return any(term is sp.oo for term in sp.Add.make_args(expression))


def _differences(switch: sp.Basic) -> list[Expr]:
    if len(switch.args) == 1:
        return [switch.args[0]]
    return [a - b for a, b in combinations(switch.args, 2)]


def _real_roots(difference: Expr, variable: Symbol) -> list[Expr]:
    if difference.has(sp.oo, -sp.oo):
        return []
    if not difference.is_polynomial(variable) or sp.degree(difference, variable) > 2:
        raise InputError(f"cannot find where {to_text(difference)} changes sign; keep it quadratic")
    polynomial = sp.Poly(difference, variable)
    a, b, c = (polynomial.coeff_monomial(variable**power) for power in (2, 1, 0))
    if sign_of(a) == 0:
        return [sp.cancel(-c / b)] if sign_of(b) else []
    discriminant = sp.factor(b**2 - 4 * a * c)
    if sign_of(discriminant) < 0:
        return []
    return [sp.expand((-b + side * sp.sqrt(discriminant)) / (2 * a)) for side in (-1, 1)]


def _inside(lower: Expr, upper: Expr) -> Expr:
    if lower is -sp.oo:
        return sp.S.Zero if upper is sp.oo else upper - 1
    return lower + 1 if upper is sp.oo else (lower + upper) / 2


def _branch(switch: sp.Basic, at: dict[Symbol, Expr]) -> sp.Basic:
    """What a switch equals around a point where it does not switch."""
    if isinstance(switch, sp.Max | sp.Min):
        choose = max if isinstance(switch, sp.Max) else min
        return choose(switch.args, key=lambda branch: _by_value(branch.xreplace(at)))
    sign = sp.Integer(sign_of(_differences(switch)[0].xreplace(at)))
    if isinstance(switch, sp.Abs):
        return sign * switch.args[0]
    return switch.func(sign, 0) if isinstance(switch, Relational) else switch.func(sign)
