"""Tells whether the model in a certificate is one of the catalogue's, or the user's own.

A certificate is a saved proof, and carries the equations that it is about as JSON. Its name for them could be anything,
so the command `derive check` compares a hash of the content, the fingerprint, with that of the catalogue's model of
that name. `released.json` keeps the fingerprints of released versions, so that an older certificate is still
recognised.
"""

import hashlib
import json
from collections.abc import Mapping
from enum import StrEnum
from importlib.resources import files
from typing import Any

from derive.catalogue.named import catalogue_model
from derive.model.interchange import model_to_json


class Provenance(StrEnum):
    """Where a stored model comes from: the present catalogue, a released version of it, or the user."""

    CATALOGUE = "catalogue"
    RELEASED = "released catalogue"
    USER = "user"


def fingerprint(stored: Mapping[str, Any]) -> str:
    """A hash of all that a stored model says, apart from its name, whatever the order of its keys."""
    content = {key: value for key, value in stored.items() if key not in ("name", "catalogue")}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:32]


def released_fingerprints() -> dict[str, list[str]]:
    """The fingerprints of every released form of each model, by name.

    A model may be stored with or without its crossings, the formulas for proofs across a phase boundary.
    """
    listed: dict[str, list[str]] = json.loads(files("derive.catalogue").joinpath("released.json").read_bytes())
    return listed


def provenance_of(stored: Mapping[str, Any]) -> Provenance:
    name = str(stored["name"])
    found = fingerprint(stored)
    model = catalogue_model(name)
    if model is not None and found == fingerprint(model_to_json(model, bool(stored["crossings"]))):
        return Provenance.CATALOGUE
    if found in released_fingerprints().get(name, ()):
        return Provenance.RELEASED
    return Provenance.USER
