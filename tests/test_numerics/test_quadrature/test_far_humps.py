"""Means whose mass lies where no node of a plain rule would look, by every route that evaluates a mean."""

import math
import random

import mpmath
import numpy as np
import pytest

import numerics
from derive.calculus.laws import two_points
from derive.formulas.expressions import parse_formula
from derive.posterior.likelihoods import LeastError
from derive.problems.symbols import u
from derive.terms.parser import filled
from derive.terms.term import symbol
from numerics.compiler.emission import compile_graph
from numerics.compiler.graph import Graph
from numerics.compiler.lowering import Lowering
from numerics.compiler.numpy_backend import PRIMITIVES
from numerics.compiler.scheduling import Integrands
from numerics.posterior.responses import Responses
from numerics.quadrature.bounds.programs import along_stretch, beyond_edge

mp = mpmath.mp.clone()
mp.dps = 25


def sigmoid(x):
    return 1 / (1 + mp.exp(-x))


def around(function, centre, width):
    """The integral of function·φ over a hump."""
    places = [centre + width * k for k in (-40, -16, -8, -4, -2, -1, 0, 1, 2, 4, 8, 16, 40)]
    height = function(mp.mpf(centre)) * mp.npdf(centre)
    return height * mp.quad(lambda z: function(z) * mp.npdf(z) / height, places)


def mean_model(typed, formula):
    return typed(f'[parameters]\na = "(0, inf)"\n[outputs]\ny = "{formula}"')


# Each has a formula, and its value at a = 1. By symmetry E[sigmoid(G + H)] = 1/2.
HUMPS = {
    "beyond float64": ("E[1 + 1e900*Phi(4*(G - 66*a))^3]",
                       lambda: 1 + around(lambda z: mp.mpf("1e900") * mp.ncdf(4 * (z - 66)) ** 3, 65, 0.15)),
    "on the left": ("E[sigmoid(G) + 1e60*sigmoid(-9*(G + 17*a))^3]",
                    lambda: 0.5 + around(lambda z: 1e60 * sigmoid(-9 * (z + 17)) ** 3, -17, 0.1)),
    "tilted": ("1 + E[exp(60*a*G - 1800)*sigmoid(G)]", lambda: 2),
    "tilted within float64": ("E[(1 + exp(25*a*G - 312.5))*sigmoid(G)]", lambda: 1.5),
    "before a far limit": ("E[step(900 - |G|)*sigmoid(G)*(1 + exp(300*a*G - 45000))]", lambda: 1.5),
    "before a limit in float64": ("E[step(35 - |G|)*sigmoid(G)*(1 + exp(22*a*G - 242))]", lambda: 1.5),
    "between two steep sides": ("E[sigmoid(G)*(1 + 1e4348*Phi(10*(G - 11*a))*Phi(-10*(G + 9)))]",
                                lambda: 0.5 + around(lambda z: sigmoid(z) * mp.mpf("1e4348") * mp.ncdf(10 * (z - 11))
                                                     * mp.ncdf(-10 * (z + 9)), 1, 0.07)),
    "in one of two variables": ("E[sigmoid(G + H)*(1 + exp(20*a*H - 200))]", lambda: 1.5 - math.exp(-19)),
}  # fmt: skip


@pytest.mark.parametrize("name", HUMPS)
def test_a_far_hump_is_counted_by_solve_and_by_table(name, typed):
    formula, reference = HUMPS[name]
    model, expected = mean_model(typed, formula), reference()
    assert abs(numerics.solve(model, {"a": 1}, 8)["y"] / expected - 1) < 1e-7
    assert numerics.sweep(model, {"a": [1]}, 8)["y"][0] == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize(
    ("formula", "shortfall"),
    [
        ("E[sigmoid(G + H)*(1 + exp(20*a*G - 200))]", math.exp(-19)),
        ("E[sigmoid(G + H)*(1 + exp(9*a*(G + H) - 81))]", math.exp(-17)),
    ],
)
def test_a_far_hump_in_the_plane_is_counted_by_table(formula, shortfall, typed):
    assert numerics.sweep(mean_model(typed, formula), {"a": [1]})["y"][0] == pytest.approx(1.5 - shortfall, rel=1e-9)


@pytest.mark.long
def test_a_narrow_peak_where_two_ridges_cross_is_not_missed(typed):
    """Each pair of sigmoids has the integral w/(1 - exp(-w))/k, where w = 1 is its width in units of 1/k."""
    ridges = (f"sigmoid(1e4*({x}))*sigmoid(1 - 1e4*({x}))" for x in ("G + H - 0.9*a", "G - H - 0.3"))
    model = mean_model(typed, "1 + E[1e8*{}*{}]".format(*ridges))
    expected = 1 + mp.npdf(0.6) * mp.npdf(0.3) / 2 / (1 - math.exp(-1)) ** 2
    assert numerics.sweep(model, {"a": [1]}, 6)["y"][0] == pytest.approx(float(expected), rel=1e-4)


@pytest.mark.parametrize("formula", ["E[exp(G^2/2)/(1 + G^2)^a*sigmoid(G)]", "E[sigmoid(G)/(1e9*a - G)]"])
def test_a_tail_with_no_bound_is_undecided(formula, typed):
    row = numerics.sweep(mean_model(typed, formula), {"a": [1]}, timeout=60).row(0)
    assert row.status == "undecided"
    assert "time limit" not in row.message


def test_a_far_count_is_counted(typed):
    rate, far = 2, 60
    text = f"""
        [estimator]
        loss = "t^2/2"
        penalty = "w^2"
        [data]
        kind = "linear"
        signal = "poisson({rate})"
        noise = "normal(0, 1)"
        [outputs]
        far = "E[1 + 1e70*step(w0 - {far - 0.5})]"
    """
    expected = 1 + 1e70 * mp.nsum(lambda k: mp.exp(-rate) * rate**k / mp.factorial(k), [far, far + 40])
    assert numerics.solve(typed(text), {"delta": 2}, 8)["far"] == pytest.approx(float(expected), rel=1e-7)


def test_a_narrow_hump_of_a_link_counts_in_the_least_error():
    link = parse_formula("1/10 + sigmoid(1e6*(u - 0.777))*sigmoid(1 - 1e6*(u - 0.777))", {"u": u})
    with np.errstate(all="ignore"):
        (value,), _ = Responses(LeastError, two_points(link), {}).mean(np.ones(1), np.zeros(1))
    assert (value - 0.1) * 1e6 == pytest.approx(float(mp.npdf(0.777)) / (1 - math.exp(-1)), rel=1e-5)


FORMS = [
    "{} + {}", "{} - {}", "{}*{}", "{}*{}", "{}/({})", "{}/(1 + ({})^2)", "max({}, {})", "min({}, {})", "({})^2",
    "exp({})", "exp(-({})^2)", "sqrt(1 + ({})^2)", "log(1 + ({})^2)", "|{}|^1.3", "|{}|^(-0.4)", "log(|{}|)", "|{}|",
    "sigmoid({})", "softplus({})", "Phi({})", "phi({})", "hazard({})", "T2({})", "tanh({})", "erfc({})", "cosh({})",
    "sinh({})", "expm1({})", "atan({})", "cos({})", "step({})", "sign({})", "1 - sigmoid({})", "Gamma(1 + |{}|)",
]  # fmt: skip


def random_formula(draws, depth):
    if not depth or draws.random() < 0.15:
        return draws.choice(["x", "y*x", f"(y + {draws.gauss(0, 1):.2f}*x)", f"(x/4 - {draws.uniform(0, 6):.1f})", "y"])
    return "(" + draws.choice(FORMS).format(random_formula(draws, depth - 1), random_formula(draws, depth - 1)) + ")"


@pytest.mark.parametrize("seed", range(2))
def test_the_bounds_hold_for_random_integrands(seed):
    draws, finite = random.Random(seed), 0
    for _ in range(100):
        text, graph = random_formula(draws, 3), Graph()
        z, y = graph.variable(1), graph.input()
        factor = Lowering(graph, {symbol("x"): z, symbol("y"): y})(filled(text, symbol("x"), symbol("y")))
        body, far = graph.multiply(factor, graph.apply("phi", z)), graph.apply("inf")
        task = Integrands(graph, [graph.apply("integral", body, z, graph.one, z, graph.negate(far), far)])
        side, out, value = draws.choice([-1.0, 1.0]), draws.uniform(1, 12), np.float64(draws.gauss(0, 2))
        with np.errstate(all="ignore"):
            given = compile_graph(graph, [y], task.given, PRIMITIVES)(value)
            places = side * (out + np.arange(0.002, 8, 0.004))
            sizes = np.abs(compile_graph(graph, [z, y], [body], PRIMITIVES)(places, value)[0] + 0 * places)
            sizes = np.where(np.isfinite(sizes), sizes, 0)
            (tail,) = beyond_edge(task, [body]).compiled(PRIMITIVES)(*np.array([side * out, side, out]), *given)
            (stretch,) = along_stretch(task, [body]).compiled(PRIMITIVES)(*places[[0, 249]], abs(places[0]), *given)
            assert not np.log(0.004 * sizes.sum()) > tail + 1e-3, (text, side, out, value)
            assert not np.log(sizes[:250].max()) > stretch + 1e-3, (text, side, out, value)
        finite += tail < np.inf
    assert finite > 75
