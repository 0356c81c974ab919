"""Two checks that an estimator's cost is convex in its weights w, where a convex loss and penalty are not enough.

- The loss may depend on the norm r of the weights beside the margin or residual t, as in the adversarial loss
  softplus(eps·r - t). Since r is convex in w, it is enough that the loss is jointly convex in (t, r) and rises with r.
- An outer function may be applied to the total loss L, as in the square-root lasso. It is enough that this function
  rises and is convex, or that it turns a sum of powers into a norm.

The reader of model files calls both. Each raises `InputError` unless its condition is shown for all parameters. A loss
comes as a `Convex`: smooth pieces in t, each on an interval between two breakpoints, which are already known to make a
convex function of t.
"""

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
    """Refuse a loss unless it is convex in t and the `NORM` together, and does not fall as the norm grows."""
    t = loss.function.variable
    breakpoints = loss.function.breakpoints
    # The formulas that must not be negative. A breakpoint b(r) must be linear in the norm r, which is -b''(r)² ≥ 0.
    needs = [-(point.diff(NORM, 2) ** 2) for point in breakpoints]
    has_bent_breakpoint = any(switch.has(NORM) for switch in sp.Tuple(*breakpoints).atoms(*SWITCHES))
    for lower, upper, piece in loss.function.branches():
        if piece is sp.oo:  # the range where the loss is finite must shrink as the norm grows
            needs.append(-lower.diff(NORM) if upper is sp.oo else upper.diff(NORM))
            continue
        # The piece is convex in t already, so its Hessian needs only these two checks.
        curvature = piece.diff(NORM, 2)
        determinant = curvature * piece.diff(t, 2) - piece.diff(t, NORM) ** 2
        if is_zero(term_of(determinant)):
            determinant = sp.S.Zero
        for need in (piece.diff(NORM), curvature, determinant, *_at_joints(piece, NORM)):
            needs.append(need.xreplace({t: somewhere_between(lower, upper)}))
    if has_bent_breakpoint or not all(map(is_nonnegative, needs)):
        raise InputError(
            "it is not shown to be convex in t and norm(w) together, and to rise with norm(w); "
            "use a rising convex function of eps*norm(w) - t, or of |t| + eps*norm(w)"
        )


def _at_joints(formula: Expr, variable: Symbol) -> list[Expr]:
    """Formulas that are all ≥ 0 if the function is continuous, and its slope does not fall, where its pieces meet.

    Derivatives that are taken piece by piece would miss both faults.
    """
    needs = []
    for point, left, right in split_into_pieces(formula, variable).joints():
        jump = sp.expand(value_at(right - left, variable, point))
        bend = sp.expand(value_at((right - left).diff(variable), variable, point))
        needs += [jump, -jump, bend]
    return needs


def require_convex_outer(outer: Expr, total: Symbol, losses: list[Convex]) -> None:
    """Refuse an `outer` function of the `total` loss L unless it is shown to keep the sum of these losses convex.

    A rising convex function g always does. A concave one can too, if each piece of the losses is a power of one degree
    k. Then L = N^k, where N is a norm of the residuals, and the second derivative of g(N^k) in N has the sign of

        θ - 1/k,  where θ = 1 + L·g''(L)/g'(L) is the `exponent`.

    For g = √L and squared residuals, θ = 1/2 = 1/k.
    """
    slope = outer.diff(total)
    if known_sign(slope) != 1:
        raise InputError("it must rise with L; use a function such as sqrt(L)")
    if not all(map(is_nonnegative, _at_joints(outer, total))):
        raise InputError("it jumps or bends down where two pieces meet; use a convex function, or sqrt(L) of squares")
    if not all(is_nonnegative(piece) for loss in losses for piece in _values(loss)):
        raise InputError("it needs a loss that is shown never to be negative; add a constant to the loss")
    if is_nonnegative(slope.diff(total)):
        return
    degrees = {degree for loss in losses for degree in _degrees(loss)}
    exponent = sp.simplify(total * slope.diff(total) / slope + 1)
    if len(degrees) == 1:
        (degree,) = degrees
        if degree.is_positive and is_nonnegative(exponent - 1 / degree):
            return
    raise InputError("the whole cost is not shown to be convex; use a convex function, or sqrt(L) of squares")


def _values(loss: Convex) -> list[Expr]:
    """Each piece of a loss, with t written in a new symbol that confines it to the piece's interval."""
    t = loss.function.variable
    return [
        sp.factor(piece).xreplace({t: somewhere_between(lower, upper)})
        for lower, upper, piece in loss.function.branches()
    ]


def _degrees(loss: Convex) -> list[Expr]:
    """For each piece of a loss that is not 0: k if it is c·(a + b·t)^k, and otherwise nan."""
    t = loss.function.variable
    degrees = []
    for piece in loss.function.pieces:
        if piece == 0:
            continue
        if not piece.has(t):
            degrees.append(sp.nan)
            continue
        inverse = sp.simplify((piece / piece.diff(t)).diff(t))  # (f/f')' is 1/k for such a power
        if inverse.has(t, NORM) or inverse == 0:
            degrees.append(sp.nan)
        else:
            degrees.append(1 / inverse)
    return degrees
