"""`show`: a model's derivation step by step, or its result as a theorem, in text, LaTeX, Markdown or JSON.

A user reads this to see where the equations come from, or to copy them into a paper. The model records its steps when
it is derived. This file puts in any values of the parameters, and picks the writer for the format.
"""

from collections.abc import Sequence

from derive.errors import InputError, unknown_name
from derive.model import Model
from derive.model.presentation import steps_at, title_at
from numerics.closed_forms.reference import given_values
from numerics.closed_forms.statements import theorem_at
from numerics.pieces.posing import posed
from numerics.results.derivation import WRITERS, steps_as_json, write_steps
from numerics.results.giving_up import whole_within
from numerics.results.theorem import write_theorem
from numerics.support.arguments import Parameters, read_names


def show(
    model: Model | str,
    parameters: Parameters | None = None,
    format: str = "text",
    *,
    theorem: bool = False,
    unknowns: str | Sequence[str] | None = None,
    outputs: str | Sequence[str] | None = None,
    timeout: float | None = None,
) -> str:
    """Write out a model's derivation, step by step.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        parameters: Values to put in, for any of the parameters.
        format: "text", "latex" (which needs amsmath), "markdown" or "json".
        theorem: State the result alone, as a paper would. The format "toml" then gives its system as a model file.
        unknowns: The outputs in which a theorem's system is written, as a list or as "alpha,sigma".
        outputs: The outputs whose limits a theorem states. By default these are the main ones and the model's own.
        timeout: Seconds after which to give up as undecided.

    Returns:
        The derivation as text in that format.

    Raises:
        InputError: The format or a name is unknown, a value is outside its domain, or the system cannot be written in
            those unknowns.
        Undecided: The time ran out.

    >>> "loss(t) = t^2/2" in show("lasso")
    True
    """
    with whole_within(timeout):
        model, parameters = posed(model, parameters)
        formats = (*WRITERS, "json", "toml") if theorem else (*WRITERS, "json")
        if format not in formats:
            raise unknown_name("format for a derivation", format, formats)
        chosen = read_names("unknowns", unknowns), read_names("outputs", outputs)
        if any(chosen) and not theorem:
            raise InputError("unknowns and outputs are chosen only for a theorem; add --theorem")
        given = given_values(model, parameters, with_defaults=False)
        values = {model.symbols[name]: value for name, value in given.items()}
        title = title_at(model, values)
        if theorem:
            return write_theorem(format, title, theorem_at(model, values, *chosen))
        steps = steps_at(model, values)
        if format == "json":
            return steps_as_json(model, steps)
        return write_steps(format, title, model.citation, steps)
