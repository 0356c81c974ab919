"""A 50-point softmax curve for ten equal classes, against damped iteration with Monte Carlo means."""

import time

import numpy as np
from scipy import stats
from scipy.special import softmax

import derive
import numerics
from benchmarks.timing import verdict

CLASSES = 10
MU = 3.0
RIDGE = 1.0
DELTAS = np.linspace(0.5, 10, 50)
SAMPLES = 100_000
MOST_SECONDS = 20


def error_at(ratio):
    """The error rate of equal classes, from the ratio m/√q."""
    return 1 - stats.norm.expect(lambda z: stats.norm.cdf(z + ratio) ** (CLASSES - 1))


def by_sampling(deltas):
    """The errors along the curve, to about three digits.

    The three scalar equations are iterated from the root before, with the same draws throughout.
    """
    draws = np.random.default_rng(0).standard_normal((SAMPLES, CLASSES))
    label = np.eye(CLASSES)[0]
    state = np.array([0.3, 0.1, 0.5])
    errors = []
    for delta in deltas:
        for _ in range(200):
            m, q, v = state
            scores = point = m * label + q**0.5 * draws
            for _ in range(6):  # Newton's method for the prox; its Jacobian is diagonal but for rank one
                chances = softmax(point, axis=1)
                gap = point - scores - v * (label - chances)
                slopes = chances / (1 + v * chances)
                common = v * (slopes * gap).sum(axis=1, keepdims=True) / slopes.sum(axis=1, keepdims=True)
                point = point - gap / (1 + v * chances) - common * slopes
            total = slopes.sum(axis=1)
            means = [1 - chances[:, 0], ((label - chances) ** 2).sum(axis=1), total - (slopes**2).sum(axis=1) / total]
            m_hat, q_hat, v_hat = delta / (CLASSES - 1) * np.mean(means, axis=1)
            v = 1 / (RIDGE + v_hat)
            moved = np.array([v * m_hat * MU**2, v**2 * (m_hat**2 * MU**2 + q_hat), v]) - state
            state = state + 0.6 * moved
            if np.abs(moved / state).max() < 1e-4:
                break
        m, q, _ = state
        errors.append(error_at(m / q**0.5))
    return np.array(errors)


def run():
    """Time the curve both ways, and check that the two agree."""
    data = {"kind": "classes", "classes": CLASSES, "means": "orthogonal"}
    model = derive.scalarize(derive.Estimator("softmax", "lambda*w^2/2", data, intercept=True))
    began = time.perf_counter()
    ours = numerics.sweep(model, {"delta": DELTAS, "mu": MU, "lambda": RIDGE})["error"]
    middle = time.perf_counter()
    theirs = by_sampling(DELTAS)
    seconds = middle - began
    baseline = time.perf_counter() - middle
    np.testing.assert_allclose(theirs, ours, rtol=5e-3)
    print(f"A {len(DELTAS)}-point softmax curve for {CLASSES} classes")
    print(f"  sharpbounds  {seconds:6.1f} s, 10 digits")
    gap = np.abs(theirs / ours - 1).max()
    print(f"  Monte Carlo  {baseline:6.1f} s, off by {gap:.0e}: {baseline / seconds:.1f} times as long")
    print(f"  target: under {MOST_SECONDS} s, {verdict(seconds < MOST_SECONDS)}", flush=True)
    return seconds < MOST_SECONDS
