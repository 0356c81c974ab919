"""Chooses where a multiple integral's box is cut, and which rules each part gets. No proof rests on this.

Each integrand may err on each part by its *tolerance*, which is kept as a base-2 logarithm. A bound's *excess* is the
number of bits by which it is above that, for the worst integrand. A part goes through these steps:

1. It is dropped if the bound on its whole integral has no excess.
2. Otherwise any negligible slices are trimmed off its ends, which leaves its *core*.
3. Each side of the core takes the rule that needs the fewest nodes. The product of those numbers is the *cost*.
4. The core is halved if that lowers the cost, or if some side has no rule, as happens near a singularity.

The tolerances are relative to the integrals of the absolute values, the *sizes*. Those are found first, from coarse
rules on the parts of rough tilings. Where the inputs are wide balls, the same rules show how wide the results must be,
and no more accuracy is sought than that.
"""

import math
import operator
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import product

from flint import arb, ctx

from derive.terms.precision import magnitude_bits
from numerics.quadrature.mesh import Balls, Failed, usual_degree
from numerics.quadrature.multiple.product_rule import Box, Cut, Largest, Method, Regions
from numerics.quadrature.multiple.rules import Gauss, Midpoints, Region, Rule, Side
from numerics.quadrature.uncertifiable import Uncertifiable
from numerics.support.time_limit import check_deadline

Sums = Callable[[Box, Sequence[Rule]], Balls]

# All of these are tuned.
_ELLIPSES = (1.5, 2, 3, 5, 8, 16, 40, 200)
_HEIGHTS = tuple(2 ** (k / 2) / 128 for k in range(13))
"""The heights for the midpoint rule, as shares of the side's length."""
_SLICES = (1 / 2, 1 / 4, 1 / 8, 1 / 16)
"""The shares of a side that may be trimmed off."""
_PIECES = 6
_WORTH_PIECES = 8
"""The bits by which a bound must fall for a side to be covered in pieces."""
_COST_OF_A_PART = 200
"""What it costs to bound a part, in nodes for each side."""
_ROUGH_BITS = 3
_FALL = 16
"""The most bits by which a size is lowered from one rough tiling to the next."""
_ROUGH_TILINGS = 12
_BELOW_THE_NOISE = 6
_MOST_CUTS = 20_000
_MOST_NODES = 20_000_000
_SHORTEST = 2.0**-44
"""A side is not cut once it is so short, relative to the window's."""


class Tiling:
    """The choices for one call of an integrator, at the precision that is in use when it is made.

    `largest` and `sums` are those of its `ProductRule`, and `guesses` are at the integrals' sizes.
    """

    def __init__(self, largest: Largest, sums: Sums, guesses: Balls) -> None:
        self._bits = ctx.prec
        self._sums = sums
        self._magnitudes = cache(lambda regions: list(map(magnitude_bits, largest(regions))))
        self._sizes = [bits if math.isfinite(bits) else 0 for bits in map(magnitude_bits, guesses)]
        self.tolerances = [size - self._bits for size in self._sizes]

    def calibrate(self, window: Box) -> None:
        """Find the sizes over a window, and set the tolerances from them."""
        for _ in range(_ROUGH_TILINGS):
            rough = _Plan(window, [size - _ROUGH_BITS for size in self._sizes], _ROUGH_BITS, self._magnitudes)
            samples = [row for box, method in rough.parts() if method.rules for row in self._samples(box)]
            columns = list(zip(*samples, strict=True)) or [()] * len(self._sizes)
            found = [magnitude_bits(sum(map(abs, column), arb(0))) for column in columns]
            noises = [magnitude_bits(sum((ball.rad() for ball in column), arb(0))) for column in columns]
            if math.inf in found:
                raise Failed
            falls = [size - bits for size, bits in zip(self._sizes, found, strict=True) if bits > -math.inf]
            self._sizes = [max(bits, size - _FALL) for bits, size in zip(found, self._sizes, strict=True)]
            if samples and max(falls, default=0) < _FALL:
                break
        pairs = zip(self._sizes, noises, strict=True)
        self.tolerances = [max(size - self._bits, noise - _BELOW_THE_NOISE) for size, noise in pairs]
        self._plan = _Plan(window, self.tolerances, self._bits, self._magnitudes)

    def _samples(self, box: Box) -> Iterator[Balls]:
        """Coarse integrals over each half of each interval, so that an odd integrand does not seem to be small."""
        halves = [
            [side] if side.is_count else [part for (part,) in _halving((side,), 0).parts_of((side,))] for side in box
        ]
        for part in product(*halves):
            yield self._sums(part, [Gauss(3)] * len(box))

    def require_affordable(self) -> None:
        if sum(_nodes(method) for _, method in self._plan.parts()) > _MOST_NODES:
            raise Uncertifiable("an integral would need too many points for so many digits")

    def choice(self, box: Box) -> Cut | Method:
        return self._plan.choice(box)


def _nodes(method: Method) -> int:
    return math.prod(rule.nodes for rule in method.rules) if method.rules else 0


def _halving(box: Box, axis: int) -> Cut:
    side = box[axis]
    return Cut(axis, (side.start + side.end) // 2 if side.is_count else (side.start + side.end) / 2)


def _descend(needed: Callable[[int], float], start: int, count: int) -> int:
    """The index below `count` that needs the least. What is needed falls, and then rises or becomes infinite."""
    index = start
    while index > 0 and needed(index) == math.inf:
        index -= 1
    for step in (1, -1):
        while 0 <= index + step < count and needed(index + step) < needed(index):
            index += step
    return index


class _Plan:
    """The choices in a window for some tolerances, which ask for about so many `bits`."""

    def __init__(
        self, window: Box, tolerances: Sequence[float], bits: int, magnitudes: Callable[[Regions], list[float]]
    ) -> None:
        self._window = window
        self._tolerances = tolerances
        self._magnitudes = magnitudes
        self._most_for_gauss = 0.4 * bits + 24
        self._most_midpoints = 3 * bits + 60
        self.choice = cache(self._choose)
        self._trimming = cache(self._find_trimming)
        self._method = cache(self._best_method)

    def parts(self) -> Iterator[tuple[Box, Method]]:
        pending = [self._window]
        for _ in range(2 * _MOST_CUTS):
            check_deadline()
            box = pending.pop()
            choice = self.choice(box)
            if isinstance(choice, Cut):
                pending += choice.parts_of(box)
                continue
            yield box, choice
            if not pending:
                return
        raise Failed

    def _excess(self, box: Box, regions: Regions) -> float:
        volume = sum(math.log2(side.end - side.start) for side in box)
        worst: float = max(map(operator.sub, self._magnitudes(regions), self._tolerances))
        return volume + worst

    def _plain_excess(self, box: Box) -> float:
        return self._excess(box, tuple(side.region(1) for side in box))

    def _can_cut(self, box: Box, axis: int) -> bool:
        side = box[axis]
        whole = self._window[axis]
        return side.end - side.start > (1 if side.is_count else _SHORTEST * (whole.end - whole.start))

    def _choose(self, box: Box) -> Cut | Method:
        if self._plain_excess(box) <= 0:
            return Method((), (1,) * len(box))
        for axis, side in enumerate(box):
            if side.is_count and side.start == 0 and side.end > 2:  # counts have ellipses only away from 0
                return _halving(box, axis)
        trimming = self._trimming(box)
        if trimming is not None:
            return trimming[0]
        method = self._method(box)
        stuck = [axis for axis, rule in enumerate(method.rules) if not rule.nodes]
        if stuck:
            return self._longest(box, stuck)
        by_gauss = [axis for axis, rule in enumerate(method.rules) if isinstance(rule, Gauss)]
        too_long = [axis for axis in by_gauss if method.rules[axis].nodes > self._most_for_gauss]
        if _nodes(method) > 3 * _COST_OF_A_PART * len(box):
            halvings = [
                _halving(box, axis) for axis in by_gauss if method.rules[axis].nodes > 8 and self._can_cut(box, axis)
            ]
            costs = {halving: sum(map(self._cost, halving.parts_of(box))) for halving in halvings}
            if costs and min(costs.values()) < self._cost(box):
                return min(costs, key=costs.__getitem__)
        return self._longest(box, too_long) if too_long else method

    def _longest(self, box: Box, axes: Sequence[int]) -> Cut:
        """The halving of the longest of some sides. A run of counts is measured against where it starts."""
        lengths = {}
        for axis in axes:
            side = box[axis]
            if self._can_cut(box, axis):
                lengths[axis] = (side.end - side.start) * (8 / (side.start + 1) if side.is_count else 1)
        if not lengths:
            raise Failed
        return _halving(box, max(lengths, key=lengths.__getitem__))

    def _find_trimming(self, box: Box) -> tuple[Cut, Box] | None:
        """A cut that takes a negligible slice off an end of an interval, and what is then left."""
        for share, (axis, side) in product(_SLICES, enumerate(box)):
            if side.is_count or not self._can_cut(box, axis):
                continue
            width = share * (side.end - side.start)
            for end, place in enumerate((side.start + width, side.end - width)):
                cut = Cut(axis, place)
                parts = cut.parts_of(box)
                if self._plain_excess(parts[end]) <= -2:
                    return cut, parts[1 - end]
        return None

    def _cost(self, box: Box) -> float:
        while self._plain_excess(box) > 0:
            trimming = self._trimming(box)
            if trimming is None:
                method = self._method(box)
                if not method.rules:
                    break
                return (_nodes(method) or math.inf) + _COST_OF_A_PART * len(box)
            _, box = trimming
        return 0

    def _best_method(self, box: Box) -> Method:
        """The cheapest rules. A side that has none gets a rule with no nodes."""
        pieces = [1] * len(box)
        excess = self._plain_excess(box)
        for axis, side in enumerate(box):
            if not side.is_count:
                finer = [*pieces[:axis], _PIECES // 2 + 1, *pieces[axis + 1 :]]
                lower = self._excess(box, tuple(map(Side.region, box, finer)))
                if lower < excess - _WORTH_PIECES:
                    pieces = finer
                    excess = lower
        if excess <= 0:
            return Method((), tuple(pieces))
        if excess == math.inf:
            return Method((Gauss(0),) * len(box), tuple(pieces))
        real = tuple(map(Side.region, box, pieces))
        rules = []
        for axis, side in enumerate(box):

            def excess_on(region: Region, axis: int = axis) -> float:
                return self._excess(box, (*real[:axis], region, *real[axis + 1 :]))

            rules.append(self._midpoints(side, excess_on) or self._gauss(side, excess_on))
        return Method(tuple(rules), tuple(pieces))

    def _gauss(self, side: Side, excess_on: Callable[[Region], float]) -> Gauss:
        every_count = side.end - side.start if side.is_count else math.inf
        if every_count <= 4:
            return Gauss(int(every_count))
        pieces = _PIECES if side.is_count else 1

        def needed(index: int) -> float:
            rho = _ELLIPSES[index]
            bits = excess_on(Region(side.start, side.last, pieces, rho=rho)) + math.log2(4 * rho / (rho - 1))
            return max(bits / (2 * math.log2(rho)), 1)

        index = _descend(needed, 2, len(_ELLIPSES))
        if needed(index) == math.inf and every_count > self._most_for_gauss:
            return Gauss(0)
        return Gauss(int(min(usual_degree(min(needed(index), 10_000)), every_count)), _ELLIPSES[index], pieces)

    def _midpoints(self, side: Side, excess_on: Callable[[Region], float]) -> Midpoints | None:
        """The midpoint rule, if the integrands are negligible at both ends and it needs few enough nodes."""
        slack = 8
        if side.is_count or any(excess_on(Region(end, end, 1)) > slack for end in (side.start, side.end)):
            return None
        length = side.end - side.start

        def needed(index: int) -> float:
            excess = excess_on(Region(side.start, side.end, _PIECES, _HEIGHTS[index] * length))
            return max(excess + 1, 1) * math.log(2) / (2 * math.pi * _HEIGHTS[index])

        for index in range(_descend(needed, 8, len(_HEIGHTS)), -1, -1):
            if needed(index) > self._most_midpoints:
                break
            rule = Midpoints(math.ceil(needed(index)), _HEIGHTS[index] * length, _PIECES)
            if all(
                excess_on(region) + magnitude_bits(factor) <= slack / 2 for factor, region in rule.error_terms(side)
            ):
                return rule
        return None
