"""`optimize` finds the best value of one parameter, and says where there is none."""

import pytest
from helpers.model_files import write_model_file
from mpmath import mpf

import derive
import numerics


def test_the_best_tau_of_the_soft_svm(run):
    result = run(
        "optimize soft-svm --minimize error tau=0.2..10 delta=2 mu=1.5 pi1=0.7 --digits 6 --json --certify"
    ).json()
    assert (result["values"]["tau"], result["values"]["error"]) == ("1.39147", "0.0997475")
    assert result["certified"]
    assert (result["scope"], result["best"]) == ("optimum", "proved")


def test_the_best_ridge_is_the_noise_to_signal_ratio():
    point = {"lambda": numerics.Interval(0, 10), "delta": 0.7, "sigma": "1/3", "r": 2}
    assert abs(numerics.optimize("ridge-regression", point, 40, minimize="mse")["lambda"] * 36 - 1) < 1e-15


def test_the_optimum_of_a_smooth_loss_beats_its_neighbours():
    point = {"delta": 2, "mu": 1.5, "pi1": 0.7}
    best = numerics.optimize("logistic-mixture", {**point, "lambda": "0.01..10"}, 20, minimize="error")
    for factor in (1 - 1e-6, 1 + 1e-6):
        near = numerics.solve("logistic-mixture", {**point, "lambda": float(best["lambda"]) * factor}, 20)
        assert 0 < near["error"] - best["error"] < mpf("1e-13")


def test_the_scan_includes_its_start_where_float64_finds_no_root(tmp_path):
    parameters = {"a": "(-inf, inf)", "c": "[0, inf)", "n": {"domain": "(0, 9)", "integer": True}}
    tables = {"parameters": parameters, "unknowns": {"x": "(-inf, inf)"}, "equations": {"e": "sinh(x) = a + 2/3"}}
    write_model_file(tmp_path / "m.toml", {**tables, "outputs": {"y": "cos(exp(-2)) + (a - 3)^2"}})
    best = numerics.optimize(derive.load(tmp_path / "m.toml"), {"a": "-1..0", "c": 0, "n": 2}, 10, True, minimize="y")
    assert best["a"] == 0


def test_an_optimum_at_an_end_says_so():
    point = {"tau": "0.2..10", "delta": 2, "mu": 1.5}
    assert numerics.optimize("soft-svm", point, maximize="error")["tau"] == 10
    assert "at an end" in numerics.optimize("soft-svm", point, minimize="error").message


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("hard-svm --minimize error delta=0.5..10 mu=1", 3, "ceases to exist"),
        ("hard-svm --minimize error delta=5..10 mu=1", 1, "not separable"),
        ("soft-svm --maximize margin tau=0..1 delta=2 mu=1", 3, "no best value was found"),
        ("soft-svm --minimize eror tau=1..2 delta=2 mu=1", 2, "did you mean 'error'"),
        ("soft-svm tau=1..2 delta=2 mu=1", 2, "exactly one"),
        ("soft-svm --minimize error tau=1..2 delta=1..2 mu=1..2 pi1=0.6..0.7", 2, "one to three parameters"),
        ("soft-svm --minimize error tau=2..1 delta=2 mu=1", 2, "empty"),
        ("soft-svm --minimize error tau=-1..1 delta=2 mu=1", 2, "domain"),
    ],
)
def test_what_has_no_optimum_gets_no_number(run, line, status, message):
    result = run("optimize " + line)
    assert (result.status, result.out) == (status, "")
    assert message in result.err


def test_the_lower_of_two_dips_is_found(tmp_path):
    path = tmp_path / "dips.toml"
    path.write_text('[parameters]\na = "(-inf, inf)"\n[outputs]\nf = "(a^2 - 4)^2 + a/10"')
    assert float(numerics.optimize(derive.load(path), {"a": "-3..3"}, minimize="f")["a"]) == pytest.approx(
        -2.003118, abs=1e-6
    )


def test_a_table_is_tuned_row_by_row(run):
    line = "table ridge-regression --minimize mse lambda=0.001..10 delta=2 sigma=0.5,2 --json --simulate --features 30"
    rows = run(line).json()["rows"]
    assert [row["values"]["lambda"] for row in rows] == ["0.250000", "4.00000"]
    assert float(rows[1]["simulation"]["values"]["mse"]["mean"]) == pytest.approx(
        float(rows[1]["values"]["mse"]), rel=0.2
    )
    assert run("table soft-svm tau=1..2 delta=2 mu=1").status == 2
