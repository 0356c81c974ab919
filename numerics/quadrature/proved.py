"""Gaussian integrals as intervals that are proved to contain the true value, for certified numbers and for proofs.

An estimator's limiting equations contain means over x ~ N(m, s²). Each is written as

    ∫ g(z)·φ(position(z)) dz,   with the standard normal density φ and position(z) = (x(z) - m)/s.

Usually z is x itself. For a mean of a proximal map with no closed form, z is the map's result, since the input
x(z) = z + step·loss′(z) is then explicit. In both cases the position has a slope of at least 1/s, and s is the `scale`.

The numbers are *balls*, Arb's intervals. The range is cut into finite subintervals, the *panels*, and infinite tails. A
tail is bounded from the integrand's formula and that slope. On a panel the Gauss-Legendre rule is used, with this bound
on its error: if f is analytic and |f| ≤ M inside the Bernstein ellipse ρ, then n nodes on [-1, 1] err by at most

    64·M / (15·(ρ - 1)·ρ^(2n - 1)).

That ellipse has the foci ±1 and the semi-axes (ρ ± 1/ρ)/2. Evaluating f on a complex box round it gives M, and a finite
result there also proves that f is analytic. Integrals that nest, and means over counts, go to `multiple`.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from flint import acb, arb, ctx

from numerics.compiler import acb_backend
from numerics.compiler.arb_backend import PRIMITIVES
from numerics.compiler.emission import Primitives, compile_graph, with_sums
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.mesh import Balls, shortfall, usual_degree
from numerics.quadrature.multiple.integrator import MultipleIntegrator
from numerics.quadrature.on_balls import BallIntegrator
from numerics.quadrature.tails import Unbounded, tail_bounds
from numerics.quadrature.uncertifiable import Uncertifiable, require_analytic

_ELLIPSES = (2, 4, 8, 20)
"""The values of ρ to try. A larger ellipse needs fewer nodes, until it nears a singularity."""
_FEW_BITS = 8
"""A panel that needs fewer bits is first tried with no rule: as its width times the integrand's range."""


class _RuleChoice(NamedTuple):
    """A number of nodes and an ellipse ρ. Each integral errs by at most its entry of `bounds` over ρ^(2·degree)."""

    degree: int
    rho: int
    bounds: list[arb]


class ProvedIntegrator(BallIntegrator):
    """An integrator whose balls contain the true integrals. The panels and tolerances decide only how tight they are.

    Several integrands, the *bodies*, are integrated together, and `given` has their inputs other than z. The base class
    chooses the panels, and asks for each `tail` and `panel`.
    """

    def __init__(self, integrands: Integrands, primitives: Primitives) -> None:
        require_analytic(integrands.graph, integrands.varying, acb_backend.PRIMITIVES)
        super().__init__(integrands, primitives)
        self._position = compile_graph(integrands.graph, self._inputs, [integrands.position], primitives)
        self._on_boxes = compile_graph(integrands.graph, self._inputs, integrands.bodies, acb_backend.PRIMITIVES)

    def tail(self, scale: arb, edge: arb, side: int, given: Balls) -> Balls:
        """Balls that contain the integrals beyond `edge`: to its left if `side` is -1, and to its right if it is 1."""
        try:
            return tail_bounds(self._integrands, given, scale, edge, side, *self._position(edge, *given))
        except Unbounded:
            raise Uncertifiable("no bound is known for the tails of an integral") from None

    def panel(self, a: arb, b: arb, bits: float, tolerances: Sequence[float], given: Balls) -> Balls | None:
        """The integrals over [a, b], or None to have that panel halved.

        A tolerance is the base-2 logarithm of the error that one integral may have, and `shortfall` says by how many
        bits some errors exceed theirs. `bits` is an estimate of the accuracy that this panel needs.
        """
        if bits < _FEW_BITS:
            crude = [value * (b - a) for value in self._bodies(a.union(b), *given)]
            if shortfall(crude, tolerances) <= _FEW_BITS:
                return crude
        best = self._cheapest_rule(a, b, tolerances, given)
        most_nodes = 0.4 * ctx.prec + 10  # a tuned value: beyond this, two halves are cheaper
        if best is None or best.degree > most_nodes:
            return None
        errors = [arb(0, (bound / arb(best.rho) ** (2 * best.degree)).abs_upper()) for bound in best.bounds]
        return [value + error for value, error in zip(self._by_rule(a, b, best.degree, given), errors, strict=True)]

    def _cheapest_rule(self, a: arb, b: arb, tolerances: Sequence[float], given: Balls) -> _RuleChoice | None:
        """The ellipse round [a, b] that needs the fewest nodes, or None if each may contain a singularity."""
        centre = (a + b) / 2
        half = (b - a) / 2
        boxes = list(map(acb, given))
        best: _RuleChoice | None = None
        for rho in _ELLIPSES:
            across = arb(0, (half * (rho + 1 / arb(rho)) / 2).abs_upper())
            up = arb(0, (half * (rho - 1 / arb(rho)) / 2).abs_upper())
            values = self._on_boxes(acb(centre + across, up), *boxes)
            if not all(value.is_finite() for value in values):
                break
            # This is the module's error bound without its factor ρ^(-2n), scaled from [-1, 1] to [a, b].
            bounds = [value.abs_upper() * half * 64 * rho / (15 * (rho - 1)) for value in values]
            degree = usual_degree(min(shortfall(bounds, tolerances) / (2 * math.log2(rho)), 2 * ctx.prec))
            if best is not None and degree >= best.degree:
                break
            best = _RuleChoice(degree, rho, bounds)
        return best


def _integrator(integrands: Integrands) -> ProvedIntegrator | MultipleIntegrator:
    operations = integrands.graph.operations
    scale, *_ = integrands.inputs
    if operations[scale].name == "counts" or any(operations[node].name == "integral" for node in integrands.varying):
        return MultipleIntegrator(integrands)
    return ProvedIntegrator(integrands, PROVED)


PROVED: Primitives = with_sums({**PRIMITIVES, "counts": lambda rate: rate, "integrator": _integrator})
"""The Arb back end with proved integrals: the table of operations with which a rigorous program is compiled."""
