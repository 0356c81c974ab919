"""A proof as the JSON of a certificate."""

import copy
from collections.abc import Mapping

from flint import arb

from derive.model.interchange import Json
from derive.terms.text import text_of
from numerics.proofs.cells import Cell
from numerics.proofs.certificate import Proof
from numerics.proofs.enclosures import Root
from numerics.proofs.judge import Witness
from numerics.proofs.stored import Stored


def _dyadic(number: arb) -> str:
    mantissa, exponent = number.mid().man_exp()
    return f"{int(mantissa):#x}p{int(exponent)}"


def _box(cell: Cell) -> Json:
    return {name: list(map(text_of, ends)) for name, ends in cell.items()}


def _root(root: Root) -> Json:
    exact = {} if root.exact is None else {"exact": {name.value: text_of(value) for name, value in root.exact.items()}}
    return {
        "centre": list(map(_dyadic, root.centre)),
        "radius": list(map(_dyadic, root.radius)),
        "order": root.order,
        **exact,
    }


def _cell(witness: Witness, box: Cell) -> Json:
    """A parameter that is fixed in the whole box is left out."""
    ranged = {name: ends for name, ends in witness.cell.items() if box[name][0] is not box[name][1]}
    roots = {"/".join(path): _root(root) for path, root in witness.roots.items()}
    return {"box": _box(ranged), "route": witness.method, "bits": witness.bits, "roots": roots}


def write_proof(proof: Proof, models: Mapping[Stored, Json]) -> Json:
    """`models` has the JSON from which each model was read."""
    ends = {"ends": [write_proof(end, models) for end in proof.ends]} if proof.ends else {}
    cells = [_cell(finding.witness, proof.box) for finding in proof.findings]
    return {"box": _box(proof.box), "model": copy.deepcopy(models[proof.judge.model]), "cells": cells, **ends}
