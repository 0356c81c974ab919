"""Phases from the estimator alone: their thresholds, their outputs, and finite fits on either side."""

import json
import math
import random

import numpy as np
import pytest
from scipy import optimize, stats

import derive
import numerics
from derive import InputError
from numerics import NoSolution

SPARSE = "(1 - epsilon)*point(0) + epsilon*normal(0, 1)"
SHARE = {"epsilon": "(0, 1)"}
NOISY = {"kind": "linear", "noise": "normal(0, 1)"}
HINGE = "max(0, 1 - t)"


def model(**keys):
    return derive.scalarize(derive.Estimator(**keys))


def noiseless(signal):
    return {"kind": "linear", "signal": signal, "noise": "point(0)"}


def change(estimator, name, parameters=None, digits=13, **options):
    (found,) = numerics.boundary(estimator, name, parameters, digits, **options)[0].boundaries
    return found


def statistical_dimension(epsilon):
    """Of the l1 norm's descent cone, as Amelunxen, Lotz, McCoy and Tropp give it."""

    def dimension(t):
        return epsilon * (1 + t**2) + 2 * (1 - epsilon) * ((1 + t**2) * stats.norm.sf(t) - t * stats.norm.pdf(t))

    return optimize.minimize_scalar(dimension, bounds=(0, 6), method="bounded", options={"xatol": 1e-10}).fun


@pytest.fixture(scope="module")
def pursuit():
    return model(subject_to="t == 0", penalty="|w|", data=noiseless(SPARSE), parameters=SHARE)


@pytest.fixture(scope="module")
def sparse_svm():
    data = {"kind": "mixture", "signal": "0.5*point(-1) + 0.5*point(1)"}
    return model(loss=HINGE, penalty="lambda*|w|", intercept=True, data=data)


@pytest.mark.parametrize("epsilon", [0.001, 0.1, 0.6])
def test_basis_pursuit_has_donoho_and_tanners_curve(pursuit, epsilon):
    found = change(pursuit, "delta", {"epsilon": epsilon})
    assert (found.below, found.above) == ("regular", "recovered")
    assert float(found.value) == pytest.approx(statistical_dimension(epsilon), rel=1e-12)


def test_a_boundary_is_found_along_any_parameter_and_certified(pursuit):
    found = change(pursuit, "epsilon", {"delta": 0.5}, digits=20, certify=True)
    assert found.enclosure[0] < found.value < found.enclosure[1] < found.enclosure[0] + 1e-20
    assert statistical_dimension(float(found.value)) == pytest.approx(0.5, rel=1e-12)
    assert float(found.value) == pytest.approx(float(numerics.solve("l1-threshold", {"delta": 0.5})["epsilon"]))


def test_lad_recovers_from_sparse_noise():
    lad = model(loss="|t|", data={"kind": "linear", "noise": "0.8*point(0) + 0.2*normal(0, 1)"})
    first, second = numerics.boundary(lad, "delta", digits=13)[0].boundaries
    assert (first.value, first.below, second.above) == (1, "underdetermined", "recovered")
    assert float(second.value) == pytest.approx(1 / (1 - statistical_dimension(0.2)), rel=1e-12)


@pytest.mark.parametrize(
    ("constraint", "signal", "threshold"),
    [("w >= 0", "0.8*point(0) + 0.2*point(1)", 0.6), ("|w| <= 1", "0.3*point(-1) + 0.3*point(1) + 0.4*point(0)", 0.7)],
)
def test_a_constraint_alone_recovers(constraint, signal, threshold):
    found = change(model(loss="t^2/2", constraint=constraint, data=noiseless(signal)), "delta")
    assert (found.below, found.above) == ("underdetermined", "recovered")
    assert float(found.value) == pytest.approx(threshold, rel=1e-13)


def test_the_papers_thresholds_come_from_the_estimators():
    point = {"mu": 0.3, "pi1": 0.8}
    margin = model(subject_to="t >= 1", penalty="|w|", intercept=True)
    soft = model(loss=HINGE, penalty="w^2", intercept=True)
    teacher = {"kind": "teacher", "link": "sigmoid(u)", "signal": "normal(0, 2)"}
    pairs = [
        (change(margin, "delta", point).value, numerics.solve("svm-threshold", point)["delta_star"]),
        (change(soft, "delta", point).value, numerics.solve("svm-collapse", point)["delta_c"]),
        (
            1 / change(model(loss="softplus(-t)", data=teacher), "delta").value,
            numerics.solve("mle-existence", {"gamma": 2})["kappa_star"],
        ),
    ]
    for derived, catalogued in pairs:
        assert float(derived) == pytest.approx(float(catalogued), rel=1e-12)


def test_the_l1_svm_has_a_largest_useful_penalty(sparse_svm):
    point = {"delta": 1, "mu": 1, "pi1": 0.8}
    assert float(change(sparse_svm, "lambda", point).value) == pytest.approx(0.7830599958, abs=1e-9)  # another solver
    collapsed = numerics.solve(sparse_svm, point | {"lambda": 2})
    assert (collapsed.phase, collapsed["bias"], float(collapsed["error"])) == ("collapsed", 1, pytest.approx(0.2))


def test_an_adversary_collapses_the_weights():
    robust = model(loss="softplus(epsilon*norm(w) - t)", penalty="w^2/20")
    found = change(robust, "epsilon", {"delta": 2, "mu": 1.5})
    assert float(found.value) == pytest.approx(math.sqrt(1.5**2 + 1 / 2), rel=1e-12)


@pytest.mark.parametrize("penalty", [3, 20])
def test_the_lasso_never_collapses(penalty):
    found = numerics.solve("lasso", {"delta": 2, "lambda": penalty, "epsilon": 0.1, "sigma": 0.5})
    assert found.phase != "collapsed" and 0 < found["selected"] < 0.1


def test_weights_too_small_for_any_sample_to_reach_the_kink():
    """Every slope is then -1, so the weights are a soft threshold of a normal of variance delta + (delta E|u|)^2."""
    data = {"kind": "teacher", "link": "step(u)"}
    found = numerics.solve(model(loss=HINGE, penalty="2*(|w| + w^2/2)", data=data), {"delta": 0.18})
    assert float(found["V"]) == pytest.approx(stats.norm.sf(2 / math.sqrt(0.18 + 0.18**2 * 2 / math.pi)), rel=1e-10)


def test_finite_programs_succeed_about_half_the_time_on_a_boundary(pursuit, sparse_svm):
    margin = model(subject_to="t >= 1", penalty="|w|")
    tube = model(subject_to="|t| <= 1", penalty="|w|", data={"kind": "linear", "noise": "normal(0, 1)"})
    cases = [
        (pursuit, "recovered", "delta", {"epsilon": 0.2}),
        (sparse_svm, "collapsed", "lambda", {"delta": 1, "mu": 1, "pi1": 0.8}),
        (margin, "separable", "delta", {"mu": 0.5}),
        (tube, "feasible", "delta", {}),
    ]
    for estimator, event, name, others in cases:
        value = float(change(estimator, name, others, digits=6).value)
        shares = [
            numerics.simulate(estimator, others | {name: value * factor}, features=60, trials=trials).shares[event]
            for factor, trials in ((0.5, 5), (1.01, 30), (2, 5))
        ]
        assert 0.2 < shares[1] < 0.8 and abs(shares[0] - shares[2]) >= 0.8, (event, shares)


@pytest.mark.parametrize(
    ("keys", "point", "phase"),
    [
        ({"subject_to": "t == 0", "penalty": "w^2", "data": NOISY}, 1.5, "infeasible"),
        ({"subject_to": "t >= 1", "data": {"kind": "teacher", "link": "Phi(u)"}}, 0.5, "underdetermined"),
        ({"subject_to": "t >= 1", "data": {"kind": "teacher", "link": "Phi(u)"}}, 50, "inseparable"),
        ({"loss": "t^2", "constraint": "|w| <= 1", "data": NOISY | {"signal": "point(1)"}}, 0.1, "underdetermined"),
    ],
)
def test_no_solution_is_an_answer(keys, point, phase):
    with pytest.raises(NoSolution) as refusal:
        numerics.solve(model(**keys), {"delta": point})
    assert refusal.value.solution.phase == phase


def two_covariances(second):
    return {"kind": "mixture", "covariance": {"class1": "point(1)", "class0": f"point({second})"}}


@pytest.mark.parametrize(
    ("keys", "name", "point"),
    [
        ({"subject_to": "t >= 1", "penalty": "w^2"}, "delta", {"mu": 1, "pi1": 0.7}),
        ({"loss": HINGE, "penalty": "w^2"}, "delta", {"mu": 0.5, "pi1": 0.8}),
        ({"loss": HINGE, "penalty": "lambda*|w|"}, "lambda", {"delta": 1, "mu": 0.5, "pi1": 0.3}),
    ],
)
def test_two_covariances_that_nearly_agree_have_the_boundary_of_one(keys, name, point):
    one, two = (
        float(change(model(**keys, intercept=True, data=data), name, point, digits=9).value)
        for data in ({"kind": "mixture"}, two_covariances(1.000001))
    )
    assert two != one and two == pytest.approx(one, rel=1e-5)


EXACT_ON_A_HALF_LINE = {"subject_to": "t == 1", "penalty": "w^2", "constraint": "w >= 0"}
TWO_ATOMS = {"kind": "linear", "noise": "0.7*point(0) + 0.3*point(1)"}


@pytest.mark.parametrize(
    ("keys", "point", "event"),
    [
        ({"subject_to": "t >= 1", "penalty": "w^2", "data": two_covariances(4)}, {"mu": 1}, "separable"),
        (EXACT_ON_A_HALF_LINE | {"data": {"kind": "teacher", "link": "0.1 + 0.8*step(u)"}}, {}, "feasible"),
        (EXACT_ON_A_HALF_LINE | {"data": {"kind": "teacher", "link": "step(u)", "signal": "point(1)"}}, {}, "feasible"),
        (EXACT_ON_A_HALF_LINE | {"data": {"kind": "mixture", "signal": "point(-1)"}}, {"mu": 2}, "feasible"),
        (EXACT_ON_A_HALF_LINE | {"data": two_covariances(4) | {"signal": "point(-1)"}}, {"mu": 2}, "feasible"),
        (EXACT_ON_A_HALF_LINE | {"data": two_covariances(4) | {"signal": "normal(0, 1)"}}, {"mu": 2}, "feasible"),
        ({"loss": "max(0, |t| - 1/2)^2", "intercept": True, "data": TWO_ATOMS}, {}, "recovered"),
    ],
)
def test_finite_programs_change_across_the_boundary(keys, point, event):
    estimator = model(**keys)
    threshold = float(change(estimator, "delta", point, digits=6).value)
    below, above = (
        numerics.simulate(estimator, point | {"delta": threshold * factor}, features=100, trials=4).shares[event]
        for factor in (0.7, 1.4)
    )
    assert abs(below - above) == 1


def test_labels_from_an_allowed_direction_stay_separable():
    data = {"kind": "teacher", "link": "step(u)", "signal": "point(1)"}
    positive = model(subject_to="t >= 1", penalty="w^2", constraint="w >= 0", data=data)
    assert numerics.solve(positive, {"delta": 30}, digits=6).phase == "separable"


def test_a_phase_at_a_closed_end():
    found = numerics.solve("lasso", {"delta": 2, "lambda": 0, "epsilon": 0.1, "sigma": 0})
    assert (found.phase, found["mse"]) == ("recovered", 0)


def test_the_ridgeless_limit_is_exact_on_both_sides_of_interpolation():
    table = numerics.sweep("ridge-regression", {"delta": [0.5, 2], "lambda": "0+", "sigma": 0.5})
    assert table["mse"].astype(float) == pytest.approx([0.5 + 0.25, 0.25], rel=1e-10)
    assert table.phase[0] == "interpolating" and "limit from above" in table.to_text()


def test_the_lasso_tends_to_basis_pursuit():
    point = {"delta": 0.5, "lambda": "0+", "epsilon": 0.1}
    noisy = numerics.solve("lasso", point | {"sigma": 0.2})
    assert (float(noisy["mse"]), float(noisy["selected"])) == pytest.approx((0.08402476919, 0.5))  # another solver
    assert numerics.solve("lasso", point | {"sigma": 0}).phase == "recovered"


def test_logistic_regression_tends_to_the_widest_margin_in_direction_alone():
    logistic = model(loss="softplus(-t)", penalty="lambda*w^2", data={"kind": "teacher", "link": "step(u)"})
    found = numerics.solve(logistic, {"delta": 2, "lambda": "0+"}, digits=10)
    assert (
        float(found["error"]) == pytest.approx(0.1884786103, abs=1e-9)
        and found["q"] == math.inf
        and math.isnan(found["m"])
    )


@pytest.mark.parametrize(
    ("parameters", "message"),
    [({"delta": 1, "lambda": "0,0+"}, "both 0 and 0"), ({"delta": 1, "lambda": "0+", "sigma": "0+"}, "two limits")],
)
def test_an_unclear_limit_is_refused(parameters, message):
    with pytest.raises(InputError, match=message):
        numerics.tabulate("ridge-regression", {"sigma": 1} | parameters)


def test_verify_covers_a_phase_and_says_that_it_cannot_cross(pursuit):
    assert numerics.verify(pursuit, "mse <= 0", {"delta": "0.4..0.5", "epsilon": 0.1})
    crossing = numerics.verify(pursuit, "mse < 0.1", {"delta": "0.2..0.5", "epsilon": 0.1}, timeout=2)
    assert crossing.verdict == "undecided" and "crosses into the recovered phase" in crossing.message


def test_a_phase_diagram_has_the_right_regions(pursuit, tmp_path):
    table = numerics.tabulate(pursuit, {"epsilon": "0.05:0.9:8", "delta": "0.1:0.95:9"}).tables[0]
    above = table["delta"].astype(float) > np.vectorize(statistical_dimension)(table["epsilon"].astype(float))
    assert ((table.phase == "recovered") == above).all()
    table.plot(tmp_path / "phases.svg", columns="phase,mse")
    assert "<image" in (tmp_path / "phases.svg").read_text()


def test_boundaries_as_json_and_bad_questions():
    row = json.loads(numerics.boundary("hard-svm", "delta", {"mu": 0}, 5).to_json())["rows"][0]
    assert row["boundaries"] == [{"value": "2.0000", "below": "separable", "above": "inseparable", "enclosure": None}]
    assert numerics.boundary("hard-svm", "delta", {"mu": 0, "delta": "3..4"})[0].boundaries == ()
    for name, parameters, message in (("delt", {}, "delta"), ("delta", {}, "value for mu"), ("mu", {"mu": 1}, "vary")):
        with pytest.raises(InputError, match=message):
            numerics.boundary("hard-svm", name, parameters)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.sweep(one_in=3)
def test_a_random_estimator_is_decided_and_agrees_with_its_fit(seed):
    draw = random.Random(seed)
    data = {
        "kind": "linear",
        "signal": draw.choice(["normal(0, 1)", "0.7*point(0) + 0.3*point(1)"]),
        "noise": draw.choice(["normal(0, 0.5)", "point(0)", "0.8*point(0) + 0.2*normal(0, 2)"]),
    }
    estimator = model(
        loss=draw.choice(["t^2/2", "|t|", "max(0.3*t, -0.7*t)"]),
        penalty=draw.choice(["|w|/5", "w^2/5"]),
        constraint=draw.choice([None, "w >= 0"]),
        data=data,
    )
    run = numerics.simulate(estimator, {"delta": draw.choice([0.3, 6])}, features=80, trials=6, digits=6)
    mse = run.values["mse"]
    assert run.status == "solved" and abs(mse.mean - mse.theory) < 4 * mse.stderr + 0.1 * mse.theory + 1e-3


def test_the_square_root_lasso_interpolates_under_a_small_penalty():
    point = {"delta": 0.5, "epsilon": 0.1, "sigma": 0.2}
    table = numerics.sweep("sqrt-lasso", point | {"lambda": [0.05, 0.3, 2]})
    assert table.phase.tolist()[:2] == ["interpolating"] * 2 and table["selected"][2] < 0.5
    assert table["mse"][:2].astype(float) == pytest.approx(0.08402476919)  # basis pursuit, by another solver
    # The least cost is concave in the penalty's weight, and its two formulas meet where the phase ends.
    line = numerics.sweep("sqrt-lasso", point | {"lambda": "0.7:0.8:21"})
    slopes = np.diff(line["objective"].astype(float)) / 0.005
    assert len(set(line.phase)) == 2 and (np.diff(slopes) < 1e-6).all() and (np.diff(slopes) > -0.01).all()


def test_a_limit_has_formulas_in_its_outputs_but_no_multipliers():
    found = numerics.solve("lasso", {"delta": 0.5, "lambda": "0+", "epsilon": 0.1, "sigma": 0.2})
    assert float(found["2*mse"]) == pytest.approx(2 * 0.08402476919)
    with pytest.raises((InputError, numerics.Undecided), match="q_hat"):
        found["q_hat"]


def test_a_response_has_the_threshold_of_the_linear_model_that_it_is():
    flipped = {"kind": "response", "response": "normal(-u, 0.1)", "signal": "point(-1)"}
    plain = {"kind": "linear", "noise": "normal(0, 0.1)", "signal": "point(1)"}
    first, second = (
        change(model(loss="t^2", constraint="w >= 0", data=x), "delta", digits=8) for x in (flipped, plain)
    )
    assert float(first.value) == pytest.approx(float(second.value)) and first.value > 0.9


@pytest.mark.parametrize(
    ("data", "parameters"),
    [({"kind": "response", "response": "point(u)"}, {}), ({"kind": "linear", "noise": "point(c)"}, {"c": "(-1, 1)"})],
)
def test_data_that_may_be_noiseless_are_not_called_infeasible(data, parameters):
    exact = model(subject_to="t == 0", penalty="|w|", data=data, parameters=parameters)
    assert numerics.sweep(exact, {"delta": 2} | dict.fromkeys(parameters, 0)).status != "no-solution"


@pytest.mark.parametrize(
    ("loss", "noise", "bias"),
    [("|t - 1|", "0.9*point(0) + 0.1*normal(0, 1)", -1), ("|t|", "0.9*point(1) + 0.1*point(0)", 1)],
)
def test_the_intercept_puts_the_commonest_noise_on_the_kink(loss, noise, bias):
    found = numerics.solve(model(loss=loss, intercept=True, data={"kind": "linear", "noise": noise}), {"delta": 5})
    assert (found.phase, found["bias"]) == ("recovered", bias)


def test_a_mean_that_jumps_at_the_limiting_fit_has_no_limit_there():
    point = {"delta": 0.6, "lambda": "0+", "epsilon": 0.1, "sigma": 0}
    assert math.isnan(numerics.solve("lasso", point)["selected"])
    margins = model(loss="max(0, 1 - t)^2", penalty="lambda*w^2", outputs={"support": "E[step(1 - t)]"})
    found = numerics.solve(margins, {"delta": 1, "mu": 1, "lambda": "0+"})
    assert math.isnan(found["support"]) and 0 < found["error"] < 0.5


def test_a_constraint_that_moves_with_the_parameter_has_no_limit_by_substitution():
    noisy = model(subject_to="t == 0", penalty="|w|", data={"kind": "linear", "noise": "normal(0, s)"})
    with pytest.raises(NoSolution, match="no fit meets the constraints"):  # though noiseless data are recovered
        numerics.solve(noisy, {"delta": 2, "s": "0+"})
    limit, near = (numerics.solve(noisy, {"delta": 0.5, "s": s})["mse"] for s in ("0+", 1e-7))
    assert float(limit) == pytest.approx(float(near))


def test_zero_weights_with_no_intercept_only_guess():
    found = numerics.solve(model(loss="max(0, -t)", penalty="w^2"), {"delta": 1, "mu": 1})
    assert (found.phase, found["error"]) == ("collapsed", 0.5)


def test_a_boundary_is_undecided_where_a_phase_may_be_missing():
    pulled = model(subject_to="t >= 0", penalty="(w - 1)^2", data={"kind": "mixture", "signal": "point(-1)"})
    tube = model(subject_to="|t| <= c", penalty="w^2", data={"kind": "linear", "noise": "uniform(-1, 1)"})
    assert numerics.boundary(pulled, "delta", {"mu": 1}, 6).status == "undecided"
    assert numerics.boundary(tube, "c", {"delta": 10}, 6).status == "undecided"
    assert 0.9 < change(tube, "c", {"delta": 10, "c": "0.5..0.96"}, digits=6).value < 0.95


def test_a_closed_form_answers_where_its_threshold_is_not_placed():
    run = numerics.simulate(model(loss="(1 - t)^2/2", constraint="w >= 0"), {"delta": 3, "mu": 1}, 100, 8)
    assert abs(run["q"].mean - run["q"].theory) < 4 * run["q"].stderr


@pytest.mark.parametrize("penalty", ["0", "s*w^2"])
def test_a_parameter_of_the_link_is_no_factor_of_the_penalty(penalty):
    noisy = model(loss=HINGE, penalty=penalty, data={"kind": "teacher", "link": "(s/2 + step(u))/(1 + s)"})
    with pytest.raises(numerics.Undecided, match="the fit at s = 0 is degenerate"):
        numerics.solve(noisy, {"delta": 3, "s": "0+"})


def test_a_box_around_tiny_weights_changes_next_to_nothing():
    keys = {"loss": "huber(max(0, 1 - t), 1/2)", "penalty": "2*|w| + w^2/2"}
    free, boxed = (
        float(numerics.solve(model(**keys, constraint=box), {"delta": 0.5, "mu": 1}, digits=6)["q"])
        for box in (None, "|w| <= 1")
    )
    assert 0.8 * free < boxed < free < 1e-3


def test_one_of_many_best_fits_is_not_counted_as_recovery():
    """Every fit in a tube round noiseless data is best, and the tube's centre is the truth."""
    data = {"kind": "linear", "signal": "point(1)/2 + point(-1)/2", "noise": "point(0)"}
    counted = model(subject_to="|t| <= c", constraint="|w| <= 2", data=data, parameters={"c": "[0, 1]"})
    shares = [numerics.simulate(counted, {"delta": 3, "c": c}, features=20, trials=3).shares for c in (0, 0.05)]
    assert [share.get("recovered", 0) for share in shares] == [1, 0]


@pytest.mark.parametrize(
    ("keys", "end"), [({"subject_to": "t >= 1", "penalty": "w^2"}, -5), ({"loss": HINGE, "penalty": "0"}, -2)]
)
def test_a_half_line_that_holds_zero_allows_more_than_its_cone(keys, end):
    half_line, long_box, cone = (
        float(change(model(**keys, constraint=constraint), "delta", {"mu": 1}, digits=8).value)
        for constraint in (f"w >= {end}", f"{end} <= w <= 1000", "w >= 0")
    )
    assert half_line == pytest.approx(long_box, rel=1e-7) and half_line > 1.1 * cone


@pytest.mark.parametrize(
    ("signal", "kink", "value"),
    [("0.8*point(0) + 0.2*point(1)", "a", 1), ("0.8*point(0) + 0.2*point(1)", "49*a", "1/49"), ([0, 0, 1], "a", 1)],
)
def test_a_parameter_that_puts_an_atom_on_a_kink_gives_no_false_threshold(signal, kink, value):
    keys = {"subject_to": "t == 0", "penalty": f"|w| + |w - {kink}|/10", "parameters": {"a": "(0, inf)"}}
    moving = model(**keys, data=noiseless(signal))
    typed = model(**keys | {"penalty": "|w| + |w - 1|/10"}, data=noiseless(signal))
    threshold = change(moving, "delta", {"a": value}, digits=6, certify=True).value
    assert float(threshold) == pytest.approx(float(change(typed, "delta", {"a": 1}, digits=6).value))
    deltas = float(threshold) * np.array([0.99, 1.01])
    assert list(numerics.sweep(moving, {"a": value, "delta": deltas}).phase) == ["regular", "recovered"]


def test_only_a_loss_that_levels_off_at_a_margin_has_the_threshold_of_separability():
    point, shifted = {"mu": 1, "pi1": 0.35}, {"class1": HINGE, "class0": "max(0, -1 - t)"}
    with_intercept = float(change("hard-svm", "delta", point, digits=8).value)
    assert float(change(model(loss=shifted, penalty="0"), "delta", point, digits=8).value) == with_intercept
    perceptron = change(model(loss="max(0, -t)", penalty="0", intercept=True), "delta", point, digits=8)
    assert (float(perceptron.value), perceptron.above) == (pytest.approx(with_intercept, rel=1e-7), "collapsed")
    for loss in ("max(1 - t, (1 - t)/100)", "exp(t)"):
        assert "delta_star" not in model(loss=loss, penalty="0").boundaries


@pytest.mark.parametrize("loss", ["max(0, |t| - 1/2)", "max(0, -t - 1)"])
def test_an_intercept_that_is_free_to_move_is_not_given_a_value(loss):
    data = {"kind": "linear", "noise": "0.7*point(0) + 0.3*point(1/2)", "signal": "point(0)"}
    table = numerics.sweep(model(loss=loss, penalty="|w|", intercept=True, data=data), {"delta": [0.5, 2]})
    assert list(table.phase) == ["underdetermined"] * 2


def test_a_formula_is_that_of_the_phase_that_the_values_decide():
    data = {"kind": "linear", "noise": "normal(0, sqrt(v))"}
    squares = model(loss="t^2/2", penalty="0", data=data, parameters={"v": "(0, inf)"})
    assert numerics.formula(squares, "mse", {"delta": "1/2"}).status == "no-solution"
    assert str(numerics.formula(squares, "mse", {"delta": 2}).formula) == "v"
    collapsed = numerics.formula("soft-svm", "error", {"delta": 9, "mu": 0.2, "sigma": 1, "pi1": 0.9})
    assert str(collapsed.formula) == "1/10" and "collapsed" in collapsed.message


@pytest.mark.parametrize(("sigma", "strength", "phase"), [(0.01, 0.2, ""), (2, 0.8, "interpolating")])
def test_the_end_of_a_mixtures_interpolation_scales_with_its_noise(sigma, strength, phase):
    """Scaling the features, with the penalty, changes nothing."""
    rooted = model(loss="(1 - t)^2", penalty="lambda*|w|", outer="sqrt(L)")
    table = numerics.sweep(
        rooted, {"delta": 0.5, "mu": [sigma / 2, 0.5], "sigma": [sigma, 1], "lambda": [strength, strength / sigma]}
    )
    assert list(table.phase) == [phase] * 2
    assert table["objective"][0] == pytest.approx(table["objective"][1]) and table["objective"][0] <= 0.5**0.5 + 1e-9


def test_a_table_may_interpolate_in_every_row(run):
    assert run("table sqrt-lasso delta=0.5 epsilon=0.1 lambda=0.05,0.1 --columns phase").out.count("interpolating") == 2


def test_a_vanishing_factor_does_not_lose_a_constraint():
    positive = model(loss="t^2/2", penalty="lambda*piecewise(w, w >= 0, inf)", data=NOISY)
    with pytest.raises(InputError, match="would lose"):
        numerics.solve(positive, {"delta": 4, "lambda": "0+"})


@pytest.mark.parametrize(
    ("keys", "point", "limit"),
    [
        ({"loss": "log(2 + exp(-t))", "penalty": "lambda*w^2/2"}, {"mu": 1}, math.log(2) / 2),
        ({"loss": "t^2/2", "penalty": "lambda*w^2/2 + 1", "data": NOISY}, {}, 1),
    ],
)
def test_the_limit_of_the_objective_keeps_its_constants(keys, point, limit):
    found = numerics.solve(model(**keys), point | {"delta": 0.5, "lambda": "0+"})
    assert float(found["objective"]) == pytest.approx(limit)


def test_outputs_that_do_not_follow_their_limit_are_undefined():
    recovered = numerics.solve("lasso", {"delta": 0.6, "epsilon": 0.1, "sigma": 0, "lambda": "0+"})
    assert recovered.phase == "recovered" and math.isnan(recovered["V"])
    data = {"kind": "linear", "noise": "(1 - epsilon)*normal(0, 1) + epsilon*cauchy(0, 1)"}
    robust = model(loss="huber(t, 1)", penalty="w^2/2", data=data, parameters=SHARE)
    found = numerics.solve(robust, {"delta": 2, "epsilon": "0+"}, 6)
    assert found["objective"] == math.inf and float(found["mse"]) == pytest.approx(0.438916, rel=1e-5)


def test_a_logarithm_that_may_save_a_mean_is_not_ignored():
    keys = {"loss": "huber(t, 1)", "penalty": "w^2/2", "data": NOISY | {"noise": "cauchy(0, 1)"}}
    assert numerics.solve(model(**keys, outputs={"size": "E[abs(t)]"}), {"delta": 2}, 4)["size"] == math.inf
    with pytest.raises(InputError, match="with these tails"):
        model(**keys, outputs={"size": "E[abs(t)/log(2 + abs(t))^2]"})


def test_ridgeless_regression_bears_students_noise():
    """The mse is 1 - delta plus the noise's variance, 5/3, times delta/(1 - delta)."""
    ridge = model(loss="t^2/2", penalty="lambda*w^2/2", data=NOISY | {"noise": "student(5, 0, 1)"})
    assert float(numerics.solve(ridge, {"delta": 0.5, "lambda": "0+"}, 8)["mse"]) == pytest.approx(1 / 2 + 5 / 3)
