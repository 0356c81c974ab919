"""Proves that a formula is defined at values that are known only as balls: a midpoint with an error radius.

A user may ask for any formula in a model's results, such as log(error), and the results are known only to within their
numerical errors. Simplifying the formula can hide a division by 0, so its value is reported only if this test passes.

The formula is a `Term`, a tree of operations as the user wrote them, so that x/x still needs x ≠ 0. A formula exists if
its conditions hold, such as a positive argument for each logarithm and no zero denominator. `derive/terms/existence.py`
lists those conditions. Here each is tested by interval arithmetic, so False means only that existence was not proved.
"""

from collections.abc import Mapping

from flint import arb

from derive.terms.algebra import Simplifier
from derive.terms.balls import enclose, signs_of_ball
from derive.terms.existence import Existence
from derive.terms.identities import truth
from derive.terms.term import Term


def exists_on(term: Term, balls: Mapping[Term, arb]) -> bool:
    """Whether a formula is proved to exist wherever its symbols are in their balls."""

    def is_met(need: Term) -> bool:
        """A condition asks that a subformula be finite, or that its sign be among the signs in `need.value`."""
        ball = enclose(need.args[0], balls)
        if need.op == "finite":
            return bool(ball.is_finite())
        return bool(signs_of_ball(ball) <= need.value)

    return bool(truth(Existence(Simplifier()).of(term), is_met))
