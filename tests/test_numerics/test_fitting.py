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
from derive import InputError
from numerics.ridge.fitting.data_file import read_data

ROWS = [[1.5, 1200.0, -3.25], [2.0, 40.0, 0.5], [0.25, 7.0, 11.0]]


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
def test_it_is_a_scikit_learn_estimator():
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(numerics.NetworkRegressor(alpha=0.05), on_fail=None)
    assert len(results) > 40 and not [each["check_name"] for each in results if each["status"] == "failed"]
    pipeline = make_pipeline(StandardScaler(), numerics.NetworkRegressor())
    search = GridSearchCV(pipeline, {"networkregressor__alpha": [1, 0.01]}, cv=2).fit(*sample(200, 4, 0, 0.1))
    assert search.best_params_ == {"networkregressor__alpha": 0.01} and search.best_score_ > 0.7


def read(tmp_path, text, encoding="utf-8", decimal=None):
    (tmp_path / "data.csv").write_bytes(text.encode(encoding))
    table = read_data(tmp_path / "data.csv", ["y"])
    return table.numbers([table.position(name) for name in ("a", "b_c", "y")], decimal).tolist()


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("a,b_c,y\n1.5,1200,-3.25\n2,40,.5\n0.25,7,1.1e1", "utf-8"),
        ("Trial 3\r\n\r\nA;B c;Y\r\n1,5;1.200;-3,25\r\n;;\r\n2;40;0,5\r\n0,25;7;11\r\n", "utf-8-sig"),
        ("y\ta\tb_c\n−3.25\t1.5\t1,200\n0.5\t2\t40\n11\t0.25\t7\n", "utf-16"),
        ("  a   b_c  y\n1.5  1200  -3.25\n2  40   0.5\n0.25  7  11\n", "utf-8"),
        ("# a b_c y\n1.5 1200 -3.25\n2 40 0.5\n0.25 7 11\n", "utf-8"),
        ('"a" "b_c" "y"\n"1" 1.5 1200 -3.25\n"2" 2 40 0.5\n"3" 0.25 7 11\n', "utf-8"),
        ("a;b_c;y\n1.5;1200;-3.25\n2;40;0.5\n0.25;7;11\n", "utf-8"),
        (',"a","b_c","y",\n0,1.5,"1,200",-3.25,\n1,2,40,0.5,\n2,0.25,7,11,\n', "utf-8"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_numbers(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding) == ROWS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\na,b_c,y\n1,2,3\n\n4,,6\n", "row 5, column 'b_c' has no value"),
        ("a,b_c,y\n1,2,3\n4,5,about 6\n", "row 3, column 'y' has 'about 6'"),
        ("a;b_c;y\n1,234;2;3\n", "--decimal"),
        ("a;b_c;y\n1;4.200;3\n2;900;4\n", "--decimal"),
        ("a;b_c;y\n1,5;2.5;3\n", "one decimal mark"),
        ("a,b_c,y\n1,2,3\n1,2,3,4\n", "row 3 has 4 cells"),
        ("a,b_c,y,y\n1,2,3,4\n", "2 columns are named"),
        ("", "empty"),
    ],
)
def test_a_doubtful_file_is_refused_with_the_place(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_fit_and_predict_match_columns_by_name(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dose = np.linspace(0, 500, 60)
    table = pd.DataFrame({"Dose $_1": dose, "note": "ok", "day": dose % 7, "effect": np.maximum(dose - 200, 0)})
    table.to_csv("data.csv")
    fitted = run("fit data.csv --response EFFECT -o net.json --plot fit.png")
    assert fitted.status == 0 and "not guaranteed" in fitted.out and "no numbers: note" in fitted.out
    assert json.loads((tmp_path / "net.json").read_text())["variables"] == ["Dose $_1", "day"]
    (tmp_path / "new.csv").write_text("day;other;dose $_1\n3;x;300,0\n3;y;600\n")
    predicted = run("predict net.json new.csv --json")
    assert predicted.json()["predictions"] == pytest.approx([100, 400], rel=0.01) and "1 of 2 rows" in predicted.err
    net = numerics.load_network("net.json")
    assert (net(table[["day", "Dose $_1"]]) == numerics.predict(net, table)).all()
    table.loc[60] = [1, "Mean (all)", 2, 3]
    with pytest.raises(InputError, match="no sample"):
        numerics.fit(table, "effect")
