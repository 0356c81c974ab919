"""Gauss-Legendre quadrature on balls, at the working precision, for many integrands at once.

Arb's own routine takes one integrand at a time, where a Jacobian has dozens that share nearly all their work.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from flint import arb, arb_mat, ctx

from derive.terms.precision import magnitude_bits, working_precision
from numerics.backends.codegen import Primitives, compile_graph
from numerics.backends.integrands import Integrands
from numerics.monitor import check_deadline

Balls = Sequence[arb]

_MOST_PANELS = 2000
_WIDENINGS = 8


class Failed(Exception):
    """The integrals are not finite, or not within reach."""


@lru_cache(maxsize=256)
def _rule(degree: int, precision: int) -> tuple[list[arb], arb_mat]:
    with working_precision(precision):
        nodes, weights = zip(*(arb.legendre_p_root(degree, k, weight=True) for k in range(degree)), strict=True)
    return list(nodes), arb_mat([weights])


def usual_degree(least: float) -> int:
    """From a short list, so that rules are reused."""
    degree = 2
    while degree < least:
        degree += 1 + degree // 6
    return degree


def shortfall(sizes: Balls, tolerances: Sequence[float]) -> float:
    """By how many bits the worst size is above its tolerance."""
    return max(
        (magnitude_bits(size) - bits for size, bits in zip(sizes, tolerances, strict=True) if not size.is_zero()),
        default=-math.inf,
    )


def as_errors(sizes: Balls) -> list[arb]:
    return [arb(0, size.abs_upper()) for size in sizes]


class BallIntegrator(ABC):
    def __init__(self, integrands: Integrands, primitives: Primitives) -> None:
        self._integrands = integrands
        self._inputs = [integrands.variable, *integrands.given]
        self._bodies = compile_graph(integrands.graph, self._inputs, integrands.bodies, primitives)
        self._features = compile_graph(integrands.graph, self._inputs, integrands.features, primitives)

    def __call__(self, scale: arb, lower: arb, upper: arb, *given: arb) -> Balls:
        try:
            if not scale.is_finite() or any(ball.is_nan() for ball in given):
                raise Failed
            return self._integrate(scale, lower, upper, given)
        except Failed:
            return [arb.nan()] * len(self._integrands.bodies)

    def _integrate(self, scale: arb, lower: arb, upper: arb, given: Balls) -> Balls:
        depth = 1.4 * ctx.prec + 20
        open_ends = [(side, index) for side, index, end in ((-1, 0, lower), (1, -1, upper)) if not end.is_finite()]
        for _ in range(_WIDENINGS):
            edges = self._mesh(scale, lower, upper, given, depth)
            at_edges = [list(map(abs, self._bodies(edge, *given))) for edge in edges]
            sizes = [
                self._size(*panel, *ends, given)
                for panel, ends in zip(pairwise(edges), pairwise(at_edges), strict=True)
            ]
            tolerances = [max(map(magnitude_bits, column)) - ctx.prec + 2 for column in zip(*sizes, strict=True)]
            parts: list[Balls] = [
                as_errors(self._tail(scale, edges[i], side, at_edges[i], given)) for side, i in open_ends
            ]
            missing = max((shortfall(part, tolerances) for part in parts), default=0)
            # An integral that is far smaller than its weight is left with the bound that it has.
            if missing <= 0 or 30 * ctx.prec < missing < math.inf:
                break
            depth = 3 * depth if missing == math.inf else depth + 2 * missing + 10
        tolerances = (
            [max(bits, *map(magnitude_bits, tails)) for bits, *tails in zip(tolerances, *parts, strict=True)]
            if parts
            else tolerances
        )
        if math.inf in tolerances:
            raise Failed
        pending = [(panel, shortfall(size, tolerances)) for panel, size in zip(pairwise(edges), sizes, strict=True)]
        while pending:
            check_deadline()
            (a, b), bits = pending.pop()
            part = self._panel(a, b, min(bits, ctx.prec), tolerances, given)
            if part is not None:
                parts.append(part)
            elif len(parts) + len(pending) > _MOST_PANELS or (middle := ((a + b) / 2).mid()) in (a, b):
                raise Failed
            else:
                pending += [((a, middle), bits), ((middle, b), bits)]
        return [sum(column) for column in zip(*parts, strict=True)]

    def _size(self, a: arb, b: arb, at_a: Balls, at_b: Balls, given: Balls) -> Balls:
        """Roughly the integrals of the sizes, from the largest of three points. An end may be a singularity."""
        middle = list(map(abs, self._bodies(((a + b) / 2).mid(), *given)))
        if not all(ball.is_finite() for ball in middle):
            raise Failed
        columns = zip(middle, at_a, at_b, strict=True)
        return [max(value.abs_upper() for value in column if value.is_finite()) * (b - a) for column in columns]

    def _mesh(self, scale: arb, lower: arb, upper: arb, given: Balls, depth: float) -> list[arb]:
        """Exact edges, between which no feature changes much. They stop short only of an infinite limit."""
        middles = [ball.mid() for ball in given]
        at_zero, at_lower, at_upper = (
            self._features(z, *middles)[0].mid() if z.is_finite() else z for z in (arb(0), lower, upper)
        )
        nearest = at_lower if at_lower > 0 else at_upper if at_upper < 0 else arb(0)
        reach = (nearest * nearest + depth).sqrt()
        first = lower if lower.is_finite() else (-(at_zero + reach).max(1) * scale).mid()
        last = upper if upper.is_finite() else ((reach - at_zero).max(1) * scale).mid()

        def grades(z: arb) -> list[float]:
            position, *others = (ball.mid() for ball in self._features(z, *middles))
            fallen = math.copysign(abs(float(position * position - nearest * nearest)) ** 0.5, float(position))
            if math.isnan(fallen):
                raise Failed
            return [fallen, math.asinh(fallen / 5), *(math.asinh(float(other) / 3) for other in others)]

        def edges_after(a: arb, at_a: list[float], b: arb, at_b: list[float]) -> Iterator[tuple[arb, float]]:
            pending = [(b, at_b)]
            for _ in range(_MOST_PANELS):
                b, at_b = pending[-1]
                is_far = at_b[0] < -(depth**0.5) or at_a[0] > depth**0.5
                middle = ((a + b) / 2).mid()
                if (
                    is_far
                    or all(not abs(x - y) > 1.1 for x, y in zip(at_a[1:], at_b[1:], strict=True))
                    or middle in (a, b)
                ):
                    a, at_a = pending.pop()
                    yield a, at_a[0]
                    if not pending:
                        return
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

    def _by_rule(self, a: arb, b: arb, degree: int, given: Balls) -> Balls:
        nodes, weights = _rule(degree, -(-ctx.prec // 64) * 64)
        centre, half, bodies = (a + b) / 2, (b - a) / 2, self._bodies
        return list((weights * arb_mat([bodies(centre + half * node, *given) for node in nodes]) * half).entries())

    @abstractmethod
    def _tail(self, scale: arb, edge: arb, side: int, at_edge: Balls, given: Balls) -> Balls:
        """The sizes of the integrals beyond an edge."""

    @abstractmethod
    def _panel(self, a: arb, b: arb, bits: float, tolerances: Sequence[float], given: Balls) -> Balls | None:
        """The integrals over a panel that seems to need so many bits, or None to have it halved."""
