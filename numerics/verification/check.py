"""`check`: re-establish a certificate."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from derive.catalogue import catalogue_model
from derive.errors import InputError, quoted
from derive.formulas.printing import to_text
from derive.interchange import model_to_json
from derive.model import Model
from numerics.inputs.intervals import Interval
from numerics.monitor import OutOfTime, Unsettled
from numerics.proofs.certificate import FORMAT, VERSION, Certificate, Invalid
from numerics.verification.results import Check, Verification
from numerics.verification.roots import which_root


def check(certificate: str | PathLike[str] | Mapping[str, Any] | Verification) -> Check:
    """Check a certificate, given as a file, as its JSON object or as the result of `verify`. Nothing is solved."""
    data = _load(certificate)
    result = Check(False, "", str(data.get("claim", ""))[:2000], str(data.get("verdict", ""))[:20])
    try:
        read = Certificate.read(data)
        model = read.judge.model
        result = replace(
            result,
            claim=read.judge.claim.text,
            model=model.name if model.name.isprintable() else repr(model.name),
            scope=str(model.scope),
            box={name: Interval(*ends) for name, ends in read.box.items()},
            cells=len(read.witnesses),
            catalogue=_is_the_catalogues(data["model"]),
            formulas=list(_described(model)),
        )
        if data["model"].get("catalogue") is True and not result.catalogue:
            raise Invalid(f"its model is not the catalogue's {result.model}, as it says")
        read.establish()
    except OutOfTime:
        raise
    except (Invalid, Unsettled, InputError) as error:
        return replace(result, message=str(error))
    except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
        if result.catalogue:
            raise
        return replace(result, message=f"its model is malformed ({type(error).__name__}: {str(error)[:80]})")
    return replace(result, valid=True, message=f"the claim is {result.verdict}{which_root(model, read.witnesses[0])}")


def _load(certificate: Any) -> dict[str, Any]:
    if isinstance(certificate, Verification):
        if certificate.certificate is None:
            raise InputError("an undecided claim has no certificate; settle it first")
        certificate = certificate.certificate
    elif isinstance(certificate, str | PathLike):
        name = quoted(certificate, 200)
        try:
            certificate = json.loads(Path(certificate).read_bytes())
        except OSError as error:
            raise InputError(f"{name} cannot be read ({error.strerror}); check the path") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name} is not JSON ({error}); give a file from verify --certificate") from None
    if not isinstance(certificate, Mapping) or certificate.get("format") != FORMAT:
        raise InputError("that is not a certificate; give a file from verify --certificate")
    if certificate.get("version") != VERSION:
        raise InputError(
            f"version {quoted(certificate.get('version'))} is not known; this release reads version {VERSION}"
        )
    return dict(certificate)


def _described(model: Model, within: str = "") -> Iterator[str]:
    """All that is taken as given."""
    yield from (f"{within}{unknown.name} in {to_text(unknown.domain)}" for unknown in model.unknowns)
    yield from (within + to_text(stated) for stated in model.equations.values())
    yield from (
        f"{within}{name} = {to_text(formula)}" for name, formula in model.outputs.items() if str(formula) != name
    )
    for phase in model.phases:
        yield f"{within}phase {phase.name!r} ({phase.kind}) where {to_text(phase.condition)}"
        yield from (f"{within}  {name} = {to_text(formula)}" for name, formula in phase.outputs.items())
    for name, boundary in model.boundaries.items():
        yield from _described(boundary, f"{within}for {name}: ")
    for index, crossing in enumerate(model.crossings):
        yield from _described(crossing.model, f"in place of the model, across a boundary ({index}): ")


def _is_the_catalogues(stored: Mapping[str, Any]) -> bool:
    model = catalogue_model(str(stored["name"]))
    formulas = {key: value for key, value in stored.items() if key not in ("name", "catalogue")}
    # The order of the equations is part of the model.
    return model is not None and json.dumps(model_to_json(model, bool(stored["crossings"]))) == json.dumps(formulas)
