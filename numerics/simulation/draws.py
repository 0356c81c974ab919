"""Values from a family of laws, by SciPy's quantiles and by real matrices, and not by the derivation's forms."""

from functools import lru_cache
from typing import Any

import numpy as np
from scipy import linalg, stats

from derive.calculus.counts import Poisson
from derive.calculus.families import Family, Listed
from derive.calculus.heavy_tails import Laplace, Student
from derive.calculus.spectra import Autoregressive, Uniform
from numerics.support.float64 import Floats

_QUANTILES = {
    Laplace: lambda chances, mean, scale: mean + scale * stats.laplace.ppf(chances),
    Student: stats.t.ppf,
    Uniform: lambda chances, lower, upper: lower + (upper - lower) * chances,
    Poisson: stats.poisson.ppf,
}


def stratified(generator: np.random.Generator, count: int) -> Floats:
    """One chance from each of as many equal strata, in a random order."""
    return np.asarray((generator.permutation(count) + generator.random(count)) / count)


def quantiles(family: Family, arguments: list[Any], chances: Floats) -> Floats:
    """A list is taken in its own order, so that lists which share their chances stay side by side."""
    if not isinstance(family, Listed):
        return np.asarray(_QUANTILES[type(family)](chances, *arguments))
    values, *weights = (np.array(column.numbers, dtype=float) for column in family.args)
    ends = np.cumsum(weights[0] if weights else np.ones(len(values)))
    return np.asarray(values[np.searchsorted(ends[:-1], chances * ends[-1], side="right")])


def eigensystem(generator: np.random.Generator, family: Family, parameter: float, size: int) -> tuple[Floats, Floats]:
    """The eigenvalues of a matrix of that family, in a random order, and its eigenvectors as columns."""
    if isinstance(family, Autoregressive):
        values, vectors = _of_autoregression(parameter, size)
    else:
        factor = generator.standard_normal((size, max(round(size / parameter), 1)))
        values, vectors = linalg.eigh(factor @ factor.T / factor.shape[1])
    order = generator.permutation(size)
    return np.maximum(values[order], 0), vectors[:, order]


@lru_cache(maxsize=4)
def _of_autoregression(correlation: float, size: int) -> tuple[Floats, Floats]:
    values, vectors = linalg.eigh(linalg.toeplitz(correlation ** np.arange(size)))
    return values, vectors
