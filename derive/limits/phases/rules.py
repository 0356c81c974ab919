"""Which phases an estimator has, read from its loss and its penalty, and its outputs in each."""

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
    INSEPARABLE,
    feasibility_threshold,
    is_hard_margin,
    uniqueness_threshold,
)
from derive.limits.phases.findings import Finding
from derive.limits.phases.shortcuts import Shortcuts
from derive.limits.phases.symbols import delta_c, delta_star
from derive.limits.phases.tangent import constant_boundary
from derive.limits.potential import Potential, potential_of
from derive.model import Continuation, Handover, Model, Phase, PhaseKind, Step, equation, substitute
from derive.model.rewriting import with_typed
from derive.problems import symbols as s
from derive.problems.linear import as_linear
from derive.problems.setting import Outputs, Setting
from derive.terms.term import Term

_Found = TypeVar("_Found")


class _Special(NamedTuple):
    """A phase, and what the regular one says of itself because of it."""

    phase: Phase
    boundary: Model
    otherwise: str


def with_phases(
    model: Model, potential: Potential, outputs: Outputs, at_zero: Callable[[], Outputs], shortcuts: Shortcuts
) -> Model:
    """`at_zero` gives the outputs as typed for zero weights."""
    setting = potential.setting
    doubts: list[str] = []
    free = partial(_free_name, model)
    potential = _as_linear_if_it_is(potential)

    def unless_not_derived(find: Callable[[Potential, str], _Found | None], name: str) -> _Found | None:
        try:
            return find(potential, name)
        except (NotDerived, InputError) as reason:
            doubts.append(str(reason))
            return None

    recovery, special = unless_not_derived(findings.recovery, free("delta_r")), list[_Special]()
    collapse: Finding | None
    if (known := shortcuts.collapse(model, potential)) is not None:
        model, collapse = known
    else:
        collapse = unless_not_derived(findings.collapse, free(delta_c.name))
    for finding in filter(None, (recovery, collapse)):
        own = _exact_phase(finding, outputs if finding is recovery else at_zero())
        if finding.is_always_optimal:
            return _always_optimal(model, setting, own)
        special.append(own)
    # The threshold that papers call δ* is that of separability, if there is one, and otherwise that of uniqueness.
    is_margin = is_hard_margin(setting)
    feasibility = partial(feasibility_threshold, shortcuts=shortcuts)
    uniqueness = partial(uniqueness_threshold, shortcuts=shortcuts)
    if is_margin and (boundary := unless_not_derived(feasibility, free(delta_star.name))):
        phase = Phase("inseparable", PhaseKind.NO_SOLUTION, s.delta >= _threshold(boundary), INSEPARABLE)
        special.append(_Special(phase, boundary, "the data are separable"))
    if found := unless_not_derived(uniqueness, free("delta_u" if is_margin else delta_star.name)):
        phase = Phase("underdetermined", PhaseKind.NO_SOLUTION, s.delta <= _threshold(found[0]), found[1])
        special.append(_Special(phase, found[0], "there are enough samples"))
    if not is_margin and (boundary := unless_not_derived(feasibility, free("delta_f"))):
        phase = Phase("infeasible", PhaseKind.NO_SOLUTION, s.delta >= _threshold(boundary), INFEASIBLE)
        special.append(_Special(phase, boundary, "the constraints can be met"))
    if any(map(vanishing_sizes, (setting.convex_penalty, *setting.convex_losses.values()))):
        doubts.append("some values of the parameters flatten a piece of the loss or the penalty")
    model = replace(model, doubt=doubts[0] if doubts else "")
    steps = (step for each in special for step in _steps(each))
    model = replace(model, steps=(*model.steps, *steps))
    if special:
        condition = sp.And(*(each.phase.condition.negated for each in special))
        name = "separable" if special[0].phase.name == "inseparable" else "regular"
        regular = Phase(name, PhaseKind.EQUATIONS, condition, special[0].otherwise)
        model = _with(model, setting, [regular, *(each.phase for each in special)], special)
    return _in_features_per_sample(replace(model, route=_continuation(setting, model.phases)), setting)


def _free_name(model: Model, name: str) -> str:
    """A boundary's usual name, lengthened if the user has declared it."""
    is_taken = name in model.symbols or name in model.outputs
    return _free_name(model, name + "_") if is_taken else name


def _as_linear_if_it_is(potential: Potential) -> Potential:
    """A response that is the true score plus noise has the phases of the linear model."""
    setting = potential.setting
    linear = None if setting.is_in_score else as_linear(setting.data)
    return potential if linear is None or linear is setting.data else potential_of(replace(setting, data=linear))


def without_any_solution(potential: Potential, outputs: Outputs, reason: str) -> Model:
    """An estimator that has no single best fit at any sample size."""
    model = model_without_equations(potential, outputs.formulas)
    boundary = constant_boundary(_free_name(model, delta_star.name), sp.oo)
    never = Phase("underdetermined", PhaseKind.NO_SOLUTION, s.delta <= _threshold(boundary), reason)
    regular = Phase("regular", PhaseKind.EQUATIONS, s.delta > _threshold(boundary), "the intercept has a best value")
    special = _Special(never, boundary, regular.description)
    return _with(model, potential.setting, [regular, never], [special])


def with_interpolating(
    model: Model,
    constrained: Setting,
    outputs: Outputs,
    bound: Expr,
    conditions: tuple[Term, ...],
    shortcuts: Shortcuts,
) -> Model:
    """With the phase in which every loss is least. It ends where the constrained estimator's q̂ reaches the bound."""
    potential = potential_of(constrained)
    exact = limit_model(potential, outputs.formulas, outputs.means)
    exact = with_phases(with_typed(exact, outputs.terms, conditions), potential, outputs, lambda: outputs, shortcuts)
    if s.q_hat.name not in exact.symbols:
        return model
    phases = (replace(p, name="interpolating") if p.kind is PhaseKind.EQUATIONS else p for p in exact.phases)
    bound = constrained.in_parameters(bound * potential.noise_level**2)
    step = Step(
        "interpolating", "The interpolating phase", tuple(exact.equations.values()),
        ("The cost has a kink where every loss is least. If these equations, of the fit of least penalty there, have "
         "a root with ", sp.Lt(s.q_hat, bound, evaluate=False), ", that fit is the optimum and gives the outputs."),
        ("The cost is convex, so a fit is optimal if its multipliers lie in the subdifferential.",), is_long=True,
    )  # fmt: skip
    margin = bound - s.q_hat
    exact = replace(exact, phases=tuple(phases), requirements=(*exact.requirements, margin))
    return replace(model, handovers=(Handover(exact, margin=margin),), steps=(*model.steps, step))


def _with(model: Model, setting: Setting, phases: list[Phase], special: list[_Special]) -> Model:
    boundaries = {next(iter(x.boundary.outputs)): _with_parameters(_gated(x.boundary), setting) for x in special}
    stated = tuple(replace(phase, condition=setting.in_parameters(phase.condition)) for phase in phases)
    return replace(model, phases=stated, boundaries=boundaries)


def _gated(boundary: Model) -> Model:
    """A boundary's requirements are checked at a root, so a value that needs none gets them as its conditions."""
    if not boundary.requirements:
        return boundary
    holding = [sp.Gt(requirement, 0, evaluate=False) for requirement in boundary.requirements]
    if not boundary.phases and sp.oo in boundary.outputs.values():
        return replace(boundary, phases=(Phase("general", PhaseKind.EQUATIONS, sp.And(*holding), ""),))
    phases = (
        replace(phase, condition=sp.And(phase.condition, *holding)) if phase.kind is PhaseKind.CLOSED_FORM else phase
        for phase in boundary.phases
    )
    return replace(boundary, phases=tuple(phases))


def _with_parameters(boundary: Model, setting: Setting) -> Model:
    """Only those that it uses, so that a grid solves it once for many points."""
    parts = (*boundary.equations.values(), *boundary.outputs.values(), *(p.condition for p in boundary.phases))
    used = sp.Tuple(*parts, *boundary.requirements).free_symbols
    return replace(boundary, parameters=boundary.parameters or tuple(p for p in setting.parameters if p.symbol in used))


def _threshold(boundary: Model) -> Symbol:
    (name,) = boundary.outputs
    return {delta_star.name: delta_star, delta_c.name: delta_c}.get(name, Symbol(name, extended_nonnegative=True))


def _exact_phase(finding: Finding, outputs: Outputs) -> _Special:
    candidate, threshold = finding.candidate, _threshold(finding.boundary)
    values, means = ({name: candidate.value_of(x) for name, x in each.items()} for each in outputs[:2])
    if candidate.is_truth:
        where = " on the features that vary" if candidate.potential.setting.data.covariates.null else ""
        exactly = f"the true weights are recovered exactly{where}"
        named = "recovered", s.delta > threshold, exactly, "the signal is missed"
    else:
        sameness = "" if candidate.bias == 0 else " and every sample gets the same label"
        if candidate.is_bias_free:
            sameness = " and the intercept is not determined"
        named = "collapsed", s.delta >= threshold, f"the weights are exactly zero{sameness}", "the weights are not zero"
    phase = Phase(named[0], PhaseKind.CLOSED_FORM, named[1], named[2], values, means, outputs.terms)
    return _Special(phase, finding.boundary, named[3])


def _always_optimal(model: Model, setting: Setting, own: _Special) -> Model:
    """No equations are left to solve."""
    exact, reason = (
        own.phase,
        "the constraints and the least cost leave many fits, and the exact one is only one of them",
    )
    phases = [
        Phase(exact.name, PhaseKind.EQUATIONS, exact.condition, exact.description),
        Phase("underdetermined", PhaseKind.NO_SOLUTION, exact.condition.negated, reason),
    ]
    solved = Model(model.name, model.title, model.parameters, (), {}, exact.outputs, means=exact.means)
    solved = replace(solved, steps=(model.steps[0], *_steps(own)), scope=model.scope, experiment=model.experiment)
    return _with(with_typed(solved, exact.typed, ()), setting, phases, [own])


def _steps(special: _Special) -> Iterator[Step]:
    phase, boundary, ((name, value),) = special.phase, special.boundary, special.boundary.outputs.items()
    if defined := [equation(Symbol(name), x) for name, x in phase.outputs.items() if x is not sp.nan]:
        yield Step(
            phase.name, f"The {phase.name} phase", tuple(defined),
            ("For ", phase.condition, f" {phase.description}. Any other output is undefined."),
            ("The cost is convex, so a fit is optimal if no direction from it goes downhill.",),
        )  # fmt: skip
    yield Step(
        f"{phase.name} boundary", f"The boundary of the {phase.name} phase",
        (equation(Symbol(name), value), *boundary.equations.values()),
        ("The phase holds for ", phase.condition, ". These are the estimator's own equations, with its loss and its "
         "penalty replaced by what counts of them there, and with the scale that this frees set to 1. The unknowns "
         "are the boundary's own."),
        ("That problem is convex-concave, so its root is the optimum.",), is_long=True,
    )  # fmt: skip


def _continuation(setting: Setting, phases: tuple[Phase, ...]) -> Continuation:
    """Start from many samples where too few leave no solution, and otherwise from few."""
    if s.delta in setting.definitions:
        return Continuation()
    needs_many = any(phase.name == "underdetermined" for phase in phases)
    return Continuation(((s.delta, s.delta + 10 if needs_many else sp.S.One),), last=s.delta)


def _in_features_per_sample(model: Model, setting: Setting) -> Model:
    """With delta = 1/kappa, a threshold is stated for kappa."""
    ratio = 1 / setting.in_parameters(s.delta)
    if not ratio.is_Symbol or delta_star.name not in model.boundaries:
        return model
    limit = sp.Symbol(_free_name(model, f"{ratio.name}_star"), extended_nonnegative=True)
    old = model.boundaries[delta_star.name]

    def inverted(outputs: Mapping[str, Expr]) -> dict[str, Expr]:
        value = outputs[delta_star.name]
        return {limit.name: sp.oo if value == 0 else 1 / value}

    def restated(phase: Phase) -> Phase:
        relations = {r: r.reversed.func(ratio, limit) for r in phase.relations if r.has(delta_star)}
        return replace(phase, condition=substitute(phase.condition, relations))

    own = (replace(p, outputs=inverted(p.outputs)) if p.kind is PhaseKind.CLOSED_FORM else p for p in old.phases)
    boundaries = {name: boundary for name, boundary in model.boundaries.items() if boundary is not old}
    boundaries[limit.name] = replace(old, outputs=inverted(old.outputs), phases=tuple(own))
    return replace(model, phases=tuple(map(restated, model.phases)), boundaries=boundaries)
