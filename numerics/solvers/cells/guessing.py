"""Guesses of roots for one cell. Nothing here has to be right for a proof to be."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from flint import arb, arb_mat, ctx
from sympy import Expr

from derive.formulas.expressions import to_sympy
from derive.model import Model, PhaseKind
from derive.terms.precision import magnitude_bits, working_precision
from derive.terms.term import Term
from numerics.proofs.cells import Cell, Place
from numerics.proofs.enclosures import Encloser, Enclosure, Root
from numerics.proofs.judge import Finding, Judge
from numerics.proofs.krawczyk import Balls
from numerics.proofs.sites import Outcome, Path, Site, attempt
from numerics.solvers.cells.splitting import middle
from numerics.solvers.exact_unknowns import exact_unknowns, system_of
from numerics.solvers.locate import locate_root
from numerics.solvers.point import PointSolver, model_on
from numerics.support.time_limit import OutOfTime, Unsettled

_WARM_STEPS, _COLD_STEPS = 8, 40
# A higher Taylor order repays its compilation after so many cells, for up to so many axes and unknowns.
_HIGHER_ORDERS = ((20, 10), (70, 7))
_ROOM, _MOST_STRAY = 2.2, 0.04


@dataclass(frozen=True)
class Memory:
    """What was known of a root, and on which larger cell."""

    centre: Balls
    place: Place | None = None
    axes: tuple[int, ...] = ()
    enclosure: Enclosure | None = None

    def predict(self, place: Place) -> list[arb]:
        if self.place is None or self.enclosure is None:
            return list(self.centre)
        offsets = [place.centre[axis] - self.place.centre[axis] for axis in self.axes]
        return [ball.mid() for ball in self.enclosure.predict(self.centre, offsets)]


@dataclass
class Guesser:
    """Proposes roots to the judge on one cell. `model` is the one as derived, which knows how to find them afresh.

    If `exactly`, the fixed parameters and any unknowns that seem to be plain fractions are put in exactly.
    """

    model: Model | None
    inherited: Mapping[Path, Memory]
    bits: int
    solver: PointSolver = field(default_factory=PointSolver)
    may_search: bool = True
    cells_tried: int = 0
    exactly: bool = False
    memories: dict[Path, Memory] = field(default_factory=dict)
    outcomes: dict[Path, Outcome] = field(default_factory=dict)
    failure: str = ""
    _done: dict[Site, Root | None] = field(default_factory=dict)

    def __call__(self, site: Site) -> Root | None:
        if site not in self._done:
            with working_precision(self.bits):
                self._done[site] = root = self._root(site)
            if root is not None and (outcome := attempt(site, root)) is not None:
                self.outcomes[site.path] = outcome
        return self._done[site]

    def _root(self, site: Site) -> Root | None:
        exact: dict[Term, Term] | None = {} if self.exactly else None
        if (prepared := site.prepare(exact)) is None or not prepared.encloser.size:
            return Root((), (), 2, self.bits, exact)
        encloser, place, memory = prepared.encloser, site.place(), self.inherited.get(site.path)
        centre = None if memory is None else _polish(encloser, place, memory.predict(place), _WARM_STEPS)
        if (centre := centre or self._afresh(site, encloser, place)) is None:
            return None
        memory_of_all = centre
        if self.exactly and (found := self._exact(site, centre)) is not None:
            exact, centre = found
        size = len(centre)
        floor = [(arb(2) ** (-ctx.prec // 2) * (1 + abs(x))).mid() for x in centre]
        order = 2 + sum(
            bool(encloser.axes) and self.cells_tried > cells and len(encloser.axes) + size <= most
            for cells, most in _HIGHER_ORDERS
        )
        radius = _first_radius(memory, place, centre)
        for _ in range(2):
            root = Root(
                centre, [_short(max(r, least)) for r, least in zip(radius, floor, strict=True)], order, self.bits, exact
            )
            if (outcome := attempt(site, root)) is None:
                return None
            enclosure = replace(outcome.enclosure, forms=())
            radius = [_ROOM * needed for needed in enclosure.needed]
            is_modest = all(r < _MOST_STRAY * (1 + abs(x)) for r, x in zip(radius, centre, strict=False))
            is_no_wider = all(r < 1.3 * had for r, had in zip(radius, root.radius, strict=False))
            if enclosure.values is not None or not is_modest or is_no_wider:
                break
        self.memories[site.path] = Memory(memory_of_all) if exact else Memory(centre, place, encloser.axes, enclosure)
        return root

    def _point(self, site: Site) -> dict[str, Expr]:
        parameters = zip(site.model.parameters, site.ends, strict=True)
        return {p.name: to_sympy(middle(*ends, p.integer, geometric=False)) for p, ends in parameters}

    def _exact(self, site: Site, centre: Balls) -> tuple[dict[Term, Term], list[arb]] | None:
        equations = site.equations()
        if self.model is None or equations is None or site.crossing is not None or len(centre) != len(equations.sought):
            return None
        system = system_of(model_on(self.model, site), equations)
        found = exact_unknowns(site, system, list(self._point(site).values()), centre)
        return None if found is None else (found.values, list(found.rest))

    def _afresh(self, site: Site, encloser: Encloser, place: Place) -> list[arb] | None:
        equations = site.equations()
        if self.model is None or equations is None:
            return None
        if site.crossing is not None:
            return _polish(encloser, place, [], _COLD_STEPS) if self.may_search else None
        model, point = model_on(self.model, site), self._point(site)
        try:
            phase = self.solver.phase_at(model, point, certify=True)
            if phase is not None and phase.kind is not PhaseKind.EQUATIONS:
                return None
            start, _ = locate_root(system_of(model, equations), list(point.values()), None)
        except OutOfTime:
            raise
        except Unsettled as reason:
            self.failure = str(reason)
            return None
        return _polish(encloser, place, start, _COLD_STEPS)


def first_settled(judge: Judge, cell: Cell, methods: Iterable[str], guesser: Guesser) -> Finding:
    """By the first method that settles the cell; or else the first method's finding, for its advice."""
    findings = []
    for method in methods:
        findings.append(judge.judge(cell, method, guesser.bits, guesser))
        if findings[-1].holds is not None:
            return findings[-1]
    return findings[0] if findings else judge.judge(cell, "", guesser.bits, guesser)


def _short(number: arb) -> arb:
    """Exact, with few bits."""
    return arb(0, number.abs_upper()).rad()


def _first_radius(memory: Memory | None, place: Place, centre: Balls) -> list[arb]:
    """The root strays from its tangent by the square of the cell's width."""
    needed = () if memory is None or memory.enclosure is None or not place.offsets else memory.enclosure.needed
    if len(needed) != len(centre) or not all(ball.is_finite() for ball in needed):
        return [arb(0)] * len(centre)
    return [min(_ROOM * n / 2, _MOST_STRAY * (1 + abs(x)) / 2, key=float) for n, x in zip(needed, centre, strict=True)]


def _polish(encloser: Encloser, place: Place, start: Balls, steps: int) -> list[arb] | None:
    """Newton's method, until the error is far below the square of the cell's width.

    Steps in the coordinates' derivatives are not damped, since the equations are linear in those.
    """
    width = max((magnitude_bits(offset) for offset in place.offsets), default=-math.inf)
    enough = max(min(width, 0) - 10, 8 - ctx.prec / 2)
    centre = [*start, *[arb(0)] * encloser.size][: encloser.size]
    for _ in range(steps):
        rows = encloser.linearize(place, centre)
        step = (encloser.inverse(rows) * arb_mat(encloser.size, 1, [row[0] for row in rows[: encloser.size]])).entries()
        if not all(ball.is_finite() for ball in step):
            return None
        sizes = [abs(ball.mid()) / (1 + abs(x)) for ball, x in zip(step, centre, strict=True)]
        largest = max(map(float, sizes[: encloser.base_size]))
        centre = [(x - ball / max(1.0, 2 * largest)).mid() for x, ball in zip(centre, step, strict=True)]
        if all(magnitude_bits(size) < enough or ball.contains(0) for size, ball in zip(sizes, step, strict=True)):
            return centre
    return None
