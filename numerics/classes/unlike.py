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

Each class's part of a mean is an integral over its fitted *leads*, the rivals' scores less its own. `LeadLaw` has their
density and `LeadGrid` the rule, whose fineness is set by the `Level`. The matrices are written in the K - 1 coordinates
of a `Tree`.
"""

from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import numpy as np
import sympy as sp
from sympy import Expr

from derive.classes import symbols as k
from derive.classes.equations import input_jacobian, stationary_point
from derive.limits.free_energy import MatrixSampleMean
from numerics.classes.algebra import Known, evaluate, evaluate_batch
from numerics.classes.batches import determinant
from numerics.classes.fixed_point import Level
from numerics.classes.lead_grid import Block, LeadGrid
from numerics.classes.leads import LeadLaw, squares
from numerics.classes.trees import Tree
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline

_MOST_LOST = 1e-5
"""A fine rule whose total mass is further than this from 1 has missed a part of the law."""


class _Terms(NamedTuple):
    """For a block of nodes, all that depends on the fit through its step alone.

    Attributes:
        inputs: The inputs whose proxes are the nodes.
        weights: The rule's weights for an integral over those inputs.
        bodies: What is averaged, with a row for each node.
    """

    inputs: Floats
    weights: Floats
    bodies: dict[Expr, Floats]


class SampleMeans:
    """Computes the means for one fit after another, and keeps the grids that still serve.

    `shares` has the probabilities of the classes.
    """

    def __init__(self, shares: Floats, tree: Tree) -> None:
        self._shares = shares
        self._to_leads = [tree.to_leads(label) for label in range(len(shares))]
        self._grids: dict[int, tuple[Level, LeadGrid]] = {}
        self._rough_terms: dict[int, tuple[LeadGrid, Floats, list[_Terms]]] = {}

    def laws(self, fit: Known) -> list[LeadLaw]:
        """The law of each class's fitted leads. `fit` has the constants, the overlaps and the intercept."""
        return [LeadLaw(fit, label, to_leads) for label, to_leads in enumerate(self._to_leads)]

    def __call__(self, fit: Known, level: Level) -> Known:
        """The multipliers and the training loss."""
        means: Known = dict.fromkeys((*_averaged(), k.TRAINING_LOSS), 0.0)
        for share, law in zip(self._shares, self.laws(fit), strict=True):
            for name, value in self._in_class(law, level).items():
                means[name] += share * value
        found = {name: evaluate(formula, fit | means) for name, formula in stationary_point().multipliers.items()}
        return found | {k.TRAINING_LOSS: means[k.TRAINING_LOSS]}

    def _in_class(self, law: LeadLaw, level: Level) -> Known:
        """The means over one class, in the tree's coordinates."""
        mass = 0.0
        sums: Known = {}
        for inputs, weights, bodies in self._terms(law, level):
            check_deadline()
            masses = weights * np.exp(law.log_peak - squares(law.normals(inputs)) / 2)
            mass += masses.sum()
            for name, body in bodies.items():
                sums[name] = sums.get(name, 0) + np.einsum("n,n...->...", masses, body)
        if level is not Level.ROUGH and not abs(mass - 1) < _MOST_LOST:
            raise Unsettled("the quadrature misses some of the fitted scores; a larger penalty makes it easier")
        for mean in _averaged():  # a gradient changes its coordinates by the transpose, and a label does not change
            sums[mean] = law.to_leads.T @ sums[mean]
            if not mean.has(k.LABEL):
                sums[mean] = sums[mean] @ law.to_leads
        return {name: total / mass for name, total in sums.items()}

    def _terms(self, law: LeadLaw, level: Level) -> Iterable[_Terms]:
        """The terms by block. Those of a rough grid are kept, since most finite differences do not change the step."""
        own_level, grid = self._grids.get(law.label, (None, None))
        if grid is None or own_level is not level or not grid.suits(law):
            grid = LeadGrid(law, level)
            self._grids[law.label] = level, grid
        terms = (_terms_of(law, block) for block in grid.blocks)
        if level is not Level.ROUGH:
            return terms
        own_grid, step, kept = self._rough_terms.get(law.label, (None, law.step, []))
        if own_grid is not grid or not np.array_equal(step, law.step):
            kept = list(terms)
            self._rough_terms[law.label] = grid, law.step, kept
        return kept


@cache
def _averaged() -> tuple[Expr, ...]:
    """The means over the samples that occur in the multipliers."""
    return tuple(sp.Tuple(*stationary_point().multipliers.values()).atoms(MatrixSampleMean))


def _terms_of(law: LeadLaw, block: Block) -> _Terms:
    at = block.nodes.known(k.g, k.L)
    jacobians = law.jacobians(at)
    known = law.known | at | {input_jacobian(): jacobians}
    bodies = {mean: evaluate_batch(mean.args[0], known) for mean in _averaged()}
    weights = block.weights * np.abs(determinant(jacobians))
    return _Terms(law.inputs(at), weights, bodies | {k.TRAINING_LOSS: block.nodes.loss})
