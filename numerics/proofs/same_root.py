"""Whether two roots that were enclosed apart are the same, where a model's equations may have several.

On a cell (a box of parameter values θ), a proof has a prediction x̂(θ) of the root and a box B, and has shown that
x̂(θ) + B contains exactly one root. So two roots that agree at one point which their cells share agree at all such
points. Take the cells δ in 1..2 and δ in 2..3, which share δ = 2. There Krawczyk's test (an interval form of Newton's
method) encloses a root in a very small box. If that box lies inside both x̂₁(2) + B₁ and x̂₂(2) + B₂, it holds the root
of each cell, so the two are equal.

Roots are compared in their coordinates, which run over the whole real line: a positive unknown is exp(x), for example,
and an unbounded one is origin + scale·x. For a claim with derivatives, the unknowns' derivatives are solved for too.
They come last, and the equations of the unknowns do not depend on them. So those equations alone have just one root in
their part of the box.
"""

from collections.abc import Sequence

from flint import arb

from derive.terms.balls import enclose
from derive.terms.coordinates import coordinate_of_value
from derive.terms.parser import parse_term
from derive.terms.precision import working_precision
from derive.terms.term import Term
from numerics.proofs.cells import Cell, place_of
from numerics.proofs.enclosures import Enclosure, Root
from numerics.proofs.sites import Site
from numerics.proofs.stored import Variable

_EXTRA_BITS = 32
"""These make the small box far narrower than a cell's, which is at least as wide as the cell's rounding."""


class CellRoot:
    """The root that was enclosed at a site, with the `encloser` that can enclose it at a point.

    `sought` are the unknowns that were solved for, and `exact` has the values of those that were known exactly.
    """

    def __init__(self, site: Site, root: Root, enclosure: Enclosure) -> None:
        prepared = site.prepare(root.exact)
        assert prepared is not None
        self.site = site
        self.root = root
        self.enclosure = enclosure
        self.encloser = prepared.encloser
        self.sought = prepared.equations.sought
        values = prepared.equations.values
        unknowns = (unknown for unknown in site.model.unknowns if unknown.symbol not in site.model.explicit)
        self.exact = {unknown: values[unknown.symbol] for unknown in unknowns if unknown.symbol in values}

    def predicted(self, point: Sequence[arb]) -> list[arb]:
        """The prediction of the root at a point of the cell. The enclosure's box lies round it."""
        if self.enclosure.curve is not None:
            return self.enclosure.curve.at([point[axis] for axis in self.encloser.axes])
        with working_precision(self.root.bits):
            centre = self.site.place().centre
        offsets = [point[axis] - centre[axis] for axis in self.encloser.axes]
        return self.enclosure.predict(self.root.centre, offsets)

    def has(self, small_box: Sequence[arb], point: Sequence[arb]) -> bool:
        """Whether some first coordinates of a root at a point are inside the box in which this root is the only one."""
        count = len(small_box)
        sides = zip(small_box, self.predicted(point)[:count], self.enclosure.box[:count], strict=True)
        return all(side.is_finite() and side.contains(ball - middle) for ball, middle, side in sides)


def _coordinate(unknown: Variable, value: Term) -> arb:
    lower, upper = unknown.ends
    parts = {"value": value, "lower": lower, "upper": upper, "origin": unknown.origin, "scale": unknown.scale}
    return enclose(parse_term(coordinate_of_value(lower, upper), parts))


def agree(point: Cell, first: CellRoot | None, second: CellRoot | None) -> bool:
    """Whether two roots are shown to be equal at a point of both cells. The first may have more exact unknowns."""
    if first is None or second is None:
        return False
    # Coordinates that move with the parameters could mean different things in two cells.
    is_moving = any(unknown.origin.symbols or unknown.scale.symbols for unknown in first.site.model.unknowns)
    if is_moving or not second.exact.items() <= first.exact.items():
        return False
    with working_precision(max(first.root.bits, second.root.bits) + _EXTRA_BITS):
        place = place_of(point[parameter.name] for parameter in first.site.model.parameters)
        small_box = first.encloser.root_near(place, first.predicted(place.centre))
        if small_box is None or not first.has(small_box, place.centre):
            return False
        coordinates = dict(zip(first.sought, small_box, strict=False))
        coordinates |= {unknown: _coordinate(unknown, value) for unknown, value in first.exact.items()}
        return second.has([coordinates[unknown] for unknown in second.sought], place.centre)
