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
for a whole number k ≥ 0, the point's *level*. It starts as the least k for which every |b| is at most 2^(k/3). The
nodes spread out a little in the tails, where φ makes up for a longer step.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache, partial, reduce
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from numerics.compiler.deferred import Deferred
from numerics.compiler.derivatives import along
from numerics.compiler.emission import Primitives
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.even_sums import (
    CHECKED,
    PERIOD,
    ROUGH,
    SMALLEST_SIZE,
    error_of,
    gap_of,
    is_accurate,
    is_good_for_a_step,
)
from numerics.quadrature.features import Features
from numerics.quadrature.float_tails import SIDES, FloatTails
from numerics.quadrature.kernels import cheaper_kernels
from numerics.quadrature.panels import at_points, is_array, stacked
from numerics.quadrature.separation import Separated
from numerics.support.float64 import UNIT, Floats
from numerics.support.time_limit import check_deadline

# At level k the slopes are at most 2^(k/3).
_LEVELS_TO_DOUBLE = 3
_LEVELS = 10
# The nodes spread out beyond this many deviations over the slope, but not within the least width. Both are tuned.
_WIDTH = 6.5
_LEAST_WIDTH = 4.5
_MOST_TILT = 4
"""A kernel like exp(bz) shifts the normal's mass by b. The nodes reach further by |b|, up to this much."""
_BLOCK = 24_000
"""The values of a kernel that are computed at once, to fit the processor's cache."""
_SHARING = 4
"""So many levels share the nodes for the rounding error."""
_SPARSE = 7
"""The rounding error is integrated on every seventh node."""
# The factors on `Accuracy.move`, which are tuned. The lines are known exactly here, so a rough rule needs no margin.
# For a body that is not gentle, the rule with every other node must be accurate too.
_FOR_A_STEP = 1.15
_FOR_GENTLE = 0.96
_FOR_OTHERS = 0.68


class _Rule(NamedTuple):
    """The rule of one level.

    Attributes:
        nodes: A column of values of z.
        rows: For each kernel, the rows to multiply it by, as `_Layout` lists them.
        for_rounding: The row that integrates a rounding error from every seventh node.
    """

    nodes: Floats
    rows: list[Floats]
    for_rounding: Floats


class _Layout:
    """The sums that are taken of each kernel, and where each term finds its own.

    Every term has a row for its integral. A *watched* term has further rows for its gap, its size, and its size at the
    two end nodes. The terms of the `deciding` bodies are watched.

    Attributes:
        rows: For each kernel, the pairs (kind of row, weight). The kinds are the waves, then the two sizes.
        spans: Each kernel's place among the rows of all.
        of_terms: Each term's row.
        watched: The indices of the watched terms.
        of_watched: By kind but the first, each watched term's row.
    """

    def __init__(self, parts: Separated, deciding: list[int], kinds: int) -> None:
        terms = parts.terms
        self.watched = [index for index, term in enumerate(terms) if term.body in deciding]
        of_terms = [(term.kernel, 0, term.weight) for term in terms]
        of_watched = [[(terms[i].kernel, kind, terms[i].weight) for i in self.watched] for kind in range(1, kinds)]
        places = {row: place for place, row in enumerate(sorted({*of_terms, *chain(*of_watched)}))}
        self.rows = [[row[1:] for row in places if row[0] == kernel] for kernel in range(len(parts.kernels))]
        self.spans = [slice(*ends) for ends in pairwise(accumulate(map(len, self.rows), initial=0))]
        self.of_terms = np.array([places[row] for row in of_terms])
        self.of_watched = np.array([[places[row] for row in rows] for rows in of_watched])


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
        self._is_gentle = features.is_gentle
        self._is_signed = [not graph.is_nonnegative(kernel) for kernel in parts.kernels]
        self._checked = list(map(integrands.bodies.index, integrands.roundings))
        self._accuracy = CHECKED if self._checked else ROUGH
        self._move = ROUGH.move * _FOR_A_STEP
        if self._checked:
            self._move = CHECKED.move * (_FOR_GENTLE if self._is_gentle else _FOR_OTHERS)
        # If no body is checked, the first to use each kernel decides whether the rule is good enough.
        deciding = self._checked or sorted(set({term.kernel: term.body for term in reversed(parts.terms)}.values()))
        self._layout = _Layout(parts, deciding, len(self._accuracy.waves) + 2)
        # These matrices of 0 and 1 add up the terms of each body, and the watched terms of each deciding body.
        self._by_body = np.equal.outer(range(len(integrands.bodies)), [term.body for term in parts.terms]) * 1.0
        self._by_deciding = self._by_body[deciding][:, self._layout.watched]
        slopes = along(graph, features.graded, {z: graph.one} | dict.fromkeys(given, graph.zero))
        steepest = reduce(partial(graph.apply, "max"), {graph.absolute(slopes[line]) for line in features.graded})
        self._constants = Deferred(graph, [z, *given], [steepest, *parts.coefficients], primitives)
        kernels = cheaper_kernels(graph, parts.kernels, z, {line: slopes[line] for line in features.graded})
        self._kernels = Deferred(graph, [z, *given], kernels, primitives)
        if self._checked:
            self._roundings = Deferred(graph, [z, *given], list(integrands.roundings.values()), primitives)
        weights = [reduce(graph.multiply, factors, graph.one) for factors in parts.weights]
        self._weights = Deferred(graph, [z], weights, primitives)
        self._rule = lru_cache(maxsize=_LEVELS)(self._make_rule)

    def _make_rule(self, level: int) -> _Rule:
        slope = 2 ** (level / _LEVELS_TO_DOUBLE)
        # The stretch is z = width·sinh(u), with even steps in u.
        width = max(_LEAST_WIDTH, _WIDTH / slope)
        step = self._move / slope / width
        half = math.ceil(math.asinh((self._accuracy.reach + min(slope, _MOST_TILT)) / width) / step)
        counts = np.arange(-half, half + 1)
        z = width * np.sinh(counts * step)
        steps = width * step * np.cosh(counts * step)
        weights = stacked(self._weights(z), z.shape)
        waves = self._accuracy.waves[:, None, counts % PERIOD] * (weights * steps)
        kinds = np.array([*waves, np.abs(weights) * steps, np.abs(weights) * (abs(counts) == half)])
        rows = [kinds[tuple(zip(*own, strict=True))] for own in self._layout.rows]
        # An estimate needs few nodes, if it is then taken generously.
        return _Rule(z[:, None], rows, for_rounding=1.2 * _SPARSE * steps[::_SPARSE])

    def __call__(self, given: Sequence[Any], count: int) -> tuple[Floats, Floats, Any]:
        """At `count` points: the integrals, the checked ones' errors, and a mask of those that need another method."""
        constants = stacked(self._constants(0.0, *given), (count,))
        levels = np.fmin(np.ceil(np.log2(constants[0]) * _LEVELS_TO_DOUBLE), _LEVELS).astype(np.int8)
        values = np.empty((len(self._by_body), count))
        errors = np.empty((len(self._checked), count))
        is_open = np.ones(count, dtype=bool)
        points = np.flatnonzero(levels < _LEVELS)
        while points.size:
            points = points[levels[points].argsort(kind="stable")]
            value, error, is_fine, is_covered = self._integrate(
                levels[points], constants[1:].take(points, 1), at_points(given, points)
            )
            for row, part in zip((*values, *errors), (*value, *error), strict=True):
                row[points] = part
            is_open[points] = ~(is_fine & is_covered)
            # A point whose only fault is its gap tries again with a finer step.
            points = points[is_covered & ~is_fine]
            levels[points] += 2
            points = points[levels[points] < _LEVELS]
        return values, errors, is_open

    def _integrate(self, levels: Any, coefficients: Floats, given: Sequence[Any]) -> tuple[Floats, Floats, Any, Any]:
        """The integrals, the errors, whether each point's step is short enough, and whether its tails are small."""
        layout = self._layout
        sums = self._sums(levels, given)
        values = self._by_body @ (coefficients * sums[layout.of_terms])
        watched = sums[layout.of_watched]
        watched *= coefficients[layout.watched]
        np.abs(watched[-2:], out=watched[-2:])
        watched = self._by_deciding @ watched
        size, tail = watched[-2:]
        gap = gap_of(watched[:-2], size)
        if self._checked:
            rounding = self._rounding(levels, given)
            tail += self._beyond_the_nodes(levels, given)
            error = error_of(gap, size, self._is_gentle)
            errors = error + tail + rounding + 4 * UNIT * size  # the 4 is a tuned allowance
            is_fine = is_accurate(error, size, rounding)
        else:
            errors = np.empty((0, len(levels)))
            is_fine = is_good_for_a_step(gap, size)
        is_covered = (tail <= self._accuracy.most_tail * size).all(axis=0) & (size[0] > SMALLEST_SIZE)
        return values, errors, is_fine, is_covered & np.isfinite(values[0])

    def _beyond_the_nodes(self, levels: Any, given: Sequence[Any]) -> Floats:
        """For each checked body and point, a bound on both tails."""
        out = CHECKED.reach + np.minimum(2 ** (levels / _LEVELS_TO_DOUBLE), _MOST_TILT)
        return np.asarray(np.exp(self._tails.log_beyond_edge(SIDES * out, SIDES, out, given)).sum(axis=1))

    def _sums(self, levels: Any, given: Sequence[Any]) -> Floats:
        """For each point, the sums that `_Layout` lists."""
        layout = self._layout
        sums = np.empty((layout.spans[-1].stop, len(levels)))
        for rule, block in self._blocks(levels):
            for index, kernel in enumerate(self._kernels(rule.nodes, *at_points(given, block))):
                if not is_array(kernel):
                    kernel = np.full(rule.nodes.shape, kernel)
                rows = rule.rows[index]
                of_kernel = sums[layout.spans[index], block]
                of_kernel[:] = rows @ kernel
                if self._is_signed[index]:
                    is_size = [kind >= len(self._accuracy.waves) for kind, _ in layout.rows[index]]
                    of_kernel[is_size] = rows[is_size] @ np.abs(kernel)
        return sums

    def _rounding(self, levels: Any, given: Sequence[Any]) -> Floats:
        """For each checked body and point, the integral of its rounding error.

        That formula is long and needs few nodes, so several levels share the nodes of the finest among them.
        """
        roundings = np.empty((len(self._checked), len(levels)))
        shared = np.minimum(levels // _SHARING * _SHARING + _SHARING - 1, _LEVELS - 1)
        for rule, block in self._blocks(shared, _BLOCK * _SPARSE // 2):
            values = self._roundings(rule.nodes[::_SPARSE], *at_points(given, block))
            for row, rounding in zip(roundings, values, strict=True):
                row[block] = rule.for_rounding @ rounding
        return roundings

    def _blocks(self, levels: Any, entries: int = _BLOCK) -> Iterator[tuple[_Rule, slice]]:
        """Runs of points that share a rule, and whose kernels fit the processor's cache. The levels are in order."""
        level_starts = np.searchsorted(levels, range(_LEVELS + 1)).tolist()
        for level, (first, last) in enumerate(pairwise(level_starts)):
            if first < last:
                rule = self._rule(level)
                length = entries // len(rule.nodes)
                for start in range(first, last, length):
                    check_deadline()
                    yield rule, slice(start, min(start + length, last))
