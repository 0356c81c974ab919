"""Coordinates for the K scores of a softmax classifier, in which its equations keep their digits at any penalty.

The loss does not see the scores' mean, so K - 1 coordinates describe them. They are the differences of the scores along
the edges of a tree that joins the classes.

The choice matters when the penalty λ is small. The matrix V of the equations says how far fitting a sample moves its
scores. It is of the size 1/λ for the difference of two classes that the fit separates, and of the size 1 for two that
overlap. In a basis that mixes the two kinds, the small entries are lost beside the large ones. So the tree is the
spanning tree with the least V along its edges, which joins overlapping classes directly, and its edges are sorted by V.
A change from one tree to another has entries 0 and ±1, and so adds no rounding of its own.

A *fit* has V, the mean m·e_k + intercept of a test sample's scores in class k, and their covariance σ²q.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from derive.classes import symbols as k
from numerics.classes.algebra import Known
from numerics.support.float64 import Floats


@dataclass(frozen=True)
class Tree:
    """Each of the `edges` is a pair of classes, and its coordinate is the second's score less the first's."""

    edges: tuple[tuple[int, int], ...]

    @classmethod
    def star(cls, count: int) -> "Tree":
        return cls(tuple((0, other) for other in range(1, count)))

    @cached_property
    def from_scores(self) -> Floats:
        identity = np.eye(len(self.edges) + 1)
        return np.array([identity[second] - identity[first] for first, second in self.edges])

    @cached_property
    def to_scores(self) -> Floats:
        """The matrix that gives the scores, with 0 for the first class."""
        return np.vstack([np.zeros(len(self.edges)), np.linalg.inv(self.from_scores[:, 1:])])

    @cached_property
    def metric(self) -> Floats:
        """The squared length of centred scores as a quadratic form. In the penalty it takes the identity's place."""
        return np.asarray(np.linalg.inv(self.from_scores @ self.from_scores.T))

    def to_leads(self, label: int) -> Floats:
        """The matrix that gives the other classes' scores less that of the class `label`."""
        return np.asarray(np.delete(self.to_scores - self.to_scores[label], label, axis=0))

    def best_for(self, fit: Known) -> "Tree":
        """The tree for a fit that is written in this one, by Kruskal's algorithm."""

        def length(pair: tuple[int, int]) -> float:
            path = self.to_scores[pair[1]] - self.to_scores[pair[0]]
            return float(path @ fit[k.V] @ path)

        groups = np.arange(len(self.to_scores))
        edges = []
        for first, second in sorted(combinations(range(len(groups)), 2), key=length):
            if groups[first] != groups[second]:
                edges.append((first, second))
                groups[groups == groups[second]] = groups[first]
        return Tree(tuple(edges))

    def rewritten(self, fit: Known, other: "Tree") -> Known:
        """A fit that is written in this tree, in the `other`."""
        return transformed(fit, other.from_scores @ self.to_scores)


def transformed(fit: Known, change: Floats) -> Known:
    """The overlaps and the intercept, for the coordinates that the matrix `change` gives."""
    vectors = {name: change @ fit[name] for name in (k.m, k.BIAS)}
    return vectors | {name: change @ fit[name] @ change.T for name in (k.q, k.V)}


def packed(fit: Known, sigma: float) -> Floats:
    """A fit as one vector, whose entries all change by about 1 where the fit changes much.

    It has Cholesky's factors of V and q with the logarithms of their diagonals, and then m and the intercept in units
    of the scores' deviations.
    """
    of_v, of_q = (np.linalg.cholesky(fit[name]) for name in (k.V, k.q))
    deviations = sigma * np.diag(of_q)[:, None]
    below = np.tril_indices(len(of_q), -1)
    parts = [np.log(np.diag(of_v) ** 2), (of_v / np.diag(of_v))[below]]
    parts += [np.log(np.diag(of_q) ** 2), np.arcsinh((of_q / np.diag(of_q)[:, None])[below])]
    parts += [np.arcsinh(fit[k.m] / deviations).ravel(), (fit[k.BIAS] / np.hypot(1, deviations)).ravel()]
    return np.concatenate(parts)


def unpacked(x: Floats, size: int, sigma: float) -> Known:
    """The fit from the vector that `packed` makes, for `size` coordinates. q and V are positive definite for any x."""
    is_below = np.tri(size, k=-1, dtype=bool)
    lengths = [size, size * (size - 1) // 2] * 2 + [size * (size + 1)]
    log_v, below_v, log_q, below_q, means, bias = np.split(x, np.cumsum(lengths))
    of_v = np.eye(size)
    of_v[is_below] = below_v
    of_q = np.eye(size)
    of_q[is_below] = np.sinh(below_q)
    of_q *= np.exp(log_q / 2)[:, None]
    deviations = sigma * np.diag(of_q)[:, None]
    return {
        k.V: of_v * np.exp(log_v) @ of_v.T,
        k.q: of_q @ of_q.T,
        k.m: np.sinh(means).reshape(size, -1) * deviations,
        k.BIAS: bias[:, None] * np.hypot(1, deviations),
    }
