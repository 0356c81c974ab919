"""The training error of softmax regression for K classes that need not be alike, by integrals over the fitted scores.

This is the limit of that error as the samples and the features grow in proportion, for Gaussian classes with the noise
level σ. Classes are "alike" if they are exchangeable. Here they may differ in their probabilities and their means. In
the limit, a training sample's K fitted scores s are the prox of the softmax loss at a normal *input* ω, which has the
law of a test sample's scores. So ω = s - σ²V·g(s), where g is the loss's negative gradient and the matrix σ²V is the
prox's step. The input is explicit in s, so no prox need be solved. With the loss's Hessian L, the fitted scores have
the density

    p(s) = (the normal density of ω, at s - σ²V·g(s)) · |det(I + σ²V·L(s))|.

A class j wins where its K - 1 *leads* s_j - s_a over the other classes are all positive. That cone of scores is an
orthant in the leads. The density is smooth there, and a Gauss-Legendre rule is laid over a box that contains all but a
negligible part of its mass. The error is the sum of these integrals over all true classes and wrong winners, each
weighted by the true class's probability.

`fit` has the solution of the limit's equations: the matrices m, q and V, and the intercepts. In a given class, ω has
that class's column of m plus the intercepts as its mean, and the covariance σ²q. `shares` has the class probabilities,
and `basis` an orthonormal basis of the K - 1 scores that sum to 0, as columns. The `Level` says how fine the rule is.
"""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from itertools import permutations
from typing import Any

import numpy as np
from scipy.special import logsumexp
from sympy import Expr

from derive.classes import symbols as k
from derive.classes.equations import INPUT, INPUT_AT_PROX, INPUT_JACOBIAN
from numerics.classes.algebra import evaluate
from numerics.classes.fixed_point import Level
from numerics.classes.unlike import at_scores
from numerics.quadrature.panels import nodes_between
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline

LogDensity = Callable[[Floats], Floats]

# By level: the nodes along an axis for one, two and three axes, and the logarithm of what is negligible.
_DEGREES = {Level.FINE: (80, 72, 48), Level.FINER: (96, 84, 56)}
_NEGLIGIBLE = {Level.FINE: -30.0, Level.FINER: -34.0}
# The search for the box: its nodes along each axis, its rounds, and the deviations that its first box covers.
_SEARCH_DEGREE = 20
_MOST_SEARCHES = 60
_REACH = 12


def log_training_error(fit: Mapping[Expr, Any], shares: Floats, basis: Floats, level: Level) -> float:
    """The logarithm of the probability that another class's fitted score beats a sample's own."""
    deviation = np.sqrt(np.linalg.norm(evaluate(INPUT.variance, fit), 2))
    step = np.linalg.norm(evaluate(INPUT.scale, fit), 2)
    farthest = 4 * (np.linalg.norm(fit[k.m] + fit[k.BIAS]) + step + _REACH * deviation)
    parts = []
    for label, winner in permutations(range(len(shares)), 2):
        to_leads = np.delete(basis[winner] - basis, winner, axis=0)
        density = partial(_log_density, fit, label, basis, np.linalg.inv(to_leads))
        box = _box_with_mass(density, np.tile([0, farthest], (len(to_leads), 1)), _NEGLIGIBLE[level])
        nodes, weights = nodes_between(box, _DEGREES[level][len(box) - 1])
        parts.append(logsumexp(_on_grid(density, nodes), b=shares[label] * reduce(np.multiply.outer, weights)))
    return float(logsumexp(parts))


def _log_density(fit: Mapping[Expr, Any], label: int, basis: Floats, to_scores: Floats, leads: Floats) -> Floats:
    """The logarithm of the density of the leads, which are the rows, among the fitted samples of one class."""
    scores = to_scores @ leads[..., None]
    loss = at_scores(scores, label, basis)
    known = {**fit, k.LABEL: np.eye(len(basis))[:, [label]], k.SCORES: scores, k.g: loss.force, k.L: loss.hessian}
    whitening = np.linalg.inv(np.linalg.cholesky(evaluate(INPUT.variance, known)))
    normals = whitening @ (evaluate(INPUT_AT_PROX, known) - evaluate(INPUT.mean, known))
    volume = np.linalg.det(evaluate(INPUT_JACOBIAN, known)) * np.linalg.det(whitening @ to_scores / np.sqrt(2 * np.pi))
    return np.asarray(np.log(np.abs(volume)) - (normals**2).sum(axis=(1, 2)) / 2)


def _on_grid(density: LogDensity, nodes: Floats) -> Floats:
    """The values on the product of the rows of `nodes`, with an axis for each row."""
    check_deadline()
    grid = np.stack(np.meshgrid(*nodes, indexing="ij"), axis=-1)
    return density(grid.reshape(-1, len(nodes))).reshape(grid.shape[:-1])


def _box_with_mass(density: LogDensity, box: Floats, negligible: float) -> Floats:
    """The `box`, shrunk or widened to just contain the region where the log density is not negligible.

    A box has a row of two ends for each axis. A value counts if it is at least the greatest value plus `negligible`.
    """
    for _ in range(_MOST_SEARCHES):
        inner_nodes, _ = nodes_between(box, _SEARCH_DEGREE)
        nodes = np.sort(np.hstack([box, inner_nodes]))
        values = _on_grid(density, nodes)
        counting = np.argwhere(values >= values.max() + negligible)
        if not counting.size:
            break
        first = counting.min(axis=0)
        last = counting.max(axis=0)
        # The mass may go on beyond an end of the box, unless that end is the orthant's own edge.
        is_cut_short = (last == nodes.shape[1] - 1) | ((first == 0) & (box[:, 0] > 0))
        # A peak that few nodes meet may lie beyond the next node, along a ridge.
        is_resolved = (last - first).min() >= _SEARCH_DEGREE // 2
        margin = 1 if is_resolved else 3
        ends = np.clip(np.column_stack([first - margin, last + margin]), 0, nodes.shape[1] - 1)
        if is_cut_short.any():
            widths = np.where(is_cut_short[:, None], np.diff(box), 0)
            box = np.maximum(box + widths * np.array([-0.5, 0.5]), 0)
        else:
            box = np.take_along_axis(nodes, ends, axis=1)
            if is_resolved:
                return box
    raise Unsettled("the training samples that are missed were not located; a larger penalty makes it easier")
