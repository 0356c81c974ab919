"""A proved enclosure of max |target - network| on the cube, by branch and bound.

On each box the units are summed into one polynomial, which is subtracted from the target's Taylor model before
any absolute value is taken. That keeps the cancellation that makes the network good. The lower end is the error
at one point, in Arb.

Rounding. Every float here is a sum of products that is reached in fewer than n operations, so it is off by at
most 2·n·2⁻⁵³ times the same sum in absolute values. Moving a polynomial to half of its box does not increase that
sum, so one `slack`, computed at the start, covers the network on every box.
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

_HALVINGS = 44
_BATCH_NUMBERS = 400_000
_MOST_NUMBERS = 60_000_000
_MOST_MODELS = 2000


class SupEnclosure(NamedTuple):
    """`obstacle` says why the enclosure is wider than 1%, if it is. It holds either way."""

    lower: float
    upper: float
    boxes: int
    obstacle: str = ""


@dataclass(frozen=True)
class _Boxes:
    """Boxes of one size. `box`, `unit` and `z` list the pairs that are not settled, box by box."""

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
        return 2 * (len(self.z) + self.target.size)

    def only(self, kept: NDArray[np.bool_]) -> "_Boxes":
        pairs, renumbered = kept[self.box], np.cumsum(kept, dtype=np.int32) - 1
        rows = {name: getattr(self, name)[kept] for name in ("centres", "target", "remainders", "settled", "uppers")}
        return replace(self, **rows, box=renumbered[self.box[pairs]], unit=self.unit[pairs], z=self.z[pairs])


class SupError:
    """`estimate` gives the error at rows of points. It only suggests where to look.

    The error that is enclosed may differ from target - network by up to `doubt`.
    """

    def __init__(
        self, target: TaylorModels, network: "Coefficients", estimate: Callable[[Floats], Floats], doubt: float = 0.0
    ) -> None:
        self._network, self._models, self._estimate, self._doubt = network, target, estimate, doubt
        self._inner, self._weights = network.inner.toarray(), network.scale * network.outer
        basis, quadratic = self._models.basis, network.quadratic.toarray()
        pairs = [axes for axes in basis if len(axes) == 2]
        self._products = np.column_stack([self._inner[:, i] * self._inner[:, j] * len({i, j}) for i, j in pairs])
        curved = [quadratic[i, j] + quadratic[j, i] * (i != j) for i, j in pairs]
        self._polynomial = np.pad(
            [network.constant, *network.linear, *curved], (0, len(basis) - 1 - network.dimension - len(pairs))
        )
        moves = self._inner.any(axis=0) | (network.linear != 0) | quadratic.any(axis=0) | quadratic.any(axis=1)
        self._axes = np.flatnonzero(moves | target.moves).tolist() or [0]
        operations = len(self._weights) + (_HALVINGS * network.dimension + 2) * (len(basis) + 4) + 20
        self._rounding = 8 * operations * UNIT
        spans = np.abs(self._inner).sum(axis=1) + np.abs(network.thresholds)
        self._margins = 4 * (_HALVINGS + 2) * network.dimension * UNIT * spans
        size = np.abs(self._weights) @ (1 + spans) ** (2 if network.activation == "relu2" else 1)
        self._slack = self._rounding * (size + np.abs(self._polynomial).sum() + np.abs(quadratic).sum()) + 1e-300
        self._slack += 2 * doubt
        if network.activation == "sigmoid":
            self._slack += unit_bounds.SIGMOID_SLACK * np.abs(self._weights).sum()
        self._lower = self._negligible = 0.0

    def enclose(self, start: Floats, seconds: float, negligible: float) -> SupEnclosure:
        """An error that is shown to be below `negligible` is not sought to 1%."""
        self._negligible = negligible
        self._lower, began = self._proved_error(start), time.monotonic()
        order, examined, closed, obstacle = count(), 0, 0.0, ""
        queue: list[tuple[float, int, _Boxes]] = []
        fresh, deadline = self._cube(), began + seconds
        while True:
            boxes = self._bound(fresh)
            examined += len(boxes.uppers)
            # nan must keep a box open, so the test is for being done.
            done = boxes.uppers <= self._goal
            if boxes.depth >= _HALVINGS * len(self._axes) and not done.all():
                done[:], obstacle = True, "the boxes became too small to split"
            closed = max(closed, boxes.uppers[done].max(initial=0))
            for part in self._batches(boxes.only(~done)):
                heapq.heappush(queue, (-part.uppers.max(), next(order), part))
            if not queue or -queue[0][0] <= self._goal:
                break
            if math.isfinite(deadline):
                report_progress("seconds of proof", int(time.monotonic() - began), math.ceil(deadline - began))
            if time.monotonic() > deadline or sum(entry[2].numbers for entry in queue) > _MOST_NUMBERS:
                limit = "time" if time.monotonic() > deadline else "memory"
                obstacle = f"the {limit} limit was reached before 1% width"
                break
            fresh = self._halve(heapq.heappop(queue)[2])
        upper = max(closed, -queue[0][0] if queue else 0, self._lower)
        if not obstacle and upper > max(self._lower * (1 + WIDTH), negligible) and self._network.scale:
            obstacle = "the bound on rounding is too large for 1% width"
        return SupEnclosure(self._lower, float(upper), examined, obstacle)

    @property
    def _goal(self) -> float:
        """An error at the level of rounding cannot be had to 1%."""
        return max(self._lower * (1 + WIDTH), self._lower + 4 * self._slack, self._negligible)

    def _cube(self) -> _Boxes:
        units, dimension = len(self._weights), self._network.dimension
        nothing, unknown = np.zeros((1, len(self._polynomial))), np.full(1, np.inf)
        pairs = np.zeros(units, np.int32), np.arange(units, dtype=np.int32), -self._network.thresholds
        radii, centres = np.ones(dimension), np.zeros((1, dimension))
        return _Boxes(0, radii, centres, nothing, unknown.copy(), self._polynomial[None], unknown, *pairs)

    def _batches(self, boxes: _Boxes) -> list[_Boxes]:
        """Pieces small enough for the cache and for the time limit, with the most suspect boxes together."""
        total = len(boxes.uppers)
        if total <= 1 or (boxes.numbers <= _BATCH_NUMBERS and total <= _MOST_MODELS):
            return [boxes] if total else []
        higher = np.zeros(total, dtype=bool)
        higher[np.argsort(boxes.uppers)[total // 2 :]] = True
        return [*self._batches(boxes.only(higher)), *self._batches(boxes.only(~higher))]

    def _halve(self, boxes: _Boxes) -> _Boxes:
        axis = self._axes[boxes.depth % len(self._axes)]
        radii = boxes.radii.copy()
        radii[axis] /= 2
        steps = (-radii[axis], radii[axis])
        shifts = [self._models.shift(axis, step) for step in steps]
        along = self._inner[:, axis][boxes.unit]
        return _Boxes(
            boxes.depth + 1,
            radii,
            np.vstack([boxes.centres + step * (np.arange(len(radii)) == axis) for step in steps]),
            np.vstack([boxes.target @ shift for shift in shifts]),
            np.tile(boxes.remainders, 2),
            np.vstack([boxes.settled @ shift for shift in shifts]),
            np.tile(boxes.uppers, 2),
            np.concatenate([boxes.box, boxes.box + np.int32(len(boxes.uppers))]),
            np.tile(boxes.unit, 2),
            np.concatenate([boxes.z + step * along for step in steps]),
        )

    def _bound(self, boxes: _Boxes) -> _Boxes:
        """Settle the units that can be settled, and bound the error on each box."""
        reach = (np.abs(self._inner) @ boxes.radii + self._margins)[boxes.unit]
        leaving = unit_bounds.is_settled(self._network.activation, boxes.z, reach)
        settled = boxes.settled + self._sum(boxes, leaving & (boxes.z > 0), reach)[0]
        crossing, below, above = self._sum(boxes, ~leaving, reach)
        boxes = replace(boxes, settled=settled, box=boxes.box[~leaving], unit=boxes.unit[~leaving], z=boxes.z[~leaving])
        sizes, network = self._models.sizes(boxes.radii), settled + crossing

        def measure() -> tuple[Floats, Floats]:
            error = boxes.target - network
            variation = np.abs(error[:, 1:]) @ sizes[1:]
            return error, variation + np.maximum(error[:, 0] + below, above - error[:, 0]) + self._slack

        # A half inherits its parent's Taylor model until that model's remainder is what holds it back.
        error, reached = measure()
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
        box, unit = boxes.box[chosen], boxes.unit[chosen]
        weights = self._weights[unit]
        pieces = unit_bounds.pieces(self._network.activation, boxes.z[chosen], reach[chosen])
        polynomial = np.zeros(boxes.settled.shape)
        polynomial[:, 0] = np.bincount(box, weights * pieces.value, total)
        starts = np.append(0, np.cumsum(np.bincount(box, minlength=total)))
        for factor, columns, first in ((pieces.slope, self._inner, 1), (pieces.curve, self._products, 1 + dimension)):
            if factor is not None:
                matrix = sparse.csr_array((weights * factor, unit, starts), (total, len(self._weights)))
                polynomial[:, first : first + columns.shape[1]] = matrix @ columns
        rising, falling = np.maximum(weights, 0), np.maximum(-weights, 0)
        below = np.bincount(box, rising * pieces.below + falling * pieces.above, total)
        above = np.bincount(box, rising * pieces.above + falling * pieces.below, total)
        return polynomial, np.asarray(below, float), np.asarray(above, float)

    def _raise_lower(self, boxes: _Boxes, error: Floats, reached: Floats) -> None:
        """Try the centres and the uphill corners of the most suspect boxes."""
        suspects = np.unique([*np.argsort(reached)[-4:], *np.argsort(np.abs(error[:, 0]))[-4:]])
        uphill = np.sign(error[suspects, 1 : 1 + len(boxes.radii)] * error[suspects, :1]) * boxes.radii
        points = np.vstack([boxes.centres[suspects], boxes.centres[suspects] + uphill])
        sizes = np.nan_to_num(np.abs(self._estimate(points)))
        if sizes.max() > self._lower * 1.0001 + self._slack:
            self._lower = max(self._lower, self._proved_error(points[np.argmax(sizes)]))

    def _proved_error(self, point: Floats) -> float:
        """A float that is at most the error at a point of the cube."""
        network, activation = self._network, _ARB_ACTIVATIONS[self._network.activation]
        with working_precision(256):
            x = list(map(arb, np.clip(point, -1, 1).tolist()))
            arguments = (arb_mat(self._inner.tolist()) * arb_mat(len(x), 1, x)).entries() if len(self._inner) else []
            units = zip(network.outer.tolist(), arguments, network.thresholds.tolist(), strict=True)
            value = network.scale * sum((outer * activation(z - threshold) for outer, z, threshold in units), arb(0))
            linear, curved = zip(network.linear.tolist(), x, strict=True), network.quadratic.todok().items()
            value += sum((slope * own for slope, own in linear), arb(network.constant))
            value += sum((float(weight) * x[i] * x[j] for (i, j), weight in curved), arb(0))
            error = self._models.at_centre(*x)[0] - value
            return max(math.nextafter(float(error.abs_lower() - self._doubt), 0), 0.0) if error.is_finite() else 0.0


_ARB_ACTIVATIONS: dict[str, Callable[[arb], arb]] = {
    "step": OPERATIONS["step"],
    "sigmoid": OPERATIONS["sigmoid"],
    "relu": lambda z: z.max(arb(0)),
    "relu2": lambda z: z.max(arb(0)) * z.max(arb(0)),
}
