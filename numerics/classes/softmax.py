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

The results, or `Readings`, are m, q, the training loss and the logarithms of the error rates. They are computed at a
fine and a finer `Level` of quadrature, whose difference estimates their error. `magnified` is the factor by which
solving the equations magnifies rounding errors.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import null_space
from sympy import Symbol

from derive.calculus.matrices import IDENTITY
from derive.classes import symbols as k
from derive.classes.equations import alike_overlaps, stationary_point
from derive.classes.softmax import MEAN_LOSS, alike_multipliers
from derive.problems import symbols as s
from numerics.classes.algebra import Known
from numerics.classes.alike import alike_means
from numerics.classes.cones import log_training_error
from numerics.classes.errors import alike_errors, fresh_readings
from numerics.classes.fixed_point import Level, fixed_point
from numerics.classes.point import ClassesAt, Readings
from numerics.classes.unlike import sample_means
from numerics.support.float64 import UNIT, Floats

# The absolute errors that rounding may leave in a small training loss. For alike classes the means over the samples
# are computed by inverting a Laplace transform. For other classes the error is that of log(1 + x).
_ALIKE_FLOORS = {k.TRAINING_LOSS: 3e-13}
_UNLIKE_FLOORS = {k.TRAINING_LOSS: 4 * UNIT}


def alike_softmax_readings(point: ClassesAt) -> Readings:
    """The readings for alike classes. The fixed point is sought in the logarithms of the three multipliers."""
    multipliers = alike_multipliers()

    def unpacked(x: Floats, level: Level) -> Known:
        known = point.constants | dict(zip(multipliers, np.exp(x), strict=True))
        overlaps = alike_overlaps().items()
        return known | {name: point.eigenvalues[level].evaluate(formula, known) for name, formula in overlaps}

    def update(x: Floats, level: Level) -> Floats:
        return np.log(alike_means(list(multipliers.values()), unpacked(x, level), level))

    def read(x: Floats, level: Level) -> dict[Symbol, float]:
        known = unpacked(x, level)
        readings = {s.m: known[s.m], s.q: known[s.q], **alike_errors(point, known, level)}
        if point.problem.needs(k.TRAINING_LOSS):
            (readings[k.TRAINING_LOSS],) = alike_means([MEAN_LOSS], known, level)
        return readings

    noise = point.constants[s.sigma] ** 2
    start = point.constants[s.delta] / point.count / 2 * np.array([1, noise, noise])
    fine, finer, magnified = fixed_point(update, np.log(start))
    # The factor 10 is a chosen allowance, since a Laplace inversion rounds worse than a plain quadrature.
    return Readings(read(fine, Level.FINE), read(finer, Level.FINER), 10 * magnified, _ALIKE_FLOORS)


def softmax_readings(point: ClassesAt) -> Readings:
    """The readings for any classes. The fixed point is sought in the overlaps and the intercept.

    The matrices are taken in a basis of the scores that sum to 0, since the loss does not see the scores' mean.
    `point.count` is K, and `point.shares` has the classes' probabilities.
    """
    size = point.count - 1
    basis = null_space(np.ones((1, point.count)))
    constants = point.constants | {IDENTITY: np.eye(size), k.GRAM: point.gram}
    noise = constants[s.sigma] ** 2

    def overlaps(multipliers: Known, level: Level) -> Known:
        formulas = stationary_point().overlaps.items()
        return {name: point.eigenvalues[level].evaluate(formula, constants | multipliers) for name, formula in formulas}

    def update(x: Floats, level: Level) -> Floats:
        fit = _unpacked(x, size)
        means = sample_means(constants | fit, point.shares, basis, level)
        bias = np.zeros((size, 1))
        if point.problem.intercept:  # Newton's step towards a mean gradient of 0, which the intercept must give
            bias = fit[k.BIAS] + noise * np.linalg.solve(means[k.V_hat], means[k.m_hat].sum(axis=1, keepdims=True))
        return _packed(overlaps(means, level) | {k.BIAS: bias})

    def read(x: Floats, level: Level) -> dict[Symbol, float]:
        fit = constants | _unpacked(x, size)
        by_class = {k.m: basis @ fit[k.m], k.BIAS: basis @ fit[k.BIAS], k.q: basis @ fit[k.q] @ basis.T}
        readings = fresh_readings(point, by_class, level)
        if point.problem.needs(k.TRAINING_LOSS):
            readings[k.TRAINING_LOSS] = sample_means(fit, point.shares, basis, level)[k.TRAINING_LOSS]
        if point.problem.needs(k.TRAINING_ERROR):
            readings[k.TRAINING_ERROR] = log_training_error(fit, point.shares, basis, level)
        return readings

    curvature = constants[s.delta] * noise / point.count / 2 * np.eye(size)
    start = overlaps({k.V_hat: curvature, k.q_hat: curvature, k.m_hat: np.zeros(basis.T.shape)}, Level.ROUGH)
    start[k.BIAS] = np.zeros((size, 1))
    if point.problem.intercept:  # the best intercept for weights of 0
        start[k.BIAS] = basis.T @ np.log(point.shares)[:, None]
    fine, finer, magnified = fixed_point(update, _packed(start))
    return Readings(read(fine, Level.FINE), read(finer, Level.FINER), magnified, _UNLIKE_FLOORS)


def _packed(fit: Known) -> Floats:
    """The unknowns as one vector: the upper triangles of the logarithms of q and V, then m and the intercept."""
    upper = np.triu_indices(len(fit[k.q]))
    logarithms = [_of_symmetric(np.log, fit[name])[upper] for name in (k.q, k.V)]
    return np.concatenate([*logarithms, fit[k.m].ravel(), fit[k.BIAS].ravel()])


def _unpacked(x: Floats, size: int) -> Known:
    """The overlaps and the intercept from the vector that `_packed` makes. q and V are positive definite for any x."""
    upper = np.triu_indices(size)
    entries = len(upper[0])
    of_q, of_v, means, bias = np.split(x, [entries, 2 * entries, len(x) - size])
    fit: Known = {k.m: means.reshape(size, -1), k.BIAS: bias[:, None]}
    for name, triangle in ((k.q, of_q), (k.V, of_v)):
        logarithm = np.zeros((size, size))
        logarithm[upper] = triangle
        fit[name] = _of_symmetric(np.exp, logarithm)
    return fit


def _of_symmetric(function: Callable[[Floats], Floats], matrix: Floats) -> Floats:
    """A function of the symmetric matrix that has this upper triangle."""
    values, vectors = np.linalg.eigh(matrix, UPLO="U")
    return np.asarray(vectors * function(values) @ vectors.T)
