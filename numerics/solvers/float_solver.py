"""Solving a model at many points of its parameters in float64: their phases, their outputs and the outputs' errors.

This is the engine of a sweep, which tabulates an estimator's high-dimensional limit for a curve or a surface. The model
has the limit's fixed-point equations, and outputs such as the test error that are formulas in their root. An "error"
below is an estimate of numerical error, which decides whether a point has the digits that were asked for.

A *phase* is a region of the parameters, given by conditions that may name *boundaries*, which are thresholds that
smaller models compute: with δ samples per feature, data are separable where δ < δ*, and δ* has equations of its own. In
the *main* phase the outputs come from a root of the equations. In another they are in closed form, or do not exist.

If the model's scope is `OPTIMUM`, its equations have a root only in the main phase. So Newton's method is tried first,
and the conditions are evaluated only where it fails. Each root is then *audited*: one more Newton step is taken, and
its size and its rounding give an estimate of the outputs' errors.

*Coordinates* are the unknowns, mapped to the whole real line. A *cold start* is one that uses no other point's root. A
model's `drifts` are its residuals in a fixed-point form such as x - g(x), from which a damped iteration can find the
root.
"""

from dataclasses import fields
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from derive.model import Model, PhaseKind, Scope
from derive.terms.balls import ALLOWED
from numerics.compiler.emission import Program, compile_graph
from numerics.compiler.expressions import ExpressionLowering
from numerics.compiler.graph import Graph
from numerics.compiler.rounding import rounding_errors
from numerics.evaluation.programs import Backend, primitives_of
from numerics.solvers.batch import (
    UNKNOWN_PHASE,
    Answers,
    Batch,
    Indices,
    by_symmetry,
    main_position,
    relative_error,
    unknown_rows,
)
from numerics.solvers.coordinates import Precision
from numerics.solvers.float_roots import cold_start, find_roots
from numerics.solvers.float_steps import FloatStepper, audit, stack
from numerics.solvers.neighbours import nearest
from numerics.solvers.newton import newton, take, whole_or
from numerics.solvers.relaxation import relax_briefly
from numerics.solvers.system import System, closed_form_system, system_for
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.float64 import MOST_FLOAT_DIGITS, Floats

_FEW_LOST = 0.1
"""The share of points below which those that Newton's method has missed are tried from their neighbours' roots."""
_COLD_POINTS = 1000
"""The largest batch on which Newton's method is tried from a cold start before the phases are found."""
_RELAXED_POINTS = 32
# Guesses go straight to the audit if, among every 31st point, most have a Newton step below `_ONE_STEP_AWAY`.
_SAMPLING = 31
_ONE_STEP_AWAY = 3e-8
_MOSTLY = 0.8
_LEAST_SAMPLED = 4000
_AT_REST = 1e-11
"""After a relative step below this, a further audit would find the same errors."""


def solve_batch(model: Model, batch: Batch, guess: Floats | None = None) -> Answers:
    """The phase, the outputs and their errors at each point of the batch.

    Newton's method is tried first, from the `guess`, which has coordinates for each point or nan where it has none.
    Where that fails, the phase is found from its conditions, and the slower methods look for a root.
    """
    answers = Answers.blank(model, batch.count)
    has_neighbours = guess is None and model.scope is Scope.OPTIMUM
    _try_newton(answers, model, batch, guess, stragglers=_FEW_LOST if has_neighbours else 0.0)
    open_points = np.flatnonzero(answers.phases == UNKNOWN_PHASE)
    if has_neighbours and 0 < open_points.size < _FEW_LOST * batch.count:
        # A few that a cold start missed can often be reached from the nearest point that it did not.
        solved = np.flatnonzero(answers.phases != UNKNOWN_PHASE)
        starts = answers.coordinates[:, nearest(batch.values, open_points, solved)]
        retried = solve_batch(model, batch[open_points], starts)
        for field in fields(Answers):
            getattr(answers, field.name)[..., open_points] = getattr(retried, field.name)
    elif open_points.size:
        _solve_by_phase(answers, model, batch, open_points)
    return answers


def _try_newton(answers: Answers, model: Model, batch: Batch, guess: Floats | None, stragglers: float) -> None:
    """Record the roots that Newton's method reaches, if a root is enough to show a point's phase.

    It stops early once the share of points that are still iterating is below `stragglers`.
    """
    if guess is None:
        # For a few points a cold start is cheaper than finding the phases, if most of them have a root.
        is_cheap = batch.count <= (_points_to_relax(model) if model.drifts else _COLD_POINTS)
        hopeful: Any = np.full(batch.count, is_cheap)
    else:
        hopeful = np.isfinite(guess).all(axis=0)
    root_settles_phase = bool(model.unknowns) and (model.scope is Scope.OPTIMUM or not model.phases)
    for system, points in by_symmetry(model, batch, np.flatnonzero(hopeful & root_settles_phase)):
        if guess is None:
            start = cold_start(system, batch[points])
        else:
            start = guess[:, whole_or(points, batch.count)].take(unknown_rows(model, system), 0)
            if _bring_within_a_step(system, batch[points], start):
                again, _ = _audit(answers, model, system, batch, points, start)
                points = points[again]
                start = start.take(again, 1)
        stepper = FloatStepper(system)
        parameters = batch[points].values
        if guess is None and model.drifts:
            coordinates, steps = relax_briefly(stepper, parameters, start)
        else:
            coordinates, steps = newton(stepper, parameters, start, TOLERANCES.cold_iterations, stragglers=stragglers)
        _record_roots(answers, model, system, batch, points, coordinates, steps > 0)


def _points_to_relax(model: Model) -> int:
    """The largest batch that is relaxed before its phases are found. That pays only if a boundary has integrals."""
    is_costly = any(system_for(boundary, Precision.FIXED).dimension for boundary in model.boundaries.values())
    return _RELAXED_POINTS if is_costly else 0


def _bring_within_a_step(system: System, batch: Batch, start: Floats) -> bool:
    """Whether the audit's own step is all that most points need, as on a dense grid. A sample of the points shows it.

    If so, the `start` is improved in place around the sampled points that need more, since a step costs far less than a
    second audit.
    """
    if batch.count < _LEAST_SAMPLED:
        return False
    stepper = FloatStepper(system)
    _, sizes = stepper(take(batch.values, slice(None, None, _SAMPLING)), start[:, ::_SAMPLING])
    is_there = sizes.max(axis=0, initial=0) < _ONE_STEP_AWAY
    if is_there.mean() <= _MOSTLY:
        return False
    is_between_good = is_there & np.append(is_there[1:], is_there[-1])
    further = np.flatnonzero(~is_between_good.repeat(_SAMPLING)[: batch.count])
    roots, steps = newton(stepper, take(batch.values, further), start[:, further], 1)
    start[:, further[steps > 0]] = roots[:, steps > 0]
    return True


def _solve_by_phase(answers: Answers, model: Model, batch: Batch, points: Indices) -> None:
    """Find the points' phases from their conditions. Then evaluate the closed forms, and search for the roots."""
    phases = _classify(answers, model, batch, points) if model.phases else np.zeros(len(points))
    for position, phase in enumerate(model.phases):
        inside = points[phases == position]
        if inside.size and phase.kind is not PhaseKind.EQUATIONS:
            answers.phases[inside] = position
            answers.errors[:, inside] = 0
            if phase.kind is PhaseKind.CLOSED_FORM:
                system = closed_form_system(model, phase, Precision.FIXED)
                _record(answers, model, system, batch, inside, np.empty((0, len(inside))))
    # Where a boundary could not be computed, a root still shows the phase. (0·x is nan if x is nan or infinite.)
    is_unplaced = (phases == UNKNOWN_PHASE) & np.isnan(answers.boundary_errors[:, points] * 0).any(axis=0)
    is_unplaced &= model.scope is Scope.OPTIMUM and bool(model.unknowns)
    for system, lost in by_symmetry(model, batch, points[(phases == main_position(model)) | is_unplaced]):
        _record_roots(answers, model, system, batch, lost, *find_roots(system, batch[lost]))


def _record_roots(
    answers: Answers, model: Model, system: System, batch: Batch, points: Indices, coordinates: Floats, close: Any
) -> None:
    """Audit the points that came `close` to a root, and again those that still lack digits and are still moving."""
    if not close.all():
        points = points[close]
        coordinates = coordinates[:, close]
    for _ in range(TOLERANCES.audits):
        if not points.size:
            break
        again, improved = _audit(answers, model, system, batch, points, coordinates, sharp=True)
        before = coordinates.take(again, 1)
        after = improved.take(again, 1)
        has_moved = (np.abs(after - before) > _AT_REST * np.abs(after)).any(axis=0)
        points = points[again[has_moved]]
        coordinates = after[:, has_moved]


def _audit(
    answers: Answers,
    model: Model,
    system: System,
    batch: Batch,
    points: Indices,
    coordinates: Floats,
    sharp: bool = False,
) -> tuple[Indices, Floats]:
    """Record the points as roots in the main phase, unless the audit finds no root there.

    Gives the positions among `points` of those that are not yet accurate, and the improved coordinates.
    """
    coordinates = _record(answers, model, system, batch, points, coordinates, sharp)
    where = whole_or(points, batch.count)
    answers.phases[where] = main_position(model)
    again = np.flatnonzero(~answers.accurate(min(batch.digits, MOST_FLOAT_DIGITS), where))
    inaccurate = points[again]
    has_no_root = np.isnan(answers.errors[:, inaccurate]).any(axis=0)
    answers.phases[inaccurate[has_no_root]] = UNKNOWN_PHASE
    return again, coordinates


def _record(
    answers: Answers,
    model: Model,
    system: System,
    batch: Batch,
    points: Indices,
    coordinates: Floats,
    sharp: bool = False,
) -> Floats:
    """Store the outputs and errors after one more Newton step, and give the new coordinates.

    With `sharp`, an error that is too large for the digits is estimated again, more slowly and more tightly.
    """
    given = batch[points]
    wanted = relative_error(batch.digits) if sharp else np.inf
    coordinates, values, errors = audit(system, given.values, given.errors, coordinates, wanted)
    answers.store(model, system, points, coordinates, values, errors)
    return coordinates


def phases_and_gaps(model: Model, batch: Batch) -> tuple[NDArray[np.int_], dict[sp.Rel, Floats]]:
    """From the boundaries alone: each point's phase, and each condition's left side less its right."""
    answers = Answers.blank(model, batch.count)
    with np.errstate(all="ignore"):
        phases = _classify(answers, model, batch, np.arange(batch.count))
        given = (*batch.values, *answers.boundaries, *batch.errors, *answers.boundary_errors)
        gaps = {}
        for phase in model.phases:
            if phase.kind is PhaseKind.EQUATIONS:
                continue
            for relation in phase.relations:
                left, right, _, _ = _sides(model, relation)(*given)
                gaps[relation] = np.subtract(left, right) + np.zeros(batch.count)
        return phases, gaps


def _classify(answers: Answers, model: Model, batch: Batch, points: Indices) -> NDArray[np.int_]:
    """Each point's phase: the one whose condition holds by more than the rounding, or else `UNKNOWN_PHASE`."""
    given = batch[points]
    for row, name in enumerate(model.boundaries):
        answers.boundaries[row, points], answers.boundary_errors[row, points] = _boundary(model, name, given)
    values = [*given.values, *answers.boundaries[:, points]]
    errors = [*given.errors, *answers.boundary_errors[:, points]]
    phases = np.full(len(points), UNKNOWN_PHASE)
    for position, phase in enumerate(model.phases):
        inside = np.ones(len(points), dtype=bool)
        for relation in phase.relations:
            sides = _sides(model, relation)
            left, right, left_error, right_error = sides(*values, *errors)
            # The errors are estimates, so they are doubled for safety.
            slack = 2 * (left_error + right_error)
            signs = np.where(left == right, 0, np.sign(left - right))  # equal infinities have no difference
            is_sign_certain = (slack == 0) | (np.abs(left - right) > slack)
            inside &= is_sign_certain & np.isin(signs, list(ALLOWED[relation.rel_op]))
        phases[inside] = position
    return phases


@lru_cache(maxsize=256)
def _sides(model: Model, relation: sp.Rel) -> Program:
    """A program for a condition's two sides, which may be infinite, and then their errors.

    It takes the parameters and the boundaries, and then the errors of both.
    """
    graph = Graph()
    named = {symbol.name: symbol for symbol in relation.free_symbols}
    symbols = [*(p.symbol for p in model.parameters), *(named.get(name, sp.Dummy()) for name in model.boundaries)]
    values = [graph.input() for _ in symbols]
    errors = [graph.input() for _ in symbols]
    sides = list(map(ExpressionLowering(graph, dict(zip(symbols, values, strict=True))), relation.args))
    sides += rounding_errors(graph, sides, dict(zip(values, errors, strict=True)))
    return compile_graph(graph, values + errors, sides, primitives_of(Backend.NUMPY))


def _boundary(model: Model, name: str, batch: Batch) -> tuple[Floats, Floats]:
    """A boundary's values and errors, solving once for each distinct set of its own parameters."""
    boundary = model.boundaries[name]
    columns = [model.parameters.index(parameter) for parameter in boundary.parameters]
    table = stack([part[column] for part in (batch.values, batch.errors) for column in columns], batch.count)
    distinct, copies = _distinct_columns(table)
    own = Batch(list(distinct[: len(columns)]), list(distinct[len(columns) :]), distinct.shape[1])
    answers = Answers.blank(boundary, own.count)
    if boundary.scope is Scope.OPTIMUM or not boundary.unknowns:
        _solve_by_phase(answers, boundary, own, np.arange(own.count))
    row = list(boundary.outputs).index(name)
    return answers.values[row, copies], answers.errors[row, copies]


def _distinct_columns(table: Floats) -> tuple[Floats, Indices]:
    """A table's distinct columns, and the place among them of each of its columns."""
    count = table.shape[1]
    # Sorting brings equal columns together. At scattered points, one row is enough to sort by.
    varying = table[(table != table[:, :1]).any(axis=1)]
    order = np.argsort(varying[0]) if len(varying) else np.arange(count)
    if len(varying) > 1 and not (np.diff(varying[0, order]) > 0).all():
        order = np.lexsort(varying)
    ordered = table.take(order, axis=1)
    is_new = np.concatenate([[True], (ordered[:, 1:] != ordered[:, :-1]).any(axis=0)])
    copies = np.empty(count, dtype=np.intp)
    copies[order] = np.cumsum(is_new) - 1
    return ordered.compress(is_new, axis=1), copies
