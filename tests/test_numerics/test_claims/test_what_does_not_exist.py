"""A claim is refuted where a mean, a derivative or a root does not exist, and never where it does."""

import math

import pytest
from helpers.model_files import write_model_file

import derive
import numerics
from derive.terms.divergence import has_no_mean
from derive.terms.parser import parse_term
from derive.terms.term import Term

LINE = "(-inf, inf)"


def load(tmp_path, **tables):
    write_model_file(tmp_path / "m.toml", {"parameters": {"a": LINE, "c": "[0, inf)"}, **tables})
    return derive.load(tmp_path / "m.toml")


def verdict_on(model, claim, a, c=1):
    return numerics.verify(model, claim, {"a": a, "c": c})


@pytest.mark.parametrize(
    "formula",
    [
        "E[sqrt(a*G + 1)^2]",
        "E[exp(log(G + 4*a))]",
        "E[sqrt(G^2 - a/100)^2]",
        "E[1/(a*G + a)^2]",
        "E[G + 1/(G - a/2)]",
        "E[1/|G + a|]",
        "E[G*sqrt(-a)]",
        "piecewise(E[sqrt(G)^2], a > 0, 1)",
    ],
)
def test_a_mean_with_a_hole_or_a_pole_does_not_exist(tmp_path, formula):
    result = verdict_on(load(tmp_path, outputs={"y": formula}), "y < 1000", a=1)
    assert result.verdict == "refuted"
    assert "y does not exist" in result.message
    assert numerics.check(result).valid


@pytest.mark.parametrize(
    "formula",
    [
        "E[sqrt((a - 1)*G + 1)^2]",
        "E[step(G)*sqrt(G)^2]",
        "E[piecewise(sqrt(G)^2, G > 0, 0)]",
        "E[G/G]",
        "E[1/G - 1/G]",
        "piecewise(E[sqrt(G)^2], a < 0, 1)",
    ],
)
def test_a_mean_that_exists_is_not_refuted(tmp_path, formula):
    model = load(tmp_path, outputs={"y": formula})
    assert verdict_on(model, "y < 1000", a=1).verdict != "refuted"


@pytest.mark.parametrize(
    ("body", "has_none"),
    [
        ("log(G + 40)", True),
        ("sqrt(G + H)", True),
        ("cos(H)/(G - H)", True),
        ("1/sin(G)", True),
        ("sin(G)/G", False),
        ("exp(G)/G - 1/G", False),
        ("|G|^(-1/2)", False),
        ("log(|G|)", False),
        ("1/(G^2 + 1e-30)", False),
        ("1/sqrt(G^2 + H^2)", False),
        ("1/(|G| + |H|)", False),
        ("1/(G + sign(G))", False),
        ("1/(G/|G|^(1/2))", False),
        ("1/(G + G/|G|^(1/2))", False),
    ],
)
def test_only_a_pole_that_cannot_be_integrated_counts(body, has_none):
    normals = {name: Term("random", value=name) for name in "GH"}
    assert has_no_mean(parse_term(body, normals)) is has_none


def test_a_derivative_needs_its_quantity(tmp_path):
    model = load(tmp_path, outputs={"y": "min(sqrt(a), 2)", "z": "piecewise(sqrt(a), a > 0, a)"})
    assert "y does not exist" in verdict_on(model, "diff(y, a) < 9", a=-1).message
    assert verdict_on(model, "diff(z, a) < 9", a=-1).verdict == "proved"


@pytest.mark.parametrize(
    ("equation", "domain", "without", "with_root"),
    [
        ("sqrt(x)^2 = a", LINE, -2, 2),
        ("x^2/x = a", LINE, 0, 2),
        ("x^2 + a = x", LINE, 1, -2),
        ("tanh(x) = a", LINE, 2, 0.5),
        ("exp(x) = a", LINE, 0, 1e-40),
        ("2*x = a", "(0, 1)", 2, 1),
        ("x^2 = a", "(2, inf)", 3, 10**30),
    ],
)
def test_equations_with_no_root_refute_any_claim(tmp_path, equation, domain, without, with_root):
    model = load(tmp_path, unknowns={"x": domain}, equations={"e": equation})
    result = verdict_on(model, "x < 1e99", a=without)
    assert "there is no solution" in result.message
    assert numerics.check(result).valid
    assert verdict_on(model, "x < 1e99", a=with_root).verdict != "refuted"

    forged = result.certificate
    forged["box"]["a"] = [str(with_root)] * 2
    assert not numerics.check(forged).valid


def test_two_equations_with_no_common_root(tmp_path):
    model = load(tmp_path, unknowns={"x": LINE, "y": LINE}, equations={"e": "x^2 + y^2 = 1", "f": "x + y = a"})
    assert "there is no solution" in verdict_on(model, "x < 9", a=1.5).message
    assert verdict_on(model, "x < 9", a=1.4).verdict == "proved"


def test_an_output_with_no_value_at_a_closed_end_leaves_the_others(tmp_path):
    model = load(tmp_path, outputs={"y": "1/c", "z": "E[|c*G + a|]"})
    assert verdict_on(model, "z == 2", a=2, c=0).verdict == "proved"
    assert "y does not exist at a = 2, c = 0" in verdict_on(model, "y > 0", a=2, c="0..1").message


@pytest.mark.parametrize("c", [0, 0.5, 1, 3])
def test_a_mean_whose_slope_has_either_sign(tmp_path, c):
    """For s = |c - 1|, E|s·G + 1| is s·√(2/π)·exp(-1/(2s²)) + erf(1/(s√2)), and P(0 ≤ s·G ≤ 1) is half that erf."""
    model = load(tmp_path, outputs={"y": "E[|(c - 1)*G + 1|]", "z": "E[piecewise(1, 0 <= (c - 1)*G <= 1, 0)]"})
    s = abs(c - 1)
    expected = {"y": 1, "z": 1}
    if s:
        inside = math.erf(1 / (s * math.sqrt(2)))
        expected = {"y": s * math.sqrt(2 / math.pi) * math.exp(-1 / (2 * s * s)) + inside, "z": inside / 2}
    solution = numerics.solve(model, {"a": 0, "c": c}, certify=True)
    assert {name: float(solution[name]) for name in expected} == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("objective", "domain"), [("(x - a)^2", "[2, inf)"), ("a*sqrt(x)", LINE)])
def test_a_minimum_at_an_end_is_not_called_missing(tmp_path, objective, domain):
    model = load(tmp_path, saddle={"objective": objective, "minimize": ["x"]}, unknowns={"x": domain})
    assert verdict_on(model, "x < 3", a=1).verdict == "undecided"
