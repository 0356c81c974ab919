"""The whole derivation for one estimator, with every intermediate form kept."""

from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from derive.cgmt import reduction
from derive.cgmt.closed_form import ScalarProblem, integrate_envelope, stationarity
from derive.cgmt.estimator import Estimator
from derive.cgmt.operators import ClassAverage, the
from derive.cgmt.outputs import list_outputs
from derive.cgmt.symbols import a_y, q0, xi


@dataclass(frozen=True)
class Derivation:
    """`equations` and `outputs` are in the abbreviations of `problem.definitions`."""

    estimator: Estimator
    stated: Expr
    primary: Expr
    auxiliary: Expr
    aligned: Expr
    scalar: Expr
    limit: Expr
    problem: ScalarProblem
    equations: dict[str, sp.Eq]
    outputs: dict[str, Expr]
    constrained: bool


def carry_out(estimator: Estimator) -> Derivation:
    stated = reduction.state_problem(estimator)
    primary = reduction.dualize_loss(stated, estimator.data)
    auxiliary = reduction.compare_gaussians(primary)
    aligned = reduction.choose_direction(auxiliary)
    scalar = reduction.decouple_samples(aligned)
    limit = reduction.take_limit(scalar)
    problem = integrate_envelope(limit, estimator.convex_loss)
    equations = stationarity(problem)
    constrained = _xi_is_a_multiplier(problem, equations["xi"])
    if constrained:
        # The equation of q0 only gives the multiplier its value, and the constraint fixes q0.
        equations = {"q0": equations["xi"], "rho": equations["rho"], "bias": equations["bias"]}
    outputs = list_outputs(problem, constrained)
    return Derivation(
        estimator, stated, primary, auxiliary, aligned, scalar, limit, problem, equations, outputs, constrained
    )


def _xi_is_a_multiplier(problem: ScalarProblem, constraint: sp.Eq) -> bool:
    """Whether xi multiplies a constraint that loosens as q0 grows, so that the least q0 makes it tight."""
    if constraint.has(xi) or problem.objective.xreplace({xi: 0}).has(ClassAverage):
        return False
    summand = the(ClassAverage, constraint.lhs).args[0]
    return bool(summand.xreplace({a_y: problem.definitions.get(a_y, a_y)}).diff(q0).is_negative)
