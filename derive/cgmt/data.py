"""The models of the data: what a sample is, and where the Gaussian matrix enters it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.channel import LATENT
from derive.calculus.convex import Convex
from derive.calculus.laws import STANDARD_NORMAL, UNIT, Law
from derive.calculus.piecewise import PiecewiseFunction, split_into_pieces
from derive.calculus.signs import known_sign
from derive.cgmt import symbols as s
from derive.cgmt.operators import Distributed, Dot, Entry, Probability, Row
from derive.formulas.declared import POSITIVE
from derive.formulas.stable import complement, oriented
from derive.model import Prose, Variable, equation

_DELTA = Variable(s.delta, POSITIVE, "samples per feature, n/p")


class Group(NamedTuple):
    """Samples that share a label or a component of the noise.

    `weight` is the chance of being in the group, given LATENT. `spread` is the deviation of the group's own noise.
    """

    weight: Expr
    values: Mapping[Symbol, Expr]
    spread: Expr = sp.S.Zero


@dataclass(frozen=True)
class Data(ABC):
    """`signal` is the law of the true weights, and `covariance` that of the features' eigenvalues."""

    signal: Law = STANDARD_NORMAL
    covariance: Law = UNIT

    parameters: ClassVar[tuple[Variable, ...]] = (_DELTA,)
    classifies: ClassVar[bool] = True
    coupling: ClassVar[Expr] = s.Lambda
    """c in the overlap m = mean of c·w0·w."""
    variance: ClassVar[Expr]
    """The mean square of v, in the overlaps."""

    @property
    def signal_scale(self) -> Expr:
        return sp.S.One

    @property
    def rho0(self) -> Expr:
        return self.covariance.mean * self.signal.mean_square * self.signal_scale**2

    @property
    def strength(self) -> Expr:
        """The largest m²/q."""
        return self.rho0

    def sample(self, score: Expr) -> Expr:
        """The t of sample i."""
        return Entry(s.y) * score

    @abstractmethod
    def projection(self, vector: Expr) -> Expr:
        """x_i·w, with the Gaussian matrix in Row(Z, vector) alone."""

    @abstractmethod
    def overlap(self) -> tuple[Expr, Expr]:
        """The dot product in `projection`, and its value in terms of m."""

    @abstractmethod
    def groups(self) -> list[Group]: ...

    @abstractmethod
    def imbalances(self, loss: Convex) -> list[list[Expr]]:
        """If all the entries of any one list vanish, the intercept is 0 by symmetry."""

    @abstractmethod
    def description(self) -> Prose: ...

    @abstractmethod
    def noisy_part(self) -> Prose:
        """What v is."""

    def laws(self) -> tuple[Basic, ...]:
        return (
            Distributed(s.w0 / self.signal_scale, self.signal.as_expression()),
            Distributed(s.Lambda, self.covariance.as_expression()),
        )


@dataclass(frozen=True)
class Mixture(Data):
    """Two Gaussian classes: x = y μ + σ Λ^½ z, with a share pi1 of the labels equal to +1."""

    parameters: ClassVar[tuple[Variable, ...]] = (
        _DELTA,
        Variable(s.mu, sp.Interval(0, sp.oo), "norm of the class mean"),
        Variable(s.sigma, POSITIVE, "noise deviation", sp.S.One),
        Variable(s.pi1, sp.Interval.open(0, 1), "share of class 1", sp.S.Half),
    )
    coupling: ClassVar[Expr] = sp.S.One
    variance: ClassVar[Expr] = s.q

    @property
    def signal_scale(self) -> Expr:
        return s.mu / sp.sqrt(self.signal.mean_square)

    @property
    def strength(self) -> Expr:
        return s.mu**2 * sp.Add(*(share / eigenvalue for share, eigenvalue, _ in self.covariance))

    def projection(self, vector: Expr) -> Expr:
        """Row i of Z is y_i z_i, which is standard normal like z_i."""
        return Entry(s.y) * (Dot(s.mu_vector, s.w) + s.sigma * Row(s.Z, vector))

    def overlap(self) -> tuple[Expr, Expr]:
        return Dot(s.mu_vector, s.w), s.m * sp.sqrt(s.p)

    def groups(self) -> list[Group]:
        return [Group(s.pi1, {s.y: sp.S.One}), Group(1 - s.pi1, {s.y: sp.S.NegativeOne})]

    def imbalances(self, loss: Convex) -> list[list[Expr]]:
        return [[2 * s.pi1 - 1]]

    def description(self) -> Prose:
        sample = Entry(s.y) * s.mu_vector + s.sigma * s.Lambda_half * Entry(Symbol("z"))
        mean = equation(s.mu_vector, s.w0 / sp.sqrt(s.p))
        return (
            "A sample is ",
            equation(Entry(s.x), sample),
            " with ",
            mean,
            ", and a share ",
            s.pi1,
            " has the label 1.",
        )

    def noisy_part(self) -> Prose:
        return (equation(s.v, s.Lambda_half * s.w),)


@dataclass(frozen=True)
class Teacher(Data):
    """x is normal with covariance Λ, and P(y = +1) is `link` at u = x·w0/√p."""

    link: Expr = sp.S.Half

    variance: ClassVar[Expr] = s.q - s.m**2 / s.rho0

    def projection(self, vector: Expr) -> Expr:
        return Entry(s.S) * self.overlap()[0] / sp.sqrt(s.p * s.rho0) + Entry(s.y) * Row(s.Z, vector)

    def overlap(self) -> tuple[Expr, Expr]:
        return Dot(s.w0, s.Lambda * s.w), s.m * s.p

    def groups(self) -> list[Group]:
        """The latent normal is yS, so that the two labels look alike where the link is symmetric."""
        at = {s.u: sp.sqrt(self.rho0) * LATENT}
        return [
            Group(self.link.xreplace(at), {s.y: sp.S.One, s.S: LATENT}),
            Group(self._mirrored.xreplace(at), {s.y: sp.S.NegativeOne, s.S: -LATENT}),
        ]

    @property
    def _mirrored(self) -> Expr:
        return complement(self.link.xreplace({s.u: -s.u}))

    def imbalances(self, loss: Convex) -> list[list[Expr]]:
        return [[self.link - self._mirrored]]

    def threshold(self) -> Expr | None:
        """Where the label switches, if it is a noiseless step."""
        link = split_into_pieces(self.link, s.u)
        return link.breakpoints[0] if tuple(map(sp.expand, link.pieces)) in ((0, 1), (1, 0)) else None

    def description(self) -> Prose:
        chance = equation(Probability(equation(Entry(s.y), sp.S.One)), self.link)
        score = equation(s.u, Dot(Entry(s.x), s.w0) / sp.sqrt(s.p))
        return "A sample ", Entry(s.x), " is normal with covariance ", s.Lambda, ", and ", chance, " at ", score, "."

    def noisy_part(self) -> Prose:
        return (
            s.v, " is the part of ", s.Lambda_half * s.w, " orthogonal to ", s.Lambda_half * s.w0, ", and ",
            equation(Entry(s.S), s.u / sp.sqrt(s.rho0)), " is standard normal",
        )  # fmt: skip

    def laws(self) -> tuple[Basic, ...]:
        return (*super().laws(), equation(s.rho0, self.rho0))


@dataclass(frozen=True)
class Linear(Data):
    """x is normal with covariance Λ, and y = x·w0/√p + noise."""

    noise: Law = STANDARD_NORMAL

    classifies: ClassVar[bool] = False
    variance: ClassVar[Expr] = s.rho0 - 2 * s.m + s.q

    def sample(self, score: Expr) -> Expr:
        return Entry(s.y) - score

    def projection(self, vector: Expr) -> Expr:
        return sp.sqrt(s.p) * (Entry(s.y) - Entry(s.noise)) - Row(s.Z, vector)

    def overlap(self) -> tuple[Expr, Expr]:
        return Dot(s.w0, s.Lambda * s.w), s.m * s.p

    def groups(self) -> list[Group]:
        return [Group(share, {s.noise: mean}, deviation) for share, mean, deviation in self.noise]

    def imbalances(self, loss: Convex) -> list[list[Expr]]:
        function = loss.function
        if loss.is_quadratic and not loss.joints:
            return [[function.pieces[0].diff(s.t).xreplace({s.t: self.noise.mean})]]
        mirrored = PiecewiseFunction(
            s.t,
            tuple(-point for point in reversed(function.breakpoints)),
            tuple(piece.xreplace({s.t: -s.t}) for piece in reversed(function.pieces)),
        )
        pairs = zip((*function.breakpoints, *function.pieces), (*mirrored.breakpoints, *mirrored.pieces), strict=True)
        unevenness = [a - b for a, b in pairs if a != b]
        # A law is symmetric exactly when the odd part of its moment generating function vanishes.
        odd = (share * sp.sinh(mean * s.t) * sp.exp((deviation * s.t) ** 2) for share, mean, deviation in self.noise)
        return [[*unevenness, sp.Add(*odd)]]

    def description(self) -> Prose:
        response = equation(Entry(s.y), Dot(Entry(s.x), s.w0) / sp.sqrt(s.p) + Entry(s.noise))
        return "A sample ", Entry(s.x), " is normal with covariance ", s.Lambda, ", and ", response, "."

    def noisy_part(self) -> Prose:
        return (equation(s.v, s.Lambda_half * (s.w0 - s.w)),)

    def laws(self) -> tuple[Basic, ...]:
        return (*super().laws(), Distributed(s.noise, self.noise.as_expression()), equation(s.rho0, self.rho0))


def vanishes(formula: Expr) -> bool:
    """Whether a function of u is zero but for single points, or any other formula is zero."""
    pieces = split_into_pieces(formula, s.u).pieces if formula.has(s.u) else (formula,)
    return all(known_sign(oriented(piece)) == 0 for piece in pieces)
