"""What is to be optimised, and over which values."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from derive.errors import InputError, naming, unknown_name
from derive.formulas.spelling import matching
from derive.model import Model, Scope, Variable
from numerics.support.arguments import check_domain
from numerics.support.intervals import Interval, as_interval, is_interval

MAX_WHOLE_VALUES = 2000


@dataclass(frozen=True)
class Goal:
    """To make `sign` times the output least, over an interval of the free parameter."""

    free: Variable
    interval: Interval
    output: str
    sign: int

    @property
    def best(self) -> str:
        return f"{'least' if self.sign > 0 else 'greatest'} {self.output}"


def read_goal(
    model: Model, given: Mapping[str, object], minimize: str | None, maximize: str | None
) -> tuple[Goal, dict[str, object]]:
    """The goal, and the values of the other parameters."""
    if (minimize is None) == (maximize is None):
        raise InputError("say which output to minimize or to maximize; give exactly one of the two")
    output = matching(minimize if maximize is None else maximize, model.outputs)
    if output not in model.outputs:
        raise unknown_name(f"output of {model.name}", output, model.outputs)
    ranged = [parameter for parameter in model.parameters if is_interval(given.get(parameter.name))]
    if len(ranged) != 1:
        raise InputError(f"give exactly one parameter of {model.name} as an interval, as in name=0.1..10")
    (free,) = ranged
    with naming(free.name):
        interval = as_interval(given[free.name])
    if interval.lower == interval.upper:
        raise InputError(f"{free.name}={interval} is a single value; widen it, or use solve")
    for end in (interval.lower, interval.upper):
        check_domain(replace(free, domain=free.domain.closure), end)
    if free.integer and interval.upper - interval.lower >= MAX_WHOLE_VALUES:
        raise InputError(f"{free.name} takes whole values, which are tried in turn; give at most {MAX_WHOLE_VALUES:,}")
    others = {name: value for name, value in given.items() if name != free.name}
    return Goal(free, interval, output, 1 if maximize is None else -1), others


def without_free(model: Model, goal: Goal) -> Model:
    """For naming and laying out results: the free parameter is the first output."""
    parameters = tuple(parameter for parameter in model.parameters if parameter != goal.free)
    return replace(
        model,
        parameters=parameters,
        outputs={goal.free.name: goal.free.symbol, **model.outputs},
        scope=Scope.LOCAL_ROOT,
        note="; ".join(filter(None, (model.note, f"{goal.free.name} gives the {goal.best} found in {goal.interval}"))),
    )
