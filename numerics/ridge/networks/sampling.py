"""The five ways of drawing a network's units."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from derive.errors import InputError
from numerics.ridge.coefficients import MAX_ENTRIES
from numerics.ridge.networks.hilbert import hilbert_index
from numerics.ridge.spectra.units import Labels, Source, Units, row_labels
from numerics.support.float64 import Floats
from numerics.support.progress import report_progress

_POOL_PER_TERM, _LEAST_POOL, _MOST_POOL = 128, 2**15, 2**21


def _pool_size(terms: int, dimension: int) -> int:
    return min(max(_POOL_PER_TERM * terms, _LEAST_POOL), _MOST_POOL, MAX_ENTRIES // (2 * dimension))


def pool_error(sources: list[Source], power: int, terms: int, dimension: int) -> float:
    """A generous figure for the L2 distance of the pool from the measure, for a budget of 1.

    It follows the rate of scrambled nets on a discontinuous integrand; atoms need only their thresholds spread.
    """
    is_atomic = all(source.is_atomic for source in sources)
    return float(
        (0.4 if power else 4) * _pool_size(terms, dimension) ** (-1.1 if is_atomic else -0.5 - 0.5 / (dimension + 1))
    )


class Layer(NamedTuple):
    """Σ outer·activation(inner·x - threshold), times the budget V over `divisor`."""

    outer: Floats
    inner: sparse.csr_array
    thresholds: Floats
    divisor: int

    @classmethod
    def of(cls, units: Units, sizes: Floats | float, divisor: int) -> "Layer":
        return cls(units.signs * sizes, sparse.csr_array(units.directions), units.thresholds, divisor)


@dataclass(frozen=True)
class Sampler:
    """Draws from the measure of the representation, whose sources have the given masses."""

    sources: list[Source]
    masses: list[float]
    dimension: int
    terms: int
    generator: np.random.Generator

    def iid(self) -> Layer:
        return Layer.of(Units.joined(list(self._independent())), 1.0, self.terms)

    def sparse(self, sparsity: int) -> Layer:
        """Only a few dense rows exist at any time."""
        pieces = []
        for units in self._independent():
            sizes = np.abs(units.directions)
            counts = self.generator.multinomial(sparsity, sizes / sizes.sum(axis=1, keepdims=True))
            pieces.append(
                (units.signs, sparse.csr_array(np.sign(units.directions) * counts / sparsity), units.thresholds)
            )
        signs, inner, thresholds = zip(*pieces, strict=True)
        return Layer(np.concatenate(signs), sparse.vstack(inner, format="csr"), np.concatenate(thresholds), self.terms)

    def _independent(self) -> Iterator[Units]:
        done = 0
        counts = self.generator.multinomial(self.terms, np.divide(self.masses, sum(self.masses)))
        for source, count in zip(self.sources, counts, strict=True):
            for units in source.independent(count, self.generator) if count else ():
                done += len(units)
                report_progress("units", done, self.terms)
                yield units

    def equal_weight(self) -> Layer:
        return Layer.of(self.evenly(self.terms), 1.0, self.terms)

    def evenly(self, count: int) -> Units:
        """One unit from each of `count` equal masses, in the order of sign, orthant and Hilbert index."""
        return self._cut(np.zeros(len(self._pool), dtype=np.int64), self._curve_order, np.array([count]))

    def stratified(self) -> Layer:
        pool, terms = self._pool, self.terms
        if terms < 3:
            raise InputError("stratified sampling sets a term aside for each sign; use at least 3 terms")
        # The finest blocks that leave half of the terms to be shared out by mass.
        if all(source.has_few_directions for source in self.sources) and 2 * (pool.labels.max() + 1) <= terms:
            blocks, order = row_labels(pool.labels[:, None]), np.lexsort((pool.thresholds, pool.labels))
        else:
            blocks = self._orthants if 2 * (self._orthants.max() + 1) <= terms else row_labels(pool.signs[:, None])
            order = self._curve_order
        shared = terms - int(blocks.max() + 1)
        due = shared * self._shares(blocks)
        counts = np.ceil(due).astype(np.intp)
        for _ in range(terms - counts.sum()):
            counts[np.argmax(due / counts)] += 1
        return Layer.of(self._cut(blocks, order, counts), np.repeat(due / counts, counts), shared)

    def grid(self, cells: int, rounded: bool) -> Layer:
        strata = row_labels(
            np.column_stack([self._orthants, np.minimum(self._cube * cells, cells - 1).astype(np.int64)])
        )
        due = self.terms * self._shares(strata)
        counts = (np.floor(due + self.generator.random(len(due))) if rounded else np.ceil(due)).astype(np.intp)
        units = self._draw(strata, np.argsort(strata, kind="stable"), counts, self.generator.random(counts.sum()))
        return Layer.of(units, 1.0 if rounded else np.repeat(due / np.maximum(counts, 1), counts), self.terms)

    @cached_property
    def _pool(self) -> Units:
        size = _pool_size(self.terms, self.dimension)
        if size < 8 * self.terms:
            raise InputError(
                f"{self.terms:,} terms in {self.dimension:,} dimensions are too many to stratify; use iid or sparse"
            )
        pools = []
        for source, mass in zip(self.sources, self.masses, strict=True):
            units = source.pool(math.ceil(size * mass / sum(self.masses)), self.generator)
            pools.append(replace(units, masses=units.masses * (mass / units.masses.sum())))
        return Units.joined(pools)

    @cached_property
    def _cube(self) -> Floats:
        """In an orthant, the threshold and all but one of the inner weights fix a unit."""
        return np.column_stack([self._pool.thresholds, np.abs(self._pool.directions[:, :-1])])

    @cached_property
    def _orthants(self) -> Labels:
        """Sign first, then orthant."""
        return row_labels(np.packbits(np.column_stack([self._pool.signs > 0, self._pool.directions < 0]), axis=1))

    @cached_property
    def _curve_order(self) -> NDArray[np.intp]:
        return np.lexsort((hilbert_index(self._cube), self._orthants))

    def _shares(self, blocks: Labels) -> Floats:
        return np.asarray(np.bincount(blocks, self._pool.masses) / self._pool.masses.sum())

    def _cut(self, blocks: Labels, order: NDArray[np.intp], counts: NDArray[np.intp]) -> Units:
        """Cut each block into equal masses and draw once in each."""
        ranks = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        return self._draw(
            blocks, order, counts, (ranks + self.generator.random(len(ranks))) / np.repeat(counts, counts)
        )

    def _draw(self, blocks: Labels, order: NDArray[np.intp], counts: NDArray[np.intp], shares: Floats) -> Units:
        """The units at the given shares of their blocks' masses. `order` runs through the blocks one by one."""
        totals = np.append(0, np.cumsum(self._pool.masses[order]))
        edges = np.append(0, np.cumsum(np.bincount(blocks)))
        first, beyond = np.repeat(edges[:-1], counts), np.repeat(edges[1:], counts)
        found = np.searchsorted(totals, totals[first] + shares * (totals[beyond] - totals[first]), side="right") - 1
        return self._pool[order[np.clip(found, first, beyond - 1)]]
