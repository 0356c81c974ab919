"""One point to any number of digits: its phase, its root and its outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from flint import arb
from sympy import Expr

from derive.model import Model, Phase, PhaseKind, Scope, with_counts
from numerics.backends.lambdify import evaluate_exact
from numerics.backends.precision import bits_for, working_precision
from numerics.monitor import OutOfTime, Unsettled, listening
from numerics.proofs.conditions import is_proved, sides_of
from numerics.proofs.krawczyk import Balls, enclose_root
from numerics.solvers.balls import ArbEvaluator, ArbStepper, MpmathEvaluator, as_column, enclose_values, home_root
from numerics.solvers.continuation import search
from numerics.solvers.newton import COLD_ITERATIONS, newton
from numerics.solvers.refinement import Iterate, refine
from numerics.solvers.system import System, closed_form_system, symmetries_of, system_for

Point = Mapping[str, Expr]

_GUARD_DIGITS = 5
_SEARCH_PRECISIONS = (160, 640, 2560)
_BOUNDARY_DIGITS = (12, 50, 200, 800)
_STRIDES = 3000


@dataclass(frozen=True)
class Answer:
    """`values` is None where there is no solution. An undefined output is nan."""

    phase: Phase | None
    values: dict[str, arb] | None
    boundaries: dict[str, arb]


@dataclass(frozen=True)
class PointSolver:
    """Raises `Unsettled` where it has no answer. It remembers the boundaries that it has enclosed."""

    _boundaries: dict[tuple[object, ...], arb] = field(default_factory=dict)

    def solve(
        self, model: Model, point: Point, digits: int, certify: bool, guess: Mapping[str, float] | None = None
    ) -> Answer:
        phase, boundaries = self.prove_phase(model, point) if model.phases else (None, {})
        if phase is not None and phase.kind is PhaseKind.NO_SOLUTION:
            return Answer(phase, None, boundaries)
        if phase is not None and phase.kind is PhaseKind.CLOSED_FORM:
            system = closed_form_system(model, phase, False)
        else:
            holding = (s for s in symmetries_of(model) if point[s.parameter.name] == s.value)
            system = system_for(with_counts(model, point) if model.is_discrete else model, tuple(holding), False)
        values = [point[parameter.name] for parameter in model.parameters]
        outputs = _solve_system(system, values, bits_for(digits + _GUARD_DIGITS), certify, guess)
        return Answer(phase, {name: outputs[name] for name in model.outputs}, boundaries)

    def prove_phase(self, model: Model, point: Point) -> tuple[Phase, dict[str, arb]]:
        values = [point[parameter.name] for parameter in model.parameters]
        for digits in _BOUNDARY_DIGITS:
            boundaries = {name: self._boundary(model, name, point, digits) for name in model.boundaries}
            with working_precision(2 * bits_for(digits)):
                arguments = (*enclose_values(values), *boundaries.values())
                for phase in model.phases:
                    sides = system_for(sides_of(model, phase), (), False).outputs("arb")(*arguments)
                    if is_proved(phase.condition.rel_op, *sides):
                        return phase, boundaries
        raise Unsettled(f"the point is on a phase boundary, or within {digits} digits of one")

    def _boundary(self, model: Model, name: str, point: Point, digits: int) -> arb:
        boundary = model.boundaries[name]
        key = (boundary, digits, *(point[parameter.name] for parameter in boundary.parameters))
        if boundary.unknowns and boundary.scope is not Scope.OPTIMUM:
            raise Unsettled(f"the phase boundary {name} is only known to be one of its equations' roots")
        if key not in self._boundaries:
            try:
                with listening(None):
                    values = self.solve(boundary, point, digits, certify=True).values
            except OutOfTime:
                raise
            except Unsettled as error:
                raise Unsettled(f"the phase boundary {name} could not be placed: {error}") from error
            if values is None:
                raise Unsettled(f"the phase boundary {name} does not exist here")
            self._boundaries[key] = values[name]
        return self._boundaries[key]


def _solve_system(
    system: System, point: Sequence[Expr], bits: int, certify: bool, guess: Mapping[str, float] | None
) -> dict[str, arb]:
    start, precision = _locate_root(system, point, guess)
    rigorous = ArbEvaluator(system, point)
    evaluator = rigorous if certify else MpmathEvaluator(system, point)
    failure = "no root could be proved near the one found" if certify else "Newton's method did not converge"
    for iterate in refine(evaluator, start, precision, bits + 8):
        with working_precision(iterate.full_precision):
            box = _prove(rigorous, iterate) if certify else iterate.estimate
            if box is None:
                continue
            outputs = dict(zip(system.output_names, evaluator.outputs(box), strict=True))
        vague = [name for name, ball in outputs.items() if not _has_bits(ball, bits)]
        if not vague:
            return outputs | {name: evaluate_exact(v, "arb") for name, v in system.exact_outputs.items()}
        failure = f"no digits could be established for {', '.join(vague)}, which may be exactly zero or undefined"
    raise Unsettled(failure)


def _prove(evaluator: ArbEvaluator, iterate: Iterate) -> Balls | None:
    return enclose_root(
        evaluator.residuals, lambda box: evaluator.linearize(box)[:2], iterate.guess, iterate.step_precision
    )


def _has_bits(ball: arb, bits: int) -> bool:
    return bool(ball.is_finite() and (ball.is_exact() or ball.rel_accuracy_bits() >= bits))


def _locate_root(system: System, point: Sequence[Expr], guess: Mapping[str, float] | None) -> tuple[Balls, int]:
    """Coordinates close to the root, and a precision at which Newton's steps there are more than noise."""
    if not system.size:
        return [], _SEARCH_PRECISIONS[0]
    stepper = ArbStepper(system)
    for precision in _SEARCH_PRECISIONS:
        with working_precision(precision), np.errstate(all="ignore"):
            balls = enclose_values(point)
            parameters = list(as_column(balls))
            if guess is not None:
                start = as_column([arb(guess[unknown.name]) for unknown in system.model.unknowns])
                coordinates, steps = newton(stepper, parameters, start, COLD_ITERATIONS)
                if steps[0]:
                    return [ball.mid() for ball in coordinates[:, 0]], precision
            anchor = list(as_column(system.anchor("arb")(*balls)))
            origin = as_column(list(map(arb, home_root(system.model))))
            coordinates, found = search(stepper, parameters, anchor, system.last, origin, _STRIDES)
            if found[0]:
                return [ball.mid() for ball in coordinates[:, 0]], precision
    raise Unsettled("no root was found")
