"""Deriving a model again, with numbers in place of some parameters, where its derivation in symbols does not hold.

A model is the system of equations for an estimator's high-dimensional limit, with outputs such as its error. It is
derived once, with its parameters as symbols. That derivation can fail at special values, where solving its equations
would give no answer or a wrong one. One kind is a *closed end*: an end of a domain that the parameter may take, such as
lambda = 0 in [0, ∞), where the LASSO loses its penalty and becomes least squares. Another is a value that puts a point
mass of the data's law on a kink of the loss.

These functions substitute such values into the model's definition, and derive it again within the user's time limit
(`interrupting`). A *point* gives the values by the parameters' names. If the new derivation is refused, the first two
functions raise `Unsettled`, so that the point is reported as undecided.
"""

from derive.closed_forms.quantities import with_quantities
from derive.errors import InputError
from derive.model import Model
from derive.model.rewriting import ends_at, model_at, model_for, with_values_typed
from numerics.support.arguments import Point
from numerics.support.time_limit import Unsettled, interrupting


def model_at_ends(model: Model, point: Point) -> Model:
    """The model derived again for each parameter that is at a closed end, or at `0+` (the limit from above).

    If the point has no such parameter, the model is returned as it is.
    """
    if not ends_at(model, point):  # nothing to derive, so no timer is set at each point of a table
        return model
    try:
        with interrupting():
            return model_at(model, point)
    except InputError as refusal:
        raise Unsettled(str(refusal)) from None


def model_with_phases(model: Model, point: Point) -> Model:
    """A model whose phases (regions such as exact recovery) are right at the given values of some parameters.

    That is usually the result of `model_at_ends`. If its phases may be wrong or incomplete at these values, the model
    is derived again with the values substituted.
    """
    try:
        with interrupting():
            return model_for(model, point)
    except InputError as refusal:
        raise Unsettled(str(refusal)) from None


def model_with_values(model: Model, point: Point) -> Model | None:
    """The model derived again with all of a point's values substituted, and with the same outputs.

    The result is None if the model has no `source` (a definition to derive it from), if the point lacks a parameter, if
    the derivation is refused, or if `model_at_ends` already gives the same model.
    """
    if model.source is None:
        return None
    try:
        with interrupting():
            # `ends` is what derives a model again. A built-in model has none until its `source` supplies it.
            whole = model if model.ends is not None else model.source.with_ends(model)
            if {parameter.name for parameter in whole.parameters} != point.keys():
                return None
            typed = with_values_typed(with_quantities(whole, tuple(model.outputs)), point)
    except InputError:
        return None
    return None if typed is model_at_ends(model, point) else typed
