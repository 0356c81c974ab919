"""A model at special values of its parameters, where kinks may merge or a phase may change.

A derivation holds for general values inside the domains. At a closed end, in a limit, or wherever the phase depends on
the values, it is made again from the same file with those values typed in.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import sympy as sp
from sympy import Expr

from derive.errors import InputError
from derive.formulas.declared import Declared
from derive.formulas.printing import to_text
from derive.limits.continuity import limit_of, scales_a_constraint, why_not_continuous
from derive.model import Handover, Model, Variable
from derive.modelfiles.document import Section
from derive.problems.setting import Experiment
from derive.terms.term import Term, symbol
from derive.terms.tokens import spell_name

Builder = Callable[[Section, Mapping[str, Expr]], Model]
"""Derives a file's model, with values typed in for some parameters."""

_REGULAR = ("regular", "separable")


@dataclass(frozen=True, eq=False)
class Rederivation:
    build: Builder
    document: Section
    pending: Mapping[str, tuple[Expr, ...]]
    fixed: Mapping[str, Expr]
    sources: frozenset[str] = frozenset()
    _derived: dict[frozenset[tuple[str, Expr]], Model] = field(default_factory=dict)

    def derive_at(self, model: Model, values: Mapping[str, Expr]) -> Model:
        if (key := frozenset(values.items())) not in self._derived:
            try:
                derived = self.build(self.document, {**self.fixed, **values})
            except InputError as error:
                where = " and ".join(f"{name} = {to_text(value)}" for name, value in values.items())
                raise InputError(f"at {where}, {error}") from None
            named = partial(replace, name=model.name, title=model.title, citation=model.citation)
            handovers = tuple(replace(each, system=each.system and named(each.system)) for each in derived.handovers)
            self._derived[key] = named(derived, handovers=handovers)
        return self._derived[key]

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.build, self.document, self.pending, self.fixed, self.sources)


@dataclass(frozen=True, eq=False)
class FromAbove:
    """An estimator's file. `build` also takes a `Limit`."""

    build: Callable[..., Model]
    document: Section
    fixed: Mapping[str, Expr]

    @cached_property
    def _whole(self) -> Model:
        return self.build(self.document, self.fixed)

    def with_ends(self, model: Model) -> Model:
        return replace(self._whole, name=model.name, title=model.title, citation=model.citation)

    def from_above(self, model: Model, name: str) -> Model:
        (parameter,) = (p for p in model.parameters if p.name == name)
        if parameter.domain.start != 0 or name not in map(spell_name, self.document.section("parameters")):
            raise InputError(f"{name}=0+ needs a parameter of the file whose domain starts at 0; use derive expand")
        closed = replace(parameter, domain=sp.Interval(0, parameter.domain.end, right_open=parameter.domain.right_open))
        pending = {**(self._whole.ends.pending if self._whole.ends else {}), name: (sp.S.Zero,)}
        assert isinstance(model.experiment, Experiment)
        setting, weight = model.experiment.setting, parameter.symbol
        if scales_a_constraint(setting, weight):
            raise InputError(f"{name}=0+ would lose a piece of inf; write that as constraint or subject_to instead")
        build = partial(_limit, self.build, closed, model)
        sources = self._whole.ends.sources if self._whole.ends else frozenset()
        ends = Rederivation(build, self.document, pending, self.fixed, sources)
        note = f"{name} = 0 stands for the limit from above"
        return replace(_with_parameter(model, closed), ends=ends, note=note, vanishing=name)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.build, self.document, self.fixed)


def _with_parameter(model: Model, changed: Variable) -> Model:
    """The model and its boundaries, with another domain for one parameter."""
    parameters = tuple(changed if parameter.name == changed.name else parameter for parameter in model.parameters)
    boundaries = {name: _with_parameter(boundary, changed) for name, boundary in model.boundaries.items()}
    return replace(model, parameters=parameters, boundaries=boundaries)


def _limit(
    build: Callable[..., Model],
    parameter: Variable,
    general: Model,
    document: Section,
    fixed: Mapping[str, Expr],
) -> Model:
    """As a penalty vanishes, a unique optimum at 0 is the limit, and where there are many the penalty still chooses.

    In any other parameter only a regular root is known to be the limit, since a constraint may move with it. A
    vanishing noise, or share of the signal, is the exception: exact recovery is stable under those.
    """

    def closed(model: Model) -> Model:
        return replace(_with_parameter(model, parameter), ends=None, source=None)

    if fixed.get(parameter.name) != 0:
        return build(document, fixed)
    others = {name: value for name, value in fixed.items() if name != parameter.name}
    on_the_way = build(document, others) if others else general
    assert isinstance(on_the_way.experiment, Experiment)
    if obstacle := why_not_continuous(on_the_way, on_the_way.experiment.setting, parameter.symbol):
        raise InputError(f"the limit is not derived: {obstacle}")
    limit = limit_of(on_the_way, on_the_way.experiment.setting, parameter.symbol)
    model = closed(build(document, fixed, limit))
    assert isinstance(model.experiment, Experiment)
    if model.experiment.setting.has_bias != on_the_way.experiment.setting.has_bias:
        raise InputError("the limit is not derived: the features' mean acts as an intercept until it is exactly 0")
    if not limit.is_of_the_penalty:
        reason = f"the fit at {limit.name} = 0 is degenerate, and its limit is derived only for a factor of the penalty"
        stable = (*_REGULAR, "recovered") if limit.keeps_recovery else _REGULAR
        return _left_open(model, [phase.name for phase in model.phases if phase.name not in stable], reason)
    if not any(phase.name == "underdetermined" for phase in model.phases):
        return model
    try:
        onward = closed(build(document, others, limit))
    except InputError as refusal:
        return _left_open(model, ["underdetermined"], str(refusal))
    phases = (replace(p, name="interpolating") if p.name in _REGULAR else p for p in onward.phases)
    # The constraints of the interpolating fit only stand in for the loss. The estimator itself has none to fail.
    reason = f"this is the threshold of interpolation, where the limit at {limit.name} = 0+ is not derived"
    interpolating = _left_open(replace(onward, phases=tuple(phases)), ["infeasible", "inseparable"], reason)
    return replace(model, handovers=(Handover(interpolating, "underdetermined"),))


def _left_open(model: Model, phases: Iterable[str], reason: str) -> Model:
    """The model with no answer in some of its phases."""
    return replace(model, handovers=tuple(Handover(None, phase, reason=reason) for phase in phases))


def closed_ends(
    build: Builder, document: Section, fixed: Mapping[str, Expr], own: Iterable[Variable], sources: Collection[Term]
) -> Rederivation | None:
    """Only a parameter among the `sources` of a derivation has a say in it."""
    used = [parameter for parameter in own if symbol(parameter.name) in sources]
    ends = {p.name: tuple(p.symbol.closed_ends()) for p in used if isinstance(p.symbol, Declared)}
    pending = {name: values for name, values in ends.items() if values}
    names = frozenset(parameter.name for parameter in used)
    return Rederivation(build, document, pending, fixed, names) if used or fixed else None
