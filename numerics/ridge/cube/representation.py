"""A target's representation on the cube [-1, 1]^d: a polynomial plus a measure on ridge units (a·x - t)₊ᵏ.

The target is a function f that the command `network` approximates by a network with one hidden layer. If
f = polynomial + (1/k!)·∫ (a·x - t)₊ᵏ dν(a, t), then a weighted sum of units drawn at random from the signed measure ν
is such a network, and is a Monte Carlo estimate of f. Its error grows with the *mass*, the total variation of ν.

The measure is stored as a list of sources. A source is a summand of ν from which units can be drawn, and has its own
mass. Throughout, `order` is k + 1, the Barron norm is ∫ ‖ω‖₁^order |F(dω)| for a Fourier measure F, and a `subject` is
the target function together with the box on which it is approximated. A "term" is a summand of the target, but the
argument `terms` is the number of units in the network.

If the target's Fourier measure on all of space (its spectrum) is known and no box was asked for, the representation
comes from that: each *wave* cos(ω·x + β) is a polynomial plus an integral of units, by Taylor's remainder. Otherwise
the target is split into terms, and each takes the first of these that applies:

- a ridge term g(a·x), such as |x1 + x2|, is represented by Taylor's remainder for the function g (its profile), if that
  has a finite mass;
- a term in several directions, such as cos(x1)·cos(x2), is represented by its spectrum, if that is known;
- waves are fitted to the term's values. The fit is called an extension, and its largest error is the residual.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache, reduce

import numpy as np
import sympy as sp
from scipy import sparse
from sympy import Expr

from derive.barron.representation import z
from derive.barron.spectrum import Spectrum, finite_spectrum
from derive.barron.summands import Summands, summands_of
from derive.barron.target import Target
from numerics.ridge.coefficients import Polynomial
from numerics.ridge.cube.extension import Extension, extensions
from numerics.ridge.cube.variation import RidgeUnits, variation_of
from numerics.ridge.spectra.units import DIGITS, ListedWaves, Units, UnitSource, spectral_sources
from numerics.ridge.subject import Subject
from numerics.ridge.targets import taylor_part
from numerics.support.exact import exact_to_float
from numerics.support.float64 import Floats
from numerics.support.progress import with_progress


class RepresentationKind(StrEnum):
    """Where a term's representation comes from. The values are printed."""

    RIDGE = "Taylor remainder of ridge terms"
    SPECTRUM = "spectrum"
    FITTED = "fitted extension"


@dataclass(frozen=True)
class TermRepresentation:
    """The representation of one term: its polynomial, and its sources with their masses.

    Its Barron norm is that of its `spectrum` or its `extension`. A ridge term has neither.
    """

    kind: RepresentationKind
    polynomial: Polynomial
    sources: list[UnitSource] = field(default_factory=list)
    masses: list[float] = field(default_factory=list)
    spectrum: Spectrum | None = None
    extension: Extension | None = None


@dataclass(frozen=True)
class Representation:
    """The representation of a sum of terms. `pieces` has that of each term."""

    pieces: tuple[TermRepresentation, ...]

    @property
    def sources(self) -> list[UnitSource]:
        return [source for piece in self.pieces for source in piece.sources]

    @property
    def masses(self) -> list[float]:
        return [mass for piece in self.pieces for mass in piece.masses]

    @property
    def polynomial(self) -> Polynomial:
        return reduce(Polynomial.plus, (piece.polynomial for piece in self.pieces))

    @property
    def residual(self) -> float:
        """The sum of the fitted terms' residuals: about how far the represented function may be from the target."""
        return sum(piece.extension.residual for piece in self.pieces if piece.extension)

    @property
    def kinds(self) -> list[str]:
        """The kinds of the terms that have units, or the first term's kind if none has."""
        used = {piece.kind for piece in self.pieces if piece.sources}
        if not used:
            used = {self.pieces[0].kind}
        return [str(kind) for kind in RepresentationKind if kind in used]

    @property
    def atoms(self) -> list[Units] | None:
        """Each source's units, if the whole measure is finitely many units, as for |x|; otherwise None."""
        found = []
        for source in self.sources:
            atoms = source.atoms if isinstance(source, RidgeUnits) else None
            if atoms is None:
                return None
            found.append(atoms)
        return found


def known_spectrum(subject: Subject, order: int) -> Spectrum | None:
    """The target's spectrum, if one is known with a finite norm of that order and no box was asked for."""
    if subject.box is None and isinstance(subject.source, Target):
        return finite_spectrum(subject.source, order)
    return None


def representation_of(subject: Subject, order: int, terms: int) -> Representation:
    """The target's representation, for a network of `terms` units. That number only guides the choice among fits."""
    spectrum = known_spectrum(subject, order)
    if spectrum is not None:
        return Representation((_from_spectrum(spectrum, order),))
    if not subject.is_formula:
        return Representation((_fitted(_fits_to_values(subject, order), np.eye(subject.dimension), terms),))
    target = subject.on_cube.written_out()
    pieces = list(ridge_pieces(subject, order))
    summands = summands_on_cube(subject)
    for direction, profile in summands.ridges.items():
        if variation_of(profile, order - 1, DIGITS).mass is None:
            pieces.append(_fitted(fits_to(profile, order), _floats(direction, subject.dimension)[None], terms))
    for term in summands.others:
        spectrum = finite_spectrum(Target(term, target.dimension, target.named), order)
        if spectrum is not None:
            pieces.append(_from_spectrum(spectrum, order))
        else:
            axes = [target.named.index(x) for x in coordinates_of(term)]
            forms = sparse.eye_array(subject.dimension, format="csr")[axes].toarray()
            pieces.append(_fitted(fits_to(term, order), forms, terms))
    return Representation(tuple(pieces))


def summands_on_cube(subject: Subject) -> Summands:
    """The target's ridge terms and other terms, in the cube's coordinates."""
    target = subject.on_cube.written_out()
    return summands_of(Target(target.expression, target.dimension, target.named or target.variables[:1]))


def ridge_pieces(subject: Subject, order: int) -> Iterator[TermRepresentation]:
    """The representations of those ridge terms whose Taylor remainder has a finite mass."""
    for direction, profile in with_progress("ridge terms", list(summands_on_cube(subject).ridges.items())):
        variation = variation_of(profile, order - 1, DIGITS)
        entries = _floats(direction, subject.dimension)
        if variation.mass is not None:
            polynomial = Polynomial.of(variation.taylor, 1, order - 1).along(entries[None])
            sources: list[UnitSource] = []
            if variation.stretches:  # the intervals that carry the measure; a polynomial of degree k has none
                sources.append(RidgeUnits(profile, entries, order - 1, variation))
            yield TermRepresentation(
                RepresentationKind.RIDGE, polynomial, sources, [float(variation.mass)] * len(sources)
            )


def _floats(direction: tuple[Expr, ...], dimension: int) -> Floats:
    """A direction in float64, padded with zeros to the dimension."""
    return np.pad(list(map(exact_to_float, direction)), (0, dimension - len(direction)))


def _from_spectrum(spectrum: Spectrum, order: int) -> TermRepresentation:
    sources, masses = spectral_sources(spectrum, order)
    return TermRepresentation(
        RepresentationKind.SPECTRUM, taylor_part(spectrum.target, order - 1), sources, masses, spectrum
    )


def coordinates_of(term: Expr) -> tuple[sp.Symbol, ...]:
    """The coordinates that a term uses. A constant is taken as a function of z."""
    return tuple(sorted(term.free_symbols, key=str)) or (z,)


@lru_cache(maxsize=64)
def fits_to(term: Expr, order: int) -> list[Extension]:
    """Fits of waves to a term, in the coordinates that it uses, from the worst to the best."""
    own = coordinates_of(term)
    subject = Subject(Target(term, sp.Integer(len(own)), own), len(own), None)
    return extensions(subject.values, len(own), order)


@lru_cache(maxsize=4)
def _fits_to_values(subject: Subject, order: int) -> list[Extension]:
    return extensions(subject.values, subject.dimension, order)


def _fitted(fits: list[Extension], forms: Floats, terms: int) -> TermRepresentation:
    """The representation by the fit that should give the least error in a network of `terms` units.

    A closer fit has a larger Barron norm, and so a larger error from sampling. In d coordinates that error is taken as
    0.3·norm·terms^(-1/2 - 1/d), which is the rate of stratified sampling with a tuned constant. Each row of `forms`
    gives one of the fit's coordinates as a linear form in the target's. A fit's `misfit` is its root mean square error.
    """
    error_per_norm = 0.3 * terms ** (-1 / 2 - 1 / len(forms))
    fit = min(fits, key=lambda each: each.misfit + error_per_norm * each.norm)
    waves = ListedWaves.of(fit.frequencies @ forms, fit.amplitudes, fit.order - 1)
    mass = float(waves.waves.weights.sum())
    sources: list[UnitSource] = [waves] if mass > 0 else []
    return TermRepresentation(
        RepresentationKind.FITTED, fit.polynomial.along(forms), sources, [mass] * len(sources), extension=fit
    )
