"""Formulas as further results of a solution or a table.

Most become outputs of the model, and so go by every route that an output does. A boundary has equations of its own, so
a formula in one is evaluated afterwards, on balls round the two solutions.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from flint import arb
from mpmath import mp, mpf

from derive.closed_forms.quantities import is_late, known_names, read_quantity, shown, uses_boundary, with_quantities
from derive.errors import InputError
from derive.formulas.printing import to_latex
from derive.model import Model
from derive.terms.algebra import Simplifier, simplify
from derive.terms.balls import enclose, signs_of_ball
from derive.terms.existence import Existence
from derive.terms.identities import truth
from derive.terms.precision import bits_for, working_precision
from derive.terms.term import Term, symbol
from derive.terms.text import text_of
from numerics.results.outcomes import undecided
from numerics.results.rows import Rows
from numerics.results.solution import Solution, Status
from numerics.solvers.point import holding_model, model_with_phases
from numerics.support.arguments import Point
from numerics.support.exact import ball_of, to_mpf, within_digits
from numerics.support.time_limit import Unsettled

PointSolver = Callable[[Model, Point, int, bool], Solution]

_FEW_MORE, _EXTRA_DIGITS = (2, 3), (5, 30, 150)


def quantity_at(solve: PointSolver, model: Model, point: Point, digits: int, certify: bool, text: str) -> mpf:
    """One more value of a solution."""
    term = read_quantity(text, known_names(model))
    if not is_late(model, term):
        return solve(with_quantities(model, (text,)), point, digits, certify)[text]
    try:
        return _with_boundaries(solve, model, point, digits, certify, term)
    except Unsettled as reason:
        return undecided(model, point, digits, str(reason))[text]


def _with_boundaries(solve: PointSolver, model: Model, point: Point, digits: int, certify: bool, term: Term) -> mpf:
    slopes = term.find("diff")
    model = holding_model(model, point) if slopes else model_with_phases(model, point)
    if missing := {name.value for name in term.symbols} - set(known_names(model)):
        raise Unsettled(f"the model has no {min(missing)} at these values")
    if any(uses_boundary(model, slope) for slope in slopes):
        raise InputError("diff cannot be taken of a boundary here; tabulate the boundary's own model")
    named = {slope: symbol(text_of(slope)) for slope in slopes}
    term = term.rewritten(lambda node: named.get(node, node))
    boundaries = {name.value: model.boundaries[name.value] for name in term.symbols if uses_boundary(model, name)}
    others = tuple(sorted(name.value for name in term.symbols if name.value not in (*boundaries, *point)))
    sources = {**boundaries, **dict.fromkeys(others, with_quantities(model, others))}
    for known in (digits + extra for extra in (_FEW_MORE if model.method else ()) + _EXTRA_DIGITS):
        solved = {
            m: solve(m, {p.name: point[p.name] for p in m.parameters}, known, certify) for m in set(sources.values())
        }
        if failed := [each.message for each in solved.values() if each.status is not Status.SOLVED]:
            raise Unsettled(failed[0])
        values = {symbol(name): solved[source][name] for name, source in sources.items()}
        if term in values or any(map(mp.isnan, values.values())):
            return values.get(term, mp.nan)
        with working_precision(bits_for(known) + 20):
            balls = {name: within_digits(x, known) for name, x in values.items()}
            balls |= {symbol(name): ball_of(value) for name, value in point.items()}
            ball = enclose(simplify(term), balls)
            if _exists(term, balls) and (ball.is_exact() or ball.rad() * 3 * 10**digits < abs(ball.mid())):
                return to_mpf(ball)
    raise Unsettled(f"no digits could be established for {text_of(term)}, which may be exactly zero or undefined")


def _exists(term: Term, balls: dict[Term, arb]) -> bool:
    def leaf(need: Term) -> bool:
        ball = enclose(need.args[0], balls)
        return bool(ball.is_finite() if need.op == "finite" else signs_of_ball(ball) <= need.value)

    return bool(truth(Existence(Simplifier()).of(term), leaf))


def extended(model: Model, texts: Sequence[str]) -> Model:
    """With those of the formulas that can be its outputs."""
    return with_quantities(model, tuple(text for text, term in _own(model, texts).items() if not is_late(model, term)))


def _own(model: Model, texts: Sequence[str]) -> dict[str, Term]:
    """The new formulas that use no name of another model."""
    terms = {}
    for text in (text for text in texts if text not in (*model.outputs, *(p.name for p in model.parameters))):
        try:
            terms[text] = read_quantity(text, known_names(model))
        except InputError:
            continue
    return terms


def rows_with(solve: PointSolver, redo: Callable[[Model], Rows], base: Model, rows: Rows, texts: Sequence[str]) -> Rows:
    """`redo` solves the table again for another model in place of `base`."""
    wider = extended(base, texts)
    rows = rows if wider is base else redo(wider)
    late = {text: term for text, term in _own(wider, texts).items() if text not in rows.model.outputs}
    if not late:
        return rows
    outputs, spellings = (
        dict.fromkeys(late, shown(base, symbol("late"))),
        {t: to_latex(shown(base, term)) for t, term in late.items()},
    )
    model = replace(
        rows.model, outputs={**rows.model.outputs, **outputs}, spellings={**rows.model.spellings, **spellings}
    )
    floats = np.full((len(model.outputs), len(rows)), np.nan)
    result = replace(
        rows, model=model, floats=floats, settled=np.zeros(len(rows), dtype=bool), solutions={}, elsewhere={}
    )
    with result.keeping_what_is_done():
        for index in range(len(rows)):
            row = rows.solution(index)
            value_of = partial(_with_boundaries, solve, wider, row.parameters, rows.digits, rows.certify)
            try:
                more = {text: value_of(term) for text, term in late.items() if row.status is Status.SOLVED}
                result.store(index, replace(row, values={**row.values, **more}))
            except Unsettled as reason:
                result.store(index, undecided(model, row.parameters, rows.digits, str(reason)))
    return result
