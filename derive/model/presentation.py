"""A model's steps for reading, with some parameters given values."""

from collections.abc import Mapping
from dataclasses import replace

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.formulas.declared import Declared
from derive.formulas.lines import Abbreviations
from derive.model import Model, Prose, Step, equation, substitute
from derive.model.conditions import open_conditions
from derive.model.rewriting import model_for
from derive.model.symmetry import holding_at, reduce_by


def steps_at(model: Model, values: Mapping[Symbol, Expr]) -> tuple[Step, ...]:
    """The steps with the values put in, and then the smaller system of any symmetry that they bring."""
    named = {symbol.name: value for symbol, value in values.items()}
    model = model_for(model, named)
    steps = [replace(step, formulas=tuple(_at(formula, values) for formula in step.formulas)) for step in model.steps]
    holding = holding_at(model, named)
    if holding:
        reduced = reduce_by(model, holding)
        zeros = [equation(symmetry.unknown, sp.S.Zero) for symmetry in holding]
        outputs = [
            equation(Symbol(name), value)
            for name, value in reduced.outputs.items()
            if str(value) != name and name not in model.symbols
        ]
        remaining = (substitute(formula, values) for formula in (*reduced.equations.values(), *outputs))
        causes = [part for s in holding for part in (equation(s.parameter, s.value), " and ")][:-1]
        reason = ("With ", *causes, ", zero solves an unknown's own equation whatever the others are.")
        steps.append(
            Step(
                "symmetry",
                "Exact zeros",
                (*zeros, *remaining),
                reason,
                ("The root is unique.",),
                steps[-1].is_long or bool(model.explicit),
            )
        )
    apart = told_apart(model)
    steps = [_renamed(step, apart) for step in steps] if apart else steps
    names = Abbreviations(symbol.name for step in steps for formula in step.formulas for symbol in formula.free_symbols)
    return tuple(replace(step, formulas=names.applied(step.formulas)) if step.is_long else step for step in steps)


def provisos(model: Model, values: Mapping[Symbol, Expr]) -> Prose:
    """What the equations and phases take for granted, as a list to follow "for". It may be empty."""
    ends = {} if model.ends is None else model.ends.pending
    tests: list[Prose] = [
        (sp.Ne(p.symbol, end, evaluate=False),)
        for p in model.parameters
        for end in ends.get(p.name, ())
        if p.symbol not in values
    ]
    tests += [(condition.stated(),) for condition in open_conditions(model, values)]
    if model.doubt:
        tests.append(("values at which the equations have a root, since other phases may exist",))
    if model.experiment is None and model.unknowns:
        tests += [(u.symbol, " in ", u.domain) for u in model.unknowns if u.domain != sp.Interval(-sp.oo, sp.oo)]
        if any(requirement.has(*(u.symbol for u in model.unknowns)) for requirement in model.requirements):
            tests.append(("a root whose curvature makes it a local optimum",))
    if model.interpolating is not None:
        tests.append(("a fit that does not interpolate, at a root with positive multipliers",))
    return tuple(part for test in tests for part in (", ", *test))[1:]


def told_apart(model: Model) -> dict[Symbol, Symbol]:
    """Other names for the derivation's own symbols, where the user has declared the same ones."""
    declared = {variable.name: variable.symbol for variable in model.parameters + model.unknowns}
    parts = (part for step in model.steps for part in (*step.formulas, *step.reason, *step.assumption))
    own = {symbol for part in parts if not isinstance(part, str) for symbol in part.atoms(Symbol)}
    clashing = (symbol for symbol in own if isinstance(declared.get(symbol.name), Declared) and type(symbol) is Symbol)
    return {
        symbol: Symbol(f"{symbol.name}_tilde", **symbol.assumptions0)
        for symbol in clashing
        if symbol.is_real is not None or symbol.name not in model.outputs
    }


def _renamed(step: Step, names: Mapping[Symbol, Symbol]) -> Step:
    formulas, reason, assumption = (
        tuple(part if isinstance(part, str) else substitute(part, names) for part in parts)
        for parts in (step.formulas, step.reason, step.assumption)
    )
    return replace(step, formulas=formulas, reason=reason, assumption=assumption)


def _at(formula: Basic, values: Mapping[Symbol, Expr]) -> Basic:
    """A formula that is singular at the values stays as it is."""
    result = substitute(formula, values)
    return formula if result.has(sp.zoo, sp.nan) else result
