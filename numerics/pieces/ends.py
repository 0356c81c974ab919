"""A model derived afresh with some of its parameters' values typed in.

A model is derived once, with its parameters as symbols. At special values that derivation does not hold: at a closed
end of a domain, such as lambda = 0, a term of the cost vanishes, and at other values an atom of a law may land on a
kink. These functions derive the model again for such a point. They keep to the user's time limit, and where the new
derivation is refused they raise `Unsettled`, so that the point is reported as undecided.
"""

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
    """The model at the ends, or with all the values typed in if its phases can only be derived for given values."""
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
