"""min mean (f(X) - Y)² + λ·Σ cost·|b| over networks on the cube: a LASSO over all units, by column generation.

A unit's cost is 1 for the ℓ1 penalty, and ‖a‖₀ for the ℓ0 one. The linear part is penalised too: a coordinate is a
column, marked by the threshold nan, and costs 1.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize, sparse

from numerics.ridge.coefficients import ACTIVATIONS, POWERS, SLOPES, Coefficients
from numerics.ridge.fitting import search
from numerics.support.float64 import Floats

MAX_UNITS = 400

_SCREEN = 4.0
_MOST_NEW, _MOST_PARENTS = 48, 24
_JITTER = 1e-10


class Estimator(NamedTuple):
    activation: str
    penalty: str
    sparsity: int
    screens: bool


class _Columns(NamedTuple):
    """Each has the sign that its weight must have, and its values less their mean."""

    directions: Floats
    thresholds: Floats
    signs: Floats
    values: Floats

    def only(self, kept: np.ndarray) -> "_Columns":
        return _Columns(*(part[kept] for part in self))


class Lasso:
    """It keeps its columns from one λ to the next. `points` are rows, in the cube."""

    def __init__(self, points: Floats, responses: Floats, estimator: Estimator, seed: int) -> None:
        self._inputs, self._estimator, self._generator = (
            np.array(points.T, order="C"),
            estimator,
            np.random.default_rng(seed),
        )
        self._mean, self._responses = float(responses.mean()), responses - responses.mean()
        self._columns = _Columns(np.zeros((0, points.shape[1])), np.zeros(0), np.zeros(0), np.zeros((0, len(points))))
        self._gram, self._sizes, self._residuals = np.zeros((0, 0)), np.zeros(0), self._responses

    @property
    def is_full(self) -> bool:
        return len(self._sizes) >= MAX_UNITS

    def telling_inputs(self, noise: float) -> NDArray[np.intp]:
        """Those whose effect is well above what noise of that variance gives to the best of so many inputs.

        An input's effect is the mean square by which the fit changes if that input is held at its mean.
        """
        directions, thresholds, signs, _ = self._columns
        (dimension, rows), effects = self._inputs.shape, np.zeros(len(self._inputs))
        for axis in np.flatnonzero(directions.any(axis=0)):
            own, kept = directions[:, axis] != 0, self._inputs[axis].copy()
            self._inputs[axis] = kept.mean()
            held = signs[own] * self._sizes[own] @ self._values(directions[own], thresholds[own])
            self._inputs[axis] = kept
            effects[axis] = np.var(self._sizes[own] @ self._columns.values[own] - held)
        return np.flatnonzero(effects >= min(_SCREEN * noise * 2 * np.log(dimension) / rows, effects.max()))

    def largest_penalty(self) -> float:
        """The λ above which no unit is found that is worth its cost."""
        directions, _, pulls = self._candidates()
        return float(2 * (np.abs(pulls) / self._costs(directions)).max())

    def improve(self, penalty: float) -> None:
        """One round: add the units that are worth their cost, fit all weights again, and drop those at 0."""
        self._refit(penalty)
        directions, thresholds, pulls = self._candidates()
        worth = 2 * np.abs(pulls) - penalty * self._costs(directions)
        best = np.argsort(-worth)[
            : min(_MOST_NEW, np.count_nonzero(worth > 1e-3 * penalty), MAX_UNITS - len(self._sizes))
        ]
        if best.size:
            directions, thresholds, signs = directions[best].toarray(), thresholds[best], np.sign(pulls[best])
            values = self._values(directions, thresholds) * signs[:, None]
            values -= values.mean(axis=1, keepdims=True)
            across, count = self._columns.values @ values.T, values.shape[1]
            self._gram = np.block([[self._gram, across / count], [across.T / count, values @ values.T / count]])
            self._columns = _Columns(
                *map(np.concatenate, zip(self._columns, (directions, thresholds, signs, values), strict=True))
            )
            self._refit(penalty)

    def _costs(self, directions: Floats | sparse.csr_array) -> Floats:
        is_l0 = self._estimator.penalty == "l0"
        return np.asarray((directions != 0).sum(axis=1) if is_l0 else np.ones(directions.shape[0]), float)

    def _values(self, directions: Floats, thresholds: Floats) -> Floats:
        values, is_unit = sparse.csr_array(directions) @ self._inputs, ~np.isnan(thresholds)
        values[is_unit] = ACTIVATIONS[self._estimator.activation](values[is_unit] - thresholds[is_unit, None])
        return np.asarray(values)

    def _refit(self, penalty: float) -> None:
        """With the signs fixed it is nonnegative least squares."""
        if not len(self._gram):
            return
        columns, lengths = self._columns, np.sqrt(np.maximum(np.diag(self._gram), 1e-300))
        pulls = columns.values @ self._responses / len(self._responses) - penalty / 2 * self._costs(columns.directions)
        lower = linalg.cholesky(self._gram / lengths / lengths[:, None] + _JITTER * np.eye(len(lengths)), lower=True)
        sizes = optimize.nnls(
            lower.T, linalg.solve_triangular(lower, pulls / lengths, lower=True), maxiter=50 * len(lower)
        )[0]
        kept = np.flatnonzero(sizes)
        self._columns, self._gram, self._sizes = (
            columns.only(kept),
            self._gram[np.ix_(kept, kept)],
            (sizes / lengths)[kept],
        )
        self._residuals = self._responses - self._sizes @ self._columns.values

    def _candidates(self) -> tuple[sparse.csr_array, Floats, Floats]:
        inputs, residuals, (activation, _, sparsity, _) = self._inputs, self._residuals, self._estimator
        axes = sparse.eye_array(len(inputs), format="csr")
        alone = search.scored(axes, inputs, residuals, POWERS[activation])
        found = [search.Scored(axes, np.full(len(inputs), np.nan), inputs @ residuals / len(residuals)), alone]
        if sparsity > 1:
            usage = self._sizes @ np.abs(self._columns.directions)
            directions = np.vstack(
                [search.paired(inputs, residuals, np.abs(alone.pulls) + usage), self._near_present_ones()]
            )
            if len(directions := np.unique(directions[np.count_nonzero(directions, axis=1) <= sparsity], axis=0)):
                found.append(search.scored(sparse.csr_array(directions), inputs, residuals, POWERS[activation]))
        each, thresholds, pulls = zip(*found, strict=True)
        return sparse.vstack(each, format="csr"), np.concatenate(thresholds), np.concatenate(pulls)

    def _near_present_ones(self) -> Floats:
        """Units are drawn by how much they contribute."""
        shares = self._sizes * np.sqrt(np.diag(self._gram))
        chosen = np.argsort(self._generator.exponential(size=len(shares)) / shares)[:_MOST_PARENTS]
        directions, thresholds, signs = (part[chosen] for part in self._columns[:3])
        arguments = sparse.csr_array(directions) @ self._inputs - np.nan_to_num(thresholds)[:, None]
        slopes = SLOPES[self._estimator.activation](arguments)
        gradients = (slopes * self._residuals * signs[:, None]) @ self._inputs.T
        return search.neighbours(directions, gradients, self._generator)

    def network(self) -> Coefficients:
        directions, thresholds, signs, _ = self._columns
        weights, is_unit = self._sizes * signs, ~np.isnan(thresholds)
        constant = self._mean - float(weights @ self._values(directions, thresholds).mean(axis=1))
        linear, total = weights[~is_unit] @ directions[~is_unit], float(self._sizes[is_unit].sum())
        units = (
            weights[is_unit] / (total or 1),
            sparse.csr_array(directions[is_unit]),
            np.minimum(thresholds[is_unit], 1),
        )
        return Coefficients(
            self._estimator.activation, constant, linear, sparse.csr_array((len(linear),) * 2), total, *units
        )
