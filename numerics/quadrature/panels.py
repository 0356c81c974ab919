"""Adaptive Gauss-Legendre quadrature in float64 for many integrals at once, each on panels of its own.

A table evaluates the same Gaussian means at thousands of parameter values, where a Python loop over the integrals would
be slow. Each integral is a sum over *panels*, subintervals that each get one Gauss rule. The panels of all the
integrals lie in flat arrays, and each panel's *owner* is the index of its integral. So one array operation evaluates
them all. A panel is *rough* if rules of two orders disagree on it by more than the tolerance, and only rough panels are
halved. The sum of the remaining disagreements estimates the integral's error.

`integrate` does this for any Python function, as the posterior means behind a Bayes-optimal error need. The integrator
of compiled formulas has a loop of its own, and shares the other parts.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import NDArray

from numerics.quadrature.on_balls import gauss_legendre
from numerics.support.float64 import UNIT, Floats
from numerics.support.time_limit import check_deadline

Owners = NDArray[np.intp]

_ROUNDS = 50
_MOST_ACTIVE = 24
"""An integral with more rough panels than this is not converging, and is left with the error that it has."""
_TINY = 1e-305
"""An error that covers what underflow can lose."""
_RULE_BITS = 80


class Panels(NamedTuple):
    """Intervals [lower, upper], each with the index of the integral that owns it."""

    owner: Owners
    lower: Floats
    upper: Floats

    @classmethod
    def between(cls, edges: Floats) -> "Panels":
        """The panels between edges. Each row has one integral's edges, in any order."""
        edges = np.sort(edges, axis=1)
        owner = np.repeat(np.arange(len(edges)), edges.shape[1] - 1)
        return cls(owner, edges[:, :-1].ravel(), edges[:, 1:].ravel()).where(np.diff(edges).ravel() > 0)

    def where(self, chosen: Any) -> "Panels":
        return Panels(self.owner[chosen], self.lower[chosen], self.upper[chosen])

    def edges(self, parts: int) -> Floats:
        """For each panel, a row of the edges that cut it into equal parts."""
        edges = self.lower[:, None] + (self.upper - self.lower)[:, None] * np.linspace(0, 1, parts + 1)
        edges[:, -1] = self.upper
        return edges

    def split(self, parts: int) -> "Panels":
        edges = self.edges(parts)
        return Panels(np.repeat(self.owner, parts), edges[:, :-1].ravel(), edges[:, 1:].ravel())


@cache
def rule(checked: bool) -> tuple[Floats, Floats]:
    """Nodes on [-1, 1], and columns of weights: the first gives the integral, and the others show its error.

    A `checked` integral is compared with a rule of lower order. An unchecked one only steers a Newton step. There it is
    enough that the last two Legendre coefficients are small, since the error is about their square.
    """
    if not checked:
        nodes, weights = _plain_rule(16)
        last_two_polynomials = legendre.legvander(nodes, 15)[:, -2:]
        # The Legendre coefficient of degree n is (n + 1/2)·∫ f·P_n, and n + 1/2 is about 15 for these two.
        return nodes, np.column_stack([weights, weights[:, None] * last_two_polynomials * 15])
    nodes, weights = _plain_rule(22)
    fewer_nodes, fewer_weights = _plain_rule(17)
    integral = np.append(weights, 0 * fewer_nodes)
    gap = np.append(weights, -fewer_weights)
    return np.append(nodes, fewer_nodes), np.column_stack([integral, gap])


def at_points(given: Sequence[Any], points: Any) -> list[Any]:
    """Each given array's entries at some points. A scalar, which all points share, stays as it is."""
    return [value[points] if is_array(value) else value for value in given]


def is_array(value: Any) -> bool:
    """Whether a given value differs from point to point."""
    return isinstance(value, np.ndarray) and value.ndim > 0


def stacked(values: Sequence[Any], shape: tuple[int, ...]) -> Floats:
    """A program's results, each broadcast to a shape, along a new first axis."""
    rows = np.empty((len(values), *shape))
    for index, value in enumerate(values):
        rows[index] = value
    return rows


def flattened(scale: Any, given: Sequence[Any]) -> tuple[tuple[int, ...], Floats, list[Any]]:
    """The shape to which an integral's inputs broadcast, and those inputs with one entry for each point in it."""
    shapes = {value.shape for value in (scale, *given) if is_array(value)}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)

    def flat(value: Any) -> Floats:
        entries = value if is_array(value) and value.shape == shape else np.full(shape, value, dtype=float)
        return np.asarray(entries.ravel())

    return shape, flat(scale), [flat(value) if is_array(value) else value for value in given]


def by_owner(parts: Floats, owner: Owners, count: int) -> Floats:
    """The sums of the panels' parts for each of `count` integrals. The panels are along the last axis."""
    rows = parts.reshape(math.prod(parts.shape[:-1]), -1)
    return np.reshape([np.bincount(owner, row, count) for row in rows], (*parts.shape[:-1], count))


def nodes_between(edges: Floats, degree: int) -> tuple[Floats, Floats]:
    """A fixed rule's nodes and weights, along the last axis of sorted edges."""
    nodes, weights = _plain_rule(degree)
    half = np.diff(edges)[..., None] / 2
    shape = (*edges.shape[:-1], (edges.shape[-1] - 1) * degree)
    return (edges[..., :-1, None] + half * (1 + nodes)).reshape(shape), (half * weights).reshape(shape)


@cache
def _plain_rule(degree: int) -> Floats:
    return np.array(gauss_legendre(degree, _RULE_BITS), dtype=float)


def integrate(
    integrands: Callable[[Floats, Owners], Any], edges: Floats, tolerance: float = 3e-14, block: int = 400
) -> tuple[Floats, Floats]:
    """The integrals and their errors, with a row for each integrand and a column for each row of `edges`.

    `integrands` is called on up to `block` panels at a time, with a row of nodes for each and their owners. It gives
    each integrand's values at those nodes. The `tolerance` is relative to the integral of the integrand's size.
    """
    count = len(edges)
    panels = Panels.between(edges)
    nodes, weights = rule(checked=True)
    totals = None
    for round in range(_ROUNDS):
        centre = (panels.upper + panels.lower) / 2
        half = (panels.upper - panels.lower) / 2
        parts = []
        for start in range(0, len(half), block):
            check_deadline()
            own = slice(start, start + block)
            values = np.asarray(integrands(centre[own, None] + half[own, None] * nodes, panels.owner[own]))
            parts.append([*np.moveaxis(values @ weights, -1, 0), np.abs(values) @ weights[:, 0]])
        # For each integrand and panel: the integral, its gap to the lower rule, and the integral of its size.
        value, gap, size = np.concatenate(parts, axis=-1) * half
        if totals is None:
            totals = np.zeros((3, len(value), count))
        _, _, size_so_far = totals
        whole = (size_so_far + by_owner(size, panels.owner, count))[:, panels.owner]
        is_rough = (np.abs(gap) > tolerance * whole + _TINY).any(axis=0) & (round < _ROUNDS - 1)
        is_rough &= np.bincount(panels.owner, is_rough, count)[panels.owner] <= _MOST_ACTIVE
        totals += by_owner(np.array([value, np.abs(gap), size])[..., ~is_rough], panels.owner[~is_rough], count)
        panels = panels.where(is_rough).split(2)
        if not panels.owner.size:
            break
    assert totals is not None
    integrals, gaps, sizes = totals
    # The error is the gap between the two rules, plus chosen allowances for rounding and for underflow.
    return integrals, gaps + 32 * UNIT * sizes + _TINY
