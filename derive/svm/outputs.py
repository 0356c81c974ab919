"""What users read off the fixed point: geometry, cost and error rates."""

import sympy as sp
from sympy import Expr

from derive.calculus.gaussian import gaussian_expectation
from derive.calculus.piecewise import PiecewiseFunction, split_into_pieces
from derive.problems.data import MISTAKE
from derive.problems.notation import ClassAverage
from derive.problems.symbols import bias, eta, pi1, q0, rho, t, xi, y
from derive.svm.closed_form import ScalarProblem

LABELS = {"error0": sp.S.NegativeOne, "error1": sp.S.One}


def error_rates(problem: ScalarProblem) -> dict[str, Expr]:
    """A fresh sample's margin has the law at which the envelope is evaluated."""
    mistakes = gaussian_expectation(split_into_pieces(MISTAKE, t), problem.mean, problem.deviation)
    rate = problem.in_new_variables(mistakes)
    return {**{name: rate.xreplace({y: label}) for name, label in LABELS.items()}, "error": ClassAverage(rate, pi1)}


def support_share(problem: ScalarProblem) -> Expr:
    """The share of samples whose dual variable, the envelope's slope, is not zero."""
    envelope = problem.envelope
    active = tuple(sp.Integer(piece.has(envelope.variable)) for piece in envelope.pieces)
    indicator = PiecewiseFunction(envelope.variable, envelope.breakpoints, active)
    return ClassAverage(problem.expectation(indicator), pi1)


def list_outputs(problem: ScalarProblem) -> dict[str, Expr]:
    """A constrained problem's cost is its penalty and its xi is a multiplier, so it reports neither."""
    geometry = {"q0": q0, "rho": rho, "eta": eta, "xi": xi, "margin": 1 / q0, "bias": bias}
    if problem.is_constrained:
        del geometry["xi"]
        return geometry | error_rates(problem)
    training = {"objective": problem.objective, "support_fraction": support_share(problem)}
    return geometry | training | error_rates(problem)
