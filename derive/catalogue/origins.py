"""Whether the model that a certificate carries is the catalogue's, today's or a released one."""

import hashlib
import json
from collections.abc import Mapping
from enum import StrEnum
from importlib.resources import files
from typing import Any

from derive.catalogue import catalogue_model
from derive.model.interchange import model_to_json


class Provenance(StrEnum):
    CATALOGUE = "catalogue"
    RELEASED = "released catalogue"
    USER = "user"


def fingerprint(stored: Mapping[str, Any]) -> str:
    """Of all that a stored model says, whatever the order of its keys."""
    content = {key: value for key, value in stored.items() if key not in ("name", "catalogue")}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]


def released_fingerprints() -> dict[str, list[str]]:
    """By name: those of every released form of a model, with its crossings and without."""
    listed: dict[str, list[str]] = json.loads(files("derive.catalogue").joinpath("released.json").read_bytes())
    return listed


def provenance_of(stored: Mapping[str, Any]) -> Provenance:
    name, found = str(stored["name"]), fingerprint(stored)
    model = catalogue_model(name)
    if model is not None and found == fingerprint(model_to_json(model, bool(stored["crossings"]))):
        return Provenance.CATALOGUE
    return Provenance.RELEASED if found in released_fingerprints().get(name, ()) else Provenance.USER
