"""Whether a claim holds, or fails, at every point of a cell."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, reduce
from itertools import product
from typing import NamedTuple

import sympy as sp
from flint import arb
from sympy import Expr, Symbol

from derive.claims import Claim, is_never_negative, is_tie
from derive.model import Crossing, Model, Phase, PhaseKind, Scope, Symmetry, counted_parameters, with_counts
from derive.symmetry import is_confirmed, reduce_by
from numerics.proofs.cells import Cell, axes_of, place_of
from numerics.proofs.conditions import condition_sides, is_proved
from numerics.proofs.tubes import Enclosure, Place, Tube
from numerics.solvers.balls import enclose_values

Path = tuple[str, ...]
"""Which equations: those of the model, or of a boundary by the names that lead to it."""

Oracle = Callable[[Path, Tube, Place], Enclosure | None]
"""Gives `tube.enclose(place, root)` for a root of its choice."""

_EXACT = {sp.oo: arb.pos_inf, -sp.oo: arb.neg_inf}
_OPEN = {"<=": "<", ">=": ">", "==": None}
_counted_parameters = lru_cache(maxsize=256)(counted_parameters)
_reduced = lru_cache(maxsize=256)(reduce_by)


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


@dataclass(frozen=True)
class Finding:
    """`holds` is None if the cell is not settled. `reason` says why the claim fails.

    The rest is advice: the least gap at the centre (0 if it has none), and each axis's share of what was too wide.
    """

    holds: bool | None
    reason: str = ""
    closeness: float = 0.0
    blame: Mapping[str, float] = field(default_factory=dict)


def _is_undefined(formula: Expr) -> bool:
    return bool(formula.has(sp.nan, sp.zoo))


@lru_cache(maxsize=512)
def _tube(model: Model, formulas: tuple[Expr, ...], axes: tuple[int, ...], crossing: Crossing | None) -> Tube:
    return Tube(model, formulas, axes, crossing)


@lru_cache(maxsize=512)
def _closed_form(model: Model, phase: Phase) -> Model:
    return Model(model.name, model.title, model.parameters, (), {}, phase.outputs)


@lru_cache(maxsize=512)
def _counted(model: Model, whole: tuple[tuple[str, Expr], ...]) -> Model:
    return with_counts(model, dict(whole))


@lru_cache(maxsize=512)
def _claimed(claim: Claim, model: Model) -> tuple[Expr, ...]:
    return claim.formulas(model.outputs)


def holding_symmetries(model: Model, cell: Cell, varied: set[Symbol]) -> tuple[Symmetry, ...]:
    return tuple(
        s
        for s in model.symmetries or ()
        if cell[s.parameter.name] == (s.value, s.value) and s.parameter not in varied and is_confirmed(model, s)
    )


@dataclass(frozen=True)
class Judge:
    """A cell is enclosed by one of three routes.

    - `root`: where the root is unique and exists only in its own phase, enclosing it settles the phase too.
    - `phases`: the boundaries are enclosed, and every phase that they do not rule out is covered.
    - `across N`: the model's crossing number N is enclosed, and the closed form beside it.
    """

    model: Model
    claim: Claim

    def routes(self) -> list[str]:
        model = self.model
        direct = ["root"] if model.unknowns and model.scope is Scope.OPTIMUM else []
        # At a boundary a derivative need not exist.
        across = [] if self.claim.varied or not direct else [f"across {index}" for index in range(len(model.crossings))]
        return [*direct, "phases", *across]

    def judge(self, cell: Cell, route: str, oracle: Oracle) -> Finding:
        if route not in self.routes():
            return Finding(None)
        try:
            findings = [self._finding(outcome, cell) for outcome in self._outcomes(cell, route, oracle)]
        except Open as failure:
            advice = failure.advice
            return Finding(None) if advice is None else Finding(None, "", self._closeness(advice), advice.blame[0])
        if len({finding.holds for finding in findings}) == 1:
            return findings[0]
        return next((finding for finding in findings if finding.holds is None), Finding(None))

    def _closeness(self, outcome: Outcome) -> float:
        gaps = zip(self.claim.gaps, map(float, outcome.at_centre), strict=False)
        return min(
            (-abs(value) if gap.relation == "==" else value for gap, value in gaps if not math.isnan(value)),
            default=0.0,
        )

    def _outcomes(self, cell: Cell, route: str, oracle: Oracle) -> Iterator[Outcome]:
        model, varied = self.model, self.claim.varied

        def wanted(system: Model) -> tuple[Expr, ...]:
            return _claimed(self.claim, system)

        if route == "phases":
            yield from _in_each_phase(model, (), cell, wanted, varied, oracle)
        elif route == "root":
            yield _enclose(_reduced(model, holding_symmetries(model, cell, varied)), (), cell, wanted, oracle)
        else:
            crossing = model.crossings[int(route.split()[1])]
            formulas, values, at_centre, blame = _enclose(
                crossing.model, (route,), cell, lambda system: (*wanted(system), crossing.norm), oracle, crossing
            )
            assert formulas is not None and values is not None
            if not values[-1] <= 0:
                yield _with_positive_norm(Outcome(formulas[:-1], values[:-1], at_centre, blame), crossing.norm)
            for phase in model.phases if not values[-1] > 0 else ():
                if phase.kind is PhaseKind.CLOSED_FORM:
                    yield _enclose(_closed_form(model, phase), (), cell, wanted, oracle)

    def _finding(self, outcome: Outcome, cell: Cell) -> Finding:
        if outcome.formulas is None or outcome.values is None:
            return Finding(False, "there is no solution")
        gaps, formulas, values = self.claim.gaps, outcome.formulas, outcome.values
        for name, formula in zip(self.claim.mentioned, formulas[len(gaps) :], strict=False):
            if _is_undefined(formula):
                return Finding(False, f"{name} does not exist")
        if any(map(_is_undefined, formulas)):
            return Finding(False, "a part of the claim does not exist")
        if not all(
            value.is_finite() or formula in _EXACT
            for formula, value in list(zip(formulas, values, strict=True))[len(gaps) :]
        ):
            return Finding(None, "", self._closeness(outcome))
        settled = [
            self._settle(gap.relation, formula, value, at_centre, cell)
            for gap, formula, value, at_centre in zip(gaps, formulas, values, outcome.at_centre, strict=False)
        ]
        if False in settled:
            return Finding(False, "the claim is false")
        return (
            Finding(None, "", self._closeness(outcome), outcome.blame[settled.index(None)])
            if None in settled
            else Finding(True)
        )

    def _settle(self, relation: str, gap: Expr, value: arb, at_centre: arb, cell: Cell) -> bool | None:
        zero = arb(0)
        if is_proved(relation, value, zero):
            return True
        if is_proved({">": "<=", ">=": "<", "==": "!="}[relation], value, zero):
            return False
        if not value.is_finite():
            return None
        box = {parameter.symbol: cell[parameter.name] for parameter in self.model.parameters}
        fixed = tuple((symbol, lower) for symbol, (lower, upper) in box.items() if lower == upper)
        if at_centre.contains(0) and is_tie(gap, fixed):
            return relation != ">"
        return True if relation == ">=" and is_never_negative(gap, box) else None


def _with_positive_norm(outcome: Outcome, norm: Symbol) -> Outcome:
    """Only signs and existence are asked of the values, so 1 can stand for a formula in the norm that is positive."""
    positive = {norm: sp.Dummy(positive=True)}
    pairs = zip(outcome.formulas or (), outcome.values or (), strict=True)
    return outcome._replace(
        values=[arb(1) if f.free_symbols == {norm} and f.xreplace(positive).is_positive else v for f, v in pairs]
    )


def _enclose(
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
        dict.fromkeys(f for f in (*formulas, *model.requirements) if f not in _EXACT and not _is_undefined(f))
    )
    enclosure = oracle(path, _tube(model, numeric, axes_of(model, cell), crossing), place_of(model, cell))
    if enclosure is None:
        raise Open

    def by_formula(balls: Sequence[arb]) -> list[arb]:
        found = dict(zip(numeric, balls, strict=True))
        return [found[f] if f in found else _EXACT.get(f, arb.nan)() for f in (*formulas, *model.requirements)]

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


def _in_each_phase(
    model: Model,
    path: Path,
    cell: Cell,
    wanted: Callable[[Model], tuple[Expr, ...]],
    varied: set[Symbol],
    oracle: Oracle,
) -> Iterator[Outcome]:
    for phase in _possible_phases(model, path, cell, varied, oracle) if model.phases else [None]:
        if phase is None or phase.kind is PhaseKind.EQUATIONS:
            yield _enclose(_reduced(model, holding_symmetries(model, cell, varied)), path, cell, wanted, oracle)
        elif phase.kind is PhaseKind.CLOSED_FORM:
            yield _enclose(_closed_form(model, phase), path, cell, wanted, oracle)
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
    outcomes = list(_in_each_phase(model, path, cell, lambda system: (system.outputs[path[-1]],), set(), oracle))
    balls = [values[0] for _, values, *_ in outcomes if values is not None and not values[0].is_nan()]
    if len(balls) < len(outcomes):
        raise Open
    return balls
