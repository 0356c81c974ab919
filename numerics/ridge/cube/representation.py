"""A target's representation by ridge units: its spectrum if one is known, and otherwise term by term on the cube."""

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
from numerics.ridge.spectra.units import DIGITS, ListedWaves, Source, Units, spectral_sources
from numerics.ridge.subject import Subject
from numerics.ridge.targets import taylor_part
from numerics.support.exact import exact_to_float
from numerics.support.float64 import Floats
from numerics.support.progress import with_progress


class Kind(StrEnum):
    RIDGE = "Taylor remainder of ridge terms"
    SPECTRUM = "spectrum"
    FITTED = "fitted extension"


@dataclass(frozen=True)
class Piece:
    """The representation of one term. Its Barron norm is that of its `spectrum` or its `extension`, if it has one."""

    kind: Kind
    polynomial: Polynomial
    sources: list[Source] = field(default_factory=list)
    masses: list[float] = field(default_factory=list)
    spectrum: Spectrum | None = None
    extension: Extension | None = None


@dataclass(frozen=True)
class Representation:
    pieces: tuple[Piece, ...]

    @property
    def sources(self) -> list[Source]:
        return [source for piece in self.pieces for source in piece.sources]

    @property
    def masses(self) -> list[float]:
        return [mass for piece in self.pieces for mass in piece.masses]

    @property
    def polynomial(self) -> Polynomial:
        return reduce(Polynomial.plus, (piece.polynomial for piece in self.pieces))

    @property
    def residual(self) -> float:
        return sum(piece.extension.residual for piece in self.pieces if piece.extension)

    @property
    def kinds(self) -> list[str]:
        used = {piece.kind for piece in self.pieces if piece.sources} or {self.pieces[0].kind}
        return [str(kind) for kind in Kind if kind in used]

    @property
    def atoms(self) -> list[Units] | None:
        """All of the measure, if it has nothing but atoms."""
        found = [source.atoms if isinstance(source, RidgeUnits) else None for source in self.sources]
        return None if any(each is None for each in found) else [each for each in found if each is not None]


def known_spectrum(subject: Subject, order: int) -> Spectrum | None:
    """That on all of space, unless the cube or another box was asked for."""
    return (
        finite_spectrum(subject.source, order) if subject.box is None and isinstance(subject.source, Target) else None
    )


def representation_of(subject: Subject, order: int, terms: int) -> Representation:
    """Where no fitted extension comes close, the number of terms says how large a norm is worth a closer one."""
    if (spectrum := known_spectrum(subject, order)) is not None:
        return Representation((_from_spectrum(spectrum, order),))
    if not subject.is_formula:
        return Representation((_fitted(_fits_to_values(subject, order), np.eye(subject.dimension), terms),))
    target, pieces = subject.on_cube.written_out(), list(ridge_pieces(subject, order))
    summands = summands_on_cube(subject)
    for direction, profile in summands.ridges.items():
        if variation_of(profile, order - 1, DIGITS).mass is None:
            pieces.append(_fitted(fits_to(profile, order), _floats(direction, subject.dimension)[None], terms))
    for term in summands.others:
        if (spectrum := finite_spectrum(Target(term, target.dimension, target.named), order)) is not None:
            pieces.append(_from_spectrum(spectrum, order))
        else:
            axes = [target.named.index(x) for x in coordinates_of(term)]
            forms = sparse.eye_array(subject.dimension, format="csr")[axes].toarray()
            pieces.append(_fitted(fits_to(term, order), forms, terms))
    return Representation(tuple(pieces))


def summands_on_cube(subject: Subject) -> Summands:
    target = subject.on_cube.written_out()
    return summands_of(Target(target.expression, target.dimension, target.named or target.variables[:1]))


def ridge_pieces(subject: Subject, order: int) -> Iterator[Piece]:
    """Of the ridge terms that are their own representations."""
    for direction, profile in with_progress("ridge terms", list(summands_on_cube(subject).ridges.items())):
        variation, entries = variation_of(profile, order - 1, DIGITS), _floats(direction, subject.dimension)
        if variation.mass is not None:
            polynomial = Polynomial.of(variation.taylor, 1, order - 1).along(entries[None])
            sources: list[Source] = [RidgeUnits(profile, entries, order - 1, variation)] if variation.stretches else []
            yield Piece(Kind.RIDGE, polynomial, sources, [float(variation.mass)] * len(sources))


def _floats(direction: tuple[Expr, ...], dimension: int) -> Floats:
    return np.pad(list(map(exact_to_float, direction)), (0, dimension - len(direction)))


def _from_spectrum(spectrum: Spectrum, order: int) -> Piece:
    sources, masses = spectral_sources(spectrum, order)
    return Piece(Kind.SPECTRUM, taylor_part(spectrum.target, order - 1), sources, masses, spectrum)


def coordinates_of(term: Expr) -> tuple[sp.Symbol, ...]:
    return tuple(sorted(term.free_symbols, key=str)) or (z,)


@lru_cache(maxsize=64)
def fits_to(term: Expr, order: int) -> list[Extension]:
    """In the term's own coordinates."""
    own = coordinates_of(term)
    subject = Subject(Target(term, sp.Integer(len(own)), own), len(own), None)
    return extensions(subject.values, len(own), order)


@lru_cache(maxsize=4)
def _fits_to_values(subject: Subject, order: int) -> list[Extension]:
    return extensions(subject.values, subject.dimension, order)


def _fitted(fits: list[Extension], forms: Floats, terms: int) -> Piece:
    """`forms` has a row for each of the fit's coordinates."""
    error_per_norm = 0.3 * terms ** (-1 / 2 - 1 / len(forms))
    fit = min(fits, key=lambda each: each.misfit + error_per_norm * each.norm)
    waves = ListedWaves.of(fit.frequencies @ forms, fit.amplitudes, fit.order - 1)
    sources: list[Source] = [waves] if (mass := float(waves.waves.weights.sum())) > 0 else []
    return Piece(Kind.FITTED, fit.polynomial.along(forms), sources, [mass] * len(sources), extension=fit)
