"""`sweep`: many points, in float64 wherever that gives the digits asked for."""

import numpy as np

from derive.model import Model
from numerics.inputs.arguments import Parameters, as_model, bind, check_digits, check_timeout
from numerics.inputs.values import common_shape, read_values
from numerics.monitor import report_progress, time_limit, with_progress
from numerics.results.rows import Rows, RowSolver
from numerics.results.table import Table
from numerics.solvers.batch import FLOAT_DIGITS
from numerics.solvers.grid import solve_grid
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
    with time_limit(check_timeout(timeout)), using_workers(jobs, scheduler), rows.keeping_what_is_done():
        runs = (
            ()
            if model.is_discrete
            else solve_grid(
                model,
                [v.rounded for v in values.values()],
                rows.shape,
                rows.digits if rows.floats_may_do else FLOAT_DIGITS,
            )
        )
        for run, answers in runs:
            rows.store_floats(run, answers)
            report_progress("points", run.stop, len(rows))
        if asked is not None:
            rows.settled[rows.underflows] = False
        open_points = np.flatnonzero(~rows.settled).tolist()
        solutions = spread(RowSolver.solve, rows.solver(), map(rows.task, open_points))
        for index, solution in zip(with_progress("points at high precision", open_points), solutions, strict=True):
            rows.store(index, solution)
    return Table(rows, asked)


def asked_digits(digits: int | None, certify: bool) -> int | None:
    """None stands for plain floats."""
    return check_digits(digits) if digits is not None else DEFAULT_DIGITS if certify else None
