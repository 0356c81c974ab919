"""The best value of one parameter in an interval, for an output that is an explicit formula in the parameters.

The command `optimize` asks for this, as in: which lambda in 0.1..10 makes the error least? A `Tuning` is that question.
Its `goal` is to make sign·output least, where the sign is -1 to maximise.

Interval arithmetic can bound such a formula on a whole stretch, so `bounding.py` can show that no better value lies
anywhere in the range. It cuts the range into *cells*, and returns the *candidates*: the cells that may contain the best
value. Each has the formula's `value` at one point (its `place`), and a lower bound on the whole cell (its `floor`).

This module compiles the formula for that search, picks the best candidate, and says in the result's message how much
was shown. Where the output needs equations to be solved, or the bounds are inconclusive, a scan is used instead, and
the result is only "the least found".
"""

from functools import lru_cache

from flint import arb
from sympy import Expr

from derive.errors import NotCompilable
from derive.formulas.integral import dimension_of
from derive.formulas.trees import contains
from derive.formulas.values import exact_value
from derive.model import Model, Variable
from derive.model.rewriting import ends_at
from derive.terms.precision import bits_for, working_precision
from numerics.compiler.derivatives import along
from numerics.compiler.emission import Program, compile_graph
from numerics.compiler.expressions import ExpressionLowering
from numerics.compiler.graph import Graph
from numerics.evaluation.spans import SPANS, Span
from numerics.evaluators.abilities import Ability
from numerics.evaluators.choice import has_quickly
from numerics.quadrature.uncertifiable import Uncertifiable
from numerics.results.solution import Solution, Status
from numerics.search.best_on_a_line import best_by_scan
from numerics.search.bounding import CandidateCell, CellKind, Narrowed, search
from numerics.search.tuning import Tuning
from numerics.support.decimals import significant
from numerics.support.exact import ball_of, to_arb, to_mpf, within_digits
from numerics.support.time_limit import Unsettled

# The search's budget of cells, and its working precision.
_MOST_CELLS = 4000
_BITS = 320
# An integral is far slower to bound.
_MOST_CELLS_WITH_INTEGRALS = 150
_BITS_WITH_INTEGRALS = 96


def best_on_interval(tuning: Tuning) -> Solution:
    """The solution at the best value of the one free parameter.

    The interval is first searched with the output's general formula, which was derived with the parameter as a symbol.
    That formula may not hold at an endpoint of the parameter's domain, such as lambda = 0, and `ends_at` tells where.
    If the interval includes such an endpoint, the model is derived again with that number put in, and the better of
    the two results is returned.
    """
    goal = tuning.goal
    ((free, interval),) = goal.intervals.items()
    best = _by_general_formula(tuning)
    for end in (interval.lower, interval.upper):
        if best.status is Status.SOLVED and ends_at(tuning.space.model, {free.name: end}):
            there = tuning.solution_at([end], f"{goal.found}; it is at an end")
            if there.status is Status.SOLVED and goal.sign * there[goal.output] < goal.sign * best[goal.output]:
                best = there
    return best


def _by_general_formula(tuning: Tuning) -> Solution:
    """The best value for the model as derived in symbols.

    It is found by bounds if possible, and otherwise by a scan.
    """
    goal = tuning.goal
    model = tuning.space.at_ends  # the model that holds at the other parameters' values, `space.others`
    ((free, interval),) = goal.intervals.items()
    program = _jet_program(model, free, goal.output, goal.sign)
    if program is None:
        return best_by_scan(tuning)
    has_integrals = dimension_of(model.outputs[goal.output]) > 0
    most_cells = _MOST_CELLS_WITH_INTEGRALS if has_integrals else _MOST_CELLS
    with working_precision(_BITS_WITH_INTEGRALS if has_integrals else _BITS):
        given = [Span.around(ball_of(tuning.space.others[p.name])) for p in model.parameters if p != free]
        ends = ball_of(interval.lower), ball_of(interval.upper)
        try:
            narrowed = search(lambda x: program(x, *given), *ends, most_cells)
        except Uncertifiable:
            narrowed = Narrowed([], is_complete=False, best_place=None, ceiling=arb.pos_inf())
        best = _best_of(narrowed.candidates) if narrowed.is_complete else None
        if best is not None:
            message = _what_is_shown(tuning, best, narrowed.candidates)
    if best is None:
        return _by_scan(tuning, narrowed)
    message += tuning.unproved(
        "the values there are proved, but the comparison with other values has not passed the checker"
    )
    return _solution(tuning, best, message)


def _by_scan(tuning: Tuning, narrowed: Narrowed) -> Solution:
    """The scan's result. Raises `Unsettled` if the unfinished search by bounds has already seen a better value.

    That search showed sign·output to be at most `narrowed.ceiling` at the parameter value `narrowed.best_place`.
    """
    goal = tuning.goal
    found = best_by_scan(tuning)
    if found.status is not Status.SOLVED or narrowed.best_place is None:
        return found
    with working_precision(_BITS):
        is_beaten = goal.sign * within_digits(found[goal.output], found.digits) > narrowed.ceiling
    if not is_beaten:
        return found
    place = f"{goal.free[0].name} = {_short(narrowed.best_place)}"
    raise Unsettled(f"the {goal.best} found is near {place}, but it could not be located")


@lru_cache(maxsize=32)
def _jet_program(model: Model, free: Variable, output: str, sign: int) -> Program | None:
    """A function that bounds sign·output and its first two derivatives on intervals, or None if it is not explicit.

    The function takes the free parameter, and then the others.
    """
    formula = model.outputs[output]
    # One formula must hold on the whole interval, and `phases` and `handovers` list regions with other formulas.
    # `Ability.CLAIMS` says that the model can be bounded in interval arithmetic.
    if model.unknowns or model.phases or model.handovers or not has_quickly(model, Ability.CLAIMS):
        return None
    if not formula.has(free.symbol) or dimension_of(formula) > 1:  # the depth to which integrals are nested
        return None
    graph = Graph()
    symbols = [free.symbol, *(parameter.symbol for parameter in model.parameters if parameter != free)]
    inputs = [graph.input() for _ in symbols]
    try:
        jet = [ExpressionLowering(graph, dict(zip(symbols, inputs, strict=True)))(formula)]
    except NotCompilable:  # such as the factorial of a whole-number parameter, which only the checker's terms have
        return None
    if sign < 0:
        jet = [graph.negate(jet[0])]
    for _ in range(2):
        jet.append(along(graph, jet[-1:], {inputs[0]: graph.one}, refuse_kinks=True)[jet[-1]])
    try:
        return compile_graph(graph, inputs, jet, SPANS)
    except Uncertifiable:
        return None


def _best_of(candidates: list[CandidateCell]) -> CandidateCell | None:
    """The candidate with the least value.

    A cell's `kind` says why it is a candidate: it is an END of the interval, the output is FLAT (constant) on it, the
    output has a STATIONARY point in it, or it is UNRESOLVED, as at a kink or a pole. Among values that cannot be told
    apart, the kinds are preferred in that order, and then the leftmost cell.
    """
    valued = [candidate for candidate in candidates if candidate.value.is_finite()]
    if not valued:
        return None
    ceiling = min(candidate.value.upper() for candidate in valued)
    tied = (candidate for candidate in valued if not candidate.value > ceiling)
    return min(tied, key=lambda candidate: (candidate.kind.value, candidate.place.mid()))


def _what_is_shown(tuning: Tuning, best: CandidateCell, candidates: list[CandidateCell]) -> str:
    """The result's message, which says whether the bounds show the value to be the best on the whole interval.

    Raises `Unsettled` if the search could not resolve some other cell, whose floor is finite and below the best value.
    """
    goal = tuning.goal
    ((free, interval),) = goal.intervals.items()
    name = free.name
    # A floor counts as lower than the best value only if it is lower by more than the slack. The first term ignores
    # what lies two digits beyond those asked for. The second ignores rounding, which is larger in a floor than in the
    # value. Its factor 2⁴⁰, like the 2⁻²⁰⁰ below, is a generous heuristic and not a derived bound.
    slack = abs(best.value) * arb(2) ** -bits_for(tuning.request.most_digits + 2) + 2**40 * best.value.rad()
    if best.value.is_zero():  # a relative slack would then be 0
        slack = slack.max(arb(2) ** -200)
    lower = [candidate for candidate in candidates if not candidate.floor >= best.value - slack]
    for candidate in lower:
        if (
            candidate.kind is CellKind.UNRESOLVED
            and candidate.floor.is_finite()
            and not candidate.cell.overlaps(best.cell)
        ):
            raise Unsettled(f"{goal.output} jumps or changes too sharply near {name} = {_short(candidate.place)}")
    # The bounds do not cover an end for which the model is derived again.
    has_own_ends = any(ends_at(tuning.space.model, {name: end}) for end in (interval.lower, interval.upper))
    if lower or has_own_ends:
        parts = [goal.found]
    else:
        parts = [f"the {goal.best} for {goal.where}, by bounds on the whole interval"]
    if best.kind is CellKind.END:
        parts.append("it is at an end")
    ties = [each for each in candidates if each.value.overlaps(best.value) and not each.cell.overlaps(best.cell)]
    finite_ties = [each for each in ties if each.value.is_finite()]
    if any(candidate.kind is CellKind.FLAT for candidate in (best, *ties)):
        parts.append(f"{goal.output} is the same for other {name}")
    elif finite_ties:
        parts.append(f"the value at {name} = {_short(finite_ties[0].place)} cannot be told from it")
    return "; ".join(parts)


def _solution(tuning: Tuning, best: CandidateCell, message: str) -> Solution:
    """The solution in the best cell: at an end, at a short decimal if the output is flat, or where its slope is 0."""
    goal = tuning.goal
    ((free, interval),) = goal.intervals.items()
    with working_precision(_BITS):
        end = next((x for x in (interval.lower, interval.upper) if best.cell.overlaps(ball_of(x))), None)
        is_at_the_end = end is not None and (best.kind in (CellKind.END, CellKind.UNRESOLVED))
    if is_at_the_end and not contains(free.domain, end):
        raise Unsettled(f"{goal.output} keeps improving towards an end of the domain of {free.name}, which is left out")
    if best.kind is CellKind.END:
        return tuning.solution_at([end], message)
    if best.kind is CellKind.FLAT:
        return tuning.solution_at([_plain_value_in(best.cell)], message)
    found = tuning.stationary_near([float(best.place)])
    if found.status is Status.SOLVED:
        with working_precision(_BITS):
            place = to_arb(found[free.name])
            # Newton's method must have stayed in the best cell, to within the digits of its result.
            if best.cell.overlaps(place + abs(place) * arb(0, arb(2) ** -bits_for(min(found.digits, 15)))):
                return found.with_remarks(message)
    reason = "its derivative is not shown to have a simple zero there"
    raise Unsettled(f"the {goal.best} found is near {free.name} = {_short(best.place)}, but {reason}")


def _plain_value_in(cell: arb) -> Expr:
    """The cell's midpoint, rounded to the fewest digits that keep it in the middle half of the cell."""
    with working_precision(_BITS):
        values = (exact_value(significant(to_mpf(cell), digits)) for digits in range(1, 100))
        return next(value for value in values if abs(ball_of(value) - cell.mid()) < cell.rad() / 2)


def _short(place: arb) -> str:
    return f"{float(place):.6g}"
