"""When some fit meets the constraints or separates the classes, against known thresholds and finite programs."""

import numpy as np
import pytest
from helpers.estimators import HINGE, NOISY, phase_at, phase_change, scalarized
from scipy import optimize

import derive
import numerics


def test_the_papers_thresholds_come_from_the_estimators():
    point = {"mu": 0.3, "pi1": 0.8}
    margin = scalarized(subject_to="t >= 1", penalty="|w|", intercept=True)
    soft = scalarized(loss=HINGE, penalty="w^2", intercept=True)
    teacher = {"kind": "teacher", "link": "sigmoid(u)", "signal": "normal(0, 2)"}
    pairs = [
        (phase_change(margin, "delta", point).value, numerics.solve("svm-threshold", point)["delta_star"]),
        (phase_change(soft, "delta", point).value, numerics.solve("svm-collapse", point)["delta_c"]),
        (
            1 / phase_change(scalarized(loss="softplus(-t)", data=teacher), "delta").value,
            numerics.solve("mle-existence", {"gamma": 2})["kappa_star"],
        ),
    ]
    for derived, catalogued in pairs:
        assert float(derived) == pytest.approx(float(catalogued), rel=1e-12)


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
        float(phase_change(scalarized(**keys, intercept=True, data=data), name, point, digits=9).value)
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
    estimator = scalarized(**keys)
    threshold = float(phase_change(estimator, "delta", point, digits=6).value)
    below, above = (
        numerics.simulate(estimator, point | {"delta": threshold * factor}, features=100, trials=4).shares[event]
        for factor in (0.7, 1.4)
    )
    assert abs(below - above) == 1


def test_labels_from_an_allowed_direction_stay_separable():
    data = {"kind": "teacher", "link": "step(u)", "signal": "point(1)"}
    positive = scalarized(subject_to="t >= 1", penalty="w^2", constraint="w >= 0", data=data)
    assert numerics.solve(positive, {"delta": 30}, digits=6).phase == "separable"


@pytest.mark.parametrize(
    ("data", "parameters"),
    [({"kind": "response", "response": "point(u)"}, {}), ({"kind": "linear", "noise": "point(c)"}, {"c": "(-1, 1)"})],
)
def test_data_that_may_be_noiseless_are_not_called_infeasible(data, parameters):
    exact = scalarized(subject_to="t == 0", penalty="|w|", data=data, parameters=parameters)
    assert numerics.sweep(exact, {"delta": 2} | dict.fromkeys(parameters, 0)).status != "no-solution"


@pytest.mark.parametrize(
    ("keys", "end"), [({"subject_to": "t >= 1", "penalty": "w^2"}, -5), ({"loss": HINGE, "penalty": "0"}, -2)]
)
def test_a_half_line_that_holds_zero_allows_more_than_its_cone(keys, end):
    half_line, long_box, cone = (
        float(phase_change(scalarized(**keys, constraint=constraint), "delta", {"mu": 1}, digits=8).value)
        for constraint in (f"w >= {end}", f"{end} <= w <= 1000", "w >= 0")
    )
    assert half_line == pytest.approx(long_box, rel=1e-7) and half_line > 1.1 * cone


@pytest.mark.long
def test_only_a_loss_that_levels_off_at_a_margin_has_the_threshold_of_separability():
    point, shifted = {"mu": 1, "pi1": 0.35}, {"class1": HINGE, "class0": "max(0, -1 - t)"}
    with_intercept = float(phase_change("hard-svm", "delta", point, digits=8).value)
    assert float(phase_change(scalarized(loss=shifted, penalty="0"), "delta", point, digits=8).value) == with_intercept
    perceptron = phase_change(scalarized(loss="max(0, -t)", penalty="0", intercept=True), "delta", point, digits=8)
    assert (float(perceptron.value), perceptron.above) == (pytest.approx(with_intercept, rel=1e-7), "collapsed")
    for loss in ("max(1 - t, (1 - t)/100)", "exp(t)"):
        assert "delta_star" not in scalarized(loss=loss, penalty="0").boundaries


def is_feasible(seed, delta, lower, upper):
    """Whether positive weights put every residual of noisy data with a negative signal in an interval."""
    generator = np.random.default_rng(seed)
    design = generator.normal(size=(int(100 * delta), 100)) / 10
    response = -design.sum(axis=1) + generator.normal(size=len(design))
    rows = optimize.LinearConstraint(design, response - upper, response - lower)
    return optimize.milp(np.zeros(100), constraints=rows, bounds=optimize.Bounds(0, np.inf)).status == 0


@pytest.mark.long
def test_feasibility_is_decided_where_no_threshold_has_a_root():
    data = NOISY | {"signal": "point(-1)"}
    tube = scalarized(subject_to="|t| <= 0.1", penalty="w^2", constraint="w >= 0", data=data)
    flat = scalarized(loss="max(0, |t| - 0.1)", constraint="w >= 0", data=data)
    assert is_feasible(0, 0.3, -0.1, 0.1) and not is_feasible(0, 0.8, -0.1, 0.1)
    assert [phase_at(tube, delta=0.3), phase_at(tube, delta=0.8)] == ["regular", "infeasible"]
    assert [phase_at(flat, delta=0.3), phase_at(flat, delta=0.8)] == ["underdetermined", "regular"]


def test_a_constraint_that_the_intercept_alone_can_meet_is_never_infeasible():
    level = scalarized(subject_to="score == 1", penalty="w^2", intercept=True, parameters={})
    assert phase_at(level, delta=3, mu=1) == "collapsed"


def test_a_tube_that_holds_the_noise_is_feasible_at_every_sample_size():
    tube = scalarized(subject_to="|t| <= c", penalty="w^2", data={"kind": "linear", "noise": "[-1, 1]"})
    table = numerics.sweep(tube, {"delta": 8, "c": [0.5, 1, 1.5]})
    assert list(table.phase) == ["infeasible", "recovered", "regular"]


def test_the_mean_of_random_features_is_no_free_intercept():
    data = NOISY | {"features": {"activation": "max(0, u)", "ratio": "2"}}
    assert "delta_star" not in scalarized(loss="max(0, t)", penalty="w^2", data=data).boundaries


@pytest.mark.parametrize(
    ("response", "is_infeasible"), [("point(0)", False), ("point(1)", False), ("point(2*u)", True)]
)
def test_an_unobserved_part_of_the_score_counts_only_if_the_response_follows_it(run_on, response, is_infeasible):
    """The intercept alone fits a constant response exactly, however many samples there are."""
    tables = {
        "estimator": {"subject_to": "t == 0", "penalty": "w^2/2", "intercept": True},
        "data": {"kind": "response", "response": response, "unobserved": "1"},
    }
    answer = run_on(tables, "solve m.toml delta=2 --json")
    assert (answer.json()["phase"] == "infeasible") == is_infeasible


@pytest.mark.parametrize("other", ["point(1)", "laplace(0, 1)"])
def test_a_noise_whose_share_vanishes_inside_a_domain_leaves_an_exact_fit(run_on, other):
    """At a = 0 there is no noise, so the true weights meet every constraint."""
    tables = {
        "estimator": {"subject_to": "t == 0", "penalty": "w^2/2"},
        "data": NOISY | {"noise": f"(1 - a^2)*point(0) + a^2*{other}"},
        "parameters": {"a": "(-1, 1)"},
    }
    for value, phase in ((0, "recovered"), (0.5, "infeasible")):
        assert run_on(tables, f"solve m.toml delta=2 a={value} --json").json()["phase"] == phase


@pytest.mark.parametrize("link", ["a^2*Phi(u)", "1 - a^2*Phi(u)"])
def test_a_class_whose_share_vanishes_inside_a_domain_leaves_an_exact_fit(run_on, link):
    """At a = 0 all labels are the same, so the intercept alone gives every sample the margin 1."""
    tables = {
        "estimator": {"subject_to": "t == 1", "penalty": "w^2", "intercept": True},
        "data": {"kind": "teacher", "link": link},
        "parameters": {"a": "(-1, 1)"},
    }
    assert run_on(tables, "solve m.toml delta=2 a=0 --json").json()["phase"] != "infeasible"
    assert run_on(tables, "solve m.toml delta=2 a=0.5 --json").json()["phase"] == "infeasible"


def test_noiseless_labels_are_always_separable():
    model = derive.scalarize(derive.Estimator("log(1 + exp(-t))", data={"kind": "teacher", "link": "step(u)"}))
    with pytest.raises(numerics.NoSolution):
        numerics.solve(model, {"delta": 1000})
