"""The convex part of fitting a network to data: the best outer weights for units that are already chosen.

The network is f(x) = intercept + Σ b_k·activation(a_k·x - t_k). Each activation(a_k·x - t_k) is a unit, and its
coefficient b_k is its outer weight. With the units fixed, the fit is a LASSO in the b_k. Each b_k keeps a fixed sign,
so the penalty is linear in its size |b_k|, and the problem is to

    minimise  Σ weight_i · loss(intercept + Σ size_k · column_ki, response_i) + Σ charge_k · size_k,   size_k ≥ 0

A column holds one unit's values on the rows i of the data, times the sign of b_k, and weight_i is the row's own weight.
A charge is the penalty's coefficient. The loss's first argument, the prediction, is called the score. `Lasso` adds
columns and refits in turn. Each Newton step is a nonnegative least-squares problem, and for the squared loss one step
is exact.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import optimize
from scipy.linalg import lapack

from derive.errors import InternalError
from numerics.ridge.fitting.losses import FitLoss
from numerics.ridge.fitting.sample import Indices, median
from numerics.support.float64 import Floats

# This is added to the scaled Hessian's diagonal, so that equal columns leave it positive definite.
_JITTER = 1e-10
# Each row's curvature is raised by this share of the mean curvature, and by the least curvature.
_DAMPING = 0.01
_LEAST_CURVATURE = 1e-6
_HALVINGS = 30
# Newton's method stops when a step gains less than this share of the objective.
_SETTLED = 1e-13
EXACT_STEPS = 200
"""Enough Newton steps for full accuracy."""


class OuterWeights:
    """The intercept and the sizes for a changing set of columns.

    The rows' `weights` add up to 1. Columns are held less their `means`, which the `intercept` makes up for.
    """

    def __init__(self, responses: Floats, weights: Floats, loss: FitLoss) -> None:
        self._responses = responses
        self._weights = weights
        self._loss = loss
        self.columns = np.zeros((0, len(responses)))
        self.means = np.zeros(0)
        self.sizes = np.zeros(0)
        self._gram = np.zeros((0, 0))
        self.intercept = median(responses, weights)
        self.scores = np.full(len(responses), self.intercept)
        self.refit(np.zeros(0), EXACT_STEPS)

    def pulls(self) -> Floats:
        """How fast the weighted loss falls as each row's score rises."""
        return -self._weights * self._loss.slopes(self.scores, self._responses)

    def contributions(self) -> Floats:
        """The standard deviation of each column times its size."""
        return np.asarray(self.sizes * np.sqrt(np.diag(self._gram)))

    def add(self, columns: Floats) -> None:
        """New columns join with the size 0. Their array is taken over, since it can be large."""
        means = columns @ self._weights
        columns -= means[:, None]
        old = len(self.sizes)
        self.columns = np.concatenate([self.columns, columns]) if old else columns
        products = self.columns @ (columns * self._weights).T
        gram = np.empty((len(products), len(products)))
        gram[:old, :old] = self._gram
        gram[:, old:] = products
        gram[old:, :] = products.T
        self._gram = gram
        self.means = np.concatenate([self.means, means])
        self.sizes = np.concatenate([self.sizes, np.zeros(len(columns))])

    def refit(self, charges: Floats, most_steps: int) -> Indices:
        """Take Newton steps and drop the columns of size 0. The result has the indices of the columns that are kept."""
        if self._loss.is_quadratic:
            self._move_to(*self._newton_point(charges))
        else:
            for _ in range(most_steps):
                if not self._descend(charges):
                    break
        kept = np.flatnonzero(self.sizes)
        if len(kept) < len(self.sizes):
            self.columns = self.columns[kept]
            self.means = self.means[kept]
            self.sizes = self.sizes[kept]
            self._gram = self._gram.take(kept, 0).take(kept, 1)
        return kept

    def _move_to(self, intercept: float, sizes: Floats) -> None:
        self.intercept = intercept
        self.sizes = sizes
        self.scores = intercept + sizes @ self.columns

    def _objective(self, charges: Floats) -> float:
        return float(self._weights @ self._loss.values(self.scores, self._responses) + charges @ self.sizes)

    def _descend(self, charges: Floats) -> bool:
        """One Newton step, halved until it lowers the objective. Says whether another is worth taking."""
        before = self._objective(charges)
        old_intercept = self.intercept
        old_sizes = self.sizes
        intercept, sizes = self._newton_point(charges)
        for _ in range(_HALVINGS):
            self._move_to(intercept, sizes)
            gain = before - self._objective(charges)
            if gain >= 0:
                return gain > _SETTLED * before
            intercept = (intercept + old_intercept) / 2
            sizes = (sizes + old_sizes) / 2
        self._move_to(old_intercept, old_sizes)
        return False

    def _newton_point(self, charges: Floats) -> tuple[float, Floats]:
        """The intercept and the sizes that minimise the quadratic model of the objective."""
        pulls = self.pulls()
        curvatures = self._loss.curvatures(self.scores, self._responses)
        typical = float(self._weights @ curvatures)
        if self._loss.is_quadratic:
            total = typical
            centres = np.zeros(len(self.sizes))
            hessian = typical * self._gram
        else:
            # Damping keeps the step finite where the loss is straight, as Huber's is beyond its threshold.
            # A row with a huge residual is damped less (`nearness`). Otherwise each step would shrink that residual by
            # only a few of Huber's thresholds, even where an extreme input explains it.
            damping = (_DAMPING * typical + _LEAST_CURVATURE) * self._loss.nearness(self.scores, self._responses)
            stiffness = self._weights * (curvatures + damping)
            total = float(stiffness.sum())
            centres = self.columns @ stiffness / total
            scaled = (self.columns - centres[:, None]) * np.sqrt(stiffness)
            hessian = scaled @ scaled.T
        targets = hessian @ self.sizes + self.columns @ pulls - centres * pulls.sum() - charges
        sizes = _nonnegative_minimum(hessian, targets, self.sizes == 0)
        return self.intercept + float(pulls.sum() / total - centres @ (sizes - self.sizes)), sizes


def _nonnegative_minimum(hessian: Floats, targets: Floats, is_doubtful: NDArray[np.bool_]) -> Floats:
    """The x ≥ 0 that minimises xᵀ·hessian·x/2 - targets·x.

    Most entries stay positive from one call to the next, so only the doubtful ones are constrained at first. Any other
    that comes out negative becomes doubtful. Once none does, the constraints that were left out are not needed.
    """
    if not len(targets):
        return targets
    lengths = np.sqrt(np.maximum(np.diag(hessian), 1e-300))
    scaled = hessian * np.outer(1 / lengths, 1 / lengths)
    np.fill_diagonal(scaled, 1 + _JITTER)
    solution = np.zeros(len(targets))
    while True:
        order = np.argsort(is_doubtful, kind="stable")
        free = int(np.count_nonzero(~is_doubtful))
        solution[order] = _with_last_constrained(scaled.take(order, 0).take(order, 1), (targets / lengths)[order], free)
        if not (solution < 0).any():
            return np.asarray(solution / lengths)
        is_doubtful = is_doubtful | (solution < 0)


def _with_last_constrained(hessian: Floats, targets: Floats, free: int) -> Floats:
    """The same minimum with the first `free` entries of any sign. Cholesky's factor eliminates those entries."""
    upper, failure = lapack.dpotrf(hessian.T, overwrite_a=True)
    if failure:
        raise InternalError("a Gram matrix is not positive definite")
    reduced, _ = lapack.dtrtrs(upper, targets, trans=1)
    last = np.zeros(0)
    if free < len(targets):
        last, _ = optimize.nnls(upper[free:, free:], reduced[free:], maxiter=50 * len(upper))
        reduced[free:] = upper[free:, free:] @ last
    solution, _ = lapack.dtrtrs(upper, reduced)
    return np.concatenate([solution[:free], last])
