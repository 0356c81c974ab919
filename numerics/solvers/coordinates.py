"""A model's formulas as nodes of the compiler's graph, in *coordinates* that range over the whole real line.

A model is a system of equations, such as an estimator's fixed-point equations, that fixes some *unknowns* given its
parameters. Its outputs, such as a test error, are formulas in both. To solve it, the engine compiles the residuals and
the outputs into numerical functions, and this module is the first step of that.

Each unknown is a function of its coordinate whose range is the unknown's domain, as exp is for a positive unknown. So
Newton's method cannot leave the domain, and a root proved in coordinates lies inside it. The graph is a list of
arithmetic operations, each a *node*, from which the solvers' `System` compiles its functions. To *lower* a formula is
to add it to the graph, which gives the node of its value.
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
    """Whether a program will run in float64 (`FIXED`), or on Arb's balls with as many bits as it needs (`ANY`).

    For a `FIXED` precision, the formulas are first rewritten so that large terms have already cancelled.
    """

    FIXED = auto()
    ANY = auto()


class InCoordinates:
    """One model's formulas on a graph, given a node for each parameter and for each coordinate.

    Only the unknowns that are `sought` have coordinates. An `explicit` unknown is a formula in the others.
    """

    def __init__(
        self, graph: Graph, model: Model, parameters: Sequence[Node], coordinates: Sequence[Node], precision: Precision
    ) -> None:
        self._graph = graph
        self._model = model
        self._precision = precision
        self._symbols = [sp.Dummy("coordinate", real=True) for _ in model.sought]
        symbols = [*(parameter.symbol for parameter in model.parameters), *self._symbols]
        self._lowering = ExpressionLowering(graph, dict(zip(symbols, [*parameters, *coordinates], strict=True)))
        for unknown, coordinate in zip(model.sought, self._symbols, strict=True):
            self._lowering.bind(unknown.symbol, self._lowering(from_coordinate(unknown, coordinate)))
        for known in model.explicit:
            self._lowering.bind(known, self.lower(model.equations[known.name].rhs))

    def bind(self, call: Expr, node: Node) -> None:
        """Supply the node for a call of a function that the compiler does not know."""
        self._lowering.bind(call, node)

    def lower(self, formula: Expr) -> Node:
        """The node of a formula in the model's parameters and unknowns."""
        for unknown, coordinate in zip(self._model.sought, self._symbols, strict=True):
            # An unknown may be origin + scale·coordinate. In (unknown - origin)/scale, the scale is cancelled exactly.
            formula = cancel_scale(formula, unknown, coordinate)
        if self._precision is Precision.FIXED:
            # Two rewritings avoid 0/0 and cancellation in Gaussian tails: φ(x)/Φ(-x) becomes one function, and the
            # polynomial parts of truncated moments are subtracted in symbols.
            formula = separate_tails(with_hazards(formula))
        return self._lowering(formula)

    def existence(self, terms: Sequence[Term], failing: bool = False) -> Node:
        """A node that is 1 where all the terms are seen to exist, and otherwise 0.

        A term is a formula as the user typed it. It fails to exist where it divides by 0, say. With `failing`, the
        node is 1 where some term is seen not to exist.
        """
        variables = self._model.parameters + self._model.unknowns
        facts = {symbol(v.name): with_sign(symbol(v.name), v.symbol) for v in variables}
        needs = connect("and", map(Existence(Simplifier(facts)).of, terms))
        lower = Lowering(self._graph, {symbol(v.name): self._lowering(v.symbol) for v in variables})
        condition = negation(needs) if failing else needs
        return lower(simplify(Term("if", condition, ONE, ZERO)))

    def outputs_exist(self) -> Node:
        """A node that is 1 where all the user's formulas, outputs included, are seen to be defined, and otherwise 0."""
        model = self._model
        # `model.typed` keeps what the user wrote before it was simplified, which may have hidden a gap such as x/x.
        own = [x for name, x in typed_outputs(model).items() if (name, model.outputs[name]) in model.typed.formulas]
        return self.existence([*typed_parts(model), *own])

    def residuals(self) -> dict[str, Node]:
        """The residual of each equation that is not explicit, by name. It is the left side less the right.

        If the model has `drifts`, those are used instead. They have the same zeros, in a fixed-point form such as
        x - g(x) that is positive where the unknown is too large.
        """
        model = self._model
        explicit = set(map(str, model.explicit))
        residuals = {}
        for name, equation in model.equations.items():
            if name not in explicit:
                residual = model.drifts[name] if model.drifts else equation.lhs - equation.rhs
                residuals[name] = self.lower(residual)
        return residuals
