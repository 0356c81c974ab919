"""A value that would underflow in plain float64 keeps its digits."""

import pytest
from mpmath import mp, mpf

import numerics


@pytest.mark.parametrize(
    ("formula", "exact"),
    [
        ("phi(x)^2/(phi(x)^2 + Phi(-x)^2)", lambda x: 1 / (1 + (mp.ncdf(-x) / mp.npdf(x)) ** 2)),
        ("sqrt(phi(x)^2 + Phi(-x)^2)", lambda x: mp.hypot(mp.npdf(x), mp.ncdf(-x))),
        ("phi(x)^2", lambda x: mp.npdf(x) ** 2),
        ("step(phi(x)^2 - Phi(-x)^2)", lambda x: 1),
        ("phi(x)/exp(x^2/3)", lambda x: mp.npdf(x) / mp.exp(x * x / 3)),
        ("(x - 26.9)^400", lambda x: (x - mpf("26.9")) ** 400),
        ("1e-320*x", lambda x: x / mpf(10) ** 320),
        ("sqrt(1e-400*x + 1e-401)", lambda x: mp.sqrt(x + mpf("0.1")) / mpf(10) ** 200),
    ],
)
def test_a_product_that_underflows_keeps_its_digits_in_a_table(typed, formula, exact):
    points = ["27", "27.2", "30"]
    table = numerics.sweep(typed(f'[parameters]\nx = "(0, inf)"\n[outputs]\ny = "{formula}"\n'), {"x": points}, 11)
    with mp.workdps(30):
        assert all(abs(row["y"] / exact(mpf(x)) - 1) < 1e-10 for row, x in zip(table, points, strict=True))


def test_the_logarithm_of_one_minus_a_tiny_exponential_keeps_its_digits(typed):
    mean = typed('[parameters]\nx = "(0, inf)"\n[outputs]\ny = "E[log(1 - exp(-x - G^2))]"\n')
    assert abs(numerics.solve(mean, {"x": 1000}, certify=True)["y"] * mp.exp(1000) * mp.sqrt(3) + 1) < 1e-13
