"""Where a root need not be unique, whether the cells' roots make one continuous function.

Two roots that agree at one point of what two cells share agree on all of it, since each is isolated.
"""

from collections.abc import Sequence

from flint import arb

from derive.terms.precision import working_precision
from numerics.proofs.cells import Cell, place_of, touching
from numerics.proofs.judge import Finding, Judge
from numerics.proofs.sites import Site
from numerics.support.time_limit import check_deadline

_CONTRACTIONS = 12


class _Held:
    """A cell's enclosed root."""

    def __init__(self, judge: Judge, finding: Finding) -> None:
        self.root, ends = finding.witness.roots[()], (finding.witness.cell[p.name] for p in judge.model.parameters)
        self.site = Site(judge.model, (), tuple(ends), judge.question)
        prepared = self.site.prepare(self.root.exact)
        assert finding.enclosure is not None and prepared is not None
        self.enclosure, self.encloser, self.sought = finding.enclosure, prepared.encloser, prepared.equations.sought

    def predicted(self, point: Sequence[arb]) -> list[arb]:
        with working_precision(self.root.bits):
            centre = self.site.place().centre
        return self.enclosure.predict(self.root.centre, [point[axis] - centre[axis] for axis in self.encloser.axes])


def is_one_branch(judge: Judge, findings: Sequence[Finding]) -> bool:
    model = judge.model
    if model.is_unique or not model.unknowns or len(findings) <= 1:
        return True
    # Coordinates that move with the parameters could mean different things in two cells.
    if any(u.origin.symbols or u.scale.symbols for u in model.unknowns):
        return False
    if any(finding.enclosure is None or () not in finding.witness.roots for finding in findings):
        return False
    held = [_Held(judge, finding) for finding in findings]
    for i, j, point in touching(model, [finding.witness.cell for finding in findings]):
        check_deadline()
        with working_precision(max(held[i].root.bits, held[j].root.bits)):
            if not (_lies_in(point, held[i], held[j]) or _lies_in(point, held[j], held[i])):
                return False
    return True


def _lies_in(point: Cell, inner: _Held, outer: _Held) -> bool:
    """Whether one cell's root at a point is in the box in which the other's is the only one."""
    shapes = [(held.sought, held.root.exact or {}, held.encloser.size) for held in (inner, outer)]
    if shapes[0] != shapes[1]:
        return False
    place = place_of(point.values())
    box = [middle + side for middle, side in zip(inner.predicted(place.centre), inner.enclosure.box, strict=True)]
    target = list(zip(outer.predicted(place.centre), outer.enclosure.box, strict=True))
    for _ in range(_CONTRACTIONS):
        if all(
            side.is_finite() and side.contains(ball - middle) for ball, (middle, side) in zip(box, target, strict=True)
        ):
            return True
        box = inner.encloser.contract(place, box)
    return False
