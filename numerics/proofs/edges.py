"""The two claims that settle a comparison which is *tight*: one whose sides are equal on a face of a cell.

A cell is a box of parameter values. Intervals cannot show that a ≥ b on a cell where a = b somewhere, since every
enclosure of a - b then has negative numbers. But let the comparison hold on the face where one parameter x is least,
and let diff(a - b, x) ≥ 0 on the whole cell. By the mean value theorem, a - b only grows from that face into the cell,
so the comparison holds everywhere. From the face where x is greatest, the slope must be ≤ 0 instead.

For example, take error0 ≥ error1 for an SVM, with the share pi1 of class 1 in 1/2..0.6. On the face pi1 = 1/2 a
symmetry makes the intercept 0, and exact algebra shows that the errors are equal. The slope of their difference in pi1
is positive, which intervals can show. The strict claim error0 > error1 fails on the face, and so is not proved.

Both are claims like any other, which the `Judge` decides. So a slope that is tight too is settled in the same way.
"""

from derive.terms.term import ZERO, Term, minus, symbol
from numerics.proofs.cells import Cell
from numerics.proofs.claims import Claim

SIDES = ("lower", "upper")
"""The names of a cell's two faces along one parameter."""

_SLOPES = {
    "lower": {">": ">=", ">=": ">=", "==": "==", "<=": "<=", "<": "<="},
    "upper": {">": "<=", ">=": "<=", "==": "==", "<=": ">=", "<": ">="},
}
"""By face and by the sign of a comparison, how the slope of left - right must compare with 0."""


def face_of(cell: Cell, name: str, side: str) -> Cell:
    """The part of a cell at one end of a parameter's range."""
    end = cell[name][SIDES.index(side)]
    return {**cell, name: (end, end)}


def claim_on_face(claim: Claim, place: int) -> Claim:
    """The claim's comparison at that place in its list, alone."""
    return _of_comparisons(claim, [claim.comparisons[place]])


def claim_on_slope(claim: Claim, place: int, name: str, side: str) -> Claim:
    """The claim, with one comparison replaced by the statement that it only gains from a face into the cell."""
    comparisons = claim.comparisons
    tight = comparisons[place]
    slope = Term("diff", minus(*tight.args), symbol(name))
    comparisons[place] = Term(_SLOPES[side][tight.op], slope, ZERO)
    return _of_comparisons(claim, comparisons)


def _of_comparisons(claim: Claim, comparisons: list[Term]) -> Claim:
    chains = tuple((comparison.args, (comparison.op,)) for comparison in comparisons)
    varied = frozenset(slope.args[1] for comparison in comparisons for slope in comparison.find("diff"))
    return Claim(claim.text, chains, varied)
