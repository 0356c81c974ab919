"""What a public function is asked about: the model, derived within the time limit, and its parameters as typed."""

from pathlib import Path

from derive.model import Model, Scope
from numerics.pieces.limits import with_limits
from numerics.results.solution import Solution, Status, Undecided
from numerics.support.arguments import DEFAULT_DIGITS, Parameters, as_model
from numerics.support.time_limit import OutOfTime, interrupting


def posed(model: Model | str, parameters: Parameters | None, digits: int | None = None) -> tuple[Model, Parameters]:
    """Where a value is `0+`, the parameters have 0 for it, and in the model that 0 stands for the limit."""
    return with_limits(derived_in_time(model, digits), {} if parameters is None else parameters)


def derived_in_time(model: Model | str, digits: int | None = None) -> Model:
    if isinstance(model, Model):
        return model
    try:
        with interrupting():
            return as_model(model)
    except OutOfTime:
        name = Path(str(model)).stem
        reason = "the time limit was reached while deriving the model; allow more time"
        solution = Solution(name, {}, Status.UNDECIDED, digits or DEFAULT_DIGITS, Scope.LOCAL_ROOT, message=reason)
        raise Undecided(solution) from None
