"""The data types that describe a function's Fourier measure F, where f(x) = Re ∫ exp(iω·x) F(dω).

So f = ∫ A cos(ω·x + β), where A is the modulus of F and β its argument. The engine needs F to approximate f by a neural
network with one hidden layer. The units are drawn at random by way of F, and the Barron norms ∫ ‖ω‖₁^s A bound the
error. F is kept in exact formulas, and a product is kept as its factors, since multiplying it out would take time
exponential in the dimension. From the largest type to the smallest:

- F is a sum of `Part`s, and a part is the measure of a product of functions;
- a `Factor` is the measure of one of those functions, and is a sum of `Atom`s and `Line`s;
- an atom is a point mass, and a line is a density along a line of frequencies, with the coordinate ν;
- a line's density is a sum of `Bump`s, each a shifted and scaled density from the table of Fourier pairs.

For example, exp(-x1²/2)·cos(3·x2) is one part with two factors. The first has one line, along ω1, whose one bump is the
standard normal density. The second has two atoms of amplitude 1/2, at ω2 = ±3.

`sealed` and `guarded` leave a formula's value unchanged. They wrap its irrational constants so that SymPy treats each
as a symbol of proved sign, and does not test that sign numerically.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property

import sympy as sp
from sympy import Expr

from derive.barron.profiles import Profile, s
from derive.formulas.trees import absolute, guarded, sealed

nu = sp.Symbol("nu", real=True)

Vector = tuple[Expr, ...]


def normal_phase(magnitude: Expr, phase: Expr) -> tuple[Expr, Expr]:
    """The complex number magnitude·exp(i·phase), with whole multiples of π moved from the phase into the sign."""
    if phase.has(sp.besseli):
        phase = sp.expand(phase, deep=False)
    else:
        phase = sp.expand(phase)
    multiple_of_pi, _ = phase.coeff(sp.pi).as_coeff_Add()
    turns = sp.floor(multiple_of_pi)
    return (-1) ** turns * magnitude, phase - turns * sp.pi


def length(vector: Iterable[Expr]) -> Expr:
    """The ℓ1 norm of a vector."""
    return sp.Add(*map(absolute, vector))


@dataclass(frozen=True)
class Atom:
    """A point mass amplitude·exp(i·phase). The amplitude is real and may be negative."""

    frequency: Vector
    amplitude: Expr
    phase: Expr


@dataclass(frozen=True)
class Bump:
    """One term of a line's density: amplitude · T((ν - centre)/width)/width · exp(i(phase + slope·ν)).

    The profile is an entry in the table of Fourier pairs, such as the Gaussian. T is `profile.transform(power)`, the
    derivative of order `power` of its density, which arises where a power of x multiplies it. The width is positive.
    """

    profile: Profile
    power: int
    centre: Expr
    width: Expr
    amplitude: Expr
    phase: Expr
    slope: Expr

    @property
    def height(self) -> Expr:
        """The bump without its factor exp(i(phase + slope·ν)), as a real formula in ν."""
        standard = (nu - self.centre) / self.width
        return (
            self.amplitude
            / self.width
            * self.profile.transform(self.power).xreplace({s: sealed(standard, sparing_plain=True)})
        )


@dataclass(frozen=True)
class Line:
    """A density in ν on the frequencies offset + ν·direction."""

    offset: Vector
    direction: Vector
    bumps: tuple[Bump, ...]

    @property
    def frequency(self) -> Vector:
        return tuple(start + nu * step for start, step in zip(self.offset, self.direction, strict=True))

    @cached_property
    def common_phase(self) -> Expr | None:
        """The phase that all bumps share, or None. It is linear in ν, and dividing by it leaves the density real."""
        phases = {bump.phase + bump.slope * nu for bump in self.bumps}
        return phases.pop() if len(phases) == 1 else None

    @cached_property
    def density(self) -> tuple[Expr, Expr]:
        """The real and imaginary parts, after dividing by exp(i·common_phase) if there is one."""
        if self.common_phase is None:
            angles = [bump.phase + bump.slope * nu for bump in self.bumps]
        else:
            angles = [sp.S.Zero] * len(self.bumps)
        real, imaginary = (
            sp.Add(*(bump.height * guarded(turn, angle) for bump, angle in zip(self.bumps, angles, strict=True)))
            for turn in (sp.cos, sp.sin)
        )
        return real, imaginary


@dataclass(frozen=True)
class Factor:
    """A measure on the frequencies of the coordinates `axes`. Its atoms and lines have no mass in common.

    If it is `truncated`, it lacks the far terms of an infinite series. `known_moments` may then hold the moments
    ∫ ‖ω‖₁^n A of the whole series, for n = 0 to 3.
    """

    axes: tuple[int, ...]
    atoms: tuple[Atom, ...] = ()
    lines: tuple[Line, ...] = ()
    truncated: bool = False
    known_moments: tuple[Expr, ...] | None = None


class Layout(Enum):
    """How a part's factors are placed on the coordinates. The values are printed.

    In all layouts but the first, the factors belong to a function g of one variable, and the part is Π g(x[i]),
    Σ g(x[i]) or g(Σ x[i]), whatever the dimension.
    """

    EXPLICIT = "on its own coordinates"
    PRODUCT = "multiplied over the coordinates"
    SUM = "summed over the coordinates"
    RIDGE = "along the sum of the coordinates"


@dataclass(frozen=True)
class Part:
    """The Fourier measure of `coefficient` times a product of functions.

    That is the convolution of the `factors`: their frequencies add like independent random variables. `dimension`
    counts the coordinates over which a layout other than EXPLICIT spreads the factors.
    """

    coefficient: Expr
    factors: tuple[Factor, ...]
    layout: Layout = Layout.EXPLICIT
    dimension: Expr = sp.S.One

    @property
    def copies(self) -> Expr:
        """The number of copies of the measure that are added up: d for Σ g(x[i]), and otherwise 1."""
        return self.dimension if self.layout is Layout.SUM else sp.S.One

    @property
    def repeats(self) -> Expr:
        """The number of times that each factor occurs in the product: d for Π g(x[i]), and otherwise 1."""
        return self.dimension if self.layout is Layout.PRODUCT else sp.S.One

    @property
    def stretch(self) -> Expr:
        """The ratio of ‖ω‖₁ to the size of g's own frequency: d for g(Σ x[i]), and otherwise 1."""
        return self.dimension if self.layout is Layout.RIDGE else sp.S.One

    @property
    def is_separable(self) -> bool:
        """Whether the factors share no coordinate, so that their frequencies' lengths add."""
        axes = [axis for factor in self.factors for axis in factor.axes]
        return len(axes) == len(set(axes))
