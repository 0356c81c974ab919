"""Approximate roots of a model's equations, for the proof checker to test. A bad guess can only make a test fail.

The command `verify` proves a claim, such as error < 1/4, for all parameters θ in a box, which it cuts into smaller
boxes called *cells*. The error is a formula in the root x of some equations F(x, θ) = 0, so the checker must enclose
that root in intervals on each cell. It does so by Krawczyk's test, an interval form of Newton's method, with F bounded
by a Taylor expansion. The test can confirm an approximate root but cannot find one, and this module supplies it.

A guess, or `Root`, has a *centre* and a *radius*. At each offset Δ of θ from the middle of the cell, the checker tests
that exactly one root lies in

    centre + slopes·Δ ± radius,   where the slopes are dx/dθ.

For example, take x² = θ on the cell 0.9 ≤ θ ≤ 1.1. The centre is 1 and the slope is 1/2. The root √θ departs from
1 + Δ/2 by up to 0.0014, so the radius must be at least that.

The centre comes from Newton's method, started from the root on the larger cell that was split, or else from a fresh
search. The radius comes from trial: a failed test reports the radius that it `needed`. Numbers are *balls*, which are
Arb's intervals, and a `Place` is a cell's middle and offsets Δ as balls. The constants below are heuristics.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache

from flint import arb, arb_mat, ctx
from sympy import Expr, S

from derive.formulas.expressions import to_sympy
from derive.model import Crossing, Model, PhaseKind, Scope
from derive.model.rewriting import with_values
from derive.terms.precision import magnitude_bits, working_precision
from derive.terms.term import Term
from numerics.proofs.cells import Cell, Place
from numerics.proofs.enclosures import Encloser, Enclosure, Root
from numerics.proofs.judge import Finding, Judge
from numerics.proofs.krawczyk import Balls
from numerics.proofs.methods import Method
from numerics.proofs.sites import Outcome, Path, Site, attempt
from numerics.solvers.cells.curved import curved_root, short_bound
from numerics.solvers.cells.splitting import middle
from numerics.solvers.coordinates import Precision
from numerics.solvers.exact_unknowns import exact_unknowns, system_of
from numerics.solvers.locate import locate_root
from numerics.solvers.point import PointSolver, model_on
from numerics.solvers.system import System
from numerics.support.time_limit import OutOfTime, Unsettled

# Newton steps from a larger cell's prediction, and from any other start.
_WARM_STEPS = 8
_COLD_STEPS = 40
_LEAST_ORDER = 2
_HIGHER_ORDERS = ((20, 10), (70, 7))
"""When the checker's Taylor expansion goes to order 3, and to order 4.

Each pair has the number of cells after which that order repays its compilation, and the most variables (parameters with
ranges, plus unknowns) for which it is used.
"""
_MOST_CURVED_BITS = 64
"""Taylor models are in float64, so they are of no use on a cell that has needed a higher precision than this."""
_ROOM = 2.2
"""A radius is proposed this many times as large as it seems to need."""
_MOST_STRAY = 0.04
"""A relative radius beyond which the test is hopeless, so that the cell had better be halved."""
_WORTH_RETRYING = 1.3
"""The factor by which a radius must grow to be worth a second test."""


@dataclass(frozen=True)
class Memory:
    """What a larger cell found of a root.

    Attributes:
        centre: The root at the middle of that cell.
        place: That cell, in balls.
        axes: The indices of the parameters that have ranges.
        enclosure: The checker's result there, which has the root's slopes in those parameters.
    """

    centre: Balls
    place: Place | None = None
    axes: tuple[int, ...] = ()
    enclosure: Enclosure | None = None

    def predict(self, place: Place) -> list[arb]:
        """The root at the middle of another cell, along the tangent if that is known."""
        if self.place is None or self.enclosure is None:
            return list(self.centre)
        offsets = [place.centre[axis] - self.place.centre[axis] for axis in self.axes]
        return [ball.mid() for ball in self.enclosure.predict(self.centre, offsets)]


@dataclass
class Guesser:
    """The source of roots for the checker on one cell. Calling it with a `Site` gives a `Root`, or None.

    A site is one system of equations on the cell: the model's own, or that of a phase boundary, such as the threshold
    of separability. `attempt(site, root)` runs the checker's test.

    Attributes:
        model: The model as derived, which knows how to find roots afresh. With None, only memories are used.
        inherited: The memories of larger cells. A root's `Path` is () for the model, or names a boundary.
        bits: The working precision.
        may_search: Whether to look, with no memory, for a root of a *crossing*: a form of the equations that stays
            smooth across a phase boundary.
        cells_tried: How long the search has run, which decides the Taylor order.
        exactly: Whether the fixed parameters, and any unknowns that seem to be simple fractions, are put in exactly.
            An interval round an unknown can never show that it equals 0, for example.
        memories: What this cell leaves to its halves.
        outcomes: What the checker made of each root.
        failure: Why a fresh search found no root, or "".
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
        if site in self._done:
            return self._done[site]
        with working_precision(self.bits):
            root = self._root(site)
        self._done[site] = root
        outcome = None if root is None else attempt(site, root)
        if outcome is not None:
            self.outcomes[site.path] = outcome
        return root

    def _root(self, site: Site) -> Root | None:
        """A proposal for one site, which is also kept in `memories`."""
        exact: dict[Term, Term] | None = {} if self.exactly else None
        prepared = site.prepare(exact)
        # The `encloser` is the compiled F. Its `size` counts the unknowns, and its `axes` are the parameters that vary.
        if prepared is None or not prepared.encloser.size:
            return self._curved(site, []) or Root((), (), _LEAST_ORDER, self.bits, exact)
        encloser = prepared.encloser
        place = site.place()
        memory = self.inherited.get(site.path)
        whole_centre = None
        if memory is not None:
            whole_centre = _polish(encloser, place, memory.predict(place), _WARM_STEPS)
        if not whole_centre:
            whole_centre = self._afresh(site, encloser, place)
        if whole_centre is None:
            return None
        centre = whole_centre
        found = self._exact(site, centre) if self.exactly else None
        if found is not None:
            exact, centre = found
        order = self._taylor_order(len(encloser.axes), len(centre), encloser.dimension)
        linear = Root(centre, _first_radius(memory, place, centre), order, self.bits, exact)
        root = self._curved(site, centre) or _with_fitted_radius(site, linear)
        outcome = attempt(site, root)
        if outcome is None:
            return None
        enclosure = replace(outcome.enclosure, forms=(), curve=None)  # those are large, and a memory needs neither
        if exact:  # the enclosure lacks the exact unknowns, so it cannot predict them
            self.memories[site.path] = Memory(whole_centre)
        else:
            self.memories[site.path] = Memory(centre, place, encloser.axes, enclosure)
        return root

    def _curved(self, site: Site, centre: Balls) -> Root | None:
        """A proposal for the test with Taylor models; None where the linear prediction is likely to do better."""
        if self.exactly or self.bits > _MOST_CURVED_BITS:
            return None
        memory = self.inherited.get(site.path)
        return curved_root(site, centre, self.bits, None if memory is None else memory.enclosure)

    def _taylor_order(self, ranges: int, unknowns: int, dimension: int) -> int:
        order = _LEAST_ORDER
        if dimension > 1:  # with nested integrals, order 3 repays its cost at once, and order 4 never does
            return order + (ranges > 0)
        for cells, most_variables in _HIGHER_ORDERS:
            if ranges and self.cells_tried > cells and ranges + unknowns <= most_variables:
                order += 1
        return order

    def _point(self, site: Site) -> dict[str, Expr]:
        """The parameters near the middle of the cell."""
        parameters = zip(site.model.parameters, site.ends, strict=True)
        return {p.name: to_sympy(middle(*ends, p.integer, geometric=False)) for p, ends in parameters}

    def _exact(self, site: Site, centre: Balls) -> tuple[dict[Term, Term], list[arb]] | None:
        """The unknowns that the checker accepts as plain fractions, and the centre of the others; or None."""
        equations = site.equations()
        if self.model is None or equations is None or site.crossing is not None or len(centre) != len(equations.sought):
            return None
        system = system_of(model_on(self.model, site), equations)
        found = exact_unknowns(site, system, list(self._point(site).values()), centre)
        return None if found is None else (found.values, list(found.rest))

    def _afresh(self, site: Site, encloser: Encloser, place: Place) -> list[arb] | None:
        """The root at the cell's middle, found with no memory; None if the search fails or the phase has no root."""
        equations = site.equations()
        if self.model is None or equations is None:
            return None
        if site.crossing is not None:
            return self._of_slices(site, encloser, place) if self.may_search else None
        model = model_on(self.model, site)
        point = self._point(site)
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

    def _of_slices(self, site: Site, encloser: Encloser, place: Place) -> list[arb] | None:
        """The root of a crossing, by Newton's method from the coordinates 0, or else from many starts."""
        assert self.model is not None
        centre = _polish(encloser, place, [], _COLD_STEPS)
        if centre is not None or encloser.dimension:
            return centre
        try:
            start, _ = locate_root(
                _slice_system(model_on(self.model, site), site), list(self._point(site).values()), None
            )
        except OutOfTime:
            raise
        except Unsettled:
            return None
        return _polish(encloser, place, start, _COLD_STEPS)


def _slice_system(model: Model, site: Site) -> System:
    """The numerical solver's system for the slices that a site's path names."""
    (crossing,) = (each for n, each in enumerate(model.crossings) if f"slices {n}" in site.path)
    return _system_of_crossing(crossing)


@lru_cache(maxsize=16)
def _system_of_crossing(crossing: Crossing) -> System:
    """The `far` equations with no remainders. With the scope of a local root, the solver tries random starts."""
    plain = with_values(crossing.far, dict.fromkeys(crossing.fractions, S.Zero))
    return System(replace(plain, scope=Scope.LOCAL_ROOT), Precision.ANY)


def first_settled(judge: Judge, cell: Cell, methods: Iterable[Method], guesser: Guesser) -> Finding:
    """The finding of the first method of proof that settles the cell; or else the first finding, for its advice.

    The `judge` is the checker, and a finding says whether the claim holds on the cell, fails there or is undecided.
    """
    findings = []
    for method in methods:
        findings.append(judge.judge(cell, method, guesser.bits, guesser))
        if findings[-1].holds is not None:
            return findings[-1]
    return findings[0] if findings else judge.judge(cell, "", guesser.bits, guesser)


def _with_fitted_radius(site: Site, root: Root) -> Root:
    """The root with a radius that the checker has tested. A failed test may be retried once."""
    # No radius is below the square root of the rounding unit, so that rounding alone cannot fail the test.
    floor = [(arb(2) ** (-ctx.prec // 2) * (1 + abs(x))).mid() for x in root.centre]
    radius = root.radius
    for _ in range(2):
        root = replace(root, radius=[short_bound(max(r, least)) for r, least in zip(radius, floor, strict=True)])
        outcome = attempt(site, root)
        if outcome is None:
            break
        enclosure = outcome.enclosure
        radius = [_ROOM * needed for needed in enclosure.needed]
        is_modest = all(r < _MOST_STRAY * (1 + abs(x)) for r, x in zip(radius, root.centre, strict=False))
        is_no_wider = all(r < _WORTH_RETRYING * had for r, had in zip(radius, root.radius, strict=False))
        # `values` is None if the test failed. It is retried only with a radius that is clearly wider, and still small.
        if enclosure.values is not None or not is_modest or is_no_wider:
            break
    return root


def _first_radius(memory: Memory | None, place: Place, centre: Balls) -> list[arb]:
    """The radius to try first: half of the larger cell's, since a root strays less on a smaller cell."""
    needed: Balls = ()
    if memory is not None and memory.enclosure is not None and place.offsets:
        needed = memory.enclosure.needed
    if len(needed) != len(centre) or not all(ball.is_finite() for ball in needed):
        return [arb(0)] * len(centre)
    return [min(_ROOM * n / 2, _MOST_STRAY * (1 + abs(x)) / 2, key=float) for n, x in zip(needed, centre, strict=True)]


def _polish(encloser: Encloser, place: Place, start: Balls, steps: int) -> list[arb] | None:
    """The root at the cell's middle by Newton's method, to an error far below the cell's width squared; or None.

    For a claim about a derivative, the first `base_size` unknowns are followed by their derivatives. The equations are
    linear in the derivatives, so those start at 0 and do not affect the damping.
    """
    width_bits = max((magnitude_bits(offset) for offset in place.offsets), default=-math.inf)
    # Stop at a step below 2^enough, which leaves an error of about its square. That is 2⁻¹⁰ of the cell's width, but no
    # less than 2⁸ times the square root of the rounding unit.
    enough = max(min(width_bits, 0) - 10, 8 - ctx.prec / 2)
    centre = [*start, *[arb(0)] * encloser.size][: encloser.size]
    for _ in range(steps):
        rows = encloser.linearize(place, centre)
        residuals = arb_mat(encloser.size, 1, [row[0] for row in rows[: encloser.size]])
        step = (encloser.inverse(rows) * residuals).entries()
        if not all(ball.is_finite() for ball in step):
            return None
        sizes = [abs(ball.mid()) / (1 + abs(x)) for ball, x in zip(step, centre, strict=True)]
        largest = max(map(float, sizes[: encloser.base_size]))
        # The step is damped so that no unknown x moves by more than (1 + |x|)/2.
        centre = [(x - ball / max(1.0, 2 * largest)).mid() for x, ball in zip(centre, step, strict=True)]
        if all(magnitude_bits(size) < enough or ball.contains(0) for size, ball in zip(sizes, step, strict=True)):
            return centre
    return None
