"""A 200-point logistic-mixture curve at 12 digits, against damped iteration over quad with a numerical prox.

That is how published solvers work. The baseline is given the equal classes' zero intercept, plain Python floats and
the previous point's root as its start, and is timed on a few points of the curve.
"""

import math
from functools import partial

import numpy as np
from scipy.integrate import quad
from scipy.optimize import brentq

import numerics
from benchmarks.timing import best_times, report

DELTAS = np.linspace(0.25, 10, 200)
MU = 1.0
PENALTY = 0.1
BASELINE_POINTS = [20, 100, 180]
DAMPING = 0.5
TOLERANCE = 1e-12


def sigmoid(x: float) -> float:
    return 1 / (1 + math.exp(-x)) if x > 0 else math.exp(x) / (1 + math.exp(x))


def update(m: float, q: float, scale: float, delta: float) -> tuple[float, float, float]:
    """One step of the fixed-point iteration on m, q and the scale V of the prox."""

    def expect(function) -> float:
        def integrand(g: float) -> float:
            x = m + math.sqrt(q) * g
            prox = brentq(lambda z: z - x - scale * sigmoid(-z), x, x + scale, xtol=1e-14)
            return function(sigmoid(-prox)) * math.exp(-g * g / 2)

        return delta * quad(integrand, -9, 9, epsabs=0, epsrel=TOLERANCE)[0] / math.sqrt(2 * math.pi)

    m_hat = expect(lambda s: s)
    q_hat = expect(lambda s: s * s)
    stiffness = PENALTY + expect(lambda s: s * (1 - s) / (1 + scale * s * (1 - s)))
    return m_hat * MU**2 / stiffness, (m_hat**2 * MU**2 + q_hat) / stiffness**2, 1 / stiffness


def script(starts: np.ndarray) -> list[float]:
    """The overlap m at each of the baseline's points, by damped iteration from its start."""
    overlaps = []
    for delta, state in zip(DELTAS[BASELINE_POINTS].tolist(), starts, strict=True):
        new = np.array(update(*state.tolist(), delta))
        while np.abs(new / state - 1).max() > TOLERANCE:
            state = state + DAMPING * (new - state)
            new = np.array(update(*state.tolist(), delta))
        overlaps.append(state[0])
    return overlaps


def run() -> bool:
    """Check the baseline against the curve, then time a point of each."""
    ours = partial(numerics.sweep, "logistic-mixture", {"delta": DELTAS, "mu": MU, "lambda": PENALTY}, digits=12)
    table = ours()
    assert (table.status == "solved").all()
    roots = np.column_stack([table[name].astype(float) for name in ("m", "q", "V")])
    baseline = partial(script, roots[[point - 1 for point in BASELINE_POINTS]])
    np.testing.assert_allclose(baseline(), roots[BASELINE_POINTS, 0], rtol=2e-11)
    seconds = best_times({"sharpbounds": ours, "usual script": baseline})
    per_point = {
        "sharpbounds": seconds["sharpbounds"] / len(DELTAS),
        "usual script": seconds["usual script"] / len(BASELINE_POINTS),
    }
    return report("A point of a 200-point logistic-mixture curve at 12 digits", per_point, 100)
