"""Finite SVM fits by outside solvers agree with the limit, and disagree with a wrong formula."""

from dataclasses import replace

import numpy as np
import pytest

import derive
import numerics
from derive import InputError, Phi
from numerics.simulation.svm_fit import LabelledSample, fit_svm, separating_norm, zero_weights_are_optimal

POINT = {"delta": 2, "mu": 1.5, "sigma": 1.2, "pi1": 0.7}


def draw(generator, labels, dimension, mu, sigma):
    features = sigma * generator.standard_normal((len(labels), dimension))
    features[:, 0] += mu * labels
    return LabelledSample(features, labels)


def deviations(estimate):
    return abs(estimate.mean - float(estimate.theory)) / estimate.stderr


@pytest.mark.parametrize(
    ("model", "point", "features"),
    [
        ("soft-svm", {**POINT, "tau": 3}, 200),
        ("soft-svm", {**POINT, "tau": 0.01}, 200),
        ("hard-svm", POINT, 100),
        ("svm-threshold", {"mu": 1, "pi1": 0.8}, 40),
        ("svm-collapse", {"mu": 0.3, "pi1": 0.2}, 40),
    ],
)
def test_real_fits_agree_with_the_limit(model, point, features):
    simulation = numerics.simulate(model, point, features, trials=20, seed=1)
    assert simulation.status == "solved" and simulation.fitted == 20
    for name, estimate in simulation.values.items():
        assert abs(estimate.mean - float(estimate.theory)) <= 4 * estimate.stderr + 1e-12, name


def test_simulation_disagrees_with_wrong_formulas():
    model = derive.load("soft-svm")
    rho, mu, sigma, tau = (model.symbols[name] for name in ("rho", "mu", "sigma", "tau"))
    without_bias = replace(model, outputs={**model.outputs, "error0": Phi(-rho * mu / sigma)})
    misscaled = replace(model, equations={n: e.xreplace({tau: 2 * tau}) for n, e in model.equations.items()})
    assert deviations(numerics.simulate(without_bias, {**POINT, "tau": 3})["error0"]) > 8
    assert deviations(numerics.simulate(misscaled, {**POINT, "tau": 3})["q0"]) > 8


def test_the_error_formula_is_a_fitted_classifiers_test_error():
    generator = np.random.default_rng(0)
    fit = fit_svm(draw(generator, np.repeat([1.0, -1.0], [30, 10]), 10, 1.5, 1.2), 0.3)
    fresh = draw(generator, np.repeat([1.0, -1.0], [300_000, 100_000]), 10, 1.5, 1.2)
    counted = np.mean(fresh.labels * (fresh.features @ fit.weights + fit.bias) < 0)
    norm = np.linalg.norm(fit.weights)
    formula = numerics.lambdify(derive.load("soft-svm").outputs["error"], "q0 rho bias mu sigma pi1")
    assert formula(norm, fit.weights[0] / norm, fit.bias, 1.5, 1.2, 0.75) == pytest.approx(counted, abs=0.002)


def test_the_intercept_is_not_penalised():
    fit = fit_svm(LabelledSample(np.array([[9.0], [11.0]]), np.array([-1.0, 1.0])), np.inf)
    assert (fit.weights[0], fit.bias) == pytest.approx((1, -10), rel=1e-5)


def test_the_phases_of_small_cases():
    line = np.array([[0.0], [1.0], [2.0]])
    assert separating_norm(LabelledSample(line, np.array([1.0, -1.0, 1.0]))) is None
    assert zero_weights_are_optimal(LabelledSample(line, np.array([1.0, -1.0, 1.0])))
    assert not zero_weights_are_optimal(LabelledSample(line, np.array([1.0, 1.0, -1.0])))


def test_collapsed_weights_are_zero_in_real_fits():
    simulation = numerics.simulate("soft-svm", {"delta": 20, "mu": 0.5, "pi1": 0.9, "tau": 1}, 40, 3)
    assert simulation["q0"].mean < 1e-5 and simulation["bias"].mean == pytest.approx(1, abs=1e-5)
    assert simulation.shares == {"collapsed": 1}
    assert simulation.to_dict()["values"]["rho"] == {"theory": None, "mean": None, "stderr": None}


def test_small_weights_are_not_taken_for_collapsed_ones():
    simulation = numerics.simulate("soft-svm", {"delta": 2, "mu": 1, "pi1": 0.7, "tau": 1e-4}, 40, 3)
    assert simulation["q0"].mean < 1e-3 and simulation.shares == {"collapsed": 0}


@pytest.mark.parametrize("cost", [0.01, 1.0, np.inf])
def test_both_solvers_give_the_same_svm(monkeypatch, cost):
    sample = draw(np.random.default_rng(2), np.repeat([1.0, -1.0], [40, 20]), 30, 1.5, 1.2)
    by_libsvm = fit_svm(sample, cost)
    monkeypatch.setattr("numerics.simulation.svm_fit._GAP_TOLERANCE", 0)
    other = fit_svm(sample, cost)
    assert by_libsvm.by_libsvm and not other.by_libsvm
    assert other.support == by_libsvm.support
    assert [*other.weights, other.bias] == pytest.approx([*by_libsvm.weights, by_libsvm.bias], abs=1e-4)


def test_inseparable_trials_are_counted_not_hidden():
    beyond = numerics.simulate("hard-svm", {"delta": 6, "mu": 1}, 40, 5)
    assert (beyond.status, beyond.fitted, beyond.values) == ("no-solution", 0, {})
    near = numerics.simulate("hard-svm", {"delta": 3.6, "mu": 1}, 30, 20)
    assert 1 < near.fitted < 20 and f"only {near.fitted} of 20" in near.message


def test_the_seed_decides_the_data():
    first, again, other = (numerics.simulate("hard-svm", POINT, 20, 3, seed).to_json() for seed in (5, 5, 6))
    assert first == again != other


@pytest.mark.parametrize(
    ("model", "point", "hint"),
    [
        ("hard-svm", {"delta": 0.001, "mu": 1}, "no samples"),
        ("svm-threshold", {"mu": 6}, "exceed"),
        ("bayes-error", {"mu": 1}, "no finite problem"),
    ],
)
def test_impossible_simulations_are_refused_at_once(model, point, hint):
    with pytest.raises(InputError, match=hint):
        numerics.simulate(model, point)


def test_fits_near_the_threshold_are_finished_and_it_is_said():
    simulation = numerics.simulate("hard-svm", {"delta": 3.5, "mu": 1}, 60)
    assert "interior-point" in simulation.message and deviations(simulation["error"]) < 4


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_a_fit_does_not_depend_on_the_units_of_the_data(unit):
    def objective(unit):
        point = {"delta": 2, "sigma": unit, "r": unit, "outlier": unit, "lambda": 1 / unit}
        return numerics.simulate("lad", point, features=30, trials=2)["objective"].mean / unit

    assert objective(unit) == pytest.approx(objective(1), rel=1e-5)


@pytest.mark.parametrize(
    ("status", "message"),
    [("user_limit", "stopped short"), ("infeasible_inaccurate", "only 0 of 2"), ("unbounded", "only 0 of 2")],
)
def test_each_status_of_cvxpy_is_read_for_what_it_is(monkeypatch, status, message):
    monkeypatch.setattr("cvxpy.Problem.status", status)
    monkeypatch.setattr("numerics.simulation.interior_point.accepts", lambda problem: False)
    simulation = numerics.simulate("lad", {"delta": 2, "lambda": 1}, features=10, trials=2)
    assert simulation.status == "undecided"
    assert message in simulation.message
