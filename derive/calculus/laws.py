"""`Law`: the distribution of a model's noise, true weights or eigenvalues, as a mixture; and means over it.

A user writes a law as a weighted sum of families, such as 0.9*point(0) + 0.1*normal(0, 1), which `read_law` checks.
Given a "hidden" standard normal, each family is a normal law or a constant (see `derive.calculus.families`). Student's
law, for example, is normal given its random variance, and a list is constant given which entry is picked. So, for the
hidden normal H and an independent standard normal G,

    E f = Σ over the components of E[share·weight(H)·f(mean(H) + deviation(H)·G)].

The share is the component's probability, and the weight is an importance weight that is usually 1. `Law.cases` gives
the summands' parts. The mean over G is taken first, and `over_hidden` then takes the mean over H.
"""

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
from derive.formulas.parts import parts_of
from derive.formulas.printing import to_text
from derive.formulas.stable import complement
from derive.formulas.trees import put_in, term_of
from derive.terms.identities import is_zero

HIDDEN, OTHER_HIDDEN = sp.symbols("hidden other_hidden", real=True, cls=sp.Dummy)
"""Hidden normals. Two laws that share one are drawn together, as the rows of a table; the other is independent."""

_normal = sp.Dummy("normal", real=True)
_FEW_ATOMS = 3  # more point masses than this are kept as one list, so that formulas stay short


class Component(NamedTuple):
    """One `family` of a mixture, and the probability `share` of drawing from it."""

    share: Expr
    family: Family


@dataclass(frozen=True)
class Law:
    """A mixture of families, whose shares sum to 1."""

    components: tuple[Component, ...]

    def cases(self, normal: Expr, hidden: Symbol = HIDDEN) -> list[tuple[Expr, Expr]]:
        """For each component, its share·weight and its value mean + deviation·normal. Both may depend on `hidden`."""
        parts = ((share, family.given(hidden)) for share, family in self.components)
        return [(share * part.weight, part.mean + part.deviation * normal) for share, part in parts]

    def expectation(self, formula: Expr, variable: Symbol) -> Expr:
        """The mean of a formula in which the variable has this law."""
        terms = []
        for share, value in self.cases(_normal):
            given_hidden = expectation(put_in(formula, {variable: value}), [_normal])
            terms.append(over_hidden(share * given_hidden))
        return sp.Add(*terms)

    @property
    def mean(self) -> Expr:
        return sp.expand(sp.Add(*(over_hidden(share * value) for share, value in self.cases(sp.S.Zero))))

    @property
    def mean_square(self) -> Expr:
        terms = []
        for share, family in self.components:
            mean, deviation, weight = family.given(HIDDEN)
            terms.append(over_hidden(share * weight * (mean**2 + deviation**2)))
        return sp.expand(sp.Add(*terms))

    @property
    def families(self) -> list[Family]:
        return [family for _, family in self.components]

    def at(self, values: Mapping[Symbol, Expr]) -> "Law":
        """The law with values put in for some symbols."""
        return mixture(*((share.xreplace(values), family.xreplace(values)) for share, family in self.components))

    def with_zero_apart(self) -> "Law":
        """The same law of eigenvalues, in which any atom at 0 within a family is a component of its own."""
        parts = []
        for share, family in self.components:
            parts += [(share * own_share, part) for own_share, part in family.with_zero_apart()]
        return mixture(*parts)

    def labelled(self, label: str) -> "Law":
        """The law with a name under which the entries of its lists are printed: label, label1, label2, and so on."""
        named: dict[Entries, Entries] = {}
        for _, family in self.components:
            for column in family.args:
                if isinstance(column, Entries) and column not in named:
                    suffix = str(len(named)) if named else ""
                    named[column] = Entries(column.numbers, label + suffix)
        return mixture(*((share, family.xreplace(named)) for share, family in self.components))

    def as_expression(self) -> Expr:
        return sp.Add(*(share * family for share, family in self.components))


def over_hidden(formula: Expr, normals: Sequence[Symbol] = (OTHER_HIDDEN, HIDDEN)) -> Expr:
    """The mean of a formula over the hidden normals, and over the values that are drawn by them.

    A value of a family such as Laplace's is a `Drawn` symbol, which that family averages. An entry of a list is a
    `Pick`.
    """
    for hidden in normals:
        for drawn in parts_of(formula, Drawn):
            if drawn.hidden == hidden:
                formula = drawn.family.average(formula, drawn)
        if not formula.has(hidden):
            continue
        if any(pick.has(hidden) for pick in parts_of(formula, Pick)):
            formula = _over_list(formula, hidden)
        else:
            formula = expectation(formula, [hidden])
    return formula


def _over_list(formula: Expr, hidden: Symbol) -> Expr:
    """The mean over a list's entries: exact for a polynomial in them, and otherwise left for the numerical code."""
    constant, formula = formula.as_independent(hidden, as_Add=False)
    picks = [pick for pick in parts_of(formula, Pick) if pick.has(hidden)]
    if formula.is_polynomial(*picks):
        terms = (term.as_independent(hidden, as_Add=False) for term in sp.Add.make_args(sp.expand(formula)))
        return constant * sp.Add(*(factor * exact_mean(monomial) for factor, monomial in terms))
    return constant * gaussian_integral(formula, hidden, sp.S.One, hidden, -sp.oo, sp.oo)


def mixture(*parts: tuple[Expr | int, Family]) -> Law:
    """The law with these shares and families. Nothing is checked."""
    return Law(tuple(Component(sp.S(share), family) for share, family in parts))


UNIT = mixture((1, PointMass(1)))
STANDARD_NORMAL = mixture((1, Normal(0, 1)))


def two_points(share: Expr) -> Law:
    """The law of a label that is +1 with the probability `share`, and otherwise -1."""
    return mixture((share, PointMass(1)), (1 - share, PointMass(-1)))


def bernoulli(chance: Expr) -> Expr:
    """The law of 1 with this probability and otherwise 0, as a formula for `read_law`."""
    chance = as_probability(chance, *_random_in(chance))
    return chance * PointMass(1) + complement(chance) * PointMass(0)


def _random_in(formula: Expr) -> list[Symbol]:
    """The random variables in a formula: the plain `Symbol`s that may be negative. Parameters are of a subclass."""
    return [symbol for symbol in formula.free_symbols if type(symbol) is Symbol and not symbol.is_nonnegative]


def equally_likely(values: Sequence[Expr]) -> Expr:
    """The law of a draw from these values, as a formula for `read_law`."""
    if not values:
        raise InputError("the list is empty; give it some numbers")
    if all(value.is_Rational for value in values) and len(set(values)) > _FEW_ATOMS:
        return Listed(Entries(values))
    return sp.Add(*map(PointMass, values)) / len(values)


def read_law(formula: Expr) -> Law:
    """The mixture that a weighted sum of families stands for. `InputError` is raised if that is no probability law."""
    families = sorted(parts_of(formula, Family), key=sp.default_sort_key)
    shares = _shares_of(families, formula)
    total = sp.Add(*shares)
    if known_sign(total - 1) != 0 and not is_zero(term_of(total - 1)):
        raise InputError(f"the weights sum to {to_text(total)}; make them sum to 1")
    for share, family in zip(shares, families, strict=True):
        if family.has(sp.oo, -sp.oo):
            raise InputError("a law cannot have an infinite value; use finite ones")
        if not _random_in(share):
            require_nonnegative("weight", share)
        elif not is_nonnegative(share):
            as_probability(share, *_random_in(share))  # which raises unless the share stays in [0, 1]
        family.check()
    return _with_atoms_listed(list(map(Component, shares, map(_plainest, families))))


def _shares_of(families: list[Family], formula: Expr) -> list[Expr]:
    """The weight of each family in a formula, which must be a weighted sum of them and nothing else."""
    # With a symbol in place of each family, the derivative in that symbol is its weight.
    masks = {family: sp.Dummy() for family in families}
    masked = formula.xreplace(masks)
    shares = [masked.diff(mask) for mask in masks.values()]
    is_nested = any(argument.has(Family) for family in families for argument in family.args)
    is_linear = not any(share.has(*masks.values()) for share in shares)
    if not families or is_nested or not is_linear or masked.xreplace(dict.fromkeys(masks.values(), sp.S.Zero)) != 0:
        raise InputError(
            "a law is a weighted sum of laws such as point(value) and normal(mean, deviation); write it so"
        )
    return shares


def _plainest(family: Family) -> Family:
    """A normal law with no deviation as a point mass, and any other family as it is."""
    if isinstance(family, Normal):
        mean, deviation = family.args
        if deviation == 0:
            return PointMass(mean)
    return family


def _can_be_listed(component: Component) -> bool:
    """Whether a component is a point mass at a rational number, with a positive rational share."""
    share, family = component
    return bool(isinstance(family, PointMass) and share.is_Rational and share > 0 and family.args[0].is_Rational)


def _with_atoms_listed(components: list[Component]) -> Law:
    """The mixture of these components, with its point masses as one list if there are many."""
    atoms = list(filter(_can_be_listed, components))
    if len(atoms) <= _FEW_ATOMS:
        return Law(tuple(components))
    total = sp.Add(*(atom.share for atom in atoms))
    weights = [atom.share * len(atoms) / total for atom in atoms]
    values = Entries(atom.family.args[0] for atom in atoms)
    listed = Listed(values) if set(weights) == {1} else Listed(values, Entries(weights))
    others = [component for component in components if component not in atoms]
    return Law((*others, Component(total, listed)))
