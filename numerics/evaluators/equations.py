"""Evaluators for a model that is one system of scalar equations, as most estimators are.

A model is an estimator's high-dimensional limit: fixed-point equations that contain Gaussian means, and outputs such as
the test error that are formulas in their root. Its phases are the regions of the parameters in which the fit behaves in
one way, such as exact recovery. An evaluator gives the commands the phase and the outputs, at a point or on a grid, and
lists the abilities that it `lacks`, so that a command can refuse with a reason. The two here differ in how costly the
means are:

- `ScalarEquations`: closed forms, or single or double integrals. These have any number of digits, and proofs.
- `EquationsInFloat64`: sums over counts, or triple integrals. These take balls only for a proof or for more digits.

A ball is a midpoint with a radius that bounds its error, as in the Arb library. A proof shows by such balls that the
printed digits are right. The `margins` are quantities such as δ - δ*, which are 0 on a phase boundary.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

import numpy as np

from derive.model import Model, Phase, PhaseKind
from numerics.evaluators.abilities import Ability
from numerics.evaluators.evaluator import Evaluator, FloatOutputs, Request
from numerics.evaluators.float_digits import solution_from
from numerics.quadrature.uncertifiable import Uncertifiable
from numerics.results.outcomes import from_balls
from numerics.results.solution import Solution
from numerics.solvers.batch import UNKNOWN_PHASE, Answers, Batch
from numerics.solvers.float_solver import phases_and_gaps
from numerics.solvers.grid import Rounded, batch_of
from numerics.solvers.locate import NO_FIT
from numerics.solvers.point import BEYOND_BALLS, Unplaced, is_beyond_balls
from numerics.solvers.trail import solve_on_the_trail
from numerics.support.arguments import DEFAULT_DIGITS, Point
from numerics.support.float64 import FLOAT_DIGITS, UNIT, Floats
from numerics.support.time_limit import Unsettled
from numerics.support.values import read_values


class ScalarEquations(Evaluator):
    """Newton's method finds the root, and ball arithmetic gives its digits."""

    kind = "equations with single or double integrals, or none: most estimators, typed equations and bounds"

    def phase_at(self, point: Point, request: Request) -> Phase | None:
        if not self.model.phases:
            return None
        return request.solver.phase_at(self.model, point, request.certify)

    def solve(self, point: Point, request: Request) -> Solution:
        return self._on_balls(point, request, request.certify)

    def _on_balls(self, point: Point, request: Request, by_proof: bool) -> Solution:
        # An mpf prints 15 digits whatever was asked for, so those are always right.
        digits = max(request.most_digits, DEFAULT_DIGITS)
        answer = request.solver.solve(self.model, point, digits, by_proof, request.guess, needed=request.needed)
        balls = answer.values or {}
        return from_balls(
            answer.phase, self.model, point, request.most_digits, balls, answer.boundaries, request.certify
        )

    def estimate(self, point: Point) -> FloatOutputs:
        answer = Request().solver.solve(self.model, point, DEFAULT_DIGITS + 1, certify=False, needed=frozenset())
        balls = answer.values or {}
        values = np.array([float(balls.get(name, np.nan)) for name in self.model.outputs])
        errors = np.where(np.isfinite(values), 2 * UNIT * np.abs(values), 0)
        errors[[name not in balls for name in self.model.outputs]] = np.nan
        return FloatOutputs(answer.phase, values, errors, np.zeros(len(values)))

    def grid(
        self, parameters: Sequence[Rounded], shape: tuple[int, ...], digits: int
    ) -> Iterator[tuple[slice, Answers]]:
        return solve_on_the_trail(self.model, parameters, shape, digits)

    def margins(self, batch: Batch) -> list[Floats]:
        if not self.model.phases:
            return []
        _, gaps = phases_and_gaps(self.model, batch)
        return list(gaps.values())


class EquationsInFloat64(ScalarEquations):
    """The means are so costly on balls that float64 computes the root and its error, wherever its digits will do."""

    kind = "equations with sums over counts, or triple integrals"
    lacks = frozenset({Ability.SERIES, Ability.EXPORT})
    has_slowly = frozenset({Ability.DIGITS, Ability.PROOF, Ability.CLAIMS})
    is_costly = True

    @property
    def why(self) -> str:
        return BEYOND_BALLS

    def _rounded(self, point: Point) -> list[Rounded]:
        return [read_values(parameter, point[parameter.name]).rounded for parameter in self.model.parameters]

    def phase_at(self, point: Point, request: Request) -> Phase | None:
        if not self.model.phases:
            return None
        if not any(map(is_beyond_balls, self.model.boundaries.values())):
            # The boundaries are cheaper than the model, so balls can still decide the phase.
            bare = _phases_alone(self.model)
            phase = request.solver.phase_at(bare, point, request.certify)
            return self.model.phases[bare.phases.index(phase)]
        if request.certify:
            return super().phase_at(point, request)
        (position,), _ = phases_and_gaps(self.model, batch_of(self._rounded(point), (1,)))
        if position == UNKNOWN_PHASE:
            raise Unplaced(f"{self.why}, and float64 does not place the point beside its phase boundaries")
        return self.model.phases[int(position)]

    def solve(self, point: Point, request: Request) -> Solution:
        if request.certify:
            return super().solve(point, request)
        if request.digits is not None and request.digits > FLOAT_DIGITS and request.needed != frozenset():
            # On balls these means have only proved errors. If there are none, float64 says how many digits it has.
            with suppress(Uncertifiable):
                return self._on_balls(point, request, by_proof=True)
        return solution_from(self.estimate(point), self.model, point, request, self.why, most=FLOAT_DIGITS)

    def estimate(self, point: Point) -> FloatOutputs:
        ((_, answers),) = self.grid(self._rounded(point), (), FLOAT_DIGITS)
        if answers.phases[0] == UNKNOWN_PHASE:
            raise Unsettled(NO_FIT)
        phase = self.model.phases[answers.phases[0]] if self.model.phases else None
        return FloatOutputs(phase, answers.values[:, 0], answers.errors[:, 0], np.zeros(len(answers.values)))


@lru_cache(maxsize=64)
def _phases_alone(model: Model) -> Model:
    """A model with only the phases and their boundaries (thresholds such as δ*), for finding a point's phase."""
    phases = tuple(
        replace(phase, outputs={}, means={}, typed={}) if phase.kind is PhaseKind.CLOSED_FORM else phase
        for phase in model.phases
    )
    return Model(model.name, model.title, model.parameters, (), {}, {}, phases, model.boundaries, scope=model.scope)
