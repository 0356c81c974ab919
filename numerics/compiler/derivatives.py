"""Exact derivatives of formulas, by forward-mode automatic differentiation on the compiler's graph.

The graph stores a model's equations as elementary operations, from which numerical programs are generated. A *node* is
one such operation. Its derivative is a further node of the same graph, so Jacobians for Newton's method, and Taylor
coefficients for proofs, share all their common parts with the formula.

Besides the usual functions, the graph has `select(test, a, b)`, which is a if test > 0 and otherwise b, and three
families with an order k. `moment` is T(k, x) = E max(0, x + Z)^k for a standard normal Z. `tail` is Tail(k, x), which
is T(k, x) less the polynomial E (x + Z)^k where x > 0. `sinc_derivative` is Sinc(k, x), the k-th derivative of
sin(x)/x.

Where a function jumps, its derivative contains `spike(test)`, with a test that is 0 at the jump: the derivative of
step(x - 1) is spike(x - 1). A spike stands for Dirac's delta, and is 0 in floats. On Arb's intervals it is 0 if the
test cannot be 0, and otherwise nan, so that no proof differentiates across a jump.
"""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import product

from derive.terms.algebra import simplify
from derive.terms.functions import FUNCTIONS, JUMPS
from derive.terms.parser import filled
from derive.terms.term import Term, number, symbol
from numerics.compiler.graph import Graph, Node
from numerics.compiler.lowering import Lowering
from numerics.support.time_limit import check_deadline

Jets = dict[tuple[int, ...], list[Node]]
"""Partial derivatives of some nodes.

A key lists the variables' indices in rising order. For the variables x and y, the key () has the nodes themselves, (0,)
has their derivatives in x, and (0, 1) has their mixed second derivatives.
"""

_x = symbol("x")
# The derivatives of the compiler's own functions. `clamp` and `counts` only mark their argument. `side` and `tail0` are
# the step and the rest in Φ(x) = side(x) + tail0(x), whose jumps cancel and are left out.
_OWN_SLOPES = {"log1p": "1/(1 + x)", "clamp": "1", "counts": "1", "side": "0", "tail0": "phi(x)"}


@cache
def _slope_formula(name: str, order: int) -> Term:
    """A function's derivative as a formula in x. `order` picks one of a family, such as the normal's moments."""
    match name:
        case "moment":
            return Term("multiply", number(order), Term("T", number(order - 1), _x))
        case "tail":
            return Term("multiply", number(order), Term("Tail", number(order - 1), _x))
        case "sinc" | "sinc_derivative":
            return Term("Sinc", number(order + 1), _x)
        case "gamma":
            return Term("multiply", Term("gamma", _x), Term("polygamma", _x, number(0)))
        case "polygamma":
            return Term("polygamma", _x, number(order + 1))
    text = _OWN_SLOPES[name] if name in _OWN_SLOPES else FUNCTIONS[name].slope
    return simplify(filled(text, _x))


def jump_test(graph: Graph, node: Node) -> Node:
    """For a function with jumps, a node that is 0 at each jump and no larger than the distance to one.

    For step(x) and sign(x) it is x. For floor(x) it is sin(πx)/4, where 4 is a simple number above π.
    """
    name, (argument,), _ = graph.operations[node]
    if name != "floor":
        return argument
    return graph.divide(graph.apply("sin", graph.multiply(graph.apply("pi"), argument)), graph.number(4))


def slope(graph: Graph, node: Node) -> Node:
    """The derivative of a function of one variable. Further arguments only help to evaluate it."""
    name, arguments, _ = graph.operations[node]
    if name == "spike":
        return node
    if name in JUMPS:
        return graph.apply("spike", jump_test(graph, node))
    if name == "sqrt":
        return graph.divide(graph.one, graph.add(node, node))
    order = graph.constant_of(arguments[1]) if name in ("moment", "tail", "sinc_derivative", "polygamma") else None
    return Lowering(graph, {_x: arguments[0]})(_slope_formula(name, int(order or 0)))


def power_slopes(graph: Graph, node: Node) -> tuple[Node, Node]:
    """The derivatives of base^exponent in the base and in the exponent."""
    base, exponent = graph.operations[node].arguments
    return graph.divide(graph.multiply(exponent, node), base), graph.multiply(node, graph.apply("log", base))


def jets(graph: Graph, known: Jets, variables: Sequence[Node], order: int, refuse_kinks: bool = False) -> Jets:
    """The `known` partial derivatives in the variables, and all the higher ones up to an order."""
    known_order = max(map(len, known))
    for degree, (last, variable) in product(range(known_order, order), enumerate(variables)):
        check_deadline()
        # Each mixed derivative is taken only once: with its variables in rising order.
        lower = [index for index in known if len(index) == degree and max(index, default=0) <= last]
        found = along(graph, [node for index in lower for node in known[index]], {variable: graph.one}, refuse_kinks)
        known = known | {(*index, last): [found[node] for node in known[index]] for index in lower}
    return known


def along(
    graph: Graph, outputs: list[Node], seeds: Mapping[Node, Node], refuse_kinks: bool = False
) -> dict[Node, Node]:
    """The directional derivative of every node that the outputs depend on. `seeds` has the derivatives of some nodes.

    With the seeds {x: 1} it is the partial derivative in x. On a kink, such as that of |x|, the result is a one-sided
    derivative or the mean of the two, or with `refuse_kinks` nan.
    """
    derivatives: dict[Node, Node] = dict(seeds)
    are_variables = all(graph.operations[seed].name == "variable" for seed in seeds)
    for node in graph.needed_by(outputs, seeds):
        if node in seeds:
            continue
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


def _zero_with(graph: Graph, inner: Node, derivative: Node) -> Node:
    """Correct the `derivative` of a root or a power to 0 on any branch where the base's derivative `inner` is 0.

    For sqrt(max(0, x)) at x < 0, the chain rule gives 0/0, but the function is constant there.
    """
    name, arguments, _ = graph.operations[inner]
    if name == "select":
        test, if_positive, otherwise = arguments
        if if_positive == graph.zero:
            return graph.select(test, graph.zero, derivative)
        if otherwise == graph.zero:
            return graph.select(graph.negate(test), graph.zero, derivative)
    elif name in ("multiply", "negate"):
        for factor in arguments:
            derivative = _zero_with(graph, factor, derivative)
    elif name == "divide":
        return _zero_with(graph, arguments[0], derivative)
    elif name in ("add", "subtract"):  # a choice, with the spike at its own switching point
        for choice, rest in (arguments, reversed(arguments)):
            if graph.operations[choice].name == "select" and _is_spike(
                graph, rest, graph.operations[choice].arguments[0]
            ):
                return _zero_with(graph, choice, derivative)
    return derivative


def _is_spike(graph: Graph, node: Node, test: Node) -> bool:
    """Whether a node is a multiple of spike(test), and so is 0 wherever the test is not."""
    name, arguments, _ = graph.operations[node]
    if name in ("multiply", "negate"):
        return any(_is_spike(graph, factor, test) for factor in arguments)
    return name == "spike" and arguments == (test,)


def _chain_rule(graph: Graph, node: Node, inner: list[Node]) -> Node:
    """A node's derivative, from the derivatives `inner` of its arguments."""
    name, arguments, _ = graph.operations[node]
    # The first and last arguments and their derivatives. With only one argument, b is a.
    a = arguments[0]
    b = arguments[-1]
    da = inner[0]
    db = inner[-1]
    match name:
        case "add":
            return graph.add(da, db)
        case "subtract":
            return graph.subtract(da, db)
        case "negate":
            return graph.negate(da)
        case "multiply":
            return graph.add(graph.multiply(da, b), graph.multiply(a, db))
        case "square":
            return graph.multiply(graph.add(a, a), da)
        case "divide":
            return graph.divide(graph.subtract(da, graph.multiply(node, db)), b)
        case "power":
            by_base, by_exponent = map(graph.multiply, power_slopes(graph, node), inner)
            return graph.add(_zero_with(graph, da, by_base), by_exponent)
        case "sqrt":
            return _zero_with(graph, da, graph.multiply(slope(graph, node), da))
        case "integral":
            return _of_integral(graph, node, inner)
        case "max":
            return graph.select(graph.subtract(a, b), da, db)
        case "min":
            return graph.select(graph.subtract(a, b), db, da)
        case "select":
            # The branches may not meet, so there is no derivative on an interval on which the test may be 0.
            d_test, d_if_positive, d_otherwise = inner
            jump = graph.multiply(graph.apply("spike", a), d_test)
            return graph.add(graph.select(a, d_if_positive, d_otherwise), jump)
        case _:
            return graph.multiply(slope(graph, node), da)


def _of_integral(graph: Graph, integral: Node, inner: list[Node]) -> Node:
    """The derivative under the integral sign. The limits are constants, so they add nothing.

    A mean over a Poisson count k is stored as an integral too, with the rate λ in place of the scale. Its probabilities
    depend on λ, so d E[body] = E[d body + body·(k/λ - 1)·dλ]. The factor k/λ - 1 is the `score`.
    """
    body, position, scale, variable, lower, upper = graph.operations[integral].arguments
    d_body, _, d_scale, *_ = inner
    score = graph.zero
    if graph.operations[scale].name == "counts":
        score = graph.subtract(graph.divide(variable, scale), graph.one)
    derivative = graph.add(d_body, graph.multiply(graph.multiply(body, score), d_scale))
    return graph.integral(derivative, position, scale, variable, lower, upper)
