"""A dense primal-dual interior-point method (Mehrotra's predictor and corrector) for one finite fit of the audit.

It is here for speed: an audit needs some hundred thousand fits, and with p features a step costs one Cholesky factor of
a p × p matrix. The unknowns are the weights w and the intercept. The cost is a sum of terms

    weight·shape(slope·site + offset + in_norm·norm(w)).

A *site* is a sample's score, a weight or the intercept, and the sites are numbered in that order. norm(w) is the
weights' root mean square. One term at one site is a *row*, and the value inside its shape is the row's *argument*.

A `Smooth` shape enters Newton's method by its slope and curvature. A `Ramp` is the maximum of λ·x - softness·λ²/2 over
lower ≤ λ ≤ upper, which covers kinks and constraints. Each of its rows has that λ as a *dual* variable. The dual's
distances to its two ends are its *rooms*, and each room has a *slack*. The method drives the mean product of a room and
its slack, which is the duality *gap*, to 0.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, lapack

from audits.convex import ConvexTerm, Ramp, Smooth
from audits.laws import Floats

Sites = NDArray[np.intp]

STEEPEST = 1e5
"""This stands for an infinite slope. A constraint is then an exact penalty, and a violation shows that none is met."""

_MOST_STEPS = 80
# A fit has converged once the duality gap, and the residuals of the optimality conditions, are below these.
_GAP = 1e-11
_RESIDUAL = 1e-7
_LATE_LOOSENING = 100
"""The factor on both tolerances once half of the steps are used."""
_FAR = 1e5
"""A fit with an unknown beyond this is running off to infinity."""
_LEAST_ROUNDING = 1e-6
"""The final value of r in √(norm(w)² + r²), which stands for the norm so that it has no kink at 0."""
_LONGEST_SMOOTH_STEP = 0.8
"""How far the argument of a smooth term may move in one step, besides half of its own size."""
_SHARE_OF_THE_WAY = 0.995
"""A step stops at this share of the way to where a room or a slack would reach 0."""


class NotConverged(Exception):
    """A trial reached no fit, for a numerical reason or because its draw was degenerate."""


class SiteLines(NamedTuple):
    """Lines, each of one site: slope·site + offset + in_norm·norm(w)."""

    sites: Sites
    slope: Floats
    offset: Floats
    in_norm: Floats


@dataclass(frozen=True)
class Program:
    """The problem of minimising the sum of the terms over their sites. `matrix` takes the weights to the scores."""

    matrix: Floats
    has_intercept: bool
    terms: list[tuple[Sites, ConvexTerm]]

    @property
    def weight_sites(self) -> Sites:
        return len(self.matrix) + np.arange(self.matrix.shape[1])

    @property
    def intercept_site(self) -> Sites:
        return np.array([sum(self.matrix.shape)])

    def rows(self, kind: type) -> SiteLines:
        """The lines of all the terms whose shape is of that kind, end to end."""
        columns: list[list[Any]] = [[np.zeros(0, dtype=np.intp)] for _ in SiteLines._fields]
        for sites, term in self.terms:
            if isinstance(term.shape, kind):
                entries = (sites, term.line.slope, term.line.offset, term.line.in_norm)
                for column, entry in zip(columns, entries, strict=True):
                    column.append(np.broadcast_to(entry, len(sites)))
        return SiteLines(*map(np.concatenate, columns))


class Fit(NamedTuple):
    """The solution of a program.

    Attributes:
        weights: The fitted weights.
        intercept: The fitted intercept.
        slopes: Each term's slope at the fit, at each of its sites and without the term's weight.
        violation: The most by which a constraint is missed.
        runs_off: Whether the unknowns grew without bound, so that no best fit was reached.
    """

    weights: Floats
    intercept: float
    slopes: list[Floats]
    violation: float
    runs_off: bool


class _NewtonStep(NamedTuple):
    """The changes in the unknowns, and in each ramp's dual and two slacks."""

    unknowns: Floats
    dual: Floats
    above: Floats
    below: Floats


class _Solver:
    """The state of the iteration. The ramps' rows come first, and there are `count` of them.

    At the solution, a ramp's argument is softness·dual + above - below, where the slacks `above` and `below` are
    positive. `above` is complementary to the dual's room up to its upper end, and `below` to its room down to the lower
    end.
    """

    def __init__(self, program: Program) -> None:
        self.program = program
        self.samples, self.features = program.matrix.shape
        self.design = np.column_stack([program.matrix, np.full(self.samples, float(program.has_intercept))])
        self.ramps = program.rows(Ramp)
        self.smooth_rows = program.rows(Smooth)
        self.rows = SiteLines._make(map(np.concatenate, zip(self.ramps, self.smooth_rows, strict=True)))
        self.count = len(self.ramps.sites)
        self.has_norm = bool(self.rows.in_norm.any())
        self.unknowns = np.zeros(self.features + 1)
        self.rounding = 1.0
        self._start_ramps()

    def _start_ramps(self) -> None:
        """Start each dual well inside its range, with slacks whose products with their rooms are at most 1."""
        ends = [np.zeros((3, 0))]
        for sites, term in self.program.terms:
            shape = term.shape
            if isinstance(shape, Ramp):
                scaled = [shape.lower * term.weight, shape.upper * term.weight, shape.softness / term.weight]
                ends.append(np.outer(scaled, np.ones(len(sites))))
        lower, upper, self.softness = np.hstack(ends)
        self.is_constraint = np.isinf(upper) & (self.softness == 0)
        lower = np.maximum(lower, -STEEPEST)
        upper = np.minimum(upper, STEEPEST)
        self.dual = (np.maximum(lower, -2) + np.minimum(upper, 2)) / 2
        self.room_up = upper - self.dual
        self.room_down = self.dual - lower
        self.above = np.minimum(1, self.room_up) / self.room_up
        self.below = np.minimum(1, self.room_down) / self.room_down

    def _at_sites(self, unknowns: Floats) -> Floats:
        """The value at every site: the scores, and then the unknowns themselves."""
        return np.concatenate([self.design @ unknowns, unknowns])

    def _summed(self, values: Floats) -> Floats:
        """For each site, the sum of its rows' values."""
        return np.bincount(self.rows.sites, values, minlength=self.samples + self.features + 1).astype(float)

    def _pulled_back(self, values: Floats) -> Floats:
        """The gradient in the unknowns of a sum over the rows that has these slopes."""
        at_sites = self._summed(values * self.rows.slope)
        gradient = at_sites[: self.samples] @ self.design + at_sites[self.samples :]
        return np.asarray(gradient + (values @ self.rows.in_norm) * self.norm_gradient)

    def _moved(self, change: Floats) -> Floats:
        """How each row's argument moves with the unknowns."""
        in_sites = self.rows.slope * self._at_sites(change)[self.rows.sites]
        return np.asarray(in_sites + self.rows.in_norm * (self.norm_gradient @ change))

    def _evaluate(self) -> None:
        """Compute the rows' arguments, slopes and curvatures at the current point, and the residuals and the gap.

        The norm is rounded off at 0, by an amount that vanishes with the duality gap.
        """
        weights = self.unknowns[:-1]
        self.norm = np.sqrt(np.mean(weights**2) + self.rounding**2)
        self.norm_gradient = np.append(weights, 0) / (self.features * self.norm)
        in_sites = self.rows.slope * self._at_sites(self.unknowns)[self.rows.sites]
        self.arguments = in_sites + self.rows.offset + self.rows.in_norm * self.norm
        slopes = [self.dual]
        curvatures = [np.zeros(0)]
        start = self.count
        for sites, term in self.program.terms:
            if isinstance(term.shape, Smooth):
                own = self.arguments[start : start + len(sites)]
                slopes.append(term.weight * term.shape.slope(own))
                curvatures.append(term.weight * term.shape.curvature(own))
                start += len(sites)
        self.slopes = np.concatenate(slopes)
        self.curvatures = np.concatenate(curvatures)
        self.gradient = self._pulled_back(self.slopes)
        self.mismatch = self.arguments[: self.count] - self.softness * self.dual - self.above + self.below
        self.gap = (self.room_up @ self.above + self.room_down @ self.below) / max(2 * self.count, 1)

    def _factor(self) -> None:
        """Factor Newton's matrix in the unknowns, once the duals and the slacks are eliminated.

        A ramp's row then acts as a quadratic whose curvature is its `stiffness`. The tiny constants keep the matrix
        positive definite where the fit is not unique.
        """
        self.stiffness = 1 / (self.softness + self.above / self.room_up + self.below / self.room_down + 1e-9)
        curvatures = np.concatenate([self.stiffness, self.curvatures])
        at_sites = self._summed(curvatures * self.rows.slope**2)
        scaled = self.design * np.sqrt(at_sites[: self.samples, None])
        hessian = blas.dsyrk(1.0, scaled.T)
        diagonal = at_sites[self.samples :] + 1e-10
        if self.has_norm:
            direction = self.norm_gradient
            pull = self.slopes @ self.rows.in_norm
            squared = curvatures @ self.rows.in_norm**2
            cross = self._pulled_back(curvatures * self.rows.in_norm) - squared * direction
            hessian += np.outer(cross, direction) + np.outer(direction, cross)
            hessian += (squared - pull / self.norm) * np.outer(direction, direction)
            diagonal[:-1] += pull / (self.features * self.norm)
        np.fill_diagonal(hessian, hessian.diagonal() * (1 + 1e-13) + diagonal)
        self.factor, failed = lapack.dpotrf(hessian, overwrite_a=True, clean=False)
        if failed:
            raise NotConverged("the Newton matrix is not positive definite")

    def _direction(self, target_above: Any, target_below: Any) -> _NewtonStep:
        """Newton's step towards these products of each slack with its room."""
        short_above = target_above / self.room_up - self.above
        short_below = target_below / self.room_down - self.below
        shift = self.stiffness * (self.mismatch - short_above + short_below)
        pull = self.gradient + self._pulled_back(np.concatenate([shift, np.zeros(len(self.curvatures))]))
        change, _ = lapack.dpotrs(self.factor, -pull)
        dual = self.stiffness * self._moved(change)[: self.count] + shift
        above = short_above + self.above * dual / self.room_up
        below = short_below - self.below * dual / self.room_down
        return _NewtonStep(change, dual, above, below)

    def _longest(self, step: _NewtonStep) -> float:
        """The length, up to 1, at which some slack or room would reach 0."""
        shrinking = [-step.above / self.above, -step.below / self.below]
        shrinking += [step.dual / self.room_up, -step.dual / self.room_down]
        return 1 / max(float(each.max(initial=1.0)) for each in shrinking)

    def _trusted(self, step: _NewtonStep) -> float:
        """The length, up to 1, over which Newton's model of the norm and of the smooth terms is good enough."""
        ratio = 1.0
        is_curved = self.smooth_rows.sites.size and not self.is_quadratic
        if is_curved:
            moves = np.abs(self._moved(step.unknowns)[self.count :])
            ratio = max(ratio, np.max(moves / (_LONGEST_SMOOTH_STEP + np.abs(self.arguments[self.count :]) / 2)))
        if self.has_norm:
            ratio = max(ratio, np.sqrt(np.mean(step.unknowns[:-1] ** 2)) / (0.8 * self.norm))
        return 1 / ratio

    @property
    def is_quadratic(self) -> bool:
        return all(term.shape.is_quadratic for _, term in self.program.terms if isinstance(term.shape, Smooth))

    def _advance(self) -> None:
        """Take one step. The predictor aims at a gap of 0, and how near it gets sets the corrector's target."""
        self._factor()
        step = self._direction(0.0, 0.0)
        length = 1.0
        if self.count:
            length = self._longest(step)
            gap_up = (self.room_up - length * step.dual) @ (self.above + length * step.above)
            gap_down = (self.room_down + length * step.dual) @ (self.below + length * step.below)
            target = max(((gap_up + gap_down) / (2 * self.count)) ** 3 / self.gap**2, _GAP / 10)
            step = self._direction(target + length * step.dual * step.above, target - length * step.dual * step.below)
            length = _SHARE_OF_THE_WAY * self._longest(step)
        length = min(length, self._trusted(step))
        self.unknowns = self.unknowns + length * step.unknowns
        self.dual = self.dual + length * step.dual
        self.room_up = self.room_up - length * step.dual
        self.room_down = self.room_down + length * step.dual
        self.above = self.above + length * step.above
        self.below = self.below + length * step.below
        self.rounding = max(min(self.rounding, np.sqrt(self.gap) / 10), 0.3 * self.rounding, _LEAST_ROUNDING)

    def _is_done(self, loosening: float) -> bool:
        """Whether the gap and the residuals are within their tolerances, each multiplied by `loosening`."""
        size = 1 + np.abs(self.slopes).max(initial=0)
        residual = max(np.abs(self.gradient).max() / size, np.abs(self.mismatch).max(initial=0))
        is_sharp = not self.has_norm or self.rounding <= _LEAST_ROUNDING
        return bool(self.gap < _GAP * loosening * size and residual < _RESIDUAL * loosening and is_sharp)

    def _fit(self, *, runs_off: bool) -> Fit:
        starts = {Ramp: 0, Smooth: self.count}
        slopes = []
        for sites, term in self.program.terms:
            start = starts[type(term.shape)]
            slopes.append(self.slopes[start : start + len(sites)] / term.weight)
            starts[type(term.shape)] += len(sites)
        at_steepest = self.is_constraint & (np.abs(self.dual) > STEEPEST / 2)
        violation = np.abs(self.arguments[: self.count][at_steepest]).max(initial=0)
        return Fit(self.unknowns[:-1], float(self.unknowns[-1]), slopes, float(violation), runs_off)

    def solve(self) -> Fit:
        for steps in range(_MOST_STEPS):
            self._evaluate()
            if np.abs(self.unknowns).max() > _FAR:
                return self._fit(runs_off=True)
            loosening = 1 if steps < _MOST_STEPS / 2 else _LATE_LOOSENING
            if self._is_done(loosening):
                return self._fit(runs_off=False)
            self._advance()
        raise NotConverged(f"no convergence in {_MOST_STEPS} steps")


def solve(program: Program) -> Fit:
    """The best fit of a program. Raises `NotConverged` if the method fails."""
    with np.errstate(all="ignore"):
        return _Solver(program).solve()
