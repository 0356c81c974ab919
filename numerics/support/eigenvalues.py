"""A symmetric matrix's eigenvalues, with one vector's components along its eigenvectors.

The eigenvectors themselves are never formed, which saves much of the work. LAPACK reduces the matrix to a tridiagonal
one T by reflections Q, so that it equals Q·T·Qᵀ. If T has the eigenvectors U, the components of v are Uᵀ·(Qᵀ·v), and
the reflections need only be applied to that one vector.
"""

import numpy as np

from numerics.support.float64 import Floats

_BLOCK = 32
"""The columns that LAPACK reduces at once."""


def spectrum_along(matrix: Floats, vector: Floats) -> tuple[Floats, Floats]:
    """The eigenvalues in increasing order, and the vector's component along each eigenvector."""
    from scipy.linalg import eigh_tridiagonal, lapack

    size = len(vector)
    reflections, diagonal, beside, weights, _ = lapack.dsytrd(matrix.T, lower=1, lwork=_BLOCK * size)
    # The first coordinate is left as it is, and the others are reflected as in a QR factorisation.
    rest, _, _ = lapack.dormqr("L", "T", reflections[1:, :-1], weights, vector[1:, None], lwork=_BLOCK)
    values, vectors = eigh_tridiagonal(diagonal, beside)
    return values, np.append(vector[0], rest) @ vectors
