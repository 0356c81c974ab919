"""A limit at 0+ is the value at 0 only where the model and the output are continuous there."""

import math

import pytest
from helpers.estimators import HINGE, NOISELESS, NOISY, SHARE, scalarized

import derive
import numerics
from derive import InputError
from numerics import NoSolution


def test_a_jump_that_moves_with_the_vanishing_parameter_has_no_limit_by_substitution(run_on):
    """A share 1/delta of the residuals is 0 at every small lambda, so the limit is 1/2 and not 0."""
    tables = {
        "estimator": {"loss": "|t|", "penalty": "lambda/2*w^2"},
        "data": NOISY,
        "parameters": {"lambda": "(0, inf)"},
        "outputs": {"near": "E[step(lambda - |t|)]"},
    }
    assert run_on(tables, "solve m.toml delta=2 lambda=0+ --digits 6 --json").json()["values"]["near"] is None


def test_a_mean_that_is_infinite_on_the_way_has_an_infinite_limit(run_on):
    tables = {
        "estimator": {"loss": "t^2/2", "penalty": "lambda/2*w^2"},
        "data": {"kind": "linear", "noise": "student(3, 0, 1)"},
        "parameters": {"lambda": "(0, inf)"},
        "outputs": {"m4": "E[t^4]"},
    }
    assert run_on(tables, "solve m.toml delta=0.5 lambda=0+ --digits 6 --json").json()["values"]["m4"] == "inf"


def at_zero(run_on, loss, penalty, data, output, delta):
    tables = {
        "estimator": {"loss": loss, "penalty": penalty},
        "data": data,
        "parameters": {"a": "(0, 1)"},
        "outputs": {"f": output},
    }
    values = run_on(tables, f"solve m.toml delta={delta} a=0+ --digits 6 --json").json()["values"]
    assert values["mse"] is not None
    return values["f"]


@pytest.mark.parametrize(
    ("loss", "penalty", "data", "output", "delta"),
    [
        ("|t|", "a*w^2", NOISY | {"noise": "laplace(0, 2)"}, "E[exp(t)]", 0.5),
        ("t^2", "a*w^2", NOISELESS | {"signal": "point(1)"}, "E[1/w^2]", 2),
        ("t^2", "a*w^2", NOISELESS | {"signal": "point(1)"}, "E[sqrt(w)]", 2),
        ("|t|", "w^2", NOISY | {"signal": "normal(1, a)"}, "E[1/w0^2]", 2),
        ("|t|", "a*w^2", NOISY, "E[a/w^2]", 2),
    ],
)
def test_a_mean_with_no_finite_value_on_the_way_has_no_finite_limit(run_on, loss, penalty, data, output, delta):
    """At every a > 0 the residuals have the tail exp(-t/2), or the weights have a normal part."""
    assert at_zero(run_on, loss, penalty, data, output, delta) is None


@pytest.mark.parametrize("output", ["min(1, E[t^4])", "1/(1 + E[t^4])"])
def test_a_bounded_function_does_not_hide_an_infinite_mean(run_on, output):
    """The mean is infinite at every a > 0, so the limit is not the value at the interpolating fit."""
    assert at_zero(run_on, "|t|", "a*w^2", NOISY | {"noise": "student(3, 0, 1)"}, output, 0.5) is None


def test_a_pole_can_outweigh_a_vanishing_factor(run_on):
    """The mean is 1/10^6 at every a."""
    data = NOISY | {"covariance": "uniform(a, 1)"}
    assert at_zero(run_on, "|t|", "w^2", data, "E[a/Lambda^2]/10^6", 2) is None


@pytest.mark.parametrize("output", ["step(1 - m)", "E[step(w0 - m)]", "piecewise(1, E[w] < 1, 0)"])
def test_the_limiting_fit_may_lie_on_a_jump(run_on, output):
    """Any ridge shrinks m below 1, so each output is 1 on the way, and 0 with no penalty."""
    assert at_zero(run_on, "|t|", "a*w^2/10^8", NOISY | {"signal": "point(1)"}, output, 2) is None


@pytest.mark.parametrize(
    ("output", "delta", "limit"), [("E[exp(t)]", 2, "1.28403"), ("E[1/(1 + t^2)]", 0.5, "1.00000")]
)
def test_a_mean_that_is_continuous_keeps_its_limit(run_on, output, delta, limit):
    """The residuals of least squares are normal with the variance 1 - 1/delta, or are 0."""
    assert at_zero(run_on, "t^2", "a*w^2", NOISY, output, delta) == limit


def test_a_vanishing_share_of_vanishing_eigenvalues_still_counts(run_on):
    """Least squares has the mse E[1/Lambda]/(delta - 1), which is 2 - a here."""
    tables = {
        "estimator": {"loss": "t^2/2"},
        "data": NOISY | {"covariance": "(1 - a)*point(1) + a*point(a)"},
        "parameters": {"a": "(0, 1)"},
    }
    assert run_on(tables, "solve m.toml delta=2 a=0+ --digits 6 --json").json()["values"]["mse"] == "2.00000"


@pytest.mark.parametrize(("gap", "has_limit"), [("max(0, u) - a", False), ("u - a", True)])
def test_a_jump_that_reaches_a_flat_piece_of_the_true_score_is_not_continuous(run_on, gap, has_limit):
    """For u < 0 the first sign is -1 at every a > 0, and 0 at a = 0. The jump is too small for a check nearby."""
    tables = {
        "estimator": {"loss": "t^2/2", "penalty": "w^2/2 + |w|"},
        "data": {"kind": "response", "response": f"normal(u + sign({gap})/10^12, 1)"},
        "parameters": {"a": "(0, 1)"},
    }
    assert run_on(tables, "solve m.toml delta=2 a=0+").status == (0 if has_limit else 3)


@pytest.mark.parametrize(
    ("keys", "data"),
    [
        ({"loss": "|t| + step(a)*t^2"}, NOISY),
        ({"loss": "huber(t, 1)"}, {"kind": "linear", "noise": "normal(0, 1 + step(a))"}),
        ({"loss": HINGE}, {"kind": "teacher", "link": "step(a*u)"}),
    ],
)
def test_a_model_that_jumps_at_zero_does_not_take_its_value_there_for_the_limit(keys, data):
    with pytest.raises(numerics.Undecided, match="may jump"):
        numerics.solve(scalarized(**keys, penalty="w^2", data=data), {"delta": 2, "a": "0+"}, 6)


@pytest.mark.parametrize("output", ["E[|w|^a]", "E[a/(a + w^2)]"])
def test_a_power_that_jumps_on_an_atom_has_no_limit_by_substitution(output):
    sparse = scalarized(loss="t^2/2", penalty="|w|", data=NOISY, outputs={"mean": output})
    assert math.isnan(numerics.solve(sparse, {"delta": 2, "a": "0+"}, 6)["mean"])


def test_a_formula_that_jumps_is_not_taken_at_the_limit_of_its_parts():
    limit = numerics.solve("lasso", {"delta": 2, "epsilon": 0.1, "sigma": 0.5, "lambda": "0+"}, 6)
    with pytest.raises(numerics.Undecided, match="may jump"):
        limit["step(1 - selected)"]


def test_least_absolute_deviations_recover_the_signal_as_the_noise_vanishes():
    squares = scalarized(loss="|t|", data={"kind": "linear", "noise": "normal(0, tau)"})
    table = numerics.sweep(squares, {"delta": [0.7, 2], "tau": "0+"})
    assert list(table.phase) == ["underdetermined", "recovered"] and table["mse"][1] == 0


def test_features_whose_mean_vanishes_keep_their_intercept_in_the_limit():
    data = {"kind": "linear", "noise": "normal(1e-6, 1)", "features": {"activation": "u + a", "ratio": "1/2"}}
    table = numerics.sweep(scalarized(loss="huber(t, 1)", penalty="w^2", data=data), {"delta": 2, "a": "0+"})
    assert table.status == "undecided"


def test_a_vanishing_share_of_light_tails_can_keep_an_exponential_mean_infinite():
    data = {"kind": "linear", "noise": "(1 - a)*normal(0, 1) + a*laplace(0, 2)"}
    outputs = {"steep": "E[exp(t)]", "square": "E[t^2]"}
    ridge = scalarized(loss="t^2", penalty="w^2", data=data, parameters={"a": "(0, 1)"}, outputs=outputs)
    limit = numerics.solve(ridge, {"delta": 3, "a": "0+"}, 6)
    assert math.isnan(limit["steep"]) and 0 < limit["square"] < 1


def test_many_fits_that_shrink_to_one_are_not_called_no_solution_in_the_limit():
    """For each k > 0 the true weights lie in a tube with slack. With delta > 1 the tube closes in on them."""
    tube = derive.scalarize(derive.Estimator("max(0, abs(t) - k)^2", data={"kind": "linear", "noise": "point(0)"}))
    assert numerics.sweep(tube, {"delta": 3, "k": "0.001,0+"}).status.tolist() == ["no-solution", "undecided"]
    few = derive.scalarize(derive.Estimator("t^2", data={"kind": "linear", "noise": "normal(0, tau)"}))
    assert numerics.sweep(few, {"delta": 0.5, "tau": "0+"}).status == "no-solution"


def test_a_mean_that_jumps_at_the_limiting_fit_has_no_limit_there():
    point = {"delta": 0.6, "lambda": "0+", "epsilon": 0.1, "sigma": 0}
    assert math.isnan(numerics.solve("lasso", point)["selected"])
    margins = scalarized(loss="max(0, 1 - t)^2", penalty="lambda*w^2", outputs={"support": "E[step(1 - t)]"})
    found = numerics.solve(margins, {"delta": 1, "mu": 1, "lambda": "0+"})
    assert math.isnan(found["support"]) and 0 < found["error"] < 0.5


def test_a_constraint_that_moves_with_the_parameter_has_no_limit_by_substitution():
    noisy = scalarized(subject_to="t == 0", penalty="|w|", data={"kind": "linear", "noise": "normal(0, s)"})
    with pytest.raises(NoSolution, match="no fit meets the constraints"):  # though noiseless data are recovered
        numerics.solve(noisy, {"delta": 2, "s": "0+"})
    limit, near = (numerics.solve(noisy, {"delta": 0.5, "s": s})["mse"] for s in ("0+", 1e-7))
    assert float(limit) == pytest.approx(float(near))


@pytest.mark.parametrize("penalty", ["0", "s*w^2"])
def test_a_parameter_of_the_link_is_no_factor_of_the_penalty(penalty):
    noisy = scalarized(loss=HINGE, penalty=penalty, data={"kind": "teacher", "link": "(s/2 + step(u))/(1 + s)"})
    with pytest.raises(numerics.Undecided, match="the fit at s = 0 is degenerate"):
        numerics.solve(noisy, {"delta": 3, "s": "0+"})


def test_a_vanishing_factor_does_not_lose_a_constraint():
    positive = scalarized(loss="t^2/2", penalty="lambda*piecewise(w, w >= 0, inf)", data=NOISY)
    with pytest.raises(InputError, match="would lose"):
        numerics.solve(positive, {"delta": 4, "lambda": "0+"})


def test_outputs_that_do_not_follow_their_limit_are_undefined():
    recovered = numerics.solve("lasso", {"delta": 0.6, "epsilon": 0.1, "sigma": 0, "lambda": "0+"})
    assert recovered.phase == "recovered" and math.isnan(recovered["V"])
    data = {"kind": "linear", "noise": "(1 - epsilon)*normal(0, 1) + epsilon*cauchy(0, 1)"}
    robust = scalarized(loss="huber(t, 1)", penalty="w^2/2", data=data, parameters=SHARE)
    found = numerics.solve(robust, {"delta": 2, "epsilon": "0+"}, 6)
    assert found["objective"] == math.inf and float(found["mse"]) == pytest.approx(0.438916, rel=1e-5)


def test_a_jump_beside_a_boundary_has_no_limit_from_its_parts():
    limit = numerics.solve("ridge-regression", {"lambda": "0+", "delta": 2})
    with pytest.raises(numerics.Undecided, match="may jump"):
        limit["step(1 - m) + delta_star"]
