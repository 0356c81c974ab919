"""Solves the linear system of a Newton step by one dense Cholesky factorisation, from LAPACK.

A step changes the samples' arguments t by the matrix A times its change in the weights w. Each t_i and w_j has a
*compliance*: how far it moves for a unit change in its slope, which is 1 over its cost's curvature. With the samples'
compliances S and the weights' compliances W on diagonals, the step's unknowns y and w meet

    S·y - A·w = of_samples,    w + W·Aᵀ·y = of_weights

Either unknown can be eliminated. That leaves the matrix S + A·W·Aᵀ, with a row for each sample, or 1/W + Aᵀ·A/S, with a
row for each weight. The smaller one is factorised. For ridge regression S = 1 and W = 1/λ, and these are the usual
kernel form and primal form.
"""

import numpy as np
from scipy.linalg import blas, lapack

from numerics.support.float64 import Floats
from numerics.support.time_limit import Unsettled

# Rounding can make a nearly singular matrix indefinite. Its diagonal is raised by the first of these shares that mends
# this. The step is then shorter in the directions that rounding has hidden, and later steps make up for it.
_LIFTS = (1e-15, 1e-13, 1e-10, 1e-7)


class GramFactor:
    """The Cholesky factor of diag(`diagonal`) + Σ_k scales_k·r_k·r_kᵀ, where r_k are the `rows`."""

    def __init__(self, rows: Floats, scales: Floats, diagonal: Floats | float) -> None:
        scaled = rows * np.sqrt(scales)[:, None]
        # BLAS takes either layout of the rows without a copy, if it is told which one it has.
        if scaled.flags.f_contiguous:
            gram = blas.dsyrk(1.0, scaled, trans=1, lower=1)
        else:
            gram = blas.dsyrk(1.0, scaled.T, lower=1)
        del scaled
        whole_diagonal = gram.diagonal() + diagonal
        whole_diagonal[whole_diagonal == 0] = 1.0  # an unknown that no equation mentions
        for lift in _LIFTS:
            np.fill_diagonal(gram, (1 + lift) * whole_diagonal)
            self._factor, failure = lapack.dpotrf(gram, lower=1, clean=0)
            if not failure:
                return
        raise Unsettled("a sampled data set is too ill-conditioned to fit; try a larger penalty")

    def solve(self, right_side: Floats) -> Floats:
        solution, _ = lapack.dpotrs(self._factor, right_side, lower=1)
        return np.asarray(solution)


class NormalEquations:
    """The system above, factorised once for any number of right sides.

    A sample's compliance may be 0 only if there are no more samples than weights.
    """

    def __init__(self, matrix: Floats, sample_compliances: Floats, weight_compliances: Floats) -> None:
        self._matrix = matrix
        self._samples = sample_compliances
        self._weights = weight_compliances
        self._is_wide = len(sample_compliances) <= len(weight_compliances)
        if self._is_wide:
            self._factor = GramFactor(matrix.T, weight_compliances, sample_compliances)
        else:
            self._factor = GramFactor(matrix, 1 / sample_compliances, 1 / weight_compliances)

    def solve(self, of_samples: Floats, of_weights: Floats) -> tuple[Floats, Floats]:
        """y, and Aᵀ·y.

        If w was solved for, the second is found from it. The product itself would have a rounding error that a great
        compliance magnifies.
        """
        if self._is_wide:
            y = self._factor.solve(of_samples + self._matrix @ of_weights)
            return y, y @ self._matrix
        w = self._factor.solve(of_weights / self._weights - (of_samples / self._samples) @ self._matrix)
        return (of_samples + self._matrix @ w) / self._samples, (of_weights - w) / self._weights
