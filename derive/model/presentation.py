"""A model's steps for reading, with some parameters given values."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import sympy as sp
from sympy import Basic, Expr, Symbol

from derive.formulas.declared import Declared
from derive.formulas.lines import Abbreviations
from derive.formulas.printing import latex_name
from derive.model import Handover, Model, Prose, Step, equation, substitute
from derive.model.conditions import open_conditions
from derive.model.rewriting import model_for
from derive.model.symmetry import holding_at, reduce_by


def in_the_limit(handover: Handover) -> str:
    """The clause that says how a handover's system stands for the limit of a vanishing penalty."""
    runs_off = handover.system is not None and handover.system.outputs.get("q") is sp.oo
    if runs_off:
        return (
            "no fit has the least loss, and the weights grow without bound in the direction of the next estimator, "
            "which has the widest margin"
        )
    return "the limit is that of the next estimator, which has the least penalty among the fits of least loss"


def title_at(model: Model, values: Mapping[Symbol, Expr]) -> Prose:
    """The model's title, with the values given."""
    title: list[str | Basic] = [model.labelled_title]
    for symbol, value in values.items():
        title += [", " if title[1:] else " at ", equation(symbol, value)]
    if model.vanishing:
        title.append(f", where {model.note}")
    return tuple(title)


def steps_at(model: Model, values: Mapping[Symbol, Expr]) -> tuple[Step, ...]:
    """The model's steps, and then those of any system that answers in place of one of its phases."""
    model = model_for(model, {symbol.name: value for symbol, value in values.items()})
    steps = _own_steps(model, values)
    for phase in model.phases:
        if (handover := model.handover_in(phase)) is not None:
            reason = f"Here {handover.reason or in_the_limit(handover)}."
            steps += (
                Step(f"{phase.name} limit", f"The limit in the {phase.name} phase", (phase.condition,), (reason,)),
            )
            if handover.system is not None:
                steps += _own_steps(handover.system, values)
    return steps


def _own_steps(model: Model, values: Mapping[Symbol, Expr]) -> tuple[Step, ...]:
    """The steps with the values put in, and then the smaller system of any symmetry that they bring."""
    named = {symbol.name: value for symbol, value in values.items()}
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


def provisos(model: Model, values: Mapping[Symbol, Expr], asked: Model | None = None) -> Prose:
    """What the equations and phases take for granted, as a list to follow "for". It may be empty.

    A system that answers in place of the model `asked` about holds away from that model's closed ends.
    """
    source = model.ends or (asked and asked.ends)
    ends = source.pending if source else {}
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
    if any(handover.margin is not None for handover in model.handovers):
        tests.append(("a fit that does not interpolate, at a root with positive multipliers",))
    return tuple(part for test in tests for part in (", ", *test))[1:]


def told_apart(model: Model, further: Collection[Symbol] = ()) -> dict[Symbol, Symbol]:
    """Other names for the symbols of the derivation, and any `further` ones, where the user has declared the same.

    A derivative such as M′ gives way together with its function M.
    """
    declared = {name for name, symbol in model.symbols.items() if isinstance(symbol, Declared)}
    typed_outputs = {name for name, _ in model.typed.formulas if name in model.outputs}
    parts = (part for step in model.steps for part in (*step.formulas, *step.reason, *step.assumption))
    shown = {*further, *(symbol for part in parts if not isinstance(part, str) for symbol in part.atoms(Symbol))}

    def clashes(symbol: Symbol) -> bool:
        is_an_output = symbol.is_real is None and symbol.name in model.outputs
        if type(symbol) is not Symbol or is_an_output:
            return False
        letter = latex_name(symbol.name)
        if letter.endswith("'"):
            return letter.rstrip("'") in declared | typed_outputs
        return symbol.name in declared or (symbol in further and symbol.name in typed_outputs)

    return {symbol: Symbol(f"{symbol.name}_tilde", **symbol.assumptions0) for symbol in filter(clashes, shown)}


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
