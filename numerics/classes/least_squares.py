"""The limit of ridge least squares on K classes: one scalar equation, and the rest in closed form.

A sample is its class's mean plus normal noise. The classifier regresses the labels' unit vectors on the features with a
ridge penalty, and predicts the class with the highest of its K scores. This module computes its error rates in float64,
in the limit where the samples and the features grow in proportion. `derive.classes.least_squares` writes the solution
in two numbers that stay finite as the penalty λ vanishes:

    κ = λ/V̂, the effective penalty        u = 1/(1 + σ²V), a training residual over the leave-one-out residual

Here σ is the noise level, σ²V is the step of the loss's proximal map, which takes a sample's leave-one-out scores to
its fitted ones, and V̂ = δσ²u is the curvature that the losses add to the penalty's. With δ samples per feature and a
mean over the covariance's eigenvalues Λ, there are two formulas for u:

    u = 1 - E[Λ/(Λ + κ)]/δ   (`shrinkage`),        u = λ/(δσ²κ)   (`asked_for`).

Brent's method finds the κ at which the two agree. With no penalty and too few samples the fit interpolates, and u is 0.

The *readings* are the results: the overlaps m and q (which give the mean and the covariance of the scores), the
training loss and the logarithms of the error rates. They are computed at a fine and a finer `Level`, whose gap shows
their error. Classes are *alike* if permuting them changes nothing.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp
from sympy import Symbol

from derive.calculus.matrices import IDENTITY
from derive.classes import symbols as k
from derive.classes.least_squares import R, alike_fit, closed_form, kappa, step_in_u, training_centre, u
from derive.problems import symbols as s
from numerics.classes.algebra import Known, evaluate
from numerics.classes.errors import alike_errors, fresh_readings, log_errors
from numerics.classes.fixed_point import Level
from numerics.classes.point import ClassesAt, Readings
from numerics.support.float64 import UNIT
from numerics.support.time_limit import Unsettled

_LEAST_KAPPA = 1e-150
_GREATEST_KAPPA = 1e150
_AT_THRESHOLD = 100 * UNIT
"""With no penalty, a u that is this close to 0 at κ = 0 marks the threshold of interpolation."""
_WORST_CONDITION = 1e15
"""Beyond this ratio of its eigenvalues, the covariance counts as singular."""


def least_squares_readings(point: ClassesAt) -> Readings:
    """The readings at both levels.

    At the fine level, δ and σ are deliberately shifted by a few rounding errors. The gap between the levels then shows
    how much the formulas magnify rounding.
    """
    form = closed_form(point.problem.intercept)
    read = _of_alike_classes if point.problem.are_alike else _of_any_classes
    jitter = 1 + 4 * UNIT
    moved = point.constants | {s.delta: point.constants[s.delta] * jitter}
    moved[s.sigma] /= jitter**2
    fine, _ = read(point, _with_root(point, moved, Level.FINE), Level.FINE)
    known = _with_root(point, point.constants, Level.FINER)
    finer, condition = read(point, known, Level.FINER)
    # q is divided by the `stability`, which falls to 0 at the threshold of interpolation and so magnifies rounding.
    stability = point.eigenvalues[Level.FINER].evaluate(form.stability, known)
    return Readings(fine, finer, condition + 1 / abs(stability))


def _with_root(point: ClassesAt, constants: Known, level: Level) -> Known:
    """The constants together with the solution's κ, u and V.

    The u that the spectrum gives, `shrinkage`, rises with κ. The u that the penalty asks for falls.
    """
    form = closed_form(point.problem.intercept)
    eigenvalues = point.eigenvalues[level]

    def shrinkage(at: float) -> float:
        return float(eigenvalues.evaluate(form.shrinkage, constants | {kappa: at}))

    def asked_for(at: float) -> float:
        return float(constants[k.ridge] / evaluate(form.penalty, constants | {kappa: at, u: 1.0}))

    if point.problem.ridge != 0 or shrinkage(_LEAST_KAPPA) < -_AT_THRESHOLD:
        root = _rising_root(lambda at: shrinkage(at) - asked_for(at))
        known = constants | {kappa: root, u: np.float64(asked_for(root))}
    elif shrinkage(_LEAST_KAPPA) <= _AT_THRESHOLD:
        raise Unsettled("this is the threshold of interpolation, where q grows without bound as the penalty vanishes")
    elif not eigenvalues.nodes.max() < _WORST_CONDITION * point.eigenvalues[Level.FINER].nodes.min():
        raise Unsettled("some eigenvalues are 0 or next to it, so the limit is derived only where the fit interpolates")
    else:  # ordinary least squares
        known = constants | {kappa: 0.0, u: np.float64(shrinkage(0.0))}
    return known | {s.V: evaluate(step_in_u(), known)}


def _rising_root(gap: Callable[[float], float]) -> float:
    """The root of an increasing function of κ, found in its logarithm and then polished."""
    if not gap(_LEAST_KAPPA) < 0 < gap(_GREATEST_KAPPA):
        raise Unsettled("the effective penalty is beyond float64 here")
    rough = np.exp(brentq(lambda x: gap(np.exp(x)), np.log(_LEAST_KAPPA), np.log(_GREATEST_KAPPA), xtol=0.01))
    if not gap(rough / 2) < 0 < gap(2 * rough):
        raise Unsettled("the effective penalty is lost in the rounding of float64 here")
    return float(brentq(gap, rough / 2, 2 * rough, xtol=_LEAST_KAPPA * UNIT, rtol=8 * UNIT, disp=False))


def _of_alike_classes(point: ClassesAt, known: Known, level: Level) -> tuple[dict[Symbol, float], float]:
    """The readings, and the condition number of the linear equations, which are scalar here."""
    fit = alike_fit(point.problem.intercept)
    readings = {name: point.eigenvalues[level].evaluate(formula, known) for name, formula in fit.items()}
    return readings | alike_errors(point, known | readings, level), 1.0


def _of_any_classes(point: ClassesAt, known: Known, level: Level) -> tuple[dict[Symbol, float], float]:
    """The readings, and the condition number of the linear equations."""
    form = closed_form(point.problem.intercept)
    identity = np.eye(point.count)
    shares = point.shares
    if level is Level.FINE:  # the shares are moved by their rounding too
        shares = shares * (1 + 4 * UNIT * (-1) ** np.arange(point.count))
    fit = known | {IDENTITY: identity, k.GRAM: point.gram, k.SHARES: shares[:, None]}
    fit[k.DIAGONAL_SHARES] = np.diag(shares)
    for name, formula in form.matrices.items():
        fit[name] = point.eigenvalues[level].evaluate(formula, fit)
    readings = fresh_readings(point, fit, level)
    readings[k.TRAINING_LOSS] = evaluate(form.training_loss, fit)
    if fit[u] == 0:  # the fit interpolates
        readings[k.TRAINING_ERROR] = -np.inf
    elif point.problem.needs(k.TRAINING_ERROR):
        centres = evaluate(training_centre(), fit | {k.LABEL: identity})
        readings[k.TRAINING_ERROR] = logsumexp(log_errors(point, centres, fit[k.q], level), b=point.shares)
    # R = I - m is the inverse of the linear equations' matrix, and so has the same condition number.
    return readings, float(np.linalg.cond(fit[R]))
