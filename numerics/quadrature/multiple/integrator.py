"""Balls that are proved to contain integrals which nest, or which run over Poisson counts.

The integrals are written as multiple integrals (`flattening`). Each is the sum of two parts:

- the part outside a finite box, the *window*, which is only bounded (`window`);
- the window's own, which is cut again and again into smaller boxes. On each, the integral is a product of quadrature
  rules plus a bound on its error (`product_rule`), or if it is negligible just a ball round 0.

A `Tiling` says where to cut and which rules to take. The cutting and the bounds are done here, so a bad choice can
make a ball wide but not wrong. The inputs may be wide balls too: every step then holds for all of their points.
"""

import math
from collections.abc import Sequence
from functools import cache

from flint import acb, arb, ctx

from derive.terms.precision import magnitude_bits, working_precision
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.mesh import Balls, Failed, shortfall
from numerics.quadrature.multiple.axes import Axis, Count, MultipleIntegrals
from numerics.quadrature.multiple.flattening import flattened
from numerics.quadrature.multiple.product_rule import Box, Cut, ProductRule
from numerics.quadrature.multiple.rules import Rule, Side
from numerics.quadrature.multiple.substitutions import over_the_deviation
from numerics.quadrature.multiple.tiling import Tiling
from numerics.quadrature.multiple.window import Window, Windows
from numerics.quadrature.tails import Unbounded
from numerics.quadrature.uncertifiable import Uncertifiable
from numerics.support.time_limit import check_deadline

# These three limit the effort and set the accuracy, but no result's truth rests on them.
_REACHES = (12, 16, 22, 30, 42, 60, 90, 140)
_MOST_EXTENT_BITS = 400
_SPARE_BITS = 16


class MultipleIntegrator:
    """An integrator whose balls contain the true integrals. It is called with the values of the `inputs`."""

    def __init__(self, integrands: Integrands) -> None:
        self._count = len(integrands.members)
        self._parts = list(map(_OverOneRange, flattened(integrands)))

    def __call__(self, *inputs: arb) -> Balls:
        """Each integral. All are nan if any is not finite or not within reach."""
        try:
            if any(ball.is_nan() for ball in inputs):
                raise Failed
            return [sum(column) for column in zip(*(part(inputs) for part in self._parts), strict=True)]
        except Failed:
            return [arb.nan()] * self._count
        except Unbounded:
            raise Uncertifiable("no bound is known for the tails of an integral") from None


class _OverOneRange:
    """The integrator of multiple integrals that have the same axes."""

    def __init__(self, integrals: MultipleIntegrals) -> None:
        self._axes = integrals.axes
        self._windows = Windows(integrals)
        in_deviation = over_the_deviation(integrals)
        self._has_deviation = in_deviation is not None
        variables = [axis.variable for axis in integrals.axes]
        self._rule = ProductRule(integrals.graph, integrals.inputs, variables, in_deviation or integrals.bodies)

    def __call__(self, inputs: Balls) -> Balls:
        bits = ctx.prec
        with working_precision(bits + _SPARE_BITS):
            constants = self._rule.constants(*inputs)
        if not all(ball.is_finite() for ball in constants):
            raise Failed
        as_boxes = list(map(acb, constants))
        largest = cache(lambda regions: self._rule.largest(regions, as_boxes))

        def sums(box: Box, rules: Sequence[Rule]) -> Balls:
            largest_count = max((int(side.end) for side in box if side.is_count), default=0)
            with working_precision(bits + _SPARE_BITS + largest_count.bit_length()):  # terms as large as it cancel
                return self._rule.sums(box, rules, constants)

        tiling = Tiling(largest, sums, guesses=self._windows.at(1, inputs).sizes)
        window = self._wide_enough(tiling, inputs)
        terms: list[Balls] = [[arb(0, bound) for bound in window.outside]]
        pending = [self._box(window)]
        tiling.require_affordable()
        while pending:
            check_deadline()
            box = pending.pop()
            choice = tiling.choice(box)
            if isinstance(choice, Cut):
                pending += choice.parts_of(box)
                continue
            terms.append(choice.errors(box, largest))
            if choice.rules:
                terms.append(sums(box, choice.rules))
        with working_precision(bits + _SPARE_BITS):
            totals = [sum(column, arb(0)) for column in zip(*filter(None, terms), strict=True)]
        if not all(ball.is_finite() for ball in totals):
            raise Failed
        return totals

    def _wide_enough(self, tiling: Tiling, inputs: Balls) -> Window:
        """The first window whose outside is negligible, or else the widest. The tiling is calibrated on it."""
        found = None
        for reach in _REACHES:
            window = self._windows.at(reach, inputs)
            if not all(ball.is_finite() for ball in window.outside):
                continue
            is_last = reach == _REACHES[-1]
            if not is_last and shortfall(window.outside, tiling.tolerances) > 0:
                continue
            found = window
            tiling.calibrate(self._box(window))
            if shortfall(window.outside, tiling.tolerances) <= 0:
                break
        if found is None:
            raise Failed
        return found

    def _box(self, window: Window) -> Box:
        """A box that contains the window, in the variables of the product rule."""
        extents = list(window.extents)
        if self._has_deviation:
            extents[0] = window.deviation
        return tuple(map(_side, self._axes, extents))


def _side(axis: Axis, extent: arb) -> Side:
    """The part of an axis's range that is within a power of 2 above the extent."""
    bits = magnitude_bits(extent)  # the extent is below 2^bits
    if not abs(bits) < _MOST_EXTENT_BITS:
        raise Failed
    if isinstance(axis, Count):
        return Side(0, 2 ** math.ceil(max(bits, 0)), is_count=True)
    return Side(max(axis.lower, -(2.0**bits)), min(axis.upper, 2.0**bits), is_count=False)
