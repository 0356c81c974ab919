"""Where an output reaches a target: a scan for a crossing, which is then solved with the parameter as an unknown."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import sympy as sp
from mpmath import mpf
from sympy import Expr

from derive.errors import InputError, unknown_name
from derive.formulas.printing import to_text
from derive.formulas.spelling import matching
from derive.formulas.trees import sealed
from derive.formulas.values import exact_value
from derive.model import Model, Phase, Scope, Variable
from derive.model.coordinates import from_coordinate
from derive.model.sensitivity import reaching
from numerics.evaluation.lambdify import lambdify
from numerics.results.solution import Solution, Status
from numerics.results.table import Table
from numerics.support.arguments import Parameters, bind, require_equations
from numerics.support.exact import exact_to_float
from numerics.support.intervals import is_interval, read_interval
from numerics.support.time_limit import Unsettled, check_deadline
from numerics.workflows.by_values import solve_by_values
from numerics.workflows.freed import in_phase, solve_freed, with_value
from numerics.workflows.points import solve_point
from numerics.workflows.sweep import float_table, sweep
from numerics.workflows.whole import WholeValues, change_of, whole_ends


@dataclass(frozen=True)
class Question:
    model: Model
    free: Variable
    point: dict[str, Expr]
    output: str
    target: Expr

    def at(self, value: Expr) -> dict[str, Expr]:
        return with_value(self.model, self.point, value)


def read_question(model: Model, name: str, given: Parameters) -> Question:
    known = {parameter.name: parameter for parameter in model.parameters}
    if (name := matching(name, known)) not in known:
        raise unknown_name("parameter", name, known)
    free = known.pop(name)
    named = {matching(key, [free.name, *known, *model.outputs]): value for key, value in given.items()}
    if is_interval(named.get(free.name)):
        searched = read_interval(free, named.pop(free.name))
        if searched.lower == searched.upper:
            raise InputError(f"{free.name} = {searched} is a single value; give a range to search")
        free = replace(free, domain=sp.Interval(sealed(searched.lower), sealed(searched.upper)), default=None)
    for key in named:
        if key == free.name:
            raise InputError(f"{key} is being solved for; give it no value, or a range lo..hi to search")
        if key not in known and key not in model.outputs:
            raise unknown_name("parameter or output", key, [*known, *model.outputs])
    targets = [key for key in named if key not in known]
    if len(targets) != 1:
        raise InputError(f"to solve for {free.name}, give exactly one of {', '.join(model.outputs)} a value")
    target = exact_value(named.pop(targets[0]))
    point = bind(replace(model, parameters=tuple(known.values())), named)
    return Question(model, free, point, targets[0], target)


def least_whole(question: Question, digits: int, certify: bool) -> Solution:
    free, ends = question.free, whole_ends(question.free.domain)
    require_equations(question.model, "a search among whole numbers")
    values = WholeValues(question.model, free, question.point, question.output, certify)
    goal, origin = f"{question.output} <= {to_text(question.target)}", next((e for e in ends if e is not None), 0)
    change = change_of(lambda value: values.is_at_most(value, question.target), origin, ends)
    meets_at_origin = values.is_at_most(origin, question.target)
    if change is not None:
        value, other = change if meets_at_origin else change[::-1]
        message = f"{goal} at {free.name} = {value} and not at {other}"
    elif meets_at_origin and ends != (None, None):
        value, which = origin, "greatest" if ends[0] is None else "least"
        message = f"{goal} already at {free.name} = {value}, the {which} value"
    else:
        raise Unsettled(
            f"{goal} at every {free.name} tried" if meets_at_origin else f"no {free.name} was found with {goal}"
        )
    solution = solve_point(question.model, question.at(sp.Integer(value)), max(digits, len(str(value))), certify)
    exact = mpf(value, prec=value.bit_length() + 1)
    enclosures = {free.name: (exact, exact), **solution.enclosures} if solution.certified else {}
    found = {free.name: exact, **solution.values} if solution.values else {}
    return replace(
        solution, values=found, enclosures=enclosures, message=solution.message or message, whole=(free.name,)
    )


def crossing(question: Question, digits: int, certify: bool) -> Solution:
    """Locate a crossing in float64, then solve the equations with the parameter as one more unknown."""
    model, free = question.model, question.free
    if model.method is not None:
        place, _, others = _locate(question, float_table, zooms=1)
        ends = from_coordinate(free, sp.Rational(place[free.name])), from_coordinate(free, sp.Rational(place[_NEXT]))
        lower, upper = sorted(map(exact_to_float, ends))
        target = exact_to_float(question.target)
        solution = solve_by_values(
            model, free, question.point, question.output, (lower, upper), target, digits, certify
        )
        return _with_others(solution, question, others)
    # Typed equations often have no root over most of a scan, and looking for one on balls takes seconds a point.
    is_typed = model.unknowns and model.scope is Scope.LOCAL_ROOT and model.experiment is None
    try:
        guess, phase, others = _locate(question, float_table if is_typed else sweep)
    except Unsettled:
        if not is_typed:
            raise
        guess, phase, others = _locate(question, sweep)
    extended = reaching(in_phase(model, phase), free, question.output, question.target)
    return _with_others(solve_freed(model, extended, phase, question.point, digits, certify, guess), question, others)


def _with_others(solution: Solution, question: Question, others: str) -> Solution:
    """A scan may pass over a crossing, so the message does not call this one the lowest or the only one."""
    if solution.status is not Status.SOLVED:
        return solution
    name = question.free.name
    parts = [solution.message, f"the lowest {name} found at which {question.output} meets the target"]
    if others:
        parts.append(f"{question.output} also crosses the target for {name} {others}")
    return replace(solution, message="; ".join(filter(None, parts)))


def _locate(
    question: Question, scan: Callable[[Model, Parameters], Table], zooms: int = 3
) -> tuple[dict[str, float], Phase | None, str]:
    """Coordinates near the lowest crossing, its phase, and roughly where any other crossings are."""
    model, free, coordinate = question.model, question.free, sp.Dummy(real=True)
    to_value: Callable[[np.ndarray], np.ndarray] = lambdify(from_coordinate(free, coordinate), [coordinate])
    target, seen = exact_to_float(question.target), []
    for span in _SHORT_SPANS if model.method else _SPANS[: 2 if model.unknowns else None]:
        places, others, found = (
            np.linspace(-span, span, _FEW_POINTS if model.method else _SCAN_POINTS) + 1e-3,
            None,
            None,
        )
        for zoom in range(_ZOOMS):
            values = to_value(places)
            inside = (values > exact_to_float(free.domain.start)) & (values < exact_to_float(free.domain.end))
            if not inside.any():
                break
            places, table = places[inside], scan(model, {**question.point, free.name: values[inside]})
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
            if found and not crossings.size:  # next to a target of 0, the output has no digits
                return found
            if not crossings.size and not edges.size:
                break
            first = int((crossings if crossings.size else edges)[0])
            if crossings.size and others is None:
                ends = zip(to_value(places[crossings[1:]]), to_value(places[crossings[1:] + 1]), strict=True)
                others = " and ".join(f"between {lower:.3g} and {upper:.3g}" for lower, upper in ends)
            if crossings.size:
                known = table._rows.coordinates[:, first]
                guess = {u.name: float(c) for u, c in zip(model.unknowns, np.nan_to_num(known), strict=True)}
                phase = next((phase for phase in model.phases if phase.name == table.phase[first]), None)
                found = {**guess, free.name: float(places[first]), _NEXT: float(places[first + 1])}, phase, others or ""
                if zoom >= zooms:
                    return found
            places = np.linspace(places[first], places[first + 1], _ZOOM_POINTS)
    reach = f"; the values seen run from {min(seen):.6g} to {max(seen):.6g}" if seen else ""
    raise Unsettled(f"no {free.name} was found at which {question.output} crosses {to_text(question.target)}{reach}")


_NEXT = "the next place"
_SPANS, _SHORT_SPANS, _FEW_POINTS = (12, 60, 600), (3, 7, 12), 19
_SCAN_POINTS, _ZOOM_POINTS, _ZOOMS = 97, 17, 9
