"""What `optimize` is asked: which output to make least or greatest, and over which intervals.

The user gives each parameter that is to be tuned as an interval, such as tau=0.1..10. Those are the free parameters.
This module checks the request, and builds the phrases that messages use for it, such as "the least error found for tau
in 0.1..10".
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from derive.errors import InputError, naming, unknown_name
from derive.formulas.spelling import matching
from derive.model import Model, Scope, Variable
from numerics.search.space import MOST_FREE
from numerics.support.arguments import check_domain
from numerics.support.intervals import Interval, as_interval, is_interval

MAX_WHOLE_VALUES = 2000


@dataclass(frozen=True)
class Goal:
    """To make `sign` times the output least, with each free parameter in its interval. The sign is -1 to maximize."""

    intervals: Mapping[Variable, Interval]
    output: str
    sign: int

    @property
    def free(self) -> tuple[Variable, ...]:
        return tuple(self.intervals)

    @property
    def best(self) -> str:
        return f"{'least' if self.sign > 0 else 'greatest'} {self.output}"

    @property
    def where(self) -> str:
        return " and ".join(f"{parameter.name} in {interval}" for parameter, interval in self.intervals.items())

    @property
    def found(self) -> str:
        """The phrase for a scan's result, which is the best found and may not be the best of all."""
        return f"the {self.best} found for {self.where}"


def read_goal(
    model: Model, given: Mapping[str, object], minimize: str | None, maximize: str | None
) -> tuple[Goal, dict[str, object]]:
    """The goal, and the values of the other parameters."""
    if (minimize is None) == (maximize is None):
        raise InputError("say which output to minimize or to maximize; give exactly one of the two")
    output = matching(minimize if maximize is None else maximize, model.outputs)
    if output not in model.outputs:
        raise unknown_name(f"output of {model.name}", output, model.outputs)
    free = [parameter for parameter in model.parameters if is_interval(given.get(parameter.name))]
    if not 1 <= len(free) <= MOST_FREE:
        raise InputError(f"give from one to three parameters of {model.name} as an interval, as in name=0.1..10")
    if len(free) > 1 and any(parameter.integer for parameter in free):
        raise InputError("a whole number is tuned alone; list its values in a table, and tune the others there")
    intervals = {parameter: _interval(parameter, given[parameter.name]) for parameter in free}
    others = {name: value for name, value in given.items() if name not in [parameter.name for parameter in free]}
    return Goal(intervals, output, 1 if maximize is None else -1), others


def _interval(free: Variable, given: object) -> Interval:
    with naming(free.name):
        interval = as_interval(given)
    if interval.lower == interval.upper:
        raise InputError(f"{free.name}={interval} is a single value; widen it, or use solve")
    for end in (interval.lower, interval.upper):
        check_domain(replace(free, domain=free.domain.closure), end)
    if free.integer and interval.upper - interval.lower >= MAX_WHOLE_VALUES:
        raise InputError(f"{free.name} takes whole values, which are tried in turn; give at most {MAX_WHOLE_VALUES:,}")
    return interval


def without_free(model: Model, goal: Goal) -> Model:
    """The model as the results show it: the free parameters are no longer inputs, and are its first outputs.

    Its `scope` says what an answer is known to be. That is only `LOCAL_ROOT`, since the search may miss a better one.
    """
    names = " and ".join(parameter.name for parameter in goal.free)
    ranges = " and ".join(map(str, goal.intervals.values()))
    verb = "give" if len(goal.free) > 1 else "gives"
    note = f"{names} {verb} the {goal.best} found in {ranges}"
    return replace(
        model,
        parameters=tuple(parameter for parameter in model.parameters if parameter not in goal.free),
        outputs={**{parameter.name: parameter.symbol for parameter in goal.free}, **model.outputs},
        scope=Scope.LOCAL_ROOT,
        note="; ".join(filter(None, (model.note, note))),
    )
