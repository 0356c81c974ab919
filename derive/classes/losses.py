"""The two losses for a classifier of K classes, with their gradients and Hessians found by symbolic differentiation.

For a sample with the K scores s and the label's unit vector e_k, the square loss is ‖e_k - s‖²/2, and the softmax loss
is log Σ exp(s_a) - e_k·s. The equations of the limit need the "force" g, which is the negative gradient, and the
Hessian L. K stays a symbol, so vectors and matrices are SymPy symbols that do not commute, and the chain rule for them
is written out here.
"""

from enum import StrEnum
from functools import cache

import sympy as sp
from sympy import Expr

from derive.calculus.matrices import matrix, rewritten, symmetric_matrix, transposed
from derive.classes import symbols as k
from derive.formulas.operators import Operator
from derive.problems.notation import Dot


class MulticlassLoss(StrEnum):
    """The losses, by their names in a model file."""

    SQUARE = "square"
    SOFTMAX = "softmax"


class Inner(Dot):
    """The dot product of two vectors, which is a number."""

    is_commutative = True

    def _parts(self, printer: sp.printing.printer.Printer, bracket: str) -> list[str]:
        """The two printed vectors, with brackets round a sum unless the notation has its own."""
        parts = super()._parts(printer, bracket)
        if bracket == "[{}]":
            return parts
        return [f"({part})" if vector.is_Add else part for part, vector in zip(parts, self.args, strict=True)]


class _SumOfExponentials(Operator, text="sum_a[exp({0}_a)]", latex=r"\sum_{{a}} e^{{{0}_{{a}}}}"):
    """The sum of the exponentials of a vector's entries."""

    is_commutative = True


_EXPONENTIALS = matrix("exponentials")
_DIAGONAL_EXPONENTIALS = symmetric_matrix("diagonal_exponentials")


def formula_of(loss: MulticlassLoss) -> Expr:
    """The loss, in the scores and the label."""
    if loss is MulticlassLoss.SQUARE:
        return Inner(k.LABEL - k.SCORES, k.LABEL - k.SCORES) / 2
    return sp.log(_SumOfExponentials(k.SCORES)) - Inner(k.LABEL, k.SCORES)


@cache
def force_and_hessian(loss: MulticlassLoss) -> dict[Expr, Expr]:
    """The negative gradient g and the Hessian L, in the scores or in their softmax P. The identity is written 1."""
    gradient = _gradient(formula_of(loss))
    total = _SumOfExponentials(k.SCORES)
    in_softmax = {_EXPONENTIALS: total * k.P, _DIAGONAL_EXPONENTIALS: total * k.DIAGONAL_P}
    return {
        k.g: sp.expand(rewritten(-gradient, in_softmax)),
        k.L: sp.expand(rewritten(_jacobian(gradient), in_softmax)),
    }


def _gradient(number: Expr) -> Expr:
    """The gradient in the scores, by the chain rule through each sum over the classes."""
    total = sp.S.Zero
    for summed in number.atoms(Inner, _SumOfExponentials):
        mask = sp.Dummy()
        slope = number.xreplace({summed: mask}).diff(mask).xreplace({mask: summed})
        if isinstance(summed, _SumOfExponentials):
            total += slope * _EXPONENTIALS
        else:
            left, right = summed.args
            total += slope * (transposed(_jacobian(left)) * right + transposed(_jacobian(right)) * left)
    return total


def _jacobian(vector: Expr) -> Expr:
    """The Jacobian in the scores, of a sum of vectors that each have a number in front."""
    known = {k.LABEL: sp.S.Zero, k.SCORES: sp.S.One, _EXPONENTIALS: _DIAGONAL_EXPONENTIALS}
    total = sp.S.Zero
    for term in sp.Add.make_args(sp.expand(vector)):
        # The factors that commute are numbers, and the one that does not is the vector.
        numbers, (direction,) = term.args_cnc()
        number = sp.Mul(*numbers)
        total += number * known[direction] + direction * transposed(_gradient(number))
    return total
