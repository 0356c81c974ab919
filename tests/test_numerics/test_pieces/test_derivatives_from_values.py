"""A derivative that is taken from values is right, or is not given at a kink, a jump or a wave."""

import math

import numpy as np
import pytest

import numerics


def test_the_slope_of_a_bayes_error_is_that_of_ridge_regression_for_a_normal_prior():
    """The best ridge penalty is sigma^2, so the two errors are one function of delta."""
    deltas = [0.3, 1, 4]
    slope = "diff(mse, delta)"
    ridge = numerics.sweep("ridge-regression", {"delta": deltas, "sigma": 0.5, "lambda": 0.25})
    bayes = numerics.sweep("bayes:ridge-regression", {"delta": deltas, "sigma": 0.5}, digits=8)
    assert np.array(bayes[slope], dtype=float) == pytest.approx(ridge[slope], rel=1e-8)
    second = numerics.solve("bayes:ridge-regression", {"delta": 1, "sigma": 0.5}, digits=4)[f"diff({slope}, sigma)"]
    exact = numerics.solve("ridge-regression", {"delta": 1, "sigma": 0.5, "lambda": 0.25})
    assert float(second) == pytest.approx(exact[f"diff({slope}, sigma) + diff({slope}, lambda)"], rel=1e-4)


def test_no_slope_is_given_at_a_kink_of_a_bayes_error():
    """Without noise, the error is max(0, 1 - delta)."""
    table = numerics.sweep("bayes:ridge-regression", {"delta": [0.99, 1, 1.01], "sigma": 0}, digits=5)
    below, at, above = table["diff(mse, delta)"]
    assert (float(below), float(above)) == (pytest.approx(-1), 0) and math.isnan(at)


@pytest.mark.parametrize(
    ("formula", "slope"),
    [("sin(64*pi*delta) + delta", 64 * math.pi + 1), ("max(0, 1 - 1e5*abs(delta - 2))*(delta - 2) + delta", 2)],
)
def test_a_slope_from_values_does_not_step_over_a_wave_or_a_peak(formula, slope):
    table = numerics.sweep("bayes:ridge-regression", {"delta": [2], "sigma": 0.5}, digits=4)
    (found,) = table[f"diff({formula}, delta)"]
    assert math.isnan(found) or float(found) == pytest.approx(slope, rel=1e-3)


def test_not_one_digit_of_a_slope_is_given_at_a_jump():
    table = numerics.sweep("bayes:ridge-regression", {"delta": [2, 1], "sigma": 0.5}, digits=1)
    at, before = table["diff(step(delta - 2), delta)"]
    assert math.isnan(at) and before == 0
