"""The means over samples in the softmax equations, for K classes that need not be interchangeable ("alike").

The estimator is multinomial logistic regression with a ridge penalty, on K Gaussian classes with the noise level σ.
With δ samples per feature in high dimension, its errors follow from fixed-point equations in three matrices, the
*overlaps*: m gives the mean of a test sample's K scores, q their covariance, and V how far fitting a sample moves its
scores. For interchangeable classes, each matrix would act as a scalar on the vectors that sum to 0. This module
computes the samples' half of the equations in general, at each step of the solver.

In the limit, a training sample of class k has fitted scores s that solve s = ω + step·g(s), so s is the proximal map
(*prox*) of the loss at ω. The *input* ω = m·e_k + intercept + σ·q^½·G has the law of a test sample's scores, with the
label's unit vector e_k and a standard normal vector G. The *force* g is the loss's negative gradient, and the step is
the matrix σ²V. With the loss's Hessian L at s, the equations need the overlaps' Lagrange *multipliers*

    m̂ = δ·E g·e_kᵀ,   q̂ = δσ²·E g·gᵀ,   V̂ = δσ²·E L·(I + σ²V·L)⁻¹.

Adding a constant to all K scores leaves the loss unchanged, so all is written in a `basis` of the vectors that sum to
0, which has K - 1 columns. The means are by the trapezoid rule on a grid in ω, whose fineness is set by the `Level`,
with the prox solved at each node.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_softmax
from sympy import Expr

from derive.classes import symbols as k
from derive.classes.equations import INPUT, stationary_point
from derive.classes.losses import MulticlassLoss, force_and_hessian
from derive.limits.free_energy import MatrixSampleMean
from numerics.classes.algebra import Known, evaluate
from numerics.classes.fixed_point import Level
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline

# Tuned values for each level: the grid's longest step in standard deviations, its longest step in units of the scores,
# and its radius in standard deviations.
_RULES = {Level.ROUGH: (1.2, 1.3, 5.2), Level.FINE: (0.78, 0.5, 7.6), Level.FINER: (0.7, 0.44, 8.1)}
_STEP_RATIO = 1.05
"""Steps are rounded down to powers of this, so that a small change of the fit keeps the grid."""
_MOST_NODES = 3e6
_PROX_STEPS = 100
_PROX_CONVERGED = 1e-8
"""After a Newton step this small, the error is at the level of rounding."""


class AtScores(NamedTuple):
    """The loss of one class with its negative gradient and its Hessian, at a batch of scores."""

    loss: Floats
    force: Floats
    hessian: Floats


def at_scores(scores: Floats, label: int, basis: Floats) -> AtScores:
    """The loss of the class `label` at a batch of scores. Scores, force and Hessian are all written in the `basis`."""
    identity = np.eye(len(basis))
    logarithms = log_softmax(basis @ scores, axis=1)
    chances = np.exp(logarithms)
    known = {k.LABEL: identity[:, [label]], k.P: chances, k.DIAGONAL_P: chances * identity}
    formulas = force_and_hessian(MulticlassLoss.SOFTMAX)
    return AtScores(
        loss=-logarithms[:, label, 0],
        force=basis.T @ evaluate(formulas[k.g], known),
        hessian=basis.T @ evaluate(formulas[k.L], known) @ basis,
    )


def sample_means(fit: Mapping[Expr, Any], shares: Floats, basis: Floats, level: Level) -> Known:
    """The multipliers and the training loss.

    `fit` has the overlaps and the intercept, and `shares` the probabilities of the classes.
    """
    multipliers = stationary_point().multipliers
    offsets, weights = _nodes(evaluate(INPUT.variance, fit), level)
    means: Known = {mean: 0.0 for formula in multipliers.values() for mean in formula.atoms(MatrixSampleMean)}
    loss = 0.0
    for label, share in enumerate(shares):
        known = {**fit, k.LABEL: np.eye(len(shares))[:, [label]]}
        fitted = _at_prox(offsets + evaluate(INPUT.mean, known), evaluate(INPUT.scale, known), label, basis)
        known |= {k.g: fitted.force, k.L: fitted.hessian}
        for mean in means:
            means[mean] += share * np.tensordot(weights, evaluate(mean.args[0], known), 1)
        loss += share * weights @ fitted.loss
    found = {name: evaluate(formula, {**fit, **means}) for name, formula in multipliers.items()}
    return found | {k.TRAINING_LOSS: loss}


def _nodes(covariance: Floats, level: Level) -> tuple[Floats, Floats]:
    """The trapezoid rule for a centred normal vector with this covariance: its nodes as columns, and their weights."""
    in_deviations, in_scores, reach = _RULES[level]
    factor = np.linalg.cholesky(covariance)
    # Nodes per standard deviation along each axis: enough for the normal density, and for the bend of the loss.
    densities = np.hypot(1 / in_deviations, np.linalg.norm(factor, axis=0) / in_scores)
    steps = _STEP_RATIO ** -np.ceil(np.log(densities) / np.log(_STEP_RATIO))
    if not np.prod(2 * reach / steps) < _MOST_NODES:
        raise Unsettled("the scores spread too far for the quadrature; a larger penalty makes it easier")
    lines = [step * np.arange(-int(reach / step), int(reach / step) + 1) for step in steps]
    grid = np.stack(np.meshgrid(*lines), axis=-1).reshape(-1, len(lines))
    grid = grid[(grid**2).sum(axis=1) < reach**2]
    weights = np.exp(-(grid**2).sum(axis=1) / 2)
    return (grid @ factor.T)[..., None], weights / weights.sum()


def _at_prox(inputs: Floats, step: Floats, label: int, basis: Floats) -> AtScores:
    """The loss at the scores s with s = input + step·g(s), for a batch of inputs.

    Those scores minimise the cost loss(s) + (s - input)ᵀ·step⁻¹·(s - input)/2. Newton's method finds them. Each input
    has a step length of its own, which shrinks wherever the cost does not fall by a quarter of what the slope promises.
    """
    metric = np.linalg.inv(step)
    scores = inputs.copy()
    current = at_scores(scores, label, basis)
    cost = current.loss.copy()
    lengths = np.ones((len(inputs), 1, 1))
    rows = np.arange(len(inputs))  # the inputs that have not yet converged
    for _ in range(_PROX_STEPS):
        check_deadline()
        pull = current.force[rows] - metric @ (scores[rows] - inputs[rows])
        move = np.linalg.solve(metric + current.hessian[rows], pull)
        moved = scores[rows] + lengths[rows] * move
        tried = at_scores(moved, label, basis)
        distance = moved - inputs[rows]
        new_cost = tried.loss + (distance * (metric @ distance)).sum(axis=(1, 2)) / 2
        promised = (lengths[rows] * move * pull).sum(axis=(1, 2))
        # The last term lets a step pass whose gain is lost in the rounding of the cost.
        is_better = new_cost <= cost[rows] - promised / 4 + 1e-13 * (1 + cost[rows])
        for whole, part in zip((scores, cost, *current), (moved, new_cost, *tried), strict=True):
            whole[rows[is_better]] = part[is_better]
        lengths[rows] = np.where(is_better[:, None, None], np.minimum(2 * lengths[rows], 1), lengths[rows] / 3)
        rows = rows[~is_better | (np.abs(move).max(axis=(1, 2)) > _PROX_CONVERGED)]
        if not rows.size:
            return current
    raise Unsettled("the prox of the scores was not found; a larger penalty makes it easier")
