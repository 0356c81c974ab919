"""The logistic-mle curve, against Sur and Candès's three equations solved in the manner of the R package brglm2.

That is a quasi-Newton root finder over a 200 × 200 Gauss-Hermite grid, with a vectorised Newton prox. Each point starts
from the root before it, and the first from its own root to two digits.
"""

import math
import time
from functools import partial

import numpy as np
from scipy.optimize import root
from scipy.special import expit, roots_hermitenorm

import numerics
from benchmarks.timing import best_times, dense_grid, report, verdict

GAMMA = math.sqrt(5)
KAPPAS = np.linspace(0.02, 0.28, 20)
MOST_DENSE_POINTS = 2300
MOST_SECONDS = 2
HARD_POINTS = [
    {"gamma": "sqrt(5)", "kappa": kappa, "beta0": intercept}
    for intercept, kappas in (
        ("0", ("0.001", "0.2", "0.32", "0.3255")),
        ("1", ("0.01", "0.2", "0.308")),
        ("-4", ("0.07", "0.139")),
    )
    for kappa in kappas
]

_nodes, _weights = roots_hermitenorm(200)
FIRST, SECOND = (axis.ravel() for axis in np.meshgrid(_nodes, _nodes))
WEIGHTS = np.outer(_weights, _weights).ravel() / (2 * math.pi)


def prox(x: np.ndarray, scale: float) -> np.ndarray:
    """The prox of the logistic loss, by Newton's method on a whole array."""
    z = x - scale * expit(x / (1 + scale / 4))
    for _ in range(100):
        chance = expit(z)
        step = (z + scale * chance - x) / (1 + scale * chance * (1 - chance))
        z = z - step
        if np.abs(step).max() < 1e-10:
            break
    return z


def residuals(logarithms: np.ndarray, kappa: float) -> list[float]:
    """The residuals of the three equations, from the logarithms of alpha, sigma and lambda."""
    alpha, sigma, scale = np.exp(logarithms)
    score = GAMMA * FIRST
    chance = expit(prox(-alpha * score + math.sqrt(kappa) * sigma * SECOND, scale))
    weights = 2 * expit(score) * WEIGHTS
    return [
        weights @ (scale * chance) ** 2 / (kappa * sigma) ** 2 - 1,
        weights @ (score * chance),
        (weights @ (1 / (1 + scale * chance * (1 - chance))) - 1) / kappa + 1,
    ]


def script(start: np.ndarray) -> list[float]:
    """The baseline's alpha along the curve."""
    biases = []
    for kappa in KAPPAS.tolist():
        start = root(residuals, start, args=(kappa,), method="hybr", tol=1e-10).x
        biases.append(math.exp(start[0]))
    return biases


def slowest_point() -> float:
    """The seconds that the slowest of the hard points takes."""
    seconds = []
    for point in HARD_POINTS:
        numerics.sweep("logistic-mle", point)  # the first call compiles
        began = time.perf_counter()
        assert numerics.sweep("logistic-mle", point).status == "solved"
        seconds.append(time.perf_counter() - began)
    return max(seconds)


def run() -> bool:
    """Check the baseline against the curve, then time a point of each, and the hard points."""
    ours = partial(numerics.sweep, "logistic-mle", {"gamma": "sqrt(5)", "kappa": KAPPAS})
    table = ours()
    baseline = partial(script, np.log([table[name][0] for name in ("alpha", "sigma", "lambda")]).round(2))
    # At the last point the baseline's grid gives only 9 digits, so that one is checked on balls.
    last = numerics.solve("logistic-mle", {"gamma": "sqrt(5)", "kappa": KAPPAS[-1]})["alpha"]
    np.testing.assert_allclose([*baseline()[:-1], float(last)], table["alpha"], rtol=1e-10)
    seconds = best_times({"sharpbounds": ours, "usual script": baseline, "dense": dense_grid})
    dense = seconds.pop("dense") / len(dense_grid())
    per_point = {name: each / len(KAPPAS) for name, each in seconds.items()}
    met = report("A point of the logistic-mle curve, gamma = sqrt(5)", per_point, 20)
    ratio = per_point["sharpbounds"] / dense
    slowest = slowest_point()
    print(f"  {ratio:,.0f} dense SVM points; the slowest of the hard points takes {slowest:.2f} s")
    is_quick = ratio <= MOST_DENSE_POINTS and slowest <= MOST_SECONDS
    print(f"  target: {MOST_DENSE_POINTS:,} and {MOST_SECONDS} s, {verdict(is_quick)}", flush=True)
    return met and is_quick
