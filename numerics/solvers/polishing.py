"""More digits for the points of a sweep that float64 leaves short, by a few further Newton steps at 128 bits.

A sweep solves a model's equations F(x, θ) = 0 at many points θ of the parameters at once, and evaluates its outputs,
which are formulas in the root x, such as an estimator's limiting error. Cancellation or underflow can leave some points
with fewer correct digits than were asked for. For those points, this module repeats

    x ← x - J⁻¹·F(x, θ),   where J is the Jacobian of F.

F and J are evaluated a point at a time on *balls*, which are Arb's intervals (midpoint ± radius). A ball does not
underflow, and has bits to spare for cancellation. The linear solve stays in float64, over the whole batch. That is far
cheaper than solving each point afresh. The entries of x are *coordinates*: the unknowns, mapped to the whole real line.

Where float64 found the root, it often lacks digits only through the rounding in F. So such a point first takes one step
with F alone on balls, and with J and the outputs in float64.

After each step, the error left in x is estimated from the step's square and the rounding in F. The code calls it the
`doubt`. The outputs are evaluated on the balls x ± doubt, and the radii of the results are the outputs' errors. A point
is finished once those allow the digits. The errors are estimates, not proofs.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from flint import arb

from derive.model import Model, PhaseKind, Scope
from derive.terms.precision import working_precision
from numerics.compiler.emission import Program
from numerics.evaluation.programs import Backend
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
from numerics.solvers.float_steps import audit, step_with_doubt
from numerics.solvers.newton import Numbers
from numerics.solvers.system import System, closed_form_system
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.float64 import UNIT, Floats
from numerics.support.time_limit import check_deadline
from numerics.support.workers import shielded

_BITS = 128
_FAR = 10
"""A residual x - g(x) above this shows that x is far from its root, and the step is then x ← g(x)."""
_JACOBIAN_ERROR = 1e-3
"""The relative error allowed to a step whose J is from float64, at a point where F has lost digits there."""
_LEAST_ERROR = 1e-320
"""This is added to the error of any value that is not exactly 0, so that one which underflows does not look exact."""

# Entry by entry on arrays: a ball from a midpoint and a radius, and a ball's radius.
_ball = np.frompyfunc(arb, 2, 1)
_radius = np.frompyfunc(arb.rad, 1, 1)


class Unfinished(NamedTuple):
    """The points to polish. Each array has a column for each point.

    Attributes:
        batch: The parameters in float64.
        residues: The parameters' exact values less their floats.
        phases: Each point's position in `model.phases`, or `UNKNOWN_PHASE`.
        starts: The coordinates to start from. For a point of unknown phase, they may be any other point's root.
    """

    batch: Batch
    residues: Floats
    phases: Numbers
    starts: Floats


@shielded
def polish(model: Model, points: Unfinished) -> Answers:
    """The outputs of the points, with their errors. An error stays nan where Newton's method did not settle.

    A *phase* is a region of the parameters. In the *main* phase the outputs come from a root of the equations. In a
    closed-form phase they are formulas in the parameters, which need only be evaluated on balls.
    """
    batch, residues, phases, starts = points
    answers = Answers.blank(model, batch.count)
    with working_precision(_BITS), np.errstate(all="ignore"):
        parameters = np.empty(residues.shape, dtype=object)
        for row, values, residue in zip(parameters, batch.values, residues, strict=True):
            # Each parameter is its float plus its residue. The radius generously covers the residue's own rounding.
            row[:] = _ball(residue, np.abs(residue) * 4 * UNIT) + np.broadcast_to(values, batch.count).astype(object)
        for position, phase in enumerate(model.phases):
            if phase.kind is not PhaseKind.CLOSED_FORM:
                continue
            inside = np.flatnonzero(phases == position)
            if inside.size:
                system = closed_form_system(model, phase, Precision.ANY)
                no_unknowns = starts[:0]
                _settle(answers, model, system, parameters, inside, no_unknowns, batch.digits)
                answers.phases[inside] = position
        # The scope `OPTIMUM` says that any root is the problem's optimum. A root then exists only in the main phase,
        # so finding one settles an unknown phase. That fails if there is no unknown to solve for and no inequality
        # (requirement) to check, since the formulas then have values in every phase.
        root_shows_phase = model.scope is Scope.OPTIMUM and bool(model.unknowns or model.requirements)
        is_main = (phases == main_position(model)) | ((phases == UNKNOWN_PHASE) & root_shows_phase)
        if model.main_phase is not None or not model.phases:
            is_main[_mend_residuals(answers, model, points, parameters)] = False
            # Points are grouped by the unknowns that a symmetry makes exactly 0 there. The rest are `sought`.
            for system, inside in by_symmetry(model, batch, np.flatnonzero(is_main), Precision.ANY):
                rows = unknown_rows(model, system)
                _settle(answers, model, system, parameters, inside, starts[rows], batch.digits)
                answers.phases[inside] = main_position(model)
    return answers


def _mend_residuals(answers: Answers, model: Model, points: Unfinished, parameters: Numbers) -> Indices:
    """Audit the float64 roots again with their residuals from balls. Gives the points that then have the digits."""
    batch = points.batch
    rooted = np.flatnonzero((points.phases == main_position(model)) & bool(model.unknowns))
    groups = (by_symmetry(model, batch, rooted, precision) for precision in (Precision.FIXED, Precision.ANY))

    def audited(system: System, inside: Indices, residuals: Floats) -> tuple[Floats, Floats, Floats]:
        given = batch[inside]
        roots = points.starts[unknown_rows(model, system)][:, inside]
        return audit(system, given.values, given.errors, roots, relative_error(batch.digits), residuals)

    for (in_float64, group), (on_balls, _) in zip(*groups, strict=True):
        if not in_float64.size:
            continue
        # Balls are slow, so they are spent only where the outputs would have the digits if F were exactly 0.
        at_best = Answers.blank(model, batch.count)
        no_residuals = np.zeros((2 * in_float64.size, len(group)))
        at_best.store(model, in_float64, group, *audited(in_float64, group, no_residuals))
        inside = group[at_best.accurate(batch.digits, group)]
        if inside.size:
            roots = _ball(points.starts[unknown_rows(model, on_balls)][:, inside], 0)
            values, errors = _in_floats(_at_each(on_balls.residuals(Backend.ARB), parameters[:, inside], roots))
            residuals = np.vstack([values, errors + _JACOBIAN_ERROR * np.abs(values)])
            answers.store(model, in_float64, inside, *audited(in_float64, inside, residuals))
    mended = rooted[answers.accurate(batch.digits, rooted)]
    answers.phases[mended] = main_position(model)
    return mended


def _settle(
    answers: Answers, model: Model, system: System, parameters: Numbers, points: Indices, starts: Floats, digits: int
) -> None:
    """Run Newton's method at the points, and store their outputs in `answers`, until those have the digits."""
    coordinates = _ball(starts[:, points], 0)
    rounds = TOLERANCES.polishing_steps if system.size else 1
    for _ in range(rounds):
        doubt = np.empty((0, len(points)))
        is_going: Any = np.ones(len(points), dtype=bool)
        if system.size:
            step, doubt = _step(model, system, parameters[:, points], coordinates)
            is_going = np.isfinite(step).all(axis=0)
            coordinates = coordinates - np.where(is_going, step, 0).astype(object)
        near = np.flatnonzero(np.isfinite(doubt).all(axis=0))
        if near.size:
            box = coordinates[:, near] + _ball(0, doubt[:, near])
            values, errors = _in_floats(_at_each(system.outputs(Backend.ARB), parameters[:, points[near]], box))
            answers.store(model, system, points[near], coordinates[:, near].astype(float), values, errors)
            is_going[near] = ~answers.accurate(digits, points[near])
        points = points[is_going]
        coordinates = coordinates[:, is_going]
        if not points.size:
            break


def _step(model: Model, system: System, parameters: Numbers, coordinates: Numbers) -> tuple[Floats, Floats]:
    """Newton's step, and the error left after it. That error is nan unless the step is small enough to show it."""
    results = _at_each(system.linearization(Backend.ARB), parameters, coordinates)
    size = system.size
    # The residuals' radii stand in for the rounding errors that a float64 program would give after the residuals.
    floats = np.vstack([results[:size], _radius(results[:size]), results[size:]]).astype(float)
    step, doubt, _ = step_with_doubt(system, floats, np.zeros(coordinates.shape))
    if model.drifts:  # F is x - g(x) for a fixed-point map g, which is the better guide far from the root
        residuals = floats[:size]
        step = np.where(np.abs(residuals).max(axis=0) > _FAR, residuals, step)
    return step, doubt


def _in_floats(balls: Numbers) -> tuple[Floats, Floats]:
    """The values and errors of some balls. What underflows is not an exact zero, and what overflows is no answer."""
    values = balls.astype(float)
    errors = _radius(balls).astype(float)
    is_zero = (balls == 0).astype(bool)
    errors += np.where(is_zero, 0, UNIT * np.abs(values) + _LEAST_ERROR) + 0 * values  # 0·inf is nan
    return values, errors


def _at_each(program: Program, parameters: Numbers, coordinates: Numbers) -> Numbers:
    """A program's results at each point in turn, with a row for each result and a column for each point."""
    check_deadline()
    columns: Sequence[Sequence[arb]] = np.vstack([parameters, coordinates]).T.tolist()
    results = [ball for column in columns for ball in program(*column)]
    return np.fromiter(results, object, len(results)).reshape(len(columns), -1).T
