"""Random features: a double-descent curve in a fresh process, and a logistic curve against damped iteration over quad.

The baseline is written as published solvers are, with the spectrum's transform in closed form and a numerical prox. It
is given the previous point's root as its start, and is timed on a few points of the curve.
"""

import math
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
from scipy.integrate import quad
from scipy.optimize import brentq

import numerics
from benchmarks.logistic import sigmoid
from benchmarks.timing import best_times, report, verdict

MODEL = str(Path(__file__).parents[2] / "examples" / "logistic-features.toml")
WIDTHS = np.geomspace(0.2, 20, 50)
SAMPLES = 3.0
PENALTY = 0.01
BASELINE_POINTS = [10, 25, 40]
LINEAR = 2 / math.pi
REST = 1 - 2 / math.pi
DAMPING = 0.5
TOLERANCE = 1e-10
MOST_STARTS = 3
MOST_SECONDS = 10


def spectrum(z: complex, ratio: float) -> tuple[complex, complex]:
    """The means E Λ/(Λ + z) and E Λ²w0²/(Λ + z) over the features' spectrum."""
    zeta = (z + REST) / LINEAR
    transform = 2 / (zeta + 1 - ratio + ((zeta + 1 - ratio) ** 2 + 4 * ratio * zeta) ** 0.5)
    return 1 - z * transform / LINEAR, ratio * (1 - zeta * transform)


def update(m: float, q: float, scale: float, ratio: float) -> tuple[float, float, float]:
    """One step of the fixed-point iteration on m, q and the scale V of the prox."""
    noise = math.sqrt(q - m * m)

    def expect(function) -> float:
        def integrand(g: float) -> float:
            x = math.sqrt(q) * g
            prox = brentq(lambda z: z - x - scale * sigmoid(-z), x - 1e-9, x + scale + 1e-9, xtol=1e-14)
            return function(sigmoid(-prox), m * g / noise) * math.exp(-g * g / 2)

        return SAMPLES / ratio * quad(integrand, -9, 9, epsabs=0, epsrel=TOLERANCE)[0] / math.sqrt(2 * math.pi)

    m_hat = expect(lambda s, a: s * 2 * math.exp(-a * a / 2) / math.sqrt(2 * math.pi)) * math.sqrt(q) / noise
    q_hat = expect(lambda s, a: s * s * math.erfc(-a / math.sqrt(2)))
    stiffness = expect(lambda s, a: s * (1 - s) / (1 + scale * s * (1 - s)) * math.erfc(-a / math.sqrt(2)))
    z = PENALTY / stiffness + 1e-20j  # the imaginary part carries the derivative
    d, h = spectrum(z, ratio)
    variance = (m_hat**2 * (z * h).imag + q_hat * (z * d).imag) / (z.imag * stiffness**2)
    return m_hat * h.real / stiffness, variance, d.real / stiffness


def script(starts: np.ndarray) -> list[float]:
    """The overlap m at each of the baseline's points, by damped iteration from its start."""
    overlaps = []
    for ratio, state in zip(WIDTHS[BASELINE_POINTS].tolist(), starts, strict=True):
        new = np.array(update(*state.tolist(), ratio))
        while np.abs(new / state - 1).max() > TOLERANCE:
            state = state + DAMPING * (new - state)
            new = np.array(update(*state.tolist(), ratio))
        overlaps.append(state[0])
    return overlaps


def in_fresh_processes() -> bool:
    """Time two whole curves from the command line, start-up included."""

    def command(line: str) -> partial:
        words = [Path(sys.executable).with_name("derive"), *line.split()]
        return partial(subprocess.run, words, capture_output=True, check=True)

    seconds = best_times(
        {
            "start-up": command("solve soft-svm delta=2 mu=1 tau=1"),
            "ridge": command("table random-features psi1=0.2:30:200:log psi2=3 lambda=1e-4 --columns excess"),
            "logistic": command(f"table {MODEL} psi1=0.2:20:50:log psi2=3 lambda={PENALTY} --columns error"),
        }
    )
    starts = seconds["ridge"] / seconds["start-up"]
    met = starts <= MOST_STARTS and seconds["logistic"] <= MOST_SECONDS
    print(f"A 200-point double-descent curve takes {starts:.1f} start-ups of {seconds['start-up']:.1f} s")
    print(f"A 50-point curve of logistic regression on random features takes {seconds['logistic']:.1f} s in all")
    print(f"  targets: {MOST_STARTS} start-ups and {MOST_SECONDS} s, {verdict(met)}", flush=True)
    return met


def run() -> bool:
    """Check the baseline against the curve, then time a point of each."""
    ours = partial(numerics.sweep, MODEL, {"psi1": WIDTHS, "psi2": SAMPLES, "lambda": PENALTY})
    table = ours()
    assert (table.status == "solved").all()
    roots = np.column_stack([table[name] for name in ("m", "q", "V")])
    baseline = partial(script, roots[[point - 1 for point in BASELINE_POINTS]])
    np.testing.assert_allclose(baseline(), roots[BASELINE_POINTS, 0], rtol=1e-8)
    seconds = best_times({"sharpbounds": ours, "usual script": baseline})
    per_point = {
        "sharpbounds": seconds["sharpbounds"] / len(WIDTHS),
        "usual script": seconds["usual script"] / len(BASELINE_POINTS),
    }
    is_point_fast = report("A point of a 50-point logistic curve on random features at 10 digits", per_point, 30)
    are_curves_fast = in_fresh_processes()
    return is_point_fast and are_curves_fast
