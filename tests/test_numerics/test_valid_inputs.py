"""Estimators in spellings that are far from the usual ones, each against another spelling or a known value."""

import math
import re

import cvxpy as cp
import numpy as np
import pytest

import derive
import numerics

LINEAR = {"kind": "linear", "noise": "normal(0, 0.5)"}
TWO_EIGENVALUES = "0.5*point(0.2) + 0.5*point(1.8)"
LINE = "(-inf, inf)"


def model(**entries):
    return derive.scalarize(derive.Estimator(**entries))


def values(estimator, point, names):
    solution = numerics.solve(estimator, point, digits=10)
    return [float(solution[name]) for name in names]


def by_class(first, second, **entries):
    defaults = {"penalty": "w^2/2", "intercept": True}
    return model(subject_to={"class1": first, "class0": second}, **defaults | entries)


@pytest.mark.parametrize(("margin", "delta", "mu", "pi1"), [(4, 0.5, 2, 0.1), (0.02, 2, 1, 0.7), (300, 0.1, 0.3, 0.5)])
def test_a_margin_for_each_class_is_the_hard_svm_scaled_and_shifted(margin, delta, mu, pi1):
    point = {"delta": delta, "mu": mu, "pi1": pi1}
    norm, bias = values(derive.load("hard-svm"), point, ["q0", "bias"])
    scale = (margin + 1) / 2
    found = values(by_class("t >= D", "t >= 1"), {**point, "D": margin}, ["q", "bias"])
    assert found == pytest.approx([(scale * norm) ** 2, scale * bias + (margin - 1) / 2], rel=1e-7)


def test_a_margin_for_each_class_ends_at_the_separability_threshold():
    point = {"mu": 1, "pi1": 0.3}
    (threshold,) = values(derive.load("svm-threshold"), point, ["delta_star"])
    table = numerics.sweep(by_class("t >= D", "t >= 1"), {**point, "D": 4, "delta": threshold * np.array([0.99, 1.01])})
    assert list(table.phase) == ["separable", "inseparable"]


def finite_fit(first, second, delta, seed, features=100):
    """The q of the least norm under a constraint for each class, at mu = 1 and pi1 = 0.4; None if there is no fit."""
    ones = round(0.4 * delta * features)
    labels = np.where(np.arange(round(delta * features)) < ones, 1.0, -1.0)
    samples = labels[:, None] / math.sqrt(features) + np.random.default_rng(seed).normal(size=(len(labels), features))
    weights = cp.Variable(features)
    margins = cp.multiply(labels, samples @ weights / math.sqrt(features) + cp.Variable())
    problem = cp.Problem(cp.Minimize(cp.sum_squares(weights)), [*first(margins[:ones]), *second(margins[ones:])])
    problem.solve(solver=cp.CLARABEL)
    return None if problem.status == cp.INFEASIBLE else problem.value / features


@pytest.mark.sweep(one_in=3)
@pytest.mark.parametrize(
    ("texts", "constraints", "feasible", "infeasible"),
    [
        (("1 <= t <= 3", "t >= 0"), (lambda t: [t >= 1, t <= 3], lambda t: [t >= 0]), 1, 3),
        (("t == 2", "t == 1"), (lambda t: [t == 2], lambda t: [t == 1]), 0.6, 1.3),
        (("score == 2", "score <= -1"), (lambda t: [t == 2], lambda t: [t >= 1]), 0.8, 3),
    ],
)
def test_a_constraint_for_each_class_agrees_with_finite_fits(texts, constraints, feasible, infeasible):
    estimator = by_class(*texts)
    point = {"mu": 1, "pi1": 0.4}
    fitted = np.mean([finite_fit(*constraints, feasible, seed) for seed in range(6)])
    assert values(estimator, {**point, "delta": feasible}, ["q"]) == pytest.approx([fitted], rel=0.15)
    assert finite_fit(*constraints, infeasible, seed=0) is None
    with pytest.raises(numerics.NoSolution, match="no fit meets the constraints"):
        numerics.solve(estimator, {**point, "delta": infeasible})


def test_beside_a_loss_one_class_may_go_without_a_constraint():
    shared = {"penalty": "w^2/2", "intercept": True}
    constrained = model(loss="max(0, 1 - t)", subject_to={"class0": "t >= 1"}, **shared)
    as_losses = model(loss={"class1": "max(0, 1 - t)", "class0": "piecewise(0, t >= 1, inf)"}, **shared)
    point = {"delta": 1, "mu": 1}
    assert values(constrained, point, ["m", "bias"]) == pytest.approx(values(as_losses, point, ["m", "bias"]))
    assert numerics.solve(constrained, {"delta": 8, "mu": 0.3, "pi1": 0.3}).phase == "collapsed"


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"subject_to": {"class1": "t >= 1"}}, "subject_to.class0 is missing"),
        ({"subject_to": {"class1": "t", "class0": "t >= 1"}}, "subject_to.class1: it keeps each sample's t"),
        ({"subject_to": {"class1": "t >= 1", "class0": "t >= 1"}, "data": LINEAR}, "only a mixture and a teacher"),
    ],
)
def test_a_mistake_in_a_constraint_for_each_class_is_named(entries, message):
    with pytest.raises(derive.InputError, match=message):
        model(penalty="w^2", **entries)


@pytest.mark.parametrize(
    "loss",
    [
        "-log((1 + erf(t))/2)",
        "-log(erfc(-t)/2)",
        "-log(1 - erfc(t)/2)",
        "-log(0.5 - 0.5*erf(-y*score))",
        "-log(1 - Phi(-sqrt(2)*t))",
        pytest.param("log(2) - log(1 + erf(t))", marks=pytest.mark.long),
    ],
)
def test_the_probit_loss_in_any_spelling(loss):
    """The values are those of -log(Phi(sqrt(2)*t))."""
    found = values(model(loss=loss, penalty="w^2"), {"delta": 2, "mu": 1}, ["m", "error"])
    assert found == pytest.approx([0.3561189719, 0.2174188158], rel=1e-9)


def test_the_logistic_loss_through_tanh():
    point = {"delta": 2, "mu": 1}
    expected = values(model(loss="log(1 + exp(-2*t))", penalty="w^2"), point, ["m"])
    assert values(model(loss="-log((1 + tanh(t))/2)", penalty="w^2"), point, ["m"]) == pytest.approx(expected, rel=1e-9)


def test_a_link_in_erf_is_the_probit_link():
    links = ("Phi(u)", "(1 + erf(u/sqrt(2)))/2", "erfc(-u/sqrt(2))/2")
    first, *others = (model(loss="(1 - t)^2", penalty="w^2", data={"kind": "teacher", "link": link}) for link in links)
    assert all(dict(other.outputs) == dict(first.outputs) for other in others)


@pytest.mark.parametrize(
    ("variance", "g", "a", "expected"),
    [
        ("1 - (1 + g)^(-a)", 1, 2, 0.75),
        ("1 - (1 + g)^(-a)", 1e-30, 3, 3e-30),
        ("(1 + g)^a - 1", 9, 40, 1e40),
        ("1 - (1 - (g/(1 + g))^a)^a", 1, 2, 7 / 16),
        ("(2 + g)^a - (1 + g)^a", 1, 3, 19),
        ("-log(1 - 2^(-a*g))", 0.5, 2, math.log(2)),
        ("Phi(g + a) - Phi(g)", 8, 1, (math.erfc(8 / math.sqrt(2)) - math.erfc(9 / math.sqrt(2))) / 2),
    ],
)
def test_a_noise_whose_variance_is_a_difference_of_powers(variance, g, a, expected):
    """Least squares has mse = variance/(delta - 1)."""
    estimator = model(loss="t^2/2", data={"kind": "linear", "noise": f"normal(0, sqrt({variance}))"})
    assert values(estimator, {"delta": 2, "g": g, "a": a}, ["mse"]) == pytest.approx([expected], rel=1e-9, abs=0)


def with_output(output, covariance, penalty, **entries):
    return model(loss="t^2/2", penalty=penalty, data={**LINEAR, "covariance": covariance}, outputs=output, **entries)


def test_a_parameter_as_a_power_of_the_eigenvalue():
    output = {"shifted": "E[Lambda^theta*(w - w0)^2]"}
    estimator = with_output(output, TWO_EIGENVALUES, "w^2/20", parameters={"theta": LINE})
    assert values(estimator, {"delta": 2, "theta": 0.5}, ["shifted"]) == pytest.approx([0.1999207418], rel=1e-9)


@pytest.mark.sweep(one_in=3)
@pytest.mark.parametrize(
    ("output", "covariance", "penalty", "theta"),
    [
        ("E[w^2/Lambda^theta]/E[Lambda^(2*theta)]", "0.2*point(0.01) + 0.3*point(7/3) + 0.5*point(45)", "w^2", -1.7),
        ("E[(1 + Lambda)^theta*(w - w0)^2]", "[0.3, 0.7, 1.2, 6, 10]", "w^2/20", 3),
        ("E[Lambda^theta*(w - w0)^2]", "uniform(0.5, 2)", "w^2/20", 0.3),
        ("E[Lambda^theta*|w|]", TWO_EIGENVALUES, "|w|/3", 12),
        ("E[2^(theta*Lambda)*w*w0]", TWO_EIGENVALUES, "w^2/20", -9),
    ],
)
def test_a_power_that_is_a_parameter_gives_what_the_typed_power_does(output, covariance, penalty, theta):
    general = with_output({"o": output}, covariance, penalty, parameters={"theta": LINE})
    typed = with_output({"o": output.replace("theta", f"({theta})")}, covariance, penalty)
    expected = values(typed, {"delta": 2}, ["o"])
    assert values(general, {"delta": 2, "theta": theta}, ["o"]) == pytest.approx(expected, rel=1e-9)


def test_the_envelope_gives_way_to_a_parameter_named_m():
    theorem = numerics.show(model(loss="huber(t, M)", penalty="|w|", data=LINEAR), format="latex", theorem=True)
    assert r"\tilde{M}''" in theorem and r"\tilde{M} = \min" in theorem
    assert not re.search(r"(?<!\{)M(?:'| = )", theorem)
    assert "M'" not in numerics.show(model(loss="huber(t, M)", penalty="|w|", data=LINEAR), format="latex")


def test_the_count_of_samples_gives_way_to_a_parameter_named_n():
    assert "n_tilde/p = delta" in numerics.show(model(loss="huber(t, n)", penalty="w^2", data=LINEAR), theorem=True)


def test_the_norm_is_not_mistaken_for_a_parameter_named_as_its_square():
    estimator = model(loss="t^2/2", penalty="N_w*|w|", data=LINEAR, outputs={"o": "N_w*norm(w)"})
    found, q = values(estimator, {"delta": 2, "N_w": 0.7}, ["o", "q"])
    assert found == pytest.approx(0.7 * math.sqrt(q), rel=1e-9)


@pytest.mark.parametrize("name", ["delta_c", pytest.param("mu_c", marks=pytest.mark.long)])
def test_a_parameter_may_have_the_name_of_the_collapse_boundary(name):
    """`svm-collapse` has delta_c = 7.74927 here, whatever the kink."""
    estimator = model(loss=f"max(0, {name} - t)", penalty="w^2", intercept=True)
    table = numerics.sweep(estimator, {"delta": [7.7, 7.8], "mu": 0.3, "pi1": 0.8, name: 100})
    assert list(table.phase) == ["regular", "collapsed"]


def test_a_parameter_may_have_the_name_of_the_separability_threshold():
    """`svm-threshold` has delta_star = 4.84904 here, whatever the margin."""
    estimator = model(subject_to="t >= delta_star", penalty="w^2", intercept=True)
    table = numerics.sweep(estimator, {"delta": [4.8, 4.9], "mu": 1, "pi1": 0.8, "delta_star": 0.7})
    assert list(table.phase) == ["separable", "inseparable"]


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ('[parameters]\nλ = "(0, inf)"', "λ"),
        ("[parameters]\n  σ₀=2  # the noise's σ", "σ₀"),
        ("[parameters]\nβ_hat = { domain = '(0, 1)', latex = '\\beta' }", "β_hat"),
        ('[parameters.θ]\ndomain = "(0, 1)"', "θ"),
        ('parameters.τ = "(0, 1)"', "τ"),
        ('parameters = { a = "(0, ∞)", Δ = "(0, 1)" }', "Δ"),
    ],
)
def test_a_bare_greek_key_is_to_be_quoted_and_that_mends_it(text, key, tmp_path):
    path = tmp_path / "m.toml"
    path.write_text(f'{text}\n[outputs]\ny = "2*{key}"\n', encoding="utf-8")
    with pytest.raises(derive.InputError, match=f'needs quotes; write "{key}"$'):
        derive.load(path)
    path.write_text(path.read_text(encoding="utf-8").replace(key, f'"{key}"', 1), encoding="utf-8")
    assert list(derive.load(path).outputs) == ["y"]


def test_a_greek_formula_without_quotes_is_not_taken_for_a_key(tmp_path):
    path = tmp_path / "m.toml"
    path.write_text("[outputs]\ny = 2*π\n", encoding="utf-8")
    with pytest.raises(derive.InputError, match='write key = "formula"'):
        derive.load(path)


@pytest.mark.parametrize("signal", ["laplace(0, 1)", "uniform(-1, 2)"])
def test_a_covariance_for_each_class_takes_any_signal(signal):
    """A ridge penalty sees only the signal's norm."""

    def solved(law):
        data = {"kind": "mixture", "covariance": {"class1": "point(3)", "class0": "point(1)"}, "signal": law}
        return values(model(loss="(1 - t)^2/2", penalty="w^2/2", data=data), {"delta": 2, "mu": 1}, ["error", "m"])

    assert solved(signal) == pytest.approx(solved("normal(0, 1)"), rel=1e-8)
