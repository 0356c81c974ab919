"""The five ways of drawing a network's units at random from the measure that represents a target.

The aim is a network with one hidden layer that approximates a target function on the cube [-1, 1]^d. Each wave
cos(ω·x + β) in the target's Fourier measure is an integral of units, so the network can be a Monte Carlo estimate of
the target. Stratifying the draws lowers its error, and sparse units need fewer inputs.

A unit is sign·activation(a·x - t), with ‖a‖₁ = 1 and 0 ≤ t ≤ 1. The target is a polynomial plus V times the mean of a
random unit, and the network estimates that mean from m draws, called terms. V is the budget of the units' coefficients
(the outer weights). The law of the unit is given as a mixture of sources, each with its mass (its total weight). A
source is atomic if it consists of single waves. The entries of a are the inner weights, and the activation's power is 0
for a step, 1 for a ReLU and 2 for a squared ReLU.

- iid: The draws are independent.
- sparse: As for iid, but each a is then replaced by the mean of a few signed coordinate vectors. Coordinate j is drawn
  with the probability |a_j|, so that mean is unbiased for a.
- equal-weight: The possible units are put in order and cut into m strata of equal mass, with one draw in each.
- stratified: The same is done within B blocks, in each of which all units have one sign. A block gets its share of
  m - B terms, rounded up. The outer weights correct for that rounding, and lie in [-1, 1] at the scale V/(m - B).
- grid: The strata are the cells of side 1/q of a grid on (t, |a|), for each sign and each orthant of a. A stratum with
  the share P of the mass gets ⌈m·P⌉ independent draws. By default q is the largest that gives at most m strata.

The first two draw from the sources directly, where any density is tabulated to about 1e-6. The last three work on a
pool: a large, evenly spread set of weighted units that stands for the measure. It comes from scrambled Sobol points, or
from a list of the measure's waves if they are few, and has at least 128 units for each term where memory allows. The
pool's order is by sign, then orthant, then position along a Hilbert curve, so that neighbours are similar units. The
proofs of the error bounds do not cover the pool's own error, so a bound that comes near `pool_error` is not reported.
"""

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
from numerics.ridge.spectra.units import Labels, Units, UnitSource, row_labels
from numerics.support.float64 import Floats
from numerics.support.progress import report_progress

_POOL_PER_TERM = 128
_LEAST_POOL = 2**15
_MOST_POOL = 2**21


def _pool_size(terms: int, dimension: int) -> int:
    return min(max(_POOL_PER_TERM * terms, _LEAST_POOL), _MOST_POOL, MAX_ENTRIES // (2 * dimension))


def pool_error(sources: list[UnitSource], power: int, terms: int, dimension: int) -> float:
    """A generous estimate of the L2 distance between the functions of the pool and of the measure, for V = 1.

    For a pool of N units it is scale·N^exponent. The exponent -1/2 - 1/(2(d + 1)) is the rate of scrambled Sobol points
    on a discontinuous integrand. If all sources are atomic, only the thresholds are random, and the error falls faster.
    That exponent and the scales are tuned values, not derived bounds.
    """
    scale = 0.4 if power else 4  # steps are discontinuous, and so are matched less well
    if all(source.is_atomic for source in sources):
        exponent = -1.1
    else:
        exponent = -0.5 - 0.5 / (dimension + 1)
    return float(scale * _pool_size(terms, dimension) ** exponent)


class Layer(NamedTuple):
    """A hidden layer: Σ outer·activation(inner·x - threshold), to be multiplied by V/divisor.

    V is the budget of the outer weights: the measure's mass over k!, for the activation's power k.
    """

    outer: Floats
    inner: sparse.csr_array
    thresholds: Floats
    divisor: int

    @classmethod
    def of(cls, units: Units, sizes: Floats | float, divisor: int) -> "Layer":
        """The layer of those units, whose outer weights are their signs times `sizes`."""
        return cls(units.signs * sizes, sparse.csr_array(units.directions), units.thresholds, divisor)


@dataclass(frozen=True)
class UnitSampler:
    """Draws a layer of about `terms` units, with one method for each way of drawing."""

    sources: list[UnitSource]
    masses: list[float]
    dimension: int
    terms: int
    generator: np.random.Generator

    def iid(self) -> Layer:
        return Layer.of(Units.joined(list(self._independent())), 1.0, self.terms)

    def sparse(self, sparsity: int) -> Layer:
        """Independent units with at most `sparsity` inner weights each. Only a few dense rows exist at any time."""
        signs = []
        inner = []
        thresholds = []
        for units in self._independent():
            sizes = np.abs(units.directions)
            counts = self.generator.multinomial(sparsity, sizes / sizes.sum(axis=1, keepdims=True))
            signs.append(units.signs)
            inner.append(sparse.csr_array(np.sign(units.directions) * counts / sparsity))
            thresholds.append(units.thresholds)
        return Layer(np.concatenate(signs), sparse.vstack(inner, format="csr"), np.concatenate(thresholds), self.terms)

    def _independent(self) -> Iterator[Units]:
        """`terms` independent draws from the whole measure, a few at a time."""
        done = 0
        counts = self.generator.multinomial(self.terms, np.divide(self.masses, sum(self.masses)))
        for source, count in zip(self.sources, counts, strict=True):
            if not count:
                continue
            for units in source.independent(count, self.generator):
                done += len(units)
                report_progress("units", done, self.terms)
                yield units

    def equal_weight(self) -> Layer:
        return Layer.of(self.evenly(self.terms), 1.0, self.terms)

    def evenly(self, count: int) -> Units:
        """One unit from each of `count` equal masses, in the order of sign, orthant and Hilbert index."""
        return self._cut(np.zeros(len(self._pool), dtype=np.int64), self._curve_order, np.array([count]))

    def stratified(self) -> Layer:
        """Proportionate allocation: each block gets its share of the terms, rounded up, and the weights make up for it.

        One term for each block is set aside to pay for the rounding. Any that are left go to the blocks with the most
        mass per term.
        """
        pool = self._pool
        terms = self.terms
        if terms < 3:
            raise InputError("stratified sampling sets a term aside for each sign; use at least 3 terms")
        # Take the finest blocks that leave half of the terms to be shared out by mass. The finest are the pool's
        # `labels`, each a run of units that differ only in their thresholds. Then come the orthants, and last the two
        # signs.
        if all(source.has_few_directions for source in self.sources) and 2 * (pool.labels.max() + 1) <= terms:
            blocks = row_labels(pool.labels[:, None])
            order = np.lexsort((pool.thresholds, pool.labels))
        else:
            if 2 * (self._orthants.max() + 1) <= terms:
                blocks = self._orthants
            else:
                blocks = row_labels(pool.signs[:, None])
            order = self._curve_order
        shared = terms - int(blocks.max() + 1)
        due = shared * self._shares(blocks)
        counts = np.ceil(due).astype(np.intp)
        for _ in range(terms - counts.sum()):
            counts[np.argmax(due / counts)] += 1
        return Layer.of(self._cut(blocks, order, counts), np.repeat(due / counts, counts), shared)

    def grid(self, cells: int, rounded: bool) -> Layer:
        """Draws in the strata of a grid with that many cells a side.

        A stratum's count is its share of the terms, rounded up. If `rounded`, it is rounded at random instead, and all
        weights have one size.
        """
        cell_of_unit = np.minimum(self._cube * cells, cells - 1).astype(np.int64)
        strata = row_labels(np.column_stack([self._orthants, cell_of_unit]))
        due = self.terms * self._shares(strata)
        if rounded:
            counts = np.floor(due + self.generator.random(len(due))).astype(np.intp)
        else:
            counts = np.ceil(due).astype(np.intp)
        units = self._draw(strata, np.argsort(strata, kind="stable"), counts, self.generator.random(counts.sum()))
        if rounded:
            return Layer.of(units, 1.0, self.terms)
        return Layer.of(units, np.repeat(due / np.maximum(counts, 1), counts), self.terms)

    @cached_property
    def _pool(self) -> Units:
        """The sources' pools together, each scaled to its source's mass."""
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
        """Each unit of the pool as a point of [0, 1]^d: its threshold and all but one of its |inner weights|.

        Within an orthant these fix the unit, since ‖a‖₁ = 1.
        """
        return np.column_stack([self._pool.thresholds, np.abs(self._pool.directions[:, :-1])])

    @cached_property
    def _orthants(self) -> Labels:
        """A label for each unit of the pool, which orders them by sign and then by the orthant of the direction."""
        return row_labels(np.packbits(np.column_stack([self._pool.signs > 0, self._pool.directions < 0]), axis=1))

    @cached_property
    def _curve_order(self) -> NDArray[np.intp]:
        return np.lexsort((hilbert_index(self._cube), self._orthants))

    def _shares(self, blocks: Labels) -> Floats:
        """Each block's share of the pool's mass. `blocks` gives the block of each unit."""
        return np.asarray(np.bincount(blocks, self._pool.masses) / self._pool.masses.sum())

    def _cut(self, blocks: Labels, order: NDArray[np.intp], counts: NDArray[np.intp]) -> Units:
        """Cut each block into equal masses and draw once in each."""
        ranks = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        shares = (ranks + self.generator.random(len(ranks))) / np.repeat(counts, counts)
        return self._draw(blocks, order, counts, shares)

    def _draw(self, blocks: Labels, order: NDArray[np.intp], counts: NDArray[np.intp], shares: Floats) -> Units:
        """`counts` units from each block, at the given shares of the block's cumulative mass.

        `order` lists the pool's units block by block.
        """
        totals = np.append(0, np.cumsum(self._pool.masses[order]))
        edges = np.append(0, np.cumsum(np.bincount(blocks)))
        first = np.repeat(edges[:-1], counts)
        beyond = np.repeat(edges[1:], counts)
        found = np.searchsorted(totals, totals[first] + shares * (totals[beyond] - totals[first]), side="right") - 1
        return self._pool[order[np.clip(found, first, beyond - 1)]]
