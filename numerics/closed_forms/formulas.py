"""A quantity, and a parameter's best value, with the other parameters as symbols."""

from collections.abc import Callable
from dataclasses import replace

import sympy as sp
from mpmath import mp
from sympy import Expr

from derive.calculus.signs import known_sign
from derive.closed_forms.expansion import fresh_names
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

_FEW_DIGITS = 6


def written_out(model: Model, quantity: str, term: Term, given: Point) -> Formula:
    """A quantity as a formula in the parameters that are not `given`. The `term` is the quantity as it was read."""
    return _or_undecided(Formula(model.name, quantity, given), lambda blank: _written_out(blank, model, term))


def best_value(model: Model, free: Variable, output: str, sign: int, given: Point) -> Formula:
    """The value of a parameter at which `sign` times the output is least, or else the equation for that value."""
    return _or_undecided(Formula(model.name, free.name, given), lambda blank: _best(blank, model, free, output, sign))


def _or_undecided(blank: Formula, derive: Callable[[Formula], Formula]) -> Formula:
    try:
        with interrupting(), listening(None):
            return derive(blank)
    except Unsettled as reason:
        return replace(blank, status=Status.UNDECIDED, message=str(reason))


def _at(model: Model, term: Term, given: Point) -> tuple[Model, Expr]:
    """The smallest model that holds at some values, and the quantity in it. Derivatives come before the values."""
    varied = {slope.args[1].value for slope in term.find("diff")}
    values = {p.symbol: given[p.name] for p in model.parameters if p.name in given}
    early = {name: value for name, value in given.items() if name not in varied}
    extended = reduce_by(model, holding_at(model, early))
    zeros = {u.name: sp.S.Zero for u in model.unknowns if u not in extended.unknowns}
    reduced = with_values(
        replace(extended, outputs={**zeros, **extended.outputs}), {x: v for x, v in values.items() if x.name in early}
    )
    if (quantity := put_in(quantity_in(reduced, term).formula, values)).has(sp.nan, sp.zoo):
        raise Unsettled("it is undefined at these values")
    return with_values(reduced, values), quantity


def _require_existence(model: Model, piece: Piece, quantity: str, given: Point) -> None:
    """A formula ignores kinks and domains, so the quantity must be seen to exist at ordinary values of the symbols."""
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
    values = {p.symbol: given[p.name] for p in piece.model.parameters if p.name in given}
    assumed = provisos(piece.model, values, model)
    return [f"this is for {text_prose(assumed)}"] if assumed else []


def _without_solution(blank: Formula, model: Model, piece: Piece) -> Formula:
    assert piece.phase is not None
    message = "; ".join([piece.phase.description, *_scope(model, piece, blank.parameters)])
    return replace(blank, status=Status.NO_SOLUTION, message=message)


def _written_out(blank: Formula, model: Model, term: Term) -> Formula:
    given = blank.parameters
    varied = {slope.args[1].value for slope in term.find("diff")}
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
    own = model_with_phases(model, blank.parameters)
    piece = piece_for(own, blank.parameters)
    if not piece.has_solution:
        return _without_solution(blank, model, piece)
    term = Term("diff", symbol(output), symbol(free.name))
    reduced, slope = _at(piece.system, term, blank.parameters)
    stationary, goal = stationary_factors(slope), f"{'least' if sign > 0 else 'greatest'} {output}"
    only = _only_in(piece) if _may_leave_its_phase(own, free) else []
    if slope == 0:
        raise Unsettled("; ".join([f"the derivative of {output} in {free.name} is 0 wherever it exists", *only]))
    candidates = [factor for factor in stationary.factors if not known_sign(factor)]
    if not candidates:
        remedy = "look at the domain's ends, and any kink or jump"
        raise Unsettled("; ".join([f"{output} is nowhere stationary in {free.name}", *only, remedy]))
    for factor, root in stationary.roots_in(free.symbol, {u.name: u.symbol for u in reduced.unknowns}).items():
        if turn := _turn_at(own, free, output, root, blank.parameters):
            if turn != sign:
                continue
            switches = reduced.outputs[output].atoms(*JUMPING)
            may_jump = own.typed.formulas or sp.Tuple(*switches).has(free.symbol)
            is_explicit = candidates == [factor] and not reduced.unknowns and not may_jump
            is_best = is_explicit and keeps_its_signs(slope, factor, free.symbol) and not only
            reason = (
                f"it gives the {goal}: the derivative vanishes nowhere else, and changes sign there"
                if is_best
                else f"it is stationary, and a local best where it was checked; it is not shown to give the {goal}"
            )
            gaps = (root - free.domain.start, free.domain.end - root)
            if not all(gap.has(sp.oo) or known_sign(gap) == 1 for gap in gaps):
                reason = f"where it lies in {to_text(free.domain)}, {reason}"
            reason = "; ".join(filter(None, (reason, *only, model.note, *_scope(model, piece, blank.parameters))))
            return replace(
                blank, equation=equation(free.symbol, root), is_explicit=True, is_best=is_best, message=reason
            )
    short = shortened(reduced, slope, fresh_names(set(known_names(model))))
    first, *where = Abbreviations(known_names(model)).applied(
        [equation(sp.S.Zero, sp.numer(short.formula)), *short.where]
    )
    reason = (
        f"no formula was found; this equation makes {output} stationary in {free.name}, which need not give the {goal}"
    )
    return replace(blank, equation=first, where=tuple(where), is_best=False, message="; ".join([reason, *only]))


def _only_in(piece: Piece) -> list[str]:
    """The remark that one phase's formulas say nothing of the others."""
    name = piece.phase_name or "regular"
    return [f"this is for the {name} phase alone, and optimize with a range searches the others too"]


def _may_leave_its_phase(model: Model, free: Variable) -> bool:
    """Whether another phase, whose outputs have other formulas, may hold somewhere along the parameter."""
    has_other_answers = bool(model.handovers) or any(phase.kind is PhaseKind.CLOSED_FORM for phase in model.phases)
    return bool(model.doubt) or (has_other_answers and sp.Tuple(*deciding_the_piece(model)).has(free.symbol))


def _turn_at(model: Model, free: Variable, output: str, root: Expr, given: Point) -> int:
    """At ordinary values of the symbols: 1 if the output has a local minimum at the root, -1 a maximum, and else 0."""
    for reference in reference_points([p for p in model.parameters if p.name not in (*given, free.name)]):
        point = {**given, **reference}
        best = put_in(root, {model.symbols[name]: value for name, value in point.items()})
        around = [best * (1 + sp.Rational(k, 10**12)) + sp.Rational(k, 10**12) * int(best == 0) for k in (-1, 0, 1)]
        if not best.has(sp.zoo, sp.nan) and all(contains(free.domain, value, strictly=True) for value in around):
            points = ({p.name: point.get(p.name, value) for p in model.parameters} for value in around)
            solutions = [solve_point(model, each, Request(40, needed=frozenset([output]))) for each in points]
            if all(solution.status is Status.SOLVED for solution in solutions):
                left, middle, right = (solution[output] for solution in solutions)
                return int(left > middle < right) - int(left < middle > right)
    return 0
