"""`simulate`: fits of the estimator to finite sampled data, averaged and set beside the high-dimensional limit.

The comparison shows how well the limit describes a given dimension, and checks the derived equations by independent
means. This file solves the limit at the point, and `numerics.simulation.trials` draws and fits the data sets.
"""

from derive.model import Model
from numerics.answers.point import answer_at
from numerics.evaluators.abilities import Ability
from numerics.evaluators.choice import require
from numerics.evaluators.evaluator import Request
from numerics.pieces.posing import posed
from numerics.results.giving_up import undecided_at_the_limit
from numerics.results.simulation import Simulation
from numerics.simulation.trials import simulate_rows
from numerics.support.arguments import Parameters, bind, check_digits_if_any
from numerics.support.workers import running


def simulate(
    model: Model | str,
    parameters: Parameters,
    features: int | None = None,
    trials: int | None = None,
    seed: int = 0,
    *,
    digits: int | None = None,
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
        digits: Significant digits of the limit, as for `solve`.
        timeout: Seconds after which to give up as undecided.
        jobs: How many processes share the work.
        scheduler: The address of a Dask scheduler, whose workers share it instead.

    Returns:
        A `Simulation`; `simulation[name]` has `theory`, `mean` and `stderr` if its `status` is solved.

    Raises:
        InputError: The model has no finite problem behind it, the data would be too large for the limits or for
            the free memory, or a name or a value is not usable.
        Undecided: The time ran out before the model was derived.

    >>> error = simulate("soft-svm", {"delta": 2, "mu": 1, "tau": 1}, features=100, trials=10)["error"]
    >>> abs(error.mean - error.theory) < 4 * error.stderr
    True
    """
    request = Request(check_digits_if_any(digits))
    with running(timeout, jobs, scheduler), undecided_at_the_limit():
        model, parameters = posed(model, parameters, digits)
        require(model, Ability.SIMULATION)
        theory = answer_at(model, bind(model, parameters), request)
        return simulate_rows(model, [theory], features, trials, seed)[0]
