"""The option `polish`: lowering a network's squared error by moving its units' directions and thresholds.

`derive network` approximates a target function on [-1, 1]^d with units that it draws at random or picks from a finite
set, so their places are not the best ones. The network is a polynomial plus Σ weight·activation(steepness·(a·x - t)),
with one fixed steepness, and each unit is stored as a row (a, t). The error is taken on a sample of the target's
values, and is lowered by Levenberg and Marquardt's steps:

    (JᵀJ + damping·D)·step = Jᵀ·residuals.

J is the Jacobian of the network's values in a, t and the weights, and D is about the diagonal of JᵀJ. In the code JᵀJ
is `curvature`, the right side is `descent`, and D is `sizes`. The constants that adjust the damping are tuned values.

The constraints of Klusowski and Barron's paper are kept. After each step the units are made admissible again (‖a‖₁ = 1
and 0 ≤ t ≤ 1), and the weights are fitted again within their budget, a bound on their ℓ1 norm. The polynomial is
projected out throughout, and fitted at the end. So a unit's "features" are its values at the sample points less what
the polynomial can fit, and `sample.remainder` is the same for the target.
"""

import numpy as np
from scipy import linalg

from derive.barron.representation import backward_sign
from numerics.ridge.coefficients import POWERS, SLOPES, Coefficients
from numerics.ridge.networks.exchange import TargetSample, admissible
from numerics.ridge.networks.refit import best_sizes
from numerics.support.float64 import Floats
from numerics.support.progress import with_progress

MAX_WEIGHTS = 4096
"""The most unknowns, (d + 2) for each unit, in the dense linear system of a step."""

_STEPS = 40
# A step that does not lower the error is tried this many times, with more damping each time.
_TRIES = 8


def polished(network: Coefficients, sample: TargetSample) -> Coefficients:
    """The polished network, or the given one if that is no worse. Its budget is `network.scale`.

    Units of no weight are left out.
    """
    budget = network.scale
    used = network.outer != 0
    units = np.column_stack([network.inner.toarray(), network.thresholds])[used] / sample.steepness
    if not budget or not used.any():
        return network
    before = np.mean((sample.values - network.values(sample.points)) ** 2)
    weights, residuals = _within_budget(sample, units, budget * network.outer[used], budget)
    damping = 1e-3
    for _ in with_progress("polishing", range(_STEPS)):
        curvature, descent = _normal_equations(sample, units, weights, residuals, budget)
        # The additions keep D positive for an unknown that has no effect on the values.
        sizes = np.diag(curvature) + 1e-3 * np.median(np.diag(curvature)) + 1e-300
        for _ in range(_TRIES):
            solution = linalg.solve(curvature + np.diag(damping * sizes), descent, assume_a="pos")
            step = solution.reshape(-1, len(units)).T  # a row for each unit: changes in a, t and its weight
            moved = admissible(units + step[:, :-1])
            # `admissible` turns a unit with t < 0 round, to (-a, -t). It may then need a weight of the other sign.
            turned = (moved[:, :-1] * units[:, :-1]).sum(axis=1) < 0
            guess = weights * np.where(turned, backward_sign(POWERS[sample.activation]), 1)
            new_weights, new_residuals = _within_budget(sample, moved, guess, budget)
            if new_residuals @ new_residuals < residuals @ residuals:
                units = moved
                weights = new_weights
                residuals = new_residuals
                damping = max(damping / 4, 1e-7)
                break
            damping *= 5
        else:
            break
    if residuals @ residuals < before:
        return sample.network(units, weights, budget)
    return network


def _normal_equations(
    sample: TargetSample, units: Floats, weights: Floats, residuals: Floats, budget: float
) -> tuple[Floats, Floats]:
    """JᵀJ and Jᵀ·residuals, where J is the Jacobian of the network's values at the sample points.

    The unknowns are each coordinate of all the directions in turn, then the thresholds, and last the outer weights.
    """
    arguments = sample.arguments(units)
    slopes = SLOPES[sample.activation](arguments) * (weights * sample.steepness)[:, None]
    # The derivative of a unit's argument in one entry of a, when the unit is rescaled to keep ‖a‖₁ = 1. In t it is -1.
    along = (
        sample.points.T[axis] - np.sign(units[:, axis, None]) * arguments / sample.steepness
        for axis in range(units.shape[1] - 1)
    )
    rows = np.vstack([*(sample.beyond_polynomials(slopes * x) for x in (*along, -1)), sample.features(units)])
    curvature = rows @ rows.T
    # If the budget is spent, a stiff penalty keeps the step from changing the weights' ℓ1 norm.
    if np.abs(weights).sum() > 0.999 * budget:
        last = slice(-len(units), None)
        signs = np.sign(weights)
        curvature[last, last] += 100 * np.diag(curvature)[last].mean() * np.outer(signs, signs)
    return curvature, rows @ residuals


def _within_budget(sample: TargetSample, units: Floats, guess: Floats, budget: float) -> tuple[Floats, Floats]:
    """The least-squares weights that have the guess's signs and an ℓ1 norm within the budget, and their residuals."""
    features = sample.features(units)
    weights = np.zeros(len(units))
    live = np.flatnonzero(features.any(axis=1) & (guess != 0))
    signed = features[live] * np.sign(guess[live])[:, None]
    gram = signed @ signed.T + 1e-15 * np.eye(len(live))  # the addition keeps it invertible if two units are equal
    kept, sizes, _ = best_sizes(gram, signed @ sample.remainder / budget, np.abs(guess[live]) / budget)
    # `sizes` are the absolute weights over the budget. The divisor keeps rounding from taking their sum above 1.
    weights[live[kept]] = np.sign(guess[live[kept]]) * sizes * budget / max(sizes.sum() * (1 + 1e-15), 1)
    return weights, sample.remainder - weights @ features
