"""A formula in matrices, at arrays whose last two axes are the matrices'."""

from collections.abc import Mapping
from functools import reduce
from typing import Any

import numpy as np
from sympy import Expr

from derive.classes.equations import Transposed


def evaluate(formula: Expr, known: Mapping[Expr, Any]) -> Any:
    """What commutes is a number, or an array of them."""
    if formula in known:
        return known[formula]
    if formula.is_Rational:
        return float(formula)
    parts = [evaluate(part, known) for part in formula.args]
    if isinstance(formula, Transposed):
        return np.swapaxes(parts[0], -1, -2)
    if formula.is_Add:
        return sum(parts)
    if formula.is_Pow:
        return parts[0] ** parts[1] if formula.is_commutative else np.linalg.matrix_power(parts[0], int(formula.exp))
    count = sum(bool(part.is_commutative) for part in formula.args)
    return reduce(np.multiply, parts[:count], reduce(np.matmul, parts[count:]) if parts[count:] else 1)


def in_turn(formulas: Mapping[Any, Expr], known: Mapping[Expr, Any]) -> dict[Expr, Any]:
    """With each formula's value added, for the use of the later ones."""
    found = dict(known)
    for name, formula in formulas.items():
        found[name] = evaluate(formula, found)
    return found
