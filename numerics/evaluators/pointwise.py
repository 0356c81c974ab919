"""Evaluators for models that have no one system of scalar equations, and are computed a point at a time in float64.

An evaluator is what the commands ask for a model's outputs, such as a limiting test error, and for its phase, the
regime in which a point of the parameters lies. Most models are solved by Newton's method on one compiled system. Two
kinds need algorithms of their own: the Bayes models, which give the least error of any estimator from posterior means,
and the classifiers of many classes, whose unknowns are matrices. `model.method` has what such an algorithm needs, and
its `why` tells the user why proofs and further digits are refused.

A subclass of `Pointwise` only says how to compute the outputs and their numerical errors at one point. The base class
makes solutions and grids from that, so tables, searches and derivatives need no more code. Points are cached, since a
search asks for the same one several times.
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import TypeVar

import numpy as np
from sympy import Symbol

from derive.model import Model, Phase
from numerics.evaluation.programs import Backend
from numerics.evaluators.abilities import Ability
from numerics.evaluators.evaluator import Evaluator, FloatOutputs, Request
from numerics.evaluators.float_digits import solution_from
from numerics.results.solution import Solution
from numerics.solvers.batch import Answers, Batch
from numerics.solvers.coordinates import Precision
from numerics.solvers.float_steps import stack
from numerics.solvers.grid import Rounded, batch_of
from numerics.solvers.system import System
from numerics.support.arguments import Point
from numerics.support.exact import exact_to_float
from numerics.support.time_limit import OutOfTime, Unsettled
from numerics.support.workers import map_on_workers

Outputs = Mapping[str, tuple[float, ...]]
"""By name: the value, its error, and perhaps a power of ten by which both are to be multiplied."""

_Result = TypeVar("_Result")


class Pointwise(Evaluator):
    """An evaluator that works a point at a time.

    A subclass defines `outputs_at`, and inherits all the other methods.
    """

    lacks = frozenset(Ability) - {Ability.SIMULATION, Ability.LIMIT}
    is_costly = True
    points_in_a_run = 4
    """How many points of a grid go to a worker process at once. They are few, since each is slow."""

    @property
    def why(self) -> str:
        assert self.model.method is not None
        return self.model.method.why

    @abstractmethod
    def outputs_at(self, values: dict[Symbol, float]) -> tuple[Phase | None, Outputs]:
        """The phase and the outputs at the parameters' values."""

    def estimates(self, points: Sequence[tuple[float, ...]]) -> list[FloatOutputs | None]:
        """The estimates for a run of a grid's points, with None where there is none."""
        return [attempted(partial(_estimate, self, point)) for point in points]

    def phase_at(self, point: Point, request: Request) -> Phase | None:
        return self.estimate(point).phase if self.model.phases else None

    def solve(self, point: Point, request: Request) -> Solution:
        if request.certify:
            raise Unsettled(self.refusal(Ability.PROOF))
        return solution_from(self.estimate(point), self.model, point, request, self.why)

    def estimate(self, point: Point) -> FloatOutputs:
        return _estimate(self, as_floats(self.model, point))

    def grid(
        self, parameters: Sequence[Rounded], shape: tuple[int, ...], digits: int
    ) -> Iterator[tuple[slice, Answers]]:
        whole = batch_of(parameters, shape, digits)
        starts = range(0, whole.count, self.points_in_a_run)
        runs = [slice(start, min(start + self.points_in_a_run, whole.count)) for start in starts]
        batches = (whole[np.arange(run.start, run.stop)] for run in runs)
        return zip(runs, map_on_workers(_answers, self, batches), strict=True)


class PosteriorMeans(Pointwise):
    """Bayes errors that need no root, only means by quadrature. A coarser rule shows the error of the finer."""

    kind = "the Bayes error of a mixture whose posterior means have no closed form"

    def outputs_at(self, values: dict[Symbol, float]) -> tuple[Phase | None, Outputs]:
        from derive.posterior.landscape import Direct
        from numerics.posterior.means import COARSE, FINE, Means

        assert isinstance(self.model.method, Direct)
        fine = Means(values, degree=FINE)
        coarse = Means(values, degree=COARSE)
        outputs = {}
        for name, formula in self.model.method.outputs.items():
            (value,), (error,) = fine(formula)
            (rougher,), _ = coarse(formula)
            outputs[name] = value, error + abs(value - rougher)
        return self.model.main_phase, outputs


class ManyClasses(Pointwise):
    """A classifier of more than two classes, whose limit is a fixed point in K × K matrices."""

    kind = "more than two classes, unless they are alike, with the square loss and one eigenvalue"

    def outputs_at(self, values: dict[Symbol, float]) -> tuple[Phase | None, Outputs]:
        from derive.classes.problem import Classes
        from numerics.classes.outputs import class_outputs

        assert isinstance(self.model.method, Classes)
        return self.model.main_phase, class_outputs(self.model.method, values)


def as_floats(model: Model, point: Point) -> tuple[float, ...]:
    return tuple(exact_to_float(point[parameter.name]) for parameter in model.parameters)


def checked_values(model: Model, point: Sequence[float]) -> dict[Symbol, float]:
    """The parameters' values by symbol.

    Raises `Unsettled` if a formula in the user's model file is undefined at these values, as by a division by 0, or if
    a value is too large or too small for float64 to be trusted.
    """
    if model.typed.conditions:
        *_, is_undefined = _conditions(model).requirements(Backend.NUMPY)(*map(np.float64, point))
        if is_undefined > 0:
            raise Unsettled("a part of the model does not exist here; look for a division by 0 or a negative root")
    if not all(value == 0 or 1e-30 < abs(value) < 1e30 for value in point):
        raise Unsettled(f"{model.name} is solved in float64; keep the parameters between 1e-30 and 1e30")
    return {parameter.symbol: value for parameter, value in zip(model.parameters, point, strict=True)}


@lru_cache(maxsize=64)
def _conditions(model: Model) -> System:
    """The model compiled without its outputs, only to test whether the formulas of its file are defined at a point."""
    return System(replace(model, outputs={}, method=None), Precision.FIXED)


@lru_cache(maxsize=1024)
def _estimate(evaluator: Pointwise, point: tuple[float, ...]) -> FloatOutputs:
    with np.errstate(all="ignore"):
        phase, outputs = evaluator.outputs_at(checked_values(evaluator.model, point))
    return as_estimate(evaluator.model, phase, outputs)


def as_estimate(model: Model, phase: Phase | None, outputs: Outputs) -> FloatOutputs:
    rows = [(*outputs[name], 0)[:3] for name in model.outputs]  # the power is 0 where none is given
    values, errors, powers = np.array(rows, dtype=float).T
    is_meant = np.isfinite(values) | (errors == 0)  # an infinite or undefined value with an error is a failure
    return FloatOutputs(phase, values, np.where(is_meant, errors, np.nan), powers)


def attempted(compute: Callable[[], _Result]) -> _Result | None:
    """The result, or None if it is unsettled. A point with none is asked again alone, which gives the reason."""
    try:
        return compute()
    except OutOfTime:
        raise
    except Unsettled:
        return None


def _answers(evaluator: Pointwise, batch: Batch) -> Answers:
    """The answers at a batch of points, with nan at each point that could not be computed."""
    model = evaluator.model
    answers = Answers.blank(model, batch.count)
    points = list(map(tuple, stack(batch.values, batch.count).T.tolist()))
    for index, estimate in enumerate(evaluator.estimates(points)):
        if estimate is None:
            continue
        answers.phases[index] = 0 if estimate.phase is None else model.phases.index(estimate.phase)
        answers.values[:, index], answers.errors[:, index] = estimate.without_powers()
    return answers
