"""E f(Z), where f is made of smooth functions of lines a + bZ, as a sum of terms coefficient · weight(z) · kernel.

A coefficient does not depend on z, and a weight on nothing else. Many integrands, and their derivatives,
share a few kernels.
"""

from collections import defaultdict
from functools import reduce
from itertools import product
from typing import NamedTuple

from derive.terms.functions import JUMPS
from derive.terms.shapes import Shape
from numerics.compiler.graph import INTEGRALS, Graph, Node
from numerics.compiler.scheduling import Integrands
from numerics.compiler.shapes import shaped
from numerics.quadrature.features import Features

_Terms = dict[tuple[tuple[Node, ...], tuple[Node, ...]], Node]
"""Coefficients, by the factors of the weight and of the kernel."""

_UNSUITED = (*INTEGRALS, *JUMPS, *shaped(Shape.WAVY), "abs", "max", "min", "select", "sinc_derivative")
_MOST_TERMS = 40


class Separated(NamedTuple):
    """Each of the `terms` gives the positions of its integrand, its weight and its kernel. A weight is its factors."""

    weights: list[tuple[Node, ...]]
    kernels: list[Node]
    terms: list[tuple[int, int, int]]
    coefficients: list[Node]


def separate(integrands: Integrands, features: Features) -> Separated | None:
    """None unless the integrals are means of that kind."""
    graph, given = integrands.graph, set(integrands.given)
    inside = (node for node in graph.needed_by(integrands.bodies, given) if node not in given)
    if (
        [graph.operations[limit].name for limit in integrands.inputs[1:3]] != ["negate", "inf"]
        or integrands.position != integrands.variable
        or not all(map(features.is_linear, features.graded))
        or features.curvatures
        or features.exponents
        or any(graph.operations[node].name in _UNSUITED for node in inside)
    ):
        return None
    known: dict[Node, _Terms] = {}
    found = [
        (body, weight, reduce(graph.multiply, kernel, graph.one), coefficient)
        for body, node in enumerate(integrands.bodies)
        for (weight, kernel), coefficient in _separated(graph, node, given, known).items()
    ]
    weights, kernels = list(dict.fromkeys(term[1] for term in found)), list(dict.fromkeys(term[2] for term in found))
    terms = [(body, weights.index(weight), kernels.index(kernel)) for body, weight, kernel, _ in found]
    return Separated(weights, kernels, terms, [term[3] for term in found])


def _separated(graph: Graph, node: Node, given: set[Node], known: dict[Node, _Terms]) -> _Terms:
    if node in known:
        return known[node]
    name, arguments, _ = graph.operations[node]
    total: _Terms = defaultdict(lambda: graph.zero)
    if node in given:
        total[(), ()] = node
    elif name in ("add", "subtract", "negate"):
        for place, argument in enumerate(arguments):
            is_taken = name != "add" and place == len(arguments) - 1
            for key, factor in _separated(graph, argument, given, known).items():
                total[key] = (graph.subtract if is_taken else graph.add)(total[key], factor)
    elif name == "divide" and arguments[1] in given:
        terms = _separated(graph, arguments[0], given, known)
        total |= {key: graph.divide(factor, arguments[1]) for key, factor in terms.items()}
    elif name in ("multiply", "square"):
        sides = (_separated(graph, arguments[k], given, known).items() for k in (0, -1))
        for ((weight, kernel), a), ((other_weight, other_kernel), b) in product(*sides):
            key = tuple(sorted(weight + other_weight)), tuple(sorted(kernel + other_kernel))
            total[key] = graph.add(total[key], graph.multiply(a, b))
    if not 0 < len(total) <= _MOST_TERMS:
        is_weight = given.isdisjoint(graph.needed_by([node], given))
        total = {((node,), ()) if is_weight else ((), (node,)): graph.one}
    known[node] = total
    return total
