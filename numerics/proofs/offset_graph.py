"""A model's equations and some formulas, as functions of the offsets from a cell's centre and from a predicted root.

A parameter on an axis is its centre plus an offset. An unknown's coordinate is its centre, plus slopes times those
offsets, plus an offset of its own. Derivatives in the first kind of offset therefore run along the prediction.
"""

from collections.abc import Sequence
from functools import cache, reduce
from itertools import combinations_with_replacement

from derive.terms.algebra import Simplifier, multiply, simplify
from derive.terms.coordinates import cancel_scale, formula_in_coordinate
from derive.terms.parser import parse_term
from derive.terms.term import INF, MINUS_INF, ONE, Term, symbol
from numerics.compiler.derivatives import Jets, along, jets
from numerics.compiler.emission import Primitives, Program, compile_graph
from numerics.compiler.graph import Graph, Node
from numerics.compiler.lowering import Lowering
from numerics.proofs.equations import Equations

Index = tuple[int, ...]
"""The offsets, in order, in which a derivative is taken. Those of the axes have the lowest numbers."""

Terms = Sequence[Term]
Order = tuple[Term, ...]
"""The parameters in which the coordinates have been differentiated."""


def indices_up_to(order: int, offsets: int) -> list[Index]:
    """Every derivative up to an order, the lower ones first."""
    return [index for degree in range(order + 1) for index in combinations_with_replacement(range(offsets), degree)]


class OffsetGraph:
    """A derivative in a formula adds the coordinates' derivatives as unknowns, with the differentiated equations.

    Programs take the parameters, the `extra` symbols, the switches, the centres, the slopes by rows and the offsets.
    Their functions are the residuals and then the formulas. Of the `checks`, only the values are wanted.
    """

    def __init__(
        self, equations: Equations, formulas: Terms, checks: Terms, axes: Sequence[int], table: Primitives, extra: Terms
    ) -> None:
        self._graph, self._primitives = Graph(), table
        graph, names = self._graph, [parameter.symbol for parameter in equations.model.parameters]
        # Any origin gives valid coordinates, so one that switches with a parameter is held at its value at the centre.
        held: dict[Term, Term] = {}

        def hold(term: Term) -> Term:
            if term.op in ("if", "sign") and term.symbols <= set(names):
                return held.setdefault(term, symbol(f"<{len(held)}>"))
            return term.with_args(*map(hold, term.args))

        frames = {u: [simplify(hold(equations.simplify(x))) for x in (u.origin, u.scale)] for u in equations.sought}
        self._given = [graph.input() for _ in (*names, *extra, *held)]
        at_centre = Lowering(graph, dict(zip(names, self._given, strict=False)))
        self.switches = compile_graph(graph, self._given[: len(names)], list(map(at_centre, held)), table)
        self._steps = [graph.input() for _ in axes]
        given = dict(zip((*names, *extra, *held.values()), self._given, strict=True))
        self._lowering = Lowering(graph, given, existing=True)
        known = self._lowering.known
        for axis, step in zip(axes, self._steps, strict=True):
            known[names[axis]] = graph.add(known[names[axis]], step)
        self._centres: list[Node] = []
        self._slopes: list[Node] = []
        self._offsets: list[Node] = []
        self._unknowns: dict[Order, list[Node]] = {(): [self._new_unknown() for _ in equations.sought]}
        self._scaled: list[tuple[Term, Term, Term]] = []
        exponentials: dict[Term, Term] = {}
        for (unknown, (origin, scale)), node in zip(frames.items(), self._unknowns[()], strict=True):
            known[x := symbol(f"<x of {unknown.name}>")] = node
            parts = {"x": x, "lower": unknown.ends[0], "upper": unknown.ends[1], "origin": origin, "scale": scale}
            value = simplify(parse_term(formula_in_coordinate(*unknown.ends), parts))
            known[unknown.symbol] = self._lowering(value)
            # As exp(-x), a positive unknown's reciprocal has derivatives that wide balls do not blow up.
            exponentials |= {unknown.symbol: value} if value.op == "exp" else {}
            if unknown.ends == (MINUS_INF, INF) and scale is not ONE:
                self._scaled.append((unknown.symbol, origin, multiply(scale, x)))
        self._in_coordinates = Simplifier(exponentials)
        for name, value in equations.explicit.items():
            known[name] = self._lower(value)
        self._residuals: dict[Order, list[Node]] = {(): list(map(self._lower, equations.residuals.values()))}
        lowered, self._checks = list(map(self._lower, formulas)), list(map(self._lower, checks))
        self._jets: Jets = {(): [*(node for order in self._unknowns for node in self._residuals[order]), *lowered]}
        self.size, self.program = len(self._centres), cache(self._program)
        self.dimension = max((int(op.value or 0) for op in graph.operations if op.name == "variable"), default=0)

    def _new_unknown(self) -> Node:
        graph = self._graph
        centre, offset, *slopes = (graph.input() for _ in range(2 + len(self._steps)))
        self._centres.append(centre)
        self._offsets.append(offset)
        self._slopes += slopes
        return reduce(graph.add, map(graph.multiply, slopes, self._steps), graph.add(centre, offset))

    def _lower(self, term: Term) -> Node:
        for scaled in self._scaled:
            term = cancel_scale(term, *scaled)
        term = self._in_coordinates(term)
        for slope in sorted(term.find("diff"), key=lambda node: node.depth):
            (parameter,) = slope.args[1].symbols
            self._lowering.known[slope] = self._derivatives([self._lowering(slope.args[0])], parameter)[0]
        return self._lowering(term)

    def _derivatives(self, nodes: list[Node], parameter: Term) -> list[Node]:
        needed = set(self._graph.needed_by(nodes))
        seeds = {self._lowering.known[parameter]: self._graph.one}
        for order, unknowns in list(self._unknowns.items()):
            if needed & set(unknowns):
                seeds |= dict(zip(unknowns, self._higher(order, parameter), strict=True))
        derivatives = along(self._graph, nodes, seeds, refuse_kinks=True)
        return [derivatives[node] for node in nodes]

    def _higher(self, order: Order, parameter: Term) -> list[Node]:
        higher = (*order, parameter)
        if higher not in self._unknowns:
            self._unknowns[higher] = [self._new_unknown() for _ in self._unknowns[order]]
            self._residuals[higher] = self._derivatives(self._residuals[order], parameter)
        return self._unknowns[higher]

    def _program(self, degrees: tuple[int, ...], rows: range, with_checks: bool = False) -> Program:
        """For some functions, their derivatives of some degrees in the order of `indices_up_to`; then the checks."""
        self._jets = jets(self._graph, self._jets, [*self._steps, *self._offsets], max(degrees))
        indices = [i for i in indices_up_to(max(degrees), len(self._steps) + self.size) if len(i) in degrees]
        outputs = [self._jets[index][row] for row in rows for index in indices] + self._checks * with_checks
        inputs = [*self._given, *self._centres, *self._slopes, *self._steps, *self._offsets]
        return compile_graph(self._graph, inputs, outputs, self._primitives)
