"""Cheaper formulas for the kernels of a normal mean in float64, which are evaluated at every node for every point.

A *kernel* is a function of lines a + bz, as `separation` explains. Two rewritings save about half of its cost:

- A line as the derivation wrote it, such as c·(d + e·z/f), takes four operations on the whole array of nodes. With a
  and b worked out first, it takes two.
- The derivative of sigmoid(x) also has sigmoid(-x). They are 1/(1 + e) and 1/(1 + 1/e), with one exponential e.

The new formulas round about as often as the old ones, so the estimate of the rounding holds for both.
"""

from numerics.compiler.graph import Graph, Node
from numerics.quadrature.bounds.rewriting import substituted

_SHORTEST = 3
"""The nodes z, bz and a + bz."""


def cheaper_kernels(graph: Graph, kernels: list[Node], z: Node, slopes: dict[Node, Node]) -> list[Node]:
    """Equal formulas for the kernels. `slopes` has the b of each line."""
    used = set(graph.needed_by(kernels))
    replaced = {}
    for line, slope in slopes.items():
        if len([node for node in graph.needed_by([line]) if graph.free(node) & graph.free(z)]) > _SHORTEST:
            replaced[line] = graph.add(substituted(graph, line, {z: graph.zero}), graph.multiply(slope, z))
        sigmoid = graph.apply("sigmoid", line)
        opposite = graph.apply("sigmoid", graph.negate(line))
        if {sigmoid, opposite} <= used and sigmoid not in replaced:
            exponential = graph.apply("exp", replaced.get(line, line))
            replaced[opposite] = graph.divide(graph.one, graph.add(graph.one, exponential))
            replaced[sigmoid] = graph.divide(graph.one, graph.add(graph.one, graph.divide(graph.one, exponential)))
    return [substituted(graph, kernel, replaced) for kernel in kernels]
