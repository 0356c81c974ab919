"""Linear regression: x ~ N(0, Λ), and y = x·w0/√p + noise.

With ρ₀ = mean(Λ·w0²), the residual is t = noise - b + √(ρ₀ - 2m + q)·G.
"""

from dataclasses import dataclass
from typing import ClassVar

import sympy as sp
from sympy import Basic, Expr

from derive.calculus.laws import STANDARD_NORMAL, Law
from derive.model import Prose, equation
from derive.problems import symbols as s
from derive.problems.data import Data, Group, Sampling, law_key
from derive.problems.notation import Distributed, Dot, Entry, Row, WeightMean


@dataclass(frozen=True, kw_only=True)
class Linear(Data):
    signal: Law = law_key(default=STANDARD_NORMAL)  # here it may be zero
    noise: Law = law_key()

    classifies: ClassVar[bool] = False
    variance: ClassVar[Expr] = s.rho0 - 2 * s.m + s.q

    def description(self) -> Prose:
        response = equation(Entry(s.y), Dot(Entry(s.x), s.w0) / sp.sqrt(s.p) + Entry(s.noise))
        return "A sample ", Entry(s.x), " is normal with covariance ", s.Lambda, ", and ", response, "."

    def sampling(self) -> Sampling:
        return Sampling(s.u + s.noise, draws={s.noise: self.noise})

    def argument(self, score: Expr) -> Expr:
        return Entry(s.y) - score

    def projection(self) -> Expr:
        return sp.sqrt(s.p) * (Entry(s.y) - Entry(s.noise)) - Row(s.Z, s.v)

    def noisy_part(self) -> Prose:
        return (equation(s.v, s.Lambda_half * (s.w0 - s.w)),)

    def overlap(self) -> tuple[Expr, Expr]:
        return Dot(s.w0, s.Lambda * s.w), s.m * s.p

    def groups(self) -> list[Group]:
        return [Group(share, {s.noise: value}) for share, value in self.noise.cases(s.own_normal)]

    @classmethod
    def outputs(cls) -> dict[str, Expr]:
        return {"mse": WeightMean((s.w - s.w0) ** 2)}

    def laws(self) -> tuple[Basic, ...]:
        return (*super().laws(), Distributed(s.noise, self.noise.as_expression()), equation(s.rho0, self.rho0))
