"""Least squares from a target's values alone: units are proposed at random, the best join, and the least missed leave.

A ridge penalty that is always a small share of the error keeps near twins from taking large weights of opposite sign.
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

_MOST_FOR_QUADRATICS = 30
_PENALTY_SHARE, _LEAST_RIDGE = 0.05, 1e-14
_ROUNDS = 60
_CACHED_UNITS = 8
"""So many units' values stay in the processor's cache."""


@dataclass(frozen=True, eq=False)
class Sample:
    """The target at points of the cube. A unit is a row: its direction, and then its threshold."""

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
    ) -> "Sample":
        """For a network of that many units and inputs. Some points are on the faces, where errors would grow unseen."""
        exponent = int(np.clip((32 * shape[0] * max(shape[1], 2) - 1).bit_length(), 12, 15))
        points = np.clip(1.005 * (2 * quasi_random_points(shape[1], exponent, generator) - 1), -1, 1)
        return cls(points, target(points), activation, steepness)

    @property
    def _degree(self) -> int:
        return min(POWERS[self.activation], 2 if self.points.shape[1] <= _MOST_FOR_QUADRATICS else 1)

    @cached_property
    def _polynomials(self) -> tuple[Floats, Floats]:
        basis, triangle = np.linalg.qr(monomial_values(self.points, self._degree))
        return basis, triangle

    def beyond_polynomials(self, rows: Floats) -> Floats:
        """What the polynomial part cannot fit of each row of values, scaled so that inner products are means."""
        basis = self._polynomials[0]
        return np.asarray((rows - (rows @ basis) @ basis.T) * len(basis) ** -0.5)

    @cached_property
    def remainder(self) -> Floats:
        return self.beyond_polynomials(self.values)

    @cached_property
    def _inputs(self) -> Floats:
        return np.vstack([self.points.T, -np.ones(len(self.points))])

    def arguments(self, units: Floats) -> Floats:
        return np.asarray((self.steepness * units) @ self._inputs)

    def features(self, units: Floats, out: Floats | None = None) -> Floats:
        out = np.empty((len(units), len(self.points))) if out is None else out
        for start in range(0, len(units), _CACHED_UNITS):
            rows = slice(start, start + _CACHED_UNITS)
            out[rows] = self.beyond_polynomials(ACTIVATIONS[self.activation](self.arguments(units[rows])))
        return out

    def network(self, units: Floats, weights: Floats, scale: float) -> Coefficients:
        """With the best polynomial part."""
        basis, triangle = self._polynomials
        rest = self.values - weights @ ACTIVATIONS[self.activation](self.arguments(units))
        polynomial = Polynomial.of(linalg.solve_triangular(triangle, rest @ basis), self.points.shape[1], self._degree)
        inner, thresholds = sparse.csr_array(units[:, :-1] * self.steepness), units[:, -1] * self.steepness
        return Coefficients(self.activation, *polynomial, scale, weights / (scale or 1), inner, thresholds)


def admissible(units: Floats) -> Floats:
    """With ‖a‖₁ = 1 and 0 ≤ t ≤ 1. Turning a unit round changes it only by a sign and a polynomial."""
    lengths = np.maximum(np.abs(units[:, :-1]).sum(axis=1, keepdims=True), 1e-300)
    turned: Floats = units / np.where(units[:, -1:] < 0, -lengths, lengths)
    turned[:, -1] = np.minimum(turned[:, -1], 1)
    return turned


class _Fit(NamedTuple):
    units: Floats
    features: Floats
    weights: Floats
    residuals: Floats

    @property
    def error(self) -> float:
        return float(self.residuals @ self.residuals)


def exchange(
    sample: Sample, terms: int, axes: list[int], hints: Floats, generator: np.random.Generator
) -> Coefficients:
    """The directions use only those `axes`. `hints` are units that are always worth proposing."""
    remainder, batch = sample.remainder, max(terms // 4, 4)
    best = fit = _Fit(np.zeros((0, sample.points.shape[1] + 1)), np.zeros((0, len(remainder))), np.zeros(0), remainder)
    whole = fit.error
    for number in with_progress("rounds", range(_ROUNDS if terms <= 512 else _ROUNDS // 3)):
        if fit.error <= 1e-26 * np.mean(sample.values**2):
            break
        # At first the weights may grow freely, or a fast wave would never be reached.
        allowed = max(float(fit.weights @ fit.weights), whole * 10.0 ** max(10 - number, 0))
        ridge = max(_PENALTY_SHARE * fit.error / allowed, _LEAST_RIDGE)
        proposed = np.vstack(
            [_proposals(sample, fit, max(256, 2 * terms), axes, generator), generator.permutation(hints)[:128]]
        )
        try:
            fit = _exchanged(fit, proposed, sample, batch, terms, ridge)
        except linalg.LinAlgError:  # the fit is as close as rounding allows
            break
        best = min(best, fit, key=lambda each: each.error)
    kept = np.abs(best.weights) > 1e-12 * np.abs(best.weights).sum()
    return sample.network(best.units[kept], best.weights[kept], float(np.abs(best.weights[kept]).sum()) * (1 + 1e-15))


def _proposals(sample: Sample, fit: _Fit, count: int, axes: list[int], generator: np.random.Generator) -> Floats:
    """Some are moved copies of the present units. The rest pass through points where the error is large."""
    dimension, squares = sample.points.shape[1], fit.residuals**2
    noise = np.zeros((count, dimension + 1))
    share = generator.choice(np.geomspace(0.5, 2 * len(axes), 6), (count, 1)) / len(axes)
    ranks = generator.random((count, len(axes)))
    noise[:, axes] = generator.standard_normal(ranks.shape) * (
        ranks <= np.maximum(share, ranks.min(axis=1, keepdims=True))
    )
    noise[:, -1] = generator.standard_normal(count)
    units, moved = noise.copy(), np.arange(count) % 3 > 0
    if len(fit.units):
        copies = fit.units[generator.integers(len(fit.units), size=count)]
        strides = np.exp(generator.uniform(math.log(0.3 / len(fit.units)), math.log(0.3), (count, 1)))
        noise[:, :-1] *= (generator.random((count, 1)) < 0.7) & (
            (copies[:, :-1] != 0) | (generator.random((count, 1)) < 0.3)
        )
        units[moved] = (copies + strides * noise)[moved]
        moved &= generator.random(count) < 0.8
    else:
        moved[:] = False
    through = sample.points[generator.choice(len(squares), count, p=squares / squares.sum())]
    units[~moved, -1] = (units[:, :-1] * through).sum(axis=1)[~moved]
    return admissible(units)


def _exchanged(fit: _Fit, proposed: Floats, sample: Sample, batch: int, terms: int, ridge: float) -> _Fit:
    units, present = np.vstack([fit.units, proposed]), len(fit.units)
    features = np.empty((len(units), len(sample.points)))
    features[:present] = fit.features
    sample.features(proposed, out=features[present:])
    gram, pull = features @ features.T + ridge * np.eye(len(units)), features @ sample.remainder
    chosen = _without_least_missed(gram, pull, _with_most_useful(gram, pull, present, batch), terms)
    weights = linalg.cho_solve(linalg.cho_factor(gram[np.ix_(chosen, chosen)]), pull[chosen])
    return _Fit(units[chosen], features[chosen], weights, sample.remainder - weights @ features[chosen])


def _with_most_useful(gram: Floats, pull: Floats, present: int, batch: int) -> NDArray[np.intp]:
    """The first `present` units, and those that lower the error most, one after another."""
    lower = linalg.cholesky(gram[:present, :present], lower=True)
    shared = linalg.solve_triangular(lower, np.column_stack([gram[:present, present:], pull[:present]]), lower=True)
    rest, left = (
        gram[present:, present:] - shared[:, :-1].T @ shared[:, :-1],
        pull[present:] - shared[:, -1] @ shared[:, :-1],
    )
    sizes, columns, chosen = np.diag(rest).copy(), np.zeros((0, len(left))), list(range(present))
    for _ in range(batch):
        gains = np.where(sizes > 1e-13 * np.diag(gram)[present:], left**2 / np.maximum(sizes, 1e-300), 0)
        if gains[best := int(np.argmax(gains))] <= 0:
            break
        column = (rest[best] - columns[:, best] @ columns) / math.sqrt(sizes[best])
        left, sizes = left - column * left[best] / math.sqrt(sizes[best]), sizes - column**2
        columns, sizes[best] = np.vstack([columns, column]), 0
        chosen.append(present + best)
    return np.array(chosen, dtype=np.intp)


def _without_least_missed(gram: Floats, pull: Floats, chosen: NDArray[np.intp], terms: int) -> NDArray[np.intp]:
    inverse = linalg.cho_solve(linalg.cho_factor(gram[np.ix_(chosen, chosen)]), np.eye(len(chosen)))
    weights, kept = inverse @ pull[chosen], np.ones(len(chosen), dtype=bool)
    for _ in range(len(chosen) - terms):
        leaving = int(np.argmin(np.where(kept, weights**2 / np.maximum(np.diag(inverse), 1e-300), np.inf)))
        column = inverse[leaving] / inverse[leaving, leaving]
        weights, kept[leaving] = weights - column * weights[leaving], False
        inverse -= np.outer(column, inverse[leaving])
    return chosen[kept]
