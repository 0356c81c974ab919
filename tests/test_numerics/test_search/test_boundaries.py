"""`boundary` finds each change of phase, however narrow, and is undecided where a phase may be missing."""

import json
from dataclasses import replace

import pytest
from helpers.estimators import NOISELESS, phase_change, scalarized, thresholds

import derive
import numerics
from derive import InputError


def test_boundaries_as_json_and_bad_questions():
    row = json.loads(numerics.boundary("hard-svm", "delta", {"mu": 0}, 5).to_json())["rows"][0]
    assert row["boundaries"] == [{"value": "2.0000", "below": "separable", "above": "inseparable", "enclosure": None}]
    assert numerics.boundary("hard-svm", "delta", {"mu": 0, "delta": "3..4"})[0].boundaries == ()
    for name, parameters, message in (("delt", {}, "delta"), ("delta", {}, "value for mu"), ("mu", {"mu": 1}, "vary")):
        with pytest.raises(InputError, match=message):
            numerics.boundary("hard-svm", name, parameters)


@pytest.mark.long
def test_a_boundary_is_undecided_where_a_phase_may_be_missing():
    pulled = scalarized(subject_to="t >= 0", penalty="(w - 1)^2", data={"kind": "mixture", "signal": "point(-1)"})
    tube = scalarized(subject_to="|t| <= c", penalty="w^2", data={"kind": "linear", "noise": "uniform(-1, 1)"})
    assert numerics.boundary(pulled, "delta", {"mu": 1}, 6).status == "undecided"
    assert numerics.boundary(tube, "c", {"delta": 10}, 6).status == "undecided"
    assert 0.9 < phase_change(tube, "c", {"delta": 10, "c": "0.5..0.96"}, digits=6).value < 0.95


def test_a_narrow_bump_of_the_noise_makes_a_narrow_phase():
    data = {"kind": "linear", "noise": "normal(0, 0.5 + 5/(1 + 1e8*(x - 4.0123)^2))"}
    below, above = thresholds(scalarized(subject_to="|t| <= 1", penalty="w^2", data=data), "x", delta=3, x="1..10")
    assert 4.011 < below < 4.0123 < above < 4.0135


def test_a_search_for_boundaries_names_the_single_values_that_it_leaves_out():
    data = NOISELESS | {"signal": "0.8*point(a) + 0.2*point(1)"}
    pursuit = scalarized(subject_to="t == 0", penalty="|w|", data=data, parameters={"a": "(-inf, inf)"})
    assert "a != 0" in numerics.boundary(pursuit, "a", {"delta": 0.7, "a": "-1..2"})[0].message


@pytest.mark.long
def test_a_narrow_phase_next_to_a_pole_is_found(run_on):
    """With equal weighted classes, at pi1 = 1/3, no kink holds the intercept and the weights never collapse."""
    losses = {"class1": "2*max(0, 1 - t)", "class0": "max(0, 1 - t)"}
    tables = {"estimator": {"loss": losses, "penalty": "w^2/2", "intercept": True}, "data": {"kind": "mixture"}}
    (row,) = run_on(tables, "boundary m.toml --for pi1 delta=1000 mu=0.01 --certify --digits 6 --json").json()["rows"]
    _, below, above, _ = (float(found["value"]) for found in row["boundaries"])
    assert 0.3 < below < 1 / 3 < above < 0.36


def test_a_far_range_has_the_phase_of_equations_that_cannot_be_met(run_on):
    """Class 1 has ten equations or more for each weight, so no fit meets them."""
    tables = {"estimator": {"loss": "(1 - t)^2", "subject_to": {"class1": "t == 1"}}, "data": {"kind": "mixture"}}
    assert "only the phase infeasible" in run_on(tables, "boundary m.toml --for delta delta=20..40 mu=1").out


def test_a_far_range_is_not_called_regular_without_a_root():
    """The same estimator, as if its threshold had not been derived."""
    estimator = derive.Estimator("(1 - t)^2", data="mixture", subject_to={"class1": "t == 1"})
    model = replace(derive.scalarize(estimator), phases=(), boundaries={})
    (row,) = numerics.boundary(model, "delta", {"delta": "20..40", "mu": 1}).rows
    assert row.status == "undecided"
    assert "a phase may be missing" in row.message


def test_the_end_of_the_interpolating_phase_is_where_the_constrained_fit_stops_being_best():
    (row,) = numerics.boundary("sqrt-lasso", "lambda", {"delta": 0.7, "epsilon": 0.2, "sigma": 0.5}, certify=True)
    first = row.boundaries[0]
    assert (first.below, first.above) == ("interpolating", "regular")
    assert float(first.value) == pytest.approx(0.4040151467, rel=1e-9)  # 1/sqrt(q_hat) of basis pursuit on these data


def test_unlike_classes_at_a_limit_are_not_said_to_have_no_boundary():
    data = {"kind": "classes", "shares": ["0.5", "0.3", "0.2"], "means": "orthogonal"}
    model = derive.scalarize(derive.Estimator("square", "lambda/2*w^2", data))
    (row,) = numerics.boundary(model, "delta", {"mu": 2, "lambda": "0+"}).rows
    assert row.status == "undecided"
