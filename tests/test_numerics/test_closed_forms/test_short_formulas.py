"""`formula` against the literature's formulas, for their values and their length, and the phase that a range picks."""

import pytest
import sympy as sp
from helpers.estimators import scalarized

import derive
import numerics
from derive.closed_forms.grouping import printed_length
from derive.closed_forms.shortening import Short
from numerics.closed_forms import formulas

POINT = {"delta": "3/10", "lambda": "7/10", "sigma": "4/5", "r": "3/2", "mu": "6/5", "pi1": "7/10", "s": "1/2"}


def read(text):
    return sp.sympify(text.replace("lambda", "L")).xreplace({sp.Symbol("L"): sp.Symbol("lambda")})


def value_of(formula, result, point):
    for stated in result.where:
        formula = formula.xreplace({stated.lhs: stated.rhs})
    return float(formula.xreplace({x: sp.Rational(point[x.name]) for x in formula.free_symbols}))


def assert_agrees_with_the_solver(result, model, point):
    names = [p.name for p in (derive.load(model) if isinstance(model, str) else model).parameters]
    solved = numerics.solve(model, {name: point[name] for name in names})[result.quantity]
    assert result.is_explicit and value_of(result.formula, result, point) == pytest.approx(float(solved), rel=1e-12)


@pytest.mark.parametrize(
    ("given", "delta", "known"),
    [
        ({"lambda": "0+", "delta": "1..inf"}, "3", "sigma^2/(delta - 1)"),
        ({"lambda": "0+", "delta": "0..1"}, "3/10", "r^2*(1 - delta) + sigma^2*delta/(1 - delta)"),
        ({}, "3/10", "(r^2*z^2 + sigma^2/delta)/((1 + z)^2 - 1/delta)"),
    ],
)
def test_ridge_regression_is_as_short_as_in_papers(given, delta, known):
    result = numerics.formula("ridge-regression", "mse", given)
    assert_agrees_with_the_solver(result, "ridge-regression", POINT | given | {"delta": delta})
    assert printed_length(result.formula) <= 1.2 * printed_length(read(known))


def test_a_new_variable_is_the_positive_root_of_its_printed_equation():
    result = numerics.formula("ridge-regression", "mse")
    ((z, stated),) = result.roots.items()
    assert "where z > 0 solves" in result.to_text() and "sqrt" not in result.to_text()
    residual = (stated.lhs - stated.rhs).xreplace({x: sp.Rational(POINT[x.name]) for x in stated.free_symbols - {z}})
    assert [float(root) for root in sp.solve(residual, z)] == pytest.approx([value_of(z, result, POINT)])


@pytest.mark.parametrize("given", [{}, {"pi1": "1/2"}, {"lambda": "0+", "delta": "0..1"}])
def test_the_least_squares_svm_is_explicit(given):
    result = numerics.formula("ls-svm", "error", given)
    assert_agrees_with_the_solver(result, "ls-svm", POINT | given | {"delta": POINT["delta"]})
    assert len(result.to_text()) < 800


@pytest.mark.parametrize("covariance", [{}, {"covariance": "0.5*point(1) + 0.5*point(4)"}])
def test_a_constrained_fit_is_explicit(covariance):
    data = {"kind": "linear", "noise": "normal(0, s)", **covariance}
    model = scalarized(subject_to="t == 0", penalty="w^2", data=data, parameters={"s": "(0, inf)"})
    assert_agrees_with_the_solver(numerics.formula(model, "mse"), model, POINT)


def test_the_best_penalty_for_equal_classes_is_infinite():
    best = numerics.best_formula("ls-svm", "lambda", {"pi1": "1/2"}, minimize="error")
    worst = numerics.best_formula("ls-svm", "lambda", {"pi1": "1/2"}, maximize="error")
    assert (best.formula, worst.formula) == (sp.oo, 0) and best.is_best
    errors = [numerics.solve("ls-svm", {"delta": 2, "mu": 1, "lambda": penalty})["error"] for penalty in (0.1, 1, 100)]
    assert errors == sorted(errors, reverse=True)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("ridge-regression mse lambda=0+ delta=0..2", 2),
        ("ridge-regression mse lambda=0+ delta=0.99..1.01", 2),
        ("ridge-regression mse lambda=0 delta=0..1", 1),
        ("ridge-regression mse delta=-1..1", 2),
        ("ridge-regression mse delta=1..1", 2),
        ("ridge-regression mse delta=inf..1", 2),
        ("hard-svm error mu=1 sigma=1 pi1=1/2 delta=0..3.7", 0),
        ("hard-svm error mu=1 sigma=1 pi1=1/2 delta=0..3.71", 2),
        ("hard-svm error delta=0..3", 3),
        ("hard-svm error mu=0..2 sigma=1 pi1=1/2 delta=3", 3),
    ],
)
def test_a_range_must_lie_in_one_phase(line, status, run):
    assert run(f"formula {line}").status == status


def test_a_wrong_formula_is_not_printed(monkeypatch):
    monkeypatch.setattr(formulas, "shortened", lambda _, formula, *rest: Short(formula + sp.S("1/10**6"), (), True))
    for given in ({}, {"lambda": "0+"}):
        assert "does not match" in numerics.formula("ridge-regression", "mse", given).message


def test_two_roots_are_left_to_their_equation(typed):
    text = '[parameters]\na = "(0, 1)"\n[unknowns]\nu = "(0, inf)"\n[equations]\ne = "u^2 + a = 3*u"\n'
    assert not numerics.formula(typed(text + '[outputs]\nf = "u + 1"'), "f").is_explicit


def test_a_very_long_derivative_is_not_written_out():
    found = numerics.best_formula("ls-svm", "lambda", minimize="error")
    assert "0 = diff(error, lambda)" in found.to_text() and len(found.to_text()) < 900


def test_a_number_is_written_in_its_surd_and_the_phase_is_typeset():
    result = numerics.formula("ridge-regression", "mse", {"delta": 2, "lambda": 1, "sigma": 1, "r": 1})
    assert result.formula == sp.sqrt(2) - 1 and r"phase, $\delta >" in result.to_latex()


def test_a_formula_with_no_value_at_ordinary_points_is_given_as_it_is(typed):
    model = typed('[parameters]\na = "(0, inf)"\n[outputs]\nf = "sqrt(a - 500)*(a + a^2)/a"')
    result = numerics.formula(model, "f")
    assert value_of(result.formula, result, {"a": 504}) == pytest.approx(1010)


def test_a_classs_error_is_stated_in_the_overlaps():
    result = numerics.formula("ls-svm", "error1")
    assert result.to_dict()["formula"] == "Phi(-(bias + m)/(sqrt(q)*sigma))"
    assert_agrees_with_the_solver(result, "ls-svm", POINT)
