"""Models made from other models, and the choice of the model that holds at given values of the parameters.

A `Model` is a system of equations for some unknowns, given some parameters, with outputs that are formulas in both: the
LASSO's state evolution and its mean squared error, for example. Its *phases* are the regions of the parameters in which
the answer has one form, such as exact recovery. A *boundary* is a threshold between phases, and is itself a model.

A model is immutable, so the solvers and the printers ask here for the variant that they need:

- with symbols replaced (`with_values`, `reparametrized`);
- for one phase, or with none (`in_phase`, `without_phases`);
- for testing whether a point lies in a *handover*, a region where another system of equations gives the answer, as
  where the fit interpolates the data (`margin_model`);
- derived again from its file, with numbers in place of some parameters (`model_at`, `model_for`).

The last is needed because a derivation in symbols makes assumptions about the parameters. For example, it takes the
LASSO's λ in [0, ∞) to be positive. At λ = 0 the penalty is gone and the optimum need not be unique, so the model is
derived again with that value. Such an endpoint is called a *closed end*. The model's field `source` is the definition
that it came from, and `ends.derive_at` derives it again.

Some variants are cached, because models are compared by identity.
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
    """The model with symbols replaced in everything that is solved and evaluated.

    Besides the equations and outputs, those are the `drifts` (the residuals that a solver makes 0), the `requirements`
    (formulas that must be positive at a root), and the `means` (the expectations in the user's own formulas). `typed`
    has the user's formulas unsimplified, under keys that contain their SymPy forms, so those keys change too.
    """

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
        across=None,
    )


def reparametrized(model: Model, values: Mapping[Expr, Expr], parameters: tuple[Variable, ...]) -> Model:
    """The model of a threshold, with some of its parameters replaced by formulas in the new `parameters`.

    For example, a threshold for features with the identity covariance serves other covariances too, once the signal's
    strength is replaced by that of the whitened signal.
    """
    used = set().union(*(values.get(p.symbol, p.symbol).free_symbols for p in model.parameters))
    phases = []
    for phase in model.phases:
        sides = (side.xreplace(values) for side in phase.condition.args)
        condition = phase.condition.func(*sides, evaluate=False)
        outputs = {name: substitute(value, values) for name, value in phase.outputs.items()}
        phases.append(replace(phase, condition=condition, outputs=outputs))
    # The `route` is the path along which a solver follows the root: from the values `start`, moving `last` at the end.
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
    """Whether a symmetry survives a change of parameters: its parameter's special value must map to itself.

    A symmetry is a value of a parameter at which an unknown is exactly 0, as equal classes make the intercept 0.
    """
    replaced = values.get(symmetry.parameter, symmetry.parameter)
    if not replaced.has(symmetry.parameter):
        return False
    return bool(replaced.subs(symmetry.parameter, symmetry.value) == symmetry.value)


def with_typed(base: Model, terms: Mapping[str, Term], conditions: tuple[Term, ...]) -> Model:
    """The model with the user's unsimplified formulas attached, so that solvers can check that they have values.

    `terms` has such a formula for some of the outputs, and `conditions` has further formulas that must have a value at
    a solution. SymPy's forms will not do, since x/x becomes 1 even at 0. An output that is undefined gets no term.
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
    """The model with no phases or handovers. Only finding a root can then show that its equations apply at a point."""
    return replace(model, phases=(), boundaries={}, handovers=())


@lru_cache(maxsize=64)
def without_margin(handover: Handover) -> Model:
    """The handover's system, with roots on both sides of the edge of its region."""
    system = handover.system
    assert system is not None
    if handover.margin is None:
        return system
    return replace(system, requirements=tuple(each for each in system.requirements if each != handover.margin))


@lru_cache(maxsize=64)
def margin_model(handover: Handover) -> Model:
    """The model that tests whether a point lies in a handover's region.

    It is the handover's system with one output, the `margin`, which is positive exactly in that region. The system
    itself requires a positive margin, but here either sign is allowed. In a closed-form phase the margin is undefined.
    """
    system = without_margin(handover)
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
    )


def deciding_formulas(model: Model) -> Iterator[Basic]:
    """Every formula that helps to decide which phase a point is in: the phases' conditions and their thresholds."""
    yield from (phase.condition for phase in model.phases)
    for boundary in model.boundaries.values():
        yield from (*boundary.equations.values(), *boundary.outputs.values(), *boundary.requirements)
        yield from (value for phase in boundary.phases for value in phase.outputs.values())
        yield from deciding_formulas(boundary)


def deciding_the_piece(model: Model) -> Iterator[Basic]:
    """Every formula that helps to decide which equations or closed forms apply at a point.

    These are the formulas that decide the model's phase, and those that decide each handover and its own phases.
    """
    yield from deciding_formulas(model)
    for handover in model.handovers:
        if handover.system is not None:
            yield from deciding_the_piece(handover.system)
        if handover.system is not None and handover.margin is not None:
            yield from (handover.margin, *handover.system.equations.values())


def ends_at(model: Model, point: Mapping[str, Expr]) -> dict[str, Expr]:
    """The parameters that `point` puts at a closed end which needs its own derivation, with their values."""
    if model.ends is None:
        return {}
    reached = {}
    for name, ends in model.ends.pending.items():
        for end in ends:
            if name in point and proved_sign(point[name] - end) == 0:
                reached[name] = end
    return reached


def model_at(model: Model, point: Mapping[str, Expr]) -> Model:
    """The model to use at `point`. It is `model` itself, or at a closed end the model derived again for that value."""
    values = ends_at(model, point)
    if not values or model.ends is None:
        return model
    return model.ends.derive_at(model, values)


def with_values_typed(model: Model, point: Mapping[str, Expr]) -> Model | None:
    """Derive an estimator's model again from its file, with the values in `point` in place of their parameters.

    The result is None if the model has no file, or if none of those parameters can change the derivation.
    """
    if model.source is None:
        return None
    whole = model if model.ends is not None else model.source.with_ends(model)
    if whole.ends is None:
        return None
    # `ends.sources` names the parameters whose values can change the derivation.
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
    """Whether the phases that were derived in symbols can be trusted to be complete at these values.

    They cannot if the derivation recorded that some may be missing (`model.doubt`), or if the values leave a
    threshold's requirement not shown to be positive.
    """
    if model.doubt:
        return False
    # A built-in model has a `source` but no `ends`: its equations hold at closed ends too. But a further phase may
    # exist only there.
    is_at_an_end = any(point.get(p.name) in (p.domain.start, p.domain.end) for p in model.parameters)
    if is_at_an_end and model.ends is None and model.source is not None:
        return False
    values = {p.symbol: point[p.name] for p in model.parameters if p.name in point}
    needs = (put_in(requirement, values) for requirement in requirements_of(model))
    return all(need.free_symbols or known_sign(need) == 1 for need in needs)


def model_for(model: Model, point: Mapping[str, Expr]) -> Model:
    """The model whose phases are right at these values, whatever the parameters that `point` leaves out.

    It is that of `model_at` if its phases can be trusted there. Otherwise the model is derived again with the values,
    if that is possible.
    """
    holding = model_at(model, point)
    if phases_hold_at(holding, point):
        return holding
    afresh = with_values_typed(model, point)
    return holding if afresh is None else afresh


def is_threshold(model: Model, name: str) -> bool:
    """Whether the boundary `name` is free of the quantity that it is compared with, as δ* is of δ in δ < δ*.

    If δ* depended on δ, the comparison would still tell which phase a point is in. But δ* would not be the value of δ
    at which the phase changes.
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
