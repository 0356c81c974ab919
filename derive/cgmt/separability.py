"""The boundary at which a constrained estimator's weights grow without bound."""

import sympy as sp
from sympy import Expr

from derive.cgmt.derivation import Derivation
from derive.cgmt.narrative import NOTATION
from derive.cgmt.operators import split_off, write_out_classes
from derive.cgmt.setting import Experiment, Transition
from derive.cgmt.symbols import a_y, delta, eta, q0, rho
from derive.formulas.declared import REAL
from derive.formulas.operators import Minimum
from derive.model import Model, Phase, PhaseKind, Scope, Step, Variable, equation, substitute

delta_star = sp.Symbol("delta_star", positive=True)

PHASES = (
    Phase("separable", PhaseKind.EQUATIONS, delta < delta_star, "the data are separable"),
    Phase("inseparable", PhaseKind.NO_SOLUTION, delta >= delta_star, "the data are not separable"),
)


def separability_threshold(derivation: Derivation) -> Model:
    """Let q0 grow in the equations; the constraint then fixes delta instead of q0."""
    distance = derivation.problem.definitions[a_y].xreplace({q0: sp.oo})
    constraint = derivation.equations["q0"]
    rest, weight = split_off(constraint.lhs - constraint.rhs, delta)
    threshold = -rest / weight
    equations = {"rho": derivation.equations["rho"], "eta": derivation.equations["bias"]}

    def spell_out(side: Expr) -> Expr:
        return write_out_classes(side.xreplace({delta: threshold}).xreplace({a_y: distance}))

    steps = (
        Step(
            "threshold", "Separability threshold",
            (equation(1 / delta_star, Minimum(1 / threshold, rho, eta)), equation(a_y, distance)),
            ("The constraint of the hard margin is loosest as ", q0, " grows without bound. The data are "
             "separable while it can still be met there, which is for ", delta < delta_star, ". ", *NOTATION),
            ("The ratio ", eta, " stays finite."),
        ),
        Step(
            "equations", "Fixed-point equations",
            (*(substitute(e, {delta: delta_star}) for e in equations.values()),
             equation(delta_star, threshold), equation(a_y, distance)),
            ("These are the hard margin's equations in the same limit.",),
            ("The constraint is convex in ", rho, " and ", eta, ", so a root is the optimum."),
        ),
    )  # fmt: skip
    return Model(
        name="separability-threshold",
        title="Separability threshold",
        parameters=tuple(p for p in derivation.setting.data.parameters if p.symbol != delta),
        unknowns=(Variable(rho, sp.Interval.open(-1, 1)), Variable(eta, REAL)),
        equations={name: equation(spell_out(e.lhs), spell_out(e.rhs)) for name, e in equations.items()},
        outputs={delta_star.name: spell_out(delta), "rho": rho, "eta": eta},
        steps=steps,
        scope=Scope.OPTIMUM,
        experiment=Experiment(derivation.setting, {delta_star.name: delta}, Transition.SEPARABILITY),
    )
