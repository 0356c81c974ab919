"""Atoms, features with no variance, witnesses and limits, against the same model written another way."""

import math
import random

import numpy as np
import pytest
import sympy as sp
from scipy import optimize, stats

import derive
import numerics
from derive import InputError
from derive.calculus.counts import Poisson
from derive.calculus.laws import mixture
from derive.formulas.special import step
from numerics.answers.approach import is_contradicted

HINGE = "max(0, 1 - t)"
NOISY = {"kind": "linear", "noise": "normal(0, 1)"}
NOISELESS = {"kind": "linear", "noise": "point(0)"}
SPARSE = "0.8*point(0) + 0.2*normal(0, 1)"


def model(**keys):
    return derive.scalarize(derive.Estimator(**keys))


def thresholds(estimator, name="delta", **parameters):
    (row,) = numerics.boundary(estimator, name, parameters, digits=8)
    assert row.status == "solved", row.message
    return [float(change.value) for change in row.boundaries]


def phase_at(estimator, **point):
    return str(numerics.sweep(estimator, point, digits=4).phase)


@pytest.mark.parametrize("seed", range(8))
def test_a_mean_over_counts_with_kinks_is_exact(seed):
    draw, k = random.Random(seed), sp.Symbol("k", real=True)
    mean, first, second = (sp.Rational(draw.randint(1, 12), 2) for _ in range(3))
    formula = sp.Abs(k - first) * k + step(k - second) + sp.Max(0, second - k) ** 2
    exact = mixture((1, Poisson(mean))).expectation(formula, k)
    summed = sum(float(formula.subs(k, count)) * stats.poisson.pmf(count, float(mean)) for count in range(60))
    assert not exact.free_symbols and float(exact) == pytest.approx(summed, rel=1e-12)


@pytest.mark.parametrize(
    ("hidden", "plain"),
    [
        ({"signal": "[0, 0, 0, 0, 0, 0, 1, 2, 3, -4]"}, {"signal": "0.6*point(0) + 0.4*normal(0, 1)"}),
        (
            {"signal": "point(max(0, Lambda - 1))", "covariance": "[1, 1, 1, 1/2, 1/4, 2]"},
            {
                "blocks": [
                    {"share": "5/6", "covariance": "[1, 1, 1, 1/2, 1/4]", "signal": "point(0)"},
                    {"share": "1/6", "covariance": "point(2)", "signal": "normal(0, 1)"},
                ]
            },
        ),
    ],
)
def test_atoms_count_however_they_are_written(hidden, plain):
    first, second = (thresholds(model(subject_to="t == 0", penalty="|w|", data=NOISELESS | x)) for x in (hidden, plain))
    assert first == pytest.approx(second, rel=1e-7) and 0.3 < first[0] < 0.9


@pytest.mark.parametrize("noise", ["poisson(0.2)", "[0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 3, 4]"])
@pytest.mark.parametrize("intercept", [False, True])
def test_atoms_of_the_noise_count_however_they_are_written(noise, intercept):
    share = "(1 - exp(-0.2))" if "poisson" in noise else "0.2"
    laws = (noise, f"(1 - {share})*point(0) + {share}*point(1)")
    hidden, plain = (model(loss="|t|", intercept=intercept, data={"kind": "linear", "noise": x}) for x in laws)
    values = [float(numerics.solve(each.boundaries["delta_r"], {}, 8)["delta_r"]) for each in (hidden, plain)]
    assert values[0] == pytest.approx(values[1], rel=1e-7) and 1.5 < values[0] < 3


@pytest.mark.parametrize(
    ("keys", "data"),
    [
        ({"subject_to": "t == 0", "penalty": "|w|"}, NOISELESS | {"signal": SPARSE}),
        ({"subject_to": "|t| <= 1", "penalty": "w^2"}, NOISY),
        ({"subject_to": "t >= 1", "penalty": "w^2"}, {"kind": "teacher", "link": "Phi(u)"}),
        ({"loss": HINGE, "penalty": "w^2", "intercept": True}, {"kind": "teacher", "link": "0.7 + 0.1*step(u)"}),
    ],
)
@pytest.mark.sweep(one_in=2)
def test_features_with_no_variance_do_not_count(keys, data):
    """Without the null half, the same scores come from half the features, with half the variance."""
    values = []
    for covariance in ("[0, 1]", "point(1/2)"):
        ((name, boundary),) = model(**keys, data=data | {"covariance": covariance}).boundaries.items()
        point = {parameter.name: 1 for parameter in boundary.parameters}
        if name == "delta_c":  # it moves with the sample size
            point = {"delta": 5 if covariance == "[0, 1]" else 10}
        values.append(float(numerics.solve(boundary, point, 8)[name]))
    assert 2 * values[0] == pytest.approx(values[1], rel=1e-7)


@pytest.mark.parametrize("covariance", ["point(0)/2 + point(1)/2", "marchenko_pastur(2)", [0, 0, 0, 0, 1, 2, 3, 4]])
def test_only_the_weights_that_samples_see_are_recovered(covariance):
    exact = model(subject_to="t == 0", penalty="w^2", data=NOISELESS | {"covariance": covariance})
    table = numerics.sweep(exact, {"delta": [0.4, 0.6]})
    assert list(table.phase) == ["regular", "recovered"]
    assert table["mse"][0] > 0.5 and table["mse"][1] == pytest.approx(0.5)


def test_the_lasso_on_a_singular_covariance_is_the_lasso_on_the_rest():
    keys = {"loss": "t^2/2", "penalty": "|w|/3", "outputs": {"selected": "E[step(|w|)]"}}
    halved = numerics.solve(model(**keys, data=NOISY | {"covariance": "[0, 1]"}), {"delta": 1})
    whole = numerics.solve(model(**keys, data=NOISY | {"covariance": "point(1/2)"}), {"delta": 2})
    assert float(halved["selected"]) == pytest.approx(float(whole["selected"]) / 2)
    assert float(halved["mse"]) == pytest.approx((float(whole["mse"]) + 1) / 2)


def test_ridgeless_regression_on_a_singular_covariance_is_the_pseudoinverse():
    ridge = model(loss="t^2/2", penalty="lambda*w^2/2", data=NOISY | {"covariance": "[0, 1]"})
    table = numerics.sweep(ridge, {"delta": [0.25, 1], "lambda": "0+"})
    generator = np.random.default_rng(0)
    for delta, theory in zip((0.25, 1), table["mse"], strict=True):
        errors = []
        for _ in range(12):
            truth = generator.normal(size=400)
            design = generator.normal(size=(int(400 * delta), 400)) * (np.arange(400) % 2) / 20
            fit = np.linalg.lstsq(design, design @ truth + generator.normal(size=len(design)))[0]
            errors.append(np.mean((fit - truth) ** 2))
        assert np.mean(errors) == pytest.approx(theory, abs=4 * stats.sem(errors))


@pytest.mark.parametrize("output", ["E[step(Lambda)]", "E[step(Lambda + w^2)]"])
def test_a_test_of_an_eigenvalue_that_may_be_zero_is_refused(output):
    with pytest.raises(InputError, match="compare Lambda with a positive number"):
        model(loss="t^2", penalty="w^2", data=NOISY | {"covariance": "[0, 1]"}, outputs={"rank": output})


def test_a_noiseless_response_is_recovered_as_linear_data_are():
    response = {"kind": "response", "response": "point(u)", "signal": SPARSE}
    both = (model(subject_to="t == 0", penalty="|w|", data=x) for x in (response, NOISELESS | {"signal": SPARSE}))
    first, second = map(thresholds, both)
    assert first == second and 0.5 < first[0] < 0.52


def is_feasible(seed, delta, lower, upper):
    """Whether positive weights put every residual of noisy data with a negative signal in an interval."""
    generator = np.random.default_rng(seed)
    design = generator.normal(size=(int(100 * delta), 100)) / 10
    response = -design.sum(axis=1) + generator.normal(size=len(design))
    rows = optimize.LinearConstraint(design, response - upper, response - lower)
    return optimize.milp(np.zeros(100), constraints=rows, bounds=optimize.Bounds(0, np.inf)).status == 0


def test_a_witness_decides_where_the_last_fits_run_off_and_no_threshold_has_a_root():
    data = NOISY | {"signal": "point(-1)"}
    tube = model(subject_to="|t| <= 0.1", penalty="w^2", constraint="w >= 0", data=data)
    flat = model(loss="max(0, |t| - 0.1)", constraint="w >= 0", data=data)
    assert is_feasible(0, 0.3, -0.1, 0.1) and not is_feasible(0, 0.8, -0.1, 0.1)
    assert [phase_at(tube, delta=0.3), phase_at(tube, delta=0.8)] == ["regular", "infeasible"]
    assert [phase_at(flat, delta=0.3), phase_at(flat, delta=0.8)] == ["underdetermined", "regular"]


def test_a_constraint_that_the_intercept_alone_can_meet_is_never_infeasible():
    level = model(subject_to="score == 1", penalty="w^2", intercept=True, parameters={})
    assert phase_at(level, delta=3, mu=1) == "collapsed"


def test_a_tube_that_holds_the_noise_is_feasible_at_every_sample_size():
    tube = model(subject_to="|t| <= c", penalty="w^2", data={"kind": "linear", "noise": "[-1, 1]"})
    table = numerics.sweep(tube, {"delta": 8, "c": [0.5, 1, 1.5]})
    assert list(table.phase) == ["infeasible", "recovered", "regular"]


@pytest.mark.parametrize("noise", ["point(0)", "uniform(-1/4, 1/4)"])
def test_symmetry_does_not_fix_an_intercept_that_is_free(noise):
    data = {"kind": "linear", "noise": noise, "signal": "point(0)"}
    assert phase_at(model(loss="max(0, |t| - 1/2)", penalty="|w|", intercept=True, data=data), delta=2) == (
        "underdetermined"
    )


@pytest.mark.parametrize(
    ("power", "point"), [(1, {"pi1": 0.8}), (1, {"pi1": 0.5}), (2, {"pi1": 0.8}), (2, {"pi1": 0.5})]
)
@pytest.mark.sweep(one_in=2)
def test_the_norm_of_the_weights_falls_to_zero_at_the_collapse_under_an_adversary(power, point):
    robust = model(loss=f"max(0, 1 - t + r*norm(w))^{power}", penalty="w^2/2", intercept=True)
    point = point | {"mu": 1, "delta": 2}
    (radius,) = thresholds(robust, "r", r="0.1..3", **point)
    table = numerics.sweep(robust, point | {"r": radius * np.array([0.98, 0.99, 1.01])})
    assert table["q"][0] == pytest.approx(4 * table["q"][1], rel=0.05) and table.phase[2] == "collapsed"


def test_a_narrow_bump_of_the_noise_makes_a_narrow_phase():
    data = {"kind": "linear", "noise": "normal(0, 0.5 + 5/(1 + 1e8*(x - 4.0123)^2))"}
    below, above = thresholds(model(subject_to="|t| <= 1", penalty="w^2", data=data), "x", delta=3, x="1..10")
    assert 4.011 < below < 4.0123 < above < 4.0135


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
        numerics.solve(model(**keys, penalty="w^2", data=data), {"delta": 2, "a": "0+"}, 6)


def test_a_table_and_a_point_have_the_same_limit_at_the_threshold_of_interpolation():
    table = numerics.sweep("ridge-regression", {"delta": [0.5, 1, 2], "lambda": "0+", "sigma": 0.5})
    assert table["mse"].astype(float) == pytest.approx([0.75, math.inf, 0.25])


@pytest.mark.parametrize(
    "keys",
    [
        {"loss": "t^2", "outer": "sqrt(L)", "data": NOISY},
        {"loss": {"class1": "2*max(0, 1 - t)^2", "class0": "1 + max(0, 2 - t)^2"}},
    ],
)
def test_the_interpolating_limit_is_that_of_small_penalties(keys):
    estimator = model(**keys, penalty="lambda*w^2")
    point = {"delta": 0.5} | ({} if "data" in keys else {"mu": 1, "pi1": 0.3})
    limit, near = (numerics.solve(estimator, point | {"lambda": value}, 6) for value in ("0+", 1e-9))
    for name in ("q", "m", "objective"):
        assert float(limit[name]) == pytest.approx(float(near[name]), abs=1e-6)


@pytest.mark.parametrize(
    ("nearby", "is_off"),
    [
        ([0.5, 0.5, 0.5], True),
        ([1e-6, 1e-6, 1e-6], True),
        ([10, 100, 1000], True),
        ([math.inf] * 3, True),
        ([1e-2, 1e-3, 1e-4], False),
        ([1 / 5, 1 / 7, 1 / 9], False),
        ([math.nan] * 3, False),
    ],
)
def test_values_nearby_contradict_a_limit_only_if_they_do_not_come_closer(nearby, is_off):
    assert is_contradicted(np.zeros(1), np.array(nearby)[:, None]).item() == is_off


def test_a_theorem_states_its_denominators_and_its_regular_phase():
    data = {"kind": "linear", "noise": "normal(1/a, 1)"}
    shifted = model(loss="|t|", penalty="w^2", data=data, parameters={"a": "(-inf, inf)"})
    theorem = " ".join(numerics.show(shifted, theorem=True).split())
    assert "a != 0" in theorem and "V > 0" in theorem
    with pytest.raises(InputError, match="a != 0"):
        numerics.show(shifted, {"a": 0}, theorem=True)


@pytest.mark.parametrize("output", ["E[|w|^a]", "E[a/(a + w^2)]"])
def test_a_power_that_jumps_on_an_atom_has_no_limit_by_substitution(output):
    sparse = model(loss="t^2/2", penalty="|w|", data=NOISY, outputs={"mean": output})
    assert math.isnan(numerics.solve(sparse, {"delta": 2, "a": "0+"}, 6)["mean"])


def test_the_mean_of_random_features_is_no_free_intercept():
    data = NOISY | {"features": {"activation": "max(0, u)", "ratio": "2"}}
    assert "delta_star" not in model(loss="max(0, t)", penalty="w^2", data=data).boundaries


def test_a_penalty_that_vanishes_on_a_stretch_leaves_many_fits_there():
    fading = model(loss="t^2/2", penalty="max(0, a - 1)*w^2", data=NOISY)
    assert list(numerics.sweep(fading, {"delta": 0.5, "a": [0.5, 2]}).status) == ["no-solution", "solved"]
    assert numerics.boundary(fading, "a", {"delta": 0.5}).status == "undecided"


def test_a_limit_is_that_of_the_model_at_another_parameters_closed_end():
    data = {"kind": "linear", "noise": "(1 - c)*normal(0, 1) + c*cauchy(0, 1)"}
    lad = model(loss="|t|", penalty="lambda*w^2", data=data, parameters={"c": "[0, 1)", "lambda": "[0, inf)"})
    limit, value = (numerics.solve(lad, {"delta": 2, "c": 0, "lambda": x}, 6)["objective"] for x in ("0+", 0))
    assert limit == value < 1


def test_a_table_of_limits_takes_further_columns(run):
    table = run("table ridge-regression delta=1/2,2 sigma=1/2 lambda=0+ --columns 2*mse")
    assert table.status == 0 and "1.50000" in table.out and "0.500000" in table.out
    assert run("table lasso delta=1/2,2 epsilon=0.1 sigma=1/2 lambda=0+ --columns q_hat,mse").status == 3


def test_a_formula_that_jumps_is_not_taken_at_the_limit_of_its_parts():
    limit = numerics.solve("lasso", {"delta": 2, "epsilon": 0.1, "sigma": 0.5, "lambda": "0+"}, 6)
    with pytest.raises(numerics.Undecided, match="may jump"):
        limit["step(1 - selected)"]


@pytest.mark.parametrize(("delta", "mu"), [("1e5", "0.01"), ("1e7", "0.0001")])
def test_the_hinge_is_regular_round_equal_classes_at_any_sample_size(delta, mu):
    below, above = thresholds("soft-svm", "pi1", delta=delta, mu=mu, tau=1, pi1="0.1..0.8")
    assert 0.498 < below < 0.5 and below + above == pytest.approx(1, abs=1e-7)


def test_a_thresholds_formula_says_which_values_it_leaves_out():
    data = NOISELESS | {"signal": "0.8*point(a) + 0.2*point(1)"}
    pursuit = model(subject_to="t == 0", penalty="|w|", data=data, parameters={"a": "(-inf, inf)"})
    assert "a != 0" in numerics.formula(pursuit, "delta_r").message
    assert numerics.formula(pursuit, "delta_r", {"a": 0}).formula != 1


def test_a_penalty_that_may_vanish_does_not_choose_the_weights_of_null_features():
    with pytest.raises(InputError, match="leaves their weights undecided"):
        model(loss="t^2", penalty="max(0, a - 1)*w^2", data=NOISY | {"covariance": "[0, 1]"})


def test_a_null_weight_that_moves_with_the_penalty_leaves_a_jump_without_a_limit():
    keys = {"penalty": "w^2 + lambda*(w - 1)^2", "outputs": {"selected": "E[step(|w|)]"}}
    moving = model(loss="t^2", **keys, data=NOISY | {"covariance": "[0, 1]"})
    limit = numerics.solve(moving, {"delta": 2, "lambda": "0+"}, 6)
    assert math.isnan(limit["selected"]) and 0.5 < limit["mse"] < 1


def test_least_squares_recovers_the_signal_as_the_noise_vanishes():
    squares = model(loss="|t|", data={"kind": "linear", "noise": "normal(0, tau)"})
    table = numerics.sweep(squares, {"delta": [0.7, 2], "tau": "0+"})
    assert list(table.phase) == ["underdetermined", "recovered"] and table["mse"][1] == 0


def test_a_penalty_that_does_not_vanish_becomes_a_constraint_in_the_limit():
    keys = {"loss": "t^2/2", "data": NOISY | {"signal": "point(1)"}, "outputs": {"selected": "E[step(|w|)]"}}
    soft = model(**keys, penalty="lambda*w^2 + max(0, -w)^2")
    limit, near = (numerics.solve(soft, {"delta": 0.4, "lambda": value}, 6) for value in ("0+", 1e-9))
    assert float(limit["mse"]) == pytest.approx(float(near["mse"]), rel=1e-6)
    assert near["selected"] == 1 and math.isnan(limit["selected"])


def test_the_norm_of_weights_that_are_always_zero_is_zero():
    perceptron = model(loss="max(0, -t)", constraint="w >= 0", intercept=True, outputs={"size": "norm(w)"})
    assert numerics.solve(perceptron, {"delta": 3, "mu": 0.2})["size"] == 0


def test_a_penalty_that_vanishes_at_one_value_does_not_make_zero_weights_unique_there():
    perceptron = model(loss="max(0, -t)^2", penalty="(a - 1)^2*w^2")
    table = numerics.sweep(perceptron, {"delta": 1, "mu": 1, "a": [1, 2]})
    assert list(table.phase) == ["underdetermined", "collapsed"]


def test_an_infinite_threshold_does_not_hold_where_an_atom_lands_on_an_edge():
    """A flat loss has many best fits at any sample size, unless the noise is on its edges."""
    data = {"kind": "linear", "noise": "point(-1/(1 + a^2))/2 + point(1/(1 + a^2))/2"}
    flat = model(loss="max(0, |t| - 1)", data=data, parameters={"a": "(-inf, inf)"})
    assert list(numerics.sweep(flat, {"delta": 3, "a": [0, 1]}).phase) == ["recovered", "underdetermined"]
    assert numerics.solve(flat, {"delta": 3, "a": 0}).phase == "recovered"


def test_a_table_gives_no_phase_to_a_point_that_is_within_rounding_of_a_threshold():
    positive = model(loss="t^2", constraint="w >= 0", data=NOISELESS | {"signal": "0.8*point(0) + 0.2*point(1)"})
    table = numerics.sweep(positive, {"delta": ["0.6 - 1e-20", "0.6 + 1e-20"]})
    assert list(table.phase) == ["underdetermined", "recovered"]


def test_a_search_names_the_single_values_that_it_cannot_meet():
    data = NOISELESS | {"signal": "0.8*point(a) + 0.2*point(1)"}
    pursuit = model(subject_to="t == 0", penalty="|w|", data=data, parameters={"a": "(-inf, inf)"})
    assert "a != 0" in numerics.boundary(pursuit, "a", {"delta": 0.7, "a": "-1..2"})[0].message


def test_features_whose_mean_vanishes_keep_their_intercept_in_the_limit():
    data = {"kind": "linear", "noise": "normal(1e-6, 1)", "features": {"activation": "u + a", "ratio": "1/2"}}
    table = numerics.sweep(model(loss="huber(t, 1)", penalty="w^2", data=data), {"delta": 2, "a": "0+"})
    assert table.status == "undecided"


@pytest.mark.parametrize(("loss", "point"), [("huber(1 - t, k)", {"k": 2}), ("max(0, 1 - 2*t, 1 - t)", {})])
def test_an_intercept_that_the_loss_holds_is_zero_under_a_norm(loss, point):
    data = {"kind": "teacher", "link": "0.1 + 0.8*step(u)"}
    robust = model(loss=f"{loss} + 3*norm(w)", penalty="w^2/2", intercept=True, data=data)
    found = numerics.solve(robust, point | {"delta": 2}, 6)
    assert (found.phase, found["bias"]) == ("collapsed", 0)


def test_the_theorem_on_a_singular_covariance_reads_back(typed):
    lasso = model(loss="t^2/2", penalty="|w|", data=NOISY | {"covariance": "[0, 1]"})
    assert "zoo" not in numerics.show(lasso, theorem=True)
    again = typed(numerics.show(lasso, format="toml", theorem=True))
    assert float(numerics.solve(again, {"delta": 1})["mse"]) == pytest.approx(
        float(numerics.solve(lasso, {"delta": 1})["mse"])
    )


def test_a_fit_counts_as_recovered_on_the_features_that_vary():
    pursuit = model(subject_to="t == 0", penalty="|w|", data=NOISELESS | {"covariance": "[0, 1]"})
    assert numerics.simulate(pursuit, {"delta": 0.8}, features=20, trials=2).shares["recovered"] == 1


def test_a_theorem_written_as_a_file_gives_no_number_outside_its_phase(typed):
    again = typed(numerics.show(model(loss="t^2", data=NOISY), format="toml", theorem=True))
    table = numerics.sweep(again, {"delta": [0.5, 2]})
    assert list(table.status) == ["undecided", "solved"] and table["mse"][1] == pytest.approx(1)
    with pytest.raises(InputError, match="cannot hold"):
        numerics.show(
            model(loss="t^2", constraint="w >= -9", data=NOISELESS | {"signal": "[0, 1]"}), None, "toml", theorem=True
        )


MARGIN = {"subject_to": "t >= 1", "penalty": "w^2"}
TUBE = {"subject_to": "|t| <= 1", "penalty": "w^2"}
RELU = {"activation": "max(0, u)", "ratio": "1/2"}


@pytest.mark.parametrize(
    ("keys", "data"),
    [
        (MARGIN, {"kind": "teacher", "link": "Phi(u)", "signal": "normal(0, delta)"}),
        (MARGIN, {"kind": "teacher", "link": "Phi(u)", "covariance": "point(1/delta)"}),
        (MARGIN, {"kind": "teacher", "link": "Phi(delta*u)", "unobserved": "1/delta"}),
        (MARGIN, {"kind": "mixture", "covariance": "point(delta)"}),
        (MARGIN | {"constraint": "w >= 0"}, {"kind": "mixture", "signal": "normal(1/delta, 1)"}),
        (TUBE, NOISY | {"unobserved": "delta/4"}),
        (TUBE, NOISY | {"signal": "normal(0, delta)", "features": RELU}),
        ({"loss": "max(0, |t| - 1)", "constraint": "w >= 0"}, NOISY | {"signal": "point(delta)"}),
        ({"loss": "|t|", "penalty": "|w|"}, NOISELESS | {"signal": SPARSE, "covariance": "point(1/delta)"}),
        ({"loss": HINGE, "penalty": "|w|", "intercept": True}, {"kind": "mixture", "covariance": "point(delta)"}),
        ({"loss": "max(0, 1 - t + 2*norm(w))", "penalty": "w^2"}, {"kind": "mixture", "covariance": "point(delta)"}),
    ],
)
def test_a_boundary_moves_the_count_of_samples_and_not_the_delta_inside_a_law(keys, data):
    typed = {key: value.replace("delta", "(3)") if isinstance(value, str) else value for key, value in data.items()}
    point = {"delta": 3, "mu": 0.5, "sigma": 1, "pi1": 0.8}
    values = []
    for each in (data, typed):
        ((name, boundary),) = model(**keys, data=each).boundaries.items()
        values.append(float(numerics.solve(boundary, {p.name: point[p.name] for p in boundary.parameters}, 8)[name]))
    assert values[0] == pytest.approx(values[1], rel=1e-7) and 0 < values[0] < math.inf


def test_an_expansion_does_not_come_to_a_boundary_that_moves_with_its_parameter():
    margin = model(**MARGIN, data={"kind": "mixture", "covariance": "point(delta)"})
    with pytest.raises(InputError, match="itself moves"):
        numerics.expand(margin, "q", "delta=delta_star-", {"mu": 1})


def test_a_vanishing_share_of_light_tails_can_keep_an_exponential_mean_infinite():
    data = {"kind": "linear", "noise": "(1 - a)*normal(0, 1) + a*laplace(0, 2)"}
    outputs = {"steep": "E[exp(t)]", "square": "E[t^2]"}
    ridge = model(loss="t^2", penalty="w^2", data=data, parameters={"a": "(0, 1)"}, outputs=outputs)
    limit = numerics.solve(ridge, {"delta": 3, "a": "0+"}, 6)
    assert math.isnan(limit["steep"]) and 0 < limit["square"] < 1


def test_a_statement_lists_an_eigenvalue_that_a_jump_needs_to_be_positive():
    data = {**NOISY, "covariance": "0.5*point(a^2) + 0.5*point(1)"}
    estimator = derive.Estimator("t^2", "w^2", data, parameters={"a": "(-inf, inf)"}, outputs={"s": "E[step(|w|)]"})
    model = derive.scalarize(estimator)
    assert "a^2 > 0" in numerics.show(model, theorem=True)
    assert "a^2 > 0" in numerics.formula(model, "s").message


def test_many_fits_that_shrink_to_one_are_not_called_no_solution_in_the_limit():
    """For each k > 0 the true weights lie in a tube with slack. With delta > 1 the tube closes in on them."""
    tube = derive.scalarize(derive.Estimator("max(0, abs(t) - k)^2", data={"kind": "linear", "noise": "point(0)"}))
    assert numerics.sweep(tube, {"delta": 3, "k": "0.001,0+"}).status.tolist() == ["no-solution", "undecided"]
    few = derive.scalarize(derive.Estimator("t^2", data={"kind": "linear", "noise": "normal(0, tau)"}))
    assert numerics.sweep(few, {"delta": 0.5, "tau": "0+"}).status == "no-solution"
