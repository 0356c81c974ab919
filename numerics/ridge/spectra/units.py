"""Ridge units from waves, and a finite weighted pool of them that stands for the whole measure."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, lru_cache
from itertools import product
from typing import Protocol

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from derive.barron import representation
from derive.barron.measure import Atom, Layout, Part, length
from derive.barron.spectrum import Spectrum
from derive.errors import InputError
from numerics.compiler.emission import Program
from numerics.evaluation.programs import Backend, compile_expressions
from numerics.ridge.spectra.laws import Waves, law_of, quasi_random_points
from numerics.ridge.spectra.lines import wave_mass_program
from numerics.ridge.spectra.parts import PartIntegrals
from numerics.support.exact import exact_to_float
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled

Labels = NDArray[np.int64]

DIGITS = 12

_MOST_LISTED_ATOMS = 2048
_LEAST_FREQUENCY = 1e-5


@dataclass(frozen=True)
class Units:
    """sign·activation(direction·x - threshold), each standing for `masses` of the measure.

    Units with one label lie on one stretch of one sign, along which they change continuously.
    """

    directions: Floats
    thresholds: Floats
    signs: Floats
    masses: Floats
    labels: Labels

    def __len__(self) -> int:
        return len(self.signs)

    def __getitem__(self, chosen: NDArray[np.intp]) -> "Units":
        return Units(*(getattr(self, part.name)[chosen] for part in fields(self)))

    @classmethod
    def joined(cls, pieces: Sequence["Units"]) -> "Units":
        starts = np.cumsum([0, *(piece.labels.max(initial=0) + 1 for piece in pieces)])
        apart = [replace(piece, labels=piece.labels + start) for piece, start in zip(pieces, starts, strict=False)]
        return cls(*(np.concatenate([getattr(piece, part.name) for piece in apart]) for part in fields(cls)))


@cache
def _placing(power: int) -> Program:
    share = sp.Dummy(real=True)
    inputs = [representation.c, representation.beta, share]
    return compile_expressions([representation.position(power, share)], inputs, Backend.NUMPY)


@cache
def _weighing(power: int) -> Program:
    inputs = [representation.c, representation.beta, representation.t]
    return compile_expressions(representation.ridge_weights(power), inputs, Backend.NUMPY)


def units_of(waves: Waves, shares: Floats, power: int) -> Units:
    """A unit for each wave, at the threshold below which the wave has that share of its mass."""
    sizes = np.abs(waves.frequencies).sum(axis=1)
    places = np.clip(_placing(power)(sizes, waves.phases, shares)[0], -1, 1)
    sides = np.where(places < 0, -1.0, 1.0)
    forward, backward = _weighing(power)(sizes, waves.phases, np.abs(places))
    signs = np.copysign(1.0, np.where(sides > 0, forward, backward))
    directions = waves.frequencies * (sides / sizes)[:, None]
    return Units(directions, np.abs(places), signs, waves.weights, np.zeros(len(signs), dtype=np.int64))


class Source(Protocol):
    """A part of a representation's measure."""

    @property
    def has_few_directions(self) -> bool:
        """Whether its units differ only in their thresholds, apart from a finite choice."""

    @property
    def is_atomic(self) -> bool:
        """Whether a pool of it has only its thresholds at random."""

    def independent(self, count: int, generator: np.random.Generator) -> Iterator[Units]:
        """That many independent draws, a few at a time."""

    def pool(self, size: int, generator: np.random.Generator) -> Units:
        """About that many units, spread evenly over the measure, with masses in proportion to it."""


@dataclass(frozen=True, eq=False)
class ListedWaves:
    """The weights are the waves' masses."""

    waves: Waves
    power: int
    has_few_directions = is_atomic = True

    @classmethod
    def of(cls, frequencies: Floats, amplitudes: NDArray[np.complex128], power: int) -> "ListedWaves":
        masses = wave_mass_program(power, Backend.NUMPY)(np.abs(frequencies).sum(axis=1), np.angle(amplitudes))[0]
        return cls(Waves(frequencies, np.angle(amplitudes), np.abs(amplitudes) * masses), power)

    def independent(self, count: int, generator: np.random.Generator) -> Iterator[Units]:
        masses = np.maximum(self.waves.weights, 0)
        chosen = generator.choice(len(masses), count, p=masses / masses.sum())
        yield units_of(Waves(*(column[chosen] for column in self.waves)), generator.random(count), self.power)

    def pool(self, size: int, generator: np.random.Generator) -> Units:
        """Each wave's mass is cut into equal pieces."""
        waves = self.waves
        wave, shares, masses = equal_pieces(waves.weights, size, generator)
        units = units_of(Waves(waves.frequencies[wave], waves.phases[wave], masses), shares, self.power)
        changes = (
            (np.diff(units.signs) != 0) | (np.diff(units.directions, axis=0) != 0).any(axis=1) | (np.diff(wave) != 0)
        )
        return replace(units, labels=np.append(0, np.cumsum(changes)))


def equal_pieces(masses: Floats, size: int, generator: np.random.Generator) -> tuple[NDArray[np.intp], Floats, Floats]:
    """About `size` pieces: which mass each is from, a random share of that mass inside the piece, and its own mass."""
    counts = np.ceil(size * np.maximum(masses, 0) / masses.sum()).astype(np.intp)
    whole = np.repeat(np.arange(len(counts)), counts)
    shares = (np.arange(len(whole)) - (np.cumsum(counts) - counts)[whole] + generator.random(len(whole))) / counts[
        whole
    ]
    return whole, shares, masses[whole] / counts[whole]


@dataclass(frozen=True)
class SpectralPart:
    part: Part
    power: int
    dimension: int

    @property
    def is_atomic(self) -> bool:
        return not any(factor.lines for factor in self.part.factors)

    @property
    def has_few_directions(self) -> bool:
        part, lines = self.part, [line for factor in self.part.factors for line in factor.lines]
        return not lines or (len(part.factors) == 1 and part.repeats == 1 and not any(lines[0].offset))

    def independent(self, count: int, generator: np.random.Generator) -> Iterator[Units]:
        for waves in law_of(self.part, self.power, self.dimension).independent(count, generator):
            yield units_of(waves, generator.random(len(waves.phases)), self.power)

    def pool(self, size: int, generator: np.random.Generator) -> Units:
        atoms = math.prod(len(factor.atoms) for factor in self.part.factors)
        if self.part.layout is Layout.EXPLICIT and atoms <= _MOST_LISTED_ATOMS and self.is_atomic:
            return _listed_waves(self.part, self.power, self.dimension).pool(size, generator)
        law = law_of(self.part, self.power, self.dimension)
        points = quasi_random_points(law.uniforms + 1, max(round(math.log2(size)), 6), generator)
        waves = law.draw(points[:, 1:])
        kept = waves.weights > 0
        units = units_of(Waves(*(column[kept] for column in waves)), points[kept, 0], self.power)
        if self.has_few_directions:
            return replace(units, labels=row_labels(np.column_stack([units.directions.round(9), units.signs])))
        return units


@lru_cache(maxsize=64)
def spectral_sources(spectrum: Spectrum, order: int) -> tuple[list[Source], list[float]]:
    """With their masses."""
    integrals = [PartIntegrals(part, DIGITS) for part in _apart(spectrum.parts)]
    try:
        masses = [float(part.mass(order).ball) for part in integrals]
        kept = [(part, mass) for part, mass in zip(integrals, masses, strict=True) if not mass <= 1e-12 * sum(masses)]
        frequencies = [float(part.norm(2).ball / part.norm(1).ball) for part, _ in kept]
    except Unsettled as reason:
        raise InputError(f"the target's measure cannot be tabulated, since {reason}; use a tamer target") from reason
    if not (sum(masses) == 0 or 1e-150 < sum(masses) < 1e150):
        raise InputError("the target's mass is beyond floating point; rescale the target")
    # A wave's mass can be the square of its frequency, and float64 finds it as a difference of numbers near 1.
    if not all(_LEAST_FREQUENCY < frequency < 1 / _LEAST_FREQUENCY**2 for frequency in frequencies):
        raise InputError("some frequencies are beyond floating point; keep them between 1e-5 and 1e10")
    dimension = int(spectrum.target.dimension)
    return [SpectralPart(part.part, order - 1, dimension) for part, _ in kept], [mass for _, mass in kept]


def _apart(parts: Sequence[Part]) -> Iterator[Part]:
    """The parts, with a lone factor's atoms and each of its lines apart."""
    for part in parts:
        if len(part.factors) > 1 or part.layout is Layout.PRODUCT:
            yield part
            continue
        (factor,) = part.factors
        pieces = [replace(factor, atoms=(), lines=(line,)) for line in factor.lines]
        pieces += [replace(factor, lines=())] if any(length(atom.frequency) != 0 for atom in factor.atoms) else []
        yield from (replace(part, factors=(replace(piece, known_moments=None),)) for piece in pieces)


def _listed_waves(part: Part, power: int, dimension: int) -> ListedWaves:
    """Every wave with its mass, opposite frequencies taken together."""
    listed: dict[tuple[float, ...], complex] = {}
    for atoms in product(*([(factor.axes, _as_floats(atom)) for atom in factor.atoms] for factor in part.factors)):
        frequency, amplitude = np.zeros(dimension), complex(exact_to_float(part.coefficient))
        for axes, (own, height) in atoms:
            frequency[list(axes)], amplitude = own, amplitude * height
        if frequency.any():
            is_forward = frequency[np.flatnonzero(frequency)[0]] > 0
            key = tuple(frequency if is_forward else 0.0 - frequency)
            listed[key] = listed.get(key, 0) + (amplitude if is_forward else amplitude.conjugate())
    return ListedWaves.of(np.array(list(listed)), np.array(list(listed.values())), power)


def _as_floats(atom: Atom) -> tuple[list[float], complex]:
    height = exact_to_float(atom.amplitude) * np.exp(1j * exact_to_float(atom.phase))
    return [exact_to_float(entry) for entry in atom.frequency], complex(height)


def row_labels(rows: NDArray[np.generic]) -> Labels:
    """The rank of each row among the distinct rows."""
    order = np.lexsort(rows.T[::-1])
    labels = np.empty(len(rows), dtype=np.int64)
    labels[order] = np.append(0, np.cumsum((rows[order[1:]] != rows[order[:-1]]).any(axis=1)))
    return labels
