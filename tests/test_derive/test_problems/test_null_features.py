"""Features with no variance: which weights the samples see, and what the penalty does with the rest."""

import math

import numpy as np
import pytest
from helpers.estimators import HINGE, MOSTLY_ZERO, NOISELESS, NOISY, scalarized
from scipy import stats

import numerics
from derive import InputError

HALF_UNSEEN = {
    "estimator": {"loss": "t^2/2", "penalty": "w^2/2"},
    "data": NOISY | {"covariance": "0.5*point(0) + 0.5*point(1)"},
    "outputs": {"selected": "E[step(|w|)]"},
}


@pytest.mark.parametrize(
    ("keys", "data"),
    [
        ({"subject_to": "t == 0", "penalty": "|w|"}, NOISELESS | {"signal": MOSTLY_ZERO}),
        ({"subject_to": "|t| <= 1", "penalty": "w^2"}, NOISY),
        ({"subject_to": "t >= 1", "penalty": "w^2"}, {"kind": "teacher", "link": "Phi(u)"}),
        ({"loss": HINGE, "penalty": "w^2", "intercept": True}, {"kind": "teacher", "link": "0.7 + 0.1*step(u)"}),
    ],
)
@pytest.mark.sweep(one_in=6)
def test_features_with_no_variance_do_not_count(keys, data):
    """Without the null half, the same scores come from half the features, with half the variance."""
    values = []
    for covariance in ("[0, 1]", "point(1/2)"):
        ((name, boundary),) = scalarized(**keys, data=data | {"covariance": covariance}).boundaries.items()
        point = {parameter.name: 1 for parameter in boundary.parameters}
        if name == "delta_c":  # it moves with the sample size
            point = {"delta": 5 if covariance == "[0, 1]" else 10}
        values.append(float(numerics.solve(boundary, point, 8)[name]))
    assert 2 * values[0] == pytest.approx(values[1], rel=1e-7)


@pytest.mark.parametrize("covariance", ["point(0)/2 + point(1)/2", "marchenko_pastur(2)", [0, 0, 0, 0, 1, 2, 3, 4]])
def test_only_the_weights_that_samples_see_are_recovered(covariance):
    exact = scalarized(subject_to="t == 0", penalty="w^2", data=NOISELESS | {"covariance": covariance})
    table = numerics.sweep(exact, {"delta": [0.4, 0.6]})
    assert list(table.phase) == ["regular", "recovered"]
    assert table["mse"][0] > 0.5 and table["mse"][1] == pytest.approx(0.5)


def test_the_lasso_on_a_singular_covariance_is_the_lasso_on_the_rest():
    keys = {"loss": "t^2/2", "penalty": "|w|/3", "outputs": {"selected": "E[step(|w|)]"}}
    halved = numerics.solve(scalarized(**keys, data=NOISY | {"covariance": "[0, 1]"}), {"delta": 1})
    whole = numerics.solve(scalarized(**keys, data=NOISY | {"covariance": "point(1/2)"}), {"delta": 2})
    assert float(halved["selected"]) == pytest.approx(float(whole["selected"]) / 2)
    assert float(halved["mse"]) == pytest.approx((float(whole["mse"]) + 1) / 2)


def test_ridgeless_regression_on_a_singular_covariance_is_the_pseudoinverse():
    ridge = scalarized(loss="t^2/2", penalty="lambda*w^2/2", data=NOISY | {"covariance": "[0, 1]"})
    table = numerics.sweep(ridge, {"delta": [0.25, 1], "lambda": "0+"})
    generator = np.random.default_rng(0)
    for delta, theory in zip((0.25, 1), table["mse"], strict=True):
        errors = []
        for _ in range(12):
            truth = generator.normal(size=400)
            design = generator.normal(size=(int(400 * delta), 400)) * (np.arange(400) % 2) / 20
            fit = np.linalg.lstsq(design, design @ truth + generator.normal(size=len(design)))[0]
            errors.append(np.mean((fit - truth) ** 2))
        assert np.mean(errors) == pytest.approx(theory, abs=4 * stats.sem(errors))


@pytest.mark.parametrize("output", ["E[step(Lambda)]", "E[step(Lambda + w^2)]"])
def test_a_test_of_an_eigenvalue_that_may_be_zero_is_refused(output):
    with pytest.raises(InputError, match="compare Lambda with a positive number"):
        scalarized(loss="t^2", penalty="w^2", data=NOISY | {"covariance": "[0, 1]"}, outputs={"rank": output})


def test_a_penalty_that_may_vanish_does_not_choose_the_weights_of_null_features():
    with pytest.raises(InputError, match="leaves their weights undecided"):
        scalarized(loss="t^2", penalty="max(0, a - 1)*w^2", data=NOISY | {"covariance": "[0, 1]"})


def test_a_null_weight_that_moves_with_the_penalty_leaves_a_jump_without_a_limit():
    keys = {"penalty": "w^2 + lambda*(w - 1)^2", "outputs": {"selected": "E[step(|w|)]"}}
    moving = scalarized(loss="t^2", **keys, data=NOISY | {"covariance": "[0, 1]"})
    limit = numerics.solve(moving, {"delta": 2, "lambda": "0+"}, 6)
    assert math.isnan(limit["selected"]) and 0.5 < limit["mse"] < 1


def test_a_fit_counts_as_recovered_on_the_features_that_vary():
    pursuit = scalarized(subject_to="t == 0", penalty="|w|", data=NOISELESS | {"covariance": "[0, 1]"})
    assert numerics.simulate(pursuit, {"delta": 0.8}, features=20, trials=2).shares["recovered"] == 1


def test_a_feature_that_is_always_zero_has_the_weight_zero(run_on):
    solution = run_on(HALF_UNSEEN, "solve m.toml delta=2 --certify --digits 6 --json").json()
    assert solution["values"]["selected"] == "0.500000"
    assert run_on(HALF_UNSEEN, "verify m.toml", "selected > 0.9", "delta=1..3").status == 1


@pytest.mark.parametrize(
    ("data", "share"),
    [
        (NOISY | {"covariance": "0.5*point(a^2) + 0.5*point(1)"}, "0.500000"),
        (NOISY | {"noise": "normal(0, |a|)", "signal": "point(0)"}, "0"),
        (NOISELESS | {"signal": "point(a)"}, "0"),
    ],
)
def test_a_variance_that_vanishes_inside_a_domain_leaves_an_atom(run_on, data, share):
    """At a = 0, half of the features are 0, or every response is. Ridge gives those the weight 0."""
    tables = HALF_UNSEEN | {"data": data, "parameters": {"a": "(-inf, inf)"}}
    for value, expected in ((0, share), (1, "1.00000")):
        assert (
            run_on(tables, f"solve m.toml delta=2 a={value} --digits 6 --json").json()["values"]["selected"] == expected
        )
    assert run_on(tables, "verify m.toml --timeout 5", "selected > 0.99", "delta=2", "a=-1..1").status in (1, 3)
