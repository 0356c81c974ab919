"""Poisson's law."""

import sympy as sp
from sympy import Expr, Symbol
from sympy.functions.combinatorial.numbers import stirling

from derive.calculus.families import Integrated, require_positive
from derive.formulas.integral import gaussian_integral
from derive.formulas.listed import Count

LOG_FACTORIAL = Symbol("log_factorial", real=True)


class Poisson(Integrated, text="poisson({0})", latex=r"\operatorname{{Poisson}}\!\left({0}\right)"):
    """With a mean."""

    def check(self) -> None:
        require_positive("mean", self.args[0])

    def chance(self, count: Symbol) -> Expr:
        """With the count's `LOG_FACTORIAL`, since the factorial itself overflows."""
        return sp.exp(count * sp.log(self.args[0]) - self.args[0] - LOG_FACTORIAL)

    @property
    def least(self) -> Expr:
        return sp.S.Zero

    def moment(self, order: int) -> Expr:
        return sp.Add(*(stirling(order, k) * self.args[0] ** k for k in range(order + 1)))

    def of_normal(self, normal: Symbol) -> tuple[Expr, Expr]:
        return Count(normal, self.args[0]), sp.S.One

    def average(self, formula: Expr, drawn: Symbol) -> Expr:
        """A count is whole, so a switch in it needs no breakpoint."""
        if formula.is_polynomial(drawn):
            return super().average(formula, drawn)
        normal = sp.Dummy(real=True)
        summand = formula.xreplace({drawn: self.of_normal(normal)[0]})
        return gaussian_integral(summand, normal, sp.S.One, normal, -sp.oo, sp.oo)
