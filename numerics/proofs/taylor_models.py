"""Taylor models: a function on the cube [-1, 1]^d as a polynomial, with a proved bound on the distance between the two.

A model (P, e) *holds* for a function f if |f(t) - P(t)| ≤ e at every t in the cube. Intervals forget how two quantities
move together, so that x - x is twice as wide as x. Polynomials remember it, and only the small `error` e is forgotten.

Write |P| for the sum of the absolute values of the coefficients, which bounds P on the cube, and Pᵢ for the terms of
degree i. A polynomial keeps the terms up to some `order` n. If (P, e) holds for f and (Q, d) for g, then

    f + g has the model (P + Q, e + d),
    f·g has the model (Σ Pᵢ·Qⱼ over i + j ≤ n,   Σ |Pᵢ|·|Qⱼ| over i + j > n, plus |P|·d + e·|Q| + e·d).

For example, at the order 1 the square of 1 + t/10 has the model (1 + t/5, 1/100). The same formulas hold for matrices
of functions, entry by entry, with the product of matrices.

Coefficients are float64, and their rounding goes into the error. A sum of k products, added in any order, errs by at
most about k·2⁻⁵³ times the sum of their absolute values, and by k·2⁻¹⁰²² more if some underflow. `MOST_TERMS` keeps
those two bounds under `ROUNDING` and `UNDERFLOW`. After an overflow the error is inf or nan, which says nothing.
"""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache, cached_property, lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from flint import arb
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Positions = NDArray[np.intp]

ROUNDING = 2.0**-40
UNDERFLOW = 2.0**-960
MOST_TERMS = 2000
"""The most coefficients that a polynomial may have, and the most rows that a matrix may have."""

# These two only affect the effort: the most coefficients in Bernstein's form, and the length of a polynomial from which
# it pays to leave its zeros out of a product.
_MOST_BERNSTEIN = 2**19
_LONG = 300


def rounded_up(bound: Any) -> Any:
    """A number that is no less than the exact value of a bound which was computed in floats, from positive terms."""
    return bound * (1 + ROUNDING) + UNDERFLOW


class Constant(NamedTuple):
    """A number that is within `radius` of `middle`. The radius also covers one rounding of a product with it."""

    middle: float
    radius: float


def in_floats(ball: arb) -> Constant:
    middle = float(ball)
    return Constant(middle, rounded_up(float(ball.rad()) + ROUNDING * abs(middle)))


class Basis:
    """The monomials up to an order in some variables. The lower degrees come first, so a lower order's are a prefix.

    Each variable counts towards a monomial's degree with its weight. A variable whose terms are very small gets a
    weight above 1, so that few of its powers are kept. The first variable has the weight 1.

    Attributes:
        exponents: For each monomial, a row with the power of every variable.
        degrees: Each monomial's degree.
        starts: The position at which each degree begins.
    """

    def __init__(self, weights: tuple[int, ...], order: int) -> None:
        self.weights = weights
        self.order = order
        rows: list[tuple[int, tuple[int, ...]]] = [(0, ())]
        for weight in weights:
            rows = [
                (degree + power * weight, (*row, power))
                for degree, row in rows
                for power in range((order - degree) // weight + 1)
            ]
        self.degrees, self.exponents = map(np.array, zip(*sorted(rows), strict=True))
        self.starts = np.searchsorted(self.degrees, range(order + 1))

    def __len__(self) -> int:
        return len(self.degrees)

    def positions(self, exponents: Positions) -> Positions:
        """Where some monomials are, from their rows."""
        return np.array([self._position[row] for row in map(bytes, exponents.astype(np.uint8))])

    def places_of(self, narrower: "Basis") -> Positions:
        """Where the monomials are of a basis that has only the first few of these variables."""
        return np.flatnonzero(~self.exponents[:, len(narrower.weights) :].any(axis=1))[: len(narrower)]

    @cached_property
    def _position(self) -> dict[bytes, int]:
        return {row: k for k, row in enumerate(map(bytes, self.exponents.astype(np.uint8)))}


basis_of = cache(Basis)


class _Pairs(NamedTuple):
    """Ways to write each monomial as a product of two: the factors' positions, and where each monomial's ways begin."""

    left: Positions
    right: Positions
    starts: Positions


@cache
def _all_pairs(first: Basis, result: Basis) -> _Pairs:
    """Every way to write a monomial of `result` as one of `first` times another. Each begins with the way 1·itself."""
    left, right = np.nonzero(first.degrees[:, None] + result.degrees <= result.order)
    products = result.positions(result.exponents[left] + result.exponents[right])
    by_product = np.argsort(products, kind="stable")
    return _Pairs(left[by_product], right[by_product], np.searchsorted(products[by_product], range(len(result))))


@lru_cache(maxsize=256)
def _needed_pairs(first: Basis, result: Basis, has_left: bytes, has_right: bytes) -> _Pairs:
    """The ways whose factors both occur. The way 1·itself is kept in any case, so that no sum is empty."""
    left, right, _ = _all_pairs(first, result)
    is_kept = (np.frombuffer(has_left, bool)[left] & np.frombuffer(has_right, bool)[right]) | (left == 0)
    return _Pairs(left[is_kept], right[is_kept], np.flatnonzero(left[is_kept] == 0))


@cache
def _to_bernstein(order: int) -> Floats:
    """Row k has the coefficients of t^k in Bernstein's polynomials of an order on [-1, 1]. None exceeds 1 in size.

    Coefficient j is the mean product of k numbers, drawn without replacement from j ones and order - j minus ones.
    """

    def coefficient(k: int, j: int) -> float:
        draws = ((-1) ** (k - ones) * math.comb(j, ones) * math.comb(order - j, k - ones) for ones in range(k + 1))
        return float(sum(draws) / math.comb(order, k))

    return np.array([[coefficient(k, j) for j in range(order + 1)] for k in range(order + 1)])


class TaylorModel:
    """A polynomial and an error. The other operand of +, - and * is a model of the same order, or a constant's ball.

    Attributes:
        coefficients: A number, or a matrix, for each monomial of the `basis`.
        sizes: |Pᵢ| for each degree i.
        size: |P|.
        error: The bound e. To the one that is given, it adds one rounding of each coefficient.
    """

    __slots__ = ("basis", "coefficients", "error", "size", "sizes")

    def __init__(self, basis: Basis, coefficients: Floats, error: Any = 0.0) -> None:
        self.basis = basis
        self.coefficients = coefficients
        sizes = np.add.reduceat(abs(coefficients), basis.starts)
        self.sizes: list[Any] = sizes.tolist() if sizes.ndim == 1 else list(sizes)
        self.size = sum(self.sizes)
        self.error = rounded_up(error + ROUNDING * self.size)

    def __neg__(self) -> "TaylorModel":
        return TaylorModel(self.basis, -self.coefficients, self.error)

    def __add__(self, other: "TaylorModel | arb") -> "TaylorModel":
        other = as_model(self.basis, other)
        return TaylorModel(self.basis, self.coefficients + other.coefficients, self.error + other.error)

    def __sub__(self, other: "TaylorModel | arb") -> "TaylorModel":
        other = as_model(self.basis, other)
        return TaylorModel(self.basis, self.coefficients - other.coefficients, self.error + other.error)

    def __rsub__(self, other: arb) -> "TaylorModel":
        return as_model(self.basis, other) - self

    def __mul__(self, other: "TaylorModel | arb") -> "TaylorModel":
        if isinstance(other, TaylorModel):
            return TaylorModel(self.basis, *self._product(other, self.basis, operator.mul))
        middle, radius = in_floats(other)
        return TaylorModel(self.basis, self.coefficients * middle, self.error * abs(middle) + self.bound() * radius)

    __radd__ = __add__
    __rmul__ = __mul__

    def __matmul__(self, other: "TaylorModel") -> "TaylorModel":
        return TaylorModel(self.basis, *self._product(other, self.basis, operator.matmul))

    def _product(self, other: "TaylorModel", basis: Basis, times: Callable[[Any, Any], Any]) -> tuple[Floats, Any]:
        """A product's coefficients in a basis, and its error. The basis's order is between those of the two models."""
        if basis.degrees.size < _LONG:
            left, right, starts = _all_pairs(self.basis, basis)
        else:
            left, right, starts = _needed_pairs(self.basis, basis, self._occurring(), other._occurring())
        terms = times(self.coefficients.take(left, 0), other.coefficients.take(right, 0))
        # With the degree i of this factor, `beyond[i]` has the size of the other's degrees that exceed the order.
        beyond = accumulate(
            other.sizes[basis.order : 0 : -1], initial=sum(other.sizes[basis.order + 1 :], 0 * other.size)
        )
        dropped = sum(map(times, self.sizes, beyond))
        inherited = times(self.size, other.error) + times(self.error, other.size + other.error)
        return np.add.reduceat(terms, starts), dropped + inherited + ROUNDING * times(self.size, other.size)

    def _occurring(self) -> bytes:
        """Whether each monomial has a coefficient other than 0."""
        occurs = self.coefficients != 0
        return bytes(occurs if occurs.ndim == 1 else occurs.any(axis=(1, 2)))

    def reach(self) -> float:
        """An upper bound of the function's distance from its constant term."""
        return float(rounded_up(sum(self.sizes[1:], self.error)))

    def in_series(self, series: Sequence[Constant]) -> "TaylorModel":
        """The model of Σ series[k]·uᵏ, where u is this function less its constant term. The series reaches the order.

        The sum is taken by Horner's rule. A bracket that will be multiplied by uᵏ needs k fewer degrees.
        """
        weights = self.basis.weights
        u = TaylorModel(self.basis, np.concatenate([[0.0], self.coefficients[1:]]), self.error)
        reach = self.reach()
        beyond = 0.0
        for middle, radius in series[: self.basis.order : -1]:
            beyond = (beyond + abs(middle) + radius) * reach
        highest, *others = series[self.basis.order :: -1]
        total = TaylorModel(basis_of(weights, 0), np.array([highest.middle]), highest.radius + beyond)
        for order, (middle, radius) in enumerate(others, start=1):
            basis = basis_of(weights, order)
            coefficients, error = total._product(u, basis, operator.mul)
            coefficients[0] = middle
            total = TaylorModel(basis, coefficients, error + radius)
        return total

    def at_order(self, order: int) -> "TaylorModel":
        """A model of the same function with more terms, or fewer."""
        basis = basis_of(self.basis.weights, order)
        coefficients = np.zeros((len(basis), *self.coefficients.shape[1:]))
        kept = self.coefficients[: len(coefficients)]
        coefficients[: len(kept)] = kept
        return TaylorModel(basis, coefficients, sum(self.sizes[order + 1 :], self.error))

    def with_variables(self, weights: tuple[int, ...]) -> "TaylorModel":
        """A model of the same function, on a cube with further variables on which it does not depend."""
        basis = basis_of(self.basis.weights + weights, self.basis.order)
        coefficients = np.zeros((len(basis), *self.coefficients.shape[1:]))
        coefficients[basis.places_of(self.basis)] = self.coefficients
        return TaylorModel(basis, coefficients, self.error)

    def with_error(self, error: Any) -> "TaylorModel":
        """The model of any function that is within some error of this polynomial."""
        return TaylorModel(self.basis, self.coefficients, error)

    def bound(self) -> Any:
        """An upper bound of the function's absolute value."""
        return rounded_up(self.size + self.error)

    def ball(self) -> arb:
        """A ball round the function's range, or nan.

        Bernstein's polynomials are positive and add up to 1, so a polynomial lies between the least and the greatest of
        its coefficients in them. Those at the cube's corners are its values there.
        """
        if not self.bound() < math.inf:
            return arb.nan()
        basis = self.basis
        length = basis.order + 1
        variables = len(basis.weights)
        if length**variables > _MOST_BERNSTEIN:
            return arb(self.coefficients[0], self.reach())
        table = np.zeros((length,) * variables)
        table[tuple(basis.exponents.T)] = self.coefficients
        for _ in range(variables):  # each step converts the first variable, and puts it last
            table = table.reshape(length, -1).T @ _to_bernstein(basis.order)
        return arb(table.min()).union(arb(table.max())) + arb(0, rounded_up(self.error + ROUNDING * self.size))


def as_model(basis: Basis, value: TaylorModel | arb) -> TaylorModel:
    """The value itself, or the model of a constant in a ball."""
    if isinstance(value, TaylorModel):
        return value
    coefficients = np.zeros(len(basis))
    coefficients[0], radius = in_floats(value)
    return TaylorModel(basis, coefficients, radius)


def as_matrix(basis: Basis, entries: Sequence[TaylorModel | arb], rows: int) -> TaylorModel:
    """The model of a matrix, from its entries by rows."""
    models = [as_model(basis, entry) for entry in entries]
    coefficients = np.stack([model.coefficients for model in models], axis=1).reshape(len(basis), rows, -1)
    return TaylorModel(basis, coefficients, np.reshape([model.error for model in models], (rows, -1)))


def variable(basis: Basis, index: int) -> TaylorModel:
    """The model of one of the variables. Its weight must be within the order."""
    is_the_variable = (basis.exponents[:, index] == 1) & (basis.exponents.sum(axis=1) == 1)
    return TaylorModel(basis, is_the_variable.astype(float))


def constant_matrix(basis: Basis, matrix: Floats) -> TaylorModel:
    coefficients = np.zeros((len(basis), *matrix.shape))
    coefficients[0] = matrix
    return TaylorModel(basis, coefficients)


def entries_of(column: TaylorModel) -> list[TaylorModel]:
    """The model of each entry of a matrix that has one column."""
    return [TaylorModel(column.basis, column.coefficients[:, i, 0], float(e)) for i, (e,) in enumerate(column.error)]
