"""Spectra, random features, heavy tails, responses, class losses and norms, against known values and finite fits."""

import math
import runpy

import numpy as np
import pytest
from helpers.estimators import HINGE, scalarized, solved_values
from helpers.wider_models import (
    LASSO,
    LOGISTIC,
    MODELS,
    RIDGE,
    SPARSE,
    estimator,
    features,
    linear,
    mixture,
    point_for,
    response,
)
from scipy import linalg

import derive
import numerics
from derive import InputError

BLOCKS = [
    {"share": "0.1", "covariance": "point(4)", "signal": "normal(0, 1)"},
    {"share": "0.1", "covariance": "point(0.5)", "signal": "normal(0, sqrt(2))"},
    {"share": "0.8", "covariance": "point(1)", "signal": "point(0)"},
]
SPREAD = {"kind": "teacher", "link": "sigmoid(u)", "signal": "normal(0, 2)", "covariance": "marchenko_pastur(0.5)"}
ERF = {"kind": "teacher", "link": "step(u)", "features": features("erf(u)", 0.5)}
RELU = linear(noise="normal(1, 0.5)", features=features("max(0, u)", 2))
COUNTS = response("poisson(exp(u + 0.5))", signal="normal(0, sqrt(0.5))")
RARE = {"class1": "(0.9084/0.0916)*log(1 + exp(-t))", "class0": "log(1 + exp(-t))"}
OUTLIERS = response("0.6*normal(0.2*u, sqrt(0.5)) + 0.4*normal(u, 1)")
ROOT_LASSO = ("t^2", "|w|", linear(noise="normal(0, 0.2)", signal="0.9*point(0) + 0.1*normal(0, 1)"), False, "sqrt(L)")
# From a separate float64 solver, but for the last two: from the R package imbsize, and mvilucchio/linear-regression.
KNOWN = [
    (("t^2/2", RIDGE, linear(covariance="ar1(0.6)"), False), "delta=0.8", "excess", 0.3600544536),
    (
        ("t^2/2", LASSO, linear(noise="normal(0, 0.2)", unobserved="0.1", blocks=BLOCKS), False),
        "delta=0.7",
        "mse",
        0.1400193254,
    ),
    ((LOGISTIC, "w^2/10", SPREAD, False), "delta=2", "error", 0.3108052507),
    ((HINGE, RIDGE, ERF, True), "delta=3", "error", 0.3593939229),
    (("t^2/2", "w^2/20", RELU, True), "delta=1.5", "excess", 0.4601956109),
    (("huber(t, 1)", RIDGE, linear(noise="cauchy(0, 1)"), False), "delta=3", "mse", 0.811500091),
    (("|t|", RIDGE, linear(noise="laplace(0, 1)"), False), "delta=2", "mse", 0.7014153968),
    ((MODELS["costs"][0], "w^2/2", mixture(), True), "delta=2 mu=1.2 pi1=0.8", "error0", 0.3321214085),
    (("(y - score)^2/2", RIDGE, response("normal(max(0, u), 0.3)"), True), "delta=2", "rho", 0.8055499156),
    (("exp(score) - y*score", "w^2/2", COUNTS, True), "delta=2", "q", 0.4279756263),
    (("softplus(0.5*norm(w) - t)", "w^2/20", mixture(), False), "delta=2 mu=1.5", "error", 0.1014734033),
    (ROOT_LASSO, "delta=2", "mse", 0.007153990742),
    (
        (RARE, "0", mixture(), True),
        "delta=9545.839079792953/71 mu=0.87789629505122859/sqrt(2) pi1=0.0916",
        "m",
        0.79070198,
    ),
    (("huber(y - score, 1)", "w^2/2000", OUTLIERS, False), "delta=840.6652885618316", "q", 0.222439986772525),
]


@pytest.mark.parametrize(("parts", "point", "output", "value"), KNOWN, ids=range(len(KNOWN)))
def test_each_kind_has_its_known_value(parts, point, output, value):
    solution = numerics.solve(estimator(*parts), dict(pair.split("=") for pair in point.split()))
    assert float(solution[output]) == pytest.approx(value, rel=3e-9)


def agrees_with_fits(model, trials=6):
    found = numerics.simulate(model, point_for(model), features=100, trials=trials)
    assert found.fitted == trials
    for name, estimate in found.values.items():
        allowed = 5 * estimate.stderr + 0.03 * abs(estimate.theory) + 0.003
        assert estimate.theory == math.inf or abs(estimate.mean - estimate.theory) < allowed, name


SLOW_FITS = ("adversarial hinge", "adversarial squares", "square of a sum")


@pytest.mark.parametrize("name", [name for name in MODELS if name not in SLOW_FITS])
@pytest.mark.sweep(one_in=9)
def test_each_kind_agrees_with_finite_fits(name):
    agrees_with_fits(estimator(*MODELS[name]))


@pytest.mark.parametrize("name", SLOW_FITS[::2])
def test_a_kinked_loss_is_fitted_with_its_norm_or_outer_function(name):
    model = estimator(*MODELS[name])
    found = numerics.simulate(model, point_for(model), features=40, trials=4)["q"]
    assert abs(found.mean - found.theory) < 5 * found.stderr + 0.05 * found.theory


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.sweep(one_in=9)
def test_a_random_combination_agrees_with_finite_fits(seed):
    def one(*choices):
        return choices[generator.integers(len(choices))]

    generator = np.random.default_rng(seed)
    penalty = one(RIDGE, RIDGE, LASSO + " + w^2/10")
    diagonal = [{"covariance": "uniform(0.5, 2)"}, {"covariance": [1, 3], "signal": "normal(0, 1/Lambda)"}, {}]
    rotated = [{"covariance": "ar1(-0.5)"}, {"covariance": "marchenko_pastur(0.4)"}] * (penalty == RIDGE)
    keys = one(*diagonal, *rotated, {"signal": SPARSE})
    if seed % 2:
        loss = one("t^2/2", "huber(t, 0.7)", "max(t, -t/3)")
        noise = one("laplace(0.2, 0.5)", "uniform(-1, 1)", "student(6, 0, 1)")
        data = one(linear(noise=noise, unobserved="0.2", **keys), response("normal(u + |u|/2, 0.5)", **keys))
    else:
        loss = one(HINGE, LOGISTIC, {"class1": f"{HINGE}^2", "class0": f"2*{LOGISTIC}"})
        data = one(mixture(**keys), {"kind": "teacher", "link": "step(u + 0.3)", "unobserved": "0.2", **keys})
    agrees_with_fits(estimator(loss, penalty, data, one(False, True)))


@pytest.mark.parametrize("name", ["ar1", "cauchy outliers", "laplace", "class variances", "costs", "square-root lasso"])
def test_each_kind_is_certified_exported_expanded_and_stated(name, tmp_path):
    model = estimator(*MODELS[name])
    point, output = point_for(model), "error" if "error" in model.outputs else "excess"
    value = float(numerics.solve(model, point, certify=True)[output])
    numerics.export(model, tmp_path / "solver.py")
    assert runpy.run_path(str(tmp_path / "solver.py"))["solve"](**point)[output] == pytest.approx(value, rel=1e-8)
    assert "(1)" in numerics.show(model, theorem=True)
    if output == "excess":
        first = numerics.expand(model, output, "delta=inf", terms=1).terms[0]
        far = numerics.solve(model, {"delta": 10**10})[output]
        assert float(first.value) * 1e10 ** float(first.power) == pytest.approx(float(far), rel=1e-3)


def test_a_matrix_of_ones_own_gives_the_risk_of_its_traces():
    matrix, truth = linalg.toeplitz(0.6 ** np.arange(30)), np.linspace(-1, 2, 30)
    model = estimator("t^2/2", "w^2/2", linear(blocks=numerics.joint_law(matrix, truth)), False)
    found = numerics.solve(model, {"delta": 1.5})
    inverse = np.linalg.inv(matrix + (z := 1 / float(found["V_hat"])) * np.eye(30))
    share = np.trace(matrix @ inverse @ matrix @ inverse) / 30 / 1.5
    risk = (z * z * truth @ inverse @ matrix @ inverse @ truth / 30 + share / 4) / (1 - share)
    assert (1.5 - np.trace(matrix @ inverse) / 30, float(found["excess"])) == pytest.approx((1 / z, risk), rel=1e-12)


@pytest.mark.parametrize(
    ("parts", "hint"),
    [
        (("t^2/2", LASSO, linear(covariance="ar1(0.5)"), False), "only a ridge penalty"),
        (("t^2/2", LASSO, linear(features=features("u^3", 1)), False), "only a ridge penalty"),
        (("t^2/2", "0", linear(covariance="marchenko_pastur(2)"), False), "eigenvalues may be 0"),
        (("t^2/2", RIDGE, linear(covariance="ar1(0.5)", signal="point(1)"), False), "one eigenvector"),
        (("t^2/2", RIDGE, linear(noise="cauchy(0, 1)"), False), "cannot bear the noise's tails"),
        (("t^2/2", RIDGE, linear(noise="student(nu, 0, 1)"), False), "cannot bear the noise's tails"),
        (("|t|", RIDGE, linear(signal="cauchy(0, 1)"), False), "finite variance"),
        (("t^2/2", RIDGE, linear(covariance={"class1": 1, "class0": 2}), False), "needs a mixture"),
        ((HINGE, RIDGE, mixture(covariance={"class1": "uniform(1, 2)", "class0": [1, 2]}), False), "matched up"),
        ((HINGE, RIDGE, mixture(features=features("u", 1)), False), "unknown key"),
        ((LOGISTIC, RIDGE, response("bernoulli(sigmoid(u))"), False), "margin or a residual"),
        (("softplus(-norm(w) - t)", RIDGE, mixture(), False), "rise with norm"),
        (("|t|", RIDGE, linear(), False, "sqrt(L)"), "not shown to be convex"),
        (("t^2", RIDGE, linear(blocks=[{"share": 0.5}]), False), "sum to 1/2"),
    ],
)
def test_what_the_mathematics_does_not_allow_is_refused_with_the_reason(parts, hint):
    with pytest.raises(InputError, match=hint):
        estimator(*parts)


def test_quoted_lists_go_side_by_side_in_their_order():
    def error(first, second):
        data = {"kind": "mixture", "covariance": {"class1": first, "class0": second}}
        model = derive.scalarize(derive.Estimator(loss=HINGE, penalty="w^2", data=data))
        return numerics.solve(model, {"delta": 2, "mu": 1}, 8)["error"]

    assert error("[0.2, 3]", "[4, 0.5]") == error([0.2, 3], [4, 0.5]) != error([0.2, 3], [0.5, 4])


@pytest.mark.parametrize("signal", ["laplace(0, 1)", "uniform(-1, 2)"])
def test_a_covariance_for_each_class_takes_any_signal(signal):
    """A ridge penalty sees only the signal's norm."""

    def solved(law):
        data = {"kind": "mixture", "covariance": {"class1": "point(3)", "class0": "point(1)"}, "signal": law}
        return solved_values(
            scalarized(loss="(1 - t)^2/2", penalty="w^2/2", data=data), {"delta": 2, "mu": 1}, ["error", "m"]
        )

    assert solved(signal) == pytest.approx(solved("normal(0, 1)"), rel=1e-8)
