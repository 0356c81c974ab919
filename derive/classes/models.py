"""Builds the `Model` of a linear classifier for K Gaussian classes, from the problem that a model file poses.

A sample of class k is normal, with the mean μ_k and the covariance σ²Λ in p dimensions. The classifier has the K scores
Wᵀx/√p + b, and minimises a square or softmax loss plus λ‖W‖²/2. The model gives its errors in the limit of large p,
with δ samples per feature, and is what the commands solve, tabulate and prove claims about.

In general the equations are for matrices, so the model has no scalar system. It stores the problem in its field
`method`, and `numerics.classes` solves that in float64. One case has explicit formulas, which can be evaluated to any
digits and used in proofs. It is least squares on classes that are alike (no permutation of them changes the problem),
where the covariance has one eigenvalue.

The explicit formulas, from `derive.classes.least_squares`, are in the effective penalty κ and the fraction u of a
sample's residual that the fit leaves. These solve

    1 - u = Λ/(δ·(Λ + κ)),   λ = δσ²·κ·u,   with u = 1/(1 + σ²V),

where σ²V is the step of the loss's prox. A "reading" is what can be read off a fit: the overlaps m and q (which give
the mean and the covariance of the scores), the test error, and the training error and loss. Each error is one integral
(`alike_error`) in its "lead", the mean advantage of the true class's score in standard deviations. The outputs are the
`standard` readings, and the user's own formulas in the readings.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import sympy as sp
from sympy import Expr, Symbol

from derive.classes import least_squares
from derive.classes import symbols as k
from derive.classes.equations import alike_error, alike_leads
from derive.classes.losses import MulticlassLoss
from derive.classes.problem import Classes
from derive.formulas.trees import put_in
from derive.model import LazySteps, Model, Phase, PhaseKind, Scope, Step
from derive.model.rewriting import with_typed
from derive.problems import symbols as s

_TITLES = {
    MulticlassLoss.SQUARE: "Classes fitted by least squares",
    MulticlassLoss.SOFTMAX: "Classes fitted by softmax",
}


def classes_as_model(problem: Classes) -> Model:
    """The problem's model: with explicit outputs where there are formulas, and otherwise with a numerical method."""
    model = Model(
        name="classes",
        title=_TITLES[problem.loss],
        parameters=problem.parameters,
        unknowns=(),
        equations={},
        outputs={name: Symbol(name, real=True) for name in problem.measures},
        steps=LazySteps(partial(_steps, problem)),
        scope=Scope.OPTIMUM,
        experiment=problem,
    )
    is_explicit = problem.are_alike and problem.loss is MulticlassLoss.SQUARE and problem.only_eigenvalue is not None
    if not is_explicit:
        return replace(model, method=problem)
    if problem.ridge == 0:
        return _without_penalty(model, problem)
    root: dict[Symbol, Expr] = {}
    for name, formula in least_squares.root().items():
        root[name] = formula.xreplace(root)
    return _with_outputs(model, problem, _readings(problem, root))


def _steps(problem: Classes) -> tuple[Step, ...]:
    from derive.classes.narrative import steps_of

    return steps_of(problem)


def _without_penalty(model: Model, problem: Classes) -> Model:
    """The limit of a vanishing penalty, which has a formula on each side of δ = 1."""
    above, below = least_squares.roots_without_penalty()
    step = least_squares.step_in_u().xreplace(above)
    regular = _with_outputs(model, problem, _readings(problem, {**above, s.V: sp.factor(step)}))
    exact = _with_outputs(model, problem, _readings(problem, below))
    phases = (
        Phase(
            "regular",
            PhaseKind.EQUATIONS,
            sp.Gt(problem.delta, 1, evaluate=False),
            "there are more samples than features",
        ),
        Phase(
            "interpolating",
            PhaseKind.CLOSED_FORM,
            sp.Lt(problem.delta, 1, evaluate=False),
            "the weights of least norm fit every label exactly",
            outputs=exact.outputs,
            means=exact.means,
            typed={name: term for (name, _), term in exact.typed.formulas.items()},
        ),
    )
    return replace(regular, phases=phases)


def _readings(problem: Classes, root: Mapping[Symbol, Expr]) -> dict[Symbol, Expr]:
    """All that can be read off a fit, in the parameters. The `root` has κ and u, and V unless the fit is exact."""
    fit = least_squares.alike_fit(problem.intercept)
    readings = {name: least_squares.at_one_eigenvalue(formula).xreplace(root) for name, formula in fit.items()}
    for name, lead in alike_leads().items():
        readings[name] = alike_error(lead.xreplace({**readings, **root}))
    if root[least_squares.u] == 0:
        readings[k.TRAINING_ERROR] = sp.S.Zero
    values = {**problem.constants, s.Lambda: problem.only_eigenvalue}
    return {name: formula.xreplace(values) for name, formula in readings.items()}


def _with_outputs(model: Model, problem: Classes, readings: Mapping[Symbol, Expr]) -> Model:
    """The model with a formula for each output. An output that divides by an exact 0 is undefined."""
    outputs = {output.name: readings[output] for output in problem.standard}
    for name, output in problem.own_outputs.items():
        formula = put_in(output.formula, readings)
        outputs[name] = sp.nan if formula.has(sp.nan, sp.zoo) else formula
    means = {name.name: readings[name] for name in (k.TRAINING_ERROR, k.TRAINING_LOSS) if problem.needs(name)}
    terms = {name: output.term for name, output in problem.own_outputs.items()}
    return with_typed(replace(model, outputs=outputs, means=means), terms, ())
