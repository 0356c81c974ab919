"""Series in powers of 1/log(1/ε), for a model in which the distance ε from the point is exponentially small.

The threshold of sparse recovery has an unknown t that grows only like √(2·log(1/δ)) as δ falls to 0, since δ is about
φ(t)/t. No power of δ describes such a solution. But the equations are linear in δ and in the other unknown, so every
quantity is explicit in t: the solutions lie on a known *curve*.

Along that curve, Λ = log(1/ε) has a series in 1/t, such as t²/2 + log t + .... That is an equation for t with Λ as its
large parameter, which `Expansion` solves like any other. The output then is ε^k times a series in 1/Λ, whose
coefficients may contain log Λ. For example, the threshold is ρ = 1/(2Λ) + (log Λ + log π - 3)/(4Λ²) + ...
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import sympy as sp
from flint import arb
from sympy import Expr, Symbol

from derive.closed_forms.elimination import eliminated
from derive.closed_forms.expander import LOGARITHM
from derive.closed_forms.expansion import Approach, Expansion, LeadingOrder
from derive.closed_forms.orders import BallEvaluator
from derive.closed_forms.series import NoSeries
from derive.formulas.declared import POSITIVE
from derive.formulas.integral import GaussianIntegral
from derive.model import Model, Variable, equation

DEPTH = sp.Dummy("Lambda", positive=True)
"""Λ, the logarithm of 1/ε."""


class Curve(NamedTuple):
    """The `distance` ε and the `output`, explicit in one `unknown` that runs off to `side`·∞."""

    unknown: Variable
    side: int
    distance: Expr
    output: Expr


class Inversion(NamedTuple):
    """The `expansion` of the unknown in 1/Λ. The output is ε^`power` times the formula `scaled`, which has a series."""

    expansion: Expansion
    shape: LeadingOrder
    power: Expr
    scaled: Expr


def curve_along(model: Model, output: Expr, approach: Approach, unknown: Variable, side: int) -> Curve | None:
    """The solutions as a curve along one unknown, if the equations can be solved for the parameter and the others."""
    if sp.Tuple(output, *model.equations.values()).has(GaussianIntegral) or approach.value is not None:
        return None
    others = [each.symbol for each in model.unknowns if each != unknown]
    values, left = eliminated(model.equations.values(), [*others, approach.parameter])
    if left:
        return None
    place = values[approach.parameter]
    distance = approach.side / place if approach.point.is_infinite else approach.side * (place - approach.point)
    return Curve(unknown, side, distance, output.xreplace(values))


def inverted(model: Model, curve: Curve, values: Mapping[Symbol, arb], evaluate: BallEvaluator) -> Inversion:
    """The expansion in 1/Λ. Raises `NoSeries` unless Λ grows like a whole power of the unknown."""
    far_out = Approach(curve.unknown.symbol, curve.side * sp.oo, curve.side)
    along = Expansion(replace(model, unknowns=(), equations={}, explicit=()), far_out, {}, 1, values, evaluate)
    depth = -sp.log(curve.distance)
    leading = along.terms(depth, 1, 1)
    if not leading or leading[0].power >= 0 or leading[0].coefficient.has(LOGARITHM) or not leading[0].value > 0:
        raise NoSeries("the distance from the point is not exponentially small in an unknown")
    order = -int(leading[0].power)
    power = sp.S.Zero
    for term in along.terms(-sp.log(curve.output**2) / (2 * depth), 1, 1):
        if term.power < 0 or (term.power == 0 and not term.coefficient.is_Rational):
            raise NoSeries("the output is no plain power of the distance, even apart from logarithms")
        if term.power == 0:
            power = term.coefficient
    size = (1 / leading[0].value).root(order)
    shape = LeadingOrder(sp.S.Zero, 1 / leading[0].power, curve.side * size)
    inverse = replace(
        model,
        parameters=(*model.parameters, Variable(DEPTH, POSITIVE)),
        unknowns=(curve.unknown,),
        equations={curve.unknown.name: equation(DEPTH, depth)},
        explicit=(),
    )
    expansion = Expansion(inverse, Approach(DEPTH, sp.oo, 1), {curve.unknown.symbol: shape}, order, values, evaluate)
    return Inversion(expansion, shape, power, curve.output / curve.distance**power)
