"""The coefficients of a network with one hidden layer: evaluating it, and writing and reading it as JSON.

The network is a polynomial of degree at most 2 plus a weighted sum of units activation(inner·x - threshold), for x in
the cube [-1, 1]^d. Every way of building or fitting a network ends in a `Coefficients`, which the public `Network`
wraps.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, special

from derive.errors import InputError
from numerics.ridge.maps import Maps, onto_cube
from numerics.ridge.monomials import monomials
from numerics.support.float64 import Floats

POWERS = {"step": 0, "sigmoid": 0, "relu": 1, "relu2": 2}
"""For each activation, the k of the (z)₊ᵏ that it is or, for the sigmoid, that it smooths."""
ACTIVATIONS: dict[str, Callable[[Floats], Floats]] = {
    "step": lambda z: (z > 0).astype(np.float64),
    "sigmoid": special.expit,
    "relu": lambda z: np.maximum(z, 0),
    "relu2": lambda z: np.square(np.maximum(z, 0)),
}

SLOPES: dict[str, Callable[[Floats], Floats]] = {
    "sigmoid": lambda z: special.expit(z) * special.expit(-z),
    "relu": ACTIVATIONS["step"],
    "relu2": lambda z: 2 * np.maximum(z, 0),
}
"""The activations' derivatives. A step has none."""

MAX_ENTRIES = 20_000_000
"""The most entries that one matrix of weights may have."""

# Points are evaluated in blocks with about this many values of units, a tuned size that fits in the cache.
_BLOCK_ENTRIES = 2**17


class Polynomial(NamedTuple):
    """constant + linear·x + xᵀ·quadratic·x, with a symmetric matrix."""

    constant: float
    linear: Floats
    quadratic: sparse.csr_array

    @classmethod
    def of(cls, weights: Iterable[float], dimension: int, degree: int) -> "Polynomial":
        """The polynomial with those weights on the columns that `monomial_values` gives."""
        found = dict(zip(monomials(dimension, range(degree + 1)), weights, strict=True))
        quadratic = sparse.dok_array((dimension, dimension))
        for axes, value in found.items():
            if len(axes) == 2 and value:
                # The weight of a mixed term is shared between two entries of the matrix.
                quadratic[axes] = quadratic[axes[::-1]] = value / len(set(axes))
        return cls(float(found[()]), np.array([found.get((i,), 0.0) for i in range(dimension)]), quadratic.tocsr())

    def along(self, forms: Floats) -> "Polynomial":
        """This polynomial with each coordinate replaced by a linear form, given as a row of `forms`."""
        rows = sparse.csr_array(forms)
        return Polynomial(self.constant, self.linear @ forms, sparse.csr_array(rows.T @ self.quadratic @ rows))

    def plus(self, other: "Polynomial") -> "Polynomial":
        return Polynomial(self.constant + other.constant, self.linear + other.linear, self.quadratic + other.quadratic)


def monomial_values(points: Floats, degree: int) -> Floats:
    """A matrix with a row for each point, and a column for each monomial of at most that degree."""
    return np.column_stack([points[:, axes].prod(axis=1) for axes in monomials(points.shape[1], range(degree + 1))])


@dataclass(frozen=True, eq=False)
class Coefficients:
    """The function constant + linear·x + xᵀ·quadratic·x + scale·Σ outer·activation(inner·x - thresholds) on the cube.

    `inner` has a row for each unit, and `outer` and `thresholds` an entry. If there is a `domain`, the inputs lie in
    that box, which has a lower and an upper end in each row and is first mapped onto the cube. That is a plain scaling,
    unless the network was fitted to data and has `maps`. Those clip an input, or pass it through a monotone curve.
    """

    activation: str
    constant: float
    linear: Floats
    quadratic: sparse.csr_array
    scale: float
    outer: Floats
    inner: sparse.csr_array
    thresholds: Floats
    domain: Floats | None = None
    maps: Maps | None = None

    @property
    def dimension(self) -> int:
        return len(self.linear)

    @property
    def total_weight(self) -> float:
        """The ℓ1 norm of the units' outer weights, with the scale."""
        return float(self.scale * np.abs(self.outer).sum())

    @cached_property
    def _inner_for_products(self) -> Any:
        """The inner weights in the form that multiplies faster: dense, unless they are wide and at most 5% full."""
        # Both limits are tuned for speed, and do not affect the function.
        is_full = 20 * self.inner.nnz > np.prod(self.inner.shape) or self.dimension <= 16
        return self.inner.toarray() if is_full else self.inner

    def input_weights(self) -> Floats:
        """For each input, the sum of the absolute values of the coefficients through which it acts.

        Input j has its linear and quadratic coefficients, and |scale·outer·inner_j| from each unit.
        """
        curved = abs(self.quadratic).sum(axis=0) + abs(self.quadratic).sum(axis=1)
        return np.asarray(np.abs(self.linear) + curved + abs(self.scale) * np.abs(self.outer) @ abs(self.inner))

    def placed(self, points: Floats) -> Floats:
        """Rows of inputs, mapped onto the cube."""
        if self.maps is None or self.domain is None:
            return onto_cube(points, self.domain)
        return self.maps.apply(points, self.domain)

    def polynomial(self, points: Floats) -> Floats:
        """The polynomial part's value at each row of points of the cube."""
        if self.quadratic.nnz:
            curved = np.einsum("ij,ji->i", points, self.quadratic @ points.T)
        else:
            curved = 0.0
        return np.asarray(self.constant + points @ self.linear + curved)

    def values(self, points: Floats) -> Floats:
        """The network's value at each row of points of the cube."""
        values = self.polynomial(points)
        activation = ACTIVATIONS[self.activation]
        rows = max(_BLOCK_ENTRIES // max(len(self.outer), 1), 16)
        for start in range(0, len(points), rows):
            arguments = self._inner_for_products @ points[start : start + rows].T - self.thresholds[:, None]
            values[start : start + rows] += self.scale * (self.outer @ activation(arguments))
        return values

    def to_dict(self) -> dict[str, Any]:
        """The coefficients as they are saved. A sparse matrix is a list of [row, column, value]."""
        saved: dict[str, Any] = {}
        if self.domain is not None:
            saved["domain"] = self.domain.tolist()
        if self.maps is not None:
            saved |= self.maps.to_dict()
        return saved | {
            "constant": self.constant,
            "linear": self.linear.tolist(),
            "quadratic": _entries(self.quadratic),
            "scale": self.scale,
            "outer": self.outer.tolist(),
            "inner": _entries(self.inner),
            "thresholds": self.thresholds.tolist(),
        }

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any], dimension: int) -> "Coefficients":
        """The coefficients from a saved network. Raises `InputError` if they do not fit together."""
        outer = _numbers(saved, "outer", 1)
        thresholds = _numbers(saved, "thresholds", 1)
        if saved["linear"] != []:
            linear = _numbers(saved, "linear", 1)
        else:
            linear = np.zeros(dimension)
        if saved["activation"] not in list(ACTIVATIONS) or (len(linear), len(thresholds)) != (dimension, len(outer)):
            raise InputError("its activation is unknown, or its lists do not have matching lengths")
        domain = _numbers(saved, "domain", 2) if "domain" in saved else None
        if domain is not None and (domain.shape != (dimension, 2) or not (domain[:, 0] < domain[:, 1]).all()):
            raise InputError("'domain' does not give each variable a lower end and a higher one")
        return cls(
            saved["activation"],
            float(_numbers(saved, "constant", 0)),
            linear,
            _matrix(saved, "quadratic", (dimension, dimension)),
            float(_numbers(saved, "scale", 0)),
            outer,
            _matrix(saved, "inner", (len(outer), dimension)),
            thresholds,
            domain,
            Maps.from_dict(saved, dimension) if "maps" in saved else None,
        )


def _entries(matrix: sparse.csr_array) -> list[list[float]]:
    listed = matrix.tocoo()
    return list(map(list, zip(listed.row.tolist(), listed.col.tolist(), listed.data.tolist(), strict=True)))


def _numbers(saved: Mapping[str, Any], key: str, axes: int) -> Floats:
    """The entry `key` as an array of finite numbers with that many axes."""
    array = np.asarray(saved[key], dtype=object)
    if not all(type(item) in (int, float) for item in array.flat) or array.ndim != axes:
        raise InputError(f"{key!r} does not hold numbers in the right shape")
    numbers = array.astype(np.float64)
    if not np.isfinite(numbers).all():
        raise InputError(f"{key!r} holds a number that is not finite")
    return numbers


def _matrix(saved: Mapping[str, Any], key: str, shape: tuple[int, int]) -> sparse.csr_array:
    """The entry `key`, a list of [row, column, value], as a sparse matrix."""
    entries = _numbers(saved, key, 2) if saved[key] != [] else np.zeros((0, 3))
    places = entries[:, :2]
    if entries.shape[1] != 3 or (places % 1 != 0).any() or (places < 0).any() or (places >= shape).any():
        raise InputError(f"{key!r} does not list [row, column, value] within {shape[0]} rows and {shape[1]} columns")
    return sparse.csr_array((entries[:, 2], tuple(places.T.astype(np.intp))), shape=shape)
