"""The words and formulas that say where an expansion holds: its regime.

The regime has the phase, the conditions that the derivation assumed, and the values at which the terms were checked. A
phase's condition is stated for the limit that is taken. For example, δ < δ_c can hold as δ → ∞ only if δ_c = ∞.
"""

import sympy as sp
from sympy import Basic

from derive.model import Prose, equation
from derive.model.rewriting import deciding_formulas
from numerics.closed_forms.nearby import NearbySolutions
from numerics.closed_forms.regions import Region
from numerics.results.expansion import Numeral
from numerics.support.decimals import exact_decimal


def regime_of(nearby: NearbySolutions, provisos: list[sp.Rel]) -> Prose:
    """The regime of a series that was derived from these solutions, under the `provisos`."""
    parts: list[Prose] = []
    if nearby.phase is not None:
        conditions = [_in_the_limit(relation, nearby) for relation in nearby.phase.relations]
        conditions = list(filter(None, conditions))
        opening = f"the {nearby.phase.name} phase" + (", where " if conditions else "")
        parts.append((opening, *_joined(conditions, " and ")))
    if provisos:
        parts.append(_joined([(relation,) for relation in provisos], " and "))
    if nearby.reference:
        symbols = nearby.at_ends.symbols
        values = [(equation(symbols[name], Numeral(exact_decimal(x, 6))),) for name, x in nearby.reference.items()]
        parts.append(("values like ", *_joined(list(values), ", "), ", at which it was checked"))
    return _joined(parts, "; ") or ("the values given",)


def _joined(parts: list[Prose], separator: str) -> Prose:
    return tuple(piece for part in parts for piece in (separator, *part))[1:]


def _in_the_limit(relation: Basic, nearby: NearbySolutions) -> Prose:
    """One of the phase's conditions as it reads in the limit. It is empty if it then holds of itself."""
    question = nearby.question
    model = nearby.model
    moving = question.free.symbol
    region = Region(question.given)
    if region.always(model, relation, may_solve=False):
        return ()
    boundaries = [model.boundaries[x.name] for x in relation.free_symbols if x.name in model.boundaries]
    formulas = [(*each.equations.values(), *each.outputs.values(), *deciding_formulas(each)) for each in boundaries]
    has_moving_boundary = sp.Tuple(*formulas).has(moving)
    if not (has_moving_boundary or relation.has(moving)):
        return (relation,)
    if has_moving_boundary or not hasattr(relation, "lts") or relation.lhs != moving or relation.rhs.has(moving):
        return (relation, " close to the point")
    threshold = relation.rhs
    sides = region.sides(model, relation, may_solve=False)
    if str(threshold) == str(question.point) or (sides is not None and not sides[1].free_symbols):
        return ()
    is_upper_bound = relation.lts == moving
    if question.point.is_infinite and is_upper_bound == (question.side > 0):
        return (equation(threshold, question.point),)
    # The point itself may be the threshold, if it is approached from inside the phase.
    may_touch = not question.point.is_infinite and is_upper_bound == (question.side < 0)
    if is_upper_bound:
        return ((sp.Ge if may_touch else sp.Gt)(threshold, question.point, evaluate=False),)
    return ((sp.Le if may_touch else sp.Lt)(threshold, question.point, evaluate=False),)
