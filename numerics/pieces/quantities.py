"""Formulas that a user asks for beside a model's outputs, such as `1 - error`, `delta/delta_c` or `diff(mse, lambda)`.

A model is a system of equations for an estimator's high-dimensional limit, and its outputs, such as `error`, are
formulas in the root. A phase boundary, such as `delta_c`, is a threshold at which the kind of answer changes. A user
may ask for a formula in any of these, at one point (`quantity_at`) or as a column of a table (`rows_with`). Its digits
must be right like those of any output, so every step carries an error bound or estimate.

Most such quantities become further outputs of the model, and are then computed like any output. Two kinds cannot, and
are called late, since they are evaluated after the model has been solved:

- A formula in a phase boundary. The boundary has equations of its own, so both are solved, and the formula is evaluated
  in ball (interval) arithmetic, on intervals round the two solutions. An example is `delta/delta_c`.
- A formula in the outputs of a model that is not one system of equations, such as a Bayes model; or a derivative with
  respect to the mean of a Poisson count. In both cases, any derivative is taken by finite differences.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from flint import arb
from mpmath import mp, mpf

from derive.closed_forms.quantities import (
    is_late,
    known_names,
    needs_differences,
    read_quantity,
    shown,
    uses_boundary,
    with_quantities,
)
from derive.errors import InputError
from derive.formulas.printing import to_latex
from derive.model import Model
from derive.terms.algebra import simplify
from derive.terms.balls import enclose
from derive.terms.precision import bits_for, working_precision
from derive.terms.term import Term, symbol
from derive.terms.text import text_of
from numerics.evaluators.choice import evaluator_for
from numerics.evaluators.evaluator import Request
from numerics.evaluators.float_digits import cut_to, digits_of
from numerics.pieces.differences import Measured, measure, slope_of
from numerics.pieces.ends import model_at_ends, model_with_phases
from numerics.pieces.limits import require_continuity
from numerics.pieces.point import solve_point
from numerics.results.outcomes import undecided
from numerics.results.rows import Rows
from numerics.results.solution import Status
from numerics.support.arguments import Point
from numerics.support.exact import ball_of, to_mpf, within_digits
from numerics.support.existence import exists_on
from numerics.support.float64 import UNIT
from numerics.support.time_limit import Unsettled, interrupting

_EXTRA_DIGITS = (5, 30, 150)
"""A formula can lose digits by cancellation, so its parts are solved with these further digits in turn."""
_FEW_MORE = (2, 3)
"""These are tried first for a model in float64, which has few digits to spare."""
_DIFFERENCE_BITS = 100
"""The precision at which float64 values are combined. It is well above their 53 bits, so it adds no error of note."""


def quantity_at(model: Model, point: Point, digits: int, certify: bool, text: str) -> mpf:
    """The value of the formula `text` at a point."""
    term = read_quantity(text, known_names(model))
    if not is_late(model, term):
        request = Request(digits, certify, needed=frozenset([text]))
        return solve_point(with_quantities(model, (text,)), point, request)[text]
    try:
        return _late(model, point, digits, certify, term)
    except Unsettled as reason:
        return undecided(model, point, digits, str(reason))[text]


def _late(model: Model, point: Point, digits: int, certify: bool, term: Term) -> mpf:
    """The value of a quantity that cannot be an output of the model."""
    # The value 0 of the `vanishing` parameter stands for the limit from above, as in lambda=0+. A formula's limit
    # follows from those of the outputs only if it is continuous there.
    if point.get(model.vanishing) == 0:
        require_continuity(model, term)
    if not needs_differences(model, term):
        return _from_solutions(model, point, digits, certify, term)
    if certify:
        raise Unsettled("this derivative is taken from values in float64, and cannot be certified")
    _, (value,), (error,) = _by_differences(model, term, point)
    supported = digits_of(value, error)
    if digits > supported:
        remedy = f"ask for at most {supported} digits" if supported else "they give no digit here"
        raise Unsettled(f"{text_of(term)} is taken from values in float64; {remedy}")
    return cut_to(value, supported)


def _by_differences(model: Model, term: Term, point: Point) -> Measured:
    """A formula in the outputs and their derivatives, with each derivative taken by finite differences.

    The result has the value, its error, and the `piece`: the phase and the equations that apply at the point.
    """
    piece, values, errors = measure(model, point)
    parameters = {symbol(parameter.name): parameter for parameter in model.parameters if not parameter.integer}
    found = dict(zip(map(symbol, model.outputs), zip(values, errors, strict=True), strict=True))

    def without_slopes(node: Term) -> Term:
        if node.op != "diff":
            return node.with_args(*map(without_slopes, node.args)) if node.args else node
        inner, name = node.args
        if name not in parameters:
            raise InputError("diff needs a parameter that is not a whole number; write diff(output, parameter)")
        slope = slope_of(partial(_by_differences, model, inner), point, parameters[name])
        stand_in = symbol(text_of(node))
        found[stand_in] = slope.values[0], slope.errors[0]
        return stand_in

    plain = without_slopes(term)
    with working_precision(_DIFFERENCE_BITS):
        balls = {
            name: arb(float(value), float(error)) for name, (value, error) in found.items() if name in plain.symbols
        }
        balls |= {symbol(name): ball_of(value) for name, value in point.items()}
        ball = enclose(simplify(plain), balls)
        if not (ball.is_finite() and exists_on(plain, balls)):
            raise Unsettled(f"{text_of(term)} is not shown to exist here")
        return Measured(piece, np.array([float(ball)]), np.array([float(ball.rad()) + UNIT * abs(float(ball))]))


def _from_solutions(model: Model, point: Point, digits: int, certify: bool, term: Term) -> mpf:
    """The value of a formula, from the solutions of the model and of the phase boundaries that the formula names.

    For delta/delta_c to 15 digits, delta_c is solved to 20 digits, and the quotient is taken on an interval round that
    value. If the result is too wide, the solve is repeated with more digits. Each derivative in the formula is first
    made an output of the model, named by its text.
    """
    slopes = term.find("diff")
    # Both calls derive the model again if the point needs other equations, as at an end of a domain (lambda = 0). The
    # second also does so if the phases may be wrong at the point.
    model = model_at_ends(model, point) if slopes else model_with_phases(model, point)
    missing = {name.value for name in term.symbols} - set(known_names(model))
    if missing:
        raise Unsettled(f"the model has no {min(missing)} at these values")
    if any(uses_boundary(model, slope) for slope in slopes):
        raise InputError("diff cannot be taken of a boundary here; tabulate the boundary's own model")
    named = {slope: symbol(text_of(slope)) for slope in slopes}
    term = term.rewritten(lambda node: named.get(node, node))
    boundaries = {name.value: model.boundaries[name.value] for name in term.symbols if uses_boundary(model, name)}
    others = tuple(sorted(name.value for name in term.symbols if name.value not in (*boundaries, *point)))
    sources = {**boundaries, **dict.fromkeys(others, with_quantities(model, others))}
    extras = _FEW_MORE + _EXTRA_DIGITS if evaluator_for(model).is_costly else _EXTRA_DIGITS
    for known in (digits + extra for extra in extras):
        values = _values_from(sources, point, Request(known, certify, needed=frozenset(sources)))
        if term in values or any(map(mp.isnan, values.values())):
            return values.get(term, mp.nan)
        with working_precision(bits_for(known) + 20):
            balls = {name: within_digits(x, known) for name, x in values.items()}
            balls |= {symbol(name): ball_of(value) for name, value in point.items()}
            ball = enclose(simplify(term), balls)
            # The error must be below a third of a unit in the last digit, whatever the leading digit is.
            has_digits = ball.is_exact() or ball.rad() * 3 * 10**digits < abs(ball.mid())
            if exists_on(term, balls) and has_digits:
                return to_mpf(ball)
    raise Unsettled(f"no digits could be established for {text_of(term)}, which may be exactly zero or undefined")


def _values_from(sources: Mapping[str, Model], point: Point, request: Request) -> dict[Term, mpf]:
    """The value of each name, from the model that is its source. Each model is solved once."""
    solutions = {}
    for source in set(sources.values()):
        solutions[source] = solve_point(source, {p.name: point[p.name] for p in source.parameters}, request)
    for solution in solutions.values():
        if solution.status is not Status.SOLVED:
            raise Unsettled(solution.message)
    return {symbol(name): solutions[source][name] for name, source in sources.items()}


def extended(model: Model, texts: Sequence[str]) -> Model:
    """The model with further outputs: those of the formulas `texts` that are not late."""
    early = [text for text, term in _own(model, texts).items() if not is_late(model, term)]
    return with_quantities(model, tuple(early))


def _own(model: Model, texts: Sequence[str]) -> dict[str, Term]:
    """Parse the formulas that are not yet outputs or parameters of the model.

    A table may compare several models, so a formula that uses a name which this model lacks is skipped.
    """
    terms = {}
    names = {*model.outputs, *(parameter.name for parameter in model.parameters)}
    for text in texts:
        if text in names:
            continue
        try:
            terms[text] = read_quantity(text, known_names(model))
        except InputError:
            continue
    return terms


def rows_with(redo: Callable[[Model], Rows], base: Model, rows: Rows, texts: Sequence[str]) -> Rows:
    """A table's rows with a column for each formula. `redo` solves the table for another model in place of `base`."""
    wider = extended(base, texts)
    if wider is not base:
        rows = redo(wider)
    late = {text: term for text, term in _own(wider, texts).items() if text not in rows.model.outputs}
    if not late:
        return rows
    outputs = dict.fromkeys(late, shown(base, symbol("late")))  # a placeholder, which is never evaluated
    spellings = {text: to_latex(shown(base, term)) for text, term in late.items()}
    model = replace(
        rows.model, outputs={**rows.model.outputs, **outputs}, spellings={**rows.model.spellings, **spellings}
    )
    floats = np.full((len(model.outputs), len(rows)), np.nan)
    result = replace(
        rows, model=model, floats=floats, settled=np.zeros(len(rows), dtype=bool), solutions={}, elsewhere=[]
    )
    with result.keeping_what_is_done():
        for index in range(len(rows)):
            row = rows.solution(index)
            value_of = partial(_late, wider, row.parameters, rows.digits, rows.certify)
            try:
                with interrupting():
                    more = {text: value_of(term) for text, term in late.items() if row.status is Status.SOLVED}
                result.store(index, replace(row, values={**row.values, **more}))
            except Unsettled as reason:
                result.store(index, undecided(model, row.parameters, rows.digits, str(reason)))
    return result
