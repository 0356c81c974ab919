"""Reading a certificate, and `establish`, the test that every verdict of "proved" or "refuted" must pass.

A model has equations that fix some unknowns, given its parameters, and outputs that are formulas in both. The command
`verify` proves or refutes a claim about the outputs, such as error < 1/5, for all parameter values in a box, such as mu
in 1..2. A certificate is the JSON record of that proof, from which `check` confirms it without any search.

It holds the model, the claim, the box, and smaller boxes called cells. Each cell comes with a witness: a method, a
precision, and approximate roots of the equations. From these a `Judge` proves by interval arithmetic that a true root
lies nearby at every point of the cell, and decides the claim at that root. Its result on a cell is a finding.

- A claim is proved if it holds on every cell, the cells cover the box, and their roots make one branch, that is, one
  continuous function of the parameters.
- A claim is refuted if it fails on one cell inside the box.

A box may include an endpoint of a parameter's domain that the stored model leaves out. For example, the box λ in 0..1
includes λ = 0, while the equations were derived for λ in (0, ∞). The face λ = 0 of the box then has a proof of its own,
about a model that was derived for λ = 0. The code keeps these proofs in `Proof.ends`, and calls each an `end`. A
parameter's `ends`, in contrast, are the two endpoints of its domain.
"""

from collections.abc import Collection, Iterator, Sequence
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

FORMAT = "sharpbounds certificate"
VERSION = 3
# The working precisions that a certificate may ask for. They limit the effort, and no verdict relies on their values.
MAX_BITS = 2**19

_LEAST_BITS = 16
_NO_VERDICT = "it holds neither a proof nor one counterexample inside the box"

OpenEnds = Collection[tuple[str, Term]]
"""Values of parameters, such as τ = 0 for τ in (0, ∞), that a statement leaves out although its box reaches them."""


class Invalid(Exception):
    """The certificate does not establish its verdict."""


@dataclass(frozen=True)
class Proof:
    """The judge's findings on some cells of a box.

    `ends` has a further proof for each face of the box at which the judge's model does not apply, such as λ = 0. Each
    of those has its own model.
    """

    judge: Judge
    box: Cell
    findings: Sequence[Finding] = ()
    ends: Sequence["Proof"] = ()


def faces(model: Stored, box: Cell) -> Iterator[Cell]:
    """The faces of a box that lie outside the model's domains, such as λ = 0 for λ in (0, ∞)."""
    for parameter in model.parameters:
        for end, own, is_open in zip(box[parameter.name], parameter.ends, parameter.is_open, strict=True):
            if is_open and compare(end, own) == 0:
                yield {**box, parameter.name: (end, end)}


def interior(model: Stored, box: Cell) -> Cell | None:
    """The least box that contains all of the box's points that are inside the domains, or None if there are none.

    Only a range of whole numbers can shrink: n in 0..5 becomes 1..5 if n must be positive.
    """
    inner = dict(box)
    for parameter in model.parameters:
        lower, upper = box[parameter.name]
        if parameter.integer and not parameter.admits(lower):
            lower = add(lower, number(1))
        if parameter.integer and not parameter.admits(upper):
            upper = add(upper, number(-1))
        order = compare(lower, upper)
        if order > 0 or (order == 0 and not parameter.admits(lower)):
            return None
        inner[parameter.name] = lower, upper
    return inner


def establish(proof: Proof, verdict: str, open_ends: OpenEnds = ()) -> None:
    """Raises `Invalid` unless the findings show the verdict. Nothing is called proved or refuted otherwise."""
    if verdict not in ("proved", "refuted"):
        raise Invalid(_NO_VERDICT)
    is_proof = verdict == "proved"
    for index, finding in enumerate(proof.findings):
        if finding.holds is not is_proof:
            raise Invalid(f"cell {index} does not show that the claim is {'true' if is_proof else 'false'}")
    for end in proof.ends:
        _require_face(proof, end)
        establish(end, verdict, open_ends)
    if is_proof:
        _require_cover(proof, open_ends)
    else:
        _require_counterexample(proof)


def _require_face(proof: Proof, end: Proof) -> None:
    """Raise `Invalid` unless the proof `end` has the same parameters as `proof`, and its box is on one of `faces`."""
    model = proof.judge.model
    has_same_parameters = _kinds_of(end.judge.model) == _kinds_of(model)
    if not has_same_parameters or not any(covers(model, [face], end.box) for face in faces(model, proof.box)):
        raise Invalid("it has a model for something that is not an end of the box")


def _kinds_of(model: Stored) -> list[tuple[str, bool]]:
    return [(parameter.name, parameter.integer) for parameter in model.parameters]


def _require_counterexample(proof: Proof) -> None:
    """Raise `Invalid` unless the refutation consists of one cell inside the box, or else of one proof on a face."""
    model = proof.judge.model
    cells = [finding.witness.cell for finding in proof.findings]
    is_inside = all(covers(model, [proof.box], cell) and interior(model, cell) is not None for cell in cells)
    if len(cells) + len(proof.ends) != 1 or not is_inside:
        raise Invalid(_NO_VERDICT)


def _require_cover(proof: Proof, open_ends: OpenEnds) -> None:
    """Raise `Invalid` unless the proof accounts for the whole box.

    Each face outside the model's domains must have a proof of its own, unless it is at one of the `open_ends`. The
    cells must cover the rest, and their roots must lie on one continuous branch.
    """
    model = proof.judge.model

    def is_covered_by_an_end(part: Cell) -> bool:
        return any(covers(model, [end.box], part) for end in proof.ends)

    if is_covered_by_an_end(proof.box):  # a box that is all on a face needs nothing else
        return
    for face in faces(model, proof.box):
        is_left_out = any(face[name] == (value, value) for name, value in open_ends)
        if not (is_left_out or is_covered_by_an_end(face)):
            raise Invalid("the box reaches outside a domain")
    inner = interior(model, proof.box)
    if inner is not None and not covers(model, [finding.witness.cell for finding in proof.findings], inner):
        raise Invalid("its cells do not cover the box")
    # Only cells that touch are compared. One outside the box may touch none, and so could hold any root.
    may_differ = bool(model.unknowns) and not model.is_unique
    if may_differ and not all(covers(model, [proof.box], finding.witness.cell) for finding in proof.findings):
        raise Invalid("a cell is outside the box")
    if not is_one_branch(proof.judge, proof.findings):
        raise Invalid("neighbouring cells are not shown to hold the same root")


def judge_for(model: Stored, claim: str, where_defined: bool = False) -> Judge:
    """The judge of a claim, which is given as text, about a model."""
    is_whole = {parameter.name: parameter.integer for parameter in model.parameters}
    return Judge(model, read_claim(claim, is_whole, model.outputs), where_defined)


def read_constant(text: str) -> Term:
    """The exact value of a formula that has no symbols."""
    typed = parse_term(str(text), {})
    if not exists(typed) or may_be_infinite(simplify(typed)):
        raise Invalid("a value in it is not a finite real number")
    return simplify(typed)


def read_box(model: Stored, data: Json, outer: Cell) -> Cell:
    """The box or the cell in a certificate's JSON. A parameter that is fixed in the `outer` box may be left out."""
    if data.keys() - {parameter.name for parameter in model.parameters}:
        raise Invalid("a box names something that is not a parameter")
    cell = {}
    for parameter in model.parameters:
        name = parameter.name
        is_left_out = name not in data and name in outer and outer[name][0] is outer[name][1]
        lower, upper = outer[name] if is_left_out else map(read_constant, data[name])
        if not (parameter.admits(lower, closure=True) and parameter.admits(upper, closure=True)):
            raise Invalid(f"a range of {name} is not in its domain")
        order = compare(lower, upper)
        if order > 0:
            raise Invalid(f"a range of {name} is empty")
        cell[name] = (lower, lower) if order == 0 else (lower, upper)
    return cell


def _dyadic(text: str) -> arb:
    """An exact binary number, written as a hexadecimal mantissa, "p" and a decimal exponent."""
    mantissa, exponent = text.split("p")
    return arb((fmpz(int(mantissa, 16)), fmpz(int(exponent))))


def _read_root(data: Json, bits: int) -> Root:
    is_curved = data.get("curved") is True
    if type(data["order"]) is not int or not (is_curved or data["order"] in ORDERS):
        raise Invalid("a root's order is not known")
    exact = None
    if "exact" in data:
        exact = {symbol(name): read_constant(value) for name, value in data["exact"].items()}
    centre = list(map(_dyadic, data["centre"]))
    radius = list(map(_dyadic, data["radius"]))
    return Root(centre, radius, data["order"], bits, exact, is_curved)


def _read_witness(model: Stored, data: Json, box: Cell) -> Witness:
    bits = data["bits"]
    if type(bits) is not int or not _LEAST_BITS <= bits <= MAX_BITS:
        raise Invalid("a cell's precision is out of range")
    roots = {tuple(filter(None, path.split("/"))): _read_root(root, bits) for path, root in data["roots"].items()}
    # The key "route" has the name of the judge's method.
    return Witness(read_box(model, data["box"], box), data["route"], bits, roots)


def read_proof(data: Json, claim: str, where_defined: bool = False) -> Proof:
    """Read a proof from a certificate's JSON. Its cells are not yet judged.

    Data of the wrong shape raise ValueError, LookupError and the like.
    """
    model = read_model(data["model"])
    box = read_box(model, data["box"], {})
    return read_cells(data, judge_for(model, claim, where_defined), box)


def read_cells(data: Json, judge: Judge, box: Cell) -> Proof:
    """Read the cells and the proofs on faces, for a claim and a box that are already known."""
    findings = [Finding(_read_witness(judge.model, cell, box)) for cell in data["cells"]]
    ends = [read_proof(end, judge.claim.text, judge.where_defined) for end in data.get("ends", ())]
    return Proof(judge, box, findings, ends)
