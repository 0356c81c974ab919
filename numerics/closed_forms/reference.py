"""A point at which to check a formula whose parameters stay symbols."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

import sympy as sp
from flint import arb, ctx
from sympy import Expr, Symbol

from derive.formulas.integral import GaussianIntegral
from derive.formulas.trees import converter
from derive.formulas.values import exact_value
from derive.model import Model, Phase, Variable
from derive.model.coordinates import from_coordinate
from derive.model.rewriting import deciding_formulas
from derive.terms.algebra import simplify
from derive.terms.balls import enclose
from derive.terms.term import Term, symbol
from numerics.evaluation.programs import Backend, compile_expressions
from numerics.evaluators.choice import evaluator_for
from numerics.evaluators.evaluator import Request
from numerics.pieces.select import Piece, handed_over, piece_at_ends, select
from numerics.support.arguments import Parameters, Point, by_name, read_value
from numerics.support.exact import exact_to_float
from numerics.support.time_limit import check_deadline

_OFFSETS = (0.0, -1.2, 1.6, -2.5, 3.0)


def given_values(model: Model, parameters: Parameters | None, with_defaults: bool) -> dict[str, Expr]:
    named = by_name(parameters or {}, model.parameters)
    defaults = {p.name: p.default for p in model.parameters if with_defaults and p.default is not None}
    return {
        p.name: read_value(p, value) for p in model.parameters if (value := (defaults | named).get(p.name)) is not None
    }


def reference_points(free: list[Variable]) -> Iterator[Point]:
    """Ordinary values first. No two are alike or round, so that nothing cancels by accident."""
    # The middle of a range such as [1, 1e9] is not ordinary.
    free = [replace(p, domain=sp.Interval(p.domain.start, sp.oo)) if _is_vast(p.domain) else p for p in free]
    for offset in _OFFSETS[: None if free else 1]:
        coordinates = (sp.Rational(offset + 0.13 + 0.17 * place) for place in range(len(free)))
        values = (exact_to_float(from_coordinate(p, x)) for p, x in zip(free, coordinates, strict=True))
        yield {p.name: exact_value(round(x) if p.integer else f"{x:.3g}") for p, x in zip(free, values, strict=True)}


def _is_vast(domain: sp.Interval) -> bool:
    lower, upper = (exact_to_float(end) if end.is_finite else math.nan for end in domain.args[:2])
    return upper > 1000 * max(1, abs(lower))


def settled_phase(model: Model, given: Point) -> Phase | None:
    """The model's phase, if the values given decide it whatever the other parameters are."""
    free = [p for p in model.parameters if p.name not in given]
    if model.doubt or sp.Tuple(*deciding_formulas(model)).has(*(p.symbol for p in free)):
        return None
    point = {**given, **next(reference_points(free))}
    return evaluator_for(model).phase_at({p.name: point[p.name] for p in model.parameters}, Request())


def piece_for(model: Model, given: Point) -> Piece:
    """The piece that some parameters' values select. Where the others have a say, it is that of the equations."""
    return _settled(piece_at_ends(model, given), given)


def _settled(piece: Piece, given: Point) -> Piece:
    model = piece.model
    if model.handovers and all(parameter.name in given for parameter in model.parameters):
        return replace(select(model, given), pinned=piece.pinned)
    phase = settled_phase(model, given)
    if (handover := model.handover_in(phase)) is not None:
        return _settled(handed_over(piece, handover), given)
    return replace(piece, phase=phase or model.main_phase)


def value_on_balls(formula: Expr, values: Mapping[Symbol, arb]) -> arb:
    """At the working precision, with estimated integrals."""
    check_deadline()
    term, parts = _with_leaves(formula)
    return enclose(
        term, {leaf: values[part] if part.is_Symbol else _integral_at(part, values) for part, leaf in parts.items()}
    )


@lru_cache(maxsize=8192)
def _with_leaves(formula: Expr) -> tuple[Term, dict[Expr, Term]]:
    free = formula.free_symbols
    whole = (call for call in formula.atoms(GaussianIntegral, sp.Piecewise) if call.free_symbols <= free)
    parts = {part: symbol(f"<{place}>") for place, part in enumerate([*free, *whole])}
    return simplify(converter(known=parts)(formula)), parts


def _integral_at(integral: Expr, values: Mapping[Symbol, arb]) -> arb:
    symbols = tuple(sorted(integral.free_symbols, key=sp.default_sort_key))
    balls = tuple((values[name].mid().man_exp(), values[name].rad().man_exp()) for name in symbols)
    return _integrated(integral, symbols, balls, ctx.prec)


@lru_cache(maxsize=8192)
def _integrated(
    integral: Expr, symbols: tuple[Symbol, ...], balls: tuple[tuple[object, object], ...], bits: int
) -> arb:
    return _compiled((integral,), symbols, Backend.ESTIMATE)(*(arb(*ball) for ball in balls))[0]


_compiled = lru_cache(maxsize=2048)(compile_expressions)
