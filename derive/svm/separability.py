"""The threshold δ*, in samples per feature, up to which a hyperplane separates two classes in high dimensions.

Above δ* a hard-margin SVM has no solution, so the engine needs δ* to tell which phase a point is in. It is given by

    1/δ* = min over ρ and η of N/(1 - ρ²),   N = E[min(0, t)²].

Here t is a test sample's margin under weights of norm 1, ρ is their cosine with the signal, and η is the intercept. For
Gaussian classes with the labels y = ±1, means of the norm μ and the noise level σ, both t and η are in units of σ, and
t = ρ·μ/σ + y·η + G for a standard normal G. That case is Theorem 1 of Kammoun and Alouini. The formula also holds for
labels drawn from a generalised linear model (a teacher).

The code derives the formula from the estimator's own fixed-point equations, which say that a scalar function, the
`Potential`, is stationary. As the weights grow without bound, a constraint such as t ≥ 1 acts like t ≥ 0, the penalty
no longer matters, and the covariance is only a change of basis. For the constraint t ≥ 0 (`cone`),
`derive.svm.unit_norm` reduces the equations to

    1 - ρ² = δ·noise        ρ = δ·alignment        0 = δ·balance

These three means over the samples are the fields of `side`. The one called `noise` is N, `alignment` is -(∂N/∂ρ)/2, and
`balance` is a positive multiple of ∂N/∂η. So the first equation gives `threshold` = (1 - ρ²)/N. With that δ, the other
two say that the displayed ratio is stationary in ρ and in η.

`derive.limits.phases` could find the same δ* by itself, but with more unknowns, so it uses this form where it can.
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
from derive.svm.unit_norm import PerSample, per_sample


def _at_unit_norm(cone: Potential, has_intercept: bool) -> PerSample:
    """The means noise, alignment and balance, for weights of norm 1 with the cosine ρ and the intercept η."""
    setting = cone.setting
    # q is the weights' squared norm, m their overlap with the signal, and `strength` the largest m²/q. The scale V of
    # the loss's Moreau envelope cancels in the three means. q_free is the variance of the margin's pure noise.
    unit = {s.m: rho * sp.sqrt(setting.data.strength), s.q: sp.S.One, s.V: sp.S.One}
    unit[s.q_free] = setting.data.variance.xreplace(unit)
    unit[s.bias] = eta * cone.noise_level if has_intercept else sp.S.Zero
    unit = {name: setting.in_parameters(value) for name, value in unit.items()}

    def at_unit(formula: Expr) -> Expr:
        # The arguments of the Gaussian moments T are expanded, so that equal moments look alike.
        return tidy(formula.xreplace(unit).replace(T, lambda order, x: T(order, sp.expand(x))))

    return per_sample(cone, at_unit)


def _steps(threshold: Expr, unknowns: list[Variable], equations: dict[str, sp.Eq]) -> tuple[Step, ...]:
    """The threshold's derivation in words. The `equations` are written in the symbol δ*."""
    return (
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
            "equations", "Fixed-point equations", (*equations.values(), equation(delta_star, threshold)),
            ("These are the estimator's equations in the same limit.",),
            ("The constraint is convex in ", rho, " and ", eta, ", so a root is the optimum."),
        ),
    )  # fmt: skip


def separability_threshold(potential: Potential) -> Model:
    """The model of δ* for the data of a classifier's potential. All samples must have one covariance."""
    setting = replace(potential.setting, loss=sp.Piecewise((0, s.t >= 0), (sp.oo, True)), outer=s.L)
    cone = Potential(setting, potential.reduction)
    has_intercept = has_balance(cone)  # false also where a symmetry makes the intercept 0
    unknowns = [Variable(rho, sp.Interval.open(-1, 1))]
    if has_intercept:
        unknowns.append(Variable(eta, REAL))
    side = _at_unit_norm(cone, has_intercept)
    threshold = (1 - rho**2) / side.noise

    def equations_at(delta: Expr) -> dict[str, sp.Eq]:
        found = {rho.name: equation(rho, delta * side.alignment)}
        if has_intercept:
            found[eta.name] = equation(delta * side.balance, sp.S.Zero)
        return found

    equations = equations_at(threshold)
    return Model(
        name="separability-threshold",
        title="Separability threshold",
        parameters=setting.parameters,
        unknowns=tuple(unknowns),
        equations=equations,
        outputs={delta_star.name: threshold},
        steps=_steps(threshold, unknowns, equations_at(delta_star)),
        scope=Scope.OPTIMUM,
        # Each is a multiple of the derivative of log(1/δ*).
        drifts={name: stated.lhs - stated.rhs for name, stated in equations.items()},
        symmetries=tuple(list_symmetries(cone, eta, rho, side.alignment)),
    )
