"""The search for a proof of a claim, such as "error < 1/4", on a box of parameter values.

The inside of the box is cut into cells until the checker decides the claim on each. A face of the box that lies on a
closed end of a domain, such as lambda = 0, has a model that is derived afresh, and so gets a proof of its own. The
search stops at the first counterexample.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import product

from sympy import Expr

from derive.catalogue import is_in_catalogue
from derive.formulas.expressions import to_sympy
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
from numerics.support.time_limit import Unsettled


@dataclass
class Prover:
    """Searches a box, and each of its faces that has a model of its own. `reason` says why any part is unsettled."""

    claim: str
    models: dict[Stored, Json] = field(default_factory=dict)
    counterexample: Finding | None = None
    reason: str = ""
    remaining: list[Cell] = field(default_factory=list)
    cells: int = 0

    def prove(self, model: Model, box: Cell) -> Proof:
        """The cells that were decided. If a counterexample is found, the proof holds only that."""
        data, stored = stored_form(model, _may_cross(model, box))
        self.models[stored] = {"name": model.name, "catalogue": is_in_catalogue(model), **data}
        proof = Proof(judge_for(stored, self.claim), box)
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
        if not proof.judge.methods():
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
            return self.prove(model_at_ends(model, _fixed(face)), face)
        except Unsettled as reason:
            self._unsettled(str(reason), [face])
            return None

    def _unsettled(self, reason: str, cells: list[Cell]) -> None:
        self.reason = self.reason or reason
        self.remaining += cells


def degenerate_crossing(model: Model, box: Mapping[str, Interval]) -> str:
    """Why no proof is to be had, if the box's corners lie on both sides of a boundary at which the root runs off."""
    if model.source is None or model.across is not None or not model.unknowns or len(model.phases) < 2:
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
    """Whether to derive the equations that let a proof cross a phase boundary.

    They take time to derive, and are of no use at a single point, or where a symmetry makes the intercept 0.
    """
    balanced = any(symmetry.unknown.name == "bias" for symmetry in holding_at(model, _fixed(box)))
    return model.across is not None and not balanced and len(_fixed(box)) < len(box)
