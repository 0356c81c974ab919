"""The fast path for a mean E f(Z) in float64, where Z is standard normal and f is made of smooth functions of a + bZ.

An estimator's fixed-point equations consist of such means, and a table needs them at thousands of points of the
parameters. On the whole line the trapezoid rule converges geometrically for such an f. The *gap* between coarser rules
on the same nodes shows the error, as `even_sums` explains. The points at which the gap or the tails are too large are
left to the other rules of `FloatIntegrator`.

Each integrand comes as a sum of products coefficient·weight(z)·kernel. The coefficient depends only on the parameters,
the weight only on z, and the *kernel* on both. So only the few distinct kernels are evaluated at every point and node.
With the step h, one matrix product then gives every

    ∫ weight·kernel dz ≈ h·Σ_j weight(jh)·kernel(jh).

For example, c·z·φ(z)·sigmoid(a + bz), with the normal density φ, has the coefficient c, the weight z·φ(z) and the
kernel sigmoid(a + bz).

A larger |b| needs a shorter step. So that many points can share their nodes, the step is a tuned constant over 2^(k/3),
for a whole number k ≥ 0, the point's *level*. It starts as the least k for which every |b| is at most 2^(k/3).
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
from numerics.quadrature.even_sums import CHECKED, PERIOD, ROUGH, error_of, gap_of, is_accurate, is_good_for_a_step
from numerics.quadrature.features import Features
from numerics.quadrature.float_tails import SIDES, FloatTails
from numerics.quadrature.panels import at_points
from numerics.quadrature.separation import Separated
from numerics.support.float64 import UNIT, Floats
from numerics.support.time_limit import check_deadline

# At level k the slopes are at most 2^(k/3).
_LEVELS_TO_DOUBLE = 3
_LEVELS = 10
_MOST_TILT = 4
"""A kernel like exp(bz) shifts the normal's mass by b. The nodes reach further by |b|, up to this much."""
_BLOCK = 32_000
"""The values of a kernel that are computed at once, to fit the processor's cache."""
_SPARSE = 6
"""The rounding error is integrated on every sixth node."""
_NOT_GENTLE = 0.68
"""The factor on the step where the rule with every other node must be accurate too."""


class Trapezoid:
    """The trapezoid rule for some integrands, the *bodies*, which are separated into `parts`.

    A body's *size* is about ∫|body|, against which its errors are judged. A body is *checked* if its error is asked
    for, and `integrands.roundings` then has a formula for its rounding error. If none is checked, a rough rule is
    enough. `features.graded` lists the lines a + bz, and `given` has the values of the bodies' other inputs.
    """

    def __init__(
        self, integrands: Integrands, features: Features, parts: Separated, primitives: Primitives, tails: FloatTails
    ) -> None:
        self._tails = tails
        graph = integrands.graph
        z = integrands.variable
        given = integrands.given
        bodies, self._weight_of_term, self._kernel_of_term = np.array(parts.terms).T
        self._first_terms = np.searchsorted(bodies, range(len(integrands.bodies)))
        self._is_gentle = features.is_gentle
        self._is_signed = [not graph.is_nonnegative(kernel) for kernel in parts.kernels]
        self._count = len(integrands.bodies)
        self._checked = list(map(integrands.bodies.index, integrands.roundings))
        self._accuracy = CHECKED if self._checked else ROUGH
        self._move = self._accuracy.move * (_NOT_GENTLE if self._checked and not self._is_gentle else 1)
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
        """The nodes, and blocks of rows to multiply a kernel by. Each block has a row for each weight.

        The first blocks give the integral and its gap. The last two give the size, and the size at the two end nodes.
        """
        slope = 2 ** (level / _LEVELS_TO_DOUBLE)
        step = self._move / slope
        half = math.ceil((self._accuracy.reach + min(slope, _MOST_TILT)) / step)
        counts = np.arange(-half, half + 1)
        z = np.asarray(counts * step, dtype=float)
        weights = np.array([np.broadcast_to(weight, z.shape) for weight in self._weights(z)])
        sizes = np.abs(weights)
        at_ends = np.where(abs(counts) == half, 1.0, 0.0)
        waves = self._accuracy.waves[:, None, counts % PERIOD] * (weights * step)
        return z, np.vstack([*waves, sizes * step, sizes * at_ends])

    def __call__(self, given: Sequence[Any], count: int) -> tuple[Floats, Any]:
        """The integrals and their errors at `count` points, and a mask of the points that need another method."""
        slope = reduce(np.maximum, map(np.abs, self._slopes(0.0, *given)), np.ones(count))
        levels = np.ceil(np.log2(slope) * _LEVELS_TO_DOUBLE)
        results = np.empty((2, self._count, count))
        is_open = np.ones(count, dtype=bool)
        checked = self._checked
        points = np.flatnonzero(levels < _LEVELS)
        while points.size:
            points = points[np.argsort(levels[points], kind="stable")]
            own = at_points(given, points)
            value, error, size, tail, rounding = self._integrate(levels[points], own)
            if checked:
                tail[checked] += self._beyond_the_nodes(levels[points], own)
                error[checked] = error_of(error[checked], size[checked], self._is_gentle)
                is_rough = ~is_accurate(error[checked], size[checked], rounding[checked])
            else:
                is_rough = ~is_good_for_a_step(error, size)
            results[:, :, points] = value, error + tail + rounding + 4 * UNIT * size  # the 4 is a tuned allowance
            is_above_underflow = size[0] > 1e-280
            is_covered = (tail <= self._accuracy.most_tail * size).all(axis=0) & is_above_underflow
            is_open[points] = is_rough | ~is_covered
            # A point whose only fault is its gap tries again with a finer step.
            levels[points] += 2
            points = points[is_rough & is_covered & (levels[points] < _LEVELS)]
        return results, is_open

    def _beyond_the_nodes(self, levels: Floats, given: Sequence[Any]) -> Floats:
        """For each checked body and point, a bound on both tails."""
        out = CHECKED.reach + np.minimum(2 ** (levels / _LEVELS_TO_DOUBLE), _MOST_TILT)
        return np.asarray(np.exp(self._tails.log_beyond_edge(SIDES * out, SIDES, out, given)).sum(axis=1))

    def _integrate(self, levels: Floats, given: Sequence[Any]) -> tuple[Floats, ...]:
        """For each body and point: the integral, its gap, its size, its size at the end nodes, and its rounding."""
        count = len(levels)
        _, first_weights = self._rule(0)
        rows = len(first_weights)
        waves = len(self._accuracy.waves)
        size_rows = slice(rows * waves // (waves + 2), rows)
        sums = np.empty((len(self._is_signed), rows, count))
        roundings = np.zeros((self._count, count))
        for z, weights, block in self._blocks(levels):
            own = at_points(given, block)
            for index, kernel in enumerate(self._kernels(z[:, None], *own)):
                if not np.ndim(kernel):
                    kernel = np.full((len(z), 1), kernel)
                sums[index, :, block] = weights @ kernel
                if self._is_signed[index]:
                    sums[index, size_rows, block] = weights[size_rows] @ np.abs(kernel)
            for body, rounding in zip(self._checked, self._roundings(z[::_SPARSE, None], *own), strict=True):
                # An estimate needs few nodes, if it is then taken generously.
                roundings[body, block] = 1.2 * _SPARSE * (z[1] - z[0]) * np.sum(rounding, axis=0)
        terms = sums.reshape(len(sums), waves + 2, -1, count)[self._kernel_of_term, :, self._weight_of_term]
        for term, coefficient in zip(terms, self._coefficients(0.0, *given), strict=True):
            term *= coefficient
        np.abs(terms[:, waves:], out=terms[:, waves:])
        totals = np.array([own.sum(axis=0) for own in np.split(terms, self._first_terms[1:])]).transpose(1, 0, 2)
        value, *_, size, at_ends = totals
        return value, gap_of(totals[1:waves], size), size, at_ends, roundings

    def _blocks(self, levels: Floats) -> Iterator[tuple[Floats, Floats, slice]]:
        """Runs of points that share a rule, and whose kernels fit the processor's cache. The levels are in order."""
        level_starts = np.searchsorted(levels, range(_LEVELS + 1)).tolist()
        for level, (first, last) in enumerate(pairwise(level_starts)):
            if first < last:
                z, weights = self._rule(level)
                length = _BLOCK // len(z)
                for start in range(first, last, length):
                    check_deadline()
                    yield z, weights, slice(start, min(start + length, last))
