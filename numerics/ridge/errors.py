"""Estimates of a network's error |target - network| on the cube [-1, 1]^d, by sampling.

The network is a polynomial plus Σ outer·activation(inner·x - threshold), built to approximate the target function.
These estimates are printed with it, beside the theoretical bounds on its error.

The L2 error is the root mean square under the uniform law. It is taken over several independently scrambled sets of
Sobol points (replicates), whose spread gives its standard error. The sup error is sought by random hill climbing from
the worst points. It is not proved, but its worst point is where the proof in `sup_norm` starts.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from numerics.ridge.coefficients import Coefficients
from numerics.ridge.spectra.laws import quasi_random_points
from numerics.support.float64 import Floats
from numerics.support.progress import with_progress

# A fixed seed, so that different networks are compared at the same points.
_SEED = 1607
_REPLICATES = 8
# The number of points is chosen so that evaluating the network takes about this many operations. Like the other
# constants here it is a tuned value, which trades time against the accuracy of the estimates.
_WORK = 6e7
# The most coordinates, over all points, that are held at once.
_ENTRIES = 2_000_000
# Hill climbing moves _CLIMBERS points, with _CLIMBS different lengths of step.
_CLIMBERS = 24
_CLIMBS = 60


class Errors(NamedTuple):
    """The estimated errors. `sup` is the error at `worst_point`, so the true sup error can only be larger."""

    l2: float
    l2_stderr: float
    sup: float
    worst_point: Floats


def estimate_errors(target: Callable[[Floats], Floats], network: Coefficients) -> Errors:
    """The network's L2 and sup errors. `target` gives its values at rows of points."""
    generator = np.random.default_rng(_SEED)
    dimension = network.dimension

    def error(points: Floats) -> Floats:
        return np.abs(target(points) - network.values(points))

    # The points that one replicate can afford. The bracket is a rough cost of one point.
    affordable = _WORK / (_REPLICATES * (len(network.outer) + network.inner.nnz / 4 + 2 * dimension))
    # A replicate has 2^exponent points, which are taken 2^block at a time.
    exponent = int(np.clip(math.log2(affordable), 9, 13))
    block = min(exponent, max(int(math.log2(_ENTRIES / dimension)), 0))
    squares = []
    leaders: list[Floats] = []
    for _ in with_progress("error samples", range(_REPLICATES * 2 ** (exponent - block))):
        points = 2 * quasi_random_points(dimension, block, generator) - 1
        sizes = error(points)
        squares.append(np.mean(sizes**2))
        worst_sampled = points[np.argsort(sizes)[-3:]]
        # The error tends to grow outwards, so some corners and points of the faces are tried too.
        corners = np.sign(points[:64])
        pushed_outwards = np.clip(2 * points[:64], -1, 1)
        leaders = _leaders(error, leaders, worst_sampled, corners, pushed_outwards)
    l2 = math.sqrt(np.mean(squares))
    stderr = 0.0
    if l2:  # by the delta method, from the standard error of the mean square
        stderr = float(np.std(squares, ddof=1)) / math.sqrt(len(squares)) / (2 * l2)
    worst = _climb(error, np.array(leaders), generator)
    return Errors(l2, stderr, float(error(worst[None])[0]), worst)


def largest_size(function: Callable[[Floats], Floats], points: Floats, generator: np.random.Generator) -> float:
    """The largest absolute value that is found by climbing from the best of some points."""

    def size(at: Floats) -> Floats:
        return np.abs(function(at))

    starts = np.array(_leaders(size, [], points))
    highest = _climb(size, starts, generator)
    return float(size(highest[None])[0])


def _leaders(error: Callable[[Floats], Floats], leaders: list[Floats], *candidates: Floats) -> list[Floats]:
    """The points with the largest errors, among the leaders so far and some rows of candidates."""
    points = np.vstack([*leaders, *candidates])
    kept = min(_CLIMBERS, max(_ENTRIES // (8 * points.shape[1]), 1))
    return list(points[np.argsort(error(points))[-kept:]])


def _climb(error: Callable[[Floats], Floats], points: Floats, generator: np.random.Generator) -> Floats:
    """The highest point reached by random steps of shrinking length, kept where they go uphill. It moves `points`."""
    heights = error(points)
    for stride in np.geomspace(0.5, 1e-4, _CLIMBS):
        for _ in range(4 if points.shape[1] <= 16 else 1):
            # Each coordinate moves with the probability 0.6, so that a point can also slide along a face of the cube.
            moves = stride * generator.standard_normal(points.shape) * (generator.random(points.shape) < 0.6)
            trial = np.clip(points + moves, -1, 1)
            found = error(trial)
            better = found > heights
            points[better] = trial[better]
            heights[better] = found[better]
    return np.asarray(points[np.argmax(heights)])
