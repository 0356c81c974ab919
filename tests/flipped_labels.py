"""The two-class mixture with labels flipped at random, written from docs/architecture.md."""

from dataclasses import dataclass

import sympy as sp

from derive.calculus.laws import two_points
from derive.calculus.probability import as_probability
from derive.problems import symbols as s
from derive.problems.data import Group, formula_key
from derive.problems.mixture import Mixture
from derive.problems.notation import Entry, Row

kept = sp.Symbol("kept", real=True)


@dataclass(frozen=True, kw_only=True)
class Flipped(Mixture):
    flip: sp.Expr = formula_key(check=as_probability)

    def description(self):
        return (*super().description(), " That label is then flipped with chance ", self.flip, ".")

    def sampling(self):
        return super().sampling()._replace(response=s.true_class * kept, draws={kept: two_points(1 - self.flip)})

    def projection(self):
        return Entry(s.true_class) * self.overlap()[0] + s.sigma * Row(s.Z, s.v)

    def groups(self):
        return [
            Group(share * group.weight, {s.true_class: group.values[s.y], s.y: sign * group.values[s.y]})
            for group in super().groups()
            for share, sign in ((1 - self.flip, 1), (self.flip, -1))
        ]
