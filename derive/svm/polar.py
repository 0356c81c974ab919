"""The high-dimensional limit of an SVM on two Gaussian classes as a `Model`, in the variables of Kammoun and Alouini.

A sample has the label y = ±1, and is y times a mean vector of norm mu, plus isotropic normal noise. A share pi1 of the
labels is +1, and there are delta samples per feature. The SVM minimises a ridge penalty plus a loss of each margin
t = y·(w·x + bias): the hinge, or the constraint t ≥ 1. The catalogue's `hard-svm` and `soft-svm` are built here.

`derive.limits` gives the limit of any such fit as the stationary point of a scalar function, the potential, in the
overlaps m (of w with the class mean) and q = ‖w‖², and their multipliers. The paper on SVMs uses polar variables
instead. They are used here so that the derived equations can be compared with its theorems term by term:

- q0 is the weights' norm and rho their cosine with the class mean, so q = q0² and m = rho·q0·mu.
- `bias` is the intercept.
- xi is the standard deviation of a test margin, divided by the scale of the loss's Moreau envelope.

`polar_model` assembles the equations, outputs and printed steps that the other files of this folder derive in those
variables, and adds the phase boundaries. Above delta_star the data are not separable, so a hard margin has no solution.
With unequal classes and a weak signal, a soft margin can "collapse": its weights are then exactly 0, and its intercept
puts the majority's margin on the hinge's kink.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

import sympy as sp
from sympy import Expr

from derive.formulas.declared import POSITIVE, REAL
from derive.limits.derivation import standard_outputs
from derive.limits.phases.rules import with_phases
from derive.limits.phases.symbols import delta_star
from derive.limits.potential import potential_of
from derive.limits.symmetries import list_symmetries
from derive.model import Model, Scope, Variable, equation
from derive.model.steps import LazySteps
from derive.problems.data import MISTAKE
from derive.problems.setting import Experiment, Fitter, Outputs, Setting, Transition
from derive.problems.symbols import bias, delta, loss_per_feature, mu, pi1, q0, rho, support_fraction, t, xi
from derive.svm.closed_form import ScalarProblem
from derive.svm.collapse import collapsing_kink
from derive.svm.narrative import narrate
from derive.svm.outputs import LABELS, list_outputs
from derive.svm.thresholds import SvmThresholds


def polar_model(setting: Setting) -> Model:
    """The model of an estimator with a piecewise quadratic loss and a ridge penalty, on the isotropic mixture."""
    problem = ScalarProblem(potential_of(setting))
    outputs = list_outputs(problem)
    unknowns = _unknowns(problem)
    spelled = {name: problem.spell_out(value) for name, value in outputs.items()}
    equations = {
        name: equation(problem.spell_out(stated.lhs), problem.spell_out(stated.rhs))
        for name, stated in problem.equations.items()
    }
    model = Model(
        name="estimator",
        title="Ridge-penalised linear classifier",
        parameters=setting.parameters,
        unknowns=unknowns,
        equations=equations,
        outputs=spelled,
        steps=LazySteps(partial(narrate, problem, outputs)),
        scope=Scope.OPTIMUM,
        symmetries=tuple(list_symmetries(problem.potential, bias, rho, mu)),  # rho is a multiple of mu
        experiment=Experiment(setting, _measures(setting, spelled), fitter=Fitter.LIBSVM),
    )
    at_zero = _at_zero_weights(setting, outputs)
    model = with_phases(model, problem.potential, at_zero, lambda: at_zero, SvmThresholds(norm=q0))
    boundaries = {name: _as_in_the_paper(boundary, setting) for name, boundary in model.boundaries.items()}
    return replace(model, unknowns=unknowns, boundaries=boundaries)


def _at_zero_weights(setting: Setting, names: Iterable[str]) -> Outputs:
    """The outputs of these names in the collapsed phase. Those that need the weights' direction are undefined."""
    known = standard_outputs(setting) | {"q0": sp.S.Zero, "margin": sp.oo, "rho": sp.nan}
    known |= {name: MISTAKE.xreplace({t: label * bias}) for name, label in LABELS.items()}
    return Outputs({name: known.get(name, sp.nan) for name in names})


def _as_in_the_paper(boundary: Model, setting: Setting) -> Model:
    """A phase boundary as a result of its own, which a simulation can check on a growing data set."""
    (name,) = boundary.outputs
    parameters = tuple(p for p in boundary.parameters if p.symbol != delta)
    outputs = dict(boundary.outputs)
    if name == delta_star.name:
        transition = Transition.SEPARABILITY
        # The paper's Theorem 1 also gives the direction of the last separating hyperplane.
        outputs |= {unknown.name: unknown.symbol for unknown in boundary.unknowns}
    else:
        transition = Transition.COLLAPSE
    experiment = Experiment(setting, {name: delta}, transition, Fitter.LIBSVM)
    return replace(boundary, parameters=parameters, outputs=outputs, experiment=experiment)


def _unknowns(problem: ScalarProblem) -> tuple[Variable, ...]:
    """The unknowns that have an equation.

    The solver searches for (bias - origin)/scale, which stays finite at a phase boundary. The scale is the margin's
    deviation, up to its sign. The origin is the value that the bias takes when the weights collapse to zero, or 0 if
    they cannot.
    """
    kink = collapsing_kink(problem.potential.setting)
    origin = sp.S.Zero
    scale = problem.deviation
    if kink is not None:
        majority_label = sp.Piecewise((1, pi1 >= sp.S.Half), (-1, True))
        origin = majority_label * kink.point
        scale = majority_label * problem.deviation
    unknowns = (
        Variable(q0, POSITIVE, "norm of the weights"),
        Variable(rho, sp.Interval.open(-1, 1), "cosine between the weights and the class mean"),
        Variable(bias, REAL, "intercept", origin=origin, scale=scale),
        Variable(xi, POSITIVE, "deviation of the margin over the scale of the envelope"),
    )
    return tuple(unknown for unknown in unknowns if unknown.name in problem.equations)


def _measures(setting: Setting, outputs: dict[str, Expr]) -> dict[str, Expr]:
    """The outputs that a simulation can read off a finite SVM, which are those that do not need xi.

    A formula in q0, rho and the bias is exact for any classifier. The cost and the support vectors are read directly.
    """
    training = {"objective": setting.ridge * q0**2 / 2 + loss_per_feature, "support_fraction": support_fraction}
    measures = {name: training.get(name, value) for name, value in outputs.items()}
    return {name: value for name, value in measures.items() if not value.has(xi)}
