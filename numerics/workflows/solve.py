"""`solve`: a model's outputs, such as its test error, at one point of its parameters.

This file reads the model and the values, and turns a failure into an exception. `numerics.answers.point` does the work:
it finds the phase (the region of the parameters, with its own equations or closed form) in which the point lies, and
solves that system to the digits asked for.
"""

from derive.model import Model
from numerics.answers.point import answer_at, with_note, with_quantities_on_request
from numerics.evaluators.evaluator import Request
from numerics.pieces.posing import posed
from numerics.results.giving_up import undecided_at_the_limit
from numerics.results.solution import Solution
from numerics.support.arguments import Parameters, bind, check_digits_if_any
from numerics.support.workers import apart_for, as_a_task, running


def solve(
    model: Model | str,
    parameters: Parameters,
    digits: int | None = None,
    certify: bool = False,
    *,
    timeout: float | None = None,
) -> Solution:
    """Solve a model's equations at one point. No starting values are needed.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        parameters: Values by name: integers, fractions, SymPy numbers, or text such as "1/3". A float means its
            shortest decimal. One with a default may be left out.
        digits: Significant digits, each right to one unit of the last: 15 by default, or up to 10 for a model that
            is computed in float64.
        certify: Prove the digits with ball arithmetic.
        timeout: Seconds after which to give up as undecided.

    Returns:
        A `Solution`; `solution[name]` is an output, an unknown or a boundary, as an `mpmath.mpf`.

    Raises:
        InputError: A name is unknown, or a value is missing or outside its domain.
        NoSolution: The point is in a phase that has no solution.
        Undecided: The solver or the proof did not get there.

    >>> solve("soft-svm", {"delta": 2, "mu": 1, "tau": 1}, digits=20, certify=True).written("error")
    '0.21890173219389532187'
    """
    request = Request(check_digits_if_any(digits), certify)
    with running(timeout), apart_for(digits), undecided_at_the_limit():
        model, parameters = posed(model, parameters, digits)
        solution = as_a_task(answer_at, model, bind(model, parameters), request).unless_failed()
        return with_note(with_quantities_on_request(solution, model), model)
