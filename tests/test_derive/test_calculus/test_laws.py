"""Means over counts, over SciPy's laws and over laws with heavy tails, which may be infinite."""

import math
import random

import numpy as np
import pytest
import sympy as sp
from helpers.estimators import NOISY, scalarized
from helpers.model_files import RIDGE_TABLES
from helpers.wider_models import MODELS, RIDGE, estimator, linear, response
from scipy import integrate, stats

import derive
import numerics
from derive import InputError
from derive.calculus.counts import Poisson
from derive.calculus.laws import mixture
from derive.formulas.special import step


@pytest.mark.parametrize("seed", range(8))
def test_a_mean_over_counts_with_kinks_is_exact(seed):
    draw, k = random.Random(seed), sp.Symbol("k", real=True)
    mean, first, second = (sp.Rational(draw.randint(1, 12), 2) for _ in range(3))
    formula = sp.Abs(k - first) * k + step(k - second) + sp.Max(0, second - k) ** 2
    exact = mixture((1, Poisson(mean))).expectation(formula, k)
    summed = sum(float(formula.subs(k, count)) * stats.poisson.pmf(count, float(mean)) for count in range(60))
    assert not exact.free_symbols and float(exact) == pytest.approx(summed, rel=1e-12)


@pytest.mark.parametrize("law", [stats.t(4, 0.3, 2), stats.t(2.5), stats.laplace(1, scale=0.5), stats.uniform(-1, 3)])
def test_a_scipy_law_gives_the_means_of_its_density(law):
    model = derive.Estimator("|t|", RIDGE, linear(noise=law), outputs={"exact": "E[step(-|t|)+1-step(|t|)]"})
    found = numerics.solve(derive.scalarize(model), {"delta": 2}, digits=10)
    scale, spread = float(found["V"]), math.sqrt(found["excess"])

    def inside(x):
        return law.pdf(x) * (stats.norm.cdf((scale - x) / spread) - stats.norm.cdf((-scale - x) / spread))

    ends = np.clip(law.support(), -15, 15)
    assert float(found["exact"]) == pytest.approx(integrate.quad(inside, *ends, points=[law.median()])[0], rel=1e-8)


def test_an_infinite_mean_is_infinite_and_counts_are_not_exported():
    assert numerics.solve(estimator(*MODELS["cauchy outliers"]), {"delta": 2})["objective"] == math.inf
    with pytest.raises(InputError, match="counts"):
        numerics.export("poisson-regression", "solver.py")
    with pytest.raises(InputError, match="counts"):
        numerics.expand("poisson-regression", "mse", "delta=inf")


def with_outputs(loss, data, **outputs):
    return derive.scalarize(derive.Estimator(loss, "w^2/2", data, parameters={}, outputs=outputs))


def test_heavy_tails_reach_the_score_and_the_weights():
    scores = with_outputs("t^2/2", linear(noise="student(3, 0, 1)"), second="E[score^2]", fourth="E[score^4]")
    weights = with_outputs("t^2/2", linear(signal="student(3, 0, 1)"), second="E[w^2]", fourth="E[w0^4]")
    for model in (scores, weights):
        found = numerics.solve(model, {"delta": 2})
        assert 0 < found["second"] < found["fourth"] == math.inf


def test_a_bounded_slope_keeps_the_scores_tails_light():
    model = with_outputs("huber(t, 1)", linear(noise="cauchy(0, 1)"), second="E[score^2]")
    found = numerics.solve(model, {"delta": 2}, digits=6)
    assert 0 < found["second"] < (math.sqrt(found["q"]) + found["V"]) ** 2


def test_heavy_tails_cannot_hide_in_a_loss_of_the_score():
    with pytest.raises(InputError, match="through t = y - score"):
        with_outputs("score^2/2 - y*score", response("0.95*normal(u, 1) + 0.05*cauchy(u, 1)"))
    with pytest.raises(InputError, match="no mean of a known sign"):
        with_outputs("huber(t, 1)", linear(noise="cauchy(0, 1)"), product="E[y*score]")


def test_a_logarithm_that_may_save_a_mean_is_not_ignored():
    keys = {"loss": "huber(t, 1)", "penalty": "w^2/2", "data": NOISY | {"noise": "cauchy(0, 1)"}}
    assert numerics.solve(scalarized(**keys, outputs={"size": "E[abs(t)]"}), {"delta": 2}, 4)["size"] == math.inf
    with pytest.raises(InputError, match="with these tails"):
        scalarized(**keys, outputs={"size": "E[abs(t)/log(2 + abs(t))^2]"})


@pytest.mark.parametrize(("key", "mean"), [("noise", "E[t^4]"), ("signal", "E[w^4]")])
def test_a_heavy_tail_whose_share_vanishes_inside_a_domain_leaves_a_finite_mean(run_on, key, mean):
    """At a = 0 the law is normal."""
    plain = RIDGE_TABLES | {"outputs": {"f": mean}}
    law = "(1 - a^2)*normal(0, 1) + a^2*student(3, 0, 1)"
    mixed = plain | {"data": NOISY | {key: law}, "parameters": {"a": "(-1, 1)"}}
    finite = run_on(plain, "solve m.toml delta=2 --digits 6 --json").json()["values"]["f"]
    assert run_on(mixed, "solve m.toml delta=2 a=0 --digits 6 --json").json()["values"]["f"] == finite != "inf"
    assert run_on(mixed, "solve m.toml delta=2 a=0.5 --digits 6 --json").json()["values"]["f"] in ("inf", None)
