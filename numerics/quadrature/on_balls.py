"""Gauss-Legendre quadrature at any precision for many integrands at once: the base of proved and estimated integrals.

An estimator's limiting equations contain Gaussian means with no closed form, and a root to many digits needs those
means and their derivatives to as many. The numbers are *balls*, the Arb library's intervals, each a midpoint and a
radius. Arb's own routine takes one integrand at a time, where a Jacobian has dozens that share nearly all their work.

A mean over x ~ N(m, s²) is written as an integral over a variable z, of which x is an increasing function x(z). Usually
z is x itself, or the prox of x, in which x is explicit even if the prox has no formula. So each integral has the form

    ∫ f(z)·φ((x(z) - m)/s) dz,

where φ is the standard normal density. The argument of φ rises with z by a slope of at least 1/`scale`, where the scale
is usually s, and that bounds how slowly the tails can decay. A whole integrand is called a *body*, and its inputs other
than z are `given`.

A `Mesh` cuts the range into finite subintervals, the *panels*, and up to two infinite *tails*. The integral is the sum
of a Gauss-Legendre rule on each panel, with the tails counted as error. A subclass says how to bound or estimate the
error of each part.
"""

import math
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
    """The Gauss-Legendre nodes and weights on [-1, 1]. The float64 rules are rounded from these too."""
    with working_precision(bits):
        return tuple(zip(*(arb.legendre_p_root(degree, k, weight=True) for k in range(degree)), strict=True))


class BallIntegrator(ABC):
    """The integrator of some bodies that share their variable, their normal density and their limits.

    The mesh only chooses where to ask for a `tail` or a `panel`. That these fill the range is checked here, so that no
    proof rests on the mesh.
    """

    def __init__(self, integrands: Integrands, primitives: Primitives, mesh: type[Mesh] = Mesh) -> None:
        self._integrands = integrands
        self._inputs = [integrands.variable, *integrands.given]
        self._bodies = compile_graph(integrands.graph, self._inputs, integrands.bodies, primitives)
        self._mesh = mesh(integrands, primitives, self._bodies)

    def __call__(self, scale: arb, lower: arb, upper: arb, *given: arb) -> Balls:
        """Each body's integral from `lower` to `upper`. All are nan if any is not finite or not within reach."""
        try:
            if not scale.is_finite() or any(ball.is_nan() for ball in given):
                raise Failed
            return self._integrate(scale, lower, upper, given)
        except Failed:
            return [arb.nan()] * len(self._integrands.bodies)

    def _integrate(self, scale: arb, lower: arb, upper: arb, given: Balls) -> Balls:
        starts, ends, parts = zip(*self._mesh.pieces(self.tail, self.panel, scale, lower, upper, given), strict=True)
        fills_the_range = all(end == start for end, start in zip((lower, *ends), (*starts, upper), strict=True))
        if not fills_the_range:
            raise Failed
        return [sum(column) for column in zip(*parts, strict=True)]

    def _by_rule(self, a: arb, b: arb, degree: int, given: Balls) -> Balls:
        """The sums of the rule with `degree` nodes on [a, b]. They enclose its rounding, but not its own error."""
        bits = 64 * math.ceil(ctx.prec / 64)  # rounded up, so that rules are reused
        nodes, weights = gauss_legendre(degree, bits)
        centre = (a + b) / 2
        half = (b - a) / 2
        bodies = self._bodies
        values = arb_mat([bodies(centre + half * node, *given) for node in nodes])
        return list((arb_mat([weights]) * values * half).entries())

    @abstractmethod
    def tail(self, scale: arb, edge: arb, side: int, given: Balls) -> Balls:
        """The integrals beyond an edge, as balls round 0. The `side` is -1 for the left tail and 1 for the right."""

    @abstractmethod
    def panel(self, a: arb, b: arb, bits: float, tolerances: Sequence[float], given: Balls) -> Balls | None:
        """The integrals over [a, b], or None to have that panel halved.

        Each body's integral may have an absolute error of 2^tolerance. `bits` is the mesh's estimate of the relative
        accuracy that this asks of the panel.
        """
