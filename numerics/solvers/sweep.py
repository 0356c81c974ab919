"""`sweep`: many points, in float64 wherever that gives the digits asked for."""

from contextlib import suppress

import numpy as np

from derive.model import Model
from numerics.inputs.arguments import Parameters, as_model, bind, check_digits, check_timeout
from numerics.inputs.values import common_shape, read_values
from numerics.monitor import OutOfTime, check_deadline, listening, report_progress, time_limit, with_progress
from numerics.results.rows import Rows
from numerics.results.table import Table
from numerics.solvers.batch import FLOAT_DIGITS
from numerics.solvers.grid import solve_grid
from numerics.solvers.point import PointSolver
from numerics.solvers.solve import DEFAULT_DIGITS


def sweep(
    model: Model | str,
    parameters: Parameters,
    digits: int | None = None,
    certify: bool = False,
    *,
    timeout: float | None = None,
) -> Table:
    """A model at every point of arrays that broadcast together. A point with no answer is marked.

    The columns are float64 with 10 correct digits, or `mpmath.mpf` if `digits` or `certify` is given.
    A point that float64 cannot settle is solved at higher precision.

    >>> sweep("hard-svm", {"delta": [2, 4], "mu": 1}).status.tolist()
    ['solved', 'no-solution']
    """
    model = as_model(model)
    values = bind(model, parameters, read_values)
    asked = asked_digits(digits, certify)
    rows = Rows.blank(model, values, common_shape(values), asked or FLOAT_DIGITS, certify)
    with time_limit(check_timeout(timeout)), suppress(OutOfTime):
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
        solver = PointSolver()
        for index in with_progress("points at high precision", np.flatnonzero(~rows.settled).tolist()):
            check_deadline()
            with listening(None):
                rows.store(index, rows.solve(index, solver))
    return Table(rows, asked)


def asked_digits(digits: int | None, certify: bool) -> int | None:
    """None stands for plain floats."""
    return check_digits(digits) if digits is not None else DEFAULT_DIGITS if certify else None
