"""The threshold δ* up to which a hyperplane separates the classes:

    1/δ* = min over ρ and η of E[min(0, t)²]/(1 - ρ²),  for the margin t of unit weights, in units of its noise.

As the weights grow, any loss that then vanishes acts as the constraint t ≥ 0, and the covariance as a change of basis.
"""

from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.calculus.tidy import tidy
from derive.formulas.declared import REAL
from derive.formulas.operators import Minimum
from derive.formulas.special import T
from derive.limits.narrative import MOMENTS
from derive.limits.phases.symbols import delta_star
from derive.limits.potential import Potential
from derive.limits.symmetries import has_balance, list_symmetries
from derive.model import Model, Scope, Step, Variable, equation
from derive.problems import symbols as s
from derive.problems.symbols import eta, rho
from derive.svm.unit_norm import per_sample


def separability_threshold(potential: Potential) -> Model:
    setting = replace(potential.setting, loss=sp.Piecewise((0, s.t >= 0), (sp.oo, True)), outer=s.L)
    cone = Potential(setting, potential.reduction)
    unknowns = (Variable(rho, sp.Interval.open(-1, 1)), Variable(eta, REAL))[: 1 + has_balance(cone)]
    unit = {s.m: rho * sp.sqrt(setting.data.strength), s.q: 1, s.V: 1}
    unit[s.q_free] = setting.data.variance.xreplace(unit)
    unit |= {s.bias: eta * cone.noise_level if len(unknowns) > 1 else 0}
    unit = {name: setting.in_parameters(sp.S(value)) for name, value in unit.items()}
    side = per_sample(cone, lambda formula: tidy(formula.xreplace(unit).replace(T, lambda k, x: T(k, sp.expand(x)))))
    threshold = (1 - rho**2) / side.noise

    def equations_at(delta: Expr) -> dict[str, sp.Eq]:
        both = equation(rho, delta * side.alignment), equation(delta * side.balance, sp.S.Zero)
        return {unknown.name: stated for unknown, stated in zip(unknowns, both, strict=False)}

    steps = (
        Step(
            "threshold", "Separability threshold",
            (equation(1 / delta_star, Minimum(1 / threshold, *(unknown.symbol for unknown in unknowns))),),
            ("The constraint on the margins is loosest as the weights grow without bound. The data are separable "
             "while it can still be met there, which is for ", s.delta < delta_star, ". The cosine between the weights "
             "and the signal is ", rho, ", and ", eta, " is the intercept over their norm and the noise. ",
             *MOMENTS, "."),
            ("The ratio ", eta, " stays finite."),
        ),
        Step(
            "equations", "Fixed-point equations", (*equations_at(delta_star).values(), equation(delta_star, threshold)),
            ("These are the estimator's equations in the same limit.",),
            ("The constraint is convex in ", rho, " and ", eta, ", so a root is the optimum."),
        ),
    )  # fmt: skip
    equations = equations_at(threshold)
    return Model(
        name="separability-threshold",
        title="Separability threshold",
        parameters=setting.parameters,
        unknowns=unknowns,
        equations=equations,
        outputs={delta_star.name: threshold},
        steps=steps,
        scope=Scope.OPTIMUM,
        # Each is a multiple of the derivative of log(1/δ*).
        drifts={name: stated.lhs - stated.rhs for name, stated in equations.items()},
        symmetries=tuple(list_symmetries(cone, eta, rho, side.alignment)),
    )
