"""Draws random frequencies from one part of a function's Fourier measure, in float64.

The command `network` approximates a target f(x) = ∫ A(ω)·cos(ω·x + β(ω)) dω by a sum of random units (a·x - t)₊ᵏ. On
the cube [-1, 1]^d, each *wave* cos(ω·x + β) is a polynomial plus an integral of such units against a signed measure.
The total variation w of that measure is called the wave's *mass*, and is at most 2·‖ω‖₁^(k+1). So a unit is drawn in
two stages, and this module is the first: it draws a frequency ω with a density proportional to A·w. The same draws
estimate ∫ A·w, or the Barron norm ∫ A·‖ω‖₁^(k+1), where no quadrature reaches them.

The Fourier measure is a sum of parts, in each of which the amplitude A is a product of *factors*. For f = exp(-‖x‖²/2),
for example, A is a product of d normal densities, so each coordinate of ω could be drawn on its own. But w is no such
product, and favours large frequencies. So the method is importance sampling, with

    the proposal A(ω)·exp(tilt·‖ω‖₁)   and the weight w·exp(-tilt·‖ω‖₁)/bound.

This exponentially tilted law is still a product, and each factor is drawn by inverting a table of its distribution
function. The tilt is chosen to bring the proposal close to A·w. The bound keeps the weight at most 1, so that it can
also serve as a probability of acceptance. In the code, a frequency's "length" or "size" is ‖ω‖₁.
"""

import math
from collections.abc import Iterator
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import qmc

from derive.barron import representation
from derive.barron.measure import Atom, Factor, Layout, Line, Part, length
from derive.terms.precision import working_precision
from numerics.evaluation.programs import Backend
from numerics.ridge.spectra.lines import LineIntegrals, line_values, wave_mass_program
from numerics.support.exact import exact_to_float
from numerics.support.float64 import Floats
from numerics.support.time_limit import check_deadline

# Each smooth interval of a line is tabulated in this many cells.
_CELLS = 512
# A line's tails are left out where they hold less than 10^-_TAIL_DIGITS.
_TAIL_DIGITS = 9
# The most entries of frequencies that are held at once.
_ENTRIES = 2_000_000
_MOST_SOBOL_AXES = 1000
_REPLICATES = 16


class Waves(NamedTuple):
    """Waves cos(ω·x + phase), with the frequencies ω as rows. Each weight is proportional to the mass it stands for."""

    frequencies: Floats
    phases: Floats
    weights: Floats


class _Tilting(NamedTuple):
    """The law amplitude·exp(tilt·length) from which a part's frequencies are drawn.

    `log_bound` is the log of a bound on mass·exp(-tilt·length), and `log_total` is the log of the law's total.
    """

    tilt: float
    log_bound: float
    log_total: float


def _vector(entries: tuple[object, ...]) -> Floats:
    return np.array([exact_to_float(entry) for entry in entries])


class _CellTable(NamedTuple):
    """Some cells of a `_FactorLaw`, with an entry for each in every array."""

    piece: NDArray[np.intp]
    middle: Floats
    width: Floats
    mass: Floats
    size: Floats
    phase: Floats


def _cells_of_atoms(atoms: tuple[Atom, ...]) -> _CellTable:
    amplitudes = _vector(tuple(atom.amplitude for atom in atoms))
    phases = _vector(tuple(atom.phase for atom in atoms)) + np.where(amplitudes < 0, np.pi, 0.0)
    nothing = np.zeros(len(atoms))
    sizes = _vector(tuple(length(atom.frequency) for atom in atoms))
    return _CellTable(np.arange(len(atoms)), nothing, nothing, np.abs(amplitudes), sizes, phases)


def _cells_of_line(line: Line, number: int) -> Iterator[_CellTable]:
    """The cells of each interval on which the line's modulus is smooth, by the midpoint rule."""
    with working_precision(128):
        intervals = LineIntegrals(line, _TAIL_DIGITS).smooth_intervals
    for lower, upper in intervals:
        middles = np.linspace(float(lower), float(upper), 2 * _CELLS + 1)[1::2]
        width = float(upper - lower) / _CELLS
        size, phase, real, imaginary = line_values(line, middles)
        masses = np.hypot(real, imaginary) * width
        angles = phase + np.arctan2(imaginary, real)
        yield _CellTable(np.full(_CELLS, number), middles, np.full(_CELLS, width), masses, size, angles)


class _FactorLaw:
    """One factor's amplitude, as a table from which to draw.

    A factor is a sum of atoms (point masses) and of densities on lines of frequencies offset + ν·direction. These are
    its pieces, numbered with the atoms first. An atom is one cell of the table, and a line is cut into many short
    cells. For each cell the table has its `piece`, its `middle` and `width` in ν, and the `size` and `phase` at its
    middle. Its `mass` is the integral of the amplitude over the cell, and not the mass of a wave.
    """

    def __init__(self, factor: Factor) -> None:
        self.factor = factor
        atoms = factor.atoms
        self.offsets = np.array([_vector(a.frequency) for a in atoms] + [_vector(line.offset) for line in factor.lines])
        self.directions = np.array(
            [np.zeros(len(factor.axes))] * len(atoms) + [_vector(x.direction) for x in factor.lines]
        )
        tables = [_cells_of_atoms(atoms)]
        for number, line in enumerate(factor.lines, len(atoms)):
            tables += _cells_of_line(line, number)
        cells = _CellTable(*map(np.concatenate, zip(*tables, strict=True)))
        has_mass = cells.mass > 0
        self.piece = cells.piece[has_mass]
        self.middle = cells.middle[has_mass]
        self.width = cells.width[has_mass]
        self.mass = cells.mass[has_mass]
        self.size = cells.size[has_mass]
        self.phase = cells.phase[has_mass]
        self.has_constant_phase = not self.phase.any()

    def log_total(self, tilts: Floats) -> Floats:
        """For each tilt, log Σ mass·exp(tilt·size) over the cells, computed without overflow."""
        exponents = np.outer(tilts, self.size) + np.log(self.mass)
        top = exponents.max(axis=1)
        return np.asarray(top + np.log(np.exp(exponents - top[:, None]).sum(axis=1)))

    def draw(self, uniform: Floats, tilt: float) -> tuple[Floats, Floats, Floats]:
        """A draw from the tilted law for each uniform number, by inverting its distribution function.

        The results are the frequencies (along a new last axis), the phases, and the sizes of the cells that were drawn.
        """
        totals = np.cumsum(self.mass * np.exp(tilt * (self.size - self.size.max())))
        position = np.interp(uniform, np.append(0, totals / totals[-1]), np.arange(len(totals) + 1))
        cell = np.minimum(position.astype(np.intp), len(totals) - 1)
        place = self.middle[cell] + (position - cell - 0.5) * self.width[cell]
        piece = self.piece[cell] if len(self.offsets) > 1 else 0
        if self.has_constant_phase:
            phases: Floats = np.zeros(uniform.shape)
        else:
            phases = self.phase[cell]
            # On a line, take the phase at the place itself and not at the middle of its cell.
            for number, line in enumerate(self.factor.lines, len(self.factor.atoms)):
                on_line = np.broadcast_to(piece == number, place.shape)
                _, phase, real, imaginary = line_values(line, place[on_line])
                phases[on_line] = phase + np.arctan2(imaginary, real)
        return self.offsets[piece] + place[..., None] * self.directions[piece], phases, self.size[cell]


class PartLaw:
    """The law of a part's frequencies, for an activation of that power (0 step, 1 ReLU, 2 squared ReLU).

    A frequency has `dimension` entries, by default as few as the part needs. One draw takes `uniforms` uniform numbers.
    The part's `layout` says how its factors make up a function of d inputs:

    - EXPLICIT: each factor has coordinates of its own, and is drawn once.
    - Π g(x[i]): the factor is drawn `repeats` = d times, once for each coordinate.
    - Σ g(x[i]): the part is `copies` = d equal terms, so one draw goes to a random coordinate.
    - g(Σ x[i]): one draw fills every coordinate, which multiplies its length by `stretch` = d.

    Each of those three numbers is 1 in the other layouts.
    """

    def __init__(self, part: Part, power: int, dimension: int | None = None) -> None:
        self.part = part
        self.power = power
        self.laws = [_FactorLaw(factor) for factor in part.factors]
        needed = max(axis for factor in part.factors for axis in factor.axes) + 1
        if part.layout is not Layout.EXPLICIT:
            needed = int(part.dimension)
        self.dimension = dimension or needed
        self._repeats = int(part.repeats)
        self._stretch = int(part.stretch)
        self.uniforms = len(self.laws) * self._repeats
        if part.layout is Layout.SUM:  # one more chooses the coordinate
            self.uniforms += 1
        self._coefficient = exact_to_float(part.coefficient * part.copies)

    @cached_property
    def _tilting(self) -> _Tilting:
        """The tilt, from a grid, at which rejection sampling wastes the fewest draws."""
        least = self._repeats * sum(np.min(law.size) for law in self.laws)
        most = self._repeats * sum(np.max(law.size) for law in self.laws)
        lengths = np.geomspace(max(least, 1e-9 * most), most, 20_000)
        # The sum over the factors of the most that the length changes across one cell.
        margin = self._repeats * sum(
            (law.width * np.abs(law.directions).sum(axis=1)[law.piece]).max() for law in self.laws
        )
        # A draw's own length differs from its cell's by half a cell at most. Over many factors those differences partly
        # cancel, hence the square root. The factor 1.002 covers the gaps in the grid of lengths, and `safety` is a
        # tuned value.
        safety = 1 if self._repeats < 30 else 3
        sizes = self._stretch * (1.002 * lengths + margin / math.sqrt(self._repeats) * safety)
        # A wave's mass is 2·size^(power + 1) times a mean of |cos|, which is at most `start` + size/2, and at most 1.
        start = 1.0
        if all(law.has_constant_phase for law in self.laws):
            start = abs(math.cos(exact_to_float(representation.angle(self.power) - representation.beta)))
        log_bounds = np.log(2 * sizes ** (self.power + 1) * np.minimum(1, start + sizes / 2))
        tilts = np.append(0, np.geomspace(0.1 / most, 1e4 / most, 120))
        bounds = np.array([(log_bounds - tilt * lengths).max() for tilt in tilts])
        totals = self._repeats * sum(law.log_total(tilts) for law in self.laws)
        # The rate of acceptance is the part's mass over bound·total, so the best tilt makes that product least.
        best = int(np.argmin(bounds + totals))
        return _Tilting(float(tilts[best]), float(bounds[best]), float(np.asarray(totals)[best]))

    def draw(self, uniform: Floats, is_mass: bool = True) -> Waves:
        """A weighted wave for each row of `uniform`, which has `uniforms` columns.

        If `is_mass`, the weights are for the mass, and are at most 1. Otherwise they are for the Barron norm.
        """
        check_deadline()
        tilt, log_bound, _ = self._tilting
        count = len(uniform)
        layout = self.part.layout
        frequencies = np.zeros((count, self.dimension))
        tilted_by = np.zeros(count)
        phases = np.full(count, np.pi if self._coefficient < 0 else 0.0)
        for number, law in enumerate(self.laws):
            own, angles, sizes = law.draw(uniform[:, number * self._repeats : (number + 1) * self._repeats], tilt)
            phases = phases + angles.sum(axis=1)
            tilted_by = tilted_by + sizes.sum(axis=1)
            if layout is Layout.EXPLICIT:
                frequencies[:, list(law.factor.axes)] += own[:, 0]
            elif layout is Layout.SUM:
                frequencies[np.arange(count), (uniform[:, -1] * self.dimension).astype(np.intp)] = own[:, 0, 0]
            else:
                frequencies[:] = own[:, :, 0]
        sizes = np.abs(frequencies).sum(axis=1)
        if is_mass:
            (masses,) = wave_mass_program(self.power, Backend.NUMPY)(sizes, phases)
        else:
            masses = sizes ** (self.power + 1)
        return Waves(frequencies, phases, np.maximum(masses, 0) * np.exp(-tilt * tilted_by - log_bound))

    def independent(self, count: int, generator: np.random.Generator) -> Iterator[Waves]:
        """Exactly `count` independent draws in proportion to the mass, by rejection, a few rows at a time."""
        tried = kept = 0
        while kept < count:
            # A fifth more than the rate of acceptance so far suggests.
            needed = 16 + int(1.2 * (count - kept) * (tried + 2) / (kept + 1))
            rows = min(max(_ENTRIES // self.dimension, 1), needed)
            waves = self.draw(generator.random((rows, self.uniforms)))
            chosen = np.flatnonzero(generator.random(rows) < waves.weights)[: count - kept]
            tried = tried + rows
            kept = kept + len(chosen)
            yield Waves(waves.frequencies[chosen], waves.phases[chosen], np.ones(len(chosen)))

    def estimate(self, is_mass: bool) -> tuple[float, float]:
        """The part's mass or Barron norm from scrambled Sobol points, and a margin of error.

        The margin is five standard errors. An allowance of 2e-6 of the value for each factor is added, as an estimate
        of the error of tabulating the lines in cells.
        """
        _, log_bound, log_total = self._tilting
        generator = np.random.default_rng(0)
        exponent = min(16, max(int(math.log2(_ENTRIES / self.dimension)), 1))
        means = [
            self.draw(quasi_random_points(self.uniforms, exponent, generator), is_mass).weights.mean()
            for _ in range(_REPLICATES)
        ]
        scale = abs(self._coefficient) * math.exp(log_bound + log_total)
        mean = scale * float(np.mean(means))
        error = scale * float(np.std(means, ddof=1)) / math.sqrt(_REPLICATES)
        return mean, 5 * error + 2e-6 * self.uniforms * mean


law_of = lru_cache(maxsize=32)(PartLaw)


def quasi_random_points(axes: int, exponent: int, generator: np.random.Generator) -> Floats:
    """2^exponent points of the unit cube: scrambled Sobol points, or independent ones where there are too many axes."""
    if axes > _MOST_SOBOL_AXES:
        return generator.random((2**exponent, axes))
    return np.asarray(qmc.Sobol(axes, bits=52, seed=generator).random_base2(exponent))
