"""`show`: a model's derivation, step by step."""

from contextlib import suppress

from derive.closed_forms.theorem import theorem_of
from derive.errors import InputError, unknown_name
from derive.formulas.printing import to_text
from derive.model import Model, PhaseKind, equation
from derive.model.conditions import open_conditions
from derive.model.presentation import steps_at
from numerics.results.derivation import WRITERS, steps_as_json, write_steps
from numerics.results.theorem import write_theorem
from numerics.solvers.point import model_with_phases
from numerics.support.arguments import Parameters, Point, as_model, by_name, read_value
from numerics.support.time_limit import Unsettled
from numerics.workflows.reference import settled_phase


def show(
    model: Model | str, parameters: Parameters | None = None, format: str = "text", *, theorem: bool = False
) -> str:
    """Write out a model's derivation, step by step.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        parameters: Values to put in, for any of the parameters.
        format: "text", "latex" (which needs amsmath), "markdown" or "json".
        theorem: State the result alone, as a paper would. The format "toml" then gives its system as a model file.

    Returns:
        The derivation as text in that format.

    Raises:
        InputError: The format or a name is unknown, or a value is outside its domain.

    >>> "loss(t) = t^2/2" in show("lasso")
    True
    """
    model = as_model(model)
    if format not in (formats := (*WRITERS, "json", *["toml"] * theorem)):
        raise unknown_name("format for a derivation", format, formats)
    named = by_name(parameters or {}, model.parameters)
    values = {p.symbol: read_value(p, named[p.name]) for p in model.parameters if p.name in named}
    given = [part for symbol, value in values.items() for part in (", ", equation(symbol, value))]
    title = (model.labelled_title, *((" at ", *given[1:]) if given else ()))
    if theorem:
        _require_regular(model, {symbol.name: value for symbol, value in values.items()})
        return write_theorem(format, title, theorem_of(model, values, as_typed=format in ("text", "json")))
    steps = steps_at(model, values)
    return steps_as_json(model, steps) if format == "json" else write_steps(format, title, model.citation, steps)


def _require_regular(model: Model, given: Point) -> None:
    with suppress(Unsettled):  # the theorem states its phases anyway
        model = model_with_phases(model, given)
        values = {p.symbol: given[p.name] for p in model.parameters if p.name in given}
        if broken := [each for each in open_conditions(model, {}) if each.fails_at(values)]:
            raise InputError(f"the theorem needs {to_text(broken[0].stated())}, which fails here; change a value")
        if given and (phase := settled_phase(model, given)) is not None and phase.kind is not PhaseKind.EQUATIONS:
            raise InputError(f"at these values {phase.description}, so the equations do not hold; leave one a symbol")
