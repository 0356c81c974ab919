"""Many integrals at once in float64, each on panels of its own that start from given edges and are halved as needed."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from numerics.quadrature.on_balls import gauss_legendre
from numerics.support.float64 import UNIT, Floats
from numerics.support.time_limit import check_deadline

Owners = NDArray[np.intp]

_ROUNDS, _MOST_ACTIVE = 50, 24
_TINY = 1e-305


class Panels(NamedTuple):
    owner: Owners
    lower: Floats
    upper: Floats

    @classmethod
    def between(cls, edges: Floats) -> "Panels":
        """Each row has one integral's edges, in any order."""
        edges = np.sort(edges, axis=1)
        owner = np.repeat(np.arange(len(edges)), edges.shape[1] - 1)
        return cls(owner, edges[:, :-1].ravel(), edges[:, 1:].ravel()).where(np.diff(edges).ravel() > 0)

    def where(self, chosen: Any) -> "Panels":
        return Panels(self.owner[chosen], self.lower[chosen], self.upper[chosen])

    def edges(self, parts: int) -> Floats:
        edges = self.lower[:, None] + (self.upper - self.lower)[:, None] * np.linspace(0, 1, parts + 1)
        edges[:, -1] = self.upper
        return edges

    def split(self, parts: int) -> "Panels":
        edges = self.edges(parts)
        return Panels(np.repeat(self.owner, parts), edges[:, :-1].ravel(), edges[:, 1:].ravel())


@cache
def rule(checked: bool) -> tuple[Floats, Floats]:
    """Nodes on [-1, 1], and columns of weights: the integral, then what shows its error.

    A checked integral is compared with a rule of lower order. For a Newton step it is enough that the last two
    Legendre coefficients are small, since the error is about their square.
    """
    nodes, weights = np.array(gauss_legendre(22 if checked else 16, 80), dtype=float)
    if not checked:
        return nodes, np.column_stack([weights, weights[:, None] * legendre.legvander(nodes, 15)[:, -2:] * 15])
    fewer, their_weights = np.array(gauss_legendre(17, 80), dtype=float)
    return np.append(nodes, fewer), np.column_stack([np.append(weights, 0 * fewer), np.append(weights, -their_weights)])


def by_owner(parts: Floats, owner: Owners, count: int) -> Floats:
    """Sums along the last axis."""
    rows = parts.reshape(math.prod(parts.shape[:-1]), -1)
    return np.reshape([np.bincount(owner, row, count) for row in rows], (*parts.shape[:-1], count))


def nodes_between(edges: Floats, degree: int) -> tuple[Floats, Floats]:
    """A fixed rule's nodes and weights, along the last axis of sorted edges."""
    nodes, weights = _plain_rule(degree)
    half, shape = np.diff(edges)[..., None] / 2, (*edges.shape[:-1], (edges.shape[-1] - 1) * degree)
    return (edges[..., :-1, None] + half * (1 + nodes)).reshape(shape), (half * weights).reshape(shape)


@cache
def _plain_rule(degree: int) -> Floats:
    return np.array(gauss_legendre(degree, 80), dtype=float)


def integrate(
    integrands: Callable[[Floats, Owners], Any], edges: Floats, tolerance: float = 3e-14, block: int = 400
) -> tuple[Floats, Floats]:
    """The values and their errors, by integrand and row. It is called on a row of nodes for each of `block` panels."""
    panels, (nodes, weights), totals = Panels.between(edges), rule(checked=True), None
    for round in range(_ROUNDS):
        centre, half = (panels.upper + panels.lower) / 2, (panels.upper - panels.lower) / 2
        parts = []
        for own in (slice(start, start + block) for start in range(0, len(half), block)):
            check_deadline()
            values = np.asarray(integrands(centre[own, None] + half[own, None] * nodes, panels.owner[own]))
            parts.append([*np.moveaxis(values @ weights, -1, 0), np.abs(values) @ weights[:, 0]])
        value, gap, size = np.concatenate(parts, axis=-1) * half
        totals = np.zeros((3, len(value), len(edges))) if totals is None else totals
        whole = (totals[2] + by_owner(size, panels.owner, len(edges)))[:, panels.owner]
        is_rough = (np.abs(gap) > tolerance * whole + _TINY).any(axis=0) & (round < _ROUNDS - 1)
        is_rough &= np.bincount(panels.owner, is_rough, len(edges))[panels.owner] <= _MOST_ACTIVE
        totals += by_owner(np.array([value, np.abs(gap), size])[..., ~is_rough], panels.owner[~is_rough], len(edges))
        if not (panels := panels.where(is_rough).split(2)).owner.size:
            break
    assert totals is not None
    return totals[0], totals[1] + 32 * UNIT * totals[2] + _TINY
