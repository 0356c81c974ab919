"""E[Zʲ·k(a + bZ)] on balls for the many values of a that an outer integral asks for, with estimated errors.

The kernel k is evaluated on one trapezoid grid y for all a near some a₀. With d = (a - a₀)/b, the mean is
exp(-d²/2)·Σ (y - d)ʲ·k(a₀ + b·y)·φ(y)·exp(d·y)·h, and that is a polynomial in exp(d·h), which Arb evaluates quickly.
"""

import math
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

_MOST_NODES_PER_BIT, _MOST_GRIDS = 16, 500
_SHIFT_ALLOWANCE = 64
"""How much a shift of half a deviation may add to a grid's error."""


class _Grid(NamedTuple):
    """For each kernel and power of y, the polynomial and its error."""

    step: arb
    first: arb
    sums: list[list[tuple[arb_poly, arb]]]


class ShiftedMeans:
    def __init__(self, integrands: Integrands, separated: Separated, line: Node, primitives: Primitives) -> None:
        graph, z = integrands.graph, integrands.variable
        self._count = len(integrands.bodies)
        self._terms = [(body, len(separated.weights[w]) - 1, kernel) for body, w, kernel in separated.terms]
        self._orders = [max(j for _, j, own in self._terms if own == k) for k in range(len(separated.kernels))]
        needed = graph.needed_by(separated.kernels, {line, *integrands.given})
        others = [node for node in integrands.given if node in needed]
        slope = along(graph, [line], {z: graph.one} | dict.fromkeys(integrands.given, graph.zero))[line]
        self._constants, self._coefficients = (
            compile_graph(graph, [z, *integrands.given], nodes, primitives)
            for nodes in ([line, slope, *others], separated.coefficients)
        )
        self._kernels = compile_graph(graph, [line, *others], separated.kernels, primitives)
        self._log_tails = beyond_line(graph, line, others, separated.kernels, self._orders).compiled(WIDE_FLOATS)
        self._grids: dict[tuple[object, ...], _Grid | None] = {}

    @classmethod
    def of(cls, integrands: Integrands, features: Features, primitives: Primitives) -> "ShiftedMeans | None":
        """None unless these are inner integrals whose kernels are functions of one line."""
        graph, z = integrands.graph, integrands.variable
        lines = {
            graph.operations[x].arguments[0] if graph.operations[x].name == "negate" else x for x in features.graded[1:]
        }
        if (
            len(lines) != 1
            or not any(map(graph.free, integrands.given))
            or not (parts := separate(integrands, features))
        ):
            return None
        is_moment = all([node for node in weight if node != z] == [graph.apply("phi", z)] for weight in parts.weights)
        if not is_moment or z in graph.needed_by(parts.kernels, lines | set(integrands.given)):
            return None
        return cls(integrands, parts, lines.pop(), primitives)

    def __call__(self, given: Balls) -> Balls | None:
        """None where a grid does not suit."""
        offset, slope, *others = self._constants(arb(0), *given)
        place = float(offset / slope)
        if not (abs(place) < 1e6 and all(x.is_finite() for x in others)):
            return None
        key = (
            round(place),
            ctx.prec,
            *((x.mid().man_exp(), x.rad().man_exp()) for x in (slope, *others)),
        )
        if key not in self._grids:
            if len(self._grids) > _MOST_GRIDS:
                self._grids.clear()
            self._grids[key] = self._grid(round(place), slope, others)
        if (grid := self._grids[key]) is None:
            return None
        shift = offset / slope - round(place)
        ratio, factor = (shift * grid.step).exp(), (shift * (grid.first - shift / 2)).exp()
        moments = []
        for sums in grid.sums:
            powers = [polynomial(ratio) * factor + error for polynomial, error in sums]
            for done in range(1, len(powers)):  # from powers of y to those of y - d
                powers[done:] = [
                    high - shift * low for low, high in zip(powers[done - 1 :], powers[done:], strict=False)
                ]
            moments.append(powers)
        results = [arb(0)] * self._count
        for (body, order, kernel), coefficient in zip(self._terms, self._coefficients(arb(0), *given), strict=True):
            results[body] += coefficient * moments[kernel][order]
        return results

    def _tails(self, centre: int, slope: arb, others: Balls, edge: arb, side: int) -> Balls:
        """For each kernel, a bound on its means beyond the grid, with any power of y and any shift of the weight."""
        inputs = wide_floats([slope * (centre + edge), side * slope, side * edge - 0.5, *others])
        return [ball_within(bound) for bound in self._log_tails(*inputs)]

    def _grid(self, centre: int, slope: arb, others: Balls) -> _Grid | None:
        """Halving the step squares the error, so the gap to the rule with every other node checks the result."""
        bits, steepness = ctx.prec + 10, abs(float(slope))
        # The usual functions have their poles at a distance of π, and their tails tilt the normal by their slope.
        step, reach = arb(min(3.2 / bits**0.5, 23 / bits / steepness)), (1.4 * bits + 10) ** 0.5 + min(steepness, 5)
        if (count := math.ceil(2 * reach / float(step))) > _MOST_NODES_PER_BIT * bits:
            return None
        first = -step * (count / 2 + 0.37)  # off centre, or the two rules would agree on any odd function
        nodes = [first + step * k for k in range(count + 1)]
        weights = [(-y * y / 2).exp() * step / (2 * arb.pi()).sqrt() for y in nodes]
        columns = zip(*(self._kernels(slope * (centre + y), *others) for y in nodes), strict=True)
        grid = _Grid(step, first, [])
        before = self._tails(centre, slope, others, nodes[0], -1)
        after = self._tails(centre, slope, others, nodes[-1], 1)
        for column, order, left, right in zip(columns, self._orders, before, after, strict=True):
            terms, sums = [value * weight for value, weight in zip(column, weights, strict=True)], []
            for _ in range(order + 1):
                polynomial, size = arb_poly(terms), sum(map(abs, terms), arb(0)).mid()
                ends, gap = (abs(terms[0]) + abs(terms[-1])) * math.exp(reach / 2), polynomial(-1).abs_lower()
                error = (
                    _SHIFT_ALLOWANCE * (ends + (size * (gap / size) ** 1.75 if gap > 0 else 0)) + (left + right).rad()
                )
                if not error <= size * arb(2) ** (12 - ctx.prec):
                    return None
                sums.append((polynomial, arb(0, error.upper())))
                terms = [term * y for term, y in zip(terms, nodes, strict=True)]
            grid.sums.append(sums)
        return grid
