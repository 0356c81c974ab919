"""Coordinates close to one point's root, from which its digits can be refined."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from flint import arb
from sympy import Expr

from derive.coordinates import ordinary_value
from derive.model import Model, Scope
from derive.terms.precision import working_precision
from numerics.backends.lambdify import enclose_values
from numerics.monitor import Unsettled
from numerics.proofs.krawczyk import Balls
from numerics.solvers.balls import ArbStepper, as_column
from numerics.solvers.continuation import search
from numerics.solvers.newton import COLD_ITERATIONS, Numbers, Stepper, newton
from numerics.solvers.relaxation import STRIDE, follow_drifts
from numerics.solvers.system import System, system_for

_PRECISIONS = (160, 640, 2560)
_AFTER_FLOATS, _BEYOND_FLOATS = 80, 128
_STRIDES, _DRIFTING_STRIDES = 3000, 100
_SCATTERED_STARTS = 24
NO_FIT = (
    "no root was found; the fit may not exist or be unique here, or may be degenerate (zero weights, or exact recovery)"
)
_NOT_OPTIMA = "only stationary points that are not optima were found; give a [start] near the optimum"
_UNDEFINED = "no root was found at which every part of the model exists; look for a division by 0 or a negative root"
_NOISY_SHIFT = 1e-7


def locate_root(system: System, point: Sequence[Expr], guess: Mapping[str, float] | None) -> tuple[Balls, int]:
    """The coordinates, and a precision at which Newton's steps there are more than noise."""
    refusal = ""
    for stepper, precision in _arithmetics(system):
        with working_precision(precision), np.errstate(all="ignore"):
            for root in _roots(stepper, point, guess):
                balls = [arb(value).mid() for value in root[:, 0]]
                *required, undefined = system.requirements("estimate")(*enclose_values(point), *balls)
                if all(value > 0 for value in required) and not undefined > 0:
                    return balls, precision
                refusal = _UNDEFINED if undefined > 0 else _NOT_OPTIMA
    if (
        system.dimension
        and system.model.drifts
        and not system.model.requirements
        and (near := _beyond_floats(system, point))
    ):
        return near, _BEYOND_FLOATS
    if refusal:
        raise Unsettled(refusal)
    if system.model.experiment is not None and not system.model.experiment.polar:
        raise Unsettled(NO_FIT)
    raise Unsettled(
        "no root was found"
        + "; a [start] may help" * (system.model.scope is Scope.LOCAL_ROOT and system.model.route.exists)
    )


def _beyond_floats(system: System, point: Sequence[Expr]) -> Balls | None:
    """Near a threshold the drifts sink into float64's noise, and are followed on from there on balls."""
    stepper, _ = next(_arithmetics(system))
    with working_precision(_BEYOND_FLOATS), np.errstate(all="ignore"):
        balls = enclose_values(point)
        parameters = list(_column(stepper, balls))
        origin = _column(stepper, home_root(system.model))
        stalled, is_flat = follow_drifts(stepper, parameters, origin, STRIDE, last_shift=_NOISY_SHIFT)
        if not is_flat[0]:
            return None
        start = as_column(list(map(arb, stalled[:, 0])))
        root, arrived = follow_drifts(ArbStepper(system), list(as_column(balls)), start, STRIDE, _NOISY_SHIFT)
    return [ball.mid() for ball in root[:, 0]] if arrived[0] else None


def _arithmetics(system: System) -> Iterator[tuple[Stepper, int]]:
    """Integrals on balls are too slow to search with."""
    if system.dimension:
        from numerics.solvers.floats import FloatStepper

        yield FloatStepper(system_for(system.model, (), True)), _AFTER_FLOATS
    else:
        yield from ((ArbStepper(system), precision) for precision in _PRECISIONS)


def _column(stepper: Stepper, values: Sequence[Any]) -> Numbers:
    """In the stepper's own numbers."""
    if isinstance(stepper, ArbStepper):
        return as_column(list(map(arb, values)))
    return np.array(list(map(float, values))).reshape(-1, 1)


def _roots(stepper: Stepper, point: Sequence[Expr], guess: Mapping[str, float] | None) -> Iterator[Numbers]:
    """From the guess, by the search that `continuation` makes, and then from scattered starts."""
    system, balls = stepper.system, enclose_values(point)
    parameters = list(_column(stepper, balls))

    def from_start(start: Sequence[Any], iterations: int) -> Iterator[Numbers]:
        coordinates, steps = newton(stepper, parameters, _column(stepper, start), iterations)
        if steps[0]:
            yield newton(stepper, parameters, coordinates, 1)[0] if system.dimension else coordinates

    if guess is not None:
        yield from from_start([guess[unknown.name] for unknown in system.model.sought], COLD_ITERATIONS)
    if not system.model.route.exists:
        return
    anchor = list(_column(stepper, system.anchor("estimate")(*balls)))
    origin = _column(stepper, system.start("estimate")(*balls) if system.model.start else home_root(system.model))
    strides = _DRIFTING_STRIDES if system.model.drifts or system.dimension else _STRIDES
    coordinates, found = search(stepper, parameters, anchor, origin, strides)
    if found[0]:
        yield newton(stepper, parameters, coordinates, 1)[0] if system.dimension else coordinates
    if system.model.scope is Scope.LOCAL_ROOT:
        for start in np.random.default_rng(0).normal(0, 2, (_SCATTERED_STARTS, system.size)).tolist():
            yield from from_start(start, 2 * COLD_ITERATIONS)


@lru_cache(maxsize=256)
def home_root(model: Model) -> tuple[float, ...]:
    """Where a cold start begins: the root at the model's most ordinary point, or the middle of the domain.

    Drifts lead to the root from anywhere, so a model that has them needs no more than the middle.
    """
    middle = (0.0,) * len(model.sought)
    if model.drifts:
        return middle
    stepper, _ = next(_arithmetics(system_for(model, (), False)))
    with working_precision(128), np.errstate(all="ignore"):
        ordinary = enclose_values([ordinary_value(parameter) for parameter in model.parameters])
        root, steps = newton(stepper, list(_column(stepper, ordinary)), _column(stepper, middle), 2 * COLD_ITERATIONS)
    return tuple(map(float, root[:, 0])) if steps[0] else middle
