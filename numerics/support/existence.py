"""Whether a typed formula exists at values that are known only as balls."""

from collections.abc import Mapping

from flint import arb

from derive.terms.algebra import Simplifier
from derive.terms.balls import enclose, signs_of_ball
from derive.terms.existence import Existence
from derive.terms.identities import truth
from derive.terms.term import Term


def exists_on(term: Term, balls: Mapping[Term, arb]) -> bool:
    """Whether a term is proved to exist wherever its symbols are in their balls."""

    def is_met(need: Term) -> bool:
        ball = enclose(need.args[0], balls)
        return bool(ball.is_finite() if need.op == "finite" else signs_of_ball(ball) <= need.value)

    return bool(truth(Existence(Simplifier()).of(term), is_met))
