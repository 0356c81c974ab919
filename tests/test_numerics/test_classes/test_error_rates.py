"""K classes, against the binary models, finite fits and each other's quadratures."""

import runpy

import numpy as np
import pytest
from helpers.estimators import GRAM
from mpmath import mpf
from scipy import stats

import derive
import numerics
from derive.formulas.printing import to_latex
from numerics.classes.orthants import log_class_errors


def classes(loss, intercept=True, **data):
    return derive.scalarize(derive.Estimator(loss, "lambda*w^2/2", {"kind": "classes", **data}, intercept))


def values(model, digits=10, ridge=1, **point):
    return {name: float(x) for name, x in numerics.solve(model, {"lambda": ridge, **point}, digits).values.items()}


def test_error_rates_have_their_known_values():
    """From a separate float64 solver, confirmed by simulation."""
    assert values(classes("square", classes=10, means="orthogonal"), delta=3, mu=3)["error"] == pytest.approx(
        0.2283427526
    )
    assert values(classes("softmax", classes=3, means="simplex"), delta=2, mu="sqrt(2)")["error"] == pytest.approx(
        0.2635638
    )
    assert values(classes("square", **GRAM), ridge=0.5, delta=2, sigma=0.8)["error"] == pytest.approx(0.2208876961)


@pytest.mark.parametrize("shares", [["1/2", "1/2"], [0.3, 0.7]])
@pytest.mark.parametrize(("loss", "binary"), [("square", "(1 - t)^2/4"), ("softmax", "softplus(-t)")])
def test_two_classes_are_the_binary_model(loss, binary, shares):
    """The binary weights are the difference of the two columns, so their penalty is half as large."""
    point = {"delta": 1.7, "mu": 1.2, "sigma": 0.9}
    found = values(classes(loss, means="simplex", shares=shares), ridge=0.6, **point)
    model = derive.scalarize(derive.Estimator(binary, "0.15*w^2", intercept=True))
    expected = numerics.solve(model, {**point, "pi1": shares[1]})
    for name in {"error", "error0", "error1"} & found.keys():
        assert found[name] == pytest.approx(float(expected[name]), rel=2e-9)


@pytest.mark.parametrize("loss", ["square", "softmax"])
@pytest.mark.parametrize(("count", "delta", "ridge"), [(3, 20, 0.02), (3, 0.3, 30), (4, 2, 1)])
def test_classes_that_are_alike_agree_with_their_gram_matrix(loss, count, delta, ridge):
    alike = values(classes(loss, classes=count, means="orthogonal"), ridge=ridge, delta=delta, mu=2)
    general = values(classes(loss, gram=4 * np.eye(count, dtype=int)), ridge=ridge, delta=delta)
    assert alike == pytest.approx({name: general[name] for name in alike}, rel=2e-9)


@pytest.mark.parametrize("loss", ["square", "softmax"])
@pytest.mark.parametrize(
    ("data", "intercept", "point"),
    [({"classes": 10, "means": "simplex"}, True, {"mu": 3}), (GRAM, True, {}), (GRAM, False, {"sigma": 1.3})],
)
def test_the_limit_agrees_with_finite_fits(loss, data, intercept, point):
    run = numerics.simulate(classes(loss, intercept, **data), {"delta": 3, "lambda": 0.5, **point}, 150, 8, digits=6)
    assert {"error", "m", "q"} <= run.values.keys()
    for name, estimate in run.values.items():
        assert abs(estimate.mean - estimate.theory) < 4 * estimate.stderr + 0.02 * estimate.theory, name


def test_matrices_keep_their_order_in_latex():
    cost = classes("square", **GRAM).step("problem").formulas[0]
    assert r"W^{\top} x_{i}" in to_latex(cost)


def test_orthant_chances_against_scipy():
    generator = np.random.default_rng(0)
    for count in (2, 3, 5, 6):
        factor, means = (
            generator.standard_normal((count, 2 * count)),
            3 * np.eye(count) + generator.random((count, count)),
        )
        gaps = np.eye(count)[1:] - np.eye(count)[0]
        inside = stats.multivariate_normal(cov=gaps @ factor @ factor.T @ gaps.T, seed=0).cdf(-gaps @ means[:, 0])
        assert np.exp(log_class_errors(means, factor @ factor.T, 20)[0]) == pytest.approx(1 - inside, abs=5e-5)


def test_the_number_of_classes_may_be_a_parameter():
    data = {"kind": "classes", "classes": "K", "means": "orthogonal"}
    declared = {"K": {"domain": "[2, inf)", "integer": True}}
    for loss in ("square", "softmax"):
        model = derive.scalarize(derive.Estimator(loss, "w^2/2", data, parameters=declared))
        errors = numerics.sweep(model, {"K": [2, 10, 300], "delta": 30, "mu": 3}, 6)["error"].astype(float)
        assert errors[1] == pytest.approx(
            values(classes(loss, classes=10, means="orthogonal"), delta=30, mu=3)["error"], rel=1e-5
        )
        assert errors[0] < errors[1] < errors[2]


def test_least_squares_on_alike_classes_is_certified_and_exported(tmp_path):
    model = classes("square", classes=10, means="orthogonal")
    proved = numerics.solve(model, {"delta": 3, "mu": 3, "lambda": 1}, 30, certify=True)
    exported = runpy.run_path(numerics.export(model, tmp_path / "ten.py"))["solve"](delta=3, mu=3, lambda_=1)
    assert exported["error"] == pytest.approx(float(proved["error"]), rel=1e-9)


def test_the_penalty_is_tuned_from_values():
    model = classes("square", **GRAM)
    best = numerics.optimize(model, {"delta": 3, "lambda": "0.01..10"}, 6, minimize="error")
    nearby = numerics.sweep(model, {"delta": 3, "lambda": float(best["lambda"]) * np.array([0.999, 1, 1.001])})["error"]
    assert nearby.argmin() == 1 and float(best["error"]) == pytest.approx(nearby[1], rel=1e-5)


def test_a_class_that_always_wins_keeps_the_digits_of_its_error():
    """Two classes have the binary model's closed form, which is evaluated on balls."""
    point = {"delta": 2, "mu": 1}
    found = numerics.solve(classes("square", means="simplex", shares=[0.3, 0.7]), {**point, "lambda": 400}, 7)
    binary = derive.scalarize(derive.Estimator("(1 - t)^2/4", "100*w^2", intercept=True))
    expected = numerics.solve(binary, {**point, "pi1": 0.7})["error1"]
    assert expected < mpf("1e-400") and float(found["error1"] / expected) == pytest.approx(1, abs=1e-6)


def test_the_prox_is_found_where_plain_newton_steps_would_bounce():
    model = classes("softmax", means="simplex", shares=[0.6, 0.3, 0.1])
    assert numerics.sweep(model, {"delta": 2, "mu": 1, "lambda": [0.05, 100]}, 6).status.tolist() == ["solved"] * 2


def test_digits_stop_where_the_integrals_do():
    model, point = classes("softmax", classes=3, means="simplex"), {"delta": 2, "mu": 1, "lambda": 1}
    assert numerics.solve(model, point).digits == 10
    for more, remedy in (({"digits": 15}, "float64; ask for at most"), ({"certify": True}, "leave out --certify")):
        with pytest.raises(numerics.Undecided, match=remedy):
            numerics.solve(model, point, **more)
    assert numerics.sweep(model, point, 15).status == "undecided"


@pytest.mark.parametrize(
    ("loss", "data", "says"),
    [
        ("hinge", {"classes": 3, "means": "simplex"}, "square"),
        ("square", {"classes": 3}, "gram"),
        ("square", {"classes": 1, "means": "simplex"}, "from 2 on"),
        ("square", {"shares": [0.5, 0.3, 0.3], "means": "simplex"}, "sum to"),
        ("square", {"gram": [[1, 2], [2, 1]]}, "semidefinite"),
        ("square", {"gram": [[1, 0], [0.5, 1]]}, "symmetric"),
        ("square", {**GRAM, "classes": 4}, "agree"),
        ("softmax", {"shares": [0.3, 0.2, 0.2, 0.2, 0.1], "means": "simplex"}, "up to 4 classes"),
    ],
)
def test_a_mistake_in_the_loss_or_the_data_is_named(loss, data, says):
    with pytest.raises(derive.InputError, match=says):
        classes(loss, **data)
