"""The limit of ridge softmax (multinomial logistic) regression on K classes, as the fixed point of its equations.

A sample is its class's mean plus normal noise of the covariance σ²Λ, and there are δ samples per feature. The
classifier has K linear scores, and minimises the softmax loss plus λ‖W‖²/2. This module computes its error rates in
float64, in the limit of many samples and features. In that limit a test sample of class k has the scores

    ω = m·e_k + bias + σ·q^½·G,   for the k-th unit vector e_k and a standard normal vector G.

A training sample's scores are the loss's proximal map at ω, with the step σ²V. So everything follows from the matrices
m, q and V, the *overlaps*. They solve fixed-point equations with their *multipliers* m̂, q̂ and V̂:

    m̂ = δ·E g·e_kᵀ,   q̂ = δσ²·E g·gᵀ,   V̂ = δσ²·E L·(I + σ²V·L)⁻¹,
    m = E R·m̂·Γ,   q = E Λ·R·(Λq̂ + m̂·Γ·m̂ᵀ)·R,   V = E Λ·R,   where R = (λI + ΛV̂)⁻¹.

The first line has means over the training samples, where g and L are the loss's negative gradient and Hessian. The
second has means over the eigenvalues Λ, and Γ is the Gram matrix of the class means. One round of both lines is the
`update` whose fixed point is sought. If the classes are *alike*, so that permuting them changes nothing, each matrix
acts as a scalar on the scores that sum to 0, and the equations are scalar.

A small penalty is reached in *stages*, from a large one down.

The results, or `Readings`, are m, q, the training loss and the logarithms of the error rates. They are computed at a
fine and a finer `Level` of quadrature, whose difference estimates their error. `magnified` is the factor by which
solving the equations magnifies rounding errors.
"""

from typing import Self

import numpy as np
from sympy import Symbol

from derive.calculus.matrices import IDENTITY
from derive.classes import symbols as k
from derive.classes.equations import alike_overlaps, stationary_point
from derive.classes.softmax import alike_multipliers, mean_loss
from derive.problems import symbols as s
from numerics.classes.algebra import Known
from numerics.classes.alike import alike_means
from numerics.classes.cones import log_training_error
from numerics.classes.errors import alike_errors, centred_trace, fresh_readings
from numerics.classes.fixed_point import Level, fixed_point
from numerics.classes.point import ClassesAt, Readings
from numerics.classes.stages import near_the_root
from numerics.classes.trees import Tree, packed, transformed, unpacked
from numerics.classes.unlike import SampleMeans
from numerics.support.float64 import Floats

_FEW_TIMES = 3
"""A penalty that is below the first stage's by less than this factor needs no stages."""


def softmax_readings(point: ClassesAt) -> Readings:
    """The readings, from the scalar equations if the classes are alike, and otherwise from those in matrices."""
    ridge = point.constants[k.ridge]
    first = _easy_penalty(point)
    if first < _FEW_TIMES * ridge:
        first = ridge
    equations: _ScalarEquations | _MatrixEquations
    if point.problem.are_alike:
        equations = _ScalarEquations(point, first)
    else:
        equations = _MatrixEquations(point, Tree.star(point.count), first)
    equations, start = near_the_root(equations, equations.start(), first, ridge)
    fine, finer, magnified = fixed_point(equations.update, start)
    readings = equations.read(fine, Level.FINE), equations.read(finer, Level.FINER)
    return Readings(*readings, equations.rounding(finer, magnified))


def _curvature(point: ClassesAt) -> float:
    """About the V̂ of a fit with small weights."""
    return float(point.constants[s.delta] * point.constants[s.sigma] ** 2 / point.count / 2)


def _easy_penalty(point: ClassesAt) -> float:
    """A penalty at which the fitted scores are of about the size 1, both for their noise and for their means."""
    nodes, weights = point.eigenvalues[Level.ROUGH]
    separation = point.constants[k.separation] if point.problem.are_alike else centred_trace(point.gram)
    return float(_curvature(point) * (0.1 * weights @ nodes + 0.2 * separation / point.constants[s.sigma] ** 2))


class _ScalarEquations:
    """The equations for alike classes at the penalty `ridge`. Their unknowns x are the multipliers' logarithms."""

    def __init__(self, point: ClassesAt, ridge: float) -> None:
        self._point = point
        self._constants = point.constants | {k.ridge: ridge}

    def start(self) -> Floats:
        return np.asarray(np.log(_curvature(self._point) * np.array([self._constants[s.sigma] ** -2, 1, 1])))

    def moved(self, ridge: float, roots: list[Floats]) -> tuple[Self, list[Floats]]:
        return type(self)(self._point, ridge), roots

    def _fit(self, x: Floats, level: Level) -> Known:
        known = self._constants | dict(zip(alike_multipliers(), np.exp(x), strict=True))
        overlaps = alike_overlaps().items()
        return known | {name: self._point.eigenvalues[level].evaluate(formula, known) for name, formula in overlaps}

    def update(self, x: Floats, level: Level) -> Floats:
        return np.log(alike_means(list(alike_multipliers().values()), self._fit(x, level), level))

    def read(self, x: Floats, level: Level) -> dict[Symbol, float]:
        fit = self._fit(x, level)
        readings = {s.m: fit[s.m], s.q: fit[s.q], **alike_errors(self._point, fit, level)}
        if self._point.problem.needs(k.TRAINING_LOSS):
            (readings[k.TRAINING_LOSS],) = alike_means([mean_loss()], fit, level)
        return readings

    def rounding(self, x: Floats, magnified: float) -> float:
        """The factor 10 is a chosen allowance, since a Laplace inversion rounds worse than a plain quadrature."""
        return 10 * magnified


class _MatrixEquations:
    """The equations at the penalty `ridge`, for the overlaps and the intercept in the coordinates of a `tree`.

    Those unknowns are packed in a vector x. `point.count` is K, and `point.shares` has the classes' probabilities.
    """

    def __init__(self, point: ClassesAt, tree: Tree, ridge: float) -> None:
        self._point = point
        self._tree = tree
        self._constants = point.constants | {k.GRAM: point.gram, k.ridge: ridge}
        self._sigma = point.constants[s.sigma]
        self._means = SampleMeans(point.shares, tree)

    def start(self) -> Floats:
        """One round of the equations from a fit with no signal, and with the best intercept for weights of 0."""
        curvature = _curvature(self._point) * self._tree.metric
        multipliers = {k.V_hat: curvature, k.q_hat: curvature, k.m_hat: 0 * self._tree.from_scores}
        bias = self._point.problem.intercept * self._tree.from_scores @ np.log(self._point.shares)[:, None]
        return self.update(packed(self._overlaps(multipliers, Level.ROUGH) | {k.BIAS: bias}, self._sigma), Level.ROUGH)

    def moved(self, ridge: float, roots: list[Floats]) -> tuple[Self, list[Floats]]:
        """The new equations are in the tree that suits the last of the roots."""
        fits = [self._fit(x) for x in roots]
        tree = self._tree.best_for(fits[-1])
        rewritten = [packed(self._tree.rewritten(fit, tree), self._sigma) for fit in fits]
        return type(self)(self._point, tree, ridge), rewritten

    def _fit(self, x: Floats) -> Known:
        return self._constants | unpacked(x, self._point.count - 1, self._sigma)

    def _overlaps(self, multipliers: Known, level: Level) -> Known:
        known = self._constants | multipliers | {IDENTITY: self._tree.metric}
        formulas = stationary_point().overlaps.items()
        return {name: self._point.eigenvalues[level].evaluate(formula, known) for name, formula in formulas}

    def update(self, x: Floats, level: Level) -> Floats:
        fit = self._fit(x)
        means = self._means(fit, level)
        bias = np.zeros_like(fit[k.BIAS])
        if self._point.problem.intercept:  # Newton's step towards a mean gradient of 0, which the intercept must give
            gradient = means[k.m_hat].sum(axis=1, keepdims=True)
            bias = fit[k.BIAS] + self._sigma**2 * np.linalg.solve(means[k.V_hat], gradient)
        return packed(self._overlaps(means, level) | {k.BIAS: bias}, self._sigma)

    def read(self, x: Floats, level: Level) -> dict[Symbol, float]:
        fit = self._fit(x)
        readings = fresh_readings(self._point, transformed(fit, self._tree.to_scores), level)
        if self._point.problem.needs(k.TRAINING_LOSS):
            readings[k.TRAINING_LOSS] = self._means(fit, level)[k.TRAINING_LOSS]
        if self._point.problem.needs(k.TRAINING_ERROR):
            readings[k.TRAINING_ERROR] = log_training_error(self._means.laws(fit), self._point.shares, level)
        return readings

    def rounding(self, x: Floats, magnified: float) -> float:
        """The errors take differences of the scores' covariances, which cancel if those are of unlike sizes."""
        return magnified + float(np.linalg.cond(self._fit(x)[k.q]))
