"""Random draws with matched moments, so that few fits give a precise mean.

Most of a fit's scatter comes from the sample moments of a few vectors: the true weights, the noise, and the Gaussian
matrix along the directions that those pick out. Drawing those vectors evenly removes that scatter. It changes the
finite problem's mean only at order 1/p, and its limit not at all. (p is the number of features.)

The audit's data sets are built from these draws. A *chance* is a uniform number in (0, 1), which a quantile function
turns into a value of any law. A *stratum* is one of the equal parts of (0, 1), of which there is one for each draw.
"""

from collections.abc import Iterator

import numpy as np
from scipy import special

from audits.laws import Floats

_IRRATIONALS = ((1 + np.sqrt(5)) / 2, *np.sqrt([2, 3, 7, 11]))
"""The steps of the lattice's further coordinates: the golden ratio, and square roots of primes."""


def lattice_chances(random: np.random.Generator, count: int) -> Iterator[Floats]:
    """Vectors of uniform chances, each with one entry in every stratum, and jointly spread like a shifted lattice."""
    positions = np.arange(count)
    yield (positions + random.random(count)) / count
    for step in _IRRATIONALS:
        coordinate = (positions * step + random.random()) % 1
        strata = np.argsort(np.argsort(coordinate))  # the ranks
        yield (strata + random.random(count)) / count


def mirrored_chances(random: np.random.Generator, count: int) -> Iterator[Floats]:
    """Lattice chances whose second half mirrors the first, so that a symmetric law gives a symmetric sample."""
    for chances in lattice_chances(random, (count + 1) // 2):
        yield np.concatenate([chances, 1 - chances])[:count]


def normals(chances: Floats, *others: Floats) -> Floats:
    """Standard normals whose mean square is exactly 1, and which are exactly uncorrelated with some other vectors."""
    values = special.ndtri(chances)
    if others:
        basis = np.column_stack(others)
        coefficients, *_ = np.linalg.lstsq(basis, values)
        values -= basis @ coefficients
    return np.asarray(values / np.sqrt(np.mean(values**2)))


def _orthogonal_part(vector: Floats, basis: list[Floats]) -> Floats:
    """A vector less its projection on an orthonormal basis."""
    return vector - sum((vector @ each) * each for each in basis)


def _unit_beyond(vector: Floats, basis: list[Floats]) -> Floats | None:
    """The unit vector along the part of a vector that is orthogonal to an orthonormal basis, if it has such a part."""
    rest = _orthogonal_part(vector, basis)
    length = np.linalg.norm(rest)
    return rest / length if length > 1e-6 * np.linalg.norm(vector) else None


class GaussianMatrix:
    """A standard normal matrix whose products with some vectors are given, and whose rest is drawn plainly.

    Each direction may depend on the products given before it. The rest is then still a standard normal matrix between
    the orthogonal complements, and independent of all that was given.
    """

    def __init__(self, random: np.random.Generator, samples: int, features: int) -> None:
        self._rest = random.standard_normal((samples, features))
        self._given = np.zeros((samples, features))
        self._left: list[Floats] = []
        self._right: list[Floats] = []

    def match_right(self, direction: Floats, product: Floats) -> None:
        """Give the matrix's product with a direction among the features."""
        unit = _unit_beyond(direction, self._right)
        if unit is not None:
            self._given += np.outer(_orthogonal_part(product, self._left), unit)
            self._rest -= np.outer(self._rest @ unit, unit)
            self._right.append(unit)

    def match_left(self, direction: Floats, product: Floats) -> None:
        """Give the transposed matrix's product with a direction among the samples."""
        unit = _unit_beyond(direction, self._left)
        if unit is not None:
            self._given += np.outer(unit, _orthogonal_part(product, self._right))
            self._rest -= np.outer(unit, unit @ self._rest)
            self._left.append(unit)

    def controls(self, first: Floats, second: Floats) -> list[float]:
        """Control variates of mean exactly 0: the Gram matrix of the rest along two directions, less its mean."""
        basis = list(self._right)
        for direction in (first, second):
            unit = _unit_beyond(direction, basis)
            basis.append(0 * direction if unit is None else unit)
        units = np.column_stack(basis[-2:])
        images = self._rest @ units
        excess = images.T @ images / (len(images) - len(self._left)) - units.T @ units
        return [excess[0, 0], excess[0, 1], excess[1, 1]]

    @property
    def entries(self) -> Floats:
        return self._given + self._rest
