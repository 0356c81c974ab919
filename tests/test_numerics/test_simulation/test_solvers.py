"""Each fast solver finds the fit that Clarabel or scikit-learn finds, and a fit that is not optimal is noticed."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import sympy as sp
from scipy.optimize import linprog
from scipy.special import expit

from derive.calculus.convex import read_convex
from derive.classes.losses import MulticlassLoss
from numerics.simulation import convex_fit, interior_point
from numerics.simulation.balance import unbalanced_direction
from numerics.simulation.clarabel_fit import fit_by_clarabel
from numerics.simulation.classes_fit import ClassesProblem, fit_classes
from numerics.simulation.convex_fit import fit_convex, has_other_fits
from numerics.simulation.convex_problem import ConvexProblem, OuterAt
from numerics.simulation.interior_point import fit_by_interior_point
from numerics.simulation.interpolation import interpolated
from numerics.simulation.lbfgs_fit import fit_in_steps
from numerics.simulation.optimality import is_optimal
from numerics.simulation.piecewise_cost import compile_convex
from numerics.support.time_limit import Unsettled

x = sp.Symbol("x", real=True)
SQUARE = x**2 / 2
ABSOLUTE = sp.Piecewise((-x, x < 0), (x, True))
HUBER = sp.Piecewise((-x - sp.S.Half, x < -1), (SQUARE, x < 1), (x - sp.S.Half, True))
HINGE = sp.Piecewise((1 - x, x < 1), (0, True))
BOX = sp.Piecewise((sp.oo, x < -1), (0, x <= 1), (sp.oo, True))
NONNEGATIVE = sp.Piecewise((sp.oo, x < 0), (x / 10, True))
EQUATION = sp.Piecewise((0, sp.Eq(x, 0)), (sp.oo, True))
NONE = sp.S.Zero


@cache
def cost(formula):
    return compile_convex(read_convex(formula, x), {}, [])()


def regression(losses, penalty, samples, intercept=False, noise=1.0):
    """A sparse regression on 30 features, whose samples are shared equally among the losses."""
    generator = np.random.default_rng(samples)
    matrix = generator.standard_normal((samples, 30)) / 30**0.5
    offset = -matrix[:, :3].sum(axis=1) * 2 + noise * generator.standard_normal(samples)
    groups = list(zip(np.array_split(np.arange(samples), len(losses)), map(cost, losses), strict=True))
    column = np.resize([1.0, -1.0, -1.0], samples) if intercept else None
    return ConvexProblem(lambda _: groups, cost(penalty), offset, matrix, column)


def on_kinks(problem, fit):
    weights = problem.penalty.snapped(fit.weights, problem.weight_unit, fit.blur)
    arguments, _ = problem.arguments_and_losses(fit, problem.usual_losses)
    return np.isin(np.concatenate([weights, arguments]), [-1, 0, 1]).tolist()


@pytest.mark.sweep(one_in=1)
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    ("losses", "penalty", "samples"),
    [
        ([SQUARE], ABSOLUTE / 5, 20),
        ([SQUARE], ABSOLUTE / 1000, 20),
        ([SQUARE], SQUARE / 10**6, 20),
        ([SQUARE], BOX, 45),
        ([HUBER], NONNEGATIVE, 45),
        ([ABSOLUTE], NONE, 91),
        ([HINGE, 3 * HINGE], SQUARE / 10, 90),
        ([HINGE], ABSOLUTE / 10, 20),
        ([EQUATION], ABSOLUTE, 20),
        ([BOX], SQUARE, 35),
    ],
)
def test_the_interior_point_method_agrees_with_clarabel(losses, penalty, samples, intercept):
    problem = regression(losses, penalty, samples, intercept)
    assert interior_point.accepts(problem)
    ours = fit_by_interior_point(problem, 2.0)
    theirs = fit_by_clarabel(problem, None, 2.0)
    assert [*ours.weights, ours.bias] == pytest.approx([*theirs.weights, theirs.bias], abs=1e-5)
    assert on_kinks(problem, ours) == on_kinks(problem, theirs)


def test_a_lasso_with_a_tiny_penalty_selects_as_many_weights_as_there_are_samples():
    problem = regression([SQUARE], ABSOLUTE / 10**10, 20)
    fit, _ = fit_convex(problem)
    assert np.count_nonzero(problem.penalty.snapped(fit.weights, problem.weight_unit, fit.blur)) == 20


@pytest.mark.parametrize("is_root", [False, True])
@pytest.mark.parametrize("large", [10, 700])
def test_a_lasso_with_little_noise_selects_the_same_weights_at_any_scale_of_it(monkeypatch, is_root, large):
    """Once the noise is far below the signal, the fit's errors are proportional to it."""
    monkeypatch.setattr(convex_fit, "_LARGE", large)
    monkeypatch.setattr(convex_fit, "_STEPS_PER_ROW", 100)

    def selected(noise):
        problem = regression([SQUARE], ABSOLUTE * (sp.S.Half if is_root else noise), 60, noise=float(noise))
        if is_root:
            problem = replace(problem, outer=lambda total: OuterAt(np.sqrt(total), 0.5 / np.sqrt(total)))
        fit, _ = fit_convex(problem)
        return np.flatnonzero(problem.penalty.snapped(fit.weights, problem.weight_unit, fit.blur)).tolist()

    usual = selected(sp.Rational(1, 100))
    assert len(usual) > 6
    assert selected(sp.Rational(1, 10**5)) == usual


@pytest.mark.parametrize("penalty", [NONE, BOX])
def test_a_fit_with_no_cost_at_all_is_found_and_is_not_unique(penalty):
    problem = regression([HUBER], penalty, 9, intercept=True, noise=0.01)
    fit, _ = fit_convex(problem)
    assert np.abs(problem.arguments(fit)).max() < 1e-8
    assert has_other_fits(problem, fit.weights, np.random.default_rng(0))


@pytest.mark.parametrize(("loss", "penalty", "samples"), [(BOX, SQUARE, 200), (EQUATION, BOX, 28)])
def test_constraints_that_cannot_be_met_give_no_fit(loss, penalty, samples):
    problem = regression([loss], penalty, samples)
    assert fit_by_interior_point(problem, 1.0) is None
    assert fit_by_clarabel(problem, None, 1.0) is None


@pytest.mark.parametrize(("loss", "penalty"), [(-x, ABSOLUTE), (ABSOLUTE, x**4), (EQUATION, ABSOLUTE)])
def test_the_interior_point_method_declines_what_it_cannot_decide(loss, penalty):
    assert not interior_point.accepts(regression([loss], penalty, 45))


def test_many_samples_on_kinks_do_not_keep_a_fit_from_the_full_tolerance(monkeypatch):
    monkeypatch.setattr(interior_point, "_LEAST_TOLERANCE", interior_point._TOLERANCE)
    monkeypatch.setattr(interior_point, "_MOST_STEPS", 25)
    for samples in range(300, 320):
        assert fit_convex(regression([HINGE, 3 * HINGE], SQUARE, samples, intercept=True)) is not None


def test_a_fit_that_is_not_shown_optimal_is_not_returned(monkeypatch):
    monkeypatch.setattr(interior_point, "_MOST_STEPS", 3)
    with pytest.raises(Unsettled, match="optimal"):
        fit_convex(regression([SQUARE], ABSOLUTE / 5, 20))


def test_the_check_of_optimality_refuses_a_fit_that_is_slightly_off():
    problem = regression([SQUARE], ABSOLUTE / 5, 20, intercept=True)
    best = fit_by_clarabel(problem, None, 1.0)

    def passes(fit, weight=1.0):
        return is_optimal(problem, weight, fit, weight * problem.arguments(fit), 1e-7)

    assert passes(best)
    assert not passes(best, weight=1.001)
    assert not passes(best._replace(bias=best.bias + 1e-5))
    assert not any(passes(best._replace(weights=best.weights + 1e-5 * unit)) for unit in np.eye(30))


@pytest.mark.sweep(one_in=1)
@pytest.mark.parametrize(("losses", "penalty"), [([SQUARE], ABSOLUTE / 5), ([HUBER, 2 * HUBER], BOX)])
def test_lbfgs_gives_the_same_fit_in_enough_steps_and_none_in_too_few(losses, penalty):
    problem = regression(losses, penalty, 60, intercept=True)
    exact = fit_by_interior_point(problem, 1.0)
    quick = fit_in_steps(problem, 300)
    assert [*quick.weights, quick.bias] == pytest.approx([*exact.weights, exact.bias], abs=1e-4)
    assert on_kinks(problem, quick) == on_kinks(problem, exact)
    assert fit_in_steps(problem, 5) is None


@pytest.mark.parametrize("strength", [sp.Rational(9, 10), sp.Rational(1, 100)])
def test_a_large_square_root_lasso_is_fitted_as_a_small_one_is(monkeypatch, strength):
    problem = replace(regression([SQUARE], strength * ABSOLUTE, 20), outer=lambda L: OuterAt(L**0.5, 0.5 / L**0.5))
    small, _ = fit_convex(problem)
    monkeypatch.setattr("numerics.simulation.convex_fit._LARGE", 1)
    monkeypatch.setattr("numerics.simulation.convex_fit._STEPS_PER_ROW", 20)
    large, _ = fit_convex(problem)
    assert large.interpolates == small.interpolates == (strength < 0.1)
    assert large.weights == pytest.approx(small.weights, abs=1e-4)


@pytest.mark.sweep(one_in=1)
@pytest.mark.parametrize("repeats", [1, 3])
def test_the_balance_of_vectors_agrees_with_linear_programming(repeats):
    generator = np.random.default_rng(0)
    answers = []
    for _ in range(60):
        vectors = np.tile(np.sign(generator.standard_normal((14, 7))), repeats)  # with ties, and dependent columns
        is_separable = linprog(np.zeros(7 * repeats), -vectors, -np.ones(14), bounds=(None, None)).success
        assert (unbalanced_direction(vectors, np.zeros(7 * repeats)) is not None) == is_separable
        target = generator.uniform(-0.8, 1.8, 14) @ vectors
        is_balanced = linprog(np.zeros(14), A_eq=vectors.T, b_eq=target, bounds=(0, 1)).success
        assert (unbalanced_direction(vectors, target) is None) == is_balanced
        answers.append((is_separable, is_balanced))
    assert len(set(answers)) == 4


@pytest.mark.sweep(one_in=1)
@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("samples", [15, 90])
@pytest.mark.parametrize(("is_square", "ridge"), [(True, 0), (True, 0.5), (False, 0.5), (False, 1e-5)])
def test_a_fit_of_classes_is_scikit_learns(is_square, ridge, samples, intercept):
    from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge

    labels = np.resize([0, 1, 2, 2, 0], samples)
    features = np.random.default_rng(0).standard_normal((samples, 30)) / 30**0.5 + np.eye(30)[labels] / 2
    targets = np.eye(3)[labels]
    if is_square:
        loss = MulticlassLoss.SQUARE
        theirs = (Ridge(ridge) if ridge else LinearRegression()).set_params(fit_intercept=intercept)
        theirs.fit(features, targets)
    else:
        loss = MulticlassLoss.SOFTMAX
        theirs = LogisticRegression(C=1 / ridge, fit_intercept=intercept, solver="newton-cholesky", tol=1e-12)
        theirs.fit(features, labels)
    weights, bias = fit_classes(ClassesProblem(features, targets, loss, ridge, intercept))
    assert weights == pytest.approx(theirs.coef_, abs=1e-5 * np.abs(weights).max())
    assert bias == pytest.approx(theirs.intercept_ + np.zeros(3), abs=1e-4)


def test_interpolation_is_accurate_with_few_values_computed():
    generator = np.random.default_rng(0)
    points = np.append(generator.standard_cauchy(3000), np.zeros(100))
    groups = np.append(generator.choice([1.0, 30.0], 3099), 5.0)
    values = expit(groups * points)
    exact = np.array([values, groups * values * (1 - values)])
    computed = []

    def compute(rows):
        computed.extend(rows)
        return exact[:, rows]

    found = interpolated(compute, points, groups)
    assert found[0] == pytest.approx(exact[0], abs=5e-5)
    assert found[1].sum() == pytest.approx(exact[1].sum(), rel=1e-4)
    assert len(computed) < 500
