"""`check`: re-establish a certificate."""

import json
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from derive.catalogue import catalogue_model
from derive.errors import InputError, quoted
from derive.formulas.printing import to_text
from derive.interchange import model_to_json
from numerics.inputs.intervals import Interval
from numerics.monitor import OutOfTime, Unsettled
from numerics.proofs.certificate import FORMAT, VERSION, Certificate, Invalid
from numerics.verification.results import Check, Verification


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
            formulas=[
                *map(to_text, model.equations.values()),
                *(f"{n} = {to_text(f)}" for n, f in model.outputs.items() if str(f) != n),
            ],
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
    return replace(result, valid=True, message=f"the claim is {result.verdict}")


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


def _is_the_catalogues(stored: Mapping[str, Any]) -> bool:
    model = catalogue_model(str(stored["name"]))
    formulas = {key: value for key, value in stored.items() if key not in ("name", "catalogue")}
    # The order of the equations is part of the model.
    return model is not None and json.dumps(model_to_json(model, bool(stored["crossings"]))) == json.dumps(formulas)
