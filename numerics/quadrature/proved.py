"""Integrals on balls that enclose the true value."""

import math
from collections.abc import Sequence

from flint import acb, arb, ctx

from numerics.compiler import acb_backend
from numerics.compiler.arb_backend import PRIMITIVES
from numerics.compiler.emission import Primitives, compile_graph, with_sums
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.mesh import Balls, shortfall, usual_degree
from numerics.quadrature.on_balls import BallIntegrator
from numerics.quadrature.tails import Unbounded, tail_bounds
from numerics.support.time_limit import Unsettled

_ELLIPSES = (2, 4, 8, 20)


class Uncertifiable(Unsettled):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"this cannot be certified, because {reason}; without --certify its digits are checked but not proved"
        )


class ProvedIntegrator(BallIntegrator):
    """The mesh and the tolerances only decide how tight the enclosure is."""

    def __init__(self, integrands: Integrands, primitives: Primitives) -> None:
        names = {integrands.graph.operations[node].name for node in integrands.varying}
        if "integral" in names:
            raise Uncertifiable("it has a two-dimensional integral")
        if strange := names - {*acb_backend.PRIMITIVES, "variable", "add", "subtract", "multiply", "negate"}:
            raise Uncertifiable(f"an integrand is not known to be analytic ({min(strange)})")
        super().__init__(integrands, primitives)
        self._position = compile_graph(integrands.graph, self._inputs, [integrands.position], primitives)
        self._on_boxes = compile_graph(integrands.graph, self._inputs, integrands.bodies, acb_backend.PRIMITIVES)

    def tail(self, scale: arb, edge: arb, side: int, given: Balls) -> Balls:
        try:
            return tail_bounds(self._integrands, given, scale, edge, side, *self._position(edge, *given))
        except Unbounded:
            raise Uncertifiable("no bound is known for the tails of an integral") from None

    def panel(self, a: arb, b: arb, bits: float, tolerances: Sequence[float], given: Balls) -> Balls | None:
        """If |f| ≤ M on the Bernstein ellipse ρ, n nodes on [-1, 1] err by at most 64M/(15(ρ - 1)ρ^(2n-1))."""
        if bits < 8:
            crude = [value * (b - a) for value in self._bodies(a.union(b), *given)]
            if shortfall(crude, tolerances) <= 8:
                return crude
        centre, half, boxes = (a + b) / 2, (b - a) / 2, list(map(acb, given))
        best: tuple[int, int, list[arb]] | None = None
        for rho in _ELLIPSES:
            across, up = (arb(0, (half * (rho + sign / arb(rho)) / 2).abs_upper()) for sign in (1, -1))
            values = self._on_boxes(acb(centre + across, up), *boxes)
            if not all(value.is_finite() for value in values):
                break
            bounds = [value.abs_upper() * half * 64 * rho / (15 * (rho - 1)) for value in values]
            degree = usual_degree(min(shortfall(bounds, tolerances) / (2 * math.log2(rho)), 2 * ctx.prec))
            if best is not None and degree >= best[0]:
                break
            best = degree, rho, bounds
        if best is None or best[0] > 0.4 * ctx.prec + 10:
            return None
        degree, rho, bounds = best
        errors = [arb(0, (bound / arb(rho) ** (2 * degree)).abs_upper()) for bound in bounds]
        return [value + error for value, error in zip(self._by_rule(a, b, degree, given), errors, strict=True)]


PROVED: Primitives = with_sums({**PRIMITIVES, "integrator": lambda integrands: ProvedIntegrator(integrands, PROVED)})
