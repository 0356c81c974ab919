"""The two claims that settle a comparison which is *tight*: one whose sides are equal on a face of a cell.

A cell is a box of parameter values. Intervals cannot show that a ≥ b on a cell where a = b somewhere, since every
enclosure of a - b then has negative numbers. But let the comparison hold on the face where one parameter x is least,
and let diff(a - b, x) ≥ 0 on the whole cell. By the mean value theorem, a - b only grows from that face into the cell,
so the comparison holds everywhere. From the face where x is greatest, the slope must be ≤ 0 instead.

For example, take error0 ≥ error1 for an SVM, with the share pi1 of class 1 in 1/2..0.6. On the face pi1 = 1/2 a
symmetry makes the intercept 0, and exact algebra shows that the errors are equal. The slope of their difference in pi1
is positive, which intervals can show. The strict claim error0 > error1 fails on the face, and so is not proved.

Both are claims like any other, which the `Judge` decides. So a slope that is tight too is settled in the same way, by
the second derivative. The slope must then be shown to be 0 on the face, although the root's own slope is known only in
intervals. That is so if the formula is *flat* there: its partial derivatives in x and in every unknown are all 0.
"""

from collections.abc import Iterable
from typing import NamedTuple

from derive.terms.algebra import simplify
from derive.terms.monotone import slope_in
from derive.terms.term import MINUS_ONE, TWO, ZERO, Term, minus, symbol
from numerics.proofs.cells import Cell
from numerics.proofs.claims import MAX_ORDER, Claim, order_of
from numerics.proofs.stored import Stored

SIDES = ("lower", "upper")
"""The names of a cell's two faces along one parameter."""

_SLOPES = {
    "lower": {">": ">=", ">=": ">=", "==": "==", "<=": "<=", "<": "<="},
    "upper": {">": "<=", ">=": "<=", "==": "==", "<=": ">=", "<": ">="},
}
"""By face and by the sign of a comparison, how the slope of left - right must compare with 0."""


class Edge(NamedTuple):
    """The comparison at some `place` in a claim, and the face on one `side` along the parameter `name`.

    With `is_flat`, the comparison is of a derivative with 0, and is to hold on the face since the formula is flat.
    """

    place: int
    name: str
    side: str
    is_flat: bool = False

    def applies(self, model: Stored, claim: Claim) -> bool:
        """Whether the claim has such a comparison, and the model such a real parameter."""
        is_real = any(parameter.name == self.name and not parameter.integer for parameter in model.parameters)
        if not (is_real and self.side in SIDES and self.place in range(len(claim.comparisons))):
            return False
        tight = claim.comparisons[self.place]
        left, right = tight.args
        if self.is_flat:
            return left.op == "diff" and right is ZERO and order_of(tight) == 1 and tight.op in ("<=", "==", ">=")
        return order_of(tight) < MAX_ORDER

    def face_of(self, cell: Cell) -> Cell:
        end = cell[self.name][SIDES.index(self.side)]
        return {**cell, self.name: (end, end)}

    def claim_on_face(self, claim: Claim) -> Claim:
        """The comparison alone, or the statement that its formula is flat.

        A face may be just outside the parameter's domain. The claim there is about the limit from inside, as
        `Site.equations` explains.
        """
        tight = claim.comparisons[self.place]
        if self.is_flat:
            tight = Term("==", Term("steepness", *tight.args[0].args), ZERO)
        return of_comparisons(claim, [tight])

    def claim_on_slope(self, claim: Claim) -> Claim:
        """The claim, with the comparison replaced by the statement that it only gains from the face into the cell."""
        comparisons = claim.comparisons
        tight = comparisons[self.place]
        slope = Term("diff", minus(*tight.args), symbol(self.name))
        comparisons[self.place] = Term(_SLOPES[self.side][tight.op], slope, ZERO)
        return of_comparisons(claim, comparisons)


def of_comparisons(claim: Claim, comparisons: list[Term]) -> Claim:
    """A claim that is a step in the proof of another."""
    chains = tuple((comparison.args, (comparison.op,)) for comparison in comparisons)
    varied = frozenset(slope.args[1] for comparison in comparisons for slope in comparison.find("diff"))
    return Claim(claim.text, chains, varied)


def with_steepness_spelled_out(comparison: Term, unknowns: Iterable[Term]) -> Term:
    """The comparison, with the sum of the squares of f's partial derivatives in place of steepness(f, parameter).

    The sum does not exist on a kink. The rule for |g| gives the slope sign(0) = 0 there, but |x| has the slope 1 at the
    end of the domain x ≥ 0. So each such g adds 0/g to the sum.
    """
    left, right = comparison.args
    if left.op != "steepness":
        return comparison
    typed, parameter = left.args
    formula = simplify(typed)
    moving = (parameter, *unknowns)
    squares = [Term("power", slope_in(formula, name), TWO) for name in moving]
    kinks = [kink for kink in formula.find("abs") if not kink.symbols.isdisjoint(moving)]
    off_kinks = [Term("multiply", ZERO, Term("power", *kink.args, MINUS_ONE)) for kink in kinks]
    return comparison.with_args(Term("add", *squares, *off_kinks), right)
