"""A model's formulas on a graph, in coordinates that range over the whole real line.

Each unknown is a function of its coordinate whose range is the unknown's domain, so Newton cannot leave the
domain and a root proved in coordinates lies inside it.
"""

from collections.abc import Sequence
from enum import Enum, auto

import sympy as sp
from sympy import Expr

from derive.calculus.tails import separate_tails
from derive.formulas.stable import with_hazards
from derive.formulas.trees import with_sign
from derive.model import Model
from derive.model.coordinates import cancel_scale, from_coordinate
from derive.model.interchange import typed_outputs, typed_parts
from derive.terms.algebra import Simplifier, connect, negation, simplify
from derive.terms.existence import Existence
from derive.terms.term import ONE, ZERO, Term, symbol
from numerics.compiler.expressions import ExpressionLowering
from numerics.compiler.graph import Graph, Node
from numerics.compiler.lowering import Lowering


class Precision(Enum):
    """For a `FIXED` precision, the formulas are first rewritten so that large terms have already cancelled."""

    FIXED = auto()
    ANY = auto()


class InCoordinates:
    def __init__(
        self, graph: Graph, model: Model, parameters: Sequence[Node], coordinates: Sequence[Node], precision: Precision
    ) -> None:
        self._graph, self._model, self._precision = graph, model, precision
        self._symbols = [sp.Dummy("coordinate", real=True) for _ in model.sought]
        symbols = [*(parameter.symbol for parameter in model.parameters), *self._symbols]
        self._lowering = ExpressionLowering(graph, dict(zip(symbols, [*parameters, *coordinates], strict=True)))
        for unknown, coordinate in zip(model.sought, self._symbols, strict=True):
            self._lowering.bind(unknown.symbol, self._lowering(from_coordinate(unknown, coordinate)))
        for known in model.explicit:
            self._lowering.bind(known, self.lower(model.equations[known.name].rhs))

    def bind(self, call: Expr, node: Node) -> None:
        """For a function that the compiler does not know."""
        self._lowering.bind(call, node)

    def lower(self, formula: Expr) -> Node:
        for unknown, coordinate in zip(self._model.sought, self._symbols, strict=True):
            formula = cancel_scale(formula, unknown, coordinate)
        return self._lowering(separate_tails(with_hazards(formula)) if self._precision is Precision.FIXED else formula)

    def existence(self, terms: Sequence[Term], failing: bool = False) -> Node:
        """1 where some typed terms are seen to exist, or with `failing` where one is seen not to; and otherwise 0."""
        variables = self._model.parameters + self._model.unknowns
        facts = {symbol(v.name): with_sign(symbol(v.name), v.symbol) for v in variables}
        needs = connect("and", map(Existence(Simplifier(facts)).of, terms))
        lower = Lowering(self._graph, {symbol(v.name): self._lowering(v.symbol) for v in variables})
        return lower(simplify(Term("if", negation(needs) if failing else needs, ONE, ZERO)))

    def outputs_exist(self) -> Node:
        """1 where all that the user typed is seen to exist, and otherwise 0."""
        model = self._model
        own = [x for name, x in typed_outputs(model).items() if (name, model.outputs[name]) in model.typed.formulas]
        return self.existence([*typed_parts(model), *own])

    def residuals(self) -> dict[str, Node]:
        model = self._model
        equations = {name: e for name, e in model.equations.items() if name not in map(str, model.explicit)}
        return {
            name: self.lower(model.drifts[name] if model.drifts else e.lhs - e.rhs) for name, e in equations.items()
        }
