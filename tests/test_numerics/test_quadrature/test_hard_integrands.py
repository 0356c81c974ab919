"""A mean with a narrow or distant feature gets its true value, and a mean that does not exist gets none."""

import mpmath
import pytest
from helpers.model_files import formula_in

import derive
import numerics

NEAR = [3 / 8 + side * 3.0**-k for side in (-1, 1) for k in range(15)]


def mean_model(body, folder):
    (folder / "mean.toml").write_text(f'[parameters]\na = "(0, inf)"\n[outputs]\ny = "E[{body}]"\n')
    return derive.load(folder / "mean.toml")


@pytest.mark.parametrize(
    ("body", "a", "function", "splits"),
    [
        ("log(1 + exp(-a*(G - 3/8)^2))", 1e7, lambda z: mpmath.log1p(mpmath.exp(-1e7 * (z - 3 / 8) ** 2)), NEAR),
        ("log(2 + (1 + a*(G - 3/8)^2)^-2)", 1e12, lambda z: mpmath.log(2 + (1 + 1e12 * (z - 3 / 8) ** 2) ** -2), NEAR),
        ("log(2 + sech(a*(G - 3/8)))", 1e4, lambda z: mpmath.log(2 + mpmath.sech(1e4 * (z - 3 / 8))), NEAR),
        ("1 + (1 + (G - 3/8)^2)^-a", 1e8, lambda z: 1 + (1 + (z - 3 / 8) ** 2) ** -1e8, NEAR),
        ("1 + sech(G - 3/8)^(2a)", 5e3, lambda z: 1 + mpmath.sech(z - 3 / 8) ** 10_000, NEAR),
        ("log(2 + (1 + (G - 3/8)^2)^-9000)*a", 1, lambda z: mpmath.log(2 + (1 + (z - 3 / 8) ** 2) ** -9000), NEAR),
        ("1/(G^2 - 2G + a)", 2, lambda z: 1 / (z * z - 2 * z + 2), [1]),
        ("cos(G)/(a + sin(G))", 2, lambda z: mpmath.cos(z) / (2 + mpmath.sin(z)), [-1.5, 1.5]),
        ("exp(G^2/4)*log(a + G^2)", 2, lambda z: mpmath.exp(z * z / 4) * mpmath.log(2 + z * z), []),
        ("log(|G - a|)", 1, lambda z: mpmath.log(abs(z - 1) or 1), [1]),
    ],
)
def test_narrow_features_are_found_and_harmless_ones_pass(body, a, function, splits, tmp_path):
    with mpmath.workdps(20):
        expected = float(
            mpmath.quad(lambda z: function(z) * mpmath.npdf(z), sorted([-30, -8, -3, 0, 3, 8, 30, *splits]))
        )
    model = mean_model(body, tmp_path)
    assert numerics.sweep(model, {"a": [a]}, 10)["y"][0] == pytest.approx(expected, rel=1e-10)
    assert numerics.solve(model, {"a": a})["y"] == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize(
    ("body", "a"),
    [
        *(("1/(G - a)^2", 60), ("1/|G - a|", 12), ("piecewise(1/(a - G), G < a, 0)", 50), ("1/(exp(G) - a)^2", 1e8)),
        *(("log(G + a)", 30), ("exp(G^4/a)", 1e4), ("1/(a + sin(G/20))", 0.75), ("1/((G - a)^2*(1 + H^2))", 12)),
        *(("G*exp(a*G^2)", 1), ("sinh(a*G^3)", 1), ("a*G/H", 1), ("(G^2 - 1)*exp(a*H^4)", 1), ("G*(a/phi(H) + G)", 1)),
    ],
)
def test_a_mean_that_does_not_exist_has_no_digits(body, a, tmp_path):
    assert numerics.sweep(mean_model(body, tmp_path), {"a": [a]}, 6).status.tolist() == ["undecided"]


@pytest.mark.parametrize(
    ("mean", "expected"),
    [
        ("exp(300*a*sigmoid(G - 20))", 7112859214.76630),
        ("exp(110*a*sigmoid(G - 12))", 1.13716640),
        ("sigmoid(G)/(1 + 1e9*exp(a*G + a*H))", 8.24360626862099e-10),
    ],
)
def test_a_mean_whose_mass_lies_far_out(mean, expected, typed):
    model = typed(f'[parameters]\na = "(0, inf)"\n[outputs]\ny = "E[{mean}]"')
    assert numerics.solve(model, {"a": 1})["y"] == pytest.approx(expected, rel=1e-8)
    assert numerics.sweep(model, {"a": [1]})["y"][0] == pytest.approx(expected, rel=1e-8)


def test_a_far_hump_is_found_or_undecided(run_on):
    """The means are 5.426859e64 and 2.943912e11, by mpmath's quadrature."""
    far = run_on(formula_in("a", "E[1 + 1e600*Phi(5*(G - 50))^2]"), "solve m.toml a=1 --digits 6")
    assert far.status == 3 or "5.42686e" in far.out
    hump = formula_in("a", "E[sigmoid(G) + 1e100*sigmoid(100*(G - 20))*sigmoid(100*(21 - G))]")
    assert run_on(hump, "table m.toml a=1,2").out.count("2.94391e") == 2


@pytest.mark.parametrize("mean", ["E[sqrt(15 - G)]", "E[log(900 - G^2)]", "E[sin(sqrt(40 + G + sin(G)))]"])
def test_a_mean_whose_formula_has_no_value_far_out_gets_no_number(run_on, mean):
    assert run_on(formula_in("a", f"a*{mean}"), "solve m.toml a=1").status == 3
    assert run_on(formula_in("a", f"a*{mean}"), "table m.toml a=1,2").status == 3
