"""Labels from a teacher: the response that is +1 with the chance link(u), and otherwise -1.

The margin is t = y·(m·S/√ρ₀ + b) + √(q - m²/ρ₀)·G.
"""

from dataclasses import dataclass
from typing import ClassVar

import sympy as sp
from sympy import Expr

from derive.calculus.channel import LATENT
from derive.calculus.families import PointMass
from derive.calculus.laws import Law, mixture
from derive.calculus.probability import as_probability
from derive.formulas.stable import complement
from derive.model import Prose, equation
from derive.problems import symbols as s
from derive.problems.data import Data, Group, formula_key
from derive.problems.notation import Entry, Probability
from derive.problems.response import SingleIndex


@dataclass(frozen=True, kw_only=True)
class Teacher(SingleIndex):
    link: Expr = formula_key(s.u, check=lambda link: as_probability(link, s.u))

    classifies: ClassVar[bool] = True

    @property
    def law(self) -> Law:
        return mixture((self.link, PointMass(1)), (1 - self.link, PointMass(-1)))

    def description(self) -> Prose:
        chance = equation(Probability(equation(Entry(s.y), sp.S.One)), self.link)
        return *self._sample(), ", and ", chance, " at ", *self._true_score(), "."

    def argument(self, score: Expr) -> Expr:
        return Data.argument(self, score)

    def groups(self) -> list[Group]:
        """The latent normal is yS, so that the two labels look alike where the link is symmetric."""
        at, mirrored = {s.u: sp.sqrt(self.rho0) * LATENT}, complement(self.link.xreplace({s.u: -s.u}))
        return [
            Group(self.link.xreplace(at), {s.y: sp.S.One, s.S: LATENT}),
            Group(mirrored.xreplace(at), {s.y: sp.S.NegativeOne, s.S: -LATENT}),
        ]

    @classmethod
    def outputs(cls) -> dict[str, Expr]:
        return Data.outputs()

    @classmethod
    def later_outputs(cls) -> dict[str, Expr]:
        return Data.later_outputs()
