"""Certificates: reading one, and the one test that every verdict must pass."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from flint import arb, fmpz

from derive.terms.algebra import add, simplify
from derive.terms.existence import exists, may_be_infinite
from derive.terms.parser import parse_term
from derive.terms.term import Term, number, symbol
from numerics.proofs.branches import is_one_branch
from numerics.proofs.cells import Cell, compare, covers
from numerics.proofs.claims import read_claim
from numerics.proofs.enclosures import ORDERS, Root
from numerics.proofs.judge import Finding, Judge, Witness
from numerics.proofs.stored import Json, Stored, read_model

FORMAT, VERSION = "sharpbounds certificate", 2
MAX_BITS = 2**19


class Invalid(Exception):
    """The certificate does not establish its verdict."""


@dataclass(frozen=True)
class Proof:
    """The judge's findings on some cells of a box.

    A box may reach an open end of a domain, where the model does not hold. `ends` has a proof for each such face of the
    box, about the model that holds there.
    """

    judge: Judge
    box: Cell
    findings: Sequence[Finding] = ()
    ends: Sequence["Proof"] = ()


def faces(model: Stored, box: Cell) -> Iterator[Cell]:
    """The faces of a box that lie outside the model's domains."""
    for parameter in model.parameters:
        for end, own, is_open in zip(box[parameter.name], parameter.ends, parameter.is_open, strict=True):
            if is_open and compare(end, own) == 0:
                yield {**box, parameter.name: (end, end)}


def interior(model: Stored, box: Cell) -> Cell | None:
    """The least box that holds all of the box's points that are inside the domains, or None if there are none."""
    inner = dict(box)
    for p in model.parameters:
        lower, upper = box[p.name]
        if p.integer:
            lower, upper = (end if p.admits(end) else add(end, number(step)) for end, step in ((lower, 1), (upper, -1)))
        if compare(lower, upper) > 0 or (compare(lower, upper) == 0 and not p.admits(lower)):
            return None
        inner[p.name] = lower, upper
    return inner


def establish(proof: Proof, verdict: str) -> None:
    """Raises `Invalid` unless the findings show the verdict. Nothing is called proved or refuted otherwise."""
    model, box, findings = proof.judge.model, proof.box, proof.findings
    if verdict not in ("proved", "refuted"):
        raise Invalid("it holds neither a proof nor one counterexample inside the box")
    for index, finding in enumerate(findings):
        if finding.holds is not (verdict == "proved"):
            raise Invalid(f"cell {index} does not show that the claim is {str(verdict == 'proved').lower()}")
    cells = [finding.witness.cell for finding in findings]
    inner, outside = interior(model, box), list(faces(model, box))
    for end in proof.ends:
        kinds = ([(p.name, p.integer) for p in each.judge.model.parameters] for each in (end, proof))
        if next(kinds) != next(kinds) or not any(covers(model, [face], end.box) for face in outside):
            raise Invalid("it has a model for something that is not an end of the box")
        establish(end, verdict)
    if verdict == "refuted":
        is_inside = all(covers(model, [box], cell) and interior(model, cell) is not None for cell in cells)
        if len(cells) + len(proof.ends) != 1 or not is_inside:
            raise Invalid("it holds neither a proof nor one counterexample inside the box")
        return
    # A box that is all on a face needs nothing else.
    if any(covers(model, [end.box], box) for end in proof.ends):
        return
    if not all(any(covers(model, [end.box], face) for end in proof.ends) for face in outside):
        raise Invalid("the box reaches outside a domain")
    if inner is not None and not covers(model, cells, inner):
        raise Invalid("its cells do not cover the box")
    if not is_one_branch(proof.judge, findings):
        raise Invalid("neighbouring cells are not shown to hold the same root")


def judge_for(model: Stored, claim: str) -> Judge:
    return Judge(model, read_claim(claim, {p.name: p.integer for p in model.parameters}, model.outputs))


def _constant(text: str) -> Term:
    typed = parse_term(str(text), {})
    if not exists(typed) or may_be_infinite(simplify(typed)):
        raise Invalid("a value in it is not a finite real number")
    return simplify(typed)


def _read_box(model: Stored, data: Json, outer: Cell) -> Cell:
    """A parameter that is fixed in the outer box may be left out."""
    if data.keys() - {parameter.name for parameter in model.parameters}:
        raise Invalid("a box names something that is not a parameter")
    cell = {}
    for parameter in model.parameters:
        name = parameter.name
        is_left_out = name not in data and name in outer and outer[name][0] is outer[name][1]
        lower, upper = outer[name] if is_left_out else map(_constant, data[name])
        if not (parameter.admits(lower, closure=True) and parameter.admits(upper, closure=True)):
            raise Invalid(f"a range of {name} is not in its domain")
        if compare(lower, upper) > 0:
            raise Invalid(f"a range of {name} is empty")
        cell[name] = lower, upper if compare(lower, upper) else lower
    return cell


def _dyadic(text: str) -> arb:
    mantissa, exponent = text.split("p")
    return arb((fmpz(int(mantissa, 16)), fmpz(int(exponent))))


def _read_witness(model: Stored, data: Json, box: Cell) -> Witness:
    bits, roots = data["bits"], {}
    if type(bits) is not int or not 16 <= bits <= MAX_BITS:
        raise Invalid("a cell's precision is out of range")
    for path, root in data["roots"].items():
        if type(root["order"]) is not int or root["order"] not in ORDERS:
            raise Invalid("a root's order is not known")
        exact = {symbol(name): _constant(value) for name, value in root["exact"].items()} if "exact" in root else None
        centre, radius = (list(map(_dyadic, root[key])) for key in ("centre", "radius"))
        roots[tuple(filter(None, path.split("/")))] = Root(centre, radius, root["order"], bits, exact)
    return Witness(_read_box(model, data["box"], box), data["route"], bits, roots)


def read_proof(data: Json, claim: str) -> Proof:
    """With its cells not yet judged. Raises ValueError, LookupError and the like for data of the wrong shape."""
    model = read_model(data["model"])
    box = _read_box(model, data["box"], {})
    findings = [Finding(_read_witness(model, cell, box)) for cell in data["cells"]]
    return Proof(judge_for(model, claim), box, findings, [read_proof(end, claim) for end in data.get("ends", ())])
