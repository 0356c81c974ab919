"""The Barron norm and the mass of one part of a Fourier measure, each by the most accurate method that applies.

The target is a function f(x) = ∫ A(ω) cos(ω·x + β(ω)) dω that is to be approximated on [-1, 1]^d by a network with one
hidden layer. Its Barron norm of order s is ∫ ‖ω‖₁^s A. Apart from a polynomial, f is also an integral of ridge units
(a·x - t)₊^(s-1), and its mass is the total absolute weight of those. Both numbers bound the network's error, and
`derive barron` reports them. The measure is stored as a sum of parts, over which both are added up.

A part is the measure of a product of functions, with one factor for each, and a factor consists of atoms (point masses)
and lines (densities along a line of frequencies). The norm follows from the factors' own moments ∫ ‖ω‖₁^n A by the
binomial theorem, since ‖ω‖₁ adds over separate coordinates. Those moments come in closed form or by quadrature.

The mass is ∫ A(ω)·W(‖ω‖₁, β(ω)) dω, where W (`wave_mass_in_arb`) is the total weight of the units that make up one wave
of that frequency and phase. For atoms the integral is a sum. W is no product, so the mass does not split over the
factors.

If at most one factor has lines, as for exp(-x1²)·cos(x2), the mass is a sum of integrals in one variable. Otherwise, as
for exp(-x1² - x2²), it is summed as a Fourier series. A method that does not apply
raises `Unsettled`, and the last resort is sampling.

In dimension d, a part may be Π g(x[i]), Σ g(x[i]) or g(Σ x[i]). Then its `repeats`, its `copies` or its `stretch` is d,
respectively. Otherwise all three are 1.
"""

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

# A limit on the work: the most atoms of the other factors for which a line is integrated, once for each.
_MOST_QUADRATURES = 200


class NormMethod(StrEnum):
    """How a value was computed, from the most accurate way to the least."""

    CLOSED_FORM = "closed form"
    SERIES = "series"
    QUADRATURE = "quadrature"
    ESTIMATE = "sampled estimate"


class Value(NamedTuple):
    """A number as an Arb ball: a midpoint with a radius. Except for a closed form, the radius is only an estimate."""

    ball: arb
    method: NormMethod


def least_accurate(methods: list[NormMethod]) -> NormMethod:
    return max(methods, key=list(NormMethod).index, default=NormMethod.CLOSED_FORM)


@dataclass(frozen=True)
class PartIntegrals:
    """The norms and masses of one part, to that many digits. `_lines` keeps each line's integrals for reuse."""

    part: Part
    digits: int
    _lines: dict[Line, LineIntegrals] = field(default_factory=dict)

    @property
    def _bits(self) -> int:
        """The working precision: half as many digits again, and 128 bits. It is a tuned allowance for cancellation."""
        return bits_for(self.digits + self.digits // 2) + 128

    def _number(self, value: Expr) -> arb:
        return enclose_exact(value, self._bits)

    def _along(self, line: Line) -> LineIntegrals:
        """The integrals along a line, with extra digits since the part raises them to the power `repeats`."""
        extra = len(str(self.part.repeats))
        return self._lines.setdefault(line, LineIntegrals(line, self.digits + extra))

    def norm(self, order: int) -> Value:
        """The part's Barron norm of that order."""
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
        """∫ ‖ω‖₁^order A for a group of factors that shares no coordinate with the other groups."""
        closed = group_moment(group, order)
        if closed is not None:
            return Value(self._number(closed), NormMethod.CLOSED_FORM)
        if len(group) > 1:
            raise Unsettled("the factors share coordinates")
        (factor,) = group
        total = self._number(atoms_moment(factor, order))
        method = NormMethod.SERIES
        for line in factor.lines:
            closed = line_moment(line, order)
            if closed is None:
                total += self._along(line).moment(order)
                method = NormMethod.QUADRATURE
            else:
                total += self._number(closed)
        return Value(total, method)

    def mass(self, order: int) -> Value:
        """The part's mass of that order."""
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
        """The mass of a part with at most one continuous dimension.

        It is a sum over the products of atoms alone, plus an integral along each line for each atom of the other
        factors. Such an atom shifts the line's ‖ω‖₁ and its phase.
        """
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
        stretch = arb(int(part.stretch))
        total = arb(0)
        for (size, phase), amplitude in atoms.items():
            if size != 0:
                total += self._number(amplitude) * wave_mass_in_arb(
                    power, stretch * self._number(size), self._number(phase)
                )
        lines = [line for factor in continuous for line in factor.lines]
        for (size, phase), amplitude in others.items():
            for line in lines:
                along = self._along(line).mass(power, stretch, self._number(size), self._number(phase))
                total += self._number(amplitude) * along
        scale = self._number(absolute(part.coefficient) * part.copies)
        method = NormMethod.QUADRATURE if continuous else NormMethod.SERIES
        return Value(scale * total, method)

    @cached_property
    def _series(self) -> MassSeries:
        return MassSeries(self.part, self.digits)

    def _mass_by_series(self, power: int) -> Value:
        if not has_series(self.part) or self.part.stretch * self.part.copies != 1:
            raise Unsettled("the phases are not linear, or the factors share coordinates")
        ball = self._series.mass(power, self.norm(power + 1).ball)
        # With fewer than 16 bits, or about 5 digits, the series is given up in favour of sampling.
        if ball.rel_accuracy_bits() < min(16, bits_for(self.digits)):
            raise Unsettled("the series did not settle")
        return Value(ball, NormMethod.SERIES)

    def _sampled(self, order: int, is_mass: bool) -> Value:
        from numerics.ridge.spectra.laws import PartLaw

        return Value(arb(*PartLaw(self.part, order - 1).estimate(is_mass)), NormMethod.ESTIMATE)
