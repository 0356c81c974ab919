"""The table of Fourier pairs: g(u) = ∫ density(s) exp(isu) ds for some even functions g.

The target is a function f(x) = ∫ exp(iω·x) F(dω) that a user wants to approximate by a network with one hidden layer.
Its Barron norms ∫ ‖ω‖₁^n |F(dω)| bound the error of such a network. The Fourier measure F is built from these pairs,
called profiles, by shifting, scaling and multiplying. The norms are then means of piecewise polynomials under the
densities, so each profile also has a function that takes such a mean exactly. For example, exp(-u²/2) has the standard
normal density, and its norm of order 1 is E|s| = √(2/π). The polynomial that is averaged is called the `weight`.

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
    """One Fourier pair.

    Attributes:
        name: The name of the function.
        function: g, as a formula in u.
        density: Its Fourier transform, a probability density in s.
        average: The mean of a piecewise polynomial in s under the density, or None if that has no closed form.
        reach: For a depth T, the |s| beyond which the density is below exp(-T).
        corners: The values of s at which the density is not smooth.
        highest_power: The largest n for which uⁿ g(u) has a density, or None if there is no limit.
        lowered: For a larger n, uⁿ g(u) rewritten in terms that have a density or are plainly unbounded.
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
        """The density's derivative of that order. Times i^power, it is the Fourier transform of u^power g(u)."""
        return self.density.diff(s, power) if power else self.density


def _pieces(function: PiecewiseFunction) -> list[tuple[Expr, Expr, Expr]]:
    """The lower end, the upper end and the formula of each piece on which the function is not 0."""
    return [branch for branch in function.branches() if branch.formula != 0]


def _gaussian_average(weight: Expr) -> Expr:
    return gaussian_expectation(split_into_pieces(weight, s), sp.S.Zero, sp.S.One)


def _on_positive_half(weight: Expr) -> list[tuple[Expr, Expr, Expr]]:
    """The pieces of weight(s) + weight(-s) for s > 0, which is all that an even density sees."""
    folded = sp.Piecewise((weight + put_in(weight, {s: -s}), s > 0), (0, True))
    return _pieces(split_into_pieces(folded, s))


def _exponential_average(weight: Expr) -> Expr:
    """The mean of the weight under the density exp(-|s|)/2."""

    def beyond(polynomial: Expr, point: Expr) -> Expr:
        """∫ polynomial·exp(-s) ds from the point to infinity, by parts."""
        derivatives = (polynomial.diff(s, order) for order in range(1, sp.degree(polynomial, s) + 1))
        if point is sp.oo:
            return sp.S.Zero
        return put_in(sp.Add(polynomial, *derivatives) * sp.exp(-s), {s: point})

    return sp.Add(*(beyond(p, lower) - beyond(p, upper) for lower, upper, p in _on_positive_half(weight))) / 2


def _uniform_average(weight: Expr) -> Expr:
    """The mean of the weight under the uniform density on [-1, 1]."""
    pieces = _on_positive_half(sp.Piecewise((weight, sp.Abs(s) < 1), (0, True)))
    return sp.Add(*(sp.Poly(p, s).integrate().eval(b) - sp.Poly(p, s).integrate().eval(a) for a, b, p in pieces)) / 2


def _sech_average(weight: Expr) -> Expr | None:
    """The mean of the weight under the density sech(πs/2)/2, if it folds into a single polynomial for s > 0."""
    pieces = _on_positive_half(weight)
    if [(lower, upper) for lower, upper, _ in pieces] != [(0, sp.oo)]:
        return None
    ((_, _, polynomial),) = pieces

    def moment(order: int) -> Expr:
        """∫₀^∞ s^order sech(πs/2)/2 ds, by Dirichlet's beta function."""
        n = order + 1
        if n % 2:
            beta = abs(sp.euler(order)) * (sp.pi / 2) ** n / (2 * sp.factorial(order))
        else:
            quarters = sp.zeta(n, sp.Rational(1, 4)) - sp.zeta(n, sp.Rational(3, 4))
            beta = sp.Catalan if n == 2 else quarters / 4**n
        return sp.factorial(order) * (2 / sp.pi) ** n * beta

    return sp.Add(*(coefficient * moment(order) for (order,), coefficient in sp.Poly(polynomial, s).terms()))


def _divided(power: int) -> Expr:
    """u^power/(1 + u²) as a polynomial plus a proper fraction."""
    quotient, remainder = sp.div(u**power, 1 + u**2, u)
    return quotient + remainder / (1 + u**2)


GAUSSIAN = Profile(
    name="Gaussian",
    function=sp.exp(-(u**2) / 2),
    density=phi(s),
    average=_gaussian_average,
    reach=lambda depth: sp.sqrt(2 * depth),
)
CAUCHY = Profile(
    name="Cauchy",
    function=1 / (1 + u**2),
    density=sp.exp(-sp.Abs(s)) / 2,
    average=_exponential_average,
    reach=lambda depth: depth,
    corners=(0,),
    highest_power=1,
    lowered=_divided,
)
SECH = Profile(
    name="sech",
    function=sp.sech(u),
    density=sp.sech(sp.pi * s / 2) / 2,
    average=_sech_average,
    reach=lambda depth: 2 * depth / sp.pi,
)
SINC = Profile(
    name="sinc",
    function=sp.sinc(u),
    density=sp.Piecewise((sp.S.Half, sp.Abs(s) < 1), (0, True)),
    average=_uniform_average,
    reach=lambda depth: sp.S.One,
    corners=(-1, 1),
    highest_power=0,
    lowered=lambda power: u ** (power - 1) * sp.sin(u),
)
# The density of exp(-|u|) has no mean, so all its Barron norms are infinite.
LAPLACE = Profile(
    name="Laplace",
    function=sp.exp(-sp.Abs(u)),
    density=1 / (sp.pi * (1 + s**2)),
    average=lambda weight: None,
    reach=lambda depth: sp.oo,
    highest_power=0,
)
