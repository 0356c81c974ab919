"""The least error that any classifier can reach on the mixture."""

import sympy as sp

from derive.formulas.operators import Minimum
from derive.formulas.special import phi
from derive.model import Model, Phase, PhaseKind, Scope, Step, equation
from derive.problems.notation import split_off, write_out_classes
from derive.problems.symbols import delta, eta, mu, pi1, rho
from derive.svm.closed_form import ScalarProblem
from derive.svm.outputs import error_rates


def bayes_error(problem: ScalarProblem) -> Model:
    """Minimise a linear classifier's error rate; the likelihood ratio is monotone along μ."""
    aligned = error_rates(problem)["error"].xreplace({rho: 1})
    error = write_out_classes(aligned)
    # The derivative is a difference of two densities, so their logarithms are equal at its zero.
    first, second = (term.as_independent(phi, as_Add=False) for term in sp.Add.make_args(error.diff(eta)))
    exponents = sp.expand((second[1].args[0] ** 2 - first[1].args[0] ** 2) / 2)
    rest, weight = split_off(exponents, eta)
    best = (sp.log(-second[0] / first[0]) - rest) / weight
    one_label = (error.xreplace({mu: 0}).xreplace({eta: side}) for side in (sp.oo, -sp.oo))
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
            Phase(
                "no-signal",
                PhaseKind.CLOSED_FORM,
                sp.Eq(mu, 0),
                "the classes have the same law",
                {"error": sp.Min(*one_label)},
            ),
        ),
        steps=(step,),
        scope=Scope.OPTIMUM,
    )
