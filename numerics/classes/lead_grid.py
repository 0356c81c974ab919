"""A trapezoid rule over the fitted leads of one class, whose size hardly grows as the penalty falls.

In the limit of softmax regression on K classes, a training sample's K - 1 fitted *leads* t, the rivals' scores less its
own, are the proximal map (*prox*) of a normal input. `LeadLaw` gives their density. The rule here is a product of one
rule for each lead, with nodes that are evenly spaced in an *index* (see `numerics.classes.spacing`). Nodes whose inputs
lie beyond the rule's *reach*, in standard deviations, are left out.

The prox is solved only for a *pilot*, a hundred or so inputs that fill the ball of that reach. It shows the range of
each lead, and the *speed* at which the input moves with that lead, in standard deviations. The density of the nodes is
the sum of three terms:

- a constant, for the speed that the input would have if the prox did not move it;
- a logistic curve for the rest of the speed, which grows like exp(t) up to a ceiling;
- the `bend`, for the singularities of the softmax at the distance π from the real line.

A grid is kept while the fit changes little. Finite differences then see a smooth map, and cost only new weights.
"""

from functools import cache, reduce
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from derive.classes import symbols as k
from numerics.classes.batches import product
from numerics.classes.fixed_point import Level
from numerics.classes.leads import AtLeads, LeadLaw, squares
from numerics.classes.spacing import bend, preimages
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline


class _Rule(NamedTuple):
    """The tuned settings at one level of accuracy. The first three are nodes for a unit of the index's terms."""

    for_deviation: float
    for_speed: float
    for_bend: float
    reach: float


_RULES = {
    Level.ROUGH: _Rule(0.8, 0.75, 0.9, 5.4),
    Level.FINE: _Rule(1.3, 1.35, 1.85, 7.9),
    Level.FINER: _Rule(1.42, 1.5, 2.05, 8.3),
}
_PILOT_SHELLS = {1: 8, 2: 4, 3: 2}
"""The shells of the pilot round its centre, by the number of leads."""
_PILOT_MARGIN = 1.04
"""The pilot goes this much further than the reach, since a lead's extreme may lie between its directions."""
_MOST_DRIFT = 0.2
"""A grid is kept until the input of a lead of its pilot has moved by so many standard deviations."""
_MOST_NODES = 8e6
_NODES_AT_ONCE = 8192
"""The nodes in a block. Its arrays then stay in the processor's cache."""


class Block(NamedTuple):
    """Some nodes of a rule, and their weights."""

    nodes: AtLeads
    weights: Floats


class LeadGrid:
    """The rule for a `law` at a level of accuracy, in `blocks`."""

    def __init__(self, law: LeadLaw, level: Level) -> None:
        rule = _RULES[level]
        size = len(law.mean)
        self._normals = _PILOT_MARGIN * rule.reach * _ball(size)
        self._pilot = law.prox(self._normals).known(k.g, k.L)
        extra = product(law.whitening, law.jacobians(self._pilot) - np.eye(size))
        speeds = np.linalg.norm(extra, axis=1)
        plain_speeds = np.linalg.norm(law.whitening, axis=0)
        leads = self._pilot[k.SCORES][..., 0]
        axes = [_axis(leads[:, lead], plain_speeds[lead], speeds[:, lead], rule) for lead in range(size)]
        self.blocks = _within_reach(law, axes, rule.reach)

    def suits(self, law: LeadLaw) -> bool:
        """Whether a law is so near the grid's own that the grid serves it as well."""
        return bool(np.abs(law.normals(law.inputs(self._pilot)) - self._normals).max() < _MOST_DRIFT)


@cache
def _ball(size: int) -> Floats:
    """A batch of vectors that fill the unit ball. They are a cube's lattice, with each shell pressed onto a sphere."""
    line = np.linspace(-1, 1, 2 * _PILOT_SHELLS[size] + 1)
    cube = np.reshape(np.meshgrid(*[line] * size), (size, -1)).T
    shrinking = np.abs(cube).max(axis=1) / np.maximum(np.linalg.norm(cube, axis=1), line[1] - line[0])
    return np.asfortranarray(cube * shrinking[:, None])[..., None]


def _axis(leads: Floats, plain_speed: float, speeds: Floats, rule: _Rule) -> tuple[Floats, Floats]:
    """The nodes and weights for one lead, from its values in the pilot and the `speeds` that the prox adds there."""
    speeds = np.maximum(speeds, 1e-300)
    log_rate = (np.log(speeds) - leads)[speeds >= 1e-9 * speeds.max()].max()  # no speed is above exp(log_rate + t)
    middle = np.log(speeds.max()) - log_rate
    base = rule.for_deviation * plain_speed
    # The logistic curve is at half its ceiling at the greatest speed, which is too low if that speed is typical.
    ceiling = rule.for_speed * (speeds.max() + np.median(speeds))
    bending = np.hypot(base, rule.for_bend) - base
    corner = min(0, -log_rate)
    lowest = leads.min()

    def index(t: Floats) -> tuple[Floats, Floats]:
        values, slopes = bend(t, corner)
        values = base * (t - lowest) + ceiling * np.logaddexp(0, t - middle) + bending * values
        return values, base + ceiling * expit(t - middle) + bending * slopes

    (first, last), _ = index(np.array([lowest, leads.max()]))
    _check_size(last - first)
    targets = np.arange(np.floor(first), last + 1)
    nodes = preimages(index, targets, np.full(len(targets), leads.max()))
    _, densities = index(nodes)
    return nodes, 1 / densities


def _within_reach(law: LeadLaw, axes: list[tuple[Floats, Floats]], reach: float) -> list[Block]:
    """The product of the axes' rules, without the nodes whose inputs are beyond the reach."""
    (first_nodes, first_weights), *others = axes
    counts = [len(nodes) for nodes, _ in axes]
    _check_size(np.prod(counts, dtype=float))
    blocks = []
    # About a third of the nodes are kept.
    rows = int(3 * _NODES_AT_ONCE / np.prod(counts[1:])) + 1
    for start in range(0, counts[0], rows):
        check_deadline()
        own = slice(start, start + rows)
        lines = [first_nodes[own], *(nodes for nodes, _ in others)]
        weights = reduce(np.multiply.outer, [first_weights[own], *(weights for _, weights in others)]).ravel()
        nodes = AtLeads.of(np.reshape(np.meshgrid(*lines, indexing="ij"), (len(axes), -1)).T[..., None])
        is_near = squares(law.normals(law.inputs(nodes.known(k.g)))) < reach**2
        blocks.append(Block(nodes.where(is_near), weights[is_near]))
    return blocks


def _check_size(nodes: float) -> None:
    if not nodes < _MOST_NODES:
        raise Unsettled("the scores spread too far for the quadrature; a larger penalty makes it easier")
