"""`verify`: prove or refute a claim for every parameter value in a box."""

from dataclasses import replace

from derive.formulas.expressions import to_sympy
from derive.formulas.spelling import plain
from derive.formulas.trees import constant_term
from derive.model import Model
from derive.terms.term import Term
from numerics.proofs.cells import compare
from numerics.proofs.certificate import FORMAT, VERSION, Invalid, establish
from numerics.proofs.claims import read_claim
from numerics.proofs.which_root import which_root
from numerics.results.claim_latex import claim_latex
from numerics.results.verdicts import Verdict, Verification, as_intervals, written
from numerics.solvers.cells.writing import write_proof
from numerics.solvers.point import holding_model, model_with_phases
from numerics.support.arguments import DEFAULT_DIGITS, Parameters, Point, bind, require_equations
from numerics.support.intervals import Interval, read_interval
from numerics.support.time_limit import Unsettled, time_limit
from numerics.support.workers import running, shielded
from numerics.workflows.points import derived_in_time
from numerics.workflows.proving import Prover, degenerate_crossing

DEFAULT_TIMEOUT = 120.0
_SECONDS_TO_REFUTE = 10.0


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
    """Prove or refute a claim at a point, or for every parameter value in a box.

    Args:
        model: A `Model`, a name from the catalogue, or the path of a model file.
        claim: Comparisons of outputs, parameters and `diff(output, parameter)`.
        parameters: By name: a value, an `Interval`, or the text "lo..hi".
        timeout: Seconds after which the verdict is undecided: 120 by default.
        jobs: How many processes share the work.
        scheduler: The address of a Dask scheduler, whose workers share it instead.

    Returns:
        A `Verification`, which is true only if the claim is proved. A refuted one has a `counterexample`, and either
        has a `certificate` that has passed the checker.

    Raises:
        InputError: The claim cannot be read, or a name or a value is not usable.
        Undecided: The time ran out before the model was derived.

    >>> verify("soft-svm", "error < 1/4", {"delta": "2..4", "mu": 1, "tau": 1}).verdict
    <Verdict.PROVED: 'proved'>
    """
    with running(DEFAULT_TIMEOUT if timeout is None else timeout, jobs, scheduler):
        return _verified(derived_in_time(model, DEFAULT_DIGITS), claim, parameters)


def _verified(model: Model, claim: str, parameters: Parameters) -> Verification:
    claim = plain(claim, [*model.symbols, *model.outputs], ["diff", "and"]) if isinstance(claim, str) else claim
    box = bind(model, parameters, read_interval)
    require_equations(model, "a proof")
    typed = read_claim(claim, {parameter.name: parameter.integer for parameter in model.parameters}, model.outputs)
    undecided = Verification(typed.text, Verdict.UNDECIDED, model.scope, model.name, box, "", claim_latex(typed, model))
    varied = {name.value for name in typed.varied}
    fixed = {name: ends.lower for name, ends in box.items() if ends.lower == ends.upper and name not in varied}
    try:
        return _settled(_with_its_phases(model, fixed), undecided)
    except Unsettled as reason:
        return replace(undecided, message=str(reason), remaining=[box])


def _with_its_phases(model: Model, fixed: Point) -> Model:
    """A closed end is a face of the box, which the prover derives for itself."""
    holding = model_with_phases(model, fixed)
    return model if holding is holding_model(model, fixed) else holding


def _settled(model: Model, result: Verification) -> Verification:
    """The verdict on the claim and the box of an undecided result. Raises `Unsettled` if no search can begin."""
    box = result.box
    prover = Prover(result.claim)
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
    extent = "at this point" if is_point else f"on the whole box, in {prover.cells:,} cell{'s' * (prover.cells > 1)}"
    return replace(result, message=f"the claim holds {extent}{which_root(proof)}")


def _as_ends(interval: Interval) -> tuple[Term, Term]:
    lower, upper = constant_term(interval.lower), constant_term(interval.upper)
    return lower, upper if compare(lower, upper) else lower
