"""The judge, which decides whether a claim holds, or fails, at every point of one cell (a box of parameter values).

A model is a system of equations, with outputs that are formulas in its root. A claim compares outputs and parameters,
as "error < 1/4" does, and the command `verify` proves it from the judge's findings on many cells. A search proposes
approximate roots, and the judge encloses the true roots and the claim's sides in interval arithmetic. What was proposed
is kept as a `Witness`, from which `check` replays the finding with no search. A cell that is not settled is called
open.

A model may have phases: regions of the parameters, divided by boundaries, where the answer comes from the equations, or
from a closed form, or does not exist. For example, the hard-margin SVM has a solution only where delta < delta_star.
`methods` encloses the answer in every phase that a cell may meet, and the claim is judged in each.

Intervals alone cannot settle a comparison whose sides are equal somewhere. Equality is settled by exact algebra, and a
claim that is tight at an edge of the cell, such as a*(1 - a) >= 0 on 0..1, by factoring. Where a closed form's slope
has one sign on the cell, its values at the cell's edges settle the claim. `Outcome.decide` applies those tests. For a
formula in a root, `edges` reduces a tight comparison to one on a face of the cell and one on its slope.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from derive.terms.term import Term, symbol
from numerics.proofs.cells import Cell
from numerics.proofs.claims import Claim
from numerics.proofs.edges import Edge, with_steepness_spelled_out
from numerics.proofs.enclosures import Enclosure, Root
from numerics.proofs.methods import Method, outcomes_by
from numerics.proofs.missing import is_missing
from numerics.proofs.outcomes import Inquiry, Open, Proposer
from numerics.proofs.reasons import missing_part
from numerics.proofs.same_root import CellRoot, agree
from numerics.proofs.sites import Outcome, Path, Question, Site
from numerics.proofs.stored import Stored


class Witness(NamedTuple):
    """All that is needed to judge one cell again.

    Attributes:
        cell: The two ends of each parameter.
        method: How the cell is settled, as `Judge` explains.
        bits: The working precision.
        roots: The approximate root of each system that was solved. The path `()` names the model's own equations.
    """

    cell: Cell
    method: Method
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
    unknowns = [unknown.symbol for unknown in model.unknowns]
    spelled = (each.replaced({name: known[name] for name in each.symbols}) for each in claim.comparisons)
    return [with_steepness_spelled_out(comparison, unknowns) for comparison in spelled]


@dataclass(frozen=True)
class Judge:
    """Judges one claim about one model, a cell at a time.

    The method is one of those in `methods`, or `["edge", edge, on_face, on_slope]` for a comparison that is tight.
    There `edge` lists the fields of an `Edge`, and the rest are the methods for the two claims that it gives.

    `claim.varied` has the parameters in which the claim takes a derivative, as in diff(error, delta) < 0. The roots
    for a claim that is part of another's proof are kept under a `path` of their own.
    """

    model: Stored
    claim: Claim
    where_defined: bool = False
    """Whether the claim is only about the points at which there is a solution and its sides exist."""
    path: Path = ()

    @property
    def question(self) -> Question:
        """What is to be enclosed at each root: the claim's comparisons, in the formulas of that root's own system."""
        return Question(_comparisons, self.claim, self.claim.varied)

    @property
    def can_vary(self) -> bool:
        """Whether each parameter in which the claim takes a derivative has more than one point in its domain."""
        varied = (parameter for parameter in self.model.parameters if parameter.symbol in self.claim.varied)
        return not any(parameter.ends[0] is parameter.ends[1] for parameter in varied)

    def replay(self, witness: Witness) -> Finding:
        """Judge a cell again with the roots that its witness records. A system with no unknown needs no root."""
        # A root with no coordinates. The 2 is the order of the Taylor expansion that bounds the formulas on the cell.
        no_unknowns = Root((), (), 2, witness.bits)
        return self.judge(
            witness.cell, witness.method, witness.bits, lambda site: witness.roots.get(site.path, no_unknowns)
        )

    def judge(self, cell: Cell, method: Method, bits: int, propose: Proposer) -> Finding:
        """The finding on a cell, with roots from `propose`.

        The claim holds, or fails, on the cell only if it does so in every phase that the cell may meet. The `Inquiry`
        encloses each proposed root and records it. It raises `Open` if an enclosure fails.
        """
        inquiry = Inquiry(cell, bits, propose)
        unsettled = Finding(Witness(cell, method, bits, inquiry.roots))
        try:
            return self._by(method, inquiry, unsettled)
        except Open as failure:
            return replace(unsettled, obstacle=failure.with_traceback(None))

    def _by(self, method: Method, inquiry: Inquiry, unsettled: Finding) -> Finding:
        if not self.can_vary:
            raise Open
        match method:
            case ["edge", [int(place), str(name), str(side), bool(is_flat)], on_face, on_slope]:
                return self._by_edge(Edge(place, name, side, is_flat), on_face, on_slope, inquiry, unsettled)
        outcomes = outcomes_by(method, inquiry, self.model, self.path, self.question)
        findings = [self._finding(unsettled, outcome) for outcome in outcomes]
        if len({finding.holds for finding in findings}) != 1:
            return next((finding for finding in findings if finding.holds is None), unsettled)
        # Keep the enclosure of the model's own root, without its Taylor coefficients (`forms`). The checker later
        # compares those of neighbouring cells, to see that they hold the same root.
        for outcome in outcomes:
            if outcome is not None and outcome.site.path == self.path:
                return replace(findings[0], enclosure=replace(outcome.enclosure, forms=()))
        return findings[0]

    def _by_edge(self, edge: Edge, on_face: Method, on_slope: Method, inquiry: Inquiry, unsettled: Finding) -> Finding:
        """The finding from a claim on a face and a claim on a slope. It never says that the claim fails.

        If the equations may have several roots, both claims must be about the one that is enclosed on the cell itself.
        """
        model = self.model
        if not edge.applies(model, self.claim):
            raise Open
        if edge.is_flat and on_face not in ("root", "phases"):  # other methods have more that varies than the unknowns
            raise Open
        settled = replace(unsettled, holds=True)
        own = None
        if model.unknowns and not model.is_unique:
            outcome = inquiry.solve(model, self.path, self.question)
            own = CellRoot(outcome.site, outcome.root, outcome.enclosure)
            settled = replace(settled, enclosure=replace(outcome.enclosure, forms=()))
        face = edge.face_of(inquiry.cell)
        corner = {name: (lower, lower) for name, (lower, _) in face.items()}
        of_face, of_slope = self.from_edge(edge)
        for judge, method, cell in ((of_face, on_face, face), (of_slope, on_slope, inquiry.cell)):
            witness = Witness(cell, method, inquiry.bits, inquiry.roots)
            found = judge._by(method, replace(inquiry, cell=cell), Finding(witness))
            if found.holds is not True:
                return replace(unsettled, obstacle=found.obstacle)
            if own is not None and not agree(corner, judge.root_in(found), own):
                raise Open
        return settled

    def root_in(self, finding: Finding) -> CellRoot | None:
        """The root of the model's own equations in one of this judge's findings, if it has one."""
        cell, _, _, roots = finding.witness
        if finding.enclosure is None or self.path not in roots:
            return None
        ends = tuple(cell[parameter.name] for parameter in self.model.parameters)
        return CellRoot(Site(self.model, self.path, ends, self.question), roots[self.path], finding.enclosure)

    def from_edge(self, edge: Edge) -> tuple["Judge", "Judge"]:
        """The judges of the claim on a face, and of the claim on the slope, which together settle one comparison."""
        path = (*self.path, f"{edge.place} from {edge.side} {edge.name}")
        on_face = (*path, "flat" if edge.is_flat else "on face")
        of_face = Judge(self.model, edge.claim_on_face(self.claim), path=on_face)
        of_slope = Judge(self.model, edge.claim_on_slope(self.claim), path=(*path, "on slope"))
        return of_face, of_slope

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
