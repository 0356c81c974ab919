"""`GaussianIntegral`: the SymPy form of a mean over a normal variable that has no closed form.

A derivation leaves such integrals in its equations, and `numerics.quadrature` evaluates them. φ is the standard normal
density, so E f(m + s·G) for a standard normal G is the integral of the factor f(z)/s against φ((z - m)/s).

A mean over a list of numbers or over Poisson counts takes the same form, because a law's quantile at Φ(z) is a draw
from that law. The factor then contains that quantile: `Pick` for a list, and `Count` for Poisson's law (see
`derive.formulas.listed`). It is printed as a mean over k, and evaluated as a sum.
"""

from typing import Any

import sympy as sp
from sympy import Expr, Symbol

from derive.formulas.listed import Count, Pick
from derive.formulas.parts import parts_of
from derive.formulas.special import phi


class Bound(Symbol):
    """A variable of integration. Its name says how deeply integrals nest below it, so equal integrals compare equal."""

    __slots__ = ()
    operation = "variable"

    @property
    def depth(self) -> int:
        """1 for an innermost integral, whose variable is z; 2 for one round that, whose variable is z2; and so on."""
        return int(self.name[1:] or 1)


class GaussianIntegral(sp.Function):
    """∫ factor · φ(position) dz from lower to upper, where the position's slope in z is at least 1/scale.

    The arguments are (factor, position, scale, z, lower, upper). For a mean over x ~ N(m, s²), the position is the
    standardised value (x - m)/s and the scale is s. Usually z is x itself. A mean of a function of a prox is instead
    taken over the prox z, because the inverse map x(z) is explicit, and the position is then (x(z) - m)/s.

    The scale tells the integrator how fast the tails decay, and `sympy.Integral` cannot store it. `doit` gives the
    SymPy one.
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
        factor, position, *_ = self.args
        return factor * phi(position)

    @property
    def variable(self) -> Bound:
        z: Bound = self.args[3]
        return z

    @property
    def free_symbols(self) -> set[Symbol]:
        return set().union(*(argument.free_symbols for argument in self.args)) - {self.variable}

    def as_integral(self) -> Expr:
        *_, z, lower, upper = self.args
        return sp.Integral(self.integrand, (z, lower, upper))

    def doit(self, **hints: Any) -> Expr:
        rebuilt = self.func(*(argument.doit(**hints) for argument in self.args))
        return rebuilt.replace(lambda part: isinstance(part, GaussianIntegral), GaussianIntegral.as_integral)

    def _eval_derivative(self, symbol: Symbol) -> Expr:
        """Leibniz's rule, with φ'(x) = -x·φ(x): the derivative under the integral, and a term for each moving end."""
        factor, position, scale, z, lower, upper = self.args
        inside = factor.diff(symbol) - factor * position * position.diff(symbol)
        terms = [self.func(inside, position, scale, z, lower, upper)]
        for side, end in ((-1, lower), (1, upper)):
            if end.has(symbol):
                terms.append(side * self.integrand.xreplace({z: end}) * end.diff(symbol))
        return sp.Add(*terms)

    def _eval_evalf(self, prec: int) -> Expr | None:
        return None if self.free_symbols else self.doit()._evalf(prec)

    def _eval_is_extended_positive(self) -> bool | None:
        return True if self.is_over_list and self.args[0].is_positive else None

    def _eval_is_extended_nonnegative(self) -> bool | None:
        return True if self.is_over_list and self.args[0].is_nonnegative else None

    @property
    def is_over_list(self) -> bool:
        """Whether the integral is a mean over the entries of a list."""
        return any(pick.args[0] == self.variable for pick in self.args[0].atoms(Pick))

    @property
    def rate(self) -> Expr | None:
        """The mean of the Poisson counts, if the integral is a mean over counts; otherwise None."""
        for count in self.args[0].atoms(Count):
            z, mean = count.args
            if z == self.variable:
                return mean
        return None

    def _sympystr(self, printer: Any) -> str:
        factor, _, _, z, lower, upper = self.args
        if self.rate is not None:
            return f"mean_k({printer._print(factor)}, k ~ poisson({printer._print(self.rate)}))"
        if self.is_over_list:
            return f"mean_k({printer._print(factor)})"
        return "integral({}, {}, {}, {})".format(*map(printer._print, (self.integrand, z, lower, upper)))

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        factor, _, _, *limits = self.args
        if self.rate is not None:
            law = rf"k \sim \operatorname{{Poisson}}({printer._print(self.rate)})"
            written = rf"\mathbb{{E}}_{{{law}}}\left[{printer._print(factor)}\right]"
        elif self.is_over_list:
            written = rf"\operatorname*{{mean}}_{{k}}\left[{printer._print(factor)}\right]"
        else:
            body, z, lower, upper = map(printer._print, (self.integrand, *limits))
            written = rf"\int_{{{lower}}}^{{{upper}}} {body}\, d{z}"
        return written if exp is None else rf"\left({written}\right)^{{{exp}}}"


def is_unbounded(formula: Expr) -> bool:
    """Whether a formula contains an infinity outside its integrals, whose own limits may well be infinite."""
    masks = {integral: sp.Dummy() for integral in parts_of(formula, GaussianIntegral)}
    return bool(formula.xreplace(masks).has(sp.oo, -sp.oo, sp.zoo))


def dimension_of(formula: sp.Basic) -> int:
    """How deeply a formula's integrals nest: 0 for a closed form."""
    return max((integral.variable.depth for integral in parts_of(formula, GaussianIntegral)), default=0)


def gaussian_integral(factor: Expr, position: Expr, scale: Expr, variable: Symbol, lower: Expr, upper: Expr) -> Expr:
    """∫ factor·φ(position) over the variable, with constant factors in front and the variable renamed to a `Bound`."""
    constant, factor = factor.as_independent(variable, as_Add=False)
    depth = 1 + dimension_of(factor)
    z = Bound("z" if depth == 1 else f"z{depth}", real=True)
    renaming = {variable: z}
    return constant * GaussianIntegral(factor.xreplace(renaming), position.xreplace(renaming), scale, z, lower, upper)
