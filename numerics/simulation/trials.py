"""`simulate`: repeated finite-size fits, averaged beside the limit."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
from mpmath import mp, mpf
from sympy import Expr

from derive.errors import InputError
from derive.model import Model
from numerics.backends.lambdify import compile_expressions
from numerics.inputs.arguments import Parameters, as_model, bind, check_digits, check_timeout, read_value, whole_number
from numerics.monitor import Unsettled, time_limit
from numerics.progress import with_progress
from numerics.results.decimals import mean_with_error
from numerics.results.solution import JSON_VERSION, Solution, Status, json_number, json_parameters, look_up
from numerics.simulation.design import REFITTED, Design, Readings
from numerics.simulation.estimators import EstimatorDesign
from numerics.solvers.solve import DEFAULT_DIGITS, solve_point
from numerics.workers import spread, using_workers

if TYPE_CHECKING:
    from numerics.results.table import Table

MAX_FEATURES = 20_000
MAX_TRIALS = 100_000
MAX_SEED = 2**64 - 1

FEATURES, TRANSITION_FEATURES, TRIALS = 200, 60, 20


@dataclass(frozen=True)
class Estimate:
    """The limit, and the mean over the trials with its standard error. What is undefined is nan."""

    theory: mpf
    mean: float
    stderr: float


@dataclass(frozen=True)
class Simulation:
    """`fitted` of the `trials` data sets had a fit, and `values` averages over those.

    `status` is the limit's, or undecided if the fits failed. Unless it is solved, there are no values.
    """

    model: str
    parameters: Mapping[str, Expr]
    status: Status
    digits: int
    features: int
    trials: int
    seed: int
    fitted: int = 0
    message: str = ""
    values: Mapping[str, Estimate] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Estimate:
        if not self.values:
            raise KeyError(f"there are no simulated values: {self.message}")
        estimate: Estimate = look_up(self.values, name)
        return estimate

    def to_dict(self) -> dict[str, Any]:
        """The JSON object."""
        return {
            "version": JSON_VERSION,
            "model": self.model,
            **json_parameters(self.parameters, self.digits),
            "status": str(self.status),
            "message": self.message,
            "values": {name: self._written(estimate) for name, estimate in self.values.items()},
            **{name: getattr(self, name) for name in ("features", "trials", "fitted", "seed")},
        }

    def _written(self, estimate: Estimate) -> dict[str, str | None]:
        mean, stderr = (None if t == "nan" else t for t in mean_with_error(estimate.mean, estimate.stderr, 3))
        return {"theory": json_number(estimate.theory, self.digits), "mean": mean, "stderr": stderr}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)


def simulate(
    model: Model | str,
    parameters: Parameters,
    features: int | None = None,
    trials: int | None = None,
    seed: int = 0,
    *,
    digits: int = DEFAULT_DIGITS,
    timeout: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Simulation:
    """Fit the model's estimator to sampled data, and set the means beside the limit.

    There are 20 trials of 200 features by default. For a phase boundary, each trial grows one data set of 60
    features until it changes phase.
    """
    model = as_model(model)
    point = bind(model, parameters, read_value)
    with time_limit(check_timeout(timeout)), using_workers(jobs, scheduler):
        theory = solve_point(model, point, check_digits(digits), certify=False)
        return simulate_rows(model, [theory], features, trials, seed, None)[0]


def simulate_rows(
    model: Model, rows: Sequence[Solution], features: int | None, trials: int | None, seed: int, timeout: float | None
) -> tuple[Simulation, ...]:
    experiment = model.experiment
    if experiment is None:
        raise InputError(f"{model.name} has no finite problem behind it; simulate an estimator's model")
    usual = FEATURES if experiment.transition is None else TRANSITION_FEATURES
    features = whole_number("features", usual if features is None else features, 2, MAX_FEATURES)
    trials = whole_number("trials", TRIALS if trials is None else trials, 2, MAX_TRIALS)
    seed = whole_number("seed", seed, 0, MAX_SEED)
    kind = Design if experiment.polar else EstimatorDesign
    # A row that could not be tuned has no point to simulate.
    complete = {p.symbol.name for p in experiment.setting.parameters if experiment.transition is None}
    designs = [kind.at(experiment, row, features) if complete <= row.parameters.keys() else None for row in rows]
    with time_limit(check_timeout(timeout)):
        return tuple(
            _simulate(designs[index], rows[index], features, trials, seed)
            for index in with_progress("simulated rows", range(len(rows)))
        )


def simulate_tables(
    tables: Sequence[Table], features: int | None, trials: int | None, seed: int, timeout: float | None
) -> tuple[Table, ...]:
    """A closed form such as the Bayes error may stand beside simulated models, but not alone."""
    any_finite = any(table.model.experiment for table in tables)
    with time_limit(check_timeout(timeout)):
        return tuple(
            table.simulate(features, trials, seed) if table.model.experiment or not any_finite else table
            for table in tables
        )


def _simulate(design: Design | None, theory: Solution, features: int, trials: int, seed: int) -> Simulation:
    result = Simulation(theory.model, theory.parameters, theory.status, theory.digits, features, trials, seed)
    if (
        design is None
        or theory.status is Status.UNDECIDED
        or (theory.status is Status.NO_SOLUTION and not design.experiment.polar)
    ):
        return replace(result, message=theory.message)
    if design.experiment.transition is not None and any(map(mp.isinf, theory.values.values())):
        unmeasured = {name: Estimate(theory[name], math.nan, math.nan) for name in design.experiment.measures}
        return replace(result, message=f"there is no boundary to find: {theory.message}", values=unmeasured)
    try:
        # Each trial has a stream of its own, so its data do not depend on the other trials.
        streams = np.random.SeedSequence(seed).spawn(trials)
        readings = [
            reading
            for _, reading in zip(with_progress("trials", streams), spread(_trial, design, streams), strict=True)
        ]
    except Unsettled as reason:
        return replace(result, status=Status.UNDECIDED, message=str(reason))
    fitted = [reading for reading in readings if reading is not None]
    result = replace(result, fitted=len(fitted))
    share = (
        f"{len(fitted)} of {trials} sampled data sets {'were separable' if design.experiment.polar else 'had a fit'}"
    )
    if theory.status is Status.NO_SOLUTION:
        return replace(result, message=f"{theory.message}; {share}")
    if len(fitted) < 2:
        return replace(result, status=Status.UNDECIDED, message=f"only {share}; use more features or trials")
    message = theory.message if len(fitted) == trials else f"only {share}, and the means leave out the rest"
    if refitted := sum(bool(reading.get(REFITTED)) for reading in fitted):
        note = f"LIBSVM stopped short on {refitted} of them, which an active-set method fitted instead"
        message = f"{message or share}; {note}"
    return replace(result, message=message, values=_estimates(design.experiment.measures, fitted, theory))


def _trial(design: Design, stream: np.random.SeedSequence) -> Readings | None:
    """On one thread, since sums in the linear algebra depend on how many there are."""
    with _thread_pools().limit(limits=1):
        return design.run(np.random.default_rng(stream))


@cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _estimates(measures: Mapping[str, Expr], fitted: list[Readings], theory: Solution) -> dict[str, Estimate]:
    symbols = list(fitted[0])
    columns = [np.array([reading[symbol] for reading in fitted]) for symbol in symbols]
    estimates = {}
    with np.errstate(all="ignore"):
        measured = compile_expressions(list(measures.values()), symbols, "numpy")(*columns)
        for name, values in zip(measures, measured, strict=True):
            if name not in theory.values:
                continue
            # Where the limit is undefined or infinite, a fit shows only its solver's tolerance.
            values = np.broadcast_to(values if mp.isfinite(theory[name]) else math.nan, len(fitted))
            scale = np.abs(values).max() or 1.0  # the square of an error rate of 1e-200 would underflow
            stderr = scale * np.std(values / scale, ddof=1) / math.sqrt(len(values))
            estimates[name] = Estimate(theory[name], float(np.mean(values)), float(stderr))
    return estimates
