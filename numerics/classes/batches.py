"""Products, determinants and inverses of very many small matrices at once.

The softmax equations for K classes have means over a grid of up to a million nodes, with a few matrices of K - 1 rows
at each. NumPy's `matmul` and LAPACK take such matrices one at a time, and spend their time on the calls. Here each
entry is computed for the whole batch by one array operation, which is about ten times as fast.

A matrix is the last two axes of an array, and the first axis runs over the batch. The results are in Fortran's order,
so that the batch's values of one entry lie next to each other in memory.
"""

import numpy as np

from numerics.support.float64 import Floats


def product(left: Floats, right: Floats) -> Floats:
    """The matrix product. Either factor may be one matrix for the whole batch."""
    return np.asarray(np.einsum("...ij,...jk->...ik", left, right, order="F"))


def determinant(matrices: Floats) -> Floats:
    """The determinants, by expansion in minors."""
    every = list(range(matrices.shape[-1]))
    return _minor(matrices, every, every)


def inverse(matrices: Floats) -> Floats:
    """The inverses, by Cramer's rule."""
    every = range(matrices.shape[-1])
    adjugate = np.empty(matrices.shape, order="F")
    for row in every:
        for column in every:
            minor = _minor(matrices, [i for i in every if i != row], [j for j in every if j != column])
            adjugate[..., column, row] = (-1) ** (row + column) * minor
    adjugate /= product(matrices[..., :1, :], adjugate[..., :1])
    return adjugate


def _minor(matrices: Floats, rows: list[int], columns: list[int]) -> Floats:
    """The determinants of these rows and columns."""
    if not rows:
        return np.ones(matrices.shape[:-2])
    first, *rest = rows
    if not rest:
        return matrices[..., first, columns[0]]
    terms = [matrices[..., first, own] * _minor(matrices, rest, [j for j in columns if j != own]) for own in columns]
    total = terms[0]
    for place, term in enumerate(terms[1:]):
        total = total + term if place % 2 else total - term
    return total
