"""Functions of one variable, kept as pieces and breakpoints so that no kink or jump is lost.

A loss such as max(0, 1 - t) must be cut into smooth pieces before it can be checked for convexity or averaged. A
"switch" is a part that changes its formula with the sign of some quantity: a max, a min, an absolute value, a sign, a
step, or a comparison in a piecewise definition. `branches_of` takes the innermost switch, finds the roots of the
quantity that it tests (which must be at most quadratic in the variable), puts in the switch's plain value between each
two roots, and repeats. For that loss, the quantity is ±(1 - t), and the pieces are 1 - t below t = 1 and 0 above it.
The breakpoints may depend on the model's parameters.
"""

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
from derive.formulas.parts import parts_of
from derive.formulas.printing import to_text
from derive.formulas.quick import derivative
from derive.formulas.special import step
from derive.formulas.trees import guarded, put_in, sealed

MAX_PIECES = 200

SWITCHES = (sp.Max, sp.Min, sp.Abs, sp.sign, step, Relational)

Order = Callable[[Expr], int | None]
"""Gives the sign of a difference of two breakpoints. If that is unknown, it may raise, or give None to go on."""


class Branch(NamedTuple):
    """A `formula` with no switch in the variable, and the interval from `lower` to `upper` on which it applies."""

    lower: Expr
    upper: Expr
    formula: Expr


@dataclass(frozen=True)
class PiecewiseFunction:
    """A function whose `pieces[k]` applies between `breakpoints[k-1]` and `breakpoints[k]`. A piece may be infinite."""

    variable: Symbol
    breakpoints: tuple[Expr, ...]
    pieces: tuple[Expr, ...]

    @classmethod
    def joining(cls, variable: Symbol, branches: Iterable[Branch]) -> "PiecewiseFunction":
        """The function with these adjacent branches, from left to right, and 0 outside them. Equal neighbours merge."""
        breakpoints: list[Expr] = []
        pieces: list[Expr] = []
        given = list(branches)
        before = Branch(-sp.oo, given[0].lower, sp.S.Zero)
        after = Branch(given[-1].upper, sp.oo, sp.S.Zero)
        for lower, upper, piece in (before, *given, after):
            if lower != upper and (not pieces or piece != pieces[-1]):
                breakpoints.append(lower)
                pieces.append(piece)
        return cls(variable, tuple(breakpoints[1:]), tuple(pieces))

    def __call__(self, point: Expr) -> Expr:
        """The value at a point; at a breakpoint, the limit from the left."""
        passed = [breakpoint for breakpoint in self.breakpoints if sign_of(point - breakpoint) > 0]
        return put_in(self.pieces[len(passed)], {self.variable: point})

    def joints(self) -> Iterable[tuple[Expr, Expr, Expr]]:
        """Each breakpoint with the pieces on its left and right."""
        return zip(self.breakpoints, self.pieces, self.pieces[1:], strict=False)

    def branches(self) -> list[Branch]:
        ends = pairwise([-sp.oo, *self.breakpoints, sp.oo])
        return [Branch(lower, upper, piece) for (lower, upper), piece in zip(ends, self.pieces, strict=True)]

    def mapped(self, change: Callable[[Expr], Expr]) -> "PiecewiseFunction":
        """The function with a change made to each piece that is not +∞."""
        return replace(self, pieces=tuple(piece if piece is sp.oo else change(piece) for piece in self.pieces))

    def as_expression(self) -> Expr:
        if not self.breakpoints:
            return self.pieces[0]
        conditions = [sp.Le(self.variable, breakpoint, evaluate=False) for breakpoint in self.breakpoints]
        return sp.Piecewise(*zip(self.pieces, [*conditions, True], strict=True), evaluate=False)


def split_into_pieces(expression: Expr, variable: Symbol) -> PiecewiseFunction:
    """A formula with switches, as pieces. The order of its breakpoints must not depend on the parameters."""
    return PiecewiseFunction.joining(variable, branches_of(expression, variable, order=sign_of))


def branches_of(
    expression: Expr, variable: Symbol, lower: Expr = -sp.oo, upper: Expr = sp.oo, order: Order = known_sign
) -> list[Branch]:
    """The formula on each stretch of an interval where it does not switch, from left to right.

    If the order of two breakpoints depends on the parameters, a branch's ends contain a Max or a Min, and the branch
    may be empty for some values.
    """
    branches = []
    for branch in _resolve(_split_products(expression, variable), variable, lower, upper, order):
        branches.append(branch)
        if len(branches) > MAX_PIECES:
            raise InputError(f"{to_text(expression)[:60]} has more than {MAX_PIECES} pieces; use fewer")
    return branches


def value_at(expression: Expr, variable: Symbol, point: Expr) -> Expr:
    """A formula's value at a point. Its switches and powers of 0 are settled first, so that no 0/0 comes of them."""

    def settle(part: Basic) -> Basic:
        if not part.has(variable) or not isinstance(part, (*SWITCHES, sp.Pow)):
            return part
        if part.is_Pow:
            is_zero = known_sign(put_in(part.base, {variable: point})) == 0 and known_sign(part.exp) == 1
            return sp.S.Zero if is_zero else part
        sign = known_sign(put_in(tested_by(part), {variable: point}))
        if sign is None:
            return part
        chosen = _branch(part, sign)
        has_more_to_compare = len(part.args) > 2
        return settle(chosen) if has_more_to_compare else chosen

    settled = expression.replace(lambda part: isinstance(part, (*SWITCHES, sp.Pow)), settle)
    return put_in(settled, {variable: point})


def derivative_of(piece: Expr, variable: Symbol) -> Expr:
    """The derivative of a smooth piece, with that of u^a as a·u^(a - 1)·u'.

    SymPy's own writes the derivative of (-w)^(3/2) as a quotient by w, which is 0/0 at the kink.
    """
    masks = {}
    for power in parts_of(piece, sp.Pow):
        if power.base.has(variable) and not power.exp.is_Integer and not power.exp.has(variable):
            masks[power] = sp.Dummy()
    masked = piece.xreplace(masks)
    terms = [derivative(masked, variable)]
    for power, mask in masks.items():
        base, exponent = power.args
        terms.append(derivative(masked, mask) * exponent * base ** (exponent - 1) * derivative_of(base, variable))
    return sp.Add(*terms).xreplace({mask: power for power, mask in masks.items()})


def tested_by(switch: Basic) -> Expr:
    """The quantity whose sign a switch tests: its one argument, or the difference of its first two."""
    first, *others = switch.args
    second = others[0] if others else sp.S.Zero
    return first - second


def _split_products(expression: Expr, variable: Symbol) -> Expr:
    """The formula with sign(a·b) as sign(a)·sign(b), and step(a·b) as step(a)·step(b) + step(-a)·step(-b).

    This is done where b depends on the variable and the constant a has an unknown sign. The switches in b can then be
    resolved without that sign.
    """

    def is_product(part: Basic) -> bool:
        if not isinstance(part, step | sp.sign) or not part.args[0].is_Mul or not part.has(variable):
            return False
        a, _ = part.args[0].as_independent(variable, as_Add=False)
        return known_sign(a) is None

    def split(call: Expr) -> Expr:
        a, b = call.args[0].as_independent(variable, as_Add=False)
        if isinstance(call, step):
            return step(a) * step(b) + step(-a) * step(-b)
        return sp.sign(a) * sp.sign(b)

    return expression.replace(is_product, split)


def _resolve(expression: Expr, variable: Symbol, lower: Expr, upper: Expr, order: Order) -> Iterator[Branch]:
    """The branches of a formula on an interval, found by splitting at its innermost switch and then at the others."""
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
    """A piece as plain +∞ if that is one of its terms, and multiplied out if it is a polynomial with no parameter."""
    if any(term is sp.oo for term in sp.Add.make_args(piece)):
        return sp.oo
    if piece.free_symbols == {variable} and piece.is_polynomial(variable):
        return sp.expand(piece)
    return piece


def _clamp(point: Expr, lower: Expr, upper: Expr, order: Order) -> Expr:
    """The point of an interval that is nearest to this point. It is a Max or a Min if their order is unknown."""
    above = order(point - lower)
    below = order(upper - point)
    if above in (0, -1):
        return lower
    if below in (0, -1):
        return upper
    if above is None:
        point = sp.Max(sealed(point), sealed(lower), evaluate=False)
    if below is None:
        point = sp.Min(sealed(point), sealed(upper), evaluate=False)
    return point


def _sign_changes(switch: Basic, variable: Symbol) -> tuple[list[Expr], list[int]]:
    """The roots of the quantity a·x² + b·x + c that a switch tests, in order, and its sign on each side of them."""
    tested = tested_by(switch)
    if is_unbounded(tested):
        return [], [sign_of(tested)]
    a, b, c = _quadratic_coefficients(tested, variable)
    leading = next((value for value in (a, b, c) if known_sign(value) != 0), c)
    sign = sign_of(leading)  # the sign far to the right
    if known_sign(a) == 0:
        if known_sign(b) == 0:
            return [], [sign]
        return [sp.expand(sp.cancel(-c / b))], [-sign, sign]
    discriminant = sp.factor(b**2 - 4 * a * c)
    if sign_of(discriminant) < 0:
        return [], [sign]
    spread = sealed(guarded(sp.Pow, discriminant, sp.S.Half))
    roots = [sp.expand((-b + side * spread) / (2 * a)) for side in (-sign, sign)]
    return roots, [sign, -sign, sign]


def _quadratic_coefficients(tested: Expr, variable: Symbol) -> list[Expr]:
    """The a, b and c of a·x² + b·x + c. Any other formula is refused."""
    slope = tested.diff(variable)
    if not tested.is_polynomial(variable) or sp.expand(slope.diff(variable, 2)) != 0:
        raise InputError(f"cannot find where {to_text(tested)} changes sign; keep it quadratic in {variable}")
    return [part.xreplace({variable: sp.S.Zero}) for part in (slope.diff(variable) / 2, slope, tested)]


def _branch(switch: Basic, sign: int) -> Basic:
    """What a switch equals where the quantity that it tests has this sign."""
    if isinstance(switch, sp.Max | sp.Min):
        first, second, *others = switch.args
        first_wins = sign > 0 if isinstance(switch, sp.Max) else sign <= 0
        return switch.func(first if first_wins else second, *others)
    if isinstance(switch, sp.Abs):
        return sign * switch.args[0]
    if isinstance(switch, Relational):
        return switch.func(sp.Integer(sign), 0)
    return switch.func(sp.Integer(sign))
