"""An equation without the factors that its sides have in common, for printing.

Only a factor that cannot be 0 is cancelled, so the roots stay the same. For example, δ·(a - b)/c = 0 becomes a - b = 0
if δ is positive.
"""

from itertools import product

import sympy as sp
from sympy import Expr

from derive.calculus.signs import known_sign
from derive.formulas.declared import Declared
from derive.formulas.integral import GaussianIntegral
from derive.formulas.operators import Operator
from derive.formulas.quick import length
from derive.formulas.trees import put_in
from derive.model.equations import equation

# In operations. Looking for the sign of a longer formula can take minutes.
_LONGEST_SIGNED = 40


def plain_sign(formula: Expr) -> int | None:
    """The sign of a short formula with no integral or mean in it, where that is known. Printing needs no more."""
    if formula.has(GaussianIntegral, Operator) or length(formula) > _LONGEST_SIGNED:
        return None
    return known_sign(formula)


def is_never_zero(formula: Expr) -> bool:
    """Whether a formula has a plain sign, at the closed ends of its parameters' domains too."""
    declared = list(formula.atoms(Declared))
    corners = product(*((each, *each.closed_ends()) for each in declared))
    return all(plain_sign(put_in(formula, dict(zip(declared, corner, strict=True)))) for corner in corners)


def _common_factors(terms: list[Expr]) -> Expr:
    """The product of the factors that every term has, and that cannot be 0."""
    first, *others = (set(sp.Mul.make_args(term)) for term in terms)
    shared = first.intersection(*others) - {sp.S.NegativeOne}
    return sp.Mul(*(each for each in shared if (each.is_Pow and each.exp.is_negative) or is_never_zero(each)))


def cancelled(stated: sp.Eq) -> sp.Eq:
    """The equation with its common factors cancelled. One that gives a symbol's value is left as it is."""
    if stated.lhs.is_Atom and stated.lhs != 0 and not stated.rhs.has(stated.lhs):
        return stated
    for _ in range(2):  # once the factors of a product are gone, the terms of the sum in it may share more
        sides = [sp.Add.make_args(side) if side != 0 else () for side in stated.args]
        if not any(sides):
            break
        common = _common_factors([term for side in sides for term in side])
        left, right = (sp.Add(*(term / common for term in side)) for side in sides)
        if not (left.is_number and right.is_number):
            stated = equation(left, right)
    return stated
