"""Gauss-Legendre quadrature on balls, at the working precision, for many integrands at once.

Arb's own routine takes one integrand at a time, where a Jacobian has dozens that share nearly all their work.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import lru_cache

from flint import arb, arb_mat, ctx

from derive.terms.precision import working_precision
from numerics.compiler.emission import Primitives, compile_graph
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.mesh import Balls, Failed, Mesh


@lru_cache(maxsize=256)
def gauss_legendre(degree: int, bits: int) -> tuple[tuple[arb, ...], ...]:
    """The nodes and weights on [-1, 1], from which every quadrature here takes its own."""
    with working_precision(bits):
        return tuple(zip(*(arb.legendre_p_root(degree, k, weight=True) for k in range(degree)), strict=True))


class BallIntegrator(ABC):
    """The mesh only chooses where to ask for a `tail` or a `panel`. That these fill the range is checked here."""

    def __init__(self, integrands: Integrands, primitives: Primitives, mesh: type[Mesh] = Mesh) -> None:
        self._integrands, self._inputs = integrands, [integrands.variable, *integrands.given]
        self._bodies = compile_graph(integrands.graph, self._inputs, integrands.bodies, primitives)
        self._mesh = mesh(integrands, primitives, self._bodies)

    def __call__(self, scale: arb, lower: arb, upper: arb, *given: arb) -> Balls:
        try:
            if not scale.is_finite() or any(ball.is_nan() for ball in given):
                raise Failed
            return self._integrate(scale, lower, upper, given)
        except Failed:
            return [arb.nan()] * len(self._integrands.bodies)

    def _integrate(self, scale: arb, lower: arb, upper: arb, given: Balls) -> Balls:
        starts, ends, parts = zip(*self._mesh.pieces(self.tail, self.panel, scale, lower, upper, given), strict=True)
        if not all(end == start for end, start in zip((lower, *ends), (*starts, upper), strict=True)):
            raise Failed
        return [sum(column) for column in zip(*parts, strict=True)]

    def _by_rule(self, a: arb, b: arb, degree: int, given: Balls) -> Balls:
        nodes, weights = gauss_legendre(degree, -(-ctx.prec // 64) * 64)
        centre, half, bodies = (a + b) / 2, (b - a) / 2, self._bodies
        values = arb_mat([bodies(centre + half * node, *given) for node in nodes])
        return list((arb_mat([weights]) * values * half).entries())

    @abstractmethod
    def tail(self, scale: arb, edge: arb, side: int, given: Balls) -> Balls:
        """The integrals beyond an edge, as balls round 0."""

    @abstractmethod
    def panel(self, a: arb, b: arb, bits: float, tolerances: Sequence[float], given: Balls) -> Balls | None:
        """The integrals over a panel that seems to need so many bits, or None to have it halved."""
