"""Typed equations on which a plain Newton's method, or plain float64, gets nowhere."""

import pytest
from mpmath import mp, mpf

import derive
import numerics


def lone(equation, domain="(-inf, inf)"):
    return f'[equations]\ne = "{equation}"\n[unknowns]\nx = "{domain}"\n[parameters]\nc = "(-inf, inf)"\n'


@pytest.mark.parametrize(
    ("equation", "domain", "c", "root"),
    [
        ("erfc(x) = c", "(-inf, inf)", "1e-40", lambda: mp.erfinv(1 - mpf("1e-40"))),
        ("Phi(-x) = c", "(-inf, inf)", "1e-55", lambda: mp.sqrt(2) * mp.erfinv(1 - mpf("2e-55"))),
        ("exp(-x^2) = c", "(0, inf)", "1e-300", lambda: mp.sqrt(300 * mp.log(10))),
        ("3*x*(1 - exp(c/x)) + c*exp(c/x)", "(0, inf)", "4e-7", lambda: mpf("4e-7") / (3 + mp.lambertw(-3 / mp.e**3))),
        ("x + sqrt(max(0, x^2 - 1)) = c", "(-inf, inf)", "1/7", lambda: mpf(1) / 7),
        ("max(0, x - 500) = c", "(-inf, inf)", "1/7", lambda: 500 + mpf(1) / 7),
        ("sqrt(x - 300) = c", "(-inf, inf)", "1/7", lambda: 300 + mpf(1) / 49),
    ],
)
def test_a_lone_equation_is_bracketed(typed, equation, domain, c, root):
    with mp.workdps(90):
        lower, upper = numerics.solve(typed(lone(equation, domain)), {"c": c}, 20, certify=True).enclosures["x"]
        assert lower <= root() <= upper


@pytest.mark.parametrize("equation", ["1/(x - 50) = 0*c", "step(x - 50) = c/2", "x^2 + c = 0"])
def test_a_change_of_sign_at_a_pole_or_a_jump_is_no_root(typed, equation):
    with pytest.raises(numerics.Undecided):
        numerics.solve(typed(lone(equation)), {"c": 1})


def test_a_density_over_a_tail_does_not_underflow(typed):
    text = lone("x = 2*c*(1 + x)*E[phi(sqrt(x)*G)^2/Phi(sqrt(x)*G)]", "(0, inf)")
    x = numerics.solve(typed(text), {"c": 10})["x"]
    mean = mp.quad(lambda a: mp.npdf(a) ** 2 / mp.ncdf(a) * mp.npdf(a, 0, mp.sqrt(x)), [-15, -3, 0, 3, 15])
    assert float(20 * (1 + x) * mean / x) == pytest.approx(1, rel=1e-12)


def test_the_time_limit_ends_a_derivation(monkeypatch):
    def endless(name):
        while True:
            pass

    monkeypatch.setattr(derive, "load", endless)
    with pytest.raises(numerics.Undecided, match="while deriving"):
        numerics.solve("slow.toml", {}, timeout=0.1)


def test_a_range_too_narrow_for_the_scan_is_undecided(typed):
    with pytest.raises(numerics.Undecided):
        numerics.solve_for(typed(lone("x = c^2")), "c", {"x": 4, "c": "2-1e-17..2+1e-17"})


def test_a_sweep_of_typed_equations_gives_only_true_digits(typed):
    text = '[equations]\nonly = "{} = a"\n[unknowns]\nx = "(0, inf)"\n[parameters]\na = "(0, inf)"'
    x = numerics.sweep(typed(text.format("x - sin(x)/2")), {"a": [2000132]})["x"][0]
    assert x == pytest.approx(2000131.552, abs=1e-3)
    assert numerics.sweep(typed(text.format("x + 1e-8*step(x - 1)")), {"a": [1.000000005]}).status[0] != "solved"
