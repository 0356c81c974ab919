"""Equations that stay equations.

SymPy turns `Eq(a, b)` into True or False whenever it can decide it, also after a substitution. A model must keep both
sides, to print them and to solve them, so its equations are built and rewritten by these functions.
"""

from collections.abc import Mapping

import sympy as sp
from sympy import Basic, Expr

from derive.formulas.trees import put_in


def equation(left: Expr, right: Expr) -> sp.Eq:
    """left = right, which SymPy does not try to decide."""
    return sp.Eq(left, right, evaluate=False)


def substitute(formula: Basic, values: Mapping[Expr, Expr]) -> Basic:
    """Replace symbols, keeping an equation an equation."""
    if isinstance(formula, sp.Eq):
        return equation(put_in(formula.lhs, values), put_in(formula.rhs, values))
    return put_in(formula, values)


def log_ratio(unknown: Expr, update: Expr) -> Expr:
    """log(unknown) - log(update): the residual of a positive unknown's equation. SymPy is not asked to simplify it."""
    return sp.log(unknown, evaluate=False) - sp.log(update, evaluate=bool(update.is_Rational))
