"""Two sides with kinks are proved equal case by case, and only if they are equal in every case."""

import pytest
from helpers.model_files import write_model_file

import derive
import numerics
from derive.terms.algebra import simplify
from derive.terms.cases import is_zero_by_cases
from derive.terms.parser import parse_term
from derive.terms.term import symbol


@pytest.mark.parametrize(
    ("formula", "is_zero"),
    [
        ("sign(a)*|a| - a", True),
        ("sign(2*a - b + 1)*|2*a - b + 1| - 2*a + b - 1", True),
        ("max(a*b, 0) - max(-a*b, 0) - a*b", True),
        ("max(a, b) + min(a, b) - a - b", True),
        ("a*step(a) - piecewise(a, a >= 0, 0)", True),
        ("sign(diff(|a|, a))*|diff(|a|, a)| - diff(|a|, a)", True),
        ("sign(a)^2 - 1", False),
        ("step(a) + step(-a) - 1", False),
        ("max(a, b) - a", False),
        ("min(a, b) - max(a, b) + |a - b| + step(-a - 9)", False),
        ("piecewise(b, a == 0, 0)", False),
        ("piecewise(diff(a, a), a == 0, 0)", False),
    ],
)
def test_a_formula_is_zero_only_if_it_is_in_every_case(formula, is_zero):
    term = parse_term(formula, {name: symbol(name) for name in "ab"}, {"diff": ("quantity", "parameter")})
    assert is_zero_by_cases(simplify(term)) is is_zero


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("a >= max(a, 0) - max(-a, 0)", "proved"),
        ("a > sign(a)*|a|", "refuted"),
        ("y == 1/2", "proved"),
        ("y == 1/2 + exp(-200)", "refuted"),
    ],
)
def test_a_tie_on_a_range_is_settled(tmp_path, claim, verdict):
    write_model_file(tmp_path / "m.toml", {"parameters": {"a": "(-inf, inf)"}, "outputs": {"y": "E[sigmoid(a*G)]"}})
    result = numerics.verify(derive.load(tmp_path / "m.toml"), claim, {"a": "-1..2"})
    assert result.verdict == verdict
    assert numerics.check(result).valid
