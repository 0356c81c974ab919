"""Integrals along one line of a spectrum, split wherever the integrand has a corner."""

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

_MOST_SCANNED = 200_000


@cache
def wave_mass_program(power: int, backend: Backend) -> Program:
    """From (c, β)."""
    return compile_expressions([representation.wave_mass(power)], [representation.c, representation.beta], backend)


def wave_mass_in_arb(power: int, size: arb, phase: arb) -> arb:
    """At a corner of ∫|cos| the formula's floor has no value on a ball, so the phase is nudged off it."""
    program = wave_mass_program(power, Backend.ARB)
    mass = program(size, phase)[0]
    if mass.is_finite() and mass.rad() < size**power / 4:
        return mass
    nudge = 2**20 * (size.rad() + phase.rad() + (1 + size + abs(phase)) * arb(2) ** -ctx.prec).upper()
    return program(size, phase + nudge)[0] + arb(0, (2 * size**power * nudge).upper())


@lru_cache(maxsize=256)
def line_program(line: Line, backend: Backend) -> Program:
    """From ν to ‖ω‖₁, the common phase, and the real and imaginary parts of the rest of the density."""
    return compile_expressions([length(line.frequency), line.common_phase or sp.S.Zero, *line.density], [nu], backend)


def line_values(line: Line, places: Any) -> list[Any]:
    with np.errstate(all="ignore"):
        return list(np.broadcast_arrays(*line_program(line, Backend.NUMPY)(places), places))[:-1]


@dataclass(frozen=True)
class LineIntegrals:
    """To be used at one working precision. The tails that hold less than 10^-digits are left out."""

    line: Line
    digits: int

    @cached_property
    def _program(self) -> Program:
        return line_program(self.line, Backend.ARB)

    @cached_property
    def intervals(self) -> list[Interval]:
        """Pieces of the support that end at the formula's corners and are no wider than their bumps can hide in."""
        line, ends, supports = self.line, [], []
        for bump in line.bumps:
            depth = math.ceil(2.31 * (self.digits + 3) + (3 + bump.power) * math.log(3 * self.digits + 10))
            reach = math.ceil(exact_to_float(bump.profile.reach(sp.Integer(depth))))
            steps = {
                *bump.profile.corners,
                *(s * min(2**j, reach) for s in (-1, 1) for j in range(reach.bit_length() + 1)),
            }
            centre, width = (ball_of(value) for value in (bump.centre, bump.width))
            ends += [centre + width * step for step in steps]
            supports.append((centre - width * reach, centre + width * reach))
        ends += [ball_of(-a / b) for a, b in zip(line.offset, line.direction, strict=True) if b != 0]
        pieces = pairwise(sorted(end.mid() for end in ends))
        return [(a, b) for a, b in pieces if not _same(a, b) and any(lo < (a + b) / 2 < hi for lo, hi in supports)]

    @cached_property
    def smooth_intervals(self) -> list[Interval]:
        """The same, also split where the density may pass through 0."""
        return self._split(self.intervals, [lambda values, _: values[2], lambda values, _: values[3]], 0)

    def moment(self, order: int) -> arb:
        program = self._program

        def integrand(place: arb) -> arb:
            size, _, real, imaginary = program(place)
            return _modulus(real, imaginary) * size**order

        return integrate(integrand, self.smooth_intervals, self.digits)

    def mass(self, power: int, stretch: arb, extra_length: arb, extra_phase: arb) -> arb:
        """The mass, with another factor's atom adding to every frequency's length and phase."""
        program = self._program
        quarter_turns = ball_of(representation.angle(power) - representation.beta)

        def integrand(place: arb) -> arb:
            size, phase, real, imaginary = program(place)
            phase = phase if imaginary.is_zero() else arb.atan2(imaginary.mid(), real.mid())
            return _modulus(real, imaginary) * wave_mass_in_arb(
                power, stretch * size + extra_length, phase + extra_phase
            )

        def corner(side: int) -> Callable[[Any, Any], Any]:
            def test(values: Any, number: Any) -> Any:
                size, phase, real, imaginary = values
                angle = (
                    phase + side * number(stretch) * size + number(extra_phase + quarter_turns + side * extra_length)
                )
                return real * np.cos(angle) - imaginary * np.sin(angle)

            return test

        speed = float(stretch) * exact_to_float(length(self.line.direction))
        return integrate(integrand, self._split(self.smooth_intervals, [corner(1), corner(-1)], speed), self.digits)

    def _split(self, intervals: list[Interval], tests: list[Callable[[Any, Any], Any]], speed: float) -> list[Interval]:
        """Cut at the sign changes of the tests, found in float64 and sharpened in Arb."""
        speed += max(abs(exact_to_float(bump.slope)) for bump in self.line.bumps)
        counts = [48 + math.ceil(8 * speed * float(upper - lower)) for lower, upper in intervals]
        if sum(counts) > _MOST_SCANNED:
            raise Unsettled("the integrand oscillates too fast for quadrature")
        pieces: list[Interval] = []
        for (lower, upper), count in zip(intervals, counts, strict=True):
            inset = 1e-9 * float(upper - lower)
            places = np.linspace(float(lower) + inset, float(upper) - inset, count)
            values, cuts = line_values(self.line, places), []
            for test in tests:
                heights = test(values, float)
                clear = np.abs(heights) > 1e-9 * np.hypot(values[2], values[3])  # not a zero up to rounding
                for k in np.flatnonzero((np.diff(heights > 0) != 0) & (clear[:-1] | clear[1:])):
                    cuts.append(_root(partial(self._in_arb, test), arb(places[k]), arb(places[k + 1])))
            # Two tests can find one corner twice, a rounding apart.
            gap, kept = (upper - lower) * arb(2) ** (8 - ctx.prec // 2), [lower]
            for cut in sorted(cuts):
                kept += [cut] if cut - kept[-1] > gap and upper - cut > gap else []
            pieces += pairwise([*kept, upper])
        return pieces

    def _in_arb(self, test: Callable[[Any, Any], Any], place: arb) -> arb:
        return test(self._program(place), arb)


def _same(a: arb, b: arb) -> bool:
    return bool(b - a <= (abs(a) + abs(b)) * arb(2) ** (16 - ctx.prec))


def _modulus(real: arb, imaginary: arb) -> arb:
    return abs(real) if imaginary.is_zero() else (real * real + imaginary * imaginary).nonnegative_part().sqrt()


def _root(function: Callable[[arb], arb], a: arb, b: arb) -> arb:
    """The Illinois method, to half the working precision: a corner's error is the square of its misplacement."""
    at_a, at_b, tolerance = function(a).mid(), function(b).mid(), abs(b - a) * arb(2) ** (-ctx.prec // 2)
    for _ in range(200):
        if not at_a * at_b < 0 or abs(b - a) < tolerance:
            break
        new = (b - at_b * (b - a) / (at_b - at_a)).mid()
        at_new = function(new).mid()
        a, at_a = (b, at_b) if at_new * at_b < 0 else (a, at_a / 2)
        b, at_b = new, at_new
    return b if abs(at_b) <= abs(at_a) else a
