"""Models made from other models, and the choice of the model that holds at given values of the parameters.

A `Model` is immutable, so the solvers and the printers ask here for the variant that they need:

- with symbols replaced (`with_values`, `reparametrized`);
- for one phase, which is a region of the parameters where the answer has one form (`in_phase`, `without_phases`);
- for the test that decides a handover, a region where another system answers in its place (`margin_model`);
- derived afresh with some values typed in (`model_at`, `model_for`).

The last is needed because a derivation in symbols holds only for general values. It may fail at a closed end of a
parameter's domain, such as λ = 0, or where a requirement of a phase boundary is not positive. Some variants are cached,
because models are compared by identity.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache

import sympy as sp
from sympy import Basic, Expr

from derive.calculus.signs import known_sign
from derive.formulas.declared import Declared
from derive.formulas.trees import proved_sign, put_in
from derive.model import Continuation, Handover, Model, Phase, PhaseKind, Symmetry, Typed, Variable, substitute
from derive.terms.term import Term

MARGIN = "margin of the fit"
"""The one output of a `margin_model`. No name in a model file has a space."""


def with_values(model: Model, values: Mapping[Expr, Expr]) -> Model:
    """The model with symbols replaced in everything that is solved and evaluated."""

    def at(formulas: Mapping[str, Basic]) -> dict[str, Basic]:
        return {name: substitute(formula, values) for name, formula in formulas.items()}

    typed = {(name, substitute(formula, values)): term for (name, formula), term in model.typed.formulas.items()}
    return replace(
        model,
        typed=replace(model.typed, formulas=typed),
        means=at(model.means),
        equations=at(model.equations),
        outputs=at(model.outputs),
        drifts=at(model.drifts),
        requirements=tuple(substitute(formula, values) for formula in model.requirements),
        source=None,
        handovers=(),
    )


def reparametrized(model: Model, values: Mapping[Expr, Expr], parameters: tuple[Variable, ...]) -> Model:
    """A boundary's model with some of its parameters replaced by formulas in `parameters`."""
    used = set().union(*(values.get(p.symbol, p.symbol).free_symbols for p in model.parameters))
    phases = []
    for phase in model.phases:
        sides = (side.xreplace(values) for side in phase.condition.args)
        condition = phase.condition.func(*sides, evaluate=False)
        outputs = {name: substitute(value, values) for name, value in phase.outputs.items()}
        phases.append(replace(phase, condition=condition, outputs=outputs))
    last = model.route.last if model.route.last in used else None
    start = tuple((symbol, value.xreplace(values)) for symbol, value in model.route.start if symbol in used)
    return replace(
        with_values(model, values),
        parameters=tuple(parameter for parameter in parameters if parameter.symbol in used),
        phases=tuple(phases),
        symmetries=tuple(symmetry for symmetry in model.symmetries if _keeps(symmetry, values)),
        boundaries={name: reparametrized(boundary, values, parameters) for name, boundary in model.boundaries.items()},
        route=Continuation(start, last),
    )


def with_real_parameter(model: Model, whole: Variable) -> Model:
    """The model in which the whole-number parameter `whole` may take any real value in its range."""
    real = replace(whole, symbol=Declared(whole.name, whole.domain, getattr(whole.symbol, "latex", "")), integer=False)
    parameters = tuple(real if parameter == whole else parameter for parameter in model.parameters)
    return replace(with_values(model, {whole.symbol: real.symbol}), parameters=parameters)


def _keeps(symmetry: Symmetry, values: Mapping[Expr, Expr]) -> bool:
    """Whether a symmetry survives a change of parameters: its parameter's special value must map to itself."""
    replaced = values.get(symmetry.parameter, symmetry.parameter)
    if not replaced.has(symmetry.parameter):
        return False
    return bool(replaced.subs(symmetry.parameter, symmetry.value) == symmetry.value)


def with_typed(base: Model, terms: Mapping[str, Term], conditions: tuple[Term, ...]) -> Model:
    """The model with the `terms` that some outputs were typed as, and the `conditions` that must exist at a solution.

    An output that is undefined in this model gets no term.
    """
    typed = {(name, base.outputs[name]): term for name, term in terms.items() if base.outputs[name] is not sp.nan}
    return replace(base, typed=Typed(typed, conditions))


def in_closed_form(model: Model, phase: Phase) -> Model:
    """A closed-form phase's outputs as a model of their own."""
    base = Model(model.name, model.title, model.parameters, (), {}, phase.outputs, means=phase.means)
    return with_typed(base, phase.typed, model.typed.conditions)


@lru_cache(maxsize=64)
def in_phase(model: Model, phase: Phase | None) -> Model:
    """The equations and the outputs that hold in a phase."""
    if phase is not None and phase.kind is PhaseKind.CLOSED_FORM:
        return in_closed_form(model, phase)
    return model


@lru_cache(maxsize=64)
def without_phases(model: Model) -> Model:
    """The equations alone, whose root is then the only sign that they hold."""
    return replace(model, phases=(), boundaries={}, handovers=())


@lru_cache(maxsize=64)
def margin_model(handover: Handover) -> Model:
    """A handover's system with one output, its margin: the formula that is positive where that system answers.

    The margin may have either sign here. It is undefined in a closed-form phase.
    """
    system = handover.system
    assert system is not None
    phases = []
    for phase in system.phases:
        if phase.kind is PhaseKind.CLOSED_FORM:
            phase = replace(phase, outputs={MARGIN: sp.nan}, means={}, typed={})
        phases.append(phase)
    return replace(
        system,
        outputs={MARGIN: handover.margin},
        phases=tuple(phases),
        means={},
        typed=Typed(conditions=system.typed.conditions),
        requirements=tuple(each for each in system.requirements if each != handover.margin),
    )


def deciding_formulas(model: Model) -> Iterator[Basic]:
    """Every formula that has a say in the phase."""
    yield from (phase.condition for phase in model.phases)
    for boundary in model.boundaries.values():
        yield from (*boundary.equations.values(), *boundary.outputs.values(), *boundary.requirements)
        yield from (value for phase in boundary.phases for value in phase.outputs.values())
        yield from deciding_formulas(boundary)


def deciding_the_piece(model: Model) -> Iterator[Basic]:
    """Every formula that has a say in the phase, of the model or of a system that answers in its place."""
    yield from deciding_formulas(model)
    for handover in model.handovers:
        if handover.system is not None:
            yield from deciding_the_piece(handover.system)
        if handover.system is not None and handover.margin is not None:
            yield from (handover.margin, *handover.system.equations.values())


def ends_at(model: Model, point: Mapping[str, Expr]) -> dict[str, Expr]:
    """The parameters that are at a closed end where the model must be derived afresh."""
    if model.ends is None:
        return {}
    reached = {}
    for name, ends in model.ends.pending.items():
        for end in ends:
            if name in point and proved_sign(point[name] - end) == 0:
                reached[name] = end
    return reached


def model_at(model: Model, point: Mapping[str, Expr]) -> Model:
    """The model that holds at some parameters' values: at a closed end, the one with that value typed in."""
    values = ends_at(model, point)
    if not values or model.ends is None:
        return model
    return model.ends.derive_at(model, values)


def with_values_typed(model: Model, point: Mapping[str, Expr]) -> Model | None:
    """An estimator derived afresh, with some parameters' values typed into its file; None if they have no say there."""
    if model.source is None:
        return None
    whole = model if model.ends is not None else model.source.with_ends(model)
    if whole.ends is None:
        return None
    values = {name: point[name] for name in sorted(whole.ends.sources & point.keys())}
    if not values:
        return None
    return whole.ends.derive_at(whole, values)


def requirements_of(model: Model) -> list[Expr]:
    """Formulas in the parameters that must be positive for the boundaries of its phases to have values."""
    found: list[Expr] = []
    for boundary in model.boundaries.values():
        found += [*boundary.requirements, *requirements_of(boundary)]
    return found


def phases_hold_at(model: Model, point: Mapping[str, Expr]) -> bool:
    """Whether the phases that were derived for general values are all the phases at some given ones."""
    if model.doubt:
        return False
    # The catalogue's equations hold at closed ends, but a phase may exist only there.
    is_at_an_end = any(point.get(p.name) in (p.domain.start, p.domain.end) for p in model.parameters)
    if is_at_an_end and model.ends is None and model.source is not None:
        return False
    values = {p.symbol: point[p.name] for p in model.parameters if p.name in point}
    needs = (put_in(requirement, values) for requirement in requirements_of(model))
    return all(need.free_symbols or known_sign(need) == 1 for need in needs)


def model_for(model: Model, point: Mapping[str, Expr]) -> Model:
    """The model whose phases hold at some parameters' values, whatever the other parameters are."""
    holding = model_at(model, point)
    if phases_hold_at(holding, point):
        return holding
    afresh = with_values_typed(model, point)
    return holding if afresh is None else afresh


def is_threshold(model: Model, name: str) -> bool:
    """Whether the boundary `name` is free of the quantity that it is compared with, as δ* is of δ in δ < δ*.

    A boundary that moves with that quantity is not the place of the change, and only tells which side a point is on.
    """
    boundary = model.boundaries[name]
    used = sp.Tuple(*boundary.equations.values(), *boundary.outputs.values()).free_symbols
    for phase in model.phases:
        for relation in phase.relations:
            if str(relation.rhs) != name:
                continue
            compared = relation.lhs.free_symbols
            if compared and compared <= used:
                return False
    return True
