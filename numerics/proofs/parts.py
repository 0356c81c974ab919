"""The parts of a larger statement: claims, each on a box of its own, that together imply it.

"This value is the best in its range" is such a statement, and so is "these are all the phase boundaries". The checker
itself writes the claims and their boxes, from the few numbers in the statement. A certificate supplies only the cells
of each part's proof, in the same order. So a certificate cannot choose what it has to prove.
"""

from collections.abc import Sequence
from typing import NamedTuple

from derive.terms.algebra import simplify
from derive.terms.parser import parse_term
from derive.terms.term import Term, symbol
from derive.terms.text import text_of
from numerics.proofs.cells import Cell, compare
from numerics.proofs.certificate import Invalid, OpenEnds, Proof, establish, judge_for, read_cells
from numerics.proofs.judge import Judge
from numerics.proofs.stored import Json, Stored


class Part(NamedTuple):
    """A claim about a model on a box. With `where_defined`, it leaves out the points that have no solution or value."""

    model: Stored
    claim: str
    box: Cell
    where_defined: bool = False

    @property
    def judge(self) -> Judge:
        return judge_for(self.model, self.claim, self.where_defined)


def in_a_claim(constant: Term, model: Stored) -> str:
    """A constant's text, which can stand anywhere in a claim about the model.

    The text is read back, since in a claim a parameter or an output with a name such as `pi` hides that constant.
    """
    text = f"({text_of(constant)})"
    names = (*model.outputs, *(parameter.name for parameter in model.parameters))
    read = parse_term(text, {name: symbol(name) for name in names})
    if read.symbols or compare(simplify(read), constant) != 0:
        raise Invalid(f"the number {text_of(constant)} cannot be written with the model's names")
    return text


def read_parts(parts: Sequence[Part], data: Sequence[Json]) -> list[Proof]:
    """Each part's proof, from a certificate's JSON. The cells are not yet judged."""
    return [read_cells(entry, part.judge, part.box) for part, entry in zip(parts, data, strict=True)]


def establish_parts(parts: Sequence[Part], proofs: Sequence[Proof], open_ends: OpenEnds) -> None:
    """Raise `Invalid` unless each proof is about its part, and proves it."""
    for index, (part, proof) in enumerate(zip(parts, proofs, strict=True)):
        if proof.judge.claim != part.judge.claim or proof.judge.where_defined != part.where_defined:
            raise Invalid(f"part {index} is about another claim")
        if proof.box != part.box:
            raise Invalid(f"part {index} is about another box")
        try:
            establish(proof, "proved", open_ends)
        except Invalid as fault:
            raise Invalid(f"in part {index}, {fault}") from None
