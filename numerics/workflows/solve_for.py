"""`solve_for`: the value of a parameter at which an output reaches a target."""

from dataclasses import replace

from derive.model import Model
from numerics.results.outcomes import undecided
from numerics.results.solution import Solution
from numerics.solvers.point import holding_model
from numerics.support.arguments import DEFAULT_DIGITS, Parameters, check_digits
from numerics.support.progress import listening
from numerics.support.time_limit import Unsettled
from numerics.support.workers import running, shielded
from numerics.workflows.points import derived_in_time
from numerics.workflows.solve import within_reach
from numerics.workflows.targeting import crossing, least_whole, read_question


@shielded
def solve_for(
    model: Model | str,
    name: str,
    parameters: Parameters,
    digits: int = DEFAULT_DIGITS,
    certify: bool = False,
    *,
    timeout: float | None = None,
) -> Solution:
    """Find the value of a parameter at which an output reaches a target.

    A whole-number parameter gets the value at which the output is at most the target and next to which it is not.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        name: The parameter to solve for.
        parameters: The other parameters' values, and one output with its target. If `name` is given an `Interval`,
            only that is searched.
        digits: Significant digits, each right to one unit of the last.
        certify: Prove the digits with ball arithmetic.
        timeout: Seconds after which to give up as undecided.

    Returns:
        A `Solution` that has `name` among its values.

    Raises:
        InputError: There is not exactly one target, or a name or a value is not usable.
        Undecided: No such value was found, or it could not be proved.

    >>> int(solve_for("ridge-iid-l2", "m", {"v": 6, "k": 1, "l2_error": 0.1})["m"])
    600
    """
    digits = check_digits(digits)
    with running(timeout), listening(None):
        question = read_question(derived_in_time(model, digits), name, parameters)
        digits = within_reach(question.model, digits)
        try:
            answer = least_whole if question.free.integer else crossing
            return answer(
                replace(question, model=holding_model(question.model, question.point)), digits, certify
            ).unless_failed()
        except Unsettled as reason:
            return undecided(question.model, question.point, digits, str(reason)).unless_failed()
