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

from collections.abc import Iterator
from dataclasses import dataclass, fields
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
from numerics.solvers.continuation import search
from numerics.solvers.coordinates import Precision
from numerics.solvers.float_steps import FloatStepper, audit, stack
from numerics.solvers.locate import home_root
from numerics.solvers.neighbours import nearest, spread_roots
from numerics.solvers.newton import newton, take, whole_or
from numerics.solvers.system import System, closed_form_system, system_for
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.exact import exact_to_float
from numerics.support.float64 import FLOAT_DIGITS, MOST_FLOAT_DIGITS, UNDERFLOW, Floats

Indices = NDArray[np.intp]

UNKNOWN_PHASE = -1

_LEAST_DIGITS = 6
"""Values are held to this many digits even where fewer are asked for."""
_FEW_LOST = 0.1
"""The share of points below which those that Newton's method has missed are tried from their neighbours' roots."""
_COLD_POINTS = 1000
"""The largest batch on which Newton's method is tried from a cold start before the phases are found."""
# Guesses go straight to the audit if, among every 61st point, most have a Newton step below `_ONE_STEP_AWAY`.
_SAMPLING = 61
_ONE_STEP_AWAY = 3e-8
_MOSTLY = 0.8
# In a search at more than `_FEW_NEIGHBOURS` points, every 16th is solved first.
_FEW_NEIGHBOURS = 400
_SAMPLE_OF = 16


@dataclass(frozen=True)
class Batch:
    """`count` points of the parameters, at which the outputs are wanted to so many `digits`.

    `values` has an array for each parameter, in the model's order, and `errors` has their rounding errors. A parameter
    that does not vary is a scalar.
    """

    values: list[Floats]
    errors: list[Floats]
    count: int
    digits: int = FLOAT_DIGITS

    def __getitem__(self, points: Indices) -> "Batch":
        where = whole_or(points, self.count)
        return Batch(take(self.values, where), take(self.errors, where), len(points), self.digits)


@dataclass(frozen=True)
class Answers:
    """What is known at each point of a batch. An error of nan means no answer.

    The arrays have a column for each point, and a row for each output, unknown or boundary. `phases` holds positions in
    `model.phases`, or `UNKNOWN_PHASE`; a model that has no phases counts its only one as 0.
    """

    phases: NDArray[np.int8]
    values: Floats
    errors: Floats
    coordinates: Floats
    boundaries: Floats
    boundary_errors: Floats

    @classmethod
    def blank(cls, model: Model, count: int) -> "Answers":
        def unknown(rows: int) -> Floats:
            return np.full((rows, count), np.nan)

        return cls(
            phases=np.full(count, UNKNOWN_PHASE, np.int8),
            values=unknown(len(model.outputs)),
            errors=unknown(len(model.outputs)),
            coordinates=unknown(len(model.unknowns)),
            boundaries=unknown(len(model.boundaries)),
            boundary_errors=unknown(len(model.boundaries)),
        )

    def store(
        self, model: Model, system: System, points: Indices, coordinates: Floats, values: Floats, errors: Floats
    ) -> None:
        """Keep what a system of the model gave at some points. The system may have fewer unknowns and outputs."""
        where = whole_or(points, len(self.phases))
        computed = dict(zip(system.output_names, zip(values, errors, strict=True), strict=True))
        for row, name in enumerate(model.outputs):
            if name in computed:
                self.values[row, where], self.errors[row, where] = computed[name]
            else:
                self.values[row, where] = float(system.exact_outputs[name])
                self.errors[row, where] = 0.0
        if system.size:
            solved = dict(zip(_rows(model, system), coordinates, strict=True))
            for row in range(len(model.unknowns)):
                self.coordinates[row, where] = solved.get(row, 0.0)

    def underflows(self) -> NDArray[np.bool_]:
        """For each output and point, whether the value is too small for float64 without being exactly 0."""
        rows = zip(self.values, self.errors, strict=True)
        return np.array([(np.abs(values) + errors < UNDERFLOW) & (errors > 0) for values, errors in rows])

    def accurate(self, digits: int, points: Any = slice(None)) -> NDArray[np.bool_]:
        """Whether every output of a point has the digits, or is too small for float64."""
        accurate = np.ones(len(self.phases[points]), dtype=bool)
        for values, errors in zip(self.values, self.errors, strict=True):  # a row at a time stays in the cache
            size = np.abs(values[points])
            errors = errors[points]
            good = errors < _allowed_error(size, digits)
            if not good.all():
                accurate &= good | (errors == 0) | (size + errors < UNDERFLOW)
        return accurate


def _allowed_error(size: Floats, digits: int) -> Floats:
    """The absolute error within which a value of this size has the digits."""
    if digits <= FLOAT_DIGITS:
        return size * _relative_error(digits)
    with np.errstate(divide="ignore"):
        # A value next to a power of ten may truly lie just below it, where the last digit is ten times finer.
        last_place = np.floor(np.log10(size * (1 - 1e-9))) + 1 - digits
        return np.asarray(TOLERANCES.share_of_last_digit * 10**last_place)


def _relative_error(digits: int) -> float:
    """The relative error allowed: 2e-11 for 10 digits, and ten times as much for each digit fewer, down to 6."""
    return float(TOLERANCES.error_at_10_digits * 10 ** (FLOAT_DIGITS - max(digits, _LEAST_DIGITS)))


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
        is_cheap = batch.count <= _COLD_POINTS and not model.drifts
        hopeful: Any = np.full(batch.count, is_cheap)
    else:
        hopeful = np.isfinite(guess).all(axis=0)
    root_settles_phase = bool(model.unknowns) and (model.scope is Scope.OPTIMUM or not model.phases)
    for system, points in by_symmetry(model, batch, np.flatnonzero(hopeful & root_settles_phase)):
        if guess is None:
            start = _cold_start(system, batch[points])
        else:
            start = guess[_rows(model, system)].take(points, 1)
            if _is_mostly_there(system, batch[points[::_SAMPLING]], start[:, ::_SAMPLING]):
                again, _ = _audit(answers, model, system, batch, points, start)
                points = points[again]
                start = start.take(again, 1)
        coordinates, steps = newton(
            FloatStepper(system), batch[points].values, start, TOLERANCES.cold_iterations, stragglers=stragglers
        )
        _record_roots(answers, model, system, batch, points, coordinates, steps > 0)


def _is_mostly_there(system: System, sample: Batch, start: Floats) -> bool:
    """Whether the audit's own step is all that most points need, as on a dense grid."""
    if sample.count < _SAMPLING:
        return False
    _, sizes = FloatStepper(system)(sample.values, start)
    return bool(np.mean(sizes.max(axis=0, initial=0) < _ONE_STEP_AWAY) > _MOSTLY)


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
        _record_roots(answers, model, system, batch, lost, *_roots(system, batch[lost]))


def _roots(system: System, batch: Batch, with_paths: bool = True) -> tuple[Floats, NDArray[np.bool_]]:
    """Coordinates close to the roots, and where they were found.

    Where a point has only one root, a sample is solved first, and the others start from their nearest neighbours.
    The last resort, unless `with_paths` is false, is to follow the root along a path from easy parameters.
    """
    stepper = FloatStepper(system)
    coordinates = _cold_start(system, batch)
    found = np.zeros(batch.count, dtype=bool)
    if system.size and system.model.scope is Scope.OPTIMUM and batch.count > _FEW_NEIGHBOURS:
        sample = np.arange(0, batch.count, _SAMPLE_OF)
        roots, found[sample] = _roots(system, batch[sample], with_paths=False)
        coordinates[:, found] = roots[:, found[sample]]
        spread_roots(stepper, batch.values, coordinates, found)
        # What both its neighbours and fixed-point iteration miss is nearly always beyond float64's range.
        if system.model.drifts and found.any():
            with_paths = False
    lost = np.flatnonzero(~found)
    parameters = batch[lost].values
    easy = system.continuation_start(Backend.NUMPY)(*parameters)
    strides = TOLERANCES.strides_with_integrals if system.dimension else TOLERANCES.strides_in_float64
    if not with_paths:
        strides = 0
    coordinates[:, lost], found[lost] = search(stepper, parameters, easy, coordinates[:, lost], strides)
    return coordinates, found


def _cold_start(system: System, batch: Batch) -> Floats:
    """The coordinates of the model's own start if it names one, and otherwise of its root at ordinary parameters."""
    if system.model.start:
        return stack(system.start(Backend.NUMPY)(*batch.values), batch.count)
    return stack(home_root(system.model), batch.count)


def main_position(model: Model) -> int:
    """The position in `model.phases` of the phase whose outputs come from the equations."""
    return 0 if model.main_phase is None else model.phases.index(model.main_phase)


def _rows(model: Model, system: System) -> list[int]:
    """The positions among the model's unknowns of those that a system solves for."""
    return [model.unknowns.index(unknown) for unknown in system.model.sought]


def by_symmetry(
    model: Model, batch: Batch, points: Indices, precision: Precision = Precision.FIXED
) -> Iterator[tuple[System, Indices]]:
    """The points grouped by the symmetries that hold at them exactly, each group with its reduced system.

    A symmetry makes an unknown exactly 0 at one value of a parameter, as equal class shares do to the intercept.
    """
    symmetries = model.symmetries
    codes = np.zeros(batch.count, dtype=np.int8)  # a bit for each symmetry
    for bit, symmetry in enumerate(symmetries):
        column = [parameter.symbol for parameter in model.parameters].index(symmetry.parameter)
        value = exact_to_float(symmetry.value)
        if sp.Rational(value) == symmetry.value:
            holds = (batch.values[column] == value) & (batch.errors[column] == 0)
            codes += holds * np.int8(2**bit)
    codes = codes[points]
    for code in np.flatnonzero(np.bincount(codes)):
        holding = tuple(symmetry for bit, symmetry in enumerate(symmetries) if (code >> bit) & 1)
        yield system_for(model, precision, holding), points[codes == code]


def _record_roots(
    answers: Answers, model: Model, system: System, batch: Batch, points: Indices, coordinates: Floats, close: Any
) -> None:
    """Audit the points that came `close` to a root, and again those that still lack digits."""
    if not close.all():
        points = points[close]
        coordinates = coordinates[:, close]
    for _ in range(TOLERANCES.audits):
        if not points.size:
            break
        again, coordinates = _audit(answers, model, system, batch, points, coordinates, sharp=True)
        points = points[again]
        coordinates = coordinates.take(again, 1)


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
    wanted = _relative_error(batch.digits) if sharp else np.inf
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
    # Sorting brings equal columns of the table together. `copies` then has each point's place among the distinct ones.
    order = np.lexsort(table) if columns else np.arange(batch.count)
    is_new = np.concatenate([[True], (table[:, order[1:]] != table[:, order[:-1]]).any(axis=0)])
    distinct = table[:, order[is_new]]
    copies = np.empty(batch.count, dtype=np.intp)
    copies[order] = np.cumsum(is_new) - 1
    own = Batch(list(distinct[: len(columns)]), list(distinct[len(columns) :]), distinct.shape[1])
    answers = Answers.blank(boundary, own.count)
    if boundary.scope is Scope.OPTIMUM or not boundary.unknowns:
        _solve_by_phase(answers, boundary, own, np.arange(own.count))
    row = list(boundary.outputs).index(name)
    return answers.values[row, copies], answers.errors[row, copies]
