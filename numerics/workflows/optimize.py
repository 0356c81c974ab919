"""`optimize`: the values of up to three parameters at which an output is least or greatest, as in tuning a penalty.

This file splits the parameters into the goal (the output, and the intervals to tune over) and the fixed values.
`numerics.search.optimum` does the search, which scans for the best values and then refines them.
With `certify`, it goes on to a proof that they are the best.

A scan of one parameter takes about 60 values, or a dozen for a model that is slow to solve. Whole numbers are tried in
turn, up to 2,000 of them. A scan alone cannot show that a real interval has no solution. That is reported only if the
whole interval lies beyond a threshold which does not depend on the tuned parameter, as δ in 5..10 may lie above the
separability threshold δ*.
"""

from derive.model import Model
from numerics.answers.point import with_note
from numerics.evaluators.evaluator import Request
from numerics.pieces.posing import posed
from numerics.results.giving_up import undecided_at_the_limit
from numerics.results.solution import Solution
from numerics.search.goal import read_goal, without_free
from numerics.search.optimum import optimum_at
from numerics.support.arguments import Parameters, bind, by_name, check_digits_if_any
from numerics.support.workers import apart_for, as_a_task, running


def optimize(
    model: Model | str,
    parameters: Parameters,
    digits: int | None = None,
    certify: bool = False,
    *,
    minimize: str | None = None,
    maximize: str | None = None,
    timeout: float | None = None,
) -> Solution:
    """Find the values of one, two or three parameters at which an output is least or greatest.

    An explicit formula in one parameter is bounded on the whole interval. Anything else is scanned, and the message
    then speaks of the best value *found*. At that place the output's total derivatives are solved to zero.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        parameters: Values by name, as for `solve`. Each one to tune is an `Interval`, or the text "lo..hi".
        digits: Significant digits, each right to one unit of the last: 15 by default, or up to 10 for a model that
            is computed in float64.
        certify: Prove the digits, and that no other values in the intervals are better. The result's `best` says
            whether the second proof was found, and `save_certificate` writes it.
        minimize: The output to make least.
        maximize: The output to make greatest instead.
        timeout: Seconds after which to give up as undecided. If only the second proof is unfinished, the result is
            still given. With no limit, that proof may take 120 seconds.

    Returns:
        The `Solution` at the best values, which are among its values.

    Raises:
        InputError: There is no interval or not exactly one goal, or a name or a value is not usable.
        NoSolution: The model has no solution in the interval.
        Undecided: No best value was found, or it could not be proved.

    >>> best = optimize("ridge-regression", {"lambda": "0.1..10", "delta": 2, "sigma": 2}, digits=6, minimize="mse")
    >>> best.written("lambda")
    '4.00000'
    """
    request = Request(check_digits_if_any(digits), certify)
    with running(timeout), apart_for(digits), undecided_at_the_limit():
        model, parameters = posed(model, parameters, digits)
        goal, others = read_goal(model, by_name(parameters, model.parameters), minimize, maximize)
        point = bind(without_free(model, goal), others)
        return with_note(as_a_task(optimum_at, model, goal, point, request).unless_failed(), model)
