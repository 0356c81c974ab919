"""A mesh of quadrature panels in which no hump of an integrand can hide between the sampled points.

A model's equations contain normal means, which are integrated numerically to many digits. A product of factors that
rise and fall can peak far more sharply than any of them, as Φ(x - 99)·Φ(-x - 99) does. An integral whose error is
estimated by comparing two rules would miss such a peak altogether. To guard against that, each integrand is bounded
from its formula on each subinterval, or *panel*. The panel is halved until that bound is negligible, or within a factor
2³⁰ of the values at its ends.

The numbers are *balls*, Arb's intervals. Sizes are compared in *bits*: by their binary logarithms. An integrand is a
factor times the normal density φ(*position*), where the position is the variable or an increasing function of it, and
its other inputs are `given`. `limits` are the limits of integration. `graded(z, given)[0]` is the position at z, and
`_bodies` evaluates the integrands. The bounds are computed in *wide floats*, which have 53 bits but do not overflow at
1e308.
"""

import math
from functools import cached_property
from typing import Any

from flint import arb, ctx

from derive.terms.precision import magnitude_bits
from numerics.compiler.emission import Primitives, Program
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.bounds.programs import along_stretch
from numerics.quadrature.bounds.wide_floats import WIDE_FLOATS, wide_floats
from numerics.quadrature.mesh import MOST_PANELS, Balls, EdgeValues, Failed, Mesh
from numerics.support.time_limit import check_deadline

_HEADROOM_BITS = 30
"""How far a panel's bound may be above the sizes at its ends. It is tuned, so that the first rule sees any hump."""

_PLAIN_WIDTH = 16
"""A hump as wide as the normal density shows at the ends or the middle of a panel of so many deviations."""

_SLIVERS = 16
"""A sliver at the end of a panel is one over this of its width."""

_LOG_2 = math.log(2)


class GuardedMesh(Mesh):
    """The mesh of `EstimatedIntegrator`, which adds edges wherever a hump might hide."""

    is_patient = True  # the mesh goes on widening even for an integral that is far below the bound on its tails

    def __init__(self, integrands: Integrands, primitives: Primitives, bodies: Program) -> None:
        super().__init__(integrands, primitives, bodies)
        self._integrands = integrands

    @cached_property
    def _log_bounds(self) -> Program:
        return along_stretch(self._integrands, self._integrands.bodies).compiled(WIDE_FLOATS)

    def sampled(self, edges: list[arb], limits: Balls, given: Balls) -> list[EdgeValues]:
        """The integrands at the given edges, and at as many more as it takes to resolve every panel."""
        # The edges are passed from left to right. `pending` is a stack of those still ahead, with the nearest on top.
        pending = super().sampled(edges, limits, given)[::-1]
        done = [pending.pop()]
        constants = wide_floats(given)
        largest = [max(column) for column in zip(*(_bits(sample.values) for sample in done + pending), strict=True)]
        while pending:
            check_deadline()
            left = done[-1]
            right = pending[-1]
            middle = ((left.place + right.place) / 2).mid()
            if middle in (left.place, right.place) or self._is_resolved(left, right, largest, limits, given, constants):
                done.append(pending.pop())
                continue
            if len(done) + len(pending) > MOST_PANELS:
                raise Failed
            pending.append(EdgeValues(middle, self._bodies(middle, *given)))
            largest = list(map(max, largest, _bits(pending[-1].values)))
        return done

    def _is_resolved(
        self,
        left: EdgeValues,
        right: EdgeValues,
        largest: list[float],
        limits: Balls,
        given: Balls,
        constants: list[Any],
    ) -> bool:
        """Whether a panel hides no hump that matters.

        `largest` has each integrand's greatest size so far, in bits. `constants` are the `given` as wide floats.
        """
        ends = left.place, right.place
        at_left, at_right = (self.graded(end, given)[0] for end in ends)
        # Only a further Gaussian factor, an exponential or a power can make a hump narrower than the density's own.
        if not self.features.can_peak_sharply and abs(at_right - at_left) < _PLAIN_WIDTH:
            return True
        bounds = self._bound_bits(ends, given, constants)
        seen = map(max, _bits(left.values), _bits(right.values))
        # A bound is also allowed if it is below the rounding error of the integrand's largest value.
        allowed = [max(own + _HEADROOM_BITS, top - ctx.prec) for own, top in zip(seen, largest, strict=True)]
        doubtful = [index for index, bound in enumerate(bounds) if bound > allowed[index]]
        if not doubtful:
            return True
        # Terms that cancel put a bound far above the values on any stretch. But that excess only grows like a power
        # of the width, where a hump's grows exponentially. An integrand may also be infinite at a limit.
        inset = (right.place - left.place) / _SLIVERS
        near_left = self._bound_bits((left.place, (left.place + inset).mid()), given, constants)
        near_right = self._bound_bits(((right.place - inset).mid(), right.place), given, constants)
        is_at_limit = any(end == limit for end in ends for limit in limits)
        return all(
            _is_explained(bounds[index], max(near_left[index], near_right[index]), is_at_limit) for index in doubtful
        )

    def _bound_bits(self, ends: Balls, given: Balls, constants: list[Any]) -> list[float]:
        """For each integrand, the bits of a bound on its size between two ends."""
        positions = [self.graded(end, given)[0] for end in ends]
        first, last, at_first, at_last = wide_floats([*ends, *positions])
        bounds = self._log_bounds(first, last, max(at_first, -at_last), *constants)
        return [float(bound) / _LOG_2 if bound < math.inf else math.inf for bound in bounds]


def _is_explained(bound: float, near_ends: float, is_at_limit: bool) -> bool:
    """Whether a panel's bound is no sign of a hump: it is about as large near an end, or is infinite at a limit."""
    return bound <= near_ends + _HEADROOM_BITS or (is_at_limit and bound == math.inf)


def _bits(values: Balls) -> list[float]:
    """The binary logarithms of the sizes. A singularity at a limit does not count."""
    return [magnitude_bits(value) if value.is_finite() else -math.inf for value in values]
