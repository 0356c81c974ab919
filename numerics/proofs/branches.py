"""Where a root need not be unique, whether the cells' roots make one continuous function.

Two roots that agree at one point of what two cells share agree on all of it, since each is isolated.
"""

from collections.abc import Sequence
from typing import NamedTuple

from flint import arb

from derive.model import Model, Scope
from numerics.backends.precision import working_precision
from numerics.monitor import check_deadline
from numerics.proofs.cells import Cell, place_of, touching
from numerics.proofs.tubes import Enclosure, Place, Root, Tube

_CONTRACTIONS = 12


class Held(NamedTuple):
    """A cell's enclosed root."""

    cell: Cell
    bits: int
    root: Root
    tube: Tube
    enclosure: Enclosure

    def predicted(self, model: Model, place: Place) -> list[arb]:
        with working_precision(self.bits):
            centre = place_of(model, self.cell).centre
        return self.enclosure.predict(self.root.centre, [place.centre[axis] - centre[axis] for axis in self.tube.axes])


def is_one_branch(model: Model, cells: Sequence[Held | None]) -> bool:
    if model.scope is Scope.OPTIMUM or not model.unknowns or len(cells) == 1:
        return True
    held = [cell for cell in cells if cell is not None]
    # Coordinates that move with the parameters could mean different things in two cells.
    if len(held) < len(cells) or any(u.origin.free_symbols or u.scale.free_symbols for u in model.unknowns):
        return False
    for i, j, point in touching(model, [cell.cell for cell in held]):
        check_deadline()
        with working_precision(max(held[i].bits, held[j].bits)):
            place = place_of(model, point)
            if not (_lies_in(model, place, held[i], held[j]) or _lies_in(model, place, held[j], held[i])):
                return False
    return True


def _lies_in(model: Model, place: Place, inner: Held, outer: Held) -> bool:
    """Whether one cell's root at a point is in the box in which the other's is the only one."""
    if inner.tube.size != outer.tube.size:
        return False
    box = [middle + side for middle, side in zip(inner.predicted(model, place), inner.enclosure.box, strict=True)]
    target = list(zip(outer.predicted(model, place), outer.enclosure.box, strict=True))
    for _ in range(_CONTRACTIONS):
        if all(side.contains(ball - middle) for ball, (middle, side) in zip(box, target, strict=True)):
            return True
        box = inner.tube.contract(place, box)
    return False
