"""The fast path in float64 for a smooth mean over the whole line, at any depth of a nested integral.

The mean is ∫ f(z)·φ(position(z)) dz, as in `in_float64`. It may be taken through a prox, and f may contain further
means. The trapezoid rule converges geometrically for such an integrand, also after the change of variable that
`stretched_nodes` makes. It needs about a quarter of the nodes that panels do, at each depth.
`even_sums` estimates its error.

The nodes of all the points lie in one array. A column has six neighbouring nodes, and each point has as many columns,
or *groups*, as it needs. A point whose error is too large is tried again with more nodes, and one whose tails matter
with a wider window. What still fails is left to the adaptive rule of `FloatIntegrator`.

The integrands are called *bodies*, and a body's *size* is ∫|body|. A body is *checked* if its error is asked for.
"""

from collections.abc import Iterator, Sequence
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
from numerics.quadrature.panels import at_points, is_array
from numerics.quadrature.stretched_nodes import SLACK, Stretch, StretchedNodes
from numerics.support.float64 import UNIT, Floats
from numerics.support.time_limit import check_deadline

_TRIES = 4
_MOST_GROUPS = 250
"""Beyond this many, panels are as cheap."""
_FINER = 1.5
"""The factor by which a further try multiplies the nodes."""
_WIDER = 2.5
"""The deviations that a further try adds to the reach."""
_MARGIN = 0.5
"""The deviations that are added to the reach from the start. Far out, they cost only a node or two."""
_MOST_TILT = 4
"""A factor exp(bz) shifts the normal's mass by b. The nodes reach further by |b|, up to this much."""
# Where the position at z = 0 is this many times the plain one, reach² grows by this much per logarithm. Both are tuned.
_PLAIN_POSITION = 100
_DEPTH_PER_LOG = 7
_MOST_LOG_RATE = 23
"""Beyond a Poisson rate with this logarithm, float64 soon cannot tell a count from its fitted value."""
_LAST_TAIL = 1e-6
"""The share of a size that may lie beyond a window that cannot be widened. It counts in the error."""
_BLOCK = 2000
"""The columns that are evaluated at once, to fit the processor's cache."""
_SPARSE = 3
"""The rounding error is integrated on every third node, unless it contains the errors of inner means."""
_EDGE_ROWS = np.array([[0], [PERIOD - 1]])


class _Sums(NamedTuple):
    """What the nodes show. The last axis is for the points, and the first for the bodies.

    Only `value` has all the bodies. The rest have the checked ones, or all if there are none.
    """

    value: Floats
    gap: Floats
    size: Floats
    at_edges: Floats
    """|body| at the first and at the last node."""
    rounding: Floats
    """With a row for each checked body."""
    edges: Floats
    """The first and the last node."""
    is_resolved: Any
    """Whether no feature is too narrow for the nodes."""


class StretchedTrapezoid:
    """The rule for some bodies that `Features.is_smooth_on_the_line` accepts. `given` has their other inputs."""

    def __init__(self, integrands: Integrands, features: Features, primitives: Primitives, tails: FloatTails) -> None:
        graph = integrands.graph
        inputs = [integrands.variable, *integrands.given]
        roundings = list(integrands.roundings.values())
        self._features = features
        self._tails = tails
        self._nodes = StretchedNodes(integrands, features, primitives)
        self._count = len(integrands.bodies)
        self._checked = list(map(integrands.bodies.index, integrands.roundings))
        self._accuracy = CHECKED if self._checked else ROUGH
        self._roundings = None
        if roundings and not features.inner_variables:
            self._roundings = Deferred(graph, inputs, roundings, primitives)
            roundings = []
        self._bodies = Deferred(graph, inputs, integrands.bodies + roundings, primitives)
        self._tilts = None
        if features.tilting:
            slopes = along(graph, features.tilting, {inputs[0]: graph.one} | dict.fromkeys(inputs[1:], graph.zero))
            lines = [part for line in features.tilting for part in (line, slopes[line])]
            self._tilts = Deferred(graph, inputs, lines, primitives)

    def __call__(self, scale: Floats, given: Sequence[Any]) -> tuple[Floats, Floats, Any]:
        """At each point: the integrals, the checked ones' errors, and a mask of those that need another method."""
        count = len(scale)
        values = np.empty((self._count, count))
        errors = np.empty((len(self._checked), count))
        is_open = np.ones(count, dtype=bool)
        reach, farthest = self._reaches(given, count)
        # Without the trust that a gentle body earns, the rule with every other node must be accurate too.
        move = np.full(count, self._accuracy.move / (_FINER if self._checked and not self._features.is_gentle else 1))
        points = np.arange(count)
        own = given
        for _ in range(_TRIES):
            stretch, distance = self._nodes.stretch(scale[points], reach[points], own)
            groups = np.ceil(distance / (PERIOD * move[points]))
            is_cheap = groups <= _MOST_GROUPS
            if not is_cheap.all():
                points = points[is_cheap]
                stretch = stretch.where(is_cheap)
                own = at_points(given, points)
            if not points.size:
                break
            sums = self._sums(stretch, groups[is_cheap].astype(np.intp), own)
            values[:, points] = sums.value
            most_tail = np.where(reach[points] < farthest[points], self._accuracy.most_tail, _LAST_TAIL)
            errors[:, points], is_fine, is_covered = self._judged(sums, most_tail, scale[points], own)
            is_usable = sums.size[0] > SMALLEST_SIZE
            if self._tails.has_counts:  # the panels have a narrower window, in which the counts may keep their digits
                is_usable &= ~np.isinf(sums.rounding).any(axis=0)
            is_open[points] = ~(is_fine & is_covered & is_usable)
            if not is_open.any():
                break
            move[points[~is_fine]] /= _FINER
            reach[points[~is_covered]] += _WIDER
            reach = np.minimum(reach, farthest)
            points = points[is_open[points] & is_usable]
            if not points.size:
                break
            own = at_points(given, points)
        return values, errors, is_open

    def _reaches(self, given: Sequence[Any], count: int) -> tuple[Floats, Floats]:
        """For each point, the deviations that the window covers at first, and the most that it may come to cover."""
        least = self._accuracy.reach
        reach = np.full(count, least + _MARGIN)
        farthest = np.full(count, np.inf)
        lines = () if self._tilts is None else self._tilts(np.float64(0), *given)
        for offset, slope in zip(lines[::2], lines[1::2], strict=True):
            reach = np.maximum(reach, least + np.minimum(np.abs(slope), _MOST_TILT))
            if self._checked and self._tails.has_counts:
                farthest = np.minimum(farthest, np.maximum((_MOST_LOG_RATE - offset) / np.abs(slope), least))
        if self._checked:
            # The bounds on the tails are too large by a power of the terms that cancel in the position.
            cancelling = np.maximum(np.abs(self._nodes.position_at_zero(given)) / _PLAIN_POSITION, 1)
            reach = np.sqrt(reach**2 + _DEPTH_PER_LOG * np.log(cancelling))
        return np.minimum(reach, farthest), farthest

    def _judged(self, sums: _Sums, most_tail: Floats, scale: Floats, given: Sequence[Any]) -> tuple[Floats, Any, Any]:
        """The errors, whether each point's step is short enough, and whether its window is wide enough."""
        size = sums.size
        lower, upper = sums.edges
        # A body falls at least as the weight does, and the window has over a dozen of the weight's deviations.
        tail = sums.at_edges.sum(axis=1) * ((upper - lower) / 12)
        if not self._checked:
            return sums.rounding, is_good_for_a_step(sums.gap, size), (tail <= most_tail * size).all(axis=0)
        position = self._nodes.arguments(sums.edges, given)[0]
        tail += self._tails.beyond(sums.edges, scale, SIDES * position, sums.at_edges, given).sum(axis=1)
        error = error_of(sums.gap, size, self._features.is_gentle)
        is_fine = is_accurate(error, size, sums.rounding) & sums.is_resolved
        is_covered = ~(tail > most_tail * size + sums.rounding).any(axis=0)
        return error + tail + sums.rounding + 4 * UNIT * size, is_fine, is_covered

    def _sums(self, stretch: Stretch, groups: Any, given: Sequence[Any]) -> _Sums:
        if groups.sum() <= _BLOCK:
            return self._in_block(stretch, groups, given)
        parts = [self._in_block(stretch.where(run), groups[run], at_points(given, run)) for run in _runs(groups)]
        return _Sums(*(np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)))

    def _in_block(self, stretch: Stretch, groups: Any, given: Sequence[Any]) -> _Sums:
        check_deadline()
        z, weights = stretch.nodes(groups)
        ends = groups.cumsum()
        starts = ends - groups
        own = [value.repeat(groups) if is_array(value) else value for value in given]
        terms = _weighted(self._bodies(z, *own), weights)
        totals = np.add.reduceat(terms.sum(axis=1), starts, axis=1)
        rounding = totals[self._count :]
        if self._roundings is not None:
            sparse = _weighted(self._roundings(z[::_SPARSE], *own), weights[::_SPARSE])
            # An estimate needs few nodes, if it is then taken generously.
            rounding = 1.2 * _SPARSE * np.add.reduceat(sparse.sum(axis=1), starts, axis=1)
        watched = terms[self._checked] if self._checked else terms
        waves = np.add.reduceat(self._accuracy.waves[1:] @ watched, starts, axis=2).transpose(1, 0, 2)
        np.abs(watched, out=watched)
        size = np.add.reduceat(watched.sum(axis=1), starts, axis=1)
        is_resolved = np.ones(len(groups), dtype=bool)
        if self._checked:
            is_resolved = np.maximum.reduceat(self._nodes.longest_move(z, own), starts) <= SLACK * CHECKED.move
        edges = _EDGE_ROWS, np.array([starts, ends - 1])
        at_edges = watched[:, *edges] / weights[edges]
        return _Sums(totals[: self._count], gap_of(waves, size), size, at_edges, rounding, z[edges], is_resolved)


def _weighted(values: Sequence[Any], weights: Floats) -> Floats:
    """Each of a program's results times the weights, stacked along a new first axis."""
    terms = np.empty((len(values), *weights.shape))
    for row, value in zip(terms, values, strict=True):
        np.multiply(value, weights, out=row)
    return terms


def _runs(groups: Any) -> Iterator[slice]:
    """Runs of points that have about `_BLOCK` columns together."""
    ends = np.cumsum(groups)
    start = 0
    while start < len(groups):
        end = int(np.searchsorted(ends, ends[start] + _BLOCK))
        yield slice(start, end)
        start = end
