"""A mean that jumps is measured rightly, or not at all, where the fit is within the solver's error of the truth."""

import math

import derive
import numerics


def test_weights_that_fit_only_a_faint_noise_are_not_counted_as_zero():
    point = {"delta": 2, "lambda": "1e-9", "sigma": "1e-9", "epsilon": 0.1}
    simulation = numerics.simulate("lasso", point, features=100, trials=3)
    assert math.isnan(simulation["selected"].mean)
    assert "selected" in simulation.message
    assert math.isfinite(simulation["q"].mean)


def test_an_exact_fit_has_no_residual():
    data = {"kind": "linear", "noise": "point(0)", "signal": "0.7*point(0) + 0.3*point(1)"}
    outputs = {"missed": "E[step(|t|)]", "selected": "E[step(w)]"}
    estimator = derive.Estimator("t^2/2", "piecewise(0, w >= 0, inf)", data, outputs=outputs)
    simulation = numerics.simulate(derive.scalarize(estimator), {"delta": 2}, features=100, trials=3)
    assert simulation["missed"].mean == simulation["missed"].theory == 0
    assert abs(simulation["selected"].mean - 0.3) < 0.08
