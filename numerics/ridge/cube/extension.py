"""An extension of a function off the cube: waves and a polynomial that are fitted to its values.

With the polynomial free, mean squared error/2 + μ·Σ ‖ω‖₁ˢ·amplitude is minimised for ever smaller μ, by reweighted
least squares. The fit g has exact atoms. Its Barron norm is not f's, so it goes with the residual sup |f - g|.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from derive.errors import InputError
from numerics.ridge.coefficients import Polynomial, monomial_values
from numerics.ridge.errors import largest_size
from numerics.ridge.monomials import monomials
from numerics.ridge.spectra.laws import quasi_random_points
from numerics.support.float64 import Floats
from numerics.support.progress import with_progress
from numerics.support.time_limit import check_deadline

MAX_DIMENSION = 30

_WAVES_ON_A_LINE, _WAVES = (128, 512), (450, 1200)
_PENALTIES = np.geomspace(1e-3, 1e-14, 23)
_CLOSE, _SETTLING = 1e-7, 1e-5


@dataclass(frozen=True, eq=False)
class Extension:
    """Re Σ amplitude·exp(iω·x), plus the polynomial with those weights. `misfit` is a root mean square."""

    target: Callable[[Floats], Floats]
    order: int
    frequencies: Floats
    amplitudes: NDArray[np.complex128]
    weights: Floats
    misfit: float
    is_close: bool

    @property
    def norm(self) -> float:
        return float(np.abs(self.amplitudes) @ np.abs(self.frequencies).sum(axis=1) ** self.order)

    @property
    def polynomial(self) -> Polynomial:
        """The Taylor polynomial at 0, to which the waves add theirs."""
        dimension, degree = self.frequencies.shape[1], self.order - 1
        shares = monomial_values(self.frequencies, degree).T @ self.amplitudes
        factors = [
            1j ** len(axes) / (2 if axes[1:] == axes[:1] != () else 1)
            for axes in monomials(dimension, range(self.order))
        ]
        return Polynomial.of(self.weights + (shares * factors).real, dimension, degree)

    def errors(self, points: Floats) -> Floats:
        waves = np.cos(points @ self.frequencies.T + np.angle(self.amplitudes)) @ np.abs(self.amplitudes)
        return np.asarray(self.target(points) - waves - monomial_values(points, self.order - 1) @ self.weights)

    @cached_property
    def residual(self) -> float:
        """The largest that a search finds."""
        generator = np.random.default_rng(1)
        points = _chebyshev_points(self.frequencies.shape[1], 13, generator)
        return largest_size(self.errors, np.vstack([points, 0 * points[:1]]), generator)


def extensions(target: Callable[[Floats], Floats], dimension: int, order: int) -> list[Extension]:
    """Ever closer fits. The last `is_close` unless the target is rough, or has too many coordinates for its waves."""
    if dimension > MAX_DIMENSION:
        raise InputError(f"waves can be fitted to a term in at most {MAX_DIMENSION} coordinates; use --method refit")
    fits: list[Extension] = []
    for count in _WAVES_ON_A_LINE if dimension == 1 else _WAVES:
        fits += _path(target, _frequencies(dimension, count) * (math.pi / (4 if dimension == 1 else 2)), order)
        if fits[-1].is_close:
            return fits[-1:]
    return sorted(fits, key=lambda fit: -fit.misfit)


def _frequencies(dimension: int, count: int) -> Floats:
    """The shortest whole vectors, one of each opposite pair."""
    origin = (0,) * dimension
    queue, seen, found = [(0, origin)], {origin}, list[tuple[int, ...]]()
    while len(found) < count:
        _, vector = heapq.heappop(queue)
        if vector > origin:
            found.append(vector)
        for near in {
            (*vector[:i], vector[i] + step, *vector[i + 1 :]) for i in range(dimension) for step in (-1, 1)
        } - seen:
            seen.add(near)
            heapq.heappush(queue, (sum(entry * entry for entry in near), near))
    return np.array(found, dtype=np.float64)


def _chebyshev_points(dimension: int, exponent: int, generator: np.random.Generator) -> Floats:
    return np.cos(math.pi * quasi_random_points(dimension, exponent, generator))


def _path(target: Callable[[Floats], Floats], frequencies: Floats, order: int) -> Iterator[Extension]:
    count, dimension = frequencies.shape
    points = _chebyshev_points(dimension, (4 * count).bit_length(), np.random.default_rng(0))
    checks = _chebyshev_points(dimension, 11, np.random.default_rng(2))
    heights, angles = target(points), points @ frequencies.T
    waves, (basis, triangle) = (
        np.hstack([np.cos(angles), -np.sin(angles)]),
        np.linalg.qr(monomial_values(points, order - 1)),
    )
    in_basis = basis.T @ waves
    waves -= basis @ in_basis
    size = float(np.std(heights - basis @ (basis.T @ heights))) or 1.0
    gram, pull = waves.T @ waves / len(points), waves.T @ heights / (len(points) * size)
    costs = np.abs(frequencies).sum(axis=1) ** order
    amplitudes, before = 1 / costs, math.inf
    for penalty in with_progress("fitting waves", _PENALTIES.tolist()):
        check_deadline()
        # The small addition lets a wave that has faded come back.
        stretch = np.tile(np.sqrt((amplitudes + 0.01 * math.sqrt(penalty) / costs) / costs), 2)
        system = gram * stretch * stretch[:, None]
        system[np.diag_indices_from(system)] += penalty
        try:
            found = stretch * linalg.cho_solve(linalg.cho_factor(system.T, overwrite_a=True), stretch * pull)
        except linalg.LinAlgError:
            return
        amplitudes = np.hypot(found[:count], found[count:])
        weights = linalg.solve_triangular(triangle, basis.T @ heights - size * in_basis @ found)
        fit = Extension(
            target, order, frequencies, size * (found[:count] + 1j * found[count:]), weights, 0.0, is_close=False
        )
        misfit = math.sqrt(np.mean(fit.errors(checks) ** 2))
        if penalty < _SETTLING and 0.9 * before < misfit < 0.3 * size:
            return
        is_close, before = (
            misfit <= _CLOSE * min(dimension, 2) * np.std(heights) + 1e-14 * np.abs(heights).max(),
            misfit,
        )
        yield replace(fit, misfit=misfit, is_close=bool(is_close))
        if is_close:
            return
