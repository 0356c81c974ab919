"""Rewriting an integrand's operations in terms of the few that have rules for bounds on their tails.

A numerical integral against the normal density stops at a last point, so the integrator adds a bound on the rest to its
error. That bound is built from the integrand's formula, with a rule for each operation. Reducing the rarer operations
to the common ones spares them rules of their own.

`rewritten` gives a formula with the same value, as cosh(x) = (eˣ + e⁻ˣ)/2. `majorant` gives one whose size is at least
as large, as |floor(x)| ≤ |x| + 1. A formula is a *node* in the compiler's graph of operations. The new nodes are made
with `apply`, since the graph's own simplifications would turn some of them back.

Among the operations, `select(x, a, b)` is a if x > 0 and otherwise b, and `Phi` is the normal distribution function.
`moment` of order k is E max(0, x + Z)^k for a standard normal Z. `tail` is that less the polynomial E (x + Z)^k where
x > 0, so that it decays on both sides, and `tail0` is its order 0.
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
    make = graph.apply
    x = arguments[0]
    two = graph.number(2)
    match name:
        case "counts":  # this only marks x as a Poisson rate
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
    """1 - sigmoid(x), 1 - Φ(x) or 1 ± tanh(x) without the difference, which would hide how fast it nears 0."""
    first, second = arguments
    other = second if first == graph.one else first
    function, inner, _ = graph.operations[other]
    varies = bool(graph.free(other))
    if not varies or (name == "subtract" and first != graph.one):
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
    make = graph.apply
    x = arguments[0]
    order = 0
    if name in ("moment", "tail", "polygamma"):
        order = int(graph.constant_of(arguments[1]) or 0)
    if name == "floor":
        return make("add", make("abs", x), graph.one)
    if name in ("tail0", "tail"):  # a normal tail's moment of order k is at most k!
        return graph.number(math.factorial(order))
    if name == "moment":  # a truncated moment of order k is at most (max(x, 0) + k)^k
        return _whole_power(graph, make("add", make("max", x, graph.zero), graph.number(order)), order)
    positive = make("max", x, graph.zero)  # gamma and polygamma have poles at 0 and below
    if name == "gamma":  # Γ(x) ≤ (x + 1)^x / x
        return make("divide", make("power", make("add", positive, graph.one), positive), positive)
    # The polygamma function of order k is at most 2·k!·(x + 1/x)^(k + 1) in size.
    spread = make("add", positive, make("reciprocal", positive))
    return make("multiply", graph.number(2 * math.factorial(order)), _whole_power(graph, spread, order + 1))


def _whole_power(graph: Graph, base: Node, order: int) -> Node:
    return base if order == 1 else graph.apply("multiply", base, _whole_power(graph, base, order - 1))


def substituted(graph: Graph, node: Node, values: Mapping[Node, Node]) -> Node:
    """The node's formula, with each key of `values` replaced by its value."""
    new = dict(values)
    for each in graph.needed_by([node], values):
        name, arguments, _ = graph.operations[each]
        if each not in new and any(argument in new for argument in arguments):
            new[each] = graph.apply(name, *(new.get(argument, argument) for argument in arguments))
    return new.get(node, node)
