"""Decides whether a target is a sum of given vectors with shares in [0, 1], and finds the evidence either way.

Both changes of phase of an SVM are such questions. By Farkas's lemma, exactly one of these exists:

- *shares* u_i in [0, 1] with Σ u_i·a_i = target, which *balance* the vectors a_i;
- a *direction* d with Σ max(0, -a_i·d) < -target·d.

For the target 0, the shares may not all be 0, and the direction must have every a_i·d > 0 (Gordan's theorem). If a_i is
a sample's features times its label, that direction separates the classes.

Newton's method on the smooth cost Σ log(1 + exp(-a_i·d)) + target·d finds whichever exists. At a minimum the gradient
vanishes, so u_i = sigmoid(-a_i·d) are such shares. If there is no minimum, d runs off along such a direction. Long
before either, an iterate or its step is evidence enough, and an answer is given only when that has been checked.
"""

import numpy as np
from scipy import linalg
from scipy.special import expit

from numerics.simulation.memory import FLOAT_BYTES
from numerics.simulation.normal_equations import GramFactor
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline

# These are chosen values.
_MOST_STEPS = 200
_MOST_HALVINGS = 50
_TOLERANCE = 1e-9  # of the balance, relative to the size of its terms
_ROUNDING = 1e-12  # a score or a dimension that is so small, relatively, may be the rounding of 0


def unbalanced_direction(vectors: Floats, target: Floats) -> Floats | None:
    """A direction that shows that no shares balance the rows of `vectors`, or None if some do."""
    count, dimension = vectors.shape
    if dimension <= count + 1:
        return _by_newton(vectors, target)
    # Only the span of the vectors and the target matters, and in a basis of it the factorisations are smaller.
    basis, triangle, order = linalg.qr(np.vstack([vectors, target]).T, overwrite_a=True, mode="economic", pivoting=True)
    rank = max(int(np.sum(np.abs(triangle.diagonal()) > _ROUNDING * abs(triangle[0, 0]))), 1)
    coordinates = triangle[:rank, np.argsort(order)].T
    direction = _by_newton(coordinates[:-1], coordinates[-1])
    return None if direction is None else basis[:, :rank] @ direction


def bytes_to_balance(count: int, dimension: int) -> float:
    """The memory of the search: the vectors, a copy, and a few squares of the lesser size."""
    squares = 2 if dimension <= count else 4
    return FLOAT_BYTES * (2 * count * dimension + squares * min(count, dimension) ** 2)


def _by_newton(vectors: Floats, target: Floats) -> Floats | None:
    sizes = np.sqrt(np.einsum("ij,ij->j", vectors, vectors) / len(vectors))

    def cost(direction: Floats, scores: Floats) -> float:
        return float(np.logaddexp(0, -scores).sum() + target @ direction)

    direction = np.zeros(len(target))
    scores = np.zeros(len(vectors))
    for _ in range(_MOST_STEPS):
        check_deadline()
        shares = expit(-scores)
        curvatures = shares * expit(scores)
        step = GramFactor(vectors, curvatures, 0.0).solve(shares @ vectors - target)
        moves = vectors @ step
        # To first order, the step changes the shares into ones that balance exactly. They may leave [0, 1], though.
        stepped = np.clip(shares - curvatures * moves, 0, 1)
        if stepped.any() and np.all(np.abs(stepped @ vectors - target) <= _TOLERANCE * stepped.sum() * sizes):
            return None
        before = cost(direction, scores)
        for _ in range(_MOST_HALVINGS):
            if cost(direction + step, scores + moves) <= before:
                break
            step /= 2
            moves /= 2
        direction = direction + step
        scores = vectors @ direction
        sure_scores = scores - _ROUNDING * np.linalg.norm(direction) * np.linalg.norm(sizes)
        gain = -(target @ direction)
        if (sure_scores.min() > 0 and gain >= 0) or np.maximum(0, -sure_scores).sum() < gain:
            return direction
    raise Unsettled("a sampled data set is too near its change of phase to tell its side; try another seed")
