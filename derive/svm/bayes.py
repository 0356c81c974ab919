"""The catalogue's `bayes-error`: the least error that any classifier can reach on two Gaussian classes.

The classes have the means ±μ, isotropic noise, and the shares π₁ and 1 - π₁, all of them known. The likelihood ratio is
then monotone along the class mean, so the best classifier is linear and points that way: its cosine `rho` with the mean
is 1. What is left is to minimise its error rate over `eta`, the intercept divided by the margin's standard deviation.
With the noise σ and μ for the mean's norm,

    error = π₁·Φ(-μ/σ - eta) + (1 - π₁)·Φ(-μ/σ + eta),   which is least at   eta = σ·log(π₁/(1 - π₁))/(2μ)

The code derives both from the SVM's own error rate, which can then be compared with the result.
"""

import sympy as sp
from sympy import Expr

from derive.formulas.operators import Minimum
from derive.formulas.special import phi
from derive.model import Model, Phase, PhaseKind, Scope, Step, equation
from derive.problems.notation import split_off, write_out_classes
from derive.problems.symbols import delta, eta, mu, pi1, rho
from derive.svm.closed_form import ScalarProblem
from derive.svm.outputs import error_rates


def bayes_error(problem: ScalarProblem) -> Model:
    """The Bayes error, from the error rate of a linear classifier on the `problem`'s data."""
    aligned = error_rates(problem)["error"].xreplace({rho: 1})
    error = write_out_classes(aligned)
    best = _best_intercept(error)
    # With no signal, the best rule gives every sample one label.
    one_label = (error.xreplace({mu: 0}).xreplace({eta: side}) for side in (sp.oo, -sp.oo))
    without_signal = {"error": sp.Min(*one_label)}
    step = Step(
        "bayes", "Bayes error",
        (equation(sp.Symbol("error"), Minimum(aligned, eta)), equation(eta, best)),
        ("The best classifier is linear with ", equation(rho, sp.S.One), ", and its ", eta,
         " makes the two weighted densities equal. With no signal it gives every sample one label."),
        ("The mean, the noise and the share ", pi1, " are known."),
    )  # fmt: skip
    return Model(
        name="bayes-error",
        title="Bayes error of the two-class mixture",
        parameters=tuple(p for p in problem.potential.setting.data.parameters if p.symbol != delta),
        unknowns=(),
        equations={},
        outputs={"error": error.xreplace({eta: best})},
        phases=(
            Phase("signal", PhaseKind.EQUATIONS, mu > 0, "the classes differ"),
            Phase("no-signal", PhaseKind.CLOSED_FORM, sp.Eq(mu, 0), "the classes have the same law", without_signal),
        ),
        steps=(step,),
        scope=Scope.OPTIMUM,
    )


def _best_intercept(error: Expr) -> Expr:
    """The eta at which the error's derivative, c₁·φ(x₁) + c₂·φ(x₂) for the normal density φ, is 0.

    There (x₂² - x₁²)/2 = log(-c₂/c₁), and the left side is linear in eta.
    """
    first, second = sp.Add.make_args(error.diff(eta))
    first_factor, first_density = first.as_independent(phi, as_Add=False)
    second_factor, second_density = second.as_independent(phi, as_Add=False)
    exponents = sp.expand((second_density.args[0] ** 2 - first_density.args[0] ** 2) / 2)
    rest, weight = split_off(exponents, eta)
    return (sp.log(-second_factor / first_factor) - rest) / weight
