"""`sweep`: many points, in float64 wherever that gives the digits asked for."""

from collections.abc import Iterator

import numpy as np

from derive.formulas.trees import proved_sign
from derive.model import Model
from numerics.backends.lambdify import exact_to_float
from numerics.inputs.arguments import Parameters, as_model, bind, check_digits, check_timeout
from numerics.inputs.values import common_shape, read_values
from numerics.monitor import Unsettled, time_limit
from numerics.progress import report_progress, with_progress
from numerics.results.rows import Rows, RowSolver
from numerics.results.table import Table
from numerics.solvers.batch import FLOAT_DIGITS
from numerics.solvers.grid import solve_grid
from numerics.solvers.point import holding_model
from numerics.solvers.solve import DEFAULT_DIGITS
from numerics.workers import spread, using_workers


def sweep(
    model: Model | str,
    parameters: Parameters,
    digits: int | None = None,
    certify: bool = False,
    *,
    timeout: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Table:
    """A model at every point of arrays that broadcast together. A point with no answer is marked.

    The columns are float64 with 10 correct digits, or `mpmath.mpf` if `digits` or `certify` is given.
    A point that float64 cannot settle is solved at higher precision. `jobs` processes, or the
    workers of the Dask `scheduler` at an address, share the work.

    >>> sweep("hard-svm", {"delta": [2, 4], "mu": 1}).status.tolist()
    ['solved', 'no-solution']
    """
    model = as_model(model)
    values = bind(model, parameters, read_values)
    asked = asked_digits(digits, certify)
    rows = Rows.blank(model, values, common_shape(values), asked or FLOAT_DIGITS, certify)
    with time_limit(check_timeout(timeout)), using_workers(jobs, scheduler):
        _fill(rows, needs_tiny_values=asked is not None)
    return Table(rows, asked)


def _fill(rows: Rows, needs_tiny_values: bool) -> None:
    model, at_ends = rows.model, list(_at_closed_ends(rows))
    is_inner = np.ones(len(rows), dtype=bool)
    for indices in at_ends:
        is_inner[indices] = False
    with rows.keeping_what_is_done():
        if is_inner.any() and not model.is_discrete:
            digits = rows.digits if rows.floats_may_do else FLOAT_DIGITS
            for run, answers in solve_grid(model, [v.rounded for v in rows.parameters.values()], rows.shape, digits):
                rows.store_floats(run, answers)
                rows.settled[run] &= is_inner[run]
                report_progress("points", run.stop, len(rows))
        if needs_tiny_values:
            rows.settled[rows.underflows] = False
        open_points = np.flatnonzero(is_inner & ~rows.settled).tolist()
        solutions = spread(RowSolver.solve, rows.solver(), map(rows.task, open_points))
        for index, solution in zip(with_progress("points at high precision", open_points), solutions, strict=True):
            rows.store(index, solution)
    for indices in at_ends:
        try:
            end = _rows_at(rows, indices, holding_model(model, rows.point(indices[0])))
        except Unsettled as reason:
            end = _rows_at(rows, indices, model)
            end.stopped.append(str(reason))
        else:
            _fill(end, needs_tiny_values)
        rows.adopt(indices, end)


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
        return Rows.blank(model, rows.parameters, rows.shape, rows.digits, rows.certify)
    parameters = {name: values.picked(rows.shape, indices) for name, values in rows.parameters.items()}
    return Rows.blank(model, parameters, (len(indices),), rows.digits, rows.certify)


def asked_digits(digits: int | None, certify: bool) -> int | None:
    """None stands for plain floats."""
    return check_digits(digits) if digits is not None else DEFAULT_DIGITS if certify else None
