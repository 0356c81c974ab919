"""The leading terms of an output as a parameter nears a point, derived and then checked against solutions nearby."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import sympy as sp
from flint import arb
from mpmath import mpf
from sympy import Expr, Symbol

from derive.closed_forms.expander import NeedsFinerSteps
from derive.closed_forms.expansion import Approach, Constants, Expansion, Shape, Term
from derive.closed_forms.series import NoSeries
from derive.formulas.integral import dimension_of
from derive.formulas.printing import to_text
from derive.formulas.trees import put_in
from derive.model import Model
from derive.model.rewriting import in_phase, with_values
from derive.model.symmetry import holding_at, reduce_by
from derive.terms.precision import bits_for, working_precision
from numerics.closed_forms.explicit_series import check_explicit
from numerics.closed_forms.nearby import NoSolutionNearby, Probe, Question, first_probe
from numerics.closed_forms.probing import Drifting, OddPower, is_a_power, is_flat, shape_of
from numerics.closed_forms.reference import value_on_balls
from numerics.evaluators.evaluator import Request
from numerics.pieces.point import solve_point
from numerics.results.expansion import Constant, Expanded, ExpandedTerm, balanced
from numerics.results.solution import Status
from numerics.support.decimals import exact_decimal
from numerics.support.exact import ball_of
from numerics.support.time_limit import OutOfTime, Unsettled, interrupting

_FINEST_STEPS = 12
# How many empty powers end the search for a term, without unknowns and with them.
_PATIENCE = (24, 3)
_EXPLICIT_BITS = 4096  # a coefficient counts as 0 only if it cancels to so many


def expanded(question: Question, digits: int) -> Expanded:
    """The series, or the reason for which there is none."""
    model = question.model
    blank = Expanded(
        model.name, question.output, question.free.symbol, question.point, question.side, question.given, digits
    )
    blank = replace(blank, output_latex=model.latex_of(question.output))
    try:
        with interrupting():
            result = _answered_close_enough(blank, first_probe(question))
    except NoSolutionNearby as reason:
        return replace(blank, status=Status.NO_SOLUTION, message=str(reason))
    except (Unsettled, NoSeries) as reason:
        return replace(blank, status=Status.UNDECIDED, message=str(reason))
    return replace(result, message="; ".join(filter(None, (model.note, result.message))))


def _answered_close_enough(result: Expanded, probe: Probe) -> Expanded:
    """A large later term looks like a logarithm from afar, so a logarithm must show again much closer."""
    try:
        return _answered(result, probe)
    except Drifting:
        closer = replace(probe, depth=2)
    try:
        closer.values(probe.question.output)
    except OutOfTime:
        raise
    except Unsettled:
        raise Unsettled(
            "no power fits the solutions: there may be a logarithm or a wave, or they are too far from the point"
        ) from None
    return _answered(result, closer)


def _answered(result: Expanded, probe: Probe) -> Expanded:
    question, base = probe.question, in_phase(probe.model, probe.phase)
    given = {base.symbols[name]: value for name, value in question.given.items()}
    model = with_values(reduce_by(base, holding_at(base, question.given)), given)
    output = model.outputs[question.output]
    is_explicit = not dimension_of(output) and not output.has(*(unknown.symbol for unknown in model.unknowns))
    if is_explicit:
        model = replace(model, unknowns=(), equations={}, explicit=())
    with working_precision(bits_for(probe.solutions[0].digits) + 64):
        heights = probe.values(question.output)
        if not is_explicit:
            with suppress(OddPower):  # the output's own power is derived; only a drifting one stops here
                shape_of(question.output, heights, probe.distances)
        shapes = {
            u.symbol: shape_of(u.name, probe.values(u.name), probe.distances, u.domain.args[:2]) for u in model.unknowns
        }
    with working_precision(_EXPLICIT_BITS if is_explicit else probe.bits):
        reference = {base.symbols[name]: value for name, value in probe.reference.items()}
        expansion, terms = _derived(model, probe, shapes, reference)
        if is_explicit and not question.point.is_Symbol:
            check_explicit(put_in(output, reference), _approach(probe), terms, reference)
            remark = _on_the_rest(question, terms, expansion.has_ended)
        else:
            remark = _checked(terms, probe)
        constants = expansion.with_constants([term.coefficient for term in terms])
    if base.origin is not None:
        remark += "an error or a risk here stands for its bound; "
    numbers = {} if probe.reference else _numbers(constants, result.digits)
    flip = -1 if question.point.is_infinite else 1
    where = [Constant(name, balanced(formula), numbers.get(name.name)) for name, formula in constants.implicit.items()]
    where += [
        Constant(name, sp.Eq(name, formula, evaluate=False), numbers.get(name.name))
        for name, formula in constants.defined.items()
    ]
    return replace(
        result,
        terms=tuple(
            ExpandedTerm(flip * term.power, formula, numbers.get(f"term {k}"))
            for k, (term, formula) in enumerate(zip(terms, constants.coefficients, strict=True))
        ),
        where=tuple(where),
        regime=_regime(probe, expansion.provisos(set(reference))),
        message=remark + "checked against solutions close to the point, and not proved",
    )


def _derived(
    model: Model, probe: Probe, shapes: Mapping[Symbol, tuple[Shape, int]], reference: Mapping[Symbol, Expr]
) -> tuple[Expansion, list[Term]]:
    """The terms, in the coarsest root of the small quantity that will do."""
    question, steps = probe.question, math.lcm(*(order for _, order in shapes.values()))
    values = {name: ball_of(value) for name, value in reference.items()}
    ansatz = {name: shape for name, (shape, _) in shapes.items()}
    patience = _PATIENCE[bool(model.unknowns)]
    while True:
        try:
            expansion = Expansion(model, _approach(probe), ansatz, steps, values, value_on_balls)
            return expansion, expansion.terms(model.outputs[question.output], question.terms, patience)
        except NeedsFinerSteps as finer:
            steps *= finer.args[0]
            if steps > _FINEST_STEPS:
                raise NoSeries("a part of it has powers that are finer than twelfths") from None


def _on_the_rest(question: Question, terms: list[Term], has_ended: bool) -> str:
    """The remark on an explicit formula that has fewer terms than were asked for."""
    if len(terms) == question.terms:
        return ""
    if has_ended:
        return f"{'the rest' if terms else question.output} is zero or flat to all orders; "
    return f"no {'further ' if terms else ''}term was found before the search ended; "


def _approach(probe: Probe) -> Approach:
    """A boundary that is a whole number at the reference point is that number."""
    question = probe.question
    if question.point.is_Symbol and not probe.point.is_Integer:
        return Approach(question.free.symbol, question.point, question.side, ball_of(probe.point) * (1 + arb(0, 1e-20)))
    return Approach(question.free.symbol, probe.point, question.side)


def _parts_and_remainders(terms: list[Term], probe: Probe) -> tuple[list[list[arb]], list[arb]]:
    """At each distance, the terms' values and what they leave of the output."""
    parts = [[t.value * x ** (arb(t.power.numerator) / t.power.denominator) for t in terms] for x in probe.distances]
    return parts, [height - sum(part) for height, part in zip(probe.values(probe.question.output), parts, strict=True)]


def _hides_a_power(terms: list[Term], probe: Probe) -> bool:
    """A high power is lost in the digits of the closest solutions, and still shows further off."""
    further = replace(probe, is_for_high_powers=True)
    try:
        return is_a_power(_parts_and_remainders(terms, further)[1], further.distances)
    except OutOfTime:
        raise
    except Unsettled:
        return False


def _checked(terms: list[Term], probe: Probe) -> str:
    """Raises unless the remainder falls faster than the last term. Gives a remark if the terms run out."""
    question, distances = probe.question, probe.distances
    parts, remainders = _parts_and_remainders(terms, probe)
    if len(terms) < question.terms:
        if not is_flat(remainders, distances) or _hides_a_power(terms, probe):
            raise Unsettled("no further term was found, though the solutions nearby show more; ask for fewer terms")
        rest = "the rest" if terms else question.output
        return f"no power was found in {rest}, which may be flat, or too small for the solutions nearby to show; "
    shares = [(remainder / part[-1]).abs_lower() for remainder, part in zip(remainders, parts, strict=True)]
    is_resolved = (remainders[1] / parts[1][-1]).rad() < 1e-3
    if not is_resolved and not probe.is_for_high_powers:
        return _checked(terms, replace(probe, is_for_high_powers=True))
    falling = all(
        later <= earlier * (b / a) ** (1 / _FINEST_STEPS) or later < 1e-12
        for earlier, later, a, b in zip(shares, shares[1:], distances, distances[1:], strict=False)
    )
    if not (is_resolved and falling and shares[-1] < 0.05):
        raise Unsettled("the terms that were derived do not match the solutions close to the point")
    return ""


def _numbers(constants: Constants, digits: int) -> Mapping[str, mpf]:
    outputs = {f"term {k}": formula for k, formula in enumerate(constants.coefficients)}
    outputs |= {name.name: name for name in (*constants.implicit, *constants.defined) if constants.values[name] != 0}
    if not outputs:
        return {}
    model = constants.as_model((), outputs)
    guess = {
        u.name: math.log(x) if u.symbol.is_positive else x
        for u in model.sought
        for x in [float(constants.values[u.symbol])]
    }
    solution = solve_point(model, {}, Request(digits, guess=guess))
    if solution.status is not Status.SOLVED:
        raise Unsettled(f"its constants could not be solved for: {solution.message}")
    return solution.values


def _regime(probe: Probe, provisos: list[sp.Rel]) -> str:
    phase, at = probe.phase, ", ".join(f"{name} = {exact_decimal(value, 6)}" for name, value in probe.reference.items())
    parts = [] if phase is None else [f"the {phase.name} phase, {to_text(phase.condition)}"]
    if provisos:
        parts.append(" and ".join(map(to_text, provisos)))
    if at:
        parts.append(f"values like {at}, at which it was checked")
    return "; ".join(parts) or "the values given"
