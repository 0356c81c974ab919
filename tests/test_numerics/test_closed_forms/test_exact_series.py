"""`expand` on explicit formulas, and the reasons that it gives where it finds no series."""

from fractions import Fraction

import pytest
from helpers.model_files import formula_in

import numerics

FLAT = "zero or flat to all orders"


def expanded(typed, formula, at="x=0", terms=2):
    return numerics.expand(typed(f'[parameters]\nx = "(0, inf)"\n[outputs]\nf = "{formula}"'), "f", at, terms=terms)


def implicit(typed, equation, output, at="x=0"):
    text = f'[parameters]\nx = "(0, inf)"\n[unknowns]\nu = "(0, inf)"\n[equations]\ne = "{equation}"\n'
    return numerics.expand(typed(text + f'[outputs]\nf = "{output}"'), "f", at)


@pytest.mark.parametrize(
    ("formula", "at", "expected"),
    [
        ("1 + x^500", "x=0", {0: 1, 500: 1}),
        ("x^-40 + 3*x^70", "x=0", {-40: 1, 70: 3}),
        ("exp(x^40)", "x=0", {0: 1, 40: 1, 80: 0.5}),
        ("sqrt(1 + x^50)", "x=0", {0: 1, 50: 0.5, 100: -0.125}),
        ("1/(1 - x^30 - x^41)", "x=0", {0: 1, 30: 1, 41: 1, 60: 1, 71: 2}),
        ("cos(x^35)", "x=0", {0: 1, 70: -0.5}),
        ("1/(exp(x^20) - 1)", "x=0", {-20: 1, 0: -0.5}),
        ("x^60/(1 + x^60)", "x=inf", {0: 1, -60: -1}),
        ("2 + (x - 1)^33", "x=1-", {0: 2, 33: -1}),
        ("1 + x^(61/2)", "x=0", {0: 1, Fraction(61, 2): 1}),
        ("1 + x/1e200 + x^2", "x=0", {0: 1, 1: 1e-200}),
        ("1/(1e-40 + x)", "x=0", {0: 1e40, 1: -1e80}),
        ("1 + max(x, 1e-50)*x", "x=0", {0: 1, 1: 1e-50}),
        ("1 + exp(-1/x) + x^45", "x=0", {0: 1, 45: 1}),
    ],
)
def test_an_explicit_formula_is_expanded_to_any_order(formula, at, expected, typed):
    result = expanded(typed, formula, at, len(expected))
    assert {term.power: float(term.value) for term in result.terms} == pytest.approx(expected, rel=1e-14, abs=0)
    assert "flat" not in result.message


@pytest.mark.parametrize("formula", ["1 + x^30", "1 + exp(-1/x)", "(1 + x)^2 - x^2 - 2*x"])
def test_the_rest_is_called_flat_where_the_series_ends(formula, typed):
    assert FLAT in expanded(typed, formula, terms=3).message


def test_the_rest_is_not_called_flat_where_terms_only_cancel(typed):
    result = expanded(typed, "(1 - x^99)/(1 - x) - x/(1 - x)")
    assert [term.power for term in result.terms] == [0] and "flat" not in result.message


@pytest.mark.parametrize(
    ("formula", "at", "is_logarithmic"),
    [
        ("sin(log(x))", "x=0", True),
        ("sigmoid(log(x))", "x=inf", True),
        ("2 + cos(1/x)", "x=0", False),
        ("x + sin(x)", "x=inf", False),
        ("1 + sinc(x)", "x=inf", False),
    ],
)
def test_only_a_logarithm_is_called_logarithmic(formula, at, is_logarithmic, typed):
    result = expanded(typed, formula, at)
    assert result.status == "undecided" and ("logarithmic" in result.message) == is_logarithmic


def test_the_solutions_of_an_equation_are_said_to_show_only_what_they_do(typed):
    assert "logarithmic" not in implicit(typed, "u^3 + u = 2 + sin(x)/x", "u", "x=inf").message
    assert FLAT not in implicit(typed, "u^3 + u = 2 + x^90", "u").message
    assert implicit(typed, "u^3 + u = 2 + x/1e200", "u + x^2").status == "undecided"


def test_a_branch_that_depends_on_a_symbol_is_stated(typed):
    model = typed('[parameters]\nx = "(0, inf)"\na = "(0, inf)"\n[outputs]\nf = "max(a + x, 2) + x/(a - 5 + x)"')
    regime = numerics.expand(model, "f", "x=0").regime
    assert "a - 5 != 0" in regime and ("2 - a > 0" in regime or "a - 2 < 0" in regime)


def test_no_solution_at_a_distance_is_not_taken_for_none_at_the_point():
    """The hard margin exists below delta = 2."""
    assert numerics.expand("hard-svm", "margin", "delta=2-1e-15+", {"mu": 0}, 1).status != "no-solution"
    assert numerics.expand("hard-svm", "margin", "delta=3", {"mu": 0}, 1).status == "no-solution"


def test_a_formula_is_expanded_exactly(run_on):
    terms = run_on(formula_in("x", "1 + x^30"), "expand m.toml f --at x=0 --json").json()["terms"]
    assert [term["power"] for term in terms] == ["0", "30"]
    wave = run_on(formula_in("x", "1 + sin(x)/x"), "expand m.toml f --at x=inf")
    assert "logarithmic" not in wave.out + wave.err


def test_a_term_that_is_zero_only_for_some_values_is_a_condition_of_the_expansion(run_on):
    tables = {"parameters": {"x": "(0, inf)", "a": "(0, inf)"}, "outputs": {"f": "1 + max(0, a - 2)*x"}}
    assert "max(0, a - 2) = 0" in run_on(tables, "expand m.toml f --at x=0+").out


@pytest.mark.parametrize("formula", ["1 + x*(1 - Phi(100))", "1 + step(exp(-1/x) - exp(-2/x))*x"])
def test_a_term_too_small_to_see_is_not_called_zero(run_on, formula):
    assert run_on(formula_in("x", formula), "expand m.toml f --at x=0+").status == 3


def test_the_side_of_a_square_root_is_a_condition_of_the_expansion(run_on):
    """Marchenko and Pastur's transform has a pole at 0 for d < 1, and none above."""
    transform = {"f": "(1 - d - x + sqrt((1 - d - x)^2 + 4*x))/(2*x)"}
    tables = {"parameters": {"x": "(0, inf)", "d": "(0, inf)"}, "outputs": transform}
    regime = run_on(tables, "expand m.toml f --at x=0+ --json").json()["regime"]
    assert "Abs(d - 1)" in regime and " = 0" in regime
