"""A branch that is not taken does not stop a proof, and does not lend a value to a formula that has none."""

import pytest

import numerics

PARAMETER = '[parameters]\nx = "(-inf, inf)"\n'


def verify(typed, formula, claim, box="2..3", more="", **options):
    """The root u rises from 2 to 2.33 as x goes from 2 to 3. `more` is added to its equation."""
    root = f'[equations]\ne = "u^3 + u = 5*x {more}"\n[unknowns]\nu = "(-inf, inf)"\n' if "u" in formula else ""
    return numerics.verify(typed(f'{root}{PARAMETER}[outputs]\nf = "{formula}"\n'), claim, {"x": box}, **options)


@pytest.mark.parametrize("name", ["x", "u"])
@pytest.mark.parametrize(
    "formula",
    [
        "max(0, 1 - @)^(5/2)",
        "(-min(0, @ - 1))^(1/3)",
        "max(0, 1 - @)^@",
        "max(0, 1 - @, @ - 7)^0.5",
        "log(1 + max(0, log(@) - 5)^1.5)",
        "piecewise(log(1 - @), @ < 1, 0)",
        "sqrt(piecewise(1 - @, @ < 1, 0))",
        "piecewise(1, max(0, 1 - @) > 0, 2)",
        "(step(1 - @)*(1 - @))^(5/2)",
        "step(1 - @)*sqrt(abs(@ - 2.1))",
        "step(1 - @)*step(@ - 2.1)",
        "(abs(1 - @) + 1 - @)^(3/2)",
        "(1 + sign(1 - @))^0.5",
        "step(max(0, 1 - @))",
        "E[max(0, 1 - @)^1.5*sigmoid(G)]",
    ],
)
def test_a_formula_that_is_constant_on_its_live_branch_has_no_slope(typed, formula, name):
    for box in ("2..3", "2"):
        result = verify(typed, formula.replace("@", name), "diff(f, x) == 0 and diff(diff(f, x), x) == 0", box)
        assert result.verdict == "proved", result.message
        assert numerics.check(result).valid


@pytest.mark.parametrize(
    ("formula", "claim", "more"),
    [
        ("x^2 + sqrt(max(0, 1 - x))", "1.9 < diff(diff(f, x), x) < 2.1", ""),
        ("abs(1 - x)", "f == x - 1", ""),
        ("u + (abs(1 - u) + 1 - u)^1.5", "0.28 < diff(f, x) < 0.39", ""),
        ("u", "0.28 < diff(f, x) < 0.39", "+ sqrt(max(0, 1 - u))"),
        ("u", "0.28 < diff(f, x) < 0.39", "+ step(1 - x)*abs(u - 2.1)"),
    ],
)
def test_the_live_branch_is_what_is_bounded(typed, formula, claim, more):
    result = verify(typed, formula, claim, more=more)
    assert result.verdict == "proved", result.message
    assert numerics.check(result).valid


@pytest.mark.parametrize("name", ["x", "u"])
@pytest.mark.parametrize(
    "formula",
    [
        "step(1 - @)*log(1 - @)",
        "step(1 - @)*sqrt(1 - @)",
        "step(1 - @)/max(0, 1 - @)",
        "max(0, 1 - @)^(-1/2)*step(1 - @)",
        "max(9, log(2.1 - @))",
    ],
)
def test_a_part_that_does_not_exist_is_not_dropped_with_its_branch(typed, formula, name):
    assert not verify(typed, formula.replace("@", name), "diff(f, x) == 0", timeout=1)


@pytest.mark.parametrize(
    "formula",
    ["sqrt(max(0, 2 - x))", "max(0, 2 - x)", "step(step(2 - x) - 1/2)", "step(0^(x - 2) - 1/2)", "step(1 - x)/(x - 2)"],
)
@pytest.mark.parametrize("box", ["2", "2..3"])
def test_a_branch_that_ends_at_the_cells_edge_still_counts(typed, formula, box):
    assert not verify(typed, formula, "diff(f, x) == 0", box, timeout=0.5)


@pytest.mark.parametrize("name", ["x", "u"])
def test_a_gap_that_has_no_value_does_not_lend_its_side_to_another(typed, name):
    # With its roots cut off at 0, this gap seems positive. On its live branch it is 3/2 - @, which is negative.
    gap = "2*sqrt(max(1 - @, -5))*sqrt(1 - @) + @ - 1/2"
    zero = f"x*step(3/2 - @) + (abs(1 - @) + 1 - @)^1.5 + piecewise(abs({gap}), x < 0, 0)".replace("@", name)
    assert not verify(typed, zero, "diff(f, x) > 1/2", timeout=1)
    assert verify(typed, zero, "diff(f, x) < 1/2", timeout=1).verdict != "refuted"


def test_a_jump_is_not_hidden_behind_an_explicit_unknown(typed):
    source = (
        f'[equations]\nv = "v = step(2 - x)"\n[unknowns]\nv = "(-inf, inf)"\n{PARAMETER}[outputs]\nf = "step(v - 1/2)"'
    )
    forged = numerics.verify(typed(source), "diff(f, x) == 0", {"x": 3}).certificate
    forged["model"]["explicit"], forged["cells"][0]["roots"] = [forged["model"]["unknowns"][0]["symbol"]], {}
    assert numerics.check(forged).valid
    assert not numerics.check({**forged, "box": {"x": ["2", "2"]}}).valid


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [("f < inf", "refuted"), ("f == inf", "proved"), ("f - f == 0", "refuted"), ("0*f == 0", "refuted")],
)
def test_a_live_branch_that_is_infinite_is_not_taken_for_finite(typed, claim, verdict):
    assert verify(typed, "piecewise(inf, x > 0, 0)", claim).verdict == verdict
