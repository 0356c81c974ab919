"""The atoms of a random value, and how far it ranges.

A value is drawn from one component of a law. It is a formula in a standard normal, in the entries of a list (`Pick`),
and in values `Drawn` from other families. Whether it lands on a given point is an indicator in those same variables,
and the chance of that is the indicator's mean. So no kind of law needs reasoning of its own.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.channel import LATENT
from derive.calculus.families import Drawn
from derive.calculus.piecewise import SWITCHES
from derive.calculus.signs import known_sign
from derive.calculus.slopes import LINE, Span
from derive.errors import NotDerived
from derive.formulas.listed import Count, Entries, Pick
from derive.formulas.printing import to_text
from derive.formulas.special import step
from derive.formulas.trees import put_in, term_of
from derive.terms.identities import is_zero

_x = sp.Dummy("x", real=True)


class Event(NamedTuple):
    """The `indicator` is 1 where the event happens. It is right for all parameters at which no gap is 0."""

    indicator: Expr
    gaps: frozenset[Expr] = frozenset()


class Split(NamedTuple):
    """The indicators of the points that have mass, and that of the `rest`, which is 0 if it has none."""

    atoms: dict[Expr, Expr]
    rest: Expr
    gaps: frozenset[Expr]


@dataclass(frozen=True)
class RandomValue:
    """The `formula` is linear in the standard `normal`. `mean` averages any formula in the same random variables."""

    formula: Expr
    normal: Symbol
    mean: Callable[[Expr], Expr]

    @property
    def centre(self) -> Expr:
        return self.formula.xreplace({self.normal: sp.S.Zero})

    @property
    def deviation(self) -> Expr:
        return self.formula.diff(self.normal)

    def lands_on(self, point: Expr) -> Event:
        """The value is on a point where it has no normal part and its centre is there."""
        is_exact = _vanishes(self.deviation)
        if is_exact.indicator == 0:
            return is_exact
        is_there = _vanishes(self.centre - point)
        return Event(is_exact.indicator * is_there.indicator, is_exact.gaps | is_there.gaps)

    def split_at(self, points: Iterable[Expr]) -> Split:
        """Raises `NotDerived` if the mass on one of the points is not known."""
        atoms: dict[Expr, Expr] = {}
        gaps: set[Expr] = set()
        for point in points:
            event = self.lands_on(point)
            gaps |= event.gaps
            if self._has_mass(event.indicator, gaps):
                atoms[point] = event.indicator
        rest = 1 - sp.Add(*atoms.values())
        if not self._has_mass(rest, gaps):
            rest = sp.S.Zero
        return Split(atoms, rest, frozenset(gaps))

    def _has_mass(self, indicator: Expr, gaps: set[Expr]) -> bool:
        """A mass whose sign depends on the parameters is taken to be positive, and is added to the gaps."""
        if indicator.is_Number:
            return bool(indicator != 0)
        mass = self.mean(indicator)
        if mass.has(Count):
            raise NotDerived(f"the chance that {to_text(self.formula)} lands on a kink depends on the parameters")
        sign = known_sign(mass)
        if sign is None:
            gaps.add(mass)
        return sign != 0

    @property
    def extent(self) -> Span | None:
        """The smallest interval that holds the value; None if it is not plain to see."""
        if self.deviation != 0:
            return LINE if known_sign(self.deviation) else None
        variables = self.formula.atoms(Pick, Drawn)
        if not variables:
            return None if is_random(self.formula) else Span(self.formula, self.formula)
        variable = variables.pop()
        shift = self.formula - variable
        if is_random(shift):
            return None
        if isinstance(variable, Pick):
            numbers = variable.args[1].numbers
            return Span(shift + min(numbers), shift + max(numbers))
        if is_random(variable.family):
            return None
        ends = (variable.family.least, variable.family.greatest)
        return Span(*(end if end.is_infinite else shift + end for end in ends))

    def overshoots(self, span: Span) -> list[Expr]:
        """Formulas in the parameters. One is positive exactly where the value leaves the interval with some chance."""
        if span == LINE:
            return []
        if (extent := self.extent) is not None:
            return extent.overshoots(span)
        return [self.mean(tabulated(put_in(span.outside(_x), {_x: self.formula})))]


def is_random(formula: Basic) -> bool:
    return bool(formula.has(Pick, Drawn, LATENT))


def _vanishes(gap: Expr) -> Event:
    """The event that a formula with no normal part is 0."""
    sign = known_sign(gap)
    if sign is not None:
        return Event(sp.S.One if sign == 0 else sp.S.Zero)
    if not is_random(gap):
        return Event(sp.S.Zero, frozenset([gap]))
    if any(_has_density_through(gap, drawn) for drawn in gap.atoms(Drawn)):
        return Event(sp.S.Zero)
    if (rows := rows_of(gap)) is not None:
        events = {row: _vanishes(row) for row in set(rows.values)}
        column = rows.column([events[row].indicator for row in rows.values])
        return Event(column, frozenset(each for event in events.values() for each in event.gaps))
    return Event(1 - step(gap) - step(-gap))


def _has_density_through(formula: Expr, drawn: Drawn) -> bool:
    """A function of a value with a density has no atom if it is monotone, or is smooth and not constant."""
    if not drawn.family.has_density or formula.has(*SWITCHES):
        return False
    slope = formula.diff(drawn)
    return bool(known_sign(slope)) or (formula.free_symbols == {drawn} and not is_zero(term_of(slope)))


class Rows(NamedTuple):
    """The `values` of a formula at each row of the lists that share a `hidden` normal."""

    hidden: Symbol
    values: list[Expr]

    def column(self, numbers: list[Expr]) -> Expr:
        """Another list, with a rational number for each row."""
        return numbers[0] if len(set(numbers)) == 1 else Pick(self.hidden, Entries(numbers))


def rows_of(formula: Expr) -> Rows | None:
    """None unless all that is random in the formula is lists that are read side by side."""
    picks = list(formula.atoms(Pick))
    hidden = {pick.args[0] for pick in picks}
    if len(hidden) != 1 or is_random(formula.xreplace(dict.fromkeys(picks, _x))):
        return None
    rows = list(zip(*(pick.args[1].numbers for pick in picks), strict=True))
    values = {row: put_in(formula, dict(zip(picks, row, strict=True))) for row in set(rows)}
    return Rows(hidden.pop(), [values[row] for row in rows])


def tabulated(formula: Expr) -> Expr:
    """A formula that switches on a list's entries, as a list of its own if that is rational. Its mean is then exact."""
    rows = rows_of(formula) if formula.has(*SWITCHES) else None
    if rows is None or not all(value.is_Rational for value in rows.values):
        return formula
    return rows.column(rows.values)


def put_into_draws(formula: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """As `put_in`, but also inside the arguments of the families that values are drawn from."""
    moved = {
        drawn: Drawn(drawn.family.xreplace(values), drawn.hidden)
        for drawn in formula.atoms(Drawn)
        if drawn.family.has(*values)
    }
    return put_in(formula, {**moved, **values})
