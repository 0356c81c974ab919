"""Derivatives in a parameter of a law: the mean of a count, and the degrees of freedom of Student's law."""

import pytest

import derive
import numerics
from derive import InputError


def huber_with(noise):
    return derive.scalarize(derive.Estimator("huber(t, 1)", "w^2/2", {"kind": "linear", "noise": noise}))


@pytest.mark.parametrize(("noise", "value"), [("poisson(a)", 1), ("student(a + 2, 0, 1)", 2)])
def test_the_derivative_is_that_of_the_values_nearby(noise, value):
    model = huber_with(noise)
    before, after = numerics.sweep(model, {"delta": 2, "a": [value - 1e-3, value + 1e-3]})["mse"]
    slope = numerics.solve(model, {"delta": 2, "a": value}, digits=5)["diff(mse, a)"]
    assert float(slope) == pytest.approx((after - before) / 2e-3, rel=1e-4)


def test_a_derivative_in_the_mean_of_a_count_has_no_formula():
    with pytest.raises(InputError, match="mean of a count"):
        numerics.formula(huber_with("poisson(a)"), "diff(mse, a)", {"delta": 2})


def test_the_least_value_of_the_gamma_function(typed):
    model = typed('[parameters]\nx = "(0, inf)"\n[outputs]\nf = "Gamma(x)"')
    best = numerics.optimize(model, {"x": "1..2"}, minimize="f", certify=True)
    assert float(best["x"]) == pytest.approx(1.4616321449683623, rel=1e-14)
