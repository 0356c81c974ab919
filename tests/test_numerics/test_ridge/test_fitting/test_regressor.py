"""A network fitted to data is the lasso's optimum, and works as a scikit-learn estimator."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import numerics


def sample(rows, inputs, seed, noise=0.0):
    generator = np.random.default_rng(seed)
    x = generator.uniform(-1, 1, (rows, inputs))
    return x, np.sin(3 * x[:, 0]) * np.cos(x[:, 1]) + np.abs(x[:, 2] - x[:, 3]) + noise * generator.normal(size=rows)


def test_it_has_far_less_error_than_boosting_among_idle_inputs_and_finds_the_real_ones():
    data, (new, truth) = sample(800, 40, 0, 0.1), sample(3000, 40, 1)
    ours, boosted = (model.fit(*data) for model in (numerics.NetworkRegressor(), HistGradientBoostingRegressor()))
    assert np.mean((ours.predict(new) - truth) ** 2) < np.mean((boosted.predict(new) - truth) ** 2) / 4
    assert set(ours.network_.inputs_used[:4]) == {"x1", "x2", "x3", "x4"}
    assert 0.01 < ours.network_.held_out_error < 0.02


@pytest.mark.parametrize("penalty", ["l1", "l0"])
def test_the_units_in_use_meet_the_lassos_condition_for_an_optimum(penalty):
    x, y = sample(300, 4, 2, 0.1)
    net = numerics.NetworkRegressor(penalty=penalty, alpha=0.003).fit(x, y).network_
    cube = (x - net.domain.mean(axis=1)) / (np.diff(net.domain).ravel() / 2)
    pulls = 2 * np.maximum(net.inner @ cube.T - net.thresholds[:, None], 0) @ (y - net(x)) / len(y)
    costs = (net.inner != 0).sum(axis=1) if penalty == "l0" else 1
    assert pulls == pytest.approx(0.003 * costs * np.sign(net.outer), rel=1e-4)
    assert abs(net.inner).sum(axis=1) == pytest.approx(1)


def test_the_scale_of_the_data_does_not_matter_and_sparsity_is_kept():
    x, y = sample(150, 4, 3, 0.1)
    scales = np.array([2.0**-30, 1, 2.0**40, 8])
    plain, scaled = (numerics.NetworkRegressor("relu2", sparsity=1).fit(x * s, y * s[2]) for s in (np.ones(4), scales))
    assert scaled.predict(x * scales) / scales[2] == pytest.approx(plain.predict(x))
    assert (plain.network_.inner != 0).sum(axis=1).max() == 1


@pytest.mark.long
@pytest.mark.parametrize("estimator", [numerics.NetworkRegressor, numerics.NetworkClassifier])
def test_it_passes_scikit_learns_checks(estimator):
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(estimator(), on_fail=None)
    assert len(results) > 40 and not [each["check_name"] for each in results if each["status"] == "failed"]


def test_it_works_in_a_pipeline_and_a_grid_search():
    pipeline = make_pipeline(StandardScaler(), numerics.NetworkRegressor())
    search = GridSearchCV(pipeline, {"networkregressor__alpha": [1, 0.01]}, cv=2).fit(*sample(200, 4, 0, 0.1))
    assert search.best_params_ == {"networkregressor__alpha": 0.01} and search.best_score_ > 0.7


def test_fit_and_predict_match_columns_by_name(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dose = np.linspace(0, 500, 60)
    table = pd.DataFrame({"Dose $_1": dose, "note": "ok", "day": dose % 7, "effect": np.maximum(dose - 200, 0)})
    table.to_csv("data.csv")
    fitted = run("fit data.csv --response EFFECT -o net.json --plot fit.png")
    assert fitted.status == 0 and "not guaranteed" in fitted.out and "remarks: note" in fitted.out
    assert json.loads((tmp_path / "net.json").read_text())["variables"] == ["Dose $_1", "day"]
    (tmp_path / "new.csv").write_text("day;other;dose $_1\n3;x;300,0\n3;y;600\n")
    predicted = run("predict net.json new.csv --json")
    assert predicted.json()["predictions"] == pytest.approx([100, 400], rel=0.01) and "1 of 2 rows" in predicted.err
    net = numerics.load_network("net.json")
    assert (net(table[["day", "Dose $_1"]]) == numerics.predict(net, table)).all()
