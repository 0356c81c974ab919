"""The points that float64 leaves short of digits, taken on from where it stopped with the same programs on balls.

A ball does not underflow, and has bits to spare for cancellation. Only the formulas are evaluated a point at a time;
the linear algebra stays in float64, over the whole batch. As there, the errors are estimates and not proofs.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from derive.model import Model, PhaseKind, Scope
from derive.terms.precision import working_precision
from numerics.compiler.emission import Program
from numerics.evaluation.programs import Backend
from numerics.solvers.batch import UNKNOWN_PHASE, Answers, Batch, Indices, by_symmetry, main_position
from numerics.solvers.coordinates import Precision
from numerics.solvers.float_steps import step_with_doubt
from numerics.solvers.newton import Numbers
from numerics.solvers.system import System, closed_form_system
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.float64 import UNIT, Floats
from numerics.support.time_limit import check_deadline
from numerics.support.workers import shielded

_BITS = 128
_FAR = 10
_LEAST_ERROR = 1e-320
_ball, _radius = np.frompyfunc(arb, 2, 1), np.frompyfunc(arb.rad, 1, 1)


class Unfinished(NamedTuple):
    """`residues` are the parameters' exact values less their floats. A point of unknown phase starts from any root."""

    batch: Batch
    residues: Floats
    phases: Numbers
    starts: Floats


@shielded
def polish(model: Model, points: Unfinished) -> Answers:
    batch, residues, phases, starts = points
    answers = Answers.blank(model, batch.count)
    with working_precision(_BITS), np.errstate(all="ignore"):
        parameters = np.empty(residues.shape, dtype=object)
        for row, values, residue in zip(parameters, batch.values, residues, strict=True):
            row[:] = _ball(residue, np.abs(residue) * 4 * UNIT) + np.broadcast_to(values, batch.count).astype(object)
        for position, phase in enumerate(model.phases):
            if phase.kind is PhaseKind.CLOSED_FORM and (inside := np.flatnonzero(phases == position)).size:
                system = closed_form_system(model, phase, Precision.ANY)
                _settle(answers, model, system, parameters, inside, starts[:0], batch.digits)
                answers.phases[inside] = position
        # Formulas with nothing to solve or to check have a value in any phase, and so show nothing about it.
        root_shows_phase = model.scope is Scope.OPTIMUM and bool(model.unknowns or model.requirements)
        is_main = (phases == main_position(model)) | ((phases == UNKNOWN_PHASE) & root_shows_phase)
        if model.main_phase is not None or not model.phases:
            for system, inside in by_symmetry(model, batch, np.flatnonzero(is_main), Precision.ANY):
                rows = [model.unknowns.index(unknown) for unknown in system.model.sought]
                _settle(answers, model, system, parameters, inside, starts[rows], batch.digits)
                answers.phases[inside] = main_position(model)
    return answers


def _settle(
    answers: Answers, model: Model, system: System, parameters: Numbers, points: Indices, starts: Floats, digits: int
) -> None:
    """Newton's method, with the outputs enclosed after each step that is small enough to say how far the root is."""
    size, coordinates = system.size, _ball(starts[:, points], 0)
    for _ in range(TOLERANCES.polishing_steps if size else 1):
        doubt = np.empty((0, len(points)))
        is_going: Any = np.ones(len(points), dtype=bool)
        if size:
            results = _at_each(system.linearization(Backend.ARB), parameters[:, points], coordinates)
            floats = np.vstack([results[:size], _radius(results[:size]), results[size:]]).astype(float)
            step, doubt = step_with_doubt(system, floats, np.zeros((size, len(points))))
            if model.drifts:  # far from the root, the fixed-point map is the better guide
                step = np.where(np.abs(floats[:size]).max(axis=0) > _FAR, floats[:size], step)
            is_going = np.isfinite(step).all(axis=0)
            coordinates = coordinates - np.where(is_going, step, 0).astype(object)
        if (near := np.flatnonzero(np.isfinite(doubt).all(axis=0))).size:
            box = coordinates[:, near] + _ball(0, doubt[:, near])
            outputs = _at_each(system.outputs(Backend.ARB), parameters[:, points[near]], box)
            values, errors = outputs.astype(float), _radius(outputs).astype(float)
            # What underflows is not an exact zero, and what overflows is no answer.
            errors += np.where((outputs == 0).astype(bool), 0, UNIT * np.abs(values) + _LEAST_ERROR) + 0 * values
            answers.store(model, system, points[near], coordinates[:, near].astype(float), values, errors)
            is_going[near] = ~answers.accurate(digits, points[near])
        points, coordinates = points[is_going], coordinates[:, is_going]
        if not points.size:
            break


def _at_each(program: Program, parameters: Numbers, coordinates: Numbers) -> Numbers:
    """A row for each result."""
    check_deadline()
    columns: Sequence[Sequence[arb]] = np.vstack([parameters, coordinates]).T.tolist()
    results = [ball for column in columns for ball in program(*column)]
    return np.fromiter(results, object, len(results)).reshape(len(columns), -1).T
