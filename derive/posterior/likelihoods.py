"""The samples' side: the true score is u = ω + √V·S, where the fit knows ω ~ N(0, q) and not S.

With Z(y | ω) = E P(y | u), a sample has the entropy -E log Z and the information J = E (∂ log Z/∂ω)².
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, lru_cache

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.counts import Poisson
from derive.calculus.families import Family, Normal, PointMass, X
from derive.calculus.gaussian import expect_branches, expectation
from derive.calculus.laws import Law, mixture
from derive.calculus.piecewise import branches_of, split_into_pieces
from derive.calculus.signs import known_sign, somewhere_between
from derive.denoisers.denoiser import Argument, PosteriorMean
from derive.errors import InputError
from derive.formulas.integral import gaussian_integral
from derive.formulas.printing import to_text
from derive.formulas.special import Phi, phi, step
from derive.formulas.stable import complement, with_hazards
from derive.formulas.trees import put_in
from derive.posterior.blurred import Entropy, NoiseInformation, OfLaw, atoms_share, with_atoms_merged
from derive.posterior.notation import SampleEntropy, SampleInformation
from derive.problems import symbols as s

omega = Symbol("omega", real=True)

# A mean over the responses is the sum or the integral of one of these, in Z and its derivatives in ω.
Z, Z_SLOPE, Z_BEND = (Symbol(name, real=True) for name in ("Z", "Z_slope", "Z_bend"))

_normal = sp.Dummy("normal", real=True)


class OverResponses(OfLaw):
    """Of the law of y given u, and then q and V."""

    integrand: Expr

    def worked_out(self) -> Expr | None:
        """For two outcomes whose chances are c + d·Φ(±a) at a = (ω - threshold)/width."""
        _, known, unknown = self.args
        if not has_few_outcomes(self.law) or len(found := chances(self.law, is_blurred=unknown != 0)) != 2:
            return None
        if unknown == 0:
            branches = branches_of(found[0], omega)
            levels = [branch._replace(formula=self._at_chance(branch.formula)) for branch in branches]
            is_stepped = not any(branch.formula.has(omega) for branch in branches)
            return expect_branches(levels, omega, sp.S.Zero, sp.sqrt(known)) if is_stepped else None
        found = [chance.xreplace({s.V: unknown, omega: sp.sqrt(known) * _normal}) for chance in found]
        tails = sp.Tuple(*found).atoms(Phi)
        lines = {sp.expand(tail.args[0] ** 2) for tail in tails}
        rest = sp.Tuple(*found).xreplace(dict.fromkeys(tails, Z))
        if len(lines) != 1 or rest.has(_normal):
            return None
        return self._of_two(found, sp.sqrt(known), next(iter(tails)).args[0])

    def _at_chance(self, chance: Expr) -> Expr:
        """Of two outcomes, where the score is known."""
        return sp.Add(*(self.integrand.xreplace({Z: x}) for x in (chance, 1 - chance) if x != 0))

    def _of_two(self, found: list[Expr], deviation: Expr, line: Expr) -> Expr | None:
        terms = (self.integrand.xreplace({Z: chance, Z_SLOPE: chance.diff(_normal) / deviation}) for chance in found)
        return sp.Add(*(gaussian_integral(with_hazards(x), _normal, sp.S.One, _normal, -sp.oo, sp.oo) for x in terms))


class Information(OverResponses, text="fisher({2})", latex=r"J\!\left({2}\right)"):
    integrand = Z_SLOPE**2 / Z


class ResponseEntropy(OverResponses, text="entropy({2})", latex=r"H\!\left({2}\right)"):
    integrand = -Z * sp.log(Z)


class SecondOrder(OverResponses, text="bend({2})", latex=r"J''\!\left({2}\right)"):
    """At q = 0, it is the limit of J/q for a response that is even in u."""

    integrand = Z_BEND**2 / Z


class LeastError(OverResponses, text="E[min(Z, 1 - Z)]", latex=r"\mathbb{{E}} \min(Z,\, 1 - Z)"):
    """The chance of the less likely of two labels."""

    def _at_chance(self, chance: Expr) -> Expr:
        return sp.Min(chance, 1 - chance)

    def _of_two(self, found: list[Expr], deviation: Expr, line: Expr) -> Expr | None:
        """If the labels are equally likely where a = 0, the best rule is a threshold there."""
        masked = found[0].xreplace({Phi(line): Z, Phi(-line): 1 - Z})
        if masked.has(_normal) or sp.expand(2 * masked.xreplace({Z: sp.S.Half})) != 1:
            return None
        floor, slope = sp.Min(*(masked.xreplace({Z: end}) for end in (sp.S.Zero, sp.S.One))), line.diff(_normal)
        if (side := known_sign(slope.xreplace({deviation: sp.S.One}).as_coeff_Mul()[0])) is None:
            return None
        if line.xreplace({_normal: sp.S.Zero}) == 0:
            return floor + (1 - 2 * floor) * sp.atan(side / slope) / sp.pi
        centre, size = -line.xreplace({_normal: sp.S.Zero}) / slope, sp.Dummy(positive=True)
        halves = (
            gaussian_integral(Phi(-side * slope * size), way * centre + size, sp.S.One, size, sp.S.Zero, sp.oo)
            for way in (1, -1)
        )
        return floor + (1 - 2 * floor) * sp.Add(*halves)


@lru_cache(maxsize=64)
def has_few_outcomes(law: Law) -> bool:
    atoms = [family.args[0] for family in law.families if isinstance(family, PointMass)]
    values = [branch.formula for atom in atoms for branch in branches_of(atom, s.u)]
    return len(atoms) == len(law.families) and all(value.is_Rational for value in values)


def outcomes(law: Law) -> dict[Expr, Expr]:
    """Each of a few, with its chance given u."""
    found: dict[Expr, Expr] = {}
    for share, family in law.components:
        for lower, upper, value in branches_of(family.args[0], s.u):
            inside = sp.Mul(*(step(gap) for gap in (s.u - lower, upper - s.u) if not gap.is_infinite))
            found[value] = found.get(value, sp.S.Zero) + share * inside
    if len(found) == 2:  # 1 - Φ would lose its tail
        first, last = found
        found[last] = complement(found[first])
    return found


@lru_cache(maxsize=64)
def chances(law: Law, is_blurred: bool) -> list[Expr]:
    """The partition function Z(y, ω, V) of each of a few outcomes y. With V = 0 it depends on ω alone."""
    return [_blurred(chance) if is_blurred else chance.xreplace({s.u: omega}) for chance in outcomes(law).values()]


def _blurred(chance: Expr) -> Expr:
    branches = branches_of(chance, s.u)
    if branches[1:]:
        return expect_branches(branches, s.u, omega, sp.sqrt(s.V))
    return expectation(put_in(chance, {s.u: omega + sp.sqrt(s.V) * _normal}), [_normal])


SCORE_DENSITY = phi((s.u - omega) / sp.sqrt(s.V)) / sp.sqrt(s.V)
"""The density of the true score u, given its known part ω."""


def density_of(law: Law) -> Expr:
    """The likelihood P(y | u), for a mixture of normal laws or of counts."""
    return sp.Add(*(share * _density(family) for share, family in law.components))


def _density(family: Family) -> Expr:
    if isinstance(family, Poisson):
        return family.chance(s.y)
    standard = family.standard()
    assert standard is not None
    return standard.density.xreplace({X: (s.y - standard.centre) / standard.scale}) / standard.scale


MAGNITUDE = mixture((1, PointMass(abs(s.u))))
MAGNITUDE_DENSITY = sp.Add(*(SCORE_DENSITY.xreplace({s.u: side * s.y}) for side in (1, -1)))
"""Z for the response y = |u|."""


@lru_cache(maxsize=64)
def breakpoints(law: Law) -> list[Expr]:
    return list(dict.fromkeys(x for part in _formulas(law) for x in split_into_pieces(part, s.u).breakpoints))


def _formulas(law: Law) -> list[Expr]:
    return [part for share, family in law.components for part in (share, *family.args) if part.has(s.u)]


def _jumps(formula: Expr) -> bool:
    joints = split_into_pieces(formula, s.u).joints()
    return any(known_sign(put_in(right - left, {s.u: place})) != 0 for place, left, right in joints)


@dataclass(frozen=True)
class Likelihood(PosteriorMean, ABC):
    """The denoiser of a sample under the true law of its response. Its envelope is -log Z.

    As V falls to 0, J grows like `sharp_share`/V, or if the law `has_jumps` like 1/√V, or stays below its `bound`.
    """

    law: Law
    is_by_score: bool = False
    """Whether the law is not that of the response itself, but of the u or the |u| that the response tells."""

    def averaged(self, body: Expr, at: Argument) -> Expr:
        """By Bartlett's identity the curvature has the mean of the squared slope, and E[u | y] is ω - V·slope."""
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
        return abs(s.u) if self.law == MAGNITUDE else s.u

    @abstractmethod
    def information(self, known: Expr, unknown: Expr) -> Expr: ...

    @abstractmethod
    def entropy(self, known: Expr, unknown: Expr) -> Expr: ...

    @property
    @abstractmethod
    def sharp_share(self) -> Expr: ...

    @property
    @abstractmethod
    def has_jumps(self) -> bool: ...

    @abstractmethod
    def bound(self, rho0: Expr) -> Expr:
        """The information of a sample whose component is known too."""

    @property
    def is_even(self) -> bool:
        return False


class Additive(Likelihood):
    """y = u + noise, whose law this has."""

    def information(self, known: Expr, unknown: Expr) -> Expr:
        return NoiseInformation.of(self.law, unknown)

    def entropy(self, known: Expr, unknown: Expr) -> Expr:
        return Entropy.of(self.law, unknown)

    @property
    def sharp_share(self) -> Expr:
        return atoms_share(self.law)

    @property
    def has_jumps(self) -> bool:
        return any(form.has_jumps for family in self.law.families if (form := family.standard()))

    def bound(self, rho0: Expr) -> Expr:
        """No family here has more than the inverse square of its scale."""
        return sp.Add(*(share / form.scale**2 for share, family in self.law.components if (form := family.standard())))


class AnyResponse(Likelihood):
    """The law is that of y given u."""

    def information(self, known: Expr, unknown: Expr) -> Expr:
        return Information.of(self.law, known, unknown)

    def entropy(self, known: Expr, unknown: Expr) -> Expr:
        return ResponseEntropy.of(self.law, known, unknown)

    @property
    def sharp_share(self) -> Expr:
        return sp.Integer(self.law == MAGNITUDE)

    @cached_property
    def has_jumps(self) -> bool:
        return any(map(_jumps, _formulas(self.law)))

    def bound(self, rho0: Expr) -> Expr:
        def slope(formula: Expr) -> Expr:
            return split_into_pieces(formula, s.u).mapped(lambda piece: piece.diff(s.u)).as_expression()

        shares = outcomes(self.law).values() if has_few_outcomes(self.law) else [x for x, _ in self.law.components]
        pieces = (split_into_pieces(share, s.u) for share in shares)
        terms = [x.mapped(lambda p: with_hazards(p.diff(s.u) ** 2 / (p or 1))).as_expression() for x in pieces]
        for share, family in self.law.components:
            if isinstance(family, Normal):
                terms.append(
                    share * (slope(family.args[0]) ** 2 + 2 * slope(family.args[1]) ** 2) / family.args[1] ** 2
                )
            elif isinstance(family, Poisson):
                terms.append(share * slope(family.args[0]) ** 2 / family.args[0])
        return sp.Add(*(expect_branches(branches_of(x, s.u), s.u, sp.S.Zero, sp.sqrt(rho0)) for x in terms if x != 0))

    @property
    def is_even(self) -> bool:
        odd_parts = (branches_of(x - x.xreplace({s.u: -s.u}), s.u) for x in _formulas(self.law))
        is_mirrored = set(self.law.at({s.u: -s.u}).components) == set(self.law.components)
        return is_mirrored or all(sp.expand(branch.formula) == 0 for part in odd_parts for branch in part)


def likelihood_of(response: Law) -> Likelihood:
    """The denoiser for a law of y given u."""
    if not _formulas(response):
        raise InputError("the response does not depend on u, so there is nothing to learn; write it in u")
    if all(not share.has(s.u) and _is_shifted(family) for share, family in response.components):
        return Additive(with_atoms_merged(response.at({s.u: sp.S.Zero})))
    kinds = {type(family) for family in response.families}
    if has_few_outcomes(response) or kinds in ({Normal}, {Poisson}):
        return AnyResponse(response)
    if [type(family) for family in response.families] == [PointMass]:
        value = response.families[0].args[0]
        sides = [_direction(value, *ends) for ends in ((-sp.oo, sp.S.Zero), (sp.S.Zero, sp.oo))]
        if all(sides) and not _jumps(value) and sides[0] == sides[1]:
            return Additive(mixture((1, PointMass(0))), is_by_score=True)
        if all(sides) and not _jumps(value) and put_in(value, {s.u: -s.u}) == value:
            return AnyResponse(MAGNITUDE, is_by_score=True)
    raise InputError(
        f"the posterior is not derived for {to_text(response.as_expression())}; use u plus any noise, a few outcomes, "
        "normal or poisson laws, or a noiseless response that tells u or |u|"
    )


def _is_shifted(family: Family) -> bool:
    """Whether it is u plus a noise that does not depend on u."""
    centre, *others = family.args if isinstance(family, PointMass) else (family.standard() or (sp.S.Zero,))[:3]
    return not sp.Tuple(*map(sp.expand, (centre - s.u, *others))).has(s.u)


def _direction(value: Expr, lower: Expr, upper: Expr) -> int | None:
    """1 if it is shown to rise strictly on the interval, and -1 if to fall."""
    branches = branches_of(value, s.u, lower, upper)
    signs = {known_sign(put_in(b.formula.diff(s.u), {s.u: somewhere_between(b.lower, b.upper)})) for b in branches}
    return signs.pop() if len(signs) == 1 else None
