"""The probability that some entry of a normal vector is above its threshold, by Plackett's reduction.

A K-class error rate is such a probability: that some rival's score, less the own class's, is above 0. SciPy's routine
for it samples, and gives 5 digits.

Let h be the thresholds in standard deviations, and ρ_j the correlation of entries 0 and j. If entry 0 were independent
of the others, the answer would follow from that for the others alone. So multiply its correlations by a factor t
(`growth`), and integrate the probability's derivative as t goes from 0 to 1:

    P(some above) = Φ(-h_0) + Φ(h_0)·P(some other above) - Σ_j ρ_j·∫ density_j(t)·none_above_j(t) dt.

Here density_j is the joint density of entries 0 and j at their thresholds. none_above_j is the probability that no
other entry is above, given those two values, and is the same problem with two entries fewer. So d entries take an
integral of ⌊d/2⌋ dimensions, by Gauss-Legendre rules with `degree` nodes.
"""

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtr

from numerics.quadrature.panels import nodes_between
from numerics.support.float64 import Floats
from numerics.support.time_limit import check_deadline

_FAR = 30
"""Beyond this many deviations, the probability is computed in logarithms."""
_NEGLIGIBLE_LOG = 33
"""A term that is exp(-33) of a sum is below its last digits."""


def any_above(thresholds: Floats, covariance: Floats, degree: int) -> Floats:
    """The probability that some entry is above its threshold, for a batch of centred vectors along the first axis."""
    check_deadline()
    count, size = thresholds.shape
    if not size:
        return np.zeros(count)
    deviations = np.sqrt(np.einsum("bii->bi", covariance))
    h = thresholds / deviations
    correlation = covariance / deviations[:, :, None] / deviations[:, None]
    if size == 1:
        return np.asarray(ndtr(-h[:, 0]))
    total = ndtr(-h[:, 0]) + ndtr(h[:, 0]) * any_above(h[:, 1:], correlation[:, 1:, 1:], degree)
    growth, weights = _path(correlation, degree)
    for j in range(1, size):
        density, none_above = _at_two_thresholds(h, correlation, j, growth, degree)
        total -= correlation[:, 0, j] * (weights * density * none_above).sum(axis=1)
    return np.asarray(total)


def _path(correlation: Floats, degree: int) -> tuple[Floats, Floats]:
    """Nodes and weights for the factor, from 0 to 1, by which the first entry's correlations have grown.

    The matrix would be singular at 1/R, where R is that entry's multiple correlation with the others. The substitution
    factor = tanh(angle)/R moves that singularity far away.
    """
    first = correlation[:, 1:, 0]
    regression = np.linalg.solve(correlation[:, 1:, 1:], first[..., None])[..., 0]
    multiple = np.sqrt(np.einsum("bi,bi->b", first, regression))
    multiple = np.maximum(multiple, 1e-3)[:, None]
    angles, weights = nodes_between(np.arctanh(multiple) * np.array([0.0, 1.0]), degree)
    return np.tanh(angles) / multiple, weights / np.cosh(angles) ** 2 / multiple


def _at_two_thresholds(h: Floats, correlation: Floats, j: int, growth: Floats, degree: int) -> tuple[Floats, Floats]:
    """The density of entries 0 and j at their thresholds, and the probability then that no other is above.

    Both have a row for each vector, and a column for each factor in `growth`.
    """
    rest = [k for k in range(1, h.shape[1]) if k != j]
    rho = growth * correlation[:, 0, j, None]
    residual_deviation = np.sqrt(1 - rho**2)
    # Entry 0, and the part of entry j that is independent of it, are two standard normals. Their values at the
    # thresholds are `first` and `second`, and the other entries load on them by `along` and `across`.
    first = h[:, :1]
    second = (h[:, j, None] - rho * first) / residual_deviation
    along = growth[..., None] * correlation[:, None, 0, rest]
    across = (correlation[:, None, j, rest] - rho[..., None] * along) / residual_deviation[..., None]
    thresholds = h[:, None, rest] - along * first[..., None] - across * second[..., None]
    covariance = correlation[:, None, rest][..., rest] - sum(x[..., None] * x[..., None, :] for x in (along, across))
    size = len(rest)
    none_above = 1 - any_above(thresholds.reshape(rho.size, size), covariance.reshape(rho.size, size, size), degree)
    density = np.exp(-(first**2 + second**2) / 2) / (2 * np.pi * residual_deviation)
    return density, none_above.reshape(rho.shape)


def _logarithm_above(thresholds: Floats, covariance: Floats, degree: int) -> float:
    """The logarithm of the probability that some entry of one vector is above its threshold.

    Far out, it is the sum of the entries' own probabilities. The result is nan unless any two are above together too
    rarely to count.
    """
    deviations = np.sqrt(np.diag(covariance))
    h = thresholds / deviations
    if h.min() < _FAR:
        return float(np.log(any_above(thresholds[None], covariance[None], degree)[0]))
    total = logsumexp(log_ndtr(-h))
    # If two entries are above, then so is their sum, and so is the one with the higher threshold.
    by_sum = log_ndtr(-np.add.outer(h, h) / np.sqrt(2 + 2 * covariance / np.outer(deviations, deviations)))
    by_higher = log_ndtr(-np.maximum.outer(h, h))
    both = np.minimum(by_sum, by_higher)[np.triu_indices(len(h), 1)]
    return float(total) if (both < total - _NEGLIGIBLE_LOG).all() else np.nan


def log_class_errors(means: Floats, covariance: Floats, degree: int) -> Floats:
    """For each class k, the logarithm of the probability that another score is the greatest.

    The scores are normal, and in class k their mean is column k of `means`.
    """
    errors = []
    identity = np.eye(len(means))
    for own, column in enumerate(means.T):
        gaps = np.delete(identity - identity[own], own, axis=0)  # each row takes the own score from a rival's
        errors.append(_logarithm_above(-gaps @ column, gaps @ covariance @ gaps.T, degree))
    return np.array(errors)
