"""Derives a file's model afresh at special values of its parameters, where the general derivation may not hold.

A derivation holds for general values inside the domains. At a closed end of a domain, such as lambda = 0, kinks may
merge or the optimum may stop being unique. There, and wherever the phase depends on the values, the model is derived
again from the same file with those values typed in (`Rederivation`).

The limit `lambda=0+` differs from the value 0: where many fits are optimal at 0, the vanishing penalty still picks one.
`FromAbove` derives that limit. A `Handover` says that in some phase another system answers, or that none does.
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

# The phases in which the model's own equations hold.
_REGULAR = ("regular", "separable")


@dataclass(frozen=True, eq=False)
class Rederivation:
    """The means to derive a file's model again with values typed in, which a model keeps as its `ends`.

    Attributes:
        build: Derives the model from the `document`.
        document: The model file.
        pending: By parameter, the values at which the model must be derived afresh.
        fixed: The values that have been typed in already.
        sources: The parameters on whose values the derivation may depend.
    """

    build: Builder
    document: Section
    pending: Mapping[str, tuple[Expr, ...]]
    fixed: Mapping[str, Expr]
    sources: frozenset[str] = frozenset()
    _derived: dict[frozenset[tuple[str, Expr]], Model] = field(default_factory=dict)

    def derive_at(self, model: Model, values: Mapping[str, Expr]) -> Model:
        """The model with further values typed in, under the same name and title. It is derived only once."""
        key = frozenset(values.items())
        if key not in self._derived:
            try:
                derived = self.build(self.document, {**self.fixed, **values})
            except InputError as error:
                where = " and ".join(f"{name} = {to_text(value)}" for name, value in values.items())
                raise InputError(f"at {where}, {error}") from None
            named = partial(replace, name=model.name, title=model.title, citation=model.citation)
            handovers = tuple(
                each if each.system is None else replace(each, system=named(each.system)) for each in derived.handovers
            )
            self._derived[key] = named(derived, handovers=handovers)
        return self._derived[key]

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self.build, self.document, self.pending, self.fixed, self.sources)


@dataclass(frozen=True, eq=False)
class FromAbove:
    """An estimator's file as the `source` of its model, from which a limit such as `lambda=0+` can be derived.

    `build` derives the model from the `document` and the `fixed` values. It takes a `Limit` as a third argument.
    """

    build: Callable[..., Model]
    document: Section
    fixed: Mapping[str, Expr]

    @cached_property
    def _whole(self) -> Model:
        return self.build(self.document, self.fixed)

    def with_ends(self, model: Model) -> Model:
        """The model under the same name, but set to be derived afresh at every closed end."""
        return replace(self._whole, name=model.name, title=model.title, citation=model.citation)

    def from_above(self, model: Model, name: str) -> Model:
        """The model in which the parameter's value 0 stands for the limit from above."""
        (parameter,) = (p for p in model.parameters if p.name == name)
        if parameter.domain.start != 0 or name not in map(spell_name, self.document.section("parameters")):
            raise InputError(f"{name}=0+ needs a parameter of the file whose domain starts at 0; use derive expand")
        closed = replace(parameter, domain=sp.Interval(0, parameter.domain.end, right_open=parameter.domain.right_open))
        ends = self._ends_with_zero(name, partial(_limit, self.build, closed, model))
        assert isinstance(model.experiment, Experiment)
        if scales_a_constraint(model.experiment.setting, parameter.symbol):
            raise InputError(f"{name}=0+ would lose a piece of inf; write that as constraint or subject_to instead")
        note = f"{name} = 0 stands for the limit from above"
        return replace(_with_parameter(model, closed), ends=ends, note=note, vanishing=name)

    def _ends_with_zero(self, name: str, build: Builder) -> Rederivation:
        """The file's special values, and 0 for this parameter, with `build` to derive the model at them."""
        ends = self._whole.ends
        pending = dict(ends.pending) if ends else {}
        pending[name] = (sp.S.Zero,)
        sources = ends.sources if ends else frozenset()
        return Rederivation(build, self.document, pending, self.fixed, sources)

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
    """The model at the `fixed` values, where 0 for the `parameter` is the limit from above of the `general` model.

    As a penalty vanishes, a unique optimum at 0 is the limit. Where there are many, the penalty still chooses among the
    interpolating fits. In any other parameter only a regular root is known to be the limit, since a constraint may move
    with the parameter. A vanishing noise, or share of the signal, is the exception: exact recovery is stable under
    those.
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
    return _with_interpolation(model, onward, limit.name)


def _with_interpolation(model: Model, onward: Model, name: str) -> Model:
    """The model at `name` = 0, whose underdetermined phase is answered by `onward`, the fit that the penalty picks."""
    phases = (replace(p, name="interpolating") if p.name in _REGULAR else p for p in onward.phases)
    # The constraints of the interpolating fit only stand in for the loss. The estimator itself has none to fail.
    reason = f"this is the threshold of interpolation, where the limit at {name} = 0+ is not derived"
    interpolating = _left_open(replace(onward, phases=tuple(phases)), ["infeasible", "inseparable"], reason)
    return replace(model, handovers=(Handover(interpolating, "underdetermined"),))


def _left_open(model: Model, phases: Iterable[str], reason: str) -> Model:
    """The model with no answer in some of its phases."""
    return replace(model, handovers=tuple(Handover(None, phase, reason=reason) for phase in phases))


def closed_ends(
    build: Builder, document: Section, fixed: Mapping[str, Expr], own: Iterable[Variable], sources: Collection[Term]
) -> Rederivation | None:
    """A model's `ends`, or None if no value of a parameter can change its derivation.

    Of the model's `own` parameters, only those among the `sources`, the symbols that the derivation looked at, can do
    so.
    """
    used = [parameter for parameter in own if symbol(parameter.name) in sources]
    ends = {p.name: tuple(p.symbol.closed_ends()) for p in used if isinstance(p.symbol, Declared)}
    pending = {name: values for name, values in ends.items() if values}
    names = frozenset(parameter.name for parameter in used)
    if not used and not fixed:
        return None
    return Rederivation(build, document, pending, fixed, names)
