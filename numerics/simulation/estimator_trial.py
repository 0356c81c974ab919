"""One trial of any convex estimator: draw a data set, fit it, and take the means that its outputs are made of.

The estimator minimises Σ loss(t_i) + Σ penalty(w_j). The engine derives the limits of its outputs in high dimension,
and `derive simulate` checks them against such trials at a finite size. The outputs are formulas in means over the
samples, such as the mean loss, and means over the weights, such as the mean of (w - w0)², where w0 are the true
weights. A trial returns the value of each such mean at one fit, as its "readings". `trials.py` puts those into the
formulas, and averages over the trials.

Each sample enters the cost through t, its margin or residual, which is linear in its score x·w/√p + b. Here x has its p
features, w is the fitted weights and b the intercept. The `experiment` describes the finite problem: its `setting` has
the loss, the penalty and the data model, and its `measures` are the outputs' formulas.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp
from numpy.typing import NDArray
from sympy import Expr

from derive.calculus.channel import NORM
from derive.calculus.slopes import minimisers_of
from derive.problems import symbols as s
from derive.problems.notation import Entry, Loss, SampleMean, WeightMean, split_off
from derive.problems.setting import Experiment
from numerics.evaluation.numbers import numbers
from numerics.simulation.balance import bytes_to_balance
from numerics.simulation.convex_fit import bytes_to_fit, fit_convex, has_other_fits
from numerics.simulation.convex_problem import ConvexProblem, Losses, OuterAt, norm_of
from numerics.simulation.designs import bytes_with_design, draw_design
from numerics.simulation.piecewise_cost import PiecewiseCost, compile_convex
from numerics.simulation.sampler import BLURRED, COLLAPSED, RECOVERED, Arrays, DataSampler, Readings
from numerics.simulation.svm_fit import LabelledSample, separating_norm
from numerics.support.float64 import Floats

_LOSS = sp.Dummy("loss", real=True)
_NEXT_TO_NOTHING = 1e-4  # the relative size below which the weights, or their errors, count as zero (a chosen value)
_LEAST_BLURS = 100  # the errors of the weights can be seen if they are so many times the solver's own


@dataclass(frozen=True)
class EstimatorTrial:
    """The trial of an estimator at one point of its parameters. It can be run any number of times."""

    experiment: Experiment
    sampler: DataSampler

    def run(self, generator: np.random.Generator) -> Readings | None:
        """The readings from one new data set, or None if it has no fit."""
        # `read` takes a fit, and gives the arrays that the means run over (w, w0, ...) and the readings that need none.
        x, y, read = draw_design(self.sampler, generator)
        problem = self._problem(x, y)
        del x  # the problem has its own copy
        if self._weights_diverge(problem):
            return None
        found = fit_convex(problem)
        if found is None:
            return None
        fit, losses = found
        arguments, loss_values = problem.arguments_and_losses(fit, losses)
        if fit.interpolates:
            arguments = self._at_no_loss(arguments, y)
            loss_values = np.zeros(len(y))
        arrays, readings = read(problem.penalty.snapped(fit.weights, problem.weight_unit, fit.blur), fit.bias)
        readings[BLURRED] = float(_error_of(arrays) < _LEAST_BLURS * fit.blur)
        if readings[BLURRED]:  # the fit is taken to be exact, and so are its residuals of 0
            is_zero = np.abs(arguments) < _LEAST_BLURS * fit.blur * problem.argument_unit
            arguments = np.where(is_zero, 0.0, arguments)
        arrays |= {s.t: arguments, _LOSS: loss_values, s.y: y, s.in_class1: (1 + y) / 2, s.in_class0: (1 - y) / 2}
        readings |= _collapse_and_recovery(problem, fit.weights, arrays, generator)
        return readings | self._means(arrays)

    def bytes_needed(self) -> float:
        """The most memory that a trial takes."""
        # The solver is chosen by the costs and the sizes, so a problem with no real data stands in for the drawn ones.
        samples = sum(self.sampler.class_sizes)
        labels = np.resize([1.0, -1.0], samples)
        outline = self._problem_with(np.broadcast_to(0.0, (samples, self.sampler.features)), labels)
        with np.errstate(all="ignore"):
            needed = bytes_to_fit(outline)
        if self._needs_overlapping_classes:  # that test has its own copies, beside the matrix and the labelled features
            needed = max(needed, 2 * outline.matrix.nbytes + bytes_to_balance(*outline.matrix.shape))
        return bytes_with_design(self.sampler, needed)

    def _at_no_loss(self, arguments: Floats, y: Floats) -> Floats:
        """Each t moved to the nearest minimiser of its loss, so that an exact residual of 0 is counted as one."""
        moved = arguments.copy()
        for response, rows in self._rows_by_response(y).items():
            least = minimisers_of(self.experiment.setting.convex_losses[response])
            if least is None:
                continue
            given = {response: y[rows]} if self._is_any_response(response) else {}
            lower, upper = (float(end) if end.is_infinite else self.sampler.evaluate(end, given) for end in least)
            moved[rows] = np.clip(arguments[rows], lower, upper)
        return moved

    def _means(self, arrays: Arrays) -> Readings:
        """The value of each mean in the outputs' formulas.

        The means over weights come first, since a mean over samples may contain one.
        """
        means = sp.Tuple(*self.experiment.measures.values()).atoms(SampleMean, WeightMean)
        readings: Readings = {}
        for mean in sorted(means, key=lambda mean: (isinstance(mean, SampleMean), sp.default_sort_key(mean))):
            body = mean.args[0]
            inner_means = {inner: sp.Rational(readings[inner]) for inner in body.atoms(WeightMean)}
            body = body.xreplace({Loss(s.t): _LOSS, **inner_means})
            readings[mean] = float(np.mean(self.sampler.evaluate(body, arrays)))
        return readings

    @cached_property
    def _losses(self) -> dict[Expr, Callable[..., PiecewiseCost]]:
        """The compiled loss functions, each of which takes the samples' responses and the weights' norm.

        The key is the response that a loss is for: a number such as the label 1 or -1, or a symbol for any response.
        """
        losses = {}
        for response, loss in self.experiment.setting.convex_losses.items():
            symbol = response if self._is_any_response(response) else s.y
            losses[response] = compile_convex(loss, self.sampler.values, [symbol, NORM])
        return losses

    @cached_property
    def _penalty(self) -> PiecewiseCost:
        return compile_convex(self.experiment.setting.convex_penalty, self.sampler.values, [])()

    @cached_property
    def _outer_and_slope(self) -> list[Expr]:
        outer = self.experiment.setting.outer
        return [self.sampler.exactly(formula) for formula in (outer, outer.diff(s.L))]

    def _is_any_response(self, response: Expr) -> bool:
        """Whether a loss is for any response, which a symbol then stands for, and not for one value such as a label."""
        return bool(response.is_Symbol) and response not in self.sampler.values

    def _problem(self, x: Floats, y: Floats) -> ConvexProblem:
        """The problem on one data set."""
        _, signs = self._offset_and_signs(y)
        matrix = signs[:, None] * x
        matrix /= math.sqrt(self.sampler.features)
        return self._problem_with(matrix, y)

    def _offset_and_signs(self, y: Floats) -> list[Floats]:
        """Each sample has t = offset + sign·score, as in t = y·score or t = y - score."""
        parts = split_off(self.experiment.setting.argument(s.score).xreplace({Entry(s.y): s.y}), s.score)
        return [self.sampler.evaluate(part, {s.y: y}) + np.zeros(len(y)) for part in parts]

    def _problem_with(self, matrix: Floats, y: Floats) -> ConvexProblem:
        setting = self.experiment.setting
        losses = self._losses
        offset, signs = self._offset_and_signs(y)
        rows_by_response = self._rows_by_response(y)

        def losses_at(norm: float) -> Losses:
            return [(rows, losses[response](y[rows], norm)) for response, rows in rows_by_response.items() if rows.size]

        def outer(total: float) -> OuterAt:
            return OuterAt(*map(float, numbers(self._outer_and_slope, {s.L: total})))

        return ConvexProblem(
            losses_at,
            self._penalty,
            offset,
            matrix,
            column=signs if setting.intercept else None,
            has_norm=setting.has_norm,
            outer=outer if setting.has_outer else None,
        )

    def _rows_by_response(self, y: Floats) -> dict[Expr, NDArray[np.intp]]:
        """The samples that each loss is for. A loss for any response takes those that the others leave."""
        rows = {}
        is_left = np.ones(len(y), dtype=bool)
        for response in sorted(self._losses, key=self._is_any_response):
            is_own = is_left
            if not self._is_any_response(response):
                is_own = is_left & np.isclose(y, self.sampler.number(response))
            rows[response] = np.flatnonzero(is_own)
            is_left = is_left & ~is_own
        return rows

    @cached_property
    def _needs_overlapping_classes(self) -> bool:
        """Whether this is a classifier with no penalty and a loss that never increases, as logistic regression is.

        Such an estimator has no single best fit on data that can be separated.
        """
        setting = self.experiment.setting
        if not setting.data.classifies or setting.has_norm or self.sampler.exactly(setting.penalty).has(s.w):
            return False
        return all(self.sampler.number(loss.final_slope()) <= 0 for loss in setting.convex_losses.values())

    def _weights_diverge(self, problem: ConvexProblem) -> bool:
        """Whether the estimator needs classes that overlap, and this data set's classes can be separated."""
        if not self._needs_overlapping_classes:
            return False
        # The matrix holds each sample's features times its label. With no intercept, the labels then play no part.
        labels = np.ones(len(problem.offset)) if problem.column is None else problem.column
        sample = LabelledSample(labels[:, None] * problem.matrix, labels)
        return separating_norm(sample, intercept=problem.column is not None) is not None


def _error_of(arrays: Arrays) -> float:
    """The distance of the fitted weights from the true ones, over the true ones' norm; infinite if there are none."""
    if s.w0 not in arrays or not np.any(arrays[s.w0]):
        return math.inf
    is_observed = np.asarray(arrays.get(s.Lambda, 1.0)) > 0  # a direction with no variance shows nothing of w0
    errors = np.where(is_observed, arrays[s.w] - arrays[s.w0], 0)
    return norm_of(errors) / norm_of(arrays[s.w0])


def _collapse_and_recovery(
    problem: ConvexProblem, weights: Floats, arrays: Arrays, generator: np.random.Generator
) -> Readings:
    """Whether the fitted weights are zero, and whether they are the true ones. Only a unique fit counts."""
    marks = {COLLAPSED: float(norm_of(weights) < _NEXT_TO_NOTHING * problem.weight_unit)}
    if s.w0 in arrays:
        marks[RECOVERED] = float(_error_of(arrays) < _NEXT_TO_NOTHING)
    if any(marks.values()) and has_other_fits(problem, weights, generator):
        return dict.fromkeys(marks, 0.0)
    return marks
