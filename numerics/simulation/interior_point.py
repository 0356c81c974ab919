"""Fits a piecewise linear-quadratic loss and penalty by Newton's method on a barrier, with dense factorisations.

The cost is weight·Σ loss(t_i) + Σ penalty(w_j), with t = offset + matrix·w + column·b. Each t_i and w_j is written as
an origin plus a bounded *length* along each segment of its cost (see `piecewise_cost.py`), which makes the fit a
quadratic program in the lengths. For |w| that is w = a + c with a ≤ 0 ≤ c, at the cost c - a.

The method is Mehrotra's predictor-corrector. Each bound has a *slack*, which is the length's distance from it, and a
*force*, which is its Lagrange multiplier. Both stay positive, while Newton's steps drive their products to 0 together.
The lengths meet only through the matrix, so a step needs one factorisation, of a size that is the lesser of the numbers
of samples and of features (see `normal_equations.py`). A general solver treats the matrix as sparse, and is ten times
slower. About 15 steps are needed however small the penalty is, and ridge regression, which has no bounds, needs one.

The t_i, the w_j and b together are the *coordinates*. Each has a *price*: at the optimum, that is a slope of its cost.
The prices of the t_i are the multipliers by which `optimality.py` checks the fit, and the steps end when it passes.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from numerics.simulation.convex_problem import ConvexProblem, LinearFit
from numerics.simulation.memory import FLOAT_BYTES
from numerics.simulation.normal_equations import NormalEquations
from numerics.simulation.optimality import is_optimal
from numerics.simulation.piecewise_cost import PiecewiseCost, free_within, squared_distance
from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled, check_deadline

# These are chosen values, not derived bounds.
_MOST_STEPS = 150
_TOLERANCE = 1e-10
_BLUR = 100 * _TOLERANCE  # of a fit that meets that tolerance; the factor allows for the matrix's condition number
# If rounding keeps a fit from that tolerance for so many steps after it has met this one, it is accepted.
_LEAST_TOLERANCE = 1e-7
_FURTHER_STEPS = 30
_TO_BOUNDARY = 0.995  # the share of the way to the nearest bound that a step may go
_LEAST_CURVATURE = 1e-8  # of a linear segment in a step, relative to the prices over the usual size of a coordinate
_LEAST_COMPLIANCE = 1e-12  # of a sample in a step, relative to the inverse of that
_VECTORS = 150  # about how many numbers are kept for each coordinate
_MISSED = 1e-6  # the relative distance from a constraint beyond which it is not met


class _Lengths(NamedTuple):
    """For each length: the coordinate that it adds to, its bounds, its first value, and its cost's derivatives at 0."""

    owners: NDArray[np.intp]
    least: Floats
    most: Floats
    first: Floats
    slopes: Floats
    curvatures: Floats


class _Iterate(NamedTuple):
    """Values of all the unknowns, or a step in them."""

    lengths: Floats
    prices: Floats
    slacks: Floats
    forces: Floats

    def moved(self, step: "_Iterate", share: float) -> "_Iterate":
        return _Iterate(*(value + share * change for value, change in zip(self, step, strict=True)))

    def room_for(self, step: "_Iterate") -> float:
        """The multiple of a step at which the first slack or force reaches 0."""
        fastest = max(np.max(-step.slacks / self.slacks, initial=0), np.max(-step.forces / self.forces, initial=0))
        return float(1 / fastest) if fastest else np.inf


def accepts(problem: ConvexProblem) -> bool:
    """Whether this method fits the problem, for any given weight of the losses.

    It cannot show that a cost falls without end, so every term must be bounded below. With a tilt, the penalty must
    grow. An equation for each sample, as in basis pursuit, needs at least as many features as samples.
    """
    samples, features = problem.matrix.shape
    losses = [loss for _, loss in problem.usual_losses]
    if problem.has_norm or not all(cost.is_quadratic and cost.final_rise >= 0 for cost in (*losses, problem.penalty)):
        return False
    if problem.tilt is not None and problem.penalty.final_rise == 0:
        return False
    return problem.penalty.has_room and (samples <= features or all(loss.has_room for loss in losses))


def bytes_needed(samples: int, features: int, *, has_intercept: bool) -> float:
    """The memory of a fit: the matrix, a scaled copy, another with the intercept's column, and two small squares."""
    copies = 3 if has_intercept else 2
    squares = 2 * min(samples, features) ** 2
    return FLOAT_BYTES * (copies * samples * features + squares + _VECTORS * (samples + features))


def fit_by_interior_point(problem: ConvexProblem, weight: float) -> LinearFit | None:
    """The best coefficients for this `weight` of the losses, or None if none meet the constraints."""
    if not all(loss.is_finite for _, loss in problem.usual_losses) and not _is_feasible(problem):
        return None
    return _minimiser(problem, weight)


def _is_feasible(problem: ConvexProblem) -> bool:
    """Whether some weights in the penalty's domain put each t in its loss's, judged by those that come nearest."""
    distances = [(rows, squared_distance(*loss.domain)) for rows, loss in problem.usual_losses]
    nearest = replace(problem, losses_at=lambda _: distances, penalty=free_within(*problem.penalty.domain), tilt=None)
    arguments = nearest.arguments(_minimiser(nearest, 1.0))
    furthest = max(np.abs(distance.slope(arguments[rows])).max() for rows, distance in distances)
    return bool(furthest < _MISSED * problem.argument_unit)


def _minimiser(problem: ConvexProblem, weight: float) -> LinearFit:
    """The optimum of a problem that has one."""
    program = _Program(problem, weight)
    here = program.start()
    nearly_optimal = []
    for _ in range(_MOST_STEPS):
        check_deadline()
        here = program.after_step(here)
        if program.passes(here, _LEAST_TOLERANCE):
            if program.passes(here, _TOLERANCE):
                fit = program.fit_at(here)
                # With an outer function, the search for the weight of the losses adds an error of its own.
                return fit._replace(blur=_BLUR) if problem.outer is None else fit
            nearly_optimal.append(program.fit_at(here))
        if len(nearly_optimal) > _FURTHER_STEPS or not np.isfinite(here.lengths).all():
            break
    if not nearly_optimal:
        raise Unsettled("no fit to a sampled data set could be shown to be optimal; try a larger penalty")
    return nearly_optimal[-1]


class _Program:
    """The quadratic program of one fit. Its coordinates are all the t, then all the w, and then any intercept."""

    def __init__(self, problem: ConvexProblem, weight: float) -> None:
        self.problem = problem
        self.weight = weight
        self.samples, self.features = problem.matrix.shape
        self.matrix = problem.matrix
        # Each group of coordinates, with its cost, the factor of that cost, and its usual size.
        groups = [(rows, loss, weight, problem.argument_unit) for rows, loss in problem.usual_losses]
        groups.append((self.samples + np.arange(self.features), problem.penalty, 1.0, problem.weight_unit))
        if problem.column is not None:
            # The intercept becomes one more weight, which has no cost, and whose column is of the others' size.
            self.matrix = np.column_stack([problem.matrix, self.intercept_scale * problem.column])
            last = np.array([self.samples + self.features])
            groups.append((last, free_within(-np.inf, np.inf), 1.0, problem.weight_unit))

        self.origins = np.empty(sum(self.matrix.shape))
        self.units = np.empty(len(self.origins))
        for coordinates, cost, _, unit in groups:
            self.origins[coordinates] = cost.origin
            self.units[coordinates] = unit
        by_segment = [lengths for group in groups for lengths in _lengths_of(*group)]
        self.lengths = _Lengths(*map(np.concatenate, zip(*by_segment, strict=True)))
        self.tilt = np.zeros(self.matrix.shape[1])
        if problem.tilt is not None:
            self.tilt[: self.features] = problem.tilt

        # Each finite bound has the length that it is `on`, and a `side` that is 1 for a lower bound and -1 otherwise.
        ends = np.concatenate([self.lengths.least, self.lengths.most])
        is_finite = np.isfinite(ends)
        count = len(self.lengths.owners)
        self.ends = ends[is_finite]
        self.on = np.tile(np.arange(count), 2)[is_finite]
        self.sides = np.repeat([1.0, -1.0], count)[is_finite]
        self.cost_unit = max(problem.rises(weight)) or 1.0

    @property
    def intercept_scale(self) -> float:
        return self.problem.entry_size or 1.0

    def start(self) -> _Iterate:
        """Lengths inside their bounds, which need not give the right t, with equal products of slacks and forces."""
        slacks = self.sides * (self.lengths.first[self.on] - self.ends)
        return _Iterate(self.lengths.first, np.zeros(len(self.origins)), slacks, self.cost_unit / slacks)

    def fit_at(self, here: _Iterate) -> LinearFit:
        coefficients = (self.origins + self._by_coordinate(here.lengths))[self.samples :]
        bias = 0.0 if self.problem.column is None else self.intercept_scale * coefficients[-1]
        return LinearFit(coefficients[: self.features], float(bias))

    def passes(self, here: _Iterate, tolerance: float) -> bool:
        """Whether an iterate is shown to be optimal.

        If every term can be at its own minimum, the true multipliers are 0. The prices then shrink without end, and
        their errors are never small beside them, so 0 is tried too.
        """
        fit = self.fit_at(here)
        candidates = (here.prices[: self.samples], np.zeros(self.samples))
        return any(is_optimal(self.problem, self.weight, fit, each, tolerance) for each in candidates)

    def after_step(self, here: _Iterate) -> _Iterate:
        """The next iterate. A trial step aims at products of 0, and how far it gets sets the aim of the real one."""
        # About how much the cost now changes over the usual size of a coordinate.
        work = np.max(here.slacks * here.forces, initial=np.abs(here.prices * self.units).max()) or self.cost_unit
        curvatures = self._curvatures(here, work)
        of_samples, of_weights = np.split(self._by_coordinate(1 / curvatures), [self.samples])
        system = NormalEquations(self.matrix, np.maximum(of_samples, self._least_compliance(work)), of_weights)
        trial = self._newton_step(here, curvatures, system, np.zeros(len(self.ends)))
        if not len(self.ends):
            return here.moved(trial, 1.0)
        reached = here.moved(trial, min(here.room_for(trial), 1.0))
        mean_product = np.mean(here.slacks * here.forces)
        aim = mean_product * (np.mean(reached.slacks * reached.forces) / mean_product) ** 3
        step = self._newton_step(here, curvatures, system, aim - trial.slacks * trial.forces)
        return here.moved(step, min(_TO_BOUNDARY * here.room_for(step), 1.0))

    def _least_compliance(self, work: float) -> float:
        """A sample that is held on a kink must still give a little, or its multiplier would magnify t's rounding."""
        loss_curvature = np.max(self.lengths.curvatures[self.lengths.owners < self.samples], initial=0)
        return float(_LEAST_COMPLIANCE / max(work / self.problem.argument_unit**2, loss_curvature))

    def _curvatures(self, here: _Iterate, work: float) -> Floats:
        """Each length's curvature, with the barrier's. A linear segment gets a little more, so that none has 0."""
        lengths = self.lengths
        values = self.origins + self._by_coordinate(here.lengths)
        stretch = 1 + np.abs(values / self.units).max()
        least = _LEAST_CURVATURE * work / (stretch * self.units[lengths.owners] ** 2)
        own = np.where(lengths.curvatures > 0, lengths.curvatures, least)
        return np.asarray(own + self._by_length(here.forces / here.slacks))

    def _newton_step(self, here: _Iterate, curvatures: Floats, system: NormalEquations, products: Floats) -> _Iterate:
        """The step that meets the linear conditions, and to first order gives each slack and force that product."""
        lengths = self.lengths
        slopes = lengths.slopes + lengths.curvatures * here.lengths
        pushes = self._by_length(self.sides * products / here.slacks)
        # A length drifts by the excess of its coordinate's price over its own slope, divided by its curvature.
        drifts = (here.prices[lengths.owners] - slopes + pushes) / curvatures
        moves = np.zeros(len(drifts))
        price_moves = np.zeros(len(here.prices))
        arguments, coefficients = np.split(self.origins + self._by_coordinate(here.lengths), [self.samples])
        multipliers, pulls = np.split(here.prices, [self.samples])
        # What the two couplings lack: t = offset + matrix·w, and a weight's price is -(matrixᵀy + tilt).
        missing_arguments = self.problem.offset + self.matrix @ coefficients - arguments
        missing_pulls = -(multipliers @ self.matrix) - self.tilt - pulls

        # The prices change so that both couplings hold. A second pass removes the first one's rounding errors.
        for _ in range(2):
            repricing = np.concatenate([np.zeros(self.samples), missing_pulls])
            drifts += repricing[lengths.owners] / curvatures
            argument_drifts, weight_drifts = np.split(self._by_coordinate(drifts), [self.samples])
            change, carried = system.solve(missing_arguments - argument_drifts, weight_drifts)
            correction = np.concatenate([change, -carried])
            new_moves = drifts + correction[lengths.owners] / curvatures
            moves += new_moves
            price_moves += repricing + correction

            argument_moves, weight_moves = np.split(self._by_coordinate(new_moves), [self.samples])
            missing_arguments += self.matrix @ weight_moves - argument_moves
            missing_pulls = carried - change @ self.matrix
            drifts = np.zeros(len(drifts))

        slack_moves = self.sides * moves[self.on]
        force_moves = (products - here.forces * slack_moves) / here.slacks - here.forces
        return _Iterate(moves, price_moves, slack_moves, force_moves)

    def _by_coordinate(self, of_lengths: Floats) -> Floats:
        """The sum over each coordinate's lengths."""
        return np.asarray(np.bincount(self.lengths.owners, of_lengths, len(self.origins)), dtype=float)

    def _by_length(self, of_bounds: Floats) -> Floats:
        """The sum over each length's bounds."""
        return np.asarray(np.bincount(self.on, of_bounds, len(self.lengths.owners)), dtype=float)


def _lengths_of(coordinates: NDArray[np.intp], cost: PiecewiseCost, factor: float, unit: float) -> list[_Lengths]:
    """For each segment of a cost, the lengths of those coordinates for which it is more than a point."""
    zeros = np.zeros(len(coordinates))
    found = []
    for segment in cost.segments:
        least = segment.least + zeros
        most = segment.most + zeros
        # A length starts where its segment is nearest to 0, but well inside its bounds.
        margin = np.minimum(unit, (most - least) / 2)
        first = np.clip(zeros - segment.start, least + margin, most - margin)
        derivatives = (factor * segment.cost(zeros, order) for order in (1, 2))
        columns = _Lengths(coordinates, least, most, first, *derivatives)
        found.append(_Lengths(*(column[most > least] for column in columns)))
    return found
