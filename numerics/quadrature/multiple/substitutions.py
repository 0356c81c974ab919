"""Two exact changes of variable, which keep the integrands of Poisson regression smooth however large the count is.

That model has a mean over a normal S, a count k with the rate exp(g·S + h), and a prox z. For a large k, nearly all of
the mass has S within about 1/√k, and z within about 1/k, of places that move with log k. A product of quadrature rules
would have to follow that thin ridge. After these substitutions it lies along the axes, with a width of about 1.

1. The prox z has the weight φ(t), where the *position* t is a·z + b·exp(z) + c. With Wright's function ω, for which
   ω(y) + log ω(y) = y, that is solved by

       z = log ω(y) - log(b/a),   exp(z) = ω(y)·a/b,   y = (t - c)/a + log(b/a),   dz = dt/(a·(1 + ω(y))).

2. For each k, with n = k + 1, the normal S is replaced by u = √n·(g·S + h - log n), so that dS = du/(|g|·√n).

A *body* is an integrand with its weights, as a node in the compiler's graph.
"""

from collections.abc import Sequence

from numerics.compiler.derivatives import along
from numerics.compiler.graph import Graph, Node
from numerics.quadrature.multiple.axes import Count, MultipleIntegrals, Normal, rewritten


def _coefficients(graph: Graph, node: Node, parts: Sequence[Node]) -> list[Node] | None:
    """If a node is Σ aᵢ·partᵢ + c, the aᵢ and then c; otherwise None. The first part is a variable, which they lack."""
    zeros = dict.fromkeys(parts, graph.zero)
    slopes = [along(graph, [node], zeros | {part: graph.one})[node] for part in parts]
    if any(slope == graph.zero or graph.free(slope) & graph.free(parts[0]) for slope in slopes):
        return None
    return [*slopes, *rewritten(graph, [node], zeros)]


def over_the_position(graph: Graph, axis: Normal, body: Node) -> tuple[Normal, Node]:
    """The axis and the body after the first substitution, or as they are if it does not apply."""
    z = t = axis.variable  # the new variable takes the old one's node
    exponential = graph.apply("exp", z)
    coefficients = _coefficients(graph, axis.position, [z, exponential])
    if coefficients is None or not axis.is_whole_line or graph.free(coefficients[0]) | graph.free(coefficients[1]):
        return axis, body
    a, b, c = coefficients
    shift = graph.subtract(graph.apply("log", b), graph.apply("log", a))  # nan unless both are positive
    y = graph.add(graph.divide(t, a), graph.subtract(shift, graph.divide(c, a)))
    log_omega = graph.apply("log_omega", y)
    omega = graph.apply("omega", y, log_omega)
    in_t = {
        z: graph.subtract(log_omega, shift),
        exponential: graph.multiply(omega, graph.divide(a, b)),
        axis.position: t,
    }
    (new_body,) = rewritten(graph, [body], in_t)
    slope = graph.divide(graph.apply("sigmoid", graph.negate(log_omega)), a)  # sigmoid(-log ω) is 1/(1 + ω)
    return axis._replace(position=t, scale=graph.one), graph.multiply(new_body, slope)


def over_the_deviation(integrals: MultipleIntegrals) -> list[Node] | None:
    """The bodies after the second substitution, or None if it does not apply. The first variable then stands for u."""
    graph = integrals.graph
    match integrals.axes:
        case (Normal(is_whole_line=True) as normal, Count() as count, *_):
            coefficients = _coefficients(graph, count.log_rate, [normal.variable])
        case _:
            return None
    if coefficients is None:
        return None
    g, h = coefficients
    u = normal.variable
    n = graph.add(count.variable, graph.one)
    root = graph.apply("sqrt", n)
    w = graph.divide(u, root)
    log_rate = graph.add(graph.apply("log", n), w)
    in_u = {
        normal.variable: graph.divide(graph.subtract(log_rate, h), g),
        count.log_rate: log_rate,
        count.chance: graph.apply("poisson", n, w, u),
    }
    slope = graph.divide(graph.one, graph.multiply(graph.absolute(g), root))
    return [graph.multiply(body, slope) for body in rewritten(graph, integrals.bodies, in_u)]
