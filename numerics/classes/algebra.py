"""Evaluating a SymPy formula in matrices with NumPy.

A linear classifier for K classes has K scores for each sample, so the fixed-point equations of its high-dimensional
limit have K×K matrices as unknowns. Their solvers call `evaluate` for the value of each side, and for the error rates.
To serve every K, the equations are derived with symbols that do not commute, which stand for vectors and matrices. The
project's formula compiler handles only scalars, so these formulas are evaluated by walking their trees. A matrix is the
last two axes of an array, so any leading axes evaluate a whole batch, such as all the nodes of a quadrature.
"""

from collections.abc import Callable, Mapping
from functools import reduce
from operator import add, mul
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from sympy import Expr

from derive.calculus.matrices import Trace, Transposed
from numerics.classes import batches

Known = dict[Expr, Any]
"""The values of symbols, and of any other parts of a formula. A part that commutes is a number, or an array of them."""


class _Operations(NamedTuple):
    product: Callable[[Any, Any], Any]
    inverse: Callable[[Any], Any]


_BY_LAPACK = _Operations(np.matmul, np.linalg.inv)
_BY_ENTRIES = _Operations(batches.product, batches.inverse)


def evaluate(formula: Expr, known: Mapping[Expr, Any]) -> Any:
    """A formula's value, from the `known` values of its symbols."""
    return _value(formula, dict(known), _BY_LAPACK)


def evaluate_batch(formula: Expr, known: Mapping[Expr, Any]) -> Any:
    """The same, in the way that is faster for a large batch of matrices with up to three rows."""
    return _value(formula, dict(known), _BY_ENTRIES)


def _value(formula: Expr, known: Known, operations: _Operations) -> Any:
    """A formula's value. It is added to those `known`, so that a part which recurs is computed once."""
    value = known.get(formula)
    if value is None:
        parts = [_value(part, known, operations) for part in formula.args]
        value = known[formula] = _from_parts(formula, parts, operations)
    return value


def _from_parts(formula: Expr, parts: list[Any], operations: _Operations) -> Any:
    if formula.is_Rational:
        return formula.p / formula.q
    if formula.is_Add:
        return reduce(add, parts)
    if formula.is_Mul:
        # SymPy puts the factors that commute first, and keeps the others in order.
        count = len([part for part in formula.args if part.is_commutative])
        factors = parts[:count]
        if matrices := parts[count:]:
            factors.append(reduce(operations.product, matrices))
        return reduce(mul, factors)
    if formula.is_Pow:
        base, exponent = parts
        if formula.is_commutative:
            return np.power(base, exponent)
        factor = operations.inverse(base) if exponent < 0 else base
        return reduce(operations.product, [factor] * abs(int(exponent)))
    if isinstance(formula, Transposed):
        return np.swapaxes(parts[0], -1, -2)
    if isinstance(formula, Trace):
        return np.trace(parts[0], axis1=-2, axis2=-1)
    if isinstance(formula, sp.log):
        return np.log(parts[0])
    raise NotImplementedError(f"{formula} has no value")
