"""Runs the repeated trials of a simulation, and gives each output's mean and standard error beside its limit.

A model gives the limits of an estimator's outputs, such as its test error, as the samples and the features grow in
proportion. A simulation shows how close a fit of finite size comes to them, and so checks the derivation.
`numerics.simulate` and `Table.simulate` call `simulate_rows` with the limits, one `Solution` for each point of the
parameters, which the code calls `theory`.

A trial draws one finite data set and fits it, and `planning.py` chooses its kind. It returns "readings": numbers read
off the fit, such as the norm of the weights. The model's `experiment` describes that finite problem, and its "measures"
are formulas that give the outputs from the readings. They are evaluated for each trial, and then averaged.

A model may have phases: regions of its parameters in which the fit behaves differently. The share of the trials with
the matching property is then reported too. A trial is *recovered* if its fit equals the true weights, and *collapsed*
if the fitted weights are zero. It is *separable* if a hyperplane divides its classes, and *feasible* if some fit meets
the constraints. If the model is itself a boundary between phases, its experiment has a `transition`: a trial then finds
the sample size at which its data change phase.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp
from mpmath import mp
from sympy import Expr

from derive.classes.problem import Classes
from derive.formulas.special import JUMPING
from derive.limits.phases.existence import SEPARABLE
from derive.model import Model
from derive.problems.notation import SampleMean, WeightMean
from derive.problems.setting import Experiment, Fitter
from numerics.evaluation.programs import Backend, compile_expressions
from numerics.evaluators.abilities import Ability
from numerics.evaluators.choice import require
from numerics.results.simulation import Estimate, Simulation
from numerics.results.solution import Solution, Status
from numerics.simulation.estimator_trial import EstimatorTrial
from numerics.simulation.planning import PlannedRow, plan_row
from numerics.simulation.sampler import BLURRED, COLLAPSED, RECOVERED, Readings
from numerics.simulation.svm_trial import REFITTED, SvmTrial
from numerics.support.arguments import whole_number
from numerics.support.progress import with_progress
from numerics.support.time_limit import Unsettled
from numerics.support.workers import apart, map_on_workers

if TYPE_CHECKING:
    from numerics.simulation.planning import Trial

MAX_FEATURES = 20_000
MAX_TRIALS = 100_000
MAX_SEED = 2**64 - 1
_MOST_FEATURES_IN_PLACE = 1000  # beyond this, one call of a solver or of LAPACK may take seconds

# The defaults. A search for a change of phase tests many data sets, and message passing is cheap.
TRIALS = 20
FEATURES = 200
TRANSITION_FEATURES = 60
MESSAGE_FEATURES = 1000

# If a model has the phase on the left, the trials with the property on the right are counted.
_COUNTED_FOR_PHASE = {
    "recovered": "recovered",
    "collapsed": "collapsed",
    "inseparable": "separable",
    "infeasible": "feasible",
}


def simulate_rows(
    model: Model, rows: Sequence[Solution], features: int | None, trials: int | None, seed: int
) -> tuple[Simulation, ...]:
    """A simulation at the point of each of these solutions, all with the same seed."""
    require(model, Ability.SIMULATION)
    experiment = model.experiment
    assert isinstance(experiment, Experiment | Classes)
    if features is None:
        features = _default_features(experiment)
    if trials is None:
        trials = TRIALS
    features = whole_number("features", features, 2, MAX_FEATURES)
    trials = whole_number("trials", trials, 2, MAX_TRIALS)
    seed = whole_number("seed", seed, 0, MAX_SEED)
    planned = [plan_row(model, row, features, trials) for row in rows]
    counted = _counted(model, experiment, rows)
    with apart(features > _MOST_FEATURES_IN_PLACE):
        return tuple(
            _simulate(row, features, trials, seed, counted) for row in with_progress("simulated rows", planned)
        )


def _default_features(experiment: Experiment | Classes) -> int:
    if isinstance(experiment, Experiment) and experiment.fitter is Fitter.MESSAGE_PASSING:
        return MESSAGE_FEATURES
    return FEATURES if experiment.transition is None else TRANSITION_FEATURES


def _counted(model: Model, experiment: Experiment | Classes, rows: Sequence[Solution]) -> list[str]:
    """The properties whose shares among the trials are reported, such as "separable"."""
    if isinstance(experiment, Classes) or experiment.transition is not None:
        return []
    reached = {row.phase for row in rows}
    phases = reached | {phase.name for phase in model.phases}
    # An unpenalised classifier has no single best fit on separable data. If a row is in that phase, separability is
    # counted, as it is for a hard margin.
    if any(phase.description == SEPARABLE and phase.name in reached for phase in model.phases):
        phases.add("inseparable")
    return [name for phase, name in _COUNTED_FOR_PHASE.items() if phase in phases]


def _count(mark: Expr, fitted: list[Readings]) -> int:
    """The number of fits whose reading of a mark, such as `RECOVERED`, is 1."""
    return len([readings for readings in fitted if readings.get(mark)])


def _shares(trial: Trial, counted: list[str], fitted: list[Readings], trials: int) -> dict[str, float]:
    """The share of the trials that had each counted property."""
    # A hard margin has a fit only on separable data. An estimator with no penalty has one only on the other data.
    is_hard_margin = isinstance(trial, SvmTrial | EstimatorTrial) and trial.sampler.setting.loss.has(sp.oo)
    counts = {
        "feasible": len(fitted),
        "separable": len(fitted) if is_hard_margin else trials - len(fitted),
        "recovered": _count(RECOVERED, fitted),
        "collapsed": _count(COLLAPSED, fitted),
    }
    return {name: counts[name] / trials for name in counted}


def _simulate(row: PlannedRow, features: int, trials: int, seed: int, counted: list[str]) -> Simulation:
    """The simulation at one point, with a message on any trials that are left out of its means."""
    trial, theory = row
    result = Simulation(theory.model, theory.parameters, theory.status, theory.digits, features, trials, seed)
    # Where there is no solution, the shares of the data sets are still of use.
    has_nothing_to_show = theory.status is Status.NO_SOLUTION and not counted
    if trial is None or theory.status is Status.UNDECIDED or has_nothing_to_show:
        return replace(result, message=theory.message)
    measures = trial.experiment.measures
    # A trial with a `transition` adds samples until the phase changes, which never happens if the boundary is infinite.
    if trial.experiment.transition is not None and any(map(mp.isinf, theory.values.values())):
        unmeasured = {name: Estimate(theory[name], math.nan, math.nan) for name in measures}
        return replace(result, message=f"there is no boundary to find: {theory.message}", values=unmeasured)
    try:
        fitted = _run_trials(trial, trials, seed)
    except Unsettled as reason:
        return replace(result, status=Status.UNDECIDED, message=str(reason))
    result = replace(result, fitted=len(fitted), shares=_shares(trial, counted, fitted, trials))

    outcome = "were separable" if isinstance(trial, SvmTrial) else "had a fit"
    how_many = f"{len(fitted)} of {trials} sampled data sets {outcome}"
    if theory.status is Status.NO_SOLUTION:
        return replace(result, message=f"{theory.message}; {how_many}")
    if len(fitted) < 2:  # too few for a standard error
        return replace(result, status=Status.UNDECIDED, message=f"only {how_many}; use more features or trials")
    message = theory.message
    if len(fitted) < trials:
        message = f"only {how_many}, and the means leave out the rest"
    refitted = _count(REFITTED, fitted)
    if refitted:
        note = f"LIBSVM stopped short on {refitted} of them, which an interior-point method fitted instead"
        message = f"{message or how_many}; {note}"
    estimates = _estimates(measures, fitted, theory)
    if hidden := _hidden_by_blur(measures, fitted, theory):
        estimates |= {name: Estimate(theory[name], math.nan, math.nan) for name in hidden}
        note = f"the fits are too near the true weights for the solver to measure {', '.join(hidden)}"
        message = f"{message}; {note}" if message else note
    return replace(result, message=message, values=estimates)


def _hidden_by_blur(measures: Mapping[str, Expr], fitted: list[Readings], theory: Solution) -> list[str]:
    """The outputs that the fits cannot measure, since they look exact to the solver, although the limit is not exact.

    A mean of a function that jumps, such as the share of the weights that are not 0, then depends on the unseen errors.
    """
    is_exact = theory.phase == "recovered" or theory.values.get("mse") == 0
    if is_exact or not _count(BLURRED, fitted):
        return []
    hidden = []
    for name, measure in measures.items():
        if name in theory.values and any(mean.has(*JUMPING) for mean in measure.atoms(SampleMean, WeightMean)):
            hidden.append(name)
    return hidden


def _run_trials(trial: Trial, trials: int, seed: int) -> list[Readings]:
    """The readings from the data sets that had a fit, each with the values of the parameters that a measure may use."""
    # Each trial has a random stream of its own, so its data do not depend on the other trials.
    streams = np.random.SeedSequence(seed).spawn(trials)
    outcomes = zip(with_progress("trials", streams), map_on_workers(_run_once, trial, streams), strict=True)
    parameters = {}
    if isinstance(trial, SvmTrial | EstimatorTrial):
        parameters = {symbol: trial.sampler.number(symbol) for symbol in trial.sampler.values}
    return [parameters | readings for _, readings in outcomes if readings is not None]


def _run_once(trial: Trial, stream: np.random.SeedSequence) -> Readings | None:
    """One trial, run on one thread: the rounding of sums in linear algebra depends on the number of threads."""
    with _thread_pools().limit(limits=1):
        return trial.run(np.random.default_rng(stream))


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _estimates(measures: Mapping[str, Expr], fitted: list[Readings], theory: Solution) -> dict[str, Estimate]:
    """The mean and the standard error of each output over the fits, beside its value in theory."""
    symbols = list(fitted[0])
    columns = [np.array([reading[symbol] for reading in fitted]) for symbol in symbols]
    estimates = {}
    with np.errstate(all="ignore"):
        measured = compile_expressions(list(measures.values()), symbols, Backend.NUMPY)(*columns)
        for name, values in zip(measures, measured, strict=True):
            if name not in theory.values:
                continue
            if not mp.isfinite(theory[name]):  # a fit then shows only its solver's tolerance
                values = math.nan
            values = np.broadcast_to(values, len(fitted))
            scale = np.abs(values).max() or 1.0  # the square of an error rate of 1e-200 would underflow
            stderr = scale * np.std(values / scale, ddof=1) / math.sqrt(len(values))
            estimates[name] = Estimate(theory[name], float(np.mean(values)), float(stderr))
    return estimates
