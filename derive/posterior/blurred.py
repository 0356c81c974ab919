"""A value X of some law, seen through normal noise: Y = X + √variance·G.

A true weight is seen like this, and so is additive noise beside what is not known of the score. For a mixture of atoms
and normals, each mean is a closed form plus one integral for each pair of components.
"""

from functools import reduce
from itertools import combinations
from typing import NamedTuple

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.families import Family, Listed, Normal, PointMass
from derive.calculus.laws import Component, Law
from derive.calculus.signs import known_sign
from derive.errors import InputError
from derive.formulas.integral import gaussian_integral
from derive.formulas.operators import Operator
from derive.formulas.printing import to_text
from derive.formulas.special import sigmoid, softplus

MOST_ATOMS = 64

# At one value of Y: its density, the slope of that density's logarithm, and the posterior variance of X.
DENSITY, SCORE, VARIANCE = (Symbol(name, real=True) for name in ("density", "log_density_slope", "posterior_variance"))

_FEW_COMPONENTS = 4
_normal = sp.Dummy("normal", real=True)


class OfLaw(Operator):
    """A mean whose first argument is a law. It is left to quadrature unless it can be `worked_out`."""

    @classmethod
    def of(cls, law: Law, *arguments: Expr) -> Expr:
        return cls(sp.Tuple(*(sp.Tuple(*component) for component in law.components)), *arguments)

    @property
    def law(self) -> Law:
        return Law(tuple(Component(*pair) for pair in self.args[0]))

    def worked_out(self) -> Expr | None:
        return None


def worked_out(formula: Basic) -> Basic:
    """With Gaussian integrals for the means that have them."""

    def explicit(mean: OfLaw) -> Expr:
        return mean if (found := mean.worked_out()) is None else found

    return formula.replace(lambda part: isinstance(part, OfLaw), explicit)


class Posterior(NamedTuple):
    """Given that X is of one component: the logarithm of Y's density, its slope, and X's mean and variance."""

    log_density: Expr
    score: Expr
    mean: Expr
    variance: Expr


def normal_posterior(centre: Expr, deviation: Expr, noise: Expr, distance: Expr) -> Posterior:
    """At Y = centre + distance, for noise of that variance."""
    total = deviation**2 + noise
    return Posterior(
        -(distance**2) / (2 * total) - sp.log(2 * sp.pi * total) / 2,
        -distance / total,
        centre + distance * deviation**2 / total,
        deviation**2 * noise / total,
    )


def with_atoms_merged(law: Law) -> Law:
    """Each list as its distinct values. Only atoms and densities are left."""
    shares: dict[Family, Expr] = {}
    for share, family in law.components:
        parts = [(share, family)]
        if isinstance(family, Listed):
            values, *weights = (column.numbers for column in family.args)
            pairs = zip(values, weights[0] if weights else [1] * len(values), strict=True)
            parts = [(share * weight / len(values), PointMass(value)) for value, weight in pairs]
        elif not isinstance(family, PointMass) and family.standard() is None:
            raise InputError(f"the posterior is not derived for {to_text(family)}; use atoms or densities")
        for own, part in parts:
            shares[part] = shares.get(part, sp.S.Zero) + own
    if len(shares) > MOST_ATOMS:
        raise InputError(f"a posterior is taken over at most {MOST_ATOMS} values; state the law that they come from")
    return Law(tuple(Component(share, family) for family, share in shares.items() if share != 0))


class _Blurred(OfLaw):
    """The mean over Y of the `integrand`. Its second argument is the noise's variance."""

    integrand: Expr

    def worked_out(self) -> Expr | None:
        families = self.law.families
        if len(families) > _FEW_COMPONENTS or not all(isinstance(each, PointMass | Normal) for each in families):
            return None
        parts = ((share, (*family.args, sp.S.Zero)) for share, family in self.law.components)
        return self._over([_Part(share, own[0], own[1], self.args[1]) for share, own in parts])

    def _over(self, parts: list["_Part"]) -> Expr:
        raise NotImplementedError


class Mmse(_Blurred, text="mmse({1})", latex=r"\operatorname{{mmse}}\!\left({1}\right)"):
    """E Var(X | Y)."""

    integrand = VARIANCE

    def _over(self, parts: list["_Part"]) -> Expr:
        within = sp.Add(*(part.share * part.at(sp.S.Zero).variance for part in parts))
        return within + _between(parts, is_of_scores=False)


class NoiseInformation(_Blurred, text="fisher({1})", latex=r"J\!\left({1}\right)"):
    """Fisher's information in Y about a shift."""

    integrand = SCORE**2

    def _over(self, parts: list["_Part"]) -> Expr:
        return sp.Add(*(part.share / part.total for part in parts)) - _between(parts, is_of_scores=True)


class Entropy(_Blurred, text="entropy({1})", latex=r"h\!\left({1}\right)"):
    """The differential entropy of Y."""

    integrand = -sp.log(DENSITY)

    def _over(self, parts: list["_Part"]) -> Expr:
        def of(own: _Part) -> Expr:
            hidden = softplus(-_log_odds(own, parts, own.centre + sp.sqrt(own.total) * _normal)) if parts[1:] else 0
            return (1 + sp.log(2 * sp.pi * own.total)) / 2 - sp.log(own.share) - _mean(sp.S(hidden))

        return sp.Add(*(own.share * of(own) for own in parts))


class _Part(NamedTuple):
    share: Expr
    centre: Expr
    deviation: Expr
    noise: Expr

    @property
    def total(self) -> Expr:
        return self.deviation**2 + self.noise

    def at(self, observed: Expr) -> Posterior:
        return normal_posterior(self.centre, self.deviation, self.noise, observed - self.centre)


def _mean(formula: Expr) -> Expr:
    return gaussian_integral(formula, _normal, sp.S.One, _normal, -sp.oo, sp.oo) if formula.has(_normal) else formula


def _collected(polynomial: Expr) -> Expr:
    """By powers of the normal, so that what cancels between two components is gone."""
    taylor = (polynomial.diff(_normal, k).xreplace({_normal: sp.S.Zero}) / sp.factorial(k) for k in range(3))
    return sp.Add(*(sp.factor(coefficient) * _normal**k for k, coefficient in enumerate(taylor)))


def _log_odds(own: _Part, parts: list[_Part], observed: Expr) -> Expr:
    """That X is of this component, given Y."""

    def against(other: _Part) -> Expr:
        exponents = (part.at(observed).log_density - part.at(part.centre).log_density for part in (other, own))
        heights = sp.log(other.share / own.share) + sp.log(own.total / other.total) / 2
        return heights + _collected(next(exponents) - next(exponents))

    return -reduce(lambda a, b: a + softplus(b - a), [against(other) for other in parts if other is not own])


def _between(parts: list[_Part], is_of_scores: bool) -> Expr:
    """The mean of the posterior variance, over the components, of their posterior means or their scores.

    A pair's term is a mean under the narrower one. For equal widths it is taken midway, where the two overlap, with
    the size of that overlap in front.
    """
    terms = []
    for pair in combinations(parts, 2):
        first, second = pair[::-1] if known_sign(pair[0].deviation - pair[1].deviation) == 1 else pair
        is_midway = first.deviation == second.deviation
        observed = (first.centre + (second.centre if is_midway else first.centre)) / 2 + sp.sqrt(first.total) * _normal
        one, other = (part.at(observed).score if is_of_scores else part.at(observed).mean for part in (first, second))
        own, others = (_log_odds(part, parts, observed) for part in (first, second))
        weight, chances = first.share, sigmoid(others)
        if is_midway:
            weight = sp.sqrt(first.share * second.share) * sp.exp(
                -((first.centre - second.centre) ** 2) / first.total / 8
            )
            chances = sp.exp(-(softplus(-own) + softplus(-others)) / 2)
        terms.append(weight * _mean(chances * _collected(one - other) ** 2))
    return sp.Add(*terms)


def atoms_share(law: Law) -> Expr:
    return sp.Add(*(share for share, family in law.components if isinstance(family, PointMass)))


def variance_of(law: Law) -> Expr:
    return sp.expand(law.mean_square - law.mean**2)


SYMBOLS = tuple(Symbol(name, real=True) for name in ("centre", "deviation", "noise", "distance"))
NORMAL_POSTERIOR = normal_posterior(*SYMBOLS)
