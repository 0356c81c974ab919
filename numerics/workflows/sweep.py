"""`sweep`: many points, in float64 wherever that gives the digits asked for."""

from dataclasses import replace
from functools import partial

import numpy as np

from derive.model import Model
from numerics.results.rows import Rows
from numerics.results.table import Table
from numerics.support.arguments import DEFAULT_DIGITS, Parameters, bind, check_digits
from numerics.support.float64 import FLOAT_DIGITS
from numerics.support.limits import with_limits
from numerics.support.values import Values, common_shape, read_values
from numerics.support.workers import running
from numerics.workflows.filling import blank_rows, fill, fill_in_float64
from numerics.workflows.points import derived_in_time, solve_point
from numerics.workflows.quantities import rows_with

_SEARCH_DIGITS = 6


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
    """Solve a model at many points. A point that float64 cannot settle is solved at higher precision.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        parameters: By name: a value, an array, or the text "a,b,c", "lo:hi:count" or "lo:hi:count:log". The arrays
            broadcast together.
        digits: Significant digits. By default the columns are float64 with 10 correct digits; with this or `certify`
            they are `mpmath.mpf`.
        certify: Prove the digits with ball arithmetic.
        timeout: Seconds after which the remaining points are undecided.
        jobs: How many processes share the work.
        scheduler: The address of a Dask scheduler, whose workers share it instead.

    Returns:
        A `Table` in the arrays' common shape. A point with no answer is marked in its `status`, and is nan.

    Raises:
        InputError: A name or a value is not usable, or the shapes do not broadcast.
        Undecided: The time ran out before the model was derived.

    >>> sweep("hard-svm", {"delta": [2, 4], "mu": 1}).status.tolist()
    ['solved', 'no-solution']
    """
    asked = asked_digits(digits, certify)
    with running(timeout, jobs, scheduler):
        model, parameters = with_limits(derived_in_time(model, asked or FLOAT_DIGITS), parameters)
        return Table(_swept(bind(model, parameters, read_values), asked, certify, model), asked)


def _swept(values: dict[str, Values], asked: int | None, certify: bool, model: Model) -> Rows:
    rows = blank_rows(model, values, common_shape(values), asked or FLOAT_DIGITS, certify)
    fill(rows, needs_tiny_values=asked is not None)
    return replace(rows, with_formulas=partial(rows_with, solve_point, partial(_swept, values, asked, certify), model))


def float_table(model: Model, parameters: Parameters) -> Table:
    """For a search: a point that float64 does not settle is left as nan."""
    values = bind(model, parameters, read_values)
    rows = blank_rows(model, values, common_shape(values), _SEARCH_DIGITS, certify=False)
    fill_in_float64(rows, np.ones(len(rows), dtype=bool))
    return Table(rows, None)


def asked_digits(digits: int | None, certify: bool) -> int | None:
    """None stands for plain floats."""
    return check_digits(digits) if digits is not None else DEFAULT_DIGITS if certify else None
