"""A deferred program gives exactly what a compiled one does, before and after it is compiled itself."""

import numpy as np
import sympy as sp

from derive.formulas.expressions import parse_formula
from derive.formulas.integral import gaussian_integral
from numerics.compiler.deferred import Deferred
from numerics.compiler.emission import compile_graph
from numerics.compiler.expressions import ExpressionLowering
from numerics.compiler.graph import Graph
from numerics.quadrature.in_float64 import IN_FLOAT64


def test_both_forms_agree_and_share_their_integrators():
    x, z = sp.symbols("x z", real=True)
    names = {"x": x, "z": z}
    varying, constant = (
        gaussian_integral(parse_formula(text, names), z, sp.S.One, z, -sp.oo, sp.oo)
        for text in ("sigmoid(x*z + 1)", "softplus(z)")
    )
    graph = Graph()
    inputs = [graph.input()]
    lower = ExpressionLowering(graph, {x: inputs[0]})
    outputs = [lower(formula) for formula in (x, -(x**2) * varying / constant + sp.pi, sp.Max(x, 1) - varying)]
    made = []

    def integrator(integrands):
        made.append(integrands)
        return IN_FLOAT64["integrator"](integrands)

    deferred = Deferred(graph, inputs, outputs, {**IN_FLOAT64, "integrator": integrator})
    compiled = compile_graph(graph, inputs, outputs, IN_FLOAT64)
    for values in np.random.default_rng(0).normal(size=(40, 5)):
        np.testing.assert_array_equal(deferred(values), compiled(values))
    assert len(made) == 2
