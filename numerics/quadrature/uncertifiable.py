"""The refusal of an integral for which no rigorous bound is known."""

from collections.abc import Iterable

from numerics.compiler.emission import Primitives
from numerics.compiler.graph import Graph, Node
from numerics.support.time_limit import Unsettled


class Uncertifiable(Unsettled):
    """An integral is of a kind that cannot be proved."""

    def __init__(self, reason: str) -> None:
        super().__init__(
            f"this cannot be certified, because {reason}; without --certify its digits are checked but not proved"
        )


def require_analytic(graph: Graph, nodes: Iterable[Node], on_boxes: Primitives) -> None:
    """Refuse any of the nodes whose operation the back end for complex boxes lacks, such as |x|."""
    names = {graph.operations[node].name for node in nodes}
    strange = names - {*on_boxes, "variable", "add", "subtract", "multiply", "negate"}
    if strange:
        raise Uncertifiable(f"an integrand is not known to be analytic ({min(strange)})")
