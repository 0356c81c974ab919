"""Poisson's law, for responses that are counts, and the mean of a formula over it.

A polynomial in the count has a closed form, from the moments. So has a formula that is a polynomial from some count on,
such as |k - 2|. Any other mean is left for the numerical code as a sum over the counts. That sum is stored as a
Gaussian integral: for a standard normal z, the Poisson quantile `Count(z, mean)` at Φ(z) is a draw from the law.
"""

import sympy as sp
from sympy import Expr, Symbol
from sympy.functions.combinatorial.numbers import stirling

from derive.calculus.families import Integrated, require_positive
from derive.calculus.piecewise import SWITCHES, branches_of
from derive.errors import InputError
from derive.formulas.integral import gaussian_integral, is_unbounded
from derive.formulas.listed import Count
from derive.formulas.trees import put_in

LOG_FACTORIAL = Symbol("log_factorial", real=True)
"""Stands for log(k!) at the count k. The numerical code supplies its value."""

_MOST_FIRST_COUNTS = 30  # each adds a term to a closed form


class Poisson(Integrated, text="poisson({0})", latex=r"\operatorname{{Poisson}}\!\left({0}\right)"):
    """Poisson's law with a given mean. Its atoms are the whole numbers from 0 on."""

    @property
    def has_density(self) -> bool:
        return False

    def check(self) -> None:
        require_positive("mean", self.args[0])

    def chance(self, count: Symbol) -> Expr:
        """The probability of a count. It is written with `LOG_FACTORIAL`, since the factorial itself overflows."""
        (mean,) = self.args
        return sp.exp(count * sp.log(mean) - mean - LOG_FACTORIAL)

    @property
    def least(self) -> Expr:
        return sp.S.Zero

    def moment(self, order: int) -> Expr:
        """Σ S(order, k)·mean^k, for the Stirling numbers S of the second kind."""
        (mean,) = self.args
        return sp.Add(*(stirling(order, k) * mean**k for k in range(order + 1)))

    def of_normal(self, normal: Symbol) -> tuple[Expr, Expr]:
        """The count as a function of a standard normal, and the importance weight 1, since that draw is exact."""
        return Count(normal, self.args[0]), sp.S.One

    def average(self, formula: Expr, drawn: Symbol) -> Expr:
        """The mean of a formula in the count `drawn`. Counts are summed over, so a kink needs no special care."""
        if formula.is_polynomial(drawn):
            return super().average(formula, drawn)
        closed = self._by_first_counts(formula, drawn)
        if closed is not None:
            return closed
        normal = sp.Dummy(real=True)
        count, _ = self.of_normal(normal)
        summand = formula.xreplace({drawn: count})
        return gaussian_integral(summand, normal, sp.S.One, normal, -sp.oo, sp.oo)

    def _by_first_counts(self, formula: Expr, drawn: Symbol) -> Expr | None:
        """The mean of a formula that is a polynomial from some count on, and None for any other.

        If the formula f equals the polynomial P for all counts above n, then

            E f = E P + Σ over k ≤ n of (f(k) - P(k))·Pr(count = k).

        P is the formula of the `last` piece of f, and n is the whole part of that piece's lower end.
        """
        switches = (part for part in formula.atoms(*SWITCHES) if part.has(drawn))
        if any(part.free_symbols != {drawn} for part in switches):
            return None
        try:
            last = branches_of(formula, drawn, sp.S.Zero)[-1]
        except InputError:
            return None
        if not last.lower.is_Rational or last.lower > _MOST_FIRST_COUNTS:
            return None
        if not last.formula.is_polynomial(drawn) or is_unbounded(last.formula):
            return None
        (mean,) = self.args
        total = super().average(last.formula, drawn)
        for count in map(sp.Integer, range(int(last.lower) + 1)):
            correction = put_in(formula, {drawn: count}) - put_in(last.formula, {drawn: count})
            total += correction * sp.exp(-mean) * mean**count / sp.factorial(count)
        return total
