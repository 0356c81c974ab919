"""Operations in terms of the few that have rules of their own: the same value, or one that is at least as large.

The nodes are made with `apply`, since the graph's own simplifications would turn some of them back.
"""

import math
from collections.abc import Mapping
from fractions import Fraction

from numerics.compiler.graph import Graph, Node

_ROOT_OF_2 = Fraction(math.sqrt(2))


def rewritten(graph: Graph, node: Node) -> Node | None:
    """A node with the same value, or None if the operation is to be bounded as it stands."""
    name, arguments, _ = graph.operations[node]
    if not arguments:
        return None
    make, x, two = graph.apply, arguments[0], graph.number(2)
    match name:
        case "counts":
            return x
        case "clamp":
            return make("max", x, graph.zero)
        case "expm1":
            return make("subtract", make("exp", x), graph.one)
        case "log1p":
            return make("log", graph.add(graph.one, x))
        case "sinh" | "cosh":
            twice = make("add" if name == "cosh" else "subtract", make("exp", x), make("exp", make("negate", x)))
            return make("divide", twice, two)
        case "erfc":
            return make("multiply", two, make("Phi", make("multiply", graph.number(-_ROOT_OF_2), x)))
        case "tan":
            return make("divide", make("sin", x), make("cos", x))
        case "step" | "side":
            return make("select", x, graph.one, graph.zero)
        case "sign":
            return make("subtract", make("step", x), make("step", make("negate", x)))
        case "square" if graph.operations[x].name == "sqrt":
            return make("abs", graph.operations[x].arguments[0])
        case "add" | "subtract" if graph.one in arguments:
            return _gap_to_a_limit(graph, name, arguments)
    return None


def _gap_to_a_limit(graph: Graph, name: str, arguments: tuple[Node, ...]) -> Node | None:
    """1 - sigmoid(x) and its like, which come near 0 at a known rate."""
    other = arguments[1] if arguments[0] == graph.one else arguments[0]
    function, inner, _ = graph.operations[other]
    if not graph.free(other) or (name == "subtract" and arguments[0] != graph.one):
        return None
    if function in ("sigmoid", "Phi") and name == "subtract":
        return graph.apply(function, graph.apply("negate", inner[0]))
    if function == "tanh":
        doubled = graph.apply("multiply", graph.number(2 if name == "add" else -2), inner[0])
        return graph.apply("multiply", graph.number(2), graph.apply("sigmoid", doubled))
    return None


def majorant(graph: Graph, node: Node) -> Node | None:
    """A node whose size is at least this one's, or None if none is known."""
    name, arguments, _ = graph.operations[node]
    if name not in ("floor", "moment", "tail0", "tail", "gamma", "polygamma"):
        return None
    make, x = graph.apply, arguments[0]
    order = int(graph.constant_of(arguments[1]) or 0) if name in ("moment", "tail", "polygamma") else 0
    if name == "floor":
        return make("add", make("abs", x), graph.one)
    if name in ("tail0", "tail"):
        return graph.number(math.factorial(order))
    if name == "moment":
        return _whole_power(graph, make("add", make("max", x, graph.zero), graph.number(order)), order)
    positive = make("max", x, graph.zero)  # these two have poles at 0 and below
    if name == "gamma":
        return make("divide", make("power", make("add", positive, graph.one), positive), positive)
    spread = make("add", positive, make("reciprocal", positive))
    return make("multiply", graph.number(2 * math.factorial(order)), _whole_power(graph, spread, order + 1))


def _whole_power(graph: Graph, base: Node, order: int) -> Node:
    return base if order == 1 else graph.apply("multiply", base, _whole_power(graph, base, order - 1))


def substituted(graph: Graph, node: Node, values: Mapping[Node, Node]) -> Node:
    """The node with others in place of some that vary."""
    new = dict(values)
    for each in graph.needed_by([node], values):
        name, arguments, _ = graph.operations[each]
        if each not in new and any(argument in new for argument in arguments):
            new[each] = graph.apply(name, *(new.get(argument, argument) for argument in arguments))
    return new.get(node, node)
