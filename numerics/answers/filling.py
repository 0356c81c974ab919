"""Filling in a table's rows, each by the cheapest arithmetic that gives the digits asked for.

The table is that of `sweep`. It has a model's outputs, such as an estimator's limiting test error, on a grid of the
parameters. The outputs are formulas in the root of the model's equations, so each point needs a solve, and high
precision is far slower than float64.

A row is one point of the parameters. It is *settled* once its phase (its region, such as exact recovery) is known and
its outputs have their digits. The rows go through these steps in turn:

1. All are solved together in float64, which settles most.
2. Those that are left are refined in batches from their float64 roots, on *balls*: intervals with many more bits.
3. In some regions another system of equations replaces the model's own, as where the fit interpolates. Each of the
   model's `handovers` names such a system, and the rows in its region are solved with that.
4. The last few are solved one at a time, as `solve` would.
5. A row may be at a *closed end*, an end of a domain that the parameter may take (lambda = 0), or at a limit
   (`lambda=0+`). The model is derived again for those values, and each such group is filled as a table of its own.

A large table takes the first two steps a *slab* at a time, which is a part of its grid, so that only its results take
much memory.

`again` is always `fill` itself with the same settings, for filling a group of rows by another model. `rows.adopt` then
records that group's answers in the whole table, and `rows.elsewhere` lists the rows that were answered so.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from derive.formulas.trees import proved_sign
from derive.model import Model, Scope
from derive.model.rewriting import phases_hold_at, requirements_of
from numerics.answers.approach import objections
from numerics.answers.at_zero import limit_if_undecided
from numerics.evaluators.abilities import Ability
from numerics.evaluators.choice import evaluator_for, has_quickly
from numerics.evaluators.evaluator import Jump, Request
from numerics.pieces.ends import model_at_ends, model_with_values
from numerics.pieces.point import solve_point
from numerics.results.outcomes import undecided
from numerics.results.rows import PointTask, Rows
from numerics.results.solution import Solution
from numerics.solvers.batch import UNKNOWN_PHASE, Answers, Indices, main_position
from numerics.solvers.coordinates import Precision
from numerics.solvers.grid import batch_of
from numerics.solvers.neighbours import nearest
from numerics.solvers.polishing import Unfinished, polish
from numerics.solvers.system import system_for
from numerics.support.exact import exact_to_float
from numerics.support.float64 import FLOAT_DIGITS, MOST_FLOAT_DIGITS, Floats
from numerics.support.progress import listening, report_progress, with_progress
from numerics.support.slabs import Slab, slabs
from numerics.support.time_limit import Unsettled, check_deadline
from numerics.support.values import Values
from numerics.support.workers import map_on_workers

_POLISHED_TOGETHER = 1000


def fill(rows: Rows, needs_tiny_values: bool, in_float64_alone: bool = False) -> None:
    """Fill in the rows. With `needs_tiny_values`, an output too small for float64 is computed and not left as 0."""
    again = partial(fill, needs_tiny_values=needs_tiny_values, in_float64_alone=in_float64_alone)
    at_ends = list(_at_closed_ends(rows))
    is_inner = np.ones(len(rows), dtype=bool)
    for indices in at_ends:
        is_inner[indices] = False
    with rows.keeping_what_is_done():
        _fill_together(rows, is_inner, needs_tiny_values, in_float64_alone)
        _fill_handed_over(rows, again)
        if not in_float64_alone:
            _fill_one_by_one(rows, is_inner, again)
    for indices in at_ends:
        _fill_at_end(rows, indices, again, in_float64_alone)


def _fill_together(rows: Rows, is_wanted: NDArray[np.bool_], needs_tiny_values: bool, in_float64_alone: bool) -> None:
    """Fill in the rows that float64, or a batch on balls, can settle."""
    model = rows.model
    is_float64_of_use = _floats_may_do(rows) or bool(model.unknowns)  # a rough root is a start for more digits
    if not is_wanted.any() or model.is_discrete or not is_float64_of_use:
        return
    may_polish = _floats_may_do(rows) and not in_float64_alone and _is_cheap_on_balls(model)
    try:
        _fill_by_slabs(rows, is_wanted, may_polish)
    finally:
        if needs_tiny_values:
            rows.settled[rows.underflows] = False
    # A handover with a `margin` applies where that formula is positive at its system's root, so it must be tried.
    for handover in model.handovers:
        if handover.margin is not None and handover.system is not None and not handover.reason and _floats_may_do(rows):
            _adopt_exact_fits(rows, np.flatnonzero(is_wanted & ~rows.settled), handover.system)


def _is_cheap_on_balls(model: Model) -> bool:
    """Whether the model can be evaluated on balls, and has no integrals to make that slow."""
    return has_quickly(model, Ability.CLAIMS) and not system_for(model, Precision.FIXED).dimension


def _fill_handed_over(rows: Rows, again: Callable[[Rows], None]) -> None:
    """Fill in the rows in each phase that another `system` of equations answers.

    A handover that has a `reason` has no answer, and its rows are left undecided for that reason.
    """
    handovers = [handover for handover in rows.model.handovers if handover.phase]
    if not handovers:
        return
    codes, outcomes = rows.outcomes(np.arange(len(rows)))
    for handover in handovers:
        indices = np.flatnonzero(np.array([outcome.phase == handover.phase for outcome in outcomes])[codes])
        if indices.size:
            own = _rows_at(rows, indices, handover.system or rows.model)
            if handover.reason:
                own.stopped.append(handover.reason)
            else:
                again(own)
            rows.adopt(indices, own)


def _fill_one_by_one(rows: Rows, is_wanted: NDArray[np.bool_], again: Callable[[Rows], None]) -> None:
    """Solve each remaining row at high precision.

    Rows that need a derivation of their own are first filled in groups.
    """

    def open_points() -> Indices:
        is_open = is_wanted & ~rows.settled
        for adopted, _ in rows.elsewhere:
            is_open[adopted] = False
        return np.flatnonzero(is_open)

    for indices, typed in _with_phases_of_their_own(rows, open_points()):
        own = _rows_at(rows, indices, typed)
        again(own)
        rows.adopt(indices, own)
    left = open_points()
    solver = RowSolver(rows.model, Request(rows.digits, rows.certify, rows.needed))
    solutions = map_on_workers(RowSolver.solve, solver, map(rows.task, map(int, left)))
    for place, solution in zip(with_progress("points at high precision", range(len(left))), solutions, strict=True):
        rows.store(int(left[place]), solution)


def _fill_at_end(rows: Rows, indices: Indices, again: Callable[[Rows], None], in_float64_alone: bool) -> None:
    """Fill in some rows that share their closed ends, with the model derived again for those."""
    model = rows.model
    point = rows.point(int(indices[0]))
    try:
        end = _rows_at(rows, indices, model_at_ends(model, point))
    except Unsettled as reason:
        end = _rows_at(rows, indices, model)
        end.stopped.append(str(reason))
    else:
        again(end)
    # `vanishing` names the parameter, if any, whose value 0 stands for the limit `0+`.
    if point.get(model.vanishing) == 0 and not in_float64_alone:
        _finish_limits(model, end)
    rows.adopt(indices, end)


def _with_phases_of_their_own(rows: Rows, indices: Indices) -> Iterator[tuple[Indices, Model]]:
    """Groups of rows at which the phases derived in symbols may be wrong, each with a model derived for its values.

    That can happen if the derivation recorded a `doubt` that it found every phase, or if a phase boundary assumed some
    formula to be positive (its requirements). Only a model that has its `source`, the definition, can be derived again.
    """
    model = rows.model
    if model.source is None or not (model.doubt or requirements_of(model)):
        return
    groups: dict[Model, list[int]] = {}
    for index in map(int, indices):
        point = rows.point(index)
        if phases_hold_at(model, point):
            continue
        typed = model_with_values(model, point)
        if typed is not None:
            groups.setdefault(typed, []).append(index)
    yield from ((np.array(group), typed) for typed, group in groups.items())


def _finish_limits(model: Model, limits: Rows) -> None:
    """Settle what is left of the limits at `0+`, and withdraw any that the solutions at small values contradict."""
    with limits.keeping_what_is_done():
        for index in map(int, np.flatnonzero(~limits.settled)):
            check_deadline()
            limits.store(index, limit_if_undecided(model, limits.solution(index), limits.certify))
    if limits.is_scan:  # a search checks the one limit that it gives
        return
    for slab in slabs(limits.shape):
        try:
            reasons = objections(model, limits.point(0), _within(limits, slab), limits.floats[:, slab.run])
        except Unsettled as reason:
            unchecked = slab.run.start + np.flatnonzero(limits.settled[slab.run.start :])
            if unchecked.size:
                withdrawn = _rows_at(limits, unchecked, model)
                withdrawn.stopped.append(str(reason))
                limits.adopt(unchecked, withdrawn)
            return
        for place, why in reasons.items():
            index = slab.run.start + place
            limits.store(index, undecided(model, limits.point(index), limits.digits, why))


def _within(rows: Rows, slab: Slab) -> dict[str, Values]:
    """The parameters' values on a slab of the rows."""
    return {name: values.within(rows.shape, slab) for name, values in rows.parameters.items()}


def _fill_by_slabs(rows: Rows, is_wanted: NDArray[np.bool_], may_polish: bool = False) -> None:
    """Fill in the rows in float64, and if they `may_polish`, on balls. Only the roots that will be needed are kept."""
    for slab in slabs(rows.shape):
        parameters = _within(rows, slab)
        roots = _fill_in_float64(rows, slab, parameters, is_wanted)
        if may_polish:
            _fill_on_balls(rows, slab, parameters, is_wanted[slab.run] & ~rows.settled[slab.run], roots)
        places = np.flatnonzero(~rows.settled[slab.run] | rows.underflows[slab.run])
        places = places[np.isfinite(roots[:, places]).all(axis=0)]
        if places.size:
            rows.starts.append((slab.run.start + places, roots[:, places]))


def _fill_in_float64(rows: Rows, slab: Slab, parameters: dict[str, Values], is_wanted: NDArray[np.bool_]) -> Floats:
    """Fill in a slab as far as float64 can, and give the coordinates of its roots."""
    digits = rows.digits if _floats_may_do(rows) else FLOAT_DIGITS
    rounded = [values.rounded for values in parameters.values()]
    roots = np.empty((len(rows.model.unknowns), math.prod(slab.shape)))
    for own, answers in evaluator_for(rows.model).grid(rounded, slab.shape, digits):
        roots[:, own] = answers.coordinates
        run = slice(slab.run.start + own.start, slab.run.start + own.stop)
        if _floats_may_do(rows):
            _store_outputs(rows, run, answers)
            rows.boundaries[:, :, run] = answers.boundaries, answers.boundary_errors
        rows.settled[run] &= is_wanted[run]
        report_progress("points", run.stop, len(rows))
    return roots


def _fill_on_balls(
    rows: Rows, slab: Slab, parameters: dict[str, Values], is_open: NDArray[np.bool_], roots: Floats
) -> None:
    """Refine a slab's unsettled rows on balls.

    One with no float64 root starts from its neighbour's, if the root is unique.
    """
    if not is_open.any():
        return
    whole = batch_of([values.rounded for values in parameters.values()], slab.shape, rows.digits)
    phases = rows.phases[slab.run].copy()
    starts = roots.copy()
    has_root = (phases != UNKNOWN_PHASE) & np.isfinite(starts).all(axis=0)
    lost = np.flatnonzero(is_open & ~has_root)
    # With the scope OPTIMUM, any root is the estimator's optimum, so the start cannot lead to a wrong one.
    if rows.model.scope is Scope.OPTIMUM and has_root.any() and lost.size:
        starts[:, lost] = starts[:, nearest(whole.values, lost, np.flatnonzero(has_root))]

    def task(run: Indices) -> Unfinished:
        residues = [values.residues(values.positions(slab.shape, run)) for values in parameters.values()]
        return Unfinished(whole[run], np.reshape(residues, (-1, len(run))), phases[run], starts[:, run])

    runs = np.array_split(np.flatnonzero(is_open), is_open.sum() // _POLISHED_TOGETHER + 1)
    results = map_on_workers(polish, rows.model, map(task, runs))
    for run, answers in zip(with_progress("batches on balls", runs), results, strict=True):
        _store_outputs(rows, slab.run.start + run, answers)


def _at_closed_ends(rows: Rows) -> Iterator[Indices]:
    """The indices of the rows that are at a closed end or at `0+`, in groups that have the same ends."""
    # By the parameter's name: the ends of its domain for which the model must be derived again.
    pending = {} if rows.model.ends is None else rows.model.ends.pending
    codes = np.zeros((), dtype=np.int64)
    for name, ends in pending.items():
        values = rows.parameters[name]
        own = np.zeros(values.floats.size, dtype=np.int8)
        for code, end in enumerate(ends, 1):
            # Float64 only picks the candidates. The exact comparison below decides.
            near = np.flatnonzero(np.isclose(values.floats.ravel(), exact_to_float(end), rtol=1e-14, atol=0))
            own[[index for index in near.tolist() if proved_sign(values.exact(index) - end) == 0]] = code
        # A parameter is inside its domain or at one of two ends, so it gives one digit of a code in base 3.
        if own.any():
            codes = 3 * codes + own.reshape(values.floats.shape).astype(np.int64)
    return (np.flatnonzero(np.broadcast_to(codes == code, rows.shape)) for code in np.unique(codes) if code)


def _rows_at(rows: Rows, indices: Indices, model: Model) -> Rows:
    """Blank rows of a model for some of the points. A whole grid keeps its shape, from which it is solved faster."""
    parameters = rows.parameters
    shape = rows.shape
    if len(indices) < len(rows):
        parameters = {name: values.picked(rows.shape, indices) for name, values in rows.parameters.items()}
        shape = (len(indices),)
    return replace(blank_rows(model, parameters, shape, rows.digits, rows.certify, rows.needed), is_scan=rows.is_scan)


@dataclass(frozen=True)
class RowSolver:
    """Solves one point at high precision, from the float root if there is one."""

    model: Model
    request: Request

    def solve(self, task: PointTask) -> Solution:
        point, guess = task
        with listening(None):
            return solve_point(self.model, point, replace(self.request, guess=guess))


def blank_rows(
    model: Model,
    parameters: dict[str, Values],
    shape: tuple[int, ...],
    digits: int,
    certify: bool,
    needed: frozenset[str] | None = None,
) -> Rows:
    """The rows of a table in which no point is settled yet."""
    count = math.prod(shape)
    return Rows(
        model,
        parameters,
        shape,
        digits,
        certify,
        floats=np.full((len(model.outputs), count), np.nan),
        phases=np.full(count, UNKNOWN_PHASE, np.int8),
        settled=np.zeros(count, dtype=bool),
        underflows=np.zeros(count, dtype=bool),
        boundaries=np.full((2, len(model.boundaries), count), np.nan),
        with_tiny_values=RowSolver(model, Request(digits, certify, needed)).solve,
        gaps=_gaps,
        jumps=_jumps,
        needed=needed,
    )


def _adopt_exact_fits(rows: Rows, indices: Indices, exact: Model) -> None:
    """Solve some unsettled rows as interpolating fits, and keep those at which that system, `exact`, has a root.

    A root of that system counts only if the condition holds under which the interpolating fit is the optimum.
    """
    exact = _renamed(exact, rows.model.name)

    def solved(chosen: Indices) -> tuple[Rows, Indices]:
        found = _rows_at(rows, chosen, exact)
        _fill_by_slabs(found, np.ones(len(found), dtype=bool))
        has_root = found.settled & (found.phases == main_position(exact))
        return found, chosen[has_root & ~found.underflows]

    if not indices.size:
        return
    _, inside = solved(indices)
    if not inside.size:
        return
    found, still_inside = solved(inside)  # rows are adopted whole, so the good points are solved on their own
    if still_inside.size == inside.size:
        rows.adopt(inside, found)


@lru_cache(maxsize=16)
def _renamed(model: Model, name: str) -> Model:
    """The model under another name. It is cached, since each new model is compiled afresh."""
    return replace(model, name=name)


def _gaps(rows: Rows) -> list[Floats]:
    """For a plot: values that are 0 on each phase boundary. A table with an optimized parameter has none."""
    if rows.is_tuned:
        return []
    rounded = [values.rounded for values in rows.parameters.values()]
    return evaluator_for(rows.model).margins(batch_of(rounded, rows.shape))


def _jumps(rows: Rows, indices: Any, name: str, output: str) -> list[Jump]:
    """For a plot: where an output jumps along the parameter `name`, as a Bayes error may."""
    if rows.is_tuned or not evaluator_for(rows.model).may_jump:
        return []
    points = [rows.point(index) for index in indices.tolist()]
    others = {key: value for key, value in points[0].items() if key != name}
    return evaluator_for(model_at_ends(rows.model, others)).jumps_along(name, points, output)


def _floats_may_do(rows: Rows) -> bool:
    """Whether float64 can give the final answer: no proof is asked for, and few enough digits."""
    return not rows.certify and rows.digits <= MOST_FLOAT_DIGITS


def _forget_vague_outputs(rows: Rows, answers: Answers) -> None:
    """Make an output undefined where it lacks the digits and is not needed, so that it holds back no point."""
    for name, values, errors in zip(rows.model.outputs, answers.values, answers.errors, strict=True):
        if rows.needed and name not in rows.needed:
            is_vague = ~replace(answers, values=values[None], errors=errors[None]).accurate(rows.digits)
            is_vague &= ~np.isnan(errors)  # that means no root
            values[is_vague] = np.nan
            errors[is_vague] = 0


def _store_outputs(rows: Rows, run: slice | Indices, answers: Answers) -> None:
    if rows.is_scan:
        _forget_vague_outputs(rows, answers)
    settled = answers.accurate(rows.digits) & (answers.phases != UNKNOWN_PHASE)
    underflows = answers.underflows()
    floats = answers.values
    floats[underflows] = 0
    floats[:, ~settled] = np.nan
    rows.floats[:, run] = floats
    rows.phases[run] = answers.phases
    rows.settled[run] = settled
    rows.underflows[run] = underflows.any(axis=0)
