"""The verdict on a claim for every parameter value in a box, with its certificate. This is the work of `verify`.

A model gives an estimator's limiting quantities, such as its error, as formulas in the root of some equations. A claim
is a comparison of those, such as "error < 1/4", and a box gives each parameter a range. Solving on a grid would say
nothing of the points in between, so the claim is proved by interval arithmetic.

`subject_of` picks the equations that apply on the box. The `Prover` cuts the box into cells, small enough that the root
can be enclosed and the claim decided on each. The proof checker's `establish` then confirms that those cells support
the verdict. The verdict is "proved" or "refuted" only if that check passes, and otherwise "undecided", with the reason
and the parts of the box that are left.

The certificate is the proof in JSON, which the command `check` can confirm later with no search.
"""

from dataclasses import replace

from derive.errors import InputError
from derive.formulas.expressions import to_sympy
from derive.formulas.integral import dimension_of
from derive.formulas.spelling import plain
from derive.formulas.trees import constant_term
from derive.model import Model
from derive.terms.term import Term
from derive.wording import counted
from numerics.claims.proving import Prover, degenerate_crossing
from numerics.claims.subject import subject_of
from numerics.proofs.cells import compare
from numerics.proofs.certificate import FORMAT, VERSION, Invalid, establish
from numerics.proofs.claims import read_claim
from numerics.proofs.which_root import which_root
from numerics.results.boxes import as_intervals, written
from numerics.results.claim_latex import claim_latex
from numerics.results.verdicts import Verdict, Verification
from numerics.solvers.cells.writing import write_proof
from numerics.support.intervals import Interval
from numerics.support.time_limit import Unsettled, interrupting, time_limit

_TRIPLE = 3
_SECONDS_TO_REFUTE = 10.0
"""Where no proof is to be had, a counterexample is still looked for this long."""


def require_a_usual_cost(model: Model, box: dict[str, Interval]) -> None:
    """Refuse at once a proof that cannot end within the default time limit: one over a range, with triple integrals."""
    has_range = any(ends.lower != ends.upper for ends in box.values())
    if has_range and any(dimension_of(equation) >= _TRIPLE for equation in model.equations.values()):
        raise InputError(
            f"{model.name} has triple integrals, so a proof over a range takes many minutes; "
            "give a --timeout that allows for it, or use table to see the values"
        )


def verdict_on(model: Model, claim: str, box: dict[str, Interval]) -> Verification:
    """Prove or refute the claim on the box, or say why it is undecided."""
    if isinstance(claim, str):
        claim = plain(claim, [*model.symbols, *model.outputs], ["diff", "and"])
    typed = read_claim(claim, {parameter.name: parameter.integer for parameter in model.parameters}, model.outputs)
    undecided = Verification(typed.text, Verdict.UNDECIDED, model.scope, model.name, box, "", claim_latex(typed, model))
    try:
        with interrupting():
            subject = subject_of(model, box, typed)
        result = _settled(subject.model, undecided)
        if result.counterexample is not None:
            with interrupting():
                subject.require_answer_at(result.counterexample, typed)
    except Unsettled as reason:
        return replace(undecided, message=str(reason), remaining=[box])
    return replace(result, message="; ".join(filter(None, (result.message, model.note))))


def _settled(model: Model, result: Verification) -> Verification:
    """Search for a proof, and fill its verdict into `result`, which has the claim and the box and is still undecided.

    Raises `Unsettled` if no search can begin.
    """
    box = result.box
    prover = Prover(result.claim)
    # No proof can succeed if the box reaches into a region where the equations lose their root, as in exact recovery.
    with interrupting():
        obstacle = degenerate_crossing(model, box)
    with time_limit(_SECONDS_TO_REFUTE if obstacle else None):
        proof = prover.prove(model, {name: _as_ends(interval) for name, interval in box.items()})
    verdict = Verdict.PROVED if prover.counterexample is None else Verdict.REFUTED
    try:
        if verdict is Verdict.PROVED and prover.reason:
            raise Unsettled(obstacle or prover.reason)
        establish(proof, verdict)
    except (Unsettled, Invalid) as reason:
        return replace(
            result, message=str(reason), cells=prover.cells, remaining=list(map(as_intervals, prover.remaining))
        )
    content = {"format": FORMAT, "version": VERSION, "claim": result.claim, "verdict": str(verdict)}
    result = replace(
        result, verdict=verdict, cells=prover.cells, certificate=content | write_proof(proof, prover.models)
    )
    if prover.counterexample is not None:
        point = {name: to_sympy(lower) for name, (lower, _) in prover.counterexample.witness.cell.items()}
        where = ", ".join(f"{name} = {written(value)}" for name, value in point.items())
        message = prover.counterexample.reason + (f" at {where}" if where else "") + which_root(proof)
        return replace(result, counterexample=point, message=message)
    is_point = all(lower is upper for lower, upper in proof.box.values())
    extent = "at this point" if is_point else f"on the whole box, in {counted(prover.cells, 'cell')}"
    return replace(result, message=f"the claim holds {extent}{which_root(proof)}")


def _as_ends(interval: Interval) -> tuple[Term, Term]:
    """The ends of an interval as the checker's exact formulas.

    Equal ends are one object, by which the checker knows a single value.
    """
    lower = constant_term(interval.lower)
    upper = constant_term(interval.upper)
    if compare(lower, upper) == 0:
        return lower, lower
    return lower, upper
