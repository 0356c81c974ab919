"""Splits the range of a high-precision Gaussian integral into finite subintervals, the *panels*, and two tails.

A model's equations contain means over normal variables, which must be as precise as the digits that a user asks for. A
Gauss rule converges fast only where its integrand varies gently, and cannot reach an infinite limit. So the panels are
integrated, and the tails are only bounded. The caller supplies both the rule and the bound, so the choices made here
affect only how tight the result is. The numbers are Arb's intervals, called balls.

The integrals have the form ∫ g(z)·φ(position(z)) dz, for the standard normal density φ. In a plain mean over N(0, 1)
the position is z. A mean of a function of a prox, at an input x ~ N(m, s²), is written as an integral over the prox z
itself, because the inverse map x(z) is explicit. The position is then the standardised input (x(z) - m)/s. Its slope is
at least 1/s, which shows how far out z must go for φ to be small. The code calls that s the `scale`.

`Mesh.pieces` takes three steps:

1. Choose a window outside which φ is below exp(-`depth`/2) of its peak. Widen it until the tails are negligible.
2. Halve the window into panels, until the position and the argument of each function such as Φ change little over any
   panel. The change is measured on an asinh scale, so an argument counts most where it is near 0.
3. Integrate each panel, and halve it again if the rule misses the *tolerance*, which is log₂ of the error allowed.

For example, E Φ(1000·G) at 100 bits starts with the depth 160, so its window is about |z| < 12.6. Its panels are a few
thousandths wide next to the step at 0, and widen geometrically away from it. Such a quick change is called a *feature*.
The constants for the depth and the widths are tuned for speed.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from flint import arb, ctx

from derive.terms.precision import magnitude_bits
from numerics.compiler.emission import Primitives, Program, compile_graph
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.features import ROUGH_END, ROUGH_PANEL, Features
from numerics.support.time_limit import check_deadline

Balls = Sequence[arb]

MOST_PANELS = 2000
_WIDENINGS = 8
_PROBES = [math.sin(math.pi * (k + 0.5) / 32) ** 2 for k in range(16)]
"""Where in a panel the curvature is sampled, as fractions of its width. They crowd towards the ends."""
_INNER_REACH = 16
"""How far from 0 an inner integral's variable is taken to range."""
_MOST_CHANGE = 1.1
"""How much each of the `grades` of a `_GradedPoint` may change over one panel."""


class Failed(Exception):
    """The integrals are not finite, or not within reach."""


class PartialIntegrals(NamedTuple):
    """The integrals from one exact number to another."""

    start: arb
    end: arb
    values: Balls


class EdgeValues(NamedTuple):
    """The integrands at an exact number."""

    place: arb
    values: Balls


class _GradedPoint(NamedTuple):
    """A value `place` of z, with the numbers that are compared between the two ends of a panel.

    There φ(position) is exp(-fallen²/2) of its peak, and `fallen` has the position's sign. If the range includes the
    position 0, `fallen` is just the position. The `grades` are asinh(fallen/5), and asinh(a/3) for the argument a of
    each function such as Φ.
    """

    place: arb
    fallen: float
    grades: list[float]


def usual_degree(least: float) -> int:
    """A number of nodes that is at least `least`. It comes from a short list, so that rules are reused."""
    degree = 2
    while degree < least:
        degree += 1 + degree // 6
    return degree


def shortfall(sizes: Balls, tolerances: Sequence[float]) -> float:
    """By how many bits the worst size is above its tolerance."""
    excesses = (magnitude_bits(size) - bits for size, bits in zip(sizes, tolerances, strict=True) if not size.is_zero())
    return max(excesses, default=-math.inf)


class Mesh:
    """The choice of panels for some integrands that share their nodes.

    `bodies` is the compiled function that gives the integrands' values, with the factor φ included. Its arguments are z
    and the values `given`, which are those that the integrands take from outside the integral.
    """

    is_patient = False
    """Whether to go on widening for an integral that is far smaller than the bound on its tails."""

    def __init__(self, integrands: Integrands, primitives: Primitives, bodies: Program) -> None:
        self.features = Features(integrands)
        self._bodies = bodies
        self._graded, self._curvatures = (
            compile_graph(integrands.graph, self.features.inputs, nodes, primitives)
            for nodes in (self.features.graded, self.features.curvatures)
        )
        self._inner = len(self.features.inner_variables)

    def graded(self, z: arb, given: Balls) -> Balls:
        """At z: the position, and then the argument of each function, such as Φ, that changes most near 0."""
        return self._graded(z, *[arb(0)] * self._inner, *given)

    def curvature(self, z: arb, given: Balls) -> arb:
        """About 1/d², where d is the distance from z to the nearest narrow feature.

        This detects what the ends of a panel cannot show, such as a pole, or an argument that dips to 0 and comes back.
        It is |(log F)''| for a formula F that has a real or complex zero at the feature. The variable of any inner
        integral ranges over ±`_INNER_REACH`.
        """
        found = self._curvatures(z, *[arb(0, _INNER_REACH)] * self._inner, *(ball.mid() for ball in given))
        size = arb.abs_upper if self.features.has_mixed_curvature else arb.abs_lower
        return max(size(ball) if ball.is_finite() else arb.pos_inf() for ball in found)

    def pieces(
        self,
        tail: Callable[[arb, arb, int, Balls], Balls],
        panel: Callable[[arb, arb, float, Sequence[float], Balls], Balls | None],
        scale: arb,
        lower: arb,
        upper: arb,
        given: Balls,
    ) -> list[PartialIntegrals]:
        """The parts of the integrals from `lower` to `upper`, in order, each good to the precision of the whole.

        `tail` and `panel` are the methods of a `BallIntegrator`. `tail` encloses the integrals beyond an edge. `panel`
        gives those over one panel, or None if that panel must be halved to meet the tolerances.
        """
        depth = 1.4 * ctx.prec + 20  # 2·log 2 is about 1.4, so φ falls below the precision
        for widening in range(_WIDENINGS):
            samples = self.sampled(self.edges(scale, lower, upper, given, depth), (lower, upper), given)
            edges = [sample.place for sample in samples]
            sizes = [self._size(left, right, given) for left, right in pairwise(samples)]
            tolerances = [max(map(magnitude_bits, column)) - ctx.prec + 2 for column in zip(*sizes, strict=True)]
            before = []
            after = []
            if not lower.is_finite():
                before.append(PartialIntegrals(lower, edges[0], tail(scale, edges[0], -1, given)))
            if not upper.is_finite():
                after.append(PartialIntegrals(edges[-1], upper, tail(scale, edges[-1], 1, given)))
            missing = max((shortfall(part.values, tolerances) for part in before + after), default=0)
            # If the tails' bounds are too large by over 30 times the precision, the integral is far smaller than φ
            # suggests. Widening would cost too much, so it is left with the bound that it has.
            is_hopeless = 30 * ctx.prec < missing < math.inf and not self.is_patient
            if missing <= 0 or is_hopeless:
                break
            depth = _widened(depth, missing, widening)
        # No panel need be more accurate than the tails are.
        for part in before + after:
            tolerances = list(map(max, tolerances, map(magnitude_bits, part.values)))
        if math.inf in tolerances:
            raise Failed
        # The panels are taken from right to left, and halved where the integrator asks for that.
        pending = [(ends, shortfall(size, tolerances)) for ends, size in zip(pairwise(edges), sizes, strict=True)]
        while pending:
            check_deadline()
            (a, b), bits = pending.pop()
            values = panel(a, b, min(bits, ctx.prec), tolerances, given)
            if values is not None:
                after.append(PartialIntegrals(a, b, values))
                continue
            middle = ((a + b) / 2).mid()
            if len(after) + len(pending) > MOST_PANELS or middle in (a, b):
                raise Failed
            pending += [((a, middle), bits), ((middle, b), bits)]
        return before + after[::-1]

    def sampled(self, edges: list[arb], limits: Balls, given: Balls) -> list[EdgeValues]:
        """The integrands at the edges of the panels. A subclass may add edges."""
        return [EdgeValues(edge, self._bodies(edge, *given)) for edge in edges]

    def _size(self, left: EdgeValues, right: EdgeValues, given: Balls) -> Balls:
        """Roughly each ∫|body| over a panel, from the largest of three points. An end may be a singularity."""
        middle = self._bodies(((left.place + right.place) / 2).mid(), *given)
        if not all(ball.is_finite() for ball in middle):
            raise Failed
        width = right.place - left.place
        columns = zip(middle, left.values, right.values, strict=True)
        return [max(value.abs_upper() for value in column if value.is_finite()) * width for column in columns]

    def _is_rough(self, a: arb, b: arb, limits: Balls, given: Balls) -> bool:
        """Whether the panel [a, b] is too wide for a narrow feature near it, other than one at a limit."""

        def is_near_a_zero(z: arb) -> bool:
            size = self.curvature(z, given)
            return size * (b - a) ** 2 > ROUGH_PANEL and all(size * abs(z - end) ** 2 > ROUGH_END for end in limits)

        return bool(self.features.curvatures) and any(is_near_a_zero((a + (b - a) * share).mid()) for share in _PROBES)

    def edges(self, scale: arb, lower: arb, upper: arb, given: Balls, depth: float) -> list[arb]:
        """Exact edges, between which no feature changes much. They stop short only of an infinite limit."""
        middles = [ball.mid() for ball in given]
        limits = [end for end in (lower, upper) if end.is_finite()]
        at_zero, at_lower, at_upper = (
            self.graded(z, middles)[0].mid() if z.is_finite() else z for z in (arb(0), lower, upper)
        )
        # φ peaks at the position in the range that is nearest to 0.
        nearest = arb(0)
        if at_lower > 0:
            nearest = at_lower
        elif at_upper < 0:
            nearest = at_upper
        reach = (nearest * nearest + depth).sqrt()
        first = lower if lower.is_finite() else (-(at_zero + reach).max(1) * scale).mid()
        last = upper if upper.is_finite() else ((reach - at_zero).max(1) * scale).mid()
        if not (first.is_finite() and last.is_finite()):
            raise Failed

        def grade(z: arb) -> _GradedPoint:
            position, *others = (ball.mid() for ball in self.graded(z, middles))
            fallen = math.copysign(abs(float(position * position - nearest * nearest)) ** 0.5, float(position))
            if math.isnan(fallen):
                raise Failed
            return _GradedPoint(z, fallen, [math.asinh(fallen / 5), *(math.asinh(float(x) / 3) for x in others)])

        far = depth**0.5
        points = self._subdivided(grade, first, last, far, limits, given)
        # The position may rise faster than its least slope, so the outermost panels may be beyond the window.
        while not lower.is_finite() and len(points) > 2 and points[1].fallen < -far:
            del points[0]
        while not upper.is_finite() and len(points) > 2 and points[-2].fallen > far:
            del points[-1]
        return [point.place for point in points]

    def _subdivided(
        self, grade: Callable[[arb], _GradedPoint], first: arb, last: arb, far: float, limits: Balls, given: Balls
    ) -> list[_GradedPoint]:
        """Edges from `first` to `last`, by halving. The `grades` are ignored where |`fallen`| exceeds `far`."""
        done = [grade(first)]
        pending = [grade(last)]
        for _ in range(MOST_PANELS):
            left = done[-1]
            right = pending[-1]
            a = left.place
            b = right.place
            middle = ((a + b) / 2).mid()
            is_far = right.fallen < -far or left.fallen > far
            is_fine = is_far or not any(
                abs(x - y) > _MOST_CHANGE for x, y in zip(left.grades, right.grades, strict=True)
            )
            if (is_fine or middle in (a, b)) and not self._is_rough(a, b, limits, given):
                done.append(pending.pop())
                if not pending:
                    return done
            elif is_fine and abs(b - a) < abs(a) * arb(2) ** (12 - ctx.prec):
                break  # still rough at the limit of the precision: there is a singularity inside the range
            else:
                pending.append(grade(middle))
        raise Failed


def _widened(depth: float, missing: float, widening: int) -> float:
    """The next depth, after the tails were `missing` so many bits.

    A bit costs about 1.4 of depth, and 2 leaves a margin. Later widenings grow faster, up to a tuned cap.
    """
    step = 2 * depth if missing == math.inf else 2 * missing + 10
    return depth + min(max(step, depth * (widening - 1)), 60 * ctx.prec + 3 * depth)
