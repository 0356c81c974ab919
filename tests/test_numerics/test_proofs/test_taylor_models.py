"""A Taylor model is within its error of its function everywhere, and is finite only where that function is smooth."""

import itertools
import math
import random

import numpy as np
import pytest
from flint import arb, arb_mat

from derive.terms.algebra import simplify
from derive.terms.parser import parse_term
from derive.terms.precision import working_precision
from derive.terms.term import Term, number, symbol
from numerics.compiler.arb_backend import PRIMITIVES
from numerics.compiler.emission import compile_graph
from numerics.compiler.graph import Graph
from numerics.compiler.lowering import Lowering
from numerics.proofs.taylor_backend import TAYLOR
from numerics.proofs.taylor_models import TaylorModel, as_model, basis_of, variable

NAMES = {name: symbol(name) for name in "xy"}
SMOOTH = [
    *(f"{name}(x)" for name in ("exp", "sin", "cos", "tanh", "atan", "sinh", "cosh", "erf", "erfc", "sinc")),
    *(f"{name}(x)" for name in ("phi", "Phi", "sigmoid", "softplus", "hazard")),
    *(f"{name}(y)" for name in ("log", "sqrt", "Gamma", "abs", "sign", "step")),
    *("tan(x/3)", "asin(x/4)", "exp(x) - 1", "log(1 + y)", "floor(y/9)", "x/y", "y^x", "y^(2/3)", "y^(-5/2)", "x^7"),
    *("max(x, y + 9)", "min(x, y + 9)", "piecewise(log(-y), y < 0, x*y)", "(x + y)^2 - x^2 - 2*x*y"),
]


def parsed(text):
    """A formula in x and y. The functions that cannot be typed are only ever outermost here."""
    name, _, rest = text.partition("(")
    return Term(name, parsed(rest[:-1])) if name in ("asin", "floor") else parse_term(text, NAMES)


def compiled(term, primitives):
    graph = Graph()
    inputs = [graph.input() for _ in NAMES]
    node = Lowering(graph, dict(zip(NAMES.values(), inputs, strict=True)), existing=True)(term)
    program = compile_graph(graph, inputs, [node], primitives)
    return lambda *values: program(*values)[0]


def value_at(model, point):
    """The polynomial's value, exactly."""
    monomials = (
        math.prod(t**power for t, power in zip(point, row, strict=True)) for row in model.basis.exponents.tolist()
    )
    return sum(monomial * arb(c) for monomial, c in zip(monomials, model.coefficients.tolist(), strict=True))


def points(rng, variables):
    corners = [[arb(rng.choice([-1, 1])) for _ in range(variables)] for _ in range(4)]
    return [*corners, [arb(rng.uniform(-1, 1)) for _ in range(variables)]]


def random_model(rng, basis, centre, width, error):
    sizes = (width ** (1 + basis.degrees / 2)) / np.bincount(basis.degrees)[basis.degrees]
    coefficients = sizes * [rng.choice([0, 1, rng.uniform(-1, 1)]) for _ in sizes]
    coefficients[0] = centre
    return TaylorModel(basis, coefficients, error)


@pytest.mark.parametrize("term", [*SMOOTH, *range(4)], ids=str)
def test_a_model_holds_at_random_points(term):
    rng = random.Random(term)
    term = Term("T", number(term), NAMES["x"]) if isinstance(term, int) else simplify(parsed(term))
    on_models = compiled(term, TAYLOR)
    on_balls = compiled(term, PRIMITIVES)
    cases = [((1,), 1), ((1,), 8), ((1, 1), 3), ((1, 1, 3), 5), ((1, 1, 1, 1), 7)]
    finite = 0
    for (weights, order), width in itertools.product(cases, (0.6, 0.1, 1e-5)):
        basis = basis_of(weights, order)
        error = rng.choice([0, width / 50])
        arguments = [random_model(rng, basis, rng.uniform(*ends), width, error) for ends in ((-2, 2), (1, 3))]
        with working_precision(64), np.errstate(all="ignore"):
            model = as_model(basis, on_models(*arguments))
            ball = model.ball()
        if not ball.is_finite():
            continue
        finite += 1
        assert error or width > 1e-4 or model.error < 1e-7
        with working_precision(300):
            for point in points(rng, len(weights)):
                true = on_balls(*(value_at(x, point) + rng.choice([-error, error]) for x in arguments))
                assert abs(true - value_at(model, point)) <= model.error
                assert ball.contains(true)
    assert finite >= 10


@pytest.mark.parametrize(
    "formula",
    ["1/x", "sqrt(x)", "sqrt(x^2)", "log(x)", "log(x^2)", "abs(x)", "step(x)", "sign(x)", "floor(x)", "max(x, 0)",
     "min(x, 0)", "piecewise(1, x > 0, 2)", "tan(x + pi/2)", "Gamma(x)", "asin(x + 1)", "x^y", "log(1 + (x - 1)*y^0.1)",
     "exp(exp(exp(9 + x)))", "0*y + sqrt(x - 5)"],
)  # fmt: skip
@pytest.mark.parametrize("centre", [0, 0.05, 0.1])
def test_a_model_says_nothing_where_its_function_is_not_smooth(formula, centre):
    basis = basis_of((1,), 8)
    x = variable(basis, 0) * arb(0.1) + arb(centre)
    with working_precision(64), np.errstate(all="ignore"):
        model = as_model(basis, compiled(parsed(formula), TAYLOR)(x, x + arb(1.5)))
        assert not model.ball().is_finite()


def test_a_reciprocal_is_bounded_beyond_the_reach_of_its_series():
    with working_precision(64):
        x = TAYLOR["exp"](variable(basis_of((1,), 8), 0))  # it strays from 1 by more than 1
        assert max(TAYLOR["divide"](arb(1), x).error, TAYLOR["sqrt"](x).error, TAYLOR["log"](x).error) < 0.01


def test_rounding_and_underflow_are_in_the_error():
    t = variable(basis_of((1,), 2), 0)
    with working_precision(64):
        assert (t + arb(1) + arb(1e17) - arb(1e17) - t).ball().contains(1)
        assert (t * arb(1e-200) * arb(1e-200) * arb(1e300)).ball().contains(arb(9e-101))


def test_the_range_of_a_monotone_polynomial_is_sharp():
    basis = basis_of((1, 1), 6)
    x, y = variable(basis, 0), variable(basis, 1)
    with working_precision(64):
        ball = (x * arb(3) - x * x + y - x * y * arb(0.5)).ball()
    assert (float(ball.lower()), float(ball.upper())) == pytest.approx((-5.5, 2.5), abs=1e-7)


def test_a_product_of_matrices_holds_at_random_points():
    rng = random.Random(0)
    basis = basis_of((1, 1), 3)
    first, second = (
        TaylorModel(basis, np.random.default_rng(k).normal(size=(len(basis), 3, k)) / 9, np.full((3, k), 0.01))
        for k in (3, 2)
    )
    product = first @ second

    def matrix_at(model, point, shift):
        rows, columns = model.error.shape
        entries = (TaylorModel(basis, model.coefficients[:, i, j]) for i in range(rows) for j in range(columns))
        return arb_mat(rows, columns, [value_at(entry, point) + rng.choice([-shift, shift]) for entry in entries])

    for point in points(rng, 2) * 5:
        gap = matrix_at(first, point, 0.01) * matrix_at(second, point, 0.01) - matrix_at(product, point, 0)
        assert all(abs(entry) < error for entry, error in zip(gap.entries(), product.error.flat, strict=True))
