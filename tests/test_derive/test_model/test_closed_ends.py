"""At a closed end of a parameter's domain, a model is the one with that value typed in."""

import pytest

import derive
import numerics


@pytest.mark.parametrize(
    ("name", "point", "estimator"),
    [
        ("lasso", {"delta": 3, "lambda": 0, "epsilon": 0.2, "sigma": 0.5}, {"loss": "t^2/2", "penalty": "0"}),
        ("ridge-regression", {"delta": 3, "lambda": 0, "sigma": 0.5}, {"loss": "t^2/2", "penalty": "0"}),
    ],
)
def test_the_catalogue_at_a_closed_end_is_the_model_with_that_value_typed_in(name, point, estimator):
    typed = derive.scalarize(derive.Estimator(**estimator, data={"kind": "linear", "noise": "normal(0, 0.5)"}))
    expected = numerics.solve(typed, {"delta": 3}, certify=True)["mse"]
    assert numerics.solve(name, point, certify=True)["mse"] == pytest.approx(expected, rel=1e-14)


def test_the_noiseless_lasso_with_no_penalty_recovers_the_signal():
    found = numerics.solve("lasso", {"delta": 2, "lambda": 0, "epsilon": 0.1, "sigma": 0})
    assert (found.phase, found["mse"]) == ("recovered", 0)


def test_a_link_with_no_noise_stays_separable_and_an_even_link_gives_no_overlap():
    noisy = {"kind": "teacher", "link": "f + (1 - 2f)*step(u)"}
    hard = derive.scalarize(derive.Estimator("piecewise(0, t >= 1, inf)", "w^2", noisy, parameters={"f": "[0, 1/2)"}))
    assert numerics.sweep(hard, {"delta": 20, "f": [0, 0.1]}).status.tolist() == ["solved", "no-solution"]
    even = derive.Estimator("max(0, 1 - t)", "w^2", {"kind": "teacher", "link": "step(|u| - 1)"})
    assert numerics.solve(derive.scalarize(even), {"delta": 2})["m"] == 0
