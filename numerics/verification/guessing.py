"""Guesses of roots for one cell. Nothing here has to be right for a proof to be."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from flint import arb, arb_mat, ctx
from sympy import Expr

from derive.model import Model, PhaseKind
from derive.symmetry import is_confirmed
from numerics.backends.precision import magnitude_bits
from numerics.monitor import OutOfTime, Unsettled
from numerics.proofs.certificate import Used
from numerics.proofs.krawczyk import Balls
from numerics.proofs.outcomes import Path
from numerics.proofs.tubes import Enclosure, Place, Root, Tube
from numerics.solvers.locate import locate_root
from numerics.solvers.point import PointSolver
from numerics.solvers.system import symmetries_of, system_for

_WARM_STEPS, _COLD_STEPS = 8, 40
# A higher Taylor order repays its compilation after so many cells, for up to so many axes and unknowns.
_HIGHER_ORDERS = ((40, 10), (250, 7))
_ROOM, _MOST_STRAY = 2.2, 0.04


@dataclass(frozen=True)
class Memory:
    """What a larger cell knew of a root."""

    place: Place
    axes: tuple[int, ...]
    centre: Balls
    enclosure: Enclosure

    def predict(self, place: Place) -> list[arb]:
        offsets = [place.centre[axis] - self.place.centre[axis] for axis in self.axes]
        return [ball.mid() for ball in self.enclosure.predict(self.centre, offsets)]


@dataclass
class Guesser:
    """An oracle for `Judge` on one cell. `model` is the one as derived, which knows how to find its roots."""

    model: Model
    solver: PointSolver
    point: Mapping[str, Expr]
    fixed: Mapping[str, Expr]
    inherited: Mapping[Path, Memory]
    memories: dict[Path, Memory] = field(default_factory=dict)
    roots: dict[Path, Root] = field(default_factory=dict)
    used: dict[Path, Used] = field(default_factory=dict)
    last: Enclosure | None = None
    failure: str = ""
    may_search: bool = True
    cells_tried: int = 0
    _done: dict[tuple[Path, Tube], Enclosure | None] = field(default_factory=dict)

    def __call__(self, path: Path, tube: Tube, place: Place) -> Enclosure | None:
        if (path, tube) not in self._done:
            self._done[path, tube] = (
                self._enclose(path, tube, place) if tube.size else tube.enclose(place, Root((), ()))
            )
        enclosure = self._done[path, tube]
        self.last = self.last if enclosure is None else enclosure
        return enclosure

    def _enclose(self, path: Path, tube: Tube, place: Place) -> Enclosure | None:
        memory = self.inherited.get(path)
        memory = memory if memory is not None and len(memory.centre) == tube.size else None
        centre = None if memory is None else _polish(tube, place, memory.predict(place), _WARM_STEPS)
        centre = centre or self._afresh(path, tube, place)
        if centre is None:
            return None
        floor = [(arb(2) ** (-ctx.prec // 2) * (1 + abs(x))).mid() for x in centre]
        offsets = len(tube.axes) + tube.size
        order = 2 + sum(
            bool(tube.axes) and self.cells_tried > cells and offsets <= most for cells, most in _HIGHER_ORDERS
        )
        radius = _first_radius(memory, place, centre)
        for _ in range(2):
            root = Root(centre, [_short(max(r, least)) for r, least in zip(radius, floor, strict=True)], order)
            enclosure = tube.enclose(place, root)
            radius = [_ROOM * needed for needed in enclosure.needed]
            is_modest = all(r < _MOST_STRAY * (1 + abs(x)) for r, x in zip(radius, centre, strict=False))
            if (
                enclosure.values is not None
                or not is_modest
                or all(r < 1.3 * had for r, had in zip(radius, root.radius, strict=False))
            ):
                break
        self.memories[path] = Memory(place, tube.axes, centre, enclosure)
        self.roots[path], self.used[path] = root, (tube, enclosure)
        return enclosure

    def _afresh(self, path: Path, tube: Tube, place: Place) -> list[arb] | None:
        if path and path[0].startswith("across"):
            return _polish(tube, place, [arb(0)] * tube.size, _COLD_STEPS) if self.may_search else None
        model = self.model
        for name in path:
            model = model.boundaries[name]
        try:
            if model.phases and self.solver.prove_phase(model, self.point)[0].kind is not PhaseKind.EQUATIONS:
                return None
            holding = tuple(
                s
                for s in symmetries_of(model)
                if self.fixed.get(s.parameter.name) == s.value and is_confirmed(model, s)
            )
            system = system_for(model, holding, False)
            start, _ = locate_root(system, [self.point[p.name] for p in model.parameters], None)
        except OutOfTime:
            raise
        except Unsettled as reason:
            self.failure = str(reason)
            return None
        if len(start) != tube.base_size:
            return None
        return _polish(tube, place, [*start, *[arb(0)] * (tube.size - len(start))], _COLD_STEPS)


def _short(number: arb) -> arb:
    """Exact, with few bits."""
    return arb(0, number.abs_upper()).rad()


def _first_radius(memory: Memory | None, place: Place, centre: Balls) -> list[arb]:
    """The root strays from its tangent by the square of the cell's width."""
    needed = () if memory is None or not place.offsets else memory.enclosure.needed
    if not needed or not all(ball.is_finite() for ball in needed):
        return [arb(0)] * len(centre)
    return [min(_ROOM * n / 2, _MOST_STRAY * (1 + abs(x)) / 2, key=float) for n, x in zip(needed, centre, strict=True)]


def _polish(tube: Tube, place: Place, start: Balls, steps: int) -> list[arb] | None:
    """Newton's method, until the error is far below the square of the cell's width.

    Steps in the coordinates' derivatives are not damped, since the equations are linear in those.
    """
    width = max((magnitude_bits(offset) for offset in place.offsets), default=-math.inf)
    enough = max(min(width, 0) - 10, 8 - ctx.prec / 2)
    centre = list(start)
    for _ in range(steps):
        rows = tube.linearize(place, centre)
        step = (tube.inverse(rows) * arb_mat(tube.size, 1, [row[0] for row in rows[: tube.size]])).entries()
        if not all(ball.is_finite() for ball in step):
            return None
        sizes = [abs(ball.mid()) / (1 + abs(x)) for ball, x in zip(step, centre, strict=True)]
        largest = max(map(float, sizes[: tube.base_size]))
        centre = [(x - ball / max(1.0, 2 * largest)).mid() for x, ball in zip(centre, step, strict=True)]
        if all(magnitude_bits(size) < enough or ball.contains(0) for size, ball in zip(sizes, step, strict=True)):
            return centre
    return None
