"""`simulate`: repeated finite-size fits, averaged beside the limit."""

from derive.model import Model
from numerics.results.simulation import Simulation
from numerics.simulation.trials import simulate_rows
from numerics.support.arguments import (
    DEFAULT_DIGITS,
    Parameters,
    as_model,
    bind,
    check_digits,
)
from numerics.support.workers import running
from numerics.workflows.solve import solve_point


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
    point = bind(model, parameters)
    with running(timeout, jobs, scheduler):
        theory = solve_point(model, point, check_digits(digits), certify=False)
        return simulate_rows(model, [theory], features, trials, seed)[0]
