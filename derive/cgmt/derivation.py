"""The derivation in the SVM paper's polar variables, with every intermediate form kept."""

from dataclasses import dataclass

import sympy as sp
from sympy import Expr

from derive.cgmt.closed_form import ScalarProblem, integrate_envelope, stationarity
from derive.cgmt.operators import ClassAverage, the
from derive.cgmt.outputs import list_outputs
from derive.cgmt.reduction import Reduction, reduce_to_scalars
from derive.cgmt.setting import Setting
from derive.cgmt.symbols import a_y, q0, xi


@dataclass(frozen=True)
class Derivation:
    """`equations` and `outputs` are in the abbreviations of `problem.definitions`."""

    setting: Setting
    reduction: Reduction
    problem: ScalarProblem
    equations: dict[str, sp.Eq]
    outputs: dict[str, Expr]
    constrained: bool


def carry_out(setting: Setting) -> Derivation:
    reduction = reduce_to_scalars(setting, polar=True)
    problem = integrate_envelope(reduction.limit, setting.convex_loss)
    equations = stationarity(problem)
    constrained = _xi_is_a_multiplier(problem, equations["xi"])
    if constrained:
        # The equation of q0 only gives the multiplier its value, and the constraint fixes q0.
        equations = {"q0": equations["xi"], "rho": equations["rho"], "bias": equations["bias"]}
    outputs = list_outputs(problem, constrained)
    return Derivation(setting, reduction, problem, equations, outputs, constrained)


def _xi_is_a_multiplier(problem: ScalarProblem, constraint: sp.Eq) -> bool:
    """Whether xi multiplies a constraint that loosens as q0 grows, so that the least q0 makes it tight."""
    if constraint.has(xi) or problem.objective.xreplace({xi: 0}).has(ClassAverage):
        return False
    summand = the(ClassAverage, constraint.lhs).args[0]
    return bool(summand.xreplace({a_y: problem.definitions.get(a_y, a_y)}).diff(q0).is_negative)
