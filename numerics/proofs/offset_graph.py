"""Compiles the derivatives that a proof needs for Taylor's formula, of a model's equations and of formulas in the root.

To prove a claim such as `error < 0.2` for a whole box of parameter values (a *cell*), `verify` must show by interval
arithmetic that the equations F(x, θ) = 0 have a root x for every θ in the cell, and bound the claim's formulas at that
root. Plain intervals would be far too wide, so `enclosures` uses Taylor's formula about the cell's centre θ0.

Let c be the approximate root at θ0, and let the matrix S approximate dx/dθ there. The function that is expanded is

    G(y, Δ) = F(c + S·Δ + y, θ0 + Δ)

Δ and y are the *offsets*: of the parameters from the centre, and of the root from its linear prediction. Derivatives in
Δ thus run along the prediction, where F changes little. For example, F = x - θ² at θ0 = 1 has c = 1 and S = 2, so
G = y - Δ², with no linear term in Δ. Only the parameters that have a range, the `axes`, get an offset.

Here x is an unknown's *coordinate*, which runs over the whole real line: a positive unknown is exp(x), for example. In
the code, c is `_centres`, S is `_slopes`, Δ is `_steps` and y is `_offsets`.

Every formula is *lowered*, that is, turned into nodes of one shared graph of elementary operations. The graph is
differentiated in the offsets, and compiled into Python functions called *programs*. It holds three kinds of function:

- the *residuals*, which are the components of G;
- the *formulas*, such as error - 0.2, which need tight bounds and so need derivatives;
- the *checks*, such as a denominator that must not be 0, which need only values.
"""

from collections.abc import Sequence
from functools import cache, reduce
from itertools import combinations_with_replacement
from typing import NamedTuple

from derive.terms.algebra import Simplifier, multiply, simplify
from derive.terms.coordinates import cancel_scale, formula_in_coordinate
from derive.terms.parser import parse_term
from derive.terms.term import INF, MINUS_INF, ONE, Term, symbol
from numerics.compiler.derivatives import Jets, along, jets
from numerics.compiler.emission import Primitives, Program, compile_graph
from numerics.compiler.graph import Graph, Node
from numerics.compiler.lowering import Lowering
from numerics.proofs.equations import Equations
from numerics.proofs.stored import Variable

Index = tuple[int, ...]
"""The offsets, in order, in which a derivative is taken. Those of the axes have the lowest numbers."""

Terms = Sequence[Term]
Order = tuple[Term, ...]
"""Names a derivative of the root by its parameters: () is x itself, and (delta,) is dx/d(delta)."""


def indices_up_to(order: int, offsets: int) -> list[Index]:
    """Every derivative up to an order, the lower ones first."""
    return [index for degree in range(order + 1) for index in combinations_with_replacement(range(offsets), degree)]


class _Frame(NamedTuple):
    """The coordinate of an unknown that may be any real number: the unknown is origin + scale·x."""

    origin: Term
    scale: Term


class OffsetGraph:
    """The graph of the residuals, the formulas and the checks, from which programs for their derivatives are made.

    A program takes the parameters, the `extra` symbols, the switches, the centres, the slopes by rows and the offsets.
    Its functions are the residuals and then the formulas. Of the `checks`, only the values are wanted.

    A `diff` in a formula adds further unknowns. For diff(error, delta) they are x' = dx/d(delta), and their equations
    are the residuals F differentiated along the root: (∂F/∂x)·x' + ∂F/∂delta = 0.

    Attributes:
        size: The number of unknowns, with those derivatives.
        program: `_program`, with its results kept.
        switches: The program that gives the switches' values from the parameters (see `_frames_with_switches_held`).
        dimension: How deeply integrals are nested in the graph.
    """

    def __init__(
        self, equations: Equations, formulas: Terms, checks: Terms, axes: Sequence[int], table: Primitives, extra: Terms
    ) -> None:
        self._graph = Graph()
        self._primitives = table
        frames, switches = _frames_with_switches_held(equations)
        self._add_parameters([parameter.symbol for parameter in equations.model.parameters], extra, switches, axes)
        self._add_unknowns(frames)
        for name, value in equations.explicit.items():  # unknowns that have formulas, and need not be sought
            self._lowering.known[name] = self._lower(value)
        self._residuals: dict[Order, list[Node]] = {(): list(map(self._lower, equations.residuals.values()))}
        lowered = list(map(self._lower, formulas))
        self._checks = list(map(self._lower, checks))
        residuals = [node for order in self._unknowns for node in self._residuals[order]]
        # The jets are the derivatives made so far: for each `Index`, a node for each function.
        self._jets: Jets = {(): [*residuals, *lowered]}
        self.size = len(self._centres)
        self.program = cache(self._program)
        depths = (int(operation.value or 0) for operation in self._graph.operations if operation.name == "variable")
        self.dimension = max(depths, default=0)

    def _add_parameters(self, names: Terms, extra: Terms, switches: dict[Term, Term], axes: Sequence[int]) -> None:
        """Add the inputs other than the unknowns, and compile `switches`. The `_steps` are the offsets Δ."""
        graph = self._graph
        self._given = [graph.input() for _ in (*names, *extra, *switches)]
        parameters = self._given[: len(names)]
        at_centre = Lowering(graph, dict(zip(names, parameters, strict=True)))
        self.switches = compile_graph(graph, parameters, list(map(at_centre, switches)), self._primitives)
        self._steps = [graph.input() for _ in axes]
        given = dict(zip((*names, *extra, *switches.values()), self._given, strict=True))
        self._lowering = Lowering(graph, given, existing=True)
        known = self._lowering.known
        for axis, step in zip(axes, self._steps, strict=True):
            known[names[axis]] = graph.add(known[names[axis]], step)

    def _add_unknowns(self, frames: dict[Variable, _Frame]) -> None:
        """Add each unknown to the graph, as a function of its coordinate."""
        self._centres: list[Node] = []
        self._slopes: list[Node] = []
        self._offsets: list[Node] = []
        self._unknowns: dict[Order, list[Node]] = {(): [self._new_unknown() for _ in frames]}
        self._scaled: list[tuple[Term, Term, Term]] = []
        exponentials: dict[Term, Term] = {}
        for (unknown, (origin, scale)), node in zip(frames.items(), self._unknowns[()], strict=True):
            coordinate = symbol(f"<x of {unknown.name}>")
            self._lowering.known[coordinate] = node
            lower, upper = unknown.ends
            parts = {"x": coordinate, "lower": lower, "upper": upper, "origin": origin, "scale": scale}
            value = simplify(parse_term(formula_in_coordinate(lower, upper), parts))
            self._lowering.known[unknown.symbol] = self._lowering(value)
            # As exp(-x), a positive unknown's reciprocal has derivatives that wide balls do not blow up.
            if value.op == "exp":
                exponentials[unknown.symbol] = value
            if unknown.ends == (MINUS_INF, INF) and scale is not ONE:
                self._scaled.append((unknown.symbol, origin, multiply(scale, coordinate)))
        self._in_coordinates = Simplifier(exponentials)

    def _new_unknown(self) -> Node:
        """A coordinate: its centre, plus its slopes times the parameters' offsets, plus an offset of its own."""
        graph = self._graph
        centre, offset, *slopes = (graph.input() for _ in range(2 + len(self._steps)))
        self._centres.append(centre)
        self._offsets.append(offset)
        self._slopes += slopes
        return reduce(graph.add, map(graph.multiply, slopes, self._steps), graph.add(centre, offset))

    def _lower(self, term: Term) -> Node:
        """A formula's node in the graph. The innermost `diff`s are lowered first."""
        # With bias = 1 + s·x, this writes Φ((1 - bias)/s) as Φ(-x), which keeps its digits however small s is.
        for scaled in self._scaled:
            term = cancel_scale(term, *scaled)
        term = self._in_coordinates(term)
        for slope in sorted(term.find("diff"), key=lambda node: node.depth):
            (parameter,) = slope.args[1].symbols
            self._lowering.known[slope] = self._derivatives([self._lowering(slope.args[0])], parameter)[0]
        return self._lowering(term)

    def _derivatives(self, nodes: list[Node], parameter: Term) -> list[Node]:
        """The total derivatives of some nodes in a parameter, as the root moves with that parameter."""
        needed = set(self._graph.needed_by(nodes))
        seeds = {self._lowering.known[parameter]: self._graph.one}
        for order, unknowns in list(self._unknowns.items()):
            if needed & set(unknowns):
                seeds |= dict(zip(unknowns, self._higher(order, parameter), strict=True))
        derivatives = along(self._graph, nodes, seeds, refuse_kinks=True)
        return [derivatives[node] for node in nodes]

    def _higher(self, order: Order, parameter: Term) -> list[Node]:
        """The unknowns for the derivative of those of `order` in a parameter. They are added when first asked for."""
        higher = (*order, parameter)
        if higher not in self._unknowns:
            self._unknowns[higher] = [self._new_unknown() for _ in self._unknowns[order]]
            self._residuals[higher] = self._derivatives(self._residuals[order], parameter)
        return self._unknowns[higher]

    def _program(self, degrees: tuple[int, ...], rows: range, with_checks: bool = False) -> Program:
        """A program for the derivatives of some `degrees` of the functions numbered `rows`, and then for any checks.

        Each function's derivatives come in the order of `indices_up_to`.
        """
        self._jets = jets(self._graph, self._jets, [*self._steps, *self._offsets], max(degrees))
        indices = [i for i in indices_up_to(max(degrees), len(self._steps) + self.size) if len(i) in degrees]
        outputs = [self._jets[index][row] for row in rows for index in indices]
        if with_checks:
            outputs += self._checks
        inputs = [*self._given, *self._centres, *self._slopes, *self._steps, *self._offsets]
        return compile_graph(self._graph, inputs, outputs, self._primitives)


def _frames_with_switches_held(equations: Equations) -> tuple[dict[Variable, _Frame], dict[Term, Term]]:
    """Each unknown's `_Frame`, and the symbols that stand in those frames for switches.

    The model gives an unknown's origin and scale as formulas. A *switch* is an `if` or a `sign` of the parameters
    within those, such as the origin sign(pi1 - 1/2) of an intercept. It would make x jump inside a cell. Any frame
    gives valid coordinates, so each switch becomes an input that keeps its value at the cell's centre.
    """
    parameters = {parameter.symbol for parameter in equations.model.parameters}
    switches: dict[Term, Term] = {}

    def held(term: Term) -> Term:
        if term.op in ("if", "sign") and term.symbols <= parameters:
            return switches.setdefault(term, symbol(f"<{len(switches)}>"))
        return term.with_args(*map(held, term.args))

    frames = {}
    for unknown in equations.sought:
        origin = simplify(held(equations.simplify(unknown.origin)))
        scale = simplify(held(equations.simplify(unknown.scale)))
        frames[unknown] = _Frame(origin, scale)
    return frames, switches
