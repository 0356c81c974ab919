"""The law of the fitted scores of one class's training samples, in the limit of softmax regression on K classes.

The loss depends only on the K - 1 *leads* t, by which the rival classes' scores exceed the sample's own. In the limit
of many samples and features, the fitted leads are the proximal map (*prox*) of the loss at a normal *input* ω, which
has the law of a test sample's leads:

    t = ω + step·g(t).

The *force* g is the loss's negative gradient, and the step is a matrix. The input is explicit in t, so with the loss's
Hessian L the fitted leads have the density

    p(t) = (the normal density of ω, at t - step·g(t)) · |det(I + step·L(t))|.

A mean over the samples is thus an integral over t in which no prox need be solved. In the leads, the force and the
Hessian have only the rivals' probabilities. These keep their digits when they are tiny, as a small penalty makes them.

A batch of vectors or matrices has its members along the first axis, and a vector is a column.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sympy import Expr

from derive.calculus.matrices import IDENTITY
from derive.classes import symbols as k
from derive.classes.equations import input_at_prox, input_jacobian, input_law
from derive.classes.losses import MulticlassLoss, force_and_hessian
from derive.problems import symbols as s
from numerics.classes.algebra import Known, evaluate, evaluate_batch
from numerics.classes.batches import determinant, inverse, product
from numerics.classes.trees import transformed
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline

_LEAST_DEVIATION = 1e-9
"""Noise of this deviation is added to the input. It moves no mean, and keeps a grid's nodes apart in float64."""
_PROX_STEPS = 200
_PROX_CONVERGED = 1e-3
"""The prox only places a grid, so it is sought to this many standard deviations."""


class AtLeads(NamedTuple):
    """A batch of leads, with the loss and the rivals' probabilities there."""

    leads: Floats
    loss: Floats
    chances: Floats

    @classmethod
    def of(cls, leads: Floats) -> "AtLeads":
        top = np.maximum(leads.max(axis=1, keepdims=True), 0)
        powers = np.exp(leads - top)
        rest = np.expm1(-top) + powers.sum(axis=1, keepdims=True)
        return cls(leads, (top + np.log1p(rest))[:, 0, 0], powers / (1 + rest))

    def where(self, chosen: Any) -> "AtLeads":
        return AtLeads(*(np.asfortranarray(part[chosen]) for part in self))

    def known(self, *names: Expr) -> Known:
        """The leads, and those of the force g and the Hessian L that are named."""
        identity = np.eye(self.leads.shape[1])
        diagonal = np.multiply(self.chances, identity, order="F") if k.L in names else None
        given = {k.LABEL: 0.0, k.P: self.chances, k.DIAGONAL_P: diagonal}  # the label is no rival
        formulas = force_and_hessian(MulticlassLoss.SOFTMAX)
        return {k.SCORES: self.leads} | {name: evaluate_batch(formulas[name], given) for name in names}


@dataclass(frozen=True, eq=False)
class LeadLaw:
    """The law of the fitted leads in the class `label`.

    `fit` has the constants, the intercept and the matrices m, q and V. Those are written in some K - 1 coordinates of
    the scores, which the matrix `to_leads` takes to the leads.
    """

    fit: Known
    label: int
    to_leads: Floats

    @cached_property
    def known(self) -> Known:
        """The fit, written in the leads."""
        size = len(self.to_leads)
        units = {IDENTITY: np.eye(size), k.LABEL: np.eye(size + 1)[:, [self.label]]}
        return self.fit | transformed(self.fit, self.to_leads) | units

    @cached_property
    def mean(self) -> Floats:
        return np.asarray(evaluate(input_law().mean, self.known))

    @cached_property
    def step(self) -> Floats:
        return np.asarray(evaluate(input_law().scale, self.known))

    @cached_property
    def factor(self) -> Floats:
        """A square root of the input's covariance."""
        covariance = evaluate(input_law().variance, self.known)
        return np.asarray(np.linalg.cholesky(covariance + _LEAST_DEVIATION**2 * self.known[IDENTITY]))

    @cached_property
    def whitening(self) -> Floats:
        return np.asarray(np.linalg.inv(self.factor))

    @cached_property
    def log_peak(self) -> float:
        """The logarithm of the input's greatest density."""
        return float(-np.log(np.sqrt(2 * np.pi) * np.diag(self.factor)).sum())

    def inputs(self, at: Known) -> Floats:
        """The inputs whose proxes are some leads, from those and their forces."""
        return np.asarray(evaluate_batch(input_at_prox(), self.known | at))

    def jacobians(self, at: Known) -> Floats:
        """The inputs' Jacobians in the leads, from the Hessians."""
        return np.asarray(evaluate_batch(input_jacobian(), self.known | at))

    def normals(self, inputs: Floats) -> Floats:
        """The standard normal vectors that give these inputs."""
        return product(self.whitening, inputs - self.mean)

    def log_density(self, leads: Floats) -> Floats:
        at = AtLeads.of(leads).known(k.g, k.L)
        volumes = np.abs(determinant(self.jacobians(at)))
        return np.asarray(self.log_peak + np.log(volumes) - squares(self.normals(self.inputs(at))) / 2)

    def prox(self, normals: Floats) -> AtLeads:
        """Roughly the fitted leads, for the inputs that a batch of standard normal vectors gives.

        They minimise the cost loss(t) + (t - ω)ᵀ·step⁻¹·(t - ω)/2, and Newton's method finds them. Each has a step
        length of its own, which shrinks wherever the cost does not fall by a quarter of what the slope promises.
        """
        inputs = self.mean + product(self.factor, normals)
        # The step may be nearly singular in the leads, so its root is inverted in the fit's own coordinates.
        root = np.linalg.inv(np.linalg.cholesky(self.fit[k.V])) @ np.linalg.inv(self.to_leads) / self.fit[s.sigma]

        def cost(at: AtLeads) -> Floats:
            return np.asarray(at.loss + squares(product(root, at.leads - inputs)) / 2)

        current = AtLeads.of(_first_guess(inputs, np.diag(self.step)[:, None]))
        costs = cost(current)
        lengths = np.ones(len(inputs))
        for _ in range(_PROX_STEPS):
            check_deadline()
            at = current.known(k.g, k.L)
            gaps = inputs - self.inputs(at)
            if np.abs(product(self.whitening, gaps)).max() < _PROX_CONVERGED:
                return current
            moves = product(inverse(self.jacobians(at)), gaps)
            promised = lengths * (product(root, moves) * product(root, gaps)).sum(axis=(1, 2))
            tried = AtLeads.of(current.leads + lengths[:, None, None] * moves)
            new_costs = cost(tried)
            # The last factor lets a step pass whose gain is lost in the rounding of the cost.
            is_better = new_costs <= (costs - promised / 4) * (1 + 1e-12)
            for whole, part in zip((costs, *current), (new_costs, *tried), strict=True):
                whole[is_better] = part[is_better]
            lengths = np.where(is_better, np.minimum(2 * lengths, 1), lengths / 3)
        raise Unsettled("the prox of the scores was not found; a larger penalty makes it easier")


def squares(vectors: Floats) -> Floats:
    """The squared length of each vector of a batch."""
    return np.asarray(np.einsum("nij,nij->n", vectors, vectors))


def _first_guess(inputs: Floats, steps: Floats) -> Floats:
    """About the prox of each lead if it had no other rival: the step takes it down to where step·exp(t) is the fall."""
    pressed = np.log(np.maximum(inputs + np.log(steps), 1) / steps)
    return np.asarray(np.clip(pressed, inputs - steps, inputs))
