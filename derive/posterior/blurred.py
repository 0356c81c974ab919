"""Means over the posterior of a value X that is seen through normal noise: Y = X + √variance·G, with G standard normal.

The least error that any estimator can have in a high-dimensional regression solves scalar equations in three such
means: the least mean square error of X, Fisher's information in Y, and the entropy of Y. They have two uses. X is a
true weight, which the data show through normal noise. Or X is the additive noise of a response, and the normal noise is
the part of the linear predictor that is not yet learnt. With p the density of Y, the means are

    Mmse = E Var(X | Y),   NoiseInformation = E (p'(Y)/p(Y))²,   Entropy = -E log p(Y).

Each mean is a SymPy node that carries the law of X. For a mixture of a few atoms and normals, it can be worked out as a
closed form plus one Gaussian integral for each pair of components. For any other law the node stays, and
`numerics.posterior` evaluates it by quadrature. In this module a "score" is the slope of a log density, and a "share"
is a component's probability.
"""

from collections.abc import Iterator
from functools import cache
from itertools import combinations
from typing import NamedTuple

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.families import Family, Listed, Normal, PointMass, Standard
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

# With more components, the integrals for all their pairs are too many, and the mean is left to quadrature.
_FEW_COMPONENTS = 4
_normal = sp.Dummy("normal", real=True)


class OfLaw(Operator):
    """A SymPy node for a mean over the law in its first argument. It needs quadrature unless it is `worked_out`."""

    @classmethod
    def of(cls, law: Law, *arguments: Expr) -> Expr:
        return cls(sp.Tuple(*(sp.Tuple(*component) for component in law.components)), *arguments)

    @property
    def law(self) -> Law:
        return Law(tuple(Component(*pair) for pair in self.args[0]))

    @property
    def is_explicit(self) -> bool:
        """Whether the mean can be written in Gaussian integrals."""
        return self.worked_out() is not None

    def worked_out(self) -> Expr | None:
        return None


def worked_out(formula: Basic) -> Basic:
    """The formula with each `OfLaw` mean written in Gaussian integrals, where that is possible."""

    def explicit(mean: OfLaw) -> Expr:
        found = mean.worked_out()
        return mean if found is None else found

    return formula.replace(lambda part: isinstance(part, OfLaw), explicit)


class ComponentPosterior(NamedTuple):
    """Given that X is of one component: the logarithm of Y's density, its slope, and X's mean and variance."""

    log_density: Expr
    score: Expr
    mean: Expr
    variance: Expr


def normal_posterior(centre: Expr, deviation: Expr, noise: Expr, distance: Expr) -> ComponentPosterior:
    """The posterior of a normal X at Y = centre + distance. `noise` is the variance of the noise."""
    total = deviation**2 + noise
    return ComponentPosterior(
        -(distance**2) / (2 * total) - sp.log(2 * sp.pi * total) / 2,
        -distance / total,
        centre + distance * deviation**2 / total,
        deviation**2 * noise / total,
    )


def with_atoms_merged(law: Law) -> Law:
    """The law as atoms and densities alone: each list becomes its distinct values, and equal components become one."""
    shares: dict[Family, Expr] = {}
    for share, family in law.components:
        parts = [(share, family)]
        if isinstance(family, Listed):
            values, *columns = (column.numbers for column in family.args)
            weights = columns[0] if columns else [1] * len(values)
            pairs = zip(values, weights, strict=True)
            parts = [(share * weight / len(values), PointMass(value)) for value, weight in pairs]
        elif not isinstance(family, PointMass) and family.standard() is None:
            raise InputError(f"the posterior is not derived for {to_text(family)}; use atoms or densities")
        for own, part in parts:
            shares[part] = shares.get(part, sp.S.Zero) + own
    if len(shares) > MOST_ATOMS:
        raise InputError(f"a posterior is taken over at most {MOST_ATOMS} values; state the law that they come from")
    return Law(tuple(Component(share, family) for family, share in shares.items() if share != 0))


class _Blurred(OfLaw):
    """The mean over Y of the `integrand`. The node's arguments are the law of X and the noise's variance."""

    integrand: Expr

    @property
    def is_explicit(self) -> bool:
        families = self.law.families
        return len(families) <= _FEW_COMPONENTS and all(isinstance(each, PointMass | Normal) for each in families)

    def worked_out(self) -> Expr | None:
        if not self.is_explicit:
            return None
        _, noise = self.args
        parts = []
        for share, family in self.law.components:
            centre, deviation = family.args if isinstance(family, Normal) else (*family.args, sp.S.Zero)
            parts.append(_NormalPart(share, centre, deviation, noise))
        return self._over(parts)

    def _over(self, parts: list["_NormalPart"]) -> Expr:
        """The mean for a mixture of these components."""
        raise NotImplementedError


class Mmse(_Blurred, text="mmse({1})", latex=r"\operatorname{{mmse}}\!\left({1}\right)"):
    """The least mean square error E Var(X | Y): the variance within the components, plus that between them."""

    integrand = VARIANCE

    def _over(self, parts: list["_NormalPart"]) -> Expr:
        within = sp.Add(*(part.share * part.at(sp.S.Zero).variance for part in parts))
        return within + _between(parts, is_of_scores=False)


class NoiseInformation(_Blurred, text="fisher({1})", latex=r"J\!\left({1}\right)"):
    """Fisher's information in Y about a shift."""

    integrand = SCORE**2

    def _over(self, parts: list["_NormalPart"]) -> Expr:
        return sp.Add(*(part.share / part.total for part in parts)) - _between(parts, is_of_scores=True)


class Entropy(_Blurred, text="entropy({1})", latex=r"h\!\left({1}\right)"):
    """The differential entropy of Y: that of Y and the component together, less the component's entropy given Y."""

    integrand = -sp.log(DENSITY)

    def _over(self, parts: list["_NormalPart"]) -> Expr:
        def of(own: _NormalPart) -> Expr:
            surprise = sp.S.Zero  # -log P(own component | Y)
            if len(parts) > 1:
                surprise = softplus(-_log_odds(own, parts, own.centre + sp.sqrt(own.total) * _normal))
            return (1 + sp.log(2 * sp.pi * own.total)) / 2 - sp.log(own.share) - _mean(surprise)

        return sp.Add(*(own.share * of(own) for own in parts))


class _NormalPart(NamedTuple):
    """A normal component of the law of X, with the variance of the `noise`. An atom has the deviation 0."""

    share: Expr
    centre: Expr
    deviation: Expr
    noise: Expr

    @property
    def total(self) -> Expr:
        """The variance of Y in this component."""
        return self.deviation**2 + self.noise

    def at(self, observed: Expr) -> ComponentPosterior:
        return normal_posterior(self.centre, self.deviation, self.noise, observed - self.centre)


def _mean(formula: Expr) -> Expr:
    """The mean over the standard normal."""
    if not formula.has(_normal):
        return formula
    return gaussian_integral(formula, _normal, sp.S.One, _normal, -sp.oo, sp.oo)


def _collected(polynomial: Expr) -> Expr:
    """A quadratic in the normal, collected by powers, so that what cancels between two components is gone."""
    taylor = (polynomial.diff(_normal, k).xreplace({_normal: sp.S.Zero}) / sp.factorial(k) for k in range(3))
    return sp.Add(*(sp.factor(coefficient) * _normal**k for k, coefficient in enumerate(taylor)))


def _log_odds(own: _NormalPart, parts: list[_NormalPart], observed: Expr) -> Expr:
    """The log odds that X is of the component `own`, given the observed Y."""

    def exponent(part: _NormalPart) -> Expr:
        return part.at(observed).log_density - part.at(part.centre).log_density

    def narrower_parts(part: _NormalPart) -> int:
        return sum(known_sign(part.deviation - other.deviation) == 1 for other in parts)

    def against(reference: _NormalPart, other: _NormalPart, *rest: _NormalPart) -> Expr:
        """The log odds of the other components together, against the `reference`.

        With the odds a and b of two of them, log(a + b) is log a + softplus(log(b/a)). That cannot overflow, and it
        hardly cancels if the wider one comes first.
        """
        heights = sp.log(other.share / reference.share) + sp.log(reference.total / other.total) / 2
        odds = heights + _collected(exponent(other) - exponent(reference))
        return odds + softplus(against(other, *rest)) if rest else odds

    return -against(own, *sorted((part for part in parts if part is not own), key=narrower_parts, reverse=True))


def _between(parts: list[_NormalPart], is_of_scores: bool) -> Expr:
    """The variance between the components given Y, of their posterior means or of their scores, averaged over Y.

    With the posterior probabilities P_a and the values x_a, that is the sum over the pairs of E P_a·P_b·(x_a - x_b)².
    """
    return sp.Add(*(_between_two(first, second, parts, is_of_scores) for first, second in combinations(parts, 2)))


def _between_two(first: _NormalPart, second: _NormalPart, parts: list[_NormalPart], is_of_scores: bool) -> Expr:
    """The term E P_a·P_b·(x_a - x_b)² of one pair of components a and b.

    It equals share_a·E P_b·(x_a - x_b)² with Y drawn from component a, and a is taken to be the narrower one. If the
    widths are equal, Y is drawn from a normal law midway between the centres instead, where the two overlap. With d the
    distance between the centres, the term is then

        √(share_a·share_b) · exp(-d²/(8·Var Y)) · E √(P_a·P_b)·(x_a - x_b)²,   with Var Y that of one component.
    """
    if known_sign(first.deviation - second.deviation) == 1:
        first, second = second, first
    is_midway = first.deviation == second.deviation
    centre = (first.centre + second.centre) / 2 if is_midway else first.centre
    observed = centre + sp.sqrt(first.total) * _normal
    if is_of_scores:
        gap = first.at(observed).score - second.at(observed).score
    else:
        gap = first.at(observed).mean - second.at(observed).mean
    first_odds, second_odds = (_log_odds(part, parts, observed) for part in (first, second))
    if is_midway:
        overlap = sp.exp(-((first.centre - second.centre) ** 2) / first.total / 8)
        weight = sp.sqrt(first.share * second.share) * overlap
        chances = sp.exp(-(softplus(-first_odds) + softplus(-second_odds)) / 2)
    else:
        weight = first.share
        chances = sigmoid(second_odds)
    return weight * _mean(chances * _collected(gap) ** 2)


def atoms_share(law: Law) -> Expr:
    return sp.Add(*(share for share, family in law.components if isinstance(family, PointMass)))


def densities_of(law: Law) -> Iterator[tuple[Expr, Standard]]:
    """The share and the standard form, centre + scale·X, of each component that has a density."""
    for share, family in law.components:
        form = family.standard()
        if form is not None:
            yield share, form


def variance_of(law: Law) -> Expr:
    return sp.expand(law.mean_square - law.mean**2)


SYMBOLS = tuple(Symbol(name, real=True) for name in ("centre", "deviation", "noise", "distance"))


@cache
def symbolic_posterior() -> ComponentPosterior:
    """The formulas of `normal_posterior` in the `SYMBOLS`, for numerical code to evaluate."""
    return normal_posterior(*SYMBOLS)
