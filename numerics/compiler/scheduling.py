"""The order in which a graph of operations is evaluated, with the integrals that can share their points taken together.

The engine compiles a model's formulas to fast code by way of a graph, whose *nodes* are elementary operations. A
model's fixed-point equations and their Jacobian contain dozens of means over the same normal variable, whose integrands
share nearly all their work. `schedule` groups those into one task, an `Integrands`, for one call of a quadrature
routine (an integrator). Every other task is a single node. The code generators then write one line for each task.

For example, take ∫ a·tanh(z)·φ(z) dz and ∫ tanh(z)²·φ(z) dz, where φ is the normal density. As one group they evaluate
tanh(z) and φ(z) once at each point. Those nodes are `varying`, and a is `given` to the integrator.

In general a mean over x ~ N(m, s²) is written as ∫ g(z)·φ(position) dz, with the *position* (x(z) - m)/s. The variable
z is x itself, or a prox of x, since the inverse map x(z) is explicit. The whole integrand is called the *body*, and its
factor φ(position) the *weight*.
"""

import operator
from collections import defaultdict
from functools import reduce

from numerics.compiler.graph import INTEGRALS, Graph, Node


class Integrands:
    """A group of integrals ∫ body d(variable) with the same limits and the same normal weight φ(position).

    An integrator is called with the values of `inputs`, and gives those of the `members`.

    Attributes:
        members: The `integral` and `integral_error` nodes of the group.
        bodies: Their distinct integrands, with the weight included.
        roundings: For each body whose error is asked for, the node that estimates its rounding error.
        varying: The nodes in the bodies that are evaluated under the integral sign.
        given: The nodes that those use, and that are computed beforehand.
        inputs: The scale (the position's slope is at least 1/scale), the two limits, and then the `given`.
    """

    def __init__(self, graph: Graph, members: list[Node]) -> None:
        self.graph = graph
        self.members = members
        _, self.position, scale, self.variable, lower, upper, *_ = graph.operations[members[0]].arguments
        self.bodies: list[Node] = []
        self.roundings: dict[Node, Node] = {}
        for member in members:
            name, arguments, _ = graph.operations[member]
            body = arguments[0]
            if body not in self.bodies:
                self.bodies.append(body)
            if name == "integral_error":
                self.roundings[body] = arguments[-1]
        self.varying, self.given = self._varying_and_given()
        self.inputs = [scale, lower, upper, *self.given]

    def _varying_and_given(self) -> tuple[list[Node], list[Node]]:
        graph = self.graph
        # `graph.free` is a bit mask of the variables of integration that a node depends on.
        outer_variables = reduce(operator.or_, map(graph.free, self.members))
        varying = set()
        given = set()
        pending = [self.position, *self.bodies, *self.roundings.values()]
        while pending:
            node = pending.pop()
            is_constant_here = not graph.free(node) & ~outer_variables
            # For -a, the given node is a. The graph moves minus signs outwards, so a node that is built later, such
            # as a derivative, uses a and not -a.
            if is_constant_here and graph.operations[node].name != "negate":
                given.add(node)
            elif node not in varying:
                varying.add(node)
                pending += graph.operations[node].arguments
        return sorted(varying), sorted(given)


def schedule(graph: Graph, inputs: list[Node], outputs: list[Node]) -> list[Node | Integrands]:
    """The tasks that compute the outputs from the inputs, in order.

    A node's level is the longest chain of integrals that it waits for. Integrals of one level can be taken together.
    """
    given = set(inputs)
    known_variables = reduce(operator.or_, map(graph.free, inputs), 0)
    levels: dict[Node, int] = {}
    plain: dict[int, list[Node | Integrands]] = defaultdict(list)
    groups: dict[tuple[int, ...], list[Node]] = defaultdict(list)
    for node in graph.needed_by(outputs, given):
        name, arguments, _ = graph.operations[node]
        levels[node] = 0 if node in given else max(map(levels.__getitem__, arguments), default=0)
        is_under_an_integral = graph.free(node) & ~known_variables
        if node in given or is_under_an_integral:
            continue
        if name in INTEGRALS:
            levels[node] += 1
            _, position, scale, variable, lower, upper, *_ = arguments
            groups[levels[node], position, scale, variable, lower, upper].append(node)
        else:
            plain[levels[node]].append(node)
    for (level, *_), members in groups.items():
        plain[level].insert(0, Integrands(graph, members))
    return [task for level in sorted(plain) for task in plain[level]]
