"""A proved enclosure of max |target - network| on the cube [-1, 1]^d, by branch and bound.

The target is a formula in x, and the network that approximates it is a polynomial of degree at most 2 plus a weighted
sum of units activation(a·x - t). In the code the vectors a are the rows of `inner`, the t are the `thresholds`, and the
units' weights are `scale`·`outer`. Sampling can miss the largest error, so `network(certify=True)` and `sup_error`
prove it here.

The lower bound is the error at one point, in Arb's interval arithmetic. For the upper bound the cube is halved into
boxes, until the bound on each box is within 1% of the lower bound.

On a box the target is enclosed by a Taylor model: a polynomial, and a remainder that bounds its distance from the
target. The network's units are summed into one polynomial too. A unit is "settled" on a box that its kink does not
cross: it is one polynomial there and on every part of it. Each other unit forms a "pair" with the box, and strays from
its polynomial by a bounded amount. In all, the network is at most `below` under its polynomial and at most `above` over
it.

The two polynomials are subtracted before any absolute value is taken, which keeps the cancellation that makes the
network good. If their difference is e₀ + Σ e_j·(monomial j of the offset from the box's centre), then on the box

    |target - network| ≤ max(e₀ + below, above - e₀) + Σ |e_j|·max|monomial j| + remainder + slack.

`slack` bounds the rounding. Every float here is a sum of products that is reached in fewer than n operations, so it is
off by at most 2·n·2⁻⁵³ times the same sum in absolute values. Moving a polynomial to half of its box does not increase
that sum, so one slack, computed at the start, covers the network on every box.
"""

import heapq
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from flint import arb, arb_mat
from numpy.typing import NDArray
from scipy import sparse

from derive.terms.balls import OPERATIONS
from derive.terms.precision import working_precision
from numerics.ridge.sup_norm import unit_bounds
from numerics.ridge.sup_norm.taylor_models import UNIT, Floats, TaylorModels
from numerics.support.progress import report_progress

if TYPE_CHECKING:
    from numerics.ridge.coefficients import Coefficients

WIDTH = 0.0095
"""The relative width that is sought. It is below 1% so that the ends can be rounded outwards for printing."""

# The most times that one side is halved. The centres then stay exact in float64.
_HALVINGS = 44
# The most numbers in one batch of boxes, and in all the batches that wait.
_BATCH_NUMBERS = 400_000
_MOST_NUMBERS = 60_000_000
# The most boxes in one batch. Each may need a new Taylor model, which is slow.
_MOST_MODELS = 2000


class SupEnclosure(NamedTuple):
    """Proved bounds on the sup error, and the number of boxes that were examined.

    `obstacle` says why the bounds are more than 1% apart, if they are. They hold either way.
    """

    lower: float
    upper: float
    boxes: int
    obstacle: str = ""


@dataclass(frozen=True)
class _Boxes:
    """A batch of boxes of one size. Polynomials are rows of coefficients, in the offset from a box's centre.

    Attributes:
        depth: How many times the cube was halved to give these boxes.
        radii: Half the length of each side.
        centres: A row for each box.
        target: The polynomial of each box's Taylor model.
        remainders: The remainder of each model.
        settled: For each box, the network's own polynomial plus its settled units.
        uppers: For each box, a proved bound on the error.
        box: The box of each pair, in rising order.
        unit: The unit of each pair.
        z: For each pair, the unit's argument at the box's centre.
    """

    depth: int
    radii: Floats
    centres: Floats
    target: Floats
    remainders: Floats
    settled: Floats
    uppers: Floats
    box: NDArray[np.int32]
    unit: NDArray[np.int32]
    z: Floats

    @property
    def numbers(self) -> int:
        """A rough count of the numbers that the batch holds."""
        return 2 * (len(self.z) + self.target.size)

    def only(self, kept: NDArray[np.bool_]) -> "_Boxes":
        """The boxes that are marked in `kept`, with their pairs."""
        pairs = kept[self.box]
        renumbered = np.cumsum(kept, dtype=np.int32) - 1
        rows = {name: getattr(self, name)[kept] for name in ("centres", "target", "remainders", "settled", "uppers")}
        return replace(self, **rows, box=renumbered[self.box[pairs]], unit=self.unit[pairs], z=self.z[pairs])


class _QueuedBatch(NamedTuple):
    """A batch in the queue. The queue is a heap, so the batch with the largest bound on its error comes first."""

    negated_upper: float
    order: int
    boxes: _Boxes

    @property
    def upper(self) -> float:
        return -self.negated_upper


class SupError:
    """The search for one target and one network.

    `estimate` gives the error at rows of points in float64. It only suggests where to look. `doubt` is an error that
    the caller has already made, for example by rounding the network's weights. The bounds are widened so that they are
    valid for any function within `doubt` of target - network.
    """

    def __init__(
        self, target: TaylorModels, network: "Coefficients", estimate: Callable[[Floats], Floats], doubt: float = 0.0
    ) -> None:
        self._network = network
        self._models = target
        self._estimate = estimate
        self._doubt = doubt
        self._inner = network.inner.toarray()
        self._weights = network.scale * network.outer
        basis = self._models.basis
        quadratic = network.quadratic.toarray()
        pairs = [axes for axes in basis if len(axes) == 2]
        # The coefficients of (a·x)² for each unit, and those of the network's own polynomial.
        # A mixed monomial occurs twice in each, and a square once.
        self._products = np.column_stack([self._inner[:, i] * self._inner[:, j] * len({i, j}) for i, j in pairs])
        curved = [quadratic[i, j] if i == j else quadratic[i, j] + quadratic[j, i] for i, j in pairs]
        higher_terms = len(basis) - 1 - network.dimension - len(pairs)
        self._polynomial = np.pad([network.constant, *network.linear, *curved], (0, higher_terms))
        # Only an axis on which the network or the target depends is ever halved.
        moves = self._inner.any(axis=0) | (network.linear != 0) | quadratic.any(axis=0) | quadratic.any(axis=1)
        self._axes = np.flatnonzero(moves | target.moves).tolist() or [0]
        # The n of the bound on rounding: one addition for each unit, and one change of centre for each halving.
        # `_rounding` is four times the relative error 2·n·UNIT, as a margin. UNIT is 2⁻⁵³.
        operations = len(self._weights) + (_HALVINGS * network.dimension + 2) * (len(basis) + 4) + 20
        self._rounding = 8 * operations * UNIT
        spans = np.abs(self._inner).sum(axis=1) + np.abs(network.thresholds)
        # For each unit, a bound on the rounding error of its argument at a centre, which is updated once at each
        # halving.
        self._margins = 4 * (_HALVINGS + 2) * network.dimension * UNIT * spans
        power = 2 if network.activation == "relu2" else 1
        # A bound on the sum of the units in absolute values, from which the slack follows. 1e-300 covers underflow.
        size = np.abs(self._weights) @ (1 + spans) ** power
        self._slack = self._rounding * (size + np.abs(self._polynomial).sum() + np.abs(quadratic).sum()) + 1e-300
        self._slack += 2 * doubt
        if network.activation == "sigmoid":
            self._slack += unit_bounds.SIGMOID_SLACK * np.abs(self._weights).sum()
        self._lower = self._negligible = 0.0

    def enclose(self, start: Floats, seconds: float, negligible: float) -> SupEnclosure:
        """The enclosure, after at most about that many seconds. `start` is a point where the error may be large.

        An error that is shown to be below `negligible` is not sought to 1%.
        """
        self._negligible = negligible
        self._lower = self._proved_error(start)
        began = time.monotonic()
        order = count()  # breaks ties in the queue
        examined = 0
        closed = 0.0  # the largest bound on a box that is done
        obstacle = ""
        queue: list[_QueuedBatch] = []
        fresh = self._cube()
        deadline = began + seconds
        while True:
            boxes = self._bound(fresh)
            examined += len(boxes.uppers)
            # nan must keep a box open, so the test is for being done.
            done = boxes.uppers <= self._goal
            if boxes.depth >= _HALVINGS * len(self._axes) and not done.all():
                done[:] = True
                obstacle = "the boxes became too small to split"
            closed = max(closed, boxes.uppers[done].max(initial=0))
            for part in self._batches(boxes.only(~done)):
                heapq.heappush(queue, _QueuedBatch(-part.uppers.max(), next(order), part))
            if not queue or queue[0].upper <= self._goal:
                break
            if math.isfinite(deadline):
                report_progress("seconds of proof", int(time.monotonic() - began), math.ceil(deadline - began))
            if time.monotonic() > deadline or sum(entry.boxes.numbers for entry in queue) > _MOST_NUMBERS:
                limit = "time" if time.monotonic() > deadline else "memory"
                obstacle = f"the {limit} limit was reached before 1% width"
                break
            fresh = self._halve(heapq.heappop(queue).boxes)
        still_open = queue[0].upper if queue else 0
        upper = max(closed, still_open, self._lower)
        if not obstacle and upper > max(self._lower * (1 + WIDTH), negligible) and self._network.scale:
            obstacle = "the bound on rounding is too large for 1% width"
        return SupEnclosure(self._lower, float(upper), examined, obstacle)

    @property
    def _goal(self) -> float:
        """The bound at which a box is done. An error at the level of rounding cannot be had to 1%."""
        return max(self._lower * (1 + WIDTH), self._lower + 4 * self._slack, self._negligible)

    def _cube(self) -> _Boxes:
        """The whole cube as one box, with no Taylor model yet and no unit settled."""
        units = len(self._weights)
        dimension = self._network.dimension
        return _Boxes(
            depth=0,
            radii=np.ones(dimension),
            centres=np.zeros((1, dimension)),
            target=np.zeros((1, len(self._polynomial))),
            remainders=np.full(1, np.inf),
            settled=self._polynomial[None],
            uppers=np.full(1, np.inf),
            box=np.zeros(units, np.int32),
            unit=np.arange(units, dtype=np.int32),
            z=-self._network.thresholds,
        )

    def _batches(self, boxes: _Boxes) -> list[_Boxes]:
        """Split the boxes, in the order of their bounds, into batches that suit the cache and the time limit."""
        total = len(boxes.uppers)
        if total <= 1 or (boxes.numbers <= _BATCH_NUMBERS and total <= _MOST_MODELS):
            return [boxes] if total else []
        higher = np.zeros(total, dtype=bool)
        higher[np.argsort(boxes.uppers)[total // 2 :]] = True
        return [*self._batches(boxes.only(higher)), *self._batches(boxes.only(~higher))]

    def _halve(self, boxes: _Boxes) -> _Boxes:
        """Both halves of each box along the next axis. They inherit its polynomials, its pairs and its bound."""
        axis = self._axes[boxes.depth % len(self._axes)]
        radii = boxes.radii.copy()
        radii[axis] /= 2
        steps = (-radii[axis], radii[axis])
        shifts = [self._models.shift(axis, step) for step in steps]
        along = self._inner[:, axis][boxes.unit]
        return _Boxes(
            depth=boxes.depth + 1,
            radii=radii,
            centres=np.vstack([boxes.centres + step * (np.arange(len(radii)) == axis) for step in steps]),
            target=np.vstack([boxes.target @ shift for shift in shifts]),
            remainders=np.tile(boxes.remainders, 2),
            settled=np.vstack([boxes.settled @ shift for shift in shifts]),
            uppers=np.tile(boxes.uppers, 2),
            box=np.concatenate([boxes.box, boxes.box + np.int32(len(boxes.uppers))]),
            unit=np.tile(boxes.unit, 2),
            z=np.concatenate([boxes.z + step * along for step in steps]),
        )

    def _bound(self, boxes: _Boxes) -> _Boxes:
        """Settle the units that can be settled, and bound the error on each box."""
        # For each pair, the most by which the unit's argument can differ from z on the box.
        reach = (np.abs(self._inner) @ boxes.radii + self._margins)[boxes.unit]
        leaving = unit_bounds.is_settled(self._network.activation, boxes.z, reach)
        newly_settled, _, _ = self._sum(boxes, leaving & (boxes.z > 0), reach)  # a unit that is off adds nothing
        settled = boxes.settled + newly_settled
        crossing, below, above = self._sum(boxes, ~leaving, reach)
        boxes = replace(boxes, settled=settled, box=boxes.box[~leaving], unit=boxes.unit[~leaving], z=boxes.z[~leaving])
        sizes = self._models.sizes(boxes.radii)
        network = settled + crossing

        def measure() -> tuple[Floats, Floats]:
            """The polynomial of the error on each box, and a bound on the error that omits the model's remainder."""
            error = boxes.target - network
            variation = np.abs(error[:, 1:]) @ sizes[1:]
            return error, variation + np.maximum(error[:, 0] + below, above - error[:, 0]) + self._slack

        error, reached = measure()
        # A half inherits its parent's Taylor model, since a new one is slow. The model is `worn`, and is replaced, once
        # its remainder keeps the box open and is a sizeable part of the bound. The shares 0.3 and 0.1 are tuned for
        # speed, and the bound is valid either way.
        worn = boxes.remainders > np.maximum(0.3 * (np.abs(error[:, 1:]) @ sizes[1:]), 0.1 * (self._goal - self._lower))
        worn &= reached + boxes.remainders > self._goal
        if worn.any():
            boxes.target[worn], remainders = self._models.enclose(boxes.centres[worn], boxes.radii)
            boxes.remainders[worn] = remainders + self._rounding * (np.abs(boxes.target[worn]) @ sizes + remainders)
            error, reached = measure()
        self._raise_lower(boxes, error, reached)
        return replace(boxes, uppers=np.fmin(reached + boxes.remainders, boxes.uppers))

    def _sum(self, boxes: _Boxes, chosen: NDArray[np.bool_], reach: Floats) -> tuple[Floats, Floats, Floats]:
        """For each box, the chosen pairs' polynomial, and how far the network can be below and above it."""
        total, dimension = boxes.centres.shape
        box = boxes.box[chosen]
        unit = boxes.unit[chosen]
        weights = self._weights[unit]
        pieces = unit_bounds.pieces(self._network.activation, boxes.z[chosen], reach[chosen])
        polynomial = np.zeros(boxes.settled.shape)
        polynomial[:, 0] = np.bincount(box, weights * pieces.value, total)
        # Where each box's pairs begin, as the row pointers of a sparse matrix from boxes to units.
        starts = np.append(0, np.cumsum(np.bincount(box, minlength=total)))
        for factor, columns, first in ((pieces.slope, self._inner, 1), (pieces.curve, self._products, 1 + dimension)):
            if factor is not None:
                matrix = sparse.csr_array((weights * factor, unit, starts), (total, len(self._weights)))
                polynomial[:, first : first + columns.shape[1]] = matrix @ columns
        rising = np.maximum(weights, 0)
        falling = np.maximum(-weights, 0)
        below = np.bincount(box, rising * pieces.below + falling * pieces.above, total)
        above = np.bincount(box, rising * pieces.above + falling * pieces.below, total)
        return polynomial, np.asarray(below, float), np.asarray(above, float)

    def _raise_lower(self, boxes: _Boxes, error: Floats, reached: Floats) -> None:
        """Try to raise the lower bound, at the centres and the uphill corners of the boxes with the largest errors."""
        suspects = np.unique([*np.argsort(reached)[-4:], *np.argsort(np.abs(error[:, 0]))[-4:]])
        uphill = np.sign(error[suspects, 1 : 1 + len(boxes.radii)] * error[suspects, :1]) * boxes.radii
        points = np.vstack([boxes.centres[suspects], boxes.centres[suspects] + uphill])
        sizes = np.nan_to_num(np.abs(self._estimate(points)))
        # A proved value is slow to compute, so it is sought only for a gain of at least 0.01%.
        if sizes.max() > self._lower * 1.0001 + self._slack:
            self._lower = max(self._lower, self._proved_error(points[np.argmax(sizes)]))

    def _proved_error(self, point: Floats) -> float:
        """A float that is at most the error at a point of the cube."""
        network = self._network
        activation = _ARB_ACTIVATIONS[self._network.activation]
        with working_precision(256):
            x = list(map(arb, np.clip(point, -1, 1).tolist()))
            if len(self._inner):
                arguments = (arb_mat(self._inner.tolist()) * arb_mat(len(x), 1, x)).entries()
            else:
                arguments = []
            units = zip(network.outer.tolist(), arguments, network.thresholds.tolist(), strict=True)
            value = network.scale * sum((outer * activation(z - threshold) for outer, z, threshold in units), arb(0))
            linear = zip(network.linear.tolist(), x, strict=True)
            curved = network.quadratic.todok().items()
            value += sum((slope * own for slope, own in linear), arb(network.constant))
            value += sum((float(weight) * x[i] * x[j] for (i, j), weight in curved), arb(0))
            error = self._models.at_centre(*x)[0] - value
            if error.is_finite():
                return max(math.nextafter(float(error.abs_lower() - self._doubt), 0), 0.0)
            return 0.0


_ARB_ACTIVATIONS: dict[str, Callable[[arb], arb]] = {
    "step": OPERATIONS["step"],
    "sigmoid": OPERATIONS["sigmoid"],
    "relu": lambda z: z.max(arb(0)),
    "relu2": lambda z: z.max(arb(0)) * z.max(arb(0)),
}
