"""Searches in every piece and on every evaluator, and for several parameters at once."""

import math

import numpy as np
import pytest
from scipy.optimize import minimize

import derive
import numerics
from derive.errors import InputError

FORMULAS = """
[parameters]
a = "(0, inf)"
b = "(-inf, inf)"
c = { domain = "(0, 1)", default = "1/2" }

[outputs]
bowl = "(log(a) - 1)^2 + (b - a)^2 + (c - 1/4)^2 + 1"
total = "a + b + c"
product = "a*b"
ratio = "c/a"
gap = "log(a) - 1"
"""


def test_the_end_of_the_interpolating_phase_is_where_the_constrained_fit_stops_being_best():
    (row,) = numerics.boundary("sqrt-lasso", "lambda", {"delta": 0.7, "epsilon": 0.2, "sigma": 0.5}, certify=True)
    first = row.boundaries[0]
    assert (first.below, first.above) == ("interpolating", "regular")
    assert float(first.value) == pytest.approx(0.4040151467, rel=1e-9)  # 1/sqrt(q_hat) of basis pursuit on these data


def test_the_boundary_at_a_vanishing_penalty_is_that_of_interpolation():
    (row,) = numerics.boundary("ridge-regression", "delta", {"lambda": "0+", "sigma": 0.5})
    assert [(float(x.value), x.below, x.above) for x in row.boundaries] == [(1, "interpolating", "regular")]


def test_the_ridgeless_risk_has_its_known_target_optimum_and_pole():
    """Below delta = 1, mse = 1 - delta + sigma^2 delta/(1 - delta)."""
    limit = {"lambda": "0+"}
    found = numerics.solve_for("ridge-regression", "sigma", {**limit, "delta": 0.5, "mse": 0.75})
    assert found.written("sigma") == "0.500000000000000"
    best = numerics.optimize("ridge-regression", {**limit, "delta": "0.1..0.9", "sigma": 0.25}, minimize="mse")
    assert (best.written("delta"), best.written("mse")) == ("0.750000000000000", "0.437500000000000")
    series = numerics.expand("ridge-regression", "mse", "delta=1-", {**limit, "sigma": 0.5}, terms=3)
    assert [(term.power, float(term.value)) for term in series.terms] == [(-1, 0.25), (0, -0.25), (1, 1)]


@pytest.mark.parametrize(
    ("claim", "box", "verdict"),
    [
        ("mse < 1", {"delta": "0.1..0.7"}, "proved"),
        ("mse < 0.8", {"delta": "0.1..0.7"}, "refuted"),
        ("mse < 1", {"delta": "2..3"}, "proved"),
        ("diff(mse, delta) < 0", {"delta": "0.1..0.4"}, "proved"),
        # Each of these holds on both sides, or is not derived, and the other side's model must not refute it.
        ("mse > 0", {"delta": "0.5..3"}, "undecided"),
        ("mse > 0", {"delta": "0.1..1.5"}, "undecided"),
        ("diff(mse, lambda) < 0", {"delta": 2}, "undecided"),
        ("mse < 1", {"delta": 0.5, "sigma": "0..0.5"}, "undecided"),
    ],
)
def test_a_claim_at_a_vanishing_penalty_is_about_the_limit(claim, box, verdict):
    result = numerics.verify("ridge-regression", claim, {"lambda": "0+", "sigma": 0.5, **box}, timeout=20)
    assert result.verdict == verdict
    if verdict != "undecided":
        checked = numerics.check(result)
        assert checked.valid and "lambda = 0+" in checked.model


def test_a_theorem_at_a_vanishing_penalty_never_says_that_there_is_no_solution():
    both = numerics.show("lasso", {"lambda": "0+"}, theorem=True)
    assert "no solution" not in both and both.count("The estimator solves") == 2 and "sigma != 0" in both
    one = numerics.show("lasso", {"lambda": "0+", "delta": 0.5}, theorem=True)
    assert one.count("The estimator solves") == 1 and "Phase interpolating" in one


def test_a_simulation_at_a_vanishing_penalty_fits_the_interpolator_of_least_penalty():
    point = {"lambda": "0+", "delta": 0.5, "epsilon": 0.1, "sigma": 0.2}
    run = numerics.simulate("lasso", point, features=100, trials=8)
    assert run["selected"].mean == pytest.approx(0.5)  # the fit of least squared norm would select every weight
    assert abs(run["mse"].mean - run["mse"].theory) < 4 * run["mse"].stderr


def test_two_and_three_targets_are_met(typed):
    model = typed(FORMULAS)
    two = numerics.solve_for(model, "a,b", {"total": 5.5, "product": 6, "a": "2.5..10"}, digits=20, certify=True)
    assert (float(two["a"]), float(two["b"]), two.certified) == (3, 2, True)
    three = numerics.solve_for(model, ["c", "a", "b"], {"total": 1.2, "product": -2, "ratio": 0.1})
    assert [float(three[name]) for name in "abc"] == pytest.approx([2, -1, 0.2], rel=1e-14)
    assert list(three.values)[:3] == ["c", "a", "b"]


@pytest.mark.parametrize(
    ("names", "given", "cause"),
    [
        ("a,b", {"total": 1}, "exactly two"),
        ("a,a", {"total": 1, "product": 1, "b": 1}, "each of them once"),
        ("a,b", {"total": 1, "product": 1, "b": 1}, "b is being solved for"),
        ("a,", {"total": 1}, "unknown parameter"),
    ],
)
def test_targets_that_do_not_fit_the_names_are_refused(typed, names, given, cause):
    with pytest.raises(InputError, match=cause):
        numerics.solve_for(typed(FORMULAS), names, given)


@pytest.mark.long
def test_the_signal_of_a_logistic_fit_is_found_from_two_of_its_outputs():
    found = numerics.solve_for("logistic-mle", "gamma,beta0", {"kappa": 0.2, "q": 12.25, "bias": -1}, digits=8)
    assert (float(found["gamma"]), float(found["beta0"])) == pytest.approx((1.95820, -0.68261), abs=1e-5)  # brglm2


def test_three_parameters_are_tuned_and_an_output_that_vanishes_there_is_left_out(typed):
    best = numerics.optimize(typed(FORMULAS), {"a": "0.1..10", "b": "-5..5", "c": "0..1"}, minimize="bowl")
    assert [float(best[name]) for name in ("a", "b", "c", "bowl")] == pytest.approx(
        [math.e, math.e, 0.25, 1], rel=1e-14
    )
    assert "gap" not in best.values and "gap, which may be exactly zero" in best.message
    with pytest.raises(numerics.Undecided, match="gap"):
        best["gap"]


def test_a_parameter_whose_best_is_at_an_end_stays_there(typed):
    model = typed(FORMULAS)
    edge = numerics.optimize(model, {"a": "0.1..2", "b": "-5..5"}, minimize="bowl")
    assert (float(edge["a"]), float(edge["b"])) == (2, 2) and "a is at an end" in edge.message
    corner = numerics.optimize(model, {"a": "1..2", "b": "-1..3"}, maximize="product")
    assert (float(corner["a"]), float(corner["b"]), float(corner["product"])) == (2, 3, 6)
    with pytest.raises(numerics.Undecided, match="keeps improving towards an end of the domain of a"):
        numerics.optimize(model, {"a": "0..2", "b": "1..3"}, minimize="total")


def test_two_penalties_are_tuned_as_an_outside_minimiser_tunes_them():
    fixed = {"delta": 1, "epsilon": 0.2}
    best = numerics.optimize("elastic-net", {"lambda1": "0.01..5", "lambda2": "0.01..5", **fixed}, minimize="mse")

    def risk(x):
        return numerics.sweep("elastic-net", {"lambda1": x[0], "lambda2": x[1], **fixed})["mse"].item()

    outside = minimize(risk, [1, 1], method="Nelder-Mead", options={"xatol": 1e-5, "fatol": 1e-13})
    assert (float(best["lambda1"]), float(best["lambda2"])) == pytest.approx(outside.x, rel=1e-4)
    assert float(best["mse"]) == pytest.approx(outside.fun, rel=1e-10)


def test_a_table_tunes_two_parameters_in_each_row(typed):
    rows = {"a": "0.1..10", "b": "-5..5", "c": "0.5,0.75"}
    (table,) = numerics.tabulate(typed(FORMULAS), rows, minimize="bowl").tables
    assert table["bowl"].tolist() == pytest.approx([1.0625, 1.25]) and table["b"].tolist() == pytest.approx(
        [math.e] * 2
    )
    assert "undecided" in table.to_text(columns="gap")


def test_a_column_that_was_not_asked_for_does_not_block_a_row(run, tmp_path):
    path = tmp_path / "zero.toml"
    path.write_text('[unknowns]\nx = "(0, inf)"\n[equations]\nx = "x*exp(x) = 1"\n[outputs]\ny = "x"\nz = "x + log(x)"')
    assert run("table", path).status == 3
    asked = run("table --columns y", path)
    assert asked.status == 0 and "0.567143" in asked.out


def test_the_slope_of_a_bayes_error_is_that_of_ridge_regression_for_a_normal_prior():
    """The best ridge penalty is sigma^2, so the two errors are one function of delta."""
    deltas = [0.3, 1, 4]
    slope = "diff(mse, delta)"
    ridge = numerics.sweep("ridge-regression", {"delta": deltas, "sigma": 0.5, "lambda": 0.25})
    bayes = numerics.sweep("bayes:ridge-regression", {"delta": deltas, "sigma": 0.5}, digits=8)
    assert np.array(bayes[slope], dtype=float) == pytest.approx(ridge[slope], rel=1e-8)
    second = numerics.solve("bayes:ridge-regression", {"delta": 1, "sigma": 0.5}, digits=4)[f"diff({slope}, sigma)"]
    exact = numerics.solve("ridge-regression", {"delta": 1, "sigma": 0.5, "lambda": 0.25})
    assert float(second) == pytest.approx(exact[f"diff({slope}, sigma) + diff({slope}, lambda)"], rel=1e-4)


def test_no_slope_is_given_at_a_kink_of_a_bayes_error():
    """Without noise, the error is max(0, 1 - delta)."""
    table = numerics.sweep("bayes:ridge-regression", {"delta": [0.99, 1, 1.01], "sigma": 0}, digits=5)
    below, at, above = table["diff(mse, delta)"]
    assert (float(below), float(above)) == (pytest.approx(-1), 0) and math.isnan(at)


@pytest.mark.long
def test_values_alone_tune_three_classes_as_the_equations_tune_the_same_model():
    """Equal shares with a Gram matrix are computed in float64; the simplex that they describe has a formula."""

    def model(**data):
        outputs = {"cost": "error + (log(lambda) - mu)^2/50 + (mu - 1)^2"}
        data = {"kind": "classes", **data}
        return derive.scalarize(derive.Estimator(loss="square", penalty="lambda*w^2/2", data=data, outputs=outputs))

    rows = [["mu^2" if a == b else "-mu^2/2" for a in range(3)] for b in range(3)]
    box = {"delta": 2, "lambda": "0.5..20", "mu": "0.5..2"}
    by_values = numerics.optimize(model(gram=rows), box, minimize="cost")
    by_equations = numerics.optimize(model(classes=3, means="simplex"), box, minimize="cost")
    assert by_values.digits >= 6
    for name in ("lambda", "mu", "error"):
        assert float(by_values[name]) == pytest.approx(float(by_equations[name]), rel=10.0 ** (1 - by_values.digits))


TRAPS = """
[parameters]
a = "(0, inf)"
b = { domain = "(-inf, inf)", default = "0" }

[outputs]
saddle = "1 + b^4 - b^2/50 + (a - 1)^2"
slanted = "1 + b^4 + log(a)^4 + b*log(a)/50"
weak = "1 + 1e-9*(b - 1/10)^2 + (a - 2)^2"
close = "1 + (b - 1e-8)^2 + (a - 2)^2"
idle = "1 + (a - 2)^2"
pole = "(a - 1)/(a - 3)"
"""


@pytest.mark.parametrize("output", ["saddle", "slanted"])
def test_a_saddle_in_the_middle_of_the_box_is_not_the_best(typed, output):
    best = numerics.optimize(typed(TRAPS), {"a": "1/20..20", "b": "-4..4"}, minimize=output)
    assert abs(float(best["b"])) == pytest.approx({"saddle": 0.1, "slanted": 0.005**0.5}[output], rel=1e-13)


@pytest.mark.parametrize(("output", "expected"), [("weak", 0.1), ("close", 1e-8)])
def test_a_best_value_just_inside_the_box_is_not_moved_to_its_end(typed, output, expected):
    best = numerics.optimize(typed(TRAPS), {"a": "1..4", "b": "0..10"}, minimize=output)
    assert float(best["b"]) == pytest.approx(expected, rel=1e-13) and "at an end" not in best.message


def test_a_parameter_with_no_say_may_stay_at_an_end(typed):
    assert float(numerics.optimize(typed(TRAPS), {"a": "1..4", "b": "0..10"}, minimize="idle")["a"]) == 2


def test_neither_a_pole_nor_the_answer_itself_is_called_another_crossing(typed):
    model = typed(TRAPS)
    assert "or jumps over it" in numerics.solve_for(model, "a", {"pole": 0.2}).message
    beyond = numerics.solve_for(model, "a", {"pole": 1.5})
    assert float(beyond["a"]) == 7 and "also" not in beyond.message


@pytest.mark.parametrize(
    ("claim", "delta", "verdict"),
    [
        ("step(objective) < 1/2", "0.2..0.5", "undecided"),  # it is 1 for every positive lambda
        ("step(1 - m) < 1/2", "2..3", "undecided"),
        ("objective/lambda < 10", "0.2..0.5", "undecided"),  # it tends to q/2
        ("lambda*V < 1", "0.2..0.5", "undecided"),  # it tends to 1 - delta
        ("2*mse < 1", "0.2..0.5", "refuted"),
        ("step(delta - 1)*mse < 1", "2..3", "proved"),
    ],
)
def test_a_claim_at_a_vanishing_penalty_is_not_judged_by_the_limits_of_its_parts(claim, delta, verdict):
    box = {"lambda": "0+", "sigma": 0.5, "delta": delta}
    assert numerics.verify("ridge-regression", claim, box, timeout=20).verdict == verdict


def test_a_jump_beside_a_boundary_has_no_limit_from_its_parts():
    limit = numerics.solve("ridge-regression", {"lambda": "0+", "delta": 2})
    with pytest.raises(numerics.Undecided, match="may jump"):
        limit["step(1 - m) + delta_star"]


@pytest.mark.parametrize(("loss", "penalty"), [("t^2/2", "lambda^2*(w - 1)^2"), ("t^2/(2*lambda)", "(w - 1)^2")])
def test_a_limit_from_a_series_is_not_simulated_by_the_cost_at_zero(loss, penalty):
    """The limit is the exact fit nearest to 1. At 0 the first cost has many best fits, and the second is infinite."""
    data = {"kind": "linear", "noise": "normal(0, 0.5)"}
    model = derive.scalarize(derive.Estimator(loss=loss, penalty=penalty, data=data))
    point = {"delta": 0.5, "lambda": "0+"}
    assert float(numerics.solve(model, point, digits=6)["q"]) == pytest.approx(1.25)
    run = numerics.simulate(model, point, features=20, trials=2, digits=6)
    assert run.status == "undecided"
    assert "simulate a small value" in run.message


def test_a_limit_that_is_not_derived_leaves_a_series_undecided():
    given = {"lambda": "0+", "epsilon": 0.1, "sigma": 0}
    assert numerics.expand("lasso", "selected", "delta=inf", given).status == "undecided"


@pytest.mark.parametrize("output", ["mse", "m"])
def test_what_is_said_of_a_derivative_in_one_phase_names_that_phase(run, output):
    """Below delta = 1, m is delta, and mse is stationary at 3/4."""
    result = run(f"optimize ridge-regression --minimize {output} --exact delta lambda=0+ sigma=1/4")
    assert "for the regular phase alone" in " ".join((result.out + result.err).split())


@pytest.mark.parametrize(
    ("formula", "slope"),
    [("sin(64*pi*delta) + delta", 64 * math.pi + 1), ("max(0, 1 - 1e5*abs(delta - 2))*(delta - 2) + delta", 2)],
)
def test_a_slope_from_values_does_not_step_over_a_wave_or_a_peak(formula, slope):
    table = numerics.sweep("bayes:ridge-regression", {"delta": [2], "sigma": 0.5}, digits=4)
    (found,) = table[f"diff({formula}, delta)"]
    assert math.isnan(found) or float(found) == pytest.approx(slope, rel=1e-3)


def test_not_one_digit_of_a_slope_is_given_at_a_jump():
    table = numerics.sweep("bayes:ridge-regression", {"delta": [2, 1], "sigma": 0.5}, digits=1)
    at, before = table["diff(step(delta - 2), delta)"]
    assert math.isnan(at) and before == 0


def test_a_square_exists_where_its_base_is_zero():
    data = {"kind": "classes", "shares": [0.5, 0.3, 0.2], "means": "simplex"}
    estimator = derive.Estimator(loss="square", penalty="w^2/2", data=data, outputs={"cost": "error + (mu - 1)^2"})
    solution = numerics.solve(derive.scalarize(estimator), {"delta": 2, "mu": 1})
    assert solution.written("cost") == solution.written("error")


def test_a_corner_at_which_the_output_is_flat_is_still_the_best():
    box = {"lambda": "0+", "delta": "0.1..0.9", "sigma": "0..1"}
    best = numerics.optimize("ridge-regression", box, minimize="mse")
    assert [float(best[name]) for name in ("delta", "sigma", "mse")] == pytest.approx([0.9, 0, 0.1])
