"""Reading a certificate, and establishing its verdict again. This is the work of `derive check`.

A claim is a statement about a model's outputs, such as `error < 0.3`, for all parameters in a box (a range for each).
The outputs are formulas in the root of the model's equations. `verify` searches for a proof in interval arithmetic,
reaches the verdict "proved" or "refuted", and saves a certificate as JSON. Checking it lets a reader confirm the
verdict without repeating that search, or trusting it.

The certificate has the claim, the model's formulas, the box, and smaller boxes called cells. Each cell has a *witness*,
which is what the checker needs to decide the claim there, such as a box round the root. Nothing in the file is trusted.
The checker's `Judge` replays every cell, which gives a *finding*. `establish` then sees that the findings support the
verdict: a proved claim must hold on cells that cover the box, and a refuted one must fail on some cell.

A box may reach an end of a domain, such as lambda = 0, at which the model has other equations. That face of the box has
a proof of its own, in `proof.ends`, which is checked in the same way.

A certificate of the `kind` "optimum" or "boundaries" has a statement in place of the claim. The checker turns that into
several claims, its *parts*, and the file has the cells for each.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from derive.catalogue.origins import Provenance, provenance_of
from derive.errors import InputError, NotCompilable, quoted
from numerics.claims.bayes_certificates import checked_bayes
from numerics.claims.statements import optimum_in_words, phase_line_in_words
from numerics.proofs.certificate import FORMAT, VERSION, Invalid, Proof, establish, judge_for, read_proof
from numerics.proofs.judge import Finding, Judge, Witness
from numerics.proofs.optimum import Optimum, read_optimum
from numerics.proofs.parts import read_parts
from numerics.proofs.phase_line import PhaseLine, read_phase_line
from numerics.proofs.statement import assumptions
from numerics.proofs.stored import read_model
from numerics.proofs.which_root import which_root
from numerics.results.boxes import as_intervals
from numerics.results.checks import Check
from numerics.results.saving import Certified
from numerics.solvers.cells.migration import examine_version_1
from numerics.support.progress import with_progress
from numerics.support.time_limit import OutOfTime, Unsettled, check_deadline

_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
"""The exceptions that JSON of the wrong shape can cause. They make the certificate invalid, and are not bugs."""
_FIRST_VERSION_WITH_KINDS = 3
_OF_VERSION_1 = (
    "version 1 did not record where the typed formulas exist, nor the models at closed ends; "
    "the verdict is about the formulas as they are stored"
)


class _Content(NamedTuple):
    """A certificate as it was read.

    Attributes:
        claim: What it says, as text.
        subject: A proof with its model, its box and all its proofs on faces, from which it is described.
        proofs: The proofs whose cells are to be judged.
        establish: Raises `Invalid` unless those proofs, once judged, show the verdict.
        may_name_a_root: Whether the last proof follows the root that the verdict is about.
    """

    claim: str
    subject: Proof
    proofs: Sequence[Proof]
    establish: Callable[[Sequence[Proof]], None]
    may_name_a_root: bool = True


def checked(data: dict[str, Any]) -> Check:
    """Whether a certificate that was loaded establishes its verdict."""
    claim = str(data.get("claim", ""))
    verdict = str(data.get("verdict", ""))
    result = Check(valid=False, message="", claim=claim[:2000], verdict=verdict[:20])
    try:
        if "kind" in data and (data["verdict"] != "proved" or data["version"] < _FIRST_VERSION_WITH_KINDS):
            raise Invalid("it is not a proof that its version of the format can hold")
        if data.get("kind") == "bayes":
            return checked_bayes(data)
        content = _read(data)
        result = _described(result, content, data)
        # The catalogue is the built-in models. A file must not pass off other formulas as one of those.
        if data["model"].get("catalogue") is True and not result.catalogue:
            raise Invalid(f"its model is not the catalogue's {result.model}, as it says")
        examine = examine_version_1 if data["version"] == 1 else _replayed
        proofs = [_judged(proof, examine) for proof in content.proofs]
        content.establish(proofs)
    except OutOfTime:
        raise
    except (Invalid, Unsettled, InputError, NotCompilable) as error:
        return replace(result, message=str(error))
    except _MALFORMED as error:
        return replace(result, message=f"it is malformed ({type(error).__name__}: {str(error)[:80]})")
    root = which_root(proofs[-1]) if content.may_name_a_root else ""
    return replace(result, valid=True, message=f"the claim is {result.verdict}{root}")


def _read(data: dict[str, Any]) -> _Content:
    if "kind" not in data:
        proof = read_proof(data, data["claim"])
        return _Content(proof.judge.claim.text, proof, [proof], lambda proofs: establish(proofs[0], data["verdict"]))
    model = read_model(data["model"])
    statement: Optimum | PhaseLine
    if data["kind"] == "optimum":
        statement = read_optimum(data, model)
    elif data["kind"] == "boundaries":
        statement = read_phase_line(data, model)
    else:
        raise Invalid(f"its kind, {quoted(data['kind'])}, is not known")
    proofs = read_parts(statement.parts(), data["parts"])
    words = optimum_in_words(statement) if isinstance(statement, Optimum) else phase_line_in_words(statement)
    whole = Proof(judge_for(model, "0 < 1"), statement.box, ends=[end for proof in proofs for end in proof.ends])
    return _Content(words, whole, proofs, statement.establish, may_name_a_root=isinstance(statement, Optimum))


def _replayed(judge: Judge, witness: Witness) -> Sequence[Finding]:
    return [judge.replay(witness)]


def _judged(proof: Proof, examine: Callable[[Judge, Witness], Sequence[Finding]]) -> Proof:
    """The proof with each cell replaced by the judge's findings on it, or on its parts."""
    findings: list[Finding] = []
    for finding in with_progress("cells", proof.findings):
        check_deadline()
        findings += examine(proof.judge, finding.witness)
    return replace(proof, findings=findings, ends=[_judged(end, examine) for end in proof.ends])


def _described(result: Check, content: _Content, data: Mapping[str, Any]) -> Check:
    """The result with what the certificate is about: its claim, its box, its model and where that comes from."""
    proof = content.subject
    model = proof.judge.model
    name = str(data["model"]["name"])
    origin = Provenance.USER if proof.ends else provenance_of(data["model"])
    return replace(
        result,
        claim=content.claim,
        kind=data.get("kind", "claim"),
        model=name if name.isprintable() else repr(name),
        scope=data["model"]["scope"],  # whether the root is known to be the only one
        box=as_intervals(proof.box),
        cells=sum(map(_count, content.proofs)),
        catalogue=origin is not Provenance.USER,
        formulas=list(assumptions(proof)),
        origin=str(origin),
        whole=tuple(parameter.name for parameter in model.parameters if parameter.integer),
        notes=(_OF_VERSION_1,) if data["version"] == 1 else (),
    )


def _count(proof: Proof) -> int:
    return len(proof.findings) + sum(map(_count, proof.ends))


def load_certificate(certificate: Any) -> dict[str, Any]:
    """The content of a certificate of a known version, from a path, a result that has one, or the loaded JSON."""
    if isinstance(certificate, Certified):
        certificate = certificate.required_certificate()
    elif isinstance(certificate, str | PathLike):
        name = quoted(certificate, 200)
        try:
            certificate = json.loads(Path(certificate).read_bytes())
        except OSError as error:
            raise InputError(f"{name} cannot be read ({error.strerror}); check the path") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name} is not JSON ({error}); give a file that --certificate wrote") from None
    if not isinstance(certificate, Mapping) or certificate.get("format") != FORMAT:
        raise InputError("that is not a certificate; give a file that --certificate wrote")
    version = certificate.get("version")
    if version not in range(1, VERSION + 1):
        raise InputError(f"version {quoted(version)} is not known; this release reads versions 1 to {VERSION}")
    return dict(certificate)
