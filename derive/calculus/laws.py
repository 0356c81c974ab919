"""Laws as mixtures of families, and means over them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.families import Drawn, Family, Listed, Normal, PointMass, require_nonnegative
from derive.calculus.gaussian import expectation
from derive.calculus.probability import as_probability
from derive.calculus.signs import is_nonnegative, known_sign
from derive.errors import InputError
from derive.formulas.integral import gaussian_integral
from derive.formulas.listed import Entries, Pick, exact_mean
from derive.formulas.printing import to_text
from derive.formulas.stable import complement
from derive.formulas.trees import put_in, term_of
from derive.terms.identities import is_zero

HIDDEN, OTHER_HIDDEN = sp.symbols("hidden other_hidden", real=True, cls=sp.Dummy)

_normal = sp.Dummy("normal", real=True)
_FEW_ATOMS = 3


class Component(NamedTuple):
    share: Expr
    family: Family


@dataclass(frozen=True)
class Law:
    components: tuple[Component, ...]

    def cases(self, normal: Expr, hidden: Symbol = HIDDEN) -> list[tuple[Expr, Expr]]:
        """How a value is drawn: with each share, by that formula in a standard normal. Both may hold `hidden`."""
        parts = ((share, family.given(hidden)) for share, family in self.components)
        return [(share * part.weight, part.mean + part.deviation * normal) for share, part in parts]

    def expectation(self, formula: Expr, variable: Symbol) -> Expr:
        drawn = ((share, put_in(formula, {variable: value})) for share, value in self.cases(_normal))
        return sp.Add(*(over_hidden(share * expectation(body, [_normal])) for share, body in drawn))

    @property
    def mean(self) -> Expr:
        return sp.expand(sp.Add(*(over_hidden(share * value) for share, value in self.cases(sp.S.Zero))))

    @property
    def mean_square(self) -> Expr:
        parts = ((share, family.given(HIDDEN)) for share, family in self.components)
        return sp.expand(sp.Add(*(over_hidden(s * p.weight * (p.mean**2 + p.deviation**2)) for s, p in parts)))

    @property
    def families(self) -> list[Family]:
        return [family for _, family in self.components]

    def at(self, values: Mapping[Symbol, Expr]) -> "Law":
        return mixture(*((share.xreplace(values), family.xreplace(values)) for share, family in self.components))

    def with_zero_apart(self) -> "Law":
        """The same law of eigenvalues, in which no family with a formula hides an atom at 0."""
        parts = ((share * own, part) for share, family in self.components for own, part in family.with_zero_apart())
        return mixture(*parts)

    def labelled(self, label: str) -> "Law":
        """With a name for an entry of each of its lists."""
        columns = dict.fromkeys(
            column for _, family in self.components for column in family.args if isinstance(column, Entries)
        )
        named = {old: Entries(old.numbers, f"{label}{place or ''}") for place, old in enumerate(columns)}
        return mixture(*((share, family.xreplace(named)) for share, family in self.components))

    def as_expression(self) -> Expr:
        return sp.Add(*(share * family for share, family in self.components))


def over_hidden(formula: Expr, normals: Sequence[Symbol] = (OTHER_HIDDEN, HIDDEN)) -> Expr:
    """The mean over the hidden normals, if it has any."""
    for hidden in normals:
        for drawn in (drawn for drawn in formula.atoms(Drawn) if drawn.hidden == hidden):
            formula = drawn.family.average(formula, drawn)
        if formula.has(hidden):
            is_listed = any(pick.has(hidden) for pick in formula.atoms(Pick))
            formula = _over_list(formula, hidden) if is_listed else expectation(formula, [hidden])
    return formula


def _over_list(formula: Expr, hidden: Symbol) -> Expr:
    constant, formula = formula.as_independent(hidden, as_Add=False)
    picks = [pick for pick in formula.atoms(Pick) if pick.has(hidden)]
    if formula.is_polynomial(*picks):
        terms = (term.as_independent(hidden, as_Add=False) for term in sp.Add.make_args(sp.expand(formula)))
        return constant * sp.Add(*(factor * exact_mean(monomial) for factor, monomial in terms))
    return constant * gaussian_integral(formula, hidden, sp.S.One, hidden, -sp.oo, sp.oo)


def mixture(*parts: tuple[Expr | int, Family]) -> Law:
    return Law(tuple(Component(sp.S(share), family) for share, family in parts))


UNIT, STANDARD_NORMAL = mixture((1, PointMass(1))), mixture((1, Normal(0, 1)))


def two_points(share: Expr) -> Law:
    """+1 with that share, and otherwise -1."""
    return mixture((share, PointMass(1)), (1 - share, PointMass(-1)))


def bernoulli(chance: Expr) -> Expr:
    """1 with that chance and otherwise 0, as a formula for `read_law`."""
    chance = as_probability(chance, *_random_in(chance))
    return chance * PointMass(1) + complement(chance) * PointMass(0)


def _random_in(formula: Expr) -> list[Symbol]:
    """A declared parameter is of a class of its own."""
    return [symbol for symbol in formula.free_symbols if type(symbol) is Symbol and not symbol.is_nonnegative]


def equally_likely(values: Sequence[Expr]) -> Expr:
    """A list as a formula for `read_law`."""
    if not values:
        raise InputError("the list is empty; give it some numbers")
    if all(value.is_Rational for value in values) and len(set(values)) > _FEW_ATOMS:
        return Listed(Entries(values))
    return sp.Add(*map(PointMass, values)) / len(values)


def read_law(formula: Expr) -> Law:
    """A weighted sum of families, which stands for their mixture."""
    families = sorted(formula.atoms(Family), key=sp.default_sort_key)
    masks = {family: sp.Dummy() for family in families}
    masked = formula.xreplace(masks)
    shares = [masked.diff(mask) for mask in masks.values()]
    nested = any(argument.has(Family) for family in families for argument in family.args)
    is_linear = not any(share.has(*masks.values()) for share in shares)
    if not families or nested or not is_linear or masked.xreplace(dict.fromkeys(masks.values(), sp.S.Zero)) != 0:
        raise InputError(
            "a law is a weighted sum of laws such as point(value) and normal(mean, deviation); write it so"
        )
    if known_sign(sp.Add(*shares) - 1) != 0 and not is_zero(term_of(sp.Add(*shares) - 1)):
        raise InputError(f"the weights sum to {to_text(sp.Add(*shares))}; make them sum to 1")
    for share, family in zip(shares, families, strict=True):
        if family.has(sp.oo, -sp.oo):
            raise InputError("a law cannot have an infinite value; use finite ones")
        if not _random_in(share):
            require_nonnegative("weight", share)
        elif not is_nonnegative(share):
            as_probability(share, *_random_in(share))
        family.check()
    plain = (PointMass(f.args[0]) if isinstance(f, Normal) and f.args[1] == 0 else f for f in families)
    return _with_atoms_listed(list(map(Component, shares, plain)))


def _with_atoms_listed(components: list[Component]) -> Law:
    atoms = [c for c in components if isinstance(c.family, PointMass) and c.share.is_Rational and c.share > 0]
    atoms = [atom for atom in atoms if atom.family.args[0].is_Rational]
    if len(atoms) <= _FEW_ATOMS:
        return Law(tuple(components))
    total = sp.Add(*(atom.share for atom in atoms))
    weights = [atom.share * len(atoms) / total for atom in atoms]
    values = Entries(atom.family.args[0] for atom in atoms)
    listed = Listed(values) if set(weights) == {1} else Listed(values, Entries(weights))
    return Law((*(component for component in components if component not in atoms), Component(total, listed)))
