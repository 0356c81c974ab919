"""Writes nested Gaussian integrals as *multiple integrals*: those of one elementary function of several variables.

An estimator with a smooth loss and a teacher has equations with means of the form ∫ a(x)·[∫ f(x, y) dy] dx. By Fubini's
theorem that is ∫∫ a(x)·f(x, y) dy dx, provided that the second converges absolutely, which `window` goes on to prove.
A sum of inner integrals over different ranges gives one multiple integral for each range. An integrand that is not
linear in its inner integrals, such as the square of one, is refused.

A mean over a Poisson count k is a sum, whose terms get the probability of k as a further factor. Each variable has an
*axis*, and a whole integrand, with its densities, is a *body*. The formulas are nodes in the compiler's graph.
"""

import math
from collections.abc import Mapping, Sequence

from numerics.compiler.graph import Graph, Node
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.multiple.axes import Axis, Count, MultipleIntegrals, Normal
from numerics.quadrature.multiple.substitutions import over_the_position
from numerics.quadrature.uncertifiable import Uncertifiable

_Sum = Mapping[tuple[Axis, ...], Node]
"""A sum of multiple integrals: a body for each list of axes, the outermost first. A plain formula has no axes."""


def flattened(integrands: Integrands) -> list[MultipleIntegrals]:
    """Multiple integrals that add up to the given integrals. They are in a new graph, which has the same inputs."""
    old = integrands.graph
    graph = Graph()
    inputs = [graph.input() for _ in integrands.inputs]
    known: dict[Node, _Sum] = {node: {(): new} for node, new in zip(integrands.inputs, inputs, strict=True)}
    for node in old.needed_by(integrands.members, set(known)):
        if node in known:
            continue
        name, arguments, value = old.operations[node]
        parts = [known[argument] for argument in arguments]
        if name == "variable":
            known[node] = {(): graph.variable(int(value or 0))}
        elif name == "integral":
            known[node] = _integral(graph, parts, old, arguments)
        else:
            known[node] = _operation(graph, name, parts)
    sums = [known[member] for member in integrands.members]
    all_axes = dict.fromkeys(axes for each in sums for axes in each)
    return [MultipleIntegrals(graph, inputs, axes, [each.get(axes, graph.zero) for each in sums]) for axes in all_axes]


def _is_plain(total: _Sum) -> bool:
    return list(total) == [()]


def _plain(total: _Sum) -> Node:
    """The formula that a sum is, which must have no integral."""
    if not _is_plain(total):
        raise Uncertifiable("an integrand is not linear in the integrals inside it")
    return total[()]


def _operation(graph: Graph, name: str, parts: Sequence[_Sum]) -> _Sum:
    """An operation on sums of integrals. Only a linear one can pass under the integral signs."""
    first = parts[0]
    last = parts[-1]
    match name:
        case "add" | "subtract":
            combine = graph.add if name == "add" else graph.subtract
            return {
                axes: combine(first.get(axes, graph.zero), last.get(axes, graph.zero)) for axes in {**first, **last}
            }
        case "negate":
            return {axes: graph.negate(body) for axes, body in first.items()}
        case "multiply":
            factor, total = (first, last) if _is_plain(first) else (last, first)
            return {axes: graph.multiply(_plain(factor), body) for axes, body in total.items()}
        case "divide":
            return {axes: _quotient(graph, body, _plain(last)) for axes, body in first.items()}
        case "counts":  # this only marks a rate
            exponent = _exponent_of(graph, _plain(first))
            return first if exponent is None else {(): graph.apply("exp", exponent)}
    return {(): graph.apply(name, *map(_plain, parts))}


def _quotient(graph: Graph, a: Node, b: Node) -> Node:
    """a/b. If b is exp(x), it is a·exp(-x), which is easier to bound."""
    name, arguments, _ = graph.operations[b]
    if name == "exp":
        return graph.multiply(a, graph.apply("exp", graph.negate(*arguments)))
    return graph.divide(a, b)


def _exponent_of(graph: Graph, rate: Node) -> Node | None:
    """The logarithm of a rate that is exp(x) times or over constants, or None for any other rate."""
    name, arguments, _ = graph.operations[rate]
    if name == "exp":
        return arguments[0]
    if not graph.free(rate):
        return graph.apply("log", rate)
    if name not in ("multiply", "divide"):
        return None
    first, second = (_exponent_of(graph, argument) for argument in arguments)
    if first is None or second is None:
        return None
    return graph.add(first, second) if name == "multiply" else graph.subtract(first, second)


def _integral(graph: Graph, parts: Sequence[_Sum], old: Graph, arguments: Sequence[Node]) -> _Sum:
    """The integral whose `arguments` in the `old` graph have become the `parts`."""
    total = parts[0]
    position, scale, variable = map(_plain, parts[1:4])
    _, _, old_scale, _, lower, upper = arguments
    kind = old.operations[old_scale].name
    if kind == "table":
        raise Uncertifiable("it has a mean over a list inside an integral")
    if any(axis.variable == variable for axes in total for axis in axes):
        raise Uncertifiable("two of its nested integrals have the same variable")
    if kind == "counts":
        count = _count(graph, variable, rate=scale)
        return {(count, *axes): graph.multiply(count.chance, body) for axes, body in total.items()}
    axis = Normal(variable, position, scale, _limit(old, lower, -math.inf), _limit(old, upper, math.inf))
    if _is_plain(total):
        axis, body = over_the_position(graph, axis, total[()])
        return {(axis,): body}
    return {(axis, *axes): body for axes, body in total.items()}


def _limit(graph: Graph, node: Node, infinite: float) -> float:
    """A limit of integration. The compiler leaves only 0, ±1 and the infinite ones."""
    value = graph.constant_of(node)
    return infinite if value is None else float(value)


def _count(graph: Graph, k: Node, rate: Node) -> Count:
    """The axis of a count. The arguments of its chance are explained in `functions`."""
    log_rate = _exponent_of(graph, rate)
    if log_rate is None:
        log_rate = graph.apply("log", rate)
    n = graph.add(k, graph.one)
    w = graph.subtract(log_rate, graph.apply("log", n))
    u = graph.multiply(graph.apply("sqrt", n), w)
    return Count(k, rate, log_rate, graph.apply("poisson", n, w, u))
