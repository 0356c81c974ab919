"""The outputs of a linear classifier of K Gaussian classes at given parameters, each with an estimate of its error.

The classifier is fitted by least squares or softmax with a ridge penalty, and its outputs, such as the
misclassification rate, are limits for many samples and features. They come from matrix equations that are solved in
float64. The error estimates decide how many digits of each output are printed.

The loss's solver gives *readings*: the overlaps m and q (which give the mean and the covariance of a sample's K
scores), the training loss, and the logarithms of the misclassification rates. It gives each at two resolutions, and
their gap estimates the numerical error. Each reading then becomes a *ball*, which is an interval of the Arb library
with a midpoint and a radius. The `standard` outputs are readings. The user's own output formulas are evaluated on the
balls, which carries the errors through them.
"""

from typing import NamedTuple

import numpy as np
from flint import arb
from sympy import Symbol

from derive.classes import symbols as k
from derive.classes.losses import MulticlassLoss
from derive.classes.problem import Classes
from derive.problems import symbols as s
from derive.terms.algebra import simplify
from derive.terms.balls import enclose
from derive.terms.precision import working_precision
from derive.terms.term import Term, symbol
from numerics.classes.point import ClassesAt, Readings
from numerics.classes.softmax import softmax_readings
from numerics.evaluation.numbers import Values
from numerics.support.existence import exists_on
from numerics.support.float64 import UNIT
from numerics.support.time_limit import Unsettled

_ROUNDING = 30 * UNIT
"""The relative rounding error allowed to a reading, before the solver's conditioning magnifies it."""
_LARGEST = 1e280
"""A value further than this factor from 1 is given with a power of ten."""
_BITS = 400


class Output(NamedTuple):
    """An output is (value ± error)·10^power. The power is 0 unless the output is beyond the range of float64."""

    value: float
    error: float
    power: int = 0


def class_outputs(problem: Classes, values: Values) -> dict[str, Output]:
    """Each output by its name."""
    try:
        readings = _readings(ClassesAt(problem, values))
    except np.linalg.LinAlgError:
        raise Unsettled("the overlaps are singular in float64 here") from None
    with working_precision(_BITS):
        balls = {symbol(name.name): _ball(readings, name) for name in readings.finer}
        found = {name.name: balls[symbol(name.name)] for name in problem.standard}
        balls |= {symbol(name.name): arb(value, UNIT * abs(value)) for name, value in values.items()}
        for name, own in problem.own_outputs.items():
            found[name] = _of_formula(name, own.term, balls)
        return {name: _as_output(ball) for name, ball in found.items()}


def _readings(point: ClassesAt) -> Readings:
    """The readings, by the solver that suits the loss."""
    if point.problem.loss is MulticlassLoss.SQUARE:
        from numerics.classes.least_squares import least_squares_readings

        return least_squares_readings(point)
    return softmax_readings(point)


def _ball(readings: Readings, name: Symbol) -> arb:
    """A ball round a reading, or round its exponential if it is the logarithm of a rate.

    The radius is twice the gap between the two resolutions, plus the rounding. The factor 2 is a safety margin. The
    radius is an estimate, and no proved bound.
    """
    fine = readings.fine[name]
    finer = readings.finer[name]
    is_logarithm = name not in (s.m, s.q, k.TRAINING_LOSS)
    if is_logarithm and fine == finer == -np.inf:
        return arb(0)
    size = max(1, abs(finer)) if is_logarithm else abs(finer)
    error = 2 * abs(finer - fine) + _ROUNDING * readings.magnified * size
    if not np.isfinite(error):
        return arb.nan()
    return arb(finer, error).exp() if is_logarithm else arb(finer, error)


def _of_formula(name: str, term: Term, balls: dict[Term, arb]) -> arb:
    """An entry of `[outputs]`, from balls round the readings and the parameters."""
    if not all(balls[used].is_finite() for used in term.symbols & balls.keys()):
        return arb.nan()
    if not exists_on(term, balls):
        raise Unsettled(f"{name} is not shown to exist here; look for a division by 0 or a negative root")
    return enclose(simplify(term), balls)


def _as_output(ball: arb) -> Output:
    if not ball.is_finite():
        return Output(np.nan, np.nan)
    size = ball.abs_upper()
    is_in_range = size == 0 or 1 / _LARGEST < size < _LARGEST
    power = 0 if is_in_range else int(size.log_base(10).mid().ceil().unique_fmpz())
    scaled = ball / arb(10) ** power
    value = float(scaled.mid())
    return Output(value, float(scaled.rad()) + UNIT * abs(value), power)
