"""One point's equations at any precision, with each value as a ball."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from flint import arb, arb_mat
from sympy import Expr

from numerics.evaluation.programs import Backend
from numerics.proofs.krawczyk import Balls, approximate_inverse
from numerics.solvers.coordinates import Precision
from numerics.solvers.newton import Numbers
from numerics.solvers.system import System, system_for
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.exact import enclose_values


class Linearized(NamedTuple):
    residuals: Balls
    jacobian: arb_mat
    weights: Balls

    @classmethod
    def of(cls, residuals: Balls, slopes: Balls) -> "Linearized":
        size = len(residuals)
        return cls(residuals, arb_mat(size, size, list(slopes[: size * size])), slopes[size * size :])

    def newton_step(self) -> list[arb]:
        """The step, with the part of it that is only rounding as its radius."""
        if not self.residuals:
            return []
        column = arb_mat(len(self.residuals), 1, list(self.residuals))
        return list((approximate_inverse(self.jacobian) * column).entries())

    def weighted(self, lengths: Balls) -> list[arb]:
        return [length * weight.mid() for length, weight in zip(lengths, self.weights, strict=True)]


def _linearize_in_arb(
    system: System, parameters: Balls, coordinates: Balls, backend: Backend = Backend.ARB
) -> Linearized:
    results = system.linearization(backend)(*parameters, *coordinates)
    return Linearized.of(results[: system.size], results[system.size :])


@dataclass(frozen=True)
class ArbEvaluator:
    system: System
    point: Sequence[Expr]
    backend: Backend = Backend.ARB

    def residuals(self, coordinates: Balls) -> Balls:
        return self.system.residuals(self.backend)(*enclose_values(self.point), *coordinates)

    def linearize(self, coordinates: Balls) -> Linearized:
        return _linearize_in_arb(self.system, enclose_values(self.point), coordinates, self.backend)


class ChordEvaluator(ArbEvaluator):
    """For nested integrals, whose Jacobian on balls would take most of the time. Floats do unless ill conditioned."""

    def linearize(self, coordinates: Balls) -> Linearized:
        arguments = (np.float64(float(ball)) for ball in (*enclose_values(self.point), *coordinates))
        with np.errstate(all="ignore"):
            results = system_for(self.system.model, Precision.FIXED).linearization(Backend.NUMPY)(*arguments)
        size = self.system.size
        jacobian = np.reshape(results[size : size + size * size], (size, size))
        if size and not (
            np.isfinite(jacobian).all() and np.linalg.cond(jacobian / np.abs(jacobian).max(axis=1)[:, None]) < 1e8
        ):
            return super().linearize(coordinates)
        return Linearized.of(self.residuals(coordinates), [arb(float(x)) for x in results[size:]])


@dataclass(frozen=True)
class ArbStepper:
    """Newton steps for `continuation.search`, on a batch of one point."""

    system: System

    def __call__(
        self, parameters: Sequence[Numbers], coordinates: Numbers, shift: Numbers | None = None
    ) -> tuple[Numbers, Numbers]:
        here = [ball.mid() for ball in coordinates[:, 0]]
        linearized = _linearize_in_arb(self.system, [values[0] for values in parameters], here, Backend.ESTIMATE)
        if shift is not None:
            for index, residual in enumerate(linearized.weighted(linearized.residuals)):
                linearized.jacobian[index, index] += float(shift[0]) * (1 + abs(residual))
        step = linearized.newton_step()
        weighted = linearized.weighted(step)
        sizes = [abs(float(ball)) for ball in weighted]
        if not all(ball.rad() < 0.01 * max(*sizes, TOLERANCES.close) for ball in weighted):
            sizes = [math.nan] * len(sizes)
        return as_column([ball.mid() for ball in step]), np.array(sizes)[:, None]


def as_column(balls: Balls) -> Numbers:
    return np.array(list(balls), dtype=object).reshape(-1, 1)
