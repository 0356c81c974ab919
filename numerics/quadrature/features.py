"""Where an integrand can change quickly or blow up, read from its formula. This only says where to put nodes.

A function such as Φ changes most where its argument is near 0. A monotone argument cannot pass there unseen between two
nodes. Any other argument x can, and a divisor can come near 0 too. For those, F = 9 + x² or the divisor itself is
watched: at a distance d from a zero of F, real or complex, the *curvature* |(log F)''| is about 1/d².
"""

from collections.abc import Iterator
from functools import cached_property, reduce
from itertools import combinations

from derive.terms.functions import FUNCTIONS
from derive.terms.shapes import Shape
from numerics.compiler.derivatives import along
from numerics.compiler.graph import Graph, Node
from numerics.compiler.scheduling import Integrands
from numerics.compiler.shapes import shaped

_CHANGING_NEAR_0 = shaped(Shape.CENTRED)
_MONOTONE = (*shaped(Shape.MONOTONE), "sqrt", "clamp")
_LINEAR = ("add", "subtract", "multiply", "divide", "negate")
_NEVER_0 = (*(name for name, function in FUNCTIONS.items() if function.signs == "+"), "moment")
_GAUSSIAN = ("phi", "Phi", "erfc", "hazard", "moment")
_MANY_SQUARINGS = 5

ROUGH_PANEL, ROUGH_END = 36, 4.5
"""The most that the curvature may be, times the square of a panel's width, and of the distance to a finite limit.
A zero of order up to 4 is allowed at a limit."""


class Features:
    """Nodes of an integrand's graph. They depend on `inputs`: its variable, an inner integral's, and what is given."""

    def __init__(self, integrands: Integrands) -> None:
        self._graph, self._integrands = integrands.graph, integrands
        graph, self._own = self._graph, self._graph.free(integrands.variable)
        nodes = graph.needed_by(integrands.bodies, set(integrands.given))
        self._nodes = [node for node in nodes if graph.free(node) & self._own]
        depth = int(graph.operations[integrands.variable].value or 1)
        self.inner_variables = [graph.variable(inner) for inner in range(1, depth)]
        self.inputs = [integrands.variable, *self.inner_variables, *integrands.given]

    def _varies(self, node: Node) -> bool:
        return bool(self._graph.free(node) & self._own)

    def _is_mixed(self, node: Node) -> bool:
        return self._graph.free(node) >= self._own << 1

    def _core(self, node: Node) -> Node:
        """The innermost node of which this one is a multiple plus a constant."""
        name, arguments, _ = self._graph.operations[node]
        cores = [self._core(argument) for argument in arguments if self._varies(argument)] if name in _LINEAR else []
        is_scaled = len(cores) == 1 and not (name == "divide" and self._varies(arguments[1]))
        return cores[0] if is_scaled or (name in ("add", "subtract") and len(set(cores)) == 1) else node

    def is_linear(self, node: Node) -> bool:
        return self._core(node) in (self._integrands.variable, self._core(self._integrands.position))

    def _is_monotone(self, node: Node) -> bool:
        name, arguments, _ = self._graph.operations[self._core(node)]
        return self.is_linear(node) or (name in _MONOTONE and self._is_monotone(arguments[0]))

    def _squarings(self, node: Node) -> tuple[int, Node]:
        """How often something was squared on the way to a whole power, and what that was."""
        name, arguments, _ = self._graph.operations[node]
        inner = [self._squarings(argument) for argument in arguments] if name in ("square", "multiply") else []
        count, base = max(inner, default=(0, node))
        return (count + 1, base) if name == "square" else (count, base if count else node)

    @cached_property
    def _arguments(self) -> list[Node]:
        """Of the functions that change most near 0. A power bⁿ is one, of n·(b - 1), since it is exp(n·log b)."""
        graph, found = self._graph, []
        for node in self._nodes:
            name, arguments, _ = graph.operations[node]
            if name in _CHANGING_NEAR_0:
                found.append(arguments[0])
            elif name == "power":
                found.append(graph.multiply(arguments[1], graph.subtract(arguments[0], graph.one)))
            elif name == "square" and (power := self._squarings(node))[0] >= _MANY_SQUARINGS:
                square = graph.subtract(graph.multiply(power[1], power[1]), graph.one)
                found.append(graph.multiply(graph.number(2 ** power[0]), square))
        return [x for x in dict.fromkeys([*found, *self._crossings()]) if self._varies(x)]

    def _crossings(self) -> Iterator[Node]:
        """An inner mean smooths one steep ridge of the plane, but not the place where two of them cross.

        Arguments x and y with the slopes a and b in the inner variable are both 0 only where b·x - a·y is.
        """
        graph = self._graph
        for node in self._nodes:
            if graph.operations[node].name != "integral":
                continue
            body, position, scale, variable, lower, upper = graph.operations[node].arguments
            if graph.operations[scale].name in ("table", "counts"):
                continue
            calls = (graph.operations[inside] for inside in graph.needed_by([body], set(self._integrands.given)))
            arguments = (call.arguments[0] for call in calls if call.name in _CHANGING_NEAR_0)
            own = graph.free(variable)
            ridges = [self._unsigned(x) for x in arguments if own <= graph.free(x) < 2 * own and x != position]
            if graph.constant_of(lower) is not None and graph.constant_of(upper) is not None:
                ridges.append(graph.subtract(variable, graph.add(lower, upper)))  # the limit that is not 0
            ridges = list(dict.fromkeys(ridges))
            seeds = {variable: graph.one} | dict.fromkeys(self._integrands.given, graph.zero)
            slopes = along(graph, ridges, seeds) if len(ridges) > 1 else {}
            for x, y in combinations(ridges, 2):
                gap = graph.subtract(graph.multiply(slopes[y], x), graph.multiply(slopes[x], y))
                steepness = graph.add(graph.absolute(slopes[x]), graph.absolute(slopes[y]))
                yield graph.divide(gap, graph.add(graph.one, steepness))

    def _unsigned(self, node: Node) -> Node:
        name, arguments, _ = self._graph.operations[node]
        return arguments[0] if name == "negate" else node

    @cached_property
    def graded(self) -> list[Node]:
        """The position, then the arguments that must change little over a panel where they are small.

        Behind a prox, an inner integral has smoothed those that depend on its own variable.
        """
        position = self._integrands.position
        is_typed = self._core(position) == self._integrands.variable
        arguments = (x for x in self._arguments if is_typed or not self._is_mixed(x))
        return list(dict.fromkeys([position, *arguments]))

    def _factors(self, node: Node) -> Iterator[Node]:
        name, arguments, _ = self._graph.operations[node]
        if name in ("multiply", "divide", "negate", "square", "sqrt", "clamp", "abs", "power"):
            for argument in arguments[:1] if name == "power" else arguments:
                yield from self._factors(argument)
        elif self._varies(node) and name not in _NEVER_0:
            yield node

    @cached_property
    def singular(self) -> list[Node]:
        """The factors at whose zeros the integrand may be infinite, or cease to be real."""
        graph, found = self._graph, list[Node]()
        for node in self._nodes:
            name, arguments, _ = graph.operations[node]
            if name in ("divide", "log", "sqrt", "power"):
                found += self._factors(arguments[name == "divide"])
            elif name in ("log1p", "tan", "gamma"):
                x = arguments[0]
                found += [
                    node if name == "gamma" else graph.apply("cos", x) if name == "tan" else graph.add(x, graph.one)
                ]
        return list(dict.fromkeys(found))

    @cached_property
    def curvatures(self) -> list[Node]:
        return self._curvatures_with([x for x in self._arguments if not self._is_monotone(x)])

    def _curvatures_with(self, arguments: list[Node]) -> list[Node]:
        graph = self._graph
        watched = [*self.singular, *(graph.add(graph.number(9), graph.multiply(x, x)) for x in arguments)]
        return [_log_curvature(graph, node, self._integrands.variable) for node in watched]

    @cached_property
    def roughness(self) -> Node:
        """About 1/d² at a distance d from any feature, or for a wave of length d: all that a simple mesh needs."""
        graph, operations = self._graph, map(self._graph.operations.__getitem__, self._nodes)
        phases = [operation.arguments[0] for operation in operations if operation.name in shaped(Shape.WAVY)]
        slopes = along(graph, phases, {self._integrands.variable: graph.one})
        sizes = [*map(graph.absolute, self._curvatures_with(self._arguments))]
        return reduce(graph.add, sizes + [graph.multiply(slopes[x], slopes[x]) for x in phases], graph.zero)

    @cached_property
    def can_peak_sharply(self) -> bool:
        """Whether a factor other than the weights has a logarithm that still bends far from its features."""
        operations = [self._graph.operations[node] for node in self._nodes]
        positions = {self._integrands.position, *(op.arguments[1] for op in operations if op.name == "integral")}
        is_gaussian = (op.name in _GAUSSIAN and op.arguments[0] not in positions for op in operations)
        return any(is_gaussian) or bool(self.exponents) or any(op.name == "power" for op in operations)

    @property
    def has_mixed_curvature(self) -> bool:
        """Whether a narrow feature could lie anywhere in a plane."""
        return any(map(self._is_mixed, self.curvatures))

    @cached_property
    def exponents(self) -> list[Node]:
        """The largest logarithm among the parts that may outgrow the Gaussian weight; nothing if none may."""
        graph, found = self._graph, []
        for node in self._nodes:
            name, arguments, _ = graph.operations[node]
            if name in ("exp", "expm1", "sinh", "cosh") and not self.is_linear(arguments[0]):
                found.append(arguments[0] if name in ("exp", "expm1") else graph.absolute(arguments[0]))
            elif name == "gamma" or (name == "power" and self._varies(arguments[1])):
                found.append(graph.apply("log", graph.absolute(node)))
        return [reduce(lambda a, b: graph.apply("max", a, b), found)] if found else []


def _log_curvature(graph: Graph, node: Node, variable: Node) -> Node:
    slope = along(graph, [node], {variable: graph.one})[node]
    bend, relative = along(graph, [slope], {variable: graph.one})[slope], graph.divide(slope, node)
    return graph.subtract(graph.divide(bend, node), graph.multiply(relative, relative))
