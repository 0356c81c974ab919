"""E f(Z) in float64, where f is made of smooth functions of lines a + bZ.

On the whole line the trapezoid rule converges geometrically for such an f, and every other node gives its check for
free. The nodes are the same for all points. So only the few distinct kernels are evaluated at every point and
node, and a matrix product does the rest.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from numerics.compiler.derivatives import along
from numerics.compiler.emission import Primitives, compile_graph
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.features import Features
from numerics.quadrature.float_tails import SIDES, FloatTails
from numerics.quadrature.separation import Separated
from numerics.support.float64 import UNIT, Floats
from numerics.support.time_limit import check_deadline

# At level k the lines' slopes are at most 2^(k/3), and no line moves by more than this from one node to the next.
_MOVE = {False: 0.75, True: 0.26}
_LEVELS_TO_DOUBLE, _LEVELS = 3, 10
_REACH = {False: 7.2, True: 8.8}
_MOST_TILT = 4
_BLOCK = 32_000
_SPARSE = 6


class Trapezoid:
    def __init__(
        self, integrands: Integrands, features: Features, parts: Separated, primitives: Primitives, tails: FloatTails
    ) -> None:
        self._tails = tails
        graph, z, given = integrands.graph, integrands.variable, integrands.given
        self._terms, self._is_signed = parts.terms, [not graph.is_nonnegative(kernel) for kernel in parts.kernels]
        self._count, self._checked = len(integrands.bodies), list(map(integrands.bodies.index, integrands.roundings))
        slopes = along(graph, features.graded, {z: graph.one} | dict.fromkeys(given, graph.zero))
        self._slopes, self._coefficients, self._kernels, self._roundings = (
            compile_graph(graph, [z, *given], nodes, primitives)
            for nodes in (
                [slopes[line] for line in features.graded],
                parts.coefficients,
                parts.kernels,
                list(integrands.roundings.values()),
            )
        )
        weights = [reduce(graph.multiply, factors, graph.one) for factors in parts.weights]
        self._weights = compile_graph(graph, [z], weights, primitives)
        self._rule = lru_cache(maxsize=_LEVELS)(self._make_rule)

    def _make_rule(self, level: int) -> tuple[Floats, Floats]:
        """The nodes, and rows of weights: for the integral, its gap to the coarser rule, its size, and its ends."""
        slope = 2 ** (level / _LEVELS_TO_DOUBLE)
        step = _MOVE[bool(self._checked)] / slope
        half = math.ceil(
            (_REACH[bool(self._checked)] + min(slope, _MOST_TILT)) / step
        )  # a kernel's own tail tilts the normal by its slope
        counts = np.arange(-half, half + 1)
        z = np.asarray(counts * step, dtype=float)
        weights = np.array([np.broadcast_to(weight, z.shape) for weight in self._weights(z)])
        sizes = np.abs(weights)
        return z, np.vstack(
            [weights * step, weights * step * (-1.0) ** counts, sizes * step, sizes * (abs(counts) == half)]
        )

    def __call__(self, given: Sequence[Any], count: int) -> tuple[Floats, Any]:
        """The integrals and their errors, and the points that need panels instead."""
        slope = reduce(np.maximum, map(np.abs, self._slopes(0.0, *given)), np.ones(count))
        levels = np.ceil(np.log2(slope) * _LEVELS_TO_DOUBLE)
        results, is_open = np.empty((2, self._count, count)), np.ones(count, dtype=bool)
        points = np.flatnonzero(levels < _LEVELS)
        while points.size:
            points = points[np.argsort(levels[points], kind="stable")]
            own = [value[points] if np.ndim(value) else value for value in given]
            value, gap, size, tail, rounding = self._integrate(levels[points], own)
            if self._checked:
                tail[self._checked] += self._beyond_the_nodes(levels[points], own)
            results[:, :, points] = value, gap + tail + rounding + 4 * UNIT * size
            allowed = 16 * UNIT * size + rounding if self._checked else 2e-4 * size
            is_rough = ~(gap <= allowed)[self._checked or slice(None)].all(axis=0)
            is_covered = (tail <= (UNIT if self._checked else 1e-10) * size).all(axis=0) & (size[0] > 1e-280)
            is_open[points] = is_rough | ~is_covered
            levels[points] += 2
            points = points[is_rough & is_covered & (levels[points] < _LEVELS)]
        return results, is_open

    def _beyond_the_nodes(self, levels: Floats, given: Sequence[Any]) -> Floats:
        """For each checked body and point, a bound on both tails."""
        out = _REACH[True] + np.minimum(2 ** (levels / _LEVELS_TO_DOUBLE), _MOST_TILT)
        return np.asarray(np.exp(self._tails.log_beyond_edge(SIDES * out, SIDES, out, given)).sum(axis=1))

    def _integrate(self, levels: Floats, given: Sequence[Any]) -> Floats:
        """For each body and point: the integral, the sign of its error, its size, its ends and its rounding."""
        count, rows = len(levels), len(self._rule(0)[1])
        sums, results = np.empty((len(self._is_signed), rows, count)), np.zeros((5, self._count, count))
        for z, weights, block in self._blocks(levels):
            own = [value[block] if np.ndim(value) else value for value in given]
            for index, kernel in enumerate(self._kernels(z[:, None], *own)):
                kernel = kernel if np.ndim(kernel) else np.full((len(z), 1), kernel)
                sums[index, :, block] = weights @ kernel
                if self._is_signed[index]:
                    sums[index, rows // 2 :, block] = weights[rows // 2 :] @ np.abs(kernel)
            for body, rounding in zip(self._checked, self._roundings(z[::_SPARSE, None], *own), strict=True):
                # An estimate needs few nodes, if it is then taken generously.
                results[4, body, block] = 1.2 * _SPARSE * (z[1] - z[0]) * np.sum(rounding, axis=0)
        by_weight = sums.reshape(len(sums), 4, -1, count)
        for (body, weight, kernel), coefficient in zip(self._terms, self._coefficients(0.0, *given), strict=True):
            results[:2, body] += coefficient * by_weight[kernel, :2, weight]
            results[2:4, body] += np.abs(coefficient) * by_weight[kernel, 2:, weight]
        results[1] = np.abs(results[1])
        return results

    def _blocks(self, levels: Floats) -> Iterator[tuple[Floats, Floats, slice]]:
        """Runs of points that share a rule, and whose kernels fit the processor's cache. The levels are in order."""
        for level, (first, last) in enumerate(pairwise(np.searchsorted(levels, range(_LEVELS + 1)).tolist())):
            if first < last:
                z, weights = self._rule(level)
                for start in range(first, last, length := _BLOCK // len(z)):
                    check_deadline()
                    yield z, weights, slice(start, min(start + length, last))
