"""Whether a cost stays convex in the weights with their norm in the loss, or a function round its sum."""

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.channel import NORM
from derive.calculus.convex import Convex
from derive.calculus.piecewise import SWITCHES, split_into_pieces, value_at
from derive.calculus.signs import is_nonnegative, known_sign, somewhere_between
from derive.errors import InputError
from derive.formulas.trees import term_of
from derive.terms.identities import is_zero


def require_convex_in_norm(loss: Convex) -> None:
    """It must be convex in t and the norm together, and not fall as the norm grows."""
    t, needs = loss.function.variable, [-(point.diff(NORM, 2) ** 2) for point in loss.function.breakpoints]
    switches = sp.Tuple(*loss.function.breakpoints).atoms(*SWITCHES)
    are_joints_straight = not any(switch.has(NORM) for switch in switches)
    for lower, upper, piece in loss.function.branches():
        if piece is sp.oo:  # the allowed range must shrink as the norm grows
            needs.append(-lower.diff(NORM) if upper is sp.oo else upper.diff(NORM))
            continue
        bend = piece.diff(NORM, 2)
        determinant = bend * piece.diff(t, 2) - piece.diff(t, NORM) ** 2
        own = (piece.diff(NORM), bend, sp.S.Zero if is_zero(term_of(determinant)) else determinant)
        needs += [need.xreplace({t: somewhere_between(lower, upper)}) for need in (*own, *_at_joints(piece, NORM))]
    if not (are_joints_straight and all(map(is_nonnegative, needs))):
        raise InputError(
            "it is not shown to be convex in t and norm(w) together, and to rise with norm(w); "
            "use a rising convex function of eps*norm(w) - t, or of |t| + eps*norm(w)"
        )


def _at_joints(formula: Expr, variable: Symbol) -> list[Expr]:
    """The formulas that are not negative if a function neither jumps nor bends down where its pieces meet.

    Derivatives are taken piece by piece, and show neither.
    """
    needs = []
    for point, left, right in split_into_pieces(formula, variable).joints():
        jump = sp.expand(value_at(right - left, variable, point))
        bend = sp.expand(value_at((right - left).diff(variable), variable, point))
        needs += [jump, -jump, bend]
    return needs


def require_convex_outer(outer: Expr, total: Symbol, losses: list[Convex]) -> None:
    """A rising convex function keeps a sum convex. So does a root of a sum of powers, as in a p-norm."""
    slope = outer.diff(total)
    if known_sign(slope) != 1:
        raise InputError("it must rise with L; use a function such as sqrt(L)")
    if not all(map(is_nonnegative, _at_joints(outer, total))):
        raise InputError("it jumps or bends down where two pieces meet; use a convex function, or sqrt(L) of squares")
    if not all(is_nonnegative(piece) for loss in losses for piece in _values(loss)):
        raise InputError("it needs a loss that is shown never to be negative; add a constant to the loss")
    if is_nonnegative(slope.diff(total)):
        return
    # L^θ of powers of degree k is a norm to the power θk, and a function that is more convex than that is safe too.
    degrees = {degree for loss in losses for degree in _degrees(loss)}
    bend = sp.simplify(total * slope.diff(total) / slope + 1)
    if len(degrees) != 1 or not (degree := degrees.pop()).is_positive or not is_nonnegative(bend - 1 / degree):
        raise InputError("the whole cost is not shown to be convex; use a convex function, or sqrt(L) of squares")


def _values(loss: Convex) -> list[Expr]:
    t = loss.function.variable
    return [
        sp.factor(piece).xreplace({t: somewhere_between(lower, upper)})
        for lower, upper, piece in loss.function.branches()
    ]


def _degrees(loss: Convex) -> list[Expr]:
    """Of each piece that is not 0: k if it is the k-th power of a line, and otherwise nan."""
    t, found = loss.function.variable, []
    for piece in (piece for piece in loss.function.pieces if piece != 0):
        inverse = sp.simplify((piece / piece.diff(t)).diff(t)) if piece.has(t) else sp.nan
        found.append(sp.nan if inverse.has(t, NORM) or inverse == 0 else 1 / inverse)
    return found
