"""Numerical stand-ins for the parameters that stay symbols, and the choice of the equations that a formula comes from.

A user may ask for a formula, a series or a theorem about an estimator's high-dimensional limit, with values for only
some of its parameters. Two things must then be settled.

The result is checked numerically, so the other parameters need numbers too. `reference_points` supplies ordinary ones,
such as 1.14 and 1.35 for two positive parameters. Round or equal values could hide an error by cancelling.

The limit may also have different equations in different regions of the parameters, its phases. `piece_for` finds the
phase that the given values select, with the equations that are valid in it, and returns the two as a `Piece`. For the
LASSO with `lambda=0+` and fewer samples than features, those are the equations of basis pursuit. Such a change to
another system of equations is called a handover. If a value is an endpoint of its domain, as lambda = 0 is, the model
is first derived again with that number in place of the parameter, which is then said to be `pinned`.
"""

import math
from collections.abc import Iterator
from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.formulas.values import exact_value
from derive.model import Model, Phase, Variable
from derive.model.coordinates import from_coordinate
from derive.model.rewriting import deciding_formulas
from numerics.evaluators.choice import evaluator_for
from numerics.evaluators.evaluator import Request
from numerics.pieces.select import Piece, handed_over, piece_at_ends, select
from numerics.support.arguments import Parameters, Point, by_name, read_value
from numerics.support.exact import exact_to_float

# Where the reference points lie in the unconstrained coordinates, which map each domain onto the real line.
_OFFSETS = (0.0, -1.2, 1.6, -2.5, 3.0)
# These keep a point's coordinates from being round, and from being alike.
_SHIFT = 0.13
_SPACING = 0.17
# A bounded domain is vast if its upper end exceeds this multiple of max(1, |lower end|).
_VAST = 1000


def given_values(model: Model, parameters: Parameters | None, with_defaults: bool) -> dict[str, Expr]:
    """The exact values that the user gave, by name, and if `with_defaults` the defaults of the other parameters."""
    named = by_name(parameters or {}, model.parameters)
    defaults = {p.name: p.default for p in model.parameters if with_defaults and p.default is not None}
    values = defaults | named
    return {p.name: read_value(p, values[p.name]) for p in model.parameters if values.get(p.name) is not None}


def reference_points(free: list[Variable]) -> Iterator[Point]:
    """Points for the `free` parameters, most ordinary first. No values are round or alike, so none cancel by chance."""
    # The middle of a range such as [1, 1e9] is not ordinary.
    free = [replace(p, domain=sp.Interval(p.domain.start, sp.oo)) if _is_vast(p.domain) else p for p in free]
    if not free:
        yield {}
        return
    for offset in _OFFSETS:
        point = {}
        for place, parameter in enumerate(free):
            coordinate = sp.Rational(offset + _SHIFT + _SPACING * place)
            value = exact_to_float(from_coordinate(parameter, coordinate))
            point[parameter.name] = exact_value(round(value) if parameter.integer else f"{value:.3g}")
        yield point


def _is_vast(domain: sp.Interval) -> bool:
    lower, upper = (exact_to_float(end) if end.is_finite else math.nan for end in (domain.start, domain.end))
    return upper > _VAST * max(1, abs(lower))


def settled_phase(model: Model, given: Point) -> Phase | None:
    """The model's phase, if the values given decide it whatever the other parameters are."""
    free = [p for p in model.parameters if p.name not in given]
    # A model has a `doubt` if its list of phases may be incomplete.
    if model.doubt or sp.Tuple(*deciding_formulas(model)).has(*(p.symbol for p in free)):
        return None
    point = {**given, **next(reference_points(free))}
    return evaluator_for(model).phase_at({p.name: point[p.name] for p in model.parameters}, Request())


def piece_for(model: Model, given: Point) -> Piece:
    """The piece that the `given` values select.

    If the phase also depends on parameters that have no value, the result is the phase in which the model's own
    equations hold.
    """
    return _settled(piece_at_ends(model, given), given)


def _settled(piece: Piece, given: Point) -> Piece:
    """The piece with its phase, or the piece of the system to which the model hands that phase over."""
    model = piece.model
    if model.handovers and all(parameter.name in given for parameter in model.parameters):
        return replace(select(model, given), pinned=piece.pinned)
    phase = settled_phase(model, given)
    handover = model.handover_in(phase)
    if handover is not None:
        return _settled(handed_over(piece, handover), given)
    return replace(piece, phase=phase or model.main_phase)
