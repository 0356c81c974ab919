"""The data model of labels from a teacher: y is +1 with the probability link(u), and otherwise -1.

The features are normal, and u = x·w0/√p is the true score, with the variance ρ₀. A sigmoid link gives logistic
regression, and a step gives noiseless labels. In the limit a test sample's margin is

    t = y·(m·S/√ρ₀ + b) + √(q - m²/ρ₀)·G

where S = u/√ρ₀, q is the variance of the fitted score, m is its covariance with u, b is the intercept, and G is an
independent standard normal.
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
    """Labels ±1 whose `link`, a formula in the true score u, is the probability of +1.

    The features are those of a `SingleIndex` response. The margin and the outputs are a classifier's, from `Data`.
    """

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
        """One group for each label. `LATENT` is y·S, so that the two look alike where the link is symmetric."""
        at = {s.u: sp.sqrt(self.rho0) * LATENT}
        mirrored = complement(self.link.xreplace({s.u: -s.u}))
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
