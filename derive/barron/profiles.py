"""The table of Fourier pairs: g(u) = ∫ density(s) exp(isu) ds for some even functions g.

`sympy.fourier_transform` is silently wrong on functions as simple as 1/(9 + x²), so it is not used.
"""

from collections.abc import Callable
from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from derive.calculus.gaussian import gaussian_expectation
from derive.calculus.piecewise import PiecewiseFunction, split_into_pieces
from derive.formulas.special import phi
from derive.formulas.trees import put_in

u, s = sp.symbols("u s", real=True)


@dataclass(frozen=True, eq=False)
class Profile:
    """`average` integrates a piecewise formula in s against the density, where that has a closed form.

    Beyond `reach(T)` the density is below exp(-T). `lowered` rewrites u^n g(u), for n above `highest_power`, in
    terms that have a density or are plainly unbounded.
    """

    name: str
    function: Expr
    density: Expr
    average: Callable[[Expr], Expr | None]
    reach: Callable[[Expr], Expr]
    corners: tuple[int, ...] = ()
    highest_power: int | None = None
    lowered: Callable[[int], Expr] | None = None

    def transform(self, power: int) -> Expr:
        """u^power g(u) has the density i^power times this."""
        return self.density.diff(s, power) if power else self.density


def _pieces(function: PiecewiseFunction) -> list[tuple[Expr, Expr, Expr]]:
    return [branch for branch in function.branches() if branch.formula != 0]


def _gaussian_average(weight: Expr) -> Expr:
    return gaussian_expectation(split_into_pieces(weight, s), sp.S.Zero, sp.S.One)


def _on_positive_half(weight: Expr) -> list[tuple[Expr, Expr, Expr]]:
    """The pieces of weight(s) + weight(-s) for s > 0, which is all that an even density sees."""
    folded = sp.Piecewise((weight + put_in(weight, {s: -s}), s > 0), (0, True))
    return _pieces(split_into_pieces(folded, s))


def _exponential_average(weight: Expr) -> Expr:
    def beyond(polynomial: Expr, point: Expr) -> Expr:
        derivatives = (polynomial.diff(s, order) for order in range(1, sp.degree(polynomial, s) + 1))
        return sp.S.Zero if point is sp.oo else put_in(sp.Add(polynomial, *derivatives) * sp.exp(-s), {s: point})

    return sp.Add(*(beyond(p, lower) - beyond(p, upper) for lower, upper, p in _on_positive_half(weight))) / 2


def _uniform_average(weight: Expr) -> Expr:
    pieces = _on_positive_half(sp.Piecewise((weight, sp.Abs(s) < 1), (0, True)))
    return sp.Add(*(sp.Poly(p, s).integrate().eval(b) - sp.Poly(p, s).integrate().eval(a) for a, b, p in pieces)) / 2


def _sech_average(weight: Expr) -> Expr | None:
    pieces = _on_positive_half(weight)
    if [piece[:2] for piece in pieces] != [(0, sp.oo)]:
        return None

    def moment(order: int) -> Expr:
        """∫₀^∞ s^order sech(πs/2)/2 ds, by Dirichlet's beta function."""
        n = order + 1
        if n % 2:
            beta = abs(sp.euler(order)) * (sp.pi / 2) ** n / (2 * sp.factorial(order))
        else:
            quarters = sp.zeta(n, sp.Rational(1, 4)) - sp.zeta(n, sp.Rational(3, 4))
            beta = sp.Catalan if n == 2 else quarters / 4**n
        return sp.factorial(order) * (2 / sp.pi) ** n * beta

    return sp.Add(*(coefficient * moment(order) for (order,), coefficient in sp.Poly(pieces[0][2], s).terms()))


def _divided(power: int) -> Expr:
    quotient, remainder = sp.div(u**power, 1 + u**2, u)
    return quotient + remainder / (1 + u**2)


GAUSSIAN = Profile("Gaussian", sp.exp(-(u**2) / 2), phi(s), _gaussian_average, lambda depth: sp.sqrt(2 * depth))
CAUCHY = Profile(
    "Cauchy", 1 / (1 + u**2), sp.exp(-sp.Abs(s)) / 2, _exponential_average, lambda depth: depth, (0,), 1, _divided
)
SECH = Profile("sech", sp.sech(u), sp.sech(sp.pi * s / 2) / 2, _sech_average, lambda depth: 2 * depth / sp.pi)
SINC = Profile(
    "sinc",
    sp.sinc(u),
    sp.Piecewise((sp.S.Half, sp.Abs(s) < 1), (0, True)),
    _uniform_average,
    lambda depth: sp.S.One,
    (-1, 1),
    0,
    lambda power: u ** (power - 1) * sp.sin(u),
)
# Its density has no mean, so every Barron norm of it is infinite.
LAPLACE = Profile(
    "Laplace", sp.exp(-sp.Abs(u)), 1 / (sp.pi * (1 + s**2)), lambda weight: None, lambda depth: sp.oo, (), 0
)
