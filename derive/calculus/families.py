"""Families of probability laws, for noise, true weights and eigenvalues: their interface, and the simplest members.

The equations of an estimator's high-dimensional limit contain means over these laws. The engine has closed forms and
quadrature for Gaussian means, so every law is rewritten in terms of standard normals.

A family is a SymPy function whose arguments are its parameters, as in Normal(0, sigma). A `Law` is a mixture of them.
Every family is described in the same way: given one "hidden" standard normal, its value is normal or constant. A list,
for example, is the entry that the hidden normal picks, and Student's law is normal given its random variance. So, for
the hidden normal H and an independent standard normal G, a mean over any law is

    E f(value) = E over H of [weight(H)·E over G of f(mean(H) + deviation(H)·G)].

`Family.given` returns those three functions of H. The inner mean is worked out first, often in closed form. This weight
is an importance weight, which is 1 for most families, and has nothing to do with a regression's true weights.

The other families are in `counts`, `heavy_tails` and `spectra`.
"""

from typing import Any, ClassVar, NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.gaussian import expectation
from derive.calculus.glances import signs_at_points
from derive.calculus.partial_fractions import rational_mean
from derive.calculus.signs import is_nonnegative, known_sign
from derive.errors import InputError
from derive.formulas.listed import Pick
from derive.formulas.operators import Operator
from derive.formulas.printing import to_text
from derive.formulas.special import phi

_normal = sp.Dummy("normal", real=True)


class Conditional(NamedTuple):
    """The normal law of a value given the hidden normal. With the `deviation` 0, the value is the `mean` itself.

    The `weight` multiplies whatever is averaged, as in importance sampling. Its own mean is 1.
    """

    mean: Expr
    deviation: Expr = sp.S.Zero
    weight: Expr = sp.S.One


class Standard(NamedTuple):
    """A law with a density, as centre + scale·X, for numerical integration over it.

    The `density` is that of the symbol `X`. Between its `landmarks` it is smooth and of one order of size, so they
    serve as the ends of quadrature panels. With `has_jumps`, it jumps at the outermost two.
    """

    centre: Expr
    scale: Expr
    density: Expr
    landmarks: tuple[Expr, ...]
    has_jumps: bool = False


X = Symbol("X", real=True)


def both_sides(*distances: Expr | int) -> tuple[Expr, ...]:
    """0 and the points at these distances on either side of it, in order."""
    return tuple(sorted({side * sp.S(distance) for distance in (0, *distances) for side in (-1, 1)}))


class Family(Operator):
    """A law with parameters, which are its `args`. A subclass must define `given`, and may refine the rest."""

    is_diagonal: ClassVar[bool] = True
    """False for the eigenvalues of a matrix whose eigenvectors are not the coordinates."""
    locations: ClassVar[tuple[int, ...]] = ()
    """The indices of the location parameters: the arguments that move when a constant is added to the value."""

    def given(self, hidden: Symbol) -> Conditional:
        """The law of the value, given the hidden standard normal."""
        raise NotImplementedError

    def check(self) -> None:
        """Raise `InputError` if the arguments make no law."""

    def standard(self) -> Standard | None:
        """The law as a standard density with a centre and a scale; None if it has no such form."""
        return None

    @property
    def least(self) -> Expr:
        """The lower end of the values, or a bound below it."""
        return -sp.oo

    @property
    def greatest(self) -> Expr:
        """The upper end of the values, for a family of weights or of noise; inf if none is known."""
        return sp.oo

    def shifted(self, by: Expr) -> "Family | None":
        """The law of a value plus a constant; None if that is not in the same family."""
        if not self.locations:
            return None
        moved = (sp.expand(value + by) if place in self.locations else value for place, value in enumerate(self.args))
        return type(self)(*moved)

    def with_zero_apart(self) -> list[tuple[Expr, "Family"]]:
        """The law as a mixture of (probability, family), in which any atom at 0 is a `PointMass` of its own."""
        return [(sp.S.One, self)]

    @property
    def tail_index(self) -> Expr:
        """The order below which the moments are finite."""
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
    """Normal(mean, deviation): the normal law. LaTeX shows the variance, as papers do."""

    locations = (0,)

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        mean, deviation = self.args
        return self.latex.format(printer._print(mean), printer._print(deviation**2))

    def given(self, hidden: Symbol) -> Conditional:
        return Conditional(*self.args)

    def check(self) -> None:
        _, deviation = self.args
        require_nonnegative("standard deviation", deviation)

    def standard(self) -> Standard:
        mean, deviation = self.args
        return Standard(mean, deviation, phi(X), both_sides(5, 10))


class Listed(Family, text="list{0}", latex=r"\operatorname{{list}}{0}"):
    """Listed(values) or Listed(values, weights): a draw from a list of rational numbers.

    The values are equally likely, or else have probabilities in proportion to the weights, whose mean is 1.
    """

    def given(self, hidden: Symbol) -> Conditional:
        values, *weights = (Pick(hidden, column) for column in self.args)
        return Conditional(values, weight=sp.Mul(*weights))

    @property
    def least(self) -> Expr:
        least, _ = self.args[0].extremes()
        return least


class Integrated(Family):
    """A family whose value is kept as a symbol, `Drawn`, until `average` takes the mean over it.

    That mean has a closed form for a polynomial, from the moments, and for a rational function if the resolvent E
    1/(value + z) has one. Otherwise it is an integral over a standard normal, by `of_normal`.
    """

    is_surely_positive = False

    def given(self, hidden: Symbol) -> Conditional:
        return Conditional(Drawn(self, hidden))

    @property
    def has_density(self) -> bool:
        """Whether the law is shown to have no atom."""
        return True

    @property
    def width(self) -> Expr | None:
        """For a law that is symmetric about its mean, the parameter that fixes its spread; otherwise None."""
        return None

    def moment(self, order: int) -> Expr:
        """E value^order."""
        raise NotImplementedError

    def resolvent(self, z: Expr) -> Expr | None:
        """E 1/(value + z), where value + z is positive; None if it has no closed form."""
        return None

    def of_normal(self, normal: Symbol) -> tuple[Expr, Expr]:
        """A value and a weight, as functions of a standard normal, such that the mean of f is E[weight·f(value)]."""
        raise NotImplementedError

    def average(self, formula: Expr, drawn: Symbol) -> Expr:
        """The mean of a formula in which the symbol `drawn` has this law."""
        constant, formula = formula.as_independent(drawn, as_Add=False)
        closed = rational_mean(formula, drawn, self.least, self.moment, self.resolvent)
        if closed is not None:
            return constant * closed
        value, weight = self.of_normal(_normal)
        return constant * expectation(weight * formula.xreplace({drawn: value}), [_normal])


class Drawn(Symbol):
    """The symbol for a value of an `Integrated` `family`, until the mean over its `hidden` normal is taken."""

    __slots__ = ("family", "hidden")

    family: Integrated
    hidden: Symbol

    def __new__(cls, family: Integrated, hidden: Symbol) -> "Drawn":
        sign = {}
        if family.least.is_finite and is_nonnegative(family.least):
            sign = {"nonnegative": True}
        if family.is_surely_positive:
            sign = {"positive": True}
        created: Drawn = Symbol.__xnew__(cls, hidden.name, real=True, **sign)
        created.family = family
        created.hidden = hidden
        return created

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.name, self.family


def require_nonnegative(kind: str, value: Expr) -> None:
    if not is_nonnegative(value):
        verdict = "can be negative" if -1 in signs_at_points(value) else "is not shown to be nonnegative"
        raise InputError(f"the {kind} {to_text(value)} {verdict}; change it, or narrow the domains")


def require_positive(kind: str, value: Expr) -> None:
    if known_sign(value) != 1:
        raise InputError(f"the {kind} {to_text(value)} must be positive; change it, or narrow the domains")
