"""Softmax's means for any classes, by the trapezoid rule over the K - 1 scores that sum to 0."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import log_softmax
from sympy import Expr

from derive.classes import equations as k
from derive.problems import symbols as s
from numerics.classes.algebra import evaluate, in_turn
from numerics.classes.fixed_point import Level
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline

# By level: the longest step in deviations and in scores, and the reach in deviations.
_RULES = {Level.ROUGH: (1.2, 1.3, 5.2), Level.FINE: (0.78, 0.5, 7.6), Level.FINER: (0.7, 0.44, 8.1)}
_MOST_NODES, _PROX_STEPS = 3e6, 100


def _nodes(covariance: Floats, level: Level) -> tuple[Floats, Floats]:
    """Columns of centred scores, with their weights. The steps are rounded, so that a small change keeps the grid."""
    (longest, in_scores, reach), factor = _RULES[level], np.linalg.cholesky(covariance)
    steps = 1.05 ** -np.ceil(np.log(np.hypot(1 / longest, np.linalg.norm(factor, axis=0) / in_scores)) / np.log(1.05))
    if not np.prod(2 * reach / steps) < _MOST_NODES:
        raise Unsettled("the scores spread too far for the quadrature; a larger penalty makes it easier")
    lines = [step * np.arange(-(count := int(reach / step)), count + 1) for step in steps]
    grid = np.stack(np.meshgrid(*lines), axis=-1).reshape(-1, len(lines))
    grid = grid[(grid**2).sum(axis=1) < reach**2]
    weights = np.exp(-(grid**2).sum(axis=1) / 2)
    return (grid @ factor.T)[..., None], weights / weights.sum()


def _at_prox(scores: Floats, step: Floats, label: int, basis: Floats) -> dict[Expr, Floats]:
    """The force and the Hessian at the z with z = scores + step·g(z), by Newton's method with halved steps."""
    unit, metric = np.eye(len(basis)), np.linalg.inv(step)

    def at(z: Floats, start: Floats) -> tuple[Floats, Floats, Floats]:
        logarithms = log_softmax(basis @ z, axis=1)
        chances, moved = np.exp(logarithms), z - start
        found = in_turn(k.SOFTMAX, {k.LABEL: unit[:, [label]], k.P: chances, k.DIAGONAL_P: chances * unit})
        cost = (moved * (metric @ moved)).sum(axis=(1, 2)) / 2 - logarithms[:, label, 0]
        return basis.T @ found[k.g], basis.T @ found[k.L] @ basis, cost

    z, rows, length = scores.copy(), np.arange(len(scores)), np.ones((len(scores), 1, 1))
    force, hessian, cost = at(z, scores)
    for _ in range(_PROX_STEPS):
        check_deadline()
        move = np.linalg.solve(metric + hessian[rows], pull := force[rows] - metric @ (z[rows] - scores[rows]))
        tried = at(moved := z[rows] + length[rows] * move, scores[rows])
        promised = (length[rows] * move * pull).sum(axis=(1, 2))
        is_better = tried[2] <= cost[rows] - promised / 4 + 1e-13 * (1 + cost[rows])
        for whole, part in zip((z, force, hessian, cost), (moved, *tried), strict=True):
            whole[rows[is_better]] = part[is_better]
        length[rows] = np.where(is_better[:, None, None], np.minimum(2 * length[rows], 1), length[rows] / 3)
        if not (rows := rows[~is_better | (np.abs(move).max(axis=(1, 2)) > 1e-8)]).size:
            return {k.g: force, k.L: hessian}
    raise Unsettled("the prox of the scores was not found; a larger penalty makes it easier")


def multipliers(known: Mapping[Expr, Any], shares: Floats, basis: Floats, level: Level) -> dict[Expr, Floats]:
    """From the overlaps and the intercept, all in a basis of the scores that sum to 0."""
    noise = known[s.sigma] ** 2
    scores, weights = _nodes(noise * known[k.q], level)
    means: dict[Expr, list[Floats]] = {name: [] for name in k.OVER_SAMPLES}
    for label, share in enumerate(shares):
        fitted = _at_prox(scores + known[k.m][:, [label]] + known[k.BIAS], noise * known[k.V], label, basis)
        for name, body in k.OVER_SAMPLES.items():
            means[name].append(share * np.tensordot(weights, evaluate(body, {**known, **fitted}), 1))
    return {name: np.hstack(parts) if name == k.m_hat else np.sum(parts, axis=0) for name, parts in means.items()}
