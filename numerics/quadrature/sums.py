"""Means over a list or over counts in float64, for many points and many integrands at once."""

import math
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from numerics.compiler.emission import Primitives, compile_graph
from numerics.compiler.numpy_backend import Table
from numerics.compiler.scheduling import Integrands
from numerics.support.float64 import UNIT, Floats
from numerics.support.time_limit import check_deadline

_BLOCK = 30_000
_MOST_RATE, _MOST_RATE_BY_ONES = 1e15, 1e5
# For a Newton step, and for an integral whose error is asked for.
_NODES_PER_DEVIATION, _REACH, _SMOOTH = (1.5, 2.6), (6.5, 9.0), (1e-2, 1e-13)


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
        means, sizes, gaps, ends = sums
        # The logarithm of a chance is a difference of numbers as large as rate·log(rate).
        rounding = UNIT * (32 + 4 * rates * np.log(rates + 2)) * sizes + gaps + ends * (1 + np.sqrt(rates))
        results = (means[body] if error is None else means[error] + rounding[body] for body, error in self._rows)
        return [result.reshape(shape)[()] for result in results]

    def _sums(self, rates: Floats, strides: Floats, given: list[Any], reach: float) -> Floats:
        """For each body and point: the mean, its size, its gap to the rule of twice the stride, and the last terms."""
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
            chances = np.exp(xlogy(counts, rates[owner]) - rates[owner] - gammaln(counts + 1)) * strides[owner]
            turns = (-1.0) ** place * (strides[owner] > 1)
            is_end = (place == lengths[owner] - 1) | ((place == 0) & (counts > 0))
            for row, values in enumerate(self._bodies(counts, *(x[owner] if np.ndim(x) else x for x in given))):
                terms = values * chances
                for kind, weighted in enumerate((terms, np.abs(terms), terms * turns, np.abs(terms) * is_end)):
                    sums[kind, row] += np.bincount(owner, weighted, len(rates))
        sums[2] = np.abs(sums[2])
        return sums
