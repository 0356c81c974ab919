"""The `expand` command: the leading terms of an output as a parameter nears a point.

A model's output, such as a test error, is a formula in parameters and in unknowns that solve a system of equations. Its
asymptotic series shows how it behaves in an extreme regime. Matching coefficients in the equations needs the power with
which each unknown starts, so those powers are found numerically:

1. Solve the model at three distances ε ever closer to the point (`NearbySolutions`).
2. Read off each unknown's leading order, limit + c·ε^power (`shape_of`).
3. Derive the output's terms in symbols from the equations (`Expansion`).
4. Check that the remainder, the output less the terms, falls faster than the last term.

For example, the soft-margin SVM's error at mu = tau = 1 is 0.158655 + 0.317476/delta + ... as delta → ∞, and ε is then
1/delta. If an unknown grows like a logarithm, the series goes in powers of 1/log(1/ε) instead (`logarithmic_terms`).

Parameters with no value stay symbols in the terms, and get ordinary reference values for the numerical steps. An output
is explicit if it has no unknown and no integral. "Flat" means smaller than every power of ε. A phase is a region of the
parameters with its own equations or formulas, and the point may be a boundary between two, given by its name as a
symbol. Numbers are Arb's balls (a midpoint with an error bound), but nothing here is a proof.
"""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise

import sympy as sp
from flint import arb
from mpmath import mpf
from sympy import Expr, Symbol

from derive.closed_forms.expander import LOGARITHM, NeedsFinerSteps, log_by_factors
from derive.closed_forms.expansion import Approach, Constants, Expansion, LeadingOrder, SeriesTerm
from derive.closed_forms.series import BeyondPowers, NoSeries
from derive.formulas.integral import dimension_of
from derive.formulas.trees import put_in
from derive.model import Model
from derive.model.rewriting import in_phase, with_values
from derive.model.symmetry import holding_at, reduce_by
from derive.terms.precision import bits_for, working_precision
from numerics.closed_forms.explicit_series import check_explicit
from numerics.closed_forms.logarithmic_series import logarithmic_terms
from numerics.closed_forms.nearby import ExpansionRequest, NearbySolutions, NoSolutionNearby, nearby_solutions
from numerics.closed_forms.on_balls import value_on_balls
from numerics.closed_forms.probing import Drifting, OddPower, is_a_power, is_flat, shape_of
from numerics.closed_forms.regime import regime_of
from numerics.evaluators.evaluator import Request
from numerics.pieces.point import solve_point
from numerics.results.expansion import Constant, Expanded, ExpandedTerm, balanced
from numerics.results.solution import Status
from numerics.support.exact import ball_of
from numerics.support.time_limit import OutOfTime, Unsettled, interrupting

# A series goes in powers of ε^(1/steps), with at most so many steps.
_FINEST_STEPS = 12
# The search for a term ends once so many powers in a row have the coefficient 0. Each costs far more in a model with
# unknowns.
_PATIENCE_IF_EXPLICIT = 24
_PATIENCE_WITH_UNKNOWNS = 3
# A coefficient of an explicit output counts as 0 only if it cancels to so many bits.
_EXPLICIT_BITS = 4096
_LOGARITHMIC_BITS = 2048
_SPARE_BITS = 64
# Tuned tolerances for the ratio remainder / last term, the "share". It is known well enough if its error is below
# _RESOLVED_SHARE. It must fall as ε does, unless it is below _NEGLIGIBLE_SHARE already. At the closest distance it must
# be below _LARGEST_SHARE.
_RESOLVED_SHARE = 1e-3
_NEGLIGIBLE_SHARE = 1e-12
_LARGEST_SHARE = 0.05
_CHECKED = "checked against solutions close to the point, and not proved"


def expanded(question: ExpansionRequest, digits: int) -> Expanded:
    """The series, or the reason for which there is none."""
    model = question.model
    blank = Expanded(
        model.name, question.output, question.free.symbol, question.point, question.side, question.given, digits
    )
    blank = replace(blank, output_latex=model.latex_of(question.output))
    try:
        with interrupting():
            result = _answered_close_enough(blank, nearby_solutions(question))
    except NoSolutionNearby as reason:
        return replace(blank, status=Status.NO_SOLUTION, message=str(reason))
    except (Unsettled, NoSeries) as reason:
        return replace(blank, status=Status.UNDECIDED, message=str(reason))
    return replace(result, message="; ".join(filter(None, (model.note, result.message))))


def _answered_close_enough(result: Expanded, nearby: NearbySolutions) -> Expanded:
    """The series, with a second try much closer to the point if no power fits the solutions.

    `Drifting` says that the fitted exponent changes with the distance, as it does for a logarithm or an oscillation.
    A large later term has the same effect from afar, but not from closer by.
    """
    try:
        return _answered(result, nearby)
    except Drifting:
        if (in_logarithms := _in_logarithms(result, nearby)) is not None:
            return in_logarithms
        closer = replace(nearby, depth=2)
    try:
        closer.values(nearby.question.output)
    except OutOfTime:
        raise
    except Unsettled:
        raise Unsettled(
            "no power fits the solutions: there may be a logarithm or a wave, or they are too far from the point"
        ) from None
    return _answered(result, closer)


def _with_given_values(nearby: NearbySolutions) -> tuple[Model, dict[Symbol, Expr]]:
    """The smallest model that holds near the point, and the reference values of the parameters that stay symbols."""
    given = nearby.question.given
    base = in_phase(nearby.model, nearby.phase)
    model = with_values(reduce_by(base, holding_at(base, given)), {base.symbols[name]: given[name] for name in given})
    return model, {base.symbols[name]: value for name, value in nearby.reference.items()}


def _answered(result: Expanded, nearby: NearbySolutions) -> Expanded:
    """The blank `result`, filled in with the terms that are derived from these solutions and checked against them."""
    question = nearby.question
    model, reference = _with_given_values(nearby)
    output = model.outputs[question.output]
    is_explicit = not dimension_of(output) and not output.has(*(unknown.symbol for unknown in model.unknowns))
    if is_explicit:
        model = replace(model, unknowns=(), equations={}, explicit=())
    shapes = _leading_orders(model, nearby, is_explicit)
    approach = _approach(nearby)
    is_exact = is_explicit and not question.point.is_Symbol
    with working_precision(_EXPLICIT_BITS if is_explicit else nearby.bits):
        expansion, factor, terms = _derived(model, nearby, shapes, reference, is_exact and question.may_factor)
        if is_exact:
            check_explicit(put_in(output / factor, reference), approach, terms, reference)
            remark = _on_the_rest(question, terms, expansion.has_ended)
        else:
            remark = _checked(terms, nearby)
        constants = expansion.with_constants([term.coefficient for term in terms])
    if factor != 1:
        remark = f"the terms share an exponential factor, so {question.output} is flat or outgrows every power; "
    # Only a model of approximation bounds has an `origin`.
    if nearby.model.origin is not None:
        remark += "an error or a risk here stands for its bound; "
    numbers = {} if nearby.reference or factor != 1 else _numbers(constants, result.digits)
    # At infinity the terms are shown in the parameter, which is 1/ε.
    flip = -1 if question.point.is_infinite else 1
    # A boundary keeps its name in the logarithms, even where its value is a whole number.
    written = approach._replace(point=question.point).with_logarithm
    return replace(
        result,
        terms=tuple(
            ExpandedTerm(flip * term.power, written(formula) * factor, numbers.get(f"term {k}"))
            for k, (term, formula) in enumerate(zip(terms, constants.coefficients, strict=True))
        ),
        where=_definitions(constants, numbers, written),
        conditions=regime_of(nearby, expansion.provisos(set(reference))),
        message=remark + _CHECKED,
    )


def _in_logarithms(result: Expanded, nearby: NearbySolutions) -> Expanded | None:
    """The blank `result`, filled in with a series in 1/log(1/ε) if one is found."""
    question = nearby.question
    if question.point.is_Symbol:
        return None
    model, reference = _with_given_values(nearby)
    approach = _approach(nearby)
    with working_precision(_LOGARITHMIC_BITS):
        found = logarithmic_terms(model, nearby, approach, reference)
        if found is None:
            return None
        inversion, terms = found
        constants = inversion.expansion.with_constants([term.coefficient for term in terms])
    depth = sp.log(1 / approach.distance)

    def written(formula: Expr) -> Expr:
        of_numbers = {call: log_by_factors(call.args[0]) for call in formula.atoms(sp.log) if call.is_number}
        return formula.xreplace(of_numbers | {LOGARITHM: sp.log(depth)})

    power = Fraction(inversion.power.p, inversion.power.q) * (-1 if question.point.is_infinite else 1)
    pairs = zip(terms, constants.coefficients, strict=True)
    remark = "" if len(terms) == question.terms else "no further power of the logarithm was found; "
    return replace(
        result,
        terms=tuple(ExpandedTerm(power, written(x) / depth ** sp.Rational(term.power), None) for term, x in pairs),
        where=_definitions(constants, {}, written),
        conditions=regime_of(nearby, inversion.expansion.provisos(set(reference))),
        message=f"the series goes in powers of a logarithm, so its terms fall very slowly; {remark}{_CHECKED}",
    )


def _leading_orders(model: Model, nearby: NearbySolutions, is_explicit: bool) -> dict[Symbol, tuple[LeadingOrder, int]]:
    """Each unknown's leading order, with the n for which its series goes in powers of ε^(1/n)."""
    output = nearby.question.output
    with working_precision(bits_for(nearby.solutions[0].digits) + _SPARE_BITS):
        heights = nearby.values(output)
        if not is_explicit and not model.outputs[output].has(sp.log):
            with suppress(OddPower):  # the output's own power is derived; only a drifting one stops here
                shape_of(output, heights, nearby.distances)
        return {
            u.symbol: shape_of(u.name, nearby.values(u.name), nearby.distances, (u.domain.start, u.domain.end))
            for u in model.unknowns
        }


def _definitions(
    constants: Constants, numbers: Mapping[str, mpf], written: Callable[[Expr], Expr]
) -> tuple[Constant, ...]:
    """The equation that defines each constant in the terms, with its number if there is one."""
    equations = {name: balanced(written(formula)) for name, formula in constants.implicit.items()}
    equations |= {name: sp.Eq(name, written(formula), evaluate=False) for name, formula in constants.defined.items()}
    return tuple(Constant(name, stated, numbers.get(name.name)) for name, stated in equations.items())


def _derived(
    model: Model,
    nearby: NearbySolutions,
    shapes: Mapping[Symbol, tuple[LeadingOrder, int]],
    reference: Mapping[Symbol, Expr],
    may_factor: bool,
) -> tuple[Expansion, Expr, list[SeriesTerm]]:
    """The expansion, and the output as a factor times terms in ε^(1/steps), with the fewest steps that will do."""
    question = nearby.question
    steps = math.lcm(*(order for _, order in shapes.values()))
    values = {name: ball_of(value) for name, value in reference.items()}
    ansatz = {name: shape for name, (shape, _) in shapes.items()}
    patience = _PATIENCE_WITH_UNKNOWNS if model.unknowns else _PATIENCE_IF_EXPLICIT
    while True:
        try:
            expansion = Expansion(model, _approach(nearby), ansatz, steps, values, value_on_balls)
            output = model.outputs[question.output]
            if may_factor:
                return expansion, *_factor_and_terms(expansion, output, question.terms, patience)
            return expansion, sp.S.One, expansion.terms(output, question.terms, patience)
        except NeedsFinerSteps as finer:
            steps *= finer.args[0]
            if steps > _FINEST_STEPS:
                raise NoSeries("a part of it has powers that are finer than twelfths") from None


def _factor_and_terms(expansion: Expansion, output: Expr, number: int, patience: int) -> tuple[Expr, list[SeriesTerm]]:
    """An explicit output's terms, or if it has none, its exponential factor and the terms of what is left."""
    with suppress(BeyondPowers):
        if terms := expansion.terms(output, number, patience):
            return sp.S.One, terms
    with suppress(NoSeries):
        factor = expansion.exponential_of(output)
        if factor != 1 and (terms := expansion.terms(output / factor, number, patience)):
            return factor, terms
    return sp.S.One, expansion.terms(output, number, patience)


def _on_the_rest(question: ExpansionRequest, terms: list[SeriesTerm], has_ended: bool) -> str:
    """The remark on an explicit formula that has fewer terms than were asked for."""
    if len(terms) == question.terms:
        return ""
    if has_ended:
        rest = "the rest" if terms else question.output
        return f"{rest} is zero or flat to all orders; "
    if terms:
        return "no further term was found before the search ended; "
    return "no term was found before the search ended; "


def _approach(nearby: NearbySolutions) -> Approach:
    """How the parameter nears the point. A phase boundary stays a symbol, unless its value is a whole number."""
    question = nearby.question
    if question.point.is_Symbol and not nearby.point.is_Integer:
        # The boundary was solved to far more digits. Its value is widened by a relative 1e-20, to cover that error.
        return Approach(
            question.free.symbol, question.point, question.side, ball_of(nearby.point) * (1 + arb(0, 1e-20))
        )
    return Approach(question.free.symbol, nearby.point, question.side)


def _parts_and_remainders(terms: list[SeriesTerm], nearby: NearbySolutions) -> tuple[list[list[arb]], list[arb]]:
    """At each distance, the terms' values and what they leave of the output."""
    parts = [[term.at(distance) for term in terms] for distance in nearby.distances]
    return parts, [
        height - sum(part) for height, part in zip(nearby.values(nearby.question.output), parts, strict=True)
    ]


def _hides_a_power(terms: list[SeriesTerm], nearby: NearbySolutions) -> bool:
    """Whether the remainder follows a high power of ε, which only solutions further from the point can show."""
    further = replace(nearby, is_for_high_powers=True)
    try:
        _, remainders = _parts_and_remainders(terms, further)
        return is_a_power(remainders, further.distances)
    except OutOfTime:
        raise
    except Unsettled:
        return False


def _checked(terms: list[SeriesTerm], nearby: NearbySolutions) -> str:
    """Raise `Unsettled` unless the remainder falls faster than the last term. Returns a remark if the terms run out."""
    question = nearby.question
    distances = nearby.distances
    parts, remainders = _parts_and_remainders(terms, nearby)
    if len(terms) < question.terms:
        if not is_flat(remainders, distances) or _hides_a_power(terms, nearby):
            raise Unsettled("no further term was found, though the solutions nearby show more; ask for fewer terms")
        rest = "the rest" if terms else question.output
        return f"no power was found in {rest}, which may be flat, or too small for the solutions nearby to show; "
    ratios = [remainder / part[-1] for remainder, part in zip(remainders, parts, strict=True)]
    shares = [ratio.abs_lower() for ratio in ratios]
    _, middle, _ = ratios
    is_resolved = middle.rad() < _RESOLVED_SHARE
    if not is_resolved and not nearby.is_for_high_powers:
        return _checked(terms, replace(nearby, is_for_high_powers=True))
    is_falling = all(
        later <= earlier * (near / far) ** (1 / _FINEST_STEPS) or later < _NEGLIGIBLE_SHARE
        for (earlier, later), (far, near) in zip(pairwise(shares), pairwise(distances), strict=True)
    )
    if not (is_resolved and is_falling and shares[-1] < _LARGEST_SHARE):
        raise Unsettled("the terms that were derived do not match the solutions close to the point")
    return ""


def _numbers(constants: Constants, digits: int) -> Mapping[str, mpf]:
    """The values of the coefficients ("term 0", "term 1", ...) and of their constants, to so many digits."""
    if sp.Tuple(*constants.implicit.values(), *constants.defined.values()).has(LOGARITHM):
        return {}
    outputs = {f"term {k}": x for k, x in enumerate(constants.coefficients) if not x.has(LOGARITHM)}
    outputs |= {name.name: name for name in (*constants.implicit, *constants.defined) if constants.values[name] != 0}
    if not outputs:
        return {}
    model = constants.as_model((), outputs)
    guess = {}
    for unknown in model.sought:
        value = float(constants.values[unknown.symbol])
        # The solver's coordinate for a positive unknown is its logarithm.
        guess[unknown.name] = math.log(value) if unknown.symbol.is_positive else value
    solution = solve_point(model, {}, Request(digits, guess=guess))
    if solution.status is not Status.SOLVED:
        raise Unsettled(f"its constants could not be solved for: {solution.message}")
    return solution.values
