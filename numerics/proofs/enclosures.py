"""Enclosing a root, and formulas in it, for every parameter value in a cell.

Write Δ for the parameters' offsets and y for the root's offset from its linear prediction, and let G(y, Δ) be the
residuals. With Y near the inverse Jacobian, Krawczyk's set is

    K = -Y G(0, Δ) + (I - Y ∂G/∂y) y.

G(0, Δ) and ∂G/∂y are enclosed by Taylor's formula, with the highest derivatives of G (of order 2 to 4) taken over the
whole box, and all multiplied by Y before they meet the offsets. If K is inside the box of y, then for each Δ the box
holds exactly one root, and the Jacobian there is invertible. A formula g equals g - λG at the root for any λ; the λ
that removes its slope in y leaves a Taylor form whose excess is of the second order in the cell's width.
"""

import math
import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache, partial, reduce
from itertools import chain

from flint import arb, arb_mat, ctx

from derive.terms.balls import truncated_moment
from derive.terms.precision import working_precision
from derive.terms.term import Term
from numerics.compiler.emission import Program, compile_graph
from numerics.compiler.graph import Graph, Node
from numerics.proofs.cells import Place
from numerics.proofs.equations import Equations
from numerics.proofs.krawczyk import Balls, approximate_inverse, enclose_root, krawczyk_image
from numerics.proofs.offset_graph import Index, OffsetGraph, Terms, indices_up_to
from numerics.proofs.stored import Crossing
from numerics.quadrature.proved import PROVED

ORDERS = (1, 2, 3, 4)

_INFLATIONS = 5


@dataclass(frozen=True, eq=False)
class Root:
    """Exact numbers near the root at a cell's centre, how far it may stray, Taylor's order and the precision.

    Order 1 is the plain Krawczyk test, for a point. `exact` has the values of any unknowns that are known exactly.
    """

    centre: Balls
    radius: Balls
    order: int
    bits: int
    exact: Mapping[Term, Term] | None = None


@dataclass(frozen=True)
class Enclosure:
    """If `values` is not None, they enclose the formulas and checks, and `box` holds one root for each point.

    The rest is advice for a search: the formulas at the centre, balls that show the rounding, the radius that seems
    needed, and the Taylor forms of the formulas, or of the residuals if those failed.
    """

    slopes: list[list[arb]]
    at_centre: Balls
    noise: Balls
    values: Balls | None = None
    box: Balls = ()
    needed: Balls = ()
    forms: Sequence[Balls] = ()

    def predict(self, centre: Balls, offsets: Balls) -> list[arb]:
        moves = (sum(slope * offset for slope, offset in zip(row, offsets, strict=True)) for row in self.slopes)
        return [middle + move for middle, move in zip(centre, moves, strict=True)]


def _symmetric(radii: Balls) -> list[arb]:
    return [arb(0, radius.abs_upper()) for radius in radii]


def _column(balls: Balls) -> arb_mat:
    return arb_mat(len(balls), 1, list(balls))


def _finite(balls: Balls) -> bool:
    return all(map(arb.is_finite, balls))


def _rows(results: Balls, count: int) -> list[Balls]:
    width = len(results) // max(count, 1)
    return [results[i * width : (i + 1) * width] for i in range(count)]


@lru_cache(maxsize=64)
def _monomials(axes: int, size: int, order: int, for_krawczyk: bool) -> Program:
    """Those of a Taylor form, each over its factorials, from the offsets."""
    graph = Graph()
    offsets = [graph.input() for _ in range(axes + size)]

    def monomial(index: Index) -> Node:
        # In (∂G/∂y) y a term counts once for each factor of y, and the two y are independent: no squares there.
        in_root = sum(offset >= axes for offset in index) * for_krawczyk
        weight = graph.number(Fraction(max(in_root, 1), math.prod(map(math.factorial, Counter(index).values()))))
        times = partial(graph.apply, "multiply") if in_root else graph.multiply
        return graph.multiply(reduce(times, [offsets[offset] for offset in index]) if index else graph.one, weight)

    return compile_graph(graph, offsets, list(map(monomial, indices_up_to(order, axes + size))), PROVED)


class Encloser:
    """For a `Crossing`, each fading tail is a ball that holds it on the whole box. Brouwer's theorem then still gives
    a root in K, though not that it is the only one."""

    primitives = PROVED

    def __init__(
        self, equations: Equations, formulas: Terms, checks: Terms, axes: Sequence[int], crossing: Crossing | None
    ) -> None:
        self._fading = () if crossing is None else crossing.fading
        self.terms, self.axes, self._axes = [*formulas, *checks], tuple(axes), len(axes)
        tails = [name for name, *_ in self._fading]
        self._graph = OffsetGraph(equations, formulas, checks, axes, self.primitives, tails)
        if crossing is not None:
            distances = [crossing.norm, *(equations.simplify(distance) for *_, distance in self._fading)]
            self._distances = OffsetGraph(equations, [], distances, axes, self.primitives, tails)
        self.size, self.base_size, self.dimension = self._graph.size, len(equations.sought), self._graph.dimension
        self._all, self._no_slopes = range(self.size + len(formulas)), [arb(0)] * (self.size * self._axes)

    def _arguments(self, place: Place, tails: Balls, centre: Balls) -> list[arb]:
        return [*place.centre, *tails, *(ball.mid() for ball in self._graph.switches(*place.centre)), *centre]

    def _on(self, place: Place, box: Balls, degrees: tuple[int, ...], rows: range, checks: bool = False) -> Balls:
        """Over a box of coordinates, with the parameters over the place if it has offsets."""
        given = self._arguments(place, [arb(0)] * len(self._fading), box)
        offsets = place.offsets or [arb(0)] * self._axes
        program = self._graph.program(degrees, rows, checks)
        return program(*given, *self._no_slopes, *offsets, *[arb(0)] * self.size)

    def linearize(self, place: Place, centre: Balls) -> list[Balls]:
        """At the centre, each residual's and formula's value, then its slopes in the axes and the unknowns."""
        return _rows(self._on(Place(place.centre, ()), centre, (0, 1), self._all), len(self._all))

    def unique_root(self, place: Place, guess: Balls) -> tuple[Balls, Balls] | None:
        residuals = partial(self._on, place, degrees=(0,), rows=range(self.size))
        return enclose_root(residuals, partial(self._with_jacobian, place), guess)

    def _with_jacobian(self, place: Place, box: Balls) -> tuple[Balls, arb_mat]:
        rows = _rows(self._on(place, box, (0, 1), range(self.size)), self.size)
        return [row[0] for row in rows], arb_mat([row[1 + self._axes :] for row in rows])

    def _enclose_plainly(self, place: Place, root: Root) -> Enclosure:
        guess = [middle + side for middle, side in zip(root.centre, _symmetric(root.radius), strict=True)]
        flat = Enclosure([[arb(0)] * self._axes] * self.size, [], [])
        if self._fading or (found := self.unique_root(place, guess)) is None:
            return flat
        values = self._on(place, found[1], (0,), self._all[self.size :], checks=True)
        # It has no box round a prediction, and so cannot be joined to a neighbour's root.
        return replace(flat, at_centre=values, values=values, box=[arb.nan()] * self.size)

    def inverse(self, rows: list[Balls]) -> arb_mat:
        jacobian = [row[1 + self._axes :] for row in rows[: self.size]]
        return approximate_inverse(arb_mat(jacobian)) if self.size else arb_mat(0, 0)

    def _tails(self, place: Place, centre: Balls, over_cell: Balls) -> list[arb]:
        """A tail is 0 for a norm that is not positive, and grows with the norm over the distance."""
        given = self._arguments(place, [arb(0)] * len(self._fading), centre)
        norm, *distances = self._distances.program((0,), range(0), with_checks=True)(*given, *over_cell)
        tails = []
        for (_, order, _), distance in zip(self._fading, distances, strict=True):
            if not (distance > 0 and norm.is_finite()):
                return [arb.nan()] * len(self._fading)
            most = arb(0) if norm <= 0 else truncated_moment(order, -distance.lower() / norm.upper())
            tails.append(most.union(arb(0)))
        return tails

    def enclose(self, place: Place, root: Root) -> Enclosure:
        if root.order == 1:
            return self._enclose_plainly(place, root)
        size, axes = self.size, self._axes
        rows = self.linearize(place, root.centre)
        inverse = self.inverse(rows)
        slopes = (-inverse * arb_mat(size, axes, [x for row in rows[:size] for x in row[1 : 1 + axes]])).mid()
        steps = (inverse * _column([row[0] for row in rows[:size]])).entries()
        at_centre = [row[0] for row in rows[size:]]
        advice = Enclosure(slopes.tolist(), at_centre, [*map(operator.add, steps, root.centre), *at_centre])
        if not _finite([*inverse.entries(), *slopes.entries(), *root.centre]):
            return advice
        over_cell = [*slopes.entries(), *place.offsets, *_symmetric(root.radius)]
        tails = self._tails(place, root.centre, over_cell) if self._fading else []
        if not _finite(tails):
            return advice
        given, zeros = self._arguments(place, tails, root.centre), [arb(0)] * (axes + size)
        program = self._graph.program(tuple(range(root.order)), self._all)
        lower = _rows(program(*given, *slopes.entries(), *zeros), len(rows))
        # Wide balls have few digits to keep, and an integral costs much less with fewer.
        with working_precision(ctx.prec // 2 if self.dimension and axes else ctx.prec):
            results = self._graph.program((0, root.order), self._all, with_checks=True)(*given, *over_cell)
        split = len(results) - (len(self.terms) + size - len(rows))
        highest = _rows(results[:split], len(rows))
        if not all(_finite(row) for row in (*lower[:size], *highest[:size])):
            return advice
        # One row of Taylor coefficients for each function.
        forms = [[*at_centre, *over[1:]] for at_centre, over in zip(lower, highest, strict=True)]
        scaled = inverse * arb_mat(size, math.comb(axes + size + root.order, root.order), [*chain(*forms[:size])])
        box, image = self._krawczyk(scaled, place, root)
        advice = replace(advice, needed=[ball.abs_upper() for ball in image])
        if box is None:
            return replace(advice, forms=scaled.tolist())
        monomials = _column(_monomials(axes, size, root.order, for_krawczyk=False)(*place.offsets, *image))
        values, kept = [], []
        for form, over in zip(forms[size:], highest[size:], strict=True):
            reduced = arb_mat([form]) - arb_mat(1, size, form[1 + axes : 1 + axes + size]).mid() * scaled
            taylor, plain = (reduced * monomials)[0, 0], over[0]
            values.append(taylor.intersection(plain) if _finite((taylor, plain)) else plain)
            kept.append(reduced.entries())
        return replace(advice, values=[*values, *results[split:]], box=box, forms=kept)

    def _krawczyk(self, scaled: arb_mat, place: Place, root: Root) -> tuple[Balls | None, Balls]:
        """A box within the root's radius that holds its image, and that image; or None and the prediction's image."""
        shifted, monomials = arb_mat(scaled), _monomials(self._axes, self.size, root.order, for_krawczyk=True)
        for i in range(self.size):
            shifted[i, 1 + self._axes + i] -= 1

        def image_of(box: Balls) -> Balls:
            return list((-(shifted * _column(monomials(*place.offsets, *box)))).entries())

        image = first = image_of([arb(0)] * self.size)
        limits = _symmetric(root.radius)
        for _ in range(_INFLATIONS):
            if not all(ball.is_finite() and limit.contains(ball) for ball, limit in zip(image, limits, strict=True)):
                break
            wider = _symmetric([1.2 * x.abs_upper() + top.rad() / 2**20 for x, top in zip(image, limits, strict=True)])
            box = [side if limit.contains(side) else limit for side, limit in zip(wider, limits, strict=True)]
            image = image_of(box)
            if _finite(image) and all(side.contains_interior(ball) for side, ball in zip(box, image, strict=True)):
                return box, image
        return None, first

    def contract(self, place: Place, box: Balls) -> list[arb]:
        """At a single point, a smaller box that holds any root that the given one holds."""
        centre = [ball.mid() for ball in box]
        image = krawczyk_image(centre, self._with_jacobian(place, centre)[0], box, self._with_jacobian(place, box)[1])
        return [a.intersection(b) if a.is_finite() and a.overlaps(b) else b for a, b in zip(image, box, strict=True)]
