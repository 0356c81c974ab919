"""`formula` and `best_formula`: a quantity, and a parameter's best value, with the other parameters as symbols."""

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
    read_quantity,
    shown,
    uses_boundary,
    with_quantities,
)
from derive.closed_forms.shortening import keeps_its_signs, shortened, stationary_factors
from derive.errors import InputError, unknown_name
from derive.formulas.lines import Abbreviations
from derive.formulas.printing import to_text
from derive.formulas.special import JUMPING
from derive.formulas.spelling import matching
from derive.formulas.trees import contains, put_in
from derive.model import Model, Phase, PhaseKind, Variable, equation
from derive.model.presentation import provisos
from derive.model.rewriting import with_values
from derive.model.symmetry import holding_at, reduce_by
from derive.terms.term import Term, symbol
from numerics.results.formula import Formula
from numerics.results.solution import Status
from numerics.results.statements import text_prose
from numerics.solvers.point import holding_model, model_with_phases
from numerics.support.arguments import DEFAULT_DIGITS, Parameters, Point, require_equations
from numerics.support.progress import listening
from numerics.support.time_limit import Unsettled, interrupting
from numerics.support.workers import running, shielded
from numerics.workflows.freed import in_phase
from numerics.workflows.places import deciding_formulas
from numerics.workflows.points import derived_in_time, solve_point
from numerics.workflows.reference import given_values, reference_points, settled_phase

_FEW_DIGITS = 6


@shielded
def formula(
    model: Model | str, quantity: str, parameters: Parameters | None = None, *, timeout: float | None = None
) -> Formula:
    """Write a quantity as a short formula. It is explicit where the model can be solved outright.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        quantity: An output, an unknown, a boundary, or a formula in the first two such as "diff(mse, lambda)".
        parameters: Values for any of the parameters. Every other stays a symbol, even if it has a default.
        timeout: Seconds after which to give up as undecided.

    Returns:
        A `Formula`, for the phase in which the model's equations hold.

    Raises:
        InputError: A name or a value is not usable.

    >>> formula("ridge-regression", "mse", {"lambda": 0, "delta": 3}).formula
    sigma**2/2
    """
    with running(timeout):
        model = require_equations(derived_in_time(model, DEFAULT_DIGITS), "a formula")
        given, term = (
            given_values(model, parameters, with_defaults=False),
            read_quantity(quantity := matching(quantity, known_names(model)), known_names(model)),
        )
        if uses_boundary(model, term) and term.args:
            raise InputError("a boundary has equations of its own; ask for it alone")
        return _or_undecided(Formula(model.name, quantity, given), lambda blank: _written_out(blank, model, term))


def _or_undecided(blank: Formula, derive: Callable[[Formula], Formula]) -> Formula:
    try:
        with interrupting(), listening(None):
            return derive(blank)
    except Unsettled as reason:
        return replace(blank, status=Status.UNDECIDED, message=str(reason))


def _at(model: Model, term: Term, given: Point) -> tuple[Model, Expr]:
    """The smallest model that holds at some values, and the quantity in it. Derivatives come before the values."""
    model, varied = holding_model(model, given), {slope.args[1].value for slope in term.find("diff")}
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


def _require_existence(model: Model, quantity: str, given: Point) -> None:
    """A formula ignores kinks and domains, so the quantity must be seen to exist at ordinary values of the symbols."""
    reasons = []
    for reference in reference_points([p for p in model.parameters if p.name not in given]):
        point = {p.name: {**given, **reference}[p.name] for p in model.parameters}
        solution = solve_point(with_quantities(model, (quantity,)), point, _FEW_DIGITS, certify=False)
        if solution.status is Status.UNDECIDED:
            reasons.append(solution.message)
        elif solution.status is Status.SOLVED and mp.isnan(solution[quantity]):
            reasons.append("it is undefined there, or not derived")
        elif solution.phase == "interpolating":
            reasons.append("the fit interpolates, and only the regular phase has a formula")
        elif solution.status is Status.SOLVED:
            return
    if reasons:
        raise Unsettled(f"it is not shown to exist at these values: {reasons[0]}")


def _scope(model: Model, given: Point) -> list[str]:
    assumed = provisos(model, {p.symbol: given[p.name] for p in model.parameters if p.name in given})
    return [f"this is for {text_prose(assumed)}"] if assumed else []


def _without_solution(blank: Formula, model: Model, phase: Phase) -> Formula:
    message = "; ".join([phase.description, *_scope(model, blank.parameters)])
    return replace(blank, status=Status.NO_SOLUTION, message=message)


def _written_out(blank: Formula, model: Model, term: Term) -> Formula:
    varied = {slope.args[1].value for slope in term.find("diff")}
    model = model_with_phases(model, {name: value for name, value in blank.parameters.items() if name not in varied})
    if missing := {name.value for name in term.symbols} - set(known_names(model)):
        raise Unsettled(f"the model has no {min(missing)} at these values")
    if uses_boundary(model, term):
        model = model.boundaries[term.value]
    holding = holding_model(model, blank.parameters)
    phase = settled_phase(model, blank.parameters) or holding.main_phase
    if phase is not None and phase.kind is PhaseKind.NO_SOLUTION:
        return _without_solution(blank, holding, phase)
    if blank.parameters:
        _require_existence(model, blank.quantity, blank.parameters)
    reduced, quantity = _at(in_phase(holding, phase), term, blank.parameters)
    short = shortened(reduced, quantity, fresh_names(set(known_names(model))))
    first, *where = Abbreviations(known_names(model)).applied(
        [equation(shown(model, term), short.formula), *short.where]
    )
    notes = [] if phase is None else [f"this holds in the {phase.name} phase, {to_text(phase.condition)}"]
    note = "; ".join(notes + _scope(holding, blank.parameters))
    return replace(blank, equation=first, where=tuple(where), is_explicit=short.is_explicit, message=note)


@shielded
def best_formula(
    model: Model | str,
    name: str,
    parameters: Parameters | None = None,
    *,
    minimize: str | None = None,
    maximize: str | None = None,
    timeout: float | None = None,
) -> Formula:
    """Derive a parameter's best value as a formula, or else the equation that defines it.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        name: The parameter to tune.
        parameters: Values for any of the others. Every other stays a symbol, even if it has a default.
        minimize: The output to make least.
        maximize: The output to make greatest instead.
        timeout: Seconds after which to give up as undecided.

    Returns:
        A `Formula`, whose `is_best` says whether the value is shown to be the best or only stationary.

    Raises:
        InputError: There is not exactly one goal, or a name or a value is not usable.

    >>> best_formula("ridge-regression", "lambda", minimize="mse").formula
    sigma**2/r**2
    """
    if (minimize is None) == (maximize is None):
        raise InputError("say which output to minimize or to maximize; give exactly one of the two")
    with running(timeout):
        model = require_equations(derived_in_time(model, DEFAULT_DIGITS), "a formula")
        output = matching(minimize or maximize, model.outputs)
        given, known = given_values(model, parameters, with_defaults=False), {p.name: p for p in model.parameters}
        if output not in model.outputs:
            raise unknown_name(f"output of {model.name}", output, model.outputs)
        if (name := matching(name, known)) not in known:
            raise unknown_name("parameter", name, known)
        if name in given or known[name].integer:
            raise InputError(f"{name} must vary continuously; give it no value, or choose another parameter")
        sign = 1 if maximize is None else -1
        return _or_undecided(
            Formula(model.name, name, given), lambda blank: _best(blank, model, known[name], output, sign)
        )


def _best(blank: Formula, model: Model, free: Variable, output: str, sign: int) -> Formula:
    model = model_with_phases(model, blank.parameters)
    holding, phase = holding_model(model, blank.parameters), settled_phase(model, blank.parameters)
    if phase is not None and phase.kind is PhaseKind.NO_SOLUTION:
        return _without_solution(blank, holding, phase)
    term = Term("diff", symbol(output), symbol(free.name))
    reduced, slope = _at(in_phase(holding, phase), term, blank.parameters)
    stationary, goal = stationary_factors(slope), f"{'least' if sign > 0 else 'greatest'} {output}"
    if slope == 0:
        raise Unsettled(f"the derivative of {output} in {free.name} is 0 wherever it exists")
    candidates = [factor for factor in stationary.factors if not known_sign(factor)]
    if not candidates:
        raise Unsettled(
            f"{output} is nowhere stationary in {free.name}; look at the domain's ends, and any kink or jump"
        )
    for factor, root in stationary.roots_in(free.symbol, {u.name: u.symbol for u in reduced.unknowns}).items():
        if turn := _turn_at(model, free, output, root, blank.parameters):
            if turn != sign:
                continue
            switches = reduced.outputs[output].atoms(*JUMPING)
            may_jump = model.typed.formulas or sp.Tuple(*switches).has(free.symbol)
            is_explicit = candidates == [factor] and not reduced.unknowns and not may_jump
            is_best = (
                is_explicit and keeps_its_signs(slope, factor, free.symbol) and not _may_leave_its_phase(holding, free)
            )
            reason = (
                f"it gives the {goal}: the derivative vanishes nowhere else, and changes sign there"
                if is_best
                else f"it is stationary, and a local best where it was checked; it is not shown to give the {goal}"
            )
            gaps = (root - free.domain.start, free.domain.end - root)
            if not all(gap.has(sp.oo) or known_sign(gap) == 1 for gap in gaps):
                reason = f"where it lies in {to_text(free.domain)}, {reason}"
            reason = "; ".join([reason, *_scope(holding, blank.parameters)])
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
    return replace(blank, equation=first, where=tuple(where), is_best=False, message=reason)


def _may_leave_its_phase(model: Model, free: Variable) -> bool:
    """Whether another phase, whose outputs have other formulas, may hold somewhere along the parameter."""
    has_other_answers = any(phase.kind is PhaseKind.CLOSED_FORM for phase in model.phases)
    return bool(model.doubt) or (has_other_answers and sp.Tuple(*deciding_formulas(model)).has(free.symbol))


def _turn_at(model: Model, free: Variable, output: str, root: Expr, given: Point) -> int:
    """At ordinary values of the symbols: 1 if the output has a local minimum at the root, -1 a maximum, and else 0."""
    for reference in reference_points([p for p in model.parameters if p.name not in (*given, free.name)]):
        point = {**given, **reference}
        best = put_in(root, {model.symbols[name]: value for name, value in point.items()})
        around = [best * (1 + sp.Rational(k, 10**12)) + sp.Rational(k, 10**12) * int(best == 0) for k in (-1, 0, 1)]
        if not best.has(sp.zoo, sp.nan) and all(contains(free.domain, value, strictly=True) for value in around):
            points = ({p.name: point.get(p.name, value) for p in model.parameters} for value in around)
            solutions = [solve_point(model, each, 40, certify=False) for each in points]
            if all(solution.status is Status.SOLVED for solution in solutions):
                left, middle, right = (solution[output] for solution in solutions)
                return int(left > middle < right) - int(left < middle > right)
    return 0
