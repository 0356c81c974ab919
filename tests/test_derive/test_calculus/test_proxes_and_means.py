"""Proxes, envelopes and Gaussian means in closed form, against numerical minimisation and quadrature."""

import math

import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize

import numerics
from derive import InputError, T
from derive.calculus.convex import read_convex
from derive.calculus.gaussian import gaussian_expectation
from derive.calculus.piecewise import split_into_pieces
from derive.calculus.tails import separate_tails
from derive.formulas.expressions import parse_formula

t, x, a = sp.symbols("t x a", real=True)
V, k, c = sp.symbols("V k c", positive=True)


def read(text):
    return parse_formula(text, {"t": t, "k": k})


def quarters(low, high):
    return st.integers(4 * low, 4 * high).map(lambda n: sp.Rational(n, 4))


@st.composite
def convex_functions(draw):
    """A formula, and the interval on which it is finite."""
    formula = draw(quarters(0, 1)) * t**2 + draw(quarters(-1, 1)) * t
    for point, side, power, weight in draw(
        st.lists(st.tuples(quarters(-2, 2), st.sampled_from([-1, 1]), st.integers(1, 2), quarters(0, 2)), max_size=4)
    ):
        formula += weight * sp.Max(0, side * (t - point)) ** power
    lower, upper = draw(st.sampled_from([(-sp.oo, sp.oo), (-1, sp.oo), (-sp.oo, 1), (-1, sp.Rational(3, 2))]))
    return formula, lower, upper


@given(convex_functions(), quarters(-6, 6), quarters(0, 3).filter(bool))
def test_prox_and_envelope_agree_with_a_numerical_minimiser(function, point, scale):
    formula, lower, upper = function
    loss = read_convex(formula + sp.Piecewise((0, sp.And(t >= lower, t <= upper)), (sp.oo, True)), t)
    objective = sp.lambdify(t, formula + (t - point) ** 2 / (2 * scale), "math")
    bounds = float(max(lower, -60)), float(min(upper, 60))
    best = optimize.minimize_scalar(objective, bounds=bounds, method="bounded", options={"xatol": 1e-10})
    assert float(loss.prox(x, scale)(point)) == pytest.approx(best.x, abs=1e-5)
    assert float(loss.envelope(x, scale)(point)) == pytest.approx(best.fun, abs=1e-5)


@given(convex_functions(), quarters(-3, 3), quarters(0, 2).filter(bool), st.booleans())
def test_gaussian_expectations_agree_with_quadrature(function, mean, deviation, with_jump):
    formula = function[0] * (t if with_jump else 1) + (sp.Piecewise((2, t > 1), (0, True)) if with_jump else 0)
    pieces = split_into_pieces(formula, t)
    integrand = sp.lambdify(t, formula.subs(t, mean + deviation * t) * sp.exp(-(t**2) / 2), "math")
    kinks = [float((point - mean) / deviation) for point in pieces.breakpoints]
    expected = integrate.quad(integrand, -25, 25, points=[*kinks, -3, 3], limit=200)[0] / math.sqrt(2 * math.pi)
    assert float(gaussian_expectation(pieces, mean, deviation)) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize(
    ("text", "breakpoints", "pieces"),
    [
        ("k*abs(t)", (-V * k, V * k), (x + V * k, 0, x - V * k)),
        ("huber(t, k)", (-k - V * k, k + V * k), (x + V * k, x / (1 + V), x - V * k)),
        ("piecewise(0, -k <= t <= k, inf)", (-k, k), (-k, x, k)),
        ("piecewise(0, t == k, inf)", (), (k,)),
        ("max(t^2, 1)", (-1 - 2 * V, -1, 1, 1 + 2 * V), (x / (1 + 2 * V), -1, x, 1, x / (1 + 2 * V))),
    ],
)
def test_textbook_proxes_with_symbolic_parameters(text, breakpoints, pieces):
    prox = read_convex(read(text), t).prox(x, V)
    assert (prox.breakpoints, prox.pieces) == (breakpoints, pieces)


@pytest.mark.parametrize(
    ("text", "where"),
    [
        ("min(1, max(0, 1 - t))", "slope falls from 0 to -1 at t = 0"),
        ("step(-t)", "jumps at t = 0"),
        ("-t^2", "curves downwards"),
        ("piecewise(0, |t| >= 1, inf)", "not an interval"),
        ("piecewise(0, t >= 1, 0, t == 0, inf)", "not an interval"),
        ("t^4 - t^2", "curves downwards at t = 0"),
        ("sigmoid(-t)", "curves downwards at t = -1"),
        ("log(1 + t^2)", "curves downwards at t = 2"),
        ("step(|t|) + t^2", "jumps at t = 0"),
        ("piecewise(0, t == 1, k) + |t|", "jumps at t = 1"),
        ("-log(t)", "may not be real"),
        ("1/t^2", "may not be real"),
        ("piecewise(-log(t), t > 0, inf)", "not finite at t = 0"),
        ("max(0, t - k) + max(0, t - 1)", "depends on the parameters"),
    ],
)
def test_other_functions_are_refused_with_the_place(text, where):
    with pytest.raises(InputError, match=where):
        read_convex(read(text), t)


def test_a_one_sided_power_is_one_moment_with_nothing_to_cancel():
    assert gaussian_expectation(split_into_pieces(sp.Max(0, t) ** 2, t), a, sp.S.One) == T(2, a)
    assert gaussian_expectation(split_into_pieces(sp.Max(0, -t), t), a, sp.S.One) == T(1, -a)


def test_separated_tails_are_equal_and_keep_their_digits():
    clipped_square = T(2, a) - T(2, a - c) - 2 * c * T(1, a - c)
    points = np.array([-6, -0.5, 0, 0.5, 1, 1.5, 7, 1e9])
    stable = numerics.lambdify(separate_tails(clipped_square), [a, c])(points, 1)
    np.testing.assert_allclose(stable[:-1], numerics.lambdify(clipped_square, [a, c])(points[:-1], 1), rtol=1e-11)
    assert stable[-1] == 1


@pytest.mark.parametrize(
    "text",
    ["exp(k*t - t)", "exp(k*t - t) + exp(-t)", "log(exp(k*t) + exp(t))", "log(exp(-k*t) + exp(-t)) + t/2"],
)
@pytest.mark.parametrize("side", [1, -1])
def test_a_final_slope_is_unknown_or_holds_at_every_value_of_a_rate(text, side):
    slope = read_convex(read(text), t).final_slope(side)
    for rate in (sp.Rational(1, 3), sp.Integer(3)):
        true = sp.limit(read(text).subs(k, rate).diff(t), t, side * sp.oo)
        assert slope is sp.nan or slope.subs(k, rate) == true


def test_a_final_slope_is_found_where_the_order_of_the_rates_does_not_matter():
    assert read_convex(read("softplus(-k*t) + softplus(-t)"), t).final_slope() == 0
    assert read_convex(read("softplus(k*t) + softplus(t)"), t).final_slope() == k + 1
