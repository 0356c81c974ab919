"""A model's outputs at one set of parameter values, finished as a command gives them to the user.

A model is a system of equations, such as those for an estimator's high-dimensional limit, with outputs such as the test
error. `solve_point` solves it, and this module adds what only a final answer needs:

- The value `lambda=0+` asks for the limit as lambda falls to 0. The field `model.vanishing` names that parameter, whose
  value is stored as 0. The limit usually comes from equations of its own, so it is compared with the solutions at small
  positive values, and is withdrawn if they disagree.
- The model's `note` is added to the message. It may say, for example, that the result is an unproved prediction.
- The solution is given the means to compute further formulas on demand, such as `solution["1 - error"]`.
"""

from dataclasses import replace
from functools import partial

from derive.model import Model
from numerics.answers.at_zero import checked_nearby, limit_if_undecided
from numerics.evaluators.evaluator import Request
from numerics.pieces.point import solve_point
from numerics.pieces.quantities import quantity_at
from numerics.results.solution import Solution
from numerics.support.arguments import Point


def answer_at(model: Model, point: Point, request: Request) -> Solution:
    """The solution, whatever its status. A limit at `0+` is checked against the solutions at small values."""
    solution = solve_point(model, point, request)
    if point.get(model.vanishing) != 0:
        return solution
    return checked_nearby(model, limit_if_undecided(model, solution, request.certify))


def with_note(solution: Solution, model: Model) -> Solution:
    """The solution with the remark that every result of the model carries, such as that it is a prediction."""
    return replace(solution, message="; ".join(filter(None, (solution.message, model.note))))


def with_quantities_on_request(solution: Solution, model: Model) -> Solution:
    """The solution, which now computes an unknown, a phase boundary or a formula when it is indexed by one."""
    look_up = partial(quantity_at, model, solution.parameters, solution.digits, solution.certified)
    return replace(solution, _more=look_up)
