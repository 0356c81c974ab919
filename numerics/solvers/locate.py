"""Finds a rough root of a model's equations F(x, θ) = 0 at one point θ of the parameters.

A model's outputs, such as an estimator's limiting error, are formulas in that root. Newton's method can give the root
any number of digits, but only from a close start, and this module finds that start. It tries these methods in turn:

1. Newton's method from the caller's guess, if there is one.
2. The search of `continuation.py`, which can follow the root from easy parameters to θ.
3. Newton's method from random starts, if the equations may have several roots.
4. A scan for changes of sign, if there is only one equation.

A root counts only if the model's `requirements` are positive there. For a min-max problem, for example, those are the
second-order conditions, so a stationary point of the wrong kind is passed over and the search goes on.

The search works in *coordinates* that map each unknown's domain onto the real line, such as log q for q > 0, so no step
can leave a domain. It computes with *balls* (Arb's intervals) at rising precisions. If the equations contain integrals,
which are slow on balls, it uses float64. `system.dimension` is the depth to which those integrals nest, and a `Stepper`
takes Newton's steps in one of the two arithmetics.

Some models also have `drifts`: their equations in a form such as x - g(x), which is positive where an unknown is too
large. Moving against the drifts leads to the root from far away.
"""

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

# The bits with which to go on: after a search in float64, and where float64 may not be enough.
_AFTER_FLOATS = 80
_BEYOND_FLOATS = 128

NO_FIT = (
    "no root was found; the fit may not exist or be unique here, or may be degenerate (zero weights, or exact recovery)"
)
_NOT_OPTIMA = "only stationary points that are not optima were found; give a [start] near the optimum"
_UNDEFINED = "no root was found at which every part of the model exists; look for a division by 0 or a negative root"


def locate_root(system: System, point: Sequence[Expr], guess: Mapping[str, float] | None) -> tuple[Balls, int]:
    """Coordinates close to the root, and a precision at which Newton's steps there are more than noise.

    Raises `Unsettled`, with the likeliest reason, if no root is found.
    """
    if system.model.route.is_guess_close and guess is not None:  # the model says that its guess needs no search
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
    # The last resort follows the drifts, and does not test any requirements.
    is_estimator = system.model.drifts and not system.model.requirements
    if system.dimension and is_estimator:
        near = _beyond_floats(system, point)
        if near:
            return near, _BEYOND_FLOATS
    raise Unsettled(refusal or _why_no_root(system.model))


def _why_no_root(model: Model) -> str:
    """The message for a search that failed.

    A model with an `experiment` was derived from an estimator, whose fit may not exist. Other equations that may have
    several roots (`LOCAL_ROOT`) can be helped by a start, unless only a root next to a guess was wanted.
    """
    if model.experiment is not None and model.drifts:
        return NO_FIT
    if model.scope is Scope.LOCAL_ROOT and model.route.exists:
        return "no root was found; a [start] may help"
    return "no root was found"


def _beyond_floats(system: System, point: Sequence[Expr]) -> Balls | None:
    """A root by fixed-point iteration that starts in float64 and goes on in balls, or None.

    This serves near a threshold, where the residuals sink into the rounding of float64 before the root is reached. A
    step is x ← x - (J + shift·I)⁻¹·drifts, for the drifts' Jacobian J, and the shift falls as the drifts flatten. The
    balls take over once it is below `noisy_shift`.
    """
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
    """The steppers to search with in turn, each with its precision. Integrals on balls are too slow to search with."""
    if system.dimension:
        from numerics.solvers.float_steps import FloatStepper

        yield FloatStepper(system_for(system.model, Precision.FIXED)), _AFTER_FLOATS
    else:
        yield from ((ArbStepper(system), precision) for precision in TOLERANCES.search_bits)


def _column(stepper: Stepper, values: Sequence[Any]) -> Numbers:
    """The values as a batch of one point, in the stepper's own numbers: balls or floats."""
    if isinstance(stepper, ArbStepper):
        return as_column(list(map(arb, values)))
    return np.array(list(map(float, values))).reshape(-1, 1)


def _roots(stepper: Stepper, point: Sequence[Expr], guess: Mapping[str, float] | None) -> Iterator[Numbers]:
    """The roots that each method finds, cheapest first. A method runs only if the caller asks for another root."""
    system = stepper.system
    model = system.model
    balls = enclose_values(point)
    parameters = list(_column(stepper, balls))

    def finished(coordinates: Numbers) -> Numbers:
        """With integrals, one more step in float64 is far cheaper than the step on balls that it saves."""
        if system.dimension:
            coordinates, _ = newton(stepper, parameters, coordinates, 1)
        return coordinates

    def from_start(start: Sequence[Any], iterations: int) -> Iterator[Numbers]:
        coordinates, (steps,) = newton(stepper, parameters, _column(stepper, start), iterations)
        if steps:
            yield finished(coordinates)

    if guess is not None:
        yield from from_start([guess[unknown.name] for unknown in model.sought], TOLERANCES.cold_iterations)
    if not model.route.exists:  # only a root next to the guess is wanted
        return

    easy = list(_column(stepper, system.continuation_start(Backend.ESTIMATE)(*balls)))
    cold_start = system.start(Backend.ESTIMATE)(*balls) if model.start else home_root(model)
    origin = _column(stepper, cold_start)
    strides = TOLERANCES.strides_on_balls
    if model.drifts or system.dimension:
        strides = TOLERANCES.strides_after_relaxation
    coordinates, (is_found,) = search(stepper, parameters, easy, origin, strides)
    if is_found:
        yield finished(coordinates)

    if model.scope is Scope.LOCAL_ROOT:  # there may be several roots
        for start in np.random.default_rng(0).normal(0, 2, (TOLERANCES.scattered_starts, system.size)).tolist():
            yield from from_start(start, 2 * TOLERANCES.cold_iterations)
    if system.size == 1 and system.dimension < 2:
        for change in sign_changes(partial(_lone_residual, stepper, parameters), arb(origin[0, 0]).mid()):
            yield from from_start([change], TOLERANCES.corrections)


def _lone_residual(stepper: Stepper, parameters: Sequence[Numbers], coordinate: arb) -> arb:
    """The residual of a system that has only one equation."""
    if isinstance(stepper, ArbStepper):
        (residual,) = stepper.system.residuals(Backend.ESTIMATE)(*(values[0] for values in parameters), coordinate)
        return arb(residual)
    (residuals,) = stepper.system.residuals(Backend.NUMPY)(*parameters, np.array([float(coordinate)]))
    return arb(float(residuals[0]))


@lru_cache(maxsize=256)
def home_root(model: Model) -> tuple[float, ...]:
    """The start for a search with no guess: the root at the model's most ordinary parameters, or the domain's middle.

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
