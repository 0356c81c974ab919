"""Derives a file's model again at special values of its parameters, where the general derivation may not hold.

A model file states an estimator and its data. From it is derived a model: the fixed-point equations of the estimator's
high-dimensional limit, and its phases, the regions of the parameters in which the fit behaves in one way. That
derivation keeps the parameters as symbols, and holds for typical values inside their domains. There are two exceptions,
which ridge regression with fewer samples than features shows.

1. The value lambda = 0, for the domain [0, inf). Such an endpoint that belongs to its domain is called a *closed end*.
   With no penalty many fits are optimal, so there is a new phase, "underdetermined". In other models two kinks may
   merge at a closed end. `Rederivation` keeps the file, and derives it again with the value written in place of the
   parameter. It does the same wherever the list of phases depends on the parameters' values.
2. The limit `lambda=0+`. As lambda falls to 0, the fit tends to the interpolant of least norm, which is unique.
   `FromAbove` derives the model at 0, and also the model of that interpolant. It joins them by a `Handover`, which
   tells the solver to use the second model in the first one's phase "underdetermined". A handover with no model says
   that the limit is not known in that phase, and why.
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
"""Derives a file's model, with some parameters replaced by the given values."""

# The phases in which the model's own equations hold.
_REGULAR = ("regular", "separable")


@dataclass(frozen=True, eq=False)
class Rederivation:
    """What is needed to derive a file's model again at given values. A model keeps this as its `ends`.

    Attributes:
        build: Derives the model from the `document`.
        document: The model file.
        pending: For each parameter that is still a symbol, the values at which the model must be derived again.
        fixed: The parameters that have been replaced by values already, with those values.
        sources: The names of the parameters on whose values the derivation may depend.
    """

    build: Builder
    document: Section
    pending: Mapping[str, tuple[Expr, ...]]
    fixed: Mapping[str, Expr]
    sources: frozenset[str] = frozenset()
    _derived: dict[frozenset[tuple[str, Expr]], Model] = field(default_factory=dict)

    def derive_at(self, model: Model, values: Mapping[str, Expr]) -> Model:
        """Derive the model with these `values` fixed as well. The result keeps the name and title, and is cached."""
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
    """Keeps an estimator's file, as its model's `source`, so that a limit such as `lambda=0+` can be derived later.

    `build` derives the model from the `document` and the `fixed` values. Its optional third argument is a `Limit`,
    which says which parameter falls to 0 and which outputs stay continuous.
    """

    build: Callable[..., Model]
    document: Section
    fixed: Mapping[str, Expr]

    @cached_property
    def _whole(self) -> Model:
        return self.build(self.document, self.fixed)

    def with_ends(self, model: Model) -> Model:
        """The model as its file gives it, with the `ends` that a catalogue's model omits, and under the same name."""
        return replace(self._whole, name=model.name, title=model.title, citation=model.citation)

    def from_above(self, model: Model, name: str) -> Model:
        """The model in which the parameter's value 0 stands for the limit from above."""
        (parameter,) = (p for p in model.parameters if p.name == name)
        if parameter.domain.start != 0 or name not in map(spell_name, self.document.section("parameters")):
            raise InputError(f"{name}=0+ needs a parameter of the file whose domain starts at 0; use derive expand")
        closed = replace(parameter, domain=sp.Interval(0, parameter.domain.end, right_open=parameter.domain.right_open))
        ends = self._ends_with_zero(name, partial(_limit, self.build, closed, model))
        assert isinstance(model.experiment, Experiment)
        # A constraint stays infinite under any positive factor, but would be lost if the factor were set to 0.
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
    """Derive the model at the `fixed` values, taking the value 0 of the `parameter` as the limit from above.

    `general` is the model in which the parameter is still a positive symbol, and `on_the_way` is that model at the
    other fixed values. There are two cases:

    - The parameter multiplies the penalty, as lambda does. If the optimum at 0 is unique, it is the limit. If there are
      many, the limit is the optimum of least penalty, which is called the interpolating fit.
    - It is any other parameter. A constraint may then move with it, so the fit at 0 is known to be the limit only in a
      phase where it is a root of the fixed-point equations. Exact recovery of the true weights (the phase "recovered")
      counts too if `limit.keeps_recovery`. That is for a parameter that only adds a little noise, or a small proportion
      of other true weights.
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
        # With the parameter left out of the fixed values, `build` gives the model of the interpolating fit.
        onward = closed(build(document, others, limit))
    except InputError as refusal:
        return _left_open(model, ["underdetermined"], str(refusal))
    return _with_interpolation(model, onward, limit.name)


def _with_interpolation(model: Model, onward: Model, name: str) -> Model:
    """Make the model at `name` = 0 use `onward`, the model of the interpolating fit, in its underdetermined phase."""
    phases = (replace(p, name="interpolating") if p.name in _REGULAR else p for p in onward.phases)
    # The constraints of the interpolating fit only stand in for the loss. The estimator itself has none to fail.
    reason = f"this is the threshold of interpolation, where the limit at {name} = 0+ is not derived"
    interpolating = _left_open(replace(onward, phases=tuple(phases)), ["infeasible", "inseparable"], reason)
    return replace(model, handovers=(Handover(interpolating, "underdetermined"),))


def _left_open(model: Model, phases: Iterable[str], reason: str) -> Model:
    """Mark some of the model's phases as having no known answer, for the `reason` given."""
    return replace(model, handovers=tuple(Handover(None, phase, reason=reason) for phase in phases))


def closed_ends(
    build: Builder, document: Section, fixed: Mapping[str, Expr], own: Iterable[Variable], sources: Collection[Term]
) -> Rederivation | None:
    """List the closed ends at which a model must be derived again, as the `Rederivation` for its field `ends`.

    `sources` are the symbols that the derivation looked at, and only the `own` parameters among them can change it. The
    result is None if there is no such parameter and none is `fixed`.
    """
    used = [parameter for parameter in own if symbol(parameter.name) in sources]
    ends = {p.name: tuple(p.symbol.closed_ends()) for p in used if isinstance(p.symbol, Declared)}
    pending = {name: values for name, values in ends.items() if values}
    names = frozenset(parameter.name for parameter in used)
    if not used and not fixed:
        return None
    return Rederivation(build, document, pending, fixed, names)
