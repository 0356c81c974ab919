"""`show`: a model's derivation, step by step."""

from derive.errors import unknown_name
from derive.model import Model, equation
from derive.model.presentation import steps_at
from numerics.results.derivation import WRITERS, steps_as_json, write_steps
from numerics.support.arguments import Parameters, as_model, by_name, read_value


def show(model: Model | str, parameters: Parameters | None = None, format: str = "text") -> str:
    """The derivation as "text", "latex" (which needs amsmath), "markdown" or "json", with any values put in."""
    model = as_model(model)
    if format not in (*WRITERS, "json"):
        raise unknown_name("format for a derivation", format, (*WRITERS, "json"))
    named = by_name(parameters or {}, model.parameters)
    values = {p.symbol: read_value(p, named[p.name]) for p in model.parameters if p.name in named}
    given = [part for symbol, value in values.items() for part in (", ", equation(symbol, value))]
    title = (model.labelled_title, *((" at ", *given[1:]) if given else ()))
    steps = steps_at(model, values)
    return steps_as_json(model, steps) if format == "json" else write_steps(format, title, model.citation, steps)
