"""`solve`: one point, as a `Solution`."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from derive.model import Model
from numerics.results.solution import Solution, Status
from numerics.solvers.float_point import is_beyond_balls
from numerics.solvers.point import holding_model
from numerics.support.arguments import DEFAULT_DIGITS, Parameters, Point, bind, check_digits
from numerics.support.float64 import FLOAT_DIGITS
from numerics.support.limits import with_limits
from numerics.support.time_limit import Unsettled
from numerics.support.workers import running
from numerics.workflows.at_zero import checked_nearby, limit_if_undecided
from numerics.workflows.methods import supported_digits
from numerics.workflows.points import derived_in_time, solve_point
from numerics.workflows.quantities import quantity_at


def solve(
    model: Model | str,
    parameters: Parameters,
    digits: int = DEFAULT_DIGITS,
    certify: bool = False,
    *,
    timeout: float | None = None,
) -> Solution:
    """Solve a model's equations at one point. No starting values are needed.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        parameters: Values by name: integers, fractions, SymPy numbers, or text such as "1/3". A float means its
            shortest decimal. One with a default may be left out.
        digits: Significant digits, each right to one unit of the last. A model with counts has at most 10.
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
    digits = check_digits(digits)
    with running(timeout):
        model, parameters = with_limits(derived_in_time(model, digits), parameters)
        point = bind(model, parameters)
        solution = as_far_as_possible(model, point, digits, certify)
        if point.get(model.vanishing) == 0:
            solution = checked_nearby(model, limit_if_undecided(model, solution, certify))
        found = with_more(solution.unless_failed(), model)
        return replace(found, message="; ".join(filter(None, (found.message, model.note))))


def within_reach(model: Model, digits: int) -> int:
    """The default digits give way where only float64 can be used."""
    return FLOAT_DIGITS if digits == DEFAULT_DIGITS and is_beyond_balls(model) else digits


def as_far_as_possible(model: Model, point: Point, digits: int, certify: bool) -> Solution:
    """The default digits give way to those that the integrals support, and the message says so."""
    solution = solve_point(model, point, within_reach(model, digits), certify)
    if solution.status is Status.UNDECIDED and digits == DEFAULT_DIGITS and not certify:
        with suppress(Unsettled):
            holding = holding_model(model, point)
            if holding.method is not None and (fewer := min(supported_digits(holding, point), FLOAT_DIGITS)):
                note = f"its integrals are taken in float64, so it has {fewer} digits here"
                return replace(solve_point(model, point, fewer, certify), message=note)
    return solution


def with_more(solution: Solution, model: Model) -> Solution:
    """The solution, able to give unknowns, boundaries and formulas too."""
    at = (solution.parameters, solution.digits, solution.certified)
    return replace(solution, _more=partial(quantity_at, solve_point, model, *at))
