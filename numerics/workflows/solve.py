"""`solve`: one point, as a `Solution`."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import sympy as sp

from derive.closed_forms.quantities import with_quantities
from derive.errors import InputError
from derive.limits.phases.witnesses import Witness, witnesses_of
from derive.model import Model, PhaseKind, Scope
from derive.model.coordinates import from_coordinate
from derive.model.rewriting import with_values_typed
from derive.problems.setting import Experiment
from numerics.results.outcomes import from_balls, solution_in, undecided
from numerics.results.solution import Solution, Status, Undecided
from numerics.solvers.float_point import WHY, is_beyond_balls, solve_in_float64
from numerics.solvers.point import PointSolver, holding_model
from numerics.support.arguments import DEFAULT_DIGITS, Parameters, Point, as_model, bind, check_digits
from numerics.support.float64 import FLOAT_DIGITS
from numerics.support.limits import with_limits
from numerics.support.time_limit import OutOfTime, Unsettled, interrupting
from numerics.support.values import read_values
from numerics.support.workers import running, shielded
from numerics.workflows.approach import objections
from numerics.workflows.methods import solve_by_method, supported_digits
from numerics.workflows.places import deciding_formulas
from numerics.workflows.quantities import quantity_at

_WITNESS_DIGITS = 6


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
            solution = _checked_nearby(model, limit_if_undecided(model, solution, certify))
        found = with_more(solution.unless_failed(), model)
        return replace(found, message="; ".join(filter(None, (found.message, model.note))))


def limit_if_undecided(model: Model, solution: Solution, certify: bool) -> Solution:
    """Where no fit at the value 0 stands for the limit, the model for positive values may still give it."""
    if solution.status is not Status.UNDECIDED:
        return solution
    with suppress(Unsettled):
        if (found := _without_solution_on_the_way(model, solution, certify)) is not None:
            return found
    if certify or model.unknowns:  # a series is checked and not proved
        return solution
    from numerics.workflows.explicit_limits import by_leading_terms

    return by_leading_terms(model, solution)


def _without_solution_on_the_way(model: Model, solution: Solution, certify: bool) -> Solution | None:
    """If the parameter has no say in the phase, a phase with no solution holds at all of its positive values."""
    others = {name: value for name, value in solution.parameters.items() if name != model.vanishing}
    inside = holding_model(model, others)
    (parameter,) = (p for p in inside.parameters if p.name == model.vanishing)
    if not inside.phases or any(formula.has(parameter.symbol) for formula in deciding_formulas(inside)):
        return None
    point = {**solution.parameters, parameter.name: from_coordinate(parameter, sp.S.Zero)}
    phase = PointSolver().phase_at(inside, point, certify)
    if phase is None or phase.kind is not PhaseKind.NO_SOLUTION:
        return None
    return replace(solution, status=Status.NO_SOLUTION, phase=phase.name, message=phase.description, certified=certify)


def _checked_nearby(model: Model, solution: Solution) -> Solution:
    """A limit at `0+` stands only if the solutions at small values do not contradict it."""
    point = solution.parameters
    if solution.status is not Status.SOLVED:
        return solution
    values = {p.name: read_values(p, point[p.name]) for p in model.parameters}
    limits = np.array([[float(solution.values[name])] for name in model.outputs])
    try:
        reasons = objections(model, point, values, limits)
    except Unsettled as reason:
        reasons = {0: str(reason)}
    return undecided(model, point, solution.digits, reasons[0]) if reasons else solution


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
