"""`tabulate`: several models on one Cartesian grid, each perhaps tuned at every point."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from derive.errors import InputError, naming
from derive.model import Model, Variable
from numerics.results.rows import Rows
from numerics.results.solution import Solution
from numerics.results.table import Comparison, Table
from numerics.support.arguments import Parameters, Point, bind, by_name
from numerics.support.float64 import FLOAT_DIGITS
from numerics.support.intervals import is_interval
from numerics.support.limits import with_limits
from numerics.support.progress import with_progress
from numerics.support.values import Values, check_size, common_shape, range_size, read_values
from numerics.support.workers import map_on_workers, running
from numerics.workflows.filling import blank_rows
from numerics.workflows.goal import Goal, read_goal, without_free
from numerics.workflows.optimize import optimum_at
from numerics.workflows.points import derived_in_time, solve_point
from numerics.workflows.quantities import rows_with
from numerics.workflows.sweep import asked_digits, sweep


def tabulate(
    models: Model | str | Sequence[Model | str],
    parameters: Parameters,
    digits: int | None = None,
    certify: bool = False,
    *,
    minimize: str | None = None,
    maximize: str | None = None,
    timeout: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Comparison:
    """Solve one or more models on the Cartesian grid of the parameters, to set them side by side.

    Args:
        models: One model or several, each as for `solve`. Each takes the parameters that it has.
        parameters: Each one's values, as for `sweep`; the first varies slowest. One given as an `Interval` is tuned
            at each point, as by `optimize`.
        digits: Significant digits. By default the columns are float64 with 10 correct digits; with this or `certify`
            they are `mpmath.mpf`.
        certify: Prove the digits with ball arithmetic.
        minimize: The output to make least.
        maximize: The output to make greatest instead.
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
    with running(timeout, jobs, scheduler):
        listed = [models] if isinstance(models, Model | str) else models
        chosen = [derived_in_time(model, digits or FLOAT_DIGITS) for model in listed]
        limits = [with_limits(model, parameters) for model in chosen]
        chosen, parameters = [model for model, _ in limits], limits[0][1] if limits else parameters
        return _side_by_side(chosen, parameters, digits, certify, minimize, maximize)


def _side_by_side(
    chosen: list[Model],
    parameters: Parameters,
    digits: int | None,
    certify: bool,
    minimize: str | None,
    maximize: str | None,
) -> Comparison:
    if len({model.name for model in chosen}) != len(chosen) or not chosen:
        raise InputError("name each model once, and at least one")
    known = {parameter.name: parameter for model in chosen for parameter in model.parameters}
    named = by_name(parameters, known.values())
    ranged = {name: named.pop(name) for name in list(named) if is_interval(named[name])}
    if bool(ranged) != (minimize is not None or maximize is not None):
        raise InputError(
            "an interval such as tau=0.1..10 and --minimize or --maximize go together; for a grid, write lo:hi:count"
        )
    goals = {
        m: read_goal(m, ranged, minimize, maximize)[0] for m in chosen if any(p.name in ranged for p in m.parameters)
    }
    check_size(math.prod(_size_of_range(known[name], given) for name, given in named.items()))
    axes = {name: read_values(known[name], given) for name, given in named.items()}
    check_size(math.prod(values.floats.size for values in axes.values()))
    axes = {name: values.along(axis, len(axes)) for axis, (name, values) in enumerate(axes.items())}
    shown = [without_free(model, goals[model]) if model in goals else model for model in chosen]
    own = [bind(m, {p.name: axes[p.name] for p in m.parameters if p.name in axes}, read_values) for m in shown]
    tables = tuple(
        Table(_tuned(goals[model], values, digits, certify, model), asked_digits(digits, certify))
        if model in goals
        else sweep(model, values, digits, certify)
        for model, values in zip(chosen, own, strict=True)
    )
    return Comparison(tables, tuple(axes))


def _tuned(goal: Goal, values: dict[str, Values], digits: int | None, certify: bool, model: Model) -> Rows:
    asked = asked_digits(digits, certify)
    rows = blank_rows(without_free(model, goal), values, common_shape(values), asked or FLOAT_DIGITS, certify)
    with rows.keeping_what_is_done():
        solutions = map_on_workers(_tune, (model, goal, rows.digits, certify), map(rows.point, range(len(rows))))
        for index, solution in zip(with_progress("tuned points", range(len(rows))), solutions, strict=True):
            rows.store(index, solution)
    again = partial(_tuned, goal, values, digits, certify)
    return replace(rows, with_formulas=partial(rows_with, solve_point, again, model), is_tuned=True)


def _tune(question: tuple[Model, Goal, int, bool], point: Point) -> Solution:
    model, goal, digits, certify = question
    with running(jobs=1):
        return optimum_at(model, goal, point, digits, certify)


def _size_of_range(parameter: Variable, given: object) -> int:
    with naming(parameter.name):
        return range_size(given)
