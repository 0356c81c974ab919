"""Moving a network's directions and thresholds by Levenberg and Marquardt's method, within the paper's constraints.

After each step the units are made admissible again, and the outer weights are fitted again within their budget.
"""

import numpy as np
from scipy import linalg

from derive.barron.representation import backward_sign
from numerics.ridge.coefficients import POWERS, SLOPES, Coefficients
from numerics.ridge.networks.exchange import Sample, admissible
from numerics.ridge.networks.refit import best_sizes
from numerics.support.float64 import Floats
from numerics.support.progress import with_progress

MAX_WEIGHTS = 4096

_STEPS, _TRIES = 40, 8


def polished(network: Coefficients, sample: Sample) -> Coefficients:
    """`network.scale` is the budget. Units of no weight are left out."""
    budget, used = network.scale, network.outer != 0
    units = np.column_stack([network.inner.toarray(), network.thresholds])[used] / sample.steepness
    if not budget or not used.any():
        return network
    before = np.mean((sample.values - network.values(sample.points)) ** 2)
    weights, residuals = _within_budget(sample, units, budget * network.outer[used], budget)
    damping = 1e-3
    for _ in with_progress("polishing", range(_STEPS)):
        curvature, descent = _normal_equations(sample, units, weights, residuals, budget)
        sizes = np.diag(curvature) + 1e-3 * np.median(np.diag(curvature)) + 1e-300
        for _ in range(_TRIES):
            step = linalg.solve(curvature + np.diag(damping * sizes), descent, assume_a="pos").reshape(-1, len(units)).T
            moved = admissible(units + step[:, :-1])
            turned = (moved[:, :-1] * units[:, :-1]).sum(axis=1) < 0
            guess = weights * np.where(turned, backward_sign(POWERS[sample.activation]), 1)
            fitted, left = _within_budget(sample, moved, guess, budget)
            if left @ left < residuals @ residuals:
                units, weights, residuals, damping = moved, fitted, left, max(damping / 4, 1e-7)
                break
            damping *= 5
        else:
            break
    return sample.network(units, weights, budget) if residuals @ residuals < before else network


def _normal_equations(
    sample: Sample, units: Floats, weights: Floats, residuals: Floats, budget: float
) -> tuple[Floats, Floats]:
    """For steps in each coordinate of the units, and last in the weights. They keep ‖a‖₁, and a spent budget."""
    arguments = sample.arguments(units)
    slopes = SLOPES[sample.activation](arguments) * (weights * sample.steepness)[:, None]
    along = (
        sample.points.T[axis] - np.sign(units[:, axis, None]) * arguments / sample.steepness
        for axis in range(units.shape[1] - 1)
    )
    rows = np.vstack([*(sample.beyond_polynomials(slopes * x) for x in (*along, -1)), sample.features(units)])
    curvature = rows @ rows.T
    if np.abs(weights).sum() > 0.999 * budget:
        last, signs = slice(-len(units), None), np.sign(weights)
        curvature[last, last] += 100 * np.diag(curvature)[last].mean() * np.outer(signs, signs)
    return curvature, rows @ residuals


def _within_budget(sample: Sample, units: Floats, guess: Floats, budget: float) -> tuple[Floats, Floats]:
    """The best weights that have the guess's signs, and their residuals."""
    features, weights = sample.features(units), np.zeros(len(units))
    live = np.flatnonzero(features.any(axis=1) & (guess != 0))
    signed = features[live] * np.sign(guess[live])[:, None]
    gram = signed @ signed.T + 1e-15 * np.eye(len(live))
    kept, sizes, _ = best_sizes(gram, signed @ sample.remainder / budget, np.abs(guess[live]) / budget)
    weights[live[kept]] = np.sign(guess[live[kept]]) * sizes * budget / max(sizes.sum() * (1 + 1e-15), 1)
    return weights, sample.remainder - weights @ features
