"""Gaussian integrals in every back end, against direct quadrature and closed forms."""

import mpmath
import numpy as np
import pytest
import sympy as sp
from flint import arb
from helpers.wider_models import LOGISTIC, RIDGE, estimator, mixture, point_for, response
from hypothesis import given
from hypothesis import strategies as st
from mpmath import mp

import derive
import numerics
from derive.calculus.gaussian import expectation
from derive.formulas.expressions import parse_formula
from derive.formulas.integral import GaussianIntegral, dimension_of, gaussian_integral
from derive.formulas.special import phi
from derive.formulas.stable import stabilize
from derive.terms.precision import working_precision
from numerics.support.exact import to_mpf

G, H, a, b = sp.symbols("G H a b", real=True)


def mean_of(text):
    return expectation(stabilize(parse_formula(text, {s.name: s for s in (G, H, a, b)})), [G, H])


def by_mpmath(text, at, breaks=()):
    function = numerics.lambdify(text, ["G", "a", "b"], "mpmath")
    with mp.workdps(30):
        return mp.quad(lambda g: function(g, *at) * mp.npdf(g), sorted({-40, -12, -4, 0, 4, 12, 40, *breaks}))


@pytest.mark.parametrize(
    ("text", "breaks", "dimension"),
    [
        ("max(0, a*G + b)^2", lambda a, b: [-b / a], 0),
        ("|G - a| * max(G, b)", lambda a, b: [a, b], 0),
        ("G^3 * Phi(a*G + b) + exp(a*G) * step(G - b)", lambda a, b: [b], 0),
        ("G^2 * phi(a*G - b) + G*T2(a*G)", lambda a, b: [], 0),
        ("step(G) * Phi(a*G)", lambda a, b: [], 0),
        ("log(1 + exp(a*G + b))", lambda a, b: [], 1),
        ("tanh(a*G + b)^2 * max(0, G - b)", lambda a, b: [b], 1),
        ("sqrt(1 + (a*G + b)^2) + cos(G)/(2 + sin(G))", lambda a, b: [], 1),
        ("step(|b| - |G|) * sigmoid(a*G)", lambda a, b: [-b, b], 1),
    ],
)
@pytest.mark.parametrize("at", [(1.5, 0.75), (-2.0, -1.25)])
def test_expectations_match_direct_quadrature_in_every_back_end(text, breaks, dimension, at):
    mean, expected = mean_of(text), by_mpmath(text, at, breaks(*at))
    assert dimension_of(mean) == dimension
    assert numerics.lambdify(mean, [a, b])(*at) == pytest.approx(float(expected), rel=1e-10)
    with working_precision(100), mpmath.workprec(100):
        ball = numerics.lambdify(mean, [a, b], "arb")(*at)
        assert ball.rel_accuracy_bits() > 75
        for value in (to_mpf(ball), numerics.lambdify(mean, [a, b], "mpmath")(*at)):
            assert abs(value / expected - 1) < 1e-22


@given(st.floats(-30, 30), st.floats(-8, 8), st.sampled_from([20, 53, 200]))
def test_an_enclosure_holds_the_closed_form(centre, tilt, bits):
    """∫ z² exp(az) φ(z - b), with the mass far from where the weight has it."""
    integral = gaussian_integral(G**2 * sp.exp(a * G), G - b, sp.S.One, G, -sp.oo, sp.oo)
    with working_precision(bits):
        ball = numerics.lambdify(integral, [a, b], "arb")(arb(tilt), arb(centre))
    with working_precision(400):
        x, y = arb(tilt), arb(centre)
        assert ball.is_finite()
        assert ball.contains((x * y + x * x / 2).exp() * (1 + (x + y) ** 2))


def test_a_wide_ball_holds_the_integral_at_each_of_its_points():
    function = numerics.lambdify(mean_of("sigmoid(a*G + b) * max(0, G - b)"), [a, b], "arb")
    wide = function(arb(2, 0.1), arb(0.5, 0.1))
    assert wide.rad() < 0.3
    assert all(wide.contains(function(x, y)) for x in (1.9, 2.1) for y in (0.4, 0.6))


@pytest.mark.parametrize("width", [1e-2, 1e-7])
def test_a_narrow_feature_is_not_missed(width):
    bump = gaussian_integral(phi((G - 1) / a) / a, G, sp.S.One, G, -sp.oo, sp.oo)
    exact = np.exp(-0.5 / (1 + width**2)) / np.sqrt(2 * np.pi * (1 + width**2))
    assert numerics.lambdify(bump, [a])(width) == pytest.approx(exact, rel=1e-8)
    with working_precision(100):
        assert float(numerics.lambdify(bump, [a], "arb")(width)) == pytest.approx(exact, rel=1e-14)


def test_nested_integrals_agree_in_every_back_end():
    nested = mean_of("sigmoid(G + a*H) * sigmoid(b*G)")
    assert dimension_of(nested) == 2
    nodes, weights = np.polynomial.hermite_e.hermegauss(120)
    expected = (
        weights @ (1 / (1 + np.exp(-nodes[:, None] - 0.5 * nodes)) @ weights / (1 + np.exp(-nodes))) / (2 * np.pi)
    )
    assert numerics.lambdify(nested, [a, b])(0.5, 1) == pytest.approx(expected, rel=1e-11)
    assert float(numerics.lambdify(nested, [a, b], "mpmath")(0.5, 1)) == pytest.approx(expected, rel=1e-13)
    assert float(numerics.lambdify(nested, [a, b], "arb")(0.5, 1)) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize("text", ["exp(G^2)", "1/G^2", "sqrt(G)", "tan(G)"])
def test_an_integral_that_does_not_exist_has_no_value(text):
    model = derive.Model("mean", "", (), (), {}, {"mean": mean_of(text)})
    assert numerics.sweep(model, {}, timeout=2).status == "undecided"
    with pytest.raises(numerics.Undecided):
        numerics.solve(model, {}, certify=True, timeout=2)


def test_sympy_differentiates_under_the_sign_and_at_the_limits():
    mean = mean_of("sigmoid(a*G) * step(G - a)")
    assert mean.has(GaussianIntegral)
    value, slope = (numerics.lambdify(formula, [a]) for formula in (mean, mean.diff(a)))
    assert slope(0.7) == pytest.approx((value(0.7001) - value(0.6999)) / 2e-4, rel=1e-6)
    assert float(mean.subs(a, 1).doit().evalf(8)) == pytest.approx(value(1), rel=1e-7)


@pytest.mark.parametrize("frequency", [9.5, 10, 20.5])
def test_an_oscillation_is_not_aliased(frequency):
    assert numerics.lambdify(mean_of("cos(a*G)^2"), [a], "mpmath")(frequency) == pytest.approx(0.5, abs=1e-15)


@pytest.mark.parametrize(
    "arguments",
    [
        (LOGISTIC, "|w|/2", mixture(signal="laplace(0, 1)"), False),
        (
            "t^2/2",
            RIDGE,
            response("normal(max(0, u), 0.5)", covariance=[1, 2, 3, 5], signal="normal(0, 1/Lambda)"),
            False,
        ),
    ],
)
def test_a_finished_integral_is_a_constant_inside_another(arguments):
    model = estimator(*arguments)
    q = numerics.simulate(model, point_for(model), features=100, trials=6, digits=6).values["q"]
    assert abs(q.mean - q.theory) < 4 * q.stderr + 0.03 * q.theory
