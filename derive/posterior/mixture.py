"""The best rule for two labelled Gaussian classes, in the limit or on a finite sample.

The mean of y·x is all that the samples tell, and it shows each true weight through normal noise.
"""

import sympy as sp
from sympy import Expr

from derive.formulas.special import Phi
from derive.problems import symbols as s

SEEN_NOISE = s.sigma**2 * s.Lambda / s.delta
"""The variance of that noise, at a feature with the eigenvalue Λ."""

PRECISION = 1 / (s.sigma**2 * s.Lambda)
"""The best weight of a feature is this times the posterior mean of its true weight."""

BEST_INTERCEPT = sp.log(s.pi1 / (1 - s.pi1)) / 2

SCORE_MEAN = s.w * s.w0
SCORE_VARIANCE = s.sigma**2 * s.Lambda * s.w**2
"""Over the features, these two average to the mean and the variance of a fresh sample's score times its label."""


def class_errors(mean: Expr, variance: Expr) -> dict[str, Expr]:
    """The errors of a rule with the best intercept, over all samples and in each class."""
    of_class0 = Phi(-(mean - BEST_INTERCEPT) / sp.sqrt(variance))
    of_class1 = Phi(-(mean + BEST_INTERCEPT) / sp.sqrt(variance))
    return {"error": (1 - s.pi1) * of_class0 + s.pi1 * of_class1, "error0": of_class0, "error1": of_class1}
