"""Fitting waves and a polynomial to a function f on the cube [-1, 1]^d, where no Fourier measure of f is known.

The command `network` approximates f by a sum of units (a·x - t)₊^(s-1), which it draws at random by way of a Fourier
measure. If f has no known one, a sum of *waves*, or sinusoids, stands in for f:

    g(x) = polynomial + Re Σ amplitude·exp(iω·x).

This fit is called an *extension*, since it extends f approximately to all of space. Its Fourier measure is a finite
list, so units can be drawn from it. Their sampling error is bounded through its Barron norm of order s,
Σ ‖ω‖₁ˢ·|amplitude|, so that norm is the penalty of the fit. It belongs to g and not to f, so it is reported with the
residual sup |f - g|.

The frequencies lie on a lattice. With μ as `penalty`, the fit minimises

    mean (f - g)²/2 + μ·Σ cost·|amplitude|,   where cost = ‖ω‖₁ˢ,

after f is scaled to a standard size. The polynomial, of degree s - 1, is not penalised. The method is reweighted least
squares: each step replaces |amplitude| by |amplitude|²/(2·|previous amplitude|), and so is a ridge regression. One step
is taken for each of a falling sequence of μ.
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

# The numbers of waves to try, in one dimension and in more. The second is tried if the first gives no close fit.
_WAVES_ON_A_LINE = (128, 512)
_WAVES = (450, 1200)
# The penalties, like the other constants here, are tuned values. They affect how good a fit is, which is then measured.
_PENALTIES = np.geomspace(1e-3, 1e-14, 23)
# A fit is close if its misfit is about this fraction of the target's standard deviation.
_CLOSE = 1e-7
# Below this penalty, the path ends once a fair fit stops improving. A fit is fair if its misfit is below 0.3 of the
# target's size, and has stopped improving if a step gains less than 10%.
_SETTLING = 1e-5


@dataclass(frozen=True, eq=False)
class Extension:
    """One fit g to the function `target`.

    Attributes:
        target: The function f, from rows of points to values.
        order: The order s of the Barron norm.
        frequencies: The ω, as rows.
        amplitudes: The complex amplitude of each.
        weights: The polynomial's weights on the columns of `monomial_values`.
        misfit: The root mean square of f - g, at points that were not fitted.
        is_close: Whether the misfit is negligible.
    """

    target: Callable[[Floats], Floats]
    order: int
    frequencies: Floats
    amplitudes: NDArray[np.complex128]
    weights: Floats
    misfit: float
    is_close: bool

    @property
    def norm(self) -> float:
        """The Barron norm of the fit."""
        return float(np.abs(self.amplitudes) @ np.abs(self.frequencies).sum(axis=1) ** self.order)

    @property
    def polynomial(self) -> Polynomial:
        """The fit's Taylor polynomial at 0: its own polynomial plus the Taylor polynomials of its waves."""
        dimension = self.frequencies.shape[1]
        degree = self.order - 1
        shares = monomial_values(self.frequencies, degree).T @ self.amplitudes
        factors = []
        for axes in monomials(dimension, range(self.order)):
            is_square = len(axes) == 2 and len(set(axes)) == 1
            factors.append(1j ** len(axes) / (2 if is_square else 1))
        return Polynomial.of(self.weights + (shares * factors).real, dimension, degree)

    def errors(self, points: Floats) -> Floats:
        """f - g at each row of points."""
        waves = np.cos(points @ self.frequencies.T + np.angle(self.amplitudes)) @ np.abs(self.amplitudes)
        return np.asarray(self.target(points) - waves - monomial_values(points, self.order - 1) @ self.weights)

    @cached_property
    def residual(self) -> float:
        """The largest |f - g| that a search finds. It is an estimate, not a proof."""
        generator = np.random.default_rng(1)
        points = _chebyshev_points(self.frequencies.shape[1], 13, generator)
        return largest_size(self.errors, np.vstack([points, 0 * points[:1]]), generator)


def extensions(target: Callable[[Floats], Floats], dimension: int, order: int) -> list[Extension]:
    """Fits to choose from: a single one that `is_close`, or else all that were made, from the worst to the best.

    None is close if the target is rough, or has too many coordinates for the number of waves.
    """
    if dimension > MAX_DIMENSION:
        raise InputError(f"waves can be fitted to a term in at most {MAX_DIMENSION} coordinates; use --method refit")
    fits: list[Extension] = []
    if dimension == 1:
        counts = _WAVES_ON_A_LINE
        spacing = math.pi / 4
    else:
        counts = _WAVES
        spacing = math.pi / 2
    for count in counts:
        fits += _path(target, _frequencies(dimension, count) * spacing, order)
        if fits[-1].is_close:
            return fits[-1:]
    return sorted(fits, key=lambda fit: -fit.misfit)


def _frequencies(dimension: int, count: int) -> Floats:
    """The `count` shortest non-zero vectors of whole numbers, with only one of each opposite pair."""
    origin = (0,) * dimension
    queue = [(0, origin)]
    seen = {origin}
    found = list[tuple[int, ...]]()
    while len(found) < count:
        _, vector = heapq.heappop(queue)
        if vector > origin:
            found.append(vector)
        neighbours = {(*vector[:i], vector[i] + step, *vector[i + 1 :]) for i in range(dimension) for step in (-1, 1)}
        for near in neighbours - seen:
            seen.add(near)
            heapq.heappush(queue, (sum(entry * entry for entry in near), near))
    return np.array(found, dtype=np.float64)


def _chebyshev_points(dimension: int, exponent: int, generator: np.random.Generator) -> Floats:
    """2^exponent quasi-random points that crowd towards the cube's faces, as Chebyshev nodes do."""
    return np.cos(math.pi * quasi_random_points(dimension, exponent, generator))


def _path(target: Callable[[Floats], Floats], frequencies: Floats, order: int) -> Iterator[Extension]:
    """The fit for each penalty in turn, until one is close or the fits stop improving."""
    count, dimension = frequencies.shape
    points = _chebyshev_points(dimension, (4 * count).bit_length(), np.random.default_rng(0))
    checks = _chebyshev_points(dimension, 11, np.random.default_rng(2))
    heights = target(points)
    angles = points @ frequencies.T
    waves = np.hstack([np.cos(angles), -np.sin(angles)])
    # The polynomial is free, so it is projected out of the waves.
    basis, triangle = np.linalg.qr(monomial_values(points, order - 1))
    in_basis = basis.T @ waves
    waves -= basis @ in_basis
    # The standard deviation of what the polynomial cannot fit. The target is divided by it.
    size = float(np.std(heights - basis @ (basis.T @ heights))) or 1.0
    gram = waves.T @ waves / len(points)
    correlations = waves.T @ heights / (len(points) * size)
    # A wave's cost is its contribution to the Barron norm, per unit of amplitude.
    costs = np.abs(frequencies).sum(axis=1) ** order
    amplitudes = 1 / costs
    before = math.inf
    for penalty in with_progress("fitting waves", _PENALTIES.tolist()):
        check_deadline()
        # In the variables amplitude/stretch the penalty is a plain sum of squares. The small addition to the amplitudes
        # lets an amplitude that has shrunk to 0 grow again.
        stretch = np.tile(np.sqrt((amplitudes + 0.01 * math.sqrt(penalty) / costs) / costs), 2)
        system = gram * stretch * stretch[:, None]
        system[np.diag_indices_from(system)] += penalty
        try:
            found = stretch * linalg.cho_solve(linalg.cho_factor(system.T, overwrite_a=True), stretch * correlations)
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
        # The last term allows for the rounding of the target's own values.
        is_close = misfit <= _CLOSE * min(dimension, 2) * np.std(heights) + 1e-14 * np.abs(heights).max()
        before = misfit
        yield replace(fit, misfit=misfit, is_close=bool(is_close))
        if is_close:
            return
