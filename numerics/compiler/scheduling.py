"""The order in which a graph is evaluated, with the integrals that can share quadrature nodes taken together."""

import operator
from collections import defaultdict
from functools import reduce

from numerics.compiler.graph import INTEGRALS, Graph, Node


class Integrands:
    """`members` are `integral` and `integral_error` nodes with one position, scale, variable and range.

    An integrator is called with the values of `inputs`: the scale, the two limits, and what the bodies are `given`. It
    gives those of the members. `roundings` has, for each body whose error is asked for, the node that estimates it.
    """

    def __init__(self, graph: Graph, members: list[Node]) -> None:
        rows = [graph.operations[member].arguments for member in members]
        self.graph, self.members = graph, members
        self.position, scale, self.variable, lower, upper = rows[0][1:6]
        self.bodies = list(dict.fromkeys(row[0] for row in rows))
        self.roundings = {row[0]: row[6] for row in rows if row[6:]}
        outer, varying, given = reduce(operator.or_, map(graph.free, members)), set(), set()
        pending = [self.position, *self.bodies, *self.roundings.values()]
        while pending:
            node = pending.pop()
            # A sign is not part of what is given, since nodes that are built later move it outwards.
            if not graph.free(node) & ~outer and graph.operations[node].name != "negate":
                given.add(node)
            elif node not in varying:
                varying.add(node)
                pending += graph.operations[node].arguments
        self.varying, self.given = sorted(varying), sorted(given)
        self.inputs = [scale, lower, upper, *self.given]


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
        plain[level].insert(0, Integrands(graph, members))
    return [task for level in sorted(plain) for task in plain[level]]
