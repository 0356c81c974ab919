"""Families of laws. Given one hidden standard normal, each is a normal law or an atom.

So a mean over any law is a mean over normals, which is worked out first, and then one over the hidden variable.
"""

from typing import Any, ClassVar, NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.gaussian import expectation
from derive.calculus.partial_fractions import rational_mean
from derive.calculus.signs import is_nonnegative, known_sign
from derive.errors import InputError
from derive.formulas.listed import Pick
from derive.formulas.operators import Operator
from derive.formulas.printing import to_text
from derive.formulas.special import phi

_normal = sp.Dummy("normal", real=True)


class Conditional(NamedTuple):
    """The normal law that is drawn from, and how much that counts."""

    mean: Expr
    deviation: Expr = sp.S.Zero
    weight: Expr = sp.S.One


class Standard(NamedTuple):
    """A value is centre + scale·X. The `density` of X is smooth and of one size between its `landmarks`."""

    centre: Expr
    scale: Expr
    density: Expr
    landmarks: tuple[Expr, ...]
    has_jumps: bool = False


X = Symbol("X", real=True)


def both_sides(*distances: Expr | int) -> tuple[Expr, ...]:
    return tuple(sorted({side * sp.S(distance) for distance in (0, *distances) for side in (-1, 1)}))


class Family(Operator):
    is_diagonal: ClassVar[bool] = True
    """False for the eigenvalues of a matrix whose eigenvectors are not the coordinates."""
    locations: ClassVar[tuple[int, ...]] = ()
    """The places of the arguments that move when a constant is added to the value."""

    def given(self, hidden: Symbol) -> Conditional:
        raise NotImplementedError

    def check(self) -> None:
        """Refuses arguments that make no law."""

    def standard(self) -> Standard | None:
        """For a family of densities that differ by their centre and scale."""
        return None

    @property
    def least(self) -> Expr:
        """The lower end of its values."""
        return -sp.oo

    @property
    def greatest(self) -> Expr:
        """The upper end of its values, for a family of weights or of noise."""
        return sp.oo

    def shifted(self, by: Expr) -> "Family | None":
        """The law of a value plus a constant; None if that is not in the same family."""
        if not self.locations:
            return None
        moved = (sp.expand(value + by) if place in self.locations else value for place, value in enumerate(self.args))
        return type(self)(*moved)

    def with_zero_apart(self) -> list[tuple[Expr, "Family"]]:
        """The same law of eigenvalues as a mixture, in which a hidden atom at 0 is a point of its own."""
        return [(sp.S.One, self)]

    @property
    def tail_index(self) -> Expr:
        """Its moments are finite below this order."""
        return sp.oo


class PointMass(Family, text="point({0})", latex=r"\delta_{{{0}}}"):
    """The law of a constant."""

    locations = (0,)

    def given(self, hidden: Symbol) -> Conditional:
        return Conditional(*self.args)

    @property
    def least(self) -> Expr:
        return self.args[0]


class Normal(Family, text="normal({0}, {1})", latex=r"\mathcal{{N}}\!\left({0},\, {1}\right)"):
    """With a mean and a standard deviation. LaTeX shows the variance, as papers do."""

    locations = (0,)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        return self.latex.format(printer._print(self.args[0]), printer._print(self.args[1] ** 2))

    def given(self, hidden: Symbol) -> Conditional:
        return Conditional(*self.args)

    def check(self) -> None:
        require_nonnegative("standard deviation", self.args[1])

    def standard(self) -> Standard:
        return Standard(self.args[0], self.args[1], phi(X), both_sides(5, 10))


class Listed(Family, text="list{0}", latex=r"\operatorname{{list}}{0}"):
    """Its values, and then their weights, whose mean is 1, if they are not equally likely."""

    def given(self, hidden: Symbol) -> Conditional:
        values, *weights = (Pick(hidden, column) for column in self.args)
        return Conditional(values, weight=sp.Mul(*weights))

    @property
    def least(self) -> Expr:
        return min(self.args[0].numbers)


class Integrated(Family):
    """A family whose value is a function of the hidden normal. Its moments and its resolvent spare the integral."""

    is_surely_positive = False

    def given(self, hidden: Symbol) -> Conditional:
        return Conditional(Drawn(self, hidden))

    @property
    def has_density(self) -> bool:
        """Whether it is shown to have no atom."""
        return True

    @property
    def width(self) -> Expr | None:
        """If it is symmetric about its mean: what tells its members apart, but for that mean."""
        return None

    def moment(self, order: int) -> Expr:
        raise NotImplementedError

    def resolvent(self, z: Expr) -> Expr | None:
        """E 1/(value + z), where value + z is positive; None if it has no closed form."""
        return None

    def of_normal(self, normal: Symbol) -> tuple[Expr, Expr]:
        """The value at a standard normal, and how much that counts."""
        raise NotImplementedError

    def average(self, formula: Expr, drawn: Symbol) -> Expr:
        constant, formula = formula.as_independent(drawn, as_Add=False)
        if (closed := rational_mean(formula, drawn, self.least, self.moment, self.resolvent)) is not None:
            return constant * closed
        value, weight = self.of_normal(_normal)
        return constant * expectation(weight * formula.xreplace({drawn: value}), [_normal])


class Drawn(Symbol):
    """A value of an `Integrated` family, until it is averaged over."""

    __slots__ = ("family", "hidden")

    family: Integrated
    hidden: Symbol

    def __new__(cls, family: Integrated, hidden: Symbol) -> "Drawn":
        sign = {"nonnegative": True} if family.least.is_finite and is_nonnegative(family.least) else {}
        sign = {"positive": True} if family.is_surely_positive else sign
        created: Drawn = Symbol.__xnew__(cls, hidden.name, real=True, **sign)
        created.family, created.hidden = family, hidden
        return created

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.name, self.family


def require_nonnegative(kind: str, value: Expr) -> None:
    if not is_nonnegative(value):
        raise InputError(f"the {kind} {to_text(value)} can be negative; change it, or narrow the domains")


def require_positive(kind: str, value: Expr) -> None:
    if known_sign(value) != 1:
        raise InputError(f"the {kind} {to_text(value)} must be positive; change it, or narrow the domains")
