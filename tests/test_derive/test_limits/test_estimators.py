"""The derived equations of single estimators, against stored values, textbook formulas and simulation."""

import json
import math

import numpy as np
import pytest
import sympy as sp
from helpers.paths import DATA
from mpmath import mp, mpf

import derive
import numerics

CASES = json.loads((DATA / "estimators.json").read_text())


def load(name):
    return derive.load(DATA / "models" / name if "." in name else name)


def agree(a, b, digits):
    with mp.workdps(digits + 10):
        return abs(mpf(a) - mpf(b)) <= abs(mpf(b)) * mpf(10) ** (1 - digits)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["model"])
def test_the_reference_values_are_matched(case):
    model, digits = load(case["model"]), case["digits"]
    if case["model"] == "logistic-mle":
        solution = numerics.sweep(model, case["parameters"], digits=digits).row(0)
    else:
        solution = numerics.solve(model, case["parameters"], digits=digits + 2, certify=True)
    assert {name for name, value in case["values"].items() if not agree(solution[name], value, digits)} == set()


def test_ridge_regression_is_its_textbook_closed_form():
    """The Marchenko-Pastur Stieltjes transform and its derivative give the bias and the variance."""
    model = derive.load("ridge-regression")
    assert not model.unknowns
    delta, strength, sigma, r = (model.symbols[name] for name in ("delta", "lambda", "sigma", "r"))
    resolvent = (1 - delta - strength + sp.sqrt((1 - delta - strength) ** 2 + 4 * strength)) / (2 * strength)
    squared = -resolvent.diff(strength)
    textbook = r**2 * strength**2 * squared + sigma**2 * (resolvent - strength * squared)
    for values in ((2, 1, 3, 5), (sp.Rational(1, 3), sp.Rational(1, 7), 1, 2)):
        at = dict(zip((delta, strength, sigma, r), values, strict=True))
        assert abs((model.outputs["mse"] - textbook).subs(at).evalf(60, chop=True)) < 1e-50
    assert numerics.solve(model, {"delta": 3, "lambda": 0})["mse"] == 0.5


@pytest.mark.parametrize(
    "point",
    [
        {"delta": 2, "mu": 1, "pi1": "1/2", "sigma": 1, "lambda": "1/10"},
        {"delta": "1/3", "mu": 2, "pi1": "1/5", "sigma": "3/2", "lambda": 300},
        {"delta": 1000, "mu": 1, "pi1": "7/10", "sigma": 1, "lambda": "1/1000000"},
        {"delta": 30, "mu": "1/10", "pi1": "1/10", "sigma": 1, "lambda": 1},
    ],
)
def test_the_hinge_file_is_the_soft_svm(point):
    ours = numerics.solve(load("mixture-hinge.toml"), point, digits=52, certify=True)
    strength, mu, sigma = (sp.Rational(point[name]) for name in ("lambda", "mu", "sigma"))
    theirs = numerics.solve("soft-svm", {**{k: v for k, v in point.items() if k != "lambda"}, "tau": 2 / strength}, 52)
    assert ours.phase == theirs.phase == ("collapsed" if point["delta"] == 30 else "regular")
    with mp.workdps(60):
        q0, tau = theirs["q0"], mpf(2) * strength.q / strength.p
        expected = {
            "q": q0**2,
            "bias": theirs["bias"],
            "error": theirs["error"],
            "objective": theirs["objective"] / tau,
        }
        expected["m"] = theirs["rho"] * q0 * mu.p / mu.q if q0 else 0
        expected["V"] = tau * q0 * sigma.q / sigma.p / theirs["xi"] if q0 else 0
    assert all(agree(ours[name], value, 50) for name, value in expected.items())


def test_a_covariance_moves_the_collapse_as_whitening_does():
    boundary = numerics.solve("svm-collapse", {"mu": "0.2*sqrt(17/8)", "pi1": 0.8})["delta_c"]
    table = numerics.sweep(
        load("mixture-covariance.toml"),
        {"delta": float(boundary) * np.array([0.9999, 1.0001]), "mu": 0.2, "pi1": 0.8, "lambda": 1},
    )
    assert table.phase.tolist() == ["regular", "collapsed"]
    assert 0 < table["q"][0] < 1e-6


def within_sampling_error(simulation, slack=0.04):
    """The slack allows for the bias of a finite size."""
    scale = math.sqrt(simulation["q"].theory)
    return {
        name: estimate
        for name, estimate in simulation.values.items()
        if not abs(estimate.mean - estimate.theory)
        <= 4 * estimate.stderr + slack * max(abs(estimate.theory), scale / 2)
    } == {}


@pytest.mark.parametrize(
    ("estimator", "point"),
    [
        (derive.Estimator("log(cosh(t))", "|w|/2", {"kind": "linear", "noise": "normal(1, 2)"}, True), {"delta": 2}),
        (derive.Estimator("exp(-t)", "w^2/4", {"kind": "teacher", "link": "Phi(u + 1)"}, True), {"delta": 2}),
        (derive.Estimator("|t|", "w^4", {"kind": "linear", "noise": "normal(0, 1)"}), {"delta": 1}),
        (derive.Estimator("piecewise(1 - t, t < 1/2, 1/(4t))", "w^2"), {"delta": 2, "mu": 1}),
        (derive.Estimator("piecewise(0, t >= 1, inf)", "w^2", {"kind": "teacher", "link": "step(u)"}), {"delta": 1}),
        (
            derive.Estimator(
                "t^2", "|w|", {"kind": "linear", "noise": "normal(0, 1)", "signal": "0.5*point(0) + 0.5*normal(1, 1)"},
                constraint="w <= 2",
                outputs={"wrong": "E[step(-w*w0)]", "l1": "E[|w - w0|]", "small": "E[step(1/2 - |t|)]"},
            ),
            {"delta": 1},
        ),
    ],
)  # fmt: skip
@pytest.mark.sweep(one_in=9)
def test_smooth_pieces_constraints_and_own_outputs_agree_with_simulation(estimator, point):
    assert within_sampling_error(numerics.simulate(derive.scalarize(estimator), point, features=80, trials=10))


@pytest.mark.parametrize(
    ("name", "point"),
    [
        ("logistic-mixture", {"delta": 1, "mu": 2, "pi1": 0.7, "lambda": 1e-6}),
        ("exponential-mixture", {"delta": 1000, "mu": 1, "lambda": 1e-6}),
        ("teacher-hinge.toml", {"delta": 1000, "lambda": 1e-6}),
        ("teacher-hinge.toml", {"delta": 0.03, "lambda": 1e-4}),
        ("lasso", {"delta": 1000, "lambda": 1e-6, "epsilon": 0.1, "sigma": 0.01}),
        ("lad", {"delta": "1.000001", "lambda": 0}),
        ("logistic-mixture", {"delta": 3.7001, "mu": 1, "lambda": 0}),
    ],
)
def test_extreme_points_keep_their_digits(name, point):
    proved = numerics.solve(load(name), point, digits=30, certify=True)
    checked, swept = numerics.solve(load(name), point, digits=30), numerics.sweep(load(name), point, digits=12).row(0)
    for output, value in proved.values.items():
        assert agree(checked[output], value, 30)
        assert agree(swept[output], value, 12)


def test_the_general_threshold_is_that_of_the_svm_and_of_the_logistic_mle():
    mixture = derive.load("logistic-mixture").boundaries["delta_star"]
    ours = numerics.solve(mixture, {"delta": 1, "mu": 1.5, "sigma": 2, "pi1": 0.3, "lambda": 0}, 30)["delta_star"]
    assert agree(ours, numerics.solve("svm-threshold", {"mu": 1.5, "sigma": 2, "pi1": 0.3}, 30)["delta_star"], 30)
    teacher, point = derive.load("logistic-mle").boundaries["kappa_star"], {"gamma": 2, "beta0": 1}
    ours = numerics.solve(teacher, {"kappa": 1, **point}, 30)["kappa_star"]
    assert agree(ours, numerics.solve("mle-existence", point, 30)["kappa_star"], 30)


def test_symmetric_data_give_exact_zeros():
    assert numerics.solve("ls-svm", {"delta": 2, "mu": 1, "lambda": 0.3})["bias"] == 0
    at_zero = numerics.solve("logistic-mixture", {"delta": 2, "mu": 0, "lambda": 1}, certify=True)
    assert (at_zero["m"], at_zero["rho"], at_zero["bias"], at_zero["error"]) == (0, 0, 0, 0.5)
    even = derive.Estimator("log(cosh(t))", "w^2", {"kind": "linear", "noise": "point(-1)/2 + point(1)/2"}, True)
    assert numerics.solve(derive.scalarize(even), {"delta": 2})["bias"] == 0
    assert numerics.solve("mle-existence", {"gamma": 0}, certify=True)["t"] == 0


def test_two_dimensional_integrals_give_the_same_digits_with_a_proof():
    point = {"kappa": 0.2, "gamma": "sqrt(5)"}
    for certify in (False, True):
        assert agree(numerics.solve("logistic-mle", point, certify=certify)["alpha"], "1.499350122788", 12)


def test_a_long_curve_has_twelve_digits_without_leaving_floats():
    table = numerics.sweep("logistic-mixture", {"delta": np.linspace(0.25, 10, 60), "mu": 1, "lambda": 0.1}, digits=12)
    assert not table._rows.solutions
    for row in (table.row(0), table.row(31), table.row(59)):
        proved = numerics.solve("logistic-mixture", row.parameters, certify=True)
        assert all(agree(row[name], value, 13) for name, value in proved.values.items())


def test_a_bridge_penalty_agrees_with_simulation():
    model = derive.scalarize(derive.Estimator("t^2/2", "|w|^(3/2)", {"kind": "linear", "noise": "normal(0, 1)"}))
    table = numerics.sweep(model, {"delta": 2}, digits=6).simulate(features=80, trials=10)
    assert within_sampling_error(table.simulations[0])


def test_least_squares_is_solved_outright_for_any_eigenvalues():
    data = {"kind": "linear", "noise": "normal(0, 1)", "covariance": " + ".join(f"point({k})/4" for k in range(1, 5))}
    model = derive.scalarize(derive.Estimator("t^2/2", data=data))
    assert not model.unknowns
    # mean(1/eigenvalue)/(delta - 1)
    assert float(numerics.solve(model, {"delta": 2})["mse"]) == pytest.approx(25 / 48)
