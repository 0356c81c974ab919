"""Checking the certificate of a Bayes model, which `derive solve` or `derive boundary` has saved.

Such a model's equation can have several roots. The certificate shows which gives the least error, and at which message
passing stops. It lists *stretches*, each of which states a phase at a point or on a range, and perhaps intervals for
the outputs. `numerics.proofs.bayes_phases` tests them. This module writes what they state and what they take as given,
from the very data that are tested, so the file has no wording of its own that could mislead.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cmp_to_key
from typing import Any

from derive.formulas.expressions import to_sympy
from derive.terms.term import Term
from numerics.proofs.bayes_phases import CHANGES, Stretch, establish_stretch, read_stretch
from numerics.proofs.cells import compare
from numerics.proofs.certificate import Invalid
from numerics.proofs.state_evolution import THEOREMS
from numerics.proofs.statement import model_assumptions
from numerics.proofs.stored import Stored, read_model
from numerics.results.boxes import as_intervals, box_text, written
from numerics.results.checks import Check
from numerics.support.progress import with_progress


def checked_bayes(data: Mapping[str, Any]) -> Check:
    """The result for a valid certificate. Any other raises `Invalid`, or an error that shows it to be malformed."""
    model = read_model(data["model"])
    stretches = [read_stretch(model, entry) for entry in data["bayes"]]
    if not stretches:
        raise Invalid("it holds no proof")
    if data["model"].get("catalogue") is True:
        raise Invalid("its model is not the catalogue's, as it says")
    for stretch in with_progress("stretches", stretches):
        establish_stretch(model, stretch)
    box = _box_round(stretches)
    moving = [name for name, (lower, upper) in box.items() if lower is not upper]
    name = str(data["model"]["name"])
    return Check(
        valid=True,
        message="the claim is proved",
        verdict="proved",
        kind="bayes",
        scope="optimum",
        origin="user",
        claim="; ".join(_claim_of(stretch, moving) for stretch in stretches),
        model=name if name.isprintable() else repr(name),
        box=as_intervals(box),
        cells=sum(len(stretch.steady) + sum(len(end.spans) for end in stretch.ends) for stretch in stretches),
        formulas=list(_assumptions(model)),
    )


def _box_round(stretches: Sequence[Stretch]) -> dict[str, tuple[Term, Term]]:
    """The least box that holds all the stretches."""
    points = [end.point for stretch in stretches for end in stretch.ends]
    ordered = {name: sorted((point[name] for point in points), key=cmp_to_key(compare)) for name in points[0]}
    return {str(name.value): (values[0], values[-1]) for name, values in ordered.items()}


def _claim_of(stretch: Stretch, moving: Sequence[str]) -> str:
    """What a stretch states, with its values of the parameters that are `moving`."""
    box = {name: ends for name, ends in _box_round([stretch]).items() if name in moving}
    verb = "changes at most once, from" if stretch.phase in CHANGES else "is"
    claims = [f"the phase {verb} {stretch.phase}"]
    for name, ends in stretch.outputs.items():
        lower, upper = (written(to_sympy(end)) for end in ends)
        claims.append(f"{lower} <= {name} <= {upper}")
    where = f"at {box_text(as_intervals(box))}, " if box else ""
    return where + " and ".join(claims)


def _assumptions(model: Stored) -> Iterator[str]:
    *_, q, unknown = model.parameters
    yield from model_assumptions(model)
    yield from (theorem.format(q=q.name, V=unknown.name) for theorem in THEOREMS)
