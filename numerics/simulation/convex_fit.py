"""Real fits of any convex loss and penalty, by Clarabel (through cvxpy) and L-BFGS-B. No prox is used."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, minimize, minimize_scalar

from numerics.simulation.separable import Separable
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline

Losses = list[tuple[NDArray[np.intp], Separable]]
"""Some of the samples, each time with their loss."""

Fit = tuple[Floats, float]

_NEWTON_ROUNDS = 60
_NEAREST_SHARE = 0.1
_RESTARTS = 6
_VAST_WEIGHT = 1e4
_GRADIENT_TOLERANCE = 1e-6
_SLIGHT_TILT, _FAR = 1e-6, 1e-3


@dataclass(frozen=True)
class Problem:
    """min p·outer(Σ loss(offset + matrix·w + column·b)/p) + Σ penalty(w). Without a column there is no intercept.

    `losses_at` takes ‖w‖/√p, which counts only if `has_norm`. `outer` gives a value and a slope.
    """

    losses_at: Callable[[float], Losses]
    penalty: Separable
    offset: Floats
    matrix: Floats
    column: Floats | None
    has_norm: bool = False
    outer: Callable[[float], tuple[float, float]] | None = None
    tilt: Floats | None = None
    """Slopes of a linear term in the weights, in the cost's own units, for a quadratic program."""

    @cached_property
    def _usual_losses(self) -> Losses:
        return self.losses_at(1.0)

    def losses(self, weights: Floats) -> Losses:
        return self.losses_at(norm_of(weights)) if self.has_norm else self._usual_losses

    @property
    def units(self) -> tuple[float, float]:
        """The usual sizes of t and of a weight."""
        points = (point for _, loss in self._usual_losses for point in loss.breakpoints)
        of_t = max(norm_of(np.atleast_1d(each)) for each in (*points, self.offset)) or 1.0
        return of_t, of_t / (float(np.sqrt(np.sum(self.matrix**2) / len(self.offset))) or 1.0)

    def arguments(self, weights: Floats, bias: float) -> Floats:
        return self.offset + self.matrix @ weights + (0 if self.column is None else self.column * bias)

    def fitted(self, weights: Floats, bias: float, losses: Losses) -> tuple[Floats, Floats]:
        """Each sample's t and its loss."""
        arguments, values = self.arguments(weights, bias), np.empty(len(self.offset))
        for rows, loss in losses:
            arguments[rows] = loss.snapped(arguments[rows], self.units[0])
            values[rows] = np.nan_to_num(loss.whole[0](arguments[rows]), posinf=0)  # a constraint is met
        return arguments, values

    def fit(self) -> tuple[Floats, float, Losses] | None:
        """The weights, the intercept and the losses there, or None if the problem is infeasible or unbounded."""
        is_smooth = all(loss.is_differentiable for _, loss in self._usual_losses)
        with np.errstate(all="ignore"):
            if (exact := self._interpolating()) is not None:
                return (*exact, self._usual_losses)
            if is_smooth and not self._is_program and self.penalty.stretches:
                weights, bias = _by_lbfgs(self)
                return weights, bias, self.losses(weights)
            radius = _best_of(lambda r: self._cost(self._within(r), r), self.units[1]) if self.has_norm else None
            found = self._within(radius)
            return found and (*found, self.losses_at(radius or 1.0))

    def _interpolating(self) -> Fit | None:
        """The optimum, if it is at the kink that an outer function such as sqrt(L) has where every loss is least.

        The optimum is that of a plain sum of the losses, weighted by the outer function's slope there. If the fit
        for a vast weight has a still greater slope, the optimum's weight is greater too, and the two fits are alike.
        """
        samples, features = self.matrix.shape
        has_room = samples <= features or any(loss.breakpoints for _, loss in self._usual_losses)
        if self.outer is None or self.has_norm or not has_room or np.isfinite(self.outer(np.float64(0))[1]):
            return None
        weight = _VAST_WEIGHT * self.outer(self._total_loss((np.zeros(features), 0.0), None))[1]
        fit = _by_clarabel(self, None, weight) if np.isfinite(weight) else None
        return fit if fit is not None and self.outer(self._total_loss(fit, None))[1] > weight else None

    def _total_loss(self, fit: Fit, radius: float | None) -> float:
        return np.float64(self.fitted(*fit, self.losses_at(radius or 1.0))[1].sum()) / len(fit[0])

    @property
    def _is_program(self) -> bool:
        functions = (*(loss for _, loss in self._usual_losses), self.penalty)
        return all(f.is_quadratic for f in functions) and not (self.has_norm or self.outer)

    def has_other_fits(self, weights: Floats, generator: np.random.Generator) -> bool:
        """Of many best fits Clarabel gives the centre, which may be the truth. A slight tilt then moves it far."""
        if not self._is_program:
            return False
        tilted = replace(self, tilt=_SLIGHT_TILT * generator.standard_normal(len(weights))).fit()
        return tilted is None or norm_of(tilted[0] - weights) > _FAR * self.units[1]

    def _within(self, radius: float | None) -> Fit | None:
        """With the norm in the loss held at a radius that the weights may not exceed."""
        if self.outer is None:
            return _by_clarabel(self, radius, 1.0)
        # The optimum is that of a plain sum of the losses with some weight.
        weight = _best_of(lambda c: self._cost(_by_clarabel(self, radius, c), radius), 1.0)
        return _by_clarabel(self, radius, weight)

    def _cost(self, fit: Fit | None, radius: float | None) -> float:
        if fit is None:
            return np.inf
        total = self._total_loss(fit, radius)
        penalties = np.nan_to_num(self.penalty.whole[0](self.penalty.snapped(fit[0], self.units[1])), posinf=0)
        return (self.outer(total)[0] if self.outer else total) + float(np.mean(penalties))


def norm_of(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


def _best_of(cost: Callable[[float], float], usual: float) -> float:
    """The positive number of least cost."""
    try:
        found = minimize_scalar(lambda x: cost(usual * np.exp(x - 10)), (9.5, 10), method="brent", tol=3e-5)
    except (RuntimeError, ValueError):
        found = None
    if found is None or not found.success or not np.isfinite(found.fun):
        raise Unsettled("no best norm, or weight of the losses, was found on a sampled data set")
    return float(usual * np.exp(found.x - 10))


def _by_lbfgs(problem: Problem) -> Fit:
    """The penalty's kinks are bounds on the lengths, so what is left is differentiable."""
    stretches, features = problem.penalty.stretches, problem.matrix.shape[1]
    column = np.zeros(len(problem.offset)) if problem.column is None else problem.column / np.sqrt(features)
    least, most = (
        np.append(np.repeat([getattr(s, end) for s in stretches], features), free)
        for end, free in (("least", -np.inf), ("most", np.inf))
    )

    def unpack(x: Floats) -> tuple[Floats, Floats]:
        lengths = x[:-1].reshape(-1, features)
        return lengths, problem.penalty.origin + lengths.sum(axis=0)

    def parts(x: Floats) -> tuple[float, Floats, Floats]:
        lengths, weights = unpack(x)
        arguments = problem.offset + problem.matrix @ weights + column * x[-1]
        values, slopes, in_norm = found = np.zeros((3, len(arguments)))
        for rows, loss in problem.losses(weights):
            for row, function in zip(found, loss.whole[: 2 + problem.has_norm], strict=False):
                row[rows] = function(arguments[rows])
        total, weight = problem.outer(values.sum() / features) if problem.outer else (values.sum() / features, 1.0)
        found *= weight
        pull = slopes @ problem.matrix + in_norm.sum() * weights / (features * norm_of(weights) or 1)
        costs, pulls = (
            np.array([s.cost(length, k) for s, length in zip(stretches, lengths, strict=True)]) for k in (0, 1)
        )
        return float(features * total + costs.sum()), np.append(pulls + pull, slopes @ column), slopes

    x = np.zeros(len(least))
    for _ in range(_RESTARTS):
        check_deadline()
        options = {"ftol": 0, "gtol": 0, "maxcor": 30, "maxiter": 5000, "maxls": 60}
        x = minimize(
            lambda x: parts(x)[:2], x, jac=True, method="L-BFGS-B", bounds=Bounds(least, most), options=options
        ).x
        _, gradient, slopes = parts(x)
        blocked = ((x <= least) & (gradient > 0)) | ((x >= most) & (gradient < 0))
        if (
            np.abs(np.where(blocked, 0, gradient)).max()
            <= _GRADIENT_TOLERANCE * (np.abs(slopes) @ np.abs(problem.matrix)).max()
        ):
            return unpack(x)[1], float(x[-1] / np.sqrt(features))
    raise Unsettled("L-BFGS-B did not converge on a sampled data set; try a larger penalty or fewer features")


def _by_clarabel(problem: Problem, radius: float | None, weight: float) -> Fit | None:
    """One quadratic program, or Newton's method made of them if a piece is not quadratic. The losses have a weight."""
    import cvxpy as cp

    samples, features = problem.matrix.shape
    # Clarabel takes data far from size 1 for infeasible. So t, w and the cost are each counted in a unit of their own.
    t_unit, w_unit = problem.units
    losses = problem.losses_at(radius or 1.0)
    sides = (*((loss, len(rows), t_unit) for rows, loss in losses), (problem.penalty, features, w_unit))
    groups = [[unit * _bounded(count, s.least / unit, s.most / unit) for s in f.stretches] for f, count, unit in sides]
    stretches, variables = [s for side, *_ in sides for s in side.stretches], [x for group in groups for x in group]
    factors = [1.0 if side is problem.penalty else weight for side, *_ in sides for _ in side.stretches]
    cost_unit = weight * max(_rise(loss, t_unit) for _, loss in losses) or _rise(problem.penalty, w_unit) or 1.0
    weights, bias = w_unit * cp.Variable(features), t_unit * cp.Variable()
    column = np.zeros(samples) if problem.column is None else problem.column
    constraints = [
        *(
            (problem.offset[rows] + problem.matrix[rows] @ weights + column[rows] * bias - f.origin - sum(own)) / t_unit
            == 0
            for (rows, f), own in zip(losses, groups, strict=False)
        ),
        (weights - problem.penalty.origin - sum(groups[-1])) / w_unit == 0,
        *([bias / t_unit == 0] if problem.column is None else []),
        *([cp.norm(weights / (radius * np.sqrt(features))) <= 1] if radius else []),
    ]

    def cost(lengths: list[Floats]) -> float:
        return float(sum(c * s.cost(length).sum() for c, s, length in zip(factors, stretches, lengths, strict=False)))

    here: list[Any] = [np.zeros(variable.shape) for variable in (*variables, weights, bias)]
    for round in range(_NEWTON_ROUNDS):
        check_deadline()
        model = [
            (c * s.cost(at, 1) / cost_unit) @ (x - at)
            + (
                cp.sum_squares(cp.multiply(np.sqrt(c * np.abs(s.cost(at, 2)) / (2 * cost_unit)), x - at))
                if s.cost(at, 2).any()
                else 0
            )
            for c, s, x, at in zip(factors, stretches, variables, here, strict=False)
        ]
        model += [] if problem.tilt is None else [problem.tilt @ weights / w_unit]
        # Next to a wall, Newton's steps are so short that they would pass for convergence.
        short_of_walls = [
            cp.multiply(x - wall, 1 / (at - wall)) >= _NEAREST_SHARE
            for s, x, at in zip(stretches, variables, here, strict=False)
            for wall in s.walls
        ]
        if not _solve(cp.Problem(cp.Minimize(sum(model)), constraints + short_of_walls), 1e-8 if radius else 1e-11):
            if short_of_walls:
                raise Unsettled("no fit well inside the penalty's domain was found on a sampled data set")
            return None
        there = [variable.value for variable in (*variables, weights, bias)]
        for _ in range(40 if round else 0):
            if not cost(there) <= cost(here):
                there = [(a + b) / 2 for a, b in zip(here, there, strict=True)]
        moved, here = np.abs(there[-2] - here[-2]).max(), there
        if all(side.is_quadratic for side, *_ in sides) or (round and moved < 1e-7 * (w_unit + np.abs(here[-2]).max())):
            return here[-2], float(here[-1])
    raise Unsettled("Newton's method did not converge on a sampled data set")


def _bounded(count: int, least: Any, most: Any) -> Any:
    import cvxpy as cp

    return cp.Variable(count, bounds=[np.broadcast_to(end, count).copy() for end in (least, most)])


def _rise(function: Separable, length: float) -> float:
    """About how much a function changes over that length."""
    rises = (np.abs(s.cost(np.zeros(1), k)).mean() * length**k for s in function.stretches for k in (1, 2))
    return float(max((rise for rise in rises if np.isfinite(rise)), default=0))


def _solve(program: Any, gap: float) -> bool:
    import cvxpy as cp

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            program.solve(
                solver=cp.CLARABEL,
                tol_gap_abs=gap,
                tol_gap_rel=gap,
                tol_feas=10 * gap,
                reduced_tol_gap_rel=1e4 * gap,
                reduced_tol_feas=1e4 * gap,
            )
    except cp.SolverError:
        raise Unsettled("Clarabel failed on a sampled data set; try a larger penalty or fewer features") from None
    if program.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        return True
    if program.status in cp.settings.INF_OR_UNB:
        return False
    raise Unsettled(f"Clarabel stopped short on a sampled data set ({program.status}); try fewer features")
