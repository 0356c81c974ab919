"""A model's equations and some formulas, as functions of the offsets from a cell's centre and from a predicted root.

A parameter on an axis is its centre plus an offset. An unknown's coordinate is its centre, plus slopes times those
offsets, plus an offset of its own. Derivatives in the first kind of offset therefore run along the prediction.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from itertools import combinations_with_replacement

import sympy as sp
from sympy import Expr, Symbol

from derive.claims import Slope
from derive.formulas.declared import REAL
from derive.model import Model, Variable
from numerics.backends.codegen import Program, compile_graph
from numerics.backends.derivatives import along, differentiate
from numerics.backends.graph import Graph, Node
from numerics.backends.lambdify import compile_expressions, primitives_of
from numerics.monitor import check_deadline
from numerics.solvers.chart import Chart

Index = tuple[int, ...]
"""The offsets, in order, in which a derivative is taken. Those of the axes have the lowest numbers."""

Order = tuple[Symbol, ...]
"""The parameters in which the coordinates have been differentiated."""


def indices_up_to(order: int, offsets: int) -> list[Index]:
    """Every derivative up to an order, the lower ones first."""
    return [index for degree in range(order + 1) for index in combinations_with_replacement(range(offsets), degree)]


class TubeGraph:
    """A `Slope` in a formula adds the coordinates' derivatives as unknowns, with the differentiated equations.

    Programs take the parameters, the switches, the `extra` symbols, the centres, the slopes by rows and the offsets.
    Their functions are the residuals and then the formulas.
    """

    def __init__(
        self, model: Model, formulas: Sequence[Expr], axes: Sequence[int], extra: Sequence[Symbol] = ()
    ) -> None:
        self._graph = graph = Graph()
        # Any origin gives a valid chart, so one that switches with a parameter is held at its value at the centre.
        switches = sorted(
            sp.Tuple(*(part for u in model.sought for part in (u.origin, u.scale))).atoms(sp.Piecewise, sp.sign),
            key=str,
        )
        held = {switch: sp.Dummy(real=True) for switch in switches}
        self.switches = compile_expressions(switches, [p.symbol for p in model.parameters], "arb")
        added = tuple(Variable(symbol, REAL) for symbol in (*held.values(), *extra))
        unknowns = tuple(
            replace(u, origin=u.origin.xreplace(held), scale=u.scale.xreplace(held)) for u in model.unknowns
        )
        self._given = [graph.input() for _ in (*model.parameters, *added)]
        self._steps = [graph.input() for _ in axes]
        parameters = list(self._given)
        for axis, step in zip(axes, self._steps, strict=True):
            parameters[axis] = graph.add(parameters[axis], step)
        self._parameters = {p.symbol: node for p, node in zip(model.parameters, parameters, strict=False)}
        self._centres: list[Node] = []
        self._slopes: list[Node] = []
        self._offsets: list[Node] = []
        self._unknowns: dict[Order, list[Node]] = {(): [self._new_unknown() for _ in model.sought]}
        self._chart = Chart(
            graph,
            replace(model, parameters=model.parameters + added, unknowns=unknowns),
            parameters,
            self._unknowns[()],
            for_ranges=True,
        )
        self._residuals: dict[Order, list[Node]] = {(): self._chart.residuals()}
        lowered = [self._lower(formula) for formula in formulas]
        self._jets: dict[Index, list[Node]] = {
            (): [*(node for order in self._unknowns for node in self._residuals[order]), *lowered]
        }
        self._programs: dict[tuple[int, bool], Program] = {}
        self.size = len(self._centres)

    def _new_unknown(self) -> Node:
        graph = self._graph
        centre, offset, *slopes = (graph.input() for _ in range(2 + len(self._steps)))
        self._centres.append(centre)
        self._offsets.append(offset)
        self._slopes += slopes
        return reduce(graph.add, map(graph.multiply, slopes, self._steps), graph.add(centre, offset))

    def _lower(self, formula: Expr) -> Node:
        def bound(quantity: Expr, parameter: Symbol) -> Symbol:
            symbol = sp.Dummy(real=True)
            self._chart.bind(symbol, self._derivatives([self._chart.lower(quantity)], parameter)[0])
            return symbol

        return self._chart.lower(formula.replace(Slope, bound))

    def _derivatives(self, nodes: list[Node], parameter: Symbol) -> list[Node]:
        needed = set(self._graph.needed_by(nodes))
        seeds = {self._parameters[parameter]: self._graph.one}
        for order, unknowns in list(self._unknowns.items()):
            if needed & set(unknowns):
                seeds |= dict(zip(unknowns, self._higher(order, parameter), strict=True))
        derivatives = along(self._graph, nodes, seeds, refuse_kinks=True)
        return [derivatives[node] for node in nodes]

    def _higher(self, order: Order, parameter: Symbol) -> list[Node]:
        higher = (*order, parameter)
        if higher not in self._unknowns:
            self._unknowns[higher] = [self._new_unknown() for _ in self._unknowns[order]]
            self._residuals[higher] = self._derivatives(self._residuals[order], parameter)
        return self._unknowns[higher]

    def _extend_to(self, order: int) -> None:
        for degree in range(len(max(self._jets, key=len)) + 1, order + 1):
            higher: dict[Index, list[Node]] = {}
            for last, offset in enumerate((*self._steps, *self._offsets)):
                check_deadline()
                lower = [index for index in self._jets if len(index) == degree - 1 and max(index, default=0) <= last]
                found = differentiate(self._graph, [node for index in lower for node in self._jets[index]], offset)
                higher |= {(*index, last): [found[node] for node in self._jets[index]] for index in lower}
            self._jets |= higher

    def program(self, order: int, only_highest: bool = False) -> Program:
        """For each function, its derivatives in the order of `indices_up_to`, or its value and the highest ones."""
        if (order, only_highest) not in self._programs:
            self._extend_to(order)
            indices = [
                index
                for index in indices_up_to(order, len(self._steps) + self.size)
                if not only_highest or len(index) in (0, order)
            ]
            outputs = [self._jets[index][row] for row in range(len(self._jets[()])) for index in indices]
            inputs = [*self._given, *self._centres, *self._slopes, *self._steps, *self._offsets]
            self._programs[order, only_highest] = compile_graph(self._graph, inputs, outputs, primitives_of("arb"))
        return self._programs[order, only_highest]
