"""One point to any number of digits: its phase, its root and its outputs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import combinations

import sympy as sp
from flint import arb
from sympy import Expr

from derive.model import Model, Phase, PhaseKind, Scope
from derive.rewriting import with_counts
from derive.symmetry import reduce_at, vanishes_at
from numerics.backends.lambdify import evaluate_exact
from numerics.backends.precision import bits_for, working_precision
from numerics.monitor import OutOfTime, Unsettled, listening
from numerics.proofs.conditions import condition_sides, is_proved
from numerics.proofs.krawczyk import Balls, enclose_root
from numerics.quadrature.proved import Uncertifiable
from numerics.solvers.balls import ArbEvaluator, ChordEvaluator, Evaluator, MpmathEvaluator, enclose_values
from numerics.solvers.locate import locate_root
from numerics.solvers.refinement import MAX_EXTRA_BITS, Iterate, refine
from numerics.solvers.system import System, closed_form_system, symmetries_of, system_for

Point = Mapping[str, Expr]

_GUARD_DIGITS = 5
_MOST_EXTRA_BITS = (MAX_EXTRA_BITS, 400, 110)  # by the dimension of the integrals
_MOST_INTEGRAL_DIGITS = 200
_BOUNDARY_DIGITS = (12, 50, 200, 800)
_PLAIN, _NEARLY, _MOST_EXACT = 60, 1e-7, 4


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
                    if all(is_proved(r.rel_op, *condition_sides(model, r, arguments)) for r in phase.relations):
                        return phase, boundaries
        raise Unsettled(f"the point is on a phase boundary, or within {digits} digits of one")

    def _boundary(self, model: Model, name: str, point: Point, digits: int) -> arb:
        boundary = model.boundaries[name]
        key = (boundary, digits, *(point[parameter.name] for parameter in boundary.parameters))
        if boundary.unknowns and boundary.scope is not Scope.OPTIMUM:
            raise Unsettled(f"the phase boundary {name} is only known to be one of its equations' roots")
        if digits > _MOST_INTEGRAL_DIGITS and system_for(boundary, (), False).dimension:
            raise Unsettled(f"the point is on a phase boundary, or within {_MOST_INTEGRAL_DIGITS} digits of one")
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
    if certify and system.dimension > 1:
        raise Uncertifiable("it has a two-dimensional integral")
    start, precision = locate_root(system, point, guess)
    system, start = _without_exact_values(system, point, start)
    rigorous = ArbEvaluator(system, point)
    evaluator = rigorous if certify else _checked_evaluator(system, point)
    is_zero = cache(lambda name: vanishes_at(system.model, point, system.model.outputs[name]))
    failure = "no root could be proved near the one found" if certify else "Newton's method did not converge"
    for iterate in refine(evaluator, start, precision, bits + 8, _MOST_EXTRA_BITS[min(system.dimension, 2)]):
        with working_precision(iterate.full_precision):
            box = _prove(rigorous, iterate) if certify else iterate.estimate
            if box is None:
                continue
            outputs = dict(zip(system.output_names, evaluator.outputs(box), strict=True))
        outputs |= {
            name: arb(0) for name, ball in outputs.items() if ball.is_finite() and ball.contains(0) and is_zero(name)
        }
        vague = [name for name, ball in outputs.items() if not _has_bits(ball, bits)]
        if not vague:
            return outputs | {name: evaluate_exact(v, "arb") for name, v in system.exact_outputs.items()}
        failure = f"no digits could be established for {', '.join(vague)}, which may be exactly zero or undefined"
    raise Unsettled(failure)


def _checked_evaluator(system: System, point: Sequence[Expr]) -> Evaluator:
    if not system.dimension:
        return MpmathEvaluator(system, point)
    return (ArbEvaluator if system.dimension == 1 else ChordEvaluator)(system, point, "estimate")


def _without_exact_values(system: System, point: Sequence[Expr], root: Balls) -> tuple[System, Balls]:
    """Where a root found has unknowns next to 0 or a plain fraction, see whether they are exactly that.

    A root of what is left is a root of the whole system.
    """
    model = system.model
    with working_precision(64):
        values = system.unknowns("arb")(*enclose_values(point), *root)
    setting_scales = set().union(*(unknown.scale.free_symbols for unknown in model.sought))
    suspects = {
        unknown.symbol: sp.Rational(round(_PLAIN * float(value)), _PLAIN)
        for unknown, value in zip(model.sought, values, strict=True)
        if abs(value) < 1000
        and abs(math.remainder(float(value), 1 / _PLAIN)) < _NEARLY
        and unknown.symbol not in setting_scales
    }
    inside = [
        u.symbol
        for u in model.sought
        if u.symbol in suspects and u.domain.interior.contains(suspects[u.symbol]) is sp.true
    ]
    for size in range(min(len(inside), _MOST_EXACT), 0, -1):
        for chosen in combinations(inside[:_MOST_EXACT], size):
            if reduced := reduce_at(model, point, {symbol: suspects[symbol] for symbol in chosen}):
                return System(reduced, False), [
                    c for u, c in zip(model.sought, root, strict=True) if u.symbol not in chosen
                ]
    return system, root


def _prove(evaluator: ArbEvaluator, iterate: Iterate) -> Balls | None:
    return enclose_root(
        evaluator.residuals, lambda box: evaluator.linearize(box)[:2], iterate.guess, iterate.step_precision
    )


def _has_bits(ball: arb, bits: int) -> bool:
    return bool(ball.is_finite() and (ball.is_exact() or ball.rel_accuracy_bits() >= bits))
