"""A 20-point ridge curve on a 784 × 784 covariance, against a script in the manner of the package GCMProject.

The script diagonalises the covariance once. It then iterates the equations of the overlaps m, q and V with damping,
each point starting from the one before.
"""

import numpy as np

import derive
import numerics

SIZE = 784
PENALTY = 0.01
NOISE = 0.5
DELTAS = np.linspace(0.1, 4, 20)
DAMPING = 0.5
TOLERANCE = 1e-11

_positions = np.arange(SIZE)
COVARIANCE = np.exp(-np.abs(_positions - _positions[:, None]) / 5)
WEIGHTS = np.random.default_rng(0).standard_normal(SIZE)


def ours() -> np.ndarray:
    data = {"kind": "linear", "blocks": numerics.joint_law(COVARIANCE, WEIGHTS), "noise": f"normal(0, {NOISE})"}
    model = derive.scalarize(derive.Estimator("t^2/2", "lambda/2*w^2", data))
    return numerics.sweep(model, {"delta": DELTAS, "lambda": PENALTY})["excess"]


def script() -> np.ndarray:
    eigenvalues, vectors = np.linalg.eigh(COVARIANCE)
    signal = (eigenvalues * (WEIGHTS @ vectors)) ** 2
    true_variance = WEIGHTS @ COVARIANCE @ WEIGHTS / SIZE
    overlaps = np.array([0.0, 0.0, 1.0])
    curve = []
    for delta in DELTAS:
        change = np.inf
        while change > TOLERANCE:
            m, q, step = overlaps
            hat = delta / (1 + step)
            q_hat = delta * (true_variance + NOISE**2 + q - 2 * m) / (1 + step) ** 2
            resolvent = 1 / (PENALTY + hat * eigenvalues)
            updated = np.array(
                [
                    hat * np.mean(signal * resolvent),
                    np.mean((hat**2 * signal + q_hat * eigenvalues) * eigenvalues * resolvent**2),
                    np.mean(eigenvalues * resolvent),
                ]
            )
            change = np.abs(1 - overlaps / updated).max()
            overlaps = DAMPING * overlaps + (1 - DAMPING) * updated
        m, q, _ = overlaps
        curve.append(true_variance + q - 2 * m)
    return np.array(curve)
