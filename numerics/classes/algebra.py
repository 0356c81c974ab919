"""A formula in matrices, at arrays whose last two axes are the matrices'."""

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
        return parts[0] ** parts[1]
    if formula.is_Pow:
        return np.linalg.matrix_power(parts[0], int(formula.exp))
    if not formula.is_Mul:
        raise NotImplementedError(f"{formula} has no value")
    count = sum(bool(part.is_commutative) for part in formula.args)
    numbers = parts[:count]
    matrices = parts[count:]
    return reduce(np.multiply, numbers, reduce(np.matmul, matrices) if matrices else 1)
