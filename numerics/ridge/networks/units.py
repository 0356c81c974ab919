"""Ridge units from waves, and a finite weighted pool of them that stands for the whole measure."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache
from itertools import product

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from derive.barron import representation
from derive.barron.measure import Atom, Layout, Part, length
from numerics.compiler.emission import Program
from numerics.evaluation.programs import Backend, compile_expressions
from numerics.ridge.spectra.laws import Waves, law_of, quasi_random_points
from numerics.ridge.spectra.lines import wave_mass_program
from numerics.support.exact import exact_to_float
from numerics.support.float64 import Floats

Labels = NDArray[np.int64]

_MOST_LISTED_ATOMS = 2048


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


def sources(parts: Sequence[Part]) -> Iterator[Part]:
    """The parts, with a lone factor's atoms and each of its lines apart."""
    for part in parts:
        if len(part.factors) > 1 or part.layout is Layout.PRODUCT:
            yield part
            continue
        (factor,) = part.factors
        pieces = [replace(factor, atoms=(), lines=(line,)) for line in factor.lines]
        pieces += [replace(factor, lines=())] if any(length(atom.frequency) != 0 for atom in factor.atoms) else []
        yield from (replace(part, factors=(replace(piece, known_moments=None),)) for piece in pieces)


def has_few_directions(part: Part) -> bool:
    """Whether its units differ only in their thresholds, apart from a finite choice."""
    lines = [line for factor in part.factors for line in factor.lines]
    return not lines or (len(part.factors) == 1 and part.repeats == 1 and not any(lines[0].offset))


def pool_of(part: Part, mass: float, power: int, dimension: int, size: int, generator: np.random.Generator) -> Units:
    """About `size` units, spread evenly over the part's measure and scrambled, whose masses add up to `mass`."""
    atoms = math.prod(len(factor.atoms) for factor in part.factors)
    if part.layout is Layout.EXPLICIT and atoms <= _MOST_LISTED_ATOMS and not any(f.lines for f in part.factors):
        units = _atomic_pool(_listed_waves(part, power, dimension), power, size, generator)
    else:
        law = law_of(part, power, dimension)
        points = quasi_random_points(law.uniforms + 1, max(round(math.log2(size)), 6), generator)
        waves = law.draw(points[:, 1:])
        kept = waves.weights > 0
        units = units_of(Waves(*(column[kept] for column in waves)), points[kept, 0], power)
        if has_few_directions(part):
            units = replace(units, labels=row_labels(np.column_stack([units.directions.round(9), units.signs])))
    return replace(units, masses=units.masses * (mass / units.masses.sum()))


def _listed_waves(part: Part, power: int, dimension: int) -> Waves:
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
    frequencies, amplitudes = np.array(list(listed)), np.array(list(listed.values()))
    masses = wave_mass_program(power, Backend.NUMPY)(np.abs(frequencies).sum(axis=1), np.angle(amplitudes))[0]
    return Waves(frequencies, np.angle(amplitudes), np.abs(amplitudes) * masses)


def _as_floats(atom: Atom) -> tuple[list[float], complex]:
    height = exact_to_float(atom.amplitude) * np.exp(1j * exact_to_float(atom.phase))
    return [exact_to_float(entry) for entry in atom.frequency], complex(height)


def _atomic_pool(waves: Waves, power: int, size: int, generator: np.random.Generator) -> Units:
    """Each wave's mass is cut into equal pieces, so that only the thresholds are random."""
    counts = np.ceil(size * np.maximum(waves.weights, 0) / waves.weights.sum()).astype(np.intp)
    wave = np.repeat(np.arange(len(counts)), counts)
    shares = (np.arange(len(wave)) - (np.cumsum(counts) - counts)[wave] + generator.random(len(wave))) / counts[wave]
    units = units_of(
        Waves(waves.frequencies[wave], waves.phases[wave], waves.weights[wave] / counts[wave]), shares, power
    )
    changes = (np.diff(units.signs) != 0) | (np.diff(units.directions, axis=0) != 0).any(axis=1) | (np.diff(wave) != 0)
    return replace(units, labels=np.append(0, np.cumsum(changes)))


def row_labels(rows: NDArray[np.generic]) -> Labels:
    """The rank of each row among the distinct rows."""
    order = np.lexsort(rows.T[::-1])
    labels = np.empty(len(rows), dtype=np.int64)
    labels[order] = np.append(0, np.cumsum((rows[order[1:]] != rows[order[:-1]]).any(axis=1)))
    return labels
