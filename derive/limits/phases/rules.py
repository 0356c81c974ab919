"""Lists an estimator's phases: the ranges of the sample size in which its limit has different forms.

The estimator minimises Σ loss(t_i) + Σ penalty(w_j) over the weights w, where t_i is a sample's margin or residual. As
the samples and features grow with the ratio δ, its outputs, such as the test error, usually follow from the root of
some fixed-point equations. That is the regular phase. For other δ the equations have no root, and the solver must be
told what to report. These are the special phases:

    recovered                  δ > threshold    the fit equals the true weights
    collapsed                  δ ≥ threshold    the fitted weights are all zero
    inseparable, infeasible    δ ≥ threshold    no fit meets the constraints
    underdetermined            δ ≤ threshold    there is no single best fit

In the first two the fit is known, and is called exact, so the outputs have closed forms. The others have no outputs. A
threshold depends on the other parameters, and usually solves equations of its own. So it is stored as a small `Model`,
called a boundary, whose one output is the threshold.

For example, the hard-margin SVM gets a boundary with the output delta_star, the phase "inseparable" for δ ≥ delta_star,
and its regular phase, named "separable", for δ < delta_star.

The other modules of this folder derive the thresholds. `with_phases` calls them, and attaches the results to the model
of the regular equations. They work from the estimator's `Potential`, the scalar function whose stationary point gives
those equations. Its `setting` has the loss, the penalty and the law of the data.

A threshold cannot always be derived while the parameters are symbols, as when their values decide whether samples lie
on a kink of the loss. A phase may then be missing from the list, and the model records why in its field `doubt`.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeVar

import sympy as sp
from sympy import Expr, Symbol

from derive.calculus.slopes import vanishing_sizes
from derive.errors import InputError, NotDerived
from derive.limits.derivation import limit_model, model_without_equations
from derive.limits.phases import findings
from derive.limits.phases.existence import (
    INFEASIBLE,
    feasibility_threshold,
    is_hard_margin,
    uniqueness_threshold,
    why_inseparable,
)
from derive.limits.phases.findings import ExactPhase
from derive.limits.phases.shortcuts import Shortcuts
from derive.limits.phases.slices import AcrossExactFit, AcrossInterpolation
from derive.limits.phases.symbols import delta_c, delta_star
from derive.limits.phases.tangent import constant_boundary
from derive.limits.potential import Potential, potential_of
from derive.model import Continuation, Handover, Model, Phase, PhaseKind, Step, equation, substitute
from derive.model.rewriting import with_typed
from derive.model.steps import followed_by
from derive.problems import symbols as s
from derive.problems.linear import as_linear
from derive.problems.setting import Outputs, Setting
from derive.terms.term import Term

_Found = TypeVar("_Found")

# The solver may start from δ plus this, and follow the root back to δ. It is a chosen value, meant to be well clear of
# an underdetermined phase.
_EXTRA_SAMPLES = 10


class _SpecialPhase(NamedTuple):
    """A phase other than the regular one, and its boundary. `otherwise` says in words what holds outside it."""

    phase: Phase
    boundary: Model
    otherwise: str


class _PhaseFinder:
    """Runs the searches for one estimator's phases, and collects in `doubts` why any of them could not finish."""

    def __init__(self, model: Model, potential: Potential) -> None:
        self._model = model
        self._potential = potential
        self.doubts: list[str] = []

    def run(self, find: Callable[[Potential, str], _Found | None], usual_name: str) -> _Found | None:
        """Run the search `find`. If it fails, record the reason and return None.

        The boundary gets its `usual_name`, with underscores added if the user has taken that name.
        """
        try:
            return find(self._potential, _free_name(self._model, usual_name))
        except (NotDerived, InputError) as reason:
            self.doubts.append(str(reason))
            return None


def with_phases(
    model: Model, potential: Potential, outputs: Outputs, at_zero: Callable[[], Outputs], shortcuts: Shortcuts
) -> Model:
    """The model with its phases, their boundaries, and the steps that explain them.

    Args:
        model: The estimator's fixed-point equations and outputs.
        potential: The estimator's potential.
        outputs: The outputs as means that are not yet worked out, to be taken at the true weights.
        at_zero: Returns the outputs in the form that suits zero weights. It is called only if the weights can collapse.
        shortcuts: Known equations with fewer unknowns for two boundaries of the SVM, to use where they apply.
    """
    setting = potential.setting
    potential = _as_linear_if_it_is(potential)
    finder = _PhaseFinder(model, potential)

    recovery = finder.run(findings.recovery, "delta_r")
    collapse: ExactPhase | None
    if (known := shortcuts.collapse(model, potential)) is not None:
        model, collapse = known
    else:
        collapse = finder.run(findings.collapse, delta_c.name)
    special = []
    for found in (recovery, collapse):
        if found is None:
            continue
        own_outputs = outputs if found is recovery else at_zero()
        exact = _exact_phase(found, own_outputs)
        if found.is_always_optimal:
            return _always_optimal(model, setting, exact)
        special.append(exact)
        model = replace(model, across=AcrossExactFit(model, found))
    special += _phases_without_solution(finder, setting, shortcuts)

    doubts = finder.doubts
    # A coefficient that may be 0, as tau in tau·w², can change which fits are best, and so the phases.
    if any(map(vanishing_sizes, (setting.convex_penalty, *setting.convex_losses.values()))):
        doubts.append("some values of the parameters flatten a piece of the loss or the penalty")
    model = replace(model, doubt=doubts[0] if doubts else "")
    for each in special:
        model = replace(model, steps=followed_by(model.steps, partial(_steps, each)))
    if special:
        phases = [_regular_phase(special), *(each.phase for each in special)]
        model = _with_boundaries(model, setting, phases, special)
    model = replace(model, route=_continuation(setting, model.phases))
    return _in_features_per_sample(model, setting)


def _phases_without_solution(finder: _PhaseFinder, setting: Setting, shortcuts: Shortcuts) -> list[_SpecialPhase]:
    """The phases in which no fit meets the constraints, or no single fit is best."""
    feasibility = partial(feasibility_threshold, shortcuts=shortcuts)
    uniqueness = partial(uniqueness_threshold, shortcuts=shortcuts)
    special = []
    # The threshold that papers call δ* is that of separability, if there is one, and otherwise that of uniqueness.
    is_margin = is_hard_margin(setting)
    uniqueness_name = "delta_u" if is_margin else delta_star.name
    if is_margin:
        boundary = finder.run(feasibility, delta_star.name)
        if boundary is not None:
            reason = why_inseparable(setting)
            phase = Phase("inseparable", PhaseKind.NO_SOLUTION, s.delta >= _threshold(boundary), reason)
            special.append(_SpecialPhase(phase, boundary, "the data are separable"))
    found = finder.run(uniqueness, uniqueness_name)
    if found is not None:
        phase = Phase("underdetermined", PhaseKind.NO_SOLUTION, s.delta <= _threshold(found.threshold), found.reason)
        special.append(_SpecialPhase(phase, found.threshold, "there are enough samples"))
    if not is_margin:
        boundary = finder.run(feasibility, "delta_f")
        if boundary is not None:
            phase = Phase("infeasible", PhaseKind.NO_SOLUTION, s.delta >= _threshold(boundary), INFEASIBLE)
            special.append(_SpecialPhase(phase, boundary, "the constraints can be met"))
    return special


def _regular_phase(special: list[_SpecialPhase]) -> Phase:
    """The phase in which the equations hold: wherever no special phase does."""
    condition = sp.And(*(each.phase.condition.negated for each in special))
    first = special[0]
    name = "separable" if first.phase.name == "inseparable" else "regular"
    return Phase(name, PhaseKind.EQUATIONS, condition, first.otherwise)


def _free_name(model: Model, name: str) -> str:
    """A boundary's usual name, lengthened if the user has declared it."""
    is_taken = name in model.symbols or name in model.outputs
    return _free_name(model, name + "_") if is_taken else name


def _as_linear_if_it_is(potential: Potential) -> Potential:
    """The linear model's potential, if the response is the true score plus noise. Its phases are then the same."""
    setting = potential.setting
    if setting.is_in_score:  # the loss is a formula in the score itself, and not in a residual
        return potential
    linear = as_linear(setting.data)
    if linear is None or linear is setting.data:
        return potential
    return potential_of(replace(setting, data=linear))


def without_any_solution(potential: Potential, outputs: Outputs, reason: str) -> Model:
    """The model of an estimator that has no single best fit at any sample size, for the `reason` given."""
    model = model_without_equations(potential, outputs.formulas)
    boundary = constant_boundary(_free_name(model, delta_star.name), sp.oo)
    never = Phase("underdetermined", PhaseKind.NO_SOLUTION, s.delta <= _threshold(boundary), reason)
    regular = Phase("regular", PhaseKind.EQUATIONS, s.delta > _threshold(boundary), "the intercept has a best value")
    special = _SpecialPhase(never, boundary, regular.description)
    return _with_boundaries(model, potential.setting, [regular, never], [special])


def with_interpolating(
    model: Model,
    constrained: Setting,
    outputs: Outputs,
    bound: Expr,
    conditions: tuple[Term, ...],
    shortcuts: Shortcuts,
) -> Model:
    """Add the phase in which every loss is least, as when the square-root LASSO fits the data exactly.

    In that phase the fit is that of the `constrained` estimator, which minimises the penalty among such fits. One
    unknown of its equations, q̂, measures the mean square of the constraints' Lagrange multipliers. The constrained fit
    is optimal for the original cost while q̂ < `bound`, since those multipliers are then a subgradient of the loss
    term. So this phase has no threshold in δ. The model gets a `Handover`, which tells the solver to solve the
    constrained equations, and to use their outputs if the `margin` bound - q̂ is positive.

    `outputs` are those of the constrained estimator. `conditions` are the formulas of the user's file, all of which
    must be defined at a solution.
    """
    potential = potential_of(constrained)
    exact = limit_model(potential, outputs.formulas, outputs.means)
    exact = with_phases(with_typed(exact, outputs.terms, conditions), potential, outputs, lambda: outputs, shortcuts)
    if s.q_hat.name not in exact.symbols:
        return model
    phases = []
    for phase in exact.phases:
        if phase.kind is PhaseKind.EQUATIONS:
            phase = replace(phase, name="interpolating")
        phases.append(phase)
    bound = constrained.in_parameters(bound * potential.noise_level**2)
    step = Step(
        "interpolating", "The interpolating phase", tuple(exact.equations.values()),
        ("The cost has a kink where every loss is least. If these equations, of the fit of least penalty there, have "
         "a root with ", sp.Lt(s.q_hat, bound, evaluate=False), ", that fit is the optimum and gives the outputs."),
        ("The cost is convex, so a fit is optimal if its multipliers lie in the subdifferential.",), is_long=True,
    )  # fmt: skip
    margin = bound - s.q_hat
    exact = replace(exact, phases=tuple(phases), requirements=(*exact.requirements, margin), across=None)
    handovers = (Handover(exact, margin=margin),)
    return replace(model, handovers=handovers, steps=(*model.steps, step), across=AcrossInterpolation(model))


def _with_boundaries(model: Model, setting: Setting, phases: list[Phase], special: list[_SpecialPhase]) -> Model:
    """The model with these phases, and with the boundaries of the special ones under their outputs' names."""
    boundaries = {}
    for each in special:
        (name,) = each.boundary.outputs
        boundaries[name] = _with_parameters(_gated(each.boundary), setting)
    stated = tuple(replace(phase, condition=setting.in_parameters(phase.condition)) for phase in phases)
    return replace(model, phases=stated, boundaries=boundaries)


def _gated(boundary: Model) -> Model:
    """The boundary, with each closed-form value restricted to the parameters at which it is valid.

    A boundary is a `Model`, so it may have phases of its own, in which the threshold is a plain formula or is infinite.
    Its `requirements` are formulas that must be positive for the threshold to be valid. The solver checks those only at
    a root of the boundary's equations. A closed form needs no root, so here they are added to its phase's condition.
    """
    if not boundary.requirements:
        return boundary
    holding = [sp.Gt(requirement, 0, evaluate=False) for requirement in boundary.requirements]
    if not boundary.phases and sp.oo in boundary.outputs.values():
        return replace(boundary, phases=(Phase("general", PhaseKind.EQUATIONS, sp.And(*holding), ""),))
    phases = []
    for phase in boundary.phases:
        if phase.kind is PhaseKind.CLOSED_FORM:
            phase = replace(phase, condition=sp.And(phase.condition, *holding))
        phases.append(phase)
    return replace(boundary, phases=tuple(phases))


def _with_parameters(boundary: Model, setting: Setting) -> Model:
    """The boundary with only the parameters that it uses, so that a grid solves it once for many points."""
    if boundary.parameters:
        return boundary
    parts = (*boundary.equations.values(), *boundary.outputs.values(), *(p.condition for p in boundary.phases))
    used = sp.Tuple(*parts, *boundary.requirements).free_symbols
    return replace(boundary, parameters=tuple(p for p in setting.parameters if p.symbol in used))


def _threshold(boundary: Model) -> Symbol:
    """The symbol that stands for a boundary's value in a phase's condition."""
    (name,) = boundary.outputs
    return {delta_star.name: delta_star, delta_c.name: delta_c}.get(name, Symbol(name, extended_nonnegative=True))


def _exact_phase(found: ExactPhase, outputs: Outputs) -> _SpecialPhase:
    """The recovered or the collapsed phase, with each output's value at that fit.

    The `candidate` is the fit: the true weights if `is_truth`, and otherwise zero weights. Its intercept is `bias`, and
    `is_bias_free` says that other intercepts are just as good.
    """
    candidate = found.candidate
    threshold = _threshold(found.boundary)
    values = {name: candidate.value_of(formula) for name, formula in outputs.formulas.items()}
    means = {name: candidate.value_of(mean) for name, mean in outputs.means.items()}
    if candidate.is_truth:
        name = "recovered"
        condition = s.delta > threshold
        description = "the true weights are recovered exactly"
        if candidate.potential.setting.data.covariates.null:  # some features have the variance 0
            description += " on the features that vary"
        otherwise = "the signal is missed"
    else:
        name = "collapsed"
        condition = s.delta >= threshold
        description = "the weights are exactly zero"
        if candidate.is_bias_free:
            description += " and the intercept is not determined"
        elif candidate.bias != 0:
            description += " and every sample gets the same label"
        otherwise = "the weights are not zero"
    phase = Phase(name, PhaseKind.CLOSED_FORM, condition, description, values, means, outputs.terms)
    return _SpecialPhase(phase, found.boundary, otherwise)


def _always_optimal(model: Model, setting: Setting, own: _SpecialPhase) -> Model:
    """The model of an estimator whose exact fit is optimal at every sample size, so that no equations are left.

    Least squares on noiseless data is an example. The true weights always have the loss 0, but are the only such fit
    only for δ > 1. So the exact fit's phase takes the place of the regular one, and the rest is underdetermined.
    """
    exact = own.phase
    reason = "the constraints and the least cost leave many fits, and the exact one is only one of them"
    phases = [
        Phase(exact.name, PhaseKind.EQUATIONS, exact.condition, exact.description),
        Phase("underdetermined", PhaseKind.NO_SOLUTION, exact.condition.negated, reason),
    ]
    solved = Model(model.name, model.title, model.parameters, (), {}, exact.outputs, means=exact.means)
    solved = replace(solved, steps=(model.steps[0], *_steps(own)), scope=model.scope, experiment=model.experiment)
    return _with_boundaries(with_typed(solved, exact.typed, ()), setting, phases, [own])


def _steps(special: _SpecialPhase) -> Iterator[Step]:
    """The steps of the printed derivation that state a special phase's outputs, if it has any, and its boundary.

    A boundary's equations are those of a simpler estimator. At an exact fit, the loss and the penalty are replaced by
    their directional derivatives there, and the displacement from that fit is given the size 1. For a threshold of
    existence, they are replaced by constraints. Their proxes are then projections, whose step is set to 1.
    """
    phase = special.phase
    boundary = special.boundary
    ((name, value),) = boundary.outputs.items()
    defined = [equation(Symbol(output), formula) for output, formula in phase.outputs.items() if formula is not sp.nan]
    if defined:
        yield Step(
            phase.name, f"The {phase.name} phase", tuple(defined),
            ("For ", phase.condition, f" {phase.description}. Any other output is undefined."),
            ("The cost is convex, so a fit is optimal if no direction from it goes downhill.",),
        )  # fmt: skip
    yield Step(
        f"{phase.name} boundary", f"The boundary of the {phase.name} phase",
        (equation(Symbol(name), value), *boundary.equations.values()),
        ("The phase holds for ", phase.condition, ". These are the estimator's own equations, with its loss and its "
         "penalty replaced by their leading terms at the boundary. That leaves one scale free, which is set to 1. "
         "The unknowns are the boundary's own."),
        ("That problem is convex-concave, so its root is the optimum.",), is_long=True,
    )  # fmt: skip


def _continuation(setting: Setting, phases: tuple[Phase, ...]) -> Continuation:
    """Where a solver starts to follow the root: from many samples if too few leave no solution, and otherwise δ = 1."""
    if s.delta in setting.definitions:  # δ is a formula such as 1/kappa, and no parameter that the solver can move
        return Continuation()
    needs_many = any(phase.name == "underdetermined" for phase in phases)
    start = s.delta + _EXTRA_SAMPLES if needs_many else sp.S.One
    return Continuation(((s.delta, start),), last=s.delta)


def _in_features_per_sample(model: Model, setting: Setting) -> Model:
    """The model with its threshold δ* inverted, if the user's parameter is 1/δ: kappa gets the threshold kappa_star."""
    ratio = 1 / setting.in_parameters(s.delta)
    if not ratio.is_Symbol or delta_star.name not in model.boundaries:
        return model
    limit = sp.Symbol(_free_name(model, f"{ratio.name}_star"), extended_nonnegative=True)
    old = model.boundaries[delta_star.name]

    def inverted(outputs: Mapping[str, Expr]) -> dict[str, Expr]:
        value = outputs[delta_star.name]
        return {limit.name: sp.oo if value == 0 else 1 / value}

    def restated(phase: Phase) -> Phase:
        relations = {test: test.reversed.func(ratio, limit) for test in phase.relations if test.has(delta_star)}
        return replace(phase, condition=substitute(phase.condition, relations))

    own_phases = []
    for phase in old.phases:
        if phase.kind is PhaseKind.CLOSED_FORM:
            phase = replace(phase, outputs=inverted(phase.outputs))
        own_phases.append(phase)
    boundaries = {name: boundary for name, boundary in model.boundaries.items() if boundary is not old}
    boundaries[limit.name] = replace(old, outputs=inverted(old.outputs), phases=tuple(own_phases))
    return replace(model, phases=tuple(map(restated, model.phases)), boundaries=boundaries)
