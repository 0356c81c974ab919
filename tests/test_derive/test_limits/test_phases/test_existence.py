"""An estimator with no best fit, or with many, gets no number. Any other is solved and agrees with its finite fits."""

import random

import pytest
from helpers.estimators import NOISY, phase_at, scalarized

import derive
import numerics
from numerics import NoSolution


@pytest.mark.parametrize(
    ("keys", "point", "phase"),
    [
        ({"subject_to": "t == 0", "penalty": "w^2", "data": NOISY}, 1.5, "infeasible"),
        ({"subject_to": "t >= 1", "data": {"kind": "teacher", "link": "Phi(u)"}}, 0.5, "underdetermined"),
        ({"subject_to": "t >= 1", "data": {"kind": "teacher", "link": "Phi(u)"}}, 50, "inseparable"),
        ({"loss": "t^2", "constraint": "|w| <= 1", "data": NOISY | {"signal": "point(1)"}}, 0.1, "underdetermined"),
    ],
)
def test_an_estimator_with_no_solution_names_its_phase(keys, point, phase):
    with pytest.raises(NoSolution) as refusal:
        numerics.solve(scalarized(**keys), {"delta": point})
    assert refusal.value.solution.phase == phase


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.sweep(one_in=9)
def test_a_random_estimator_is_decided_and_agrees_with_its_fit(seed):
    draw = random.Random(seed)
    data = {
        "kind": "linear",
        "signal": draw.choice(["normal(0, 1)", "0.7*point(0) + 0.3*point(1)"]),
        "noise": draw.choice(["normal(0, 0.5)", "point(0)", "0.8*point(0) + 0.2*normal(0, 2)"]),
    }
    estimator = scalarized(
        loss=draw.choice(["t^2/2", "|t|", "max(0.3*t, -0.7*t)"]),
        penalty=draw.choice(["|w|/5", "w^2/5"]),
        constraint=draw.choice([None, "w >= 0"]),
        data=data,
    )
    run = numerics.simulate(estimator, {"delta": draw.choice([0.3, 6])}, features=80, trials=6, digits=6)
    mse = run.values["mse"]
    assert run.status == "solved" and abs(mse.mean - mse.theory) < 4 * mse.stderr + 0.1 * mse.theory + 1e-3


def test_a_closed_form_answers_where_its_threshold_is_not_placed():
    run = numerics.simulate(scalarized(loss="(1 - t)^2/2", constraint="w >= 0"), {"delta": 3, "mu": 1}, 100, 8)
    assert abs(run["q"].mean - run["q"].theory) < 4 * run["q"].stderr


@pytest.mark.parametrize("loss", ["max(0, |t| - 1/2)", "max(0, -t - 1)"])
def test_an_intercept_that_is_free_to_move_is_not_given_a_value(loss):
    data = {"kind": "linear", "noise": "0.7*point(0) + 0.3*point(1/2)", "signal": "point(0)"}
    table = numerics.sweep(scalarized(loss=loss, penalty="|w|", intercept=True, data=data), {"delta": [0.5, 2]})
    assert list(table.phase) == ["underdetermined"] * 2


@pytest.mark.parametrize("noise", ["point(0)", "uniform(-1/4, 1/4)"])
def test_symmetry_does_not_fix_an_intercept_that_is_free(noise):
    data = {"kind": "linear", "noise": noise, "signal": "point(0)"}
    assert phase_at(scalarized(loss="max(0, |t| - 1/2)", penalty="|w|", intercept=True, data=data), delta=2) == (
        "underdetermined"
    )


def test_a_penalty_that_vanishes_on_a_stretch_leaves_many_fits_there():
    fading = scalarized(loss="t^2/2", penalty="max(0, a - 1)*w^2", data=NOISY)
    assert list(numerics.sweep(fading, {"delta": 0.5, "a": [0.5, 2]}).status) == ["no-solution", "solved"]
    assert numerics.boundary(fading, "a", {"delta": 0.5}).status == "undecided"


@pytest.mark.parametrize(
    ("loss", "rest", "values"),
    [
        ("1 - t", {"data": {"kind": "mixture"}, "definitions": {"pi1": "1/2"}}, "mu=1"),
        ("1 - t", {"data": {"kind": "mixture"}}, "mu=1 pi1=0.7"),
        ("-t", {"data": {"kind": "teacher", "link": "Phi(u)"}}, ""),
    ],
)
def test_a_linear_loss_has_no_best_intercept(run_on, loss, rest, values):
    tables = {"estimator": {"loss": loss, "penalty": "w^2/2", "intercept": True}} | rest
    assert run_on(tables, f"solve m.toml delta=2 {values} --certify").status == 1


@pytest.mark.parametrize(
    ("name", "point", "threshold"),
    [
        ("logistic-mixture", {"delta": 3, "mu": 1, "lambda": 0}, "delta_star is 3.70003"),
        ("logistic-mle", {"kappa": 0.21, "gamma": 4.55003}, "kappa_star is 0.2000"),
        ("huber", {"delta": 1, "k": 1, "lambda": 0}, "delta_star is 1"),
        ("elastic-net", {"delta": 0.5, "lambda1": 0, "lambda2": 0, "epsilon": 0.1}, "delta_star is 1"),
    ],
)
def test_an_estimator_that_does_not_exist_gets_no_number(name, point, threshold):
    with pytest.raises(numerics.NoSolution, match=threshold):
        numerics.solve(name, point)
    assert numerics.sweep(name, point).status == "no-solution"


def test_a_degenerate_problem_gets_neither_a_number_nor_a_false_reason():
    model, point = derive.scalarize(derive.Estimator("t^2/2", "w")), {"delta": 0.5, "mu": 1}
    with pytest.raises(numerics.Undecided):
        numerics.solve(model, point, certify=True)
    assert numerics.sweep(model, point).status == "undecided"
