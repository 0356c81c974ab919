"""A derivative is not proved at a jump of the model, even if the output's own formula is smooth there."""

import pytest

import numerics

REAL = '"(-inf, inf)"'
PURSUIT = """
[estimator]
subject_to = "t == 0"
penalty = "{penalty}"
[data]
kind = "linear"
signal = "(1 - share)*point(0) + share*normal(0, 1)"
noise = "point(0)"
[parameters]
a = "(0, 2)"
[definitions]
share = "{share}"
"""


@pytest.mark.parametrize(
    ("equation", "formula"),
    [
        ("x^2 = 1 - 2*step(a)", "a"),
        ("x^2 = piecewise(1, a <= 0, -1)", "a"),
        ("x^2 = 2*0^(a^2) - 1", "a"),
        ("x^2 = 1 - 4*E[step(a*G)]", "a"),
        ("x = 1 - 2*step(a)", "a + 0*log(x)"),
        ("x^3 + x = 2 - 4*step(a)", "a*sqrt(x)^2/x"),
        ("x^3 + x = a", "a + 0*log(2*0^(a^2) - 1)"),
    ],
)
def test_an_output_that_ends_at_a_jump_has_no_slope(typed, equation, formula):
    """Each output equals a at a = 0, and does not exist just above."""
    model = typed(
        f'[equations]\nx = "{equation}"\n[unknowns]\nx = {REAL}\n[parameters]\na = {REAL}\n[outputs]\nf = "{formula}"\n'
    )
    assert numerics.verify(model, "f == 0", {"a": 0}).verdict == "proved"
    assert numerics.verify(model, "diff(f, a) > 0", {"a": 0}).verdict == "undecided"


@pytest.mark.parametrize(
    ("penalty", "share"),
    [
        ("|w|", "piecewise(1/10, a <= 1, 9/10)"),
        ("|w| + 50*|w|*step((a - 1)*w)", "1/10"),
        ("|w| + 0.98*|w|*sign((a - 1)*w)", "1/10"),
    ],
)
def test_a_closed_form_has_no_slope_where_a_jump_changes_the_phase(typed, penalty, share):
    model = typed(PURSUIT.format(penalty=penalty, share=share))

    def verdict(claim, a):
        return numerics.verify(model, claim, {"a": a, "delta": "2/5"}).verdict

    assert verdict("mse == 0", 1) == verdict("mse > 1/1000", "1.001") == "proved"
    assert verdict("diff(mse, a) == 0", 1) == "undecided"
    assert numerics.verify(model, "diff(mse, a) == 0", {"a": "0.5..0.9", "delta": "0.99"}).verdict == "proved"
