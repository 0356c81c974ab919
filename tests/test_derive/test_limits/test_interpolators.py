"""As a penalty vanishes, a fit tends to the interpolator of least penalty, and its outputs to that one's."""

import math

import numpy as np
import pytest
from helpers.estimators import NOISY, scalarized

import numerics


def test_the_ridgeless_limit_is_exact_on_both_sides_of_interpolation():
    table = numerics.sweep("ridge-regression", {"delta": [0.5, 2], "lambda": "0+", "sigma": 0.5})
    assert table["mse"].astype(float) == pytest.approx([0.5 + 0.25, 0.25], rel=1e-10)
    assert table.phase[0] == "interpolating" and "limit from above" in table.to_text()


def test_the_lasso_tends_to_basis_pursuit():
    point = {"delta": 0.5, "lambda": "0+", "epsilon": 0.1}
    noisy = numerics.solve("lasso", point | {"sigma": 0.2})
    assert (float(noisy["mse"]), float(noisy["selected"])) == pytest.approx((0.08402476919, 0.5))  # another solver
    assert numerics.solve("lasso", point | {"sigma": 0}).phase == "recovered"


def test_logistic_regression_tends_to_the_widest_margin_in_direction_alone():
    logistic = scalarized(loss="softplus(-t)", penalty="lambda*w^2", data={"kind": "teacher", "link": "step(u)"})
    found = numerics.solve(logistic, {"delta": 2, "lambda": "0+"}, digits=10)
    assert (
        float(found["error"]) == pytest.approx(0.1884786103, abs=1e-9)
        and found["q"] == math.inf
        and math.isnan(found["m"])
    )


def test_the_square_root_lasso_interpolates_under_a_small_penalty():
    point = {"delta": 0.5, "epsilon": 0.1, "sigma": 0.2}
    table = numerics.sweep("sqrt-lasso", point | {"lambda": [0.05, 0.3, 2]})
    assert table.phase.tolist()[:2] == ["interpolating"] * 2 and table["selected"][2] < 0.5
    assert table["mse"][:2].astype(float) == pytest.approx(0.08402476919)  # basis pursuit, by another solver
    # The least cost is concave in the penalty's weight, and its two formulas meet where the phase ends.
    line = numerics.sweep("sqrt-lasso", point | {"lambda": "0.7:0.8:21"})
    slopes = np.diff(line["objective"].astype(float)) / 0.005
    assert len(set(line.phase)) == 2 and (np.diff(slopes) < 1e-6).all() and (np.diff(slopes) > -0.01).all()


@pytest.mark.parametrize(("sigma", "strength", "phase"), [(0.01, 0.2, ""), (2, 0.8, "interpolating")])
def test_the_end_of_a_mixtures_interpolation_scales_with_its_noise(sigma, strength, phase):
    """Scaling the features, with the penalty, changes nothing."""
    rooted = scalarized(loss="(1 - t)^2", penalty="lambda*|w|", outer="sqrt(L)")
    table = numerics.sweep(
        rooted, {"delta": 0.5, "mu": [sigma / 2, 0.5], "sigma": [sigma, 1], "lambda": [strength, strength / sigma]}
    )
    assert list(table.phase) == [phase] * 2
    assert table["objective"][0] == pytest.approx(table["objective"][1]) and table["objective"][0] <= 0.5**0.5 + 1e-9


def test_a_table_may_interpolate_in_every_row(run):
    assert run("table sqrt-lasso delta=0.5 epsilon=0.1 lambda=0.05,0.1 --columns phase").out.count("interpolating") == 2


@pytest.mark.parametrize(
    ("keys", "point", "limit"),
    [
        ({"loss": "log(2 + exp(-t))", "penalty": "lambda*w^2/2"}, {"mu": 1}, math.log(2) / 2),
        ({"loss": "t^2/2", "penalty": "lambda*w^2/2 + 1", "data": NOISY}, {}, 1),
    ],
)
def test_the_limit_of_the_objective_keeps_its_constants(keys, point, limit):
    found = numerics.solve(scalarized(**keys), point | {"delta": 0.5, "lambda": "0+"})
    assert float(found["objective"]) == pytest.approx(limit)


def test_ridgeless_regression_has_a_finite_risk_under_students_noise():
    """The mse is 1 - delta plus the noise's variance, 5/3, times delta/(1 - delta)."""
    ridge = scalarized(loss="t^2/2", penalty="lambda*w^2/2", data=NOISY | {"noise": "student(5, 0, 1)"})
    assert float(numerics.solve(ridge, {"delta": 0.5, "lambda": "0+"}, 8)["mse"]) == pytest.approx(1 / 2 + 5 / 3)


def test_a_table_and_a_point_have_the_same_limit_at_the_threshold_of_interpolation():
    table = numerics.sweep("ridge-regression", {"delta": [0.5, 1, 2], "lambda": "0+", "sigma": 0.5})
    assert table["mse"].astype(float) == pytest.approx([0.75, math.inf, 0.25])


@pytest.mark.parametrize(
    "keys",
    [
        {"loss": "t^2", "outer": "sqrt(L)", "data": NOISY},
        {"loss": {"class1": "2*max(0, 1 - t)^2", "class0": "1 + max(0, 2 - t)^2"}},
    ],
)
def test_the_interpolating_limit_is_that_of_small_penalties(keys):
    estimator = scalarized(**keys, penalty="lambda*w^2")
    point = {"delta": 0.5} | ({} if "data" in keys else {"mu": 1, "pi1": 0.3})
    limit, near = (numerics.solve(estimator, point | {"lambda": value}, 6) for value in ("0+", 1e-9))
    for name in ("q", "m", "objective"):
        assert float(limit[name]) == pytest.approx(float(near[name]), abs=1e-6)


def test_a_penalty_that_does_not_vanish_becomes_a_constraint_in_the_limit():
    keys = {"loss": "t^2/2", "data": NOISY | {"signal": "point(1)"}, "outputs": {"selected": "E[step(|w|)]"}}
    soft = scalarized(**keys, penalty="lambda*w^2 + max(0, -w)^2")
    limit, near = (numerics.solve(soft, {"delta": 0.4, "lambda": value}, 6) for value in ("0+", 1e-9))
    assert float(limit["mse"]) == pytest.approx(float(near["mse"]), rel=1e-6)
    assert near["selected"] == 1 and math.isnan(limit["selected"])


def test_ridgeless_regression_diverges_at_the_threshold_of_interpolation(run):
    """The mse is about 1/(8·sqrt(lambda)) there."""
    assert run("solve ridge-regression delta=1 lambda=0+ sigma=0.5 --digits 6 --json").json()["values"]["mse"] == "inf"
