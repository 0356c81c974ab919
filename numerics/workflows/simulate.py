"""`simulate`: repeated finite-size fits, averaged beside the limit."""

from derive.model import Model
from numerics.results.simulation import Simulation
from numerics.simulation.trials import simulate_rows
from numerics.support.arguments import DEFAULT_DIGITS, Parameters, bind, check_digits
from numerics.support.workers import running
from numerics.workflows.points import derived_in_time
from numerics.workflows.solve import as_far_as_possible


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

    For a phase boundary, each trial grows one data set until it changes phase.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        parameters: Values by name: integers, fractions, SymPy numbers, or text such as "1/3". A float means its
            shortest decimal. One with a default may be left out.
        features: The dimension p of each data set: 200 by default, or 60 for a phase boundary.
        trials: How many data sets to draw: 20 by default.
        seed: The same seed gives the same draws.
        digits: Significant digits of the limit.
        timeout: Seconds after which to give up as undecided.
        jobs: How many processes share the work.
        scheduler: The address of a Dask scheduler, whose workers share it instead.

    Returns:
        A `Simulation`; `simulation[name]` has `theory`, `mean` and `stderr` if its `status` is solved.

    Raises:
        InputError: The model has no finite problem behind it, the data would be too large, or a name or a value is
            not usable.
        Undecided: The time ran out before the model was derived.

    >>> error = simulate("soft-svm", {"delta": 2, "mu": 1, "tau": 1}, features=100, trials=10)["error"]
    >>> abs(error.mean - error.theory) < 4 * error.stderr
    True
    """
    with running(timeout, jobs, scheduler):
        model = derived_in_time(model, digits)
        point = bind(model, parameters)
        theory = as_far_as_possible(model, point, check_digits(digits), certify=False)
        return simulate_rows(model, [theory], features, trials, seed)[0]
