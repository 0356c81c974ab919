"""Random values from a named family of laws, for a simulation's weights, noise and covariance eigenvalues.

The simulation is there to check the derivation, so it does not use the derivation's densities. Values come from SciPy's
quantile functions, and the spectra of matrices from real matrices. A value is drawn as Q(u), where Q is the quantile
function and u is a uniform probability in [0, 1]. The code calls those probabilities `chances`.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any

import numpy as np
from scipy import linalg, special

from derive.calculus.counts import Poisson
from derive.calculus.families import Family, Listed
from derive.calculus.heavy_tails import Laplace, Student
from derive.calculus.spectra import Autoregressive, Uniform
from numerics.support.float64 import Floats

_QUANTILES: dict[type[Family], Callable[..., Any]] = {
    Laplace: lambda chances, mean, scale: mean + scale * _stats().laplace.ppf(chances),
    Student: lambda chances, degrees, centre, scale: special.stdtrit(degrees, chances) * scale + centre,
    Uniform: lambda chances, lower, upper: lower + (upper - lower) * chances,
    Poisson: lambda chances, rate: _stats().poisson.ppf(chances, rate),
}
_SQUARES_IN_AN_EIGENSYSTEM = 5  # the matrix, LAPACK's copy, and the eigenvectors as found, shuffled and put in blocks


def _stats() -> Any:
    """SciPy's laws, which take longer to import than most simulations take to run."""
    from scipy import stats

    return stats


def stratified(generator: np.random.Generator, count: int) -> Floats:
    """One uniform draw from each of `count` equal parts of [0, 1], in a random order. Such draws vary less."""
    return np.asarray((generator.permutation(count) + generator.random(count)) / count)


def quantiles(family: Family, arguments: list[Any], chances: Floats) -> Floats:
    """A family's quantiles at the probabilities `chances`, for numerical values of its arguments.

    A `Listed` family is a list of values, perhaps with weights. It is taken in its own order and not sorted, so two
    lists that are read at the same probabilities stay side by side.
    """
    if not isinstance(family, Listed):
        return np.asarray(_QUANTILES[type(family)](chances, *arguments))
    values, *given_weights = (np.array(column.numbers, dtype=float) for column in family.args)
    weights = given_weights[0] if given_weights else np.ones(len(values))
    ends = np.cumsum(weights)
    return np.asarray(values[np.searchsorted(ends[:-1], chances * ends[-1], side="right")])


def numbers_for_eigenvectors(families: Iterable[Family], size: int) -> int:
    """How many numbers are in memory at once while a covariance of those families is drawn."""
    return 0 if all(family.is_diagonal for family in families) else _SQUARES_IN_AN_EIGENSYSTEM * size**2


def eigensystem(generator: np.random.Generator, family: Family, parameter: float, size: int) -> tuple[Floats, Floats]:
    """The eigenvalues of a covariance matrix of that family, in a random order, and its eigenvectors as columns.

    The family is autoregressive, with `parameter` as the correlation, or else Marchenko–Pastur, with it as the ratio.
    """
    if isinstance(family, Autoregressive):
        values, vectors = _of_autoregression(parameter, size)
    else:
        columns = max(round(size / parameter), 1)
        factor = generator.standard_normal((size, columns))
        values, vectors = linalg.eigh(factor @ factor.T / columns)
    order = generator.permutation(size)
    return np.maximum(values[order], 0), vectors[:, order]


@lru_cache(maxsize=4)
def _of_autoregression(correlation: float, size: int) -> tuple[Floats, Floats]:
    """The eigenvalues and eigenvectors of the matrix with the entries correlation^|i - j|."""
    values, vectors = linalg.eigh(linalg.toeplitz(correlation ** np.arange(size)))
    return values, vectors
