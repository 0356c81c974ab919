"""Several parameters are solved for, or tuned, at once."""

import math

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


def test_a_parameter_that_the_output_ignores_may_stay_at_an_end(typed):
    assert float(numerics.optimize(typed(TRAPS), {"a": "1..4", "b": "0..10"}, minimize="idle")["a"]) == 2


def test_neither_a_pole_nor_the_answer_itself_is_called_another_crossing(typed):
    model = typed(TRAPS)
    assert "or jumps over it" in numerics.solve_for(model, "a", {"pole": 0.2}).message
    beyond = numerics.solve_for(model, "a", {"pole": 1.5})
    assert float(beyond["a"]) == 7 and "also" not in beyond.message
