"""Newton steps in float64 for many points at once, and the *audit* that estimates the error of a root's outputs.

A sweep tabulates a model over a grid of its parameters. At each point it solves the model's equations F = 0 for some
unknowns, and evaluates the outputs, which are formulas in the root. A `System` has these as compiled functions, or
*programs*.

A sweep prints only digits that the audit supports. A small Newton step alone proves nothing: in a flat region the
residuals F are all rounding. So the audit runs the *bounded* programs, which also estimate the rounding error e of F.
With J the Jacobian and s = J⁻¹F the step, the error left in each coordinate (an unknown, mapped to the whole real line)
is called the *doubt*:

    doubt = |J⁻¹|·e + the coordinate's own rounding + slack·|s| + curvature·|s|².

The first two terms are the `noise`. The third allows for an inexact J, and the last is what Newton's method leaves.
Their constants are generous heuristics from `TOLERANCES`. The doubt is then carried into the outputs. These are
estimates, not proofs.

Arrays have a row for each unknown or output, and a column for each point of the parameters. A step's size is its length
times a *weight*, which puts all coordinates on a scale where 1 is large.
"""

import math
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

# About how many points are evaluated at once. An integral has many nodes for each, which must fit the memory.
_BLOCK = 12_000
_BLOCK_WITH_INTEGRALS = 3000

# glibc hands freed memory back to the system until it has seen one large block go, and the page faults of
# taking it again cost a third of a sweep. This block is never touched.
np.empty(30_000_000, dtype=np.uint8)


def _blocks(system: System, count: int) -> Iterator[slice]:
    """Equal slices that are long beside the cost of a call of NumPy, and whose temporaries fit the outer cache."""
    blocks = max(round(count / (_BLOCK_WITH_INTEGRALS if system.dimension else _BLOCK)), 1)
    length = math.ceil(count / blocks)
    return (slice(start, start + length) for start in range(0, count, max(length, 1)))


def stack(values: Sequence[Any], count: int) -> Floats:
    """A program's results as rows. Those that do not vary come as scalars."""
    rows = np.empty((len(values), count))
    for row, value in zip(rows, values, strict=True):
        row[:] = value
    return rows


def _augmented(jacobian: Sequence[Any], right_sides: Sequence[Sequence[Any]], count: int) -> Floats:
    """The matrices [J | B], indexed by row, column and point, from the entries of J by rows and the rows of B."""
    size = len(right_sides)
    entries: list[Any] = []
    for i, right_side in enumerate(right_sides):
        entries.extend(jacobian[i * size : (i + 1) * size])
        entries.extend(right_side)
    return stack(entries, count).reshape(size, -1, count)


@dataclass(frozen=True)
class FloatStepper:
    """The `Stepper` of Newton's method in float64."""

    system: System

    def __call__(
        self, parameters: Sequence[Numbers], coordinates: Floats, shift: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """The steps J⁻¹F and their entries' weighted sizes. A `shift` is first added to the diagonal of J."""
        size, count = coordinates.shape
        steps, sizes = np.empty((2, size, count))
        if not size:
            return steps, sizes
        for block in _blocks(self.system, count):
            here = coordinates[:, block]
            results = self.system.linearization(Backend.NUMPY)(*take(parameters, block), *here)
            residuals = results[:size]
            jacobian = results[size:-size]
            weights = stack(results[-size:], here.shape[1])
            augmented = _augmented(jacobian, [[residual] for residual in residuals], here.shape[1])
            if shift is not None:  # it damps the step, and more so in the row of a large residual
                augmented[range(size), range(size)] += shift[block] * (1 + np.abs(augmented[:, -1]) * weights)
            step = solve_in_place(augmented)[:, 0]
            steps[:, block] = step
            sizes[:, block] = np.abs(step) * weights
        return steps, sizes


def audit(
    system: System,
    parameters: Sequence[Floats],
    parameter_errors: Sequence[Floats],
    coordinates: Floats,
    wanted: float,
    residuals: Floats | None = None,
) -> tuple[Floats, Floats, Floats]:
    """Take one more Newton step, and give the new coordinates, the outputs there and the outputs' errors.

    The errors are nan away from a well-defined root. A point whose relative errors are above those `wanted` gets a
    sharper estimate, which takes longer. `residuals` has F and then its errors, if they are known beyond float64.
    """
    count = coordinates.shape[1]
    outputs = len(system.output_names)
    improved = np.empty_like(coordinates)
    results = np.empty((2 * outputs, count))
    for block in _blocks(system, count):
        given = take(parameters, block)
        errors = take(parameter_errors, block)
        here = coordinates[:, block]
        doubt = here  # both are empty if there are no unknowns
        if system.size:
            if residuals is None:
                linearized = system.linearization(Backend.NUMPY, bounded=True)(*given, *here, *errors)
            else:
                slopes = system.linearization(Backend.NUMPY)(*given, *here)[system.size :]
                linearized = (*residuals[:, block], *slopes)
            step, doubt, responses = step_with_doubt(system, linearized, UNIT * np.abs(here))
            improved[:, block] = here - step
        root = improved[:, block]
        computed = system.outputs(Backend.NUMPY, bounded=True)(*given, *root, *errors, *doubt)
        for row, value in zip(results, computed, strict=True):
            row[block] = value
        values = results[:outputs, block]
        estimates = results[outputs:, block]
        if system.size and wanted < np.inf:
            vague = np.flatnonzero((estimates > wanted * np.abs(values) + UNDERFLOW).any(axis=0))
            if vague.size:
                estimates[:, vague] = _sharpened(
                    estimates[:, vague],
                    system,
                    take(given, vague),
                    take(errors, vague),
                    root[:, vague],
                    doubt[:, vague],
                    responses[:, :, vague],
                )
        estimates[np.isnan(values)] = np.nan
        # A doubt of nan means no root, and then even an output in the parameters alone has no value.
        estimates += 0 * doubt.sum(axis=0)
    return improved, results[:outputs], results[outputs:]


def _sharpened(
    estimates: Floats,
    system: System,
    given: Sequence[Floats],
    errors: Sequence[Floats],
    root: Floats,
    doubt: Floats,
    responses: Floats,
) -> Floats:
    """Smaller estimates of the outputs' errors: their own rounding, plus |d output / d coordinate| times the doubt.

    The plain estimate adds a coordinate's error afresh at each use. The derivative lets those uses cancel. The error of
    one residual moves all the coordinates together, by its column of `responses`, so their effects may cancel too.
    """
    outputs, count = estimates.shape
    without_doubt = system.outputs(Backend.NUMPY, bounded=True)(*given, *root, *errors, *(0 * doubt))
    own = stack(without_doubt[outputs:], count)
    slopes = stack(system.sensitivities(Backend.NUMPY)(*given, *root), count).reshape(-1, outputs, count)
    slack = TOLERANCES.jacobian_slack + TOLERANCES.curvature * doubt.max(axis=0)
    from_residuals = np.abs(np.einsum("cop,crp->orp", slopes, responses)).sum(axis=1)
    other_doubt = np.abs(doubt - np.abs(responses).sum(axis=1))
    sharper = own + from_residuals + (np.abs(slopes) * other_doubt[:, None]).sum(axis=0) + slack * estimates
    return np.where(sharper < estimates, sharper, estimates)


def step_with_doubt(system: System, results: Any, rounding: Floats) -> tuple[Floats, Floats, Floats]:
    """Newton's step, the error left in the coordinates after it, and their *responses* J⁻¹·diag(e) to the errors e.

    `results` are those of the bounded linearization, and `rounding` is that of the coordinates themselves.
    """
    size, count = rounding.shape
    residuals = results[:size]
    residual_errors = results[size : 2 * size]
    jacobian = results[2 * size : -size]
    # One elimination gives both J⁻¹·residuals and J⁻¹·diag(residual_errors).
    right_sides = []
    for i in range(size):
        diagonal_row = [0.0] * size
        diagonal_row[i] = residual_errors[i]
        right_sides.append([residuals[i], *diagonal_row])
    solved = solve_in_place(_augmented(jacobian, right_sides, count))
    weights = stack(results[-size:], count)
    step = solved[:, 0]
    noise = np.abs(solved[:, 1:]).sum(axis=1) + rounding
    length = np.abs(step)
    # Newton's method leaves an error of the order of the step squared, but only once the step is small.
    reach = ((length + noise) * weights).max(axis=0)
    leftover = TOLERANCES.curvature * np.where(reach < TOLERANCES.linear_regime, reach * reach, np.nan)
    # The scope `OPTIMUM` marks equations that are known to have one root, as derived ones are. Any other may bend or
    # jump on any scale, so its step is not trusted to have landed any closer.
    slack = TOLERANCES.jacobian_slack if system.model.scope is Scope.OPTIMUM else 2
    return step, noise + slack * length + leftover / weights, solved[:, 1:]
