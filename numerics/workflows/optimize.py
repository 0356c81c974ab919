"""`optimize`: the value of a parameter at which an output is least or greatest."""

from dataclasses import replace

from derive.model import Model, Scope
from numerics.results.outcomes import undecided
from numerics.results.solution import Solution
from numerics.solvers.point import holding_model
from numerics.support.arguments import (
    DEFAULT_DIGITS,
    Parameters,
    Point,
    as_model,
    bind,
    by_name,
    check_digits,
)
from numerics.support.progress import listening
from numerics.support.time_limit import Unsettled
from numerics.support.workers import running, shielded
from numerics.workflows.goal import Goal, read_goal, without_free
from numerics.workflows.scanning import best_real, best_whole


def optimize(
    model: Model | str,
    parameters: Parameters,
    digits: int = DEFAULT_DIGITS,
    certify: bool = False,
    *,
    minimize: str | None = None,
    maximize: str | None = None,
    timeout: float | None = None,
) -> Solution:
    """The solution at the best value of the one parameter that is given as an `Interval`.

    A scan finds the best stretch, and the output's implicit derivative is then solved to zero. `certify` proves
    that stationary point and the values there, but not that no other is better.

    >>> optimize("soft-svm", {"tau": Interval(0.2, 10), "delta": 2, "mu": 1.5, "pi1": 0.7}, minimize="error")["tau"]
    """
    model, digits = as_model(model), check_digits(digits)
    goal, others = read_goal(model, by_name(parameters, model.parameters), minimize, maximize)
    point = bind(without_free(model, goal), others)
    with running(timeout):
        return optimum_at(model, goal, point, digits, certify).unless_failed()


@shielded
def optimum_at(model: Model, goal: Goal, others: Point, digits: int, certify: bool) -> Solution:
    try:
        with listening(None):
            search = best_whole if goal.free.integer else best_real
            return search(holding_model(model, others), goal, others, digits, certify)
    except Unsettled as reason:
        return replace(undecided(model, others, digits, str(reason)), scope=Scope.LOCAL_ROOT)
