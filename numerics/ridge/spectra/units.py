"""Draws the hidden units of a network at random from a target function's Fourier measure.

`derive network` approximates a target f(x) = ∫ A(ω) cos(ω·x + β(ω)) dω on [-1, 1]^d by Monte Carlo. It writes f as an
integral of *units* ±(a·x - t)₊ᵏ, and averages a sample of them, which is a network with one hidden layer. The `power` k
is 0 for a step, 1 for a ReLU and 2 for a squared ReLU, and `order` is k + 1.

Each cosine is called a *wave*. As a function of z = ω·x/‖ω‖₁ it is g(z) = cos(‖ω‖₁·z + β), and Taylor's theorem gives

    g(z) = polynomial + (1/k!)·∫ [g⁽ᵏ⁺¹⁾(t)·(z - t)₊ᵏ ± g⁽ᵏ⁺¹⁾(-t)·(-z - t)₊ᵏ] dt,   over 0 ≤ t ≤ 1.

The wave's *mass* is ∫ |g⁽ᵏ⁺¹⁾| over [-1, 1]. A unit is drawn in two steps:

1. Draw a wave with a probability in proportion to its amplitude A times its mass.
2. Draw a signed threshold in [-1, 1] from the density |g⁽ᵏ⁺¹⁾|/mass, by applying its quantile function to a uniform
   number. For example, -0.3 gives the unit with a = -ω/‖ω‖₁ and t = 0.3. The unit's sign is that of its coefficient
   above.

In the code, the uniform numbers are `shares` and the signed thresholds are `places`.

`spectral_sources` splits a target's whole measure, its `Spectrum`, into summands to draw from, each a `UnitSource`. A
source gives independent draws, or a *pool*: a large, evenly spread set of weighted units that stands for it in
stratified sampling. A spectrum is stored as a sum of *parts*. A part is the measure of a product of functions, with a
*factor* for each, and a factor consists of *atoms* (single waves) and *lines* (densities along a line of frequencies).
"""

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
from numerics.support.time_limit import OutOfTime, Unsettled

Labels = NDArray[np.int64]

DIGITS = 12
"""The digits to which masses are computed for building a network."""

# A part with more atoms than this is sampled and not listed.
_MOST_LISTED_ATOMS = 2048
_LEAST_FREQUENCY = 1e-5


@dataclass(frozen=True)
class Units:
    """Units sign·activation(direction·x - threshold), one in each row. `masses` has the weight that each stands for.

    `labels` groups the units for stratified sampling. In a pool with few directions, units with the same label have one
    sign and one direction, and differ only in their thresholds.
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
        """The units of all the pieces, with the labels of different pieces kept distinct."""
        starts = np.cumsum([0, *(piece.labels.max(initial=0) + 1 for piece in pieces)])
        apart = [replace(piece, labels=piece.labels + start) for piece, start in zip(pieces, starts, strict=False)]
        return cls(*(np.concatenate([getattr(piece, part.name) for piece in apart]) for part in fields(cls)))


@cache
def _placing(power: int) -> Program:
    """The compiled quantile function of a wave's signed threshold. It takes ‖ω‖₁, β and a probability."""
    share = sp.Dummy(real=True)
    inputs = [representation.c, representation.beta, share]
    return compile_expressions([representation.position(power, share)], inputs, Backend.NUMPY)


@cache
def _weighing(power: int) -> Program:
    """The compiled function from (‖ω‖₁, β, t) to a wave's weights on the units in the directions ω and -ω."""
    inputs = [representation.c, representation.beta, representation.t]
    return compile_expressions(representation.ridge_weights(power), inputs, Backend.NUMPY)


def units_of(waves: Waves, shares: Floats, power: int) -> Units:
    """A unit for each wave, whose signed threshold is the quantile at that wave's probability in `shares`."""
    sizes = np.abs(waves.frequencies).sum(axis=1)
    places = np.clip(_placing(power)(sizes, waves.phases, shares)[0], -1, 1)
    # A negative place stands for a unit that faces the other way.
    sides = np.where(places < 0, -1.0, 1.0)
    forward, backward = _weighing(power)(sizes, waves.phases, np.abs(places))
    signs = np.copysign(1.0, np.where(sides > 0, forward, backward))
    directions = waves.frequencies * (sides / sizes)[:, None]
    return Units(directions, np.abs(places), signs, waves.weights, np.zeros(len(signs), dtype=np.int64))


class UnitSource(Protocol):
    """A piece of the measure that represents a target, from which units can be drawn."""

    @property
    def has_few_directions(self) -> bool:
        """Whether its units have only finitely many directions, so that they differ mainly in their thresholds."""

    @property
    def is_atomic(self) -> bool:
        """Whether it has no density of frequencies, as with finitely many waves or with one ridge function g(a·x)."""

    def independent(self, count: int, generator: np.random.Generator) -> Iterator[Units]:
        """That many independent draws, a few at a time."""

    def pool(self, size: int, generator: np.random.Generator) -> Units:
        """About that many units, spread evenly over the measure, with masses in proportion to it."""


@dataclass(frozen=True, eq=False)
class ListedWaves:
    """A `UnitSource` of finitely many waves, for the activation's power. The waves' weights are their masses."""

    waves: Waves
    power: int
    has_few_directions = is_atomic = True

    @classmethod
    def of(cls, frequencies: Floats, amplitudes: NDArray[np.complex128], power: int) -> "ListedWaves":
        """The source for Re Σ amplitude·exp(iω·x), with the frequencies ω as rows."""
        masses = wave_mass_program(power, Backend.NUMPY)(np.abs(frequencies).sum(axis=1), np.angle(amplitudes))[0]
        return cls(Waves(frequencies, np.angle(amplitudes), np.abs(amplitudes) * masses), power)

    def independent(self, count: int, generator: np.random.Generator) -> Iterator[Units]:
        masses = np.maximum(self.waves.weights, 0)
        chosen = generator.choice(len(masses), count, p=masses / masses.sum())
        yield units_of(Waves(*(column[chosen] for column in self.waves)), generator.random(count), self.power)

    def pool(self, size: int, generator: np.random.Generator) -> Units:
        """A unit from each of about `size` pieces, into which the waves' masses are cut."""
        waves = self.waves
        wave, shares, masses = equal_pieces(waves.weights, size, generator)
        units = units_of(Waves(waves.frequencies[wave], waves.phases[wave], masses), shares, self.power)
        # A new label starts wherever the sign, the direction or the wave changes.
        changes = np.diff(units.signs) != 0
        changes |= (np.diff(units.directions, axis=0) != 0).any(axis=1)
        changes |= np.diff(wave) != 0
        return replace(units, labels=np.append(0, np.cumsum(changes)))


def equal_pieces(masses: Floats, size: int, generator: np.random.Generator) -> tuple[NDArray[np.intp], Floats, Floats]:
    """Cut each of the masses into equal pieces, about `size` in all, for stratified sampling.

    The three results have an entry for each piece. For piece j of the n into which a mass is cut, they are the index of
    that mass, a uniform draw from [j/n, (j + 1)/n], and the mass divided by n.
    """
    counts = np.ceil(size * np.maximum(masses, 0) / masses.sum()).astype(np.intp)
    whole = np.repeat(np.arange(len(counts)), counts)
    ranks = np.arange(len(whole)) - (np.cumsum(counts) - counts)[whole]  # of each piece within its mass
    shares = (ranks + generator.random(len(whole))) / counts[whole]
    return whole, shares, masses[whole] / counts[whole]


@dataclass(frozen=True)
class SpectralPart:
    """The `UnitSource` of one part of a spectrum, for the activation's power and with directions of that dimension."""

    part: Part
    power: int
    dimension: int

    @property
    def is_atomic(self) -> bool:
        return not any(factor.lines for factor in self.part.factors)

    @property
    def has_few_directions(self) -> bool:
        part = self.part
        lines = [line for factor in self.part.factors for line in factor.lines]
        if not lines:
            return True
        is_one_factor = len(part.factors) == 1 and part.repeats == 1
        return is_one_factor and not any(lines[0].offset)  # a line through the origin has one direction

    def independent(self, count: int, generator: np.random.Generator) -> Iterator[Units]:
        for waves in law_of(self.part, self.power, self.dimension).independent(count, generator):
            yield units_of(waves, generator.random(len(waves.phases)), self.power)

    def pool(self, size: int, generator: np.random.Generator) -> Units:
        """The pool from a list of the waves if they are few, and otherwise from scrambled Sobol points."""
        atoms = math.prod(len(factor.atoms) for factor in self.part.factors)
        # An EXPLICIT part lists a factor for each of its functions. The others apply one function to all coordinates.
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
def spectral_sources(spectrum: Spectrum, order: int) -> tuple[list[UnitSource], list[float]]:
    """The sources of a spectrum and their masses, for the power order - 1. Negligible parts are left out."""
    integrals = [PartIntegrals(part, DIGITS) for part in _apart(spectrum.parts)]
    try:
        masses = [float(part.mass(order).ball) for part in integrals]
        kept = [(part, mass) for part, mass in zip(integrals, masses, strict=True) if not mass <= 1e-12 * sum(masses)]
        frequencies = [float(part.norm(2).ball / part.norm(1).ball) for part, _ in kept]
    except OutOfTime:
        raise
    except Unsettled as reason:
        raise InputError(f"the target's measure cannot be tabulated, since {reason}; use a tamer target") from reason
    if not (sum(masses) == 0 or 1e-150 < sum(masses) < 1e150):  # its square must fit in float64
        raise InputError("the target's mass is beyond floating point; rescale the target")
    # A wave's mass can be as small as the square of its frequency, and float64 finds it as a difference of numbers near
    # 1. At the frequency 1e-5 that leaves about 6 digits. The Barron norm of order s is ∫ ‖ω‖₁^s A, so the ratio of
    # those of orders 2 and 1 is a typical frequency.
    if not all(_LEAST_FREQUENCY < frequency < 1 / _LEAST_FREQUENCY**2 for frequency in frequencies):
        raise InputError("some frequencies are beyond floating point; keep them between 1e-5 and 1e10")
    dimension = int(spectrum.target.dimension)
    return [SpectralPart(part.part, order - 1, dimension) for part, _ in kept], [mass for _, mass in kept]


def _apart(parts: Sequence[Part]) -> Iterator[Part]:
    """The parts, where one with a single factor is split into each of its lines and the set of its atoms."""
    for part in parts:
        if len(part.factors) > 1 or part.layout is Layout.PRODUCT:
            yield part
            continue
        (factor,) = part.factors
        pieces = [replace(factor, atoms=(), lines=(line,)) for line in factor.lines]
        if any(length(atom.frequency) != 0 for atom in factor.atoms):
            pieces.append(replace(factor, lines=()))
        yield from (replace(part, factors=(replace(piece, known_moments=None),)) for piece in pieces)


def _listed_waves(part: Part, power: int, dimension: int) -> ListedWaves:
    """Every wave of a part that has only atoms. The frequencies ω and -ω are one wave."""
    listed: dict[tuple[float, ...], complex] = {}
    choices = ([(factor.axes, _as_floats(atom)) for atom in factor.atoms] for factor in part.factors)
    for atoms in product(*choices):
        frequency = np.zeros(dimension)
        amplitude = complex(exact_to_float(part.coefficient))
        for axes, (own, height) in atoms:
            frequency[list(axes)] = own
            amplitude = amplitude * height
        if frequency.any():
            if frequency[np.flatnonzero(frequency)[0]] < 0:
                frequency = 0.0 - frequency  # unlike -frequency, this makes no negative zeros
                amplitude = amplitude.conjugate()
            key = tuple(frequency)
            listed[key] = listed.get(key, 0) + amplitude
    return ListedWaves.of(np.array(list(listed)), np.array(list(listed.values())), power)


def _as_floats(atom: Atom) -> tuple[list[float], complex]:
    """An atom's frequency and its complex amplitude."""
    height = exact_to_float(atom.amplitude) * np.exp(1j * exact_to_float(atom.phase))
    return [exact_to_float(entry) for entry in atom.frequency], complex(height)


def row_labels(rows: NDArray[np.generic]) -> Labels:
    """The rank of each row among the distinct rows."""
    order = np.lexsort(rows.T[::-1])
    labels = np.empty(len(rows), dtype=np.int64)
    labels[order] = np.append(0, np.cumsum((rows[order[1:]] != rows[order[:-1]]).any(axis=1)))
    return labels
