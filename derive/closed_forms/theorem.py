"""States a model's result as a paper's theorem would, for `derive show --theorem`.

A researcher who cites a result wants its statement without the derivation. This module assembles that statement, as a
list of paragraphs and displayed formulas, from a model that has been derived already.

The main case is an estimator that minimises Σ loss(t_i) + Σ penalty(w_j) over p weights w, where t_i is the margin or
residual of each of n samples. Its theorem has these parts:

1. The data, the estimator, and the limit n/p → δ.
2. The phases, which are the regions of the parameters that have different answers, and the thresholds between them.
3. Numbered equations in as few unknowns as possible (`smallest_system`). They say that a scalar function, the
   `Potential`, is stationary, and are written as means over the proximal maps of the loss and the penalty.
4. The limits of the outputs, as formulas in those unknowns, and the conditions under which they hold.

For the LASSO, for example, part 3 has two equations for τ and θ, where a fitted weight is soft thresholding at θ of the
true weight plus τ times a standard normal. For any other kind of model, the theorem repeats the last equations of its
derivation, which `model.steps` holds as named steps.

In some region a second system of equations may replace the model's own. That is a `Handover`. For example, where a fit
with a vanishing penalty interpolates the data, the equations are those of the interpolant of least norm. The theorem of
that system is printed after the model's own.

Where it can, a theorem also has its system in *typed* form, that is, in the grammar of model files, so that a user can
save it and solve it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.channel import CURVATURE, GAIN, NORM, NORM_SLOPE, SLOPE
from derive.closed_forms.fresh_names import fresh_names
from derive.closed_forms.system import SmallestSystem, smallest_system, with_functions
from derive.closed_forms.typed_system import TypedSystem, in_closed_form, spelled_out
from derive.formulas.integral import GaussianIntegral
from derive.formulas.lines import Abbreviations
from derive.formulas.operators import Minimum
from derive.formulas.special import T
from derive.limits.potential import Potential, potential_of
from derive.model import Handover, Model, PhaseKind, Prose, equation, substitute
from derive.model.presentation import in_the_limit, provisos, told_apart
from derive.model.rewriting import is_threshold, model_for, without_phases
from derive.model.symmetry import holding_at, reduce_by
from derive.problems import symbols as s
from derive.problems.notation import (
    FreshMean,
    Loss,
    Penalty,
    SampleMean,
    WeightMean,
)
from derive.problems.setting import Experiment, Fitter

_n = Symbol("n", positive=True)
# The symbols that are printed for the input of the loss's prox, that of the penalty's, and the loss's Moreau envelope.
_x, _field, _envelope = sp.symbols("omega upsilon M", real=True)
# A phase's own formula for an output is listed only if it has fewer operations than this.
_SHORT_OUTPUT = 8


@dataclass(frozen=True)
class Numbered:
    """An equation that is displayed with a number."""

    equation: sp.Eq


TheoremPart: TypeAlias = Prose | Basic | Numbered
"""A paragraph, a display, or a display with a number."""


@dataclass(frozen=True)
class Theorem:
    """The statement, in `parts`, of a `model`'s result where some parameters have `values`.

    `typed` is the same system in the grammar of model files, if it can be written so.
    """

    parts: tuple[TheoremPart, ...]
    typed: TypedSystem | None
    model: Model
    values: Mapping[Symbol, Expr]

    @property
    def model_file(self) -> str | None:
        if self.typed is None:
            return None
        free = [p for p in self.model.parameters if p.symbol not in self.values]
        return self.typed.as_file(self.model.title, free)


def theorem_of(model: Model, values: Mapping[Symbol, Expr], as_typed: bool, selected: Model | None = None) -> Theorem:
    """The theorem of a model where some parameters have `values`.

    With `as_typed`, the equations are shown as a model file has them, with one mean for each component of a law.
    `selected` is the system that is valid at the values, if the caller has found it. If it belongs to a handover, only
    that system is stated.
    """
    stated = partial(_of_one_system, values=values, as_typed=as_typed, asked=model)
    model = model_for(model, {symbol.name: value for symbol, value in values.items()})
    for handover in model.handovers:
        if selected is not None and handover.system is selected:
            own = stated(_where_it_answers(handover))
            interpolates = "the fit interpolates, and is that of the next estimator"
            opening = in_the_limit(handover) if handover.phase else interpolates
            return replace(own, parts=((f"At these values {opening}.",), *own.parts))
    theorem = stated(model)
    for handover in model.handovers:
        if handover.phase and handover.system is not None:
            further = stated(_where_it_answers(handover)).parts
            opening = f"In the {handover.phase} phase {in_the_limit(handover)}."
            theorem = replace(theorem, parts=(*theorem.parts, (opening,), *further), typed=None)
    return theorem


def _where_it_answers(handover: Handover) -> Model:
    """A handover's system, without the phases in which it does not replace the model.

    A handover's region is either a phase of the model, or where a formula in its root, the `margin`, is positive. In
    the second case that sign is the only test, so the system's phases are all dropped.
    """
    system = handover.system
    assert system is not None
    if handover.margin is not None:
        return without_phases(system)
    phases = tuple(phase for phase in system.phases if system.handover_in(phase) is None)
    return replace(system, phases=phases, handovers=())


def _of_one_system(model: Model, values: Mapping[Symbol, Expr], as_typed: bool, asked: Model) -> Theorem:
    """The theorem of one system of equations. `asked` is the model that the user named."""
    # Only an approximation bound has an `origin`. The Bayes and K-class models have a step named "problem".
    if model.origin is not None:
        return _without_a_file(_as_a_bound(model), model, values)
    if _has_step(model, "problem"):
        return _without_a_file(_as_narrated(model), model, values)
    named = {symbol.name: value for symbol, value in values.items()}
    # `reduced` omits each unknown that a symmetry makes 0 at these values, such as the intercept for equal classes.
    reduced = reduce_by(model, holding_at(model, named))
    experiment = model.experiment  # the estimator and its data, if the model was derived from those
    parts = []
    system = None
    if isinstance(experiment, Experiment):
        parts += _estimator(model, experiment)
        # Only the general derivation for a convex loss and penalty has equations in means over the proxes.
        if experiment.fitter is Fitter.ANY_CONVEX and _has_step(model, "stationarity"):
            potential = potential_of(experiment.setting)
            system = smallest_system(reduced, potential, experiment.outputs, values, _letters(model))
    parts += _phases(model, values)
    if system is None:
        typed = in_closed_form(reduced, values, fresh_names(_names_in(model)))
        parts += _from_steps(model, reduced, values)
    else:
        typed = spelled_out(system, potential, fresh_names({*_names_in(model), *map(str, system.unknowns)}))
        parts += _in_means(system, potential, typed if as_typed else None)
        if typed is None:
            typed = in_closed_form(reduced, values, fresh_names(_names_in(model)))
    if _has_step(model, "stationarity") and isinstance(experiment, Experiment):
        parts.append(_regularity(potential_of(experiment.setting)))
    if assumed := provisos(reduced, values, asked):
        parts.append(("All this is for ", *assumed, "."))
    apart = told_apart(model, (_n, _x, _field, _envelope, SLOPE, CURVATURE))
    names = Abbreviations(_names_in(model))
    return Theorem(tuple(each for part in parts for each in _shown(part, values, apart, names)), typed, model, values)


def _without_a_file(stated: Iterator[TheoremPart], model: Model, values: Mapping[Symbol, Expr]) -> Theorem:
    """The theorem with the parts `stated`, for a model that cannot be written as a model file."""
    apart = told_apart(model)
    names = Abbreviations(_names_in(model))
    return Theorem(tuple(each for part in stated for each in _shown(part, values, apart, names)), None, model, values)


def _has_step(model: Model, name: str) -> bool:
    return any(step.name == name for step in model.steps)


def _names_in(model: Model) -> set[str]:
    return {*model.symbols, *model.outputs}


def _with_commas(formulas: Iterable[Basic]) -> list[Basic | str]:
    listed: list[Basic | str] = []
    for formula in formulas:
        if listed:
            listed.append(", ")
        listed.append(formula)
    return listed


def _regularity(potential: Potential) -> Prose:
    """The sentence that a root counts only if V > 0 and the fit adds a positive variance to a test sample's t.

    V is the step of the loss's prox. If two classes have their own covariances, the first class's V and its q, the
    weights' mean square in that covariance, are named. The solver requires the same, which excludes any degenerate
    phase that the model does not list.
    """
    first = potential.overlaps[0]
    variance = potential.setting.in_parameters(potential.setting.data.variance) if potential.is_shared else first.q
    return (
        "These limits hold where the equations have a solution with ", sp.Gt(first.V, 0, evaluate=False), " and ",
        sp.Gt(variance, 0, evaluate=False), ". Anywhere else the fit is degenerate, or there is no single best one.",
    )  # fmt: skip


def _as_a_bound(model: Model) -> Iterator[TheoremPart]:
    """An approximation bound's inequalities, from its derivation. The model's outputs are only their right sides."""
    result = model.step("result")
    meanings = [part for p in model.parameters for part in ("; ", p.symbol, f" ({p.description})")][1:]
    yield ("The parameters are ", *meanings, ". ", *result.assumption, " Then")
    yield from (*result.formulas, result.reason)


def _as_narrated(model: Model) -> Iterator[TheoremPart]:
    """A theorem made of the derivation's own steps, without the working. Its phases and its assumptions come last."""
    for step in model.steps:
        if step.name in ("means", "stationary"):
            continue
        if step.name == "problem":
            yield (*step.reason, " ", *step.assumption)
        else:
            yield step.reason
        if step.name == "equations":
            yield from map(Numbered, step.formulas)
        else:
            yield from step.formulas
    yield from _phases(model, {})
    yield model.steps[-1].assumption


def _letters(model: Model) -> Callable[[str], str]:
    """A source of names for new unknowns. A name that is taken gives way to a spare Greek letter, while any is left."""
    taken = _names_in(model)
    fresh = fresh_names(taken)

    def letter(name: str) -> str:
        for candidate in (name, "zeta", "nu", "chi", "psi"):
            if candidate not in taken:
                return fresh(candidate)
        return fresh(name)

    return letter


def _shown(
    part: TheoremPart, values: Mapping[Symbol, Expr], apart: Mapping[Symbol, Symbol], names: Abbreviations
) -> Iterator[TheoremPart]:
    """A part as it is printed, and then the definitions of any abbreviations that it brings in.

    A formula gets the `values`, unless they leave it undefined. `apart` renames symbols that would print alike.
    """
    if isinstance(part, tuple) and not isinstance(part, Basic):
        yield tuple(each if isinstance(each, str) else substitute(each, apart) for each in part)
        return
    formula = part.equation if isinstance(part, Numbered) else part
    at_values = substitute(formula, values)
    if not at_values.has(sp.zoo, sp.nan):
        formula = at_values
    formula = substitute(formula, apart)
    definitions: list[Basic] = []
    if formula.has(GaussianIntegral, T) and isinstance(formula, sp.Eq):
        formula, *definitions = names.applied([formula])
    yield Numbered(formula) if isinstance(part, Numbered) else formula
    yield from definitions


def _estimator(model: Model, experiment: Experiment) -> list[TheoremPart]:
    """The opening: the data, the problem that the estimator solves, and the limit that is taken."""
    if experiment.transition is not None:
        return []
    step = model.step("estimator")
    data = experiment.setting.data
    # The step's formulas state the problem, up to the penalty's definition. The data's laws follow.
    count = 1 + next(place for place, formula in enumerate(step.formulas) if formula.args[:1] == (Penalty(s.w),))
    laws = _with_commas(step.formulas[count:])
    return [
        (*data.description(), " ", *data.assumptions(), " Here ", *laws, ". The estimator solves"),
        *step.formulas[:count],
        ("Let the samples ", _n, " and the features ", s.p, " grow with ", equation(_n / s.p, s.delta),
         ", and let the optimum be unique and stay bounded."),
    ]  # fmt: skip


def _phases(model: Model, values: Mapping[Symbol, Expr]) -> Iterator[TheoremPart]:
    """A sentence for each phase, and then the equations of each threshold between phases."""
    for phase in model.phases:
        handover = model.handover_in(phase)
        if handover is not None:
            outcome = handover.reason or "the limit is stated below"
            yield (f"Phase {phase.name}: for ", phase.condition, f", {outcome}.")
            continue
        verdict = {PhaseKind.NO_SOLUTION: ", and there is no solution.", PhaseKind.EQUATIONS: "."}.get(phase.kind, ": ")
        closed = {
            name: substitute(value, values)
            for name, value in phase.outputs.items()
            if value is not sp.nan and sp.count_ops(value) < _SHORT_OUTPUT
        }
        listed = _with_commas(equation(Symbol(name), value) for name, value in closed.items())
        stop = "." if listed else ""
        yield (f"Phase {phase.name}: for ", phase.condition, f", {phase.description}{verdict}", *listed, stop)
    for name, boundary in model.boundaries.items():
        yield from _threshold(name, boundary, {symbol.name: value for symbol, value in values.items()})
        if not is_threshold(model, name):
            yield (Symbol(name), " itself moves with the sample size, so the phase changes where the two are equal.")


def _threshold(name: str, boundary: Model, named: Mapping[str, Expr], mark: str = "") -> Iterator[TheoremPart]:
    """The formula or the equations of a threshold, which is the output `name` of the model `boundary`.

    The boundary's unknowns get a subscript, the `mark`, since the main model may have unknowns of the same names.
    """
    reduced = reduce_by(boundary, holding_at(boundary, named))
    if not mark:  # the "star" of delta_star
        _, _, mark = name.rpartition("_")
    marked = {u.symbol: Symbol(f"{u.name}_{mark}", **u.symbol.assumptions0) for u in reduced.unknowns}
    cases = [(p.condition, p.outputs[name]) for p in boundary.phases if p.kind is PhaseKind.CLOSED_FORM]
    words: Prose = tuple(each for test, value in cases for each in (" It is ", value, " for ", test, "."))
    if not reduced.unknowns:
        yield ("The threshold is ", equation(Symbol(name), reduced.outputs[name]), ".", *words)
    else:
        yield ("The threshold ", Symbol(name), " is fixed by the next equations.", *words)
        yield from (
            substitute(f, marked) for f in (equation(Symbol(name), reduced.outputs[name]), *reduced.equations.values())
        )
    for inner, model in boundary.boundaries.items():
        yield from _threshold(inner, model, named, inner.partition("_")[0])


def _from_steps(model: Model, reduced: Model, values: Mapping[Symbol, Expr]) -> Iterator[TheoremPart]:
    """The equations and outputs as the derivation ends with them."""
    steps = {step.name: step for step in model.steps}
    count = len(reduced.unknowns)
    if "equations" in steps and reduced is model:
        stated = steps["equations"].formulas
    else:
        stated = tuple(reduced.equations.values())
    if count:
        unknowns = _with_commas(unknown.symbol for unknown in reduced.unknowns)
        yield ("The unknowns ", *unknowns, " solve the numbered equations.")
    elif stated:
        yield ("Put",)
    yield from (Numbered(formula) if place < count else formula for place, formula in enumerate(stated))
    if "outputs" in steps and reduced is model:
        outputs = tuple({formula.lhs: formula for formula in steps["outputs"].formulas}.values())
    else:
        defined = {name: value for name, value in reduced.outputs.items() if value is not sp.nan and str(value) != name}
        outputs = tuple(equation(Symbol(name), value) for name, value in defined.items())
    if outputs:
        yield ("The limits are" if model.experiment else "The results are",)
        yield from outputs


def _in_means(system: SmallestSystem, potential: Potential, typed: TypedSystem | None) -> Iterator[TheoremPart]:
    """The equations in means over the proxes, what their symbols stand for, and the limits of the outputs.

    If the `typed` form is given, its equations and outputs are shown in place of the system's own.
    """
    setting = potential.setting
    stated = system if typed is None else typed
    unknowns = _with_commas(system.unknowns)
    yield ("With independent standard normals ", s.G, " and ", s.H, ", the unknowns ", *unknowns, " solve")
    yield from map(Numbered, stated.equations)
    shape = {s.shape: s.w0 / system.at(setting.data.signal_scale)}
    outputs = {
        name: with_functions(x, setting.loss_weight * Loss(s.t), Penalty(s.w)).xreplace(shape)
        for name, x in stated.outputs.items()
    }
    whole = sp.Tuple(*stated.equations, *outputs.values())
    if typed is not None:
        yield ("where prox(F, z, x, s) is the z that minimises F + (z - x)^2/(2s), and",)
        yield from (equation(name, value) for name, value in typed.definitions.items())
    if whole.has(SampleMean, FreshMean):
        point, step = system.loss_input
        envelope = equation(_envelope, Minimum(setting.loss_weight * Loss(s.t) + (s.t - _x) ** 2 / (2 * step), s.t))
        yield ("where ", SLOPE, " and ", CURVATURE, " are the derivatives in ", _x, " of ",
               envelope, " at ", equation(_x, point),
               ". A fitted sample has the minimiser ", s.t, ", and a fresh one has ", equation(s.t, _x), ".",
               *potential.setting.data.limit_law())  # fmt: skip
    if setting.has_norm:
        yield (equation(NORM, sp.sqrt(s.N)), " is the weights' norm, and ", NORM_SLOPE, " the derivative in it.")
    if whole.has(s.in_class1, s.in_class0):
        yield (s.in_class1, " and ", s.in_class0, " are the indicators of the labels 1 and ", sp.S.NegativeOne, ".")
    if whole.has(WeightMean):
        point, step = system.penalty_input
        yield ("A fitted weight ", s.w, " minimises ", system.penalty + (s.w - _field) ** 2 / (2 * step), " at ",
               equation(_field, point), ", and ", GAIN, " is its derivative in ", _field, ".")  # fmt: skip
        if setting.data.covariates.null:
            weight = equation(s.w, system.at(potential.null_weight))
            yield ("Where ", equation(s.Lambda, sp.S.Zero), ", the weight is ", weight, " and that derivative is 0.")
    yield from _limits(system, outputs)


def _limits(system: SmallestSystem, outputs: Mapping[str, Expr]) -> Iterator[TheoremPart]:
    """The outputs' formulas, and a remark on any unknown that differs from the output of the same name."""
    # In a limit such as lambda=0+, the output V is infinite. The equations are then those of the interpolating
    # estimator, whose own unknown V is finite.
    namesakes = [name for name in map(str, system.unknowns) if outputs.get(name) in (sp.oo, sp.nan)]
    yield ("The limits are",)
    for name, value in outputs.items():
        if str(value) != name and name not in namesakes and value is not sp.nan:
            yield equation(Symbol(name), value)
    for name in namesakes:
        fate = "No limit is derived for the output of that name."
        if outputs[name] is sp.oo:
            fate = "The output of that name has no finite limit."
        yield ("The unknown ", Symbol(name), f" is this estimator's own. {fate}")
