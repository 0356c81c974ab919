"""The trapezoid rules err by less than they say, and the nested means of estimators agree with other quadratures."""

import numpy as np
import pytest
import sympy as sp
from flint import arb
from scipy import stats
from scipy.special import roots_hermitenorm, wrightomega

import numerics
from derive.formulas.expressions import parse_formula
from derive.formulas.integral import gaussian_integral
from derive.terms.precision import working_precision
from numerics.evaluation.numbers import with_error
from numerics.evaluation.programs import Backend, compile_expressions
from numerics.quadrature.even_sums import CHECKED, PERIOD, error_of, gap_of

z, a, b = sp.symbols("z a b", real=True)
step, deviation = sp.symbols("V s", positive=True)
NAMES = {"z": z, "a": a, "b": b, "V": step, "s": deviation}


@pytest.mark.parametrize(
    ("body", "prox_input"),
    [
        ("sigmoid(-z)^2", "z - V*sigmoid(-z)"),
        ("(exp(z) - b^2)^2*(1 + V*exp(z))", "z + V*(exp(z) - b^2)"),
        ("1/(1 + z^2)^(3/2)", "z + V*z/sqrt(1 + z^2)"),
        ("sigmoid(V*z + a*b)*sigmoid(s*z - b)", None),
        ("z^2*sigmoid(s*z + a)*sigmoid(-s*z - a)", None),
        ("1 + 1e-8*sigmoid(30*V*(z - b))", None),
    ],
)
def test_a_mean_is_within_its_estimated_error_of_the_proved_one(body, prox_input):
    position = z if prox_input is None else (parse_formula(prox_input, NAMES) - a) / deviation
    scale = sp.S.One if prox_input is None else deviation
    mean = gaussian_integral(parse_formula(body, NAMES), position, scale, z, -sp.oo, sp.oo)
    rng = np.random.default_rng(0)
    points = {a: rng.normal(0, 3, 12), b: rng.normal(0, 2, 12)}
    points |= {step: 10 ** rng.uniform(-2, 2, 12), deviation: 10 ** rng.uniform(-1, 1.5, 12)}
    with np.errstate(all="ignore"):
        values, errors = with_error(mean, points, {})
    proved, estimated = (compile_expressions([mean], list(points), kind) for kind in (Backend.ARB, Backend.ESTIMATE))
    for value, error, *point in zip(values, errors, *points.values(), strict=True):
        with working_precision(90):
            (truth,) = proved(*map(arb, point))
            (ball,) = estimated(*map(arb, point))
        assert abs(truth - value) < error < 1e-10 * value
        assert ball.overlaps(truth)
        assert ball.rel_accuracy_bits() > 65


def test_the_gap_is_not_hidden_by_the_place_of_a_feature():
    """At some of these places, the two rules of double step agree."""
    counts = np.arange(-120, 120)
    terms = 1 / np.cosh(1.1 * counts[:, None] - np.linspace(0, 2.2, 201)) * 1.1
    total, *waves = CHECKED.waves[:, counts % PERIOD] @ terms
    assert np.abs(waves[0]).min() < 1e-12
    assert (error_of(gap_of(np.array(waves), total), total, is_gentle=True) > np.abs(total - np.pi)).all()


@pytest.mark.parametrize(("delta", "penalty", "gamma", "intercept"), [(4, 0.5, 0.8, 0), (0.7, 0.02, 0.6, 1)])
def test_poisson_regression_solves_its_equations_with_the_prox_in_closed_form(delta, penalty, gamma, intercept):
    solution = numerics.solve(
        "poisson-regression", {"delta": delta, "lambda": penalty, "gamma": gamma, "beta0": intercept}
    )
    m, q, scale, bias = (float(solution[name]) for name in ("m", "q", "V", "bias"))
    nodes, weights = roots_hermitenorm(40)
    latent = nodes[:, None, None]
    counts = np.arange(300)[:, None]
    noise = np.linspace(-8, 8, 161)
    chances = (weights / weights.sum())[:, None, None] * stats.poisson.pmf(counts, np.exp(gamma * latent + intercept))
    chances = chances * stats.norm.pdf(noise) / 10
    score = bias + m / gamma * latent + np.sqrt(q - (m / gamma) ** 2) * noise
    rate = wrightomega(score + scale * counts + np.log(scale)) / scale  # exp of the prox
    stiffness = penalty + delta * np.sum(chances * rate / (1 + scale * rate))
    assert np.sum(chances * (rate - counts)) == pytest.approx(0, abs=1e-8)
    assert scale * stiffness == pytest.approx(1, rel=1e-8)
    assert delta * np.sum(chances * (rate - counts) ** 2) / stiffness**2 == pytest.approx(
        q - (m / gamma) ** 2, rel=1e-7
    )


def test_a_mean_over_counts_whose_far_rates_are_beyond_float64(typed):
    """Here the rate reaches 1e11 at nine deviations. The fit's mean count must still be the true one."""
    model = typed(
        '[estimator]\nloss = "exp(score) - y*score"\npenalty = "w^2/4"\nintercept = true\n'
        '[data]\nkind = "response"\nresponse = "poisson(exp(u))"\nsignal = "normal(0, 2.8)"\n'
        '[outputs]\nfitted = "E[exp(score)]"\n'
    )
    assert numerics.solve(model, {"delta": 4}, 6)["fitted"] == pytest.approx(np.exp(2.8**2 / 2), rel=2e-6)


def test_a_smooth_loss_under_student_noise(typed):
    model = typed(
        '[estimator]\nloss = "log(cosh(t))"\npenalty = "lambda/2 * w^2"\n'
        '[data]\nkind = "linear"\nnoise = "student(3, 0, 1)"\n[parameters]\nlambda = "(0, inf)"\n'
    )
    table = numerics.sweep(model, {"delta": [2], "lambda": 0.5})
    scale = table["V"][0]
    variance = table["excess"][0]
    prox = np.linspace(-20, 20, 801)[:, None]
    noise = np.linspace(-32, 32, 1281)
    spread = stats.norm.pdf(prox + scale * np.tanh(prox) - noise, scale=np.sqrt(variance))
    density = spread @ stats.t.pdf(noise, 3) * 0.05**2
    curvature = 1 / np.cosh(prox[:, 0]) ** 2
    stiffness = 0.5 + 2 * density @ curvature
    squared_slope = 1 - density @ (curvature * (1 + scale * curvature))
    assert scale * stiffness == pytest.approx(1, rel=1e-9)
    assert (0.25 + 2 * squared_slope) / stiffness**2 == pytest.approx(variance, rel=1e-9)
