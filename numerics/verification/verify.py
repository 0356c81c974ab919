"""`verify`: prove or refute a claim for every parameter value in a box."""

import copy
from dataclasses import replace
from functools import lru_cache
from typing import Any

from derive.catalogue import is_in_catalogue
from derive.claims import read_claim
from derive.interchange import Json, model_from_json, model_to_json
from derive.model import Model
from numerics.inputs.arguments import Parameters, as_model, bind, check_timeout
from numerics.inputs.intervals import Interval, read_interval
from numerics.monitor import time_limit
from numerics.proofs import certificate
from numerics.proofs.cells import Cell
from numerics.proofs.certificate import Witness
from numerics.proofs.judge import Judge
from numerics.solvers.system import symmetries_of
from numerics.verification.explorer import Explorer
from numerics.verification.results import Verdict, Verification, written
from numerics.verification.roots import which_root
from numerics.verification.search import search
from numerics.workers import using_workers

DEFAULT_TIMEOUT = 120.0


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
    box, typed = bind(model, parameters, read_interval), read_claim(claim, model)
    text = typed.text
    with time_limit(check_timeout(timeout) or DEFAULT_TIMEOUT), using_workers(jobs, scheduler):
        cell = {name: (interval.lower, interval.upper) for name, interval in box.items()}
        # The proof is made on the model as a certificate holds it, so that `check` repeats it exactly.
        stored, as_stored = stored_form(model, _may_cross(model, cell))
        found = search(Explorer(Judge(as_stored, read_claim(text, as_stored)), model, cell))
    result = Verification(
        text, Verdict.UNDECIDED, model.scope, model.name, box, found.reason, typed.latex, cells=len(found.proved)
    )
    if found.counterexample is not None:
        finding, witness = found.counterexample
        point = {name: lower for name, (lower, _) in witness.cell.items()}
        where = ", ".join(f"{name} = {written(value)}" for name, value in point.items())
        message = finding.reason + (f" at {where}" if where else "") + which_root(as_stored, witness)
        result = replace(result, verdict=Verdict.REFUTED, counterexample=point, message=message)
        return _with_certificate(result, model, stored, cell, [witness])
    if found.reason:
        remaining = [{name: Interval(*ends) for name, ends in left.items()} for left in found.remaining]
        return replace(result, remaining=remaining)
    count = len(found.proved)
    extent = (
        "at this point"
        if all(a == b for a, b in cell.values())
        else f"on the whole box, in {count:,} cell{'s' * (count > 1)}"
    )
    return _with_certificate(
        replace(
            result, verdict=Verdict.PROVED, message=f"the claim holds {extent}{which_root(as_stored, found.proved[0])}"
        ),
        model,
        stored,
        cell,
        found.proved,
    )


def _may_cross(model: Model, cell: Cell) -> bool:
    """A crossing takes time to derive, and a point or an exact symmetry of the intercept has no use for one."""
    balanced = any(
        cell[s.parameter.name] == (s.value, s.value) and s.unknown.name == "bias" for s in symmetries_of(model)
    )
    return not balanced and any(lower != upper for lower, upper in cell.values())


@lru_cache(maxsize=32)
def stored_form(model: Model, with_crossings: bool) -> tuple[Json, Model]:
    stored = model_to_json(model, with_crossings)
    return stored, model_from_json(model.name, stored)


def _with_certificate(
    result: Verification, model: Model, stored: Json, box: Cell, witnesses: list[Witness]
) -> Verification:
    content: dict[str, Any] = {
        "format": certificate.FORMAT,
        "version": certificate.VERSION,
        "claim": result.claim,
        "verdict": str(result.verdict),
        "box": certificate.write_box(box),
        "model": {"name": model.name, "catalogue": is_in_catalogue(model), **copy.deepcopy(stored)},
        "cells": [certificate.write_witness(witness, box) for witness in witnesses],
    }
    return replace(result, certificate=content)
