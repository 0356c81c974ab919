"""Integrals on balls whose radius comes from comparing two rules, and from bounds on the tails.

That is no proof, but these can nest.
"""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import chain, pairwise

from flint import arb, arb_mat, ctx

from derive.terms.shapes import Shape
from numerics.compiler.emission import Primitives, Program
from numerics.compiler.scheduling import Integrands
from numerics.compiler.shapes import shaped
from numerics.quadrature.bounds.programs import beyond_edge
from numerics.quadrature.bounds.wide_floats import WIDE_FLOATS, ball_within, wide_floats
from numerics.quadrature.guarded_mesh import GuardedMesh
from numerics.quadrature.mesh import Balls, Failed, shortfall, usual_degree
from numerics.quadrature.on_balls import BallIntegrator
from numerics.quadrature.shifted import ShiftedMeans
from numerics.support.time_limit import check_deadline

_GENTLE = (
    "variable",
    "add",
    "subtract",
    "multiply",
    "negate",
    "square",
    "integral",
    "exp",
    "expm1",
    "moment",
    *shaped(Shape.SETTLING),
)
_EVEN_NODES_PER_BIT = 8
_DOUBLINGS = 7


@lru_cache(maxsize=256)
def _even_rule(count: int) -> arb_mat:
    """Rows for the plain and the alternating sum."""
    return arb_mat([[1] * (count + 1), [(-1) ** k for k in range(count + 1)]])


def _told(size: arb) -> arb:
    """What is left of terms that cancel is no pole."""
    return arb(0) if size.contains(0) and size.rad() < 1 else size.mid()


class EstimatedIntegrator(BallIntegrator):
    def __init__(self, integrands: Integrands, primitives: Primitives) -> None:
        super().__init__(integrands, primitives, GuardedMesh)
        self._shifted = ShiftedMeans.of(integrands, self._mesh.features, primitives)

    @cached_property
    def _log_tails(self) -> Program:
        return beyond_edge(self._integrands, self._integrands.bodies).compiled(WIDE_FLOATS)

    @cached_property
    def _has_wide_strip(self) -> bool:
        """Whether the features alone say how fast the integrands vary: nothing oscillates, or has a pole of its own."""
        graph, varying = self._integrands.graph, set(self._integrands.varying)
        operations = (graph.operations[node] for node in varying)
        is_gentle = (
            op.name in _GENTLE or (op.name == "divide" and op.arguments[1] not in varying) for op in operations
        )
        return all(is_gentle) and not (self._mesh.features.curvatures or self._mesh.features.exponents)

    def _integrate(self, scale: arb, lower: arb, upper: arb, given: Balls) -> Balls:
        if self._shifted and (means := self._shifted(given)):
            return means
        if self._mesh.features.singular:
            self._check_limits(scale, lower, upper, given)
        suits = self._has_wide_strip and not (lower.is_finite() or upper.is_finite())
        even = self._by_trapezoids(scale, given) if suits else None
        return super()._integrate(scale, lower, upper, given) if even is None else even

    def _check_limits(self, scale: arb, lower: arb, upper: arb, given: Balls) -> None:
        """A pole at a limit must be weaker than 1/z, however little weight there is at that limit."""
        for limit, inwards in ((lower, scale.mid()), (upper, -scale.mid())):
            steps = [inwards * arb(2) ** -(ctx.prec * quarters // 4) for quarters in (2, 3) if limit.is_finite()]
            masses = [[abs(value * step) for value in self._bodies(limit + step, *given)] for step in steps]
            if any(2 * _told(nearer) > further.mid() for further, nearer in zip(*masses, strict=True)):
                raise Failed

    def _by_trapezoids(self, scale: arb, given: Balls) -> Balls | None:
        """On the whole line, with features of one size, even steps take a third of the nodes.

        Halving the step squares the error, so the gap to the rule with every other node checks the result.
        """
        edges = self._mesh.edges(scale, arb.neg_inf(), arb.pos_inf(), given, 1.5 * ctx.prec + 30)
        features = [[float(value) for value in self._mesh.graded(edge, given)] for edge in edges]
        step = math.inf
        for (a, b), (at_a, at_b) in zip(pairwise(edges), pairwise(features), strict=True):
            weight, *others = (float(b - a) / (abs(y - x) or 1e-300) for x, y in zip(at_a, at_b, strict=True))
            # The usual functions have their poles at a distance of π.
            step = min(step, 3.2 * weight / ctx.prec**0.5, *(23 * length / ctx.prec for length in others))
        span = edges[-1] - edges[0]
        if self._integrands.graph.operations[self._integrands.variable].value != 1:
            step *= 0.72  # a second try at an outer integral would cost more than this does
        if not float(span) < step * _EVEN_NODES_PER_BIT * ctx.prec:
            return None
        count = 2 * math.ceil(float(span) / step / 2)
        length, bodies = span / count, self._bodies
        check_deadline()
        first = edges[0] - 0.37 * length  # off centre, or the two rules would agree on any odd function
        rows = arb_mat([bodies(first + length * k, *given) for k in range(count + 1)])
        sums, gaps = (_even_rule(count) * rows).tolist()
        before = self.tail(scale, first.mid(), -1, given)
        after = self.tail(scale, (first + span).mid(), 1, given)
        results: list[arb] = []
        for index, (total, gap) in enumerate(zip(sums, gaps, strict=True)):
            size = max(abs(rows[k, index].mid()) for k in range(0, count, 4)) + abs(total)
            ends = (abs(rows[0, index]) + abs(rows[count, index])) * 8 + (before[index] + after[index]).rad() / length
            error = ends + (size * (gap.abs_lower() / size) ** 1.75 if gap.abs_lower() > 0 else 0)
            if not total.is_finite() or not error <= (size * arb(2) ** (12 - ctx.prec) + 4 * total.rad()).upper():
                return None
            results.append((total + arb(0, error.upper())) * length)
        return results

    def tail(self, scale: arb, edge: arb, side: int, given: Balls) -> Balls:
        """The bound that the formula gives. It is infinite if the formula gives one only from further out."""
        bounds = self._bounds_beyond(scale, edge, side, given)
        reach = side * (abs(edge) + scale)
        further = (self._bounds_beyond(scale, (edge + reach * 2**k).mid(), side, given) for k in range(_DOUBLINGS))
        if not any(all(ball.is_finite() for ball in each) for each in chain([bounds], further)):
            raise Failed
        return bounds

    def _bounds_beyond(self, scale: arb, edge: arb, side: int, given: Balls) -> Balls:
        out = side * self._mesh.graded(edge, given)[0]
        log_bounds = self._log_tails(*wide_floats([edge, side * scale, out, *given]))
        return [ball_within(bound) * scale for bound in log_bounds]

    def panel(self, a: arb, b: arb, bits: float, tolerances: Sequence[float], given: Balls) -> Balls | None:
        """The degree rises until two rules agree, to within the tolerance or their own radii."""
        bits = max(bits, 0)
        degree = usual_degree(2 + bits / 5)
        coarse: Balls = self._by_rule(a, b, degree, given)
        while degree < 6 + bits / 3:
            degree = usual_degree(1.15 * degree + 1)
            fine = self._by_rule(a, b, degree, given)
            gaps = [(x - y).abs_lower() for x, y in zip(coarse, fine, strict=True)]
            if not all(ball.is_finite() for ball in fine):
                raise Failed
            if shortfall(gaps, tolerances) <= 4:
                return [
                    value + arb(0, abs(value.mid() - other.mid()).upper())
                    for value, other in zip(fine, coarse, strict=True)
                ]
            coarse = fine
        return None
