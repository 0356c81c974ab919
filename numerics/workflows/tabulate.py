"""`tabulate`: one or more models on every combination of the parameters' values, to compare them side by side.

Where `sweep` broadcasts its arrays together, this gives each parameter an axis of its own. A parameter that is given as
an interval is optimized over that interval at every point of the grid, so that each model is compared at its best.
`numerics.search.grids` reads the grid and fills each model's table.
"""

from collections.abc import Sequence

from derive.errors import InputError
from derive.model import Model
from numerics.answers.tables import asked_digits
from numerics.pieces.posing import posed
from numerics.results.table import Comparison
from numerics.search.grids import read_grid
from numerics.support.arguments import Parameters
from numerics.support.float64 import FLOAT_DIGITS
from numerics.support.workers import apart_for, running


def tabulate(
    models: Model | str | Sequence[Model | str],
    parameters: Parameters,
    digits: int | None = None,
    certify: bool = False,
    *,
    minimize: str | None = None,
    maximize: str | None = None,
    columns: Sequence[str] | str | None = None,
    timeout: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Comparison:
    """Solve one or more models on the Cartesian grid of the parameters, to set them side by side.

    Args:
        models: One model or several, each as for `solve`. Each takes the parameters that it has.
        parameters: Each one's values, as for `sweep`; the first varies slowest. Those given as an `Interval` are
            tuned at each point, as by `optimize`.
        digits: Significant digits. By default the columns are float64 with 10 correct digits; with this or `certify`
            they are `mpmath.mpf`.
        certify: Prove the digits with ball arithmetic.
        minimize: The output to make least.
        maximize: The output to make greatest instead.
        columns: The outputs that are wanted. A point is then solved even if another output has no digits there.
        timeout: Seconds after which the remaining points are undecided.
        jobs: How many processes share the work.
        scheduler: The address of a Dask scheduler, whose workers share it instead.

    Returns:
        A `Comparison`, with a `Table` for each model.

    Raises:
        InputError: A name or a value is not usable, or an interval comes without a goal.
        Undecided: The time ran out before the models were derived.

    >>> both = tabulate(["hard-svm", "soft-svm"], {"delta": [1, 2], "mu": [1, 2, 3], "tau": 1})
    >>> both["soft-svm"]["error"].shape
    (2, 3, 1)
    """
    asked = asked_digits(digits, certify)
    with running(timeout, jobs, scheduler), apart_for(digits):
        listed = [models] if isinstance(models, Model | str) else models
        chosen = [posed(model, parameters, asked or FLOAT_DIGITS) for model in listed]
        loaded = [model for model, _ in chosen]
        if not loaded or len({model.name for model in loaded}) != len(loaded):
            raise InputError("name each model once, and at least one")
        _, grid_parameters = chosen[0]
        grid = read_grid(loaded, grid_parameters, minimize, maximize)
        tables = tuple(grid.table(model, asked, certify, columns) for model in loaded)
        return Comparison(tables, tuple(grid.axes))
