"""Inner means E[Zʲ·k(a + bZ)] at high precision, for the many values of a that an outer integral asks for.

An estimator's limiting equations may contain a double normal mean, such as E f(G, E[sigmoid(c·G + b·Z) | G]) for
standard normals G and Z. The inner mean is needed at every node of the outer quadrature, each time with another
a = c·G. A new quadrature for each would be most of the cost. So the smooth function k, the *kernel*, is evaluated on
one trapezoid grid for all a near some a₀, and only the normal density φ is moved.

Put y = Z + d, with the *shift* d = (a - a₀)/b. Then a + bZ = a₀ + b·y, and φ(y - d) = φ(y)·exp(d·y - d²/2). So on nodes
y with the step h,

    E[Zʲ·k(a + bZ)] ≈ exp(-d²/2)·Σ (y - d)ʲ·k(a₀ + b·y)·φ(y)·exp(d·y)·h.

The nodes are evenly spaced, so the sum is made of polynomials in exp(d·h) whose coefficients do not depend on a. A
grid's *centre* a₀/b is the whole number nearest to a/b, so |d| ≤ ½. For b = 1, every a from 2.5 to 3.5 uses the grid
with the centre 3.

In the code, a + bZ is the `line`, a is the `offset` and b is the `slope`. The numbers are *balls*, the intervals of the
library Arb, but the errors of the rule are estimated and not proved.
"""

import math
from itertools import pairwise
from typing import NamedTuple

from flint import arb, arb_poly, ctx

from numerics.compiler.derivatives import along
from numerics.compiler.emission import Primitives, compile_graph
from numerics.compiler.graph import Node
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.bounds.programs import beyond_line
from numerics.quadrature.bounds.wide_floats import WIDE_FLOATS, ball_within, wide_floats
from numerics.quadrature.features import Features
from numerics.quadrature.mesh import Balls
from numerics.quadrature.separation import Separated, separate
from numerics.quadrature.trapezoid_errors import FEATURE_STEP, OFF_CENTRE, WEIGHT_STEP, allowed_error, error_from_gap

_MOST_NODES_PER_BIT = 16
_MOST_GRIDS = 500
_FARTHEST_CENTRE = 1e6
_MOST_TILT = 5
"""A kernel's own tail shifts the normal's mass by its slope. The nodes reach further by that, up to this much."""
_SHIFT_ALLOWANCE = 64
"""A chosen safety factor on a grid's error, which is measured at d = 0 and must serve for all |d| ≤ ½."""


class _ShiftGrid(NamedTuple):
    """A grid's step and `first` node. `sums` has, for each kernel and power of y, the polynomial and its error."""

    step: arb
    first: arb
    sums: list[list[tuple[arb_poly, arb]]]


class ShiftedMeans:
    """The means of some integrands that are sums of terms coefficient·Zʲ·kernel.

    It keeps the grids that it has made.
    """

    def __init__(self, integrands: Integrands, separated: Separated, line: Node, primitives: Primitives) -> None:
        graph = integrands.graph
        z = integrands.variable
        self._count = len(integrands.bodies)
        # Each term's integrand, its order j and its kernel. A weight's factors are φ(z), and z taken j times.
        self._terms = [(body, len(separated.weights[weight]) - 1, kernel) for body, weight, kernel in separated.terms]
        self._orders = [0] * len(separated.kernels)  # the highest for each kernel
        for _, order, kernel in self._terms:
            self._orders[kernel] = max(self._orders[kernel], order)
        needed = graph.needed_by(separated.kernels, {line, *integrands.given})
        others = [node for node in integrands.given if node in needed]
        slope = along(graph, [line], {z: graph.one} | dict.fromkeys(integrands.given, graph.zero))[line]
        self._constants, self._coefficients = (
            compile_graph(graph, [z, *integrands.given], nodes, primitives)
            for nodes in ([line, slope, *others], separated.coefficients)
        )
        self._kernels = compile_graph(graph, [line, *others], separated.kernels, primitives)
        self._log_tails = beyond_line(graph, line, others, separated.kernels, self._orders).compiled(WIDE_FLOATS)
        self._grids: dict[tuple[object, ...], _ShiftGrid | None] = {}

    @classmethod
    def of(cls, integrands: Integrands, features: Features, primitives: Primitives) -> "ShiftedMeans | None":
        """The shifted means for inner integrals whose kernels are all functions of one line; None for any others."""
        graph = integrands.graph
        z = integrands.variable
        _, *arguments = features.graded  # after the normal's own argument come those of functions such as Φ
        lines = set()
        for argument in arguments:
            operation = graph.operations[argument]
            lines.add(operation.arguments[0] if operation.name == "negate" else argument)
        # An integral is an inner one if some of its other inputs, the `given`, depend on an outer variable.
        is_inner = any(map(graph.free, integrands.given))
        if len(lines) != 1 or not is_inner:
            return None
        parts = separate(integrands, features)
        if parts is None:
            return None
        for weight in parts.weights:
            if [factor for factor in weight if factor != z] != [graph.apply("phi", z)]:  # it is not zʲ·φ(z)
                return None
        if z in graph.needed_by(parts.kernels, lines | set(integrands.given)):  # a kernel uses z outside the line
            return None
        return cls(integrands, parts, lines.pop(), primitives)

    def __call__(self, given: Balls) -> Balls | None:
        """The integrals at the given values of the integrands' other inputs, or None where no grid suits."""
        offset, slope, *others = self._constants(arb(0), *given)
        place = float(offset / slope)
        if not (abs(place) < _FARTHEST_CENTRE and all(x.is_finite() for x in others)):
            return None
        centre = round(place)
        key = (centre, ctx.prec, *((x.mid().man_exp(), x.rad().man_exp()) for x in (slope, *others)))
        if key not in self._grids:
            if len(self._grids) > _MOST_GRIDS:
                self._grids.clear()
            self._grids[key] = self._grid(centre, slope, others)
        grid = self._grids[key]
        if grid is None:
            return None
        moments = _moments(grid, shift=offset / slope - centre)
        results = [arb(0)] * self._count
        for (body, order, kernel), coefficient in zip(self._terms, self._coefficients(arb(0), *given), strict=True):
            results[body] += coefficient * moments[kernel][order]
        return results

    def _tails(self, centre: int, slope: arb, others: Balls, edge: arb, side: int) -> Balls:
        """For each kernel, a bound on its means beyond the grid, with any power of y and any shift of the weight."""
        inputs = wide_floats([slope * (centre + edge), side * slope, side * edge - 0.5, *others])
        return [ball_within(bound) for bound in self._log_tails(*inputs)]

    def _grid(self, centre: int, slope: arb, others: Balls) -> _ShiftGrid | None:
        """The grid round a centre, or None if it would need too many nodes or is not accurate enough."""
        bits = ctx.prec + 10
        steepness = abs(float(slope))
        # The step must resolve both the normal density and the kernel, which varies on the scale 1/|b|.
        step = arb(min(WEIGHT_STEP / bits**0.5, FEATURE_STEP / bits / steepness))
        reach = (1.4 * bits + 10) ** 0.5 + min(steepness, _MOST_TILT)  # φ falls by 2⁻ᵇ at about √(1.4·b)
        count = math.ceil(2 * reach / float(step))
        if count > _MOST_NODES_PER_BIT * bits:
            return None
        first = -step * (count / 2 + OFF_CENTRE)
        nodes = [first + step * k for k in range(count + 1)]
        weights = [(-y * y / 2).exp() * step / (2 * arb.pi()).sqrt() for y in nodes]
        columns = zip(*(self._kernels(slope * (centre + y), *others) for y in nodes), strict=True)
        grid = _ShiftGrid(step, first, [])
        before = self._tails(centre, slope, others, nodes[0], -1)
        after = self._tails(centre, slope, others, nodes[-1], 1)
        for column, order, left, right in zip(columns, self._orders, before, after, strict=True):
            terms = [value * weight for value, weight in zip(column, weights, strict=True)]
            sums = []
            for _ in range(order + 1):
                polynomial = arb_poly(terms)
                size = sum(map(abs, terms), arb(0)).mid()
                # A shift multiplies an end term by exp(d·y), which is at most about exp(reach/2).
                ends = (abs(terms[0]) + abs(terms[-1])) * math.exp(reach / 2)
                gap = polynomial(-1).abs_lower()  # the alternating sum is the gap to the rule with every other node
                error = _SHIFT_ALLOWANCE * (ends + error_from_gap(gap, size)) + (left + right).rad()
                if not error <= allowed_error(size):
                    return None
                sums.append((polynomial, arb(0, error.upper())))
                terms = [term * y for term, y in zip(terms, nodes, strict=True)]
            grid.sums.append(sums)
        return grid


def _moments(grid: _ShiftGrid, shift: arb) -> list[list[arb]]:
    """E[Zʲ·k(a + bZ)] for each kernel k and order j, where a is at this shift d from the grid's centre."""
    ratio = (shift * grid.step).exp()
    factor = (shift * (grid.first - shift / 2)).exp()
    moments = []
    for sums in grid.sums:
        powers = [polynomial(ratio) * factor + error for polynomial, error in sums]
        # Each pass turns one more factor y of the higher powers into y - d.
        for done in range(1, len(powers)):
            powers[done:] = [high - shift * low for low, high in pairwise(powers[done - 1 :])]
        moments.append(powers)
    return moments
