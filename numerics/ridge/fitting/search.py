"""Proposing new units for a network that is being fitted to data: those that correlate with its residuals.

The network is f(x) = constant + Σ b·(a·x - t)₊ᵏ on the cube [-1, 1]^d. Each term is a unit, with the direction a of
‖a‖₁ = 1, the threshold t in [0, 1], and the power k = 1 or 2. `Lasso` fits it with a penalty on the coefficients b, and
adds units as it goes. A unit's "pull" is Σ residual·unit over the rows of the data, where a residual is the negative
slope of the row's weighted loss. So the pull is the rate at which the loss falls as its b grows from 0, and a large
|pull| marks a unit that is worth adding.

Finding the best direction is hard, so only likely ones are tried: single coordinates, pairs of them (`paired`), and
directions near those of the present units (`neighbours`). For each direction, `scored` bins the rows by a·x on an even
grid, and finds the threshold with the largest |pull|.

The search only proposes, so it works in float32. `Lasso` then weighs each proposal exactly.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from numerics.support.float64 import Floats

Singles = NDArray[np.float32]

# The levels of the grid, which are the thresholds that are tried.
_LEVELS = 128
# Directions are scored in blocks of about this many values, which fit in the processor's cache.
_BLOCK_ENTRIES = 2**16
# So many coordinates are tried in pairs, and so many pairs are kept.
_MOST_PAIRED = 300
_PAIRS = 12
# A present direction is tried with each of so many new coordinates, and with steps of these relative lengths.
_NEW_COORDINATES = 3
_STRIDES = (0.25, 1.0)


class Scored(NamedTuple):
    """For each direction: the sign to give it, its best threshold, and Σ residual·unit there."""

    sides: Floats
    thresholds: Floats
    pulls: Floats


def scored(directions: Floats | None, inputs: Singles, residuals: Floats, power: int) -> Scored:
    """The best threshold for each row of `directions`, or for each coordinate if that is None.

    `inputs` has a row for each coordinate.
    """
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
        if directions is None:
            positions = inputs[rows]
        else:
            positions = directions[rows].astype(np.float32) @ inputs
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
    # Each row gets bins of its own, so that one bincount serves all. Adding 0.5 rounds to the nearest level.
    levels += _LEVELS * np.arange(count, dtype=np.float32)[:, None] + 0.5
    sums = np.bincount(levels.astype(np.intp).ravel(), repeated_residuals[: levels.size], count * _LEVELS)
    return lowest, spacing, sums.reshape(count, _LEVELS).astype(np.float32)


@cache
def _ramps(power: int) -> Singles:
    """Column k holds the values on the grid of a unit that starts at level k."""
    levels = np.arange(_LEVELS, dtype=np.float32)
    return np.asarray(np.maximum(levels[:, None] - levels, 0) ** power, np.float32)


def _best_thresholds(lowest: Singles, spacing: Singles, sums: Singles, power: int) -> Scored:
    """The level with the largest |pull| in each row of `_on_grid`'s results."""
    grid = lowest + spacing * np.arange(_LEVELS, dtype=np.float32)
    # A negative threshold is a positive one of the opposite direction, whose unit is nonzero on the other side.
    pulls = np.where(grid >= 0, sums @ _ramps(power), sums @ _ramps(power).T)
    pulls[np.abs(grid) > 1] = 0  # a threshold may not exceed 1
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
    """Directions near the `parents`, each with ‖a‖₁ = 1. `gradients` has the gradient in a of each parent's pull."""
    found = [parents]
    rows = np.arange(len(parents))
    largest = np.abs(parents).max(axis=1)
    # Add one of the unused coordinates with the steepest gradients.
    for axes in np.argsort(-np.abs(gradients) * (parents == 0), axis=1)[:, :_NEW_COORDINATES].T:
        for stride in _STRIDES:
            moved = parents.copy()
            steps = stride * largest * generator.uniform(0.7, 1.3, len(rows))
            moved[rows, axes] += np.sign(gradients[rows, axes]) * steps
            found.append(moved)
    # Stretch the entries at random, or flip some of their signs.
    filled = parents.nonzero()
    entries = np.count_nonzero(parents)
    for stride in _STRIDES:
        stretched = parents.copy()
        stretched[filled] *= np.exp(stride * generator.standard_normal(entries))
        flipped = parents.copy()
        flipped[filled] *= np.where(generator.random(entries) < 0.3, -1, 1)
        found += [stretched, flipped]
    # Drop the weakest coordinate.
    weakest = np.where(parents != 0, np.abs(parents), np.inf).argmin(axis=1)
    found.append(parents * (np.arange(parents.shape[1]) != weakest[:, None]))
    directions = np.vstack(found)
    lengths = np.abs(directions).sum(axis=1)
    return np.asarray(directions[lengths > 0] / lengths[lengths > 0, None])


def distinct(directions: Floats) -> Floats:
    """The directions without repeats or opposites, since a direction is scored together with its opposite."""
    irregular = np.sin(np.arange(1.0, directions.shape[1] + 1) ** 2)  # tells rows apart by one inner product
    fingerprints = np.abs(directions @ irregular).round(12)
    _, first_places = np.unique(fingerprints, return_index=True)
    return directions[first_places]
