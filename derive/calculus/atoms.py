"""The atoms of a random value, which are the points that it hits with positive probability, and how far it ranges.

The engine derives the values of the parameters (the phase boundaries) at which an estimator starts to recover the true
weights exactly, or to return zero weights. Whether such a fit is optimal depends on the subdifferential of the cost
there. So the derivation must know whether a residual or a true weight sits exactly on a kink of the loss or the
penalty, and whether it can leave the interval on which that function is finite.

A value is drawn from one component of a mixture. It is a formula in a standard normal, in the entries of a list
(`Pick`), and in values `Drawn` from other families of laws. The event that it equals a given point has an indicator, a
formula in those same variables that is 1 or 0. The event's probability, or mass, is the indicator's mean. So no kind of
law needs reasoning of its own.

The answer may depend on the model's parameters. It then comes with its "gaps": the formulas in the parameters that were
assumed not to be 0. Take a true weight that always equals a parameter c, and a kink at 1. The answer is that the weight
is never on the kink, with the gap c - 1. It is right for every c but 1.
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
from derive.calculus.slopes import LINE, ClosedInterval
from derive.errors import NotDerived
from derive.formulas.listed import Count, Entries, Pick
from derive.formulas.printing import to_text
from derive.formulas.special import step
from derive.formulas.trees import put_in, term_of
from derive.terms.identities import is_zero

_x = sp.Dummy("x", real=True)


class Event(NamedTuple):
    """An event, by its `indicator`, which is 1 where it happens. That is right wherever none of the `gaps` is 0."""

    indicator: Expr
    gaps: frozenset[Expr] = frozenset()


class Split(NamedTuple):
    """A random value's law, split into `atoms` and the `rest`.

    `atoms` has the indicator of each point that has mass. `rest` is the indicator of all other values, or 0 if they
    have no mass. Both are right wherever none of the `gaps` is 0.
    """

    atoms: dict[Expr, Expr]
    rest: Expr
    gaps: frozenset[Expr]


@dataclass(frozen=True)
class RandomValue:
    """A random value, as a `formula` that is linear in the standard `normal`: centre + deviation·normal.

    The centre and the deviation may be random too. `mean` is a function that takes the expectation of any formula in
    the same random variables.
    """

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
        """The event that the value equals a point: its deviation is 0, and its centre is at the point."""
        is_exact = _vanishes(self.deviation)
        if is_exact.indicator == 0:
            return is_exact
        is_there = _vanishes(self.centre - point)
        return Event(is_exact.indicator * is_there.indicator, is_exact.gaps | is_there.gaps)

    def split_at(self, points: Iterable[Expr]) -> Split:
        """Find which of these points are atoms, and whether any mass is left for other values.

        `NotDerived` is raised if a mass is a sum over Poisson counts that has no closed form.
        """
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
        """Whether an event has mass. A mass of unknown sign is taken to be positive, and is added to the gaps."""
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
    def extent(self) -> ClosedInterval | None:
        """The smallest interval that contains every possible value; None if no simple rule gives it."""
        if self.deviation != 0:
            return LINE if known_sign(self.deviation) else None
        variables = self.formula.atoms(Pick, Drawn)
        if not variables:
            return None if is_random(self.formula) else ClosedInterval(self.formula, self.formula)
        # Otherwise the value must be one random variable plus a constant.
        variable = variables.pop()
        shift = self.formula - variable
        if is_random(shift):
            return None
        if isinstance(variable, Pick):
            least, greatest = variable.entries.extremes()
            return ClosedInterval(shift + least, shift + greatest)
        if is_random(variable.family):
            return None
        ends = (variable.family.least, variable.family.greatest)
        return ClosedInterval(*(end if end.is_infinite else shift + end for end in ends))

    def overshoots(self, span: ClosedInterval) -> list[Expr]:
        """Formulas in the parameters, of which at least one is positive exactly if the value can leave the interval.

        They are the distances by which the value's range passes the ends of `span`. If that range is not known, the one
        formula is the probability of lying outside.
        """
        if span == LINE:
            return []
        extent = self.extent
        if extent is not None:
            return extent.overshoots(span)
        is_outside = put_in(span.outside(_x), {_x: self.formula})
        return [self.mean(tabulated(is_outside))]


def is_random(formula: Basic) -> bool:
    """Whether a formula contains a list's entry, a drawn value, or the normal `LATENT` that the data depend on."""
    return bool(formula.has(Pick, Drawn, LATENT))


def _vanishes(gap: Expr) -> Event:
    """The event that the formula `gap` is 0. It may depend on the parameters, on entries of lists and on drawn values.

    If it is not random and its sign is unknown, it is assumed not to be 0, and so becomes one of the event's gaps.
    """
    sign = known_sign(gap)
    if sign is not None:
        return Event(sp.S.One if sign == 0 else sp.S.Zero)
    if not is_random(gap):
        return Event(sp.S.Zero, frozenset([gap]))
    if any(_has_density_through(gap, drawn) for drawn in gap.atoms(Drawn)):
        return Event(sp.S.Zero)
    rows = rows_of(gap)
    if rows is not None:
        events = {row: _vanishes(row) for row in set(rows.values)}
        column = rows.column([events[row].indicator for row in rows.values])
        gaps = frozenset(each for event in events.values() for each in event.gaps)
        return Event(column, gaps)
    return Event(1 - step(gap) - step(-gap))


def _has_density_through(formula: Expr, drawn: Drawn) -> bool:
    """Whether a formula is shown to have no atom, because it varies with a drawn value that has a density.

    It must have no kink or jump. It must also be strictly monotone in that value, or else be a function of that value
    alone which is not constant.
    """
    if not drawn.family.has_density or formula.has(*SWITCHES):
        return False
    slope = formula.diff(drawn)
    if known_sign(slope) in (-1, 1):
        return True
    return formula.free_symbols == {drawn} and not is_zero(term_of(slope))


class ValuesByRow(NamedTuple):
    """The `values` of a formula in each row of a table, whose columns are lists of equal length.

    The row is random. It is chosen by the standard normal `hidden`, and all rows are equally likely.
    """

    hidden: Symbol
    values: list[Expr]

    def column(self, numbers: list[Expr]) -> Expr:
        """The random variable that has these rational numbers in the same rows."""
        return numbers[0] if len(set(numbers)) == 1 else Pick(self.hidden, Entries(numbers))


def rows_of(formula: Expr) -> ValuesByRow | None:
    """A formula's value in each row; None unless its only random parts are columns of one table."""
    picks = list(formula.atoms(Pick))
    hidden = {pick.args[0] for pick in picks}
    if len(hidden) != 1 or is_random(formula.xreplace(dict.fromkeys(picks, _x))):
        return None
    rows = list(zip(*(pick.entries.numbers for pick in picks), strict=True))
    values = {row: put_in(formula, dict(zip(picks, row, strict=True))) for row in set(rows)}
    return ValuesByRow(hidden.pop(), [values[row] for row in rows])


def tabulated(formula: Expr) -> Expr:
    """Replace a formula that has a kink or a jump by the list of its values, if it depends on one table's row alone.

    For entries x from [-1, 2, 3], step(x) becomes a draw from [0, 1, 1]. The values must be rational.
    """
    if not formula.has(*SWITCHES):
        return formula
    rows = rows_of(formula)
    if rows is None or not all(value.is_Rational for value in rows.values):
        return formula
    return rows.column(rows.values)


def put_into_draws(formula: Expr, values: Mapping[Expr, Expr]) -> Expr:
    """The formula with values put in for symbols, also in the arguments of the families that are drawn from."""
    moved = {
        drawn: Drawn(drawn.family.xreplace(values), drawn.hidden)
        for drawn in formula.atoms(Drawn)
        if drawn.family.has(*values)
    }
    return put_in(formula, {**moved, **values})
