"""Reading the arguments of the command `table`: one Cartesian grid of parameter values, shared by several models.

Each parameter with a list or a range of values gets an axis, and each model takes the parameters that it has. A
parameter that is given as an interval, such as tau=0.1..10, has no axis: it is *tuned*, which means that at every point
of the grid it takes the value that is best for the goal, such as `--minimize error`.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from derive.errors import InputError, naming
from derive.model import Model, Variable
from numerics.answers.tables import table_of
from numerics.results.arrangement import chosen_columns
from numerics.results.table import Table
from numerics.search.goal import Goal, read_goal, without_free
from numerics.search.optimum import tuned_rows
from numerics.support.arguments import Parameters, bind, by_name
from numerics.support.float64 import FLOAT_DIGITS
from numerics.support.intervals import is_interval
from numerics.support.values import Values, check_size, read_values, typed_size


@dataclass(frozen=True)
class SharedGrid:
    """Each parameter's values along an axis of its own, and the goal of each model that is tuned."""

    models: Sequence[Model]
    axes: Mapping[str, Values]
    goals: Mapping[Model, Goal]

    def values_for(self, model: Model) -> dict[str, Values]:
        """The values of the parameters that this model has and does not tune."""
        shown = without_free(model, self.goals[model]) if model in self.goals else model
        own = {
            parameter.name: self.axes[parameter.name] for parameter in shown.parameters if parameter.name in self.axes
        }
        return bind(shown, own, read_values)

    def table(self, model: Model, digits: int | None, certify: bool, columns: Sequence[str] | str | None) -> Table:
        """One model's answers on the grid. With no `digits`, the columns are floats."""
        values = self.values_for(model)
        if model in self.goals:
            return Table(tuned_rows(self.goals[model], values, digits or FLOAT_DIGITS, certify, model), digits)
        needed = None if columns is None else chosen_columns(self.models, columns)
        return table_of(model, values, digits, certify, needed)


def read_grid(
    models: Sequence[Model], parameters: Parameters, minimize: str | None, maximize: str | None
) -> SharedGrid:
    """The grid for the user's parameters. Every model's values are checked before any model is solved."""
    known = {parameter.name: parameter for model in models for parameter in model.parameters}
    named = by_name(parameters, known.values())
    ranged = {name: named.pop(name) for name in list(named) if is_interval(named[name])}
    has_goal = minimize is not None or maximize is not None
    if bool(ranged) != has_goal:
        raise InputError(
            "an interval such as tau=0.1..10 and --minimize or --maximize go together; for a grid, write lo:hi:count"
        )
    tuned = [model for model in models if any(parameter.name in ranged for parameter in model.parameters)]
    goals = {model: read_goal(model, ranged, minimize, maximize)[0] for model in tuned}
    check_size(math.prod(_size_of_range(known[name], given) for name, given in named.items()))
    axes = {name: read_values(known[name], given) for name, given in named.items()}
    check_size(math.prod(values.floats.size for values in axes.values()))
    crossed = {name: values.along(axis, len(axes)) for axis, (name, values) in enumerate(axes.items())}
    grid = SharedGrid(models, crossed, goals)
    for model in models:
        grid.values_for(model)
    return grid


def _size_of_range(parameter: Variable, given: object) -> int:
    with naming(parameter.name):
        return typed_size(given)
