"""A finite box, the *window*, that holds nearly all of a multiple integral, and a proved bound on the rest.

Each infinite axis is matched with a standard normal t. For a normal variable z, t is its position, the argument of its
weight φ. The position has a slope of at least 1/scale, so dz ≤ scale·dt, and z lies between 0 and scale·(t - t₀), where
t₀ is the position at z = 0. A count k with the rate λ is Poisson's quantile at Φ(t). Each of its two tails then has a
probability of at least Φ(-|t|) ≥ exp(-(|t| + 2)²), and by Chernoff's bound one has at most exp(-(√k - √λ)²). So

    |√k - √λ| ≤ |t| + 2,   and   k ≤ 2λ + 4t² + 16.

Fix a *reach* R, and let v be the amount, if any, by which the largest |t| exceeds R. Each t is then θ·(R + v) for some
θ in [-1, 1]. From that, the rules of `tails` bound every variable, and every integrand over its weights, by some
size·exp(rate·v). At v = 0 the variables are within their sizes, which gives the window. Any of the d normals may be the
largest, with either sign, so for R > rate the integral of the absolute value outside the window is at most

    2d·size·φ(R)/(R - rate).

This also proves that the integral converges absolutely. A finite axis has the length 1, and adds no factor.
"""

from collections.abc import Sequence
from typing import NamedTuple

from flint import arb

from numerics.compiler.emission import compile_graph
from numerics.compiler.graph import Node
from numerics.quadrature.mesh import Balls
from numerics.quadrature.multiple.axes import Count, MultipleIntegrals, Normal, constants_in, rewritten
from numerics.quadrature.multiple.functions import ON_BALLS
from numerics.quadrature.tails import Growth, Unbounded, growth_of


class Window(NamedTuple):
    """What is known at one reach.

    Attributes:
        extents: For each axis, a bound on its variable's absolute value in the window.
        sizes: For each integrand, a bound on it there, without its weights.
        outside: For each integrand, a bound on its integral outside the window. It is infinite if R is too small.
        deviation: A bound on |√n·log(λ/n)| in the window, with n = k + 1, for the outermost count.
    """

    extents: Balls
    sizes: Balls
    outside: Balls
    deviation: arb


class Windows:
    """The windows of some multiple integrals. `Unbounded` is raised if no rule bounds one of their operations."""

    def __init__(self, integrals: MultipleIntegrals) -> None:
        graph = integrals.graph
        self._integrals = integrals
        self._at_zero = {}
        used = list(integrals.bodies)
        for axis in integrals.axes:
            if isinstance(axis, Count):
                used += [axis.rate, axis.log_rate]
            else:
                (self._at_zero[axis],) = rewritten(graph, [axis.position], {axis.variable: graph.zero})
                used += [axis.scale, self._at_zero[axis]]
        self._constants = constants_in(graph, used)
        self._values = compile_graph(graph, integrals.inputs, self._constants, ON_BALLS)

    def at(self, reach: int, inputs: Balls) -> Window:
        graph, _, axes, bodies = self._integrals
        known = dict(zip(self._constants, map(_constant, self._values(*inputs)), strict=True))
        t = Growth.along(arb(0, reach), arb(0, 1))
        slopes = _constant(arb(1))  # the product of the bounds on each dz/dt
        weights = set()
        for axis in axes:
            if isinstance(axis, Count):
                (rate,) = self._growths([axis.rate], known)
                if rate.constant is None and not rate.is_nonnegative:  # the count may have no law in the tails
                    raise Unbounded
                rest = growth_of("add", [growth_of("square", [t]).times(arb(4)), _constant(arb(16))])
                most = growth_of("add", [rate.times(arb(2)), rest])
                known[axis.variable] = Growth(most.size, most.rate, least=arb(0))
                weight = axis.chance
            elif axis.is_finite:
                known[axis.variable] = _constant(arb(axis.lower).union(arb(axis.upper)))
                continue
            else:
                scale, at_zero = self._growths([axis.scale, self._at_zero[axis]], known)
                furthest = growth_of("multiply", [scale, growth_of("subtract", [t, at_zero])])
                known[axis.variable] = furthest.times(arb(0, 1))
                known[axis.position] = t
                slopes = growth_of("multiply", [slopes, Growth(scale.size, scale.rate)])
                weight = graph.apply("phi", axis.position)
            known[weight] = Growth.of_weight(weight)
            weights.add(weight)
        growths = self._growths(bodies, known)
        if not all(growth.weights == weights or growth.size.is_zero() for growth in growths):
            raise Unbounded
        growths = [growth_of("multiply", [growth, slopes]) for growth in growths]
        return Window(
            extents=[known[axis.variable].size for axis in axes],
            sizes=[growth.size for growth in growths],
            outside=[_outside(growth, reach, len(weights)) for growth in growths],
            deviation=self._deviation(reach, known),
        )

    def _growths(self, nodes: Sequence[Node], known: dict[Node, Growth]) -> list[Growth]:
        """The growth of some nodes. All that is found on the way is added to `known`."""
        graph = self._integrals.graph
        for node in graph.needed_by(list(nodes), known):
            name, arguments, _ = graph.operations[node]
            if node in known:
                continue
            if not arguments:  # a variable that is used outside its own integral
                raise Unbounded
            known[node] = growth_of(name, [known[argument] for argument in arguments])
        return [known[node] for node in nodes]

    def _deviation(self, reach: int, known: dict[Node, Growth]) -> arb:
        """A bound on |u| = 2√n·|log(√λ/√n)|, or infinity if log λ is not linear in the variables further out.

        In the window, √n and √λ differ by at most H = R + 3. As log x ≤ x - 1, |u| is at most 2H if λ ≥ n, and at most
        4H if √n ≥ 2H. What is left is λ < n < 4H², where |u| ≤ 2H·(log(4H²) + |log λ|), which is the largest of these.
        """
        match self._integrals.axes:
            case (Normal(), Count() as count, *_) if count.log_rate in known:
                twice = arb(2 * (reach + 3))
                return twice * (2 * twice.log() + known[count.log_rate].size)
        return arb.pos_inf()


def _constant(value: arb) -> Growth:
    return Growth.along(value, arb(0))


def _outside(growth: Growth, reach: int, normals: int) -> arb:
    if growth.size.is_zero():
        return arb(0)
    if not growth.rate < reach:
        return arb.pos_inf()
    return (2 * normals * growth.size * ON_BALLS["phi"](arb(reach)) / (reach - growth.rate)).abs_upper()
