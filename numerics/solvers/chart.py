"""A model's formulas on a graph, in coordinates that range over the whole real line.

Each unknown is a function of its coordinate whose range is the unknown's domain, so Newton cannot leave the
domain and a root proved in coordinates lies inside it.
"""

from collections.abc import Sequence

import sympy as sp
from sympy import Expr

from derive.calculus.tails import separate_tails
from derive.coordinates import cancel_scale, from_coordinate
from derive.model import Model
from numerics.backends.graph import Graph, Node
from numerics.backends.lowering import Lowering


class Chart:
    """With `fixed_precision`, the formulas are first rewritten so that large terms have already cancelled."""

    def __init__(
        self,
        graph: Graph,
        model: Model,
        parameters: Sequence[Node],
        coordinates: Sequence[Node],
        fixed_precision: bool = False,
        for_ranges: bool = False,
    ) -> None:
        self._model, self._fixed_precision = model, fixed_precision
        self._symbols = [sp.Dummy("coordinate", real=True) for _ in model.sought]
        symbols = [*(parameter.symbol for parameter in model.parameters), *self._symbols]
        self._lowering = Lowering(graph, dict(zip(symbols, [*parameters, *coordinates], strict=True)))
        values = {u.symbol: from_coordinate(u, x) for u, x in zip(model.sought, self._symbols, strict=True)}
        self._exponentials = {
            symbol: value for symbol, value in values.items() if isinstance(value, sp.exp) and for_ranges
        }
        self.bind = self._lowering.bind
        for unknown, coordinate in zip(model.sought, self._symbols, strict=True):
            self.bind(unknown.symbol, self._lowering(from_coordinate(unknown, coordinate)))
        for symbol in model.explicit:
            self.bind(symbol, self.lower(model.equations[symbol.name].rhs))

    def lower(self, formula: Expr) -> Node:
        for unknown, coordinate in zip(self._model.sought, self._symbols, strict=True):
            formula = cancel_scale(formula, unknown, coordinate)
        # As exp(-x), a positive unknown's reciprocal has derivatives that wide balls do not blow up.
        formula = formula.xreplace(self._exponentials)
        return self._lowering(separate_tails(formula) if self._fixed_precision else formula)

    def residuals(self) -> list[Node]:
        model = self._model
        equations = {name: e for name, e in model.equations.items() if name not in map(str, model.explicit)}
        return [self.lower(model.drifts[name] if model.drifts else e.lhs - e.rhs) for name, e in equations.items()]
