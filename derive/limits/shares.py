"""The shares of a law's components that can be 0 inside the parameters' domains, as a^2 can."""

from collections.abc import Iterable

from sympy import Expr

from derive.calculus.atoms import is_random
from derive.calculus.signs import known_sign
from derive.formulas.declared import Declared
from derive.problems import symbols as s


def vanishing_shares(shares: Iterable[Expr]) -> set[Expr]:
    """The shares that some values of the parameters may make 0. What rests on their components fails there."""
    fixed = (share for share in shares if not is_random(share) and not share.has(s.Lambda))
    return {share for share in fixed if share.has(Declared) and known_sign(share) is None}
