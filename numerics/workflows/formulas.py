"""`formula` and `best_formula`: a quantity, and a parameter's best value, with the other parameters as symbols.

These give formulas where `solve` and `optimize` give numbers. A best value is a zero of the output's derivative in the
parameter. It has a formula when that derivative has a factor that is linear in the parameter and free of the model's
unknowns. Otherwise the result is the equation that defines it.

This file checks the names and the values. `numerics.closed_forms.formulas` does the algebra.
"""

from derive.closed_forms.quantities import known_names, read_quantity, uses_boundary
from derive.errors import InputError, unknown_name
from derive.formulas.spelling import matching
from derive.model import Model
from numerics.closed_forms.formulas import best_value, written_out
from numerics.closed_forms.reference import given_values
from numerics.closed_forms.regions import read_region
from numerics.evaluators.abilities import Ability
from numerics.evaluators.choice import require
from numerics.pieces.posing import posed
from numerics.results.formula import Formula
from numerics.results.giving_up import undecided_at_the_limit
from numerics.support.arguments import Parameters
from numerics.support.workers import running, shielded


@shielded
def formula(
    model: Model | str, quantity: str, parameters: Parameters | None = None, *, timeout: float | None = None
) -> Formula:
    """Write a quantity as a short formula. It is explicit where the model can be solved outright.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        quantity: An output, an unknown, a boundary, or a formula in the first two such as "diff(mse, lambda)".
        parameters: Values for any of the parameters. Every other stays a symbol, even if it has a default. So
            does one with a range, such as "0..1", which picks the phase.
        timeout: Seconds after which to give up as undecided.

    Returns:
        A `Formula`, for the phase that the values select, or else for that in which the model's equations hold.

    Raises:
        InputError: A name or a value is not usable, or the phase changes inside a range.

    >>> formula("ridge-regression", "mse", {"lambda": 0, "delta": 3}).formula
    sigma**2/2
    """
    with running(timeout), undecided_at_the_limit():
        model, parameters = posed(model, parameters)
        require(model, Ability.FORMULAS)
        region = read_region(model, parameters)
        quantity = matching(quantity, known_names(model))
        term = read_quantity(quantity, known_names(model))
        is_compound = bool(term.args)
        if uses_boundary(model, term) and is_compound:
            raise InputError("a boundary has equations of its own; ask for it alone")
        return written_out(model, quantity, term, region)


@shielded
def best_formula(
    model: Model | str,
    name: str,
    parameters: Parameters | None = None,
    *,
    minimize: str | None = None,
    maximize: str | None = None,
    timeout: float | None = None,
) -> Formula:
    """Derive a parameter's best value as a formula, or else the equation that defines it.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        name: The parameter to tune.
        parameters: Values for any of the others. Every other stays a symbol, even if it has a default.
        minimize: The output to make least.
        maximize: The output to make greatest instead.
        timeout: Seconds after which to give up as undecided.

    Returns:
        A `Formula`, whose `is_best` says whether the value is shown to be the best or only stationary.

    Raises:
        InputError: There is not exactly one goal, or a name or a value is not usable.

    >>> best_formula("ridge-regression", "lambda", minimize="mse").formula
    sigma**2/r**2
    """
    if (minimize is None) == (maximize is None):
        raise InputError("say which output to minimize or to maximize; give exactly one of the two")
    with running(timeout), undecided_at_the_limit():
        model, parameters = posed(model, parameters)
        require(model, Ability.FORMULAS)
        output = matching(minimize or maximize, model.outputs)
        given = given_values(model, parameters, with_defaults=False)
        known = {parameter.name: parameter for parameter in model.parameters}
        if output not in model.outputs:
            raise unknown_name(f"output of {model.name}", output, model.outputs)
        name = matching(name, known)
        if name not in known:
            raise unknown_name("parameter", name, known)
        if name in given or known[name].integer:
            raise InputError(f"{name} must vary continuously; give it no value, or choose another parameter")
        sign = 1 if maximize is None else -1
        return best_value(model, known[name], output, sign, given)
