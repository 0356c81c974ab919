"""Chooses the kind of trial that simulates a model at one point, and refuses sizes that cannot be run.

A trial draws one finite data set and fits it. A model's `experiment` describes that finite problem, and says which
solver fits it. If it has a `transition`, the model is that of a phase boundary, and a trial adds samples until the
phase changes instead of making one fit. Every row of a table is planned before any trial starts, so that bad input is
refused at once. That includes a size which the memory would not hold.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, cast

from derive.classes.problem import Classes
from derive.errors import InputError
from derive.model import Model
from derive.problems.setting import Experiment, Fitter
from derive.problems.symbols import delta
from numerics.pieces.select import select
from numerics.results.solution import Solution, Status
from numerics.simulation.estimator_trial import EstimatorTrial
from numerics.simulation.memory import check_memory
from numerics.simulation.sampler import DataSampler
from numerics.simulation.svm_trial import SvmTrial
from numerics.support.exact import exact_to_float
from numerics.support.time_limit import OutOfTime, Unsettled
from numerics.support.workers import local_jobs

if TYPE_CHECKING:
    from numerics.simulation.classes_trial import ClassesTrial
    from numerics.simulation.message_passing import MessagePassingTrial

    Trial: TypeAlias = SvmTrial | EstimatorTrial | MessagePassingTrial | ClassesTrial

MAX_SAMPLES = 200_000
MAX_ENTRIES = 100_000_000  # of the matrix of features, which then takes 800 MB


class PlannedRow(NamedTuple):
    """A point's trial, and the limit in theory to set beside it. With no trial, the theory's message says why."""

    trial: Trial | None
    theory: Solution


def plan_row(model: Model, theory: Solution, features: int, trials: int) -> PlannedRow:
    """The trial at the point where the `theory` was solved, if that point can have one.

    A model may have one `vanishing` parameter, whose value 0 stands for the limit from above, as in lambda = 0+. The
    trial must then fit the estimator that is this limit, such as the interpolating fit of least norm, and `select`
    finds the model for it. Some limits are known only from a series in the parameter. Those get no trial, since the
    model's own cost at 0 may have many best fits, or no meaning.
    """
    if not _has_every_parameter(model, theory):
        return PlannedRow(None, theory)
    if theory.parameters.get(model.vanishing) == 0:
        if theory.status is Status.UNDECIDED:
            return PlannedRow(None, theory)
        try:
            model = select(model, theory.parameters).model
        except OutOfTime as reason:
            return PlannedRow(None, replace(theory, status=Status.UNDECIDED, message=str(reason)))
        except Unsettled:
            if theory.status is Status.NO_SOLUTION:
                return PlannedRow(None, theory)
            message = f"no finite fit is known to be the limit at {model.vanishing} = 0+; simulate a small value"
            return PlannedRow(None, replace(theory, status=Status.UNDECIDED, message=message))
    experiment = model.experiment
    assert isinstance(experiment, Experiment | Classes)
    _check_reach(experiment, theory, features)
    jobs = min(local_jobs(), trials)
    if jobs:  # the memory of a cluster's machines is not known here
        check_memory(lambda count: _trial_of(experiment, theory, count).bytes_needed(), features, jobs)
    return PlannedRow(_trial_of(experiment, theory, features), theory)


def _has_every_parameter(model: Model, theory: Solution) -> bool:
    """Whether a row has a point to simulate. It has none if a parameter was to be tuned, and that failed."""
    experiment = model.experiment
    assert isinstance(experiment, Experiment | Classes)
    if experiment.transition is not None:  # the trial finds the missing parameter, delta, itself
        return True
    parameters = experiment.parameters if isinstance(experiment, Classes) else experiment.setting.parameters
    return all(parameter.name in theory.parameters for parameter in parameters)


def _trial_of(experiment: Experiment | Classes, theory: Solution, features: int) -> Trial:
    """The trial for the experiment's fitter."""
    if isinstance(experiment, Classes):
        from numerics.simulation.classes_trial import ClassesTrial

        point = {parameter.symbol: theory.parameters[parameter.name] for parameter in experiment.parameters}
        return ClassesTrial(experiment, point, features)
    sampler = _sampler_of(experiment, theory, features)
    if experiment.fitter is Fitter.MESSAGE_PASSING:
        from numerics.simulation.message_passing import MessagePassingTrial

        return MessagePassingTrial(experiment, sampler, is_hard=theory.phase == "hard")
    if experiment.fitter is Fitter.LIBSVM:
        return SvmTrial(experiment, sampler, _samples(experiment, theory, sampler), _most_samples(features))
    return EstimatorTrial(experiment, sampler)


def _sampler_of(experiment: Experiment, theory: Solution, features: int) -> DataSampler:
    given = {
        parameter.symbol: theory.parameters[parameter.name]
        for parameter in experiment.setting.parameters
        if parameter.name in theory.parameters
    }
    return DataSampler(experiment.setting, given, features)


def _samples(experiment: Experiment, theory: Solution, sampler: DataSampler) -> float:
    """The size of a data set. The search for a change of phase doubles it, so it may reach twice the boundary."""
    if experiment.transition is None:
        return sampler.number(delta) * sampler.features
    return 2 * sampler.features * max(float(theory.values.get(name, 0)) for name in experiment.measures)


def _check_reach(experiment: Experiment | Classes, theory: Solution, features: int) -> None:
    """Refuse sizes and parameters that no machine could simulate."""
    if isinstance(experiment, Classes):
        class_sizes = cast("ClassesTrial", _trial_of(experiment, theory, features)).class_sizes()
        _check_sizes(sum(class_sizes), class_sizes, features)
        return
    sampler = _sampler_of(experiment, theory, features)
    samples = _samples(experiment, theory, sampler)
    class_sizes = []
    if experiment.transition is None:
        class_sizes = sampler.class_sizes if math.isfinite(samples) else [0]
    _check_sizes(samples, class_sizes, features)
    if not all(value == 0 or 1e-12 < abs(exact_to_float(value)) < 1e12 for value in sampler.values.values()):
        raise InputError("a finite fit is in floating point; keep the parameters between 1e-12 and 1e12")


def _most_samples(features: int) -> int:
    return min(MAX_SAMPLES, MAX_ENTRIES // features)


def _check_sizes(samples: float, class_sizes: list[int], features: int) -> None:
    """Refuse a data set that is too large, or that has an empty class."""
    if math.isfinite(samples) and samples > _most_samples(features):
        limits = f"{MAX_SAMPLES:,} samples or {MAX_ENTRIES:,} entries"
        raise InputError(f"{samples:.3g} samples of {features} features exceed {limits}; use fewer features")
    if any(size < 1 for size in class_sizes):
        raise InputError(f"with {features} features a class has no samples, or too many; change --features")
