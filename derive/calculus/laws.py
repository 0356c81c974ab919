"""Laws made of atoms and normals."""

from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.gaussian import expectation
from derive.calculus.signs import is_nonnegative, known_sign
from derive.errors import InputError
from derive.formulas.operators import Operator
from derive.formulas.printing import to_text
from derive.formulas.trees import put_in

_normal = sp.Dummy("normal", real=True)


class PointMass(Operator, text="point({0})", latex=r"\operatorname{{point}}\!\left({0}\right)"):
    """The law of a constant."""


class Normal(Operator, text="normal({0}, {1})", latex=r"\operatorname{{normal}}\!\left({0},\, {1}\right)"):
    """With a mean and a standard deviation."""


class Component(NamedTuple):
    share: Expr
    mean: Expr
    deviation: Expr


@dataclass(frozen=True)
class Law:
    components: tuple[Component, ...]

    def cases(self, normal: Expr) -> list[tuple[Expr, Expr]]:
        """How a value is drawn: with each share, by that formula in a standard normal."""
        return [(share, mean + deviation * normal) for share, mean, deviation in self.components]

    def expectation(self, formula: Expr, variable: Symbol) -> Expr:
        drawn = ((share, put_in(formula, {variable: value})) for share, value in self.cases(_normal))
        return sp.Add(*(share * (expectation(body, [_normal]) if body.has(_normal) else body) for share, body in drawn))

    @property
    def mean(self) -> Expr:
        return sp.expand(sp.Add(*(part.share * part.mean for part in self.components)))

    @property
    def mean_square(self) -> Expr:
        return sp.expand(sp.Add(*(part.share * (part.mean**2 + part.deviation**2) for part in self.components)))

    def as_expression(self) -> Expr:
        return sp.Add(*(share * (PointMass(m) if d == 0 else Normal(m, d)) for share, m, d in self.components))


UNIT = Law((Component(sp.S.One, sp.S.One, sp.S.Zero),))
STANDARD_NORMAL = Law((Component(sp.S.One, sp.S.Zero, sp.S.One),))


def two_points(share: Expr) -> Law:
    """+1 with that share, and otherwise -1."""
    return Law((Component(share, sp.S.One, sp.S.Zero), Component(1 - share, sp.S.NegativeOne, sp.S.Zero)))


def read_law(formula: Expr) -> Law:
    """A weighted sum of `PointMass` and `Normal`, which stands for their mixture."""
    parts = {part: sp.Dummy() for part in sorted(formula.atoms(PointMass, Normal), key=sp.default_sort_key)}
    masked = formula.xreplace(parts)
    shares = [masked.diff(mask) for mask in parts.values()]
    nested = any(argument.has(PointMass, Normal) for part in parts for argument in part.args)
    if (
        not parts
        or nested
        or any(s.has(*parts.values()) for s in shares)
        or masked.subs(dict.fromkeys(parts.values(), 0))
    ):
        raise InputError("a law is a weighted sum of point(value) and normal(mean, deviation); write it so")
    if known_sign(sp.Add(*shares) - 1) != 0:
        raise InputError(f"the weights sum to {to_text(sp.Add(*shares))}; make them sum to 1")
    components = [Component(share, *(*part.args, sp.S.Zero)[:2]) for share, part in zip(shares, parts, strict=True)]
    for share, mean, deviation in components:
        if mean.has(sp.oo, -sp.oo) or deviation.has(sp.oo):
            raise InputError("a law cannot have an infinite value; use finite ones")
        for kind, value in (("weight", share), ("standard deviation", deviation)):
            if not is_nonnegative(value):
                raise InputError(f"the {kind} {to_text(value)} can be negative; change it, or narrow the domains")
    return Law(tuple(components))
