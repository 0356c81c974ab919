"""`solve`: one point, as a `Solution`."""

from collections.abc import Mapping
from dataclasses import replace

from derive.model import Model
from numerics.results.outcomes import enclosure_ends, solution_in, undecided
from numerics.results.solution import Solution
from numerics.solvers.point import PointSolver
from numerics.support.arguments import (
    DEFAULT_DIGITS,
    Parameters,
    Point,
    as_model,
    bind,
    check_digits,
)
from numerics.support.exact import to_mpf
from numerics.support.time_limit import Unsettled
from numerics.support.workers import running, shielded


def solve(
    model: Model | str,
    parameters: Parameters,
    digits: int = DEFAULT_DIGITS,
    certify: bool = False,
    *,
    timeout: float | None = None,
) -> Solution:
    """A model's outputs at one point, to `digits` significant digits and, with `certify`, proved.

    Raises `NoSolution` where none exists, and `Undecided` where the solver or the proof did not get there.

    >>> solve("soft-svm", {"delta": 2, "mu": 1, "tau": 1}, certify=True)["error"]
    mpf('0.21890173219389532')
    """
    model = as_model(model)
    point, digits = bind(model, parameters), check_digits(digits)
    with running(timeout):
        return solve_point(model, point, digits, certify).unless_failed()


@shielded
def solve_point(
    model: Model,
    point: Point,
    digits: int,
    certify: bool,
    solver: PointSolver | None = None,
    guess: Mapping[str, float] | None = None,
) -> Solution:
    """The solution at a checked point, whatever its status."""
    try:
        # An mpf prints 15 digits whatever was asked for, so those are always right.
        answer = (solver or PointSolver()).solve(model, point, max(digits, DEFAULT_DIGITS), certify, guess)
    except Unsettled as reason:
        return undecided(model, point, digits, str(reason))
    balls = answer.values or {}
    values = {name: to_mpf(ball) for name, ball in balls.items()}
    solution = solution_in(answer.phase, model, point, digits, values, answer.boundaries)
    if not certify:
        return solution
    return replace(
        solution, certified=True, enclosures={name: enclosure_ends(ball, digits) for name, ball in balls.items()}
    )
