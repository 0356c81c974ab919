"""Real fits of any convex loss and penalty, by Clarabel (through cvxpy) and L-BFGS-B. No prox is used."""

import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import sympy as sp
from scipy.optimize import Bounds, minimize
from sympy import Expr, Symbol

from derive.calculus.convex import Convex
from derive.calculus.piecewise import derivative_of
from derive.formulas.trees import put_in
from numerics.evaluation.lambdify import lambdify
from numerics.support.exact import exact_to_float
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline

_NEWTON_ROUNDS = 60
_RESTARTS = 6
_GRADIENT_TOLERANCE = 1e-6


@dataclass(frozen=True)
class Stretch:
    """One piece of a function, entered at `start`. Going a length from `least` to `most` along it adds to the cost."""

    start: float
    least: float
    most: float
    derivatives: tuple[Callable[[Floats], Floats], ...]

    def cost(self, length: Floats, order: int = 0) -> Floats:
        return self.derivatives[order](self.start + length)


@dataclass(frozen=True)
class Separable:
    """A convex function of `origin` plus one length for each stretch. At the optimum they fill in their order."""

    origin: float
    stretches: tuple[Stretch, ...]
    breakpoints: tuple[float, ...]
    whole: tuple[Callable[[Floats], Floats], ...]
    is_quadratic: bool
    is_differentiable: bool

    @classmethod
    def of(cls, function: Convex, values: Mapping[Symbol, Expr]) -> "Separable":
        x = function.function.variable

        slope = partial(derivative_of, variable=x)

        def compiled(formula: Expr) -> Callable[[Floats], Floats]:
            return lambdify(put_in(formula, values), [x])

        ends = [exact_to_float(put_in(end, values)) for end in (-sp.oo, *function.function.breakpoints, sp.oo)]
        origin = ends[1] if len(ends) > 2 else 0.0
        stretches = []
        for lower, upper, piece in zip(ends, ends[1:], function.function.pieces, strict=False):
            if piece is not sp.oo:
                start = lower if np.isfinite(lower) else origin
                derivatives = tuple(map(compiled, (piece, slope(piece), slope(slope(piece)))))
                stretches.append(Stretch(start, lower - start, upper - start, derivatives))
        whole = tuple(compiled(f.as_expression()) for f in (function.function, function.function.mapped(slope)))
        smooth = not any(joint.is_kink for joint in function.joints)
        return cls(origin, tuple(stretches), tuple(ends[1:-1]), whole, function.is_quadratic, smooth)

    def snapped(self, values: Floats, unit: float) -> Floats:
        """A solver stops a hair from a kink, which would count as off it."""
        for point in self.breakpoints:
            values = np.where(np.abs(values - point) < 1e-9 * unit + 1e-6 * np.abs(values).max(), point, values)
        return values


@dataclass(frozen=True)
class Problem:
    """min Σ loss(offset + matrix·w + column·b) + Σ penalty(w). Without a column there is no intercept."""

    loss: Separable
    penalty: Separable
    offset: Floats
    matrix: Floats
    column: Floats | None

    @property
    def units(self) -> tuple[float, float]:
        """The usual sizes of t and of a weight."""
        of_t = float(max(np.abs([*self.loss.breakpoints, np.sqrt(np.mean(self.offset**2))]))) or 1.0
        return of_t, of_t / (float(np.sqrt(np.sum(self.matrix**2) / len(self.offset))) or 1.0)

    def arguments(self, weights: Floats, bias: float) -> Floats:
        return self.offset + self.matrix @ weights + (0 if self.column is None else self.column * bias)

    def fit(self) -> tuple[Floats, float] | None:
        """The weights and the intercept, or None if the problem is infeasible or unbounded."""
        by_gradient = self.loss.is_differentiable and not (self.loss.is_quadratic and self.penalty.is_quadratic)
        with np.errstate(all="ignore"):
            return _by_lbfgs(self) if by_gradient and self.penalty.stretches else _by_clarabel(self)


def _by_lbfgs(problem: Problem) -> tuple[Floats, float]:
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
        values, slopes = (f(problem.offset + problem.matrix @ weights + column * x[-1]) for f in problem.loss.whole)
        costs, pulls = (
            np.array([s.cost(length, k) for s, length in zip(stretches, lengths, strict=True)]) for k in (0, 1)
        )
        return float(values.sum() + costs.sum()), np.append(pulls + slopes @ problem.matrix, slopes @ column), slopes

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


def _by_clarabel(problem: Problem) -> tuple[Floats, float] | None:
    """One quadratic program, or Newton's method made of them if a piece is not quadratic."""
    import cvxpy as cp

    samples, features = problem.matrix.shape
    # Clarabel takes data far from size 1 for infeasible. So t, w and the cost are each counted in a unit of their own.
    t_unit, w_unit = problem.units
    sides = ((problem.loss, samples, t_unit), (problem.penalty, features, w_unit))
    groups = [
        [unit * cp.Variable(count, bounds=[s.least / unit, s.most / unit]) for s in side.stretches]
        for side, count, unit in sides
    ]
    stretches, variables = [*problem.loss.stretches, *problem.penalty.stretches], [*groups[0], *groups[1]]
    cost_unit = _rise(problem.loss, t_unit) or _rise(problem.penalty, w_unit) or 1.0
    weights, bias = w_unit * cp.Variable(features), t_unit * cp.Variable()
    column = np.zeros(samples) if problem.column is None else problem.column
    constraints = [
        (problem.offset + problem.matrix @ weights + column * bias - problem.loss.origin - sum(groups[0])) / t_unit
        == 0,
        (weights - problem.penalty.origin - sum(groups[1])) / w_unit == 0,
        *([bias / t_unit == 0] if problem.column is None else []),
    ]

    def cost(lengths: list[Floats]) -> float:
        return float(sum(s.cost(length).sum() for s, length in zip(stretches, lengths, strict=False)))

    here: list[Any] = [np.zeros(variable.shape) for variable in (*variables, weights, bias)]
    for round in range(_NEWTON_ROUNDS):
        check_deadline()
        model = [
            (s.cost(at, 1) / cost_unit) @ (x - at)
            + (
                cp.sum_squares(cp.multiply(np.sqrt(np.abs(s.cost(at, 2)) / (2 * cost_unit)), x - at))
                if s.cost(at, 2).any()
                else 0
            )
            for s, x, at in zip(stretches, variables, here, strict=False)
        ]
        if not _solve(cp.Problem(cp.Minimize(sum(model)), constraints)):
            return None
        there = [variable.value for variable in (*variables, weights, bias)]
        for _ in range(40 if round else 0):
            if not cost(there) <= cost(here):
                there = [(a + b) / 2 for a, b in zip(here, there, strict=True)]
        moved, here = np.abs(there[-2] - here[-2]).max(), there
        if (problem.loss.is_quadratic and problem.penalty.is_quadratic) or (
            round and moved < 1e-7 * (w_unit + np.abs(here[-2]).max())
        ):
            return here[-2], float(here[-1])
    raise Unsettled("Newton's method did not converge on a sampled data set")


def _rise(function: Separable, length: float) -> float:
    """About how much a function changes over that length."""
    rises = (abs(s.cost(np.zeros(1), k)[0]) * length**k for s in function.stretches for k in (1, 2))
    return float(max((rise for rise in rises if np.isfinite(rise)), default=0))


def _solve(program: Any) -> bool:
    import cvxpy as cp

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            program.solve(
                solver=cp.CLARABEL,
                tol_gap_abs=1e-11,
                tol_gap_rel=1e-11,
                tol_feas=1e-10,
                reduced_tol_gap_rel=1e-7,
                reduced_tol_feas=1e-7,
            )
    except cp.SolverError:
        raise Unsettled("Clarabel failed on a sampled data set; try a larger penalty or fewer features") from None
    if program.status in (cp.OPTIMAL, cp.OPTIMAL_INACCURATE):
        return True
    if program.status in cp.settings.INF_OR_UNB:
        return False
    raise Unsettled(f"Clarabel stopped short on a sampled data set ({program.status}); try fewer features")
