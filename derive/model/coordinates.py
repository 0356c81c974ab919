"""Each unknown as a function of a coordinate that ranges over the whole real line."""

import sympy as sp
from sympy import Expr, Symbol

from derive.formulas.expressions import parse_formula
from derive.formulas.special import Phi, T
from derive.formulas.trees import constant_term
from derive.model import Model, Variable
from derive.terms.coordinates import formula_in_coordinate


def from_coordinate(variable: Variable, coordinate: Expr) -> Expr:
    """A bijection onto the interior of the domain."""
    lower, upper = variable.domain.start, variable.domain.end
    parts = {"x": coordinate, "lower": lower, "upper": upper, "origin": variable.origin, "scale": variable.scale}
    formula = parse_formula(
        formula_in_coordinate(constant_term(lower), constant_term(upper)),
        {name: Symbol(name, real=True) for name in parts},
    )
    return formula.xreplace({Symbol(name, real=True): value for name, value in parts.items()})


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


def easy_point(model: Model) -> list[Expr]:
    """In the parameters, those of a point from which continuation can reach them."""
    chosen = dict(model.route.start)
    return [chosen.get(parameter.symbol, ordinary_value(parameter)) for parameter in model.parameters]


def cancel_scale(expression: Expr, unknown: Variable, coordinate: Symbol) -> Expr:
    """As `derive.terms.coordinates.cancel_scale`, for a formula that SymPy is to rewrite further."""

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
