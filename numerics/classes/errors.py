"""The misclassification rates of a linear classifier of K Gaussian classes, once its limiting equations are solved.

The classifier gives a sample K scores, and picks the class with the top one. As the numbers of samples and features
grow in proportion, the scores of a fresh sample of class k become normal, with the mean m·e_k + intercept and the
covariance σ²q. Here σ is the noise level, and e_k is a unit vector. The K×K matrices m and q, the *overlaps*, are the
inner products of the fitted weights with the class means and with themselves (in the covariance of the features), and
come from the solver. The sample is missed if another class, a rival, has a higher score than its own. Rates are given
as logarithms, since they may be far below the range of float64.

Where the classes are *alike*, so that permuting them changes nothing, m and q act as scalars on the vectors that sum to
0. The error then depends only on K and the *lead* m/(σ√q), which is the own score's mean advantage in standard
deviations. The training error has the same form, with a larger lead (see `alike_leads`). For a standard normal G,

    error = (K - 1)·E Φ(G)^(K - 2)·Φ(G - lead).

For other classes, each error is the complement of a normal orthant probability, taken by quadrature. Callers ask for it
at two resolutions (`Level`), and the gap between the fine and the finer result estimates the numerical error.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import log_ndtr, logsumexp
from sympy import Expr, Symbol

from derive.classes import symbols as k
from derive.classes.equations import alike_error, alike_leads
from derive.problems import symbols as s
from numerics.classes.algebra import evaluate
from numerics.classes.fixed_point import Level
from numerics.classes.orthants import log_class_errors
from numerics.classes.point import ClassesAt
from numerics.evaluation.numbers import with_error
from numerics.support.float64 import Floats

_LEAD = Symbol("lead", real=True)
_FAR_LEAD = 30
"""Beyond this lead, two rivals win together less than 1e-27 times as often as one does."""

# The degrees of the orthant's rule, by the level and then by the dimension of its integral.
_DEGREES = {Level.FINE: (1, 40, 24, 13), Level.FINER: (1, 48, 30, 16)}


def alike_errors(point: ClassesAt, known: Mapping[Expr, Any], level: Level) -> dict[Symbol, float]:
    """For alike classes, the logarithms of the error and, if it is needed, of the training error."""
    wanted = [k.ERROR, k.TRAINING_ERROR] if point.problem.needs(k.TRAINING_ERROR) else [k.ERROR]
    return {name: _log_alike_error(point.count, evaluate(alike_leads()[name], known), level) for name in wanted}


def _log_alike_error(classes: int, lead: float, level: Level) -> float:
    """The logarithm of the error rate at a lead.

    At the fine level the quadrature's estimated error is added to the rate, so that the gap to the finer level includes
    it.
    """
    if lead > _FAR_LEAD:
        return float(np.log(classes - 1) + log_ndtr(-lead / np.sqrt(2)))
    value, error = with_error(alike_error(_LEAD), {k.count: classes, _LEAD: lead}, {})
    return float(np.log(value + error if level is Level.FINE else value))


def log_errors(point: ClassesAt, centres: Floats, q: Floats, level: Level) -> Floats:
    """The logarithm of each class's error, where column k of `centres` is the mean of the scores in class k."""
    degree = _DEGREES[level][(point.count - 1) // 2]
    return log_class_errors(centres, point.constants[s.sigma] ** 2 * q, degree)


def fresh_readings(point: ClassesAt, fit: Mapping[Expr, Floats], level: Level) -> dict[Symbol, float]:
    """The standard outputs: the logarithms of the errors on fresh samples, and the sizes of the overlaps.

    `fit` has the matrices m and q and the intercept, with a row for each class.
    """
    errors = log_errors(point, fit[k.m] + fit[k.BIAS], fit[k.q], level)
    readings = {k.class_error(label): error for label, error in enumerate(errors)}
    readings[k.ERROR] = logsumexp(errors, b=point.shares)
    readings[s.m] = centred_trace(fit[k.m])
    readings[s.q] = centred_trace(fit[k.q])
    return readings


def centred_trace(overlap: Floats) -> float:
    """The mean eigenvalue of an overlap on the vectors that sum to 0."""
    return float(np.trace(overlap) - overlap.sum() / len(overlap)) / (len(overlap) - 1)
