"""Every back end gives the same values, derivatives and rounding estimates for one list of expressions."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from flint import acb, arb, ctx, fmpq
from hypothesis import given
from hypothesis import strategies as st

import numerics
from derive import InputError, Phi, T, phi
from derive.formulas.special import hazard, sigmoid
from derive.terms.precision import working_precision
from numerics.compiler import acb_backend, arb_backend
from numerics.compiler.derivatives import along
from numerics.compiler.emission import compile_graph
from numerics.compiler.expressions import ExpressionLowering
from numerics.compiler.graph import Graph
from numerics.compiler.rounding import rounding_errors
from numerics.evaluation.programs import Backend, primitives_of
from numerics.support.exact import to_arb, to_mpf

x = sp.Symbol("x", real=True)
mp = mpmath.mp


def moment(order, a):
    """From the parabolic cylinder function, which no back end uses."""
    return mp.factorial(order) * mp.exp(-a * a / 4) * mp.pcfd(-order - 1, -a) / mp.sqrt(2 * mp.pi)


CASES = [
    (x / 3 - sp.Rational(1, 7) + sp.pi * sp.E, lambda v: v / 3 - mp.one / 7 + mp.pi * mp.e),
    (1 / x - x**5 / (1 + x**2) ** 2, lambda v: 1 / v - v**5 / (1 + v**2) ** 2),
    (
        (1 + x**2) ** sp.Rational(1, 3) + (2 + x**2) ** sp.Rational(-3, 2),
        lambda v: mp.cbrt(1 + v**2) + (2 + v**2) ** -1.5,
    ),
    (2**x + abs(x) ** x, lambda v: 2**v + abs(v) ** v),
    (sp.Max(0, 1 - x) ** 2 + sp.Min(x, 2 * x, 3), lambda v: max(0, 1 - v) ** 2 + min(v, 2 * v, 3)),
    (sp.Piecewise((sp.log(x), x > 0), (x**2, True)), lambda v: mp.log(v) if v > 0 else v**2),
    (sp.sin(x) * sp.cos(x) + sp.tan(x) + sp.atan(x), lambda v: mp.sin(v) * mp.cos(v) + mp.tan(v) + mp.atan(v)),
    (sp.sinh(x) + sp.tanh(x) * sp.sech(x) + sp.sinc(x), lambda v: mp.sinh(v) + mp.tanh(v) * mp.sech(v) + mp.sinc(v)),
    (sp.erfc(x) + x * sp.erf(x), lambda v: mp.erfc(v) + v * mp.erf(v)),
    (sp.log(1 + sp.exp(-6 * x)), lambda v: mp.log1p(mp.exp(-6 * v))),
    (sigmoid(9 * x), lambda v: 1 / (1 + mp.exp(-9 * v))),
    (sp.erfc(-x / sp.sqrt(2)) / 2, mp.ncdf),
    (1 + sp.erf(x / 2), lambda v: mp.erfc(-v / 2)),
    (phi(x), mp.npdf),
    (hazard(x), lambda v: mp.npdf(v) / mp.ncdf(-v)),
    (1 - sp.exp(-sp.exp(x / 2)), lambda v: -mp.expm1(-mp.exp(v / 2))),
    (Phi(x), mp.ncdf),
    *((T(order, x), lambda v, order=order: moment(order, v)) for order in (1, 2, 3)),
]
POINTS = ["-30", "-9", "-3.9", "-0.3", "0.7", "10"]


@pytest.mark.parametrize(("expression", "truth"), CASES, ids=[str(case[0])[:30] for case in CASES])
def test_every_back_end_gives_the_value(expression, truth):
    for point in POINTS:
        with mp.workdps(120):
            expected = mp.mpf(truth(mp.mpf(point)))
        with working_precision(200), mp.workprec(200):
            assert abs(numerics.lambdify(expression, [x], "mpmath")(point) / expected - 1) < 1e-54
            ball = numerics.lambdify(expression, [x], "arb")(point)
            assert ball.contains(to_arb(expected)) or ball.is_exact()
            assert abs(to_mpf(ball) / expected - 1) < 1e-45
        assert numerics.lambdify(expression, [x])(float(point)) == pytest.approx(float(expected), rel=1e-11, abs=0)


@pytest.mark.parametrize(("expression", "truth"), CASES, ids=[str(case[0])[:30] for case in CASES])
def test_derivatives_and_rounding_estimates_hold(expression, truth):
    graph = Graph()
    variable = graph.input()
    value = ExpressionLowering(graph, {x: variable})(expression)
    outputs = [value, *rounding_errors(graph, [value], {}), along(graph, [value], {variable: graph.one})[value]]
    program = compile_graph(graph, [variable], outputs, primitives_of(Backend.NUMPY))
    for point in np.array([-9.25, -3.875, -0.3125, 0.6875, 2.5]):
        with np.errstate(all="ignore"), mp.workdps(60):
            computed, error, slope = program(point)
            assert abs(mp.mpf(float(computed)) - truth(mp.mpf(point))) <= error <= 1e-7 * abs(computed)
            assert slope == pytest.approx(float(mp.diff(truth, mp.mpf(point))), rel=1e-9, abs=0)


@given(st.sampled_from(CASES), st.integers(-40, 40), st.integers(1, 30), st.integers(-8, 8))
def test_a_ball_contains_the_values_at_all_its_points(case, middle, radius, offset):
    expression, truth = case
    ball = numerics.lambdify(expression, [x], "arb")(arb(middle / 8, radius / 16))
    inside = mp.mpf(middle) / 8 + mp.mpf(radius * offset) / 128
    if inside:
        with mp.workdps(40):
            assert not ball.is_finite() or ball.contains(to_arb(mp.mpf(truth(inside))))


def test_a_ball_round_zero_encloses_a_square_a_root_and_both_branches():
    ball = arb(0, 0.5)
    plain = sp.Symbol("x")
    for expression, top in ((plain**2, 0.25), (sp.sqrt(plain**2), 0.5), (sp.Max(0, plain), 0.5)):
        result = numerics.lambdify(expression, [plain], "arb")(ball)
        assert result.contains(0) and result.contains(top) and result > -1e-3 and result < top + 1e-3
    both = numerics.lambdify("piecewise(1, x < 0, 5)", "x", "arb")(ball)
    assert both.contains(1) and both.contains(5)
    for undefined in ("1/x", "sqrt(x)", "sinc(log(x))", "sign(sqrt(x))", "step(log(x))", "log(x)^step(x - 1)"):
        assert not numerics.lambdify(undefined, "x", "arb")(ball).is_finite()


def test_inputs_are_exact_in_the_back_ends_own_numbers():
    with working_precision(200), mp.workprec(200):
        assert abs(numerics.lambdify(1 / x, [x], "mpmath")(7) * 7 - 1) < 1e-58
        assert abs(numerics.lambdify(0.3 * x, [x], "mpmath")(0.1) * 100 - 3) < 1e-58
        third = numerics.lambdify(x / 3, [x], "arb")(1)
        assert third.contains(fmpq(1, 3)) and 0 < third.rad() < 1e-58
    assert (mp.prec, ctx.prec) == (53, 53)


@pytest.mark.parametrize("backend", ["numpy", "mpmath", "arb"])
def test_names_and_unused_branches_do_no_harm(backend):
    e = sp.Symbol("e")
    assert float(numerics.lambdify(e + sp.E, [e], backend)(1)) == pytest.approx(1 + np.e)
    assert float(numerics.lambdify(sp.Piecewise((1 / x, x > 0), (2, True)), [x], backend)(0)) == 2
    assert float(numerics.lambdify("lambda * x", ["lambda", "x"], backend)(2, 3)) == 6
    assert float(numerics.lambdify("log(1 + exp(-x))", "x", backend)(-800)) == pytest.approx(800)
    assert np.isnan(float(numerics.lambdify("sqrt(x)", "x", backend)(-1)))


def test_numpy_broadcasts_constants_too():
    assert numerics.lambdify("2", "x y")(np.zeros((3, 1)), np.zeros(2)).tolist() == [[2, 2]] * 3


@pytest.mark.parametrize("expression", [sp.airyai(x), sp.I * x, x + sp.Symbol("z"), sp.DiracDelta(x)], ids=str)
def test_an_unknown_node_is_refused(expression):
    with pytest.raises(InputError):
        numerics.lambdify(expression, [x], "arb")


@pytest.mark.parametrize("backend", ["numpy", "mpmath"])
def test_a_high_moment_and_the_derivative_of_a_kink_are_evaluated(backend):
    assert float(numerics.lambdify(T(30, x), [x], backend)(-3.9)) == pytest.approx(float(moment(30, mp.mpf(-3.9))))
    assert numerics.lambdify((sp.Max(0, 1 - x) ** 2).diff(x), [x], backend)(0.5) == -1


@given(st.floats(-40, 40), st.floats(0, 8), st.floats(0, 4), st.floats(-1, 1), st.floats(-1, 1))
def test_a_box_contains_the_normal_tail_and_the_hazard_at_all_its_points(middle, width, height, across, up):
    with working_precision(64), mp.workdps(60):
        point = mp.mpc(middle + mp.mpf(width) * across, mp.mpf(height) * up)
        for name, truth in (("Phi", normal_below), ("hazard", lambda z: mp.npdf(z) / normal_below(-z))):
            boxes = acb_backend.PRIMITIVES[name](acb(arb(middle, width), arb(0, height)))
            ball = arb_backend.PRIMITIVES[name](arb(middle, width))
            for found, value in ((boxes, truth(point)), (acb(ball), truth(point.real))):
                near = acb(to_arb(value.real), to_arb(value.imag)) * (1 + acb_backend.disc(arb(1e-40)))
                assert not found.is_finite() or found.overlaps(near)
            assert ball.is_finite()


def normal_below(z):
    return mp.erfc(-z / mp.sqrt(2)) / 2
