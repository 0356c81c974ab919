"""A network's error, estimated by sampling the cube."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from numerics.ridge.coefficients import Coefficients
from numerics.ridge.spectra.laws import quasi_random_points
from numerics.support.float64 import Floats
from numerics.support.progress import with_progress

_REPLICATES = 8
_WORK = 6e7
_ENTRIES = 2_000_000
_CLIMBERS, _CLIMBS = 24, 60


class Errors(NamedTuple):
    """The sup is the error at `worst_point`, so the true one can only be larger."""

    l2: float
    l2_stderr: float
    sup: float
    worst_point: Floats


def estimate_errors(target: Callable[[Floats], Floats], network: Coefficients) -> Errors:
    """The points do not depend on the network's seed."""
    generator, dimension = np.random.default_rng(1607), network.dimension

    def error(points: Floats) -> Floats:
        return np.abs(target(points) - network.values(points))

    affordable = _WORK / (_REPLICATES * (len(network.outer) + network.inner.nnz / 4 + 2 * dimension))
    exponent = int(np.clip(math.log2(affordable), 9, 13))
    block = min(exponent, max(int(math.log2(_ENTRIES / dimension)), 0))
    squares = []
    leaders: list[Floats] = []
    for _ in with_progress("error samples", range(_REPLICATES * 2 ** (exponent - block))):
        points = 2 * quasi_random_points(dimension, block, generator) - 1
        sizes = error(points)
        squares.append(np.mean(sizes**2))
        leaders = _leaders(
            error, leaders, points[np.argsort(sizes)[-3:]], np.sign(points[:64]), np.clip(2 * points[:64], -1, 1)
        )
    l2 = math.sqrt(np.mean(squares))
    stderr = float(np.std(squares, ddof=1)) / math.sqrt(len(squares)) / (2 * l2) if l2 else 0.0
    worst = _climb(error, np.array(leaders), generator)
    return Errors(l2, stderr, float(error(worst[None])[0]), worst)


def largest_size(function: Callable[[Floats], Floats], points: Floats, generator: np.random.Generator) -> float:
    """The largest absolute value that is found by climbing from the best of some points."""

    def size(at: Floats) -> Floats:
        return np.abs(function(at))

    return float(size(_climb(size, np.array(_leaders(size, [], points)), generator)[None])[0])


def _leaders(error: Callable[[Floats], Floats], leaders: list[Floats], *candidates: Floats) -> list[Floats]:
    """The worst points so far. Corners and faces are tried too, since the error tends to grow outwards."""
    points = np.vstack([*leaders, *candidates])
    kept = min(_CLIMBERS, max(_ENTRIES // (8 * points.shape[1]), 1))
    return list(points[np.argsort(error(points))[-kept:]])


def _climb(error: Callable[[Floats], Floats], points: Floats, generator: np.random.Generator) -> Floats:
    """Random steps of shrinking length, kept where they go uphill."""
    heights = error(points)
    for stride in np.geomspace(0.5, 1e-4, _CLIMBS):
        for _ in range(4 if points.shape[1] <= 16 else 1):
            moves = stride * generator.standard_normal(points.shape) * (generator.random(points.shape) < 0.6)
            trial = np.clip(points + moves, -1, 1)
            found = error(trial)
            better = found > heights
            points[better], heights[better] = trial[better], found[better]
    return np.asarray(points[np.argmax(heights)])
