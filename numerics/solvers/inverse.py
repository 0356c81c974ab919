"""`solve_for`: the value of a parameter at which an output reaches a target."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import sympy as sp
from mpmath import mpf
from sympy import Expr

from derive.coordinates import from_coordinate
from derive.errors import InputError, unknown_name
from derive.formulas.printing import to_text
from derive.formulas.tokens import spell_name
from derive.formulas.values import exact_value
from derive.model import Model, Phase, Variable, equation
from derive.sensitivity import with_unknown
from numerics.backends.lambdify import enclose_exact, exact_to_float, lambdify
from numerics.backends.precision import bits_for
from numerics.inputs.arguments import Parameters, as_model, bind, check_digits, check_timeout, read_value
from numerics.monitor import Unsettled, check_deadline, listening, time_limit
from numerics.results.decimals import significant
from numerics.results.solution import Solution, Status
from numerics.solvers.point import PointSolver
from numerics.solvers.restricted import restricted, solve_freed, with_value
from numerics.solvers.solve import DEFAULT_DIGITS, solve_point, undecided
from numerics.solvers.sweep import sweep

_SPANS = (12, 60, 600)
_SCAN_POINTS, _ZOOM_POINTS, _ZOOMS = 97, 17, 9
_MOST_DOUBLINGS = 400


def solve_for(
    model: Model | str,
    name: str,
    parameters: Parameters,
    digits: int = DEFAULT_DIGITS,
    certify: bool = False,
    *,
    timeout: float | None = None,
) -> Solution:
    """Solve for the parameter `name`. `parameters` holds the others and one output with its target.

    The result has `name` among its values. A whole-number parameter gets the value at which the output is at most
    the target and next to which it is not.

    >>> solve_for("ridge-iid-l2", "m", {"v": 6, "k": 1, "l2_error": 0.1})["m"]
    mpf('600.0')
    """
    question, digits = _read_question(as_model(model), name, parameters), check_digits(digits)
    with time_limit(check_timeout(timeout)), listening(None):
        try:
            answer = _least_whole if question.free.integer else _crossing
            return answer(question, digits, certify).unless_failed()
        except Unsettled as reason:
            return undecided(question.model, question.point, digits, str(reason)).unless_failed()


@dataclass(frozen=True)
class _Question:
    model: Model
    free: Variable
    point: dict[str, Expr]
    output: str
    target: Expr

    def at(self, value: Expr) -> dict[str, Expr]:
        return with_value(self.model, self.point, value)


def _read_question(model: Model, name: str, given: Parameters) -> _Question:
    known = {parameter.name: parameter for parameter in model.parameters}
    if spell_name(name) not in known:
        raise unknown_name("parameter", name, known)
    free = known.pop(spell_name(name))
    named = {spell_name(str(key)): value for key, value in given.items()}
    for key in named:
        if key == free.name:
            raise InputError(f"{key} is being solved for; give it no value")
        if key not in known and key not in model.outputs:
            raise unknown_name("parameter or output", key, [*known, *model.outputs])
    targets = [key for key in named if key not in known]
    if len(targets) != 1:
        raise InputError(f"to solve for {free.name}, give exactly one of {', '.join(model.outputs)} a value")
    target = exact_value(named.pop(targets[0]))
    point = bind(replace(model, parameters=tuple(known.values())), named, read_value)
    return _Question(model, free, point, targets[0], target)


def _least_whole(question: _Question, digits: int, certify: bool) -> Solution:
    """Doubling, then bisection. Every comparison is proved."""
    free, meets = question.free, cache(lambda value: _meets(question, value))
    least, most = int(free.domain.start), free.domain.end
    before = least
    for doublings in range(_MOST_DOUBLINGS):
        after = int(min(least + 2**doublings, most))
        if after == before or meets(after) != meets(least):
            break
        before = after
    else:
        after = before
    goal = f"{question.output} <= {to_text(question.target)}"
    if after == before and not meets(least):
        raise Unsettled(f"no {free.name} was found with {goal}, up to {significant(mpf(before), 3)}")
    while after - before > 1:
        middle = (before + after) // 2
        before, after = (middle, after) if meets(middle) == meets(least) else (before, middle)
    if after == before:
        value, message = least, f"{goal} already at {free.name} = {least}, the least value"
    else:
        value, other = (before, after) if meets(least) else (after, before)
        message = f"{goal} at {free.name} = {value} and not at {other}"
    solution = solve_point(question.model, question.at(sp.Integer(value)), max(digits, len(str(value))), certify)
    exact = mpf(value, prec=value.bit_length() + 1)
    enclosures = {free.name: (exact, exact), **solution.enclosures} if solution.certified else {}
    values = {free.name: exact, **solution.values} if solution.values else {}
    return replace(
        solution, values=values, enclosures=enclosures, message=solution.message or message, whole=(free.name,)
    )


def _meets(question: _Question, value: int) -> bool:
    point = question.at(sp.Integer(value))
    for digits in (20, 200):
        check_deadline()
        values = PointSolver().solve(question.model, point, digits, certify=True).values
        if values is None:
            return False
        target = enclose_exact(question.target, bits_for(digits))
        if values[question.output] <= target or values[question.output] > target:
            return bool(values[question.output] <= target)
    formula = question.model.outputs[question.output].xreplace(
        {p.symbol: point[p.name] for p in question.model.parameters}
    )
    if question.model.phases or sp.simplify(formula - question.target) != 0:
        raise Unsettled(f"at {question.free.name} = {value}, {question.output} is within 200 digits of the target")
    return True


def _crossing(question: _Question, digits: int, certify: bool) -> Solution:
    """Locate a crossing in float64, then solve the equations with the parameter as one more unknown."""
    model, free = question.model, question.free
    guess, phase, others = _locate(question)
    base = restricted(model, phase, question.point)
    extended = with_unknown(base, free, equation(base.outputs[question.output], question.target))
    extended = replace(extended, outputs={**extended.outputs, question.output: question.target})
    solution = solve_freed(model, extended, phase, question.point, digits, certify, guess)
    if solution.status is not Status.SOLVED or not others:
        return solution
    return replace(solution, message=f"{question.output} also crosses the target for {free.name} {others}")


def _locate(question: _Question) -> tuple[dict[str, float], Phase | None, str]:
    """Coordinates near the lowest crossing, its phase, and roughly where any other crossings are."""
    model, free, coordinate = question.model, question.free, sp.Dummy(real=True)
    to_value: Callable[[np.ndarray], np.ndarray] = lambdify(from_coordinate(free, coordinate), [coordinate])
    target, seen = exact_to_float(question.target), []
    for span in _SPANS[: 2 if model.unknowns else None]:
        places, others = np.linspace(-span, span, _SCAN_POINTS) + 1e-3, None
        for zoom in range(_ZOOMS):
            values = to_value(places)
            inside = (values > float(free.domain.start)) & (values < float(free.domain.end))
            places, table = places[inside], sweep(model, {**question.point, free.name: values[inside]})
            check_deadline()
            gaps = table[question.output] - target
            seen += table[question.output][np.isfinite(gaps)].tolist()
            crossings = np.flatnonzero(
                (np.sign(gaps[:-1]) * np.sign(gaps[1:]) <= 0)
                & (gaps[:-1] != gaps[1:])
                & np.isfinite(gaps[:-1])
                & np.isfinite(gaps[1:])
            )
            # An output can reach its target just before it ceases to exist.
            edges = np.flatnonzero(np.isfinite(gaps[:-1]) != np.isfinite(gaps[1:]))
            if not crossings.size and not edges.size:
                break
            first = int((crossings if crossings.size else edges)[0])
            if crossings.size and others is None:
                ends = zip(to_value(places[crossings[1:]]), to_value(places[crossings[1:] + 1]), strict=True)
                others = " and ".join(f"between {lower:.3g} and {upper:.3g}" for lower, upper in ends)
            if crossings.size and zoom >= 3:
                known = table._rows.coordinates[:, first]
                guess = {u.name: float(c) for u, c in zip(model.unknowns, np.nan_to_num(known), strict=True)}
                phase = next((phase for phase in model.phases if phase.name == table.phase[first]), None)
                return {**guess, free.name: float(places[first])}, phase, others or ""
            places = np.linspace(places[first], places[first + 1], _ZOOM_POINTS)
    reach = f"; the values seen run from {min(seen):.6g} to {max(seen):.6g}" if seen else ""
    raise Unsettled(f"no {free.name} was found at which {question.output} crosses {to_text(question.target)}{reach}")
