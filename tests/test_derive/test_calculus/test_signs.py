"""Signs that follow from the ranges of powers and monotone functions."""

import pytest
import sympy as sp

from derive.calculus.signs import known_sign
from derive.formulas.declared import POSITIVE, REAL, Declared
from derive.formulas.expressions import parse_formula
from derive.formulas.special import Phi
from derive.problems.notation import SampleMean
from derive.problems.symbols import t

DOMAINS = {
    "g": POSITIVE,
    "a": POSITIVE,
    "b": POSITIVE,
    "p": sp.Interval.open(0, 1),
    "k": sp.Interval.open(2, 5),
    "x": REAL,
}
SYMBOLS = {name: Declared(name, domain) for name, domain in DOMAINS.items()}


@pytest.mark.parametrize(
    "text",
    [
        "1 - (1 + g)^(-a)",
        "sqrt(1 - exp(-a))",
        "p^(-a) - 1",
        "1 - (g/(1 + g))^a",
        "1 - (1 - p^a)^b",
        "2 - (1 + g)^(-a) - p^b",
        "1 - (1 + g)^(1 - k)",
        "-log(1 - 2^(-a))",
        "(2 + g)^a - (1 + g)^a",
        "p^a - p^(a + b)",
        "log(a + b) - log(a)",
        "Phi(x + a) - Phi(x)",
        "Phi(a) - 1/2",
        "erfc(x) - erfc(x + a)",
        "1 - erfc(a)",
        "pi/2 - atan(x)",
        "cosh(a) - 1",
    ],
)
def test_a_sign_follows_from_the_domains(text):
    formula = parse_formula(text, SYMBOLS)
    assert (known_sign(formula), known_sign(-formula)) == (1, -1)


@pytest.mark.parametrize(
    "text",
    [
        "1 - (1 + g)^x",
        "1 - g^a",
        "1 - (k - 2)^a",
        "1/2 - p^a",
        "Phi(x) - 1/2",
        "Phi(a) - Phi(b)",
        "2*Phi(x) - Phi(x + a)",
        "g^a - g^(a + b)",
        "(2 + g)^x - (1 + g)^x",
        "1 - exp(-x^2)",
        "cosh(x) - 1",
    ],
)
def test_a_formula_that_can_be_zero_gets_no_sign(text):
    assert known_sign(parse_formula(text, SYMBOLS)) is None


def test_a_function_inside_a_mean_is_not_taken_for_one_number():
    variance = SampleMean(Phi(t) ** 2) - SampleMean(Phi(t)) ** 2
    assert known_sign(variance) is None
