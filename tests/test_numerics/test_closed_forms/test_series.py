"""`expand` on estimators and bounds, against known expansions and extrapolated solutions."""

import random
from fractions import Fraction

import mpmath
import pytest
import sympy as sp
from helpers.wider_models import MODELS, estimator

import derive
import numerics
from derive.formulas.special import phi


def by_name(formula):
    return formula.xreplace({x: sp.Symbol(x.name, positive=True) for x in formula.free_symbols})


@pytest.mark.parametrize(
    ("model", "output", "at", "given", "expected"),
    [
        ("lad", "mse", "delta=inf", {"lambda": 0, "epsilon": 0}, "pi*sigma^2/(2*delta)"),
        ("hard-svm", "error", "delta=0", {"pi1": "1/2"}, "1/2 - mu^2/sigma^2*sqrt(delta/(2*pi))"),
        (
            "hard-svm",
            "margin",
            "delta=delta_star-",
            {"mu": 0, "sigma": 1, "pi1": "1/2"},
            "sqrt(2*pi)*(delta_star - delta)/8",
        ),
        ("svm-threshold", "delta_star", "mu=0", {"pi1": "1/2"}, "2 + 4*mu^2/(pi*sigma^2)"),
        ("ridge-regression", "mse", "lambda=0", {"delta": 1}, "sigma^2/(2*sqrt(L))"),
        ("lasso", "selected", "delta=inf", {}, "1 - (1 - epsilon)*L*sqrt(2/(pi*delta))/sigma"),
    ],
)
def test_known_expansions_come_out_in_symbols(model, output, at, given, expected):
    expected = by_name(sp.sympify(expected)).subs(sp.Symbol("L", positive=True), sp.Symbol("lambda", positive=True))
    result = numerics.expand(model, output, at, given, len(sp.Add.make_args(expected)), symbolic=True)
    assert result.status == "solved" and "not proved" in result.message
    assert sp.simplify(by_name(result.formula) - expected) == 0


@pytest.mark.parametrize(
    ("model", "output"),
    [("soft-svm", "error"), ("ls-svm", "error"), ("squared-hinge", "error"), ("logistic-mixture", "error"),
     ("huber", "mse"), ("ridge-regression", "mse"), ("elastic-net", "mse")],
)  # fmt: skip
@pytest.mark.sweep(one_in=6)
def test_coefficients_match_extrapolated_solutions(model, output):
    draws = random.Random(model)
    names = [p.name for p in derive.load(model).parameters if p.name != "delta"]
    point = {name: Fraction(draws.randint(55, 75), 100) + (name == "mu") for name in names}
    first, second = numerics.expand(model, output, "delta=inf", point).terms
    with mpmath.workdps(60):
        deltas = [10**k for k in (8, 10, 12)]
        values = [numerics.solve(model, {**point, "delta": delta}, 40)[output] for delta in deltas]
        powers = [first.power, second.power, 2 * second.power - first.power]
        rows = [[mpmath.mpf(delta) ** (mpmath.mpf(k.numerator) / k.denominator) for k in powers] for delta in deltas]
        fitted = mpmath.lu_solve(rows, values)
    assert [first.value, second.value] == pytest.approx([fitted[0], fitted[1]], rel=1e-5)


def test_a_constant_has_its_equation_and_any_digits():
    result = numerics.expand("soft-svm", "error", "delta=inf", {"mu": 1, "tau": 3}, digits=40)
    with mpmath.workdps(50):
        a = mpmath.findroot(lambda a: mpmath.ncdf(a) - mpmath.npdf(a), 0)
        assert abs(result.terms[1].value - mpmath.npdf(1) / (2 * mpmath.npdf(a))) < 1e-39
    assert result.where and r"\cdots" in result.to_latex()


def test_no_power_is_fitted_where_there_is_none(run):
    result = run("expand box-relaxation ber --at delta=inf --json").json()
    assert "flat" in result["message"] and not any(term["power"] != "0" for term in result["terms"])


@pytest.mark.parametrize("line", ["lasso mse --at delta", "lasso typo --at delta=inf", "lasso mse --at delta=-3"])
def test_a_bad_request_for_an_expansion(line, run):
    assert run(f"expand {line}").status == 2


def test_the_known_decay_of_the_least_squares_svm_and_of_huber_regression():
    mu, sigma = sp.symbols("mu sigma", positive=True)
    second = numerics.expand("ls-svm", "error", "delta=inf", {"pi1": "1/2"}, symbolic=True).terms[1].coefficient
    s = mu / sigma
    expected = phi(s) * (1 + s**2) / (2 * s)
    assert sp.simplify(by_name(second) - expected) == 0
    (term,) = numerics.expand("huber", "mse", "delta=inf", {"lambda": 0, "epsilon": 0, "k": 1}, terms=1).terms
    inside = mpmath.erf(1 / mpmath.sqrt(2))
    assert term.value == pytest.approx((1 - 2 * mpmath.npdf(1)) / inside**2)


@pytest.mark.long
def test_a_typed_loss_expands(typed):
    model = typed('[estimator]\nloss = "piecewise(0, t >= 1, inf)"\npenalty = "w^2/2"\n'
                  '[data]\nkind = "teacher"\nlink = "step(u)"')  # fmt: skip
    (term,) = numerics.expand(model, "error", "delta=inf", terms=1).terms
    assert term.power == -1 and term.value == pytest.approx(0.5004889317765, rel=1e-11)


def test_the_soft_margin_tends_to_the_hard_one():
    point = {"delta": 2, "mu": 1}
    first = numerics.expand("soft-svm", "error", "tau=inf", point).terms[0]
    assert first.value == pytest.approx(numerics.solve("hard-svm", point)["error"], rel=1e-13)


@pytest.mark.long
def test_the_mles_bias_vanishes_with_kappa():
    first, second = numerics.expand("logistic-mle", "alpha", "kappa=0", {"gamma": 2}).terms
    near = numerics.solve("logistic-mle", {"gamma": 2, "kappa": "1e-6"})["alpha"]
    assert [first.value, second.value] == pytest.approx([1, (near - 1) * 10**6], rel=1e-4)


@pytest.mark.parametrize("output", ["1/(1 + x^5)", "1 + x^8", "u", "1 + x + x^8", "1 + x^20"])
def test_a_high_power_is_not_called_flat(output, typed):
    model = typed(f'[equations]\ne = "u^3 + u = 2 + x^7"\n[unknowns]\nu = "(0, inf)"\n'
                  f'[parameters]\nx = "(0, inf)"\n[outputs]\ny = "{output}"')  # fmt: skip
    assert "flat" not in numerics.expand(model, "y", "x=0").message


@pytest.mark.parametrize(
    ("model", "given", "expected"),
    [
        ("ridge-iid-l2", {}, "v/(factorial(k)*sqrt(2*m*(2*k + 1)))"),
        ("ridge-equal-weight-l2", {"d": 3, "k": 1}, "20*2^(1/3)*v/m^(5/6) + 4*v/m"),
        ("ridge-grid-rounded-l2", {"d": 2, "k": 1}, "3*v/(2*q*sqrt(m)) + 2*q^3*v/(3*m^(3/2))"),
    ],
)
def test_a_bound_is_expanded_in_the_width(model, given, expected):
    result = numerics.expand(model, "l2_error", "m=inf", given)
    assert sp.simplify(by_name(result.formula) - by_name(sp.sympify(expected))) == 0


def test_a_power_that_depends_on_a_parameter_asks_for_its_value():
    assert "give its parameters values" in numerics.expand("ridge-makovoz", "lp_error", "m=inf").message
    (term,) = numerics.expand("ridge-makovoz", "lp_error", "m=inf", {"p": 4, "d": 3}).terms
    assert term.power == Fraction(-7, 12)
    with pytest.raises(derive.InputError, match="only go to infinity"):
        numerics.expand("ridge-iid-l2", "l2_error", "m=3")


@pytest.mark.long
def test_a_factor_may_hold_the_density_that_weights_its_integral():
    model = estimator(*MODELS["bernoulli"])
    limit, slope = (float(term.value) for term in numerics.expand(model, "excess", "delta=inf").terms)
    assert float(numerics.solve(model, {"delta": 10**6})["excess"]) == pytest.approx(limit + slope / 1e6, abs=1e-9)
