"""Separating the integrands of a normal mean E f(Z) into sums of terms coefficient·weight(z)·kernel.

A *coefficient* depends only on the values that are *given*, such as parameters. A *weight* depends only on the variable
z, as z²φ(z) does. A *kernel* depends on both, as sigmoid(a + bz) does. Many integrands, and their derivatives, share a
few kernels, and only those need be evaluated at every quadrature point for every value of the parameters.

For example, (c + z)·sigmoid(a + bz)·φ(z) has two terms with the one kernel sigmoid(a + bz). The first has the
coefficient c and the weight φ(z), and the second has the coefficient 1 and the weight z·φ(z).

An estimator's fixed-point equations consist of such means, which a solver needs at many values of the parameters. The
trapezoid rules compute them from these terms, so the separation is done only where those rules converge fast: f must be
made of smooth functions of lines a + bz, with no kink, jump or oscillation. The integrands, or *bodies*, include the
normal density φ. Each is a `Node` in the compiler's graph, which stores formulas as elementary operations.
"""

from collections import defaultdict
from functools import reduce
from itertools import product
from typing import NamedTuple

from numerics.compiler.graph import Graph, Node
from numerics.compiler.scheduling import Integrands
from numerics.quadrature.features import Features

_Terms = dict[tuple[tuple[Node, ...], tuple[Node, ...]], Node]
"""A sum of terms: each one's coefficient, by the factors of its weight and the factors of its kernel."""

_MOST_TERMS = 40
"""A part of a formula that would expand into more terms is kept whole."""


class TermIndices(NamedTuple):
    """The indices of a term's body, weight and kernel."""

    body: int
    weight: int
    kernel: int


class Separated(NamedTuple):
    """The distinct weights (each as its factors) and kernels, and all the terms with a coefficient for each."""

    weights: list[tuple[Node, ...]]
    kernels: list[Node]
    terms: list[TermIndices]
    coefficients: list[Node]


def separate(integrands: Integrands, features: Features) -> Separated | None:
    """The bodies as sums of terms, or None if the trapezoid rule does not suit them."""
    if not _suits_trapezoids(integrands, features):
        return None
    graph = integrands.graph
    given = set(integrands.given)
    known: dict[Node, _Terms] = {}
    parts = Separated([], [], [], [])
    for body, node in enumerate(integrands.bodies):
        for (weight, factors), coefficient in _separated(graph, node, given, known).items():
            kernel = reduce(graph.multiply, factors, graph.one)
            if weight not in parts.weights:
                parts.weights.append(weight)
            if kernel not in parts.kernels:
                parts.kernels.append(kernel)
            parts.terms.append(TermIndices(body, parts.weights.index(weight), parts.kernels.index(kernel)))
            parts.coefficients.append(coefficient)
    return parts


def _suits_trapezoids(integrands: Integrands, features: Features) -> bool:
    """Whether the integrals are means over a standard normal of smooth functions of lines.

    In general an integrand's density is φ(`position`), where the position is a formula in the variable z, as it is
    after a change of variable. Here it must be z itself, so that the density is the same for all parameters.

    `features` lists where an integrand can change quickly. Its `graded` are the arguments of functions such as Φ, and
    must be linear. It has `curvatures` if there may be a narrow dip or pole, which an even grid could miss.
    """
    if not features.is_smooth_on_the_line or integrands.position != integrands.variable or features.inner_variables:
        return False
    return all(map(features.is_linear, features.graded)) and not features.curvatures


def _separated(graph: Graph, node: Node, given: set[Node], known: dict[Node, _Terms]) -> _Terms:
    """A node as a sum of terms, by multiplying out its sums and products. `known` keeps the nodes that are done."""
    if node in known:
        return known[node]
    name, arguments, _ = graph.operations[node]
    total: _Terms = defaultdict(lambda: graph.zero)
    if node in given:
        total[(), ()] = node
    elif name in ("add", "subtract", "negate"):
        for place, argument in enumerate(arguments):
            is_subtracted = name != "add" and place == len(arguments) - 1
            combine = graph.subtract if is_subtracted else graph.add
            for key, coefficient in _separated(graph, argument, given, known).items():
                total[key] = combine(total[key], coefficient)
    elif name == "divide" and arguments[1] in given:
        dividend, divisor = arguments
        for key, coefficient in _separated(graph, dividend, given, known).items():
            total[key] = graph.divide(coefficient, divisor)
    elif name in ("multiply", "square"):
        left = _separated(graph, arguments[0], given, known)
        right = _separated(graph, arguments[-1], given, known)
        for ((weight, kernel), a), ((other_weight, other_kernel), b) in product(left.items(), right.items()):
            key = tuple(sorted(weight + other_weight)), tuple(sorted(kernel + other_kernel))
            total[key] = graph.add(total[key], graph.multiply(a, b))
    if not 0 < len(total) <= _MOST_TERMS:  # the node stays whole, as one factor
        is_weight = given.isdisjoint(graph.needed_by([node], given))
        key = ((node,), ()) if is_weight else ((), (node,))
        total = {key: graph.one}
    known[node] = total
    return total
