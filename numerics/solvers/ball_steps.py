"""Newton steps for one point of the parameters, at any precision.

The equations F(x) = 0 are those of an estimator's high-dimensional limit, compiled as a `System`, and a step is J⁻¹F
for their Jacobian J. These steps are used where float64 cannot find the root, or has fewer digits than the user wants.

Every value is a *ball*: Arb's interval, midpoint ± radius. So a step's radius shows how much of it is only rounding,
and hence whether more precision is needed. `ArbStepper` serves the search for a root, and the two evaluators serve
`refine`, which then gains the digits. *Coordinates* are the unknowns, mapped to range over the whole real line. The
`weights` are a factor for each coordinate, which puts their steps on one scale on which 1 is a large step.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
from flint import arb, arb_mat
from sympy import Expr

from derive.model import Scope
from numerics.evaluation.programs import Backend
from numerics.proofs.krawczyk import Balls, approximate_inverse
from numerics.solvers.coordinates import Precision
from numerics.solvers.newton import Numbers
from numerics.solvers.system import System, system_for
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.exact import enclose_values
from numerics.support.float64 import UNIT

_WORST_CONDITION = 1e8
"""Below this condition number, a float64 Jacobian still gains about 8 digits in each step."""
_LEAST_CONTRACTION = 1e-9
"""A float64 Jacobian is trusted to this at best. If only `jacobian_slack` holds, the guard digits cover the rest."""
_MOST_NOISE = 0.01
"""A step is rejected if its rounding error is above this share of its size."""


class NewtonSystem(NamedTuple):
    """The residuals F and their Jacobian J at some coordinates. A step's size is its length times the `weights`."""

    residuals: Balls
    jacobian: arb_mat
    weights: Balls
    contraction: float = 1.0
    """The share of a small step that may be left as the error after it."""

    @classmethod
    def of(cls, residuals: Balls, slopes: Balls) -> "NewtonSystem":
        """The system whose `slopes` are the Jacobian by rows and then the weights, as a program gives them."""
        size = len(residuals)
        jacobian = arb_mat(size, size, list(slopes[: size * size]))
        return cls(residuals, jacobian, weights=slopes[size * size :])

    def newton_step(self) -> list[arb]:
        """The step J⁻¹F, with the part of it that is only rounding as its radius."""
        if not self.residuals:
            return []
        column = arb_mat(len(self.residuals), 1, list(self.residuals))
        return list((approximate_inverse(self.jacobian) * column).entries())

    def weighted(self, lengths: Balls) -> list[arb]:
        return [length * weight.mid() for length, weight in zip(lengths, self.weights, strict=True)]


def _linearize_in_arb(
    system: System, parameters: Balls, coordinates: Balls, backend: Backend = Backend.ARB
) -> NewtonSystem:
    results = system.linearization(backend)(*parameters, *coordinates)
    return NewtonSystem.of(results[: system.size], results[system.size :])


@dataclass(frozen=True)
class ArbEvaluator:
    """A system's residuals and Jacobian at the working precision. `point` has the parameters' exact values."""

    system: System
    point: Sequence[Expr]
    backend: Backend = Backend.ARB

    guard_bits: ClassVar[int] = 32
    """Spare bits that are added to each precision, as a margin of safety."""

    def residuals(self, coordinates: Balls) -> Balls:
        return self.system.residuals(self.backend)(*enclose_values(self.point), *coordinates)

    def linearize(self, coordinates: Balls) -> NewtonSystem:
        return _linearize_in_arb(self.system, enclose_values(self.point), coordinates, self.backend)


class ChordEvaluator(ArbEvaluator):
    """An evaluator that takes the Jacobian in float64, unless that is ill conditioned.

    It serves nested integrals, whose Jacobian on balls would take most of the time. Each step then gains about as many
    bits as float64 has for the root, so the last need not be confirmed by one more.
    """

    guard_bits = 10  # the cost of a double integral grows with the square of the bits

    def closer(self, coordinates: Balls) -> Balls:
        """The coordinates after a step with the accurate rules of float64, which saves one on balls."""
        found = self._in_float64(coordinates)
        if found is None:
            return coordinates
        return [(ball - step).mid() for ball, step in zip(coordinates, found.newton_step(), strict=True)]

    def linearize(self, coordinates: Balls) -> NewtonSystem:
        found = self._in_float64(coordinates)
        if found is None:
            return super().linearize(coordinates)
        return found._replace(residuals=self.residuals(coordinates))

    def _in_float64(self, coordinates: Balls) -> NewtonSystem | None:
        """The system in float64, or None unless it is well conditioned."""
        parameters = np.array([float(ball) for ball in enclose_values(self.point)])
        here = np.array([float(ball) for ball in coordinates])
        program = system_for(self.system.model, Precision.FIXED).linearization(Backend.NUMPY, bounded=True)
        with np.errstate(all="ignore"):
            results = np.array(program(*parameters, *here, *(UNIT * np.abs(parameters))), dtype=float)
        size = self.system.size
        residuals, errors, entries, weights = np.split(results, [size, 2 * size, 2 * size + size * size])
        jacobian = entries.reshape(size, size)
        if not (_is_well_conditioned(jacobian) and np.isfinite(residuals).all()):
            return None
        # What rounding does to the root shows how much cancels in the equations, and so in their Jacobian.
        noise = float((np.abs(np.linalg.inv(jacobian)) @ errors * weights).max())
        contraction = min(1.0, max(TOLERANCES.curvature * noise, _LEAST_CONTRACTION))
        # Equations that are not known to have one root may bend or jump on any scale.
        if math.isnan(noise) or self.system.model.scope is not Scope.OPTIMUM:
            contraction = 1.0
        slopes = [arb(float(x)) for x in (*entries, *weights)]
        return NewtonSystem.of([arb(float(x)) for x in residuals], slopes)._replace(contraction=contraction)


def _is_well_conditioned(jacobian: Numbers) -> bool:
    if not np.isfinite(jacobian).all():
        return False
    row_sizes = np.abs(jacobian).max(axis=1)[:, None]
    return bool(np.linalg.cond(jacobian / row_sizes) < _WORST_CONDITION)


@dataclass(frozen=True)
class ArbStepper:
    """The `Stepper` of Newton's method on balls, for a batch that has a single point."""

    system: System

    def __call__(
        self, parameters: Sequence[Numbers], coordinates: Numbers, shift: Numbers | None = None
    ) -> tuple[Numbers, Numbers]:
        """The step, and its entries' weighted sizes: nan if it is too noisy.

        A `shift` is added to the diagonal of J.
        """
        here = [ball.mid() for ball in coordinates[:, 0]]
        linearized = _linearize_in_arb(self.system, [values[0] for values in parameters], here, Backend.ESTIMATE)
        if shift is not None:
            for index, residual in enumerate(linearized.weighted(linearized.residuals)):
                # The shift damps the step, as in `relaxation.py`. A row with a large residual is damped more.
                linearized.jacobian[index, index] += float(shift[0]) * (1 + abs(residual))
        step = linearized.newton_step()
        weighted = linearized.weighted(step)
        sizes = [abs(float(ball)) for ball in weighted]
        is_above_noise = all(ball.rad() < _MOST_NOISE * max(*sizes, TOLERANCES.close) for ball in weighted)
        if not is_above_noise:
            sizes = [math.nan] * len(sizes)
        return as_column([ball.mid() for ball in step]), np.array(sizes)[:, None]


def as_column(balls: Balls) -> Numbers:
    """The balls as a batch of one point: an array with a single column."""
    return np.array(list(balls), dtype=object).reshape(-1, 1)
