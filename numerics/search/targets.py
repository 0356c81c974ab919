"""What `solve --for` is asked: the parameters that are free, and as many outputs with their targets.

In `solve soft-svm mu=1 tau=1 error=0.2 --for delta` the free parameter is delta, and the target is error = 0.2.
The user types targets and parameter values alike, so this module sorts them by their names, and checks them.
"""

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from derive.errors import InputError, unknown_name
from derive.formulas.spelling import matching
from derive.formulas.trees import sealed
from derive.formulas.values import exact_value
from derive.model import Model, Variable
from numerics.search.aims import Targets
from numerics.search.space import MOST_FREE, Space
from numerics.support.arguments import Parameters, bind
from numerics.support.intervals import is_interval, read_interval


def read_targets(model: Model, names: str | Sequence[str], given: Parameters) -> tuple[Space, Targets]:
    """The `Space` (the model, its free parameters and the others' values), and the targets.

    A free parameter that is given a range has that range as its domain.
    """
    known = {parameter.name: parameter for parameter in model.parameters}
    free_names = _free_names(names, known)
    named = {matching(key, [*known, *model.outputs]): value for key, value in given.items()}
    free = tuple(_searched(known.pop(name), named.pop(name, None)) for name in free_names)
    for key in named:
        if key not in known and key not in model.outputs:
            raise unknown_name("parameter or output", key, [*known, *model.outputs])
    targets = {key: exact_value(named.pop(key)) for key in list(named) if key not in known}
    if len(targets) != len(free):
        count = ("one", "two", "three")[len(free) - 1]
        outputs = ", ".join(model.outputs)
        raise InputError(f"to solve for {' and '.join(free_names)}, give exactly {count} of {outputs} a value")
    if len(free) > 1 and any(parameter.integer for parameter in free):
        raise InputError("a whole number is solved for alone; give it a value, or the other parameters theirs")
    others = bind(replace(model, parameters=tuple(known.values())), named)
    return Space(model, free, others), Targets(targets)


def _free_names(names: str | Sequence[str], known: dict[str, Variable]) -> list[str]:
    listed = list(names) if isinstance(names, list | tuple) else [name.strip() for name in str(names).split(",")]
    found = [matching(name, known) for name in listed]
    for name in found:
        if name not in known:
            raise unknown_name("parameter", name, known)
    if len(set(found)) < len(found) or not 1 <= len(found) <= MOST_FREE:
        raise InputError(f"name from 1 to {MOST_FREE} parameters to solve for, and each of them once")
    return found


def _searched(parameter: Variable, given: object) -> Variable:
    """The free parameter, with its domain narrowed to the range that the user gave, if any."""
    if given is None:
        return parameter
    if not is_interval(given):
        raise InputError(f"{parameter.name} is being solved for; give it no value, or a range lo..hi to search")
    interval = read_interval(parameter, given)
    if interval.lower == interval.upper:
        raise InputError(f"{parameter.name} = {interval} is a single value; give a range to search")
    # `sealed` wraps an irrational end, so that SymPy takes it as one number and does not rewrite it.
    return replace(parameter, domain=sp.Interval(sealed(interval.lower), sealed(interval.upper)), default=None)
