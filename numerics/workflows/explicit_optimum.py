"""The best value of a parameter for an output that is an explicit formula, which can be bounded on intervals."""

from dataclasses import replace
from functools import lru_cache

import sympy as sp
from flint import arb
from sympy import Expr

from derive.formulas.integral import dimension_of
from derive.formulas.trees import contains
from derive.formulas.values import exact_value
from derive.model import Model, Variable
from derive.model.coordinates import to_coordinate
from derive.model.rewriting import ends_at
from derive.terms.precision import bits_for, working_precision
from numerics.compiler.derivatives import along
from numerics.compiler.emission import Program, compile_graph
from numerics.compiler.expressions import ExpressionLowering
from numerics.compiler.graph import Graph
from numerics.evaluation.spans import SPANS, Span
from numerics.quadrature.proved import Uncertifiable
from numerics.results.solution import Solution, Status
from numerics.solvers.float_point import is_beyond_balls
from numerics.support.arguments import Point
from numerics.support.decimals import significant
from numerics.support.exact import ball_of, exact_to_float, to_arb, to_mpf, within_digits
from numerics.support.time_limit import Unsettled
from numerics.workflows.bounding import Candidate, Findings, Kind, search
from numerics.workflows.freed import solve_freed
from numerics.workflows.goal import Goal
from numerics.workflows.scanning import best_real, solution_at, stationary_model

# For a formula without integrals, and for one with them.
_MOST_CELLS = (4000, 150)
_BITS = (320, 96)


def best_on_interval(model: Model, goal: Goal, others: Point, digits: int, certify: bool) -> Solution:
    """The best of the general formula's values, and of those at any closed end that is derived afresh."""
    best = _by_general_formula(model, goal, others, digits, certify)
    for end in (goal.interval.lower, goal.interval.upper):
        if best.status is Status.SOLVED and ends_at(model, {goal.free.name: end}):
            message = f"the {goal.best} found for {goal.free.name} in {goal.interval}; it is at an end"
            there = solution_at(model, goal, others, end, digits, certify, message)
            if there.status is Status.SOLVED and goal.sign * there[goal.output] < goal.sign * best[goal.output]:
                best = there
    return best


def _by_general_formula(model: Model, goal: Goal, others: Point, digits: int, certify: bool) -> Solution:
    """By bounds where the output is explicit and they settle it, and otherwise by a scan."""
    program = _jet_program(model, goal.free, goal.output, goal.sign)
    if program is None:
        return best_real(model, goal, others, digits, certify)
    has_integrals = dimension_of(model.outputs[goal.output]) > 0
    with working_precision(_BITS[has_integrals]):
        given = [Span.around(ball_of(others[p.name])) for p in model.parameters if p != goal.free]
        ends = ball_of(goal.interval.lower), ball_of(goal.interval.upper)
        try:
            findings = search(lambda x: program(x, *given), *ends, _MOST_CELLS[has_integrals])
        except Uncertifiable:
            findings = Findings([], is_complete=False, best_place=None, ceiling=arb.pos_inf())
        best = _best_of(findings.candidates) if findings.is_complete else None
        if best is not None:
            message = _what_is_shown(model, goal, best, findings.candidates, digits)
    if best is None:
        return _by_scan(model, goal, others, digits, certify, findings)
    if certify:
        message += "; the values there are proved, but the comparison with other values has not passed the checker"
    return _solution(model, goal, others, digits, certify, best, message)


def _by_scan(model: Model, goal: Goal, others: Point, digits: int, certify: bool, findings: Findings) -> Solution:
    """The scan's result, unless the unfinished search has already seen a better value."""
    found = best_real(model, goal, others, digits, certify)
    if found.status is not Status.SOLVED or findings.best_place is None:
        return found
    with working_precision(_BITS[0]):
        is_beaten = goal.sign * within_digits(found[goal.output], found.digits) > findings.ceiling
    if not is_beaten:
        return found
    place = _short(findings.best_place)
    raise Unsettled(f"the {goal.best} found is near {goal.free.name} = {place}, but it could not be located")


@lru_cache(maxsize=32)
def _jet_program(model: Model, free: Variable, output: str, sign: int) -> Program | None:
    """Gives sign·output and two derivatives, from the free parameter and the others. None unless it is explicit."""
    formula = model.outputs[output]
    if model.unknowns or model.phases or model.method is not None or is_beyond_balls(model):
        return None
    if not formula.has(free.symbol) or dimension_of(formula) > 1:
        return None
    graph = Graph()
    symbols = [free.symbol, *(parameter.symbol for parameter in model.parameters if parameter != free)]
    inputs = [graph.input() for _ in symbols]
    jet = [ExpressionLowering(graph, dict(zip(symbols, inputs, strict=True)))(formula)]
    if sign < 0:
        jet = [graph.negate(jet[0])]
    for _ in range(2):
        jet.append(along(graph, jet[-1:], {inputs[0]: graph.one}, refuse_kinks=True)[jet[-1]])
    try:
        return compile_graph(graph, inputs, jet, SPANS)
    except Uncertifiable:
        return None


def _best_of(candidates: list[Candidate]) -> Candidate | None:
    """Among values that cannot be told apart, the plainest kind is taken, and then the lowest place."""
    valued = [candidate for candidate in candidates if candidate.value.is_finite()]
    if not valued:
        return None
    ceiling = min(candidate.value.upper() for candidate in valued)
    tied = (candidate for candidate in valued if not candidate.value > ceiling)
    return min(tied, key=lambda candidate: (candidate.kind.value, candidate.place.mid()))


def _what_is_shown(model: Model, goal: Goal, best: Candidate, candidates: list[Candidate], digits: int) -> str:
    """Raises `Unsettled` if a cell that could not be resolved is bounded, and may hold a better value."""
    name, slack = goal.free.name, abs(best.value) * arb(2) ** -bits_for(digits + 2) + 2**40 * best.value.rad()
    slack = slack.max(arb(2) ** -200 * best.value.is_zero())
    lower = [candidate for candidate in candidates if not candidate.floor >= best.value - slack]
    for candidate in lower:
        if candidate.kind is Kind.UNRESOLVED and candidate.floor.is_finite() and not candidate.cell.overlaps(best.cell):
            raise Unsettled(f"{goal.output} jumps or changes too sharply near {name} = {_short(candidate.place)}")
    has_own_ends = any(ends_at(model, {name: end}) for end in (goal.interval.lower, goal.interval.upper))
    if lower or has_own_ends:
        parts = [f"the {goal.best} found for {name} in {goal.interval}"]
    else:
        parts = [f"the {goal.best} for {name} in {goal.interval}, by bounds on the whole interval"]
    if best.kind is Kind.END:
        parts.append("it is at an end")
    ties = [c for c in candidates if c.value.overlaps(best.value) and not c.cell.overlaps(best.cell)]
    if any(candidate.kind is Kind.FLAT for candidate in (best, *ties)):
        parts.append(f"{goal.output} is the same for other {name}")
    elif ties := [candidate for candidate in ties if candidate.value.is_finite()]:
        parts.append(f"the value at {name} = {_short(ties[0].place)} cannot be told from it")
    return "; ".join(parts)


def _solution(
    model: Model, goal: Goal, others: Point, digits: int, certify: bool, best: Candidate, message: str
) -> Solution:
    free, interval = goal.free, goal.interval
    with working_precision(_BITS[0]):
        end = next((x for x in (interval.lower, interval.upper) if best.cell.overlaps(ball_of(x))), None)
        is_at_the_end = end is not None and (best.kind in (Kind.END, Kind.UNRESOLVED))
    if is_at_the_end and not contains(free.domain, end):
        raise Unsettled(f"{goal.output} keeps improving towards an end of the domain of {free.name}, which is left out")
    if best.kind is Kind.END:
        return solution_at(model, goal, others, end, digits, certify, message)
    if best.kind is Kind.FLAT:
        return solution_at(model, goal, others, _plain_value_in(best.cell), digits, certify, message)
    guess = {free.name: exact_to_float(to_coordinate(free, _exact(best.place)))}
    found = solve_freed(model, stationary_model(model, free, goal.output), None, others, digits, certify, guess)
    if found.status is Status.SOLVED:
        with working_precision(_BITS[0]):
            place = to_arb(found[free.name])
            if best.cell.overlaps(place + abs(place) * arb(0, arb(2) ** -bits_for(min(digits, 15)))):
                return replace(found, message=message)
    reason = "its derivative is not shown to have a simple zero there"
    raise Unsettled(f"the {goal.best} found is near {free.name} = {_short(best.place)}, but {reason}")


def _plain_value_in(cell: arb) -> Expr:
    with working_precision(_BITS[0]):
        values = (exact_value(significant(to_mpf(cell), digits)) for digits in range(1, 100))
        return next(value for value in values if abs(ball_of(value) - cell.mid()) < cell.rad() / 2)


def _exact(place: arb) -> Expr:
    mantissa, exponent = place.mid().man_exp()
    return sp.Integer(int(mantissa)) * sp.Integer(2) ** int(exponent)


def _short(place: arb) -> str:
    return f"{float(place):.6g}"
