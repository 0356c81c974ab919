"""The chance that some entry of a normal vector is above its threshold, by Plackett's reduction.

As the first entry's correlations grow from 0, that chance moves by a density in two entries times the same kind of
chance in the others. So d entries take an integral of ⌊d/2⌋ dimensions. SciPy's routine samples, and gives 5 digits.
"""

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtr

from numerics.quadrature.panels import nodes_between
from numerics.support.float64 import Floats
from numerics.support.time_limit import check_deadline

_FAR = 30


def any_above(thresholds: Floats, covariance: Floats, degree: int) -> Floats:
    """For a batch of centred vectors, along the first axis."""
    check_deadline()
    if not (size := thresholds.shape[1]):
        return np.zeros(len(thresholds))
    deviations = np.sqrt(np.einsum("bii->bi", covariance))
    h, correlation = thresholds / deviations, covariance / deviations[:, :, None] / deviations[:, None]
    if size == 1:
        return np.asarray(ndtr(-h[:, 0]))
    total = ndtr(-h[:, 0]) + ndtr(h[:, 0]) * any_above(h[:, 1:], correlation[:, 1:, 1:], degree)
    # The path ends a little before the matrix is singular, and tanh moves that place far away.
    first = correlation[:, 1:, 0]
    multiple = np.sqrt(np.einsum("bi,bi->b", first, np.linalg.solve(correlation[:, 1:, 1:], first[..., None])[..., 0]))
    multiple = np.maximum(multiple, 1e-3)[:, None]
    angles, weights = nodes_between(np.arctanh(multiple) * np.array([0.0, 1.0]), degree)
    growth, weights = np.tanh(angles) / multiple, weights / np.cosh(angles) ** 2 / multiple
    for j in range(1, size):
        rest, rho = [k for k in range(1, size) if k != j], growth * correlation[:, 0, j, None]
        along = growth[..., None] * correlation[:, None, 0, rest]
        across = (correlation[:, None, j, rest] - rho[..., None] * along) / np.sqrt(1 - rho**2)[..., None]
        second = (h[:, j, None] - rho * h[:, :1]) / np.sqrt(1 - rho**2)
        left = h[:, None, rest] - along * h[:, :1, None] - across * second[..., None]
        spread = correlation[:, None, rest][..., rest] - sum(x[..., None] * x[..., None, :] for x in (along, across))
        inside = 1 - any_above(left.reshape(rho.size, size - 2), spread.reshape(rho.size, size - 2, size - 2), degree)
        density = np.exp(-(h[:, :1] ** 2 + second**2) / 2) / (2 * np.pi * np.sqrt(1 - rho**2))
        total -= correlation[:, 0, j] * (weights * density * inside.reshape(rho.shape)).sum(axis=1)
    return np.asarray(total)


def _logarithm_above(thresholds: Floats, covariance: Floats, degree: int) -> float:
    """Far beyond float64's range, two entries are above together too rarely to count; nan if that is not so."""
    deviations = np.sqrt(np.diag(covariance))
    if (h := thresholds / deviations).min() < _FAR:
        return float(np.log(any_above(thresholds[None], covariance[None], degree)[0]))
    total, pairs = logsumexp(log_ndtr(-h)), np.triu_indices(len(h), 1)
    together = log_ndtr(-np.add.outer(h, h) / np.sqrt(2 + 2 * covariance / np.outer(deviations, deviations)))
    both = np.minimum(together, log_ndtr(-np.maximum.outer(h, h)))[pairs]
    return float(total) if (both < total - 33).all() else np.nan


def log_class_errors(means: Floats, covariance: Floats, degree: int) -> Floats:
    """For scores whose mean is column k in class k: the logarithm of the chance that another is the greatest."""
    errors = []
    for own, column in enumerate(means.T):
        gaps = np.delete(np.eye(len(column)) - np.eye(len(column))[own], own, axis=0)
        errors.append(_logarithm_above(-gaps @ column, gaps @ covariance @ gaps.T, degree))
    return np.array(errors)
