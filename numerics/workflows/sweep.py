"""`sweep`: many points, in float64 wherever that gives the digits asked for."""

from derive.model import Model
from numerics.results.table import Table
from numerics.support.arguments import DEFAULT_DIGITS, Parameters, as_model, bind, check_digits
from numerics.support.float64 import FLOAT_DIGITS
from numerics.support.values import common_shape, read_values
from numerics.support.workers import running
from numerics.workflows.filling import blank_rows, fill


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
    rows = blank_rows(model, values, common_shape(values), asked or FLOAT_DIGITS, certify)
    with running(timeout, jobs, scheduler):
        fill(rows, needs_tiny_values=asked is not None)
    return Table(rows, asked)


def asked_digits(digits: int | None, certify: bool) -> int | None:
    """None stands for plain floats."""
    return check_digits(digits) if digits is not None else DEFAULT_DIGITS if certify else None
