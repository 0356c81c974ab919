"""The logarithms of bounds on some integrands, beyond an edge or along a stretch, as graphs."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from numerics.compiler.emission import Primitives, Program, compile_graph
from numerics.compiler.graph import Graph, Node
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.bounds.curves import Curve, Curves
from numerics.quadrature.bounds.envelopes import Envelopes
from numerics.quadrature.bounds.nested import NestedEnvelopes

_DEEPEST_CALLS = 40


class Bounds(NamedTuple):
    """The inputs are three numbers that say where the bounds hold, and then what the integrands are given."""

    graph: Graph
    inputs: list[Node]
    outputs: list[Node]

    def compiled(self, primitives: Primitives) -> Program:
        return compile_graph(self.graph, self.inputs, self.outputs, primitives)


def beyond_edge(integrands: Integrands, bodies: Sequence[Node]) -> Bounds:
    """Bounds on log ∫ |body(edge + step·v)| dv over v ≥ 0, from the inputs edge, step and out.

    The step is the scale with the sign of the side, and `out` is the position at the edge times that sign. So the
    size of the position is at least out + v.
    """
    envelopes, inputs = _start(integrands.graph, integrands.given, has_lean=True)
    curves, (edge, step, out) = envelopes.curves, inputs[:3]
    envelopes.set_range(integrands.variable, curves.line(edge, step), curves.line(edge, step))
    floor = curves.choose(out, curves.line(out, curves.one), curves.level(0))
    if _can_be_steep(integrands):
        # The position's own bound may start a little lower, since it leaves out parts that are small.
        usual = curves.line(curves.multiply(curves.number(-0.98), floor.constant), curves.negate(floor.slope))
        own = curves.opposite(envelopes.floor(integrands.position))
        floor = curves.opposite(curves.tighter(usual, own, curves.zero))
    _set_weight(envelopes, integrands, floor)
    return Bounds(curves.graph, inputs, [curves.log_integral(x) for x in _logarithms(envelopes, integrands, bodies)])


def along_stretch(integrands: Integrands, bodies: Sequence[Node]) -> Bounds:
    """Bounds on log |body| between two values of the variable, from these and the least size of the position."""
    envelopes, inputs = _start(integrands.graph, integrands.given, has_lean=False)
    curves, (first, last, out) = envelopes.curves, inputs[:3]
    least, most = curves.smallest(first, last), curves.largest(first, last)
    envelopes.set_range(integrands.variable, curves.flat(least), curves.flat(most))
    _set_weight(envelopes, integrands, curves.flat(curves.largest(out, curves.zero)))
    return Bounds(curves.graph, inputs, [x.constant for x in _logarithms(envelopes, integrands, bodies)])


def beyond_line(graph: Graph, line: Node, others: list[Node], kernels: list[Node], orders: list[int]) -> Bounds:
    """Bounds on log ∫ |kernel(start + step·v)|·(out + 1 + v)^order·φ(out + v) dv, for kernels of one line.

    The inputs are start, step and out, and then the other nodes that the kernels depend on.
    """
    envelopes, inputs = _start(graph, others, has_lean=True)
    curves, (start, step, out) = envelopes.curves, inputs[:3]
    envelopes.set_range(line, curves.line(start, step), curves.line(start, step))
    envelopes.take_as_line(line)
    weight = _log_of_weight(curves, curves.line(out, curves.one))
    power = curves.logarithm(curves.line(curves.add(out, curves.one), curves.one))
    outputs = [
        curves.log_integral(curves.plus(envelopes.log_upper(kernel), curves.times(curves.number(order), power), weight))
        for kernel, order in zip(kernels, orders, strict=True)
    ]
    return Bounds(curves.graph, inputs, outputs)


def beyond_count(integrands: Integrands, bodies: Sequence[Node]) -> Bounds:
    """Bounds on log ∫ |body(count + step·v)|·exp(-fall·v) dv over v ≥ 0, from the inputs count, step and fall."""
    envelopes, inputs = _start(integrands.graph, integrands.given, has_lean=False)
    curves, (count, step, fall) = envelopes.curves, inputs[:3]
    envelopes.set_range(integrands.variable, curves.line(count, step), curves.line(count, step))
    chance = curves.line(curves.zero, curves.negate(fall))
    outputs = [curves.log_integral(curves.plus(x, chance)) for x in _logarithms(envelopes, integrands, bodies)]
    return Bounds(curves.graph, inputs, outputs)


def _start(graph: Graph, given: Sequence[Node], has_lean: bool) -> tuple[Envelopes, list[Node]]:
    curves = Curves()
    inputs = [curves.graph.input() for _ in range(3 + len(given))]
    exact = dict(zip(given, inputs[3:], strict=True))
    # The weight falls at the rate `out`, which leaves room for a few factors that rise at a third of it.
    lean = curves.apply("divide", inputs[2], curves.number(3)) if has_lean else curves.zero
    return NestedEnvelopes(graph, curves, exact, lean), inputs


def _can_be_steep(integrands: Integrands) -> bool:
    graph = integrands.graph
    nodes = set(graph.needed_by([integrands.position], set(integrands.given))) - set(integrands.given)
    return any(graph.operations[node].name in ("exp", "expm1", "sinh", "cosh", "power") for node in nodes)


def _set_weight(envelopes: Envelopes, integrands: Integrands, floor: Curve) -> None:
    weight = integrands.graph.apply("phi", integrands.position)
    envelopes.set_log_upper(weight, 1, _log_of_weight(envelopes.curves, floor))


def _log_of_weight(curves: Curves, floor: Curve) -> Curve:
    """A curve above log φ(x), from a size below |x|."""
    exponent = curves.times(curves.number(1 / 2), curves.product_below(floor, floor))
    return curves.opposite(curves.plus(exponent, curves.level(math.log(2 * math.pi) / 2)))


def _logarithms(envelopes: Envelopes, integrands: Integrands, bodies: Sequence[Node]) -> list[Curve]:
    """The rules call each other, so in a long formula they are first applied from the leaves up, at intervals."""
    graph = integrands.graph
    inner = graph.free(integrands.variable) << 1
    nodes = [node for node in graph.needed_by(list(bodies), set(integrands.given)) if graph.free(node) < inner]
    depths: dict[Node, int] = {}
    for node in nodes:
        depths[node] = 1 + max((depths.get(argument, 0) for argument in graph.operations[node].arguments), default=0)
        if depths[node] % _DEEPEST_CALLS == 0:
            envelopes.size(node)
            envelopes.log_upper(node)
    return [envelopes.log_upper(body) for body in bodies]
