"""Each unknown of a model as a function of a coordinate x that ranges over the whole real line.

The solvers work in these coordinates, so that no Newton step can leave an unknown's domain. The map depends on the
domain: lower + exp(x) or upper - exp(x) on a half line, tanh or a sigmoid on a bounded interval, and origin + scale·x
on the whole line. This module gives the map and its inverse as SymPy formulas, and the points from which a solver
starts.
"""

import sympy as sp
from sympy import Expr, Symbol

from derive.formulas.expressions import parse_formula
from derive.formulas.special import Phi, T
from derive.formulas.trees import constant_term
from derive.model import Model, Variable
from derive.terms.coordinates import formula_in_coordinate


def from_coordinate(variable: Variable, coordinate: Expr) -> Expr:
    """The variable's value at a coordinate. The map is a bijection onto the interior of the domain."""
    lower = variable.domain.start
    upper = variable.domain.end
    parts = {"x": coordinate, "lower": lower, "upper": upper, "origin": variable.origin, "scale": variable.scale}
    formula = parse_formula(
        formula_in_coordinate(constant_term(lower), constant_term(upper)),
        {name: Symbol(name, real=True) for name in parts},
    )
    return formula.xreplace({Symbol(name, real=True): value for name, value in parts.items()})


def to_coordinate(variable: Variable, value: Expr) -> Expr:
    """The coordinate of a value, which is the inverse of `from_coordinate`."""
    lower = variable.domain.start
    upper = variable.domain.end
    if lower.is_infinite and upper.is_infinite:
        return (value - variable.origin) / variable.scale
    if lower.is_infinite:
        return sp.log(upper - value)
    if upper.is_infinite:
        return sp.log(value - lower)
    log_odds = sp.log((value - lower) / (upper - value))
    is_through_tanh = lower == -upper
    return log_odds / 2 if is_through_tanh else log_odds


def starting_coordinates(model: Model) -> list[Expr]:
    """The coordinates from which to look for a root, as formulas in the parameters.

    There is one for each unknown in `model.sought`, which leaves out those that a formula gives in terms of the others.
    An unknown that has no value in `model.start` begins at the coordinate 0. That is the middle of a bounded domain,
    and the value 1 for a positive unknown.
    """
    values: dict[Symbol, Expr] = {}
    for unknown in model.sought:
        values[unknown.symbol] = model.start.get(unknown.name, from_coordinate(unknown, sp.S.Zero).xreplace(values))
    return [to_coordinate(unknown, unknown.symbol).xreplace(values) for unknown in model.sought]


def ordinary_value(parameter: Variable) -> Expr:
    """A parameter's default, or else its value at the coordinate 0."""
    return from_coordinate(parameter, sp.S.Zero) if parameter.default is None else parameter.default


def easy_point(model: Model) -> list[Expr]:
    """The parameters' values at which the root is easy to find. A solver follows it from there to the wanted point.

    `model.route.start` may give some of them, as formulas in the wanted point's parameters: it may add to the sample
    size, for example. The others take their ordinary values.
    """
    chosen = dict(model.route.start)
    return [chosen.get(parameter.symbol, ordinary_value(parameter)) for parameter in model.parameters]


def cancel_scale(expression: Expr, unknown: Variable, coordinate: Symbol) -> Expr:
    """Put unknown = origin + scale·coordinate into the arguments of Φ and of the truncated normal moments T.

    The scale can then cancel exactly. For example, with bias = 1 + s·x the argument (1 - bias)/s becomes -x. Otherwise,
    at s = 1e-9, the bias would be rounded first and the division would magnify that error a billion times.
    `derive.terms.coordinates.cancel_scale` does the same for the proof checker's formulas.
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
