"""The first step of most public functions: turning the user's arguments into a derived model and its parameters.

A model is a system of equations with its outputs, such as those for the LASSO's high-dimensional limit. It may be given
by its name or its file, and is then derived here, within the user's time limit. The value `0+` is read here too, since
it changes the model. For example, `lambda=0+` asks for the limit as the penalty lambda falls to 0, which can differ
from having no penalty: with few samples it picks one of the many fits that interpolate. The value becomes lambda = 0,
in a variant of the model whose answer at 0 is that limit.
"""

from pathlib import Path

from derive.model import Model, Scope
from numerics.pieces.limits import with_limits
from numerics.results.giving_up import undecided_at_the_limit
from numerics.results.solution import Solution, Status, Undecided
from numerics.support.arguments import DEFAULT_DIGITS, Parameters, as_model
from numerics.support.time_limit import OutOfTime, interrupting


def posed(model: Model | str, parameters: Parameters | None, digits: int | None = None) -> tuple[Model, Parameters]:
    """The derived model and the parameters. A value `0+` becomes 0, which in that model stands for the limit."""
    derived = derived_in_time(model, digits)
    with undecided_at_the_limit():
        return with_limits(derived, {} if parameters is None else parameters)


def derived_in_time(model: Model | str, digits: int | None = None) -> Model:
    """The model for a name or a path. Raises `Undecided` if the time limit is reached while it is being derived."""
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
