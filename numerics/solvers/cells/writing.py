"""Writing a proof that `verify` found as the JSON of a certificate, from which `derive check` can repeat it.

A proof shows that a claim about a model's outputs, such as error < 1/4, holds for all parameters in a box, or fails for
some. The outputs are formulas in the root of the model's equations. Finding that root takes a search, but an interval
test can confirm a given one. So the certificate records the roots, and a reader can check the claim without trusting
the search.

The box is cut into smaller boxes, the *cells*. The checker's result on a cell is a *finding*. Each cell is written with
its `Witness`: the method of proof ("route"), the precision ("bits"), and the approximate "roots" round which the test
passes. There is a root for the model's equations and one for each phase boundary that the cell needs, under the path
that names it. Every number is written exactly. A face of the box may have other equations, as the LASSO has at
lambda = 0. Such a face has a proof of its own, under "ends".
"""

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
    """A ball's midpoint, exactly: a hexadecimal mantissa, then "p" and the power of 2."""
    mantissa, exponent = number.mid().man_exp()
    return f"{int(mantissa):#x}p{int(exponent)}"


def write_box(cell: Cell) -> Json:
    return {name: list(map(text_of, ends)) for name, ends in cell.items()}


def _root(root: Root) -> Json:
    """A proposed root as JSON.

    "centre" is the root at the cell's middle, and "radius" is how far it may stray over the cell: from its tangent, or
    from its Taylor polynomial if it is "curved". "order" is that of the Taylor expansion in the test, and "exact" has
    any unknowns whose values are known exactly.
    """
    written: Json = {
        "centre": list(map(_dyadic, root.centre)),
        "radius": list(map(_dyadic, root.radius)),
        "order": root.order,
    }
    if root.is_curved:
        written["curved"] = True
    if root.exact is not None:
        written["exact"] = {name.value: text_of(value) for name, value in root.exact.items()}
    return written


def _cell(witness: Witness, box: Cell) -> Json:
    """One cell with its witness. A parameter that is fixed in the whole box is left out."""
    fixed = {name for name, (lower, upper) in box.items() if lower is upper}
    ranged = {name: ends for name, ends in witness.cell.items() if name not in fixed}
    roots = {"/".join(path): _root(root) for path, root in witness.roots.items()}
    return {"box": write_box(ranged), "route": witness.method, "bits": witness.bits, "roots": roots}


def write_proof(proof: Proof, models: Mapping[Stored, Json]) -> Json:
    """A proof's part of a certificate. `models` has the JSON from which each model was read."""
    return {
        "box": write_box(proof.box),
        "model": copy.deepcopy(models[proof.judge.model]),
        **write_cells(proof, models),
    }


def write_cells(proof: Proof, models: Mapping[Stored, Json]) -> Json:
    """A proof's cells, and its proofs on faces."""
    ends = {"ends": [write_proof(end, models) for end in proof.ends]} if proof.ends else {}
    return {"cells": [_cell(finding.witness, proof.box) for finding in proof.findings], **ends}
