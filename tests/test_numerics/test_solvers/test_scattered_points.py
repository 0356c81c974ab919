"""Points that float64 alone cannot settle, and smooth means by the trapezoid rule."""

import numpy as np
import pytest
from mpmath import mp, mpf
from scipy import integrate, special

import numerics

RANGES = {
    "soft-svm": {"delta": (1e-2, 1e3), "mu": (0.05, 5), "sigma": (0.3, 10), "tau": (1e-3, 1e6), "pi1": (0.02, 0.98)},
    "lasso": {"delta": (1e-2, 1e3), "lambda": (1e-6, 1e3), "epsilon": (1e-3, 0.9), "sigma": (0.01, 10)},
    "lad": {"delta": (1e-2, 1e3), "lambda": (1e-6, 1e3), "epsilon": (1e-3, 0.9), "sigma": (0.01, 10)},
    "ls-svm": {"delta": (1e-2, 1e3), "lambda": (1e-6, 1e3), "mu": (0.05, 5), "sigma": (0.3, 10), "pi1": (0.02, 0.98)},
}


@pytest.mark.parametrize("model", RANGES)
def test_scattered_points_are_settled_in_batches_and_have_their_digits(model):
    generator = np.random.default_rng(1)
    points = {name: np.exp(generator.uniform(*np.log(ends), 1500)) for name, ends in RANGES[model].items()}
    table = numerics.sweep(model, points)
    assert (table.status == "solved").all()
    assert len(table._rows.solutions) < 10
    for index in range(0, 1500, 25):
        alone = numerics.solve(model, {name: values[index] for name, values in points.items()}, certify=True)
        for name, value in alone.values.items():
            np.testing.assert_allclose(table[name][index], float(value), rtol=1e-10, atol=1e-300)


def test_a_parameter_is_its_decimal_and_not_its_float(typed):
    model = typed('[parameters]\nx = "(0, inf)"\n[outputs]\ngap = "(10*x - 1)^2 + 1e-32"')
    np.testing.assert_allclose(
        numerics.sweep(model, {"x": [0.1, 0.10000000000000002]})["gap"], [1e-32, 5e-32], rtol=1e-10
    )


def test_smooth_means_agree_with_quadrature(typed):
    text = '[parameters]\na = "(-inf, inf)"\nb = "(0, inf)"\n[outputs]\n'
    model = typed(text + 'one = "E[G^2*sigmoid(a + b*G)]"\ntwo = "E[tanh(a + b*G)^2*Phi(b*G - 1)]"')
    generator = np.random.default_rng(2)
    a, b = generator.uniform(-30, 30, 40), np.exp(generator.uniform(-4, 4, 40))
    table = numerics.sweep(model, {"a": a, "b": b})
    bodies = {
        "one": lambda g, a, b: g**2 * special.expit(a + b * g),
        "two": lambda g, a, b: np.tanh(a + b * g) ** 2 * special.ndtr(b * g - 1),
    }
    for name, body in bodies.items():
        for found, *at in zip(table[name], a, b, strict=True):
            edges = np.unique(
                np.clip(
                    [*range(-14, 15), *((np.arange(-40, 41, 4) - at[0]) / at[1]), *(np.arange(-9, 9) / at[1])], -14, 14
                )
            )
            expected = integrate.quad(
                lambda g, body=body, at=at: body(g, *at) * np.exp(-g * g / 2),
                -14,
                14,
                points=edges,
                limit=999,
                epsabs=0,
                epsrel=1e-12,
            )[0]
            assert found == pytest.approx(expected / np.sqrt(2 * np.pi), rel=1e-10)


def test_an_inner_mean_on_balls_agrees_with_the_single_integral_that_it_equals(typed):
    """G + 2H is normal, and given it, G·H has the mean 2(x² - 1)/5 at x = (G + 2H)/√5."""
    model = typed('[outputs]\nvalue = "E[G*H*sigmoid(1 + G + 2*H)]"')
    with mp.workdps(40):
        expected = mp.quad(
            lambda x: 2 * (x * x - 1) / 5 * mp.npdf(x) / (1 + mp.exp(-1 - mp.sqrt(5) * x)), mp.linspace(-16, 16, 33)
        )
        assert abs(numerics.solve(model, {}, digits=30)["value"] / expected - 1) < mpf(10) ** -29
