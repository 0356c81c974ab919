"""A model derived afresh for some of its parameters' values, within the time limit."""

from derive.closed_forms.quantities import with_quantities
from derive.errors import InputError
from derive.model import Model
from derive.model.rewriting import ends_at, model_at, model_for, with_values_typed
from numerics.support.arguments import Point
from numerics.support.time_limit import Unsettled, interrupting


def model_at_ends(model: Model, point: Point) -> Model:
    """The model with the value typed in for each parameter that is at a closed end, or at `0+`."""
    if not ends_at(model, point):  # nothing to derive, so no timer is set at each point of a table
        return model
    try:
        with interrupting():
            return model_at(model, point)
    except InputError as refusal:
        raise Unsettled(str(refusal)) from None


def model_with_phases(model: Model, point: Point) -> Model:
    """As `model_at_ends`, but with the values typed in wherever the phases depend on them."""
    try:
        with interrupting():
            return model_for(model, point)
    except InputError as refusal:
        raise Unsettled(str(refusal)) from None


def model_with_values(model: Model, point: Point) -> Model | None:
    """The estimator with all of a point's values typed in, and the same outputs; None if that changes nothing."""
    if model.source is None:
        return None
    try:
        with interrupting():
            whole = model if model.ends is not None else model.source.with_ends(model)
            if {parameter.name for parameter in whole.parameters} != point.keys():
                return None
            typed = with_values_typed(with_quantities(whole, tuple(model.outputs)), point)
    except InputError:
        return None
    return None if typed is model_at_ends(model, point) else typed
