"""Fitting a network to a target's values by least squares, for "refit" where no Fourier measure is known.

The target is a function on the cube [-1, 1]^d that the command `network` is to approximate. The network is a polynomial
plus Σ w_j·activation(a_j·x - t_j), and each summand is a *unit*. Units are usually drawn by way of the target's Fourier
measure. Without one, the method "refit" has only the target's values, so it searches for good units greedily.

The polynomial is projected out first. Then each round proposes units at random, adds those that lower the mean squared
error most (forward selection), and drops those whose removal costs least (backward elimination), until the allowed
number, `terms`, is left.

A unit's "features" are its values at the sample points, less what the polynomial can fit. `gram` has the features'
inner products, and `correlations` their inner products with the target. The weights w of the chosen units minimise

    wᵀ·gram·w - 2·correlations·w + ridge·‖w‖².

The ridge penalty is kept to a small share of the error. It stops nearly equal units from taking large weights of
opposite sign. The constants of the search are tuned values, which affect only how good a network is found.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from numerics.ridge.coefficients import ACTIVATIONS, POWERS, Coefficients, Polynomial, monomial_values
from numerics.ridge.spectra.laws import quasi_random_points
from numerics.support.float64 import Floats
from numerics.support.progress import with_progress

# In more dimensions than this, the polynomial has no quadratic terms.
_MOST_FOR_QUADRATICS = 30
_PENALTY_SHARE = 0.05
_LEAST_RIDGE = 1e-14
_ROUNDS = 60
_CACHED_UNITS = 8
"""So many units' values stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class TargetSample:
    """The target's `values` at rows of `points` of the cube, and the least squares on them.

    Its methods take units as rows: a direction a, and then a threshold t. The activation is applied to
    steepness·(a·x - t).
    """

    points: Floats
    values: Floats
    activation: str
    steepness: float

    @classmethod
    def of(
        cls,
        target: Callable[[Floats], Floats],
        shape: tuple[int, int],
        activation: str,
        steepness: float,
        generator: np.random.Generator,
    ) -> "TargetSample":
        """A sample large enough for a network whose `shape` is (units, inputs)."""
        terms, dimension = shape
        # About 32 points for each inner weight, as a power of 2 from 2^12 to 2^15.
        exponent = int(np.clip((32 * terms * max(dimension, 2) - 1).bit_length(), 12, 15))
        # Stretching puts some points on the faces, where errors would otherwise grow unseen.
        points = np.clip(1.005 * (2 * quasi_random_points(dimension, exponent, generator) - 1), -1, 1)
        return cls(points, target(points), activation, steepness)

    @property
    def _degree(self) -> int:
        """The degree of the network's polynomial."""
        highest = 2 if self.points.shape[1] <= _MOST_FOR_QUADRATICS else 1
        return min(POWERS[self.activation], highest)

    @cached_property
    def _polynomials(self) -> tuple[Floats, Floats]:
        """The QR factors of the monomials' values at the points."""
        basis, triangle = np.linalg.qr(monomial_values(self.points, self._degree))
        return basis, triangle

    def beyond_polynomials(self, rows: Floats) -> Floats:
        """What the polynomial part cannot fit of each row of values, scaled so that inner products are means."""
        basis, _ = self._polynomials
        return np.asarray((rows - (rows @ basis) @ basis.T) * len(basis) ** -0.5)

    @cached_property
    def remainder(self) -> Floats:
        """The part of the target's values that the units must fit."""
        return self.beyond_polynomials(self.values)

    @cached_property
    def _inputs(self) -> Floats:
        return np.vstack([self.points.T, -np.ones(len(self.points))])

    def arguments(self, units: Floats) -> Floats:
        """The activation's argument, with a row for each unit and a column for each point."""
        return np.asarray((self.steepness * units) @ self._inputs)

    def features(self, units: Floats, out: Floats | None = None) -> Floats:
        """A row of features for each unit, written into `out` if that is given."""
        out = np.empty((len(units), len(self.points))) if out is None else out
        for start in range(0, len(units), _CACHED_UNITS):
            rows = slice(start, start + _CACHED_UNITS)
            out[rows] = self.beyond_polynomials(ACTIVATIONS[self.activation](self.arguments(units[rows])))
        return out

    def network(self, units: Floats, weights: Floats, scale: float) -> Coefficients:
        """The network of those units and weights, with the best polynomial. Its outer weights are weights/scale."""
        basis, triangle = self._polynomials
        rest = self.values - weights @ ACTIVATIONS[self.activation](self.arguments(units))
        polynomial = Polynomial.of(linalg.solve_triangular(triangle, rest @ basis), self.points.shape[1], self._degree)
        inner = sparse.csr_array(units[:, :-1] * self.steepness)
        thresholds = units[:, -1] * self.steepness
        return Coefficients(self.activation, *polynomial, scale, weights / (scale or 1), inner, thresholds)


def admissible(units: Floats) -> Floats:
    """Scale the units so that ‖a‖₁ = 1 and 0 ≤ t ≤ 1, as Klusowski and Barron's constraints demand.

    A unit with t < 0 is turned round: (a, t) becomes (-a, -t). That changes it only by a sign and a polynomial.
    """
    lengths = np.maximum(np.abs(units[:, :-1]).sum(axis=1, keepdims=True), 1e-300)
    turned: Floats = units / np.where(units[:, -1:] < 0, -lengths, lengths)
    turned[:, -1] = np.minimum(turned[:, -1], 1)
    return turned


class _Fit(NamedTuple):
    """Some units with their features, their fitted weights, and the residuals at the sample points."""

    units: Floats
    features: Floats
    weights: Floats
    residuals: Floats

    @property
    def error(self) -> float:
        return float(self.residuals @ self.residuals)


def exchange(
    sample: TargetSample, terms: int, axes: list[int], hints: Floats, generator: np.random.Generator
) -> Coefficients:
    """The best network of at most `terms` units that the rounds find.

    The directions use only the coordinates `axes`. `hints` are units that are always worth proposing.
    """
    remainder = sample.remainder
    batch = max(terms // 4, 4)
    no_units = np.zeros((0, sample.points.shape[1] + 1))
    fit = _Fit(no_units, features=np.zeros((0, len(remainder))), weights=np.zeros(0), residuals=remainder)
    best = fit
    first_error = fit.error
    rounds = _ROUNDS if terms <= 512 else _ROUNDS // 3
    for number in with_progress("rounds", range(rounds)):
        if fit.error <= 1e-26 * np.mean(sample.values**2):  # 13 digits agree, which is near the rounding level
            break
        # `allowed` is the ‖w‖² at which the penalty is _PENALTY_SHARE of the error. It starts 1e10 times too large and
        # falls tenfold each round, since a fast wave would never be reached unless the weights could first grow freely.
        allowed = max(float(fit.weights @ fit.weights), first_error * 10.0 ** max(10 - number, 0))
        ridge = max(_PENALTY_SHARE * fit.error / allowed, _LEAST_RIDGE)
        at_random = _proposals(sample, fit, max(256, 2 * terms), axes, generator)
        proposed = np.vstack([at_random, generator.permutation(hints)[:128]])
        try:
            fit = _exchanged(fit, proposed, sample, batch, terms, ridge)
        except linalg.LinAlgError:  # the fit is as close as rounding allows
            break
        best = min(best, fit, key=lambda each: each.error)
    kept = np.abs(best.weights) > 1e-12 * np.abs(best.weights).sum()
    weights = best.weights[kept]
    scale = float(np.abs(weights).sum()) * (1 + 1e-15)  # so that rounding cannot take Σ|outer| above 1
    return sample.network(best.units[kept], weights, scale)


def _proposals(sample: TargetSample, fit: _Fit, count: int, axes: list[int], generator: np.random.Generator) -> Floats:
    """`count` random units. Some are moved copies of the present units, and the rest have new directions.

    The new ones, and a fifth of the copies, get a threshold that puts their kink through a point with a large error.
    """
    dimension = sample.points.shape[1]
    squares = fit.residuals**2
    # Each row of noise uses a random share of the axes, and at least one.
    noise = np.zeros((count, dimension + 1))
    share = generator.choice(np.geomspace(0.5, 2 * len(axes), 6), (count, 1)) / len(axes)
    ranks = generator.random((count, len(axes)))
    is_used = ranks <= np.maximum(share, ranks.min(axis=1, keepdims=True))
    noise[:, axes] = generator.standard_normal(ranks.shape) * is_used
    noise[:, -1] = generator.standard_normal(count)
    units = noise.copy()
    keeps_threshold = np.zeros(count, dtype=bool)
    if len(fit.units):
        is_copy = np.arange(count) % 3 > 0
        copies = fit.units[generator.integers(len(fit.units), size=count)]
        strides = np.exp(generator.uniform(math.log(0.3 / len(fit.units)), math.log(0.3), (count, 1)))
        may_turn = generator.random((count, 1)) < 0.7
        may_use_new_axes = generator.random((count, 1)) < 0.3
        noise[:, :-1] *= may_turn & ((copies[:, :-1] != 0) | may_use_new_axes)
        units[is_copy] = (copies + strides * noise)[is_copy]
        keeps_threshold = is_copy & (generator.random(count) < 0.8)
    through = sample.points[generator.choice(len(squares), count, p=squares / squares.sum())]
    units[~keeps_threshold, -1] = (units[:, :-1] * through).sum(axis=1)[~keeps_threshold]
    return admissible(units)


def _exchanged(fit: _Fit, proposed: Floats, sample: TargetSample, batch: int, terms: int, ridge: float) -> _Fit:
    """One round: the fit after up to `batch` of the proposed units join, and all but `terms` units leave."""
    units = np.vstack([fit.units, proposed])
    present = len(fit.units)
    features = np.empty((len(units), len(sample.points)))
    features[:present] = fit.features
    sample.features(proposed, out=features[present:])
    gram = features @ features.T + ridge * np.eye(len(units))
    correlations = features @ sample.remainder
    enlarged = _with_most_useful(gram, correlations, present, batch)
    chosen = _without_least_missed(gram, correlations, enlarged, terms)
    weights = linalg.cho_solve(linalg.cho_factor(gram[np.ix_(chosen, chosen)]), correlations[chosen])
    return _Fit(units[chosen], features[chosen], weights, sample.remainder - weights @ features[chosen])


def _with_most_useful(gram: Floats, correlations: Floats, present: int, batch: int) -> NDArray[np.intp]:
    """The indices of the first `present` units, and of up to `batch` others that lower the error most, one by one.

    This continues a Cholesky factorisation of `gram`, with the best unit as each pivot.
    """
    lower = linalg.cholesky(gram[:present, :present], lower=True)
    shared = linalg.solve_triangular(
        lower, np.column_stack([gram[:present, present:], correlations[:present]]), lower=True
    )
    # The proposed units' Gram matrix and correlations, once the present units are projected out.
    rest = gram[present:, present:] - shared[:, :-1].T @ shared[:, :-1]
    left = correlations[present:] - shared[:, -1] @ shared[:, :-1]
    sizes = np.diag(rest).copy()  # the squared norm that each has left
    columns = np.zeros((0, len(left)))
    chosen = list(range(present))
    for _ in range(batch):
        # Adding a unit lowers the error by left²/size. One with under 1e-13 of its squared norm left is only rounding.
        gains = np.where(sizes > 1e-13 * np.diag(gram)[present:], left**2 / np.maximum(sizes, 1e-300), 0)
        best = int(np.argmax(gains))
        if gains[best] <= 0:
            break
        column = (rest[best] - columns[:, best] @ columns) / math.sqrt(sizes[best])
        left = left - column * left[best] / math.sqrt(sizes[best])
        sizes = sizes - column**2
        sizes[best] = 0
        columns = np.vstack([columns, column])
        chosen.append(present + best)
    return np.array(chosen, dtype=np.intp)


def _without_least_missed(gram: Floats, correlations: Floats, chosen: NDArray[np.intp], terms: int) -> NDArray[np.intp]:
    """Drop chosen units one by one, until at most `terms` are left, and return the indices of those.

    Dropping unit j adds weight_j²/inverse_jj to the error, where `inverse` is the inverse of the Gram matrix. The unit
    that adds least is dropped each time.
    """
    inverse = linalg.cho_solve(linalg.cho_factor(gram[np.ix_(chosen, chosen)]), np.eye(len(chosen)))
    weights = inverse @ correlations[chosen]
    kept = np.ones(len(chosen), dtype=bool)
    for _ in range(len(chosen) - terms):
        leaving = int(np.argmin(np.where(kept, weights**2 / np.maximum(np.diag(inverse), 1e-300), np.inf)))
        column = inverse[leaving] / inverse[leaving, leaving]
        weights = weights - column * weights[leaving]
        kept[leaving] = False
        inverse -= np.outer(column, inverse[leaving])
    return chosen[kept]
