"""Models made from other models."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp
from sympy import Basic, Expr

from derive.formulas.special import binomial_sum
from derive.model import Model, Phase, Route, Variable, substitute


def with_values(model: Model, values: Mapping[Expr, Expr]) -> Model:
    """The model with symbols replaced in everything that is solved and evaluated."""

    def at(formulas: Mapping[str, Basic]) -> dict[str, Basic]:
        return {name: substitute(formula, values) for name, formula in formulas.items()}

    return replace(
        model,
        equations=at(model.equations),
        outputs=at(model.outputs),
        drifts=at(model.drifts),
        requirements=tuple(substitute(formula, values) for formula in model.requirements),
    )


def reparametrized(model: Model, values: Mapping[Expr, Expr], parameters: tuple[Variable, ...]) -> Model:
    """A boundary's model with some of its parameters replaced by formulas in `parameters`."""
    used = set().union(*(values.get(p.symbol, p.symbol).free_symbols for p in model.parameters))
    phases = (
        replace(
            phase,
            condition=phase.condition.func(*(side.xreplace(values) for side in phase.condition.args), evaluate=False),
            outputs={name: substitute(value, values) for name, value in phase.outputs.items()},
        )
        for phase in model.phases
    )
    anchor = tuple((symbol, value.xreplace(values)) for symbol, value in model.route.anchor if symbol in used)
    return replace(
        with_values(model, values),
        parameters=tuple(parameter for parameter in parameters if parameter.symbol in used),
        phases=tuple(phases),
        boundaries={name: reparametrized(boundary, values, parameters) for name, boundary in model.boundaries.items()},
        route=Route(anchor, model.route.last if model.route.last in used else None),
    )


def _counts(model: Model) -> set[Expr]:
    return set().union(*(o.atoms(sp.ceiling, sp.factorial, sp.binomial, binomial_sum) for o in model.outputs.values()))


def counted_parameters(model: Model) -> list[str]:
    """Those that `with_counts` needs."""
    return [p.name for p in model.parameters if p.integer and sp.Tuple(*_counts(model)).has(p.symbol)]


def with_counts(model: Model, point: Mapping[str, Expr]) -> Model:
    """The model with its whole-number functions worked out exactly: on balls, a ceiling at a tie has no value."""
    whole = {p.symbol: point[p.name] for p in model.parameters if p.name in counted_parameters(model)}
    counts = {call: call.xreplace(whole) for call in _counts(model)}
    return replace(model, outputs={n: o.xreplace(counts) for n, o in model.outputs.items()}) if counts else model


def in_closed_form(model: Model, phase: Phase) -> Model:
    """A closed-form phase's outputs as a model of their own."""
    return Model(model.name, model.title, model.parameters, (), {}, phase.outputs)
