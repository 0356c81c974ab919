"""Drawing frequencies from a part of a spectrum, in float64.

Frequencies are wanted in proportion to their wave's mass, which does not split over the factors. The amplitude
times exp(tilt·‖ω‖₁) does split and is close to it, so that is drawn, and each draw is given a weight.
"""

import math
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.stats import qmc

from derive.barron import representation
from derive.barron.measure import Factor, Layout, Part, length
from derive.terms.precision import working_precision
from numerics.evaluation.programs import Backend
from numerics.ridge.spectra.lines import LineIntegrals, line_values, wave_mass_program
from numerics.support.exact import exact_to_float
from numerics.support.float64 import Floats
from numerics.support.time_limit import check_deadline

_CELLS = 512
_TAIL_DIGITS = 9
_ENTRIES = 2_000_000
_MOST_SOBOL_AXES = 1000
_REPLICATES = 16


class Waves(NamedTuple):
    """Frequencies as rows, and weights that are proportional to the mass that each draw stands for."""

    frequencies: Floats
    phases: Floats
    weights: Floats


def _vector(entries: tuple[object, ...]) -> Floats:
    return np.array([exact_to_float(entry) for entry in entries])


class _FactorLaw:
    """A factor's modulus as cells: an atom is one, and a line is many short ones."""

    def __init__(self, factor: Factor) -> None:
        self.factor = factor
        atoms = factor.atoms
        self.offsets = np.array([_vector(a.frequency) for a in atoms] + [_vector(line.offset) for line in factor.lines])
        self.directions = np.array(
            [np.zeros(len(factor.axes))] * len(atoms) + [_vector(x.direction) for x in factor.lines]
        )
        amplitudes = _vector(tuple(atom.amplitude for atom in atoms))
        phases = _vector(tuple(atom.phase for atom in atoms)) + np.pi * (amplitudes < 0)
        nothing, sizes = np.zeros(len(atoms)), _vector(tuple(length(atom.frequency) for atom in atoms))
        cells = [(np.arange(len(atoms)), nothing, nothing, np.abs(amplitudes), sizes, phases)]
        for number, line in enumerate(factor.lines, len(atoms)):
            with working_precision(128):
                intervals = LineIntegrals(line, _TAIL_DIGITS).smooth_intervals
            for lower, upper in intervals:
                middles, width = (
                    np.linspace(float(lower), float(upper), 2 * _CELLS + 1)[1::2],
                    float(upper - lower) / _CELLS,
                )
                size, phase, real, imaginary = line_values(line, middles)
                masses, angles = np.hypot(real, imaginary) * width, phase + np.arctan2(imaginary, real)
                cells.append((np.full(_CELLS, number), middles, np.full(_CELLS, width), masses, size, angles))
        columns = [np.concatenate(column) for column in zip(*cells, strict=True)]
        self.piece, self.middle, self.width, self.mass, self.size, self.phase = (c[columns[3] > 0] for c in columns)
        self.has_constant_phase = not self.phase.any()

    def log_total(self, tilts: Floats) -> Floats:
        exponents = np.outer(tilts, self.size) + np.log(self.mass)
        top = exponents.max(axis=1)
        return np.asarray(top + np.log(np.exp(exponents - top[:, None]).sum(axis=1)))

    def draw(self, uniform: Floats, tilt: float) -> tuple[Floats, Floats, Floats]:
        """Frequencies (with one more axis), phases, and the cells' lengths, by which the draw was tilted."""
        totals = np.cumsum(self.mass * np.exp(tilt * (self.size - self.size.max())))
        position = np.interp(uniform, np.append(0, totals / totals[-1]), np.arange(len(totals) + 1))
        cell = np.minimum(position.astype(np.intp), len(totals) - 1)
        place = self.middle[cell] + (position - cell - 0.5) * self.width[cell]
        piece = self.piece[cell] if len(self.offsets) > 1 else 0
        phases = np.zeros(uniform.shape) if self.has_constant_phase else self.phase[cell]
        for number, line in enumerate(() if self.has_constant_phase else self.factor.lines, len(self.factor.atoms)):
            on_it = np.broadcast_to(piece == number, place.shape)
            _, phase, real, imaginary = line_values(line, place[on_it])
            phases[on_it] = phase + np.arctan2(imaginary, real)
        return self.offsets[piece] + place[..., None] * self.directions[piece], phases, self.size[cell]


class PartLaw:
    """For the activation's power. Frequencies have `dimension` entries, by default as few as the part needs."""

    def __init__(self, part: Part, power: int, dimension: int | None = None) -> None:
        self.part, self.power = part, power
        self.laws = [_FactorLaw(factor) for factor in part.factors]
        needed = max(axis for factor in part.factors for axis in factor.axes) + 1
        self.dimension = dimension or (needed if part.layout is Layout.EXPLICIT else int(part.dimension))
        self._repeats, self._stretch = int(part.repeats), int(part.stretch)
        self.uniforms = len(self.laws) * self._repeats + (part.layout is Layout.SUM)
        self._coefficient = exact_to_float(part.coefficient * part.copies)

    @cached_property
    def _tilting(self) -> tuple[float, float, float]:
        """The tilt that wastes the fewest draws, the log of a bound on mass·exp(-tilt·length), and of the total."""
        least, most = (self._repeats * sum(pick(law.size) for law in self.laws) for pick in (np.min, np.max))
        lengths = np.geomspace(max(least, 1e-9 * most), most, 20_000)
        margin = self._repeats * sum(
            (law.width * np.abs(law.directions).sum(axis=1)[law.piece]).max() for law in self.laws
        )
        # A draw's own length differs from its cell's by half a cell at most, and by far less over many factors.
        sizes = self._stretch * (1.002 * lengths + margin / math.sqrt(self._repeats) * (1 if self._repeats < 30 else 3))
        start = abs(math.cos(exact_to_float(representation.angle(self.power) - representation.beta)))
        start = start if all(law.has_constant_phase for law in self.laws) else 1
        log_bounds = np.log(2 * sizes ** (self.power + 1) * np.minimum(1, start + sizes / 2))
        tilts = np.append(0, np.geomspace(0.1 / most, 1e4 / most, 120))
        bounds = np.array([(log_bounds - tilt * lengths).max() for tilt in tilts])
        totals = self._repeats * sum(law.log_total(tilts) for law in self.laws)
        best = int(np.argmin(bounds + totals))
        return float(tilts[best]), float(bounds[best]), float(np.asarray(totals)[best])

    def draw(self, uniform: Floats, is_mass: bool = True) -> Waves:
        """From `uniforms` columns of uniform numbers. For the mass, a weight is at most 1."""
        check_deadline()
        tilt, log_bound, _ = self._tilting
        count, layout = len(uniform), self.part.layout
        frequencies, tilted_by = np.zeros((count, self.dimension)), np.zeros(count)
        phases = np.full(count, np.pi * (self._coefficient < 0))
        for number, law in enumerate(self.laws):
            own, angles, sizes = law.draw(uniform[:, number * self._repeats : (number + 1) * self._repeats], tilt)
            phases, tilted_by = phases + angles.sum(axis=1), tilted_by + sizes.sum(axis=1)
            if layout is Layout.EXPLICIT:
                frequencies[:, list(law.factor.axes)] += own[:, 0]
            elif layout is Layout.SUM:
                frequencies[np.arange(count), (uniform[:, -1] * self.dimension).astype(np.intp)] = own[:, 0, 0]
            else:
                frequencies[:] = own[:, :, 0]
        sizes = np.abs(frequencies).sum(axis=1)
        masses = (
            wave_mass_program(self.power, Backend.NUMPY)(sizes, phases)[0] if is_mass else sizes ** (self.power + 1)
        )
        return Waves(frequencies, phases, np.maximum(masses, 0) * np.exp(-tilt * tilted_by - log_bound))

    def independent(self, count: int, generator: np.random.Generator) -> Iterator[Waves]:
        """Exactly `count` independent draws in proportion to the mass, by rejection, a few rows at a time."""
        tried = kept = 0
        while kept < count:
            rows = min(max(_ENTRIES // self.dimension, 1), 16 + int(1.2 * (count - kept) * (tried + 2) / (kept + 1)))
            waves = self.draw(generator.random((rows, self.uniforms)))
            chosen = np.flatnonzero(generator.random(rows) < waves.weights)[: count - kept]
            tried, kept = tried + rows, kept + len(chosen)
            yield Waves(waves.frequencies[chosen], waves.phases[chosen], np.ones(len(chosen)))

    def estimate(self, is_mass: bool) -> tuple[float, float]:
        """The mass or the norm from scrambled Sobol points, and five standard errors with the cells' own error."""
        _, log_bound, log_total = self._tilting
        generator = np.random.default_rng(0)
        exponent = min(16, max(int(math.log2(_ENTRIES / self.dimension)), 1))
        means = [
            self.draw(quasi_random_points(self.uniforms, exponent, generator), is_mass).weights.mean()
            for _ in range(_REPLICATES)
        ]
        scale = abs(self._coefficient) * math.exp(log_bound + log_total)
        mean, error = scale * float(np.mean(means)), scale * float(np.std(means, ddof=1)) / math.sqrt(_REPLICATES)
        return mean, 5 * error + 2e-6 * self.uniforms * mean


law_of = lru_cache(maxsize=32)(PartLaw)


def quasi_random_points(axes: int, exponent: int, generator: np.random.Generator) -> Floats:
    """2^exponent points of the unit cube: scrambled Sobol points, or independent ones where there are too many axes."""
    if axes > _MOST_SOBOL_AXES:
        return generator.random((2**exponent, axes))
    return np.asarray(qmc.Sobol(axes, bits=52, seed=generator).random_base2(exponent))
