"""Enclosing a root, and formulas in it, for every parameter value in a cell.

Write Δ for the parameters' offsets and y for the root's offset from its linear prediction, and let G(y, Δ) be the
residuals. With Y near the inverse Jacobian, Krawczyk's set is

    K = -Y G(0, Δ) + (I - Y ∂G/∂y) y.

G(0, Δ) is enclosed by Taylor's formula of order two and ∂G/∂y by that of order one, with the second derivatives taken
over the whole tube and multiplied by Y before they meet the offsets. If K is inside the box of y, then for each Δ the box
holds exactly one root, and the Jacobian there is invertible. A formula g equals g - λG at the root for any λ; the λ
that removes its slope in y leaves a Taylor form whose excess is of the second order in the cell's width.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from flint import arb, arb_mat
from sympy import Expr

from derive.model import Crossing, Model
from numerics.backends.arb_backend import PRIMITIVES
from numerics.proofs.krawczyk import Balls, approximate_inverse, krawczyk_image
from numerics.proofs.tube_graph import TubeGraph

_INFLATIONS = 6


@dataclass(frozen=True)
class Place:
    """A cell: a ball for each parameter, exact on an axis, and for each axis the offsets from it."""

    centre: Balls
    offsets: Balls


@dataclass(frozen=True)
class Root:
    """Exact numbers near the root at a cell's centre, and how far it may stray from its prediction. Both are guesses."""

    centre: Balls
    radius: Balls


@dataclass(frozen=True)
class Enclosure:
    """If `values` is not None, they enclose the formulas, and `box` holds one root only for each parameter value.

    The rest is advice for a search: the formulas at the centre, balls that show the rounding, the radius that seems needed, and each axis's share
    of the excess.
    """

    slopes: list[list[arb]]
    at_centre: Balls
    noise: Balls
    values: Balls | None = None
    box: Balls = ()
    needed: Balls = ()
    blame: list[list[float]] = field(default_factory=list)


def _symmetric(radii: Balls) -> list[arb]:
    return [arb(0, radius.abs_upper()) for radius in radii]


def _column(balls: Balls) -> arb_mat:
    return arb_mat(len(balls), 1, list(balls))


def _finite(balls: Balls) -> bool:
    return all(ball.is_finite() for ball in balls)


def _rows(results: Balls, count: int) -> list[Balls]:
    width = len(results) // max(count, 1)
    return [results[i * width : (i + 1) * width] for i in range(count)]


class Tube:
    """For a `Crossing`, each fading tail is a ball that holds it on the whole tube. Brouwer's theorem then still gives
    a root in K, though not that it is the only one."""

    def __init__(
        self, model: Model, formulas: Sequence[Expr], axes: Sequence[int], crossing: Crossing | None = None
    ) -> None:
        self._fading = () if crossing is None else crossing.fading
        self._count, self._axes = len(formulas), len(axes)
        self._graph = TubeGraph(model, formulas, axes, [symbol for symbol, _ in self._fading])
        if crossing is not None:
            self._distances = TubeGraph(
                model, [crossing.norm, *(tail.distance for _, tail in self._fading)], axes, [s for s, _ in self._fading]
            )
        self.size, self.base_size, self.axes = self._graph.size, len(model.sought), tuple(axes)

    def _arguments(self, place: Place, tails: Balls, centre: Balls) -> list[arb]:
        return [*place.centre, *(ball.mid() for ball in self._graph.switches(*place.centre)), *tails, *centre]

    def linearize(self, place: Place, centre: Balls, tails: Balls | None = None) -> list[Balls]:
        """At the centre, a row for each residual and formula: its value, then its slopes in the axes and the unknowns."""
        given = self._arguments(place, [arb(0)] * len(self._fading) if tails is None else tails, centre)
        zeros = [arb(0)] * (self.size * self._axes + self._axes + self.size)
        return _rows(self._graph.first_order(*given, *zeros), self.size + self._count)

    def inverse(self, rows: list[Balls]) -> arb_mat:
        return (
            approximate_inverse(arb_mat([row[1 + self._axes :] for row in rows[: self.size]]))
            if self.size
            else arb_mat(0, 0)
        )

    def _tails(self, place: Place, centre: Balls, over_tube: Balls) -> list[arb]:
        """A tail is 0 for a norm that is not positive, and grows with the norm over the distance."""
        given = self._arguments(place, [arb(0)] * len(self._fading), centre)
        norm, *distances = self._distances.values(*given, *over_tube)[self.size :]
        tails = []
        for (_, tail), distance in zip(self._fading, distances, strict=True):
            if not (distance > 0 and norm.is_finite()):
                return [arb.nan()] * len(self._fading)
            most = arb(0)
            if not norm <= 0:
                x = -distance.lower() / norm.upper()
                before, most = PRIMITIVES["phi"](x), PRIMITIVES["Phi"](x)
                for order in range(1, tail.order + 1):
                    before, most = most, PRIMITIVES["moment"](x, arb(order), most, before)
            tails.append(most.union(arb(0)))
        return tails

    def enclose(self, place: Place, root: Root) -> Enclosure:
        size, axes = self.size, self._axes
        rows = self.linearize(place, root.centre)
        inverse = self.inverse(rows)
        slopes = (-inverse * arb_mat(size, axes, [x for row in rows[:size] for x in row[1 : 1 + axes]])).mid()
        advice = Enclosure(
            slopes.tolist(),
            [row[0] for row in rows[size:]],
            [
                *(
                    x + c
                    for x, c in zip(
                        (inverse * _column([row[0] for row in rows[:size]])).entries(), root.centre, strict=True
                    )
                ),
                *(row[0] for row in rows[size:]),
            ],
        )
        if not _finite([*inverse.entries(), *slopes.entries(), *root.centre]):
            return advice
        over_tube = [*slopes.entries(), *place.offsets, *_symmetric(root.radius)]
        tails = self._tails(place, root.centre, over_tube) if self._fading else []
        if not _finite(tails):
            return advice
        rows = self.linearize(place, root.centre, tails) if tails else rows
        curved = _rows(self._graph.second_order(*self._arguments(place, tails, root.centre), *over_tube), len(rows))
        if not all(_finite(row) for row in (*rows[:size], *curved[:size])):
            return advice
        # One row for each function: its value, its slopes along the prediction and in y, and its second derivatives.
        forms = []
        for row, second in zip(rows, curved, strict=True):
            in_unknowns = row[1 + axes :]
            along = (arb_mat(1, size, list(in_unknowns)) * slopes).entries()
            forms.append(
                [row[0], *(a + b for a, b in zip(row[1 : 1 + axes], along, strict=True)), *in_unknowns, *second[1:]]
            )
        width = 1 + axes + size + len(self._graph.pairs)
        scaled = inverse * arb_mat(size, width, [x for form in forms[:size] for x in form])
        box, image = self._krawczyk(scaled, place, root)
        advice = replace(
            advice, needed=[ball.abs_upper() for ball in image], blame=[self._worst_blame(scaled, place, root)]
        )
        if box is None:
            return advice
        monomials, values, blame = _column(self._monomials([*place.offsets, *image], False)), [], []
        for form, second in zip(forms[size:], curved[size:], strict=True):
            reduced = arb_mat([form]) - arb_mat(1, size, form[1 + axes : 1 + axes + size]).mid() * scaled
            taylor, plain = (reduced * monomials)[0, 0], second[0]
            values.append(taylor.intersection(plain) if _finite((taylor, plain)) else plain)
            blame.append(self._blame(reduced.entries(), place))
        return replace(advice, values=values, box=box, blame=blame)

    def _monomials(self, offsets: Balls, for_krawczyk: bool) -> list[arb]:
        """What a form's entries multiply. In y, Krawczyk's mean-value form has twice the weight of Taylor's."""
        products = []
        for j, k in self._graph.pairs:
            if for_krawczyk and j >= self._axes:
                products.append(offsets[j] * offsets[k] * (1 if j == k else 2))
            else:
                products.append(PRIMITIVES["square"](offsets[j]) / 2 if j == k else offsets[j] * offsets[k])
        return [arb(1), *offsets, *products]

    def _krawczyk(self, scaled: arb_mat, place: Place, root: Root) -> tuple[Balls | None, Balls]:
        """A box within the root's radius that holds its image, if one is found, and the last image."""
        shifted = arb_mat(scaled)
        for i in range(self.size):
            shifted[i, 1 + self._axes + i] -= 1
        box, limits = [arb(0)] * self.size, _symmetric(root.radius)
        for _ in range(_INFLATIONS):
            image = (-shifted * _column(self._monomials([*place.offsets, *box], True))).entries()
            if not _finite(image):
                break
            if all(side.contains_interior(ball) for side, ball in zip(box, image, strict=True)):
                return box, image
            wider = _symmetric(
                [1.3 * ball.abs_upper() + limit.rad() / 2**20 for ball, limit in zip(image, limits, strict=True)]
            )
            box = [side if limit.contains(side) else limit for side, limit in zip(wider, limits, strict=True)]
        return None, image

    def _worst_blame(self, scaled: arb_mat, place: Place, root: Root) -> list[float]:
        rows = zip(scaled.tolist(), root.centre, strict=True)
        return max(
            ([share / (1 + abs(float(x))) for share in self._blame(row, place)] for row, x in rows), key=sum, default=[]
        )

    def _blame(self, form: Balls, place: Place) -> list[float]:
        sizes = [float(ball.abs_upper()) for ball in place.offsets]
        blame = [0.0] * self._axes
        for (j, k), entry in zip(self._graph.pairs, form[1 + self._axes + self.size :], strict=True):
            if k < self._axes:
                share = float(entry.abs_upper()) * sizes[j] * sizes[k]
                blame[j] += share
                blame[k] += share * (j != k)
        return blame

    def contract(self, place: Place, box: Balls) -> list[arb]:
        """At a single point, a smaller box that holds any root that the given one holds."""
        centre = [ball.mid() for ball in box]
        residuals = [row[0] for row in self.linearize(place, centre)[: self.size]]
        jacobian = arb_mat([row[1 + self._axes :] for row in self.linearize(place, box)[: self.size]])
        image = krawczyk_image(centre, residuals, box, jacobian)
        return [a.intersection(b) if a.is_finite() and a.overlaps(b) else b for a, b in zip(image, box, strict=True)]
