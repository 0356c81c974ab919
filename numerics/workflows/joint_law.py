"""`joint_law`: the user's own covariance matrix and true weights, in the form that a model's data take.

A high-dimensional limit depends on the covariance Σ and the true weights w0 through the joint law of two numbers: an
eigenvalue of Σ, and the component of w0 along its eigenvector. Here that law is the list of the p pairs, returned as
one block (a group of features) that holds all the features. `paired` says that the two lists go together entry by
entry. `rotated` says that Σ was not diagonal, and only a ridge penalty is unchanged by the rotation to its
eigenvectors.
"""

from typing import Any

import numpy as np

from derive.errors import InputError
from numerics.support.eigenvalues import spectrum_along

_MOST_FEATURES = 10_000
_ROUNDING = 1e-12
"""A computed eigenvalue counts as 0 below this times p times the matrix's largest entry."""
_MOST_ASYMMETRY = 1e-6
"""How far the matrix may differ from its transpose, as a share of its largest entry."""


def joint_law(covariance: Any, weights: Any) -> list[dict[str, Any]]:
    """Turn a covariance matrix and a true weight vector into the joint law of eigenvalues and weights.

    Args:
        covariance: A symmetric p × p matrix with no negative eigenvalue, or the p entries of a diagonal one.
        weights: The p true weights w0. The true score is x·w0/√p, so pass √p·β for the score x·β.

    Returns:
        A value for `blocks` in an `Estimator`'s data. If the matrix is not diagonal, it allows only a ridge penalty.

    Raises:
        InputError: The shapes do not match, or the matrix is not a covariance.

    >>> joint_law([[2, 1], [1, 2]], [1, 1])[0]["covariance"]
    [1.0, 3.0]
    """
    try:
        matrix = np.asarray(covariance, dtype=np.float64)
        truth = np.array(weights, dtype=np.float64)
    except (TypeError, ValueError):
        raise InputError("the covariance and the weights are arrays of numbers; pass them so") from None
    size = truth.size
    if truth.ndim != 1 or not 2 <= size <= _MOST_FEATURES or matrix.shape not in ((size,), (size, size)):
        raise InputError(f"pass p weights and a p × p covariance, for p from 2 to {_MOST_FEATURES:,}")
    largest = max(matrix.max(), -matrix.min())
    if not (np.isfinite(largest) and np.isfinite(truth).all()):
        raise InputError("the covariance and the weights must be finite; fill in what is missing")
    symmetric = (matrix + matrix.T) / 2
    if 2 * (matrix - symmetric).max() > _MOST_ASYMMETRY * largest:
        raise InputError("the covariance is not symmetric; pass a matrix such as np.cov(x, rowvar=False)")
    is_rotated = matrix.ndim == 2 and bool(np.count_nonzero(matrix) > np.count_nonzero(np.diag(matrix)))
    if is_rotated:
        values, truth = spectrum_along(symmetric, truth)
        values = np.where(np.abs(values) < _ROUNDING * largest * size, 0, values)
    elif matrix.ndim == 1:
        values = matrix
    else:
        values = np.diag(matrix)
    if values.min() < 0 or not largest:
        raise InputError(f"the covariance has the eigenvalue {values.min():.3g}; pass one with none below 0")
    return [
        {"share": 1, "covariance": values.tolist(), "signal": truth.tolist(), "paired": True, "rotated": is_rotated}
    ]
