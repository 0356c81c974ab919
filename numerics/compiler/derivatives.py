"""Exact derivatives on the graph, by the chain rule."""

from collections.abc import Mapping, Sequence
from functools import cache, reduce
from itertools import product

from derive.terms.algebra import simplify
from derive.terms.functions import FUNCTIONS, JUMPS
from derive.terms.parser import filled
from derive.terms.term import Term, number, symbol
from numerics.compiler.graph import Graph, Node
from numerics.compiler.lowering import Lowering
from numerics.support.time_limit import check_deadline

Jets = dict[tuple[int, ...], list[Node]]
"""Derivatives of some nodes, by the variables in which they are taken, in rising order."""

_x = symbol("x")
_OWN_SLOPES = {"log1p": "1/(1 + x)", "clamp": "1", "counts": "1", "side": "0", "tail0": "phi(x)"}


@cache
def _slope_formula(name: str, order: int) -> Term:
    match name:
        case "moment" | "tail":
            return Term("multiply", number(order), Term("T" if name == "moment" else "Tail", number(order - 1), _x))
        case "sinc" | "sinc_derivative":
            return Term("Sinc", number(order + 1), _x)
        case "gamma" | "polygamma":
            higher = Term("polygamma", _x, number(order + (name == "polygamma")))
            return higher if name == "polygamma" else Term("multiply", Term("gamma", _x), higher)
    return simplify(filled(_OWN_SLOPES.get(name) or FUNCTIONS[name].slope, _x))


def jump_test(graph: Graph, node: Node) -> Node:
    """What is zero where the function jumps, and no larger than the distance to a jump."""
    name, (argument,), _ = graph.operations[node]
    if name != "floor":
        return argument
    return graph.divide(graph.apply("sin", graph.multiply(graph.apply("pi"), argument)), graph.number(4))


def slope(graph: Graph, node: Node) -> Node:
    """The derivative of a function of one variable. Further arguments only help to evaluate it."""
    name, arguments, _ = graph.operations[node]
    if name in ("spike", *JUMPS):
        return node if name == "spike" else graph.apply("spike", jump_test(graph, node))
    if name == "sqrt":
        return graph.divide(graph.one, graph.add(node, node))
    order = graph.constant_of(arguments[1]) if name in ("moment", "tail", "sinc_derivative", "polygamma") else None
    return Lowering(graph, {_x: arguments[0]})(_slope_formula(name, int(order or 0)))


def power_slopes(graph: Graph, node: Node) -> tuple[Node, Node]:
    """The derivatives of base^exponent in each."""
    base, exponent = graph.operations[node].arguments
    return graph.divide(graph.multiply(exponent, node), base), graph.multiply(node, graph.apply("log", base))


def jets(graph: Graph, known: Jets, variables: Sequence[Node], order: int, refuse_kinks: bool = False) -> Jets:
    """The known derivatives, and the higher ones up to an order."""
    for degree, (last, variable) in product(range(len(max(known, key=len)), order), enumerate(variables)):
        check_deadline()
        lower = [index for index in known if len(index) == degree and max(index, default=0) <= last]
        found = along(graph, [node for index in lower for node in known[index]], {variable: graph.one}, refuse_kinks)
        known = known | {(*index, last): [found[node] for node in known[index]] for index in lower}
    return known


def along(
    graph: Graph, outputs: list[Node], seeds: Mapping[Node, Node], refuse_kinks: bool = False
) -> dict[Node, Node]:
    """The derivative of every node that the outputs depend on, in a direction given as those of some nodes.

    On a kink the result is a one-sided derivative or their mean, or with `refuse_kinks` nan.
    """
    derivatives: dict[Node, Node] = dict(seeds)
    are_variables = all(graph.operations[seed].name == "variable" for seed in seeds)
    for node in (node for node in graph.needed_by(outputs, seeds) if node not in seeds):
        name, arguments, _ = graph.operations[node]
        inner = [derivatives[argument] for argument in arguments]
        # A finished integral does not move with another integral's variable, though the two share a node.
        is_finished = are_variables and not any(graph.free(node) & graph.free(seed) for seed in seeds)
        moves = not is_finished and any(derivative != graph.zero for derivative in inner)
        derivatives[node] = _chain_rule(graph, node, inner) if moves else graph.zero
        if moves and refuse_kinks and name in ("max", "min", "abs"):
            test = arguments[0] if name == "abs" else graph.subtract(*arguments)
            derivatives[node] = graph.add(derivatives[node], graph.apply("spike", test))
    return derivatives


def _zero_with(graph: Graph, inner: Node, product: Node) -> Node:
    """Strictly inside a branch that is constant, a root of it is constant too, though the chain rule gives 0/0."""
    name, arguments, _ = graph.operations[inner]
    if name == "select" and graph.zero in arguments[1:]:
        is_constant = arguments[0] if arguments[1] == graph.zero else graph.negate(arguments[0])
        return graph.select(is_constant, graph.zero, product)
    factors = arguments if name in ("multiply", "negate") else arguments[:1] if name == "divide" else ()
    return reduce(lambda result, factor: _zero_with(graph, factor, result), factors, product)


def _chain_rule(graph: Graph, node: Node, inner: list[Node]) -> Node:
    name, arguments, _ = graph.operations[node]
    add, subtract, multiply = graph.add, graph.subtract, graph.multiply
    match name:
        case "add" | "subtract":
            return (add if name == "add" else subtract)(*inner)
        case "negate":
            return graph.negate(*inner)
        case "multiply":
            return add(multiply(inner[0], arguments[1]), multiply(arguments[0], inner[1]))
        case "square":
            return multiply(add(arguments[0], arguments[0]), inner[0])
        case "divide":
            return graph.divide(subtract(inner[0], multiply(node, inner[1])), arguments[1])
        case "power":
            by_base, by_exponent = map(multiply, power_slopes(graph, node), inner)
            return add(_zero_with(graph, inner[0], by_base), by_exponent)
        case "sqrt":
            return _zero_with(graph, inner[0], multiply(slope(graph, node), inner[0]))
        case "integral":  # over Poisson counts the weights move too: by k/rate - 1 times the rate
            is_counted = graph.operations[arguments[2]].name == "counts"
            score = subtract(graph.divide(arguments[3], arguments[2]), graph.one) if is_counted else graph.zero
            return graph.integral(add(inner[0], multiply(multiply(arguments[0], score), inner[2])), *arguments[1:])
        case "max" | "min":
            return graph.select(subtract(*arguments), *(inner if name == "max" else reversed(inner)))
        case "select":
            # The branches may not meet, so there is no derivative on a ball that holds the switch.
            jump = multiply(graph.apply("spike", arguments[0]), inner[0])
            return add(graph.select(arguments[0], inner[1], inner[2]), jump)
        case _:
            return multiply(slope(graph, node), inner[0])
