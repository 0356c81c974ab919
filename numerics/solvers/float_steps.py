"""Newton steps in float64, and the audit that says how many digits of the result can be believed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from derive.model import Scope
from numerics.evaluation.programs import Backend
from numerics.solvers.linear import solve_in_place
from numerics.solvers.newton import Numbers, take
from numerics.solvers.system import System
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.float64 import UNDERFLOW, UNIT, Floats

_BLOCK = 3000

# glibc hands freed memory back to the system until it has seen one large block go, and the page faults of
# taking it again cost a third of a sweep. This block is never touched.
np.empty(30_000_000, dtype=np.uint8)


def _blocks(count: int) -> Iterator[slice]:
    """Equal slices whose temporaries fit the processor's cache."""
    length = -(-count // max(round(count / _BLOCK), 1))
    return (slice(start, start + length) for start in range(0, count, max(length, 1)))


def stack(values: Sequence[Any], count: int) -> Floats:
    """A program's results as rows. Those that do not vary come as scalars."""
    rows = np.empty((len(values), count))
    for row, value in zip(rows, values, strict=True):
        row[:] = value
    return rows


def _augmented(jacobian: Sequence[Any], columns: Sequence[Sequence[Any]], count: int) -> Floats:
    size = len(columns)
    entries = [entry for i in range(size) for entry in (*jacobian[i * size : (i + 1) * size], *columns[i])]
    return stack(entries, count).reshape(size, -1, count)


@dataclass(frozen=True)
class FloatStepper:
    system: System

    def __call__(
        self, parameters: Sequence[Numbers], coordinates: Floats, shift: Floats | None = None
    ) -> tuple[Floats, Floats]:
        size, count = coordinates.shape
        steps, sizes = np.empty((2, size, count))
        for block in _blocks(count if size else 0):
            here = coordinates[:, block]
            results = self.system.linearization(Backend.NUMPY)(*take(parameters, block), *here)
            augmented = _augmented(results[size:-size], [[r] for r in results[:size]], here.shape[1])
            weights = stack(results[-size:], here.shape[1])
            if shift is not None:
                augmented[range(size), range(size)] += shift[block] * (1 + np.abs(augmented[:, -1]) * weights)
            steps[:, block] = step = solve_in_place(augmented)[:, 0]
            sizes[:, block] = np.abs(step) * weights
        return steps, sizes


def audit(
    system: System, parameters: Sequence[Floats], parameter_errors: Sequence[Floats], coordinates: Floats, wanted: float
) -> tuple[Floats, Floats, Floats]:
    """Take one more step, and give the new coordinates, the outputs there and the outputs' errors.

    A small step alone proves nothing: in a flat region the residual is all rounding. So the rounding is
    estimated too, and carried through the inverse Jacobian. Errors are nan away from a well-defined root.
    A point whose relative errors are above those `wanted` gets a sharper estimate, which takes longer.
    """
    count, outputs = coordinates.shape[1], len(system.output_names)
    improved, results = np.empty_like(coordinates), np.empty((2 * outputs, count))
    for block in _blocks(count):
        given, errors = take(parameters, block), take(parameter_errors, block)
        here = doubt = coordinates[:, block]
        if system.size:
            linearized = system.linearization(Backend.NUMPY, bounded=True)(*given, *here, *errors)
            step, doubt = step_with_doubt(system, linearized, UNIT * np.abs(here))
            improved[:, block] = here - step
        computed = system.outputs(Backend.NUMPY, bounded=True)(*given, *improved[:, block], *errors, *doubt)
        for row, value in zip(results, computed, strict=True):
            row[block] = value
        if system.size and wanted < np.inf:
            values, estimates = results[:outputs, block], results[outputs:, block]
            if (vague := np.flatnonzero((estimates > wanted * np.abs(values) + UNDERFLOW).any(axis=0))).size:
                at = take(given, vague), take(errors, vague), improved[:, block][:, vague], doubt[:, vague]
                estimates[:, vague] = _sharpened(estimates[:, vague], system, *at)
        results[outputs:, block][np.isnan(results[:outputs, block])] = np.nan
        results[outputs:, block] += 0 * doubt.sum(axis=0)  # an output in the parameters alone needs a root too
    return improved, results[:outputs], results[outputs:]


def _sharpened(
    estimates: Floats, system: System, given: Sequence[Floats], errors: Sequence[Floats], root: Floats, doubt: Floats
) -> Floats:
    """The running estimate takes a coordinate's error afresh at each use. Its derivative lets those cancel."""
    outputs, count = estimates.shape
    own = stack(system.outputs(Backend.NUMPY, bounded=True)(*given, *root, *errors, *0 * doubt)[outputs:], count)
    slopes = stack(system.sensitivities(Backend.NUMPY)(*given, *root), count).reshape(-1, outputs, count)
    slack = TOLERANCES.jacobian_slack + TOLERANCES.curvature * doubt.max(axis=0)
    sharper = own + (np.abs(slopes) * doubt[:, None]).sum(axis=0) + slack * estimates
    return np.where(sharper < estimates, sharper, estimates)


def step_with_doubt(system: System, results: Any, rounding: Floats) -> tuple[Floats, Floats]:
    """From a bounded linearization and the coordinates' own rounding: Newton's step, and the error left after it."""
    size, count = rounding.shape
    columns = [[results[i], *(results[size + i] if i == j else 0.0 for j in range(size))] for i in range(size)]
    solved = solve_in_place(_augmented(results[2 * size : -size], columns, count))
    weights = stack(results[-size:], count)
    step, noise = solved[:, 0], np.abs(solved[:, 1:]).sum(axis=1) + rounding
    length = np.abs(step)
    reach = ((length + noise) * weights).max(axis=0)
    leftover = TOLERANCES.curvature * np.where(reach < TOLERANCES.linear_regime, reach * reach, np.nan)
    # A typed equation may bend or jump on any scale, so its step is not trusted to have landed any closer.
    slack = TOLERANCES.jacobian_slack if system.model.scope is Scope.OPTIMUM else 2
    return step, noise + slack * length + leftover / weights
