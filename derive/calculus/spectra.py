"""Laws of eigenvalues whose resolvent E 1/(Λ + z) has a closed form."""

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
    """Between two ends."""

    locations = (0, 1)

    def check(self) -> None:
        require_positive("length", self.args[1] - self.args[0])

    def standard(self) -> Standard:
        return Standard(self.args[0], self.width, step(X) * step(1 - X), (sp.S.Zero, sp.S.One), has_jumps=True)

    @property
    def least(self) -> Expr:
        return self.args[0]

    @property
    def greatest(self) -> Expr:
        return self.args[1]

    @property
    def width(self) -> Expr:
        return self.args[1] - self.args[0]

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
        """Between its kinks the law is uniform again."""
        return sp.Add(*(_integral(branch, drawn) for branch in branches_of(formula, drawn, *self.args))) / self.width


def _integral(branch: Branch, x: Symbol) -> Expr:
    def plain(formula: Expr) -> Expr:
        return (branch.upper - branch.lower) * Integrated.average(Uniform(*branch[:2]), formula, x)

    def by_parts(polynomial: Expr, order: int, line: Expr) -> Expr | None:
        whole = antiderivative(polynomial, order, line, x)
        ends = (whole.xreplace({x: end}) for end in (branch.upper, branch.lower))
        return next(ends) - next(ends) if known_sign(line.diff(x)) else None

    closed = term_by_term(branch.formula, x, by_parts, plain)
    return plain(branch.formula) if closed is None else closed


class MarchenkoPastur(Integrated, text="marchenko_pastur({0})", latex=r"\mathrm{{MP}}\!\left({0}\right)"):
    """Of F·Fᵀ/D for a standard normal p × D matrix F, at the ratio p/D. Above 1 it has an atom at 0."""

    is_diagonal: ClassVar[bool] = False

    def check(self) -> None:
        require_positive("ratio", self.args[0])

    @property
    def has_density(self) -> bool:
        return is_nonnegative(1 - self.args[0])

    def with_zero_apart(self) -> list[tuple[Expr, Family]]:
        """Above the ratio 1, the eigenvalues that are not 0 are those of Fᵀ·F/D."""
        ratio = self.args[0]
        if known_sign(ratio - 1) != 1:
            return [(sp.S.One, self)]
        return [(1 - 1 / ratio, PointMass(0)), (1 / ratio, Stretched(0, ratio, MarchenkoPastur(1 / ratio)))]

    @property
    def least(self) -> Expr:
        """Or a positive number below it."""
        return (1 - self.args[0]) ** 2 / 4 if known_sign(1 - self.args[0]) == 1 else sp.S.Zero

    def moment(self, order: int) -> Expr:
        narayana = (sp.binomial(order, k) * sp.binomial(order - 1, k) / (k + 1) for k in range(max(order, 1)))
        return sp.Add(*(count * self.args[0] ** k for k, count in enumerate(narayana)))

    def resolvent(self, z: Expr) -> Expr:
        ratio = self.args[0]
        return 2 / (z + 1 - ratio + sp.sqrt((z + 1 - ratio) ** 2 + 4 * ratio * z))

    def of_normal(self, normal: Symbol) -> tuple[Expr, Expr]:
        ratio, angle = self.args[0], sp.pi * Phi(normal)
        if self.least == 0:
            raise InputError(f"with the ratio {to_text(ratio)} some eigenvalues may be 0; keep it rational in Lambda")
        value = 1 + ratio - 2 * sp.sqrt(ratio) * sp.cos(angle)
        return value, 2 * sp.sin(angle) ** 2 / value


class Stretched(Family, text="{0} + {1}*{2}", latex=r"{0} + {1}\, {2}"):
    """The law of a + b·Λ, for the arguments a, b and the law of the eigenvalues Λ."""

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
        return [zero, (share, Stretched(0, factor * rest.args[1], rest.args[2]))]


class Autoregressive(Integrated, text="ar1({0})", latex=r"\mathrm{{AR}}_{{1}}\!\left({0}\right)"):
    """Of the matrix with the entries a^|i - j|. By Szegő's theorem they are its spectral density at a uniform angle."""

    is_diagonal: ClassVar[bool] = False

    def check(self) -> None:
        if not all(known_sign(1 + side * self.args[0]) == 1 for side in (1, -1)):
            raise InputError(f"the correlation {to_text(self.args[0])} must lie in (-1, 1); change it or its domain")

    @property
    def least(self) -> Expr:
        """Or a positive number below it."""
        return (1 - self.args[0]) * (1 + self.args[0]) / 4

    @property
    def _mean_square(self) -> Expr:
        return (1 + self.args[0] ** 2) / (1 - self.args[0] ** 2)

    def moment(self, order: int) -> Expr:
        return sp.legendre(max(order - 1, 0), self._mean_square)

    def resolvent(self, z: Expr) -> Expr:
        root = sp.sqrt(1 + 2 * self._mean_square * z + z**2)
        return (2 * self._mean_square + z) / (root * (root + 1))

    def of_normal(self, normal: Symbol) -> tuple[Expr, Expr]:
        a = self.args[0]
        return (1 - a**2) / (1 + a**2 - 2 * a * sp.cos(sp.pi * Phi(normal))), sp.S.One
