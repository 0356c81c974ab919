"""Weights, the Huber loss and the logistic loss, against CVXPY."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

import numerics
from derive import InputError


def sample(loss, rows=200, seed=0):
    generator = np.random.default_rng(seed)
    x = generator.uniform(-1, 1, (rows, 3))
    truth = 3 * np.abs(x[:, 0] - x[:, 1]) - 2 + x[:, 2]
    if loss == "logistic":
        return x, 1.0 * (generator.random(rows) < special.expit(2 * truth)), truth
    return x, truth + 0.2 * (generator.standard_cauchy(rows) if loss == "huber" else generator.normal(size=rows)), truth


def estimator(loss, **options):
    if loss == "logistic":
        return numerics.NetworkClassifier(**options)
    return numerics.NetworkRegressor(loss=loss, **options)


def best_over(columns, costs, y, weights, net):
    """The least objective over all weights of these columns, and the scores that reach it."""
    outer = cp.Variable(columns.shape[1])
    scores = cp.Variable() + columns @ outer
    losses = {
        "squared": lambda: cp.square(scores - y),
        "huber": lambda: cp.huber(scores - y, net.threshold),
        "logistic": lambda: cp.logistic(scores) - cp.multiply(y, scores),
    }[net.loss]()
    problem = cp.Problem(cp.Minimize(weights @ losses / weights.sum() + net.lambda_ * costs @ cp.abs(outer)))
    problem.solve(solver=cp.CLARABEL)
    return problem.value, scores.value


def objective(net, x, y, weights, costs):
    scores = net.scores(x)
    if net.loss == "logistic":
        losses = np.logaddexp(0, scores) - y * scores
    else:
        losses = 2 * special.huber(net.threshold or np.inf, scores - y)
    penalty = net.scale * np.abs(net.outer) @ costs + np.abs(net.linear).sum()
    return np.average(losses, weights=weights) + net.lambda_ * penalty


def on_cube(net, x):
    return (x - net.domain.mean(axis=1)) / (np.diff(net.domain).ravel() / 2)


@pytest.mark.parametrize("penalty", ["l1", "l0"])
@pytest.mark.parametrize("loss", ["squared", "huber", "logistic"])
def test_the_outer_weights_are_the_optimum_for_the_units_in_use(loss, penalty):
    x, y, _ = sample(loss)
    weights = np.random.default_rng(1).exponential(size=len(y))
    net = estimator(loss, alpha=0.004, penalty=penalty, maps=False).fit(x, y, weights).network_
    cube = on_cube(net, x)
    units = np.maximum(cube @ net.inner.T - net.thresholds, 0)
    costs = (net.inner != 0).sum(axis=1) if penalty == "l0" else np.ones(net.units)
    linear = cube[:, net.linear != 0]
    least, scores = best_over(np.hstack([units, linear]), np.r_[costs, np.ones(linear.shape[1])], y, weights, net)
    assert net.units >= 2
    assert objective(net, x, y, weights, costs) == pytest.approx(least, rel=1e-6)
    assert net.scores(x) == pytest.approx(scores, abs=2e-3)


@pytest.mark.parametrize("loss", ["squared", "huber", "logistic"])
def test_with_one_input_it_is_as_good_as_the_optimum_over_all_units(loss):
    """In one dimension a unit at each row's place, facing outwards, is all that an optimum needs."""
    x, y, _ = sample(loss, 120)
    x = x[:, :1] - x[:, 1:2]
    weights = np.random.default_rng(1).exponential(size=len(y))
    net = estimator(loss, alpha=0.01, maps=False).fit(x, y, weights).network_
    cube = on_cube(net, x)
    places = cube.ravel()
    columns = np.hstack([np.maximum(np.sign(places) * (cube - places), 0), np.maximum([-1, 1] * cube, 0), cube])
    least, _ = best_over(columns, np.ones(columns.shape[1]), y, weights, net)
    assert least * (1 - 1e-6) <= objective(net, x, y, weights, np.ones(net.units)) <= least * 1.002


@pytest.mark.parametrize("loss", ["squared", "huber", "logistic"])
def test_a_weight_is_a_repeated_row_and_its_scale_does_not_matter(loss):
    x, y, _ = sample(loss, 60)
    counts = np.arange(60) % 3
    source = np.repeat(np.arange(60), counts)

    def folds(rows):
        return [(np.flatnonzero(rows % 2 == k), np.flatnonzero(rows % 2 != k)) for k in (0, 1)]

    repeated = estimator(loss, cv=folds(source)).fit(x[source], y[source])
    weighted = estimator(loss, cv=folds(np.arange(60))).fit(x, y, counts / 8)
    assert weighted.network_.units and weighted.network_(x) == pytest.approx(repeated.network_(x))


def test_huber_withstands_far_responses():
    x, y, truth = sample("squared", 300)
    y[::15] = 999
    robust = estimator("huber").fit(x, y)
    assert np.mean((robust.predict(x) - truth) ** 2) < 0.01
    assert robust.network_.threshold == pytest.approx(1.345 * 0.2, rel=0.4)


def test_one_far_response_under_least_squares_is_pointed_out():
    x, y, _ = sample("squared", 60)
    assert "Huber" not in estimator("squared").fit(x, y).network_.message
    y[0] = 999
    assert "Huber" in estimator("squared").fit(x, y).network_.message


def test_the_classifier_has_a_lower_loss_than_boosting_and_knows_its_error():
    x, y, _ = sample("logistic", 500)
    new, labels, _ = sample("logistic", 3000, 1)
    ours = estimator("logistic").fit(x, y)
    assert log_loss(labels, ours.predict_proba(new)) < log_loss(
        labels, HistGradientBoostingClassifier().fit(x, y).predict_proba(new)
    )
    assert ours.network_.held_out_misclassified == pytest.approx(1 - ours.score(new, labels), abs=0.04)


def test_two_words_are_classes_on_the_command_line(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dose = np.arange(40)
    pd.DataFrame({"dose": dose, "w": 1 + dose % 3, "cured": np.where(dose > 20, "yes", "no")}).to_csv("d.csv")
    fitted = run("fit d.csv --response cured --weights w -o net.json")
    assert "probability of yes" in fitted.out and "40 weighted rows" in fitted.out
    predicted = run("predict net.json d.csv --json").json()
    assert predicted["predicted_classes"] == ["no"] * 21 + ["yes"] * 19
    assert 0 <= predicted["predictions"][0] < 0.01 and predicted["predictions"][-1] > 0.99
    assert run("predict net.json d.csv --format csv").out.splitlines()[-1].endswith(",yes")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"response": "y", "loss": "logistic"}, "needs two classes"),
        ({"response": "word", "loss": "huber"}, "needs numbers"),
        ({"response": "y", "loss": "hubber"}, "did you mean 'huber'"),
        ({"response": "y", "threshold": 1}, "belongs to the Huber loss"),
        ({"response": "y", "sample_weight": "x"}, "row 0, column 'x' has '-1'"),
        ({"response": "y", "sample_weight": [1, 2]}, "2 weights for 6 rows"),
        ({"response": "y", "sample_weight": [0] * 6}, "every weight is zero"),
        ({"response": "word", "sample_weight": [0, 1] * 3}, "one class"),
    ],
)
def test_options_that_do_not_suit_the_data_are_refused(options, message):
    table = pd.DataFrame({"x": range(-1, 5), "word": ["a", "b"] * 3, "y": [3, 1, 4, 1, 5, 9]})
    with pytest.raises(InputError, match=message):
        numerics.fit(table, **options)


@pytest.mark.parametrize("outliers", [0, 15])
@pytest.mark.parametrize("tail", ["lognormal", "pareto"])
def test_huber_follows_the_true_effect_of_a_long_tail(tail, outliers):
    generator = np.random.default_rng(0)
    x = generator.lognormal(0, 1.5, 300) if tail == "lognormal" else generator.pareto(1.2, 300)
    y = 2 * x + 0.1 * generator.normal(size=300)
    y[:outliers] += 1e4
    fitted = estimator("huber").fit(x[:, None], y)
    assert fitted.predict(x[:, None]) == pytest.approx(2 * x, abs=0.2, rel=0.01)
