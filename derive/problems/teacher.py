"""Labels from a teacher: x ~ N(0, Λ), and P(y = +1) = link(u) at the true score u = x·w0/√p.

With ρ₀ = mean(Λ·w0²) and S = u/√ρ₀, the margin is t = y·(m·S/√ρ₀ + b) + √(q - m²/ρ₀)·G.
"""

from dataclasses import dataclass
from typing import ClassVar

import sympy as sp
from sympy import Basic, Expr

from derive.calculus.channel import LATENT
from derive.calculus.probability import as_probability
from derive.formulas.stable import complement
from derive.model import Prose, equation
from derive.problems import symbols as s
from derive.problems.data import Data, Group, Sampling, formula_key
from derive.problems.notation import Dot, Entry, Probability, Row


@dataclass(frozen=True, kw_only=True)
class Teacher(Data):
    link: Expr = formula_key(s.u, check=lambda link: as_probability(link, s.u))

    variance: ClassVar[Expr] = s.q - s.m**2 / s.rho0

    def description(self) -> Prose:
        chance = equation(Probability(equation(Entry(s.y), sp.S.One)), self.link)
        score = equation(s.u, Dot(Entry(s.x), s.w0) / sp.sqrt(s.p))
        return "A sample ", Entry(s.x), " is normal with covariance ", s.Lambda, ", and ", chance, " at ", score, "."

    def sampling(self) -> Sampling:
        return Sampling(sp.sign(self.link - s.uniform))

    def projection(self) -> Expr:
        return Entry(s.S) * self.overlap()[0] / sp.sqrt(s.p * s.rho0) + Row(s.Z, s.v)

    def noisy_part(self) -> Prose:
        return (
            s.v, " is the part of ", s.Lambda_half * s.w, " orthogonal to ", s.Lambda_half * s.w0, ", and ",
            equation(Entry(s.S), s.u / sp.sqrt(s.rho0)), " is standard normal",
        )  # fmt: skip

    def overlap(self) -> tuple[Expr, Expr]:
        return Dot(s.w0, s.Lambda * s.w), s.m * s.p

    def groups(self) -> list[Group]:
        """The latent normal is yS, so that the two labels look alike where the link is symmetric."""
        at, mirrored = {s.u: sp.sqrt(self.rho0) * LATENT}, complement(self.link.xreplace({s.u: -s.u}))
        return [
            Group(self.link.xreplace(at), {s.y: sp.S.One, s.S: LATENT}),
            Group(mirrored.xreplace(at), {s.y: sp.S.NegativeOne, s.S: -LATENT}),
        ]

    def limit_law(self) -> Prose:
        return " The true score is ", equation(s.u, sp.sqrt(self.rho0) * s.S), " for a standard normal ", s.S, "."

    def laws(self) -> tuple[Basic, ...]:
        return (*super().laws(), equation(s.rho0, self.rho0))
