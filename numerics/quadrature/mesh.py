"""The choice of panels for an integral on balls, and of how far out its tails begin."""

import math
from collections.abc import Callable, Iterator, Sequence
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
_INNER_REACH = 16


class Failed(Exception):
    """The integrals are not finite, or not within reach."""


class Piece(NamedTuple):
    """The integrals from one exact number to another."""

    start: arb
    end: arb
    values: Balls


class Sample(NamedTuple):
    """The integrands at an exact number."""

    place: arb
    values: Balls


def usual_degree(least: float) -> int:
    """From a short list, so that rules are reused."""
    degree = 2
    while degree < least:
        degree += 1 + degree // 6
    return degree


def shortfall(sizes: Balls, tolerances: Sequence[float]) -> float:
    """By how many bits the worst size is above its tolerance."""
    excesses = (magnitude_bits(size) - bits for size, bits in zip(sizes, tolerances, strict=True) if not size.is_zero())
    return max(excesses, default=-math.inf)


class Mesh:
    is_patient = False
    """Whether to go on widening for an integral that is far smaller than the bound on its tails."""

    def __init__(self, integrands: Integrands, primitives: Primitives, bodies: Program) -> None:
        self.features, self._bodies = Features(integrands), bodies
        self._graded, self._curvatures = (
            compile_graph(integrands.graph, self.features.inputs, nodes, primitives)
            for nodes in (self.features.graded, self.features.curvatures)
        )
        self._inner = len(self.features.inner_variables)

    def graded(self, z: arb, given: Balls) -> Balls:
        return self._graded(z, *[arb(0)] * self._inner, *given)

    def curvature(self, z: arb, given: Balls) -> arb:
        """The largest one; over the whole reach of any inner variable that it depends on."""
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
    ) -> list[Piece]:
        """In order, from one limit to the other, each good to the working precision of the whole."""
        depth = 1.4 * ctx.prec + 20
        for widening in range(_WIDENINGS):
            samples = self.sampled(self.edges(scale, lower, upper, given, depth), (lower, upper), given)
            edges = [sample.place for sample in samples]
            sizes = [self._size(a.place, b.place, a.values, b.values, given) for a, b in pairwise(samples)]
            tolerances = [max(map(magnitude_bits, column)) - ctx.prec + 2 for column in zip(*sizes, strict=True)]
            before = [] if lower.is_finite() else [Piece(lower, edges[0], tail(scale, edges[0], -1, given))]
            after = [] if upper.is_finite() else [Piece(edges[-1], upper, tail(scale, edges[-1], 1, given))]
            missing = max((shortfall(piece.values, tolerances) for piece in before + after), default=0)
            # An integral that is far smaller than its weight is left with the bound that it has.
            if missing <= 0 or (30 * ctx.prec < missing < math.inf and not self.is_patient):
                break
            step = 2 * depth if missing == math.inf else 2 * missing + 10
            depth += min(max(step, depth * (widening - 1)), 60 * ctx.prec + 3 * depth)
        for piece in before + after:
            tolerances = list(map(max, tolerances, map(magnitude_bits, piece.values)))
        if math.inf in tolerances:
            raise Failed
        pending = [(ends, shortfall(size, tolerances)) for ends, size in zip(pairwise(edges), sizes, strict=True)]
        while pending:
            check_deadline()
            (a, b), bits = pending.pop()
            if (values := panel(a, b, min(bits, ctx.prec), tolerances, given)) is not None:
                after.append(Piece(a, b, values))
            elif len(after) + len(pending) > MOST_PANELS or (middle := ((a + b) / 2).mid()) in (a, b):
                raise Failed
            else:
                pending += [((a, middle), bits), ((middle, b), bits)]
        return before + after[::-1]

    def sampled(self, edges: list[arb], limits: Balls, given: Balls) -> list[Sample]:
        """The integrands at the edges of the panels."""
        return [Sample(edge, self._bodies(edge, *given)) for edge in edges]

    def _size(self, a: arb, b: arb, at_a: Balls, at_b: Balls, given: Balls) -> Balls:
        """Roughly the integrals of the sizes, from the largest of three points. An end may be a singularity."""
        middle = self._bodies(((a + b) / 2).mid(), *given)
        if not all(ball.is_finite() for ball in middle):
            raise Failed
        columns = zip(middle, at_a, at_b, strict=True)
        return [max(value.abs_upper() for value in column if value.is_finite()) * (b - a) for column in columns]

    def _is_rough(self, a: arb, b: arb, limits: Balls, given: Balls) -> bool:
        def is_near_a_zero(z: arb) -> bool:
            size = self.curvature(z, given)
            return size * (b - a) ** 2 > ROUGH_PANEL and all(size * abs(z - end) ** 2 > ROUGH_END for end in limits)

        return bool(self.features.curvatures) and any(is_near_a_zero((a + (b - a) * share).mid()) for share in _PROBES)

    def edges(self, scale: arb, lower: arb, upper: arb, given: Balls, depth: float) -> list[arb]:
        """Exact edges, between which no feature changes much. They stop short only of an infinite limit."""
        middles, limits = [ball.mid() for ball in given], [end for end in (lower, upper) if end.is_finite()]
        at_zero, at_lower, at_upper = (
            self.graded(z, middles)[0].mid() if z.is_finite() else z for z in (arb(0), lower, upper)
        )
        nearest = at_lower if at_lower > 0 else at_upper if at_upper < 0 else arb(0)
        reach = (nearest * nearest + depth).sqrt()
        first = lower if lower.is_finite() else (-(at_zero + reach).max(1) * scale).mid()
        last = upper if upper.is_finite() else ((reach - at_zero).max(1) * scale).mid()

        def grades(z: arb) -> list[float]:
            position, *others = (ball.mid() for ball in self.graded(z, middles))
            fallen = math.copysign(abs(float(position * position - nearest * nearest)) ** 0.5, float(position))
            if math.isnan(fallen):
                raise Failed
            return [fallen, math.asinh(fallen / 5), *(math.asinh(float(other) / 3) for other in others)]

        def edges_after(a: arb, at_a: list[float], b: arb, at_b: list[float]) -> Iterator[tuple[arb, float]]:
            pending = [(b, at_b)]
            for _ in range(MOST_PANELS):
                b, at_b = pending[-1]
                is_far, middle = at_b[0] < -(depth**0.5) or at_a[0] > depth**0.5, ((a + b) / 2).mid()
                is_fine = is_far or all(not abs(x - y) > 1.1 for x, y in zip(at_a[1:], at_b[1:], strict=True))
                if (is_fine or middle in (a, b)) and not self._is_rough(a, b, limits, given):
                    a, at_a = pending.pop()
                    yield a, at_a[0]
                    if not pending:
                        return
                elif abs(b - a) < abs(a) * arb(2) ** (12 - ctx.prec) and is_fine:
                    break
                else:
                    pending.append((middle, grades(middle)))
            raise Failed

        if not (first.is_finite() and last.is_finite()):
            raise Failed
        edges = [(first, grades(first)[0]), *edges_after(first, grades(first), last, grades(last))]
        while not lower.is_finite() and len(edges) > 2 and edges[1][1] < -(depth**0.5):
            del edges[0]
        while not upper.is_finite() and len(edges) > 2 and edges[-2][1] > depth**0.5:
            del edges[-1]
        return [edge for edge, _ in edges]
