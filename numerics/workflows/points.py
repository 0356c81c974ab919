"""One point of a model: which of its phases holds there, and the solution in that phase."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from derive.closed_forms.quantities import with_quantities
from derive.errors import InputError
from derive.limits.phases.witnesses import Witness, witnesses_of
from derive.model import Model, Scope
from derive.model.rewriting import with_values_typed
from derive.problems.setting import Experiment
from numerics.results.outcomes import from_balls, solution_in, undecided
from numerics.results.solution import Solution, Status, Undecided
from numerics.solvers.float_point import WHY, is_beyond_balls, solve_in_float64
from numerics.solvers.point import PointSolver, holding_model
from numerics.support.arguments import DEFAULT_DIGITS, Point, as_model
from numerics.support.float64 import FLOAT_DIGITS
from numerics.support.time_limit import OutOfTime, Unsettled, interrupting
from numerics.support.workers import shielded
from numerics.workflows.methods import solve_by_method

_WITNESS_DIGITS = 6


def derived_in_time(model: Model | str, digits: int) -> Model:
    if isinstance(model, Model):
        return model
    try:
        with interrupting():
            return as_model(model)
    except OutOfTime:
        reason = "the time limit was reached while deriving the model; allow more time"
        raise Undecided(
            Solution(Path(str(model)).stem, {}, Status.UNDECIDED, digits, Scope.LOCAL_ROOT, message=reason)
        ) from None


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
    solution = _in_its_piece(model, point, digits, certify, solver, guess)
    if solution.status is not Status.UNDECIDED or model.source is None:
        return solution
    # A derivation in symbols cannot tell every phase, so what it leaves open is asked with every value put in.
    with suppress(Unsettled):
        typed = typed_model(model, point)
        if typed is not None:
            found = _in_its_piece(typed, point, digits, certify, None, None)
            if found.status is not Status.UNDECIDED:
                return found
        if point.get(model.vanishing) != 0:
            return _by_witness(typed or model, point, digits, certify) or solution
    return solution


def typed_model(model: Model, point: Point) -> Model | None:
    """The estimator with the point's values typed in, and with the same outputs; None if that changes nothing."""
    if model.source is None:
        return None
    try:
        with interrupting():
            whole = model if model.ends is not None else model.source.with_ends(model)
            if {parameter.name for parameter in whole.parameters} != point.keys():
                return None
            typed = with_values_typed(with_quantities(whole, tuple(model.outputs)), point)
    except InputError:
        return None
    return None if typed is holding_model(model, point) else typed


def _by_witness(model: Model, point: Point, digits: int, certify: bool) -> Solution | None:
    """That there is no solution, if the root of another estimator shows it."""
    if not isinstance(model.experiment, Experiment):
        return None
    with interrupting():
        witnesses = _witnesses(model)
    for phase, reason, witness in witnesses:
        if _in_its_phase(witness, point, _WITNESS_DIGITS, certify, None, None).status is Status.SOLVED:
            return Solution(
                model.name, point, Status.NO_SOLUTION, digits, model.scope, phase, certified=certify, message=reason
            )
    return None


@lru_cache(maxsize=64)
def _witnesses(model: Model) -> tuple[Witness, ...]:
    assert isinstance(model.experiment, Experiment)
    return tuple(witnesses_of(model.experiment.setting))


def _in_its_piece(
    model: Model,
    point: Point,
    digits: int,
    certify: bool,
    solver: PointSolver | None,
    guess: Mapping[str, float] | None,
) -> Solution:
    """By the model itself, or by the one that answers in its place in a limit or where the fit interpolates."""
    solution = _in_its_phase(model, point, digits, certify, solver, guess)
    if solution.phase and (onward := holding_model(model, point).onward.get(solution.phase)) is not None:
        if isinstance(onward, str):
            return undecided(model, point, digits, onward)
        return _in_its_piece(onward, point, digits, certify, solver, None)
    if solution.status is not Status.UNDECIDED:
        return solution
    with suppress(Unsettled):
        if (exact := holding_model(model, point).interpolating) is not None:
            found = _in_its_phase(exact, point, digits, certify, None, None)
            if found.phase == "interpolating" and found.status is Status.SOLVED:
                return replace(found, model=model.name)
    return solution


def _in_its_phase(
    model: Model,
    point: Point,
    digits: int,
    certify: bool,
    solver: PointSolver | None,
    guess: Mapping[str, float] | None,
) -> Solution:
    try:
        if (holding := holding_model(model, point)).method is not None:
            return solve_by_method(holding, point, digits, certify)
        if is_beyond_balls(model) and not certify:
            phase, values = solve_in_float64(holding, point, digits)
            solution = solution_in(phase, model, point, digits, values, {})
            return replace(solution, message=solution.message or f"{WHY}, so it has at most {FLOAT_DIGITS} digits")
        # An mpf prints 15 digits whatever was asked for, so those are always right.
        answer = (solver or PointSolver()).solve(model, point, max(digits, DEFAULT_DIGITS), certify, guess)
    except Unsettled as reason:
        return undecided(model, point, digits, str(reason))
    return from_balls(answer.phase, holding, point, digits, answer.values or {}, answer.boundaries, certify)
