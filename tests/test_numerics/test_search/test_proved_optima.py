"""`optimize --certify` proves that a value is the best in its range, or says exactly what it has proved."""

import json

import mpmath
import pytest
import sympy

import numerics
from derive import InputError
from numerics.search import optimum
from numerics.search.best_on_a_line import best_by_scan

WHOLE = '{domain = "[1, inf)", integer = true}'
SOFT_SVM = "optimize soft-svm --minimize error tau=0.2..10 delta=2 mu=1.5 pi1=0.7 --digits 10"


@pytest.fixture
def formula(typed):
    def formula(text, names="x", domain='"(0, inf)"'):
        return typed("[parameters]\n" + "".join(f"{name} = {domain}\n" for name in names) + f'[outputs]\nf = "{text}"')

    return formula


@pytest.fixture
def by_scan_alone(monkeypatch):
    """An explicit formula is scanned, as the output of equations is, so that a narrow dip is missed."""
    monkeypatch.setattr(optimum, "best_on_interval", best_by_scan)


def proved(model, ranges, digits=8, **goal):
    best = numerics.optimize(model, ranges, digits, certify=True, **(goal or {"minimize": "f"}))
    assert best.best == "proved", best.message
    check = numerics.check(json.loads(json.dumps(best.certificate)))
    assert check.valid, check.message
    return best


def unproved(model, ranges, **goal):
    best = numerics.optimize(model, ranges, 8, certify=True, **(goal or {"minimize": "f"}))
    assert (best.certified, best.best, best.scope, best.certificate) == (True, "found", "local-root", None)
    return best


def test_the_best_tau_of_the_soft_svm_has_a_certificate(run, tmp_path):
    result = run(SOFT_SVM, "--json", "--certificate", tmp_path / "best.json").json()
    assert (result["scope"], result["best"], result["values"]["tau"]) == ("optimum", "proved", "1.391468865")
    check = run("check", tmp_path / "best.json", "--json").json()
    assert (check["valid"], check["kind"], check["origin"]) == (True, "optimum", "catalogue")
    assert "is in 0.09974749473" in check["claim"]
    assert "tau in 1.391468865" in check["claim"]


def test_without_a_proof_the_value_is_only_found(run):
    result = run(SOFT_SVM, "--json").json()
    assert (result["scope"], result["best"]) == ("local-root", "found")
    assert "best" not in run("solve soft-svm delta=2 mu=1 tau=1 --json").json()


@pytest.mark.sweep(one_in=1)
@pytest.mark.parametrize(
    ("text", "ranges", "place"),
    [
        ("x + 1/x", {"x": "2..9"}, [2]),
        ("(3*x - 1)^2", {"x": "0.1..2"}, [1 / 3]),
        ("x^2 - x", {"x": "0..2"}, [0.5]),
        ("(x - 1)^2 + x*y + y", {"x": "0.1..3", "y": "0.1..3"}, [0.95, 0.1]),
        ("x*y", {"x": "1..3", "y": "2..3"}, [1, 2]),
        ("(x - y)^2 + (y - z)^2 + (z - 2)^2 + 1", {"x": "1..3", "y": "1.5..3", "z": "1..2.5"}, [2, 2, 2]),
    ],
)
def test_a_best_place_is_proved_inside_and_at_ends(text, ranges, place, formula):
    best = proved(formula(text, ranges), ranges)
    assert [best[name] for name in ranges] == pytest.approx(place)
    assert best.scope == "optimum"


def test_a_greatest_value_is_proved_to_many_digits(formula):
    best = proved(formula("x*exp(-x^2)"), {"x": "0.1..4"}, 60, maximize="f")
    with mpmath.workdps(70):
        assert abs(best["x"] - mpmath.sqrt(0.5)) < 1e-60
        assert abs(best["f"] - mpmath.sqrt(0.5 / mpmath.e)) < 1e-60


@pytest.mark.sweep(one_in=1)
@pytest.mark.parametrize(("tilt", "place"), [("-", 7), ("+", 3)])
def test_the_lower_of_two_nearly_equal_minima_wins(tilt, place, formula, by_scan_alone):
    best = proved(formula(f"1 + ((x - 5)^2 - 4)^2 {tilt} x/1e25"), {"x": "1..9"})
    assert best["x"] == pytest.approx(place)
    assert "at one place only" in numerics.check(best).claim


def test_equal_minima_are_never_said_to_be_one(formula):
    exact = proved(formula("1 + ((x - 5)^2 - 4)^2"), {"x": "1..9"})
    assert "may be as good" in exact.message
    assert "may be elsewhere too" in numerics.check(exact).claim
    assert "near x = 10.99" in unproved(formula("2 + sin(x)"), {"x": "1..12"}).message


def test_the_search_goes_to_a_dip_that_the_scan_missed(formula, by_scan_alone):
    model = formula("(x - 1)^2 + 1 - 40*exp(-1e10*(x - 7)^2)")
    assert numerics.optimize(model, {"x": "0.1..10"}, minimize="f")["x"] == pytest.approx(1)
    best = proved(model, {"x": "0.1..10"})
    assert (best["x"], best["f"]) == pytest.approx((7, -3))


def test_the_search_goes_to_a_dip_in_two_parameters(formula):
    model = formula("(x - 1)^2 + (y - 2)^2 + 1 - 4/(1 + 1e6*((x - 2.51)^2 + (y - 0.77)^2))", "xy")
    ranges = {"x": "0.1..3", "y": "0.1..3"}
    assert numerics.optimize(model, ranges, minimize="f")["x"] == pytest.approx(1, abs=1e-3)
    best = proved(model, ranges)
    assert (best["x"], best["y"]) == pytest.approx((2.51, 0.77), abs=1e-5)


def test_a_flat_output_is_best_at_many_places(formula):
    best = proved(formula("1 + max(0, |x - 5| - 1)"), {"x": "1..8"})
    assert best["f"] == pytest.approx(1)
    assert "may be as good" in best.message


def test_a_flat_output_does_not_hide_a_dip(formula, monkeypatch):
    """The first search is made to stop on the plateau."""
    searches = iter([lambda tuning: tuning.solution_at([sympy.Integer(2)], "")])
    usual = optimum.best_on_interval
    monkeypatch.setattr(optimum, "best_on_interval", lambda tuning: next(searches, usual)(tuning))
    best = proved(formula("2 - max(0, 1 - 1e8*(x - 4.0123)^2)^3"), {"x": "1..8"})
    assert (best["x"], best["f"]) == pytest.approx((4.0123, 1))


@pytest.mark.sweep(one_in=1)
@pytest.mark.parametrize("text", ["x - 1e-12/(x - 4.0123)^2", "x - 9*step(1e-9 - |x - 4.0123|)"])
def test_a_pole_or_a_jump_that_is_lower_leaves_no_best_value(text, formula, by_scan_alone):
    with pytest.raises(numerics.Undecided, match=r"near x = 4\.012"):
        numerics.optimize(formula(text), {"x": "1..9"}, certify=True, minimize="f")


def test_a_pole_that_cannot_be_bounded_stops_the_proof(formula, by_scan_alone):
    best = unproved(formula("(x - 1)^2 + 1 + 1e-9/(x - 3)^2"), {"x": "0.5..4.1"})
    assert "proved to be stationary, but not to be the best" in best.message
    assert "least f only for x in 0.5..2.9998, since" in best.message
    with pytest.raises(InputError, match="has a certificate"):
        best.save_certificate("never.json")


def test_a_whole_number_is_proved_best(formula):
    assert proved(formula("n + 50/n", "n", WHOLE), {"n": "1..1000"})["n"] == 7
    tied = proved(formula("n + 42/n", "n", WHOLE), {"n": "1..100"})
    assert "the same at n = 7" in tied.message


def test_a_closed_end_with_a_value_of_its_own_competes(formula):
    closed = '"[0, inf)"'
    assert proved(formula("E[step(x*G)] + (x - 1/2)^2", "x", closed), {"x": "0..1"})["x"] == 0
    inside = proved(formula("E[step(x*G)] + (x - 2)^2", "x", closed), {"x": "0..3"})
    assert inside["x"] == pytest.approx(2)
    del inside.certificate["parts"][2]["ends"]
    assert not numerics.check(inside)


def test_the_best_on_one_branch_of_roots_is_not_called_the_optimum(typed):
    source = '[equations]\ne = "x^2 + 4*x = a"\n[unknowns]\nx = "(-inf, inf)"\n[parameters]\na = "(0, 9)"\n'
    best = proved(typed(source + '[outputs]\nf = "(x + 2)^2 + 4/a"'), {"a": "0.5..5"})
    assert best.scope == "local-root"
    assert "branch of roots" in best.message
    # The other branch has the same output, but a proof may not switch to it.
    for cell in best.certificate["parts"][2]["cells"]:
        (centre,) = cell["roots"][""]["centre"]
        cell["roots"][""]["centre"] = [f"{round((-4 - float.fromhex(centre)) * 2**50):#x}p-50"]
    assert "same root" in numerics.check(best).message


def test_the_proof_stops_short_of_where_the_solution_ceases_to_exist(run, tmp_path):
    result = run("optimize hard-svm --minimize error mu=0.1..3 delta=5 --json --certificate", tmp_path / "best.json")
    assert (result.status, result.json()["scope"]) == (0, "local-root")
    assert "proved to be the least error only for mu in 1.228" in result.json()["message"]
    assert "no certificate" in result.err
    assert not (tmp_path / "best.json").exists()


def test_a_part_of_the_range_where_the_output_has_no_value_does_not_compete(formula):
    best = proved(formula("(n - 6)^2 + sqrt(n - 3)", "n", WHOLE), {"n": "1..9"})
    assert best["n"] == 6
    assert not numerics.check({**best.certificate, "optimum": best.certificate["optimum"] | {"where_defined": False}})


def test_a_proof_that_has_no_time_leaves_the_stationary_point(monkeypatch):
    monkeypatch.setattr(optimum, "seconds_to_prove", lambda share: -1)
    best = unproved("ridge-regression", {"lambda": "0.1..10", "delta": 2, "sigma": 2}, minimize="mse")
    assert best["lambda"] == pytest.approx(4)
    assert "proved to be stationary, but not to be the best" in best.message
    assert "time limit" in best.message


def test_each_row_of_a_tuned_table_is_proved(run):
    line = "table ridge-regression --minimize mse lambda=0..10 delta=2 sigma=0.5,2 --certify"
    assert [(row["scope"], row["values"]["lambda"]) for row in run(line, "--json").json()["rows"]] == [
        ("optimum", "0.250000"),
        ("optimum", "4.00000"),
    ]
    assert "best in their ranges in every row" in run(line).out


@pytest.mark.long
def test_two_penalties_of_the_elastic_net_are_proved_best():
    ranges = {"lambda1": "0.1..1", "lambda2": "0.01..1", "delta": 1, "epsilon": 0.5, "sigma": 0.7}
    best = proved("elastic-net", ranges, 6, minimize="mse")
    grid = numerics.tabulate("elastic-net", ranges | {"lambda1": "0.1:1:40", "lambda2": "0.01:1:40"})["elastic-net"]
    assert 0 < grid["mse"].min() - best["mse"] < 1e-4


@pytest.mark.long
def test_a_range_may_cross_into_the_collapsed_phase():
    """The weights collapse at the lower end, and the error is then 0.3."""
    ranges = {"mu": "0.25..0.7", "delta": 20, "pi1": 0.7, "tau": 1}
    assert numerics.solve("soft-svm", ranges | {"mu": 0.25}).phase == "collapsed"
    assert proved("soft-svm", ranges, minimize="error")["mu"] == pytest.approx(0.7)


@pytest.mark.long
def test_a_range_may_cross_into_exact_recovery():
    best = proved("lasso", {"lambda": "0+", "delta": "0.2..0.6", "epsilon": 0.1, "sigma": 0}, minimize="mse")
    assert (best.phase, best["mse"]) == ("recovered", 0)
    assert "may be as good" in best.message
