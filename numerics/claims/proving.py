"""The search for a proof of a claim, such as "error < 1/4", on a box of parameter values (a range for each).

The box is cut into smaller boxes, the *cells*, until the proof checker decides the claim on each by interval
arithmetic. The search stops at the first counterexample.

A range may reach an end of its parameter's domain at which the model's equations do not hold. For the LASSO with lambda
in 0..1, the *face* lambda = 0 of the box is least squares. The model is derived again for such a face, which gets a
proof of its own. Those proofs are kept in the `ends` of the whole proof.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product

from sympy import Expr

from derive.catalogue import is_in_catalogue
from derive.formulas.expressions import to_sympy
from derive.formulas.trees import constant_term
from derive.model import Model, PhaseKind
from derive.model.interchange import Json
from derive.model.symmetry import holding_at
from numerics.pieces.ends import model_at_ends
from numerics.proofs.cells import Cell
from numerics.proofs.certificate import Proof, faces, interior, judge_for
from numerics.proofs.judge import Finding
from numerics.proofs.stored import Stored
from numerics.solvers.cells.explorer import Explorer
from numerics.solvers.cells.search import search
from numerics.solvers.point import PointSolver, stored_form
from numerics.support.intervals import Interval
from numerics.support.progress import listening
from numerics.support.time_limit import Unsettled, interrupting


@dataclass
class Prover:
    """The search on a box and on its faces, with what it has found so far.

    Attributes:
        claim: The claim's text.
        where_defined: Whether the claim is only about the points at which there is a solution and its sides exist.
        models: The JSON of each model that was used, for the certificate.
        counterexample: The checker's finding at a point where the claim is false.
        reason: Why some part of the box was not decided, or "".
        remaining: The cells that were not decided.
        cells: The number of cells on which the claim was proved.
    """

    claim: str
    where_defined: bool = False
    models: dict[Stored, Json] = field(default_factory=dict)
    counterexample: Finding | None = None
    reason: str = ""
    remaining: list[Cell] = field(default_factory=list)
    cells: int = 0

    def prove(self, model: Model, box: Cell) -> Proof:
        """A proof made of the cells that were decided. If a counterexample is found, it contains only that."""
        with interrupting():
            data, stored = stored_form(model, _may_cross(model, box))
            self.models[stored] = {"name": model.name, "catalogue": is_in_catalogue(model), **data}
            proof = Proof(judge_for(stored, self.claim, self.where_defined), box)
        inner = interior(stored, box)

        touched = list(faces(stored, box))
        if box in touched:  # a box that is all on a face needs only that face
            touched = [box]
        for face in touched:
            end = self._at_end(model, face)
            if end is None:
                continue
            if self.counterexample is not None:
                return replace(proof, ends=[end])
            proof = replace(proof, ends=[*proof.ends, end])

        if inner is None:
            return proof
        if not proof.judge.can_vary:
            self._unsettled("a derivative cannot be taken at a closed end, where the model is derived afresh", [box])
            return proof
        found = search(Explorer(proof.judge, model, inner))
        self.cells += len(found.proved)
        self.counterexample = found.counterexample
        self._unsettled(found.reason, found.remaining)
        if found.counterexample is not None:
            return Proof(proof.judge, box, [found.counterexample])
        return replace(proof, findings=found.proved)

    def _at_end(self, model: Model, face: Cell) -> Proof | None:
        try:
            own = model_at_ends(model, _fixed(face))
            if own is model:  # the face is outside the domain, and has no model
                return None
            return self.prove(own, face)
        except Unsettled as reason:
            self._unsettled(str(reason), [face])
            return None

    def _unsettled(self, reason: str, cells: list[Cell]) -> None:
        self.reason = self.reason or reason
        self.remaining += cells


def degenerate_crossing(model: Model, box: Mapping[str, Interval]) -> str:
    """The reason that no proof can succeed, if the box crosses a boundary where the equations degenerate; or else "".

    That is so if some corners are in the phase of the equations, and others in a closed-form phase such as exact
    recovery, and no crossing could be derived.
    """
    if model.source is None or not model.unknowns or len(model.phases) < 2:
        return ""
    cell = {name: (constant_term(ends.lower), constant_term(ends.upper)) for name, ends in box.items()}
    if model.across is not None and (not _may_cross(model, cell) or model.crossings):
        return ""
    phases = {}
    solver = PointSolver()
    for corner in product(*({interval.lower, interval.upper} for interval in box.values())):
        point = dict(zip(box, corner, strict=True))
        with suppress(Unsettled), listening(None):
            phase = solver.phase_at(model_at_ends(model, point), point, certify=False)
            if phase is not None:
                phases[phase.kind] = phase.name
    if not {PhaseKind.EQUATIONS, PhaseKind.CLOSED_FORM} <= phases.keys():
        return ""
    return (
        f"the box crosses into the {phases[PhaseKind.CLOSED_FORM]} phase, where the equations degenerate; "
        "find the place with derive boundary, and verify a box on each side"
    )


def _fixed(box: Cell) -> dict[str, Expr]:
    """The parameters that have a single value in the box."""
    return {name: to_sympy(lower) for name, (lower, upper) in box.items() if lower is upper}


def _may_cross(model: Model, box: Cell) -> bool:
    """Whether to store what lets a proof cross a phase boundary.

    It takes time to derive, and is of no use at a single point, or where a symmetry keeps the boundary out of reach.
    """
    if len(_fixed(box)) == len(box):
        return False
    if model.across is None:
        return bool(model.answering_handovers)
    balanced = any(symmetry.unknown.name == "bias" for symmetry in holding_at(model, _fixed(box)))
    return not (balanced and model.across.needs_intercept)
