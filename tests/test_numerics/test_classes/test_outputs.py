"""K classes with outputs of their own, a covariance and a vanishing penalty: against the binary models and fits."""

import numpy as np
import pytest
from helpers.estimators import GRAM
from mpmath import mp
from scipy import linalg, optimize, special

import derive
import numerics
from derive.modelfiles.reading import model_from_text

TRAINING = {"missed": "E[step(-t)]", "fit": "E[loss]"}
BINARY_LOSSES = {"square": "(1 - t)^2/4", "softmax": "softplus(-t)"}


def classes(loss, outputs=TRAINING, intercept=True, penalty="lambda*w^2/2", parameters=None, **data):
    data = {"kind": "classes", **data}
    return derive.scalarize(derive.Estimator(loss, penalty, data, intercept, parameters=parameters, outputs=outputs))


def values(model, ridge=1, digits=9, **point):
    solution = numerics.solve(model, {"lambda": ridge, **point}, digits)
    return {name: float(value) for name, value in solution.values.items()}


def assert_is_the_binary_model(loss, shares, covariance, ridge, delta):
    """The binary weights are the difference of the two columns, so their penalty is half as large and q is twice."""
    point = {"delta": delta, "mu": 1.2, "sigma": 0.9}
    found = values(classes(loss, means="simplex", shares=shares, covariance=covariance), ridge, **point)
    outputs = {"missed": "E[step(-t)]", "fit": f"E[{BINARY_LOSSES[loss]}]"}
    data = {"kind": "mixture", "covariance": covariance}
    binary = derive.scalarize(derive.Estimator(BINARY_LOSSES[loss], "lambda*w^2/4", data, True, outputs=outputs))
    expected = values(binary, ridge, pi1=shares[1], **point)
    expected["q"] /= 2
    if ridge == "0+" and delta < 1:
        expected["missed"] = 0  # every margin is 1, but the binary model leaves a step of an exact fit undefined
    assert found == pytest.approx({name: expected[name] for name in found}, rel=2e-8, abs=0)


@pytest.mark.parametrize("shares", [["1/2", "1/2"], [0.3, 0.7]])
@pytest.mark.parametrize(
    ("loss", "covariance"),
    [
        ("square", "point(2)"),
        ("square", "ar1(0.9)"),
        ("square", "marchenko_pastur(1)"),
        ("square", "marchenko_pastur(2)"),
        ("square", "0.5*uniform(0, 1) + 0.5*[0, 1, 2, 3, 3]"),
        ("softmax", "point(1)"),
        ("softmax", "[1/2, 3]"),
    ],
)
def test_two_classes_are_the_binary_model(loss, covariance, shares):
    assert_is_the_binary_model(loss, shares, covariance, 0.6, 1.7)


@pytest.mark.parametrize("shares", [["1/2", "1/2"], [0.3, 0.7]])
@pytest.mark.parametrize("covariance", ["point(2)", "[1/2, 3]"])
@pytest.mark.parametrize("delta", [0.6, 1.7])
@pytest.mark.long
def test_two_classes_without_a_penalty_are_the_binary_model(delta, covariance, shares):
    assert_is_the_binary_model("square", shares, covariance, "0+", delta)


@pytest.mark.parametrize("loss", ["square", "softmax"])
@pytest.mark.parametrize(
    ("covariance", "intercept", "delta", "ridge"),
    [("point(1)", False, 2, 1), ("ar1(0.5)", True, 4, 0.3), ("[1/2, 3]", False, 0.4, 0.3)],
)
def test_classes_that_are_alike_agree_with_their_gram_matrix(loss, covariance, intercept, delta, ridge):
    alike = classes(loss, intercept=intercept, classes=3, means="orthogonal", covariance=covariance)
    general = classes(loss, intercept=intercept, gram=4 * np.eye(3, dtype=int), covariance=covariance)
    found = values(alike, ridge, 8, delta=delta, mu=2)
    expected = values(general, ridge, 8, delta=delta)
    assert found == pytest.approx({name: expected[name] for name in found}, rel=2e-7, abs=0)


def finite_fit(loss, ridge, delta, generator, features=200):
    """The outputs of one fit with an intercept to the classes of GRAM, with the real matrix 0.6^|i - j|."""
    covariance = linalg.toeplitz(0.6 ** np.arange(features))
    means = linalg.cholesky(GRAM["gram"], lower=True) @ np.linalg.qr(generator.standard_normal((features, 3)))[0].T

    def draw(count):
        labels = np.repeat(np.arange(3), np.round(count * np.array(GRAM["shares"])).astype(int))
        x = means[labels] + generator.standard_normal((count, features)) @ linalg.cholesky(covariance)
        return np.column_stack([x / features**0.5, np.ones(count)]), np.eye(3)[labels]

    x, targets = draw(round(delta * features))
    penalty = np.append(np.full(features, ridge), 0)

    def cost(flat):
        weights = flat.reshape(-1, 3)
        logarithms = special.log_softmax(x @ weights, axis=1)
        gradient = x.T @ (np.exp(logarithms) - targets) + penalty[:, None] * weights
        return penalty @ (weights**2).sum(axis=1) / 2 - np.sum(targets * logarithms), gradient.ravel()

    if loss == "square":
        weights = np.linalg.solve(x.T @ x + np.diag(penalty), x.T @ targets)
        total_loss = np.sum((x @ weights - targets) ** 2) / 2
    else:
        weights = optimize.minimize(cost, np.zeros(3 * features + 3), jac=True, method="L-BFGS-B").x.reshape(-1, 3)
        total_loss = -np.sum(targets * special.log_softmax(x @ weights, axis=1))
    fresh, fresh_targets = draw(3000)
    centred = weights[:-1] - weights[:-1].mean(axis=1, keepdims=True)
    return {
        "error": np.mean((fresh @ weights).argmax(axis=1) != fresh_targets.argmax(axis=1)),
        "m": np.trace(means @ centred) / features**0.5 / 2,
        "q": np.trace(centred.T @ covariance @ centred) / features / 2,
        "missed": np.mean((x @ weights).argmax(axis=1) != targets.argmax(axis=1)),
        "fit": total_loss / len(x),
    }


@pytest.mark.parametrize(
    ("loss", "ridge", "delta"), [("square", 2, 3), ("softmax", 2, 3), ("square", "0+", 0.5), ("square", "0+", 3)]
)
def test_the_outputs_agree_with_independent_fits(loss, ridge, delta):
    generator = np.random.default_rng(0)
    fits = [finite_fit(loss, 1e-8 if ridge == "0+" else ridge, delta, generator) for _ in range(12)]
    theory = values(classes(loss, covariance="ar1(0.6)", **GRAM), ridge, 6, delta=delta)
    for name in fits[0]:
        found = np.array([fit[name] for fit in fits])
        assert abs(found.mean() - theory[name]) < 3 * found.std() / 11**0.5 + 0.02 * theory[name] + 1e-9, name


@pytest.mark.parametrize(
    ("loss", "data", "point"),
    [
        ("softmax", {"covariance": "0.5*uniform(0, 1) + 0.5*point(3)", **GRAM}, {"delta": 3, "lambda": 2}),
        ("square", {"covariance": "marchenko_pastur(2)", **GRAM}, {"delta": 0.25, "lambda": "0+"}),
        ("square", {"classes": 4, "means": "orthogonal"}, {"delta": 3, "mu": 2, "lambda": "0+"}),
    ],
)
def test_a_simulation_measures_the_outputs(loss, data, point):
    model = classes(loss, {**TRAINING, "gap": "delta*(error - missed)"}, intercept=False, **data)
    run = numerics.simulate(model, point, 200, 12, digits=6)
    assert run.values.keys() == model.outputs.keys()
    for name, estimate in run.values.items():
        assert abs(estimate.mean - estimate.theory) < 4 * estimate.stderr + 0.02 * estimate.theory + 1e-9, name


def test_at_the_threshold_alike_classes_are_guessed():
    found = values(classes("square", {}, classes=4, means="orthogonal"), "0+", delta=1, mu=2)
    assert found == pytest.approx({"error": 0.75, "m": 0.5, "q": np.inf})


def test_the_threshold_of_interpolation_has_no_finite_q():
    table = numerics.sweep(classes("square", **GRAM), {"delta": ["0.999", "1", "1.001"], "lambda": "0+"}, 6)
    assert table.status.tolist() == ["solved", "undecided", "solved"]
    assert min(table["q"][0], table["q"][2]) > 100
    assert table["missed"][0] == table["fit"][0] == 0


def test_features_with_no_variance_move_the_threshold():
    model = classes("square", {}, covariance="[0, 1]", **GRAM)
    assert values(model, "0+", delta=0.4) == pytest.approx(values(model, 1e-9, 4, delta=0.4), rel=1e-3)
    with pytest.raises(numerics.Undecided, match="threshold of interpolation"):
        values(model, "0+", delta=0.5)
    with pytest.raises(numerics.Undecided, match="some eigenvalues are 0"):
        values(model, "0+", delta=0.7)


@pytest.mark.parametrize(
    ("loss", "more", "says"),
    [
        ("softmax", {}, "only for the square loss"),
        ("square", {"covariance": "point(1 + lambda)"}, "only a parameter of the penalty"),
        ("square", {"covariance": "uniform(0, 1)"}, "some eigenvalues are 0 or next to it"),
        ("square", {"outputs": {"inexact": "step(E[loss])"}}, "inexact may jump"),
        ("square", {"penalty": "(lambda + step(lambda))*w^2"}, "may jump"),
    ],
)
def test_a_limit_that_is_not_derived_is_undecided(loss, more, says):
    with pytest.raises(numerics.Undecided, match=says):
        values(classes(loss, **more, **GRAM), "0+", delta=2)


@pytest.mark.parametrize("data", [{"shares": [0.5, 0.3, 0.2]}, {"classes": 3}])
def test_a_ratio_of_two_vanishing_parts_is_not_called_zero(data):
    model = classes("square", {"ratio": "lambda^2/E[loss]"}, means="simplex", **data)
    limit, nearby = numerics.sweep(model, {"delta": 0.5, "mu": 1, "lambda": ["0+", "1e-9"]}, 6)["ratio"].astype(float)
    assert nearby > 0.1
    assert np.isnan(limit) or limit == pytest.approx(nearby, rel=1e-5)


def test_a_further_formula_that_jumps_has_no_limit():
    solution = numerics.solve(classes("square", **GRAM), {"delta": 0.5, "lambda": "0+"}, 6)
    assert solution["fit + 1"] == 1
    with pytest.raises(numerics.Undecided, match="may jump"):
        solution["step(fit)"]


def test_a_part_of_the_penalty_may_vanish_under_any_loss():
    model = classes("softmax", {}, penalty="(1 + lambda)*w^2/2", classes=3, means="simplex")
    plain = classes("softmax", {}, classes=3, means="simplex")
    assert values(model, "0+", delta=2, mu=1) == values(plain, 1, delta=2, mu=1)


@pytest.mark.parametrize("loss", ["square", "softmax"])
def test_a_training_error_below_float64_keeps_its_digits(loss):
    point = {"delta": 0.3, "lambda": 0.01}
    outputs = {"missed": "E[step(-t)]"}
    alike = numerics.solve(classes(loss, outputs, classes=3, means="orthogonal"), {**point, "mu": 2}, 5)
    general = numerics.solve(classes(loss, outputs, gram=4 * np.eye(3, dtype=int)), point, 5)
    assert 0 < alike["missed"] < mp.mpf("1e-310")
    assert float(general["missed"] / alike["missed"]) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("data", [{"shares": [0.5, 0.3, 0.2]}, {"classes": 3}])
def test_formulas_in_the_outputs_are_evaluated(data):
    outputs = {
        **TRAINING,
        "right": "E[step(2*t)]",
        "both": "E[3*loss - step(-t) + delta]",
        "worst": "max(error0, error2)",
        "ratio": "m/sqrt(q) + E[G^2]",
    }
    found = values(classes("square", outputs, means="simplex", **data), delta=2, mu=1)
    assert found["right"] == pytest.approx(1 - found["missed"])
    assert found["both"] == pytest.approx(3 * found["fit"] - found["missed"] + 2)
    assert found["worst"] == found.get("error2", found["error"])
    assert found["ratio"] == pytest.approx(found["m"] / found["q"] ** 0.5 + 1)


@pytest.mark.parametrize("data", [{"shares": [0.5, 0.3, 0.2]}, {"classes": 3}])
def test_a_formula_that_does_not_exist_has_no_value(data):
    model = classes("square", {"root": "sqrt(m - 5)^2"}, means="simplex", **data)
    with pytest.raises((numerics.Undecided, derive.InputError)):
        values(model, delta=2, mu=1)


def test_a_declared_name_wins():
    outputs = {"error0": "2*error1", "twice": "2*error0", "size": "E[loss*step(-t)]", "missed": "E[step(-t)]"}
    model = classes("square", outputs, penalty="loss*w^2/2", **GRAM)
    found = numerics.solve(model, {"delta": 2, "loss": 3})
    plain = values(classes("square", **GRAM), 3, delta=2)
    assert float(found["error0"]) == pytest.approx(2 * plain["error1"])
    assert float(found["twice"]) == pytest.approx(4 * plain["error1"])
    assert float(found["size"]) == pytest.approx(3 * plain["missed"])


def test_shares_that_are_equal_at_a_closed_end_keep_their_errors():
    text = """
        estimator = { loss = "square", penalty = "w^2" }
        data = { kind = "classes", means = "simplex", shares = ["1/2 + c", "1/2 - c"] }
        parameters = { c = "[0, 1/4]" }
    """
    table = numerics.sweep(model_from_text("two", text), {"delta": 2, "mu": 1, "c": [0, 0.1]}, 8)
    assert table["error0"][0] == pytest.approx(table["error1"][0])


@pytest.mark.parametrize(
    ("more", "says"),
    [
        ({"outputs": {"x": "E[t]"}}, r"E\[step\(-t\)\] and E\[loss\]"),
        ({"outputs": {"x": "E[loss^2]"}}, r"E\[step\(-t\)\] and E\[loss\]"),
        ({"outputs": {"x": "E[loss*step(-t)]"}}, r"E\[step\(-t\)\] and E\[loss\]"),
        ({"outputs": {"x": "E[step(1 - t)]"}}, r"E\[step\(-t\)\] and E\[loss\]"),
        ({"outputs": {"x": "E[w^2]"}}, r"E\[step\(-t\)\] and E\[loss\]"),
        ({"outputs": {"x": "loss"}}, "put it inside"),
        ({"outputs": {"x": "error3"}}, "error3 has no meaning"),
        ({"outputs": {"x": "bias"}}, "bias has no meaning"),
        ({"covariance": "normal(1, 1)"}, "must be positive"),
        ({"covariance": "point(0)"}, "every eigenvalue is 0"),
        ({"covariance": {"class1": "1", "class0": "2"}}, "share one covariance"),
    ],
)
def test_a_mistake_in_the_outputs_or_the_covariance_is_named(more, says):
    with pytest.raises(derive.InputError, match=says):
        classes("square", **more, **GRAM)


def test_a_square_exists_where_its_base_is_zero():
    data = {"kind": "classes", "shares": [0.5, 0.3, 0.2], "means": "simplex"}
    estimator = derive.Estimator(loss="square", penalty="w^2/2", data=data, outputs={"cost": "error + (mu - 1)^2"})
    solution = numerics.solve(derive.scalarize(estimator), {"delta": 2, "mu": 1})
    assert solution.written("cost") == solution.written("error")
