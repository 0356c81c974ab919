"""The outputs that `solve` reports for an SVM, as formulas in the unknowns of its fixed-point equations.

The SVM minimises a ridge penalty on its weights w, with the hinge loss max(0, 1 - t) of each sample, or with the
constraint t ≥ 1 (the hard margin). Here t = y·score, for two Gaussian classes with the labels y = ±1. As the samples
and features grow in proportion, the limit solves a scalar min-max problem (`ScalarProblem`). The outputs have the names
of Kammoun and Alouini's paper, so that they can be set beside its theorems:

- q0 is the norm of w, rho is its cosine with the class mean, and `margin` is the geometric margin 1/q0.
- `bias` is the intercept, and eta = bias/(sigma·q0), where sigma is the deviation of the features' noise.
- The test error in class y is P(t < 0) = Φ(-rho·mu/sigma - y·eta), where mu is the norm of the class mean.
- A soft margin also has its optimal cost, its share of support vectors, and the paper's dual variable xi. That is
  sigma·q0 divided by the step of the hinge's prox.

`ClassAverage` is the mean over the label y, which is +1 with the probability pi1.
"""

import sympy as sp
from sympy import Expr

from derive.calculus.gaussian import gaussian_expectation
from derive.calculus.piecewise import PiecewiseFunction, split_into_pieces
from derive.problems.data import MISTAKE
from derive.problems.notation import ClassAverage
from derive.problems.symbols import bias, eta, pi1, q0, rho, t, xi, y
from derive.svm.closed_form import ScalarProblem

LABELS = {"error0": sp.S.NegativeOne, "error1": sp.S.One}
"""The name of each class's error rate, with that class's label."""


def error_rates(problem: ScalarProblem) -> dict[str, Expr]:
    """The probability that a test sample is misclassified, in each class and overall."""
    mistakes = gaussian_expectation(split_into_pieces(MISTAKE, t), problem.mean, problem.deviation)
    rate = problem.in_new_variables(mistakes)
    rates = {name: rate.xreplace({y: label}) for name, label in LABELS.items()}
    rates["error"] = ClassAverage(rate, pi1)
    return rates


def support_share(problem: ScalarProblem) -> Expr:
    """The share of support vectors: samples whose dual variable, the slope of the loss's envelope, is not zero."""
    envelope = problem.envelope
    active = tuple(sp.S.One if piece.has(envelope.variable) else sp.S.Zero for piece in envelope.pieces)
    indicator = PiecewiseFunction(envelope.variable, envelope.breakpoints, active)
    return ClassAverage(problem.expectation(indicator), pi1)


def list_outputs(problem: ScalarProblem) -> dict[str, Expr]:
    """All the outputs. A hard margin's cost is just its penalty and its xi is a multiplier, so it reports neither."""
    geometry = {"q0": q0, "rho": rho, "eta": eta, "xi": xi, "margin": 1 / q0, "bias": bias}
    if problem.is_constrained:
        del geometry["xi"]
        return geometry | error_rates(problem)
    training = {"objective": problem.objective, "support_fraction": support_share(problem)}
    return geometry | training | error_rates(problem)
