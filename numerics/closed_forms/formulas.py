"""The `formula` command: a quantity, or a parameter's best value, as a formula in the parameters that have no value.

A quantity is a formula that the user writes in a model's names, such as `diff(mse, lambda)`. A best value is a zero of
an output's derivative. For example, the mse of ridge regression is least at lambda = sigma²/r².

A model may have different equations in different regions of its parameters, its phases. The values that are given
select one region, which with its equations and outputs is called a `Piece`. For example, lambda = 0+ and delta = 1/2
select the region where ridge regression interpolates. The formula is derived in symbols from that piece, and its
message says where it is valid.

Algebra alone does not show that a quantity exists, or that a stationary point is a minimum. Both are checked by solving
the model at reference points, which are ordinary values of the remaining parameters.
"""

from collections.abc import Callable
from dataclasses import replace

import sympy as sp
from mpmath import mp
from sympy import Expr

from derive.calculus.signs import known_sign
from derive.closed_forms.fresh_names import fresh_names
from derive.closed_forms.quantities import (
    known_names,
    quantity_in,
    shown,
    uses_boundary,
    with_quantities,
)
from derive.closed_forms.shortening import keeps_its_signs, shortened, stationary_factors
from derive.formulas.lines import Abbreviations
from derive.formulas.printing import to_text
from derive.formulas.special import JUMPING
from derive.formulas.trees import contains, put_in
from derive.model import Model, PhaseKind, Variable, equation
from derive.model.presentation import provisos
from derive.model.rewriting import deciding_the_piece, with_values
from derive.model.symmetry import holding_at, reduce_by
from derive.terms.term import Term, symbol
from numerics.closed_forms.reference import piece_for, reference_points
from numerics.evaluators.evaluator import Request
from numerics.pieces.ends import model_with_phases
from numerics.pieces.point import solve_point
from numerics.pieces.select import Piece
from numerics.results.formula import Formula
from numerics.results.solution import Status
from numerics.results.statements import text_prose
from numerics.support.arguments import Point
from numerics.support.progress import listening
from numerics.support.time_limit import Unsettled, interrupting

# Enough to see that a quantity exists.
_FEW_DIGITS = 6
# A stationary point is compared with its neighbours at this relative distance. They differ from it by about its square,
# which the digits must resolve.
_NEIGHBOUR_STEP = sp.Rational(1, 10**12)
_NEIGHBOUR_DIGITS = 40


def written_out(model: Model, quantity: str, term: Term, given: Point) -> Formula:
    """A quantity as a formula in the parameters that are not `given`. The `term` is the quantity as it was read."""
    return _or_undecided(Formula(model.name, quantity, given), lambda blank: _written_out(blank, model, term))


def best_value(model: Model, free: Variable, output: str, sign: int, given: Point) -> Formula:
    """The value of a parameter at which `sign` times the output is least, or else the equation for that value."""
    return _or_undecided(Formula(model.name, free.name, given), lambda blank: _best(blank, model, free, output, sign))


def _or_undecided(blank: Formula, derive: Callable[[Formula], Formula]) -> Formula:
    """The `blank` result as `derive` fills it in. If that fails or times out, the result is undecided and says why."""
    try:
        with interrupting(), listening(None):
            return derive(blank)
    except Unsettled as reason:
        return replace(blank, status=Status.UNDECIDED, message=str(reason))


def _differentiated_in(term: Term) -> set[str]:
    """The names of the parameters in which a quantity takes derivatives."""
    return {parameter.value for _, parameter in (slope.args for slope in term.find("diff"))}


def _at(model: Model, term: Term, given: Point) -> tuple[Model, Expr]:
    """The smallest model that holds at the `given` values, and the quantity in it.

    A parameter in which the quantity is differentiated gets its value only after the derivative is taken.
    """
    varied = _differentiated_in(term)
    values = {p.symbol: given[p.name] for p in model.parameters if p.name in given}
    early = {name: value for name, value in given.items() if name not in varied}
    extended = reduce_by(model, holding_at(model, early))
    zeros = {u.name: sp.S.Zero for u in model.unknowns if u not in extended.unknowns}
    reduced = with_values(
        replace(extended, outputs={**zeros, **extended.outputs}), {x: v for x, v in values.items() if x.name in early}
    )
    quantity = put_in(quantity_in(reduced, term).formula, values)
    if quantity.has(sp.nan, sp.zoo):
        raise Unsettled("it is undefined at these values")
    return with_values(reduced, values), quantity


def _require_existence(model: Model, piece: Piece, quantity: str, given: Point) -> None:
    """Raise `Unsettled` if solving at the reference points does not confirm that the quantity exists in this piece.

    The check is needed because a formula ignores kinks and domains.
    """
    own_phases = {None, *(phase.name for phase in piece.model.phases)}
    request = Request(_FEW_DIGITS, needed=frozenset([quantity]))
    reasons = []
    for reference in reference_points([p for p in model.parameters if p.name not in given]):
        point = {p.name: {**given, **reference}[p.name] for p in model.parameters}
        solution = solve_point(with_quantities(model, (quantity,)), point, request)
        if solution.status is Status.UNDECIDED:
            reasons.append(solution.message)
        elif solution.status is Status.SOLVED and mp.isnan(solution[quantity]):
            reasons.append("it is undefined there, or not derived")
        elif solution.phase not in own_phases:
            reasons.append(f"the phase is {solution.phase}; give every parameter a value for a formula in that phase")
        elif solution.status is Status.SOLVED:
            return
    if reasons:
        raise Unsettled(f"it is not shown to exist at these values: {reasons[0]}")


def _region(piece: Piece) -> str:
    if piece.phase is None:
        return ""
    return f"this holds in the {piece.phase.name} phase, {to_text(piece.phase.condition)}"


def _scope(model: Model, piece: Piece, given: Point) -> list[str]:
    """A remark on the conditions that the derivation put on the parameters, if there are any."""
    values = {p.symbol: given[p.name] for p in piece.model.parameters if p.name in given}
    assumed = provisos(piece.model, values, model)
    return [f"this is for {text_prose(assumed)}"] if assumed else []


def _without_solution(blank: Formula, model: Model, piece: Piece) -> Formula:
    assert piece.phase is not None
    message = "; ".join([piece.phase.description, *_scope(model, piece, blank.parameters)])
    return replace(blank, status=Status.NO_SOLUTION, message=message)


def _written_out(blank: Formula, model: Model, term: Term) -> Formula:
    """The `blank` result, filled in with the quantity's short formula and with remarks on where it holds."""
    given = blank.parameters
    varied = _differentiated_in(term)
    own = model_with_phases(model, {name: value for name, value in given.items() if name not in varied})
    if missing := {name.value for name in term.symbols} - set(known_names(own)):
        raise Unsettled(f"the model has no {min(missing)} at these values")
    if uses_boundary(own, term):
        own = own.boundaries[term.value]
    piece = piece_for(own, given)
    if not piece.has_solution:
        return _without_solution(blank, model, piece)
    if given:
        # Only the model that was asked for knows which quantities have no limit at 0+.
        asked = model if model.vanishing and not uses_boundary(model, term) else own
        _require_existence(asked, piece, blank.quantity, given)
    reduced, quantity = _at(piece.system, term, given)
    short = shortened(reduced, quantity, fresh_names(set(known_names(model))))
    first, *where = Abbreviations(known_names(model)).applied(
        [equation(shown(model, term), short.formula), *short.where]
    )
    note = "; ".join(filter(None, (model.note, _region(piece), *_scope(model, piece, given))))
    return replace(blank, equation=first, where=tuple(where), is_explicit=short.is_explicit, message=note)


def _best(blank: Formula, model: Model, free: Variable, output: str, sign: int) -> Formula:
    """The `blank` result, filled in with a zero of the output's derivative, or with the equation for that zero.

    A zero counts as the best value only if it is a local best at a reference point, the derivative has no other zero
    and keeps its pattern of signs for all parameters, the output cannot jump, and no other phase can be reached.
    """
    given = blank.parameters
    own = model_with_phases(model, given)
    piece = piece_for(own, given)
    if not piece.has_solution:
        return _without_solution(blank, model, piece)
    term = Term("diff", symbol(output), symbol(free.name))
    reduced, slope = _at(piece.system, term, given)
    stationary = stationary_factors(slope)
    goal = f"least {output}" if sign > 0 else f"greatest {output}"
    one_phase = _only_in(piece) if _may_leave_its_phase(own, free) else []
    if slope == 0:
        raise Unsettled("; ".join([f"the derivative of {output} in {free.name} is 0 wherever it exists", *one_phase]))
    candidates = [factor for factor in stationary.factors if not known_sign(factor)]
    if not candidates:
        remedy = "look at the domain's ends, and any kink or jump"
        raise Unsettled("; ".join([f"{output} is nowhere stationary in {free.name}", *one_phase, remedy]))
    for factor, root in stationary.roots_in(free.symbol, {u.name: u.symbol for u in reduced.unknowns}).items():
        if _turn_at(own, free, output, root, given) != sign:
            continue
        switches = reduced.outputs[output].atoms(*JUMPING)
        # A formula of the user's own may have a jump that SymPy's simplification hides.
        may_jump = own.typed.formulas or sp.Tuple(*switches).has(free.symbol)
        is_only_turn = candidates == [factor] and not reduced.unknowns and not may_jump
        is_best = is_only_turn and keeps_its_signs(slope, factor, free.symbol) and not one_phase
        remarks = (_remark_on_root(root, free, goal, is_best), *one_phase, model.note, *_scope(model, piece, given))
        message = "; ".join(filter(None, remarks))
        return replace(blank, equation=equation(free.symbol, root), is_explicit=True, is_best=is_best, message=message)
    short = shortened(reduced, slope, fresh_names(set(known_names(model))))
    first, *where = Abbreviations(known_names(model)).applied(
        [equation(sp.S.Zero, sp.numer(short.formula)), *short.where]
    )
    reason = (
        f"no formula was found; this equation makes {output} stationary in {free.name}, which need not give the {goal}"
    )
    return replace(blank, equation=first, where=tuple(where), is_best=False, message="; ".join([reason, *one_phase]))


def _remark_on_root(root: Expr, free: Variable, goal: str, is_best: bool) -> str:
    """The remark on how much is shown of a stationary point: that it is the best value, or only a local best."""
    if is_best:
        remark = f"it gives the {goal}: the derivative vanishes nowhere else, and changes sign there"
    else:
        remark = f"it is stationary, and a local best where it was checked; it is not shown to give the {goal}"
    gaps = (root - free.domain.start, free.domain.end - root)
    is_in_domain = all(gap.has(sp.oo) or known_sign(gap) == 1 for gap in gaps)
    if is_in_domain:
        return remark
    return f"where it lies in {to_text(free.domain)}, {remark}"


def _only_in(piece: Piece) -> list[str]:
    """The remark that one phase's formulas say nothing of the others."""
    name = piece.phase_name or "regular"
    return [f"this is for the {name} phase alone, and optimize with a range searches the others too"]


def _may_leave_its_phase(model: Model, free: Variable) -> bool:
    """Whether another phase, whose outputs have other formulas, may hold somewhere along the parameter.

    That is assumed if the model has a `doubt`, which says that its list of phases may be incomplete. Otherwise it needs
    a region with other formulas (a closed-form phase, or a second system in `handovers`), and a parameter that helps to
    decide the region.
    """
    has_other_answers = bool(model.handovers) or any(phase.kind is PhaseKind.CLOSED_FORM for phase in model.phases)
    return bool(model.doubt) or (has_other_answers and sp.Tuple(*deciding_the_piece(model)).has(free.symbol))


def _turn_at(model: Model, free: Variable, output: str, root: Expr, given: Point) -> int:
    """1 if the output has a local minimum at the root, -1 if a maximum, and else 0, as seen at a reference point."""
    request = Request(_NEIGHBOUR_DIGITS, needed=frozenset([output]))
    for reference in reference_points([p for p in model.parameters if p.name not in (*given, free.name)]):
        point = {**given, **reference}
        best = put_in(root, {model.symbols[name]: value for name, value in point.items()})
        if best.has(sp.zoo, sp.nan):
            continue
        if best == 0:
            around = [k * _NEIGHBOUR_STEP for k in (-1, 0, 1)]
        else:
            around = [best * (1 + k * _NEIGHBOUR_STEP) for k in (-1, 0, 1)]
        if not all(contains(free.domain, value, strictly=True) for value in around):
            continue
        points = ({p.name: point.get(p.name, value) for p in model.parameters} for value in around)
        solutions = [solve_point(model, each, request) for each in points]
        if all(solution.status is Status.SOLVED for solution in solutions):
            left, middle, right = (solution[output] for solution in solutions)
            if left > middle < right:
                return 1
            if left < middle > right:
                return -1
            return 0
    return 0
