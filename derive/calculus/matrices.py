"""Vectors and matrices of any size as SymPy's non-commutative symbols, and gradients in them.

With K classes, the unknowns of a model's limit are matrices. Its equations say that one scalar function, the potential,
has the gradient 0 in each of them, and `pulled_back` takes those gradients by the chain rule, for every K at once. A
commutative formula is a 1×1 matrix, so every function here serves plain numbers too.
"""

from collections.abc import Mapping

import sympy as sp
from sympy import Expr, Symbol

from derive.formulas.operators import Operator
from derive.formulas.quick import derivative


def matrix(name: str) -> Symbol:
    """A symbol for a column vector or a matrix."""
    return Symbol(name, commutative=False)


def symmetric_matrix(name: str) -> Symbol:
    """A symbol for a matrix that is its own transpose."""
    return Symbol(name, commutative=False, hermitian=True)


IDENTITY = symmetric_matrix("I")


class MatrixOperator(Operator):
    """A function that is never evaluated, and whose value is a vector or a matrix."""

    is_commutative = False
    is_real = None  # type: ignore[assignment]


class Transposed(MatrixOperator, text="{0}'", latex=r"{0}^{{\top}}"):
    """The transpose of a symbol. `transposed` takes that of a formula."""


class Trace(Operator, text="tr({0})", latex=r"\operatorname{{tr}}\!\left({0}\right)"):
    """The trace of a square matrix. That of a number is the number."""

    is_commutative = True

    @classmethod
    def eval(cls, argument: Expr) -> Expr | None:
        return argument if argument.is_commutative else None


def transposed(formula: Expr) -> Expr:
    """The transpose, carried down to the symbols."""
    if formula.is_commutative or (formula.is_Symbol and formula.is_hermitian):
        return formula
    if isinstance(formula, Transposed):
        return formula.args[0]
    if formula.is_Add:
        return sp.Add(*map(transposed, formula.args))
    if formula.is_Mul:
        return sp.Mul(*map(transposed, reversed(formula.args)))
    if formula.is_Pow:
        return transposed(formula.base) ** formula.exp
    return Transposed(formula)


def rewritten(formula: Expr, values: Mapping[Symbol, Expr]) -> Expr:
    """The formula with values put in for symbols, and for their transposes."""
    transposes = {Transposed(symbol): transposed(value) for symbol, value in values.items()}
    return formula.xreplace({**transposes, **values})


def outer_square(vector: Expr) -> Expr:
    """The matrix v·vᵀ."""
    return vector * transposed(vector)


def pulled_back(slope: Expr, formula: Expr, direction: Symbol) -> Expr:
    """The chain rule: the gradient in `direction` of f(formula), where f has the gradient `slope`.

    `direction` is the symbol to differentiate in. With the slope S, the gradient in X is Aᵀ·S·Bᵀ for the formula A·X·B,
    it is Sᵀ for Xᵀ, and it is -X⁻ᵀ·S·X⁻ᵀ for X⁻¹. Each rule hands its result inwards as the slope of the next.

    The entries of a symmetric matrix are treated as if they varied independently. That gives the right gradient
    whenever the result is itself symmetric.
    """
    if not formula.has(direction):
        return sp.S.Zero
    if formula.is_commutative and direction.is_commutative and not formula.has(Trace):
        return slope * derivative(formula, direction)
    if direction.is_commutative:
        raise NotImplementedError(f"the gradient of the matrix formula {formula} in the number {direction}")
    if formula == direction:
        return slope
    if formula.is_Add:
        return sp.Add(*(pulled_back(slope, term, direction) for term in formula.args))
    if formula.is_Mul:
        return _through_product(slope, formula.args, direction)
    if isinstance(formula, Transposed):
        return pulled_back(transposed(slope), formula.args[0], direction)
    if isinstance(formula, Trace):
        return pulled_back(slope, formula.args[0], direction)
    if formula.is_Pow and formula.exp == -1:
        inverse = transposed(formula)
        return pulled_back(-inverse * slope * inverse, formula.base, direction)
    if formula.is_Pow and formula.exp.is_Integer:
        factor = formula.base ** sp.sign(formula.exp)
        return _through_product(slope, (factor,) * abs(int(formula.exp)), direction)
    raise NotImplementedError(f"the gradient of {formula} in the matrix {direction}")


def _through_product(slope: Expr, factors: tuple[Expr, ...], direction: Symbol) -> Expr:
    """In the product A·X·B, the factor X has the gradient Aᵀ·slope·Bᵀ."""
    total = sp.S.Zero
    for place, factor in enumerate(factors):
        before = sp.Mul(*factors[:place])
        after = sp.Mul(*factors[place + 1 :])
        if factor.is_commutative and factor.has(direction) and not (before * after).is_commutative:
            raise NotImplementedError(f"the gradient in {direction} of the number {factor} times a matrix")
        total += pulled_back(transposed(before) * slope * transposed(after), factor, direction)
    return total
