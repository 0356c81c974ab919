"""Integrals against a Gaussian weight."""

from typing import Any

import sympy as sp
from sympy import Expr, Symbol

from derive.formulas.listed import Count, Pick
from derive.formulas.special import phi


class Bound(Symbol):
    """A variable of integration. Its name says how deeply integrals nest below it, so equal integrals compare equal."""

    __slots__ = ()
    operation = "variable"

    @property
    def depth(self) -> int:
        return int(self.name[1:] or 1)


class GaussianIntegral(sp.Function):
    """∫ factor · φ(position) dz from lower to upper, where the position's slope in z is at least 1/scale.

    That slope is what bounds the tails, and `sympy.Integral` has no place for it. `doit` gives the SymPy one.
    """

    operation = "integral"
    nargs = 6
    is_real = True
    is_number = False

    @classmethod
    def eval(cls, factor: Expr, position: Expr, scale: Expr, z: Bound, lower: Expr, upper: Expr) -> Expr | None:
        return sp.S.Zero if factor == 0 or lower == upper else None

    @property
    def integrand(self) -> Expr:
        return self.args[0] * phi(self.args[1])

    @property
    def variable(self) -> Bound:
        z: Bound = self.args[3]
        return z

    @property
    def free_symbols(self) -> set[Symbol]:
        return set().union(*(argument.free_symbols for argument in self.args)) - {self.variable}

    def as_integral(self) -> Expr:
        return sp.Integral(self.integrand, self.args[3:])

    def doit(self, **hints: Any) -> Expr:
        return self.func(*(argument.doit(**hints) for argument in self.args)).replace(
            lambda part: isinstance(part, GaussianIntegral), GaussianIntegral.as_integral
        )

    def _eval_derivative(self, symbol: Symbol) -> Expr:
        factor, position, scale, z, lower, upper = self.args
        inside = factor.diff(symbol) - factor * position * position.diff(symbol)
        moving = ((side, end) for side, end in ((-1, lower), (1, upper)) if end.has(symbol))
        edges = (side * self.integrand.xreplace({z: end}) * end.diff(symbol) for side, end in moving)
        return sp.Add(self.func(inside, position, scale, z, lower, upper), *edges)

    def _eval_evalf(self, prec: int) -> Expr | None:
        return None if self.free_symbols else self.doit()._evalf(prec)

    def _eval_is_extended_positive(self) -> bool | None:
        return (self.is_over_list and self.args[0].is_positive) or None

    def _eval_is_extended_nonnegative(self) -> bool | None:
        return (self.is_over_list and self.args[0].is_nonnegative) or None

    @property
    def is_over_list(self) -> bool:
        return any(pick.args[0] == self.variable for pick in self.args[0].atoms(Pick))

    @property
    def rate(self) -> Expr | None:
        """That of the counts, if it is a mean over them."""
        return next((count.args[1] for count in self.args[0].atoms(Count) if count.args[0] == self.variable), None)

    def _sympystr(self, printer: Any) -> str:
        if self.rate is not None:
            return f"mean_k({printer._print(self.args[0])}, k ~ poisson({printer._print(self.rate)}))"
        if self.is_over_list:
            return f"mean_k({printer._print(self.args[0])})"
        return "integral({}, {}, {}, {})".format(*map(printer._print, (self.integrand, *self.args[3:])))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        body, z, lower, upper = map(printer._print, (self.integrand, *self.args[3:]))
        written = rf"\int_{{{lower}}}^{{{upper}}} {body}\, d{z}"
        if self.is_over_list:
            written = rf"\operatorname*{{mean}}_{{k}}\left[{printer._print(self.args[0])}\right]"
        if self.rate is not None:
            law = rf"k \sim \operatorname{{Poisson}}({printer._print(self.rate)})"
            written = rf"\mathbb{{E}}_{{{law}}}\left[{printer._print(self.args[0])}\right]"
        return written if exp is None else rf"\left({written}\right)^{{{exp}}}"


def is_unbounded(formula: Expr) -> bool:
    """Whether it holds an infinity other than as a limit of integration."""
    return bool(formula.xreplace({x: sp.Dummy() for x in formula.atoms(GaussianIntegral)}).has(sp.oo, -sp.oo, sp.zoo))


def dimension_of(formula: sp.Basic) -> int:
    """How deeply its integrals nest: 0 for a closed form."""
    return max((integral.variable.depth for integral in formula.atoms(GaussianIntegral)), default=0)


def gaussian_integral(factor: Expr, position: Expr, scale: Expr, variable: Symbol, lower: Expr, upper: Expr) -> Expr:
    """The integral, with constant factors in front."""
    constant, factor = factor.as_independent(variable, as_Add=False)
    depth = 1 + dimension_of(factor)
    z = Bound("z" if depth == 1 else f"z{depth}", real=True)
    return constant * GaussianIntegral(
        *(part.xreplace({variable: z}) for part in (factor, position)), scale, z, lower, upper
    )
