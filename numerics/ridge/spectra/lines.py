"""Numerical integrals along one line of a target's Fourier measure: its share of a Barron norm or of a mass.

The target is a function f(x) = ∫ A(ω) cos(ω·x + β(ω)) dω that is to be approximated on [-1, 1]^d by a network of ridge
units (a·x - t)₊^power. Two numbers bound the error of such a network: the Barron norm ∫ A ‖ω‖₁^order dω, and the mass,
which is the total absolute weight of the units when f is written as an integral of them. `derive barron` reports both.

A line is a part of the measure with a density in ν on the frequencies ω = offset + ν·direction. That density is a sum
of bumps, each a shifted and scaled density (its `profile`) from a table of Fourier pairs. With the density's modulus A
and phase β, the integrals are

    moment:  ∫ A ‖ω‖₁^order dν
    mass:    ∫ A w(‖ω‖₁, β) dν,

where w(c, β) is the mass of the single wave cos(cz + β), namely ∫ |its derivative of order power + 1| over z in
[-1, 1]. The integrals are needed where no closed form is known. Both integrands have corners, at which Gauss-Legendre
quadrature would converge slowly, so the line is first split at each. Arithmetic is on Arb's balls (a midpoint with a
radius), but the error of the quadrature is only estimated.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp
from flint import arb, ctx

from derive.barron import representation
from derive.barron.measure import Line, length, nu
from numerics.compiler.emission import Program
from numerics.evaluation.programs import Backend, compile_expressions
from numerics.ridge.spectra.quadrature import Interval, integrate
from numerics.support.exact import ball_of, exact_to_float
from numerics.support.time_limit import Unsettled

# The most points at which a line is scanned for corners.
_MOST_SCANNED = 200_000

_Test = Callable[[Any, Any], Any]
"""A function that changes sign at a corner. It takes the outputs of `line_program`, and their type: float or arb."""


@cache
def wave_mass_program(power: int, backend: Backend) -> Program:
    """The compiled function from (c, β) to the mass of the wave cos(cz + β), for the activation's power."""
    return compile_expressions([representation.wave_mass(power)], [representation.c, representation.beta], backend)


def wave_mass_in_arb(power: int, size: arb, phase: arb) -> arb:
    """The mass of the wave cos(size·z + phase), as a ball.

    The formula has a floor function, which gives a wide result if its argument's ball contains a whole number. The
    phase is then nudged off that point. The mass changes by at most 2·size^power for each unit of phase, so the result
    is widened by that much times the nudge.
    """
    program = wave_mass_program(power, Backend.ARB)
    mass = program(size, phase)[0]
    if mass.is_finite() and mass.rad() < size**power / 4:
        return mass
    # The bracket is the uncertainty of the floor's argument. 2^20 is a tuned margin that takes the nudge well beyond
    # it.
    nudge = 2**20 * (size.rad() + phase.rad() + (1 + size + abs(phase)) * arb(2) ** -ctx.prec).upper()
    return program(size, phase + nudge)[0] + arb(0, (2 * size**power * nudge).upper())


@lru_cache(maxsize=256)
def line_program(line: Line, backend: Backend) -> Program:
    """The compiled function from ν to four values: ‖ω‖₁, a phase, and the real and imaginary parts of the density.

    The phase is the one that all the line's bumps share, or else 0, and the density has been divided by exp(i·phase).
    """
    return compile_expressions([length(line.frequency), line.common_phase or sp.S.Zero, *line.density], [nu], backend)


def line_values(line: Line, places: Any) -> list[Any]:
    """The four outputs of `line_program` in float64, each as an array with the shape of `places`."""
    with np.errstate(all="ignore"):
        return list(np.broadcast_arrays(*line_program(line, Backend.NUMPY)(places), places))[:-1]


@dataclass(frozen=True)
class LineIntegrals:
    """The integrals along one line, to be used at one working precision. Tails below 10^-digits are left out."""

    line: Line
    digits: int

    @cached_property
    def _program(self) -> Program:
        return line_program(self.line, Backend.ARB)

    @cached_property
    def intervals(self) -> list[Interval]:
        """Intervals of ν that cover the bumps and end at the corners of the density and of ‖ω‖₁.

        Their lengths double away from each bump's centre, so that no bump can hide between the nodes of a quadrature.
        """
        line = self.line
        ends = []
        supports = []
        for bump in line.bumps:
            # The density is cut off at exp(-depth), where 2.31 > ln 10. The second term allows for the powers of ν that
            # multiply it. `reach` is that cut-off's distance from the bump's centre, in widths of the bump.
            depth = math.ceil(2.31 * (self.digits + 3) + (3 + bump.power) * math.log(3 * self.digits + 10))
            reach = math.ceil(exact_to_float(bump.profile.reach(sp.Integer(depth))))
            steps = {
                *bump.profile.corners,
                *(s * min(2**j, reach) for s in (-1, 1) for j in range(reach.bit_length() + 1)),
            }
            centre, width = (ball_of(value) for value in (bump.centre, bump.width))
            ends += [centre + width * step for step in steps]
            supports.append((centre - width * reach, centre + width * reach))
        # ‖ω‖₁ has a corner wherever an entry of ω passes through 0.
        ends += [ball_of(-a / b) for a, b in zip(line.offset, line.direction, strict=True) if b != 0]
        pieces = pairwise(sorted(end.mid() for end in ends))
        return [(a, b) for a, b in pieces if not _same(a, b) and any(lo < (a + b) / 2 < hi for lo, hi in supports)]

    @cached_property
    def smooth_intervals(self) -> list[Interval]:
        """The `intervals`, also split where the density may pass through 0, since its modulus has a corner there."""
        return self._split(self.intervals, [_real_part, _imaginary_part], 0)

    def moment(self, order: int) -> arb:
        """∫ A ‖ω‖₁^order dν."""
        program = self._program

        def integrand(place: arb) -> arb:
            size, _, real, imaginary = program(place)
            return _modulus(real, imaginary) * size**order

        return integrate(integrand, self.smooth_intervals, self.digits)

    def mass(self, power: int, stretch: arb, extra_length: arb, extra_phase: arb) -> arb:
        """∫ A w(stretch·‖ω‖₁ + extra_length, β + extra_phase) dν, for the activation's power.

        The extras come from an atom (a single wave) of another function, by which this line's function is multiplied.
        `stretch` is d for a function of the sum of d coordinates, and otherwise 1.
        """
        program = self._program
        quarter_turns = ball_of(representation.angle(power) - representation.beta)

        def integrand(place: arb) -> arb:
            size, phase, real, imaginary = program(place)
            if not imaginary.is_zero():
                phase = arb.atan2(imaginary.mid(), real.mid())
            return _modulus(real, imaginary) * wave_mass_in_arb(
                power, stretch * size + extra_length, phase + extra_phase
            )

        def corner(side: int) -> _Test:
            """The test for the corners of w: where the wave's derivative of order power + 1 vanishes at z = side."""

            def test(values: Any, number: Any) -> Any:
                size, phase, real, imaginary = values
                angle = (
                    phase + side * number(stretch) * size + number(extra_phase + quarter_turns + side * extra_length)
                )
                return real * np.cos(angle) - imaginary * np.sin(angle)

            return test

        speed = float(stretch) * exact_to_float(length(self.line.direction))
        return integrate(integrand, self._split(self.smooth_intervals, [corner(1), corner(-1)], speed), self.digits)

    def _split(self, intervals: list[Interval], tests: list[_Test], speed: float) -> list[Interval]:
        """The intervals, cut at the tests' changes of sign, which are found in float64 and sharpened in Arb.

        `speed` bounds how fast the tests oscillate in ν, apart from the density's own phase.
        """
        speed += max(abs(exact_to_float(bump.slope)) for bump in self.line.bumps)
        # The scan has 48 points, and 8 more for each radian of oscillation. Both are tuned values.
        counts = [48 + math.ceil(8 * speed * float(upper - lower)) for lower, upper in intervals]
        if sum(counts) > _MOST_SCANNED:
            raise Unsettled("the integrand oscillates too fast for quadrature")
        pieces: list[Interval] = []
        for (lower, upper), count in zip(intervals, counts, strict=True):
            inset = 1e-9 * float(upper - lower)
            places = np.linspace(float(lower) + inset, float(upper) - inset, count)
            values = line_values(self.line, places)
            _, _, real, imaginary = values
            cuts = []
            for test in tests:
                heights = test(values, float)
                clear = np.abs(heights) > 1e-9 * np.hypot(real, imaginary)  # not a zero up to rounding
                for k in np.flatnonzero((np.diff(heights > 0) != 0) & (clear[:-1] | clear[1:])):
                    cuts.append(_root(partial(self._in_arb, test), arb(places[k]), arb(places[k + 1])))
            # Two tests can find one corner twice. `_root` has half the working precision, so cuts within 2^8 times its
            # tolerance count as one.
            gap = (upper - lower) * arb(2) ** (8 - ctx.prec // 2)
            kept = [lower]
            for cut in sorted(cuts):
                if cut - kept[-1] > gap and upper - cut > gap:
                    kept.append(cut)
            pieces += pairwise([*kept, upper])
        return pieces

    def _in_arb(self, test: _Test, place: arb) -> arb:
        return test(self._program(place), arb)


def _real_part(values: Any, number: Any) -> Any:
    _, _, real, _ = values
    return real


def _imaginary_part(values: Any, number: Any) -> Any:
    _, _, _, imaginary = values
    return imaginary


def _same(a: arb, b: arb) -> bool:
    """Whether a ≤ b differ only by rounding, which is taken as the last 16 bits of the working precision."""
    return bool(b - a <= (abs(a) + abs(b)) * arb(2) ** (16 - ctx.prec))


def _modulus(real: arb, imaginary: arb) -> arb:
    if imaginary.is_zero():
        return abs(real)
    return (real * real + imaginary * imaginary).nonnegative_part().sqrt()


def _root(function: Callable[[arb], arb], a: arb, b: arb) -> arb:
    """A root between a and b, by the Illinois variant of false position.

    Half the working precision is enough, since a misplaced corner costs the integral the square of the misplacement.
    """
    at_a = function(a).mid()
    at_b = function(b).mid()
    tolerance = abs(b - a) * arb(2) ** (-ctx.prec // 2)
    for _ in range(200):
        if not at_a * at_b < 0 or abs(b - a) < tolerance:
            break
        new = (b - at_b * (b - a) / (at_b - at_a)).mid()
        at_new = function(new).mid()
        if at_new * at_b < 0:
            a = b
            at_a = at_b
        else:
            at_a = at_a / 2
        b = new
        at_b = at_new
    return b if abs(at_b) <= abs(at_a) else a
