"""The integrals of a graph that can share one set of quadrature nodes."""

from dataclasses import dataclass
from functools import cached_property

from numerics.backends.graph import Graph, Node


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
            if not graph.free(node) & ~outer:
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
