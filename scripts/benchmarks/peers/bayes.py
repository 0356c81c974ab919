"""A 20-point curve of the least error in compressed sensing, against a script in the manner of the package tramp.

The weights are Bernoulli-Gaussian. The script iterates state evolution, and takes each mean over the prior with SciPy's
`quad`, once for each of the prior's two components. It goes up in δ from an uninformed start and down from an informed
one, each point starting from the one before. Where the two roots differ, the one of less free energy is the least
error. The iteration is monotone and converges without damping, which would only slow it.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy.integrate import quad

import numerics

SHARE = 0.1
NOISE = 0.01
DELTAS = np.linspace(0.1, 0.5, 20)
TOLERANCE = 1e-10
REACH = 10


def ours() -> np.ndarray:
    return numerics.sweep("bayes:lasso", {"delta": DELTAS, "epsilon": SHARE, "sigma": NOISE})["mse"]


def prior_mean(precision: float, function: Callable[[float], float]) -> float:
    """The mean of an even function of the field b = precision·(a true weight plus its normal noise)."""

    def in_component(deviation: float) -> float:
        def integrand(z: float) -> float:
            return math.exp(-z * z / 2) * function(deviation * z)

        # The posterior turns from the atom to the normal part within a few deviations of the noise.
        turn = min(REACH * math.sqrt(precision) / deviation, REACH / 2)
        value, _ = quad(integrand, 0, REACH, points=[turn], epsabs=0, epsrel=TOLERANCE)
        return value * math.sqrt(2 / math.pi)

    of_atom = in_component(math.sqrt(precision))
    return (1 - SHARE) * of_atom + SHARE * in_component(math.sqrt(precision + precision**2))


def prior_odds(precision: float) -> float:
    """The log odds that a weight is not 0, at the field 0."""
    return math.log(SHARE / (1 - SHARE)) - math.log1p(precision) / 2


def mmse(precision: float) -> float:
    offset = prior_odds(precision)
    spread = 1 / (1 + precision)

    def variance(field: float) -> float:
        square = field * field * spread
        against = math.exp(-offset - square / 2)
        chance = 1 / (1 + against)
        return chance * spread * (1 + against * chance * square)

    return prior_mean(precision, variance)


def free_energy(delta: float, error: float) -> float:
    precision = delta / (NOISE**2 + error)
    offset = prior_odds(precision)

    def log_partition(field: float) -> float:
        odds = offset + field * field / (1 + precision) / 2
        return max(odds, 0) + math.log1p(math.exp(-abs(odds)))

    return (
        precision * (SHARE - error) / 2 - prior_mean(precision, log_partition) + delta * math.log(NOISE**2 + error) / 2
    )


def branch(deltas: np.ndarray, error: float) -> list[float]:
    errors = []
    for delta in deltas.tolist():
        change = math.inf
        while change > TOLERANCE:
            updated = mmse(delta / (NOISE**2 + error))
            change = abs(1 - error / updated)
            error = updated
        errors.append(error)
    return errors


def script() -> np.ndarray:
    uninformed = branch(DELTAS, SHARE)
    informed = branch(DELTAS[::-1], 0.0)[::-1]
    curve = []
    for delta, first, second in zip(DELTAS, uninformed, informed, strict=True):
        is_second_better = abs(1 - second / first) > 1e-6 and free_energy(delta, second) < free_energy(delta, first)
        curve.append(second if is_second_better else first)
    return np.array(curve)
