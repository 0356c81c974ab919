"""A `Batch` of points of a model's parameters, and the `Answers` at them: what the solvers of a sweep take and give.

A sweep tabulates an estimator's high-dimensional limit for a curve or a surface. The model has the limit's fixed-point
equations, and outputs such as the test error that are formulas in their root. An "error" below is an estimate of
numerical error, which decides whether a point has the digits that were asked for.

A *phase* is a region of the parameters, given by conditions that may name *boundaries*, which are thresholds that
smaller models compute. In the *main* phase the outputs come from a root of the equations. *Coordinates* are the
unknowns, mapped to the whole real line.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from derive.model import Model
from numerics.solvers.coordinates import Precision
from numerics.solvers.newton import take, whole_or
from numerics.solvers.system import System, system_for
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.exact import exact_to_float
from numerics.support.float64 import FLOAT_DIGITS, UNDERFLOW, Floats

Indices = NDArray[np.intp]

UNKNOWN_PHASE = -1

_LEAST_DIGITS = 6
"""Values are held to this many digits even where fewer are asked for."""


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
            solved = dict(zip(unknown_rows(model, system), coordinates, strict=True))
            for row in range(len(model.unknowns)):
                self.coordinates[row, where] = solved.get(row, 0.0)

    def underflows(self) -> NDArray[np.bool_]:
        """For each output and point, whether the value is too small for float64 without being exactly 0."""
        underflows = self.errors < UNDERFLOW
        for row, values, errors in zip(underflows, self.values, self.errors, strict=True):
            if row.any():
                row &= (np.abs(values) + errors < UNDERFLOW) & (errors > 0)
        return underflows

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
        return size * relative_error(digits)
    with np.errstate(divide="ignore"):
        # A value next to a power of ten may truly lie just below it, where the last digit is ten times finer.
        last_place = np.floor(np.log10(size * (1 - 1e-9))) + 1 - digits
        return np.asarray(TOLERANCES.share_of_last_digit * 10**last_place)


def relative_error(digits: int) -> float:
    """The relative error allowed: 2e-11 for 10 digits, and ten times as much for each digit fewer, down to 6."""
    return float(TOLERANCES.error_at_10_digits * 10 ** (FLOAT_DIGITS - max(digits, _LEAST_DIGITS)))


def main_position(model: Model) -> int:
    """The position in `model.phases` of the phase whose outputs come from the equations."""
    return 0 if model.main_phase is None else model.phases.index(model.main_phase)


def unknown_rows(model: Model, system: System) -> list[int]:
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
