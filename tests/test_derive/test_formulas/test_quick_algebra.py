"""The quick forms of algebra against SymPy's own, and against values, on seeded random formulas."""

import random

import pytest
import sympy as sp

from derive.calculus.glances import signs_at_points, signs_in_form
from derive.calculus.signs import is_always_zero, is_nonnegative, known_sign
from derive.formulas.declared import Declared
from derive.formulas.parts import parts_of
from derive.formulas.quick import derivative, with_common_factors_out
from derive.formulas.ratios import factor
from derive.formulas.special import Phi

a, b = sp.symbols("a b", positive=True)
x = sp.Symbol("x", real=True)
n = sp.Symbol("n", nonnegative=True)
PLAIN = (a, b, x, n, sp.sqrt(a), sp.sqrt(a + b), sp.Integer(2), sp.Rational(-3, 4), sp.Integer(-1))
WITH_CALLS = (*PLAIN, sp.exp(x), sp.sqrt(2), sp.pi, b ** sp.Rational(123, 1000), sp.atan(a * x))
POINTS = [{a: 0.7, b: 1.9, x: -1.3, n: 0.4}, {a: 3.1, b: 0.2, x: 0.6, n: 2.3}, {a: 0.1, b: 0.3, x: 5.7, n: 0}]


def formula(generator, leaves, depth=3):
    if depth == 0:
        return generator.choice(leaves)
    left, right = (formula(generator, leaves, depth - 1) for _ in range(2))
    return generator.choice([left + right, left + right, left - right, left * right, left**2, left / (a + right**2)])


def value(expression, point):
    return float(expression.xreplace({name: sp.Float(each, 40) for name, each in point.items()}).evalf(30))


@pytest.mark.parametrize("seed", range(60))
def test_each_rewriting_keeps_the_value(seed):
    original = formula(random.Random(seed), WITH_CALLS)
    pairs = [(factor(original), original), (with_common_factors_out(original), original)]
    pairs += [(derivative(original, name), original.diff(name)) for name in (a, x)]
    for found, expected in pairs:
        for point in POINTS:
            assert value(found, point) == pytest.approx(value(expected, point), rel=1e-12, abs=1e-20)
    assert parts_of(original, sp.Pow, sp.exp) == original.atoms(sp.Pow, sp.exp)


@pytest.mark.parametrize("seed", range(60))
def test_the_signs_in_a_form_include_those_that_occur(seed):
    original = formula(random.Random(seed), PLAIN, depth=2)
    allowed = signs_in_form(original)
    occurring = {int(sp.sign(round(value(original, point), 15))) for point in POINTS}
    assert occurring | set(signs_at_points(original)) <= allowed


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ((a**2 - b**2) / (a + b) + 1 / a - 1 / a, a - b),
        ((a - 1) / (sp.sqrt(a) + 1), (a - 1) / (sp.sqrt(a) + 1)),
        (Phi(x) ** 2 * a - a, a * (Phi(x) - 1) * (Phi(x) + 1)),
        ((sp.sqrt(a + b) + 1) * (sp.sqrt(a + b) - 1) + 1 - a, b),
        (x + sp.oo, x + sp.oo),
    ],
)
def test_factors(given, expected):
    assert factor(given) == expected


def test_common_factors_leave_a_call_as_it_is():
    call = Phi(2 * a + 2 * b)
    assert with_common_factors_out(2 * a * call / b + 4 * a**2 / b) == 2 * a * (call + 2 * a) / b


def test_a_sign_is_sought_inside_a_parameters_domain():
    share = Declared("share", sp.Interval.open(0, 1))
    assert known_sign(1 / share - 1) == 1
    assert is_nonnegative((1 + share**2) / (1 - share**2) - 1)
    assert set(signs_at_points(2 * share - 1)) == {-1, 1}
    assert known_sign(2 * share - 1) is None
    assert is_always_zero(sp.sin(x) ** 2 + sp.cos(x) ** 2 - 1)
    assert not is_always_zero(sp.exp(-200 * a) * share)


def test_a_steep_exponential_is_not_factored_as_a_polynomial():
    dip = sp.exp(-(10**8) * (a - 1) ** 2)
    assert not is_nonnegative(sp.Rational(2, 5) - dip)
