"""Means over a list or over counts in float64, for many points and many integrands at once."""

import math
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from numerics.compiler.emission import Primitives, compile_graph
from numerics.compiler.numpy_backend import Table
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.float_tails import FloatTails, scaled_to_edge
from numerics.support.float64 import UNIT, Floats
from numerics.support.time_limit import check_deadline

_BLOCK = 30_000
_MOST_RATE, _MOST_RATE_BY_ONES = 1e15, 1e5
# For a Newton step, and for an integral whose error is asked for.
_NODES_PER_DEVIATION, _REACH, _SMOOTH = (1.5, 2.6), (6.5, 9.0), (1e-2, 1e-13)
_WIDER_REACHES, _NEGLIGIBLE = (14.0, 37.0), 1e-11


class FloatSums:
    def __init__(self, integrands: Integrands, primitives: Primitives) -> None:
        graph, wanted = integrands.graph, [*integrands.bodies, *integrands.roundings.values()]
        self._bodies = compile_graph(graph, [integrands.variable, *integrands.given], wanted, primitives)
        self._count = len(wanted)
        # The rows of each result's body and, for an error, of its rounding.
        self._rows = [
            (wanted.index(op.arguments[0]), wanted.index(op.arguments[-1]) if op.name == "integral_error" else None)
            for op in map(graph.operations.__getitem__, integrands.members)
        ]

    def __call__(self, table: Table, _lower: float, _upper: float, *given: Any) -> list[Any]:
        shape = np.broadcast_shapes(*map(np.shape, given))
        flat = [np.broadcast_to(value, shape).reshape(-1, 1) if np.ndim(value) else value for value in given]
        means, sizes = np.empty((2, self._count, math.prod(shape)))
        length, everyone = _BLOCK // table.entries.size + 1, np.arange(table.entries.size)
        for block in (slice(start, start + length) for start in range(0, means.shape[1], length)):
            check_deadline()
            own = (value[block] if np.ndim(value) else value for value in flat)
            for row, values in enumerate(map(np.atleast_1d, self._bodies(everyone, *own))):
                means[row, block], sizes[row, block] = values.mean(axis=-1), np.abs(values).mean(axis=-1)
        growth = UNIT * (16 + math.log2(table.entries.size))  # NumPy adds in pairs, from runs of 16
        results = (means[body] if error is None else means[error] + growth * sizes[body] for body, error in self._rows)
        return [result.reshape(shape)[()] for result in results]


class FloatCounts(FloatSums):
    """Over Poisson's law. Where that is wide and the summands are smooth, every few counts stand for all of them."""

    def __init__(self, integrands: Integrands, primitives: Primitives) -> None:
        super().__init__(integrands, primitives)
        self._tails = FloatTails(integrands)
        self._checked = [integrands.bodies.index(body) for body in integrands.roundings]
        self._is_nested = any(integrands.graph.operations[node].name == "integral" for node in integrands.varying)

    def __call__(self, rate: Any, _lower: float, _upper: float, *given: Any) -> list[Any]:
        shape = np.broadcast_shapes(np.shape(rate), *map(np.shape, given))
        flat = [np.broadcast_to(value, shape).ravel() if np.ndim(value) else value for value in given]
        rates, is_checked = np.broadcast_to(rate, shape).ravel(), any(error is not None for _, error in self._rows)
        rates = np.where(rates < _MOST_RATE, rates, np.nan)
        strides = np.fmax(np.floor(np.sqrt(rates) / _NODES_PER_DEVIATION[is_checked]), 1)
        sums = self._sums(rates, strides, flat, _REACH[is_checked])
        bodies = [body for body, error in self._rows if error is not None or not is_checked]
        is_rough = (sums[2] > _SMOOTH[is_checked] * sums[1])[bodies].any(axis=0) & (rates < _MOST_RATE_BY_ONES)
        if (again := np.flatnonzero(is_rough)).size:
            own = [value[again] if np.ndim(value) else value for value in flat]
            sums[:, :, again] = self._sums(rates[again], np.ones(len(again)), own, _REACH[is_checked])
            strides[again] = 1
        for reach in _WIDER_REACHES:
            if (again := np.flatnonzero((sums[3] > _NEGLIGIBLE * sums[1])[self._checked].any(axis=0))).size:
                own = [value[again] if np.ndim(value) else value for value in flat]
                sums[:, :, again] = self._sums(rates[again], strides[again], own, reach)
        means, sizes, gaps, left_out = sums
        # The logarithm of a chance is a difference of numbers as large as rate·log(rate).
        rounding = UNIT * (32 + 4 * rates * np.log(rates + 2)) * sizes + gaps + left_out
        results = (means[body] if error is None else means[error] + rounding[body] for body, error in self._rows)
        return [result.reshape(shape)[()] for result in results]

    def _sums(self, rates: Floats, strides: Floats, given: list[Any], reach: float) -> Floats:
        """For each body and point: the mean, its size, its gap to a rule of twice the stride, and what is left out."""
        deviations = np.sqrt(np.nan_to_num(rates))
        first = np.floor(np.maximum(deviations * (deviations - reach), 0))
        last = deviations * (deviations + reach) + reach**2 / 5 * np.minimum(deviations, 1) ** 0.25 + 2
        lengths = ((last - first) // strides + 1).astype(np.intp)
        owners = np.repeat(np.arange(len(rates)), lengths)
        places = np.arange(len(owners)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
        sums = np.zeros((4, self._count, len(rates)))
        for start in range(0, len(owners), _BLOCK):
            check_deadline()
            owner, place = owners[start : start + _BLOCK], places[start : start + _BLOCK]
            counts = first[owner] + strides[owner] * place
            chances = np.exp(_log_chance(counts, rates[owner])) * strides[owner]
            turns = (-1.0) ** place * (strides[owner] > 1)
            is_end = (place == lengths[owner] - 1) | ((place == 0) & (counts > 0))
            for row, values in enumerate(self._bodies(counts, *(x[owner] if np.ndim(x) else x for x in given))):
                terms = values * chances
                for kind, weighted in enumerate((terms, np.abs(terms), terms * turns, np.abs(terms) * is_end)):
                    sums[kind, row] += np.bincount(owner, weighted, len(rates))
        sums[2] = np.abs(sums[2])
        sums[3] *= 1 + deviations
        if self._checked:
            final = first + strides * (lengths - 1)
            sums[3, self._checked] += self._left_out(rates, first, final, sums[3, self._checked], given)
        return sums

    def _left_out(self, rates: Floats, first: Floats, final: Floats, at_ends: Floats, given: list[Any]) -> Floats:
        """A bound on the terms below the first count and above the final one, where the chances fall geometrically."""
        unit = 1 + np.sqrt(rates)
        fall = unit * np.log((final + 1) / rates)
        above = self._tails.log_beyond_count(final, unit, np.minimum(fall, 1e100), given)
        below = self._tails.log_along_stretch(0 * first, first, 0.0, given)
        # Falling terms add up to less than their integral, and the chances below the first to less than unit times it.
        log_share_above = _log_chance(final, rates) + np.log(unit)
        log_share_below = np.where(first > 0, _log_chance(first, rates) + np.log(unit), -np.inf)
        bounds = np.exp(above + log_share_above) + np.where(first > 0, np.exp(below + log_share_below), 0)
        if not self._is_nested:
            return np.asarray(bounds)
        rise_above = above - self._tails.log_beyond_count(final, 0.0, np.minimum(fall, 1e100), given)
        rise_below = np.where(first > 0, below - self._tails.log_along_stretch(first, first, 0.0, given), 0)
        return scaled_to_edge(bounds, np.maximum(rise_above, rise_below), at_ends)


def _log_chance(counts: Floats, rates: Floats) -> Floats:
    return np.asarray(xlogy(counts, rates) - rates - gammaln(counts + 1))
