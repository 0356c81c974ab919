"""A constraint for each class, against the hard-margin SVM and against finite fits."""

import math

import cvxpy as cp
import numpy as np
import pytest
from helpers.estimators import LINEAR, scalarized, solved_values

import derive
import numerics


def by_class(first, second, **entries):
    defaults = {"penalty": "w^2/2", "intercept": True}
    return scalarized(subject_to={"class1": first, "class0": second}, **defaults | entries)


@pytest.mark.parametrize(("margin", "delta", "mu", "pi1"), [(4, 0.5, 2, 0.1), (0.02, 2, 1, 0.7), (300, 0.1, 0.3, 0.5)])
def test_a_margin_for_each_class_is_the_hard_svm_scaled_and_shifted(margin, delta, mu, pi1):
    point = {"delta": delta, "mu": mu, "pi1": pi1}
    norm, bias = solved_values(derive.load("hard-svm"), point, ["q0", "bias"])
    scale = (margin + 1) / 2
    found = solved_values(by_class("t >= D", "t >= 1"), {**point, "D": margin}, ["q", "bias"])
    assert found == pytest.approx([(scale * norm) ** 2, scale * bias + (margin - 1) / 2], rel=1e-7)


def test_a_margin_for_each_class_ends_at_the_separability_threshold():
    point = {"mu": 1, "pi1": 0.3}
    (threshold,) = solved_values(derive.load("svm-threshold"), point, ["delta_star"])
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


@pytest.mark.sweep(one_in=9)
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
    assert solved_values(estimator, {**point, "delta": feasible}, ["q"]) == pytest.approx([fitted], rel=0.15)
    assert finite_fit(*constraints, infeasible, seed=0) is None
    with pytest.raises(numerics.NoSolution, match="no fit meets the constraints"):
        numerics.solve(estimator, {**point, "delta": infeasible})


def test_beside_a_loss_one_class_may_go_without_a_constraint():
    shared = {"penalty": "w^2/2", "intercept": True}
    constrained = scalarized(loss="max(0, 1 - t)", subject_to={"class0": "t >= 1"}, **shared)
    as_losses = scalarized(loss={"class1": "max(0, 1 - t)", "class0": "piecewise(0, t >= 1, inf)"}, **shared)
    point = {"delta": 1, "mu": 1}
    assert solved_values(constrained, point, ["m", "bias"]) == pytest.approx(
        solved_values(as_losses, point, ["m", "bias"])
    )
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
        scalarized(penalty="w^2", **entries)


@pytest.mark.parametrize("condition", ["t >= 1", "1 <= t <= 3", "t == 1"])
def test_a_constraint_on_one_class_holds_up_to_as_many_of_its_samples_as_one_on_both(condition):
    """Without an intercept the margins of the two classes have one law, so only the number of constraints counts."""

    def threshold(subject_to):
        model = derive.scalarize(derive.Estimator("max(0, 1 - t)", "w^2/2", "mixture", subject_to=subject_to))
        (row,) = numerics.boundary(model, "delta", {"mu": 1, "pi1": "0.3"}, digits=8).rows
        (change,) = row.boundaries
        assert change.above in ("infeasible", "inseparable")
        return float(change.value)

    assert 0.3 * threshold({"class1": condition}) == pytest.approx(threshold(condition), rel=1e-7)
