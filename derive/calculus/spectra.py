"""Laws for the eigenvalues Λ of a covariance matrix, whose resolvent E 1/(Λ + z) has a closed form.

They are the uniform law (which also serves for noise and weights), Marchenko and Pastur's, and that of an
autoregressive matrix. With the moments and the resolvent, the mean of a rational function of Λ has a closed form, and
ridge-like estimators need no more. Any other mean is an integral over a standard normal G, in which Φ(G) is uniform on
(0, 1). Φ is the normal distribution function.

Each law defines these members of the interface in `derive.calculus.families`:

- `moment(k)` is E Λ^k, and `resolvent(z)` is E 1/(Λ + z);
- `least` is a lower bound of Λ;
- `of_normal(G)` gives a value and a weight such that E f(Λ) = E[weight·f(value)];
- `with_zero_apart` splits the law into (probability, law) pairs, so that an atom at 0 stands alone;
- `is_diagonal` says whether the matrix is diagonal in the features' own coordinates.
"""

from typing import ClassVar

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.by_parts import antiderivative, term_by_term
from derive.calculus.families import Conditional, Drawn, Family, Integrated, PointMass, Standard, X, require_positive
from derive.calculus.piecewise import Branch, branches_of
from derive.calculus.signs import is_nonnegative, known_sign
from derive.errors import InputError
from derive.formulas.printing import to_text
from derive.formulas.special import Phi, step


class Uniform(Integrated, text="uniform({0}, {1})", latex=r"\mathcal{{U}}\!\left({0},\, {1}\right)"):
    """Uniform(lower, upper): the uniform law between two ends."""

    locations = (0, 1)

    def check(self) -> None:
        require_positive("length", self.width)

    def standard(self) -> Standard:
        return Standard(self.least, self.width, step(X) * step(1 - X), (sp.S.Zero, sp.S.One), has_jumps=True)

    @property
    def least(self) -> Expr:
        lower, _ = self.args
        return lower

    @property
    def greatest(self) -> Expr:
        _, upper = self.args
        return upper

    @property
    def width(self) -> Expr:
        lower, upper = self.args
        return upper - lower

    def moment(self, order: int) -> Expr:
        lower, upper = self.args
        return sp.Add(*(lower**k * upper ** (order - k) for k in range(order + 1))) / (order + 1)

    def resolvent(self, z: Expr) -> Expr:
        lower, upper = self.args
        return sp.log(1 + (upper - lower) / (lower + z)) / (upper - lower)

    def of_normal(self, normal: Symbol) -> tuple[Expr, Expr]:
        lower, upper = self.args
        return lower + (upper - lower) * Phi(normal), sp.S.One

    def average(self, formula: Expr, drawn: Symbol) -> Expr:
        """The mean of a formula, as the sum of its integrals between its kinks, over the width."""
        lower, upper = self.args
        integrals = [_integral(branch, drawn) for branch in branches_of(formula, drawn, lower, upper)]
        return sp.Add(*integrals) / self.width


def _integral(branch: Branch, x: Symbol) -> Expr:
    """The integral of a smooth formula over its interval.

    Polynomials times φ, Φ or T(k, a) = E max(0, G + a)^k of a linear argument are integrated by parts. Anything else is
    the interval's length times a mean over the uniform law on it.
    """
    lower, upper, formula = branch

    def as_mean(integrand: Expr) -> Expr:
        return (upper - lower) * Integrated.average(Uniform(lower, upper), integrand, x)

    def by_parts(polynomial: Expr, order: int, line: Expr) -> Expr | None:
        whole = antiderivative(polynomial, order, line, x)
        if not known_sign(line.diff(x)):  # the antiderivative divides by this slope
            return None
        return whole.xreplace({x: upper}) - whole.xreplace({x: lower})

    closed = term_by_term(formula, x, by_parts, as_mean)
    return as_mean(formula) if closed is None else closed


class MarchenkoPastur(Integrated, text="marchenko_pastur({0})", latex=r"\mathrm{{MP}}\!\left({0}\right)"):
    """MarchenkoPastur(ratio): the limiting eigenvalues of F·Fᵀ/D, for a standard normal p × D matrix F, ratio = p/D.

    Above the ratio 1, the law has an atom at 0.
    """

    is_diagonal: ClassVar[bool] = False

    def check(self) -> None:
        require_positive("ratio", self.args[0])

    @property
    def has_density(self) -> bool:
        return is_nonnegative(1 - self.args[0])

    def with_zero_apart(self) -> list[tuple[Expr, Family]]:
        """The atom at 0 and the rest. Above the ratio 1, the eigenvalues that are not 0 are those of Fᵀ·F/D."""
        ratio = self.args[0]
        if known_sign(ratio - 1) != 1:
            return [(sp.S.One, self)]
        return [(1 - 1 / ratio, PointMass(0)), (1 / ratio, Stretched(0, ratio, MarchenkoPastur(1 / ratio)))]

    @property
    def least(self) -> Expr:
        """A bound with no square root: below the least eigenvalue (1 - √ratio)² if ratio < 1, and otherwise 0."""
        (ratio,) = self.args
        if known_sign(1 - ratio) == 1:
            return (1 - ratio) ** 2 / 4
        return sp.S.Zero

    def moment(self, order: int) -> Expr:
        """A polynomial in the ratio, whose coefficients are the Narayana numbers."""
        narayana = (sp.binomial(order, k) * sp.binomial(order - 1, k) / (k + 1) for k in range(max(order, 1)))
        return sp.Add(*(count * self.args[0] ** k for k, count in enumerate(narayana)))

    def resolvent(self, z: Expr) -> Expr:
        ratio = self.args[0]
        return 2 / (z + 1 - ratio + sp.sqrt((z + 1 - ratio) ** 2 + 4 * ratio * z))

    def of_normal(self, normal: Symbol) -> tuple[Expr, Expr]:
        """The eigenvalue Λ = 1 + ratio - 2√ratio·cos θ at the uniform angle θ = πΦ(G), and the weight 2·sin²θ/Λ.

        The weight comes from changing the variable to θ in the law's density. It needs a ratio below 1.
        """
        (ratio,) = self.args
        angle = sp.pi * Phi(normal)
        if self.least == 0:
            raise InputError(f"with the ratio {to_text(ratio)} some eigenvalues may be 0; keep it rational in Lambda")
        value = 1 + ratio - 2 * sp.sqrt(ratio) * sp.cos(angle)
        return value, 2 * sp.sin(angle) ** 2 / value


class Stretched(Family, text="{0} + {1}*{2}", latex=r"{0} + {1}\, {2}"):
    """Stretched(shift, factor, family): the law of shift + factor·Λ, for eigenvalues Λ from that family."""

    is_diagonal: ClassVar[bool] = False

    def given(self, hidden: Symbol) -> Conditional:
        shift, factor, family = self.args
        return Conditional(shift + factor * Drawn(family, hidden))

    @property
    def least(self) -> Expr:
        shift, factor, family = self.args
        return shift + factor * family.least

    def with_zero_apart(self) -> list[tuple[Expr, Family]]:
        shift, factor, family = self.args
        parts = family.with_zero_apart()
        if shift != 0 or len(parts) == 1:
            return [(sp.S.One, self)]
        zero, (share, rest) = parts
        _, inner_factor, inner_family = rest.args  # the part that is not 0 is itself `Stretched`, with no shift
        return [zero, (share, Stretched(0, factor * inner_factor, inner_family))]


class Autoregressive(Integrated, text="ar1({0})", latex=r"\mathrm{{AR}}_{{1}}\!\left({0}\right)"):
    """Autoregressive(a): the limiting eigenvalues of the correlation matrix with the entries a^|i - j|.

    By Szegő's theorem, they are its spectral density (1 - a²)/(1 + a² - 2a·cos θ) at a uniform angle θ.
    """

    is_diagonal: ClassVar[bool] = False

    def check(self) -> None:
        if not all(known_sign(1 + side * self.args[0]) == 1 for side in (1, -1)):
            raise InputError(f"the correlation {to_text(self.args[0])} must lie in (-1, 1); change it or its domain")

    @property
    def least(self) -> Expr:
        """A positive bound below the least eigenvalue (1 - |a|)/(1 + |a|), which needs no case for the sign of a."""
        (a,) = self.args
        return (1 - a) * (1 + a) / 4

    @property
    def _mean_square(self) -> Expr:
        (a,) = self.args
        return (1 + a**2) / (1 - a**2)

    def moment(self, order: int) -> Expr:
        """E Λ^k is the Legendre polynomial of degree k - 1 at E Λ², by Laplace's integral for those polynomials."""
        return sp.legendre(max(order - 1, 0), self._mean_square)

    def resolvent(self, z: Expr) -> Expr:
        root = sp.sqrt(1 + 2 * self._mean_square * z + z**2)
        return (2 * self._mean_square + z) / (root * (root + 1))

    def of_normal(self, normal: Symbol) -> tuple[Expr, Expr]:
        a = self.args[0]
        return (1 - a**2) / (1 + a**2 - 2 * a * sp.cos(sp.pi * Phi(normal))), sp.S.One
