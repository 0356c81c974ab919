"""Two quadrature rules for one *side* of a box, each with a proved bound on its error.

A side is an interval, or a run of counts, and its length L is then their number. Both rules have positive weights that
add up to L. Each errs by at most L·Σ factor·M over its `error_terms`, where M bounds |f| on a `Region` of the complex
plane, in which f must be analytic.

**Gauss's rule** with n nodes is exact up to the degree 2n - 1. Take the ellipse whose foci are the side's ends, and
whose semi-axes add up to ρ times half their distance. The j-th Chebyshev coefficient of f is at most 2M/ρʲ, so a
polynomial of the degree 2n - 1 is within 2M/((ρ - 1)·ρ^(2n - 1)) of f. The factor is twice that, without M.

**The midpoint rule** with n nodes has the step h = L/n. Take the rectangle that reaches a height a above and below the
side, which starts at A. By the residue theorem, the error is the integral of f(z)/(1 + exp(∓2πi(z - A)/h)) round its
upper and its lower half. The divisor is at least exp(2πa/h) - 1 in size along the top, and at least exp(2πy/h) at the
height y on the two ends. So if f is negligible at both ends, the error falls geometrically with n. For a normal
density this rule needs less than half the nodes of Gauss's.

The numbers are *balls*, Arb's intervals.
"""

import math
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from flint import acb, arb, arb_poly, ctx, fmpq, fmpq_poly

from derive.terms.precision import working_precision
from numerics.quadrature.mesh import Balls
from numerics.quadrature.on_balls import gauss_legendre


class Region(NamedTuple):
    """The rectangle that reaches a `height` above and below an interval, or else that interval's ellipse ρ."""

    first: float
    last: float
    pieces: int
    height: float = 0
    rho: float | None = None

    def boxes(self) -> list[acb]:
        """As many complex boxes as there are `pieces`, which together cover the region."""
        centre = (arb(self.first) + arb(self.last)) / 2
        across = (arb(self.last) - arb(self.first)) / 2
        up = arb(self.height)
        if self.rho is not None:
            up = across * (self.rho - 1 / arb(self.rho)) / 2
            across = across * (self.rho + 1 / arb(self.rho)) / 2
        boxes = []
        for a, b in pairwise(arb(2 * k - self.pieces) / self.pieces for k in range(self.pieces + 1)):
            share = arb(1) if self.rho is None else (1 - a.union(b).abs_lower() ** 2).sqrt()
            boxes.append(acb((centre + across * a).union(centre + across * b), arb(0, (up * share).abs_upper())))
        return boxes


class Side(NamedTuple):
    """The interval from `start` to `end`, or the counts from `start` up to `end` - 1. Both numbers are exact."""

    start: float
    end: float
    is_count: bool

    @property
    def last(self) -> float:
        return self.end - 1 if self.is_count else self.end

    def length(self) -> arb:
        return arb(self.end) - arb(self.start)

    def region(self, pieces: int) -> Region:
        return Region(self.start, self.last, pieces)


class Gauss(NamedTuple):
    """Gauss's rule, with the ellipse ρ > 1 that bounds its error. That is covered by so many `pieces`."""

    nodes: int
    rho: float = 2
    pieces: int = 1

    def _takes_every_count(self, side: Side) -> bool:
        return side.is_count and self.nodes >= side.end - side.start

    def nodes_and_weights(self, side: Side) -> tuple[Balls, Balls]:
        if self._takes_every_count(side):
            counts = range(int(side.start), int(side.end))
            return list(map(arb, counts)), [arb(1)] * len(counts)
        bits = 64 * math.ceil(ctx.prec / 64)  # rounded up, so that rules are reused
        centre = (arb(side.start) + arb(side.last)) / 2
        if side.is_count:
            offsets, weights = gauss_for_counts(self.nodes, int(side.end - side.start), bits)
            return [centre + offset for offset in offsets], weights
        half = side.length() / 2
        nodes, weights = gauss_legendre(self.nodes, bits)
        return [centre + half * node for node in nodes], [half * weight for weight in weights]

    def error_terms(self, side: Side) -> list[tuple[arb, Region]]:
        if self._takes_every_count(side):
            return []
        rho = arb(self.rho)
        factor = 4 / ((rho - 1) * rho ** (2 * self.nodes - 1))
        return [(factor, Region(side.start, side.last, self.pieces, rho=self.rho))]


class Midpoints(NamedTuple):
    """The midpoint rule on an interval, with the `height` > 0 that bounds its error. That takes so many `pieces`."""

    nodes: int
    height: float
    pieces: int

    def nodes_and_weights(self, side: Side) -> tuple[Balls, Balls]:
        step = side.length() / self.nodes
        return [side.start + step * (2 * k + 1) / 2 for k in range(self.nodes)], [step] * self.nodes

    def error_terms(self, side: Side) -> list[tuple[arb, Region]]:
        """The top and the bottom, and then the ends. Each end is taken in parts, since f may grow with the height."""
        decay = 2 * arb.pi() * self.nodes / side.length()  # this is 2π/h
        terms = [(2 / (decay * self.height).expm1(), Region(side.start, side.end, self.pieces, self.height))]
        for low, high in pairwise((0, self.height / 4, self.height / 2, self.height)):
            factor = (-decay * low).exp() / (arb.pi() * self.nodes)
            terms += [(factor, Region(end, end, 1, high)) for end in (side.start, side.end)]
        return terms


Rule = Gauss | Midpoints


@lru_cache(maxsize=1024)
def gauss_for_counts(degree: int, length: int, bits: int) -> tuple[Balls, Balls]:
    """Gauss's rule for a sum over N = `length` counts in a row. Its nodes are measured from their centre.

    The monic orthogonal polynomials of that sum obey p[j + 1] = x·p[j] - b[j]·p[j - 1], with
    b[j] = j²(N² - j²)/(4(4j² - 1)). The nodes are the roots of p[n], and a weight is N·b[1]⋯b[n - 1]/(p[n - 1]·p[n]′).
    """
    x = fmpq_poly([0, 1])
    before = fmpq_poly([1])
    polynomial = x
    norm = fmpq(length)
    for j in range(1, degree):
        b = fmpq(j * j * (length * length - j * j), 4 * (4 * j * j - 1))
        before, polynomial = polynomial, x * polynomial - b * before
        norm *= b
    with working_precision(bits + 4 * degree):  # the terms of the polynomials cancel
        nodes = [root.real * length for root, _ in polynomial(x * length).complex_roots()]
        divisor = arb_poly(before * polynomial.derivative())
        return nodes, [norm / divisor(node) for node in nodes]
