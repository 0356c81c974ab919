"""`optimize`: the value of a parameter at which an output is least or greatest."""

from dataclasses import replace

from derive.model import Model, Scope
from numerics.results.outcomes import undecided
from numerics.results.solution import Solution
from numerics.solvers.point import holding_model
from numerics.support.arguments import DEFAULT_DIGITS, Parameters, Point, bind, by_name, check_digits
from numerics.support.progress import listening
from numerics.support.time_limit import Unsettled
from numerics.support.workers import running, shielded
from numerics.workflows.explicit_optimum import best_on_interval
from numerics.workflows.goal import Goal, read_goal, without_free
from numerics.workflows.points import derived_in_time
from numerics.workflows.scanning import best_whole
from numerics.workflows.solve import within_reach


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
    """Find the value of a parameter at which an output is least or greatest.

    An explicit formula is bounded on the whole interval. Any other output is scanned, and the message then speaks of
    the best value *found*. At that place the output's total derivative is solved to zero.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        parameters: Values by name, as for `solve`. The one to tune is an `Interval`, or the text "lo..hi".
        digits: Significant digits, each right to one unit of the last.
        certify: Prove the stationary point and the values there, though not that no other point is better.
        minimize: The output to make least.
        maximize: The output to make greatest instead.
        timeout: Seconds after which to give up as undecided.

    Returns:
        The `Solution` at the best value, which is among its values.

    Raises:
        InputError: There is not exactly one interval and one goal, or a name or a value is not usable.
        NoSolution: The model has no solution in the interval.
        Undecided: No best value was found, or it could not be proved.

    >>> best = optimize("ridge-regression", {"lambda": "0.1..10", "delta": 2, "sigma": 2}, digits=6, minimize="mse")
    >>> best.written("lambda")
    '4.00000'
    """
    digits = check_digits(digits)
    with running(timeout):
        model = derived_in_time(model, digits)
        goal, others = read_goal(model, by_name(parameters, model.parameters), minimize, maximize)
        point = bind(without_free(model, goal), others)
        return optimum_at(model, goal, point, within_reach(model, digits), certify).unless_failed()


@shielded
def optimum_at(model: Model, goal: Goal, others: Point, digits: int, certify: bool) -> Solution:
    try:
        with listening(None):
            search = best_whole if goal.free.integer else best_on_interval
            return search(holding_model(model, others), goal, others, digits, certify)
    except Unsettled as reason:
        return replace(undecided(model, others, digits, str(reason)), scope=Scope.LOCAL_ROOT)
