"""Subdivides the range of an integral until no narrow peak of the integrand can hide between the sampled points.

A model's equations contain normal means, which are integrated numerically to many digits, with the error estimated by
comparing two quadrature rules. Both rules would miss a peak that lies between their nodes, and would agree on a wrong
number. A product of rising and falling factors can have such a peak, or *hump*, where no factor changes quickly:
Φ(x - 99)·Φ(-x - 99) has one at x = 0.

So on each subinterval, or *panel*, an upper bound on |integrand| is worked out from the integrand's formula. The panel
is halved until that bound is negligible, or is within a factor 2³⁰ of the values at the panel's ends.

A mean over x ~ N(m, s²) is written as an integral over a variable z, of which x is an increasing function x(z). Usually
z is x itself or its prox. So the integrand is a factor times φ(position), where φ is the standard normal density and
the *position* is the standardised value (x(z) - m)/s.

Numbers are Arb's intervals (`Balls`), and sizes are compared in *bits*, which are their binary logarithms. Several
integrands share one mesh. Their inputs other than z are `given`, and `limits` are the two limits of integration.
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
        """The compiled function that bounds log|integrand| on a panel, for each integrand.

        It takes the panel's ends, the least |position| on it, and the `given`. All are "wide floats", which have 53
        bits but do not overflow at 1e308.
        """
        return along_stretch(self._integrands, self._integrands.bodies).compiled(WIDE_FLOATS)

    def sampled(self, edges: list[arb], limits: Balls, given: Balls) -> list[EdgeValues]:
        """The integrands at the given `edges` between panels, and at as many more as it takes to rule out hidden peaks.

        Each result has an edge's value of z (`place`), and the `values` that `_bodies` gives for the integrands there.
        """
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
        at_left, at_right = (self.graded(end, given)[0] for end in ends)  # the position at each end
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
        # A bound can also be far above the values because terms cancel. It is then about as large on a short sliver at
        # an end of the panel, since such an excess grows only like a power of the width, where a hump's grows
        # exponentially. So the bounds on the two slivers tell the cases apart. An integrand may be infinite at a limit.
        inset = (right.place - left.place) / _SLIVERS
        near_left = self._bound_bits((left.place, (left.place + inset).mid()), given, constants)
        near_right = self._bound_bits(((right.place - inset).mid(), right.place), given, constants)
        is_at_limit = any(end == limit for end in ends for limit in limits)
        return all(
            _is_explained(bounds[index], max(near_left[index], near_right[index]), is_at_limit) for index in doubtful
        )

    def _bound_bits(self, ends: Balls, given: Balls, constants: list[Any]) -> list[float]:
        """For each integrand, the bits of a bound on its size between two ends."""
        positions = [self.graded(end, given)[0] for end in ends]  # the first entry of `graded` is the position
        first, last, at_first, at_last = wide_floats([*ends, *positions])
        bounds = self._log_bounds(first, last, max(at_first, -at_last), *constants)
        return [float(bound) / _LOG_2 if bound < math.inf else math.inf for bound in bounds]


def _is_explained(bound: float, near_ends: float, is_at_limit: bool) -> bool:
    """Whether a panel's bound is no sign of a hump: it is about as large near an end, or is infinite at a limit."""
    return bound <= near_ends + _HEADROOM_BITS or (is_at_limit and bound == math.inf)


def _bits(values: Balls) -> list[float]:
    """The binary logarithms of the sizes. A singularity at a limit does not count."""
    return [magnitude_bits(value) if value.is_finite() else -math.inf for value in values]
