"""`show`: a model's derivation, step by step."""

from derive.errors import unknown_name
from derive.model import Model, equation
from derive.model.presentation import steps_at
from numerics.results.derivation import WRITERS, steps_as_json, write_steps
from numerics.support.arguments import Parameters, as_model, by_name, read_value


def show(model: Model | str, parameters: Parameters | None = None, format: str = "text") -> str:
    """Write out a model's derivation, step by step.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        parameters: Values to put in, for any of the parameters.
        format: "text", "latex" (which needs amsmath), "markdown" or "json".

    Returns:
        The derivation as text in that format.

    Raises:
        InputError: The format or a name is unknown, or a value is outside its domain.

    >>> "loss(t) = t^2/2" in show("lasso")
    True
    """
    model = as_model(model)
    if format not in (*WRITERS, "json"):
        raise unknown_name("format for a derivation", format, (*WRITERS, "json"))
    named = by_name(parameters or {}, model.parameters)
    values = {p.symbol: read_value(p, named[p.name]) for p in model.parameters if p.name in named}
    given = [part for symbol, value in values.items() for part in (", ", equation(symbol, value))]
    title = (model.labelled_title, *((" at ", *given[1:]) if given else ()))
    steps = steps_at(model, values)
    return steps_as_json(model, steps) if format == "json" else write_steps(format, title, model.citation, steps)
