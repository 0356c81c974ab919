"""Units that correlate with a residual. Finding the best direction is hard, so only likely ones are tried."""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse

from numerics.support.float64 import Floats

_BINS = 128
_BLOCK_ENTRIES = 2**20
_MOST_PAIRED, _PAIRS = 300, 12
_NEW_COORDINATES = 3
_STRIDES = (0.25, 1.0)


class Scored(NamedTuple):
    """For each direction, which may have been turned round: its best threshold, and mean(residual·unit) there."""

    directions: sparse.csr_array
    thresholds: Floats
    pulls: Floats


def scored(directions: sparse.csr_array, inputs: Floats, residuals: Floats, power: int) -> Scored:
    """`inputs` has a row for each coordinate. The residuals add up to 0."""
    rows = max(_BLOCK_ENTRIES // len(residuals), 1)
    blocks = (directions[start : start + rows] @ inputs for start in range(0, directions.shape[0], rows))
    sides, thresholds, pulls = np.hstack([_best_thresholds(block, residuals, power) for block in blocks])
    return Scored(sparse.csr_array(directions * sides[:, None]), thresholds, pulls)


def _best_thresholds(z: Floats, residuals: Floats, power: int) -> Floats:
    """Among the edges of bins. Σ r·(z - t)ᵏ beyond an edge is a polynomial in t, of sums of r·zʲ over the bins."""
    count, lowest = len(z), z.min(axis=1, keepdims=True)
    width = np.maximum(z.max(axis=1, keepdims=True) - lowest, 1e-12) * (1 + 1e-9) / _BINS
    bins = (((z - lowest) / width).astype(np.intp) + _BINS * np.arange(count)[:, None]).ravel()
    edges, weights = lowest + width * np.arange(_BINS), np.broadcast_to(residuals, z.shape)
    pulls = np.zeros((count, _BINS))
    for j in range(power + 1):
        sums = np.bincount(bins, weights.ravel(), count * _BINS).reshape(count, _BINS)
        before = np.cumsum(sums, axis=1) - sums
        # A negative threshold is a positive one of the opposite direction, whose unit is live on the other side.
        live = np.where(edges >= 0, sums.sum(axis=1, keepdims=True) - before, (-1) ** power * before)
        pulls += math.comb(power, j) * (-edges) ** (power - j) * live
        weights = weights * z if j < power else weights
    best = np.arange(count), np.abs(pulls).argmax(axis=1)
    return np.array([np.where(edges[best] >= 0, 1.0, -1.0), np.abs(edges[best]), pulls[best] / len(residuals)])


def paired(inputs: Floats, residuals: Floats, order: Floats) -> Floats:
    """Sums and differences of the coordinates whose products correlate most. `order` ranks the coordinates."""
    chosen = np.argsort(-order)[:_MOST_PAIRED]
    centred = inputs[chosen] - inputs[chosen].mean(axis=1, keepdims=True)
    products = np.abs(np.triu((centred * residuals) @ centred.T, 1))
    first, second = np.unravel_index(
        np.argsort(-products, axis=None)[: min(_PAIRS, np.count_nonzero(products))], products.shape
    )
    directions, rows = np.zeros((2, len(first), len(inputs))), np.arange(len(first))
    directions[:, rows, chosen[first]], directions[:, rows, chosen[second]] = 0.5, [[0.5], [-0.5]]
    return directions.reshape(-1, len(inputs))


def neighbours(parents: Floats, gradients: Floats, generator: np.random.Generator) -> Floats:
    """Directions next to those of some units. A gradient is that of a unit's correlation, in its direction."""
    found, rows = [parents], np.arange(len(parents))
    for axes in np.argsort(-np.abs(gradients) * (parents == 0), axis=1)[:, :_NEW_COORDINATES].T:
        for stride in _STRIDES:
            found.append(parents.copy())
            found[-1][rows, axes] += (
                np.sign(gradients[rows, axes])
                * stride
                * np.abs(parents).max(axis=1)
                * generator.uniform(0.7, 1.3, len(rows))
            )
    for stride in _STRIDES:
        found.append(parents * np.exp(stride * generator.standard_normal(parents.shape)))
        found.append(parents * np.where(generator.random(parents.shape) < 0.3, -1, 1))
    weakest = np.where(parents != 0, np.abs(parents), np.inf).argmin(axis=1)
    found.append(parents * (np.arange(parents.shape[1]) != weakest[:, None]))
    directions = np.vstack(found)
    lengths = np.abs(directions).sum(axis=1)
    return np.asarray(directions[lengths > 0] / lengths[lengths > 0, None])
