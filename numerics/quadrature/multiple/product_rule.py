"""Integrals over one finite *box* by a product of quadrature rules, with a proved bound on the error.

The integrals over the box's sides are replaced by their `rules` one at a time. Each other side then has an integral or
a rule, and either is its length times a mean over real values. So the product of the rules errs by at most

    volume · Σ factor·M,

summed over the error terms of all the rules. M bounds |f| with that rule's variable in the term's complex region, and
each other variable anywhere on its real side. It is found by evaluating f on complex boxes that cover all that. A
finite result also proves that f is analytic there.

The integrands are called *bodies*, and are nodes in the compiler's graph. The numbers are *balls*, Arb's intervals.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from flint import acb, arb, arb_mat

from derive.terms.precision import working_precision
from numerics.compiler.emission import compile_graph
from numerics.compiler.graph import Graph, Node
from numerics.quadrature.mesh import Balls, Failed
from numerics.quadrature.multiple.axes import constants_in
from numerics.quadrature.multiple.functions import ON_BALLS, ON_BOXES
from numerics.quadrature.multiple.rules import Gauss, Region, Rule, Side
from numerics.quadrature.uncertifiable import require_analytic

Box = tuple[Side, ...]
Regions = tuple[Region, ...]
Largest = Callable[[Regions], Balls]
"""Each body's bound M, with each variable in its region."""

_BITS_OF_BOUNDS = 64

_boxes = lru_cache(maxsize=4096)(Region.boxes)


class Cut(NamedTuple):
    """The division of a box in two, at an exact `place` on one side."""

    axis: int
    place: float

    def parts_of(self, box: Box) -> list[Box]:
        side = box[self.axis]
        if not side.start < self.place < side.end or (side.is_count and not isinstance(self.place, int)):
            raise Failed
        sides = side._replace(end=self.place), side._replace(start=self.place)
        return [(*box[: self.axis], each, *box[self.axis + 1 :]) for each in sides]


class Method(NamedTuple):
    """A rule for each side of a box, and the number of pieces in which each real side is covered to find an M.

    With no rules, the integrals are taken to be 0, and then err by at most the volume times the M on the box itself.
    """

    rules: tuple[Rule, ...]
    pieces: tuple[int, ...]

    def error_terms(self, box: Box) -> Iterator[tuple[arb, Regions]]:
        real = tuple(map(Side.region, box, self.pieces))
        if not self.rules:
            yield arb(1), real
        for axis, rule in enumerate(self.rules):
            for factor, region in rule.error_terms(box[axis]):
                yield factor, (*real[:axis], region, *real[axis + 1 :])

    def errors(self, box: Box, largest: Largest) -> Balls:
        """A ball round 0 that contains the error of each body's integral. It is empty if the sums are exact."""
        is_covered = len(self.pieces) == len(box) and min(self.pieces) > 0
        if not (is_covered and len(self.rules) in (0, len(box)) and all(map(_suits, self.rules, box))):
            raise Failed
        volume = math.prod(map(Side.length, box))
        terms = [[factor * bound for bound in largest(regions)] for factor, regions in self.error_terms(box)]
        return [arb(0, (volume * sum(column, arb(0))).abs_upper()) for column in zip(*terms, strict=True)]


def _suits(rule: Rule, side: Side) -> bool:
    """Whether a rule meets the conditions of its theorem."""
    is_clear = rule.rho > 1 if isinstance(rule, Gauss) else rule.height > 0 and not side.is_count
    return is_clear and rule.nodes > 0 and rule.pieces > 0


class ProductRule:
    """The programs for the rule and for the bounds M, for some bodies in the `variables`.

    Each takes `constants`: the values of the bodies' parts that depend on no variable, which the program of that name
    computes from the `inputs`.

    The sum over the last variable is the costly one, so as little as possible is computed for each of its terms. Sums,
    and factors that lack that variable, are taken out of it. The nodes that remain under it are the *kernels*.
    """

    def __init__(self, graph: Graph, inputs: list[Node], variables: list[Node], bodies: list[Node]) -> None:
        fixed = constants_in(graph, bodies)
        varying = [node for node in graph.needed_by(bodies) if graph.free(node)]
        require_analytic(graph, varying, ON_BOXES)
        self.constants = compile_graph(graph, inputs, fixed, ON_BALLS)
        self._on_boxes = compile_graph(graph, [*variables, *fixed], bodies, ON_BOXES)

        *outer, last = variables
        inner = {node for node in varying if graph.free(node) & graph.free(last)}
        kernels = _kernels(graph, bodies, inner)
        mixed = {node for node in inner if graph.free(node) != graph.free(last)}
        of_outer = sorted((_arguments_of(graph, inner) | set(bodies)) - inner)
        self._is_inner = [body in inner for body in bodies]
        of_last = sorted((_arguments_of(graph, mixed) | set(kernels)) & inner - mixed)
        self._of_outer = compile_graph(graph, [*outer, *fixed], of_outer, ON_BALLS)
        self._of_last = compile_graph(graph, [last, *fixed], of_last, ON_BALLS)
        self._kernels = compile_graph(graph, [*of_last, *of_outer], kernels, ON_BALLS)
        self._from_kernels = compile_graph(graph, [*kernels, *of_outer], bodies, ON_BALLS)

    def largest(self, regions: Sequence[Region], constants: Sequence[acb]) -> Balls:
        """Each body's bound M, with each variable in its region. All are infinite if any may not be analytic there."""
        with working_precision(_BITS_OF_BOUNDS):
            rows = []
            for place in product(*map(_boxes, regions)):
                values = self._on_boxes(*place, *constants)
                if not all(map(acb.is_finite, values)):
                    return [arb.pos_inf()] * len(values)
                rows.append(map(acb.abs_upper, values))
            return list(map(max, zip(*rows, strict=True)))

    def sums(self, box: Box, rules: Sequence[Rule], constants: Balls) -> Balls:
        """The product of the rules on a box. The balls enclose its rounding, but not its own error."""
        *outer, (last_nodes, last_weights) = (
            rule.nodes_and_weights(side) for rule, side in zip(rules, box, strict=True)
        )
        columns = [self._of_last(node, *constants) for node in last_nodes]
        over_last = arb_mat([last_weights])
        kernels = self._kernels
        rows = []
        for place in product(*(nodes for nodes, _ in outer)):
            shared = self._of_outer(*place, *constants)
            summed = over_last * arb_mat([kernels(*column, *shared) for column in columns])
            rows.append(self._from_kernels(*summed.entries(), *shared))
        weights = [math.prod(each) for each in product(*(weights for _, weights in outer))]
        totals = (arb_mat([weights]) * arb_mat(rows)).entries()
        length = box[-1].length()  # a body that lacks the last variable has not been summed over it
        return [total if is_inner else total * length for total, is_inner in zip(totals, self._is_inner, strict=True)]


def _arguments_of(graph: Graph, nodes: set[Node]) -> set[Node]:
    return {argument for node in nodes for argument in graph.operations[node].arguments}


def _kernels(graph: Graph, bodies: list[Node], inner: set[Node]) -> list[Node]:
    """Nodes in which the bodies are linear, with coefficients that are not `inner`."""
    kernels = set()
    reached = set(bodies)
    for node in sorted(inner, reverse=True):
        if node not in reached:
            continue
        name, arguments, _ = graph.operations[node]
        are_inner = [argument in inner for argument in arguments]
        is_sum = name in ("add", "subtract", "negate") and all(are_inner)
        is_multiple = (name == "multiply" and not all(are_inner)) or (name == "divide" and not are_inner[1])
        if is_sum or is_multiple:
            reached.update(arguments)
        else:
            kernels.add(node)
    return sorted(kernels)
