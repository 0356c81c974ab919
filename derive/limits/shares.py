"""Finds the mixing weights of a mixture law that may be 0 for some allowed values of the parameters.

The engine derives an estimator's high-dimensional limit with the parameters kept as symbols. The law of the noise or of
the true weights may be a mixture, and the result can depend on whether a component is present at all. For example,
under the noise a^2*cauchy(0, 1) + (1 - a^2)*normal(0, 1), E[noise²] is infinite for every a ≠ 0, but is 1 at a = 0.

So the derived formulas record such mixing weights, here a^2 and 1 - a^2, as conditions: each must not be 0. At a value
that violates one, the model is derived again with that number in place of the symbol. The code calls a mixing weight a
"share".
"""

from collections.abc import Iterable

import sympy as sp
from sympy import Expr

from derive.calculus.atoms import is_random
from derive.calculus.signs import known_sign
from derive.formulas.declared import Declared
from derive.problems import symbols as s


def vanishing_shares(shares: Iterable[Expr]) -> set[Expr]:
    """The mixing weights that depend on a user's parameter (`Declared`), and are not shown to be positive, or 0."""
    fixed = map(_fixed_factor, shares)
    return {share for share in fixed if share.has(Declared) and known_sign(share) is None}


def _fixed_factor(share: Expr) -> Expr:
    """The factor of a mixing weight that is not random.

    A mixing weight may depend on the sample, as a^2*Phi(u) does on its true score u. Its fixed factor is then a^2.
    """
    if not _varies(share):
        return share
    factors = sp.Mul.make_args(sp.factor_terms(share))
    return sp.Mul(*(factor for factor in factors if not _varies(factor)))


def _varies(formula: Expr) -> bool:
    """Whether a formula is random, or depends on the eigenvalue `Lambda` of a feature's covariance."""
    return is_random(formula) or bool(formula.has(s.Lambda))
