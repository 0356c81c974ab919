"""A check that the roots in a proof lie on one branch, which is one continuous function of the parameters.

The command `verify` proves a claim about a model's outputs, such as error < 0.3, on a box of parameter values. The
outputs are formulas in a root of the model's equations. A proof cuts the box into smaller boxes, called cells, and
encloses a root on each by interval arithmetic. If the equations may have several roots, neighbouring cells could hold
different ones, and the claim would be about no single solution. `certificate` accepts a proof only once `is_one_branch`
has ruled that out.

On each cell the proof has a prediction x̂(θ) of the root from the parameters θ, and a box B, and has shown that
x̂(θ) + B contains exactly one root. So two roots that agree at one point which their cells share agree at all such
points. Take the cells δ in 1..2 and δ in 2..3, which share δ = 2. There Krawczyk's test (an interval form of Newton's
method) encloses a root in a very small box. If that box lies inside both x̂₁(2) + B₁ and x̂₂(2) + B₂, it holds the root
of each cell, so the two are equal. This is done for every two cells that touch.

A `Finding` is the result on one cell. Its `witness` has the cell and the approximate root, and its `enclosure` has x̂
and B. Roots are compared in their coordinates, which run over the whole real line: a positive unknown is exp(x), for
example, and an unbounded one is origin + scale·x.
"""

from collections.abc import Sequence

from flint import arb

from derive.terms.precision import working_precision
from numerics.proofs.cells import Cell, place_of, touching
from numerics.proofs.judge import Finding, Judge
from numerics.proofs.sites import Site
from numerics.support.time_limit import check_deadline

_EXTRA_BITS = 32
"""These make the small box far narrower than a cell's, which is at least as wide as the cell's rounding."""


class _CellRoot:
    """The root that was enclosed on one cell, with the `encloser` that can enclose it at a point.

    The empty path `()` names the model's own equations, and not those of a phase boundary.
    """

    def __init__(self, judge: Judge, finding: Finding) -> None:
        ends = tuple(finding.witness.cell[parameter.name] for parameter in judge.model.parameters)
        self.root = finding.witness.roots[()]
        self.site = Site(judge.model, (), ends, judge.question)
        prepared = self.site.prepare(self.root.exact)
        assert finding.enclosure is not None and prepared is not None
        self.enclosure = finding.enclosure
        self.encloser = prepared.encloser
        self._sought = prepared.equations.sought

    def has_the_coordinates_of(self, other: "_CellRoot") -> bool:
        """Whether this root solves for the other's unknowns, so that their boxes can be compared."""
        has_same_zeros = (self.root.exact or {}) == (other.root.exact or {})
        return has_same_zeros and self._sought == other._sought

    def predicted(self, point: Sequence[arb]) -> list[arb]:
        """The prediction of the root at a point of the cell. The enclosure's box lies round it."""
        if self.enclosure.curve is not None:
            return self.enclosure.curve.at([point[axis] for axis in self.encloser.axes])
        with working_precision(self.root.bits):
            centre = self.site.place().centre
        offsets = [point[axis] - centre[axis] for axis in self.encloser.axes]
        return self.enclosure.predict(self.root.centre, offsets)

    def is_in(self, small_box: Sequence[arb], point: Sequence[arb]) -> bool:
        """Whether a box that holds a root at a point is inside the one in which this root is the only one."""
        sides = zip(small_box[: self.encloser.size], self.predicted(point), self.enclosure.box, strict=True)
        return all(side.is_finite() and side.contains(ball - middle) for ball, middle, side in sides)


def is_one_branch(judge: Judge, findings: Sequence[Finding]) -> bool:
    """Whether the roots of every two cells that touch are shown to agree. There is a finding for each cell."""
    model = judge.model
    if model.is_unique or not model.unknowns or len(findings) <= 1:
        return True
    if not _can_be_compared(judge, findings):
        return False
    roots = [_CellRoot(judge, finding) for finding in findings]
    for i, j, point in touching(model, [finding.witness.cell for finding in findings]):
        check_deadline()
        if not _agree(point, roots[i], roots[j]):
            return False
    return True


def is_on_branch(judge: Judge, finding: Finding, plain_judge: Judge, branch: Sequence[Finding]) -> bool:
    """Whether a finding's root is that of a `branch`, which was followed for another claim, with no derivatives.

    For a claim with derivatives, the unknowns' derivatives are solved for too. They come last, and are not compared.
    """
    findings = [finding, *branch]
    if plain_judge.claim.varied or not _can_be_compared(judge, findings):
        return False
    for i, j, point in touching(judge.model, [each.witness.cell for each in findings]):
        if 0 in (i, j):
            return _agree(point, _CellRoot(judge, finding), _CellRoot(plain_judge, findings[max(i, j)]))
    return False


def _can_be_compared(judge: Judge, findings: Sequence[Finding]) -> bool:
    # Coordinates that move with the parameters could mean different things in two cells.
    if any(unknown.origin.symbols or unknown.scale.symbols for unknown in judge.model.unknowns):
        return False
    return all(finding.enclosure is not None and () in finding.witness.roots for finding in findings)


def _agree(point: Cell, first: _CellRoot, second: _CellRoot) -> bool:
    """Whether two roots are shown to be equal at a point. The first has all the second's unknowns."""
    if not first.has_the_coordinates_of(second):
        return False
    with working_precision(max(first.root.bits, second.root.bits) + _EXTRA_BITS):
        place = place_of(point.values())
        small_box = first.encloser.root_near(place, first.predicted(place.centre))
        return small_box is not None and all(root.is_in(small_box, place.centre) for root in (first, second))
