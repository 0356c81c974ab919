"""E f(Z) in float64, where f is made of smooth functions of lines a + bZ.

On the whole line the trapezoid rule converges geometrically for such an f, and every other node gives its check for
free. The nodes are the same for all points. So each integrand is split into terms coefficient · weight(z) · kernel,
and only the few distinct kernels are evaluated at every point and node; a matrix product does the rest.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache, reduce
from itertools import pairwise, product
from typing import Any

import numpy as np

from derive.terms.functions import JUMPS, Shape
from numerics.compiler.derivatives import along
from numerics.compiler.emission import Primitives, compile_graph
from numerics.compiler.graph import INTEGRALS, Graph, Node
from numerics.compiler.scheduling import Integrands
from numerics.compiler.shapes import shaped
from numerics.quadrature.features import Features
from numerics.support.float64 import UNIT, Floats
from numerics.support.time_limit import check_deadline

_Terms = dict[tuple[tuple[Node, ...], tuple[Node, ...]], Node]
"""Coefficients, by the factors of the weight and of the kernel."""

_UNSUITED = (*INTEGRALS, *JUMPS, *shaped(Shape.WAVY), "abs", "max", "min", "select", "sinc_derivative")
_MOST_TERMS = 40
# At level k the lines' slopes are at most 2^(k/3), and no line moves by more than this from one node to the next.
_MOVE = {False: 0.65, True: 0.24}
_LEVELS_TO_DOUBLE, _LEVELS = 3, 10
_REACH = 8.8
_BLOCK = 24_000
_SPARSE = 4


def suits(integrands: Integrands, features: Features) -> bool:
    graph = integrands.graph
    limits = [graph.operations[limit].name for limit in integrands.inputs[1:3]]
    inside = graph.needed_by(integrands.bodies, set(integrands.given))
    return (
        limits == ["negate", "inf"]
        and integrands.position == integrands.variable
        and all(map(features.is_linear, features.graded))
        and not (features.curvatures or features.exponents)
        and not any(graph.operations[node].name in _UNSUITED for node in inside if node not in integrands.given)
    )


def _separated(graph: Graph, node: Node, given: set[Node], known: dict[Node, _Terms]) -> _Terms:
    if node in known:
        return known[node]
    name, arguments, _ = graph.operations[node]
    total: _Terms = defaultdict(lambda: graph.zero)
    if node in given:
        total[(), ()] = node
    elif name in ("add", "subtract", "negate"):
        for place, argument in enumerate(arguments):
            is_taken = name != "add" and place == len(arguments) - 1
            for key, factor in _separated(graph, argument, given, known).items():
                total[key] = (graph.subtract if is_taken else graph.add)(total[key], factor)
    elif name == "divide" and arguments[1] in given:
        terms = _separated(graph, arguments[0], given, known)
        total |= {key: graph.divide(factor, arguments[1]) for key, factor in terms.items()}
    elif name in ("multiply", "square"):
        sides = (_separated(graph, arguments[k], given, known).items() for k in (0, -1))
        for ((weight, kernel), a), ((other_weight, other_kernel), b) in product(*sides):
            key = tuple(sorted(weight + other_weight)), tuple(sorted(kernel + other_kernel))
            total[key] = graph.add(total[key], graph.multiply(a, b))
    if not 0 < len(total) <= _MOST_TERMS:
        is_weight = given.isdisjoint(graph.needed_by([node], given))
        total = {((node,), ()) if is_weight else ((), (node,)): graph.one}
    known[node] = total
    return total


class Trapezoid:
    def __init__(self, integrands: Integrands, features: Features, primitives: Primitives) -> None:
        graph, z, given = integrands.graph, integrands.variable, integrands.given
        known: dict[Node, _Terms] = {}
        terms = [
            (body, *(reduce(graph.multiply, factors, graph.one) for factors in key), coefficient)
            for body, node in enumerate(integrands.bodies)
            for key, coefficient in _separated(graph, node, set(given), known).items()
        ]
        weights, kernels = (list(dict.fromkeys(term[k] for term in terms)) for k in (1, 2))
        self._terms = [(body, weights.index(weight), kernels.index(kernel)) for body, weight, kernel, _ in terms]
        self._is_signed = [not graph.is_nonnegative(kernel) for kernel in kernels]
        self._count, self._checked = len(integrands.bodies), list(map(integrands.bodies.index, integrands.roundings))
        slopes = along(graph, features.graded, {z: graph.one} | dict.fromkeys(given, graph.zero))
        self._slopes, self._coefficients, self._kernels, self._roundings = (
            compile_graph(graph, [z, *given], nodes, primitives)
            for nodes in (
                [slopes[line] for line in features.graded],
                [term[3] for term in terms],
                kernels,
                list(integrands.roundings.values()),
            )
        )
        self._weights = compile_graph(graph, [z], weights, primitives)
        self._rule = lru_cache(maxsize=_LEVELS)(self._make_rule)

    def _make_rule(self, level: int) -> tuple[Floats, Floats]:
        """The nodes, and rows of weights: for the integral, its gap to the coarser rule, its size, and its ends."""
        slope = 2 ** (level / _LEVELS_TO_DOUBLE)
        step = _MOVE[bool(self._checked)] / slope
        half = math.ceil((_REACH + min(slope, 4)) / step)  # a kernel's own tail tilts the normal by its slope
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
            results[:, :, points] = value, gap + tail + rounding + 4 * UNIT * size
            allowed = 16 * UNIT * size + rounding if self._checked else 1e-3 * size
            is_rough = ~(gap <= allowed)[self._checked or slice(None)].all(axis=0)
            is_covered = (tail <= (UNIT if self._checked else 1e-12) * size).all(axis=0) & (size[0] > 1e-280)
            is_open[points] = is_rough | ~is_covered
            levels[points] += 2
            points = points[is_rough & is_covered & (levels[points] < _LEVELS)]
        return results, is_open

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
