"""Losses with infinite curvature at a point, and smooth losses under Laplace noise, against equations by hand."""

import numpy as np
import pytest
from scipy import optimize, special

import derive
import numerics

DELTA = 3
RIDGE = 0.3


def mse_by_hand(slope, density):
    """State evolution for ridge-penalised regression, with the prox by bisection and the means on a grid."""
    x = np.linspace(-30, 30, 24001)

    def residuals(unknowns):
        mse, step = unknowns
        low, high = np.minimum(x, 0), np.maximum(x, 0)
        for _ in range(60):
            middle = (low + high) / 2
            is_above = middle + step * slope(middle) > x
            low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
        force = (x - low) / step
        weights = density(x, mse) * (x[1] - x[0])
        stiffness = -DELTA * force @ np.gradient(weights, x)
        noise = DELTA * force**2 @ weights
        return [(RIDGE**2 + noise) / (RIDGE + stiffness) ** 2 - mse, 1 / (RIDGE + stiffness) - step]

    return optimize.fsolve(residuals, [0.5, 0.4])[0]


def with_normal_noise(x, mse):
    return np.exp(-(x**2) / (2 * (1 + mse))) / np.sqrt(2 * np.pi * (1 + mse))


def with_laplace_noise(x, mse):
    return sum(np.exp(mse / 2 - side * x) * special.ndtr((side * x - mse) / np.sqrt(mse)) for side in (1, -1)) / 2


def power(exponent):
    return lambda t: exponent * np.sign(t) * np.abs(t) ** (exponent - 1)


@pytest.mark.parametrize(
    ("loss", "slope", "noise", "density"),
    [
        ("|t|^(3/2)", power(1.5), "normal(0, 1)", with_normal_noise),
        ("|t|^1.8", power(1.8), "normal(0, 1)", with_normal_noise),
        ("|t - 1|^1.2", power(1.2), "normal(1, 1)", with_normal_noise),
        pytest.param("|t|^(3/2)", power(1.5), "laplace(0, 1)", with_laplace_noise, marks=pytest.mark.long),
        pytest.param("log(cosh(t))", np.tanh, "laplace(0, 1)", with_laplace_noise, marks=pytest.mark.long),
    ],
)
def test_the_error_is_that_of_state_evolution(loss, slope, noise, density):
    model = derive.scalarize(derive.Estimator(loss, f"{RIDGE}*w^2/2", {"kind": "linear", "noise": noise}))
    mse = numerics.solve(model, {"delta": DELTA}, digits=6)["mse"]
    assert float(mse) == pytest.approx(mse_by_hand(slope, density), rel=2e-5)
