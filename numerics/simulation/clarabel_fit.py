"""Fits a sampled data set by the conic solver Clarabel, through cvxpy, for a loss and a penalty that may have kinks.

The command `simulate` checks a derived limit against such fits on finite data. This module finds the p weights w and
the intercept b that minimise

    weight·Σ_i loss(t_i) + Σ_j penalty(w_j),    t = offset + matrix·w + column·b

where t_i is sample i's margin or residual. The scalar `weight` is a given factor of the losses, and not one of the
`weights` w. If the loss depends on the norm ‖w‖/√p, as in adversarial training, the caller fixes that norm in the loss
at a `radius`, and the fit is subject to ‖w‖/√p ≤ radius.

To remove the kinks, each t_i and w_j is written as an origin plus a bounded *length* along each smooth segment of its
cost (see `piecewise_cost.py`). For |w| that is w = a + c with a ≤ 0 ≤ c, at the cost c - a. If all the segments are
quadratic, the fit is one quadratic program in the lengths. Otherwise it is found by Newton's method, each step of which
is such a program, for the cost's second-order Taylor model. A *wall* is an end of a segment at which the slope is
infinite, as w = 0 is for -log(w).

Clarabel reports a problem as infeasible if its numbers are far from 1 in size. So t, w and the cost are each divided by
their usual size: `t_unit`, `w_unit` and `cost_unit`.
"""

import warnings
from typing import Any, NamedTuple

import numpy as np

from numerics.simulation.convex_problem import ConvexProblem, LinearFit, Losses
from numerics.simulation.memory import in_units, room_for_a_trial
from numerics.simulation.piecewise_cost import PiecewiseCost, Segment
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline

# These limits and tolerances are chosen values, not derived bounds.
_NEWTON_STEPS = 60
_MOST_HALVINGS = 40
_STEP_TOLERANCE = 1e-7  # the relative change in the weights at which Newton's method stops
_NEAREST_SHARE = 0.1  # in one step, a length keeps at least this share of its distance from a wall
# The duality gap that Clarabel is asked for. A bound on the norm makes a cone program, which is less accurate.
_GAP = 1e-11
_GAP_WITH_NORM = 1e-8
# These are measured.
_BYTES_PER_ENTRY = 320
_BYTES_PER_FACTOR_ENTRY = 30


class _Lengths(NamedTuple):
    """The cvxpy unknowns for one segment, a length for each sample or weight, and the factor of their cost."""

    segment: Segment
    unknowns: Any
    factor: float


class _Iterate(NamedTuple):
    """Values of all the unknowns, with an array of lengths for each segment."""

    lengths: list[Floats]
    weights: Floats
    bias: Any

    def halfway_to(self, other: "_Iterate") -> "_Iterate":
        lengths = [(own + others) / 2 for own, others in zip(self.lengths, other.lengths, strict=True)]
        return _Iterate(lengths, (self.weights + other.weights) / 2, (self.bias + other.bias) / 2)


class _NewtonProgram:
    """The cvxpy unknowns and constraints of one fit, which all of Newton's steps share."""

    def __init__(self, problem: ConvexProblem, losses: Losses, radius: float | None, weight: float) -> None:
        import cvxpy as cp

        samples, features = problem.matrix.shape
        t_unit = problem.argument_unit
        w_unit = problem.weight_unit
        loss_lengths = [_new_lengths(loss, len(rows), t_unit, weight) for rows, loss in losses]
        penalty_lengths = _new_lengths(problem.penalty, features, w_unit, 1.0)
        self.lengths = [each for group in (*loss_lengths, penalty_lengths) for each in group]
        self.weights = w_unit * cp.Variable(features)
        self.bias = t_unit * cp.Variable()

        # The unit of cost is about what a loss changes by, or if that is 0, what the penalty does.
        loss_rise, penalty_rise = problem.rises(weight, radius)
        self.cost_unit = loss_rise or penalty_rise or 1.0
        self.gap = _GAP_WITH_NORM if radius else _GAP
        # The tilt is an optional small linear term in w, by which `convex_fit.py` tests whether the optimum is unique.
        self.tilt = None if problem.tilt is None else problem.tilt @ self.weights / self.cost_unit

        column = np.zeros(samples) if problem.column is None else problem.column
        self.constraints = []
        for (rows, loss), lengths in zip(losses, loss_lengths, strict=True):
            t = problem.offset[rows] + problem.matrix[rows] @ self.weights + column[rows] * self.bias
            self.constraints.append((t - loss.origin - _total(lengths)) / t_unit == 0)
        self.constraints.append((self.weights - problem.penalty.origin - _total(penalty_lengths)) / w_unit == 0)
        if problem.column is None:
            self.constraints.append(self.bias / t_unit == 0)
        if radius:
            self.constraints.append(cp.norm(self.weights / (radius * np.sqrt(features))) <= 1)

    def start(self) -> _Iterate:
        """All zeros, which need not meet the constraints."""
        lengths = [np.zeros(each.unknowns.shape) for each in self.lengths]
        return _Iterate(lengths, np.zeros(self.weights.shape), np.zeros(()))

    def cost(self, at: _Iterate) -> float:
        pairs = zip(self.lengths, at.lengths, strict=True)
        return float(sum(each.factor * each.segment.cost(values).sum() for each, values in pairs))

    def step_from(self, here: _Iterate) -> _Iterate | None:
        """The minimiser of the cost's Taylor model around an iterate, or None if it is infeasible or unbounded."""
        import cvxpy as cp

        pairs = list(zip(self.lengths, here.lengths, strict=True))
        terms = [self._taylor_model(each, values) for each, values in pairs]
        if self.tilt is not None:
            terms.append(self.tilt)
        # A wall is an end with an infinite slope. Next to one, Newton's steps would be so short as to pass for
        # convergence, so no step may go most of the way there.
        short_of_walls = []
        for each, values in pairs:
            for wall in each.segment.walls:
                short_of_walls.append(cp.multiply(each.unknowns - wall, 1 / (values - wall)) >= _NEAREST_SHARE)
        program = cp.Problem(cp.Minimize(sum(terms)), self.constraints + short_of_walls)
        if _solve(program, self.gap):
            return _Iterate([each.unknowns.value for each in self.lengths], self.weights.value, self.bias.value)
        if short_of_walls:
            raise Unsettled("no fit well inside the penalty's domain was found on a sampled data set")
        return None

    def _taylor_model(self, lengths: _Lengths, around: Floats) -> Any:
        """One segment's cost to second order around some lengths, without its constant term."""
        import cvxpy as cp

        segment, unknowns, factor = lengths
        linear = (factor * segment.cost(around, order=1) / self.cost_unit) @ (unknowns - around)
        curvatures = segment.cost(around, order=2)
        if not curvatures.any():
            return linear
        scales = np.sqrt(factor * np.abs(curvatures) / (2 * self.cost_unit))
        return linear + cp.sum_squares(cp.multiply(scales, unknowns - around))


def bytes_needed(samples: int, features: int) -> float:
    """The memory of a fit. Both cvxpy and Clarabel keep several sparse copies of the matrix, and then its factor."""
    return _BYTES_PER_ENTRY * samples * features + _BYTES_PER_FACTOR_ENTRY * min(samples, features) ** 2


def fit_by_clarabel(problem: ConvexProblem, radius: float | None, weight: float) -> LinearFit | None:
    """The best coefficients for this `weight` of the losses, or None if the problem is infeasible or unbounded.

    If there is a `radius`, it stands for the norm in the losses, and the weights' norm may not exceed it.
    """
    # Planning cannot foresee a tilted fit, and Clarabel ends the whole process if it runs out of memory.
    needed = bytes_needed(*problem.matrix.shape)
    if problem.tilt is not None and needed > room_for_a_trial(jobs=1):
        raise Unsettled(f"to show that a fit is unique would take {in_units(needed)} of memory; use fewer features")
    losses = problem.losses_at_radius(radius)
    program = _NewtonProgram(problem, losses, radius, weight)
    is_quadratic = problem.penalty.is_quadratic and all(loss.is_quadratic for _, loss in losses)
    w_unit = problem.weight_unit
    here = program.start()
    for step in range(_NEWTON_STEPS):
        check_deadline()
        there = program.step_from(here)
        if there is None:
            return None
        is_first = step == 0  # the start may be infeasible, so its cost is no standard to improve on
        if not is_first:
            there = _backtracked(program, here, there)
        moved = np.abs(there.weights - here.weights).max()
        here = there
        has_converged = not is_first and moved < _STEP_TOLERANCE * (w_unit + np.abs(here.weights).max())
        if is_quadratic or has_converged:
            return LinearFit(here.weights, float(here.bias))
    raise Unsettled("Newton's method did not converge on a sampled data set")


def _backtracked(program: _NewtonProgram, here: _Iterate, there: _Iterate) -> _Iterate:
    """The end of a step, which is halved until it does not raise the cost."""
    for _ in range(_MOST_HALVINGS):
        if program.cost(there) <= program.cost(here):
            break
        there = here.halfway_to(there)
    return there


def _new_lengths(cost: PiecewiseCost, count: int, unit: float, factor: float) -> list[_Lengths]:
    """For each segment of a cost, `count` new unknowns within its bounds. The solver sees them divided by `unit`."""
    import cvxpy as cp

    lengths = []
    for segment in cost.segments:
        bounds = [np.broadcast_to(end / unit, count).copy() for end in (segment.least, segment.most)]
        lengths.append(_Lengths(segment, unit * cp.Variable(count, bounds=bounds), factor))
    return lengths


def _total(lengths: list[_Lengths]) -> Any:
    return sum(each.unknowns for each in lengths)


def _solve(program: Any, gap: float) -> bool:
    """Solve a cvxpy problem to that duality gap. False means that it is infeasible or unbounded.

    If Clarabel stalls, it reports an inaccurate optimum within the looser `reduced` tolerances, which is accepted.
    """
    import cvxpy as cp

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            program.solve(
                solver=cp.CLARABEL,
                max_threads=1,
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
