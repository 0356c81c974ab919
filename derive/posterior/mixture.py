"""The formulas of the Bayes-optimal classifier for two labelled Gaussian classes, x = y·w0/√p + σ·Λ^½·z.

They give the least test error that any classifier can reach from the training samples, against which an estimator can
be compared. The label y is 1 with the probability pi1 and otherwise -1, z is a standard normal vector of p entries, σ
is the noise level, Λ is the diagonal covariance, and δ is the samples per feature.

The mean of y·x over the samples is a sufficient statistic for w0. Times √p, it is each entry of w0, a "true weight",
plus normal noise. The best rule is the sign of an intercept plus the score x·w/√p, with weights w from the posterior
means of w0. The Bayes model uses these formulas for the limit of large p, and the simulation uses them on a finite
sample.
"""

import sympy as sp
from sympy import Expr

from derive.formulas.special import Phi
from derive.problems import symbols as s


def seen_noise() -> Expr:
    """The variance of the noise through which a true weight is seen, at a feature with the eigenvalue Λ."""
    return s.sigma**2 * s.Lambda / s.delta


def precision() -> Expr:
    """The best weight of a feature is this times the posterior mean of its true weight."""
    return 1 / (s.sigma**2 * s.Lambda)


def score_moments() -> tuple[Expr, Expr]:
    """Over the features, these two average to the mean and the variance of a fresh sample's score times its label."""
    return s.w * s.w0, s.sigma**2 * s.Lambda * s.w**2


def class_errors(mean: Expr, variance: Expr) -> dict[str, Expr]:
    """The errors, overall and in each class, of a rule with the best intercept whose y·score has these moments."""
    intercept = sp.log(s.pi1 / (1 - s.pi1)) / 2
    of_class0 = Phi(-(mean - intercept) / sp.sqrt(variance))
    of_class1 = Phi(-(mean + intercept) / sp.sqrt(variance))
    return {"error": (1 - s.pi1) * of_class0 + s.pi1 * of_class1, "error0": of_class0, "error1": of_class1}
