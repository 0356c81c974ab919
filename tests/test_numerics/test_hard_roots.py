"""Typed equations and losses on which a plain Newton's method, or plain float64, gets nowhere."""

import pytest
from mpmath import mp, mpf

import derive
import numerics

COSTS = """
[saddle]
objective = "T2(3/q - 2*rho - b/q)/10 + 9*T2(1/q - 2*rho + b/q)/10 - (1 - rho^2)"
minimize = ["rho", "b"]
[unknowns]
rho = "(-1, 1)"
b = "(-inf, inf)"
[parameters]
q = "(0, inf)"
"""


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


def test_the_slope_of_a_constant_branch_does_not_reach_its_kink(typed):
    rooted = typed('[parameters]\nx = "(-inf, inf)"\n[outputs]\ny = "x + sqrt(max(0, x^2 - 1))"\n')
    for box in ("1", "0.5..1", "0.5..1.001"):
        assert not numerics.verify(rooted, "diff(y, x) < 1.1", {"x": box}, timeout=2)


def test_a_density_over_a_tail_does_not_underflow(typed):
    text = lone("x = 2*c*(1 + x)*E[phi(sqrt(x)*G)^2/Phi(sqrt(x)*G)]", "(0, inf)")
    x = numerics.solve(typed(text), {"c": 10})["x"]
    mean = mp.quad(lambda a: mp.npdf(a) ** 2 / mp.ncdf(a) * mp.npdf(a, 0, mp.sqrt(x)), [-15, -3, 0, 3, 15])
    assert float(20 * (1 + x) * mean / x) == pytest.approx(1, rel=1e-12)


@pytest.mark.parametrize("searched", [{}, {"q": "0.5..sqrt(3)"}])
def test_solving_for_a_parameter_of_a_saddle(typed, searched):
    q = numerics.solve_for(typed(COSTS), "q", {"objective": 0, **searched}, certify=True)["q"]
    assert float(q) == pytest.approx(1.050841, abs=1e-6)


def test_only_the_range_given_is_searched(typed):
    parabola = typed('[parameters]\na = "(-inf, inf)"\n[outputs]\ny = "a^2"\n')
    found = [numerics.solve_for(parabola, "a", {"y": 2, **given})["a"] for given in ({}, {"a": "0..5"})]
    assert list(map(float, found)) == pytest.approx([-(2**0.5), 2**0.5])
    with pytest.raises(numerics.Undecided):
        numerics.solve_for(parabola, "a", {"y": 2, "a": "2..5"})
    with pytest.raises(derive.InputError, match="single value"):
        numerics.solve_for(parabola, "a", {"y": 2, "a": "2..2"})


def test_the_complementary_log_log_loss_is_convex_and_agrees_with_real_fits():
    cloglog = derive.scalarize(derive.Estimator("-log(1 - exp(-exp(t)))", "w^2/2"))
    run = numerics.simulate(cloglog, {"delta": 2, "mu": 1}, features=400)
    assert float(run["error"].theory) == pytest.approx(0.2154660649, abs=1e-9)
    assert all(abs(value.mean - value.theory) < 4 * value.stderr for value in run.values.values())


@pytest.mark.parametrize("loss", ["-log(2 - exp(-exp(t)))", "log(1 - exp(-exp(t)))", "-log(Phi(t - 3) + Phi(t + 3))"])
def test_a_loss_that_only_looks_like_it_is_refused_with_a_point(loss):
    with pytest.raises(derive.InputError, match="curves downwards at t = "):
        derive.scalarize(derive.Estimator(loss, "w^2/2"))


def test_a_declared_name_wins_over_a_function_of_the_compiler(typed):
    text = '[parameters]\nhazard = "(0, inf)"\n[outputs]\nexpm1 = "exp(hazard) - 1"\n'
    assert float(numerics.solve(typed(text), {"hazard": "1e-30"})["expm1"]) == pytest.approx(1e-30, rel=1e-14, abs=0)


def test_the_time_limit_ends_a_derivation(monkeypatch):
    def endless(name):
        while True:
            pass

    monkeypatch.setattr(derive, "load", endless)
    with pytest.raises(numerics.Undecided, match="while deriving"):
        numerics.solve("slow.toml", {}, timeout=0.1)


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


def test_a_range_too_narrow_for_the_scan_is_undecided(typed):
    with pytest.raises(numerics.Undecided):
        numerics.solve_for(typed(lone("x = c^2")), "c", {"x": 4, "c": "2-1e-17..2+1e-17"})


TAIL = '[parameters]\nx = "(0, inf)"\n[outputs]\ntail = "Phi(-x)"'


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("tail < phi(x)/x", "proved"),
        ("tail < exp(-x^2/2)/(x*sqrt(2*pi))", "proved"),
        ("(1 + x^2)*tail > x*phi(x)", "proved"),
        ("tail > (1/x - 1/x^3)*phi(x)", "proved"),
        ("tail < 0.9999*phi(x)/x", "refuted"),
        ("(x - 30)^2*phi(x) > 1e-9*tail", "refuted"),
    ],
)
def test_claims_whose_sides_share_a_tail(typed, claim, verdict):
    result = numerics.verify(typed(TAIL), claim, {"x": "0.1..100"}, timeout=60)
    assert result.verdict == verdict
    assert numerics.check(result).valid


@pytest.mark.parametrize("claim", ["1/(3*x - 4) < 10 + 3*x", "tan(x) + 3 > 0", "atan(1/(4 - 3*x))^2 > 0.1"])
def test_a_slope_of_one_sign_says_nothing_across_a_pole(typed, claim):
    assert numerics.verify(typed(TAIL), claim, {"x": "1..2"}, timeout=3).verdict != "proved"


@pytest.mark.parametrize("loss", ["t^2/2 + cos(t)/2", "t^2/2 + exp(-t^2)/4", "t*erf(t) + t^2/4", "t^2/2 + a*sin(t)"])
def test_arb_shows_a_loss_to_be_convex(loss):
    data = {"kind": "linear", "noise": "normal(0, 1)"}
    assert derive.scalarize(derive.Estimator(loss, "w^2", data, parameters={"a": "(0, 1/2)"})).unknowns


@pytest.mark.parametrize(
    ("loss", "point"),
    [
        ("-log(1/2 + atan(t)/pi)", "t = -1"),
        ("t^2/2 + exp(-100*(t - 33.3)^2)/10", "t = 68255/2048"),
        ("t^2/2 - softplus(t/30 - 30)^4", "t = "),
    ],
)
def test_a_loss_that_is_not_convex_is_refused_with_a_point(loss, point):
    with pytest.raises(derive.InputError, match=f"curves downwards at {point}"):
        derive.scalarize(derive.Estimator(loss=loss, penalty="w^2"))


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


def test_a_sweep_of_typed_equations_gives_only_true_digits(typed):
    text = '[equations]\nonly = "{} = a"\n[unknowns]\nx = "(0, inf)"\n[parameters]\na = "(0, inf)"'
    x = numerics.sweep(typed(text.format("x - sin(x)/2")), {"a": [2000132]})["x"][0]
    assert x == pytest.approx(2000131.552, abs=1e-3)
    assert numerics.sweep(typed(text.format("x + 1e-8*step(x - 1)")), {"a": [1.000000005]}).status[0] != "solved"


def test_a_dent_far_from_the_origin_is_not_convex():
    with pytest.raises(derive.InputError, match="not convex"):
        derive.scalarize(derive.Estimator(loss="t^2/2 + 5*phi(t - 70)", penalty="w^2"))
