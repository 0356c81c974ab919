"""The Fisher information and the entropy of one response, as the equations for the Bayes-optimal error need them.

In a generalised linear model, a response y has the law P(y | u), where the *true score* u is the linear predictor under
the true weights. As the samples and the features grow with the ratio δ, the least error of any estimator solves a pair
of fixed-point equations. This module supplies the samples' part of them.

Given all the other samples, a sample's true score is u = ω + √V·S. Here ω ~ N(0, q) is the part that they predict, and
S is an independent standard normal. The response then has the marginal likelihood Z, with the entropy H and the Fisher
information J about ω:

    Z(y | ω) = E P(y | ω + √V·S),   H = -E log Z,   J = E (∂ log Z/∂ω)².

The equations say that the data reveal each weight as if through normal noise of the precision δ·J. H enters the free
energy, which chooses among their roots. For y = u + N(0, σ²), for example, Z is the density of N(ω, V + σ²), and
J = 1/(V + σ²). For y = sign(u), Z = Φ(y·ω/√V), and J is an integral over ω.

`likelihood_of` sorts the law of y given u into two kinds. For `Additive` noise, H and J are those of the noise
convolved with N(0, V), from `derive.posterior.blurred`. For `AnyResponse` they are `OverResponses` nodes, which have
formulas for some binary labels and are otherwise left to quadrature.

In the code, `known` is q, `unknown` is V, a `chance` is a probability, and to blur is to average over S. A law is a
mixture of `components`, each a mixing weight (`share`) and a `family` such as the normal.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.counts import Poisson
from derive.calculus.families import Family, Normal, PointMass, X
from derive.calculus.gaussian import expect_branches, expectation
from derive.calculus.laws import Component, Law, mixture
from derive.calculus.piecewise import branches_of, split_into_pieces
from derive.calculus.signs import known_sign, somewhere_between
from derive.denoisers.denoiser import Argument, PosteriorMean
from derive.errors import InputError
from derive.formulas.integral import gaussian_integral
from derive.formulas.printing import to_text
from derive.formulas.special import Phi, hazard, phi, step
from derive.formulas.stable import complement, with_hazards
from derive.formulas.trees import put_in
from derive.posterior.blurred import Entropy, NoiseInformation, OfLaw, atoms_share, densities_of, with_atoms_merged
from derive.posterior.notation import SampleEntropy, SampleInformation
from derive.problems import symbols as s

omega = Symbol("omega", real=True)

# A mean over the responses is the sum or the integral of a formula in Z and its first two derivatives in ω.
Z, Z_SLOPE, Z_BEND = (Symbol(name, real=True) for name in ("Z", "Z_slope", "Z_bend"))

_normal = sp.Dummy("normal", real=True)


class OverResponses(OfLaw):
    """A mean that sums the `integrand` over the responses y, and averages it over ω.

    The node's arguments are the law of y given u, then q, then V. The integrand is a formula in Z, `Z_SLOPE` = ∂Z/∂ω
    and `Z_BEND` = ∂²Z/∂ω².
    """

    integrand: Expr

    def worked_out(self) -> Expr | None:
        """The mean's formula, if there are two outcomes with probabilities c + d·Φ(±a), for one a that is linear in ω.

        If V = 0, the probabilities must be step functions of ω instead.
        """
        _, known, unknown = self.args
        if not has_few_outcomes(self.law):
            return None
        found = chances(self.law, is_blurred=unknown != 0)
        if len(found) != 2:
            return None
        if unknown == 0:
            return self._of_steps(found[0], known)
        found = [chance.xreplace({s.V: unknown, omega: sp.sqrt(known) * _normal}) for chance in found]
        tails = sp.Tuple(*found).atoms(Phi)
        squared_arguments = {sp.expand(tail.args[0] ** 2) for tail in tails}
        rest = sp.Tuple(*found).xreplace(dict.fromkeys(tails, Z))  # Z is only a placeholder for each Φ here
        if len(squared_arguments) != 1 or rest.has(_normal):
            return None
        return self._of_two(found, sp.sqrt(known), next(iter(tails)).args[0])

    def _of_steps(self, chance: Expr, known: Expr) -> Expr | None:
        """The mean at V = 0, if the first outcome's `chance` is a step function of ω."""
        branches = branches_of(chance, omega)
        levels = [branch._replace(formula=self._at_chance(branch.formula)) for branch in branches]
        if any(branch.formula.has(omega) for branch in branches):
            return None
        return expect_branches(levels, omega, sp.S.Zero, sp.sqrt(known))

    def _at_chance(self, chance: Expr) -> Expr:
        """The sum over two outcomes, of which one has the probability `chance`, where the score is known."""
        return sp.Add(*(self.integrand.xreplace({Z: x}) for x in (chance, 1 - chance) if x != 0))

    def _of_two(self, found: list[Expr], deviation: Expr, line: Expr) -> Expr | None:
        """The mean for two outcomes with the probabilities `found`, as an integral over ω = `deviation`·`_normal`.

        `line` is the argument a of the Φ in those probabilities.
        """
        terms = (self.integrand.xreplace({Z: chance, Z_SLOPE: chance.diff(_normal) / deviation}) for chance in found)
        return sp.Add(*(gaussian_integral(with_hazards(x), _normal, sp.S.One, _normal, -sp.oo, sp.oo) for x in terms))


class Information(OverResponses, text="fisher({2})", latex=r"J\!\left({2}\right)"):
    """Fisher's information J in a response, about ω."""

    integrand = Z_SLOPE**2 / Z


class ResponseEntropy(OverResponses, text="entropy({2})", latex=r"H\!\left({2}\right)"):
    """The entropy H of a response, given ω."""

    integrand = -Z * sp.log(Z)

    def _of_two(self, found: list[Expr], deviation: Expr, line: Expr) -> Expr | None:
        """The entropy as an integral on each side of the score at which the argument a (`line`) of Φ is 0.

        Each Φ is then known to be the small one or the large one, so that a proof can enclose its logarithm.
        """
        slope = line.diff(_normal)
        side = _sign_of_slope(slope, deviation)
        centre = -line.xreplace({_normal: sp.S.Zero}) / slope
        size = sp.Dummy(positive=True)
        distance = side * slope * size  # this is |a|
        signs = _signs_of_tails(found, line)
        halves = []
        for way in (1, -1):
            tails = {tail: Phi(way * sign * distance) for tail, sign in signs.items()}
            own = [chance.xreplace(tails) for chance in found]
            body = -sp.Add(*(chance * _logarithm(chance, distance) for chance in own))
            halves.append(gaussian_integral(body, way * side * centre + size, sp.S.One, size, sp.S.Zero, sp.oo))
        return sp.Add(*halves)


def _logarithm(chance: Expr, distance: Expr) -> Expr:
    """The logarithm of a probability, with a factor Φ(-x) taken as φ(x)/hazard(x). Here x is the `distance`."""
    small = Phi(-distance)
    if small not in sp.Mul.make_args(chance):
        return sp.log(chance)
    return sp.log(chance / small) - distance**2 / 2 - sp.log(2 * sp.pi) / 2 - sp.log(hazard(distance))


class SecondOrder(OverResponses, text="bend({2})", latex=r"J''\!\left({2}\right)"):
    """E (Z″/Z)², where Z″ = ∂²Z/∂ω². For a response that is even in u, J is 0 at q = 0 and this sets its slope."""

    integrand = Z_BEND**2 / Z


class LeastError(OverResponses, text="E[min(Z, 1 - Z)]", latex=r"\mathbb{{E}} \min(Z,\, 1 - Z)"):
    """The least error of a classifier: the mean probability of the less likely of two labels."""

    def _at_chance(self, chance: Expr) -> Expr:
        return sp.Min(chance, 1 - chance)

    def _of_two(self, found: list[Expr], deviation: Expr, line: Expr) -> Expr | None:
        """The error, if the labels are equally likely where the argument a (`line`) of Φ is 0; otherwise None.

        The best rule then goes by the sign of a, and its error is floor + (1 - 2·floor)·E Φ(-|a|).
        """
        masked = found[0].xreplace({x: Z if sign == 1 else 1 - Z for x, sign in _signs_of_tails(found, line).items()})
        if masked.has(_normal) or sp.expand(2 * masked.xreplace({Z: sp.S.Half})) != 1:
            return None
        # The error far from the threshold, which is the rate of flipped labels.
        floor = sp.Min(*(masked.xreplace({Z: end}) for end in (sp.S.Zero, sp.S.One)))
        slope = line.diff(_normal)
        side = _sign_of_slope(slope, deviation)
        offset = line.xreplace({_normal: sp.S.Zero})
        if offset == 0:
            return floor + (1 - 2 * floor) * sp.atan(side / slope) / sp.pi
        # Each side of the threshold gives an integral over the distance from it.
        centre = -offset / slope
        size = sp.Dummy(positive=True)
        halves = (
            gaussian_integral(Phi(-side * slope * size), way * centre + size, sp.S.One, size, sp.S.Zero, sp.oo)
            for way in (1, -1)
        )
        return floor + (1 - 2 * floor) * sp.Add(*halves)


def _signs_of_tails(found: list[Expr], line: Expr) -> dict[Expr, int]:
    """Each Φ in the probabilities, with 1 if its argument is `line`, and -1 if it is the opposite."""
    return {tail: 1 if sp.expand(tail.args[0] - line) == 0 else -1 for tail in sp.Tuple(*found).atoms(Phi)}


def _sign_of_slope(slope: Expr, deviation: Expr) -> Expr:
    """The sign of a product, of which `deviation` is a positive factor."""
    return sp.Mul(*map(_sign_of_factor, sp.Mul.make_args(slope.xreplace({deviation: sp.S.One}))))


def _sign_of_factor(factor: Expr) -> Expr:
    """The sign of a factor, as a number if it is the same for all values of the parameters."""
    is_root = factor.is_Pow and factor.exp.is_Rational and factor.exp.q == 2
    known = 1 if is_root else known_sign(factor)
    return sp.sign(factor) if known is None else sp.Integer(known)


@lru_cache(maxsize=64)
def has_few_outcomes(law: Law) -> bool:
    """Whether the response takes finitely many rational values, as a label does."""
    atoms = [family.args[0] for family in law.families if isinstance(family, PointMass)]
    values = [branch.formula for atom in atoms for branch in branches_of(atom, s.u)]
    return len(atoms) == len(law.families) and all(value.is_Rational for value in values)


def outcomes(law: Law) -> dict[Expr, Expr]:
    """Each outcome of a response that has few, with its probability given u."""
    found: dict[Expr, Expr] = {}
    for share, family in law.components:
        for lower, upper, value in branches_of(family.args[0], s.u):
            inside = sp.Mul(*(step(gap) for gap in (s.u - lower, upper - s.u) if not gap.is_infinite))
            found[value] = found.get(value, sp.S.Zero) + share * inside
    if len(found) == 2:  # write 1 - Φ(x) as Φ(-x), which keeps its digits in the tail
        first, last = found
        found[last] = complement(found[first])
    return found


@lru_cache(maxsize=64)
def chances(law: Law, is_blurred: bool) -> list[Expr]:
    """The partition function Z(y, ω, V) of each of a few outcomes y. With V = 0 it depends on ω alone."""
    return [_blurred(chance) if is_blurred else chance.xreplace({s.u: omega}) for chance in outcomes(law).values()]


def _blurred(chance: Expr) -> Expr:
    """The mean of a probability over the true score u = ω + √V·S."""
    branches = branches_of(chance, s.u)
    if len(branches) > 1:
        return expect_branches(branches, s.u, omega, sp.sqrt(s.V))
    return expectation(put_in(chance, {s.u: omega + sp.sqrt(s.V) * _normal}), [_normal])


@cache
def score_density() -> Expr:
    """The density of the true score u, given its known part ω."""
    return phi((s.u - omega) / sp.sqrt(s.V)) / sp.sqrt(s.V)


@lru_cache(maxsize=64)
def density_of(law: Law) -> Expr:
    """The likelihood P(y | u), for a mixture of normal laws or of counts."""
    return sp.Add(*(share * _density(family) for share, family in law.components))


def _density(family: Family) -> Expr:
    if isinstance(family, Poisson):
        return family.chance(s.y)
    standard = family.standard()
    assert standard is not None
    return standard.density.xreplace({X: (s.y - standard.centre) / standard.scale}) / standard.scale


@cache
def magnitude() -> Law:
    """The law of the noiseless response y = |u|."""
    return mixture((1, PointMass(abs(s.u))))


@cache
def magnitude_density() -> Expr:
    """Z for the response y = |u|."""
    return sp.Add(*(score_density().xreplace({s.u: side * s.y}) for side in (1, -1)))


@lru_cache(maxsize=64)
def breakpoints(law: Law) -> list[Expr]:
    """The scores u at which the law has a kink or a jump."""
    return list(dict.fromkeys(x for part in _formulas(law) for x in split_into_pieces(part, s.u).breakpoints))


@lru_cache(maxsize=64)
def steady_growth(component: Component) -> tuple[Expr, Expr]:
    """The slope in u of a normal or Poisson component's mean, and the constant rate at which that slope grows.

    They are given only if the mean is linear or exponential in u, and if the share and the deviation are constant. The
    marginal likelihood Z is then as smooth in y as the law of the mean is, however small the noise. Otherwise both
    are 0.
    """
    mean, *others = component.family.args
    is_steady = not sp.Tuple(component.share, *others).has(s.u) and not breakpoints(Law((component,)))
    if is_steady and (slope := mean.diff(s.u)) != 0:
        rate = sp.powsimp(slope.diff(s.u) / slope)
        if not rate.has(s.u):
            return slope, rate
    return sp.S.Zero, sp.S.Zero


def _formulas(law: Law) -> list[Expr]:
    """The shares and the parameters of the law's components that depend on u."""
    return [part for share, family in law.components for part in (share, *family.args) if part.has(s.u)]


def _jumps(formula: Expr) -> bool:
    """Whether a formula is not shown to be continuous in u."""
    joints = split_into_pieces(formula, s.u).joints()
    return any(known_sign(put_in(right - left, {s.u: place})) != 0 for place, left, right in joints)


@dataclass(frozen=True)
class Likelihood(PosteriorMean, ABC):
    """The true law of a response, as the Bayes equations use it. -log Z takes the place of a loss's Moreau envelope.

    As V falls to 0, J grows like `sharp_share`/V, or if the law `has_jumps` like 1/√V, or stays below its `bound`. That
    decides whether the weights can be recovered exactly.
    """

    law: Law
    is_by_score: bool = False
    """Whether the law describes u or |u| in place of the response, which is equivalent to it, as y = u³ is to u."""

    def averaged(self, body: Expr, at: Argument) -> Expr:
        """The mean of `body`, a term of the equations, written in the information J. `at.scale` is V.

        Let `slope` and `curvature` be the first two derivatives of -log Z in ω. Bartlett's identity, and the posterior
        mean E[u | y] = ω - V·slope, give

            E curvature = E slope² = J,   E slope·u = -V·J.
        """
        information = SampleInformation(at.scale)
        slope = self.quantities.slope
        means = {self.quantities.curvature: information, slope**2: information, slope * s.u: -at.scale * information}
        return means[body]

    def mean_envelope(self, at: Argument) -> Expr:
        return SampleEntropy(at.scale)

    @property
    def seen(self) -> Expr:
        """What the `law` describes, as a formula in the response y and the true score u."""
        if not self.is_by_score:
            return s.y
        return abs(s.u) if self.law == magnitude() else s.u

    @abstractmethod
    def information(self, known: Expr, unknown: Expr) -> Expr:
        """J, where the known and the unknown part of the score have these variances."""

    @abstractmethod
    def entropy(self, known: Expr, unknown: Expr) -> Expr:
        """H, where the known and the unknown part of the score have these variances."""

    @property
    @abstractmethod
    def sharp_share(self) -> Expr:
        """The probability that a response has no noise."""

    @property
    @abstractmethod
    def has_jumps(self) -> bool:
        """Whether P(y | u) jumps at some u."""

    @abstractmethod
    def bound(self, rho0: Expr) -> Expr:
        """An upper bound on J: the information if y's mixture component were seen too. u has the variance rho0."""

    @property
    def is_even(self) -> bool:
        """Whether u and -u give the same law, so that the responses do not show the sign of the weights."""
        return False


class Additive(Likelihood):
    """The likelihood of y = u + noise. Its `law` is that of the noise."""

    def information(self, known: Expr, unknown: Expr) -> Expr:
        return NoiseInformation.of(self.law, unknown)

    def entropy(self, known: Expr, unknown: Expr) -> Expr:
        return Entropy.of(self.law, unknown)

    @property
    def sharp_share(self) -> Expr:
        return atoms_share(self.law)

    @property
    def has_jumps(self) -> bool:
        return any(form.has_jumps for _, form in densities_of(self.law))

    def bound(self, rho0: Expr) -> Expr:
        """No smooth family of noise has more information than the inverse square of its scale."""
        return sp.Add(*(share / form.scale**2 for share, form in densities_of(self.law)))


class AnyResponse(Likelihood):
    """The likelihood of a response that is not additive. Its `law` is that of y given u."""

    def information(self, known: Expr, unknown: Expr) -> Expr:
        return Information.of(self.law, known, unknown)

    def entropy(self, known: Expr, unknown: Expr) -> Expr:
        return ResponseEntropy.of(self.law, known, unknown)

    @property
    def sharp_share(self) -> Expr:
        return sp.S.One if self.law == magnitude() else sp.S.Zero

    @cached_property
    def has_jumps(self) -> bool:
        return any(map(_jumps, _formulas(self.law)))

    def bound(self, rho0: Expr) -> Expr:
        """The information in the component's probability, plus that within each normal or Poisson component."""
        if has_few_outcomes(self.law):
            shares = list(outcomes(self.law).values())
        else:
            shares = [share for share, _ in self.law.components]
        terms = [split_into_pieces(share, s.u).mapped(_information_in_chance).as_expression() for share in shares]
        for share, family in self.law.components:
            if isinstance(family, Normal):
                mean, deviation = family.args
                terms.append(share * (_slope(mean) ** 2 + 2 * _slope(deviation) ** 2) / deviation**2)
            elif isinstance(family, Poisson):
                rate = family.args[0]
                terms.append(share * _slope(rate) ** 2 / rate)
        return sp.Add(*(expect_branches(branches_of(x, s.u), s.u, sp.S.Zero, sp.sqrt(rho0)) for x in terms if x != 0))

    @property
    def is_even(self) -> bool:
        odd_parts = (branches_of(x - x.xreplace({s.u: -s.u}), s.u) for x in _formulas(self.law))
        is_mirrored = set(self.law.at({s.u: -s.u}).components) == set(self.law.components)
        return is_mirrored or all(sp.expand(branch.formula) == 0 for part in odd_parts for branch in part)


def _slope(formula: Expr) -> Expr:
    """The derivative in u, between the breakpoints."""
    return split_into_pieces(formula, s.u).mapped(lambda piece: piece.diff(s.u)).as_expression()


def _information_in_chance(chance: Expr) -> Expr:
    """An outcome's term P'(u)²/P(u) of Fisher's information."""
    divisor = chance if chance else 1
    return with_hazards(chance.diff(s.u) ** 2 / divisor)


def likelihood_of(response: Law) -> Likelihood:
    """The `Likelihood` for a law of y given u. Raises `InputError` if the posterior is not derived for that law."""
    if not _formulas(response):
        raise InputError("the response does not depend on u, so there is nothing to learn; write it in u")
    if all(not share.has(s.u) and _is_shifted(family) for share, family in response.components):
        return Additive(with_atoms_merged(response.at({s.u: sp.S.Zero})))
    kinds = {type(family) for family in response.families}
    if has_few_outcomes(response) or kinds in ({Normal}, {Poisson}):
        return AnyResponse(response)
    if [type(family) for family in response.families] == [PointMass]:
        # A noiseless response tells u if it is strictly monotone, and |u| if it is even and so on each side of 0.
        value = response.families[0].args[0]
        left = _direction(value, -sp.oo, sp.S.Zero)
        right = _direction(value, sp.S.Zero, sp.oo)
        if left and right and not _jumps(value):
            if left == right:
                return Additive(mixture((1, PointMass(0))), is_by_score=True)
            if put_in(value, {s.u: -s.u}) == value:
                return AnyResponse(magnitude(), is_by_score=True)
    raise InputError(
        f"the posterior is not derived for {to_text(response.as_expression())}; use u plus any noise, a few outcomes, "
        "normal or poisson laws, or a noiseless response that tells u or |u|"
    )


def _is_shifted(family: Family) -> bool:
    """Whether a component is u plus a noise that does not depend on u."""
    if isinstance(family, PointMass):
        centre, *others = family.args
    else:
        form = family.standard()
        if form is None:
            return False
        centre = form.centre
        others = [form.scale, form.density]
    return not sp.Tuple(*map(sp.expand, (centre - s.u, *others))).has(s.u)


def _direction(value: Expr, lower: Expr, upper: Expr) -> int | None:
    """The sign of a formula's slope in u on an interval, if all its branches there are shown to have the same."""
    branches = branches_of(value, s.u, lower, upper)
    signs = {known_sign(put_in(b.formula.diff(s.u), {s.u: somewhere_between(b.lower, b.upper)})) for b in branches}
    return signs.pop() if len(signs) == 1 else None
