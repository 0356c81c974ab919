"""The shares of a mixture law's components that can be 0 for some allowed values of the parameters.

A law such as a^2*cauchy(0, 1) + (1 - a^2)*normal(0, 1) loses a component at a = 0. The derivation keeps a as a symbol,
and its result may rest on that component, which can make a mean infinite or put samples on a kink of the loss. So the
model lists each such share among the formulas that must be positive. Where one is 0, the model is derived again with
the parameter's value in place of its symbol.
"""

from collections.abc import Iterable

import sympy as sp
from sympy import Expr

from derive.calculus.atoms import is_random
from derive.calculus.signs import known_sign
from derive.formulas.declared import Declared
from derive.problems import symbols as s


def vanishing_shares(shares: Iterable[Expr]) -> set[Expr]:
    """The shares that depend on a user's parameter (`Declared`), and have no known sign over its domain."""
    fixed = map(_fixed_factor, shares)
    return {share for share in fixed if share.has(Declared) and known_sign(share) is None}


def _fixed_factor(share: Expr) -> Expr:
    """The factor of a share that is the same for every sample or feature, as a^2 is of a^2*Phi(u)."""
    if not _varies(share):
        return share
    factors = sp.Mul.make_args(sp.factor_terms(share))
    return sp.Mul(*(factor for factor in factors if not _varies(factor)))


def _varies(formula: Expr) -> bool:
    """Whether a formula changes from sample to sample, or from feature to feature."""
    return is_random(formula) or bool(formula.has(s.Lambda))
