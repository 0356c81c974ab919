"""Proves that a model's equations have a root for every parameter value in a cell, and bounds formulas in that root.

This is the numerical core of a proof. A cell is a box of parameter values, and its *axes* are the parameters that have
a range. A search proposes an approximate `Root`, and `sites` hands it to an `Encloser`. The result has a ball (an
interval of Arb's) for each formula, which contains the formula's value at every point of the cell.

Write the equations as F(x, θ) = 0, for the unknowns x and the parameters θ. The components of F are the *residuals*.
Let θ0 be the cell's centre (`place.centre`), c the proposed root there (`root.centre`), and Y an approximate inverse of
∂F/∂x (`inverse`). The root moves with θ at about the rate S = -Y ∂F/∂θ (`slopes`), so the variables are changed to

    G(y, Δ) = F(c + SΔ + y, θ0 + Δ)

Here Δ (`place.offsets`) is the parameters' offset from the centre, and y is the root's offset from its linear
prediction c + SΔ. For a `box` of values of y, Krawczyk's set (`image`) is

    K = -Y G(0, Δ) + (I - Y ∂G/∂y) y

If K is in the interior of that box, then for each Δ the box contains exactly one root, and the Jacobian there is
invertible.

G(0, Δ) and ∂G/∂y are bounded by Taylor's formula of order 2 to 4. A function's *Taylor form* is the list of its
derivatives in (Δ, y): the lower ones at the centre, and the highest enclosed over the whole cell and box. The forms of
G are multiplied by Y (`scaled`) before any interval of offsets is put in, so that terms cancel while they are narrow.

A formula g in the root is bounded through g - λG, which equals g at the root for any λ. With λ = (∂g/∂y) Y it has no
slope in y, so its bounds exceed its true range only by a term of the second order in the cell's width.

That test works at any precision, and with integrals. On a wide cell without integrals a search proposes a root that
`is_curved` instead. It is predicted by a polynomial, and tested by `tubes`, whose cells can be far larger.
"""

import math
import operator
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property, lru_cache, partial, reduce
from itertools import chain
from typing import Any, NamedTuple

from flint import arb, arb_mat, ctx

from derive.terms.balls import truncated_moment
from derive.terms.precision import working_precision
from derive.terms.term import Term
from numerics.compiler.emission import Program, compile_graph
from numerics.compiler.graph import Graph, Node
from numerics.proofs.cells import Place
from numerics.proofs.equations import Equations
from numerics.proofs.krawczyk import Balls, approximate_inverse, enclose_root
from numerics.proofs.offset_graph import Index, OffsetGraph, Terms, indices_up_to
from numerics.proofs.predictions import start_from
from numerics.proofs.stored import Crossing
from numerics.proofs.tubes import Curve, TubeTest
from numerics.quadrature.proved import PROVED

ORDERS = (1, 2, 3, 4)
"""The orders of a root that is not curved."""

_INFLATIONS = 5
"""The most times that the box of y is widened in the attempt to make it contain K. This only limits the effort."""
_NEWTON_STEPS = 6
"""The most steps by which a guess is moved to a root nearby. This too only limits the effort."""


@dataclass(frozen=True, eq=False)
class Root:
    """A search's proposal for the root on one cell. A bad proposal can only make the test fail."""

    centre: Balls
    """Exact numbers close to the root at the cell's centre, in the unconstrained coordinates of `offset_graph`."""
    radius: Balls
    """How far the root may stray from its prediction."""
    order: int
    """The order of Taylor's formula. Order 1 is the plain Krawczyk test, for a point."""
    bits: int
    """The working precision."""
    exact: Mapping[Term, Term] | None = None
    """The values of any unknowns that are known exactly."""
    is_curved: bool = False
    """Whether the prediction is a polynomial, to be tested with Taylor models. Otherwise it is linear."""


@dataclass(frozen=True)
class Enclosure:
    """What the test shows on one cell. Only `values` and `box` are proved; the other fields advise a search."""

    slopes: list[list[arb]]
    """The root's linear prediction: a row for each unknown, and a column for each parameter that has a range."""
    at_centre: Balls
    """The formulas at the cell's centre."""
    noise: Balls
    """Balls whose widths show the rounding."""
    values: Balls | None = None
    """Enclosures of the formulas and then of the checks, or None if the test failed."""
    box: Balls = ()
    """At each point of the cell, exactly one root is within this of the prediction."""
    needed: Balls = ()
    """The radius that the root seems to need."""
    tolerated: Balls = ()
    """For a root that is curved, the largest radius with which the test might pass on a similar cell."""
    forms: Sequence[Any] = ()
    """The Taylor forms or Taylor models of the formulas, or of the residuals if the test failed."""
    curve: Curve | None = None
    """The prediction of a root that is curved."""

    def predict(self, centre: Balls, offsets: Balls) -> list[arb]:
        """The root's linear prediction at some offsets of the parameters."""
        moves = (sum(slope * offset for slope, offset in zip(row, offsets, strict=True)) for row in self.slopes)
        return [middle + move for middle, move in zip(centre, moves, strict=True)]


class _Expansion(NamedTuple):
    """The residuals and then the formulas on a cell, by Taylor's formula."""

    forms: list[Balls]
    """Each function's coefficients: those of the lower orders at the centre, and the highest over the whole cell."""
    plain: Balls
    """Each function evaluated on the whole cell at once."""
    checks: Balls
    """Each check evaluated on the whole cell."""


def _symmetric(radii: Balls) -> list[arb]:
    """A ball round 0 for each radius."""
    return [arb(0, radius.abs_upper()) for radius in radii]


def _column(balls: Balls) -> arb_mat:
    return arb_mat(len(balls), 1, list(balls))


def _finite(balls: Balls) -> bool:
    return all(map(arb.is_finite, balls))


def _tighter(taylor: arb, plain: arb) -> arb:
    """One enclosure from two. A plain one that is no wider is kept as it is, since it may be exact."""
    if not taylor.is_finite() or taylor.contains(plain):
        return plain
    return taylor.intersection(plain) if plain.is_finite() else taylor


def _rows(results: Balls, count: int) -> list[Balls]:
    """A program's flat list of results, cut into `count` equal rows."""
    width = len(results) // max(count, 1)
    return [results[i * width : (i + 1) * width] for i in range(count)]


@lru_cache(maxsize=64)
def _monomials(axes: int, size: int, order: int, for_krawczyk: bool) -> Program:
    """A program that gives the monomials in (Δ, y) which multiply a Taylor form's entries, each over its factorials.

    The form's dot product with them is Taylor's formula for G(y, Δ). With `for_krawczyk` it is G(0, Δ) + (∂G/∂y) y
    instead. `axes` and `size` are the lengths of Δ and y.
    """
    graph = Graph()
    offsets = [graph.input() for _ in range(axes + size)]

    def monomial(index: Index) -> Node:
        # In (∂G/∂y) y a term counts once for each factor of y, and the two y are independent: no squares there.
        factors_of_y = sum(offset >= axes for offset in index) if for_krawczyk else 0
        factorials = math.prod(map(math.factorial, Counter(index).values()))
        weight = graph.number(Fraction(max(factors_of_y, 1), factorials))
        times = partial(graph.apply, "multiply") if factors_of_y else graph.multiply
        product = reduce(times, [offsets[offset] for offset in index]) if index else graph.one
        return graph.multiply(product, weight)

    return compile_graph(graph, offsets, list(map(monomial, indices_up_to(order, axes + size))), PROVED)


class Encloser:
    """Encloses the root of one system, and some formulas in it, on any cell whose ranges are along the `axes`.

    The `formulas` are bounded tightly, by Taylor forms. The `checks`, such as a denominator that must not be 0, are
    only evaluated on the whole cell at once, which gives wider bounds.

    A `Crossing` is a system that stays smooth across a phase boundary where the weights' norm reaches 0. Its *fading
    tails* are the moments E max(Z - distance/norm, 0)^k of a standard normal Z, which vanish there. They have no useful
    Taylor series, so each is replaced by a ball that contains it on the whole box. Brouwer's theorem then still gives a
    root in K, but not that it is the only one.
    """

    primitives = PROVED

    def __init__(
        self, equations: Equations, formulas: Terms, checks: Terms, axes: Sequence[int], crossing: Crossing | None
    ) -> None:
        self._fading = () if crossing is None else crossing.fading
        self.formulas = formulas
        self.terms = [*formulas, *checks]
        self.axes = tuple(axes)
        self._axes = len(axes)
        tails = [tail.symbol for tail in self._fading]
        self._graph = OffsetGraph(equations, formulas, checks, axes, self.primitives, tails)
        if crossing is not None:
            distances = [crossing.norm, *(equations.simplify(tail.distance) for tail in self._fading)]
            self._distances = OffsetGraph(equations, [], distances, axes, self.primitives, tails)
        self._system = (equations, formulas, checks)
        self.base_size = len(equations.sought)
        self.size = self._graph.size  # with the unknowns' derivatives, if a formula has any
        self.dimension = self._graph.dimension
        self._all = range(self.size + len(formulas))  # the residuals, and then the formulas
        self._no_slopes = [arb(0)] * (self.size * self._axes)

    @cached_property
    def tubes(self) -> TubeTest | None:
        """The test for a root that is curved, if it applies to this system."""
        if self.dimension or self._fading or not self.axes:
            return None
        return TubeTest(*self._system, self.axes)

    def _arguments(self, place: Place, tails: Balls, centre: Balls) -> list[arb]:
        """A program's first arguments: the parameters, the tails, the switches (see `offset_graph`) and c."""
        return [*place.centre, *tails, *(ball.mid() for ball in self._graph.switches(*place.centre)), *centre]

    def _on(self, place: Place, box: Balls, degrees: tuple[int, ...], rows: range, checks: bool = False) -> Balls:
        """Enclose the derivatives of some `degrees` of the functions numbered `rows`, over a box of x and the cell."""
        given = self._arguments(place, [arb(0)] * len(self._fading), box)
        offsets = place.offsets or [arb(0)] * self._axes
        program = self._graph.program(degrees, rows, checks)
        return program(*given, *self._no_slopes, *offsets, *[arb(0)] * self.size)

    def linearize(self, place: Place, centre: Balls) -> list[Balls]:
        """At the centre, each residual's and formula's value, then its slopes in the axes and the unknowns."""
        return _rows(self._on(Place(place.centre, ()), centre, (0, 1), self._all), len(self._all))

    def unique_root(self, place: Place, guess: Balls) -> tuple[Balls, Balls] | None:
        """The plain Krawczyk test near a guess: a box with exactly one root and a smaller box round it, or None."""
        residuals = partial(self._on, place, degrees=(0,), rows=range(self.size))
        return enclose_root(residuals, partial(self._with_jacobian, place), guess, is_costly=self.dimension > 1)

    def _with_jacobian(self, place: Place, box: Balls) -> tuple[Balls, arb_mat]:
        """Enclosures of the residuals and of their Jacobian in the unknowns, over a box."""
        rows = _rows(self._on(place, box, (0, 1), range(self.size)), self.size)
        return [row[0] for row in rows], arb_mat([row[1 + self._axes :] for row in rows])

    def _enclose_plainly(self, place: Place, root: Root) -> Enclosure:
        """The test of order 1, which uses no prediction and no Taylor form."""
        guess = [middle + side for middle, side in zip(root.centre, _symmetric(root.radius), strict=True)]
        flat = Enclosure([[arb(0)] * self._axes] * self.size, [], [])
        if self._fading or (found := self.unique_root(place, guess)) is None:
            return flat
        _, round_the_root = found
        values = self._on(place, round_the_root, (0,), self._all[self.size :], checks=True)
        # This enclosure has no box round a prediction, and so cannot be joined to a neighbour's root.
        return replace(flat, at_centre=values, values=values, box=[arb.nan()] * self.size)

    def inverse(self, rows: list[Balls]) -> arb_mat:
        """Y, from the rows that `linearize` gives."""
        jacobian = [row[1 + self._axes :] for row in rows[: self.size]]
        return approximate_inverse(arb_mat(jacobian)) if self.size else arb_mat(0, 0)

    def _tails(self, place: Place, centre: Balls, over_cell: Balls) -> list[arb]:
        """Each fading tail on the whole cell. It is 0 unless the norm is positive, and grows with norm/distance."""
        given = self._arguments(place, [arb(0)] * len(self._fading), centre)
        norm, *distances = self._distances.program((0,), range(0), with_checks=True)(*given, *over_cell)
        tails = []
        for tail, distance in zip(self._fading, distances, strict=True):
            if not (distance > 0 and norm.is_finite()):
                return [arb.nan()] * len(self._fading)
            if tail.order is None:
                most = arb(1)
            else:
                most = arb(0) if norm <= 0 else truncated_moment(tail.order, -distance.lower() / norm.upper())
            tails.append(most.union(arb(0)))
        return tails

    def enclose(self, place: Place, root: Root) -> Enclosure:
        """Test a proposed root by the method in this module's opening. The result has `values` only if it passes."""
        if root.order == 1 and not root.is_curved:
            return self._enclose_plainly(place, root)
        rows = self.linearize(place, root.centre)
        inverse = self.inverse(rows)
        slopes = self._prediction(rows, inverse)
        advice = self._first_advice(rows, inverse, slopes, root)
        if not _finite([*inverse.entries(), *slopes.entries(), *root.centre]):
            return advice
        if root.is_curved:
            return self._enclose_in_a_tube(place, root, advice)
        expansion = self._expansion(place, root, slopes)
        if expansion is None:
            return advice
        coefficients = math.comb(self._axes + self.size + root.order, root.order)
        scaled = inverse * arb_mat(self.size, coefficients, [*chain(*expansion.forms[: self.size])])
        box, image = self._krawczyk(scaled, place, root)
        advice = replace(advice, needed=[ball.abs_upper() for ball in image])
        if box is None:
            return replace(advice, forms=scaled.tolist())
        monomials = _monomials(self._axes, self.size, root.order, for_krawczyk=False)(*place.offsets, *image)
        values, forms = self._formulas_at_the_root(expansion, scaled, _column(monomials))
        return replace(advice, values=[*values, *expansion.checks], box=box, forms=forms)

    def _enclose_in_a_tube(self, place: Place, root: Root, advice: Enclosure) -> Enclosure:
        """The test of `tubes`. Where a formula has no Taylor model, as on a kink, plain balls still bound it."""
        if self.tubes is None or not self.tubes.admits(root.order):
            return advice
        axes = self.tubes.axes(place)
        middle = list(place.centre)
        for k, axis in zip(self.axes, axes, strict=True):
            middle[k] = axis.value(arb(0)).mid()
        # The switches keep their values at the cell's centre, so the root at the axes' middle is in the same frame.
        offsets = [(middle[k] - place.centre[k]).mid() for k in self.axes]
        centre, inverse = self._newton(Place(place.centre, offsets), advice.predict(root.centre, offsets), bits=24)
        given = self._arguments(place, [], [])
        tube = self.tubes.test(given, axes, start_from(centre, inverse, root.radius), root.order)
        advice = replace(advice, needed=tube.needed, tolerated=tube.tolerated, curve=tube.curve)
        if tube.values is None:
            return replace(advice, forms=tube.residuals)
        plain = self._on(place, tube.unknowns, (0,), self._all[self.size :], checks=True)
        balls = (value if isinstance(value, arb) else value.ball() for value in tube.values)
        return replace(advice, values=list(map(_tighter, balls, plain)), box=tube.box, forms=tube.values)

    def _newton(self, point: Place, guess: Balls, bits: int) -> tuple[Balls, arb_mat]:
        """A guess at a root, moved until a step has so many bits, and Y there. Neither is proved."""
        centre = [ball.mid() for ball in guess]
        inverse = arb_mat(0, 0)
        for _ in range(_NEWTON_STEPS if centre else 0):
            residuals, jacobian = self._with_jacobian(point, centre)
            inverse = approximate_inverse(jacobian)
            steps = (inverse * _column(residuals)).mid().entries()
            centre = [(x - step).mid() for x, step in zip(centre, steps, strict=True)]
            if all(abs(step) < arb(2) ** -bits * (1 + abs(x)) for x, step in zip(centre, steps, strict=True)):
                break
        return centre, inverse

    def _prediction(self, rows: list[Balls], inverse: arb_mat) -> arb_mat:
        """S, the root's slopes along the axes, by the implicit function theorem. Any exact numbers would do."""
        along_axes = [slope for row in rows[: self.size] for slope in row[1 : 1 + self._axes]]
        return (-inverse * arb_mat(self.size, self._axes, along_axes)).mid()

    def _first_advice(self, rows: list[Balls], inverse: arb_mat, slopes: arb_mat, root: Root) -> Enclosure:
        """An enclosure that proves nothing yet, with what a search can learn from the cell's centre."""
        newton_steps = (inverse * _column([row[0] for row in rows[: self.size]])).entries()
        at_centre = [row[0] for row in rows[self.size :]]
        noise = [*map(operator.add, newton_steps, root.centre), *at_centre]
        return Enclosure(slopes.tolist(), at_centre, noise)

    def _expansion(self, place: Place, root: Root, slopes: arb_mat) -> _Expansion | None:
        """The Taylor forms on the cell, or None if a tail or a coefficient of a residual is not finite."""
        over_cell = [*slopes.entries(), *place.offsets, *_symmetric(root.radius)]
        no_offsets = [arb(0)] * (self._axes + self.size)
        at_centre = [*slopes.entries(), *no_offsets]
        tails = self._tails(place, root.centre, over_cell) if self._fading else []
        if not _finite(tails):
            return None
        given = self._arguments(place, tails, root.centre)
        lower_orders = self._graph.program(tuple(range(root.order)), self._all)
        lower = _rows(lower_orders(*given, *at_centre), len(self._all))
        # Wide balls have few digits to keep, and an integral costs much less with fewer.
        with working_precision(ctx.prec // 2 if self.dimension and self._axes else ctx.prec):
            results = self._graph.program((0, root.order), self._all, with_checks=True)(*given, *over_cell)
        count_of_checks = len(self.terms) + self.size - len(self._all)
        first_check = len(results) - count_of_checks
        highest = _rows(results[:first_check], len(self._all))  # each row has the value, and then the highest order
        if not all(_finite(row) for row in (*lower[: self.size], *highest[: self.size])):
            return None
        forms: list[Balls] = [[*low, *high[1:]] for low, high in zip(lower, highest, strict=True)]
        return _Expansion(forms, [row[0] for row in highest], results[first_check:])

    def _formulas_at_the_root(
        self, expansion: _Expansion, scaled: arb_mat, monomials: arb_mat
    ) -> tuple[list[arb], list[Balls]]:
        """Each formula's enclosure, and the Taylor form of g - λG from which it comes."""
        in_the_root = slice(1 + self._axes, 1 + self._axes + self.size)
        values = []
        forms: list[Balls] = []
        for form, plain in zip(expansion.forms[self.size :], expansion.plain[self.size :], strict=True):
            multipliers = arb_mat(1, self.size, form[in_the_root]).mid()
            reduced = arb_mat([form]) - multipliers * scaled
            taylor = (reduced * monomials)[0, 0]
            values.append(taylor.intersection(plain) if _finite((taylor, plain)) else plain)
            forms.append(reduced.entries())
        return values, forms

    def _krawczyk(self, scaled: arb_mat, place: Place, root: Root) -> tuple[Balls | None, Balls]:
        """Look for a box of y, within the root's radius, that contains its own set K. Return that box and K.

        If none is found, return None and -Y G(0, Δ), which tells a search how large a radius is needed.
        """
        monomials = _monomials(self._axes, self.size, root.order, for_krawczyk=True)
        shifted = arb_mat(scaled)  # Y·G less y, whose negative is K
        for i in range(self.size):
            shifted[i, 1 + self._axes + i] -= 1

        def image_of(box: Balls) -> Balls:
            return list((-(shifted * _column(monomials(*place.offsets, *box)))).entries())

        image = first = image_of([arb(0)] * self.size)
        limits = _symmetric(root.radius)
        for _ in range(_INFLATIONS):
            if not all(ball.is_finite() and limit.contains(ball) for ball, limit in zip(image, limits, strict=True)):
                break
            # The next box is a fifth wider than K, plus a sliver of the limit so that no side has width 0. Both numbers
            # are heuristic: any box may be tried, since the test below decides.
            wider = _symmetric([1.2 * x.abs_upper() + top.rad() / 2**20 for x, top in zip(image, limits, strict=True)])
            box = [side if limit.contains(side) else limit for side, limit in zip(wider, limits, strict=True)]
            image = image_of(box)
            if _finite(image) and all(side.contains_interior(ball) for side, ball in zip(box, image, strict=True)):
                return box, image
        return None, first

    def root_near(self, point: Place, guess: Balls) -> Balls | None:
        """At a single point, a very small box that holds a root near a guess; or None."""
        centre, _ = self._newton(point, guess, bits=ctx.prec // 2)
        found = self.unique_root(point, centre)
        return None if found is None else found[1]
