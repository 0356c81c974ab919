"""Builds the functions that bound an integrand where a quadrature rule has no nodes: in a tail, or between two points.

A Gaussian mean is integrated numerically over a finite range. The integrators add a bound on the rest to their error,
so that mass far out in a tail is never silently lost. The method is to bound the integrand's logarithm by a quadratic
in the distance v ≥ 0 beyond the last point, the *edge*. Such a quadratic is called a *curve*, and its exponential has
an explicit integral.

For example, take exp(z)·φ(z) beyond the edge z = 10, where φ is the standard normal density. Its logarithm at 10 + v is
below -40 - 9v - v²/2. So the tail is below exp(-40)/9, and `beyond_edge` gives about -40 - log 9.

In general a mean over x ~ N(m, s²) is written as an integral over a variable z, such as x itself or its prox. The
integrand, or *body*, is then a factor times φ(position), where the *position* is the standardised value (x(z) - m)/s.
The position rises with z by a slope of at least 1/*scale*, and φ(position) is called the *weight*. Each function here
does this:

1. It declares the range of z, and a curve above the logarithm of the weight.
2. `Envelopes` goes through the body's formula, one operation at a time, and finds a curve above log|body|.
3. That curve is integrated over v, or for a bounded stretch is simply a constant.

The coefficients depend on the edge, and on the body's other inputs, which are *given*. So a result is not a number but
a graph of operations, which is compiled once. Its outputs are the logarithms of the bounds.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from numerics.compiler.emission import Primitives, Program, compile_graph
from numerics.compiler.graph import Graph, Node
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.bounds.curves import BoundCurve, Curves
from numerics.quadrature.bounds.envelopes import Envelopes
from numerics.quadrature.bounds.nested import NestedEnvelopes

_DEEPEST_CALLS = 40
"""The most levels of a formula through which the rules recurse at a time, to stay within Python's stack."""
_OWN_START = 0.98
"""A tuned factor. A lower bound on |position| from its own formula is preferred if it starts above this times `out`."""


class Bounds(NamedTuple):
    """A graph of bounds. Its inputs are three numbers that say where they hold, and then what the bodies are given."""

    graph: Graph
    inputs: list[Node]
    outputs: list[Node]

    def compiled(self, primitives: Primitives) -> Program:
        return compile_graph(self.graph, self.inputs, self.outputs, primitives)


def beyond_edge(integrands: Integrands, bodies: Sequence[Node]) -> Bounds:
    """Bounds on log ∫ |body(edge + step·v)| dv over v ≥ 0, from the inputs edge, step and out.

    The step is +scale for the right tail and -scale for the left. `out` is the position at the edge times that sign:
    how many standard deviations out the tail begins. So |position| is at least out + v, which is the curve `floor`.
    """
    envelopes, inputs = _start(integrands.graph, integrands.given, has_lean=True)
    curves = envelopes.curves
    edge, step, out, *_ = inputs
    envelopes.set_range(integrands.variable, curves.line(edge, step), curves.line(edge, step))
    floor = curves.choose(out, curves.line(out, curves.one), curves.level(0))
    if _can_be_steep(integrands):
        # The position's own formula may show that it rises faster. `tighter` compares upper bounds, hence the signs.
        usual = curves.line(curves.multiply(curves.number(-_OWN_START), floor.constant), curves.negate(floor.slope))
        own = curves.opposite(envelopes.floor(integrands.position))
        floor = curves.opposite(curves.tighter(usual, own, curves.zero))
    _set_weight(envelopes, integrands, floor)
    return Bounds(curves.graph, inputs, [curves.log_integral(x) for x in _logarithms(envelopes, integrands, bodies)])


def along_stretch(integrands: Integrands, bodies: Sequence[Node]) -> Bounds:
    """Bounds on log |body| between two values of the variable, from those two and the least size of the position."""
    envelopes, inputs = _start(integrands.graph, integrands.given, has_lean=False)
    curves = envelopes.curves
    first, last, out, *_ = inputs
    least = curves.smallest(first, last)
    most = curves.largest(first, last)
    envelopes.set_range(integrands.variable, curves.flat(least), curves.flat(most))
    _set_weight(envelopes, integrands, curves.flat(curves.largest(out, curves.zero)))
    return Bounds(curves.graph, inputs, [x.constant for x in _logarithms(envelopes, integrands, bodies)])


def beyond_line(graph: Graph, line: Node, others: list[Node], kernels: list[Node], orders: list[int]) -> Bounds:
    """Bounds on log ∫ |kernel(start + step·v)|·(out + 1 + v)^order·φ(out + v) dv over v ≥ 0.

    The kernels are functions of the node `line`, which is linear in the variable. The inputs are start, step and out,
    and then the `others` that the kernels depend on.
    """
    envelopes, inputs = _start(graph, others, has_lean=True)
    curves = envelopes.curves
    start, step, out, *_ = inputs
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
    """Bounds on log ∫ |body(count + step·v)|·exp(-fall·v) dv over v ≥ 0, from the inputs count, step and fall.

    This serves a mean over Poisson counts. Its probabilities take the place of φ, and beyond the last count that is
    summed they decay at least like exp(-fall·v).
    """
    envelopes, inputs = _start(integrands.graph, integrands.given, has_lean=False)
    curves = envelopes.curves
    count, step, fall, *_ = inputs
    envelopes.set_range(integrands.variable, curves.line(count, step), curves.line(count, step))
    chance = curves.line(curves.zero, curves.negate(fall))
    outputs = [curves.log_integral(curves.plus(x, chance)) for x in _logarithms(envelopes, integrands, bodies)]
    return Bounds(curves.graph, inputs, outputs)


def _start(graph: Graph, given: Sequence[Node], has_lean: bool) -> tuple[Envelopes, list[Node]]:
    """Envelopes on a new graph, and that graph's inputs: three that say where the bounds hold, then the `given`."""
    curves = Curves()
    first, second, out = (curves.graph.input() for _ in range(3))
    values = [curves.graph.input() for _ in given]
    exact = dict(zip(given, values, strict=True))
    # Of two valid curves, `Envelopes` takes the one that starts lower if its slope is greater by at most `lean`. The
    # weight's logarithm falls with the slope `out`, which leaves room for a few factors that rise at a third of that.
    lean = curves.apply("divide", out, curves.number(3)) if has_lean else curves.zero
    return NestedEnvelopes(graph, curves, exact, lean), [first, second, out, *values]


def _can_be_steep(integrands: Integrands) -> bool:
    """Whether the position may rise much faster than a line."""
    graph = integrands.graph
    nodes = set(graph.needed_by([integrands.position], set(integrands.given))) - set(integrands.given)
    return any(graph.operations[node].name in ("exp", "expm1", "sinh", "cosh", "power") for node in nodes)


def _set_weight(envelopes: Envelopes, integrands: Integrands, floor: BoundCurve) -> None:
    """Bound the weight φ(position), from a curve below the size of the position."""
    weight = integrands.graph.apply("phi", integrands.position)
    envelopes.set_log_upper(weight, 1, _log_of_weight(envelopes.curves, floor))


def _log_of_weight(curves: Curves, floor: BoundCurve) -> BoundCurve:
    """A curve above log φ(x), from a curve below |x| that has no negative coefficient."""
    exponent = curves.times(curves.number(1 / 2), curves.product_below(floor, floor))
    return curves.opposite(curves.plus(exponent, curves.level(math.log(2 * math.pi) / 2)))


def _logarithms(envelopes: Envelopes, integrands: Integrands, bodies: Sequence[Node]) -> list[BoundCurve]:
    """For each body, a curve above log|body|."""
    graph = integrands.graph
    # `free` is a bit mask of the variables of integration that a node uses, with higher bits for inner variables.
    inner = graph.free(integrands.variable) << 1  # a node that reaches this bit is inside an inner integral
    nodes = [node for node in graph.needed_by(list(bodies), set(integrands.given)) if graph.free(node) < inner]
    # The rules call each other, so in a long formula they are first applied from the leaves up, at intervals.
    depths: dict[Node, int] = {}
    for node in nodes:
        depths[node] = 1 + max((depths.get(argument, 0) for argument in graph.operations[node].arguments), default=0)
        if depths[node] % _DEEPEST_CALLS == 0:
            envelopes.size(node)
            envelopes.log_upper(node)
    return [envelopes.log_upper(body) for body in bodies]
