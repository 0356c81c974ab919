"""A ridge-penalised classifier's limit as a `Model`, in the norm and the direction of its weights."""

from dataclasses import replace

import sympy as sp

from derive.cgmt import separability
from derive.cgmt.collapse import Collapse, find_collapse
from derive.cgmt.collapse_boundary import collapse_boundary, collapse_phases, collapsed_step, delta_c
from derive.cgmt.crossing import with_crossing
from derive.cgmt.derivation import Derivation, carry_out
from derive.cgmt.narrative import narrate
from derive.cgmt.operators import Norm, SampleSum, the
from derive.cgmt.setting import Experiment, Setting
from derive.cgmt.symbols import bias, delta, loss_per_feature, p, pi1, q0, rho, support_fraction, w, xi
from derive.formulas.declared import POSITIVE, REAL
from derive.model import Model, Route, Scope, Variable, equation

_MAJORITY_OR_ONE = sp.Piecewise((1, pi1 >= sp.S.Half), (-1, True))


def polar_model(setting: Setting) -> Model:
    derivation = carry_out(setting)
    collapse = find_collapse(derivation)
    spell_out = derivation.problem.spell_out
    outputs = {name: spell_out(value) for name, value in derivation.outputs.items()}
    model = Model(
        name="estimator",
        title="Ridge-penalised linear classifier",
        parameters=setting.parameters,
        unknowns=_unknowns(derivation, collapse),
        equations={n: equation(spell_out(e.lhs), spell_out(e.rhs)) for n, e in derivation.equations.items()},
        outputs=outputs,
        steps=narrate(derivation),
        scope=Scope.OPTIMUM,
        # With no more samples than features the data are separable and the weights are not zero.
        route=Route(((delta, sp.S.One),), last=delta),
        experiment=Experiment(setting, _measures(derivation, outputs)),
    )
    return _with_phases(model, derivation, collapse)


def _unknowns(derivation: Derivation, collapse: Collapse | None) -> tuple[Variable, ...]:
    """The bias is counted in deviations, from the kink if it can stick there: that stays finite at a boundary."""
    side, kink = (sp.S.One, sp.S.Zero) if collapse is None else (_MAJORITY_OR_ONE, collapse.kink.point)
    unknowns = (
        Variable(q0, POSITIVE, "norm of the weights"),
        Variable(rho, sp.Interval.open(-1, 1), "cosine between the weights and the class mean"),
        Variable(bias, REAL, "intercept", origin=side * kink, scale=side * derivation.problem.deviation),
        Variable(xi, POSITIVE, "deviation of the margin over the scale of the envelope"),
    )
    return tuple(unknown for unknown in unknowns if unknown.name in derivation.equations)


def _with_phases(model: Model, derivation: Derivation, collapse: Collapse | None) -> Model:
    if derivation.constrained:
        threshold = separability.separability_threshold(derivation)
        return replace(model, phases=separability.PHASES, boundaries={separability.delta_star.name: threshold})
    if collapse is None:
        return model
    return replace(
        with_crossing(model, collapse.kink.point, derivation.problem.deviation / q0),
        phases=collapse_phases(collapse.outputs()),
        boundaries={delta_c.name: collapse_boundary(collapse)},
        steps=(*model.steps, collapsed_step(collapse.outputs())),
    )


def _measures(derivation: Derivation, outputs: dict[str, sp.Expr]) -> dict[str, sp.Expr]:
    """Formulas in q0, rho and the bias are exact for any classifier; the training set is read directly."""
    cost = derivation.reduction.stated.body
    training = {
        "objective": cost.xreplace({Norm(w): q0, the(SampleSum, cost): p * loss_per_feature}),
        "support_fraction": support_fraction,
    }
    measures = {name: training.get(name, value) for name, value in outputs.items()}
    return {name: value for name, value in measures.items() if not value.has(xi)}
