"""`verify`: prove or refute a claim for every parameter value in a box."""

from dataclasses import dataclass, field, replace

from sympy import Expr

from derive.catalogue import is_in_catalogue
from derive.formulas.expressions import to_sympy
from derive.formulas.trees import constant_term
from derive.interchange import Json
from derive.model import Model
from derive.symmetry import holding_at
from derive.terms.term import Term
from numerics.inputs.arguments import Parameters, as_model, bind, check_timeout
from numerics.inputs.intervals import Interval, read_interval
from numerics.monitor import Unsettled, time_limit
from numerics.proofs.cells import Cell, compare
from numerics.proofs.certificate import FORMAT, VERSION, Invalid, Proof, establish, faces, interior, judge_for
from numerics.proofs.judge import Finding
from numerics.proofs.stored import Stored
from numerics.report.claim_latex import claim_latex
from numerics.solvers.point import holding_model, stored_form
from numerics.verification.explorer import Explorer
from numerics.verification.results import Verdict, Verification, as_intervals, written
from numerics.verification.roots import which_root
from numerics.verification.search import search
from numerics.verification.writing import write_proof
from numerics.workers import shielded, using_workers

DEFAULT_TIMEOUT = 120.0


@shielded
def verify(
    model: Model | str,
    claim: str,
    parameters: Parameters,
    *,
    timeout: float | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Verification:
    """Whether a claim holds at a point, or on the whole box that the `Interval`s among the parameters span.

    The verdict is undecided after `timeout` seconds, 120 by default.

    >>> verify("soft-svm", "error < 1/4", {"delta": Interval(2, 4), "mu": 1, "tau": 1}).verdict
    <Verdict.PROVED: 'proved'>
    """
    model = as_model(model)
    box, typed = bind(model, parameters, read_interval), judge_for(stored_form(model)[1], claim).claim
    result = Verification(typed.text, Verdict.UNDECIDED, model.scope, model.name, box, "", claim_latex(typed, model))
    prover = _Prover(typed.text)
    with time_limit(check_timeout(timeout) or DEFAULT_TIMEOUT), using_workers(jobs, scheduler):
        proof = prover.prove(model, {name: _as_ends(interval) for name, interval in box.items()})
        verdict = Verdict.PROVED if prover.counterexample is None else Verdict.REFUTED
        try:
            if verdict is Verdict.PROVED and prover.reason:
                raise Unsettled(prover.reason)
            establish(proof, verdict)
        except (Unsettled, Invalid) as reason:
            return replace(
                result, message=str(reason), cells=prover.cells, remaining=list(map(as_intervals, prover.remaining))
            )
    content = {"format": FORMAT, "version": VERSION, "claim": typed.text, "verdict": str(verdict)}
    result = replace(
        result, verdict=verdict, cells=prover.cells, certificate=content | write_proof(proof, prover.models)
    )
    if prover.counterexample is not None:
        point = {name: to_sympy(lower) for name, (lower, _) in prover.counterexample.witness.cell.items()}
        where = ", ".join(f"{name} = {written(value)}" for name, value in point.items())
        message = prover.counterexample.reason + (f" at {where}" if where else "") + which_root(proof)
        return replace(result, counterexample=point, message=message)
    is_point = all(lower is upper for lower, upper in proof.box.values())
    extent = "at this point" if is_point else f"on the whole box, in {prover.cells:,} cell{'s' * (prover.cells > 1)}"
    return replace(result, message=f"the claim holds {extent}{which_root(proof)}")


def _as_ends(interval: Interval) -> tuple[Term, Term]:
    lower, upper = constant_term(interval.lower), constant_term(interval.upper)
    return lower, upper if compare(lower, upper) else lower


@dataclass
class _Prover:
    """Searches a box, and each of its faces that has a model of its own. `reason` says why any part is unsettled."""

    claim: str
    models: dict[Stored, Json] = field(default_factory=dict)
    counterexample: Finding | None = None
    reason: str = ""
    remaining: list[Cell] = field(default_factory=list)
    cells: int = 0

    def prove(self, model: Model, box: Cell) -> Proof:
        data, stored = stored_form(model, _may_cross(model, box))
        self.models[stored] = {"name": model.name, "catalogue": is_in_catalogue(model), **data}
        proof, inner = Proof(judge_for(stored, self.claim), box), interior(stored, box)
        # A box that is all on a face needs only that face.
        outside = [box] if box in (touched := list(faces(stored, box))) else touched
        for face in outside:
            if (end := self._at_end(model, face)) is not None and self.counterexample is not None:
                return replace(proof, ends=[end])
            proof = replace(proof, ends=[*proof.ends, end]) if end is not None else proof
        if inner is None:
            return proof
        if not proof.judge.routes():
            self._unsettled("a derivative cannot be taken at a closed end, where the model is derived afresh", [box])
            return proof
        found = search(Explorer(proof.judge, model, inner))
        self.cells, self.counterexample = self.cells + len(found.proved), found.counterexample
        self._unsettled(found.reason, found.remaining)
        return (
            replace(proof, findings=found.proved)
            if found.counterexample is None
            else Proof(proof.judge, box, [found.counterexample])
        )

    def _at_end(self, model: Model, face: Cell) -> Proof | None:
        try:
            return self.prove(holding_model(model, _fixed(face)), face)
        except Unsettled as reason:
            self._unsettled(str(reason), [face])
            return None

    def _unsettled(self, reason: str, cells: list[Cell]) -> None:
        self.reason = self.reason or reason
        self.remaining += cells


def _fixed(box: Cell) -> dict[str, Expr]:
    return {name: to_sympy(lower) for name, (lower, upper) in box.items() if lower is upper}


def _may_cross(model: Model, box: Cell) -> bool:
    """A crossing takes time to derive, and a point or an exact symmetry of the intercept has no use for one."""
    balanced = any(symmetry.unknown.name == "bias" for symmetry in holding_at(model, _fixed(box)))
    return model.across is not None and not balanced and len(_fixed(box)) < len(box)
