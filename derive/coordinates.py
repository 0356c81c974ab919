"""Each unknown as a function of a coordinate that ranges over the whole real line."""

import sympy as sp
from sympy import Expr, Symbol

from derive.formulas.special import Phi, T, sigmoid
from derive.model import Model, Variable


def from_coordinate(variable: Variable, coordinate: Expr) -> Expr:
    """A bijection onto the interior of the domain."""
    lower, upper = variable.domain.start, variable.domain.end
    if lower.is_infinite and upper.is_infinite:
        return variable.origin + variable.scale * coordinate
    if lower.is_infinite:
        return upper - sp.exp(coordinate)
    if upper.is_infinite:
        return lower + sp.exp(coordinate)
    # tanh keeps the digits of a small value in the middle, and sigmoid those of one near an end at 0.
    return upper * sp.tanh(coordinate) if lower == -upper else lower + (upper - lower) * sigmoid(coordinate)


def to_coordinate(variable: Variable, value: Expr) -> Expr:
    lower, upper = variable.domain.start, variable.domain.end
    if lower.is_infinite and upper.is_infinite:
        return (value - variable.origin) / variable.scale
    odds = (1 if lower.is_infinite else value - lower) / (1 if upper.is_infinite else upper - value)
    return sp.log(1 / odds) if lower.is_infinite else sp.log(odds) / (2 if lower == -upper else 1)


def starting_coordinates(model: Model) -> list[Expr]:
    """In the parameters. An unknown with no start of its own is in the middle of its domain."""
    values: dict[Symbol, Expr] = {}
    for unknown in model.sought:
        values[unknown.symbol] = model.start.get(unknown.name, from_coordinate(unknown, sp.S.Zero).xreplace(values))
    return [to_coordinate(unknown, unknown.symbol).xreplace(values) for unknown in model.sought]


def ordinary_value(parameter: Variable) -> Expr:
    """The default, or the middle of the domain."""
    return from_coordinate(parameter, sp.S.Zero) if parameter.default is None else parameter.default


def cancel_scale(expression: Expr, unknown: Variable, coordinate: Symbol) -> Expr:
    """Write the moments' arguments in the coordinate, so that the origin and the scale cancel exactly.

    Otherwise (1 - bias)/q0 would first round a bias of 1 + 1e-9 and then magnify the rounding.
    """

    def rewritten(moment: Expr) -> Expr:
        *order, argument = moment.args
        slope = argument.diff(unknown.symbol)
        if slope.has(unknown.symbol):
            return moment
        at_origin = argument.xreplace({unknown.symbol: unknown.origin})
        return moment.func(*order, at_origin + slope * unknown.scale * coordinate)

    if unknown.scale == 1:
        return expression
    return expression.xreplace({moment: rewritten(moment) for moment in expression.atoms(T, Phi)})
