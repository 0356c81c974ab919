"""Fits a linear classifier of K classes to one data set: by a factorisation for least squares, or else by L-BFGS-B.

The classifier has the K scores W·x + b. It minimises the sum of the losses plus ridge·‖W‖²/2. A sample's *targets* are
1 for its own class and 0 for the others. Its loss is half the squared distance of the scores from the targets, or the
multinomial logistic loss. Either way, the loss's gradient in the scores is a *residual*: the scores, or their softmax,
less the targets. The cost is smooth and convex, so a fit is accepted only if its gradient vanishes:

    Σ residual·xᵀ + ridge·W = 0,    and with intercepts, Σ residual = 0
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg
from scipy.special import log_softmax

from derive.classes.losses import MulticlassLoss
from numerics.simulation.normal_equations import NormalEquations
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline

# These are chosen values.
_GRADIENT_TOLERANCE = 1e-6  # relative to the terms that cancel in the gradient
_STEPS_IN_A_ROUND = 500
_ROUNDS = 20
_RANK_TOLERANCE = 1e-11  # a singular value that is so much smaller than the greatest counts as 0


class ClassesProblem(NamedTuple):
    """The features `x` and the `targets`, with a row for each sample, and the terms of the cost."""

    x: Floats
    targets: Floats
    loss: MulticlassLoss
    ridge: float
    has_intercept: bool

    def losses_and_residuals(self, weights: Floats, bias: Floats) -> tuple[float, Floats]:
        """The sum of the losses, and each sample's residual."""
        scores = self.x @ weights.T + bias
        if self.loss is MulticlassLoss.SQUARE:
            return float(np.sum((scores - self.targets) ** 2) / 2), scores - self.targets
        logs = log_softmax(scores, axis=1)
        return float(-np.sum(self.targets * logs)), np.exp(logs) - self.targets

    def gradient(self, weights: Floats, residuals: Floats) -> Floats:
        """A row for each class: the cost's slopes in its weights, and last in its intercept if that is free."""
        return np.column_stack(
            [residuals.T @ self.x + self.ridge * weights, self.has_intercept * residuals.sum(axis=0)]
        )


def fit_classes(problem: ClassesProblem) -> tuple[Floats, Floats]:
    """A row of weights for each class, and the intercepts. With no penalty they are the fit of least norm."""
    is_square = problem.loss is MulticlassLoss.SQUARE
    weights, bias = _least_squares(problem) if is_square else _multinomial(problem)
    if not _is_optimal(problem, weights, bias):
        raise Unsettled("the fit to a sampled data set did not converge; raise the penalty")
    return weights, bias


def _is_optimal(problem: ClassesProblem, weights: Floats, bias: Floats) -> bool:
    _, residuals = problem.losses_and_residuals(weights, bias)
    # Least squares may leave no residual, and the terms that cancel are then the targets' and the scores'.
    terms = problem.targets if problem.loss is MulticlassLoss.SQUARE else residuals
    sizes = np.append(np.sqrt(np.einsum("ij,ij->j", problem.x, problem.x) / len(terms)), 1.0)
    allowed = _GRADIENT_TOLERANCE * np.abs(terms).sum(axis=0).max() * sizes
    return bool(np.all(np.abs(problem.gradient(weights, residuals)) <= allowed))


def _least_squares(problem: ClassesProblem) -> tuple[Floats, Floats]:
    """The intercepts drop out once the features and the targets are centred."""
    x_mean = problem.has_intercept * problem.x.mean(axis=0)
    target_mean = problem.has_intercept * problem.targets.mean(axis=0)
    x = problem.x - x_mean
    targets = problem.targets - target_mean
    samples, features = x.shape
    if problem.ridge:
        system = NormalEquations(x, np.ones(samples), np.full(features, 1 / problem.ridge))
        weights = np.array([system.solve(column, np.zeros(features))[1] for column in targets.T]) / problem.ridge
    else:
        weights = linalg.lstsq(x, targets, cond=_RANK_TOLERANCE, lapack_driver="gelsy")[0].T
    return weights, target_mean - weights @ x_mean


def _multinomial(problem: ClassesProblem) -> tuple[Floats, Floats]:
    """L-BFGS-B's unknowns are the weights, and the intercepts over the size of a feature, so that all are alike."""
    from scipy.optimize import minimize

    shape = (problem.targets.shape[1], problem.x.shape[1] + 1)
    scales = np.ones(shape[1])
    scales[-1] = np.linalg.norm(problem.x) / np.sqrt(problem.x.size)

    def coefficients(unknowns: Floats) -> tuple[Floats, Floats]:
        table = unknowns.reshape(shape) * scales
        return table[:, :-1], table[:, -1]

    def cost_and_gradient(unknowns: Floats) -> tuple[float, Floats]:
        check_deadline()
        weights, bias = coefficients(unknowns)
        losses, residuals = problem.losses_and_residuals(weights, bias)
        gradient = problem.gradient(weights, residuals) * scales
        return losses + problem.ridge * np.sum(weights**2) / 2, gradient.ravel()

    unknowns = np.zeros(shape).ravel()
    # SciPy's own stopping rules are switched off, since they depend on the scale of the data.
    options = {"ftol": 0, "gtol": 0, "maxiter": _STEPS_IN_A_ROUND}
    for _ in range(_ROUNDS):
        unknowns = minimize(cost_and_gradient, unknowns, jac=True, method="L-BFGS-B", options=options).x
        if _is_optimal(problem, *coefficients(unknowns)):
            break
    return coefficients(unknowns)
