"""Evaluators for a Bayes model: the least possible error, and the error that approximate message passing reaches.

In a Bayes model the true weights are drawn from a known prior, and each response from a known law given its linear
predictor. The posterior mean then has the least error of any estimator, which makes it a benchmark. That error is
computed in the limit of many samples and features, at δ samples per feature.

The model's fixed-point equation is q̂ = δ·J(q̂). Here q̂ is the precision (inverse noise variance) with which the data
reveal each weight, and J is a response's Fisher information about its linear predictor at that precision. The equation
can have several roots, which are where the curve δ(q̂) = q̂/J(q̂) meets the given δ. They are the stationary points of
a scalar function, the free energy, and the root at which that is least gives the Bayes error. Message passing, an
efficient iterative algorithm, stops at the root of least q̂. The phase is "hard" where those two differ, and otherwise
"easy". An error jumps where the chosen root changes.

The model's `Landscape` has the formulas of the curve, and `numerics.posterior.roots` finds and compares the roots in
float64. These classes present that as an `Evaluator`, the interface through which every command solves a model, and
whose `lacks` lists what it cannot do. They import that module only when it is used, to keep start-up short.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from flint import arb
from sympy import Expr, Symbol

from derive.model import Phase, Scope, Variable
from numerics.evaluators.abilities import Ability
from numerics.evaluators.evaluator import FloatOutputs, Jump, Request
from numerics.evaluators.float_digits import supported_digits
from numerics.evaluators.pointwise import Outputs, Pointwise, as_estimate, as_floats, attempted, checked_values
from numerics.results.boundaries import BoundaryRow
from numerics.results.outcomes import from_balls
from numerics.results.solution import Solution
from numerics.support.arguments import DEFAULT_DIGITS, Point
from numerics.support.float64 import UNDERFLOW
from numerics.support.time_limit import OutOfTime, Unsettled

if TYPE_CHECKING:
    from derive.posterior.landscape import Landscape
    from numerics.posterior.roots import Roots

_ONLY_THE_ROOT = "the roots are proved, but that no other is better, or is reached first, rests on a scan in float64"


class CurveOfRoots(Pointwise):
    """A scan of the curve finds the best root, and the one that message passing reaches."""

    kind = "Bayes errors whose posterior means have no closed form"
    may_jump = True
    points_in_a_run = 32

    @property
    def landscape(self) -> "Landscape":
        from derive.posterior.landscape import Landscape

        assert isinstance(self.model.method, Landscape)
        return self.model.method

    def outputs_at(self, values: dict[Symbol, float]) -> tuple[Phase | None, Outputs]:
        from numerics.posterior.roots import Roots

        roots = Roots(self.landscape, values)
        return self._phase_of(roots), roots.evaluate(self.landscape.outputs(roots.choice))

    def _phase_of(self, roots: "Roots") -> Phase:
        return self.model.phases[int(roots.choice.is_hard)]

    def estimates(self, points: Sequence[tuple[float, ...]]) -> list[FloatOutputs | None]:
        """The estimates in one batch, or one at a time if a point fails."""
        return attempted(partial(self._together, points)) or super().estimates(points)

    def _together(self, points: Sequence[tuple[float, ...]]) -> list[FloatOutputs | None]:
        from numerics.posterior.roots import Roots, outputs_together

        with np.errstate(all="ignore"):
            roots = [Roots(self.landscape, checked_values(self.model, point)) for point in points]
            found = zip(roots, outputs_together(roots), strict=True)
        return [as_estimate(self.model, self._phase_of(own), outputs) for own, outputs in found]

    def jumps_along(self, name: str, points: Sequence[Point], output: str) -> list[Jump]:
        from numerics.evaluators.bayes_thresholds import jumps_along

        return jumps_along(self.model, name, points, output)

    def thresholds_along(self, free: Variable, others: Point, places: Sequence[Expr], request: Request) -> BoundaryRow:
        from numerics.evaluators.bayes_thresholds import thresholds_along

        if request.certify:
            raise Unsettled(self.refusal(Ability.PROOF))
        return thresholds_along(self.model, free, others, places, request.digits)


class ExplicitCurveOfRoots(CurveOfRoots):
    """For a model whose means are all Gaussian integrals.

    Ball (interval) arithmetic refines its roots to any digits. With `certify` it proves them, and the choice among
    them. If only the roots are proved, the solution is marked as a `LOCAL_ROOT`, and its message says why.
    """

    kind = "Bayes errors with explicit integrals"
    lacks = CurveOfRoots.lacks - {Ability.DIGITS, Ability.PROOF}

    def phase_at(self, point: Point, request: Request) -> Phase | None:
        if request.certify and isinstance(proved := self._proved(point, request), Solution):
            return next(phase for phase in self.model.phases if phase.name == proved.phase)
        return super().phase_at(point, request)

    def _proved(self, point: Point, request: Request) -> Solution | str:
        """The solution with the choice of its roots proved, or else the reason that it is not."""
        from numerics.evaluators.bayes_proofs import proved_solution

        return proved_solution(self.model, tuple(point.items()), request.most_digits)

    def thresholds_along(self, free: Variable, others: Point, places: Sequence[Expr], request: Request) -> BoundaryRow:
        from numerics.evaluators.bayes_proofs import proved_thresholds

        if not request.certify:
            return super().thresholds_along(free, others, places, request)
        return proved_thresholds(self.model, free, others, places, request.most_digits)

    def solve(self, point: Point, request: Request) -> Solution:
        if request.certify:
            proved = self._proved(point, request)
            if isinstance(proved, Solution):
                return proved
            message = f"{_ONLY_THE_ROOT}, because {proved}"
            return replace(self._on_balls(point, request), scope=Scope.LOCAL_ROOT, message=message)
        in_float64 = min(supported_digits(self.model, self.estimate(point)).values())
        if request.most_digits <= in_float64:
            return super().solve(point, request)
        try:
            return self._on_balls(point, request)
        except OutOfTime:
            raise
        except Unsettled:
            if request.digits is not None:
                raise
        return super().solve(point, request)  # no digits were asked for, so those of float64 will do

    def _on_balls(self, point: Point, request: Request) -> Solution:
        """The chosen roots refined on balls, and checked to be those that the scan in float64 found."""
        from derive.posterior.landscape import at_roots
        from numerics.posterior.roots import Roots

        estimate = self.estimate(point)
        with np.errstate(all="ignore"):
            roots = Roots(self.landscape, checked_values(self.model, as_floats(self.model, point)))
            chosen = at_roots(self.landscape, roots.choice)
            guess = roots.guess
        digits = max(request.most_digits, DEFAULT_DIGITS)
        balls = request.solver.solve(chosen, point, digits, request.certify, guess, needed=request.needed).values or {}
        for name, value, error in zip(self.model.outputs, *estimate.without_powers(), strict=True):
            # This only has to tell one root from another, so the tolerance is a loose heuristic: 1000 times the
            # estimated error of float64, and no less than 1e-9 of the value.
            if name in balls and abs(balls[name] - float(value)) > arb(1e3 * error + 1e-9 * abs(value) + UNDERFLOW):
                raise Unsettled("the root that was refined is not the one that the scan chose")
        return from_balls(estimate.phase, self.model, point, request.most_digits, balls, {}, request.certify)
