"""`expand` with exponentials and logarithms, against classical series, and the regime that it states."""

import mpmath
import pytest
import sympy as sp

import numerics
from numerics.closed_forms import logarithmic_series

X = sp.Symbol("x", positive=True)


def assert_is(result, expected):
    assert result.status == "solved", result.message
    gap = result.formula.xreplace({result.parameter: X}) - sp.sympify(expected, {"x": X})
    assert [abs(gap.subs(X, value).evalf(30)) < 1e-20 for value in (3, sp.Rational(7, 2))] == [True, True]


@pytest.mark.parametrize(
    ("formula", "at", "terms", "expected"),
    [
        ("hazard(x)", "inf", 4, "x + 1/x - 2/x^3 + 10/x^5"),
        ("hazard(2*x + 1)", "inf", 4, "2*x + 1 + 1/(2*x) - 1/(4*x^2)"),
        ("(1 - Phi(x))/phi(x)", "inf", 3, "1/x - 1/x^3 + 3/x^5"),
        ("(1 - erf(x))*exp(x^2)", "inf", 2, "(1/x - 1/(2*x^3))/sqrt(pi)"),
        ("erfc(x)", "inf", 2, "exp(-x^2)*(1/x - 1/(2*x^3))/sqrt(pi)"),
        ("E[max(0, G - x)]/phi(x)", "inf", 2, "1/x^2 - 3/x^4"),
        ("Gamma(x + 1/2)/Gamma(x)", "inf", 3, "sqrt(x)*(1 - 1/(8*x) + 1/(128*x^2))"),
        ("Gamma(x + 1)", "inf", 3, "sqrt(2*pi*x)*(x/E)^x*(1 + 1/(12*x) + 1/(288*x^2))"),
        ("log(Gamma(x))", "inf", 3, "(x - 1/2)*log(x) - x + log(2*pi)/2 + 1/(12*x)"),
        ("log(Phi(-x))", "inf", 3, "-x^2/2 - log(x*sqrt(2*pi)) - 1/x^2"),
        ("log(cosh(x))", "inf", 2, "x - log(2)"),
        ("log(exp(-x) + exp(-2*x))", "inf", 1, "-x"),
        ("1 + log(1 + x)/x", "inf", 3, "1 + log(x)/x + 1/x^2"),
        ("x^x", "0", 3, "1 + x*log(x) + x^2*log(x)^2/2"),
    ],
)
def test_a_classical_series(formula, at, terms, expected, typed):
    model = typed(f'[parameters]\nx = "(0, inf)"\n[outputs]\nf = "{formula}"')
    assert_is(numerics.expand(model, "f", f"x={at}", terms=terms), expected)


def implicit(typed, equation):
    text = f'[parameters]\nx = "(0, inf)"\n[unknowns]\nu = "(-inf, inf)"\n[equations]\ne = "{equation}"\n'
    return typed(text + '[outputs]\nf = "u"')


@pytest.mark.parametrize(
    ("equation", "terms", "expected"),
    [
        ("u*exp(u) = x", 3, "log(x) - log(log(x)) + log(log(x))/log(x)"),
        ("1 - Phi(u) = 1/(2 + x)", 2, "sqrt(2*log(x)) - log(4*pi*log(x))/(2*sqrt(2*log(x)))"),
    ],
)
def test_lamberts_function_and_the_normal_quantile(equation, terms, expected, typed):
    assert_is(numerics.expand(implicit(typed, equation), "f", "x=inf", terms=terms), expected)


def test_the_threshold_of_sparse_recovery_nears_its_series():
    result = numerics.expand("l1-threshold", "rho", "delta=0", terms=3)
    solved = numerics.solve("l1-threshold", {"delta": "1e-30"})["rho"]
    parts = [term.coefficient.subs(result.parameter, sp.Rational(1, 10**30)) for term in result.terms]
    gaps = [abs(float(sum(parts[:k])) / solved - 1) for k in (1, 2, 3)]
    assert float(parts[0]) == pytest.approx(1 / (60 * mpmath.log(10)))
    assert gaps[0] > 5 * gaps[1] > 25 * gaps[2]


def test_a_wrong_term_in_the_logarithm_is_not_printed(monkeypatch):
    derive_terms = logarithmic_series.inverted

    def off_a_little(*arguments):
        inversion = derive_terms(*arguments)
        true_terms = inversion.expansion.terms
        inversion.expansion.terms = lambda output, *rest: true_terms(output * sp.Rational(1001, 1000), *rest)
        return inversion

    monkeypatch.setattr(logarithmic_series, "inverted", off_a_little)
    assert "do not match" in numerics.expand("l1-threshold", "rho", "delta=0", terms=1).message


def test_the_regime_is_typeset_for_the_limit():
    many = numerics.expand("soft-svm", "error", "delta=inf", {"mu": 1, "tau": 1}, terms=1)
    few = numerics.expand("hard-svm", "error", "delta=0", terms=1)
    assert "delta <" not in many.regime + few.regime
    assert r"values like $\mu = " in few.to_latex()


def test_a_divisor_with_a_kink_is_stated_by_its_side():
    regime = numerics.expand("ridge-regression", "mse", "lambda=0", terms=1).regime
    assert "delta - 1 > 0" in regime and "!=" not in regime
