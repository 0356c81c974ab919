"""A model's result alone, as a paper states it, and the same system as a model file."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.calculus.channel import CURVATURE, GAIN, NORM, NORM_SLOPE, SLOPE
from derive.closed_forms.expansion import fresh_names
from derive.closed_forms.system import System, smallest_system, with_functions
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
_x, _field, _envelope = sp.symbols("omega upsilon M", real=True)


@dataclass(frozen=True)
class Numbered:
    equation: sp.Eq


Part: TypeAlias = Prose | Basic | Numbered
"""A paragraph, a display, or a display with a number."""


@dataclass(frozen=True)
class Theorem:
    """`typed` is the same system in the grammar of model files, if it can be written so."""

    parts: tuple[Part, ...]
    typed: TypedSystem | None
    model: Model
    values: Mapping[Symbol, Expr]

    @property
    def model_file(self) -> str | None:
        return self.typed and self.typed.as_file(
            self.model.title, [p for p in self.model.parameters if p.symbol not in self.values]
        )


def theorem_of(model: Model, values: Mapping[Symbol, Expr], as_typed: bool, selected: Model | None = None) -> Theorem:
    """With `as_typed`, the equations are shown as a model file has them, one mean for each component of a law.

    If the values have `selected` a system that answers in the model's place, only that system is stated.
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
    """A handover's system, without the phases in which it does not stand for the model."""
    system = handover.system
    assert system is not None
    if handover.margin is not None:
        return without_phases(system)
    phases = tuple(phase for phase in system.phases if system.handover_in(phase) is None)
    return replace(system, phases=phases, handovers=())


def _of_one_system(model: Model, values: Mapping[Symbol, Expr], as_typed: bool, asked: Model) -> Theorem:
    named = {symbol.name: value for symbol, value in values.items()}
    if any(step.name == "problem" for step in model.steps) or model.origin is not None:
        apart, names = told_apart(model), Abbreviations({*model.symbols, *model.outputs})
        stated = _as_narrated(model) if model.origin is None else _as_a_bound(model)
        parts = [each for part in stated for each in _shown(part, values, apart, names)]
        return Theorem(tuple(parts), None, model, values)
    reduced, experiment = reduce_by(model, holding_at(model, named)), model.experiment
    parts = []
    system = None
    if isinstance(experiment, Experiment):
        parts += _estimator(model, experiment)
        if experiment.fitter is Fitter.ANY_CONVEX and any(step.name == "stationarity" for step in model.steps):
            potential = potential_of(experiment.setting)
            system = smallest_system(reduced, potential, experiment.outputs, values, _letters(model))
    parts += _phases(model, values)
    if system is None:
        typed = in_closed_form(reduced, values, fresh_names({*model.symbols, *model.outputs}))
        parts += _from_steps(model, reduced, values)
    else:
        typed = spelled_out(
            system, potential, fresh_names({*model.symbols, *model.outputs, *map(str, system.unknowns)})
        )
        parts += _in_means(system, potential, typed if as_typed else None)
        typed = typed or in_closed_form(reduced, values, fresh_names({*model.symbols, *model.outputs}))
    if any(step.name == "stationarity" for step in model.steps) and isinstance(experiment, Experiment):
        parts.append(_regularity(potential_of(experiment.setting)))
    if assumed := provisos(reduced, values, asked):
        parts.append(("All this is for ", *assumed, "."))
    apart = told_apart(model, (_n, _x, _field, _envelope, SLOPE, CURVATURE))
    names = Abbreviations({*model.symbols, *model.outputs})
    return Theorem(tuple(each for part in parts for each in _shown(part, values, apart, names)), typed, model, values)


def _regularity(potential: Potential) -> Prose:
    """The solver asks the same of every root, so a degenerate phase that is not listed is still left out."""
    first = potential.overlaps[0]
    variance = potential.setting.in_parameters(potential.setting.data.variance) if potential.is_shared else first.q
    return (
        "These limits hold where the equations have a solution with ", sp.Gt(first.V, 0, evaluate=False), " and ",
        sp.Gt(variance, 0, evaluate=False), ". Anywhere else the fit is degenerate, or there is no single best one.",
    )  # fmt: skip


def _as_a_bound(model: Model) -> Iterator[Part]:
    """Its inequalities, as the derivation states them. The model's outputs hold only their right sides."""
    result = model.step("result")
    meanings = [part for p in model.parameters for part in ("; ", p.symbol, f" ({p.description})")][1:]
    yield ("The parameters are ", *meanings, ". ", *result.assumption, " Then")
    yield from (*result.formulas, result.reason)


def _as_narrated(model: Model) -> Iterator[Part]:
    """A derivation that is a theorem already, but for its working. It ends with what it rests on."""
    for step in (step for step in model.steps if step.name not in ("means", "stationary")):
        yield (*step.reason, " ", *step.assumption) if step.name == "problem" else step.reason
        yield from map(Numbered, step.formulas) if step.name == "equations" else step.formulas
    yield from _phases(model, {})
    yield model.steps[-1].assumption


def _letters(model: Model) -> Callable[[str], str]:
    taken, spare = {*model.symbols, *model.outputs}, ["zeta", "nu", "chi", "psi"]
    fresh = fresh_names(taken)
    return lambda name: fresh(name if name not in taken else next((each for each in spare if each not in taken), name))


def _shown(
    part: Part, values: Mapping[Symbol, Expr], apart: Mapping[Symbol, Symbol], names: Abbreviations
) -> Iterator[Part]:
    if isinstance(part, tuple) and not isinstance(part, Basic):
        yield tuple(each if isinstance(each, str) else substitute(each, apart) for each in part)
        return
    formula = part.equation if isinstance(part, Numbered) else part
    formula = substitute(formula if (at := substitute(formula, values)).has(sp.zoo, sp.nan) else at, apart)
    first, *definitions = (
        names.applied([formula]) if formula.has(GaussianIntegral, T) and isinstance(formula, sp.Eq) else [formula]
    )
    yield from (Numbered(first) if isinstance(part, Numbered) else first, *definitions)


def _estimator(model: Model, experiment: Experiment) -> list[Part]:
    if experiment.transition is not None:
        return []
    step, data = model.step("estimator"), experiment.setting.data
    count = 1 + next(place for place, formula in enumerate(step.formulas) if formula.args[:1] == (Penalty(s.w),))
    laws = [each for law in step.formulas[count:] for each in (law, ", ")][:-1]
    return [
        (*data.description(), " ", *data.assumptions(), " Here ", *laws, ". The estimator solves"),
        *step.formulas[:count],
        ("Let the samples ", _n, " and the features ", s.p, " grow with ", equation(_n / s.p, s.delta),
         ", and let the optimum be unique and stay bounded."),
    ]  # fmt: skip


def _phases(model: Model, values: Mapping[Symbol, Expr]) -> Iterator[Part]:
    for phase in model.phases:
        if (handover := model.handover_in(phase)) is not None:
            outcome = handover.reason or "the limit is stated below"
            yield (f"Phase {phase.name}: for ", phase.condition, f", {outcome}.")
            continue
        verdict = {PhaseKind.NO_SOLUTION: ", and there is no solution.", PhaseKind.EQUATIONS: "."}.get(phase.kind, ": ")
        closed = {
            name: substitute(value, values)
            for name, value in phase.outputs.items()
            if value is not sp.nan and sp.count_ops(value) < 8
        }
        listed = [each for name, value in closed.items() for each in (equation(Symbol(name), value), ", ")][:-1]
        yield (
            f"Phase {phase.name}: for ",
            phase.condition,
            f", {phase.description}{verdict}",
            *listed,
            "." if listed else "",
        )
    for name, boundary in model.boundaries.items():
        yield from _threshold(name, boundary, {symbol.name: value for symbol, value in values.items()})
        if not is_threshold(model, name):
            yield (Symbol(name), " itself moves with the sample size, so the phase changes where the two are equal.")


def _threshold(name: str, boundary: Model, named: Mapping[str, Expr], mark: str = "") -> Iterator[Part]:
    """Its unknowns get the mark of the boundary, since the model may have others of their names."""
    reduced = reduce_by(boundary, holding_at(boundary, named))
    mark = mark or name.rpartition("_")[2]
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


def _from_steps(model: Model, reduced: Model, values: Mapping[Symbol, Expr]) -> Iterator[Part]:
    """The equations and outputs as the derivation ends with them."""
    steps, count = {step.name: step for step in model.steps}, len(reduced.unknowns)
    stated = (
        steps["equations"].formulas if "equations" in steps and reduced is model else tuple(reduced.equations.values())
    )
    if count:
        unknowns = [each for unknown in reduced.unknowns for each in (unknown.symbol, ", ")][:-1]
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


def _in_means(system: System, potential: Potential, typed: TypedSystem | None) -> Iterator[Part]:
    setting, unknowns = potential.setting, [each for unknown in system.unknowns for each in (unknown, ", ")][:-1]
    yield ("With independent standard normals ", s.G, " and ", s.H, ", the unknowns ", *unknowns, " solve")
    yield from map(Numbered, (typed or system).equations)
    shape = {s.shape: s.w0 / system.at(setting.data.signal_scale)}
    outputs = {
        name: with_functions(x, setting.loss_weight * Loss(s.t), Penalty(s.w)).xreplace(shape)
        for name, x in (typed or system).outputs.items()
    }
    whole = sp.Tuple(*(typed or system).equations, *outputs.values())
    if typed is not None:
        yield ("where prox(F, z, x, s) is the z that minimises F + (z - x)^2/(2s), and",)
        yield from (equation(name, value) for name, value in typed.definitions.items())
    if whole.has(SampleMean, FreshMean):
        point, step = system.x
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
        point, step = system.field
        yield ("A fitted weight ", s.w, " minimises ", system.penalty + (s.w - _field) ** 2 / (2 * step), " at ",
               equation(_field, point), ", and ", GAIN, " is its derivative in ", _field, ".")  # fmt: skip
        if setting.data.covariates.null:
            weight = equation(s.w, system.at(potential.null_weight))
            yield ("Where ", equation(s.Lambda, sp.S.Zero), ", the weight is ", weight, " and that derivative is 0.")
    # In a limit, the fit's own V is infinite, and the unknown of that name belongs to the constrained estimator.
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
