"""A 100 × 100 soft-svm grid against warm-started fsolve over quad.

Both baselines solve the reduced equations, know where the kinks are, and use plain Python floats in their
integrands. The usual script integrates each expectation as it is written. The hand-tuned one integrates only
the pieces that are not zero or constant, and drops a class and an unknown when the classes are equal.
"""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.integrate import quad
from scipy.optimize import fsolve

import numerics
from benchmarks.timing import best_times, report

DELTAS = np.linspace(0.5, 10, 100)
MUS = np.linspace(0.5, 3, 100)
TAU = 1.0
BASELINE_ROWS = [10, 50, 90]

Moments = Callable[[float, float], tuple[float, float, float]]
"""From a and c to P(0 < K < c), E K and E K², where K = clip(G + a, 0, c)."""


def density(g: float) -> float:
    return math.exp(-g * g / 2) / math.sqrt(2 * math.pi)


def usual_moments(a: float, c: float) -> tuple[float, float, float]:
    def expect(function: Callable[[float], float]) -> float:
        return quad(lambda g: function(g + a) * density(g), -10, 10, points=[-a, c - a])[0]

    return expect(lambda x: 0 < x < c), expect(lambda x: min(max(x, 0), c)), expect(lambda x: min(max(x, 0), c) ** 2)


def tuned_moments(a: float, c: float) -> tuple[float, float, float]:
    beyond = quad(density, c - a, math.inf)[0]
    mean = quad(lambda g: (g + a) * density(g), -a, c - a)[0] + c * beyond
    square = quad(lambda g: (g + a) ** 2 * density(g), -a, c - a)[0] + c * c * beyond
    return quad(density, -a, c - a)[0], mean, square


def residuals(unknowns: np.ndarray, moments: Moments, delta: float, mu: float, pi1: float) -> list[float]:
    """The residuals of the reduced equations. With three unknowns, the classes are equal and only one is computed."""
    q0, rho, xi, eta = [*unknowns.tolist(), 0.0][:4]
    inside = first = second = balance = 0.0
    classes = [(1, pi1), (-1, 1 - pi1)] if len(unknowns) == 4 else [(1, 1.0)]
    for label, share in classes:
        on_kink, mean, square = moments(1 / q0 - rho * mu - label * eta, TAU / xi)
        inside += share * on_kink
        first += share * mean
        second += share * square
        balance += label * share * mean
    equations = [1 - delta * inside - 2 * q0 / xi, delta * mu * first - rho, delta * second - 1 + rho**2, balance]
    return equations[: len(unknowns)]


def script(moments: Moments, pi1: float, starts: np.ndarray) -> np.ndarray:
    """q0 along some rows of the grid. Each point starts from the one before, and the first from its root."""
    norms = []
    for delta, unknowns in zip(DELTAS[BASELINE_ROWS].tolist(), starts, strict=True):
        for mu in MUS.tolist():
            unknowns = fsolve(residuals, unknowns, args=(moments, delta, mu, pi1))
            norms.append(unknowns[0])
    return np.reshape(norms, (len(BASELINE_ROWS), -1))


def compare(pi1: float) -> bool:
    """Check both baselines against the grid, then time a point of all three."""
    ours = partial(numerics.sweep, "soft-svm", {"delta": DELTAS[:, None], "mu": MUS, "tau": TAU, "pi1": pi1})
    table = ours()
    assert (table.status == "solved").all()
    starts = np.column_stack([table[name][BASELINE_ROWS, 0] for name in ("q0", "rho", "xi", "eta")])
    tuned_starts = starts[:, :3] if pi1 == 0.5 else starts  # equal classes have no eta
    baselines = {
        "usual script": partial(script, usual_moments, pi1, starts),
        "hand-tuned script": partial(script, tuned_moments, pi1, tuned_starts),
    }
    for baseline in baselines.values():
        np.testing.assert_allclose(baseline(), table["q0"][BASELINE_ROWS], rtol=1e-6)
    seconds = best_times({"sharpbounds": ours, **baselines})
    counts = {"sharpbounds": len(table)} | dict.fromkeys(baselines, len(BASELINE_ROWS) * len(MUS))
    per_point = {name: seconds[name] / count for name, count in counts.items()}
    return report(f"A point of a 100 x 100 soft-svm grid, pi1 = {pi1}", per_point, 1000)


def run() -> bool:
    return all([compare(0.5), compare(0.7)])
