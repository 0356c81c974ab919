"""Evaluating a SymPy formula in matrices with NumPy.

A linear classifier for K classes has K scores for each sample, so the fixed-point equations of its high-dimensional
limit have K×K matrices as unknowns. Their solvers call `evaluate` for the value of each side, and for the error rates.
To serve every K, the equations are derived with symbols that do not commute, which stand for vectors and matrices. The
project's formula compiler handles only scalars, so these formulas are evaluated by walking their trees. A matrix is the
last two axes of an array, so any leading axes evaluate a whole batch, such as all the nodes of a quadrature.
"""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from sympy import Expr

from derive.calculus.matrices import Trace, Transposed

Known = dict[Expr, Any]
"""The values of symbols, and of any other parts of a formula. A part that commutes is a number, or an array of them."""


def evaluate(formula: Expr, known: Mapping[Expr, Any]) -> Any:
    """A formula's value, from the `known` values of its symbols."""
    if formula in known:
        return known[formula]
    if formula.is_Rational:
        return float(formula)
    parts = [evaluate(part, known) for part in formula.args]
    if isinstance(formula, Transposed):
        return np.swapaxes(parts[0], -1, -2)
    if isinstance(formula, Trace):
        return np.trace(parts[0], axis1=-2, axis2=-1)
    if isinstance(formula, sp.log):
        return np.log(parts[0])
    if formula.is_Add:
        return sum(parts)
    if formula.is_Pow and formula.is_commutative:
        base, exponent = parts
        return base**exponent
    if formula.is_Pow:
        return np.linalg.matrix_power(parts[0], int(formula.exp))
    if not formula.is_Mul:
        raise NotImplementedError(f"{formula} has no value")
    # SymPy puts the factors that commute first, and keeps the others in order.
    count = len([part for part in formula.args if part.is_commutative])
    numbers = parts[:count]
    matrices = parts[count:]
    product = reduce(np.matmul, matrices) if matrices else 1
    return reduce(np.multiply, numbers, product)
