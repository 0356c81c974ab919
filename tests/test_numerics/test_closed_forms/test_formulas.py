"""Formulas for outputs, derivatives and best values, with the conditions under which they hold."""

from fractions import Fraction

import mpmath
import pytest
import sympy as sp
from helpers.estimators import NOISELESS, scalarized
from helpers.model_files import formula_in

import derive
import numerics


def test_a_formula_has_the_value_of_the_derivative():
    point = {"delta": Fraction(3, 2), "lambda": Fraction(1, 3), "sigma": 1, "r": 2}
    result = numerics.formula("ridge-regression", "diff(mse, lambda)")
    formula = result.formula.subs({stated.lhs: stated.rhs for stated in result.where})
    nearby = [numerics.solve("ridge-regression", {**point, "lambda": f"1/3 + {h}"})["mse"] for h in (-1e-5, 1e-5)]
    assert result.is_explicit and sp.count_ops(result.formula) < 15
    value = formula.subs({x: point[x.name] for x in formula.free_symbols})
    assert float(value) == pytest.approx((nearby[1] - nearby[0]) / 2e-5, rel=1e-7)


def test_the_best_penalty_is_a_formula_or_an_equation(run):
    ridge = run("optimize ridge-regression --minimize mse --exact lambda --json").json()
    assert (ridge["formula"], ridge["best"]) == ("sigma^2/r^2", True)
    assert not numerics.best_formula("ridge-regression", "lambda", maximize="mse").is_best
    box = numerics.best_formula("box-relaxation", "sigma", minimize="mse")
    assert not box.is_best and "stationary" in box.message


def test_a_column_is_any_formula(run):
    point = {"delta": 2, "mu": 1, "tau": 1}
    row = run("table soft-svm delta=2 mu=1 tau=1 --format csv --columns", "diff(error,delta),1-error").out.splitlines()[
        1
    ]
    errors = [numerics.solve("soft-svm", {**point, "delta": delta})["error"] for delta in (1.9999, 2, 2.0001)]
    for expected in ((errors[2] - errors[0]) / 2e-4, 1 - errors[1]):
        assert any(float(x) == pytest.approx(expected, rel=1e-5) for x in row.split(",") if x[-1:].isdigit())


def test_a_solution_gives_unknowns_and_boundaries():
    lasso = numerics.solve("lasso", {"delta": 2, "lambda": 1, "epsilon": 0.1})
    assert lasso["V_hat"] == pytest.approx(2 / (1 + lasso["V"]))
    assert numerics.solve("hard-svm", {"delta": 1, "mu": 0})["delta_star"] == pytest.approx(2)


def test_no_formula_for_a_derivative_at_a_kink(typed):
    model = typed('[parameters]\nx = "(-inf, inf)"\n[outputs]\ny = "abs(x) + x^2"\nz = "piecewise(1, x <= 1, x)"')
    for quantity, x in (("diff(y, x)", 0), ("diff(diff(y, x), x)", 0), ("diff(z, x)", 1)):
        assert numerics.formula(model, quantity, {"x": x}).status == "undecided"
    assert numerics.formula(model, "diff(y, x)", {"x": 2}).formula == 5


def test_a_best_value_that_can_leave_its_domain_says_so():
    data = {"kind": "linear", "noise": "normal(0, s)"}
    model = derive.scalarize(derive.Estimator("t^2/2", "(1 + lambda)*w^2/2", data))
    assert numerics.best_formula(model, "lambda", minimize="mse").message.startswith("where it lies in (0, inf)")
    assert numerics.best_formula("ridge-regression", "lambda", minimize="mse").is_best


def test_no_formula_is_given_for_what_does_not_exist(typed):
    roots = typed('[parameters]\na = "(0, inf)"\n[outputs]\nh = "sqrt(a - 2)"\nk = "sqrt(a - 2)^2"')
    asked = [
        (roots, "h", {"a": 1}),
        (roots, "k", {"a": 1}),
        ("sqrt-lasso", "mse", {"delta": 0.3, "lambda": 0.05, "epsilon": 0.1}),
        ("bayes-error", "diff(error, mu)", {"mu": 0, "pi1": 0.5}),
        ("soft-svm", "diff(margin, tau)", {"delta": 100, "mu": 0.1, "sigma": 1, "pi1": 0.2}),
    ]
    assert [numerics.formula(*each).status for each in asked] == ["undecided"] * len(asked)
    assert numerics.formula(roots, "h", {"a": 6}).formula == 2
    assert mpmath.isnan(numerics.solve("bayes-error", {"mu": 0})["diff(error, mu)"])


def test_a_jump_in_the_loss_leaves_a_best_value_only_stationary():
    data, loss = {"kind": "linear", "noise": "normal(0, 1)"}, "t^2/2 + (a - 1)^2 - 100*step(a - 3)"
    model = derive.scalarize(derive.Estimator(loss=loss, penalty="w^2/2", data=data, parameters={"a": "(0, inf)"}))
    found = numerics.best_formula(model, "a", {"delta": 2}, minimize="objective")
    assert found.formula == 1 and not found.is_best


def test_a_formula_is_that_of_the_phase_that_the_values_decide():
    data = {"kind": "linear", "noise": "normal(0, sqrt(v))"}
    squares = scalarized(loss="t^2/2", penalty="0", data=data, parameters={"v": "(0, inf)"})
    assert numerics.formula(squares, "mse", {"delta": "1/2"}).status == "no-solution"
    assert str(numerics.formula(squares, "mse", {"delta": 2}).formula) == "v"
    collapsed = numerics.formula("soft-svm", "error", {"delta": 9, "mu": 0.2, "sigma": 1, "pi1": 0.9})
    assert str(collapsed.formula) == "1/10" and "collapsed" in collapsed.message


def test_a_thresholds_formula_says_which_values_it_leaves_out():
    data = NOISELESS | {"signal": "0.8*point(a) + 0.2*point(1)"}
    pursuit = scalarized(subject_to="t == 0", penalty="|w|", data=data, parameters={"a": "(-inf, inf)"})
    assert "a != 0" in numerics.formula(pursuit, "delta_r").message
    assert numerics.formula(pursuit, "delta_r", {"a": 0}).formula != 1


@pytest.mark.parametrize(("domain", "is_best"), [("(-inf, inf)", False), ("(0, inf)", True)])
def test_a_best_value_needs_the_sign_of_every_factor(run_on, domain, is_best):
    """The bias is (c - 1)²/a, so c = 1 is its maximum where a is negative."""
    tables = {
        "estimator": {"loss": "t^2/2", "penalty": "w^2/2", "intercept": True},
        "data": {"kind": "linear", "noise": "normal((c - 1)^2/a, 1)"},
        "parameters": {"c": "(-inf, inf)", "a": domain},
    }
    assert ("it gives the least" in run_on(tables, "optimize m.toml --minimize bias --exact c").out) == is_best


def test_a_pole_keeps_a_stationary_value_from_being_called_the_best(run_on):
    """The slope vanishes only at the local maximum x = 1, and f has no upper bound next to x = 2."""
    tables = formula_in("x", "1/(x*(x - 2))")
    assert "it gives the" not in run_on(tables, "optimize m.toml --maximize f --exact x").out
