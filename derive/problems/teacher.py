"""The data model of labels from a teacher: y is +1 with the probability link(u), and otherwise -1.

A model file chooses it by kind = "teacher". The class supplies what depends on the data when a linear classifier's
high-dimensional limit is derived or simulated: the law of y, and the joint law of the label and the true score.

A sample x has p normal features, and w0 are the true weights. The true score is u = x·w0/√p, with the variance ρ₀. A
sigmoid link gives logistic regression, and a step gives noiseless labels. A classifier with the weights w has the
fitted score x·w/√p, and its loss is a function of the margin t = y·(x·w/√p + b). In the limit a test sample's margin is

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
        """The loss's argument at a fitted score: the margin, where a regression would have the residual."""
        return Data.argument(self, score)

    def groups(self) -> list[Group]:
        """The joint law of y and S, as one group of samples for each label.

        A group has its probability given the standard normal `LATENT`, and its values of y and S. A mean over the
        samples is then the sum over the groups of E[probability·value]. `LATENT` is y·S, so that the two groups look
        alike where the link is symmetric.
        """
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
