"""Filling a table's rows: in float64, then in batches on balls, then one at a time, and last at the closed ends."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from derive.formulas.trees import proved_sign
from derive.model import Model, Scope
from derive.model.rewriting import phases_hold_at, requirements_of
from derive.posterior.landscape import Landscape
from numerics.results.outcomes import undecided
from numerics.results.rows import PointTask, Rows
from numerics.results.solution import Solution
from numerics.solvers.batch import UNKNOWN_PHASE, Answers, Batch, Indices, phases_and_gaps
from numerics.solvers.coordinates import Precision
from numerics.solvers.grid import batch_of, solve_grid
from numerics.solvers.neighbours import nearest
from numerics.solvers.point import PointSolver, holding_model
from numerics.solvers.polishing import Unfinished, polish
from numerics.solvers.system import system_for
from numerics.support.exact import exact_to_float
from numerics.support.float64 import FLOAT_DIGITS, MOST_FLOAT_DIGITS, Floats
from numerics.support.progress import listening, report_progress, with_progress
from numerics.support.time_limit import Unsettled
from numerics.support.values import Values
from numerics.support.workers import map_on_workers
from numerics.workflows.approach import objections
from numerics.workflows.at_zero import limit_if_undecided
from numerics.workflows.points import solve_point, typed_model

_POLISHED_TOGETHER = 1000


def fill(rows: Rows, needs_tiny_values: bool) -> None:
    model, at_ends = rows.model, list(_at_closed_ends(rows))
    is_inner = np.ones(len(rows), dtype=bool)
    for indices in at_ends:
        is_inner[indices] = False
    with rows.keeping_what_is_done():
        if is_inner.any() and not model.is_discrete and (model.method is None or _floats_may_do(rows)):
            fill_in_float64(rows, is_inner)
            if _floats_may_do(rows) and model.method is None and not system_for(model, Precision.FIXED).dimension:
                _fill_on_balls(rows, is_inner & ~rows.settled)
        if needs_tiny_values:
            rows.settled[rows.underflows] = False
        if model.interpolating is not None and _floats_may_do(rows):
            _adopt_exact_fits(rows, np.flatnonzero(is_inner & ~rows.settled), model.interpolating)
        for indices, typed in _with_phases_of_their_own(rows, np.flatnonzero(is_inner & ~rows.settled).tolist()):
            own = _rows_at(rows, indices, typed)
            fill(own, needs_tiny_values)
            rows.adopt(indices, own)
            is_inner[indices] = False
        open_points = np.flatnonzero(is_inner & ~rows.settled).tolist()
        solutions = map_on_workers(
            RowSolver.solve, RowSolver(model, rows.digits, rows.certify), map(rows.task, open_points)
        )
        for index, solution in zip(with_progress("points at high precision", open_points), solutions, strict=True):
            rows.store(index, solution)
    for phase, other in model.onward.items():
        if beyond := np.flatnonzero(rows.phase_names() == phase).tolist():
            onward = _rows_at(rows, beyond, model if isinstance(other, str) else other)
            if isinstance(other, str):
                onward.stopped.append(other)
            else:
                fill(onward, needs_tiny_values)
            rows.adopt(beyond, onward)
    for indices in at_ends:
        try:
            end = _rows_at(rows, indices, holding_model(model, rows.point(indices[0])))
        except Unsettled as reason:
            end = _rows_at(rows, indices, model)
            end.stopped.append(str(reason))
        else:
            fill(end, needs_tiny_values)
        if rows.point(indices[0]).get(model.vanishing) == 0:
            _finish_limits(model, end)
        rows.adopt(indices, end)


def _with_phases_of_their_own(rows: Rows, indices: list[int]) -> Iterator[tuple[list[int], Model]]:
    """Points whose phase needs their values typed in, in groups that have the same values and so the same model."""
    model = rows.model
    if model.source is None or not (model.doubt or requirements_of(model)):
        return
    groups: dict[Model, list[int]] = {}
    for index in indices:
        point = rows.point(index)
        if not phases_hold_at(model, point) and (typed := typed_model(model, point)) is not None:
            groups.setdefault(typed, []).append(index)
    yield from ((group, typed) for typed, group in groups.items())


def _finish_limits(model: Model, limits: Rows) -> None:
    """A limit at `0+` stands only if the solutions of `model` at small values do not contradict it."""
    with limits.keeping_what_is_done():
        for index in np.flatnonzero(~limits.settled).tolist():
            found = limit_if_undecided(model, limits.solution(index), limits.certify)
            limits.elsewhere.pop(index, None)
            limits.store(index, found)
    try:
        reasons = objections(model, limits.point(0), limits.parameters, limits.floats)
    except Unsettled as reason:
        reasons = dict.fromkeys(np.flatnonzero(limits.settled).tolist(), str(reason))
    for index, why in reasons.items():
        limits.elsewhere.pop(index, None)
        limits.store(index, undecided(model, limits.point(index), limits.digits, why))


def fill_in_float64(rows: Rows, is_wanted: NDArray[np.bool_]) -> None:
    digits = rows.digits if _floats_may_do(rows) else FLOAT_DIGITS
    for run, answers in solve_grid(rows.model, [v.rounded for v in rows.parameters.values()], rows.shape, digits):
        _store_floats(rows, run, answers)
        rows.settled[run] &= is_wanted[run]
        report_progress("points", run.stop, len(rows))


def _fill_on_balls(rows: Rows, is_open: NDArray[np.bool_]) -> None:
    """A point at which float64 found no root starts from its neighbour's, if it can have only one."""
    if not is_open.any():
        return
    values, errors = (
        [values.rounded[k].ravel()[rows.own_indices[name].ravel()] for name, values in rows.parameters.items()]
        for k in (0, 1)
    )
    whole, starts = Batch(values, errors, len(rows), rows.digits), rows.coordinates.copy()
    has_root = (rows.phases != UNKNOWN_PHASE) & np.isfinite(starts).all(axis=0)
    if rows.model.scope is Scope.OPTIMUM and has_root.any() and (lost := np.flatnonzero(is_open & ~has_root)).size:
        starts[:, lost] = starts[:, nearest(values, lost, np.flatnonzero(has_root))]

    def task(run: Indices) -> Unfinished:
        residues = [values.residues(rows.own_indices[name].flat[run]) for name, values in rows.parameters.items()]
        return Unfinished(whole[run], np.reshape(residues, (-1, len(run))), rows.phases[run], starts[:, run])

    runs = np.array_split(np.flatnonzero(is_open), is_open.sum() // _POLISHED_TOGETHER + 1)
    results = map_on_workers(polish, rows.model, map(task, runs))
    for run, answers in zip(with_progress("batches on balls", runs), results, strict=True):
        _store_outputs(rows, run, answers)


def _at_closed_ends(rows: Rows) -> Iterator[list[int]]:
    """The points at which the model must be derived afresh, in groups that have the same ends."""
    pending = {} if rows.model.ends is None else rows.model.ends.pending
    codes = np.zeros(rows.shape if pending else 0, dtype=np.int64)
    for name, ends in pending.items():
        values = rows.parameters[name]
        own = np.zeros(values.floats.size, dtype=np.int64)
        for code, end in enumerate(ends, 1):
            near = np.flatnonzero(np.isclose(values.floats.ravel(), exact_to_float(end), rtol=1e-14, atol=0))
            own[[index for index in near.tolist() if proved_sign(values.exact(index) - end) == 0]] = code
        codes = 3 * codes + own.reshape(values.floats.shape)
    return (np.flatnonzero(codes == code).tolist() for code in np.unique(codes) if code)


def _rows_at(rows: Rows, indices: list[int], model: Model) -> Rows:
    """A whole grid keeps its shape, from which it is solved faster."""
    if len(indices) == len(rows):
        return blank_rows(model, rows.parameters, rows.shape, rows.digits, rows.certify)
    parameters = {name: values.picked(rows.shape, indices) for name, values in rows.parameters.items()}
    return blank_rows(model, parameters, (len(indices),), rows.digits, rows.certify)


@dataclass(frozen=True)
class RowSolver:
    """Solves one point at high precision, from the float root if there is one."""

    model: Model
    digits: int
    certify: bool
    _solver: PointSolver = field(default_factory=PointSolver)

    def solve(self, task: PointTask) -> Solution:
        with listening(None):
            return solve_point(self.model, task[0], self.digits, self.certify, self._solver, task[1])


def blank_rows(model: Model, parameters: dict[str, Values], shape: tuple[int, ...], digits: int, certify: bool) -> Rows:
    count = math.prod(shape)
    floats, coordinates = (np.full((len(rows), count), np.nan) for rows in (model.outputs, model.unknowns))
    phases, (settled, underflows) = np.full(count, UNKNOWN_PHASE, np.int8), np.zeros((2, count), dtype=bool)
    arrays = floats, phases, settled, underflows, coordinates, np.full((2, len(model.boundaries), count), np.nan)
    return Rows(
        model, parameters, shape, digits, certify, *arrays, RowSolver(model, digits, certify).solve, _gaps, _jumps
    )


def _adopt_exact_fits(rows: Rows, indices: Indices, exact: Model) -> None:
    """Among the points with no root in float64, fill in those at which the interpolating fit is the optimum."""
    exact = replace(exact, name=rows.model.name)  # once, since each new model is compiled afresh

    def solved(chosen: Indices) -> tuple[Rows, Indices]:
        found = _rows_at(rows, chosen.tolist(), exact)
        fill_in_float64(found, np.ones(len(found), dtype=bool))
        return found, chosen[(found.phase_names().ravel() == "interpolating") & ~found.underflows]

    if indices.size and (inside := solved(indices)[1]).size:
        found, again = solved(inside)
        if again.size == inside.size:
            rows.adopt(inside.tolist(), found)


def _gaps(rows: Rows) -> list[Floats]:
    """A table that was tuned has none, since it lacks a parameter."""
    model, batch = rows.model, batch_of([values.rounded for values in rows.parameters.values()], rows.shape)
    has_gaps = model.phases and model.method is None and not rows.is_tuned
    return list(phases_and_gaps(model, batch)[1].values()) if has_gaps else []


def _jumps(rows: Rows, indices: Any, name: str, output: str) -> list[tuple[float, float, float]]:
    if not isinstance(rows.model.method, Landscape) or rows.is_tuned:
        return []
    from numerics.workflows.thresholds import jumps_along

    return jumps_along(rows.model, name, [rows.point(index) for index in indices.tolist()], output)


def _floats_may_do(rows: Rows) -> bool:
    return not rows.certify and rows.digits <= MOST_FLOAT_DIGITS


def _store_floats(rows: Rows, run: slice, answers: Answers) -> None:
    rows.coordinates[:, run] = answers.coordinates
    if _floats_may_do(rows):
        _store_outputs(rows, run, answers)
        rows.boundaries[:, :, run] = answers.boundaries, answers.boundary_errors


def _store_outputs(rows: Rows, run: slice | Indices, answers: Answers) -> None:
    settled = answers.accurate(rows.digits) & (answers.phases != UNKNOWN_PHASE)
    underflows, floats = answers.underflows(), answers.values
    floats[underflows] = 0
    floats[:, ~settled] = np.nan
    rows.floats[:, run], rows.phases[run] = floats, answers.phases
    rows.settled[run], rows.underflows[run] = settled, underflows.any(axis=0)
