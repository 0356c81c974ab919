"""`sweep`: a model's outputs at many points of its parameters, as a table of arrays for a curve or a surface.

A model gives an estimator's high-dimensional limit, such as its test error, through the root of some equations. The
points are solved together in float64 wherever that gives the digits asked for, which is much faster than calling
`solve` on each. A point that fails is marked in the table, and raises nothing. `numerics.answers.tables` does the work.
"""

from derive.model import Model
from numerics.answers.tables import asked_digits, table_of
from numerics.pieces.posing import posed
from numerics.results.table import Table
from numerics.support.arguments import Parameters
from numerics.support.float64 import FLOAT_DIGITS
from numerics.support.workers import apart_for, running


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
    with running(timeout, jobs, scheduler), apart_for(digits):
        model, parameters = posed(model, parameters, asked or FLOAT_DIGITS)
        return table_of(model, parameters, asked, certify)
