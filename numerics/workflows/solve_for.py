"""`solve_for`: the value of a parameter at which an output reaches a target.

This is the inverse of `solve`: it finds, for example, the sample size at which the error is 0.2. The arguments are
split into the targets and the space to search, which has the free parameters and the others' values.
`numerics.search.crossings` then finds where the outputs cross their targets. A search that settles nothing is reported
as undecided, with its reason.
"""

from collections.abc import Sequence

from derive.model import Model
from numerics.answers.point import with_note
from numerics.evaluators.evaluator import Request
from numerics.pieces.posing import posed
from numerics.results.giving_up import undecided_at_the_limit
from numerics.results.outcomes import undecided
from numerics.results.solution import Solution
from numerics.search.crossings import reached
from numerics.search.targets import read_targets
from numerics.support.arguments import Parameters, check_digits_if_any
from numerics.support.progress import listening
from numerics.support.time_limit import Unsettled
from numerics.support.workers import apart_for, as_a_task, running, shielded


@shielded
def solve_for(
    model: Model | str,
    name: str | Sequence[str],
    parameters: Parameters,
    digits: int | None = None,
    certify: bool = False,
    *,
    timeout: float | None = None,
) -> Solution:
    """Find the value of a parameter at which an output reaches a target, or those of up to three for as many targets.

    A whole-number parameter gets the value at which the output is at most the target and next to which it is not.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        name: The parameter to solve for, or several as a list or with commas.
        parameters: The other parameters' values, and as many outputs with their targets as there are names. If a
            name is given an `Interval`, only that is searched.
        digits: Significant digits, each right to one unit of the last: 15 by default, or up to 10 for a model that
            is computed in float64.
        certify: Prove the digits with ball arithmetic.
        timeout: Seconds after which to give up as undecided.

    Returns:
        A `Solution` that has each name among its values.

    Raises:
        InputError: There are not as many targets as names, or a name or a value is not usable.
        Undecided: No such value was found, or it could not be proved.

    >>> int(solve_for("ridge-iid-l2", "m", {"v": 6, "k": 1, "l2_error": 0.1})["m"])
    600
    """
    request = Request(check_digits_if_any(digits), certify)
    with running(timeout), apart_for(digits), undecided_at_the_limit(), listening(None):
        model, parameters = posed(model, parameters, digits)
        space, targets = read_targets(model, name, parameters)
        try:
            solution = as_a_task(reached, space, targets, request)
        except Unsettled as reason:
            solution = undecided(model, space.others, request.most_digits, str(reason))
        return with_note(solution.unless_failed(), model)
