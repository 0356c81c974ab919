"""Barron norms and masses, against stored values and a discrete Fourier transform."""

import json

import numpy as np
import pytest
import sympy as sp
from helpers.paths import DATA
from mpmath import mp, mpf

import numerics

REFERENCE = json.loads((DATA / "barron.json").read_text())


@pytest.mark.parametrize("case", REFERENCE, ids=lambda case: case["target"])
def test_norms_and_masses_match_the_stored_values(case, run):
    result = run("barron --json --digits 30", case["target"])
    assert result.status == 0
    with mp.workdps(50):
        for kind in ("barron_norm", "mass"):
            for order, text in case[kind].items():
                found, unit = result.json()[kind][order], 10 ** (mp.floor(mp.log10(mpf(text))) - 29)
                assert abs(mpf(found["value"]) - mpf(text)) <= unit
                assert found["exact"] or kind == "mass"
                assert found["exact"] is None or abs(mpf(sp.sympify(found["exact"]).evalf(40)) - mpf(text)) <= unit


def by_fft(function, variables, extent, points):
    """Norms and masses from a discrete transform, with the inner integral by the midpoint rule."""
    side = (np.arange(points) - points // 2) * (2 * extent / points)
    values = numerics.lambdify(function, variables)(*np.meshgrid(*[side] * len(variables), indexing="ij"))
    transform = np.fft.fftn(np.fft.ifftshift(values)).ravel() / values.size
    sizes = sum(np.meshgrid(*[np.abs(np.fft.fftfreq(points, side[1] - side[0])) * 2 * np.pi] * len(variables))).ravel()
    kept = np.abs(transform) > 1e-9 * np.abs(transform).max()
    amplitudes, phases, sizes = np.abs(transform[kept]), np.angle(transform[kept]), sizes[kept]
    norms = [amplitudes @ sizes**s for s in (1, 2, 3)]
    places = np.linspace(-1, 1, 201)[1::2]
    waves = [
        2 * np.mean([np.abs(np.cos(sizes * t + phases + s * np.pi / 2)) for t in places], axis=0) for s in (1, 2, 3)
    ]
    return norms + [amplitudes @ (sizes**s * wave) for s, wave in enumerate(waves, 1)]


@pytest.mark.parametrize(
    "function",
    [
        "exp(-x^2) - exp(-2x^2)",
        "exp(-(x - 1)^2)*sin(2x)",
        "(1 + x - x^3)*exp(-x^2/3)",
        "x^2*exp(-x^2)",
        "x*sech(2x + 1)*cos(x)",
        "exp(-x^2)*sin(2x) + sech(x)",
        "exp(-(x - 1)^2 - (y - 0.3)^2/4)",
        "x*exp(-x^2)*sech(y)*cos(2y)",
        "exp(-x^2 - x*y - y^2)",
        "sech(x + y)*exp(-x^2)",
    ],
)
@pytest.mark.sweep(one_in=9)
def test_norms_and_masses_agree_with_a_discrete_transform(function):
    variables = ["x", "y"] if "y" in function else ["x"]
    result = numerics.barron(function, digits=8)
    found = [float(quantity.value) for quantity in (*result.barron_norm.values(), *result.mass.values())]
    assert found == pytest.approx(
        by_fft(function, variables, *((60, 600) if "y" in function else (400, 2**14))), rel=2e-3
    )


def test_a_series_of_atoms_agrees_with_a_discrete_transform():
    result = numerics.barron("exp(2*sin(x + 1))*cos(x) - exp(cos(2x))")
    found = [float(quantity.value) for quantity in (*result.barron_norm.values(), *result.mass.values())]
    assert found == pytest.approx(by_fft("exp(2*sin(x + 1))*cos(x) - exp(cos(2x))", ["x"], np.pi, 128), rel=1e-3)


def test_more_digits_confirm_fewer():
    coarse, fine = (numerics.barron("exp(-sum(x[i]^2)/2)", 3, digits) for digits in (15, 25))
    assert all(abs(coarse.mass[s].value / fine.mass[s].value - 1) < 1e-15 for s in (1, 2, 3)) and fine.has_all_digits


def test_an_estimate_shows_few_digits_and_fails_a_request_for_more(run):
    result = run("barron exp(-x^2-x*y-y^2) --json --digits 20")
    mass = result.json()["mass"]["2"]
    assert result.status == 3 and mass["method"] == "sampled estimate" and len(mass["value"]) < 8
    assert run("barron exp(-x^2-x*y-y^2)").status == 0


def test_infinite_symbolic_and_bounded_results_say_so(run):
    assert run("barron x*cos(x) --json").json()["barron_norm"]["1"]["value"] == "inf"
    symbolic = run("barron -exp(-sum(x[i]^2)/2) --dimension d --json").json()["barron_norm"]["1"]
    assert (symbolic["exact"], symbolic["value"]) == ("sqrt(2)*d/sqrt(pi)", None)
    assert "upper bounds" in run("barron (x+y)*exp(-x^2-y^2) --digits 5").out
