"""Units that correlate with a residual. Finding the best direction is hard, so only likely ones are tried.

The search only proposes, so it works in float32 and on a grid. The fit then weighs each proposal exactly.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from numerics.support.float64 import Floats

Singles = NDArray[np.float32]

_LEVELS = 128
_BLOCK_ENTRIES = 2**16
_MOST_PAIRED, _PAIRS = 300, 12
_NEW_COORDINATES = 3
_STRIDES = (0.25, 1.0)


class Scored(NamedTuple):
    """For each direction: the sign to give it, its best threshold, and Σ residual·unit there."""

    sides: Floats
    thresholds: Floats
    pulls: Floats


def scored(directions: Floats | None, inputs: Singles, residuals: Floats, power: int) -> Scored:
    """`inputs` has a row for each coordinate. With no `directions`, the coordinates themselves are scored."""
    if directions is not None:
        used = np.flatnonzero(directions.any(axis=0))
        inputs = inputs[used]
        directions = directions[:, used]
    count = len(inputs if directions is None else directions)
    step = min(max(_BLOCK_ENTRIES // len(residuals), 4), count)
    repeated = np.tile(residuals, step)
    blocks = []
    for start in range(0, count, step):
        rows = slice(start, start + step)
        positions = inputs[rows] if directions is None else directions[rows].astype(np.float32) @ inputs
        blocks.append(_on_grid(positions, repeated))
    lowest, spacing, sums = map(np.concatenate, zip(*blocks, strict=True))
    return _best_thresholds(lowest, spacing, sums, power)


def _on_grid(positions: Singles, repeated_residuals: Floats) -> tuple[Singles, Singles, Singles]:
    """For each row of positions, an even grid's start and spacing, and the sum of the residuals nearest each level."""
    count = len(positions)
    lowest = positions.min(axis=1, keepdims=True)
    spacing = np.maximum(positions.max(axis=1, keepdims=True) - lowest, 1e-6) / (_LEVELS - 1)
    levels = positions - lowest
    levels *= 1 / spacing
    levels += _LEVELS * np.arange(count, dtype=np.float32)[:, None] + 0.5
    sums = np.bincount(levels.astype(np.intp).ravel(), repeated_residuals[: levels.size], count * _LEVELS)
    return lowest, spacing, sums.reshape(count, _LEVELS).astype(np.float32)


@cache
def _ramps(power: int) -> Singles:
    """Column k holds the values on the grid of a unit that starts at level k."""
    levels = np.arange(_LEVELS, dtype=np.float32)
    return np.asarray(np.maximum(levels[:, None] - levels, 0) ** power, np.float32)


def _best_thresholds(lowest: Singles, spacing: Singles, sums: Singles, power: int) -> Scored:
    grid = lowest + spacing * np.arange(_LEVELS, dtype=np.float32)
    # A negative threshold is a positive one of the opposite direction, whose unit is live on the other side.
    pulls = np.where(grid >= 0, sums @ _ramps(power), sums @ _ramps(power).T)
    pulls[np.abs(grid) > 1] = 0
    best = np.arange(len(grid)), np.abs(pulls).argmax(axis=1)
    places = grid[best].astype(np.float64)
    sizes = pulls[best] * spacing.ravel().astype(np.float64) ** power
    return Scored(np.where(places >= 0, 1.0, -1.0), np.minimum(np.abs(places), 1), sizes)


def paired(inputs: Singles, residuals: Floats, order: Floats) -> Floats:
    """Sums and differences of the coordinates whose products correlate most. `order` ranks the coordinates."""
    chosen = np.argsort(-order)[:_MOST_PAIRED]
    centred = inputs[chosen]
    centred -= centred.mean(axis=1, keepdims=True)
    products = np.abs(np.triu((centred * residuals.astype(np.float32)) @ centred.T, 1))
    count = min(_PAIRS, int(np.count_nonzero(products)))
    first, second = np.unravel_index(np.argsort(-products, axis=None)[:count], products.shape)
    directions = np.zeros((2, count, len(inputs)))
    directions[:, np.arange(count), chosen[first]] = 0.5
    directions[:, np.arange(count), chosen[second]] = [[0.5], [-0.5]]
    return directions.reshape(-1, len(inputs))


def neighbours(parents: Floats, gradients: Singles, generator: np.random.Generator) -> Floats:
    """Directions next to those of some units. A gradient is that of a unit's correlation, in its direction."""
    found = [parents]
    rows = np.arange(len(parents))
    largest = np.abs(parents).max(axis=1)
    for axes in np.argsort(-np.abs(gradients) * (parents == 0), axis=1)[:, :_NEW_COORDINATES].T:
        for stride in _STRIDES:
            moved = parents.copy()
            steps = stride * largest * generator.uniform(0.7, 1.3, len(rows))
            moved[rows, axes] += np.sign(gradients[rows, axes]) * steps
            found.append(moved)
    filled = parents.nonzero()
    for stride in _STRIDES:
        stretched = parents.copy()
        stretched[filled] *= np.exp(stride * generator.standard_normal(len(filled[0])))
        flipped = parents.copy()
        flipped[filled] *= np.where(generator.random(len(filled[0])) < 0.3, -1, 1)
        found += [stretched, flipped]
    weakest = np.where(parents != 0, np.abs(parents), np.inf).argmin(axis=1)
    found.append(parents * (np.arange(parents.shape[1]) != weakest[:, None]))
    directions = np.vstack(found)
    lengths = np.abs(directions).sum(axis=1)
    return np.asarray(directions[lengths > 0] / lengths[lengths > 0, None])


def distinct(directions: Floats) -> Floats:
    """Each line once, since a direction is scored together with its opposite."""
    fingerprints = np.abs(directions @ np.sin(np.arange(1.0, directions.shape[1] + 1) ** 2)).round(12)
    return directions[np.unique(fingerprints, return_index=True)[1]]
