"""The judge, which decides whether a claim holds, or fails, at every point of one cell (a box of parameter values).

A model is a system of equations, with outputs that are formulas in its root. A claim compares outputs and parameters,
as "error < 1/4" does, and the command `verify` proves it from the judge's findings on many cells. A search proposes
approximate roots, and the judge encloses the true roots and the claim's sides in interval arithmetic. What was proposed
is kept as a `Witness`, from which `check` replays the finding with no search. A cell that is not settled is called
open.

A model may have phases: regions of the parameters, divided by boundaries, where the answer comes from the equations, or
from a closed form, or does not exist. For example, the hard-margin SVM has a solution only where delta < delta_star. If
a model states that its root is unique and exists only in the phase of the equations, then enclosing a root shows that
the cell is in that phase. Otherwise the boundaries, such as delta_star, are enclosed too, and the claim is judged in
every phase that they do not rule out.

Intervals alone cannot settle a comparison whose sides are equal somewhere. Equality is settled by exact algebra, and a
claim that is tight at an edge of the cell, such as a*(1 - a) >= 0 on 0..1, by factoring. Where a closed form's slope
has one sign on the cell, its values at the cell's edges settle the claim. `Outcome.decide` applies those tests.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from derive.terms.term import Term, symbol
from numerics.proofs.cells import Cell
from numerics.proofs.claims import Claim
from numerics.proofs.enclosures import Enclosure, Root
from numerics.proofs.missing import is_missing
from numerics.proofs.outcomes import Inquiry, Open, Proposer
from numerics.proofs.reasons import missing_part
from numerics.proofs.sites import Outcome, Path, Question
from numerics.proofs.stored import Crossing, Stored


class Witness(NamedTuple):
    """All that is needed to judge one cell again.

    Attributes:
        cell: The two ends of each parameter.
        method: The name of one of the `Judge`'s methods.
        bits: The working precision.
        roots: The approximate root of each system that was solved. The path `()` names the model's own equations.
    """

    cell: Cell
    method: str
    bits: int
    roots: Mapping[Path, Root]


@dataclass(frozen=True)
class Finding:
    """What the judge finds on one cell."""

    witness: Witness
    holds: bool | None = None
    """Whether the claim holds at every point or fails at every point; None if the cell is left open."""
    reason: str = ""
    """Why the claim fails."""
    enclosure: Enclosure | None = None
    """The enclosure of the model's own root."""
    obstacle: Open | None = None
    """What left the cell open, for a search to act on."""


def _comparisons(model: Stored, claim: Any) -> list[Term]:
    """The claim's comparisons, with the model's formula in place of each output's name."""
    outputs = {symbol(name): term for name, term in model.outputs.items()}
    parameters = {parameter.symbol: parameter.symbol for parameter in model.parameters}
    known = outputs | parameters
    return [comparison.replaced({name: known[name] for name in comparison.symbols}) for comparison in claim.comparisons]


@dataclass(frozen=True)
class Judge:
    """Judges one claim about one model, a cell at a time, by one of three methods.

    - `root`: where the root is unique and exists only in its own phase, enclosing it settles the phase too.
    - `phases`: the boundaries are enclosed, and every phase that they do not rule out is covered.
    - `across N`: for a cell that straddles a boundary beyond which the estimator's weights are exactly 0, and its
      outputs have closed forms. The usual equations are singular there. So the model's *crossing* number N is solved
      instead: the same equations in unknowns that stay finite, one of which is the weights' norm. A root with a
      positive norm is the solution, and a root with a norm ≤ 0 shows that the closed form holds.

    `claim.varied` has the parameters in which the claim takes a derivative, as in diff(error, delta) < 0.
    """

    model: Stored
    claim: Claim
    where_defined: bool = False
    """Whether the claim is only about the points at which there is a solution and its sides exist."""

    @property
    def question(self) -> Question:
        """What is to be enclosed at each root: the claim's comparisons, in the formulas of that root's own system."""
        return Question(_comparisons, self.claim, self.claim.varied)

    def methods(self) -> dict[str, Crossing | None]:
        """The methods that apply, by name, each with its crossing if it has one."""
        model = self.model
        varied = [parameter for parameter in model.parameters if parameter.symbol in self.claim.varied]
        if any(parameter.ends[0] is parameter.ends[1] for parameter in varied):  # a domain of one point
            return {}
        if not (model.unknowns and model.is_unique):
            return {"phases": None}
        methods: dict[str, Crossing | None] = {"root": None, "phases": None}
        if not self.claim.varied:  # at a boundary a derivative need not exist
            methods |= {f"across {index}": crossing for index, crossing in enumerate(model.crossings)}
        return methods

    def replay(self, witness: Witness) -> Finding:
        """Judge a cell again with the roots that its witness records. A system with no unknown needs no root."""
        # A root with no coordinates. The 2 is the order of the Taylor expansion that bounds the formulas on the cell.
        no_unknowns = Root((), (), 2, witness.bits)
        return self.judge(
            witness.cell, witness.method, witness.bits, lambda site: witness.roots.get(site.path, no_unknowns)
        )

    def judge(self, cell: Cell, method: str, bits: int, propose: Proposer) -> Finding:
        """The finding on a cell, with roots from `propose`.

        The claim holds, or fails, on the cell only if it does so in every phase that the cell may meet. The `Inquiry`
        encloses each proposed root and records it. It raises `Open` if an enclosure fails.
        """
        inquiry = Inquiry(cell, bits, propose)
        unsettled = Finding(Witness(cell, method, bits, inquiry.roots))
        try:
            outcomes = list(self._outcomes(inquiry, method)) if method in self.methods() else []
        except Open as failure:
            return replace(unsettled, obstacle=failure.with_traceback(None))
        findings = [self._finding(unsettled, outcome) for outcome in outcomes]
        if len({finding.holds for finding in findings}) != 1:
            return next((finding for finding in findings if finding.holds is None), unsettled)
        # Keep the enclosure of the model's own root, without its Taylor coefficients (`forms`). The checker later
        # compares those of neighbouring cells, to see that they hold the same root.
        for outcome in outcomes:
            if outcome is not None and outcome.site.path == ():
                return replace(findings[0], enclosure=replace(outcome.enclosure, forms=()))
        return findings[0]

    def _outcomes(self, inquiry: Inquiry, method: str) -> Iterator[Outcome | None]:
        """The enclosed root in each phase that the cell may meet. None stands for a phase with no solution."""
        crossing = self.methods()[method]
        if method == "phases":
            yield from inquiry.in_each_phase(self.model, (), self.question)
        elif crossing is None:
            yield inquiry.solve(self.model, (), self.question)
        else:
            yield from self._across(inquiry, method, crossing)

    def _across(self, inquiry: Inquiry, method: str, crossing: Crossing) -> Iterator[Outcome | None]:
        """The outcomes on a cell that may straddle a boundary, from the root of a crossing.

        Where that root's norm is positive, the root is the solution. Elsewhere the phase with a closed form holds.
        """
        outcome = inquiry.solve(crossing.model, (method,), self.question, crossing)
        norm = outcome.balls[crossing.norm]
        if not norm <= 0:
            yield outcome
        if norm > 0:
            return
        closed_forms = [phase for phase in self.model.phases if phase.closed_form is not None]
        if not closed_forms:
            raise Open
        for phase in closed_forms:
            yield inquiry.solve_in(self.model, phase, (), self.question)

    def _finding(self, unsettled: Finding, outcome: Outcome | None) -> Finding:
        """The finding in one phase. A comparison fails where one of its sides does not exist."""
        if outcome is None:
            return replace(unsettled, holds=self.where_defined, reason="there is no solution")
        # The comparisons that are shown neither to hold nor to fail. `asked.needs` is the condition for one to exist.
        doubts = []
        for asked, comparison in zip(outcome.prepared.asked, self.claim.comparisons, strict=True):
            exists = outcome.exists(asked.needs)
            if exists is None and is_missing(outcome, comparison):
                exists = False
            if exists is False and self.where_defined:
                continue
            if exists is False:
                return replace(unsettled, holds=False, reason=f"{missing_part(outcome, comparison)} does not exist")
            holds = outcome.decide(asked.term) if exists else None
            if holds is False:
                return replace(unsettled, holds=False, reason="the claim is false")
            if holds is None:
                doubts.append(asked.term)
        if doubts:
            return replace(unsettled, obstacle=Open(outcome, doubts[0]))
        return replace(unsettled, holds=True)
