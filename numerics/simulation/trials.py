"""Repeated trials of a finite problem, and their means and standard errors."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import sympy as sp
from mpmath import mp
from sympy import Expr

from derive.classes.problem import Classes
from derive.errors import InputError
from derive.limits.phases.existence import SEPARABLE
from derive.model import Model
from derive.problems.setting import Experiment, Fitter
from derive.problems.symbols import delta
from numerics.evaluation.programs import Backend, compile_expressions
from numerics.evaluators.abilities import Ability
from numerics.evaluators.choice import require
from numerics.pieces.select import select
from numerics.results.simulation import Estimate, Simulation
from numerics.results.solution import Solution, Status
from numerics.simulation.estimator_trial import EstimatorTrial
from numerics.simulation.sampler import COLLAPSED, RECOVERED, Readings, Sampler
from numerics.simulation.svm_trial import REFITTED, SvmTrial
from numerics.support.arguments import whole_number
from numerics.support.exact import exact_to_float
from numerics.support.progress import with_progress
from numerics.support.time_limit import OutOfTime, Unsettled
from numerics.support.workers import map_on_workers

if TYPE_CHECKING:
    from numerics.simulation.classes_trial import ClassesTrial
    from numerics.simulation.message_passing import MessagePassingTrial

    Trial: TypeAlias = SvmTrial | EstimatorTrial | MessagePassingTrial | ClassesTrial

MAX_FEATURES, MAX_SAMPLES, MAX_ENTRIES = 20_000, 200_000, 100_000_000
MAX_TRIALS = 100_000
MAX_SEED = 2**64 - 1

FEATURES, TRANSITION_FEATURES, MESSAGE_FEATURES, TRIALS = 200, 60, 1000, 20


def simulate_rows(
    model: Model, rows: Sequence[Solution], features: int | None, trials: int | None, seed: int
) -> tuple[Simulation, ...]:
    require(model, Ability.SIMULATION)
    experiment = model.experiment
    assert isinstance(experiment, Experiment | Classes)
    passes_messages = isinstance(experiment, Experiment) and experiment.fitter is Fitter.MESSAGE_PASSING
    usual = MESSAGE_FEATURES if passes_messages else FEATURES if experiment.transition is None else TRANSITION_FEATURES
    features = whole_number("features", usual if features is None else features, 2, MAX_FEATURES)
    trials = whole_number("trials", TRIALS if trials is None else trials, 2, MAX_TRIALS)
    seed = whole_number("seed", seed, 0, MAX_SEED)
    # A row that could not be tuned has no point to simulate.
    parameters = experiment.parameters if isinstance(experiment, Classes) else experiment.setting.parameters
    complete = {p.name for p in parameters if experiment.transition is None}
    planned = [_planned(model, row, features) if complete <= row.parameters.keys() else (None, row) for row in rows]
    indices = with_progress("simulated rows", range(len(rows)))
    counted = [] if isinstance(experiment, Classes) else _counted(model, experiment, rows)
    return tuple(_simulate(*planned[index], features, trials, seed, counted) for index in indices)


def _planned(model: Model, theory: Solution, features: int) -> tuple[Trial | None, Solution]:
    """A row's trial, if it can have one, and the theory to set beside it.

    At `0+` the trial fits the estimator that is the limit, which may be an interpolating fit. A limit that was read off
    a series has none: the model's own cost at 0 may have many best fits, or no meaning.
    """
    if theory.parameters.get(model.vanishing) == 0:
        if theory.status is Status.UNDECIDED:
            return None, theory
        try:
            model = select(model, theory.parameters).model
        except OutOfTime as reason:
            return None, replace(theory, status=Status.UNDECIDED, message=str(reason))
        except Unsettled:
            if theory.status is Status.NO_SOLUTION:
                return None, theory
            message = f"no finite fit is known to be the limit at {model.vanishing} = 0+; simulate a small value"
            return None, replace(theory, status=Status.UNDECIDED, message=message)
    assert isinstance(model.experiment, Experiment | Classes)
    return _plan(model.experiment, theory, features), theory


def _counted(model: Model, experiment: Experiment, rows: Sequence[Solution]) -> list[str]:
    """What is counted among the trials."""
    phases = {*(phase.name for phase in model.phases), *(row.phase for row in rows)}
    reached = {row.phase for row in rows}
    if any(phase.description == SEPARABLE and phase.name in reached for phase in model.phases):
        phases.add("inseparable")
    names = {"recovered": "recovered", "collapsed": "collapsed", "inseparable": "separable", "infeasible": "feasible"}
    return [name for phase, name in names.items() if phase in phases and experiment.transition is None]


def _shares(counted: list[str], fitted: list[Readings], trials: int, is_constrained: bool) -> dict[str, float]:
    """Separable data give a hard margin its fit, and take it from an estimator with no penalty."""
    counts = {"feasible": len(fitted), "separable": len(fitted) if is_constrained else trials - len(fitted)}
    counts |= {mark.name: sum(bool(reading.get(mark)) for reading in fitted) for mark in (RECOVERED, COLLAPSED)}
    return {name: counts[name] / trials for name in counted}


def _plan(experiment: Experiment | Classes, theory: Solution, features: int) -> Trial:
    """Refuses sizes that cannot be run before any trial starts."""
    if isinstance(experiment, Classes):
        from numerics.simulation.classes_trial import ClassesTrial

        trial = ClassesTrial(experiment, {p.symbol: theory.parameters[p.name] for p in experiment.parameters}, features)
        _check_sizes(sum(sizes := trial.class_sizes()), sizes, features)
        return trial
    given = {p.symbol: theory.parameters[p.name] for p in experiment.setting.parameters if p.name in theory.parameters}
    sampler = Sampler(experiment.setting, given, features)
    if experiment.transition is None:
        samples = sampler.number(delta) * features
    else:
        samples = 2 * features * max(float(theory.values.get(name, 0)) for name in experiment.measures)
    _check_sizes(
        samples, [1] if experiment.transition else sampler.class_sizes if math.isfinite(samples) else [0], features
    )
    if not all(value == 0 or 1e-12 < abs(exact_to_float(value)) < 1e12 for value in given.values()):
        raise InputError("a finite fit is in floating point; keep the parameters between 1e-12 and 1e12")
    if experiment.fitter is Fitter.MESSAGE_PASSING:
        from numerics.simulation.message_passing import MessagePassingTrial

        return MessagePassingTrial(experiment, sampler, theory.phase == "hard")
    is_svm = experiment.fitter is Fitter.LIBSVM
    return SvmTrial(experiment, sampler, _most_samples(features)) if is_svm else EstimatorTrial(experiment, sampler)


def _most_samples(features: int) -> int:
    return min(MAX_SAMPLES, MAX_ENTRIES // features)


def _check_sizes(samples: float, class_sizes: list[int], features: int) -> None:
    if not samples <= _most_samples(features) and math.isfinite(samples):
        limits = f"{MAX_SAMPLES:,} samples or {MAX_ENTRIES:,} entries"
        raise InputError(f"{samples:.3g} samples of {features} features exceed {limits}; use fewer features")
    if min(class_sizes) < 1:
        raise InputError(f"with {features} features a class has no samples, or too many; change --features")


def _simulate(
    trial: Trial | None, theory: Solution, features: int, trials: int, seed: int, counted: list[str]
) -> Simulation:
    result = Simulation(theory.model, theory.parameters, theory.status, theory.digits, features, trials, seed)
    # Where there is no solution, the shares of the data sets are still of use.
    is_svm = isinstance(trial, SvmTrial)
    if trial is None or theory.status is Status.UNDECIDED or (theory.status is Status.NO_SOLUTION and not counted):
        return replace(result, message=theory.message)
    measures = trial.experiment.measures
    if trial.experiment.transition is not None and any(map(mp.isinf, theory.values.values())):
        unmeasured = {name: Estimate(theory[name], math.nan, math.nan) for name in measures}
        return replace(result, message=f"there is no boundary to find: {theory.message}", values=unmeasured)
    try:
        # Each trial has a stream of its own, so its data do not depend on the other trials.
        streams = np.random.SeedSequence(seed).spawn(trials)
        readings = zip(with_progress("trials", streams), map_on_workers(_trial, trial, streams), strict=True)
        sampler = trial.sampler if isinstance(trial, SvmTrial | EstimatorTrial) else None
        given = {symbol: sampler.number(symbol) for symbol in sampler.values} if sampler else {}
        fitted = [given | reading for _, reading in readings if reading is not None]
    except Unsettled as reason:
        return replace(result, status=Status.UNDECIDED, message=str(reason))
    shares = _shares(counted, fitted, trials, sampler is not None and sampler.setting.loss.has(sp.oo))
    result = replace(result, fitted=len(fitted), shares=shares)
    share = f"{len(fitted)} of {trials} sampled data sets {'were separable' if is_svm else 'had a fit'}"
    if theory.status is Status.NO_SOLUTION:
        return replace(result, message=f"{theory.message}; {share}")
    if len(fitted) < 2:
        return replace(result, status=Status.UNDECIDED, message=f"only {share}; use more features or trials")
    message = theory.message if len(fitted) == trials else f"only {share}, and the means leave out the rest"
    if refitted := sum(bool(reading.get(REFITTED)) for reading in fitted):
        note = f"LIBSVM stopped short on {refitted} of them, which an active-set method fitted instead"
        message = f"{message or share}; {note}"
    return replace(result, message=message, values=_estimates(measures, fitted, theory))


def _trial(trial: Trial, stream: np.random.SeedSequence) -> Readings | None:
    """On one thread, since sums in the linear algebra depend on how many there are."""
    with _thread_pools().limit(limits=1):
        return trial.run(np.random.default_rng(stream))


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _estimates(measures: Mapping[str, Expr], fitted: list[Readings], theory: Solution) -> dict[str, Estimate]:
    symbols = list(fitted[0])
    columns = [np.array([reading[symbol] for reading in fitted]) for symbol in symbols]
    estimates = {}
    with np.errstate(all="ignore"):
        measured = compile_expressions(list(measures.values()), symbols, Backend.NUMPY)(*columns)
        for name, values in zip(measures, measured, strict=True):
            if name not in theory.values:
                continue
            # Where the limit is undefined or infinite, a fit shows only its solver's tolerance.
            values = np.broadcast_to(values if mp.isfinite(theory[name]) else math.nan, len(fitted))
            scale = np.abs(values).max() or 1.0  # the square of an error rate of 1e-200 would underflow
            stderr = scale * np.std(values / scale, ddof=1) / math.sqrt(len(values))
            estimates[name] = Estimate(theory[name], float(np.mean(values)), float(stderr))
    return estimates
