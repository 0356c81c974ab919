"""A part's Barron norm and mass as numbers, each by the best method that applies."""

from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from flint import arb
from sympy import Expr

from derive.barron.measure import Factor, Line, Part
from derive.barron.moments import atoms_moment, group_moment, independent_groups, line_moment, moments_of_sum
from derive.barron.representation import combined_waves
from derive.formulas.trees import absolute
from derive.terms.precision import bits_for, working_precision
from numerics.ridge.spectra.lines import LineIntegrals, wave_mass_in_arb
from numerics.ridge.spectra.series import MassSeries, has_series
from numerics.support.exact import enclose_exact
from numerics.support.time_limit import OutOfTime, Unsettled

_MOST_QUADRATURES = 200


class Method(StrEnum):
    """From the most accurate to the least."""

    CLOSED_FORM = "closed form"
    SERIES = "series"
    QUADRATURE = "quadrature"
    ESTIMATE = "sampled estimate"


class Value(NamedTuple):
    """Except for a closed form, the ball's radius is only an estimate of the error."""

    ball: arb
    method: Method


def least_accurate(methods: list[Method]) -> Method:
    return max(methods, key=list(Method).index, default=Method.CLOSED_FORM)


@dataclass(frozen=True)
class PartIntegrals:
    part: Part
    digits: int
    _lines: dict[Line, LineIntegrals] = field(default_factory=dict)

    @property
    def _bits(self) -> int:
        return bits_for(self.digits + self.digits // 2) + 128

    def _number(self, value: Expr) -> arb:
        return enclose_exact(value, self._bits)

    def _along(self, line: Line) -> LineIntegrals:
        extra = len(str(self.part.repeats))
        return self._lines.setdefault(line, LineIntegrals(line, self.digits + extra))

    def norm(self, order: int) -> Value:
        part = self.part
        with working_precision(self._bits):
            try:
                moments = [[self._moment(group, n) for n in range(order + 1)] for group in independent_groups(part)]
            except OutOfTime:
                raise
            except Unsettled:
                return self._sampled(order, is_mass=False)
            total = moments_of_sum([[value.ball for value in row] for row in moments], int(part.repeats))[-1]
            scale = self._number(absolute(part.coefficient) * part.copies * part.stretch**order)
            return Value(scale * total, least_accurate([value.method for row in moments for value in row]))

    def _moment(self, group: tuple[Factor, ...], order: int) -> Value:
        if (closed := group_moment(group, order)) is not None:
            return Value(self._number(closed), Method.CLOSED_FORM)
        if len(group) > 1:
            raise Unsettled("the factors share coordinates")
        total, method = self._number(atoms_moment(group[0], order)), Method.SERIES
        for line in group[0].lines:
            closed = line_moment(line, order)
            total += self._along(line).moment(order) if closed is None else self._number(closed)
            method = Method.QUADRATURE if closed is None else method
        return Value(total, method)

    def mass(self, order: int) -> Value:
        with working_precision(self._bits):
            for method in (self._mass_on_one_line, self._mass_by_series):
                try:
                    return method(order - 1)
                except OutOfTime:
                    raise
                except Unsettled:
                    continue
            return self._sampled(order, is_mass=True)

    def _mass_on_one_line(self, power: int) -> Value:
        """For at most one continuous dimension: each atom of the other factors shifts the length and the phase."""
        part = self.part
        continuous = [factor for factor in part.factors if factor.lines]
        others = combined_waves([factor for factor in part.factors if not factor.lines], part.repeats)
        atoms = combined_waves(list(part.factors), part.repeats)
        if (
            len(continuous) * part.repeats > 1
            or others is None
            or atoms is None
            or (continuous and len(others) > _MOST_QUADRATURES)
        ):
            raise Unsettled("there is more than one continuous dimension")
        stretch, total = arb(int(part.stretch)), arb(0)
        for (size, phase), amplitude in atoms.items():
            if size != 0:
                total += self._number(amplitude) * wave_mass_in_arb(
                    power, stretch * self._number(size), self._number(phase)
                )
        for (size, phase), amplitude in others.items():
            for line in (line for factor in continuous for line in factor.lines):
                along = self._along(line).mass(power, stretch, self._number(size), self._number(phase))
                total += self._number(amplitude) * along
        scale = self._number(absolute(part.coefficient) * part.copies)
        return Value(scale * total, Method.QUADRATURE if continuous else Method.SERIES)

    @cached_property
    def _series(self) -> MassSeries:
        return MassSeries(self.part, self.digits)

    def _mass_by_series(self, power: int) -> Value:
        if not has_series(self.part) or self.part.stretch * self.part.copies != 1:
            raise Unsettled("the phases are not linear, or the factors share coordinates")
        ball = self._series.mass(power, self.norm(power + 1).ball)
        if ball.rel_accuracy_bits() < min(16, bits_for(self.digits)):
            raise Unsettled("the series did not settle")
        return Value(ball, Method.SERIES)

    def _sampled(self, order: int, is_mass: bool) -> Value:
        from numerics.ridge.spectra.laws import PartLaw

        return Value(arb(*PartLaw(self.part, order - 1).estimate(is_mass)), Method.ESTIMATE)
