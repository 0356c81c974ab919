"""The `formula` command: a quantity, or a parameter's best value, as a formula in the parameters that have no value.

A quantity is a formula that the user writes in a model's names, such as `diff(mse, lambda)`. A best value is a zero of
an output's derivative. For example, the mse of ridge regression is least at lambda = sigma²/r².

A model may have different equations in different regions of its parameters, its phases. The values that are given
select one region, which with its equations and outputs is called a `Piece`. For example, lambda = 0+ and delta = 1/2
select the region where ridge regression interpolates. The formula is derived in symbols from that piece, and its
message says where it is valid.

Algebra alone does not show that a quantity exists, or that a stationary point is a minimum. Both are checked by solving
the model at reference points, which are ordinary values of the remaining parameters. An explicit formula is compared
with the model's own value at such a point before it is printed.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import sympy as sp
from flint import arb
from mpmath import mp
from sympy import Expr, Symbol

from derive.calculus.signs import known_sign
from derive.closed_forms.fresh_names import fresh_names
from derive.closed_forms.quantities import (
    known_names,
    quantity_in,
    shown,
    uses_boundary,
    with_quantities,
)
from derive.closed_forms.shortening import Outline, Short, in_unknowns, shortened
from derive.closed_forms.stationary import keeps_its_signs, keeps_one_sign, stationary_factors
from derive.formulas.integral import GaussianIntegral
from derive.formulas.lines import Abbreviations
from derive.formulas.printing import to_text
from derive.formulas.quick import length
from derive.formulas.special import JUMPING
from derive.formulas.trees import contains, put_in
from derive.model import Model, PhaseKind, Prose, Variable, equation
from derive.model.presentation import provisos
from derive.model.rewriting import deciding_the_piece, with_values
from derive.model.symmetry import holding_at, reduce_by
from derive.terms.precision import working_precision
from derive.terms.term import Term, symbol
from numerics.closed_forms.on_balls import value_on_balls
from numerics.closed_forms.reference import piece_for, reference_points
from numerics.closed_forms.regions import Region
from numerics.evaluators.evaluator import Request
from numerics.pieces.ends import model_with_phases
from numerics.pieces.point import solve_point
from numerics.pieces.select import Piece
from numerics.results.formula import Formula
from numerics.results.solution import Status
from numerics.results.statements import text_prose
from numerics.support.arguments import Point
from numerics.support.exact import ball_of, within_digits
from numerics.support.progress import listening
from numerics.support.time_limit import Unsettled, interrupting

# A formula is compared with the solver's value to so many digits, and is itself evaluated with so many bits.
_CHECKED_DIGITS = 8
_CHECKING_BITS = 256
# In operations: a derivative this long is not written out.
_LONGEST_SLOPE = 20_000
# A stationary point is compared with its neighbours at this relative distance. They differ from it by about its square,
# which the digits must resolve.
_NEIGHBOUR_STEP = sp.Rational(1, 10**12)
_NEIGHBOUR_DIGITS = 40


def written_out(model: Model, quantity: str, term: Term, region: Region) -> Formula:
    """A quantity as a formula in the parameters that have no value. The `term` is the quantity as it was read."""
    empty = Formula(model.name, quantity, region.given, ranges=region.ranges)
    return _or_undecided(empty, lambda blank: _written_out(blank, model, term))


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
    extended = replace(extended, outputs={**zeros, **extended.outputs}, requirements=())
    reduced = with_values(extended, {x: v for x, v in values.items() if x.name in early})
    quantity = put_in(quantity_in(reduced, term).formula, values)
    if quantity.has(sp.nan, sp.zoo):
        raise Unsettled("it is undefined at these values")
    if early != given:
        reduced = with_values(reduced, values)
    return reduced, quantity


def _outline(model: Model, reduced: Model, quantity: str, given: Point) -> Outline | None:
    """An output in the other outputs that were solved in closed form, as a class's error is in m, q and the bias."""
    formula = model.unsolved.get(quantity, sp.S.Zero)
    names = sorted(formula.free_symbols - {p.symbol for p in model.parameters}, key=str)
    if model.unknowns or not formula.args or any(model.unsolved.get(name.name) != name for name in names):
        return None
    values = {name: reduced.outputs[name.name] for name in names}
    if sp.Tuple(*values.values()).has(sp.oo, sp.nan):
        return None
    numbers = {name: value for name, value in values.items() if value.is_Atom}
    numbers |= {p.symbol: given[p.name] for p in model.parameters if p.name in given}
    formula = put_in(formula, numbers)
    return Outline(formula, {name: value for name, value in values.items() if formula.has(name)})


def _solved_at_reference(model: Model, piece: Piece, quantity: str, region: Region) -> tuple[Point, arb] | None:
    """A reference point in the piece's phase with the quantity's value there, if one is found.

    Raises `Unsettled` if solving does not confirm that the quantity exists, since a formula ignores kinks and domains.
    """
    own_phases = {None, *(phase.name for phase in piece.model.phases)}
    request = Request(_CHECKED_DIGITS, needed=frozenset([quantity]))
    reasons = []
    for reference in reference_points(region.free(model)):
        point = {p.name: {**region.given, **reference}[p.name] for p in model.parameters}
        solution = solve_point(with_quantities(model, (quantity,)), point, request)
        if solution.status is Status.UNDECIDED:
            reasons.append(solution.message)
        elif solution.status is Status.SOLVED and mp.isnan(solution[quantity]):
            reasons.append("it is undefined there, or not derived")
        elif solution.phase not in own_phases:
            reasons.append(f"the phase is {solution.phase}; give a range or more values for a formula in that phase")
        elif solution.status is Status.SOLVED:
            if solution.phase not in (None, piece.phase_name) or not mp.isfinite(solution[quantity]):
                return None
            return point, within_digits(solution[quantity], _CHECKED_DIGITS)
    if reasons:
        raise Unsettled(f"it is not shown to exist at these values: {reasons[0]}")
    return None


def _value_at(formula: Expr, point: Point, where: Sequence[sp.Eq] = ()) -> arb:
    """An explicit formula's value. Each equation in `where` defines a symbol by those of the later ones."""
    symbols = sp.Tuple(formula, *where).free_symbols
    values = {name: ball_of(point[name.name]) for name in symbols if name.name in point}
    for stated in reversed(where):
        values[stated.lhs] = value_on_balls(stated.rhs, values)
    return value_on_balls(formula, values)


def _checked(short: Short, long: Expr, known: tuple[Point, arb] | None, free: list[Variable]) -> Short:
    """The explicit `short` formula, if it has the model's own value at a reference point. Otherwise raise `Unsettled`.

    That value is `known` from the solver, or else is that of the `long` formula, which the model itself evaluates. If
    that has no value at any reference point, it is returned in place of the short one.
    """
    if short.formula == long and not short.where:
        return short
    # Shortening leaves integrals whole, so any numbers can stand for them in both formulas.
    integrals = sorted(long.atoms(GaussianIntegral), key=sp.default_sort_key)
    numbers = {integral: sp.Rational(1, 3 + place**2) for place, integral in enumerate(integrals)}
    with working_precision(_CHECKING_BITS):
        if known is None or integrals:
            values = ((point, _value_at(long.xreplace(numbers), point)) for point in reference_points(free))
            known = next((each for each in values if each[1].is_finite()), None)
        else:
            numbers = {}
        if known is None:
            return Short(long, (), is_explicit=True)
        point, expected = known
        gaps = [_value_at(short.formula.xreplace(numbers), point, short.where) - expected]
        gaps += [_value_at(stated.lhs - stated.rhs, point, short.where) for stated in short.roots.values()]
    if not all(gap.is_finite() and gap.contains(0) for gap in gaps):
        raise Unsettled("the formula that was derived does not match the model's own value")
    return short


def _region(piece: Piece, region: Region) -> Prose:
    """The remark on the phase, with the value of each of its thresholds that has a plain one."""
    if piece.phase is None:
        return ()
    remark: Prose = (f"this holds in the {piece.phase.name} phase, ", piece.phase.condition)
    for name in sorted((x for x in piece.phase.condition.free_symbols if x.name in piece.model.boundaries), key=str):
        value = region.threshold(piece.model, name.name, may_solve=False)
        if value is not None and value.is_Rational:
            remark += (", where ", equation(name, value))
            for place, condition in enumerate(region.strict_conditions(piece.model, name.name)):
                remark += (" and " if place else " for ", condition)
    return remark


def _assumed(model: Model, piece: Piece, region: Region) -> Prose:
    """The remark on the conditions that the derivation put on the parameters, which may be empty."""
    values = {p.symbol: region.given[p.name] for p in piece.model.parameters if p.name in region.given}
    ranged = {name: each for name, each in region.symbols(piece.model).items() if name.name in region.ranges}
    assumed = provisos(piece.model, values | ranged, model)
    return ("this is for ", *assumed) if assumed else ()


def _scope(model: Model, piece: Piece, region: Region) -> list[str]:
    """That remark as text, if there is one."""
    assumed = _assumed(model, piece, region)
    return [text_prose(assumed)] if assumed else []


def _without_solution(blank: Formula, model: Model, piece: Piece) -> Formula:
    assert piece.phase is not None
    scope = _scope(model, piece, Region(blank.parameters, blank.ranges))
    return replace(blank, status=Status.NO_SOLUTION, message="; ".join([piece.phase.description, *scope]))


def _written_out(blank: Formula, model: Model, term: Term) -> Formula:
    """The `blank` result, filled in with the quantity's short formula and with remarks on where it holds."""
    given = blank.parameters
    region = Region(given, blank.ranges)
    varied = _differentiated_in(term)
    own = model_with_phases(model, {name: value for name, value in given.items() if name not in varied})
    if missing := {name.value for name in term.symbols} - set(known_names(own)):
        raise Unsettled(f"the model has no {min(missing)} at these values")
    if uses_boundary(own, term):
        own = own.boundaries[term.value]
    piece = region.piece(own)
    if not piece.has_solution:
        return _without_solution(blank, model, piece)
    inside = region.within(piece)
    # Only the model that was asked for knows which quantities have no limit at 0+.
    asked = model if model.vanishing and not uses_boundary(model, term) else own
    known = _solved_at_reference(asked, piece, blank.quantity, inside) if given or region.ranges else None
    reduced, quantity = _at(piece.system, term, given)
    outline = _outline(piece.system, reduced, blank.quantity, given)
    short = _shortened_inside(inside, reduced, quantity, outline, set(known_names(model)))
    if short.is_explicit and quantity.has(*(unknown.symbol for unknown in reduced.unknowns)):
        known = known or _solved_at_reference(asked, piece, blank.quantity, inside)
        if known is None:
            short = in_unknowns(reduced, quantity)
    if short.is_explicit:
        short = _checked(short, quantity, known, inside.free(reduced))
    remarks = [(model.note,), _region(piece, region), _assumed(model, piece, region)]
    note = tuple(part for remark in remarks if remark and remark[0] for part in ("; ", *remark))[1:]
    stated = _stated(blank, shown(model, term), short, known_names(model))
    return replace(stated, is_explicit=short.is_explicit, message=text_prose(note), note=note)


def _shortened_inside(region: Region, model: Model, formula: Expr, outline: Outline | None, taken: set[str]) -> Short:
    """The shortest form, given the signs that the region's ranges imply, as that of 1 - δ in (0, 1)."""
    if formula.has(GaussianIntegral):
        return shortened(model, formula, fresh_names(taken), outline)
    narrowed = region.symbols(model)
    if outline is not None:
        values = {name: value.xreplace(narrowed) for name, value in outline.values.items()}
        outline = Outline(outline.formula.xreplace(narrowed), values)
    equations = {name: _with_symbols(stated, narrowed) for name, stated in model.equations.items()}
    short = shortened(replace(model, equations=equations), formula.xreplace(narrowed), fresh_names(taken), outline)
    if not short.is_explicit:
        return in_unknowns(model, formula)
    own = {stand_in: parameter for parameter, stand_in in narrowed.items()}
    where = tuple(_with_symbols(stated, own) for stated in short.where)
    roots = {name: _with_symbols(stated, own) for name, stated in short.roots.items()}
    return Short(short.formula.xreplace(own), where, is_explicit=True, roots=roots)


def _with_symbols(stated: sp.Eq, symbols: Mapping[Symbol, Symbol]) -> sp.Eq:
    return equation(stated.lhs.xreplace(symbols), stated.rhs.xreplace(symbols))


def _stated(blank: Formula, left: Expr, short: Short, taken: list[str]) -> Formula:
    """The result with the equation left = the short formula. A form that was searched for needs no further names."""
    equations = (equation(left, short.formula), *short.where)
    if not short.is_explicit or short.formula.has(GaussianIntegral):
        equations = Abbreviations(taken).applied(equations)
    return replace(blank, equation=equations[0], where=equations[1:], roots=short.roots)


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
    goal = f"least {output}" if sign > 0 else f"greatest {output}"
    one_phase = _only_in(piece) if _may_leave_its_phase(own, free) else []
    if slope == 0:
        raise Unsettled("; ".join([f"the derivative of {output} in {free.name} is 0 wherever it exists", *one_phase]))
    # A formula of the user's own may have a jump that SymPy's simplification hides.
    may_jump = bool(own.typed.formulas) or sp.Tuple(*reduced.outputs[output].atoms(*JUMPING)).has(free.symbol)
    is_one_formula = not (reduced.unknowns or may_jump or one_phase)
    has_one_phase = not own.phases or Region(given).phase(own, may_solve=False) is not None
    in_domains = slope.xreplace(Region(given).symbols(reduced)) if is_one_formula else slope
    if is_one_formula and has_one_phase and keeps_one_sign(in_domains):
        end, remark = _best_end(own, free, output, sign, slope, given)
        message = "; ".join(filter(None, (remark, model.note, *_scope(model, piece, Region(given)))))
        return replace(blank, equation=equation(free.symbol, end), is_explicit=True, is_best=True, message=message)
    stationary = stationary_factors(slope)
    candidates = [factor for factor in stationary.factors if not known_sign(factor)]
    if not candidates:
        remedy = "look at the domain's ends, and any kink or jump"
        raise Unsettled("; ".join([f"{output} is nowhere stationary in {free.name}", *one_phase, remedy]))
    for factor, root in stationary.roots_in(free.symbol, {u.name: u.symbol for u in reduced.unknowns}).items():
        if _turn_at(own, free, output, root, given) != sign:
            continue
        is_best = is_one_formula and candidates == [factor] and keeps_its_signs(slope, factor, free.symbol)
        remarks = (
            _remark_on_root(root, free, goal, is_best),
            *one_phase,
            model.note,
            *_scope(model, piece, Region(given)),
        )
        message = "; ".join(filter(None, remarks))
        return replace(blank, equation=equation(free.symbol, root), is_explicit=True, is_best=is_best, message=message)
    stated = _stationary_equation(blank, model, piece, reduced, term, slope)
    reason = (
        f"no formula was found; this equation makes {output} stationary in {free.name}, which need not give the {goal}"
    )
    return replace(stated, is_best=False, message="; ".join([reason, *one_phase]))


def _stationary_equation(
    blank: Formula, model: Model, piece: Piece, reduced: Model, term: Term, slope: Expr
) -> Formula:
    """The result with the equation slope = 0. A very long slope is left as the derivative of the output's formula."""
    region = Region(blank.parameters)
    taken = known_names(model)
    if slope.has(*(unknown.symbol for unknown in reduced.unknowns)):
        short = in_unknowns(reduced, slope)
        return _stated(blank, sp.S.Zero, short._replace(formula=sp.numer(short.formula)), taken)
    if reduced.unknowns or length(slope) < _LONGEST_SLOPE:
        short = _shortened_inside(region, reduced, slope, None, set(taken))
        short = _checked(short, slope, None, region.free(reduced))
        return _stated(blank, sp.S.Zero, short._replace(formula=sp.numer(short.formula)), taken)
    output = term.args[0]
    formula = reduced.outputs[output.value]
    outline = _outline(piece.system, reduced, output.value, region.given)
    short = _shortened_inside(region, reduced, formula, outline, set(taken))
    short = _checked(short, formula, None, region.free(reduced))
    stated = _stated(blank, shown(model, output), short, taken)
    return replace(stated, equation=equation(sp.S.Zero, shown(model, term)), where=(stated.equation, *stated.where))


def _best_end(model: Model, free: Variable, output: str, sign: int, slope: Expr, given: Point) -> tuple[Expr, str]:
    """The better end of the domain for an output whose slope keeps one sign, and the remark that says so."""
    with working_precision(_CHECKING_BITS):
        value = _value_at(slope, next(reference_points(Region(given).free(model))))
    if not value.is_finite() or value.contains(0):
        raise Unsettled(f"the derivative of {output} in {free.name} has no value where it was checked")
    end = free.domain.start if sign * value > 0 else free.domain.end
    trend = "rises" if value > 0 else "falls"
    best = "least" if sign > 0 else "greatest"
    return end, f"{output} {trend} all the way as {free.name} grows, so it is {best} in the limit at this end"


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
