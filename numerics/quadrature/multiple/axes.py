"""The form of a multiple integral: integrands, which are called *bodies*, and an *axis* for each variable.

A body is a node in the compiler's graph, and includes the density or the probability of every variable. For example,
E f(G, K) for a standard normal G and a Poisson count K has a normal axis, a count's axis and the body
f(x, k)·φ(x)·P(K = k).
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from numerics.compiler.graph import Graph, Node


class Normal(NamedTuple):
    """A variable z with the weight φ(position), for the standard normal density φ.

    Its range is the whole line, a half line from 0, or an interval of length 1 from 0. On an infinite range the
    position has a slope of at least 1/scale in z. The position and the scale may depend on the variables further out.
    """

    variable: Node
    position: Node
    scale: Node
    lower: float
    upper: float

    @property
    def is_finite(self) -> bool:
        return self.upper - self.lower < math.inf

    @property
    def is_whole_line(self) -> bool:
        return (self.lower, self.upper) == (-math.inf, math.inf)


class Count(NamedTuple):
    """A variable k = 0, 1, 2, … with Poisson's law. Its `chance` is the node of P(K = k)."""

    variable: Node
    rate: Node
    log_rate: Node
    chance: Node


Axis = Normal | Count


class MultipleIntegrals(NamedTuple):
    """The integrals of some bodies over the same axes, of which the outermost is first."""

    graph: Graph
    inputs: list[Node]
    axes: tuple[Axis, ...]
    bodies: list[Node]


def rewritten(graph: Graph, outputs: Sequence[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    """The outputs, with some nodes replaced by others all at once."""
    new = dict(replacements)
    for node in graph.needed_by(list(outputs), replacements):
        if node not in new:
            name, arguments, _ = graph.operations[node]
            new[node] = graph.apply(name, *(new[argument] for argument in arguments)) if arguments else node
    return [new[node] for node in outputs]


def constants_in(graph: Graph, outputs: Sequence[Node]) -> list[Node]:
    """The largest parts of the outputs that depend on no variable."""
    varying = [node for node in graph.needed_by(list(outputs)) if graph.free(node)]
    used = {*outputs, *(argument for node in varying for argument in graph.operations[node].arguments)}
    return sorted(node for node in used if not graph.free(node))
