"""A scan works outwards from an easy point, gives up what is slow and does not matter, and says so."""

import math

import pytest

import derive
import numerics
from numerics.evaluators import pointwise
from numerics.search import refinement
from numerics.solvers import float_steps
from numerics.solvers.trail import remembering_roots
from numerics.support.time_limit import OutOfSteps, check_deadline, counting_steps

CLASSES = {"kind": "classes", "classes": 3, "means": "simplex"}


@pytest.fixture
def slow_model(monkeypatch):
    """Makes a model whose `error` is a function of log λ. Also lists the values at which it was finished."""

    def make(height, steps=lambda x: 1):
        finished = []

        def outputs_at(self, values):
            (x,) = (math.log(value) for symbol, value in values.items() if symbol.name == "lambda")
            for _ in range(steps(x)):
                check_deadline()
            finished.append(x)
            return None, dict.fromkeys(self.model.outputs, (height(x), 1e-14))

        monkeypatch.setattr(pointwise.ManyClasses, "outputs_at", outputs_at)
        pointwise._estimate.cache_clear()
        return derive.scalarize(derive.Estimator(loss="softmax", penalty="lambda*w^2/2", data=CLASSES)), finished

    yield make
    pointwise._estimate.cache_clear()


def slow_below(end):
    return lambda x: 5000 if x < end else 1


def crossing(model, target):
    return numerics.solve_for(model, "lambda", {"delta": 2, "mu": 1, "error": target})


def least(model):
    return numerics.optimize(model, {"delta": 2, "mu": 1, "lambda": "1e-6..100"}, minimize="error")


def test_a_plain_crossing_takes_few_points(slow_model):
    model, finished = slow_model(lambda x: 2 + math.tanh(x))
    assert math.log(crossing(model, 2.5)["lambda"]) == pytest.approx(math.atanh(0.5), rel=1e-8)
    assert len(finished) < 20


@pytest.mark.parametrize("centre", [-2.4, -0.5, 0.45, 1.55])
def test_two_crossings_within_one_stride_are_found(slow_model, centre):
    model, _ = slow_model(lambda x: 1 + (x - centre) ** 2)
    found = crossing(model, 1.01)
    assert math.log(found["lambda"]) == pytest.approx(centre - 0.1, rel=1e-8)
    assert "also crosses" in found.message


def test_a_slow_part_below_the_crossing_is_named(slow_model):
    model, finished = slow_model(lambda x: 5 + x, slow_below(-2.5))
    found = crossing(model, 5.5)
    assert math.log(found["lambda"]) == pytest.approx(0.5, rel=1e-8)
    assert min(finished) > -2.5
    assert "lambda below 0.135 was not scanned" in found.message


def test_a_slow_part_is_entered_if_the_output_heads_for_the_target(slow_model):
    model, _ = slow_model(lambda x: 10 - (x - 1) ** 2 / 2, slow_below(-2.5))
    assert math.log(crossing(model, 10 - 3.8**2 / 2)["lambda"]) == pytest.approx(-2.8, rel=1e-8)


def test_an_unreachable_target_names_what_was_left_out(slow_model):
    model, _ = slow_model(lambda x: 2 + math.tanh(x), slow_below(-4))
    with pytest.raises(numerics.Undecided, match=r"no lambda was found .* lambda below \S+ was not scanned"):
        crossing(model, 0.5)


def test_a_slow_end_is_left_out_of_a_tuning_only_away_from_the_best(slow_model):
    model, finished = slow_model(lambda x: math.cosh((x - 0.3) / 3), slow_below(-5))
    best = least(model)
    assert math.log(best["lambda"]) == pytest.approx(0.3, rel=1e-6)
    assert min(finished) > -5 and "was not scanned" in best.message

    model, _ = slow_model(lambda x: math.cosh((x + 9) / 3), slow_below(-5))
    best = least(model)
    assert math.log(best["lambda"]) == pytest.approx(-9, rel=1e-6)
    assert "was not scanned" not in best.message


def test_a_target_just_above_the_least_value_is_met():
    """The best ridge is λ = σ², and the two crossings next to it are far closer than the scan's places."""
    point = {"delta": 2, "sigma": 1.1}
    target = numerics.solve("ridge-regression", {**point, "lambda": 1.2}, 30)["mse"]
    assert float(numerics.solve_for("ridge-regression", "lambda", {**point, "mse": target})["lambda"]) == 1.2


def test_the_lowest_crossing_is_found_on_a_half_line_that_runs_downwards(typed):
    model = typed('[parameters]\na = "(-inf, 0)"\n[outputs]\ny = "(a + 3)^2"\n')
    assert float(numerics.solve_for(model, "a", {"y": 1})["a"]) == -4


@pytest.mark.long
def test_the_signal_of_a_logistic_fit_is_found_from_its_bias():
    found = numerics.solve_for("logistic-mle", "gamma", {"kappa": 0.1, "alpha": 1.2})
    forward = numerics.solve("logistic-mle", {"kappa": 0.1, "gamma": found["gamma"]})
    assert float(forward["alpha"]) == pytest.approx(1.2, rel=1e-14)


def test_a_table_is_tuned_in_floats_to_the_values_of_a_single_tuning():
    point = {"lambda": "0.01..5", "delta": 0.5, "epsilon": 0.1, "sigma": 0.2}
    best = numerics.optimize("lasso", point, 20, minimize="mse")
    (table,) = numerics.tabulate("lasso", point, minimize="mse").tables
    for name, value in best.values.items():
        assert table[name].item() == pytest.approx(float(value), rel=1e-10)


def test_a_root_starts_from_its_neighbours(monkeypatch):
    steps = []
    stepper = float_steps.FloatStepper.__call__
    monkeypatch.setattr(float_steps.FloatStepper, "__call__", lambda *given: steps.append(1) or stepper(*given))

    def solved(strength):
        steps.clear()
        return numerics.sweep("lasso", {"delta": 0.5, "epsilon": 0.1, "lambda": strength})["mse"].item(), len(steps)

    alone, cold = solved(0.3)
    with remembering_roots():
        solved(0.28)
        solved(0.31)
        value, warm = solved(0.3)
    assert value == pytest.approx(alone, rel=1e-12)
    assert warm <= 2 < cold


def test_a_limit_on_steps_ends_with_its_block():
    with pytest.raises(OutOfSteps), counting_steps(2) as steps:
        for _ in range(9):
            check_deadline()
    assert steps.taken == 3
    check_deadline()


WHOLE = """
[estimator]
loss = "t^2/2"
penalty = "n/100*w^2/2"
[data]
kind = "linear"
noise = "normal(0, 1/2)"
[parameters]
n = { domain = "[0, inf)", integer = true }
"""


def test_a_whole_number_in_equations_is_tuned_and_solved_for(typed):
    """The best ridge is the noise's variance, 25/100. A target that float64 cannot tell from a value is still met."""
    model = typed(WHOLE)
    assert numerics.optimize(model, {"n": "0..300", "delta": 2}, minimize="mse")["n"] == 25
    at_seven = numerics.solve(model, {"n": 7, "delta": 2}, 30).written("q")
    for change, expected in (("+1e-15", 7), ("-1e-15", 8)):
        assert numerics.solve_for(model, "n", {"delta": 2, "q": at_seven + change})["n"] == expected


@pytest.mark.long
def test_a_model_with_counts_is_tuned_by_its_equations_as_by_its_values(monkeypatch):
    data = {"kind": "linear", "noise": "poisson(1)"}
    model = derive.scalarize(derive.Estimator(loss="huber(t, 1)", penalty="lambda*w^2", data=data))
    point = {"delta": 3, "lambda": "0.1..10"}
    by_equations = numerics.optimize(model, point, minimize="mse")
    monkeypatch.setattr(refinement, "solve_in_floats", lambda *given: None)
    by_values = numerics.optimize(model, point, minimize="mse")
    assert "outputs' values" in by_values.message and "outputs' values" not in by_equations.message
    assert by_equations.digits >= by_values.digits >= 7
    assert float(by_equations["lambda"]) == pytest.approx(
        float(by_values["lambda"]), rel=10.0 ** (1 - by_values.digits)
    )


def test_a_sharp_peak_gets_a_closer_look_before_it_is_given_up():
    point = {"delta": 11.2, "pi1": 0.335, "lambda": 0.000142}
    best = numerics.optimize("logistic-mixture", {**point, "mu": "0.3..4"}, digits=8, maximize="q")
    assert float(best["mu"]) == pytest.approx(1.7149225, abs=1e-7)
    around = numerics.sweep("logistic-mixture", {**point, "mu": [1.7149, 1.71495]})
    assert (around["q"] < float(best["q"])).all()


def test_a_target_is_met_on_the_narrow_peak_of_a_double_descent():
    point = {"psi2": 2.4, "sigma": 0.5, "lambda": 1e-6}
    found = float(numerics.solve_for("random-features", "psi1", {**point, "excess": 20})["psi1"])
    assert 2.3 < found < 2.4
    assert float(numerics.solve("random-features", {**point, "psi1": found})["excess"]) == pytest.approx(20, rel=1e-9)


def test_a_crossing_on_a_narrow_peak_comes_before_a_plain_one_above_it(typed):
    model = typed('[outputs]\ny = "x + 1/sqrt((x - 2.4)^2 + 1e-12)"\n[parameters]\nx = "(0, inf)"')
    # Left of the peak, (1000 - x)·(2.4 - x) is nearly 1.
    lower_root = (1002.4 - math.sqrt(997.6**2 + 4)) / 2
    assert float(numerics.solve_for(model, "x", {"y": 1000})["x"]) == pytest.approx(lower_root, abs=1e-8)
