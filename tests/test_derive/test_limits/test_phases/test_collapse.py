"""When the best weights are zero, and what the intercept and the outputs are then."""

import math

import numpy as np
import pytest
from helpers.estimators import HINGE, phase_change, scalarized, thresholds
from scipy import stats

import derive
import numerics


def test_an_adversary_collapses_the_weights():
    robust = scalarized(loss="softplus(epsilon*norm(w) - t)", penalty="w^2/20")
    found = phase_change(robust, "epsilon", {"delta": 2, "mu": 1.5})
    assert float(found.value) == pytest.approx(math.sqrt(1.5**2 + 1 / 2), rel=1e-12)


@pytest.mark.parametrize("penalty", [3, 20])
def test_the_lasso_never_collapses(penalty):
    found = numerics.solve("lasso", {"delta": 2, "lambda": penalty, "epsilon": 0.1, "sigma": 0.5})
    assert found.phase != "collapsed" and 0 < found["selected"] < 0.1


def test_weights_too_small_for_any_sample_to_reach_the_kink():
    """Every slope is then -1, so the weights are a soft threshold of a normal of variance delta + (delta E|u|)^2."""
    data = {"kind": "teacher", "link": "step(u)"}
    found = numerics.solve(scalarized(loss=HINGE, penalty="2*(|w| + w^2/2)", data=data), {"delta": 0.18})
    assert float(found["V"]) == pytest.approx(stats.norm.sf(2 / math.sqrt(0.18 + 0.18**2 * 2 / math.pi)), rel=1e-10)


def test_zero_weights_with_no_intercept_have_the_error_of_a_guess():
    found = numerics.solve(scalarized(loss="max(0, -t)", penalty="w^2"), {"delta": 1, "mu": 1})
    assert (found.phase, found["error"]) == ("collapsed", 0.5)


def test_a_box_around_tiny_weights_changes_next_to_nothing():
    keys = {"loss": "huber(max(0, 1 - t), 1/2)", "penalty": "2*|w| + w^2/2"}
    free, boxed = (
        float(numerics.solve(scalarized(**keys, constraint=box), {"delta": 0.5, "mu": 1}, digits=6)["q"])
        for box in (None, "|w| <= 1")
    )
    assert 0.8 * free < boxed < free < 1e-3


@pytest.mark.parametrize(
    ("power", "point"), [(1, {"pi1": 0.8}), (1, {"pi1": 0.5}), (2, {"pi1": 0.8}), (2, {"pi1": 0.5})]
)
@pytest.mark.sweep(one_in=6)
def test_the_norm_of_the_weights_falls_to_zero_at_the_collapse_under_an_adversary(power, point):
    robust = scalarized(loss=f"max(0, 1 - t + r*norm(w))^{power}", penalty="w^2/2", intercept=True)
    point = point | {"mu": 1, "delta": 2}
    (radius,) = thresholds(robust, "r", r="0.1..3", **point)
    table = numerics.sweep(robust, point | {"r": radius * np.array([0.98, 0.99, 1.01])})
    assert table["q"][0] == pytest.approx(4 * table["q"][1], rel=0.05) and table.phase[2] == "collapsed"


@pytest.mark.parametrize(("delta", "mu"), [("1e5", "0.01"), ("1e7", "0.0001")])
def test_the_hinge_is_regular_round_equal_classes_at_any_sample_size(delta, mu):
    below, above = thresholds("soft-svm", "pi1", delta=delta, mu=mu, tau=1, pi1="0.1..0.8")
    assert 0.498 < below < 0.5 and below + above == pytest.approx(1, abs=1e-7)


def test_the_norm_of_weights_that_are_always_zero_is_zero():
    perceptron = scalarized(loss="max(0, -t)", constraint="w >= 0", intercept=True, outputs={"size": "norm(w)"})
    assert numerics.solve(perceptron, {"delta": 3, "mu": 0.2})["size"] == 0


def test_a_penalty_that_vanishes_at_one_value_does_not_make_zero_weights_unique_there():
    perceptron = scalarized(loss="max(0, -t)^2", penalty="(a - 1)^2*w^2")
    table = numerics.sweep(perceptron, {"delta": 1, "mu": 1, "a": [1, 2]})
    assert list(table.phase) == ["underdetermined", "collapsed"]


@pytest.mark.parametrize(("loss", "point"), [("huber(1 - t, k)", {"k": 2}), ("max(0, 1 - 2*t, 1 - t)", {})])
@pytest.mark.long
def test_an_intercept_that_the_loss_holds_is_zero_under_a_norm(loss, point):
    data = {"kind": "teacher", "link": "0.1 + 0.8*step(u)"}
    robust = scalarized(loss=f"{loss} + 3*norm(w)", penalty="w^2/2", intercept=True, data=data)
    found = numerics.solve(robust, point | {"delta": 2}, 6)
    assert (found.phase, found["bias"]) == ("collapsed", 0)


def test_an_intercept_that_zero_weights_leave_free_is_undefined(run_on):
    """The cost is flat for intercepts in [-1, 1], and fits with 160 features end at 1 or -1."""
    tables = {
        "estimator": {"loss": "max(0, 1 - t + norm(w))", "penalty": "w^2/2", "intercept": True},
        "data": {"kind": "teacher", "link": "Phi(u)"},
        "outputs": {"size": "E[t^2]", "train": "E[step(-t)]"},
    }
    values = run_on(tables, "solve m.toml delta=5 --certify --digits 6 --json").json()["values"]
    assert [values[name] for name in ("bias", "size", "train", "error0", "error1")] == [None] * 5
    assert (values["error"], values["objective"]) == ("0.500000", "5.00000")


def test_zero_weights_inside_a_constraint_have_covers_threshold(run_on):
    tables = {
        "estimator": {"loss": "max(0, -t)^2", "constraint": "w >= -1"},
        "data": {"kind": "teacher", "link": "1/2"},
    }
    (found,) = run_on(tables, "boundary m.toml --for delta --digits 6 --json").json()["rows"][0]["boundaries"]
    assert (found["value"], found["below"], found["above"]) == ("2.00000", "underdetermined", "collapsed")
    assert run_on(tables, "solve m.toml delta=1.5").status == 1


@pytest.mark.parametrize("loss", ["|1 - t|", "max(1 - t, (t - 1)/2)", "max(0, 1 - t) + max(0, t - 1)^2"])
def test_the_weights_vanish_where_any_one_kink_loss_collapses(loss):
    model, point = derive.scalarize(derive.Estimator(loss, "w^2", intercept=True)), {"mu": 0.1, "pi1": 0.3}
    boundary = float(numerics.solve(model.boundaries["delta_c"], point)["delta_c"])
    table = numerics.sweep(model, {**point, "delta": boundary * np.array([0.5, 0.9999, 1.0001])})
    assert table.phase.tolist() == ["regular", "regular", "collapsed"]
    assert 0 < table["q"][1] < 1e-6 * table["q"][0]
