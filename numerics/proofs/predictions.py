"""The guesses that `tubes` tests: the polynomials x̂ and Y, and the radii R and b. A bad guess can only make it fail.

They follow from an approximate root at the cell's middle, so a certificate need not store them. Each step

    x̂ ← x̂ - Y₀·F(x̂),   with the inverse Y₀ of ∂F/∂x at the middle,

makes one more degree of the root's Taylor polynomial right. For x² = 1 + t/2 the steps give 1, then 1 + t/4, and then
1 + t/4 - t²/32. The constants below are heuristics, but the cells of stored certificates were sized for them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from flint import arb_mat

from numerics.proofs.krawczyk import Balls
from numerics.proofs.taylor_models import Floats, TaylorModel, basis_of, constant_matrix

_ZOOM = 2.0**-6
"""The steps are taken on a cube of this size, on which a model of a low order is still finite."""
_MOST_CONTRACTION = 0.35
"""About the largest eigenvalue of M with which a test passes."""


class Start(NamedTuple):
    """The approximate root at t = 0 as a column, Y₀, and the largest R that is worth a test."""

    centre: Floats
    inverse: Floats
    radius: Balls


def start_from(centre: Balls, inverse: arb_mat, radius: Balls) -> Start:
    size = len(centre)
    column = np.reshape(list(map(float, centre)), (size, 1))
    return Start(column, np.reshape(list(map(float, inverse.entries())), (size, size)), radius)


def root(residuals: Callable[[TaylorModel, float], TaylorModel], start: Start, axes: int, order: int) -> TaylorModel:
    """x̂, as a column. It has half the order, since further terms add as much to the models' errors as they take from F.

    `residuals` gives F along a curve, with θ(zoom·t) for the parameters.
    """
    x = constant_matrix(basis_of((1,) * axes, 0), start.centre)
    for degree in range(1, order // 2 + 1 if start.centre.size else 0):
        x = x.at_order(degree)
        step = start.inverse @ residuals(x, _ZOOM).coefficients
        step[: x.basis.starts[degree]] = 0  # the lower degrees are right already
        x = TaylorModel(x.basis, x.coefficients - step)
    return TaylorModel(x.basis, x.coefficients / _ZOOM ** x.basis.degrees[:, None, None])


def inverse(jacobian: TaylorModel, start: Start, axes: int) -> TaylorModel:
    """Y, a cubic in t, by Newton's method for the inverse of a matrix. Each step doubles the degrees that are right."""
    basis = basis_of((1,) * axes, 3)
    on_the_curve = TaylorModel(basis, jacobian.coefficients[jacobian.basis.places_of(basis)])
    identity = constant_matrix(basis, np.eye(len(start.centre)))
    y = constant_matrix(basis, start.inverse)
    for _ in range(2):
        y += (identity - y @ on_the_curve) @ y
    return y


def _alike(radii: Floats, start: Start) -> Floats:
    """For each unknown, the largest of all the radii, with each measured against the size of its own unknown."""
    scales = 1 + abs(start.centre)
    return np.asarray(scales * (radii / scales).max())


def first_radii(residuals: TaylorModel, start: Start) -> Floats:
    """R, as a column. M grows in proportion to R, so the test has its best chance with R about twice e."""
    steps: Floats = abs(start.inverse) @ residuals.bound()
    return 2 * steps + 0.15 * _alike(steps, start)


def fixed_point(e: Floats, m: Floats) -> Floats:
    """b: a little more than the solution of b = e + M·b, if M is a contraction."""
    b = e
    for _ in range(30):
        b = 1.02 * (e + m @ b)
    return b


def _contraction(m: Floats) -> float:
    return float(abs(np.linalg.eigvals(m)).max()) if np.isfinite(m).all() else np.inf


def next_radii(b: Floats, m: Floats) -> Floats:
    """A wider R after a test has failed; or inf, if M has no room to grow."""
    return b * (1.3 if _contraction(m) < _MOST_CONTRACTION else np.inf)


def tolerated_radii(radii: Floats, m: Floats, start: Start) -> Floats:
    """The largest R with which a similar test might pass, after one has failed with this M."""
    room = 1.6 * _MOST_CONTRACTION / max(_contraction(m), 0.01)
    return _alike(radii, start) * min(max(room, 0.25), 4)
