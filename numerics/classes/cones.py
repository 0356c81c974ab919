"""The training error of softmax regression for K classes that need not be alike, by integrals over the fitted scores.

This is the limit of that error as the samples and the features grow in proportion, for Gaussian classes. Classes are
"alike" if they are exchangeable. Here they may differ in their probabilities and their means. In the limit, the fitted
scores of a class's training samples have a smooth density, which its `LeadLaw` gives in the rivals' scores less its
own.

A class j wins where its K - 1 *margins* s_j - s_a over the other classes' scores are all positive. That cone of scores
is an orthant in the margins. A Gauss-Legendre rule is laid over a box in it that contains all but a negligible part of
its mass. The error is the sum of these integrals over all true classes and wrong winners, each weighted by the true
class's probability, which `shares` has. The `Level` says how fine the rule is.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np
from scipy.special import logsumexp

from numerics.classes.batches import product
from numerics.classes.fixed_point import Level
from numerics.classes.leads import LeadLaw
from numerics.quadrature.panels import nodes_between
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline

LogDensity = Callable[[Floats], Floats]

# By level: the nodes along an axis for one, two and three axes, and the logarithm of what is negligible.
_DEGREES = {Level.FINE: (80, 72, 48), Level.FINER: (96, 84, 56)}
_NEGLIGIBLE = {Level.FINE: -30.0, Level.FINER: -34.0}
# The search for the box: its nodes along each axis, its rounds, and the deviations that its first box covers.
_SEARCH_DEGREE = 20
_MOST_SEARCHES = 60
_REACH = 12
_NODES_AT_ONCE = 8192


def log_training_error(laws: Sequence[LeadLaw], shares: Floats, level: Level) -> float:
    """The logarithm of the probability that another class's fitted score beats a sample's own."""
    parts = []
    for share, law in zip(shares, laws, strict=True):
        size = len(law.mean)
        farthest = 4 * (np.linalg.norm(law.mean) + np.linalg.norm(law.step, 2) + _REACH * np.linalg.norm(law.factor, 2))
        for winner in range(size):
            # The winner's margin over the true class is its lead, and that over a rival is the gap of their leads.
            to_leads = -np.eye(size)
            to_leads[:, winner] = 1
            density = partial(_log_density, law, to_leads)
            box = _box_with_mass(density, np.tile([0, farthest], (size, 1)), _NEGLIGIBLE[level])
            nodes, weights = nodes_between(box, _DEGREES[level][size - 1])
            parts.append(logsumexp(_on_grid(density, nodes), b=share * reduce(np.multiply.outer, weights)))
    return float(logsumexp(parts))


def _log_density(law: LeadLaw, to_leads: Floats, margins: Floats) -> Floats:
    """The logarithm of the density of the margins, which are the rows. The matrix `to_leads` keeps volumes."""
    return law.log_density(product(to_leads, margins[..., None]))


def _on_grid(density: LogDensity, nodes: Floats) -> Floats:
    """The values on the product of the rows of `nodes`, with an axis for each row."""
    check_deadline()
    grid = np.array(np.meshgrid(*nodes, indexing="ij"))
    points = grid.reshape(len(nodes), -1).T
    values = [density(points[start : start + _NODES_AT_ONCE]) for start in range(0, len(points), _NODES_AT_ONCE)]
    return np.concatenate(values).reshape(grid.shape[1:])


def _box_with_mass(density: LogDensity, box: Floats, negligible: float) -> Floats:
    """The `box`, shrunk or widened to just contain the region where the log density is not negligible.

    A box has a row of two ends for each axis. A value counts if it is at least the greatest value plus `negligible`.
    """
    for _ in range(_MOST_SEARCHES):
        inner_nodes, _ = nodes_between(box, _SEARCH_DEGREE)
        nodes = np.sort(np.hstack([box, inner_nodes]))
        values = _on_grid(density, nodes)
        counting = np.argwhere(values >= values.max() + negligible)
        if not counting.size:
            break
        first = counting.min(axis=0)
        last = counting.max(axis=0)
        # The mass may go on beyond an end of the box, unless that end is the orthant's own edge.
        is_cut_short = (last == nodes.shape[1] - 1) | ((first == 0) & (box[:, 0] > 0))
        # A peak that few nodes meet may lie beyond the next node, along a ridge.
        is_resolved = (last - first).min() >= _SEARCH_DEGREE // 2
        margin = 1 if is_resolved else 3
        ends = np.clip(np.column_stack([first - margin, last + margin]), 0, nodes.shape[1] - 1)
        if is_cut_short.any():
            widths = np.where(is_cut_short[:, None], np.diff(box), 0)
            box = np.maximum(box + widths * np.array([-0.5, 0.5]), 0)
        else:
            box = np.take_along_axis(nodes, ends, axis=1)
            if is_resolved:
                return box
    raise Unsettled("the training samples that are missed were not located; a larger penalty makes it easier")
