"""Whether a claim holds, or fails, at every point of a cell."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import lru_cache

import sympy as sp
from flint import arb
from sympy import Expr, Symbol

from derive.claims import Claim, is_never_negative, is_tie
from derive.model import Model, PhaseKind, Scope
from numerics.proofs.cells import Cell
from numerics.proofs.conditions import is_proved
from numerics.proofs.outcomes import (
    INFINITE,
    Open,
    Oracle,
    Outcome,
    closed_form,
    enclose,
    holding_symmetries,
    in_each_phase,
    is_undefined,
    reduced,
)


@dataclass(frozen=True)
class Finding:
    """`holds` is None if the cell is not settled. `reason` says why the claim fails.

    The rest is advice: the least gap at the centre (0 if it has none), and each axis's share of what was too wide.
    """

    holds: bool | None
    reason: str = ""
    closeness: float = 0.0
    blame: Mapping[str, float] = field(default_factory=dict)


@lru_cache(maxsize=512)
def _claimed(claim: Claim, model: Model) -> tuple[Expr, ...]:
    return claim.formulas(model.outputs)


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
            yield from in_each_phase(model, (), cell, wanted, varied, oracle)
        elif route == "root":
            yield enclose(reduced(model, holding_symmetries(model, cell, varied)), (), cell, wanted, oracle)
        else:
            crossing = model.crossings[int(route.split()[1])]
            formulas, values, at_centre, blame = enclose(
                crossing.model, (route,), cell, lambda system: (*wanted(system), crossing.norm), oracle, crossing
            )
            assert formulas is not None and values is not None
            if not values[-1] <= 0:
                yield _with_positive_norm(Outcome(formulas[:-1], values[:-1], at_centre, blame), crossing.norm)
            for phase in model.phases if not values[-1] > 0 else ():
                if phase.kind is PhaseKind.CLOSED_FORM:
                    yield enclose(closed_form(model, phase), (), cell, wanted, oracle)

    def _finding(self, outcome: Outcome, cell: Cell) -> Finding:
        if outcome.formulas is None or outcome.values is None:
            return Finding(False, "there is no solution")
        gaps, formulas, values = self.claim.gaps, outcome.formulas, outcome.values
        for name, formula in zip(self.claim.mentioned, formulas[len(gaps) :], strict=False):
            if is_undefined(formula):
                return Finding(False, f"{name} does not exist")
        if any(map(is_undefined, formulas)):
            return Finding(False, "a part of the claim does not exist")
        if not all(
            value.is_finite() or formula in INFINITE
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
