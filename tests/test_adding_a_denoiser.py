"""The denoiser of docs/architecture.md, added as its one file, and the checks that any such file gets."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers.paths import DOCS
from scipy import optimize

import derive
import numerics
from derive.denoisers import penalties
from derive.modelfiles.reading import model_from_text

PAGE = (DOCS / "architecture.md").read_text("utf-8")
BLOCKS = dict(re.findall(r'```\w+ title="(\S+)"\n(.*?)```', PAGE, re.DOTALL))
POINT = "delta=1.5 lambda=0.3"
SPARSE = {"kind": "linear", "noise": "normal(0, 0.5)", "signal": "0.5*point(0) + 0.5*normal(0, 1)"}

CUBIC = """
from dataclasses import dataclass
import sympy as sp
from derive.denoisers.explicit import ExplicitProx

@dataclass(frozen=True, kw_only=True)
class Cubic(ExplicitProx):
    kink: sp.Expr
    bend: sp.Expr = sp.S.One

    def penalty(self, w):
        return self.kink * abs(w) + self.bend * abs(w) ** 3 / 3

    def prox(self, x, step):
        rest = abs(x) - step * self.kink
        return 2 * sp.sign(x) * rest / (1 + sp.sqrt(1 + 4 * step * self.bend * rest))
"""
FILES = {
    "barrier": BLOCKS["barrier.py"],
    "cubic": CUBIC,
    "mistaken": CUBIC.replace("4 * step * self.bend", "4 * step * self.kink"),
    "empty": "",
}


@pytest.fixture(autouse=True)
def added(tmp_path, monkeypatch):
    for name, source in FILES.items():
        (tmp_path / f"{name}.py").write_text(source, "utf-8")
    (tmp_path / "positive.toml").write_text(BLOCKS["positive.toml"], "utf-8")
    monkeypatch.setattr(penalties, "__path__", [str(tmp_path)])
    monkeypatch.chdir(tmp_path)
    yield
    model_from_text.cache_clear()
    for name in FILES:
        sys.modules.pop(f"{penalties.__name__}.{name}", None)


def state_evolution(delta, strength):
    """The mean square error, with the prox found by bisection and the means by a plain rule."""
    normal = np.linspace(-9, 9, 1201)
    chances = np.exp(-(normal**2) / 2) / np.exp(-(normal**2) / 2).sum() / 2
    truth = np.array([[0.5], [2]])
    error = spread = 1.0
    for _ in range(100):
        step = (1 + spread) / delta
        x = truth + np.sqrt((0.25 + error) / delta) * normal
        lower, upper = np.zeros(x.shape), np.full(x.shape, 30.0)
        for _ in range(55):
            w = (lower + upper) / 2
            is_high = w + step * strength * (w - 1 / w) > x
            lower, upper = np.where(is_high, lower, w), np.where(is_high, w, upper)
        error = np.sum(chances * (w - truth) ** 2)
        spread = step * np.sum(chances / (1 + step * strength * (1 + w**-2)))
    return error


def finite_fit(generator, features, delta, strength):
    """The mean square error and the share of large weights, from a fit in the weights' logarithms."""
    x = generator.standard_normal((round(delta * features), features)) / np.sqrt(features)
    truth = np.resize([0.5, 2], features)
    y = x @ truth + 0.5 * generator.standard_normal(len(x))

    def cost(logarithms):
        w = np.exp(logarithms)
        residuals = x @ w - y
        value = residuals @ residuals / 2 + strength * np.sum(w**2 / 2 - logarithms)
        return value, w * (residuals @ x) + strength * (w**2 - 1)

    w = np.exp(optimize.minimize(cost, np.zeros(features), jac=True, method="L-BFGS-B", tol=1e-12).x)
    return np.mean((w - truth) ** 2), np.mean(w > 1)


def test_show_states_its_penalty_and_its_prox(run):
    shown = run("show positive.toml").out
    assert "penalty(w) = piecewise(lambda*(w^2/2 - log(w)), w > 0, inf)" in shown
    assert re.search(r"penalty_prox\(x; s\) = .*sqrt\(4\*lambda\*s\*\(lambda\*s \+ 1\) \+ x\^2\)", shown)


def test_solve_agrees_with_the_manual_a_state_evolution_and_finite_fits(run):
    values = run(f"solve positive.toml {POINT} --json").json()["values"]
    assert f"`mse` = {float(values['mse']):.6f}" in PAGE
    assert float(values["mse"]) == pytest.approx(state_evolution(1.5, 0.3), rel=1e-10)
    generator = np.random.default_rng(0)
    fits = np.array([finite_fit(generator, 300, 1.5, 0.3) for _ in range(30)])
    for name, measured in zip(("mse", "large"), fits.T, strict=True):
        stderr = measured.std(ddof=1) / np.sqrt(len(measured))
        assert abs(measured.mean() - float(values[name])) < 4 * stderr < 0.1 * float(values[name])


def test_table_and_optimize_agree_with_a_state_evolution(run):
    rows = run("table positive.toml delta=0.3,3 lambda=2 --digits 9 --json").json()["rows"]
    for delta, row in zip((0.3, 3), rows, strict=True):
        assert float(row["values"]["mse"]) == pytest.approx(state_evolution(delta, 2), rel=1e-8)
    best = numerics.optimize("positive.toml", {"delta": 1.5, "lambda": "0.01..3"}, minimize="mse", digits=6)
    below, at, above = (state_evolution(1.5, factor * float(best["lambda"])) for factor in (0.99, 1, 1.01))
    assert below > at < above
    assert float(best["mse"]) == pytest.approx(at, rel=1e-5)


@pytest.mark.parametrize("loss", ["t^2/2", "|t|"])
def test_simulate_fits_its_penalty(run, loss):
    Path("own.toml").write_text(BLOCKS["positive.toml"].replace("t^2/2", loss), "utf-8")
    simulated = run(f"simulate own.toml {POINT} --features 60 --trials 10 --digits 6 --json").json()["values"]
    for name in ("m", "q", "objective"):
        theory, mean, stderr = (float(simulated[name][part]) for part in ("theory", "mean", "stderr"))
        assert abs(mean - theory) < 4 * stderr < 0.2 * theory


def test_an_infinite_slope_leaves_phases_and_limits_undecided(run):
    assert "infinite slope" in run("boundary positive.toml --for delta lambda=1").err
    assert "infinite slope" in run("solve positive.toml delta=2 lambda=0+").err


def test_a_barrier_of_no_strength_is_the_constraint():
    text = BLOCKS["positive.toml"].replace("(0, inf)", "[0, inf)")
    Path("closed.toml").write_text(text, "utf-8")
    Path("typed.toml").write_text(re.sub("penalty = .*", 'constraint = "w >= 0"', text), "utf-8")
    own, typed = (numerics.solve(name, {"delta": 2, "lambda": 0}) for name in ("closed.toml", "typed.toml"))
    assert float(own["mse"]) == pytest.approx(float(typed["mse"]), rel=1e-13)


def test_a_denoiser_with_a_kink_gives_what_its_typed_penalty_gives():
    outputs = {"large": "E[step(w - 1/2)]", "selected": "E[step(|w|)]"}
    own, typed = (
        numerics.solve(
            derive.scalarize(derive.Estimator("t^2/2", penalty, SPARSE, outputs=outputs)), {"delta": 1.5, "a": 0.3}
        )
        for penalty in ({"kind": "cubic", "kink": "a"}, "a*|w| + |w|^3/3")
    )
    for name in ("mse", "V", "objective", *outputs):
        assert float(own[name]) == pytest.approx(float(typed[name]), rel=1e-13)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"penalty": {"kind": "mistaken", "kink": "a"}}, r"Cubic.prox\(\) is not the prox of its penalty"),
        ({"penalty": {"kind": "barrier", "strength": "-1"}}, "is not convex"),
        ({"penalty": {"kind": "barier"}}, "did you mean 'barrier'"),
        ({"penalty": {"kind": "barrier"}}, "estimator.penalty.strength is missing"),
        ({"penalty": {"kind": "barrier", "strength": "w"}}, "leave w out of it"),
        ({"penalty": {"kind": "barrier", "strength": 1, "side": 1}}, "choose from kind, strength"),
        ({"penalty": {"kind": "barrier", "strength": 1}, "constraint": "w <= 1"}, "put it into that denoiser"),
        ({"penalty": {"kind": "empty"}}, "keep exactly one"),
    ],
)
def test_a_faulty_denoiser_or_key_is_refused(keys, message):
    with pytest.raises(derive.InputError, match=message):
        derive.scalarize(derive.Estimator("t^2", data=SPARSE, **keys))
