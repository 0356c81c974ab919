"""Gauss-Legendre quadrature on balls, at the working precision, for many integrands at once.

`ProvedIntegrator` encloses each integral. `EstimatedIntegrator` compares two rules instead, and can nest. Arb's own
routine takes one integrand at a time, where a Jacobian has dozens that share nearly all their work.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

from flint import acb, arb, arb_mat, ctx

from numerics.backends import acb_backend
from numerics.backends.codegen import Primitives, compile_graph
from numerics.backends.integrands import SATURATING, Integrands
from numerics.backends.precision import magnitude_bits, working_precision
from numerics.monitor import Unsettled, check_deadline
from numerics.quadrature.tails import Unbounded, tail_bounds

Balls = Sequence[arb]
Panel = tuple[arb, arb]

_MOST_PANELS = 2000
_WIDENINGS = 8
_GENTLE = ("variable", "add", "subtract", "multiply", "negate", "square", "integral", "exp", "moment", *SATURATING)
_EVEN_NODES_PER_BIT = 8
_ELLIPSES = (2, 4, 8, 20)


class Uncertifiable(Unsettled):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"this cannot be certified, because {reason}; without --certify its digits are checked but not proved"
        )


class _Failed(Exception):
    """The integrals are not finite, or not within reach."""


@lru_cache(maxsize=256)
def _rule(degree: int, precision: int) -> tuple[list[arb], arb_mat]:
    with working_precision(precision):
        nodes, weights = zip(*(arb.legendre_p_root(degree, k, weight=True) for k in range(degree)), strict=True)
    return list(nodes), arb_mat([weights])


@lru_cache(maxsize=256)
def _even_rule(count: int) -> arb_mat:
    """Rows for the plain and the alternating sum."""
    return arb_mat([[1] * (count + 1), [(-1) ** k for k in range(count + 1)]])


def _degree(least: float) -> int:
    """From a short list, so that rules are reused."""
    degree = 2
    while degree < least:
        degree += 1 + degree // 6
    return degree


def _shortfall(sizes: Balls, tolerances: Sequence[float]) -> float:
    """By how many bits the worst size is above its tolerance."""
    return max(
        (magnitude_bits(size) - bits for size, bits in zip(sizes, tolerances, strict=True) if not size.is_zero()),
        default=-math.inf,
    )


def _as_errors(sizes: Balls) -> list[arb]:
    return [arb(0, size.abs_upper()) for size in sizes]


class _Integrator(ABC):
    def __init__(self, integrands: Integrands, primitives: Primitives) -> None:
        self._integrands = integrands
        self._inputs = [integrands.variable, *integrands.given]
        self._bodies = compile_graph(integrands.graph, self._inputs, integrands.bodies, primitives)
        self._features = compile_graph(integrands.graph, self._inputs, integrands.features, primitives)

    def __call__(self, scale: arb, lower: arb, upper: arb, *given: arb) -> Balls:
        try:
            if not scale.is_finite() or any(ball.is_nan() for ball in given):
                raise _Failed
            return self._integrate(scale, lower, upper, given)
        except _Failed:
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
                _as_errors(self._tail(scale, edges[i], side, at_edges[i], given)) for side, i in open_ends
            ]
            missing = max((_shortfall(part, tolerances) for part in parts), default=0)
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
            raise _Failed
        pending = [(panel, _shortfall(size, tolerances)) for panel, size in zip(pairwise(edges), sizes, strict=True)]
        while pending:
            check_deadline()
            (a, b), bits = pending.pop()
            part = self._panel(a, b, min(bits, ctx.prec), tolerances, given)
            if part is not None:
                parts.append(part)
            elif len(parts) + len(pending) > _MOST_PANELS or (middle := ((a + b) / 2).mid()) in (a, b):
                raise _Failed
            else:
                pending += [((a, middle), bits), ((middle, b), bits)]
        return [sum(column) for column in zip(*parts, strict=True)]

    def _size(self, a: arb, b: arb, at_a: Balls, at_b: Balls, given: Balls) -> Balls:
        """Roughly the integrals of the sizes, from the largest of three points. An end may be a singularity."""
        middle = list(map(abs, self._bodies(((a + b) / 2).mid(), *given)))
        if not all(ball.is_finite() for ball in middle):
            raise _Failed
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
                raise _Failed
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
            raise _Failed

        if not (first.is_finite() and last.is_finite()):
            raise _Failed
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


class ProvedIntegrator(_Integrator):
    """The mesh and the tolerances only decide how tight the enclosure is."""

    def __init__(self, integrands: Integrands, primitives: Primitives) -> None:
        names = {integrands.graph.operations[node].name for node in integrands.varying}
        if "integral" in names:
            raise Uncertifiable("it has a two-dimensional integral")
        if strange := names - {*acb_backend.PRIMITIVES, "variable", "add", "subtract", "multiply", "negate"}:
            raise Uncertifiable(f"an integrand is not known to be analytic ({min(strange)})")
        super().__init__(integrands, primitives)
        self._on_boxes = compile_graph(integrands.graph, self._inputs, integrands.bodies, acb_backend.PRIMITIVES)

    def _tail(self, scale: arb, edge: arb, side: int, at_edge: Balls, given: Balls) -> Balls:
        try:
            return tail_bounds(self._integrands, given, scale, edge, side, self._features(edge, *given)[0])
        except Unbounded:
            raise Uncertifiable("no bound is known for the tails of an integral") from None

    def _panel(self, a: arb, b: arb, bits: float, tolerances: Sequence[float], given: Balls) -> Balls | None:
        """If |f| ≤ M on the Bernstein ellipse ρ, n nodes on [-1, 1] err by at most 64M/(15(ρ - 1)ρ^(2n-1))."""
        if bits < 8:
            crude = [value * (b - a) for value in self._bodies(a.union(b), *given)]
            if _shortfall(crude, tolerances) <= 8:
                return crude
        centre, half, boxes = (a + b) / 2, (b - a) / 2, list(map(acb, given))
        best: tuple[int, int, list[arb]] | None = None
        for rho in _ELLIPSES:
            across, up = (arb(0, (half * (rho + sign / arb(rho)) / 2).abs_upper()) for sign in (1, -1))
            values = self._on_boxes(acb(centre + across, up), *boxes)
            if not all(value.is_finite() for value in values):
                break
            bounds = [value.abs_upper() * half * 64 * rho / (15 * (rho - 1)) for value in values]
            degree = _degree(min(_shortfall(bounds, tolerances) / (2 * math.log2(rho)), 2 * ctx.prec))
            if best is not None and degree >= best[0]:
                break
            best = degree, rho, bounds
        if best is None or best[0] > 0.4 * ctx.prec + 10:
            return None
        degree, rho, bounds = best
        errors = _as_errors([bound / arb(rho) ** (2 * degree) for bound in bounds])
        return [value + error for value, error in zip(self._by_rule(a, b, degree, given), errors, strict=True)]


class EstimatedIntegrator(_Integrator):
    @cached_property
    def _has_wide_strip(self) -> bool:
        """Whether the features alone say how fast the integrands vary: nothing oscillates, or has a pole of its own."""
        graph, varying = self._integrands.graph, set(self._integrands.varying)
        operations = (graph.operations[node] for node in varying)
        return all(op.name in _GENTLE or (op.name == "divide" and op.arguments[1] not in varying) for op in operations)

    def _integrate(self, scale: arb, lower: arb, upper: arb, given: Balls) -> Balls:
        suits = self._has_wide_strip and not (lower.is_finite() or upper.is_finite())
        even = self._by_trapezoids(scale, given) if suits else None
        return super()._integrate(scale, lower, upper, given) if even is None else even

    def _by_trapezoids(self, scale: arb, given: Balls) -> Balls | None:
        """On the whole line, with features of one size, even steps take a third of the nodes.

        Halving the step squares the error, so the gap to the rule with every other node checks the result.
        """
        edges = self._mesh(scale, arb.neg_inf(), arb.pos_inf(), given, 1.5 * ctx.prec + 30)
        features = [[float(value) for value in self._features(edge, *given)] for edge in edges]
        step = math.inf
        for (a, b), (at_a, at_b) in zip(pairwise(edges), pairwise(features), strict=True):
            weight, *others = (float(b - a) / (abs(y - x) or 1e-300) for x, y in zip(at_a, at_b, strict=True))
            # The usual functions have their poles at a distance of π.
            step = min(step, 3.2 * weight / ctx.prec**0.5, *(23 * length / ctx.prec for length in others))
        span = edges[-1] - edges[0]
        if not float(span) < step * _EVEN_NODES_PER_BIT * ctx.prec:
            return None
        count = 2 * math.ceil(float(span) / step / 2)
        length, bodies = span / count, self._bodies
        check_deadline()
        first = edges[0] - 0.37 * length  # off centre, or the two rules would agree on any odd function
        rows = arb_mat([bodies(first + length * k, *given) for k in range(count + 1)])
        sums, gaps = (_even_rule(count) * rows).tolist()
        results: list[arb] = []
        for index, (total, gap) in enumerate(zip(sums, gaps, strict=True)):
            size = max(abs(rows[k, index].mid()) for k in range(0, count, 4)) + abs(total)
            ends = (abs(rows[0, index]) + abs(rows[count, index])) * 8
            error = ends + (size * (gap.abs_lower() / size) ** 1.75 if gap.abs_lower() > 0 else 0)
            if not total.is_finite() or not error <= (size * arb(2) ** (12 - ctx.prec) + 4 * total.rad()).upper():
                return None
            results.append((total + arb(0, error.upper())) * length)
        return results

    def _tail(self, scale: arb, edge: arb, side: int, at_edge: Balls, given: Balls) -> Balls:
        return [size * scale for size in at_edge]

    def _panel(self, a: arb, b: arb, bits: float, tolerances: Sequence[float], given: Balls) -> Balls | None:
        """The degree rises until two rules agree, to within the tolerance or their own radii."""
        bits = max(bits, 0)
        degree = _degree(2 + bits / 5)
        coarse: Balls = self._by_rule(a, b, degree, given)
        while degree < 6 + bits / 3:
            degree = _degree(1.15 * degree + 1)
            fine = self._by_rule(a, b, degree, given)
            gaps = [(x - y).abs_lower() for x, y in zip(coarse, fine, strict=True)]
            if not all(ball.is_finite() for ball in fine):
                raise _Failed
            if _shortfall(gaps, tolerances) <= 4:
                return [
                    value + arb(0, abs(value.mid() - other.mid()).upper())
                    for value, other in zip(fine, coarse, strict=True)
                ]
            coarse = fine
        return None
