"""Functions of one variable, kept as pieces and breakpoints so that no jump is lost."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import sympy as sp
from sympy import Basic, Expr, Symbol
from sympy.core.relational import Relational

from derive.calculus.signs import known_sign, sign_of
from derive.errors import InputError
from derive.formulas.integral import is_unbounded
from derive.formulas.printing import to_text
from derive.formulas.special import step
from derive.formulas.trees import guarded, put_in, sealed

MAX_PIECES = 200

SWITCHES = (sp.Max, sp.Min, sp.Abs, sp.sign, step, Relational)

Order = Callable[[Expr], int | None]
"""The sign of a difference of two breakpoints, or None to go on without it."""


class Branch(NamedTuple):
    lower: Expr
    upper: Expr
    formula: Expr


@dataclass(frozen=True)
class PiecewiseFunction:
    """`pieces[k]` holds between `breakpoints[k-1]` and `breakpoints[k]`. A piece may be infinite."""

    variable: Symbol
    breakpoints: tuple[Expr, ...]
    pieces: tuple[Expr, ...]

    @classmethod
    def joining(cls, variable: Symbol, branches: Iterable[Branch]) -> "PiecewiseFunction":
        """From adjacent branches, left to right. It is 0 outside them."""
        breakpoints: list[Expr] = []
        pieces: list[Expr] = []
        given = list(branches)
        for lower, upper, piece in (
            Branch(-sp.oo, given[0].lower, sp.S.Zero),
            *given,
            Branch(given[-1].upper, sp.oo, sp.S.Zero),
        ):
            if lower != upper and (not pieces or piece != pieces[-1]):
                breakpoints.append(lower)
                pieces.append(piece)
        return cls(variable, tuple(breakpoints[1:]), tuple(pieces))

    def __call__(self, point: Expr) -> Expr:
        """The value at a point; at a breakpoint, the limit from the left."""
        index = sum(sign_of(point - breakpoint) > 0 for breakpoint in self.breakpoints)
        return put_in(self.pieces[index], {self.variable: point})

    def joints(self) -> Iterable[tuple[Expr, Expr, Expr]]:
        """Each breakpoint with the pieces on its left and right."""
        return zip(self.breakpoints, self.pieces, self.pieces[1:], strict=False)

    def branches(self) -> list[Branch]:
        ends = pairwise([-sp.oo, *self.breakpoints, sp.oo])
        return [Branch(*pair, piece) for pair, piece in zip(ends, self.pieces, strict=True)]

    def mapped(self, change: Callable[[Expr], Expr]) -> "PiecewiseFunction":
        """With the change made to each finite piece."""
        return replace(self, pieces=tuple(piece if piece is sp.oo else change(piece) for piece in self.pieces))

    def as_expression(self) -> Expr:
        if not self.breakpoints:
            return self.pieces[0]
        conditions = [sp.Le(self.variable, breakpoint, evaluate=False) for breakpoint in self.breakpoints]
        return sp.Piecewise(*zip(self.pieces, [*conditions, True], strict=True), evaluate=False)


def split_into_pieces(expression: Expr, variable: Symbol) -> PiecewiseFunction:
    """Find the pieces of a formula written with max, min, abs, sign, step and piecewise."""
    return PiecewiseFunction.joining(variable, branches_of(expression, variable, order=sign_of))


def branches_of(
    expression: Expr, variable: Symbol, lower: Expr = -sp.oo, upper: Expr = sp.oo, order: Order = known_sign
) -> list[Branch]:
    """The formula on each stretch of an interval where it does not switch, from left to right.

    Where the order of two ends depends on the symbols, they hold a Max or a Min, and a branch may be empty.
    """
    branches = []
    for branch in _resolve(_split_products(expression, variable), variable, lower, upper, order):
        branches.append(branch)
        if len(branches) > MAX_PIECES:
            raise InputError(f"{to_text(expression)[:60]} has more than {MAX_PIECES} pieces; use fewer")
    return branches


def value_at(expression: Expr, variable: Symbol, point: Expr) -> Expr:
    """The value at one point, with switches and powers of 0 settled by the domains before anything is divided."""

    def settle(part: Basic) -> Basic:
        if not part.has(variable) or not isinstance(part, (*SWITCHES, sp.Pow)):
            return part
        if part.is_Pow:
            is_zero = known_sign(put_in(part.base, {variable: point})) == 0 and known_sign(part.exp) == 1
            return sp.S.Zero if is_zero else part
        first, second = (*part.args, sp.S.Zero)[:2]
        sign = known_sign(put_in(first - second, {variable: point}))
        return part if sign is None else settle(_branch(part, sign)) if len(part.args) > 2 else _branch(part, sign)

    return put_in(expression.replace(lambda part: isinstance(part, (*SWITCHES, sp.Pow)), settle), {variable: point})


def derivative_of(piece: Expr, variable: Symbol) -> Expr:
    """SymPy's own writes that of (-w)^(3/2) over w, which is 0/0 at the kink."""
    powers = {
        power: sp.Dummy()
        for power in piece.atoms(sp.Pow)
        if power.base.has(variable) and not power.exp.is_Integer and not power.exp.has(variable)
    }
    masked = piece.xreplace(powers)
    inner = (
        masked.diff(mask) * p.exp * p.base ** (p.exp - 1) * derivative_of(p.base, variable)
        for p, mask in powers.items()
    )
    return sp.Add(masked.diff(variable), *inner).xreplace({mask: power for power, mask in powers.items()})


def _split_products(expression: Expr, variable: Symbol) -> Expr:
    """The step of a product, as in step(-w*w0), switches where a factor does."""

    def is_product(part: Basic) -> bool:
        if not isinstance(part, step | sp.sign) or not part.args[0].is_Mul or not part.has(variable):
            return False
        return known_sign(part.args[0].as_independent(variable, as_Add=False)[0]) is None

    def split(call: Expr) -> Expr:
        a, b = call.args[0].as_independent(variable, as_Add=False)
        return step(a) * step(b) + step(-a) * step(-b) if isinstance(call, step) else sp.sign(a) * sp.sign(b)

    return expression.replace(is_product, split)


def _resolve(expression: Expr, variable: Symbol, lower: Expr, upper: Expr, order: Order) -> Iterator[Branch]:
    """Innermost switch first."""
    switches = (node for node in sp.postorder_traversal(expression) if isinstance(node, SWITCHES))
    switch = next((node for node in switches if node.has(variable)), None)
    if switch is None:
        yield Branch(lower, upper, _tidied(expression, variable))
        return
    roots, signs = _sign_changes(switch, variable)
    ends = [lower, *(_clamp(root, lower, upper, order) for root in roots), upper]
    for (left, right), sign in zip(pairwise(ends), signs, strict=True):
        if left != right:
            yield from _resolve(expression.xreplace({switch: _branch(switch, sign)}), variable, left, right, order)


def _tidied(piece: Expr, variable: Symbol) -> Expr:
    """A term of finite value added to +∞ does not change it."""
    if any(term is sp.oo for term in sp.Add.make_args(piece)):
        return sp.oo
    return sp.expand(piece) if piece.free_symbols == {variable} and piece.is_polynomial(variable) else piece


def _clamp(point: Expr, lower: Expr, upper: Expr, order: Order) -> Expr:
    above, below = order(point - lower), order(upper - point)
    if above in (0, -1) or below in (0, -1):
        return lower if above in (0, -1) else upper
    point = point if above else sp.Max(sealed(point), sealed(lower), evaluate=False)
    return point if below else sp.Min(sealed(point), sealed(upper), evaluate=False)


def _sign_changes(switch: Basic, variable: Symbol) -> tuple[list[Expr], list[int]]:
    """The roots of what a switch tests, in order, and its sign on each side of them."""
    first, second = (*switch.args, sp.S.Zero)[:2]
    difference = first - second
    if is_unbounded(difference):
        return [], [sign_of(difference)]
    a, b, c = _quadratic_coefficients(difference, variable)
    leading = next((value for value in (a, b, c) if known_sign(value) != 0), c)
    sign = sign_of(leading)
    if known_sign(a) == 0:
        return ([], [sign]) if known_sign(b) == 0 else ([sp.expand(sp.cancel(-c / b))], [-sign, sign])
    discriminant = sp.factor(b**2 - 4 * a * c)
    if sign_of(discriminant) < 0:
        return [], [sign]
    return [
        sp.expand((-b + side * sealed(guarded(sp.Pow, discriminant, sp.S.Half))) / (2 * a)) for side in (-sign, sign)
    ], [sign, -sign, sign]


def _quadratic_coefficients(difference: Expr, variable: Symbol) -> list[Expr]:
    slope = difference.diff(variable)
    if not difference.is_polynomial(variable) or sp.expand(slope.diff(variable, 2)) != 0:
        raise InputError(f"cannot find where {to_text(difference)} changes sign; keep it quadratic in {variable}")
    return [part.xreplace({variable: sp.S.Zero}) for part in (slope.diff(variable) / 2, slope, difference)]


def _branch(switch: Basic, sign: int) -> Basic:
    """What a switch equals where the quantity that it tests has that sign."""
    if isinstance(switch, sp.Max | sp.Min):
        first, second, *others = switch.args
        return switch.func(first if (sign > 0) == isinstance(switch, sp.Max) else second, *others)
    if isinstance(switch, sp.Abs):
        return sign * switch.args[0]
    return switch.func(sp.Integer(sign), 0) if isinstance(switch, Relational) else switch.func(sp.Integer(sign))
