"""`sweep` and `tabulate`: many points, in float64 wherever that gives the digits asked for."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from derive.errors import InputError, naming
from derive.model import Model, Variable
from numerics.inputs.arguments import Parameters, as_model, bind, by_name, check_digits, check_timeout
from numerics.inputs.values import Values, check_size, common_shape, range_size, read_values
from numerics.monitor import OutOfTime, check_deadline, listening, report_progress, time_limit, with_progress
from numerics.results.rows import Rows
from numerics.results.table import Comparison, Table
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
    asked = check_digits(digits) if digits is not None else DEFAULT_DIGITS if certify else None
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


def tabulate(
    models: Model | str | Sequence[Model | str],
    parameters: Parameters,
    digits: int | None = None,
    certify: bool = False,
    *,
    timeout: float | None = None,
) -> Comparison:
    """One or more models side by side on the Cartesian grid of the parameters; the first varies slowest.

    Each model takes the parameters that it has.
    """
    chosen = [as_model(model) for model in ([models] if isinstance(models, Model | str) else models)]
    if len({model.name for model in chosen}) != len(chosen) or not chosen:
        raise InputError("name each model once, and at least one")
    known = {parameter.name: parameter for model in chosen for parameter in model.parameters}
    named = by_name(parameters, known.values())
    check_size(math.prod(_size_of_range(known[name], given) for name, given in named.items()))
    axes = {name: read_values(known[name], given) for name, given in named.items()}
    check_size(math.prod(values.floats.size for values in axes.values()))
    axes = {name: values.along(axis, len(axes)) for axis, (name, values) in enumerate(axes.items())}
    own: list[dict[str, Values]] = [
        bind(model, {p.name: axes[p.name] for p in model.parameters if p.name in axes}, read_values) for model in chosen
    ]
    with time_limit(check_timeout(timeout)):
        tables = tuple(sweep(model, values, digits, certify) for model, values in zip(chosen, own, strict=True))
    return Comparison(tables, tuple(axes))


def _size_of_range(parameter: Variable, given: object) -> int:
    with naming(parameter.name):
        return range_size(given)
