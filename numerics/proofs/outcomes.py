"""Enclosures of formulas over a cell, in every phase that the cell may meet."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from itertools import product
from typing import NamedTuple

import sympy as sp
from flint import arb
from sympy import Expr, Symbol

from derive.model import Crossing, Model, Phase, PhaseKind, Scope, Symmetry
from derive.rewriting import counted_parameters, in_closed_form, with_counts
from derive.symmetry import is_confirmed, reduce_by
from numerics.proofs.cells import Cell, axes_of, place_of
from numerics.proofs.conditions import condition_sides, is_proved
from numerics.proofs.tubes import Enclosure, Place, Tube
from numerics.solvers.balls import enclose_values

Path = tuple[str, ...]
"""Which equations: those of the model, or of a boundary by the names that lead to it."""

Oracle = Callable[[Path, Tube, Place], Enclosure | None]
"""Gives `tube.enclose(place, root)` for a root of its choice."""

INFINITE = {sp.oo: arb.pos_inf, -sp.oo: arb.neg_inf}
_OPEN = {"<=": "<", ">=": ">", "==": None}
_counted_parameters = lru_cache(maxsize=256)(counted_parameters)
closed_form = lru_cache(maxsize=512)(in_closed_form)
reduced = lru_cache(maxsize=256)(reduce_by)


class Open(Exception):
    """The cell could not be enclosed. `advice` is on the equations that were in the way."""

    def __init__(self, advice: "Outcome | None" = None) -> None:
        self.advice = advice


class Outcome(NamedTuple):
    """Formulas and their enclosures, in one phase that the cell may meet. With no solution there, both are None."""

    formulas: tuple[Expr, ...] | None
    values: list[arb] | None
    at_centre: Sequence[arb] = ()
    blame: Sequence[Mapping[str, float]] = ()


def is_undefined(formula: Expr) -> bool:
    return bool(formula.has(sp.nan, sp.zoo))


@lru_cache(maxsize=512)
def _tube(model: Model, formulas: tuple[Expr, ...], axes: tuple[int, ...], crossing: Crossing | None) -> Tube:
    return Tube(model, formulas, axes, crossing)


@lru_cache(maxsize=512)
def _counted(model: Model, whole: tuple[tuple[str, Expr], ...]) -> Model:
    return with_counts(model, dict(whole))


def holding_symmetries(model: Model, cell: Cell, varied: set[Symbol]) -> tuple[Symmetry, ...]:
    return tuple(
        s
        for s in model.symmetries or ()
        if cell[s.parameter.name] == (s.value, s.value) and s.parameter not in varied and is_confirmed(model, s)
    )


def enclose(
    model: Model,
    path: Path,
    cell: Cell,
    wanted: Callable[[Model], tuple[Expr, ...]],
    oracle: Oracle,
    crossing: Crossing | None = None,
) -> Outcome:
    if whole := {name: cell[name] for name in _counted_parameters(model)}:
        if ranged := {name: 1.0 for name, (lower, upper) in whole.items() if lower != upper}:
            raise Open(Outcome(None, None, (), [ranged]))
        model = _counted(model, tuple((name, lower) for name, (lower, _) in whole.items()))
    formulas = wanted(model)
    numeric = tuple(
        dict.fromkeys(f for f in (*formulas, *model.requirements) if f not in INFINITE and not is_undefined(f))
    )
    enclosure = oracle(path, _tube(model, numeric, axes_of(model, cell), crossing), place_of(model, cell))
    if enclosure is None:
        raise Open

    def by_formula(balls: Sequence[arb]) -> list[arb]:
        found = dict(zip(numeric, balls, strict=True))
        return [found[f] if f in found else INFINITE.get(f, arb.nan)() for f in (*formulas, *model.requirements)]

    # A boundary's own values are not the claim's.
    at_centre = [] if path and crossing is None else by_formula(enclosure.at_centre)
    names = [model.parameters[axis].name for axis in axes_of(model, cell)]
    blames = [dict(zip(names, shares, strict=True)) for shares in enclosure.blame]
    if enclosure.values is None:
        raise Open(Outcome(None, None, at_centre, blames or [{}]))
    values, blame = by_formula(enclosure.values), dict(zip(numeric, blames, strict=True))
    for requirement, value in zip(model.requirements, values[len(formulas) :], strict=True):
        if not value > 0:
            raise Open(Outcome(None, None, at_centre, [blame.get(requirement, {})]))
    return Outcome(formulas, values[: len(formulas)], at_centre, [blame.get(formula, {}) for formula in formulas])


def in_each_phase(
    model: Model,
    path: Path,
    cell: Cell,
    wanted: Callable[[Model], tuple[Expr, ...]],
    varied: set[Symbol],
    oracle: Oracle,
) -> Iterator[Outcome]:
    for phase in _possible_phases(model, path, cell, varied, oracle) if model.phases else [None]:
        if phase is None or phase.kind is PhaseKind.EQUATIONS:
            yield enclose(reduced(model, holding_symmetries(model, cell, varied)), path, cell, wanted, oracle)
        elif phase.kind is PhaseKind.CLOSED_FORM:
            yield enclose(closed_form(model, phase), path, cell, wanted, oracle)
        else:
            yield Outcome(None, None)


def _possible_phases(model: Model, path: Path, cell: Cell, varied: set[Symbol], oracle: Oracle) -> list[Phase]:
    """For a derivative, the cell must be inside one phase, and off its edge."""
    ranges = [reduce(arb.union, enclose_values(cell[parameter.name])) for parameter in model.parameters]
    options = [_boundary(model.boundaries[name], (*path, name), cell, oracle) for name in model.boundaries]
    possible = []
    for phase in model.phases:
        # A boundary may be finite in one of its own phases and infinite in another, so those are kept apart.
        for boundaries in product(*options):
            sides = [
                (relation, condition_sides(model, relation, [*ranges, *boundaries])) for relation in phase.relations
            ]
            if any(is_proved(relation.negated.rel_op, *pair) for relation, pair in sides):
                continue
            fixed = {parameter.symbol for parameter in model.parameters} - varied
            moving = [
                (_OPEN.get(r.rel_op, r.rel_op), pair) for r, pair in sides if varied and not r.free_symbols <= fixed
            ]
            if not all(sign is not None and is_proved(sign, *pair) for sign, pair in moving):
                raise Open
            possible.append(phase)
    if not possible:
        raise Open
    return list(dict.fromkeys(possible))


def _boundary(model: Model, path: Path, cell: Cell, oracle: Oracle) -> list[arb]:
    if model.unknowns and model.scope is not Scope.OPTIMUM:
        raise Open
    outcomes = list(in_each_phase(model, path, cell, lambda system: (system.outputs[path[-1]],), set(), oracle))
    balls = [values[0] for _, values, *_ in outcomes if values is not None and not values[0].is_nan()]
    if len(balls) < len(outcomes):
        raise Open
    return balls
