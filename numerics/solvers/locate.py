"""Coordinates close to one point's root, from which its digits can be refined."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from flint import arb
from sympy import Expr

from derive.model import Model, Scope
from derive.model.coordinates import ordinary_value
from derive.terms.precision import working_precision
from numerics.evaluation.programs import Backend
from numerics.proofs.krawczyk import Balls
from numerics.solvers.ball_steps import ArbStepper, as_column
from numerics.solvers.bracketing import sign_changes
from numerics.solvers.continuation import search
from numerics.solvers.coordinates import Precision
from numerics.solvers.newton import Numbers, Stepper, newton
from numerics.solvers.relaxation import iterate_to_fixed_point
from numerics.solvers.system import System, system_for
from numerics.solvers.tolerances import TOLERANCES
from numerics.support.exact import enclose_values
from numerics.support.time_limit import Unsettled

_AFTER_FLOATS, _BEYOND_FLOATS = 80, 128
NO_FIT = (
    "no root was found; the fit may not exist or be unique here, or may be degenerate (zero weights, or exact recovery)"
)
_NOT_OPTIMA = "only stationary points that are not optima were found; give a [start] near the optimum"
_UNDEFINED = "no root was found at which every part of the model exists; look for a division by 0 or a negative root"


def locate_root(system: System, point: Sequence[Expr], guess: Mapping[str, float] | None) -> tuple[Balls, int]:
    """The coordinates, and a precision at which Newton's steps there are more than noise."""
    if system.model.route.is_guess_close and guess is not None:
        return [arb(guess[unknown.name]) for unknown in system.model.sought], _BEYOND_FLOATS
    refusal = ""
    for stepper, precision in _arithmetics(system):
        with working_precision(precision), np.errstate(all="ignore"):
            for root in _roots(stepper, point, guess):
                balls = [arb(value).mid() for value in root[:, 0]]
                *required, undefined = system.requirements(Backend.ESTIMATE)(*enclose_values(point), *balls)
                if all(value > 0 for value in required) and not undefined > 0:
                    return balls, precision
                refusal = _UNDEFINED if undefined > 0 else _NOT_OPTIMA
    is_estimator = system.model.drifts and not system.model.requirements
    if system.dimension and is_estimator and (near := _beyond_floats(system, point)):
        return near, _BEYOND_FLOATS
    if refusal:
        raise Unsettled(refusal)
    if system.model.experiment is not None and system.model.drifts:
        raise Unsettled(NO_FIT)
    if system.model.scope is Scope.LOCAL_ROOT and system.model.route.exists:
        raise Unsettled("no root was found; a [start] may help")
    raise Unsettled("no root was found")


def _beyond_floats(system: System, point: Sequence[Expr]) -> Balls | None:
    """Near a threshold the fixed-point residuals sink into float64's noise, and are followed on from there on balls."""
    stepper, _ = next(_arithmetics(system))
    with working_precision(_BEYOND_FLOATS), np.errstate(all="ignore"):
        balls = enclose_values(point)
        parameters = list(_column(stepper, balls))
        origin = _column(stepper, home_root(system.model))
        stalled, is_flat = iterate_to_fixed_point(
            stepper, parameters, origin, TOLERANCES.relaxation_step, last_shift=TOLERANCES.noisy_shift
        )
        if not is_flat[0]:
            return None
        start = as_column(list(map(arb, stalled[:, 0])))
        root, arrived = iterate_to_fixed_point(
            ArbStepper(system), list(as_column(balls)), start, TOLERANCES.relaxation_step, TOLERANCES.noisy_shift
        )
    return [ball.mid() for ball in root[:, 0]] if arrived[0] else None


def _arithmetics(system: System) -> Iterator[tuple[Stepper, int]]:
    """Integrals on balls are too slow to search with."""
    if system.dimension:
        from numerics.solvers.float_steps import FloatStepper

        yield FloatStepper(system_for(system.model, Precision.FIXED)), _AFTER_FLOATS
    else:
        yield from ((ArbStepper(system), precision) for precision in TOLERANCES.search_bits)


def _column(stepper: Stepper, values: Sequence[Any]) -> Numbers:
    """In the stepper's own numbers."""
    if isinstance(stepper, ArbStepper):
        return as_column(list(map(arb, values)))
    return np.array(list(map(float, values))).reshape(-1, 1)


def _roots(stepper: Stepper, point: Sequence[Expr], guess: Mapping[str, float] | None) -> Iterator[Numbers]:
    """From the guess, by the search that `continuation` makes, from scattered starts, and last by signs."""
    system, balls = stepper.system, enclose_values(point)
    parameters = list(_column(stepper, balls))

    def from_start(start: Sequence[Any], iterations: int) -> Iterator[Numbers]:
        coordinates, steps = newton(stepper, parameters, _column(stepper, start), iterations)
        if steps[0]:
            yield newton(stepper, parameters, coordinates, 1)[0] if system.dimension else coordinates

    if guess is not None:
        yield from from_start([guess[unknown.name] for unknown in system.model.sought], TOLERANCES.cold_iterations)
    if not system.model.route.exists:
        return
    easy = list(_column(stepper, system.continuation_start(Backend.ESTIMATE)(*balls)))
    origin = _column(stepper, system.start(Backend.ESTIMATE)(*balls) if system.model.start else home_root(system.model))
    strides = (
        TOLERANCES.strides_after_relaxation if system.model.drifts or system.dimension else TOLERANCES.strides_on_balls
    )
    coordinates, found = search(stepper, parameters, easy, origin, strides)
    if found[0]:
        yield newton(stepper, parameters, coordinates, 1)[0] if system.dimension else coordinates
    if system.model.scope is Scope.LOCAL_ROOT:
        for start in np.random.default_rng(0).normal(0, 2, (TOLERANCES.scattered_starts, system.size)).tolist():
            yield from from_start(start, 2 * TOLERANCES.cold_iterations)
    if system.size == 1 and system.dimension < 2:
        for change in sign_changes(partial(_lone_residual, stepper, parameters), arb(origin[0, 0]).mid()):
            yield from from_start([change], TOLERANCES.corrections)


def _lone_residual(stepper: Stepper, parameters: Sequence[Numbers], coordinate: arb) -> arb:
    if isinstance(stepper, ArbStepper):
        return arb(stepper.system.residuals(Backend.ESTIMATE)(*(values[0] for values in parameters), coordinate)[0])
    return arb(float(stepper.system.residuals(Backend.NUMPY)(*parameters, np.array([float(coordinate)]))[0][0]))


@lru_cache(maxsize=256)
def home_root(model: Model) -> tuple[float, ...]:
    """Where a cold start begins: the root at the model's most ordinary point, or the middle of the domain.

    Fixed-point residuals lead to the root from anywhere, so a model that has them needs no more than the middle.
    """
    middle = (0.0,) * len(model.sought)
    if model.drifts:
        return middle
    stepper, _ = next(_arithmetics(system_for(model, Precision.ANY)))
    with working_precision(128), np.errstate(all="ignore"):
        ordinary = enclose_values([ordinary_value(parameter) for parameter in model.parameters])
        root, steps = newton(
            stepper, list(_column(stepper, ordinary)), _column(stepper, middle), 2 * TOLERANCES.cold_iterations
        )
    return tuple(map(float, root[:, 0])) if steps[0] else middle
