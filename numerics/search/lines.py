"""Reading the arguments of the command `boundary`, which finds where a model's phase changes along one parameter.

That parameter is *free*. Each combination of the other parameters' values gives one *line* to search. In `boundary
hard-svm --for delta mu=0.5,1,2` the free parameter is delta, and there are three lines, one for each mu. This module
checks the user's values, fills in the defaults and lists the lines.
"""

import math
from itertools import product
from typing import NamedTuple

from derive.errors import InputError, unknown_name
from derive.formulas.spelling import matching
from derive.model import Model, Variable
from numerics.support.arguments import Parameters, Point, by_name
from numerics.support.intervals import Interval, is_interval, read_interval
from numerics.support.values import check_size, read_values


class Lines(NamedTuple):
    """The lines to search. Each of the `points` fixes the other parameters.

    The `free` parameter runs over the `interval`, or over its whole domain if that is None.
    """

    free: Variable
    interval: Interval | None
    points: list[Point]


def read_lines(model: Model, name: str, parameters: Parameters) -> Lines:
    known = {parameter.name: parameter for parameter in model.parameters}
    given = by_name(parameters, model.parameters)
    name = matching(name, known)
    if name not in known:
        raise unknown_name("parameter", name, known)
    free = known.pop(name)
    if free.integer or (name in given and not is_interval(given[name])):
        raise InputError(f"{name} must vary continuously; give it a range lo..hi, or no value")
    interval = read_interval(free, given.pop(name)) if name in given else None
    for other, parameter in known.items():
        if other not in given and parameter.default is None:
            raise InputError(f"{model.name} needs a value for {other}; add {other}=VALUE")
        given.setdefault(other, parameter.default)
    axes = [read_values(known[other], value) for other, value in given.items()]
    check_size(math.prod(axis.floats.size for axis in axes))
    grid = product(*([axis.exact(index) for index in range(axis.floats.size)] for axis in axes))
    return Lines(free, interval, [dict(zip(given, values, strict=True)) for values in grid])
