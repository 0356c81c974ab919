"""The outputs of an SVM's model, as formulas in the unknowns of its fixed-point equations.

A support vector machine is fitted to two Gaussian classes, with the labels y = ±1, and the numbers of samples and
features grow in proportion. Its limit is then a scalar min-max problem (`ScalarProblem`), and the outputs are what
`solve` reports at that problem's solution.

The geometry is the weights' norm q0, their cosine rho with the class mean, the geometric `margin` 1/q0, and the
intercept, both as `bias` and as eta = bias/deviation. The deviation, sigma·q0, is that of a test sample's margin
y·score, which is normal in each class y. The error rates are the probabilities that a test sample's margin is negative:
Φ(-rho·mu/sigma - y·eta) in class y, where mu is the norm of the class mean and sigma is the noise. A soft-margin SVM
also reports its optimal cost, its share of support vectors, and the unknown xi, which is the deviation over the scale
of the loss's Moreau envelope. `ClassAverage` is the mean over the label y. The label +1 has the probability pi1.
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
