"""The outputs of K classes at one point, each with an estimate of its own error."""

from typing import NamedTuple

import numpy as np
from flint import arb
from sympy import Symbol

from derive.classes import symbols as k
from derive.classes.losses import ClassLoss
from derive.classes.problem import Classes
from derive.problems import symbols as s
from derive.terms.algebra import simplify
from derive.terms.balls import enclose
from derive.terms.precision import working_precision
from derive.terms.term import Term, symbol
from numerics.classes.least_squares import least_squares_readings
from numerics.classes.point import ClassesAt, Readings
from numerics.classes.softmax import alike_softmax_readings, softmax_readings
from numerics.evaluation.numbers import Values
from numerics.support.existence import exists_on
from numerics.support.float64 import UNDERFLOW, UNIT
from numerics.support.time_limit import Unsettled

_ROUNDING = 30 * UNIT
_LEAST_LOGARITHM = np.log(UNDERFLOW) + 30
_BITS = 120


class Output(NamedTuple):
    """A value and its error, both of which are to be multiplied by ten to the `power`. That is 0 unless it is tiny."""

    value: float
    error: float
    power: int = 0


def class_outputs(problem: Classes, values: Values) -> dict[str, Output]:
    """Each output by its name."""
    try:
        readings = _readings(ClassesAt(problem, values))
    except np.linalg.LinAlgError:
        raise Unsettled("the overlaps are singular in float64 here") from None
    found = {name: _with_error(readings, name) for name in readings.finer}
    outputs = {name.name: found[name] for name in problem.standard}
    with working_precision(_BITS):
        balls = {symbol(name.name): arb(x.value, x.error) * arb(10) ** x.power for name, x in found.items()}
        balls |= {symbol(name.name): arb(value, UNIT * abs(value)) for name, value in values.items()}
        for name, own in problem.own_outputs.items():
            outputs[name] = _of_formula(name, own.term, balls)
    return outputs


def _readings(point: ClassesAt) -> Readings:
    if point.problem.loss is ClassLoss.SQUARE:
        return least_squares_readings(point)
    if point.problem.are_alike:
        return alike_softmax_readings(point)
    return softmax_readings(point)


def _with_error(readings: Readings, name: Symbol) -> Output:
    """The error of a reading is twice the gap between its two resolutions, and its rounding."""
    fine = readings.fine[name]
    finer = readings.finer[name]
    rounding = _ROUNDING * readings.magnified
    if name in (s.m, s.q, k.TRAINING_LOSS):
        return Output(finer, 2 * abs(finer - fine) + rounding * abs(finer) + readings.floors.get(name, 0))
    if fine == finer == -np.inf:
        return Output(0, 0)
    return _from_logarithm(finer, np.expm1(2 * abs(finer - fine) + rounding * max(1, -finer)))


def _from_logarithm(logarithm: float, relative_error: float) -> Output:
    is_tiny = -np.inf < logarithm < _LEAST_LOGARITHM
    power = int(logarithm / np.log(10)) if is_tiny else 0
    value = np.exp(logarithm - power * np.log(10))
    return Output(value, value * relative_error, power)


def _of_formula(name: str, term: Term, balls: dict[Term, arb]) -> Output:
    """An entry of `[outputs]`, from balls round the readings and the parameters."""
    ball = enclose(simplify(term), balls)
    if not ball.is_finite() or not exists_on(term, balls):
        raise Unsettled(f"{name} may not exist here; look for a division by 0 or a negative root")
    size = ball.abs_upper()
    is_in_range = size == 0 or UNDERFLOW**0.9 < size < UNDERFLOW**-0.9
    power = 0 if is_in_range else int(float(size.log_base(10)))
    ball /= arb(10) ** power
    return Output(float(ball.mid()), float(ball.rad()) + UNIT * abs(float(ball.mid())), power)
