"""`optimize` bounds an explicit formula on the whole interval, and says no more than it knows of any other."""

import random

import numpy as np
import pytest
from helpers.model_files import formula_in

import numerics

BOUNDED = "by bounds on the whole interval"


def explicit(typed, formula, domain="(0, inf)"):
    return typed(f'[parameters]\nx = "{domain}"\n[outputs]\nf = "{formula}"')


@pytest.mark.parametrize(
    ("formula", "interval", "place", "least"),
    [
        ("x/10 + 1 - 5/(1 + 1e18*(x - 4.0123)^2)", "0.1..10", 4.0123, -3.59877),
        ("(x - 1)^2 + 1 - 40*exp(-1e10*(x - 7)^2)", "0.1..10", 7, -3),
        ("1 + x - 3*sech(1e7*(x - 1.5))", "1..2", 1.5, -0.5),
        ("log(x)^2 + 1 - 200/(1 + 1e20*(1e6*x - 1)^2)", "1e-9..1e9", 1e-6, np.log(1e-6) ** 2 - 199),
        ("|x - 2| + 1 - 9/(1 + 1e12*(x - 6.3)^2)", "1..9", 6.3, -3.7),
        ("x/10 + 1 - 5*E[sigmoid(G)]/(1 + 1e8*(x - 4.0123)^2)", "0.1..10", 4.0123, -1.09877),
        ("1 + ((x - 5)^2 - 4)^2 - x/1e30", "1..9", 7, 1),
        ("2 + cos(2*pi*x) + (x - 77.5)^2/1e12", "1..200", 77.5, 1),
    ],
)
def test_the_least_of_a_formula_is_found_however_narrow(formula, interval, place, least, typed):
    best = numerics.optimize(explicit(typed, formula), {"x": interval}, 8, minimize="f")
    assert (best["x"], best["f"]) == pytest.approx((place, least), rel=1e-7)
    assert BOUNDED in best.message


def test_a_narrow_peak_is_the_greatest_and_can_be_certified(typed):
    model = explicit(typed, "x + 20/(1 + 1e12*(x - 3)^2)")
    best = numerics.optimize(model, {"x": "1..9"}, 8, certify=True, maximize="f")
    assert best.certified and best["f"] == pytest.approx(23)


@pytest.mark.parametrize(
    ("formula", "interval"),
    [
        ("x - 1e-12/(x - 4.0123)^2", "1..9"),
        ("x - 9*step(1e-9 - |x - 4.0123|)", "1..9"),
        ("x - max(0, 9 - 1e9*|x - 4.0123|)", "1..9"),
        ("(x - 5)^2 + 30 + log(x)", "0..9"),
        ("x", "0..9"),
    ],
)
def test_a_pole_a_jump_or_a_kink_that_is_lower_is_not_passed_over(formula, interval, typed):
    with pytest.raises(numerics.Undecided):
        numerics.optimize(explicit(typed, formula), {"x": interval}, minimize="f")


def test_ends_ties_and_flat_stretches_are_named(typed):
    def best(formula, interval):
        return numerics.optimize(explicit(typed, formula), {"x": interval}, minimize="f")

    assert best("x^2", "1/3..2")["x"] == pytest.approx(1 / 3) and "at an end" in best("x^2", "1/3..2").message
    assert "x = 7 cannot be told" in best("1 + ((x - 5)^2 - 4)^2", "1..9").message
    flat = best("1 + max(0, |x - 5| - 1e-6)", "1..8")
    assert flat["f"] == pytest.approx(1)
    assert "the same for other x" in flat.message


def test_what_cannot_be_bounded_next_to_an_open_end_is_only_found(typed):
    best = numerics.optimize(explicit(typed, "x + 1/x - 9/(1 + 1e12*(x - 4)^2)"), {"x": "0..9"}, minimize="f")
    assert best["f"] == pytest.approx(-4.75) and "least f found" in best.message


@pytest.mark.parametrize("seed", range(6))
def test_no_point_of_a_fine_grid_beats_the_least(seed, typed):
    draws = random.Random(seed)
    dips = (f"{draws.uniform(1, 3):.3f}/(1 + 1e{draws.randint(0, 7)}*(x - {draws.uniform(1, 9):.3f})^2)" for _ in "abc")
    formula = f"9 + sin({draws.randint(1, 30)}*x)/2 - " + " - ".join(dips)
    best = numerics.optimize(explicit(typed, formula), {"x": "1..9"}, minimize="f")
    on_grid = numerics.lambdify(formula, ["x"])(np.linspace(1, 9, 800_001)).min()
    assert on_grid - 1e-3 < best["f"] <= on_grid + 1e-12


@pytest.mark.parametrize("form", ["text", "json", "latex"])
@pytest.mark.parametrize("command", ["optimize", "table"])
@pytest.mark.parametrize("interval", ["0.1..10", "2..10"])
def test_a_scan_says_only_what_it_found(command, form, interval, run):
    result = run(f"{command} ridge-regression --minimize mse lambda={interval} delta=2 --format {form}")
    assert "the least mse found" in result.out


def test_a_scan_that_sees_no_solution_is_undecided_unless_a_fixed_boundary_shows_it(run):
    assert run("optimize hard-svm --minimize error delta=5..10 mu=1").status == 1
    assert run("optimize hard-svm --minimize error mu=0.1..1 delta=5").status == 3


def test_a_crossing_is_only_the_lowest_found(typed):
    assert "the lowest x found" in numerics.solve_for(explicit(typed, "x^2"), "x", {"f": 2}).message


def test_a_narrow_dip_of_a_formula_is_found(run_on):
    dip = formula_in("x", "x/10 + 1 - 5/(1 + 1e6*(x - 4.0123)^2)")
    assert run_on(dip, "optimize m.toml --minimize f x=0.1..10 --digits 6 --json").json()["values"]["f"] == "-3.59877"


def test_a_closed_end_with_a_value_of_its_own_can_be_the_best(run_on):
    tables = {"parameters": {"x": "[0, inf)"}, "outputs": {"f": "E[step(x*G)] + (x - 1/2)^2"}}
    assert run_on(tables, "optimize m.toml --minimize f x=0..1 --digits 3 --json").json()["values"]["f"] == "0.250"
