"""Whether a claim holds, or fails, at every point of a cell."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from derive.terms.term import Term, symbol
from numerics.proofs.cells import Cell
from numerics.proofs.claims import Claim
from numerics.proofs.enclosures import Enclosure, Root
from numerics.proofs.outcomes import Inquiry, Open, Proposer
from numerics.proofs.reasons import missing_part
from numerics.proofs.sites import Outcome, Path, Question
from numerics.proofs.stored import Crossing, Stored


class Witness(NamedTuple):
    """How one cell is settled: by which method, at which precision, and round which roots."""

    cell: Cell
    method: str
    bits: int
    roots: Mapping[Path, Root]


@dataclass(frozen=True)
class Finding:
    """`holds` is None if an `obstacle` leaves the cell open. `enclosure` is that of the model's root."""

    witness: Witness
    holds: bool | None = None
    reason: str = ""
    enclosure: Enclosure | None = None
    obstacle: Open | None = None


def _comparisons(model: Stored, claim: Any) -> list[Term]:
    outputs = {symbol(name): term for name, term in model.outputs.items()}
    parameters = {parameter.symbol: parameter.symbol for parameter in model.parameters}
    known = outputs | parameters
    return [comparison.replaced({name: known[name] for name in comparison.symbols}) for comparison in claim.comparisons]


@dataclass(frozen=True)
class Judge:
    """A cell is enclosed by one of three methods.

    - `root`: where the root is unique and exists only in its own phase, enclosing it settles the phase too.
    - `phases`: the boundaries are enclosed, and every phase that they do not rule out is covered.
    - `across N`: the model's crossing number N is enclosed, and the closed form beside it.
    """

    model: Stored
    claim: Claim

    @property
    def question(self) -> Question:
        return Question(_comparisons, self.claim, self.claim.varied)

    def methods(self) -> dict[str, Crossing | None]:
        model = self.model
        if any(p.symbol in self.claim.varied and p.ends[0] is p.ends[1] for p in model.parameters):
            return {}
        direct = ["root"] if model.unknowns and model.is_unique else []
        # At a boundary a derivative need not exist.
        across = enumerate(model.crossings if direct and not self.claim.varied else ())
        return dict.fromkeys([*direct, "phases"]) | {f"across {index}": crossing for index, crossing in across}

    def replay(self, witness: Witness) -> Finding:
        """With the witness's own roots. Equations with no unknown need none."""
        cell, method, bits, roots = witness
        return self.judge(cell, method, bits, lambda site: roots.get(site.path, Root((), (), 2, bits)))

    def judge(self, cell: Cell, method: str, bits: int, propose: Proposer) -> Finding:
        inquiry = Inquiry(cell, bits, propose)
        unsettled = Finding(Witness(cell, method, bits, inquiry.roots))
        try:
            outcomes = list(self._outcomes(inquiry, method)) if method in self.methods() else []
        except Open as failure:
            return replace(unsettled, obstacle=failure.with_traceback(None))
        findings = [self._finding(unsettled, outcome) for outcome in outcomes]
        if len({finding.holds for finding in findings}) != 1:
            return next((finding for finding in findings if finding.holds is None), unsettled)
        own = (outcome.enclosure for outcome in outcomes if outcome is not None and outcome.site.path == ())
        return replace(findings[0], enclosure=next((replace(enclosure, forms=()) for enclosure in own), None))

    def _outcomes(self, inquiry: Inquiry, method: str) -> Iterator[Outcome | None]:
        model, question = self.model, self.question
        if method == "phases":
            yield from inquiry.in_each_phase(model, (), question)
        elif (crossing := self.methods()[method]) is None:
            yield inquiry.solve(model, (), question)
        else:
            outcome = inquiry.solve(crossing.model, (method,), question, crossing)
            if not outcome.balls[crossing.norm] <= 0:
                yield outcome
            if not outcome.balls[crossing.norm] > 0:
                if not (beside := [phase for phase in model.phases if phase.closed_form is not None]):
                    raise Open
                yield from (inquiry.solve_in(model, phase, (), question) for phase in beside)

    def _finding(self, unsettled: Finding, outcome: Outcome | None) -> Finding:
        if outcome is None:
            return replace(unsettled, holds=False, reason="there is no solution")
        doubts = []
        for asked, comparison in zip(outcome.prepared.asked, self.claim.comparisons, strict=True):
            if (exists := outcome.exists(asked.needs)) is False:
                return replace(unsettled, holds=False, reason=f"{missing_part(outcome, comparison)} does not exist")
            if (holds := exists and outcome.decide(asked.term)) is False:
                return replace(unsettled, holds=False, reason="the claim is false")
            doubts += [] if holds else [asked.term]
        return replace(unsettled, obstacle=Open(outcome, doubts[0])) if doubts else replace(unsettled, holds=True)
