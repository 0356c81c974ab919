"""A ridge-penalised classifier on the mixture as a `Model`, with the unknowns and outputs of the SVM paper."""

from dataclasses import replace

import sympy as sp
from sympy import Expr

from derive.formulas.declared import POSITIVE, REAL
from derive.limits.derivation import standard_outputs
from derive.limits.phases.rules import with_phases
from derive.limits.phases.symbols import delta_star
from derive.limits.potential import potential_of
from derive.limits.symmetries import list_symmetries
from derive.model import Model, Scope, Variable, equation
from derive.problems.data import MISTAKE
from derive.problems.setting import Experiment, Fitter, Outputs, Setting, Transition
from derive.problems.symbols import bias, delta, loss_per_feature, mu, pi1, q0, rho, support_fraction, t, xi
from derive.svm.closed_form import ScalarProblem
from derive.svm.collapse import collapsing_kink
from derive.svm.narrative import narrate
from derive.svm.outputs import LABELS, list_outputs
from derive.svm.thresholds import SvmThresholds


def polar_model(setting: Setting) -> Model:
    problem = ScalarProblem(potential_of(setting))
    outputs, unknowns = list_outputs(problem), _unknowns(problem)
    spelled = {name: problem.spell_out(value) for name, value in outputs.items()}
    model = Model(
        name="estimator",
        title="Ridge-penalised linear classifier",
        parameters=setting.parameters,
        unknowns=unknowns,
        equations={name: equation(*map(problem.spell_out, e.args)) for name, e in problem.equations.items()},
        outputs=spelled,
        steps=narrate(problem, outputs),
        scope=Scope.OPTIMUM,
        symmetries=tuple(list_symmetries(problem.potential, bias, rho, mu)),  # rho is a multiple of mu
        experiment=Experiment(setting, _measures(setting, spelled), fitter=Fitter.LIBSVM),
    )
    # With zero weights, what is defined through their direction is undefined.
    at_zero = standard_outputs(setting) | {"q0": sp.S.Zero, "margin": sp.oo, "rho": sp.nan}
    at_zero |= {name: MISTAKE.xreplace({t: label * bias}) for name, label in LABELS.items()}
    at_zero = {name: at_zero.get(name, sp.nan) for name in outputs}
    model = with_phases(model, problem.potential, Outputs(at_zero), lambda: Outputs(at_zero), SvmThresholds(norm=q0))
    boundaries = {name: _as_in_the_paper(boundary, setting) for name, boundary in model.boundaries.items()}
    return replace(model, unknowns=unknowns, boundaries=boundaries)


def _as_in_the_paper(boundary: Model, setting: Setting) -> Model:
    """A boundary is a result of its own, which growing data sets can show. Theorem 1 also gives the direction."""
    (name,), parameters = boundary.outputs, tuple(p for p in boundary.parameters if p.symbol != delta)
    transition = Transition.SEPARABILITY if name == delta_star.name else Transition.COLLAPSE
    direction = {unknown.name: unknown.symbol for unknown in boundary.unknowns if name == delta_star.name}
    experiment = Experiment(setting, {name: delta}, transition, Fitter.LIBSVM)
    return replace(boundary, parameters=parameters, outputs={**boundary.outputs, **direction}, experiment=experiment)


def _unknowns(problem: ScalarProblem) -> tuple[Variable, ...]:
    """The bias is counted in deviations, from the kink if it can stick there: that stays finite at a boundary."""
    kink = collapsing_kink(problem.potential.setting)
    side = sp.S.One if kink is None else sp.Piecewise((1, pi1 >= sp.S.Half), (-1, True))
    unknowns = (
        Variable(q0, POSITIVE, "norm of the weights"),
        Variable(rho, sp.Interval.open(-1, 1), "cosine between the weights and the class mean"),
        Variable(bias, REAL, "intercept", origin=side * (kink.point if kink else 0), scale=side * problem.deviation),
        Variable(xi, POSITIVE, "deviation of the margin over the scale of the envelope"),
    )
    return tuple(unknown for unknown in unknowns if unknown.name in problem.equations)


def _measures(setting: Setting, outputs: dict[str, Expr]) -> dict[str, Expr]:
    """Formulas in q0, rho and the bias are exact for any classifier; the training set is read directly."""
    training = {"objective": setting.ridge * q0**2 / 2 + loss_per_feature, "support_fraction": support_fraction}
    measures = {name: training.get(name, value) for name, value in outputs.items()}
    return {name: value for name, value in measures.items() if not value.has(xi)}
