"""Formulas and values are read exactly as typed, or are refused with a clear error."""

from decimal import Decimal
from fractions import Fraction

import mpmath
import numpy as np
import pytest
import sympy as sp
from flint import arb
from helpers import by_hand
from hypothesis import given
from hypothesis import strategies as st

from derive import InputError, Phi, T
from derive.formulas.expressions import parse_formula
from derive.formulas.printing import escape_latex, latex_name, to_text
from derive.formulas.values import exact_value
from derive.terms.balls import enclose
from derive.terms.term import Term, number, symbol

SYMBOLS = {name: sp.Symbol(name, real=True) for name in ("x", "x1", "x2", "lambda", "gamma", "I", "delta")}
x, x1, x2, lam, gamma, big_i, delta = SYMBOLS.values()


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("2x + x**2", 2 * x + x**2),
        ("-x^2", -(x**2)),
        ("2^3^2", 512),
        ("2^-1", sp.S.Half),
        ("2e-3x", x / 500),
        ("e^x", sp.exp(x)),
        ("λ·|x| − δ²", lam * abs(x) - delta**2),
        ("10⁻³", sp.Rational(1, 1000)),
        ("gamma*I + Gamma(3)", gamma * big_i + 2),
        ("(x+1)(x-1)", (x + 1) * (x - 1)),
        ("1/2*x", x / 2),
        ("|x| + 2|x1|", abs(x) + 2 * abs(x1)),
        ("|(|x| - 1)|", abs(abs(x) - 1)),
        ("max(0, 1 - x) + Max(x, x1)", sp.Max(0, 1 - x) + sp.Max(x, x1)),
        ("step(0)", 0),
        ("piecewise(0, -1 <= x <= 1, inf)", sp.Piecewise((0, sp.And(x >= -1, x <= 1)), (sp.oo, True))),
    ],
)
def test_formulas_are_read_as_typed(text, meaning):
    assert parse_formula(text, SYMBOLS) == meaning


def test_a_declared_name_wins_over_a_constant():
    e = sp.Symbol("e")
    assert parse_formula("e + exp(1)", {"e": e}) == e + sp.E


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("1/2x", r"\(a/b\)\*c"),
        ("e^2x", "two readings"),
        ("x1x2", r"x1\*x2"),
        ("||x| - 1|", "abs"),
        ("|x|x1|x2|", "abs"),
        ("1 000", "operator"),
        ("1½", "slash"),
        ("lamda", "did you mean 'lambda'"),
        ("sqr(x)", "did you mean 'sqrt'"),
        ("(x", "missing"),
        ("1/0", "not real"),
        ("max(sqrt(-1), x)", "not real"),
        ("__import__('os').getcwd()", "remove the character"),
        ("9^9^9", "too large"),
        ("(9^9999)^9999", "too large"),
        ("exp(exp(exp(9)))", "too large"),
        ("Gamma(1e9)", "too large"),
        ("1e999999999999", "out of range"),
        ("(" * 200 + "x" + ")" * 200, "nested"),
        ("x+" * 9000 + "x", "10,000"),
    ],
    ids=lambda value: value[:20],
)
def test_unclear_or_oversized_formulas_are_refused(text, hint):
    with pytest.raises(InputError, match=hint):
        parse_formula(text, SYMBOLS)


@given(st.text("x12.e()+-*/^|, <", max_size=12))
def test_any_text_is_a_formula_or_a_clear_error(text):
    try:
        assert isinstance(parse_formula(text, SYMBOLS), sp.Expr)
    except InputError as error:
        assert "\n" not in str(error)


@pytest.mark.parametrize(
    "tenth",
    [0.1, "0.1", "1/10", " .1 ", np.float32(0.1), Fraction(1, 10), Decimal("0.1"), sp.Float(0.1), mpmath.mpf(0.1)],
)
def test_a_value_is_exact(tenth):
    assert exact_value(tenth) == sp.Rational(1, 10)


def test_long_values_keep_every_digit():
    assert exact_value("0." + "3" * 5000) == (1 - sp.Rational(1, 10**5000)) / 3
    assert to_text(sp.Integer(10) ** 5000) == "1" + "0" * 5000
    with mpmath.workprec(200):
        third = mpmath.mpf(1) / 3
    assert 0 < abs(exact_value(third) - sp.Rational(1, 3)) < sp.Rational(1, 2**200)


def test_a_decimal_exponent_is_not_expanded():
    assert float(exact_value("2*12^0.123456789012")) == pytest.approx(2 * 12**0.123456789012, rel=1e-14)


@pytest.mark.parametrize("value", ["nan", float("inf"), "0,5", "sqrt(-2)", "(-8)^(1/3)", "", None, True, 1j, [1], x])
def test_what_is_not_one_real_number_is_refused(value):
    with pytest.raises(InputError):
        exact_value(value)


def test_the_lower_tail_survives_evalf():
    assert float(Phi(-9)) == pytest.approx(1.1285884059538e-19, rel=1e-12, abs=0)
    with mpmath.workdps(40):
        assert float(T(2, -9)) == pytest.approx(float(by_hand.T2(mpmath.mpf(-9))), rel=1e-14, abs=0)
    assert T(2, 0) == sp.S.Half


def test_names_and_text_are_safe_in_latex():
    assert [latex_name(name) for name in ("pi1", "local", "a%b")] == [r"\pi_{1}", r"\mbox{local}", r"\mbox{a\%b}"]
    assert escape_latex(r"\input{x} 5% δ") == r"\textbackslash{}input\{x\} 5\% $\delta$"


@pytest.mark.parametrize("power", [1, 2, 3])
def test_a_whole_power_of_a_ball_round_zero_is_enclosed(power):
    x = symbol("x")
    ball = enclose(Term("power", x, number(power)), {x: arb(0, 0.5)})
    assert ball.contains(arb(0.5) ** power) and ball.contains(arb(-0.5) ** power) and ball.rad() < 0.51**power
