"""The order in which a graph is evaluated, with the integrals that can share quadrature nodes taken together."""

import operator
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property, reduce

from numerics.compiler.graph import INTEGRALS, Graph, Node


@dataclass(frozen=True)
class Integrands:
    """`members` are `integral` and `integral_error` nodes with one position, scale, variable and range.

    An integrator is called with the values of `inputs`, and gives those of the members.
    """

    graph: Graph
    members: tuple[Node, ...]

    def _argument(self, index: int) -> Node:
        return self.graph.operations[self.members[0]].arguments[index]

    @property
    def position(self) -> Node:
        return self._argument(1)

    @property
    def variable(self) -> Node:
        return self._argument(3)

    @cached_property
    def bodies(self) -> list[Node]:
        return list(dict.fromkeys(self.graph.operations[member].arguments[0] for member in self.members))

    @cached_property
    def roundings(self) -> dict[Node, Node]:
        """For each body whose error is asked for, the node that estimates its rounding."""
        asked = (self.graph.operations[member] for member in self.members)
        return {op.arguments[0]: op.arguments[-1] for op in asked if op.name == "integral_error"}

    @cached_property
    def _inside(self) -> tuple[list[Node], list[Node]]:
        """The nodes that vary with the variable, and the others that those use."""
        graph = self.graph
        outer = 0
        for member in self.members:
            outer |= graph.free(member)
        varying, given = set(), set()
        pending = [self.position, *self.bodies, *self.roundings.values()]
        while pending:
            node = pending.pop()
            # A sign is not part of what is given, since nodes that are built later move it outwards.
            if not graph.free(node) & ~outer and graph.operations[node].name != "negate":
                given.add(node)
            elif node not in varying:
                varying.add(node)
                pending += graph.operations[node].arguments
        return sorted(varying), sorted(given)

    @property
    def varying(self) -> list[Node]:
        return self._inside[0]

    @property
    def given(self) -> list[Node]:
        return self._inside[1]

    @property
    def inputs(self) -> list[Node]:
        """The scale, the two limits, and then what the bodies are given."""
        return [self._argument(2), self._argument(4), self._argument(5), *self.given]


def schedule(graph: Graph, inputs: list[Node], outputs: list[Node]) -> list[Node | Integrands]:
    """What to compute, in order. Integrals wait until all that can share their nodes are ready."""
    given, available = set(inputs), reduce(operator.or_, map(graph.free, inputs), 0)
    levels: dict[Node, int] = {}
    plain: dict[int, list[Node | Integrands]] = defaultdict(list)
    groups: dict[tuple[int, ...], list[Node]] = defaultdict(list)
    for node in graph.needed_by(outputs, given):
        name, arguments, _ = graph.operations[node]
        levels[node] = 0 if node in given else max(map(levels.__getitem__, arguments), default=0)
        if node in given or graph.free(node) & ~available:
            continue
        if name in INTEGRALS:
            levels[node] += 1
            groups[levels[node], *arguments[1:6]].append(node)
        else:
            plain[levels[node]].append(node)
    for (level, *_), members in groups.items():
        plain[level].insert(0, Integrands(graph, tuple(members)))
    return [task for level in sorted(plain) for task in plain[level]]
