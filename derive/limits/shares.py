"""The shares of a law's components that can be 0 inside the parameters' domains, as a^2 can."""

from collections.abc import Iterable

import sympy as sp
from sympy import Expr

from derive.calculus.atoms import is_random
from derive.calculus.signs import known_sign
from derive.formulas.declared import Declared
from derive.problems import symbols as s


def vanishing_shares(shares: Iterable[Expr]) -> set[Expr]:
    """The shares that some values of the parameters may make 0. What rests on their components fails there."""
    fixed = map(_fixed_factor, shares)
    return {share for share in fixed if share.has(Declared) and known_sign(share) is None}


def _fixed_factor(share: Expr) -> Expr:
    """The factor of a share that is the same for every sample or feature, as a^2 is of a^2*Phi(u)."""
    if not _varies(share):
        return share
    factors = sp.Mul.make_args(sp.factor_terms(share))
    return sp.Mul(*(factor for factor in factors if not _varies(factor)))


def _varies(formula: Expr) -> bool:
    return is_random(formula) or bool(formula.has(s.Lambda))
