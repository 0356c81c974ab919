"""Finds and checks a series in powers of 1/log(1/ε), where an unknown grows like a power of that logarithm.

`derive.closed_forms.logarithmic` writes the solutions as a curve along that unknown, and derives the terms. They fall
far too slowly to be checked at any distance ε that a solver reaches. So the check has two steps: the solver's solutions
must lie on the curve, and the terms must match the curve's own points, which can be as close as exp(-1e24).
"""

from collections.abc import Mapping
from itertools import pairwise

from flint import arb
from sympy import Expr, Symbol

from derive.closed_forms.expansion import Approach, SeriesTerm
from derive.closed_forms.logarithmic import Curve, Inversion, curve_along, inverted
from derive.closed_forms.series import NoSeries
from derive.model import Model
from numerics.closed_forms.nearby import NearbySolutions
from numerics.closed_forms.on_balls import value_on_balls
from numerics.support.exact import ball_of
from numerics.support.time_limit import Unsettled

# The sizes of the unknown at which the terms are checked, as powers of 10.
_DECADES = (4, 8, 12)
# Chosen tolerances. The solver's unknown must be within this factor of its leading term. The ratio remainder / last
# term must fall by this factor at each step, or be negligible.
_ROUGHLY = 2
_FALL = 10
_NEGLIGIBLE = 1e-30
_LARGEST_SHARE = 1e-6
_PATIENCE = 3


def logarithmic_terms(
    model: Model, nearby: NearbySolutions, approach: Approach, reference: Mapping[Symbol, Expr]
) -> tuple[Inversion, list[SeriesTerm]] | None:
    """The checked terms in 1/Λ, where Λ = log(1/ε). None if no unknown is seen to grow like a power of Λ."""
    values = {name: ball_of(value) for name, value in reference.items()}
    question = nearby.question
    for unknown in model.unknowns:
        heights = nearby.values(unknown.name)
        if not all(abs(near) > abs(far) for far, near in pairwise(heights)):
            continue
        curve = curve_along(model, model.outputs[question.output], approach, unknown, 1 if heights[-1] > 0 else -1)
        if curve is None:
            continue
        try:
            inversion = inverted(model, curve, values, value_on_balls)
        except NoSeries:
            continue
        if _follows(curve, inversion, nearby, values):
            terms = inversion.expansion.terms(inversion.scaled, question.terms, _PATIENCE)
            _check(curve, inversion, terms, values)
            return inversion, terms
    return None


def _follows(curve: Curve, inversion: Inversion, nearby: NearbySolutions, values: Mapping[Symbol, arb]) -> bool:
    """Whether the closest solution lies on the curve, and on the part of it that the series describes."""
    height = nearby.values(curve.unknown.name)[-1]
    distance = nearby.distances[-1]
    at = {**values, curve.unknown.symbol: height}
    assert inversion.shape.power is not None
    leading = inversion.shape.coefficient * (-distance.log()) ** -float(inversion.shape.power)
    pairs = ((curve.distance, distance), (curve.output, nearby.values(nearby.question.output)[-1]))
    gaps = [value_on_balls(formula, at) / solved - 1 for formula, solved in pairs]
    return 1 / _ROUGHLY < height / leading < _ROUGHLY and all(abs(gap) < _LARGEST_SHARE for gap in gaps)


def _check(curve: Curve, inversion: Inversion, terms: list[SeriesTerm], values: Mapping[Symbol, arb]) -> None:
    """Raise `Unsettled` unless the remainder falls faster than the last term along the curve."""
    if not terms:
        raise Unsettled("no term was found in powers of the logarithm")
    shares = []
    for decades in _DECADES:
        at = {**values, curve.unknown.symbol: curve.side * arb(10) ** decades}
        parts = [term.at(-1 / value_on_balls(curve.distance, at).log()) for term in terms]
        shares.append(abs((value_on_balls(inversion.scaled, at) - sum(parts)) / parts[-1]))
    is_falling = all(near * _FALL < far or near < _NEGLIGIBLE for far, near in pairwise(shares))
    if not (is_falling and shares[-1] < _LARGEST_SHARE):
        raise Unsettled("the terms that were derived do not match the solutions close to the point")
