"""The paper's error bounds and rates, against values worked out by hand."""

import math

import pytest
import sympy as sp
from helpers.paths import DOCS
from scipy import optimize

import derive
import numerics
from derive.barron.parameters import k, n
from derive.barron.target import d
from derive.calculus.balance import balance

POINT = {
    "c": 1.5,
    "A": 2,
    "v": 3,
    "v1": 2,
    "v2": 2.5,
    "v3": 4,
    "v_s": 2.5,
    "k": 2,
    "s": 2,
    "p": 4,
    "d": 3,
    "m": 100,
    "m0": 7,
    "q": 5,
}
V, EPSILON, STRATA = 1.5, 2, 16 * 5 * math.comb(6, 2)
BY_HAND = {
    "step-sup": ("paper", 1.5 * 2 * math.sqrt(3 / 100)),
    "iid-l2": ("ours", math.sqrt(V**2 / (2 * 5 * 100))),
    "iid-sup": ("ours", 3 * (2 * math.sqrt(3) + 1 / 2) / 10),
    "iid-step-sup": ("ours", 6 * math.sqrt(2 * math.log(2 * sum(math.comb(100, i) for i in range(4))) / 100)),
    "stratified-sup": ("recalled", 1.5 * 2.5 * math.sqrt(3) * 100 ** (-1 / 2 - 1 / 3)),
    "equal-weight-sup": ("recalled", 1.5 * 2.5 * math.sqrt(3) * 100 ** (-1 / 2 - 1 / 5)),
    "grid-l2": ("ours", V * EPSILON / 20),
    "grid-sup": ("ours", V * 0.1 * (1 + math.sqrt(2 * math.log(2 * 40**3)))),  # 2k/σ is exactly 40
    "grid-step-l2": ("ours", math.sqrt(9 * 3 * 5 / (2 * 5 * 100))),
    "grid-rounded-l2": ("ours", V * math.sqrt(EPSILON**2 / 400 + STRATA / 40_000)),
    "equal-weight-l2": ("ours", V * (2 * 2 * 5 * 2 ** (4 / 3) * 100 ** (-5 / 6) + 4 / 100)),
    "sparse-paper-l2": ("paper", math.sqrt(2) * 4 / 10),
    "sparse-relu2-l2": ("ours", V * math.sqrt(1 / 1000 + 1 / (5 * 49))),
    "sparse-relu-l2": ("ours", math.sqrt(9 / 600 + 2.5**2 / (20 * 49))),
    "lower-bound": ("recalled", (2 * 100 * 3**5 * math.log(300)) ** (-1 / 2 - 2 / 3)),
    "makovoz": ("paper", 1.5 * 2 * 100 ** (-1 / 2 - 1 / 12)),
}


@pytest.mark.parametrize("name", BY_HAND)
def test_each_bound_has_its_value_and_origin(name, run):
    model, (origin, expected) = derive.load(f"ridge-{name}"), BY_HAND[name]
    point = {key: POINT[key] for key in model.symbols}
    for certify in (False, True):
        assert float(next(iter(numerics.solve(model, point, 30, certify).values.values()))) == pytest.approx(expected)
    words = [f"{key}={value}" for key, value in {**point, "m": "50,100"}.items()]
    assert f"[{origin}]" in run(f"table {model.name}", *words).out and f"[{origin}]" in run(f"show {model.name}").out
    manual = (DOCS / "bounds.md").read_text(encoding="utf-8")
    assert origin != "ours" or f"**`{name}`.**" in manual


def test_the_rates_and_exponents_come_out_of_the_optimisation():
    dense, sparse = derive.load("ridge-rate-dense").outputs, derive.load("ridge-rate-sparse").outputs
    assert (dense["risk"], dense["exponent"]) == (2 * sp.sqrt(d / n), sp.S.Half)
    assert [sparse["exponent"].subs(k, power) for power in (1, 2)] == [sp.Rational(1, 3), sp.Rational(2, 5)]
    assert list(derive.load("ridge-exponents").outputs.values()) == [sp.S.Half + 1 / d, sp.S.Half + 1 / (d + 2)]


@pytest.mark.parametrize("power", [1, 2])
def test_the_sparse_rate_is_the_numerical_minimum(power):
    load = math.log(1000) / 10**6
    found = numerics.solve("ridge-rate-sparse", {"k": power, "d": 1000, "n": 10**6})
    best = optimize.minimize(
        lambda y: math.log(math.exp(-y[0]) + math.exp(-power * y[1]) + load * math.exp(sum(y))), [3, 3], tol=1e-12
    )
    assert float(found["risk"]) == pytest.approx((2 + 1 / power) * (power * load**power) ** (1 / (2 * power + 1)))
    assert [float(found[name]) for name in ("risk", "m", "m0")] == pytest.approx(
        list(map(math.exp, [best.fun, *best.x])), rel=1e-4
    )


def test_a_sum_with_no_minimum_is_refused():
    x = sp.Symbol("x", positive=True)
    with pytest.raises(ValueError, match="no minimum"):
        balance([x, x**2], [x])


def test_whole_numbers_are_required(run):
    assert "whole number" in run("solve ridge-iid-l2 v=1 k=1 m=2.5").err
    assert run("table ridge-iid-l2 v=1 k=1 m=1,2.5,4").status == 2
