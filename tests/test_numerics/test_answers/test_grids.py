"""`sweep` over a grid of points: its arrays, its digits, and the rows that have no solution."""

import math

import numpy as np
import pytest
from helpers.estimators import NOISELESS, scalarized
from mpmath import mpf

import numerics
from derive import InputError
from numerics.answers.approach import is_contradicted
from numerics.solvers.linear import solve_in_place


@pytest.mark.parametrize(
    ("model", "grid", "phases"),
    [
        ("hard-svm", {"delta": "0.1:12:60", "mu": "0:2:41", "pi1": 0.5}, {"separable", "inseparable"}),
        ("soft-svm", {"delta": "0.1:40:60", "mu": "0:1.5:31", "pi1": 0.85, "tau": 2}, {"regular", "collapsed"}),
        ("soft-svm", {"pi1": "0.05:0.95:37", "tau": "1e-3:1e4:29:log", "delta": 3, "mu": 1}, {"regular"}),
        ("svm-collapse", {"pi1": "0.05:0.95:19", "mu": "0:1:21"}, {"finite", "never"}),
    ],
)
def test_a_grid_across_phases_and_symmetries_agrees_with_certified_points(model, grid, phases):
    table = numerics.tabulate(model, grid)[model]
    assert set(table.phase.ravel().tolist()) == phases
    columns = {name: table[name].ravel() for name in table.model.outputs}
    for index in range(0, len(table), 23):
        proved = numerics.sweep(model, table.row(index).parameters, certify=True).row(0)
        assert proved.phase == table.phase.flat[index]
        for name, value in proved.values.items():
            np.testing.assert_allclose(columns[name][index], float(value), rtol=5e-11, atol=1e-300)


def test_arrays_broadcast_and_rows_without_a_solution_are_marked():
    table = numerics.sweep("hard-svm", {"delta": np.array([[1], [4]]), "mu": [0, 1, 2]})
    assert table.status.tolist() == [["solved"] * 3, ["no-solution", "no-solution", "solved"]]
    assert np.isnan(table["error"]).tolist() == [[False] * 3, [True, True, False]]
    assert table["delta"].tolist() == [[1] * 3, [4] * 3]
    assert table["rho"][0, 0] == 0 and table["error"].dtype == np.float64
    assert "3.70003" in table.row(4).message
    frame = table.to_pandas()
    assert frame.loc[4, ["delta", "mu", "status", "phase"]].tolist() == [4, 1, "no-solution", "inseparable"]
    with pytest.raises(numerics.NoSolution):
        table.row(4)["error"]


def test_values_that_round_to_a_special_one_are_not_taken_for_it():
    table = numerics.sweep(
        "soft-svm", {"delta": 2, "mu": ["0", "1e-400", 1, 1], "tau": 0.01, "pi1": [0.5] * 3 + ["1/2+1e-30"]}
    )
    assert table.row(0)["rho"] == 0 and 0 < table.row(1)["rho"] < mpf("1e-399")
    np.testing.assert_allclose(table["error"][2:], [0.2071080891, 0.5], rtol=1e-9)


def test_a_value_below_float64_is_zero_in_the_array_but_not_in_print():
    table = numerics.sweep("soft-svm", {"delta": 2, "mu": 1, "pi1": 0.7, "tau": [0.01]})
    assert table["error1"].tolist() == [0]
    assert r"7.41869 \times 10^{-7629}" in table.to_latex(columns="error1")


def test_digits_give_mpmath_columns():
    table = numerics.sweep("hard-svm", {"delta": [2, 3.7], "mu": 1}, digits=30)
    assert isinstance(table["q0"][1], mpf)
    assert table.row(1).to_dict()["values"]["q0"] == "216432.767017728375118903091794"


def test_rows_that_the_time_limit_cuts_off_are_undecided():
    numerics.solve("soft-svm", {"delta": 1, "mu": 1, "tau": 1})  # so that the derivation takes none of the time
    table = numerics.sweep("soft-svm", {"delta": "1:2:2000", "mu": 1, "tau": 1}, digits=300, timeout=0.3)
    assert table.status[-1] == "undecided" and np.isnan(float(table["error"][-1]))
    assert "time limit" in table.row(-1).message


@pytest.mark.parametrize(
    ("given", "hint"),
    [
        ({"delta": [1, 2], "mu": [1, 2, 3]}, "do not broadcast"),
        ({"delta": np.array([1, np.nan]), "mu": 1}, "not a finite"),
        ({"delta": np.array([1.0, 0.0]), "mu": 1}, "not in its domain"),
        ({"delta": 1, "mu": [0, "-1e-400"]}, "not in its domain"),
        ({"delta": [], "mu": 1}, "0 points"),
        ({"delta": np.ones((5000, 1)), "mu": np.ones(5000)}, "10,000,000"),
    ],
)
def test_bad_arrays_are_refused(given, hint):
    with pytest.raises(InputError, match=hint):
        numerics.sweep("hard-svm", given)


def test_batched_elimination_agrees_with_lapack_and_isolates_a_singular_system():
    generator = np.random.default_rng(0)
    systems = generator.standard_normal((200, 4, 6)) * 10.0 ** generator.integers(-100, 100, (200, 4, 1))
    systems[::3, 0, 0] = 0
    scaled = systems / np.abs(systems[:, :, :4]).max(axis=2, keepdims=True)
    expected = np.linalg.solve(scaled[:, :, :4], scaled[:, :, 4:])
    systems[0, 2] = 0
    with np.errstate(all="ignore"):
        solved = solve_in_place(systems.transpose(1, 2, 0).copy()).transpose(2, 0, 1)
    assert np.isnan(solved[0]).any()
    np.testing.assert_allclose(solved[1:], expected[1:], rtol=1e-8)


@pytest.mark.parametrize(
    ("nearby", "is_off"),
    [
        ([0.5, 0.5, 0.5], True),
        ([1e-6, 1e-6, 1e-6], True),
        ([10, 100, 1000], True),
        ([math.inf] * 3, True),
        ([1e-2, 1e-3, 1e-4], False),
        ([1 / 5, 1 / 7, 1 / 9], False),
        ([math.nan] * 3, False),
    ],
)
def test_values_nearby_contradict_a_limit_only_if_they_do_not_come_closer(nearby, is_off):
    assert is_contradicted(np.zeros(1), np.array(nearby)[:, None]).item() == is_off


def test_a_table_gives_no_phase_to_a_point_that_is_within_rounding_of_a_threshold():
    positive = scalarized(loss="t^2", constraint="w >= 0", data=NOISELESS | {"signal": "0.8*point(0) + 0.2*point(1)"})
    table = numerics.sweep(positive, {"delta": ["0.6 - 1e-20", "0.6 + 1e-20"]})
    assert list(table.phase) == ["underdetermined", "recovered"]


def test_a_column_that_was_not_asked_for_does_not_block_a_row(run, tmp_path):
    path = tmp_path / "zero.toml"
    path.write_text('[unknowns]\nx = "(0, inf)"\n[equations]\nx = "x*exp(x) = 1"\n[outputs]\ny = "x"\nz = "x + log(x)"')
    assert run("table", path).status == 3
    asked = run("table --columns y", path)
    assert asked.status == 0 and "0.567143" in asked.out
