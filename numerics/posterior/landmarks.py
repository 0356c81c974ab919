"""Finds the true scores u near which a response's law changes quickly, so that quadrature does not step over them.

A sample's true score u is its linear predictor under the true weights, and is normal. Its response has a law that
depends on u. The least error that any estimator can reach, the Bayes error, is computed from integrals of that law over
u.

A law such as bernoulli(exp(-1000·(u - 3)²)) has a narrow hump that a rule with wide panels (subintervals) would miss.
`FloatIntegrator`, which integrates any model's formulas, already finds such humps from an integrand's formula. So this
module poses it a stand-in integral, the normal mean of the sum of the law's mixture weights and parameters, and keeps
the edges of the narrow panels that it lays out. `Responses`, which computes the integrals, adds those edges to its own.
"""

from functools import lru_cache, reduce

import numpy as np
import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.laws import Law
from derive.problems import symbols as s
from numerics.compiler.emission import Program, compile_graph
from numerics.compiler.expressions import ExpressionLowering
from numerics.compiler.graph import Graph
from numerics.compiler.scheduling import Integrands
from numerics.evaluation.numbers import Values
from numerics.quadrature.in_float64 import IN_FLOAT64, FloatIntegrator
from numerics.support.float64 import Floats

# Widths in deviations of the score. A wider panel needs no help, and a narrower one is next to a kink or a pole.
_NARROW = 0.1
_TOO_NARROW = 1e-13


def narrow_edges(law: Law, values: Values, deviation: float) -> Floats:
    """The scores that cut any narrow hump of the law into panels on which it is smooth. u has this `deviation`."""
    parts = (part for share, family in law.components for part in (share, *family.args))
    formulas = tuple(part for part in parts if isinstance(part, Expr) and part.has(s.u))
    if not formulas:
        return np.empty(0)
    symbols, given, integrator = _integrator(formulas)
    panels = integrator.panels(given(np.float64(deviation), *(np.float64(values[symbol]) for symbol in symbols)))
    widths = panels.upper - panels.lower
    narrow = panels.where((widths < _NARROW) & (widths > _TOO_NARROW))
    return np.union1d(narrow.lower, narrow.upper) * deviation


@lru_cache(maxsize=64)
def _integrator(formulas: tuple[Expr, ...]) -> tuple[list[Symbol], Program, FloatIntegrator]:
    """The formulas' other symbols, a program for the integrator's inputs, and the integrator.

    The integrator takes the mean of the formulas' sum, over u = deviation·z with a standard normal z. The program
    computes its inputs from the deviation and the values of those symbols.
    """
    graph = Graph()
    symbols = sorted(sp.Tuple(*formulas).free_symbols - {s.u}, key=sp.default_sort_key)
    deviation, *inputs = (graph.input() for _ in range(1 + len(symbols)))
    z = graph.variable(1)
    far = graph.apply("inf")
    lower = ExpressionLowering(graph, {s.u: graph.multiply(deviation, z), **dict(zip(symbols, inputs, strict=True))})
    body = graph.multiply(reduce(graph.add, map(lower, formulas)), graph.apply("phi", z))
    integrands = Integrands(graph, [graph.apply("integral", body, z, graph.one, z, graph.negate(far), far)])
    given = compile_graph(graph, [deviation, *inputs], integrands.given, IN_FLOAT64)
    return symbols, given, FloatIntegrator(integrands, IN_FLOAT64)
