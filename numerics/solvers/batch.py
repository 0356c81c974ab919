"""Many points in float64: their phases, their outputs and the outputs' errors."""

from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import lru_cache
from itertools import compress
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
_FEW_LOST = 0.1
_SAMPLING, _ONE_STEP_AWAY = 61, 3e-8
_COLD_POINTS = 1000
_FEW_NEIGHBOURS, _SAMPLE_OF = 400, 16


@dataclass(frozen=True)
class Batch:
    """Parameters in the model's order, with their rounding errors. One that does not vary is a scalar."""

    values: list[Floats]
    errors: list[Floats]
    count: int
    digits: int = FLOAT_DIGITS

    def __getitem__(self, points: Indices) -> "Batch":
        where = whole_or(points, self.count)
        return Batch(take(self.values, where), take(self.errors, where), len(points), self.digits)


@dataclass(frozen=True)
class Answers:
    """A row for each output, unknown or boundary, and a column for each point. An error of nan is no answer.

    `phases` holds positions in `model.phases`; a model that has none counts its one phase as 0.
    """

    phases: NDArray[np.int8]
    values: Floats
    errors: Floats
    coordinates: Floats
    boundaries: Floats
    boundary_errors: Floats

    @classmethod
    def blank(cls, model: Model, count: int) -> "Answers":
        heights = (*[len(model.outputs)] * 2, len(model.unknowns), *[len(model.boundaries)] * 2)
        return cls(np.full(count, UNKNOWN_PHASE, np.int8), *(np.full((h, count), np.nan) for h in heights))

    def store(
        self, model: Model, system: System, points: Indices, coordinates: Floats, values: Floats, errors: Floats
    ) -> None:
        """What a system of the model gave at some points. It may have fewer unknowns and outputs."""
        where = whole_or(points, len(self.phases))
        computed = dict(zip(system.output_names, zip(values, errors, strict=True), strict=True))
        for row, name in enumerate(model.outputs):
            value, error = computed[name] if name in computed else (float(system.exact_outputs[name]), 0.0)
            self.values[row, where], self.errors[row, where] = value, error
        if system.size:
            solved = dict(zip(_rows(model, system), coordinates, strict=True))
            for row in range(len(model.unknowns)):
                self.coordinates[row, where] = solved.get(row, 0.0)

    def underflows(self) -> NDArray[np.bool_]:
        rows = zip(self.values, self.errors, strict=True)
        return np.array([(np.abs(values) + errors < UNDERFLOW) & (errors > 0) for values, errors in rows])

    def accurate(self, digits: int, points: Any = slice(None)) -> NDArray[np.bool_]:
        """Whether every output of a point has the digits, or is too small for float64."""
        accurate = np.ones(len(self.phases[points]), dtype=bool)
        for values, errors in zip(self.values, self.errors, strict=True):  # a row at a time stays in the cache
            size, errors = np.abs(values[points]), errors[points]
            allowed = size * _relative_error(digits)
            if digits > FLOAT_DIGITS:
                with np.errstate(divide="ignore"):
                    allowed = TOLERANCES.share_of_last_digit * 10 ** (
                        np.floor(np.log10(size * (1 - 1e-9))) + 1 - digits
                    )
            good = errors < allowed
            if not good.all():
                accurate &= good | (errors == 0) | (size + errors < UNDERFLOW)
        return accurate


def _relative_error(digits: int) -> float:
    return float(TOLERANCES.error_at_10_digits * 10 ** (FLOAT_DIGITS - max(digits, _LEAST_DIGITS)))


def solve_batch(model: Model, batch: Batch, guess: Floats | None = None) -> Answers:
    """Newton from the guess (nan where there is none). Where that fails, find the phase and search harder.

    With no guess, a few points try a cold start first: that is cheaper than the phases if most have a root.
    """
    answers = Answers.blank(model, batch.count)
    is_cheap = batch.count <= _COLD_POINTS and not model.drifts
    hopeful = np.full(batch.count, is_cheap) if guess is None else np.isfinite(guess).all(axis=0)
    root_settles_phase = bool(model.unknowns) and (model.scope is Scope.OPTIMUM or not model.phases)
    has_neighbours = guess is None and model.scope is Scope.OPTIMUM
    for system, points in by_symmetry(model, batch, np.flatnonzero(hopeful & root_settles_phase)):
        start = _cold_start(system, batch[points]) if guess is None else guess[_rows(model, system)].take(points, 1)
        if guess is not None and _is_mostly_there(system, batch[points[::_SAMPLING]], start[:, ::_SAMPLING]):
            again = _audit(answers, model, system, batch, points, start)[0]
            points, start = points[again], start.take(again, 1)
        stragglers = _FEW_LOST * has_neighbours
        coordinates, steps = newton(
            FloatStepper(system), batch[points].values, start, TOLERANCES.cold_iterations, stragglers=stragglers
        )
        _record_roots(answers, model, system, batch, points, coordinates, steps > 0)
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


def _is_mostly_there(system: System, sample: Batch, start: Floats) -> bool:
    """On a dense grid the audit's own step is all that most points need."""
    if sample.count < _SAMPLING:
        return False
    sizes = FloatStepper(system)(sample.values, start)[1].max(axis=0, initial=0)
    return bool(np.mean(sizes < _ONE_STEP_AWAY) > 0.8)


def _solve_by_phase(answers: Answers, model: Model, batch: Batch, points: Indices) -> None:
    phases = _classify(answers, model, batch, points) if model.phases else np.zeros(len(points))
    for position, phase in enumerate(model.phases):
        inside = points[phases == position]
        if inside.size and phase.kind is not PhaseKind.EQUATIONS:
            answers.phases[inside] = position
            answers.errors[:, inside] = 0
            if phase.kind is PhaseKind.CLOSED_FORM:
                system = closed_form_system(model, phase, Precision.FIXED)
                _record(answers, model, system, batch, inside, np.empty((0, len(inside))))
    # Where a boundary could not be placed, a root still settles the phase.
    is_unplaced = (phases == UNKNOWN_PHASE) & np.isnan(answers.boundary_errors[:, points] * 0).any(axis=0)
    is_unplaced &= model.scope is Scope.OPTIMUM and bool(model.unknowns)
    for system, lost in by_symmetry(model, batch, points[(phases == main_position(model)) | is_unplaced]):
        _record_roots(answers, model, system, batch, lost, *_roots(system, batch[lost]))


def _roots(system: System, batch: Batch, with_paths: bool = True) -> tuple[Floats, NDArray[np.bool_]]:
    """Coordinates close to the roots, and where they were found.

    Where a point has only one root, a sample is solved first, and the others start from their nearest neighbours.
    """
    stepper = FloatStepper(system)
    coordinates, found = _cold_start(system, batch), np.zeros(batch.count, dtype=bool)
    if system.size and system.model.scope is Scope.OPTIMUM and batch.count > _FEW_NEIGHBOURS:
        sample = np.arange(0, batch.count, _SAMPLE_OF)
        roots, found[sample] = _roots(system, batch[sample], with_paths=False)
        coordinates[:, found] = roots[:, found[sample]]
        spread_roots(stepper, batch.values, coordinates, found)
        # What both its neighbours and fixed-point iteration miss is nearly always beyond float64's range.
        with_paths &= not (system.model.drifts and found.any())
    lost = np.flatnonzero(~found)
    parameters = batch[lost].values
    easy = system.continuation_start(Backend.NUMPY)(*parameters)
    strides = TOLERANCES.strides_with_integrals if system.dimension else TOLERANCES.strides_in_float64
    coordinates[:, lost], found[lost] = search(stepper, parameters, easy, coordinates[:, lost], strides * with_paths)
    return coordinates, found


def _cold_start(system: System, batch: Batch) -> Floats:
    return stack(
        system.start(Backend.NUMPY)(*batch.values) if system.model.start else home_root(system.model), batch.count
    )


def main_position(model: Model) -> int:
    return 0 if model.main_phase is None else model.phases.index(model.main_phase)


def _rows(model: Model, system: System) -> list[int]:
    return [model.unknowns.index(unknown) for unknown in system.model.sought]


def by_symmetry(
    model: Model, batch: Batch, points: Indices, precision: Precision = Precision.FIXED
) -> Iterator[tuple[System, Indices]]:
    """Group the points by the symmetries that hold at them exactly."""
    symmetries = model.symmetries
    codes = np.zeros(batch.count, dtype=np.int8)
    for bit, symmetry in enumerate(symmetries):
        column = [parameter.symbol for parameter in model.parameters].index(symmetry.parameter)
        value = exact_to_float(symmetry.value)
        if sp.Rational(value) == symmetry.value:
            codes += ((batch.values[column] == value) & (batch.errors[column] == 0)) * np.int8(2**bit)
    codes = codes[points]
    for code in np.flatnonzero(np.bincount(codes)):
        holding = compress(symmetries, (code >> bit & 1 for bit in range(len(symmetries))))
        yield system_for(model, precision, tuple(holding)), points[codes == code]


def _record_roots(
    answers: Answers, model: Model, system: System, batch: Batch, points: Indices, coordinates: Floats, close: Any
) -> None:
    """Audit the points that came close. A root shows that a point is in the phase of the equations."""
    if not close.all():
        points, coordinates = points[close], coordinates[:, close]
    for _ in range(TOLERANCES.audits):
        if not points.size:
            break
        again, coordinates = _audit(answers, model, system, batch, points, coordinates, sharp=True)
        points, coordinates = points[again], coordinates.take(again, 1)


def _audit(
    answers: Answers,
    model: Model,
    system: System,
    batch: Batch,
    points: Indices,
    coordinates: Floats,
    sharp: bool = False,
) -> tuple[Indices, Floats]:
    """The positions among the points that are not yet accurate, and the improved coordinates."""
    coordinates = _record(answers, model, system, batch, points, coordinates, sharp)
    where = whole_or(points, batch.count)
    answers.phases[where] = main_position(model)
    again = np.flatnonzero(~answers.accurate(min(batch.digits, MOST_FLOAT_DIGITS), where))
    answers.phases[points[again][np.isnan(answers.errors[:, points[again]]).any(axis=0)]] = UNKNOWN_PHASE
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
    given, wanted = batch[points], _relative_error(batch.digits) if sharp else np.inf
    coordinates, values, errors = audit(system, given.values, given.errors, coordinates, wanted)
    answers.store(model, system, points, coordinates, values, errors)
    return coordinates


def phases_and_gaps(model: Model, batch: Batch) -> tuple[NDArray[np.int_], dict[sp.Rel, Floats]]:
    """From the boundaries alone: each point's phase, and each condition's left side less its right."""
    answers = Answers.blank(model, batch.count)
    with np.errstate(all="ignore"):
        phases = _classify(answers, model, batch, np.arange(batch.count))
        given = (*batch.values, *answers.boundaries, *batch.errors, *answers.boundary_errors)
        relations = (r for phase in model.phases if phase.kind is not PhaseKind.EQUATIONS for r in phase.relations)
        return phases, {r: np.subtract(*_sides(model, r)(*given)[:2]) + np.zeros(batch.count) for r in relations}


def _classify(answers: Answers, model: Model, batch: Batch, points: Indices) -> NDArray[np.int_]:
    """The phase whose condition holds by more than the rounding, or `UNKNOWN_PHASE`."""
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
            slack, signs = 2 * (left_error + right_error), np.where(left == right, 0, np.sign(left - right))
            inside &= ((slack == 0) | (np.abs(left - right) > slack)) & np.isin(signs, list(ALLOWED[relation.rel_op]))
        phases[inside] = position
    return phases


@lru_cache(maxsize=256)
def _sides(model: Model, relation: sp.Rel) -> Program:
    """A condition's sides and their errors, from the parameters and boundaries and theirs. A side may be infinite."""
    graph, named = Graph(), {symbol.name: symbol for symbol in relation.free_symbols}
    symbols = [*(p.symbol for p in model.parameters), *(named.get(name, sp.Dummy()) for name in model.boundaries)]
    values, errors = ([graph.input() for _ in symbols] for _ in range(2))
    sides = list(map(ExpressionLowering(graph, dict(zip(symbols, values, strict=True))), relation.args))
    sides += rounding_errors(graph, sides, dict(zip(values, errors, strict=True)))
    return compile_graph(graph, values + errors, sides, primitives_of(Backend.NUMPY))


def _boundary(model: Model, name: str, batch: Batch) -> tuple[Floats, Floats]:
    """A boundary's values and errors, solving once for each distinct set of its own parameters."""
    boundary = model.boundaries[name]
    columns = [model.parameters.index(parameter) for parameter in boundary.parameters]
    table = stack([part[column] for part in (batch.values, batch.errors) for column in columns], batch.count)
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
